## The frame around every page

skip = Skip to the content
nav = Pages
nav-search = Search
nav-overview = Overview
nav-dead-letters = Dead letters
nav-suppressions = Suppressions
other-language = Español
environment = Not production: only allowed recipients are written to
times-in = Times are in { $zone }.
stale = Remito is not answering, so this page may be out of date. It keeps trying.
go-back = Go back
close = Close
older = Show older
newest-first = Newest first
erased = Erased recipient
any = any
none-yet = None yet
every-channel = Every channel
messages = { $figure } { $count ->
        [one] message
       *[other] messages
    }

filters = Filters
    .from = First day
    .to = Last day
    .any = Any
    .apply = Filter
    .clear = Clear
    .zone = These days are counted in { $zone }, as whoever made this link had them.

sign-in = Sign in
    .title = Sign in to Remito
    .lead = Use your own support or admin key. What you do here is recorded under its name.
    .key = Your key
    .no-key = No key? Whoever runs Remito can make you one:
    .lost = Your sign-in had expired, so what you just asked for was not done. Sign in and do it again.
sign-out = Sign out

## What an action did

notice-signed_out = You are signed out.
notice-not-done = What you asked for before signing in was not done. Do it again if it is still needed.

## Why not

failure-signed-out = You are not signed in.
    .next = Sign in and try again.
failure-unknown-key = That key is expired, unknown or revoked.
    .next = Check that you pasted all of it.
failure-send-key = That key can only send messages or read metrics.
    .next = The console needs a support or admin key.
failure-admin-only = Only an admin can do that.
    .next = Send this page’s link to whoever runs Remito.
failure-forged = Nothing was done.
    .next = The form was out of date, or came from another site. Reload its page and try again.
failure-not-found = There is nothing here.
    .next = The link may be cut short, or the record may be older than Remito keeps.
failure-too-large = That form is too large.
    .next = A form may hold 16 KB. Shorten what you typed and try again.
failure-bad-field = A value cannot be used.
    .next = Go back and correct this field:
failure-days-reversed = The first day is after the last day.
    .next = Go back and swap the two dates.
failure-unavailable = Remito cannot reach its database.
    .next = Try again in a moment. If it goes on, tell whoever is on call.
failure-busy = Remito is too busy just now.
    .next = Try again in a moment. If it goes on, tell whoever is on call.
failure-too-late = It is too late to cancel.
    .next = The message has already left, or ended. Its page says how.
failure-still-waiting = The message is still waiting to be sent.
    .next = A resend would make a second copy. Give it time to leave.
failure-expired = The message has expired.
    .next = Ask the application that sent it for a new one.
failure-invalid = The message would fail again.
    .next = Correct it in the application that sent it, and send a new one from there.
failure-content-gone = The message’s content is no longer kept.
    .next = Send a new one from the application that sent it.
failure-sensitive = The message is sensitive, so its content is not kept for a replay or a resend.
    .next = Send a new one from the application that sent it.
failure-cannot-resend = The message cannot be resent now.
    .next = Nothing was sent.
failure-conflict = Things have changed since that page was shown.
    .next = Nothing was done. Go back to see how they stand now.

## Words

role-admin = admin
role-support = support
role-send = send
role-metrics = metrics

channel-email = Email
    .to = Email to
channel-whatsapp = WhatsApp
    .to = WhatsApp to
channel-sms = SMS
    .to = SMS to

priority-critical = Critical
priority-high = High
priority-normal = Normal
priority-low = Low

state-PENDING = Waiting
    .meaning = Remito has stored the message safely, and no provider has taken it yet.
state-QUEUED = With provider
    .meaning = QUEUED is the provider’s queue, not ours: the message has left Remito, and the provider has yet to say whether it arrived.
state-SENT = Delivered
    .meaning = SENT means more than “it left”: it reached their mail server or phone, or a provider that gives no receipts took it. It does not mean that anyone has read it.
state-BOUNCED = Bounced
    .meaning = The provider took the message, tried to deliver it and could not.
state-DEAD_LETTER = Dead letter
    .meaning = Remito has stopped working on the message, and has kept the reason why.
state-SUPPRESSED = Suppressed
    .meaning = Remito held the message back on purpose, because its recipient must not be written to.
state-CANCELLED = Cancelled
    .meaning = The message was withdrawn before it left.

reason-handed_over = Handed over
reason-hard = no such recipient
reason-soft = not accepted
reason-invalid = invalid
reason-rejected = rejected
reason-exhausted = out of attempts
reason-expired = expired
reason-unconfirmed = unconfirmed
reason-unreadable = unreadable
reason-environment = test environment
reason-list = on the list

actor-facade = Remito’s checks
    .name = Remito
actor-dispatcher = Remito’s dispatcher
    .name = Remito
actor-reconciler = Remito’s reconciler
    .name = Remito
actor-cli = Command line
    .name = someone at the command line
actor-webhook = Webhook from { $provider }
    .name = { $provider }
actor-sql = Database row ({ $name })
    .name = { $name }
actor-key = By { $name }
    .name = { $name }

field-id = Message ID
field-correlation-id = Correlation ID
field-batch = Batch
field-external-id = External ID
field-to = Recipient
field-state = State
field-reason = Reason
field-cause = Cause
field-channel = Channel
field-submitted = Submitted
field-source = Sent by
field-provider = Provider
field-error = Error
field-priority = Priority
field-send-at = Scheduled for
field-expires-at = Expires
field-from = From
field-reply-to = Reply to
field-cc = Cc
field-bcc = Bcc
field-subject = Subject
field-template = Template
field-variables = Variables
field-attachments = Attachments
field-media = Images and documents
field-tags = Tags

## Time

now = now
just-now = just now
ago = { $length } ago
from-now = in { $length }
days = { $figure } { $count ->
        [one] day
       *[other] days
    }
hours = { $figure } h
minutes = { $figure } min
seconds = { $figure } s
date = { $day } { $month } { $year }
date-this-year = { $day } { $month }
at-time = at { $time }
when-today = today { at-time }
when-yesterday = yesterday { at-time }
when-tomorrow = tomorrow { at-time }
when-dated = on { date } { at-time }
month-1 = Jan
month-2 = Feb
month-3 = Mar
month-4 = Apr
month-5 = May
month-6 = Jun
month-7 = Jul
month-8 = Aug
month-9 = Sep
month-10 = Oct
month-11 = Nov
month-12 = Dec
