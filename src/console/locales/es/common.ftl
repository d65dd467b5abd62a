## The frame around every page

skip = Saltar al contenido
nav = Páginas
nav-search = Buscar
nav-overview = Resumen
nav-dead-letters = Fallidos
nav-suppressions = Supresiones
other-language = English
environment = No es producción: solo se escribe a los destinatarios permitidos
times-in = Las horas están en { $zone }.
stale = Remito no responde, así que esta página puede estar desactualizada. Se sigue intentando.
go-back = Volver
close = Cerrar
older = Ver anteriores
newest-first = Los más recientes primero
erased = Destinatario borrado
any = cualquiera
none-yet = Ninguno aún
every-channel = Todos los canales
messages = { $figure } { $count ->
        [one] mensaje
       *[other] mensajes
    }

filters = Filtros
    .from = Primer día
    .to = Último día
    .any = Cualquiera
    .apply = Filtrar
    .clear = Quitar filtros
    .zone = Estos días se cuentan en { $zone }, como los tenía quien creó el enlace.

sign-in = Entrar
    .title = Entra en Remito
    .lead = Usa tu propia clave de soporte o de administración. Lo que hagas aquí queda registrado a su nombre.
    .key = Tu clave
    .no-key = ¿No tienes clave? Quien administra Remito puede crearte una:
    .lost = Tu sesión había caducado, así que lo que acabas de pedir no se hizo. Entra y repítelo.
sign-out = Salir

## What an action did

notice-signed_out = Cerraste la sesión.
notice-not-done = Lo que pediste antes de entrar no se hizo. Repítelo si todavía hace falta.

## Why not

failure-signed-out = No has iniciado sesión.
    .next = Entra y vuelve a intentarlo.
failure-unknown-key = Esa clave no existe, caducó o fue revocada.
    .next = Comprueba que la pegaste completa.
failure-send-key = Esa clave solo puede enviar mensajes o leer métricas.
    .next = La consola requiere una clave de soporte o de administración.
failure-admin-only = Eso requiere una clave de administración.
    .next = Envía el enlace de esta página a quien administra Remito.
failure-forged = No se hizo nada.
    .next = El formulario había caducado o venía de otro sitio. Recarga su página y vuelve a intentarlo.
failure-not-found = Aquí no hay nada.
    .next = Puede que el enlace esté incompleto, o que el registro sea más antiguo de lo que Remito conserva.
failure-too-large = El formulario es demasiado grande.
    .next = Un formulario admite 16 KB. Acorta lo que escribiste y vuelve a intentarlo.
failure-bad-field = Hay un valor que no se puede usar.
    .next = Vuelve y corrige este campo:
failure-days-reversed = El primer día es posterior al último.
    .next = Vuelve atrás e intercambia las dos fechas.
failure-unavailable = Remito no puede acceder a su base de datos.
    .next = Inténtalo de nuevo en un momento. Si sigue igual, avisa a quien esté de guardia.
failure-busy = Remito está demasiado ocupado ahora mismo.
    .next = Inténtalo de nuevo en un momento. Si sigue igual, avisa a quien esté de guardia.
failure-too-late = Ya es tarde para cancelar.
    .next = El mensaje ya salió o ya terminó. Su página dice cómo.
failure-still-waiting = El mensaje aún espera su envío.
    .next = Reenviarlo crearía una segunda copia. Dale tiempo para salir.
failure-expired = El mensaje ha caducado.
    .next = Pide uno nuevo a la aplicación que lo envió.
failure-invalid = El mensaje volvería a fallar.
    .next = Corrígelo en la aplicación que lo envió y manda uno nuevo desde allí.
failure-content-gone = El contenido del mensaje ya no se conserva.
    .next = Manda uno nuevo desde la aplicación que lo envió.
failure-sensitive = El mensaje es confidencial, así que su contenido no se conserva para reintentarlo ni reenviarlo.
    .next = Manda uno nuevo desde la aplicación que lo envió.
