## What became of a message, and what to do. No `.next` speaks of a resend: only a remedy does.

next-step = Next step

## It has not left

verdict-in-line = It has not left yet. It joined the queue { $when }.
    .next = Ask them to wait a minute. If it is still here after that, the overview says why.
verdict-long-wait = It has not left, though it was ready { $when }.
    .next = Tell them that it is delayed. The overview shows how many messages are ahead of it, and how fast they leave.
verdict-scheduled = It is scheduled to leave { $when }.
    .next = Tell them when to expect it, or cancel it if it is no longer wanted.
verdict-retrying = The last try failed. Remito tries again { $when }.
    .next = Ask them to wait. There is no need to send another.
verdict-replayed = It failed earlier, and a replay sends it again { $when }.
    .next = Ask them to wait until then.
verdict-paused = It has not left, because sending through { $provider } is paused.
    .next = It can leave when an admin resumes the provider. The overview says who paused it and why.
verdict-blocked = It has not left, because { $provider } is refusing our key or account.
    .next = Tell whoever is on call now. It leaves by itself once that is mended.
verdict-failing = It has not left, because the provider { $provider } is failing.
    .next = Tell them that it is delayed. It leaves by itself when the provider is back.
verdict-throttled = It has not left, because { $provider } asked us to slow down.
    .next = Ask them to wait. It leaves by itself when the provider allows.
verdict-no-route = It cannot leave, because no provider is set up that can carry it.
    .next = Tell whoever runs Remito. It leaves once such a provider is added.
verdict-will-be-held = It will not be sent, because Remito may not write to them.
    .next = Do not tell them to expect it.
verdict-will-expire = It will not be sent, because it expires before it can leave.
    .next = Do not tell them to expect it. Ask them to request a new one.

## It may have left

verdict-sending = It is being handed to the provider right now.
    .next = Look again in a few seconds.
verdict-in-doubt = It may or may not have left: nothing confirms the last try.
    .next = Ask them to look again in a few minutes. Unless word comes that it arrived, Remito tries again by itself if it has a try left.
verdict-in-doubt-for-good = It may or may not have left, and Remito will not try again.
    .next = Ask them to look again in a few minutes. Do not promise that it will come.
verdict-last-copy-saved = It may have left, but nothing confirms that. Remito is saving its last try until the provider is seen to work.
    .next = Ask them to look again. With no sign from the provider, the last try is due { $when }.
verdict-damaged = Remito does not know whether it has left, because its record is damaged.
    .next = Ask them whether they have it. Copy the summary for whoever runs Remito.

## A provider has it

verdict-with-provider = The provider took it { $when }, and has not confirmed delivery yet.
    .next = { $channel ->
        [email] Ask them to wait a few minutes, and to check spam.
       *[other] Ask them to wait a few minutes, with their phone on and connected.
    }
verdict-deferred = The provider took it { $when }, but delivery is delayed at their end.
    .next = Ask them to wait: the provider keeps trying.
verdict-receipt-late = The provider took it { $when }, and its confirmation is overdue.
    .next = { $channel ->
        [email] It may have arrived, so ask them to check spam.
       *[other] It may have arrived, or their phone may be off.
    }

## It arrived, or came back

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
verdict-read = It was delivered { $when }, and the provider reports that it was opened.
    .next = Check with them that this is their address or number, and whether anyone else uses it.
verdict-complained = It was delivered { $when }, and they marked it as spam.
    .next = Ask them to look in their spam folder. Write to them again only if they ask for it.
verdict-handed-over = It was handed to { $provider } { $when }, which does not report on delivery.
    .next = { $channel ->
        [email] Ask them to check spam.
       *[other] Ask them to look again, with their phone on.
    } If it is not there, whoever runs { $provider } can follow it by its correlation ID.
verdict-no-such-recipient = { $channel ->
        [email] It bounced { $when }, because that address does not exist.
       *[other] It bounced { $when }, because that number cannot receive it.
    }
    .next = { advice-check-recipient }
