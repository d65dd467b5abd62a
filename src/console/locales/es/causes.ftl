## Why a message, an attempt or a copy failed

why-no_such_recipient = Esa dirección o ese número no existe.
why-mailbox_full = Su buzón está lleno.
why-recipient_unreachable = No se pudo contactar con su teléfono o su servidor de correo.
why-recipient_not_allowed = Nuestra cuenta con el proveedor no puede escribir a este destinatario, como pasa con una cuenta de prueba.
why-recipient_rate_limited = A este destinatario se le han enviado demasiados mensajes en poco tiempo.
why-opted_out = Pidió no recibir nuestros mensajes.
why-window_closed = No nos ha escrito en las últimas 24 horas, así que WhatsApp solo permite una plantilla.
why-provider_suppressed = Está en la lista de supresión del propio proveedor, que se modifica en el proveedor.
why-undeliverable = No se pudo entregar, por un motivo que Remito no reconoce.
why-spam_policy = Lo detuvo un filtro de spam o una política de envío.
why-too_large = El mensaje es demasiado grande.
why-template_refused = Su plantilla no existe o no está aprobada, o sus variables no encajan.
why-message_refused = Se rechazó algo del mensaje.
why-sender_refused = Se rechazó nuestra dirección o nuestro número de envío. Puede que no esté verificado.
why-country_not_enabled = Nuestra cuenta con el proveedor no puede enviar a ese país.
why-credentials_refused = El proveedor rechazó nuestra clave o contraseña.
why-quota_spent = Se agotó nuestra cuota o nuestro saldo con el proveedor.
why-account_suspended = El proveedor suspendió nuestra cuenta, o aún no la ha aprobado.
why-misconfigured = Nuestra configuración del proveedor es incorrecta.
why-access_refused = El proveedor nos negó el acceso.
why-rate_limited = Estábamos enviando más rápido de lo que permite el proveedor.
why-provider_error = El proveedor tuvo un fallo propio.
why-no_connection = Remito no pudo conectarse con el proveedor.
why-timeout = El proveedor no respondió a tiempo.
why-connection_lost = La conexión con el proveedor se cortó antes de que respondiera.
why-unclear_answer = El proveedor no dejó claro si aceptó el mensaje.
why-no_receipt = El proveedor nunca dijo si llegó.
why-invalid_field = Falta algo en lo que mandó la aplicación, o no es válido.
why-invalid_address = La dirección de correo no es válida.
why-invalid_number = El número de teléfono no es válido, o le falta el código de país.
why-unknown_domain = Lo que sigue a la @ en la dirección no es un dominio real.
why-country_not_allowed = El número no es de un país al que se pueda escribir desde aquí.
why-recipient_limit_reached = Ya había tenido tantos mensajes por este canal como puede recibir una persona en ese tiempo.
why-blocked_domain = El dominio de la dirección está bloqueado aquí, como lo están las erratas comunes.
why-key_reused = La aplicación le dio la misma referencia que a un mensaje anterior con otro contenido.
why-expired = Su plazo venció.
why-attempts_spent = Remito lo intentó todas las veces, o todo el tiempo, que tiene permitido.
why-waited_too_long = Esperó más de lo que puede esperar un mensaje.
why-restored = Se retuvo tras restaurar la base de datos desde un respaldo.
why-copies_spent = Puede haber salido tantas veces como Remito permite, y ninguna se confirmó.
why-interrupted = Remito se interrumpió mientras llamaba al proveedor.
why-not_on_allow_list = Este es un entorno de pruebas y el destinatario no está entre los permitidos.
why-suppressed = El destinatario estaba en la lista de supresión.
why-replaced = La aplicación lo sustituyó por un mensaje más reciente.
why-fell_back = No había salido a tiempo, así que el siguiente paso alternativo salió en su lugar.
why-earlier_step_delivered = Se entregó un paso anterior, así que este ya no hacía falta.
why-erased = Los datos del destinatario se borraron a petición.
why-content_gone = Su contenido ya no se conserva.
why-unreadable = No se puede leer parte de lo que hay guardado sobre él.