failure-cannot-resend = El mensaje no se puede reenviar ahora.
    .next = No se envió nada.
failure-conflict = Algo cambió desde que se mostró esa página.
    .next = No se hizo nada. Vuelve para ver cómo está ahora.

## Words

role-admin = admin
role-support = soporte
role-send = envío
role-metrics = métricas

channel-email = Correo
    .to = Correo para
channel-whatsapp = WhatsApp
    .to = WhatsApp para
channel-sms = SMS
    .to = SMS para

priority-critical = Crítica
priority-high = Alta
priority-normal = Normal
priority-low = Baja

state-PENDING = En espera
    .meaning = Remito tiene el mensaje bien guardado y ningún proveedor lo ha aceptado todavía.
state-QUEUED = En el proveedor
    .meaning = QUEUED es la cola del proveedor, no la nuestra: el mensaje ya salió de Remito y falta que el proveedor diga si llegó.
state-SENT = Entregado
    .meaning = SENT es más que «ya salió»: llegó a su servidor de correo o a su teléfono, o lo aceptó un proveedor que no da acuses. No significa que alguien lo haya leído.
state-BOUNCED = Rebotado
    .meaning = El proveedor aceptó el mensaje, intentó entregarlo y no pudo.
state-DEAD_LETTER = Fallido
    .meaning = Remito dejó de ocuparse del mensaje y guardó el motivo.
state-SUPPRESSED = Suprimido
    .meaning = Remito retuvo el mensaje a propósito, porque no se debe escribir a su destinatario.
state-CANCELLED = Cancelado
    .meaning = El mensaje se retiró antes de salir.

reason-handed_over = Despachado
reason-hard = no existe
reason-soft = no aceptado
reason-invalid = no válido
reason-rejected = rechazado
reason-exhausted = intentos agotados
reason-expired = caducado
reason-unconfirmed = sin confirmar
reason-unreadable = ilegible
reason-environment = entorno de pruebas
reason-list = en la lista

actor-facade = Validación de Remito
    .name = Remito
actor-dispatcher = Despachador de Remito
    .name = Remito
actor-reconciler = Conciliador de Remito
    .name = Remito
actor-cli = Línea de comandos
    .name = alguien en la línea de comandos
actor-webhook = Webhook de { $provider }
    .name = { $provider }
actor-sql = Fila en la base de datos ({ $name })
    .name = { $name }
actor-key = Por { $name }
    .name = { $name }

field-id = ID del mensaje
field-correlation-id = ID de correlación
field-batch = Lote
field-external-id = ID externo
field-to = Destinatario
field-state = Estado
field-reason = Motivo
field-cause = Causa
field-channel = Canal
field-submitted = Solicitado
field-source = Enviado por
field-provider = Proveedor
field-error = Error
field-priority = Prioridad
field-send-at = Programado para
field-expires-at = Caduca
field-from = De
field-reply-to = Responder a
field-cc = CC
field-bcc = CCO
field-subject = Asunto
field-template = Plantilla
field-variables = Variables
field-attachments = Adjuntos
field-media = Imágenes y documentos
field-tags = Etiquetas

## Time

now = ahora
just-now = ahora mismo
ago = hace { $length }
from-now = en { $length }
days = { $figure } { $count ->
        [one] día
       *[other] días
    }
hours = { $figure } h
minutes = { $figure } min
seconds = { $figure } s
date = { $day } { $month } { $year }
date-this-year = { $day } { $month }
# $count is the hour.
at-time = { $count ->
        [one] a la
       *[other] a las
    } { $time }
when-today = hoy { at-time }
when-yesterday = ayer { at-time }
when-tomorrow = mañana { at-time }
when-dated = el { date } { at-time }
month-1 = ene
month-2 = feb
month-3 = mar
month-4 = abr
month-5 = may
month-6 = jun
month-7 = jul
month-8 = ago
month-9 = sep
month-10 = oct
month-11 = nov
month-12 = dic