verdict-bounced = { $channel ->
        [email] It bounced { $when }: it did not reach their mailbox.
        [whatsapp] It bounced { $when }: WhatsApp could not deliver it.
       *[sms] It bounced { $when }: it did not reach their phone.
    }
    .next = Check the address or number with them. If it happens again, copy the summary for whoever runs Remito.

## It ended, and never left

verdict-country = Remito refused it, because it only writes to numbers of certain countries.
    .next = Check the number’s country code with them. If it is right, reach them another way, or ask whoever runs Remito to allow that country.
verdict-recipient-limit = Remito refused it, because too many messages were going to this recipient.
    .next = Open their page to see what else was sent, and tell the application’s team if it repeats. This one will not be sent later.
verdict-invalid = It was never sent, because its recipient or content is not valid.
    .next = { advice-tell-application }
verdict-rejected = The provider refused it { $when }, so it was not sent.
    .next = Copy the summary for whoever runs Remito.
verdict-exhausted = It was not sent. Remito could not get it to a provider, and stopped trying { $when }.
    .next = Tell them that the fault was on our side.
verdict-expired = It expired before it could leave, so it was not sent.
    .next = It was only good for a time, like a login code. Ask them to request a new one.
verdict-content-unreadable = Remito stopped { $when }, because it could not read the message’s stored content.
    .next = Copy the summary for whoever runs Remito. If it is urgent, have the application send a new one.
verdict-environment = It was not sent, because this is a test environment and they were not on its allow list.
    .next = For a real customer, search in production.
verdict-left-list = It was not sent, because they had left its list.
    .next = Leaving a list stops only that list’s messages. Ask whether they want them again.
verdict-listed = It was not sent, because they were on the suppression list.
    .next = Ask whether they want our messages, and check whether the reason still holds.
verdict-cancelled = It was cancelled { $when }, before it left.
    .next = The timeline says who cancelled it.
verdict-replaced = The application replaced it with a newer message { $when }, before it left.
    .next = Open the newer message to see how that one went.
verdict-fell-back = Not sent: it was still waiting when its fallback step was released, { $when }.
    .next = { advice-see-next-step }
verdict-not-needed = Not sent: an earlier step had been delivered, so it was cancelled { $when }.
    .next = Ask them to look for the step that was delivered.

## It ended, and may have left

verdict-stopped-in-doubt = Remito stopped trying { $when }. Nothing confirms an earlier try, so it may have arrived.
    .next = { look-again }
verdict-expired-in-doubt = It has expired. Nothing confirms an earlier try, so it may have arrived.
    .next = It was only good for a time, like a login code. Ask them to request a new one.
verdict-unconfirmed = The provider took it, but never said whether it arrived.
    .next = { look-again }
verdict-copies-spent = It may have arrived, but nothing confirms that. Remito stopped { $when }, so as not to send it too many times.
    .next = { look-again }
verdict-held = It may have arrived, but a restore of the database undid any record of that. Remito held it { $when }, so as not to send it twice.
    .next = { look-again }
verdict-unreadable = Remito stopped { $when }, because its record of the message was damaged. It may or may not have left.
    .next = Ask them whether they have it. Copy the summary for whoever runs Remito.
look-again = { $channel ->
        [email] Ask them to look again, spam included.
       *[other] Ask them to look again, with their phone on.
    }

## For someone in cc or bcc, or in a step that waits

verdict-copy-left-out = No copy was sent to { $address }: Remito left it out.
    .badge = Copy left out
    .next = Once the cause is mended, have the application write to them.
verdict-copy-will-be-left-out = No copy will go to { $address }, because Remito may not write to them.
    .badge = Copy will be left out
    .next = Do not tell them to expect it.
verdict-copy-not-sent = { $address } gets no copy, because the message is stopped for its main recipient.
    .badge = Copy not sent
    .next = Open the main recipient’s view to see why.
verdict-copy-unknown = The provider took the message with a copy for { $address }, and has said nothing of that copy.
    .badge = Copy not confirmed
    .next = Ask them to check spam. What became of the main recipient’s message says nothing of theirs.
verdict-copy-delivered = The mail server of { $address } accepted their copy { $when }.
    .badge = Copy delivered
    .next = Ask them to check spam and their other folders.
