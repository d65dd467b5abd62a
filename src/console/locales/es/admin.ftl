nav-admin = Admin

## Templates

templates = Plantillas
    .lead = Los archivos de plantilla, tal como Remito los leyó al arrancar. Abre una para ver qué enviaría.
    .none = No hay plantillas
    .how = Las plantillas son archivos de la carpeta que indica el ajuste templates.dir. Remito los lee al arrancar.
    .languages = Idiomas
template = Ver cómo queda
    .lead = Lo que diría en cada canal. La vista previa no envía ni guarda nada.
    .values = Valores de ejemplo
    .language = Idioma
    .default-language = El predeterminado
    .hint = Escribe las fechas como 2030-01-31T18:00:00-06:00. Los números, las listas y los objetos se leen como JSON; pon un número entre comillas dobles para que sea texto. Los valores quedan en la dirección de esta página, así que invéntalos.
    .lacks = Da un valor a { $variable } para verlo.
    .refused = Un mensaje con estos valores se rechazaría. La aplicación recibiría esta respuesta:
    .through = Si lo lleva { $provider }, sale como esta plantilla de ese proveedor:
    .no-provider = Ningún proveedor envía por este canal.
template-sms = { $figure } { $count ->
        [one] segmento
       *[other] segmentos
    } de SMS.
    .unicode = { template-sms } El carácter «{ $character }» hace que en cada segmento quepa menos de la mitad.

## Keys

keys = Claves
    .lead = Lo que usan las aplicaciones y las personas para entrar. El nombre de una clave queda registrado con todo lo que envía y hace.
    .current = Sin revocar
    .revoked = Últimas revocadas
    .limited = Tu clave tiene límites, así que no puede crear claves ni tokens. Pídelo a quien tenga una clave de administración sin límites.
key = Creada { $when }
    .used = Último uso: { $when }
    .unused = Sin uso registrado
    .expiry = Caducidad: { $when }
    .expired = Caducada
    .old-token = Un token anterior deja de funcionar { $when }
    .channels = Solo { $channels }
    .priority = Prioridad máxima: { $priority }
    .senders = Solo desde { $senders }
    .quota = Cuota: { $figure } en { $period }
    .own = Esta clave tiene el nombre con el que entraste. Si es la tuya, tu sesión se cerrará cuando termine su token actual.
new-key = Nueva clave
    .name = Nombre
    .role = Rol
    .expires = Caduca al empezar el día (opcional)
    .limits = Límites de envío (opcional)
    .channels = Solo estos canales
    .priority = Prioridad máxima
    .senders = Solo estos remitentes, separados por comas
    .quota = Cuota: máximo de mensajes
    .make = Crear la clave
key-role = Rol
    .send = envío: solicita mensajes
    .support = soporte: consulta mensajes
    .admin = admin: lo hace todo
    .metrics = métricas: lee métricas
quota-period = En cualquier lapso de
    .minute = un minuto
    .hour = una hora
    .day = un día
    .week = una semana
    .month = 30 días
key-fault = No se creó ninguna clave.
    .name = Usa de 1 a 100 letras, dígitos, puntos, guiones, guiones bajos o @, y no un nombre que use Remito, como cli o sql.
    .role = Elige un rol. Solo las claves de envío y de administración pueden tener límites de envío.
    .expires = La caducidad debe ser un día posterior a hoy.
    .max_priority = Elige una prioridad de la lista.
    .senders = Cada remitente debe ser una dirección, un dominio como @example.com, un número con + y su código de país, o un ID de remitente.
    .quota = Una cuota es un número entero desde 1 y un periodo de la lista.
key-rotate = Nuevo token…
    .question = ¿Dar un nuevo token a esta clave?
    .effect = Conserva su nombre, su rol y sus límites. Su token actual funciona 24 horas más, salvo que la clave caduque antes, para que haya tiempo de cambiarlo.
    .at-once = Mejor terminar ahora sus tokens anteriores
    .yes = Crear un nuevo token
key-revoke = Revocar…
    .question = ¿Revocar esta clave?
    .effect = Todos sus tokens dejan de funcionar de inmediato, y se cierra la sesión de quien haya entrado con ella. Los mensajes que ya solicitó se siguen enviando. No se puede deshacer.
    .yes = Revocar la clave
token = El token de { $name }
    .once = Cópialo ahora. Remito solo guarda un hash y no puede volver a mostrarlo.
    .old-until = El token anterior deja de funcionar { $when }.
    .old-ended = Sus tokens anteriores ya no funcionan.
    .done = Ya lo copié
