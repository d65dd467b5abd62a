## Suppressions

suppressions-lead = People whom Remito does not write to. A message to them is recorded, and not sent.
suppressions-search = An address or number, or part of one
suppressions-empty = Nobody is suppressed
    .next = An address that does not exist, or someone who complains of spam, is added by itself.
suppressions-no-match = No suppression matches “{ $query }”
    .next = Try the whole address, or the number with its country code. Their own page also shows the lists that they have left.
suppressions-narrowed = No suppression fits these filters
suppressions-lifted = Lifted lately
suppress = Add someone
    .recipient = Address or phone number
    .note = Why (optional)
    .button = Add to the list
    .bad-recipient = Enter a whole email address, or a phone number with its country code.
    .wrong-channel = Nothing was added. An email address can only be suppressed on email, and a number on SMS or WhatsApp.
    .long-note = They are listed already, and this note does not fit beside the notes there. Shorten it.
    .no-country-code = Nothing was added. Enter the whole number with its country code, such as +1 or +52.
    .no-real-domain = Nothing was added. The part after the @ is not a real domain, so check its ending.
lift = Lift suppression
    .question = Lift this suppression?
    .effect = Only this entry is lifted. Any other that they have stays.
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
stays-complaint = They have also marked a message as spam. That stays on the list.
stays-opt_out = They have also opted out. That stays on the list.
action-suppression_noted = { $actor } added a note to the suppression of { $subject }
on-channel = { $channel ->
        [email] by email
        [whatsapp] by WhatsApp
        [sms] by SMS
       *[any] on any channel
    }
notice-suppressed = Added. Nothing more will be sent to them { on-channel }.
notice-suppressed-odd-number = Added, but that does not look like a whole number of its country. Check it digit by digit: only that exact number is stopped.
notice-suppressed-note = They were listed already, and your note is added. Nothing is sent to them { on-channel }.
notice-suppressed-already = They were listed already. Nothing is sent to them { on-channel }.
notice-lifted = The suppression is lifted, and they have no other. Messages that it stopped are not sent unless you resend them.
notice-lifted-one = That entry is lifted, but they are still on the list. Entries that hold: { $figure }.
notice-lifted-already = That entry had been lifted already. They are not on the list.
notice-lifted-already-one = Nothing was lifted: that entry had gone or changed. They are still on the list. Entries that hold: { $figure }.

## A person's page

person = Person
    .about = About
    .stops = Nothing is sent to them { on-channel }.
    .also-at = The fallback steps of their messages also went to:
    .together = Show all together
    .not-suppressed = They are not on the suppression list.
    .lists = Lists that they left
    .no-lists = None.
    .replies = Replies
    .no-replies = None is on record.
    .reply-hidden = Only an admin sees what they wrote.
    .reply-without-text = It had no text, or its text is no longer kept.
    .answers = The message that it answers
    .may-answer = Our last message before it
    .older-replies = Show older replies
    .changes = Changes
rejoin = Put back on the list
    .question = Put them back on this list?
    .effect = They left it themselves. Do this only if they have asked for its messages again.
    .yes = Put them back
notice-rejoined = They are back on the list “{ $list }”.
notice-rejoined-already = Nothing was done: that had been undone already. The page shows how things stand now.
