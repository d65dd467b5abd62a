## Suppressions

suppressions-lead = Personas a las que Remito no escribe. Un mensaje para ellas se registra y no se envía.
suppressions-search = Correo o teléfono, o una parte
suppressions-empty = No hay nadie suprimido
    .next = Una dirección que no existe, o quien se queja de spam, se añade automáticamente.
suppressions-no-match = Ninguna supresión coincide con «{ $query }»
    .next = Prueba con la dirección completa, o con el número y su código de país. Su página muestra además las listas de las que se dio de baja.
suppressions-narrowed = Ninguna supresión encaja en estos filtros
suppressions-lifted = Levantadas hace poco
suppress = Añadir a alguien
    .recipient = Correo o teléfono
    .note = Motivo (opcional)
    .button = Añadir a la lista
    .bad-recipient = Escribe un correo completo, o un teléfono con su código de país.
    .wrong-channel = No se añadió nada. Un correo solo se puede suprimir en correo, y un número en SMS o WhatsApp.
    .long-note = Ya está en la lista, y esta nota no cabe junto a las que tiene. Acórtala.
    .no-country-code = No se añadió nada. Escribe el número completo con su código de país, como +1 o +52.
    .no-real-domain = No se añadió nada. Lo que sigue a la @ no es un dominio real, así que revisa su terminación.
lift = Levantar supresión
    .question = ¿Levantar esta supresión?
    .effect = Solo se levanta esta entrada. Si tiene otras, se mantienen.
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
stays-complaint = Además marcó un mensaje como spam. Eso sigue en la lista.
stays-opt_out = Además se dio de baja. Eso sigue en la lista.
action-suppression_noted = { $actor } añadió una nota a la supresión de { $subject }
on-channel = { $channel ->
        [email] por correo
        [whatsapp] por WhatsApp
        [sms] por SMS
       *[any] por ningún canal
    }
notice-suppressed = Añadido. No se le enviará nada más { on-channel }.
notice-suppressed-odd-number = Añadido, pero no parece un número completo de su país. Revísalo dígito por dígito: solo se detiene ese número exacto.
notice-suppressed-note = Ya estaba en la lista, y se añadió tu nota. No se le envía nada { on-channel }.
notice-suppressed-already = Ya estaba en la lista. No se le envía nada { on-channel }.
notice-lifted = Supresión levantada, y no tiene ninguna otra. Los mensajes que detuvo no saldrán a menos que los reenvíes.
notice-lifted-one = Se levantó esa entrada, pero sigue en la lista. Entradas vigentes: { $figure }.
notice-lifted-already = Esa entrada ya se había levantado. No está en la lista.
notice-lifted-already-one = No se levantó nada: esa entrada ya no estaba o había cambiado. Sigue en la lista. Entradas vigentes: { $figure }.

## A person's page

person = Persona
    .about = Sobre
    .stops = No se le envía nada { on-channel }.
    .also-at = Los pasos alternativos de sus mensajes fueron también a:
    .together = Verlo todo junto
    .not-suppressed = No está en la lista de supresión.
    .lists = Listas de las que se dio de baja
    .no-lists = Ninguna.
    .replies = Respuestas
    .no-replies = No hay ninguna registrada.
    .reply-hidden = Solo un administrador ve lo que escribió.
    .reply-without-text = No traía texto, o su texto ya no se conserva.
    .answers = El mensaje al que responde
    .may-answer = Nuestro último mensaje anterior
    .older-replies = Ver respuestas anteriores
    .changes = Cambios
rejoin = Volver a incluir
    .question = ¿Volver a incluirle en esta lista?
    .effect = Se dio de baja por su cuenta. Hazlo solo si ha pedido volver a recibir sus mensajes.
    .yes = Sí, incluirle
notice-rejoined = Vuelve a estar en la lista «{ $list }».
notice-rejoined-already = No se hizo nada: esa baja ya se había deshecho. La página muestra cómo está ahora.
