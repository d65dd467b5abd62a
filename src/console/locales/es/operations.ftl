## Whose trouble it is

status-fine = Nada detiene los mensajes
status-carried = Un proveedor de respaldo lleva los mensajes
status-needs_a_look = Hay algo que revisar
status-cannot_send = Algunos mensajes nuevos tendrían que esperar
status-held_up = Hay mensajes detenidos
status-for-support = De esto se ocupa quien está de guardia. Envíale el enlace de esta página si aún no lo sabe.
stale-in-use = Esta parte está desactualizada. Se renovará cuando no haya en ella texto seleccionado ni un diálogo abierto.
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
    .next = Reanúdalo más abajo cuando esté listo.
finding-blocked = El proveedor { $provider } rechazó nuestra clave o cuenta { $when }.
    .next = Revisa la clave, la cuota y la factura. Los envíos seguirán cuando pase una llamada de prueba.
finding-failing = El proveedor { $provider } empezó a fallar { $when }.
    .next = Revisa su página de estado y nuestra conexión con él. Los envíos seguirán cuando pase una llamada de prueba.
finding-throttled = El proveedor { $provider } nos pidió ir más despacio. Los envíos por él siguen { $when }.
    .next = Si se repite, envíale más despacio o pide un límite mayor.
finding-last_call_failed = La última llamada a { $provider } falló { $when }, y desde entonces no ha aceptado ningún mensaje.
    .next = Remito no sabrá si funciona hasta que acepte uno. Su último error, más abajo, lleva a su respuesta.
finding-last_call_refused = El proveedor { $provider } rechazó nuestra clave o cuenta { $when }, y desde entonces no ha aceptado ningún mensaje.
    .next = Revisa la clave, la cuota y la factura. Remito no sabrá si funciona hasta que acepte un mensaje.
finding-stuck = Un mensaje lleva { $length } listo para salir y no está saliendo ninguno de su tipo.
    .next = Ningún fallo de un proveedor lo explica. Revisa el registro de Remito, y que haya un proveedor configurado para ese mensaje.
finding-backlog = Los mensajes salen, pero el más antiguo lleva { $length } listo.
    .next = Hay más que enviar de lo que el proveedor admite a la vez. Los mensajes críticos siguen saliendo primero.
finding-silent = No llega ningún aviso de entrega de { $provider } desde que aceptó un mensaje { $when }.
    .next = Comprueba que puede acceder a nuestra URL de webhooks y que el secreto coincide. «remito doctor» muestra la URL.
finding-reconciler = Remito lleva { $length } sin buscar avisos perdidos ni envíos interrumpidos.
    .next = Revisa reconcile.schedule y el registro de Remito.
diverted-held = Sus mensajes no tienen otro proveedor. Esperan, salvo que antes venza su plazo.
diverted-partly = Parte de sus mensajes sale por { $backups }. Los demás no tienen respaldo y esperan, salvo que antes venza su plazo.
diverted-carried = Sus mensajes salen por { $backups } en su lugar.
diverted-in-doubt = Sus mensajes se están intentando por { $backups }, donde la última llamada también falló.
diverted-unused = Ningún mensaje lo necesita ahora.

## The overview

lifecycle = Ciclo de vida
    .note = Mensajes en cada estado ahora
    .scheduled = programados: { $figure }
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
    .scheduled = Para más tarde
    .none-due = Ninguno listo

providers = Proveedores
provider-rate = hasta { $rate }/s
provider-paused-by = Pausado por
provider-held-until = Vuelve a enviar
provider-last-accepted = Último aceptado
provider-last-webhook = Último aviso
provider-no-receipts = No los envía
provider-last-error = Último error
provider-next-probe = Próxima prueba
provider-no-probe = No hace falta
provider-probe-paused = Ninguna mientras esté en pausa
provider-probe-next-message = Con su próximo mensaje
provider-call-failed = Falló una llamada.
health-healthy = Operativo
health-last_call_failed = Falló la última llamada
health-throttled = Limitado
health-failing = Fallando
health-blocked = Clave rechazada
health-paused = En pausa
pause = Pausar
    .question = ¿Pausar este proveedor?
    .effect = Remito deja de enviar por él. Sus mensajes esperan, o toman el siguiente proveedor de su ruta.
    .reason = ¿Por qué se pausa { $provider }?
    .yes = Sí, pausarlo
