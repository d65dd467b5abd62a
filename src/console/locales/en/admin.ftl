nav-admin = Admin

## Templates

templates = Templates
    .lead = The template files as Remito read them when it started. Open one to see what it would send.
    .none = No templates
    .how = Templates are files in the folder that the setting templates.dir names. Remito reads them when it starts.
    .languages = Languages
template = Preview
    .lead = What it would say on each channel. A preview sends nothing and stores nothing.
    .values = Sample values
    .language = Language
    .default-language = The default
    .hint = Write a time as 2030-01-31T18:00:00-06:00. Numbers, lists and objects are read as JSON; put a number in double quotes to keep it as text. The values go in this page’s address, so make them up.
    .lacks = Give a value for { $variable } to see this.
    .refused = A message with these values would be refused. The application would be told:
    .through = Where { $provider } carries it, it goes as this template of that provider’s:
    .no-provider = No provider sends on this channel.
template-sms = { $figure } SMS { $count ->
        [one] segment.
       *[other] segments.
    }
    .unicode = { template-sms } The character “{ $character }” makes each segment hold less than half as much.

## Keys

keys = Keys
    .lead = What applications and people use to get in. A key’s name is recorded with all that it sends and does.
    .current = Not revoked
    .revoked = Latest revoked
    .limited = Your own key has limits, so it cannot make keys or tokens. Ask an admin whose key has none.
key = Made { $when }
    .used = Last used { $when }
    .unused = No use recorded
    .expiry = Expiry: { $when }
    .expired = Expired
    .old-token = An earlier token stops working { $when }
    .channels = Only { $channels }
    .priority = Highest priority: { $priority }
    .senders = Only from { $senders }
    .quota = Quota: { $figure } in { $period }
    .own = This key has the name that you are signed in with. If it is yours, you will be signed out when its present token ends.
new-key = New key
    .name = Name
    .role = Role
    .expires = Expires at the start of (optional)
    .limits = Limits on sending (optional)
    .channels = Only these channels
    .priority = Highest priority
    .senders = Only these senders, with commas between them
    .quota = Quota: most messages
    .make = Make the key
key-role = Role
    .send = send: submits messages
    .support = support: looks up messages
    .admin = admin: does everything
    .metrics = metrics: reads metrics
quota-period = In any
    .minute = minute
    .hour = hour
    .day = day
    .week = week
    .month = 30 days
key-fault = No key was made.
    .name = Use 1 to 100 letters, digits, dots, dashes, underscores or @, and not a name that Remito uses itself, such as cli or sql.
    .role = Choose a role. Only send and admin keys can have limits on sending.
    .expires = The expiry must be a day after today.
    .max_priority = Choose a priority from the list.
    .senders = Each sender must be an address, a domain such as @example.com, a number with + and its country code, or a sender ID.
    .quota = A quota is a whole number from 1 up, and a period from the list.
key-rotate = New token…
    .question = Give this key a new token?
    .effect = Its name, role and limits stay. Its present token works for 24 hours more, unless the key expires first, so that there is time to replace it.
    .at-once = End its earlier tokens now instead
    .yes = Make a new token
key-revoke = Revoke…
    .question = Revoke this key?
    .effect = All its tokens stop working at once, and whoever is signed in with it is signed out. Messages that it has submitted are still sent. This cannot be undone.
    .yes = Revoke the key
token = The token of { $name }
    .once = Copy it now. Remito keeps only a hash of it, and cannot show it again.
    .old-until = The token before it stops working { $when }.
    .old-ended = Its earlier tokens no longer work.
    .done = I have copied it
notice-key-revoked = The key { $name } is revoked.
notice-key-gone = This request changed nothing: the key { $name } had already been revoked, or does not exist.
notice-key-not-made = This request made no key: the name { $name } is in use, or has been used since the form was shown. A token is shown only once. If nobody copied it, give the key a new one.
notice-key-not-rotated = This request made no token: the key { $name } has changed or expired since the page was shown. If nobody copied its newest token, give it another.
notice-key-not-revoked = The key { $name } was not revoked, because it has been made again or given a new token since the page was shown. Check it, and revoke it again if you still mean to.

## The audit trail

audit = Audit trail
    .lead = Who did what, newest first. Each entry is chained to the one before, so that a change can be found.
    .verify = Check the chain
    .export = Export CSV
    .actor = Who
    .action = What
    .when = When
    .position = Entry
    .someone = Someone
    .none = No entries match
audit-erasure = { $actor } erased a recipient’s data ({ messages }; copies: { $copies })
    .referenced = { audit-erasure }, reference { $reference }
via = From
    .api = API
    .console = Console
    .cli = Command line
    .forwarded = for
notice-chain-whole = The chain is whole. Entries checked: { $figure }. Someone who can write to the database could rewrite all of it, so keep its present end somewhere else, for “remito audit verify --head”: { $head }
notice-chain-altered = The chain is broken: entry { $position } was altered. “remito audit verify” lists what else is wrong.
notice-chain-removed = The chain is broken: entry { $position } was removed. “remito audit verify” lists what else is wrong.
notice-chain-ends = The chain is broken: its start or its end was changed. “remito audit verify” lists what else is wrong.

## Erasure

erasure = Erasure
    .lead = Removes what Remito holds about one address or number. You see what would go before anything does.
    .whom = Whom to erase
    .recipient = Email address, or number with its country code
    .reference = Reference, such as a ticket’s number (optional)
    .hint = For someone with an address and a number, erase each. The audit trail keeps the reference, so it must not name them.
    .dry-run = See what would be erased
    .recent = Latest erasures
    .all = See all
    .none = None on record
erasure-fault = Nothing was erased.
    .recipient = That matches no message, and is not a whole email address or a number with + and its country code.
    .reference = The reference must be one line of at most 255 characters, and must not hold their address or number.
dry-run = What would be erased for
    .lead = Nothing has been erased yet.
    .changed = This request erased nothing, because what is stored has changed since your dry run: something was added, or it has just been erased. This is how it stands now.
    .messages = Messages to them, which keep only their outcome
    .cancelled = Of those, still waiting, which will be cancelled
    .being-sent = Of those, being sent now, which may still arrive
    .copies = Other people’s messages that they were copied on
    .steps = Fallback steps to them, which will not be sent
    .replies = Replies from them
    .suppressed = They stay on the suppression list, as a hash, so that they are still not written to.
    .also = Their address also goes from the audit trail and from providers’ reports. Messages that an application has written to the database and Remito has yet to take in are erased too. Neither is counted here. Fallback steps that wait after their messages are not sent either, whomever they are to.
    .reference = Reference:
    .final = Erasing cannot be undone.
    .erase = Erase for good
    .near = Invalid messages have these digits with no country code: { $numbers }. This does not erase them, since they may be someone else’s. If they are this person’s, erase that spelling too.
erased-counts = Messages: { $messages } (cancelled: { $cancelled }). Copies: { $copies }. Fallback steps to them: { $steps }. Replies: { $replies }.
notice-erased = Erased. { erased-counts }
notice-erased-in-flight = Erased. { erased-counts } Being sent at that moment, and may still arrive: { $being-sent }.
notice-erased-but-in-log = The erasure is not complete: a backup or another program is reading the database, so the old values are still in its log file. Erase this recipient again when that has ended. Erased so far: { erased-counts }
notice-erased-in-part = The erasure is not complete: some rows that applications wrote to the database were locked, and could not be searched. Erase this recipient again in a moment. Erased so far: { erased-counts }