verdict-copy-complained = The copy for { $address } was delivered, and they marked it as spam { $when }.
    .badge = Copy delivered
    .next = Ask them to look in their spam folder. Write to them again only if they ask for it.
verdict-copy-bounced = The copy for { $address } bounced { $when }.
    .badge = Copy bounced
    .next = Check the address with them.
verdict-step-waits = Nothing has gone to { $address }. It is a fallback, which is used only if an earlier step does not get through.
    .badge = Fallback not used yet
    .next = The steps below show where it stands.

## Advice in the place of the usual

advice-erased = None. The recipient’s data was erased on request, and only the outcome is kept.
advice-see-next-step = A fallback step was released after it. See how that one went.
advice-fallback-follows = A fallback step goes in its place. Tell them to look for that one.
advice-provider-unwell = Its provider is not taking messages at present. If that is still so then, it leaves late.
advice-no-longer-barred = That no longer holds: Remito may write to them now.
advice-check-recipient = Check the address or number with them, character by character, and correct it on their account.
advice-make-room = Ask them to make room in their mailbox.
advice-check-reachable = { $channel ->
        [email] Ask them to check that other mail reaches them.
       *[other] Ask them to check that their phone is on and connected.
    }
advice-allow-sender = Ask them to allow our address or number. If it happens to others too, tell whoever runs Remito.
advice-write-to-us = Ask them to write to us on WhatsApp first.
advice-wait = The cause may pass, so wait a while first.
advice-respect-wish = Respect their wish. If they want our messages again, they have to opt in again themselves.
advice-tell-operator = The fault is on our side, and they cannot mend it. Copy the summary for whoever runs Remito.
advice-tell-application = Copy the summary for the team of the application that sent it.

## How they can still get it, or why they cannot

remedy-resend = If they still need it, resend it.
remedy-resend-would-wait = You can resend it, but no provider is taking such messages now, so it would wait.
remedy-automatic-replay = Remito will try it again by itself later, once a provider works.
remedy-in-replay = It is in a replay, which will try it again unless an admin stops that.
remedy-falls-back = If it is still waiting { $when }, it is cancelled and gives way to its next fallback step.
remedy-already-resent = It has been resent as a new message. Open that one to see how it went.
remedy-lift-first = They are suppressed now. It can be resent once that is lifted.
remedy-opted-out = They have opted out, so it cannot be resent unless they ask to hear from us again.
remedy-rejoin-first = It can be resent once they are put back on its list, from their page.
remedy-not-allowed = It cannot be resent until whoever runs Remito allows this recipient.
remedy-sensitive = It cannot be resent, because it is sensitive. Only the application can send a new one.
remedy-content-gone = It cannot be resent, because its content is no longer kept. Only the application can send a new one.
remedy-expired = It cannot be resent, because it has expired. Only the application can send a new one.
remedy-waits-until = Remito gives up if it is still waiting { $when }.
remedy-unbar-in-time = It leaves after all if that is undone before it is due, { $when }.

## A fallback chain

chain-delivered = Step { $step } of { $steps } ({ $channel }) was delivered.
chain-handed-over = Step { $step } of { $steps } ({ $channel }) went to a provider that does not report on delivery.
chain-under-way = No delivery is confirmed yet. It is at step { $step } of { $steps } ({ $channel }).
chain-in-doubt = No delivery was confirmed. Step { $step } of { $steps } ({ $channel }) may have arrived.
chain-failed = No step was delivered, and no other follows.
chain-unknown = Remito does not know whether it arrived: step { $step } is no longer on record.
story = Fallback steps
    .step = Step { $step }:
    .this = This message
    .waits = It goes if the step before it fails.
    .waits-until = It goes if the step before it fails, or { $when } if nothing is delivered by then.
    .waits-for = It goes if the step before it fails, or is not delivered within { $length }.
    .dropped = not sent
    .not-kept = no longer on record
    .until-expiry = It goes only if the step before it fails before the message expires, { $when }.
    .will-not-go = As things stand, it will not be sent.