notice-key-revoked = La clave { $name } está revocada.
notice-key-gone = Esta solicitud no cambió nada: la clave { $name } ya estaba revocada o no existe.
notice-key-not-made = Esta solicitud no creó ninguna clave: el nombre { $name } está en uso, o se usó después de mostrarse el formulario. Un token se muestra una sola vez. Si nadie lo copió, dale uno nuevo a la clave.
notice-key-not-rotated = Esta solicitud no creó ningún token: la clave { $name } cambió o caducó después de mostrarse la página. Si nadie copió su último token, dale otro.
notice-key-not-revoked = La clave { $name } no se revocó, porque se volvió a crear o recibió un nuevo token después de mostrarse la página. Revísala y, si aún quieres, revócala de nuevo.

## The audit trail

audit = Auditoría
    .lead = Quién hizo qué, de lo más reciente a lo más antiguo. Cada entrada se encadena con la anterior, para poder detectar un cambio.
    .verify = Comprobar la cadena
    .export = Exportar CSV
    .actor = Quién
    .action = Qué
    .when = Cuándo
    .position = Entrada
    .someone = Alguien
    .none = Ninguna entrada coincide
audit-erasure = { $actor } borró los datos de un destinatario ({ messages }; copias: { $copies })
    .referenced = { audit-erasure }, referencia { $reference }
via = Desde
    .api = API
    .console = Consola
    .cli = Línea de comandos
    .forwarded = en nombre de
notice-chain-whole = La cadena está intacta. Entradas comprobadas: { $figure }. Quien pueda escribir en la base de datos podría reescribirla entera, así que guarda en otro lugar su final actual, para «remito audit verify --head»: { $head }
notice-chain-altered = La cadena está rota: se alteró la entrada { $position }. «remito audit verify» dice qué más está mal.
notice-chain-removed = La cadena está rota: se eliminó la entrada { $position }. «remito audit verify» dice qué más está mal.
notice-chain-ends = La cadena está rota: se cambió su principio o su final. «remito audit verify» dice qué más está mal.

## Erasure

erasure = Borrado
    .lead = Elimina lo que Remito guarda sobre una dirección o un número. Antes de borrar nada, ves qué se borraría.
    .whom = A quién borrar
    .recipient = Dirección de correo, o número con su código de país
    .reference = Referencia, como el número de un ticket (opcional)
    .hint = Si la persona tiene una dirección y un número, borra cada uno. La auditoría conserva la referencia, así que no debe identificarla.
    .dry-run = Ver qué se borraría
    .recent = Últimos borrados
    .all = Ver todos
    .none = No consta ninguno
erasure-fault = No se borró nada.
    .recipient = No coincide con ningún mensaje, y no es una dirección de correo completa ni un número con + y su código de país.
    .reference = La referencia debe ser una línea de 255 caracteres como máximo, y no debe contener su dirección ni su número.
dry-run = Lo que se borraría de
    .lead = Aún no se ha borrado nada.
    .changed = Esta solicitud no borró nada, porque lo guardado cambió desde tu simulación: se añadió algo, o se acaba de borrar. Así está ahora.
    .messages = Mensajes para esta persona, que solo conservan su resultado
    .cancelled = De ellos, aún en espera, que se cancelarán
    .being-sent = De ellos, saliendo ahora, que aún pueden llegar
    .copies = Mensajes para otras personas en los que iba en copia
    .steps = Pasos alternativos para esta persona, que no se enviarán
    .replies = Sus respuestas
    .suppressed = Sigue en la lista de supresión, como un hash, para que no se le vuelva a escribir.
    .also = Su dirección también se quita de la auditoría y de los avisos de los proveedores. Se borran además los mensajes que una aplicación escribió en la base de datos y que Remito aún no ha recogido. Nada de eso se cuenta aquí. Tampoco se enviarán los pasos alternativos que esperan tras sus mensajes, vayan a quien vayan.
    .reference = Referencia:
    .final = El borrado no se puede deshacer.
    .erase = Borrar para siempre
    .near = Hay mensajes no válidos con estos dígitos sin código de país: { $numbers }. Esto no los borra, porque pueden ser de otra persona. Si son de esta, borra también esa forma de escribirlo.
erased-counts = Mensajes: { $messages } (cancelados: { $cancelled }). Copias: { $copies }. Pasos alternativos a su nombre: { $steps }. Respuestas: { $replies }.
notice-erased = Borrado. { erased-counts }
notice-erased-in-flight = Borrado. { erased-counts } Estaban saliendo en ese momento y aún pueden llegar: { $being-sent }.
notice-erased-but-in-log = El borrado no está completo: un respaldo u otro programa está leyendo la base de datos, así que los valores anteriores siguen en su archivo de registro. Vuelve a borrar a este destinatario cuando termine. Borrado hasta ahora: { erased-counts }
notice-erased-in-part = El borrado no está completo: algunas filas que las aplicaciones escribieron en la base de datos estaban bloqueadas y no se pudieron revisar. Vuelve a borrar a este destinatario en un momento. Borrado hasta ahora: { erased-counts }
