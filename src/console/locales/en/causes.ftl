## Why a message, an attempt or a copy failed

why-no_such_recipient = That address or number does not exist.
why-mailbox_full = Their mailbox is full.
why-recipient_unreachable = Their phone or mail server could not be reached.
why-recipient_not_allowed = Our account with the provider may not write to this recipient, as happens with a trial account.
why-recipient_rate_limited = This recipient has been sent too many messages in a short time.
why-opted_out = They asked not to get our messages.
why-window_closed = They have not written to us in the last 24 hours, so WhatsApp allows only a template.
why-provider_suppressed = They are on the provider’s own suppression list, which is changed at the provider.
why-undeliverable = It could not be delivered, for a reason that Remito does not recognise.
why-spam_policy = A spam filter or a sending policy stopped it.
why-too_large = The message is too large.
why-template_refused = Its template is missing or not approved, or its variables do not fit.
why-message_refused = Something in the message was refused.
why-sender_refused = Our sending address or number was refused. It may not be verified.
why-country_not_enabled = Our account with the provider may not send to that country.
why-credentials_refused = The provider refused our key or password.
why-quota_spent = Our quota or credit with the provider is used up.
why-account_suspended = The provider has suspended our account, or has not approved it yet.
why-misconfigured = Our settings for the provider are wrong.
why-access_refused = The provider denied us access.
why-rate_limited = We were sending faster than the provider allows.
why-provider_error = The provider had a fault of its own.
why-no_connection = Remito could not connect to the provider.
why-timeout = The provider did not answer in time.
why-connection_lost = The connection to the provider broke before it answered.
why-unclear_answer = The provider did not make clear whether it took the message.
why-no_receipt = The provider never said whether it arrived.
why-invalid_field = Something that the application sent is missing or not valid.
why-invalid_address = The email address is not valid.
why-invalid_number = The phone number is not valid, or lacks its country code.
why-unknown_domain = The part of the address after the @ is not a real domain.
why-country_not_allowed = The number is not of a country that may be written to from here.
why-recipient_limit_reached = They had already had as many messages on this channel as one person may get in that time.
why-blocked_domain = The address’s domain is blocked here, as common misspellings are.
why-key_reused = The application gave it the same reference as an earlier message with other content.
why-expired = Its time ran out.
why-attempts_spent = Remito tried as often, or for as long, as it may.
why-waited_too_long = It waited longer than any message may.
why-restored = It was held after the database was restored from a backup.
why-copies_spent = It may have left as many times as Remito allows, and none was confirmed.
why-interrupted = Remito was interrupted while it was calling the provider.
why-not_on_allow_list = This is a test environment, and the recipient is not on its allow list.
why-suppressed = The recipient was on the suppression list.
why-replaced = The application replaced it with a newer message.
why-fell_back = It had not left in time, so the next fallback step went in its place.
why-earlier_step_delivered = An earlier step was delivered, so this one was not needed.
why-erased = The recipient’s data was erased on request.
why-content_gone = Its content is no longer kept.
why-unreadable = Something stored about it cannot be read.

## Remito's own notes in a timeline

note-field = { $field ->
        [to] The fault is in its recipient.
        [subject] The fault is in its subject.
        [text] The fault is in its text.
        [from] The fault is in its sender.
        [channel] The fault is in its channel.
       *[other] For the application’s team: the fault is in its field “{ $field }”.
    }
note-copy_left_out = No copy went to { $address }.
note-copy_news = About the copy to { $address }: { $event }.
note-alias = The provider also knows it as { $id }.
note-late_answer = The provider’s answer came late, so it was not sent again.
note-lease_lapsed = The call left no result, so it may or may not have gone out.
note-attempts_spent = Remito stopped after { $figure } { $count ->
        [one] attempt
       *[other] attempts
    }.
note-waited_too_long = It was ready to leave for longer than any message may wait.
note-sent_once_more = If the first one did arrive, they get it twice.
note-restored = It may have been sent between the backup and the restore.
note-last_copy_saved = Its last try waits until the provider is seen to work, or else goes { $when }.
note-copies_spent = It may have left { $count ->
        [one] once
       *[other] { $figure } times
    }, and no delivery was confirmed.
note-replay = The replay set it to leave { $when }.
note-resent_as = The new message has a timeline of its own.
note-resend_of = It has the same content as an earlier message.
note-replaced_by = The application replaced it with a newer message.
note-fell_back_to = The next step goes by { $channel }.
note-fallback_of = The step before it was by { $channel }.
dropped-delivered = A message was delivered. Steps that will not be sent: { $steps }.
    .alone = An earlier step was delivered.
dropped-cancelled = It was cancelled. Steps that will not be sent: { $steps }.
    .alone = It was cancelled.
dropped-expired = It had expired. Steps that will not be sent: { $steps }.
    .alone = The message had expired.
dropped-erased = A recipient was erased. Steps that will not be sent: { $steps }.
    .alone = A recipient was erased.
dropped-opted_out = The recipient has opted out. Steps that will not be sent: { $steps }.
    .alone = The recipient had opted out.
dropped-restored = It was held after a restore. Steps that will not be sent: { $steps }.
    .alone = The message was held after a restore of the database.
dropped-unreadable = The next step could not be read. Steps that will not be sent: { $steps }.
    .alone = What was stored of it could not be read.
note-replaces = Earlier messages that it cancelled: { $cancelled }. Those that may already have left: { $late }.
note-repeated_mail = The application handed over the same mail again. No second message was made.
note-repeat_of_cancelled = The application asked again for this same message, so it stays cancelled.
note-set_aside = What was stored could not be read. It is kept as it was found, for whoever runs Remito.

## Why a cancel did nothing

missed-no_such_message = A cancel from { $source } did nothing, because no message had this external ID then.
missed-other_source = A cancel from { $source } did nothing, because the message came from another source. Only its own source can cancel it by external ID.
missed-already_cancelled = A cancel from { $source } did nothing, because the message was cancelled already.
missed-no_such_batch = A cancel from { $source } did nothing, because no message that it could reach had this batch label then.
missed-batch_not_waiting = A cancel from { $source } did nothing, because no message of this batch was still waiting.
missed-too_late = A cancel from { $source } came too late: the message had ended, or may have left.
