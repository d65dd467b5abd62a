## Search

home-title = ¿Qué pasó con ese mensaje?
home-lead = Pega un correo, un teléfono, un número de pedido o cualquier ID.
home-latest = Últimos mensajes
home-all = Ver todos
home-empty = Aún no hay mensajes
    .next = Aparecerán aquí en cuanto una aplicación solicite uno.
search-label = Correo, teléfono, número de pedido o ID
search-placeholder = Correo, teléfono, pedido o ID
search-button = Buscar
results-title = Mensajes para «{ $query }»
results-none = Nada coincide con «{ $query }»
results-records = Hay registros desde el { $date }. Un mensaje se conserva { $length } después de terminar.
results-no-records = Todavía no hay ningún registro. Un mensaje se conserva { $length } después de terminar.
results-hint-country = Si es un teléfono, pon delante el código del país, como +52.
results-hint-whole = Busca la dirección o el ID completos. Con una parte no se encuentra nada.
results-hint-other = Prueba con su número de pedido, o con la dirección de su cuenta: puede estar mal escrita allí.
results-hint-never = Si fue hace poco y sigue sin aparecer, la aplicación nunca pidió a Remito que lo enviara.
results-see-suppression = Ver la supresión
list-title = Mensajes
list-lead = Todos los mensajes registrados, los más recientes primero.
list-all = Todos
list-empty = Aquí no hay mensajes

## What became of a message, and the next step

verdict-in-line = Aún no ha salido. Entró en la cola { $when }.
    .next = Pídele que espere un minuto. Si después sigue aquí, el resumen dice por qué.
verdict-scheduled = Está programado para salir { $when }.
    .next = Todo va bien. Dile cuándo le llegará, o cancélalo si ya no hace falta.
verdict-sending = Se le está pasando al proveedor en este momento.
    .next = Vuelve a mirar en unos segundos.
verdict-retrying = El último intento falló. Remito lo intentará de nuevo { $when }.
    .next = Pídele que espere. No hace falta mandar otro, y el historial dice qué falló.
verdict-replayed = Falló antes, y un reproceso lo enviará de nuevo { $when }.
    .next = Pídele que espere hasta entonces.
verdict-in-doubt = El proveedor no dio una respuesta clara, así que puede haber salido o no.
    .next = Pídele que vuelva a mirar en unos minutos. Si no se confirma que llegó, Remito lo enviará de nuevo por su cuenta si le queda algún intento.
verdict-last-copy-saved = Puede haber salido, pero nada lo confirma. Remito guarda su último intento hasta que el proveedor dé señales de funcionar.
    .next = Pídele que vuelva a mirar. Si el proveedor no da señales, el último intento está previsto { $when }.
verdict-paused = No ha salido porque los envíos por { $provider } están en pausa.
    .next = Saldrá cuando un administrador reanude el proveedor. El resumen dice quién lo pausó y por qué.
verdict-blocked = No ha salido porque { $provider } rechaza nuestra clave o nuestra cuenta.
    .next = Avisa ya a quien esté de guardia. El mensaje está a salvo y saldrá solo en cuanto se arregle.
verdict-failing = No ha salido porque el proveedor { $provider } está fallando.
    .next = Dile que va con retraso. Saldrá solo cuando el proveedor se recupere.
verdict-throttled = No ha salido porque { $provider } nos pidió ir más despacio.
    .next = Pídele que espere unos minutos. Saldrá solo.
verdict-no-route = No puede salir porque no hay ningún proveedor configurado para su canal.
    .next = Avisa a quien administra Remito. Saldrá cuando se añada un proveedor.
verdict-with-provider = El proveedor lo aceptó { $when } y aún no confirma la entrega.
    .next = { $channel ->
        [email] Pídele que espere unos minutos y que revise el spam.
       *[other] Pídele que espere unos minutos, con el teléfono encendido y con señal.
    } Si lo reenvías ahora, podría llegarle dos veces.
verdict-deferred = El proveedor lo aceptó { $when }, pero la entrega se retrasa en el destino.
    .next = Pídele que espere: el proveedor sigue intentándolo. Un reenvío tendría el mismo retraso.
verdict-receipt-late = El proveedor lo aceptó { $when } y su confirmación ya debería haber llegado.
    .next = { $channel ->
        [email] Puede que haya llegado, así que pídele que revise el spam.
       *[other] Puede que haya llegado, o que tenga el teléfono apagado.
    } Si es urgente y no lo tiene, reenvíalo.
