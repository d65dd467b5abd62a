## Whose trouble it is

status-good = Nada detiene los mensajes
status-warning = Hay algo que revisar
status-bad = Hay mensajes detenidos
status-as-of = Datos del
side-ours = Nuestro lado
    .good = Funciona
    .warning = Por revisar
    .bad = Detenido
side-provider = Proveedores
    .good = Sin incidencias
    .warning = Con problemas
    .bad = Fallando
side-key = Nuestras claves
    .good = Sin rechazos
    .warning = Por revisar
    .bad = Rechazadas

finding-paused = Los envíos por { $provider } se pausaron { $when }.
    .next = Sus mensajes esperan, o toman el siguiente proveedor de su ruta, hasta que un administrador lo reanude más abajo.
finding-blocked = El proveedor { $provider } rechazó nuestra clave o cuenta { $when } ({ $error }).
    .next = Revisa la clave, la cuota y la factura. Los mensajes esperan intactos y saldrán cuando pase un sondeo.
finding-failing = El proveedor { $provider } empezó a fallar { $when } ({ $error }).
    .next = Revisa su página de estado y nuestra conexión con él. Los mensajes esperan intactos y saldrán cuando pase un sondeo.
finding-throttled = El proveedor { $provider } nos pidió ir más despacio. Los envíos siguen { $when }.
    .next = Si se repite, baja su ajuste rate o pide un límite mayor.
finding-last-call-failed = La última llamada a { $provider } falló { $when } ({ $error }).
    .next = Remito está reintentando. Su último error, más abajo, lleva a la respuesta del proveedor.
finding-stuck = Un mensaje lleva { $length } listo para salir y no está saliendo nada.
    .next = Ningún proveedor muestra fallos. Revisa el registro de Remito, y que el canal del mensaje tenga una ruta.
finding-backlog = Los mensajes salen, pero el más antiguo lleva { $length } listo.
    .next = Hay más que enviar de lo que permite el límite. Los mensajes críticos siguen saliendo primero.
finding-silent = No llega ningún webhook de { $provider } desde que aceptó un mensaje { $when }.
    .next = Comprueba que puede acceder a nuestra URL de webhooks y que el secreto coincide. «remito doctor» muestra la URL.
finding-reconciler = El conciliador lleva { $length } sin ejecutarse.
    .next = No se están subsanando los webhooks perdidos ni los envíos interrumpidos. Revisa reconcile.schedule y el registro de Remito.

## The overview

lifecycle = Ciclo de vida
    .note = Mensajes en cada estado ahora
arrow-submitted = solicitado
arrow-accepted = el proveedor acepta
arrow-receipt = entrega confirmada
arrow-bounce = no se pudo entregar
arrow-replay = reproceso
arrow-gave-up = rechazo o abandono
arrow-no-receipt = sin acuse

traffic = Tráfico
    .span = Periodo
span-hour = Última hora
span-day = Último día
plot-closed = Mensajes cerrados
    .parts = entregados: { $solid }; resto: { $hollow }
    .solid = Entregados
    .hollow = No entregados
plot-failed = Fallos
    .parts = fallidos: { $solid }; rebotes: { $hollow }
    .solid = Fallidos
    .hollow = Rebotados
plot-delivery = Tiempo de entrega
    .solid = Promedio
    .within = de promedio; el 95 % en { $length } o menos
    .slow = de promedio; más del 5 % pasó de una hora
    .none = no se entregó nada

queues = Colas
    .depth = En espera
    .oldest = Mayor espera
    .none-due = Ninguno listo

providers = Proveedores
provider-rate = hasta { $rate }/s
provider-paused-by = Pausado por
provider-held-until = Vuelve a enviar
provider-last-accepted = Último aceptado
provider-last-webhook = Último webhook
provider-no-receipts = No los envía
provider-last-error = Último error
provider-next-probe = Próximo sondeo
provider-no-probe = No hace falta
health-healthy = Operativo
health-throttled = Limitado
health-failing = Fallando
health-blocked = Clave rechazada
health-paused = En pausa
pause = Pausar
    .question = ¿Pausar este proveedor?
    .effect = Todas las instancias dejan de llamarlo. Sus mensajes esperan, o toman el siguiente proveedor de su ruta.
    .reason = ¿Por qué se pausa { $provider }?
    .yes = Sí, pausarlo
resume = Reanudar

runs = Conciliación
    .now = Ejecutar ahora
    .none = Aún no se ha ejecutado.
run-idle = Nada que corregir
run-matched = unidos a su webhook: { $figure }
run-rescued = rescatados: { $figure }
run-expired = caducados: { $figure }
run-exhausted = fuera de plazo: { $figure }
run-looked-up = consultados: { $figure }
run-closed = cerrados: { $figure }
run-requeued = devueltos a la cola: { $figure }
run-unconfirmed = sin confirmar: { $figure }
run-replayed = reprocesados: { $figure }
run-swept = con el contenido borrado: { $figure }
run-purged = eliminados por antigüedad: { $figure }
kept-aside = Eventos de webhook apartados, por ilegibles o sin mensaje: { $figure }

