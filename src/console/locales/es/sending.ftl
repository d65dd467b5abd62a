nav-sending = Envíos
more-than = más de { $figure }
messages-more-than = Más de { $figure } mensajes
not-delivered = Por qué algunos no se entregaron

## Batches

batches = Lotes
    .lead = Mensajes que se solicitaron con una misma etiqueta, como una campaña, y cuánto ha avanzado cada lote.
    .filtered = Un lote aparece si su mensaje más reciente se solicitó en estos días y alguno de sus mensajes tiene este canal y esta causa. Las cifras siguen siendo las del lote completo.
    .none = Aún no hay lotes
    .how = Un lote aparece aquí cuando una aplicación pone una etiqueta de lote a sus mensajes.
    .none-match = Ningún lote coincide con estos filtros
batch = Lote
    .by = de { $source }
    .newest = El más reciente se solicitó { $when }
    .shared = Varios orígenes han usado esta etiqueta. Cada uno se cuenta y se cancela por separado.
batch-going = Terminados hasta ahora: { $figure } de { $total }
batch-ended = Terminados: { $figure } de { $total }
batch-cancel = Cancelar el resto…
    .question = ¿Cancelar el resto de este lote?
    .effect = No se enviarán sus mensajes en espera ni sus pasos alternativos. No se puede deshacer. Lo que ya salió no se puede retirar, y no se tocan los mensajes solicitados después de mostrarse esta página.
    .yes = Cancelar lo que espera
    .waiting = { $label }, de { $source }: { $figure } { $count ->
        [one] mensaje esperaba
       *[other] mensajes esperaban
    } cuando se mostró esto. Esa cifra no incluye los pasos alternativos.
    .admin-only = Quien administra puede cancelar el resto de un lote. Tú puedes cancelar un mensaje desde su página.
batch-not-cancelled = Ya estaban cancelados: { $before }. Habían salido o terminado: { $late }.
notice-batch-cancelled = Cancelación hecha: { messages }. { batch-not-cancelled }
notice-batch-steps-cancelled = Cancelación hecha: { messages }. { batch-not-cancelled } De ellos, tenían pasos alternativos que ya no se enviarán: { $steps }.
notice-batch-unchanged = Esta solicitud no canceló nada. { batch-not-cancelled }

## Sources

sources = Orígenes
    .lead = Lo que ha solicitado cada aplicación y cómo están ahora esos mensajes.
    .none = Ningún origen ha solicitado mensajes así
    .locked-out = Su clave ya no funciona
    .cut-short = Donde dice «más de», Remito dejó de contar para que la página sea rápida. Con menos días o un solo origen, la cifra se acerca más.
period = Periodo
    .all = Todo lo guardado
    .today = Hoy
    .week = 7 días
    .month = 30 días
quota = Cuota
    .used = { $limit } en cualquier lapso de { $period }. Usados ahora: { $used }. Quedan: { $left }.
    .spent = La cuota se agotó, así que se rechazan los mensajes nuevos. Cabrá uno más en { $length }.
    .none = Sin cuota

## Rows set aside

set-aside = Apartados
    .lead = Registros guardados que Remito no pudo leer. Cada uno se conserva tal como se encontró, y todo lo demás sigue su curso.
    .none = No se ha apartado nada
    .none-match = Nada de lo apartado coincide con estos filtros
    .for-support = Avisa a quien administra Remito de que están aquí. La página de un mensaje dice cómo está ahora y si puedes reenviarlo.
    .for-admin = Averigua qué cambió estas filas, o revisa el disco y la base de datos. Cuando termines con una, borra su entrada de la tabla remito_set_aside. Hasta entonces aparece aquí, y su mensaje no se elimina por antigüedad.
    .table = Tabla
    .key = Fila
    .open = Abrir el mensaje
damaged-state = El registro del estado de un mensaje
    .next = Si no había terminado, pasó a los fallidos. Puede que saliera antes, así que consulta al destinatario o al proveedor antes de reenviarlo.
damaged-content = El contenido de un mensaje
    .next = No se pudo enviar y pasó a los fallidos. Cuando su contenido se repare o se recupere de una copia de seguridad, quien administra puede reprocesarlo. Si no, la aplicación debe mandar uno nuevo.
damaged-step = Un paso alternativo
    .next = Ese paso no se envió. Si aún hace falta, la aplicación debe mandar un mensaje nuevo.
damaged-provider = El registro del estado de un proveedor
    .next = Remito evalúa a ese proveedor desde cero y conserva la pausa. Comprueba en el resumen que solo esté en pausa si debe estarlo.
damaged-callback = Un aviso pendiente para una aplicación
    .next = A la aplicación se le informa de cómo está ahora el mensaje. No hace falta nada más.
damaged-event = Un aviso de un proveedor que aún no correspondía a ningún mensaje
    .next = No se aplicó, así que a su mensaje puede faltarle una entrega o un rebote. Los registros del proveedor dicen qué pasó.
damaged-other = Otro registro
    .next = Quien administra Remito puede ver qué contenía.