verdict-delivered = { $channel ->
        [email] Su servidor de correo lo aceptó { $when }.
        [whatsapp] Llegó a su WhatsApp { $when }.
       *[sms] Su operador confirmó la entrega { $when }.
    }
    .next = { $channel ->
        [email] Pídele que revise el spam y las demás carpetas, y que confirme que esta es la dirección que usa.
        [whatsapp] Pídele que revise los chats archivados, y que confirme que este es su número de WhatsApp.
       *[sms] Pídele que revise los mensajes de remitentes desconocidos o bloqueados, y que confirme que este es su número.
    }
verdict-handed-over = Se despachó { $when } por { $provider }, que no informa de la entrega.
    .next = Pídele que revise el spam. Si no está, quien administra { $provider } puede rastrearlo por su ID de correlación.
verdict-complained = Se entregó { $when } y lo marcó como spam.
    .next = Pídele que mire en su carpeta de spam. Vuelve a escribirle solo si lo pide.
verdict-hard-bounce = { $channel ->
        [email] Rebotó { $when } porque esa dirección no existe.
       *[other] Rebotó { $when } porque ese número no puede recibirlo.
    }
    .next = Confirma el dato con la persona, carácter por carácter, y corrígelo en su cuenta. Si es correcto y ya funciona, levanta la supresión, si la hay, y reenvíalo.
verdict-soft-bounce = { $channel ->
        [email] Rebotó { $when }: su servidor de correo no lo aceptó.
        [whatsapp] Rebotó { $when }: WhatsApp no pudo entregarlo.
       *[sms] Rebotó { $when }: su operador no pudo entregarlo.
    }
    .next = { $channel ->
        [email] Suele ser un buzón lleno o un filtro. Pídele que libere espacio o permita nuestra dirección, y reenvíalo.
        [whatsapp] Pídele que abra WhatsApp y nos escriba, y reenvíalo. Si no ha escrito en las últimas 24 horas, solo le llega una plantilla.
       *[sms] Pídele que compruebe que su teléfono está encendido y recibe SMS, y reenvíalo.
    }
verdict-country = Remito lo rechazó porque solo escribe a números de ciertos países.
    .next = Confirma el código de país con la persona. Si es correcto, contáctala por otro medio o pide a quien administra Remito que permita ese país.
verdict-recipient-limit = Remito lo rechazó porque iban demasiados mensajes a este destinatario.
    .next = Busca al destinatario para ver qué más se le envió y, si se repite, avisa al equipo de la aplicación. Este no se enviará después.
verdict-invalid = Nunca se envió porque su destinatario o su contenido no son válidos.
    .next = Confirma la dirección o el número con la persona y corrígelos en su cuenta. Después, que la aplicación envíe uno nuevo.
verdict-rejected = El proveedor lo rechazó { $when }, así que no se envió.
    .next = Si se envía sin cambios, es probable que vuelva a fallar. Copia el texto para el ticket y pásaselo a quien administra Remito.
verdict-exhausted = No se envió. Remito no logró pasárselo al proveedor y dejó de intentarlo { $when }.
    .next = Si el resumen muestra que el proveedor ya funciona, reenvíalo.
verdict-exhausted-in-doubt = Remito dejó de intentarlo { $when }. Al menos un intento no tuvo respuesta clara, así que puede haber llegado.
    .next = Pídele que vuelva a mirar. Si no lo tiene y el resumen muestra que el proveedor funciona, reenvíalo.
verdict-expired = Caducó antes de poder salir, así que no se envió.
    .next = Solo servía por un tiempo, como un código de acceso. Pídele que solicite uno nuevo.
verdict-expired-in-doubt = Ha caducado. Al menos un intento no tuvo respuesta clara, así que puede haber llegado.
    .next = Solo servía por un tiempo, como un código de acceso. Pídele que solicite uno nuevo.
verdict-unconfirmed = El proveedor lo aceptó, pero nunca dijo si llegó.
    .next = Pídele que vuelva a mirar, también en el spam. Si no lo tiene, reenvíalo.
verdict-held = Puede haber llegado, pero una restauración de la base de datos borró cualquier registro de ello. Remito lo retuvo { $when } para no enviarlo dos veces.
    .next = Pídele que vuelva a mirar, también en el spam. Si no lo tiene, reenvíalo.