pause-quoted = «{ $reason }»
pause-no-reason = no se indicó el motivo
pause-state-lost = el motivo guardado no se puede leer
resume = Reanudar
notice-paused = Pausaste { $provider } { $when }.
notice-paused-already = No se cambió nada: { $who } ya había pausado { $provider } { $when } ({ $reason }).
notice-resumed-since = No se pausó { $provider }: alguien lo reanudó después de mostrarse tu página. Vuelve a pausarlo si todavía hace falta.
notice-paused-anew = No se reanudó { $provider }. Después de mostrarse tu página, { $who } lo pausó de nuevo { $when } ({ $reason }).
notice-resumed = Reanudaste { $provider } { $when }.
notice-resumed-failing = Reanudaste { $provider } { $when }. Su última llamada anterior había fallado.
notice-resumed-already = No se cambió nada: { $provider } ya se había reanudado.
notice-reconciled = Se hizo la revisión. Resultado: { $work }.
notice-reconciled-idle = Se hizo la revisión y no había nada que corregir.

runs = Revisiones de avisos perdidos y envíos interrumpidos
    .now = Ejecutar ahora
    .none = Aún no se ha ejecutado.
run-idle = Nada que corregir
run-matched = unidos al aviso del proveedor: { $figure }
run-rescued = retomados tras una interrupción: { $figure }
run-expired = caducados: { $figure }
run-exhausted = fuera de plazo: { $figure }
run-looked-up = consultados al proveedor: { $figure }
run-closed = cerrados por su respuesta: { $figure }
run-requeued = devueltos a la cola: { $figure }
run-unconfirmed = sin confirmar: { $figure }
run-replayed = reprocesados: { $figure }
run-swept = con el contenido borrado: { $figure }
run-purged = eliminados por antigüedad: { $figure }
kept-aside = Avisos de proveedores ilegibles o sin mensaje: { $figure }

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
action-reconciled = { $actor } ejecutó una revisión de avisos perdidos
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

## Dead letters

dead-lead = Mensajes de los que Remito dejó de ocuparse, agrupados por causa.
dead-admin-only = Un administrador puede reprocesar un grupo; tú puedes reenviar uno desde su página.
dead-export = Exportar CSV ({ $figure })
dead-empty = No hay mensajes fallidos
    .next = Si Remito tiene que abandonar un mensaje, aparecerá aquí con el motivo.
dead-none-match = Ningún mensaje fallido coincide con estos filtros
    .all = Ver todos los fallidos
dead-newest = Último solicitado
dead-never-tried = Sin intentos
dead-no-error = Sin llamadas fallidas
dead-no-code = sin código del proveedor
dead-replay = Reprocesar…
dead-replay-all = Reprocesar todos…
dead-exhausted = Intentos agotados
    .meaning = Remito lo intentó, o esperó, todo lo que puede.
    .advice = Reprocésalos cuando su proveedor vuelva a funcionar.
dead-rejected = Rechazados por el proveedor
    .meaning = El proveedor se negó a enviarlos.
    .advice = Los rechazará de nuevo salvo que se haya corregido la causa, como un remitente o una plantilla ya aprobados.
dead-unconfirmed = Nunca confirmados
    .meaning = No llegó ningún aviso de entrega, o el proveedor nunca respondió con claridad. Muchos pueden haber llegado.
    .advice = Un reproceso puede duplicarlos.
dead-unreadable = Ilegibles
    .meaning = Lo que había guardado sobre ellos está dañado.
    .advice = Reprocesa aquellos cuyo contenido ya se reparó, y reenvía los demás desde su página.
dead-expired = Caducados
    .meaning = Su plazo venció antes de que salieran.
    .advice = Nunca se reprocesan.
dead-invalid = No válidos
    .meaning = El destinatario, u otro dato que envió la aplicación, no sirve.
    .advice = Corrígelo en la aplicación; nunca se reprocesan.

## Replays

