## Search

home-title = What happened to that message?
home-lead = Paste an email address, a phone number, an order number or any ID.
home-latest = Latest messages
home-all = See all
home-empty = No messages yet
    .next = They appear here as soon as an application submits one.
search-label = Address, phone number, order number or ID
search-placeholder = Address, phone, order or ID
search-button = Search
results-title = Messages for “{ $query }”
results-none = Nothing matches “{ $query }”
results-records = Records go back to { $date }. A message is kept for { $length } after it ends.
results-no-records = There are no records at all yet. A message is kept for { $length } after it ends.
results-hint-country = If that is a phone number, put its country code in front, such as +52.
results-hint-whole = Search for a whole address or ID. A part of one finds nothing.
results-hint-other = Try their order number, or the address on their account. It may be misspelt there.
results-hint-never = If it was recent and still nothing matches, the application never asked Remito to send it.
results-see-suppression = See the suppression
list-title = Messages
list-lead = Every message on record, newest first.
list-all = All
list-empty = No messages here

## What became of a message, and the next step

verdict-in-line = It has not left yet. It joined the queue { $when }.
    .next = Ask them to wait a minute. If it is still here after that, the overview says why.
verdict-scheduled = It is scheduled to leave { $when }.
    .next = Nothing is wrong. Tell them when to expect it, or cancel it if it is no longer wanted.
verdict-sending = It is being handed to the provider right now.
    .next = Look again in a few seconds.
verdict-retrying = The last try failed. Remito tries again { $when }.
    .next = Ask them to wait. There is no need to send another, and the timeline says what went wrong.
verdict-replayed = It failed earlier, and a replay sends it again { $when }.
    .next = Ask them to wait until then.
verdict-in-doubt = The provider gave no clear answer, so it may or may not have left.
    .next = Ask them to look again in a few minutes. Unless word comes that it arrived, Remito sends it again by itself if it has a try left.
verdict-last-copy-saved = It may have left, but nothing confirms that. Remito is saving its last try until the provider is seen to work.
    .next = Ask them to look again. With no sign from the provider, the last try is due { $when }.
verdict-paused = It has not left, because sending through { $provider } is paused.
    .next = It leaves when an admin resumes the provider. The overview says who paused it and why.
verdict-blocked = It has not left, because { $provider } is refusing our key or account.
    .next = Tell whoever is on call now. The message is safe, and leaves by itself once that is mended.
verdict-failing = It has not left, because the provider { $provider } is failing.
    .next = Tell them that it is delayed. It leaves by itself when the provider is back.
verdict-throttled = It has not left, because { $provider } asked us to slow down.
    .next = Ask them to wait a few minutes. It leaves by itself.
verdict-no-route = It cannot leave, because no provider is set up for its channel.
    .next = Tell whoever runs Remito. It leaves once a provider is added.
verdict-with-provider = The provider took it { $when }, and has not confirmed delivery yet.
    .next = { $channel ->
        [email] Ask them to wait a few minutes, and to check spam.
       *[other] Ask them to wait a few minutes, with their phone on and connected.
    } A resend now could reach them twice.
verdict-deferred = The provider took it { $when }, but delivery is delayed at their end.
    .next = Ask them to wait: the provider keeps trying. A resend would meet the same delay.
verdict-receipt-late = The provider took it { $when }, and its confirmation is overdue.
    .next = { $channel ->
        [email] It may have arrived, so ask them to check spam.
       *[other] It may have arrived, or their phone may be off.
    } If it is urgent and they do not have it, resend it.
verdict-delivered = { $channel ->
        [email] Their mail server accepted it { $when }.
        [whatsapp] It reached their WhatsApp { $when }.
       *[sms] Their carrier confirmed delivery { $when }.
    }
    .next = { $channel ->
        [email] Ask them to check spam and their other folders, and that this is the address they read.
        [whatsapp] Ask them to check their archived chats, and that this is the number they use on WhatsApp.
       *[sms] Ask them to check messages from unknown or blocked senders, and that this is their number.
    }
verdict-handed-over = It was handed to { $provider } { $when }, which does not report on delivery.
    .next = Ask them to check spam. If it is not there, whoever runs { $provider } can follow it by its correlation ID.
verdict-complained = It was delivered { $when }, and they marked it as spam.
    .next = Ask them to look in their spam folder. Write to them again only if they ask for it.
verdict-hard-bounce = { $channel ->
        [email] It bounced { $when }, because that address does not exist.
       *[other] It bounced { $when }, because that number cannot receive it.
    }
    .next = Check it with them, character by character, and correct it on their account. If it is right and works now, lift any suppression and resend.