verdict-copies-spent = Puede haber llegado, pero nada lo confirma. Remito se detuvo { $when } para no enviarlo demasiadas veces.
    .next = Pídele que vuelva a mirar, también en el spam. Si no lo tiene y el resumen muestra que el proveedor funciona, reenvíalo.
verdict-unreadable = Remito se detuvo { $when } porque su registro del mensaje estaba dañado. Puede haber salido o no.
    .next = Pregúntale si lo tiene, y reenvíalo si no. Copia el texto para el ticket y pásaselo a quien administra Remito.
verdict-content-unreadable = Remito se detuvo { $when } porque no pudo leer el contenido guardado del mensaje.
    .next = Copia el texto para el ticket y pásaselo a quien administra Remito, que puede repararlo y reprocesarlo. Si es urgente, que la aplicación envíe uno nuevo.
verdict-environment = No se envió porque este es un entorno de pruebas y el destinatario no está entre los permitidos.
    .next = Si es un cliente real, busca en producción. Si es para una prueba, pide a quien administra Remito que lo permita, y reenvíalo.
verdict-listed = No se envió porque el destinatario estaba en la lista de supresión.
    .next = Si quiere nuestros mensajes y el motivo ya no aplica, levanta la supresión y reenvíalo.
verdict-was-listed = No se envió porque el destinatario estaba en la lista de supresión.
    .next = Esa supresión ya se levantó. Reenvíalo si todavía lo necesita.
verdict-cancelled = Se canceló { $when }, antes de salir.
    .next = El historial dice quién lo canceló. Si fue un error, reenvíalo.
verdict-fell-back = No se envió: seguía en espera cuando se liberó su paso alternativo, { $when }.
    .next = Abre el siguiente paso, desde la cronología, para ver si llegó.
verdict-not-needed = No se envió: ya se había entregado un paso anterior, así que se canceló { $when }.
    .next = Abre el paso anterior, desde la cronología.
verdict-replaced = La aplicación lo sustituyó por un mensaje más reciente { $when }, antes de que saliera.
    .next = Todo va bien. Abre el mensaje más reciente para ver cómo terminó.
next-step = Qué hacer
next-resent = Ya se reenvió como un mensaje nuevo. Ábrelo para ver cómo terminó.
next-erased = Nada. Los datos del destinatario se borraron a petición y solo se conserva el resultado.
obstacle-sensitive = No se puede reenviar ni reintentar porque es confidencial. Que la aplicación envíe uno nuevo.
obstacle-content-gone = No se puede reenviar desde aquí porque su contenido ya no se conserva. Que la aplicación envíe uno nuevo.
obstacle-expired = No se puede reenviar porque ha caducado. Que la aplicación envíe uno nuevo.

## A message's page

message-title = Mensaje
message-duplicate = Puede haberle llegado más de una vez: se envió de nuevo tras un intento sin respuesta clara.
message-open-resend = Abrir el mensaje nuevo
message-open-replacement = Abrir el mensaje más reciente
message-unreadable = No se puede leer parte de lo que hay guardado sobre este mensaje, así que esta página puede estar incompleta.
message-last-failure = Por qué falló el último intento
message-timeline = Historial
message-meaning = Qué significa { $state }
message-details = Detalles
resend = Reenviar
    .question = ¿Reenviar este mensaje?
    .effect = El mismo contenido irá al mismo destinatario, como un mensaje nuevo enlazado a este.
    .yes = Sí, reenviarlo
cancel = Cancelar mensaje
    .question = ¿Cancelar este mensaje?
    .effect = No se enviará. Su registro se conserva.
    .yes = Sí, cancelarlo
copy-summary = Copiar para el ticket
    .title = Texto para el ticket
copied = Copiado
content = Contenido
content-html = El HTML del correo
    .note = Las imágenes remotas, los scripts y los enlaces están desactivados.
content-sensitive = Este mensaje es confidencial. Nadie puede leer su contenido, que se borra cuando se cierra.
field-content-sha256 = SHA-256 del contenido
content-gone = El asunto y el cuerpo ya no se conservan.
content-unreadable = El asunto y el cuerpo no se pueden leer, o ya no se conservan.
content-hidden = Solo un administrador ve el asunto, el cuerpo y las palabras del proveedor, porque pueden contener un código de acceso.

## The timeline