actions = Acciones recientes
    .none = Nadie ha cambiado nada todavía.
action-content_read = { $actor } leyó un mensaje
action-reply_read = { $actor } leyó una respuesta
action-message_cancelled = { $actor } canceló un mensaje
action-message_resent = { $actor } reenvió un mensaje
action-message_exported = { $actor } exportó un mensaje
action-dead_letters_exported = { $actor } exportó los mensajes no entregados
action-suppressions_exported = { $actor } exportó las supresiones
action-audit_exported = { $actor } exportó el registro de auditoría
action-reconciled = { $actor } ejecutó una conciliación
action-signed_in = { $actor } inició sesión
action-signed_out = { $actor } cerró sesión
action-key_created = { $actor } creó la clave { $subject }
action-key_rotated = { $actor } dio un token nuevo a la clave { $subject }
action-key_revoked = { $actor } revocó la clave { $subject }
action-provider_paused = { $actor } pausó { $subject }
action-provider_resumed = { $actor } reanudó { $subject }
action-suppression_added = { $actor } suprimió a { $subject }
action-suppression_lifted = { $actor } levantó la supresión de { $subject }
action-replay_started = { $actor } inició un reproceso
action-after_restore_started = { $actor } empezó a revisar una base de datos restaurada
action-after_restore_finished = { $actor } terminó de revisar una base de datos restaurada
action-replay_stopped = { $actor } detuvo un reproceso
action-content_encrypted = { $actor } cifró el contenido guardado
action-encryption_key_forgotten = { $actor } dio por perdida la clave de cifrado { $subject }
action-recipient_erased = { $actor } borró los datos de un destinatario
action-callbacks_retried = { $actor } reintentó los callbacks abandonados

## Dead letters and replays

dead-lead = Mensajes de los que Remito dejó de ocuparse, agrupados por causa.
dead-admin-only = Un administrador puede reprocesar un grupo; tú puedes reenviar uno desde su página.
dead-export = Exportar CSV
dead-empty = No hay mensajes fallidos
    .next = Si Remito tiene que abandonar un mensaje, aparecerá aquí con el motivo.
dead-grouped-only = Estos grupos abarcan { $figure } de los { $total } fallidos: las causas más comunes entre los más recientes. Las exportaciones y los reprocesos también alcanzan al resto.
dead-latest = Último
dead-never-tried = Sin intentos
dead-replay = Reprocesar…
dead-replay-all = Reprocesar todos…
dead-exhausted = Intentos agotados
    .advice = El proveedor falló una y otra vez. Reprocésalos cuando vuelva a funcionar.
dead-rejected = Rechazados por el proveedor
    .advice = Los rechazará de nuevo salvo que se haya corregido la causa, como un remitente o una plantilla ya aprobados.
dead-unconfirmed = Nunca confirmados
    .advice = No llegó ningún acuse, o el proveedor nunca respondió con claridad. Muchos pueden haber llegado, así que un reproceso puede duplicarlos.
dead-unreadable = Ilegibles
    .advice = Lo que había guardado sobre ellos está dañado. Reprocesa aquellos cuyo contenido ya se reparó, y reenvía los demás desde su página.
dead-expired = Caducados
    .advice = Su plazo venció antes de que salieran. Nunca se reprocesan.
dead-invalid = No válidos
    .advice = Un destinatario incorrecto o una fila mal formada. Corrígelo en la aplicación; nunca se reprocesan.

preview-title = Vista previa del reproceso
preview-count = Mensajes
preview-takes = Duración aproximada
preview-lead = Vuelven a la cola poco a poco, empezando por los más antiguos, para no retrasar los mensajes nuevos. Puedes detenerlo cuando quieras.
preview-nothing = Aquí no hay nada que reprocesar. Estos mensajes caducaron, se reenviaron o ya están en otro reproceso.
preview-unwell = El proveedor { $provider } no está enviando ({ $state }). Los mensajes que lo necesiten esperarán a que vuelva.
preview-behind = Hay otro reproceso en curso. Este empezará después.
preview-limit = Reprocesar como máximo
preview-start = Iniciar el reproceso

replays = Reprocesos recientes
    .progress = Avance del reproceso
replay-waiting = En espera
    .title = Un reproceso espera su turno, o a un proveedor
replay-running = En curso
    .title = Hay un reproceso en curso
replay-done = Terminado
replay-stopped = Detenido
replay-progress = { $count ->
        [0] { $released } de { $total } de vuelta en la cola
       *[other] { $released } de { $total } de vuelta en la cola; omitidos: { $figure }
    }
replay-left = Envío restante: cerca de { $length }
replay-stop = Detener