preview-title = Vista previa del reproceso
preview-count = Mensajes
preview-takes = Duración aproximada
preview-lead = Vuelven a la cola poco a poco, empezando por los más antiguos, para no retrasar los mensajes nuevos. Puedes detenerlo cuando quieras. No se cuentan ni se incluyen los que caducaron, se reenviaron, se borraron, son sensibles, siguieron por otro canal o están en otro reproceso.
preview-nothing = Aquí no hay nada que reprocesar. Un reproceso no incluye los mensajes que caducaron, se reenviaron, se borraron, son sensibles, siguieron por otro canal o están en otro reproceso.
preview-held = Ahora no se envía nada por { $providers }. El reproceso esperará, y esa espera no está incluida en la duración.
preview-behind = Hay otro reproceso en curso. Puede que este tenga que esperarlo.
preview-limit = Reprocesar como máximo
preview-start = Iniciar el reproceso

notice-replay-started = Iniciaste un reproceso de { $figure } { $count ->
        [one] mensaje
       *[other] mensajes
    }.
notice-replay-fewer = Iniciaste un reproceso de solo { $figure } { $count ->
        [one] mensaje
       *[other] mensajes
    }. Los demás ya no se podían reprocesar.
notice-replay-taking = Iniciaste un reproceso. Todavía está reuniendo sus mensajes.
notice-replay-nothing-left = No se reprocesó nada. Desde la vista previa, esos mensajes caducaron, se reenviaron o los tomó otro reproceso.
notice-replay-started-already = No se inició un segundo reproceso: { $who } ya había iniciado uno para estos mensajes { $when }. Para reprocesar más, abre la vista previa de los que quedan.
notice-replay-stopped = El reproceso está detenido. { $count ->
        [0] Todos los mensajes ya se habían intentado u omitido.
        [one] Un mensaje no se había intentado, y sigue entre los fallidos hasta que una persona lo reprocese.
       *[other] { $figure } mensajes no se habían intentado, y siguen entre los fallidos hasta que una persona los reprocese.
    }
notice-replay-stopped-already = No se cambió nada: { $who } ya había detenido ese reproceso.
notice-replay-too-late = No se detuvo nada: ese reproceso ya había intentado todos sus mensajes.

replays = Reprocesos recientes
    .progress = Mensajes del reproceso que ya tienen resultado
replays-all = Todos los reprocesos
    .lead = Las fechas son las de inicio del reproceso. Al elegir quién envía, un canal o una causa, se omiten los reprocesos que se limitaron a otro.
    .none = Aquí no hay reprocesos
    .none-so-far = Ninguno entre estos, pero puede coincidir alguno anterior
replay-waiting = En espera
    .title = Un reproceso espera para empezar
replay-running = En curso
    .title = Hay un reproceso en curso
replay-stopping = Deteniéndose
    .title = Se está deteniendo un reproceso
replay-stopped = Detenido
replay-unsettled = Esperando resultados
replay-all_delivered = Todos entregados
replay-partly_delivered = Entregados en parte
replay-none_delivered = Ninguno entregado
replay-nothing_sent = No se envió nada
replay-not_recorded = Terminado, sin registro de resultados
replayed-delivered = { $figure } { $count ->
        [one] entregado
       *[other] entregados
    }
replayed-failed = { $figure } { $count ->
        [one] volvió a fallar
       *[other] volvieron a fallar
    }
replayed-withheld = { $figure } { $count ->
        [one] suprimido o cancelado
       *[other] suprimidos o cancelados
    }
replayed-with_provider = { $figure } en el proveedor
replayed-being_tried = { $figure } aún en intento
replayed-waiting = { $figure } en la cola
replayed-to-come = { $figure } por entrar en la cola
replayed-given-back = { $figure } sin intentar
replayed-skipped = { $figure } { $count ->
        [one] omitido
       *[other] omitidos
    }
replay-left = Envío restante: cerca de { $length }.
replay-behind = Empieza después del reproceso anterior, y luego tarda cerca de { $length }.
replay-held = Está esperando, porque ahora no se envía nada por { $providers }. Después tardará cerca de { $length }.
replay-automatic = Iniciado automáticamente
replay-stopped-by = Detenido por { $who }
replay-stop = Detener
