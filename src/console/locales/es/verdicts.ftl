## What became of a message, and what to do. No `.next` speaks of a resend: only a remedy does.

next-step = Qué hacer

## It has not left

verdict-in-line = Aún no ha salido. Entró en la cola { $when }.
    .next = Pídele que espere un minuto. Si después sigue aquí, el resumen dice por qué.
verdict-long-wait = No ha salido, aunque estaba listo { $when }.
    .next = Dile que va con retraso. El resumen muestra cuántos mensajes esperan y a qué ritmo salen.
verdict-scheduled = Está programado para salir { $when }.
    .next = Dile cuándo saldrá, o cancélalo si ya no hace falta.
verdict-retrying = El último intento falló. Remito lo intentará de nuevo { $when }.
    .next = Pídele que espere. No hace falta mandar otro.
verdict-replayed = Falló antes, y un reproceso lo enviará de nuevo { $when }.
    .next = Pídele que espere hasta entonces.
verdict-paused = No ha salido porque los envíos por { $provider } están en pausa.
    .next = Podrá salir cuando un administrador reanude el proveedor. El resumen dice quién lo pausó y por qué.
verdict-blocked = No ha salido porque { $provider } rechaza nuestra clave o nuestra cuenta.
    .next = Avisa ya a quien esté de guardia. Saldrá solo en cuanto se arregle.
verdict-failing = No ha salido porque el proveedor { $provider } está fallando.
    .next = Dile que va con retraso. Saldrá solo cuando el proveedor se recupere.
verdict-throttled = No ha salido porque { $provider } nos pidió ir más despacio.
    .next = Pídele que espere. Saldrá solo cuando el proveedor lo permita.
verdict-no-route = No puede salir porque no hay ningún proveedor configurado que pueda llevarlo.
    .next = Avisa a quien administra Remito. Saldrá cuando se añada uno.
verdict-will-be-held = No se enviará, porque Remito no puede escribir a este destinatario.
    .next = No le digas que le va a llegar.
verdict-will-expire = No se enviará, porque caduca antes de poder salir.
    .next = No le digas que le va a llegar. Pídele que solicite uno nuevo.

## It may have left

verdict-sending = Se le está pasando al proveedor en este momento.
    .next = Vuelve a mirar en unos segundos.
verdict-in-doubt = Puede haber salido o no: nada confirma el último intento.
    .next = Pídele que vuelva a mirar en unos minutos. Si no se confirma que llegó, Remito lo intentará de nuevo por su cuenta si le queda algún intento.
verdict-in-doubt-for-good = Puede haber salido o no, y Remito no volverá a intentarlo.
    .next = Pídele que vuelva a mirar en unos minutos. No le prometas que llegará.
verdict-last-copy-saved = Puede haber salido, pero nada lo confirma. Remito guarda su último intento hasta que el proveedor dé señales de funcionar.
    .next = Pídele que vuelva a mirar. Si el proveedor no da señales, el último intento está previsto { $when }.
verdict-damaged = Remito no sabe si ha salido, porque su registro está dañado.
    .next = Pregúntale si lo tiene. Copia el texto para el ticket y pásaselo a quien administra Remito.

## A provider has it

verdict-with-provider = El proveedor lo aceptó { $when } y aún no confirma la entrega.
    .next = { $channel ->
        [email] Pídele que espere unos minutos y que revise el spam.
       *[other] Pídele que espere unos minutos, con el teléfono encendido y con señal.
    }
verdict-deferred = El proveedor lo aceptó { $when }, pero la entrega se retrasa en el destino.
    .next = Pídele que espere: el proveedor sigue intentándolo.
verdict-receipt-late = El proveedor lo aceptó { $when } y su confirmación ya debería haber llegado.
    .next = { $channel ->
        [email] Puede que haya llegado, así que pídele que revise el spam.
       *[other] Puede que haya llegado, o que tenga el teléfono apagado.
    }

## It arrived, or came back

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
verdict-read = Se entregó { $when }, y el proveedor informa de que se abrió.
    .next = Confirma con la persona que esta es su dirección o su número, y si alguien más los usa.
verdict-complained = Se entregó { $when } y lo marcó como spam.
    .next = Pídele que mire en su carpeta de spam. Vuelve a escribirle solo si lo pide.
verdict-handed-over = Se despachó { $when } por { $provider }, que no informa de la entrega.
    .next = { $channel ->
        [email] Pídele que revise el spam.
       *[other] Pídele que vuelva a mirar, con el teléfono encendido.
    } Si no está, quien administra { $provider } puede rastrearlo por su ID de correlación.
verdict-no-such-recipient = { $channel ->
        [email] Rebotó { $when } porque esa dirección no existe.
       *[other] Rebotó { $when } porque ese número no puede recibirlo.
    }
    .next = { advice-check-recipient }
verdict-bounced = { $channel ->
        [email] Rebotó { $when }: no llegó a su buzón.
        [whatsapp] Rebotó { $when }: WhatsApp no pudo entregarlo.
       *[sms] Rebotó { $when }: no llegó a su teléfono.
    }
    .next = Confirma la dirección o el número con la persona. Si se repite, copia el texto para el ticket y pásaselo a quien administra Remito.