verdict-soft-bounce = { $channel ->
        [email] It bounced { $when }: their mail server would not take it.
        [whatsapp] It bounced { $when }: WhatsApp could not deliver it.
       *[sms] It bounced { $when }: their carrier could not deliver it.
    }
    .next = { $channel ->
        [email] This is often a full mailbox or a filter. Ask them to make room or allow our address, then resend.
        [whatsapp] Ask them to open WhatsApp and write to us, then resend. Unless they wrote in the last 24 hours, only a template reaches them.
       *[sms] Ask them to check that their phone is on and can get texts, then resend.
    }
verdict-country = Remito refused it, because it only writes to numbers of certain countries.
    .next = Check the number’s country code with them. If it is right, reach them another way, or ask whoever runs Remito to allow that country.
verdict-recipient-limit = Remito refused it, because too many messages were going to this recipient.
    .next = Search for the recipient to see what else was sent, and tell the application’s team if it repeats. This one will not be sent later.
verdict-invalid = It was never sent, because its recipient or content is not valid.
    .next = Check the address or number with them and correct it on their account. Then have the application send a new one.
verdict-rejected = The provider refused it { $when }, so it was not sent.
    .next = Sending it unchanged will probably fail again. Copy the summary for whoever runs Remito.
verdict-exhausted = It was not sent. Remito could not get it to the provider, and stopped trying { $when }.
    .next = If the overview shows the provider working again, resend it.
verdict-exhausted-in-doubt = Remito stopped trying { $when }. At least one try got no clear answer, so it may have arrived.
    .next = Ask them to look again. If they do not have it and the overview shows the provider working, resend it.
verdict-expired = It expired before it could leave, so it was not sent.
    .next = It was only good for a time, like a login code. Ask them to request a new one.
verdict-expired-in-doubt = It has expired. At least one try got no clear answer, so it may have arrived.
    .next = It was only good for a time, like a login code. Ask them to request a new one.
verdict-unconfirmed = The provider took it, but never said whether it arrived.
    .next = Ask them to look again, spam included. If they do not have it, resend it.
verdict-held = It may have arrived, but a restore of the database undid any record of that. Remito held it { $when }, so as not to send it twice.
    .next = Ask them to look again, spam included. If they do not have it, resend it.
verdict-copies-spent = It may have arrived, but nothing confirms that. Remito stopped { $when }, so as not to send it too many times.
    .next = Ask them to look again, spam included. If they do not have it and the overview shows the provider working, resend it.
verdict-unreadable = Remito stopped { $when }, because its record of the message was damaged. It may or may not have left.
    .next = Ask them whether they have it, and resend it if not. Copy the summary for whoever runs Remito.
verdict-content-unreadable = Remito stopped { $when }, because it could not read the message’s stored content.
    .next = Copy the summary for whoever runs Remito, who can mend it and replay it. If it is urgent, have the application send a new one.
verdict-environment = It was not sent, because this is a test environment and they are not on its allow list.
    .next = For a real customer, search in production. For a tester, ask whoever runs Remito to allow them, then resend.
verdict-listed = It was not sent, because they were on the suppression list.
    .next = If they want our messages and the reason no longer holds, lift the suppression and resend.
verdict-was-listed = It was not sent, because they were on the suppression list.
    .next = That suppression has been lifted since. Resend it if they still need it.
verdict-cancelled = It was cancelled { $when }, before it left.
    .next = The timeline says who cancelled it. If that was a mistake, resend it.
verdict-fell-back = Not sent: it was still waiting when its fallback step was released, { $when }.
    .next = Open the next step, from the timeline, to see whether that arrived.
verdict-not-needed = Not sent: an earlier step had been delivered, so it was cancelled { $when }.
    .next = Open the step before, from the timeline.
verdict-replaced = The application replaced it with a newer message { $when }, before it left.
    .next = Nothing is wrong. Open the newer message to see how that one went.
next-step = Next step
next-resent = It has been resent as a new message. Open that one to see how it went.
next-erased = None. The recipient’s data was erased on request, and only the outcome is kept.
obstacle-sensitive = It cannot be resent or replayed, because it is sensitive. Have the application send a new one.
obstacle-content-gone = It cannot be resent from here, because its content is no longer kept. Have the application send a new one.
obstacle-expired = It cannot be resent, because it has expired. Have the application send a new one.

## A message's page

