## Respuestas y listas, en la consola

event-read = Lo leyó
event-replied = Respondió
event-list_left = Se dio de baja de la lista
event-list_rejoined = Se le volvió a incluir en la lista
note-reply = La aplicación puede leer lo que escribió.
note-reply-stop = Pidió que dejemos de escribirle por este canal.
note-reply-start = Pidió que volvamos a escribirle por este canal.
note-list = La lista es «{ $list }».
why-left_list = Se había dado de baja de la lista de este mensaje.
action-list_left = Baja de una lista: { $subject }
action-list_rejoined = { $actor } volvió a incluir a alguien en una lista: { $subject }
actor-link = Enlace de baja
    .name = el destinatario
field-list = Lista

## La página del enlace de baja

unsubscribe-ask = ¿Quieres darte de baja de «{ $list }»?
    .lead = Ya no recibirás correos de esta lista. Los demás mensajes, como los códigos de acceso, te seguirán llegando.
unsubscribe-button = Darme de baja
unsubscribe-done = Te diste de baja de «{ $list }»
    .lead = Ya no recibirás correos de esta lista. Si fue un error, pide al remitente que vuelva a incluirte.
unsubscribe-unknown = Este enlace no funciona
    .lead = Puede que esté incompleto. Ábrelo otra vez desde el correo, o pide al remitente que te dé de baja.