## It ended, and never left

verdict-country = Remito lo rechazó porque solo escribe a números de ciertos países.
    .next = Confirma el código de país con la persona. Si es correcto, contáctala por otro medio o pide a quien administra Remito que permita ese país.
verdict-recipient-limit = Remito lo rechazó porque iban demasiados mensajes a este destinatario.
    .next = Abre su página para ver qué más se le envió y, si se repite, avisa al equipo de la aplicación. Este no se enviará después.
verdict-invalid = Nunca se envió porque su destinatario o su contenido no son válidos.
    .next = { advice-tell-application }
verdict-rejected = El proveedor lo rechazó { $when }, así que no se envió.
    .next = Copia el texto para el ticket y pásaselo a quien administra Remito.
verdict-exhausted = No se envió. Remito no logró pasárselo a un proveedor y dejó de intentarlo { $when }.
    .next = Dile que el fallo fue nuestro.
verdict-expired = Caducó antes de poder salir, así que no se envió.
    .next = Solo servía por un tiempo, como un código de acceso. Pídele que solicite uno nuevo.
verdict-content-unreadable = Remito se detuvo { $when } porque no pudo leer el contenido guardado del mensaje.
    .next = Copia el texto para el ticket y pásaselo a quien administra Remito. Si es urgente, que la aplicación envíe uno nuevo.
verdict-environment = No se envió porque este es un entorno de pruebas y el destinatario no estaba entre los permitidos.
    .next = Si es un cliente real, busca en producción.
verdict-left-list = No se envió porque el destinatario se había dado de baja de su lista.
    .next = Esa baja solo detiene los mensajes de esa lista. Pregúntale si quiere volver a recibirlos.
verdict-listed = No se envió porque el destinatario estaba en la lista de supresión.
    .next = Pregúntale si quiere nuestros mensajes, y comprueba si el motivo sigue vigente.
verdict-cancelled = Se canceló { $when }, antes de salir.
    .next = El historial dice quién lo canceló.
verdict-replaced = La aplicación lo sustituyó por un mensaje más reciente { $when }, antes de que saliera.
    .next = Abre el mensaje más reciente para ver cómo terminó.
verdict-fell-back = No se envió: seguía en espera cuando se liberó su paso alternativo, { $when }.
    .next = { advice-see-next-step }
verdict-not-needed = No se envió: ya se había entregado un paso anterior, así que se canceló { $when }.
    .next = Pídele que busque el paso que sí se entregó.

## It ended, and may have left

verdict-stopped-in-doubt = Remito dejó de intentarlo { $when }. Nada confirma un intento anterior, así que puede haber llegado.
    .next = { look-again }
verdict-expired-in-doubt = Ha caducado. Nada confirma un intento anterior, así que puede haber llegado.
    .next = Solo servía por un tiempo, como un código de acceso. Pídele que solicite uno nuevo.
verdict-unconfirmed = El proveedor lo aceptó, pero nunca dijo si llegó.
    .next = { look-again }
verdict-copies-spent = Puede haber llegado, pero nada lo confirma. Remito se detuvo { $when } para no enviarlo demasiadas veces.
    .next = { look-again }
verdict-held = Puede haber llegado, pero una restauración de la base de datos borró cualquier registro de ello. Remito lo retuvo { $when } para no enviarlo dos veces.
    .next = { look-again }
verdict-unreadable = Remito se detuvo { $when } porque su registro del mensaje estaba dañado. Puede haber salido o no.
    .next = Pregúntale si lo tiene. Copia el texto para el ticket y pásaselo a quien administra Remito.
look-again = { $channel ->
        [email] Pídele que vuelva a mirar, también en el spam.
       *[other] Pídele que vuelva a mirar, con el teléfono encendido.
    }

## For someone in cc or bcc, or in a step that waits

verdict-copy-left-out = No se envió copia a { $address }: Remito la omitió.
    .badge = Copia omitida
    .next = Cuando se corrija la causa, que la aplicación le escriba.
verdict-copy-will-be-left-out = No saldrá copia para { $address }, porque Remito no puede escribirle.
    .badge = La copia se omitirá
    .next = No le digas que le va a llegar.
verdict-copy-not-sent = { $address } no recibe copia, porque el mensaje se detiene por su destinatario principal.
    .badge = Copia no enviada
    .next = Abre la vista del destinatario principal para ver por qué.
verdict-copy-unknown = El proveedor aceptó el mensaje con copia para { $address }, y no ha dicho nada de esa copia.
    .badge = Copia sin confirmar
    .next = Pídele que revise el spam. Lo que pasó con el mensaje del destinatario principal no dice nada del suyo.
verdict-copy-delivered = El servidor de correo de { $address } aceptó su copia { $when }.
    .badge = Copia entregada
    .next = Pídele que revise el spam y las demás carpetas.