timeline-attempt = Intento { $number }
timeline-status = Código { $status }
timeline-code = Código del proveedor { $code }
timeline-left-out = Eventos de la mitad de este historial que ya no se conservan: { $figure }.
timeline-in-flight = Llamando al proveedor
event-submitted = Solicitado y guardado
    .related = Es un reenvío de este mensaje
event-received = Recibido por SMTP
event-invalid = Rechazado por no ser válido
event-suppressed = Retenido a propósito
event-copy_dropped = Se omitió una copia
event-accepted = Aceptado por { $provider }
event-rejected = Rechazado definitivamente por { $provider }
event-failed = Falló la llamada a { $provider }
event-throttled = Aviso de { $provider }: hay que ir más despacio
event-blocked = Clave o cuenta rechazada por { $provider }
event-unknown = Sin respuesta clara de { $provider }
event-rescued = Rescatado tras interrumpirse su envío a media llamada
event-possible_duplicate = Marcado como posible duplicado
event-in_transit = En camino, según { $provider }
event-deferred = Retrasado en el destino, según { $provider }
event-delivered = Entrega confirmada por { $provider }
event-bounced = Rebote notificado por { $provider }
event-complained = Lo marcó como spam
event-returned = Devuelto sin intentar por { $provider }
event-reported = Un aviso de { $provider }
event-copy_reported = Aviso de { $provider } sobre una copia
event-not_found = No consta en { $provider }, así que sale de nuevo
event-requeued = No llegó ningún acuse, así que sale una vez más
event-expired = Caducó
event-exhausted = Se agotaron los intentos o el plazo
event-unconfirmed = Se dejó de esperar el acuse
event-replayed = Devuelto a la cola por un reproceso
event-replay_stopped = El reproceso se detuvo antes de que saliera
event-cancelled = Cancelado
    .related = Abrir el mensaje más reciente
event-resent = Reenviado como un mensaje nuevo
    .related = Abrir el mensaje nuevo
event-suppression_lifted = Se levantó la supresión
event-restored = Se restauró la base de datos
event-last_copy_saved = Se guarda su último intento
event-replaces = Solicitado en lugar de mensajes anteriores
event-fell_back = Pasó al siguiente paso alternativo
    .related = Abrir el siguiente paso
event-released = Liberado como paso alternativo
    .related = Abrir el paso anterior
event-fallback_dropped = No sigue ningún paso alternativo
event-cancel_missed = Una cancelación no tuvo efecto
event-repeated = Solicitado de nuevo
event-set_aside = Apartado por ser ilegible
event-unreadable = Un evento que no se puede leer
event-erased = Destinatario y contenido borrados

## Suppressions

suppressions-lead = Personas a las que Remito no escribe. Un mensaje para ellas se registra y no se envía.
suppressions-search = Correo o teléfono, o una parte
suppressions-empty = No hay nadie suprimido
    .next = Una dirección que no existe, o quien se queja de spam, se añade automáticamente.
suppressions-no-match = Ninguna supresión coincide con «{ $query }»
    .next = No es la lista lo que detiene sus mensajes. Un teléfono necesita su código de país.
suppress = Añadir a alguien
    .recipient = Correo o teléfono
    .note = Motivo (opcional)
    .button = Añadir a la lista
    .bad-recipient = Escribe un correo completo, o un teléfono con su código de país.
lift = Levantar supresión
    .question = ¿Levantar esta supresión?
    .effect = Volverá a recibir los mensajes nuevos, por todos los canales.
    .yes = Sí, levantarla
cause-hard_bounce = Rebote definitivo
    .story = Entró en la lista de supresión { $when }, por un rebote definitivo.
    .caution = Un mensaje rebotó definitivamente. Levántala solo si la dirección o el número ya funcionan.
cause-complaint = Queja de spam
    .story = Entró en la lista de supresión { $when }, por marcar un mensaje como spam.
    .caution = Marcó un mensaje como spam. Levántala solo si ha pedido volver a recibir nuestros mensajes.
cause-opt_out = Se dio de baja
    .story = Entró en la lista de supresión { $when }, porque se dio de baja.
    .caution = Se dio de baja. Levántala solo si ha pedido volver a recibir nuestros mensajes.
cause-manual = Añadido a mano
    .story = Se le añadió a mano a la lista de supresión { $when }.
    .caution = Alguien lo añadió a mano. Asegúrate de que el motivo ya no aplica.