## Remito's own notes in a timeline

note-field = { $field ->
        [to] El problema está en su destinatario.
        [subject] El problema está en su asunto.
        [text] El problema está en su texto.
        [from] El problema está en su remitente.
        [channel] El problema está en su canal.
       *[other] Para el equipo de la aplicación: el problema está en su campo «{ $field }».
    }
note-copy_left_out = No se envió copia a { $address }.
note-copy_news = Sobre la copia para { $address }: { $event }.
note-alias = El proveedor también lo identifica como { $id }.
note-late_answer = La respuesta del proveedor llegó tarde, así que no se envió de nuevo.
note-lease_lapsed = La llamada no dejó resultado, así que puede haber salido o no.
note-attempts_spent = Remito se detuvo tras { $figure } { $count ->
        [one] intento
       *[other] intentos
    }.
note-waited_too_long = Estuvo listo para salir más tiempo del que puede esperar un mensaje.
note-sent_once_more = Si el primero sí llegó, lo recibirá dos veces.
note-restored = Puede haberse enviado entre el respaldo y la restauración.
note-last_copy_saved = Su último intento espera a que el proveedor dé señales de funcionar, o si no sale { $when }.
note-copies_spent = Puede haber salido { $count ->
        [one] una vez
       *[other] { $figure } veces
    }, y no se confirmó ninguna entrega.
note-replay = El reproceso lo programó para salir { $when }.
note-resent_as = El mensaje nuevo tiene su propio historial.
note-resend_of = Tiene el mismo contenido que un mensaje anterior.
note-replaced_by = La aplicación lo sustituyó por un mensaje más reciente.
note-fell_back_to = El siguiente paso va por { $channel }.
note-fallback_of = El paso anterior fue por { $channel }.
dropped-delivered = Se entregó un mensaje. Pasos que no se enviarán: { $steps }.
    .alone = Se entregó un paso anterior.
dropped-cancelled = Se canceló. Pasos que no se enviarán: { $steps }.
    .alone = Se canceló.
dropped-expired = Había caducado. Pasos que no se enviarán: { $steps }.
    .alone = El mensaje había caducado.
dropped-erased = Se borró a un destinatario. Pasos que no se enviarán: { $steps }.
    .alone = Se borró a un destinatario.
dropped-opted_out = El destinatario se dio de baja. Pasos que no se enviarán: { $steps }.
    .alone = El destinatario se había dado de baja.
dropped-restored = Se retuvo tras una restauración. Pasos que no se enviarán: { $steps }.
    .alone = El mensaje se retuvo tras restaurar la base de datos.
dropped-unreadable = No se pudo leer el siguiente paso. Pasos que no se enviarán: { $steps }.
    .alone = No se pudo leer lo que había guardado de él.
note-replaces = Mensajes anteriores que canceló: { $cancelled }. Los que ya pueden haber salido: { $late }.
note-repeated_mail = La aplicación entregó otra vez el mismo correo. No se creó un segundo mensaje.
note-repeat_of_cancelled = La aplicación volvió a solicitar este mismo mensaje, así que sigue cancelado.
note-set_aside = No se pudo leer lo que estaba guardado. Se conserva tal como se encontró, para quien administra Remito.

## Why a cancel did nothing

missed-no_such_message = Una cancelación de { $source } no tuvo efecto porque en ese momento ningún mensaje tenía este ID externo.
missed-other_source = Una cancelación de { $source } no tuvo efecto porque el mensaje vino de otro origen. Solo su propio origen puede cancelarlo por ID externo.
missed-already_cancelled = Una cancelación de { $source } no tuvo efecto porque el mensaje ya estaba cancelado.
missed-no_such_batch = Una cancelación de { $source } no tuvo efecto porque en ese momento ningún mensaje a su alcance tenía esta etiqueta de lote.
missed-batch_not_waiting = Una cancelación de { $source } no tuvo efecto porque ningún mensaje de este lote seguía en espera.
missed-too_late = Una cancelación de { $source } llegó tarde: el mensaje ya había terminado o podía haber salido.