message-title = Message
message-duplicate = They may have got it more than once: it was sent again after a try that had no clear answer.
message-open-resend = Open the new message
message-open-replacement = Open the newer message
message-unreadable = Part of what is stored about this message cannot be read, so this page may be incomplete.
message-last-failure = Why the last try failed
message-timeline = Timeline
message-meaning = What { $state } means
message-details = Details
resend = Resend
    .question = Resend this message?
    .effect = The same content goes to the same recipient, as a new message linked to this one.
    .yes = Resend it
cancel = Cancel message
    .question = Cancel this message?
    .effect = It will not be sent. Its record stays.
    .yes = Cancel it
copy-summary = Copy summary
    .title = Summary for the ticket
copied = Copied
content = Content
content-html = The email’s HTML
    .note = Remote images, scripts and links are turned off.
content-sensitive = This message is sensitive. Nobody can read its content, which is removed when it closes.
field-content-sha256 = SHA-256 of the content
content-gone = The subject and body are no longer kept.
content-unreadable = The subject and body cannot be read, or are no longer kept.
content-hidden = Only an admin sees the subject, the body and a provider’s own words, since any of them may hold a login code.

## The timeline

timeline-attempt = Attempt { $number }
timeline-status = Status { $status }
timeline-code = Provider’s code { $code }
timeline-left-out = Events that are no longer kept, from the middle of this timeline: { $figure }.
timeline-in-flight = Calling the provider
event-submitted = Submitted and stored
    .related = A resend of this message
event-received = Handed over by SMTP
event-invalid = Refused as invalid
event-suppressed = Held back on purpose
event-copy_dropped = A copy was left out
event-accepted = Accepted by { $provider }
event-rejected = Refused for good by { $provider }
event-failed = The call to { $provider } failed
event-throttled = Asked to slow down by { $provider }
event-blocked = Our key or account was refused by { $provider }
event-unknown = No clear answer from { $provider }
event-rescued = Rescued after its sender stopped mid-call
event-possible_duplicate = Marked as a possible duplicate
event-in_transit = On its way, says { $provider }
event-deferred = Delayed at their end, says { $provider }
event-delivered = Delivery confirmed by { $provider }
event-bounced = Bounce reported by { $provider }
event-complained = They marked it as spam
event-returned = Handed back untried by { $provider }
event-reported = A note from { $provider }
event-copy_reported = News of a copy, from { $provider }
event-not_found = No record of it at { $provider }, so it goes again
event-requeued = No receipt came, so it goes once more
event-expired = Expired
event-exhausted = Out of attempts, or of time
event-unconfirmed = Gave up waiting for a receipt
event-replayed = Put back in the queue by a replay
event-replay_stopped = The replay was stopped before it left
event-cancelled = Cancelled
    .related = Open the newer message
event-resent = Resent as a new message
    .related = Open the new message
event-suppression_lifted = The suppression was lifted
event-restored = The database was restored
event-last_copy_saved = Its last try is being saved
event-replaces = Submitted in place of earlier messages
event-fell_back = Fell back to the next step
    .related = Open the next step
event-released = Released as a fallback
    .related = Open the step before
event-fallback_dropped = No fallback follows
event-cancel_missed = A cancel did nothing
event-repeated = Submitted again
event-set_aside = Set aside as unreadable
event-unreadable = An event that cannot be read
event-erased = Recipient and content erased

## Suppressions

suppressions-lead = People whom Remito does not write to. A message to them is recorded, and not sent.
suppressions-search = An address or number, or part of one
suppressions-empty = Nobody is suppressed
    .next = An address that does not exist, or someone who complains of spam, is added by itself.
suppressions-no-match = No suppression matches “{ $query }”
    .next = The list is not what stops their messages. A phone number needs its country code.
suppress = Add someone
    .recipient = Address or phone number
    .note = Why (optional)
    .button = Add to the list
    .bad-recipient = Enter a whole email address, or a phone number with its country code.
lift = Lift suppression
    .question = Lift this suppression?
    .effect = New messages will go to them again, on every channel.
    .yes = Lift it
cause-hard_bounce = Hard bounce
    .story = They were put on the suppression list { $when }, after a hard bounce.
    .caution = A message to them bounced for good. Lift this only if the address or number works now.
cause-complaint = Spam complaint
    .story = They were put on the suppression list { $when }, after marking a message as spam.
    .caution = They marked a message as spam. Lift this only if they have asked to hear from us again.
cause-opt_out = Opted out
    .story = They were put on the suppression list { $when }, after opting out.
    .caution = They opted out. Lift this only if they have asked to hear from us again.
cause-manual = Added by hand
    .story = They were put on the suppression list { $when }, by hand.
    .caution = Someone added them by hand. Make sure that the reason no longer holds.