verdict-copy-complained = La copia para { $address } se entregó, y la marcó como spam { $when }.
    .badge = Copia entregada
    .next = Pídele que mire en su carpeta de spam. Vuelve a escribirle solo si lo pide.
verdict-copy-bounced = La copia para { $address } rebotó { $when }.
    .badge = Copia rebotada
    .next = Confirma la dirección con la persona.
verdict-step-waits = No ha salido nada para { $address }. Es un paso alternativo, que solo se usa si uno anterior no llega.
    .badge = Paso alternativo sin usar
    .next = Los pasos de abajo muestran cómo va.

## Advice in the place of the usual

advice-erased = Nada. Los datos del destinatario se borraron a petición y solo se conserva el resultado.
advice-see-next-step = Después se liberó un paso alternativo. Mira cómo le fue.
advice-fallback-follows = En su lugar saldrá un paso alternativo. Dile que espere ese.
advice-provider-unwell = Ahora mismo su proveedor no acepta mensajes. Si sigue así entonces, saldrá con retraso.
advice-no-longer-barred = Eso ya no aplica: ahora Remito sí puede escribirle.
advice-check-recipient = Confirma la dirección o el número con la persona, carácter por carácter, y corrígelos en su cuenta.
advice-make-room = Pídele que libere espacio en su buzón.
advice-check-reachable = { $channel ->
        [email] Pídele que compruebe que le llegan otros correos.
       *[other] Pídele que compruebe que su teléfono está encendido y con señal.
    }
advice-allow-sender = Pídele que permita nuestra dirección o nuestro número. Si les pasa a más personas, avisa a quien administra Remito.
advice-write-to-us = Pídele que primero nos escriba por WhatsApp.
advice-wait = La causa puede ser pasajera, así que primero espera un rato.
advice-respect-wish = Respeta su decisión. Si quiere volver a recibir nuestros mensajes, tiene que darse de alta por su cuenta.
advice-tell-operator = El fallo es nuestro, y la persona no puede arreglarlo. Copia el texto para el ticket y pásaselo a quien administra Remito.
advice-tell-application = Copia el texto para el ticket y pásaselo al equipo de la aplicación que lo envió.

## How they can still get it, or why they cannot

remedy-resend = Si todavía lo necesita, reenvíalo.
remedy-resend-would-wait = Puedes reenviarlo, pero ahora ningún proveedor acepta estos mensajes, así que se quedaría esperando.
remedy-automatic-replay = Remito volverá a intentarlo por su cuenta más tarde, cuando funcione un proveedor.
remedy-in-replay = Está en un reproceso, que volverá a intentarlo salvo que un administrador lo detenga.
remedy-falls-back = Si sigue en espera { $when }, se cancela y cede su lugar al siguiente paso alternativo.
remedy-already-resent = Ya se reenvió como un mensaje nuevo. Ábrelo para ver cómo le fue.
remedy-lift-first = Ahora está en la lista de supresión. Se podrá reenviar cuando se levante.
remedy-opted-out = Se dio de baja, así que no se puede reenviar salvo que pida volver a recibir nuestros mensajes.
remedy-rejoin-first = Se podrá reenviar cuando se le vuelva a incluir en la lista, desde su página.
remedy-not-allowed = No se puede reenviar hasta que quien administra Remito permita a este destinatario.
remedy-sensitive = No se puede reenviar porque es confidencial. Solo la aplicación puede enviar uno nuevo.
remedy-content-gone = No se puede reenviar porque su contenido ya no se conserva. Solo la aplicación puede enviar uno nuevo.
remedy-expired = No se puede reenviar porque ha caducado. Solo la aplicación puede enviar uno nuevo.
remedy-waits-until = Remito desistirá si sigue en espera { $when }.
remedy-unbar-in-time = Sí saldrá si eso se deshace antes de su turno, { $when }.

## A fallback chain

chain-delivered = Se entregó el paso { $step } de { $steps } ({ $channel }).
chain-handed-over = El paso { $step } de { $steps } ({ $channel }) salió por un proveedor que no informa de la entrega.
chain-under-way = Aún no se confirma ninguna entrega. Va por el paso { $step } de { $steps } ({ $channel }).
chain-in-doubt = No se confirmó ninguna entrega. El paso { $step } de { $steps } ({ $channel }) puede haber llegado.
chain-failed = No se entregó ningún paso, y no sigue ninguno más.
chain-unknown = Remito no sabe si llegó: el paso { $step } ya no está registrado.
story = Pasos alternativos
    .step = Paso { $step }:
    .this = Este mensaje
    .waits = Saldrá si falla el paso anterior.
    .waits-until = Saldrá si falla el paso anterior, o { $when } si para entonces no se ha entregado nada.
    .waits-for = Saldrá si el paso anterior falla, o si no se entrega en { $length }.
    .dropped = no se envía
    .not-kept = ya no está registrado
    .until-expiry = Solo saldrá si el paso anterior falla antes de que caduque el mensaje, { $when }.
    .will-not-go = Tal como están las cosas, no se enviará.
