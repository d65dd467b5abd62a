## Whose trouble it is

status-fine = Nothing is holding messages up
status-carried = A backup provider is carrying the messages
status-needs_a_look = Something needs a look
status-cannot_send = Some new messages would have to wait
status-held_up = Messages are being held up
status-for-support = Whoever is on call deals with this. Send them this page’s link if they do not know yet.
stale-in-use = This part is out of date. It is renewed once no text is selected in it and no dialog is open.
status-as-of = As of
side-ours = Our side
    .good = Working
    .warning = Needs a look
    .bad = Stopped
side-provider = Providers
    .good = No trouble seen
    .warning = Struggling
    .bad = Failing
side-key = Our keys
    .good = None refused
    .warning = Need a look
    .bad = Refused

finding-paused = Sending through { $provider } was paused { $when }.
    .next = Resume it below when it is ready.
finding-blocked = Our key or account was refused by { $provider } { $when }.
    .next = Check the key, the quota and the bill. Sending goes on once a test call gets through.
finding-failing = The provider { $provider } began to fail { $when }.
    .next = Check its status page, and our network’s way to it. Sending goes on once a test call gets through.
finding-throttled = The provider { $provider } asked us to slow down. Sending through it goes on { $when }.
    .next = If this keeps happening, send to it more slowly or ask for a higher limit.
finding-last_call_failed = The last call to { $provider } failed { $when }, and it has accepted no message since.
    .next = Remito cannot tell that it works until it accepts one. Its last error, below, links to its answer.
finding-last_call_refused = Our key or account was refused by { $provider } { $when }, and it has accepted no message since.
    .next = Check the key, the quota and the bill. Remito cannot tell that it works until it accepts a message.
finding-stuck = A message has been ready to leave for { $length }, and none like it is leaving.
    .next = No provider’s fault explains it. Check Remito’s log, and that some provider is set up to carry the message.
finding-backlog = Messages are leaving, but the oldest has been ready for { $length }.
    .next = There is more to send than the provider may be given at once. Critical messages still go first.
finding-silent = No delivery report has come from { $provider } since it took a message { $when }.
    .next = Check that it can reach our webhook URL, and that the secret matches. “remito doctor” prints the URL.
finding-reconciler = Remito has not checked for lost reports and interrupted sends for { $length }.
    .next = Check reconcile.schedule and Remito’s log.
diverted-held = Its messages have no other provider to go to. They wait, unless their time runs out first.
diverted-partly = Some of its messages go through { $backups } instead. The others have no backup, and wait unless their time runs out first.
diverted-carried = Its messages go through { $backups } instead.
diverted-in-doubt = Its messages are being tried on { $backups } instead, where the last call failed too.
diverted-unused = No message needs it now.

## The overview

lifecycle = Lifecycle
    .note = Messages in each state now
    .scheduled = and { $figure } scheduled
arrow-submitted = submitted
arrow-accepted = provider accepts
arrow-receipt = delivery confirmed
arrow-bounce = could not deliver
arrow-replay = replay
arrow-gave-up = refused, or gave up
arrow-no-receipt = no receipt

traffic = Traffic
    .span = Period
span-hour = Last hour
span-day = Last day
plot-closed = Messages closed
    .parts = { $solid } delivered, { $hollow } not
    .solid = Delivered
    .hollow = Not delivered
plot-failed = Failures
    .parts = { $solid } dead, { $hollow } bounced
    .solid = Dead letters
    .hollow = Bounced
plot-delivery = Time to delivery
    .solid = Average
    .within = on average; 95% within { $length }
    .slow = on average; over 5% took more than an hour
    .none = nothing was delivered

queues = Queues
    .depth = Waiting
    .oldest = Oldest ready for
    .scheduled = Scheduled for later
    .none-due = None ready

providers = Providers
provider-rate = up to { $rate }/s
provider-paused-by = Paused by
provider-held-until = Sends again
provider-last-accepted = Last accepted
provider-last-webhook = Last report
provider-no-receipts = It sends none
provider-last-error = Last error
provider-next-probe = Next test call
provider-no-probe = None needed
provider-probe-paused = None while it is paused
provider-probe-next-message = With its next message
provider-call-failed = A call failed.
health-healthy = Healthy
health-last_call_failed = Last call failed
health-throttled = Slowed down
health-failing = Failing
health-blocked = Key refused
health-paused = Paused
pause = Pause
    .question = Pause this provider?
    .effect = Remito stops sending through it. Its messages wait, or take the next provider on their route.
    .reason = Why is { $provider } being paused?
    .yes = Pause it
pause-quoted = “{ $reason }”
pause-no-reason = no reason was given
pause-state-lost = the stored reason cannot be read
resume = Resume
notice-paused = You paused { $provider } { $when }.
notice-paused-already = Nothing was changed: { $who } had already paused { $provider } { $when } ({ $reason }).
notice-resumed-since = { $provider } was not paused: someone resumed it after your page was shown. Pause it again if that is still needed.
notice-paused-anew = { $provider } was not resumed. After your page was shown, { $who } paused it again { $when } ({ $reason }).
notice-resumed = You resumed { $provider } { $when }.
notice-resumed-failing = You resumed { $provider } { $when }. Its last call before that had failed.
notice-resumed-already = Nothing was changed: { $provider } had already been resumed.
notice-reconciled = The check has run: { $work }.
notice-reconciled-idle = The check has run, and found nothing to mend.

runs = Checks for lost reports and interrupted sends
    .now = Run now
    .none = It has not run yet.
run-idle = Nothing to mend
run-matched = { $figure } matched to a provider’s report
run-rescued = { $figure } taken up after an interruption
run-expired = { $figure } expired
run-exhausted = { $figure } out of time
run-looked-up = { $figure } asked about at the provider
run-closed = { $figure } closed by its answer
run-requeued = { $figure } put back in the queue
run-unconfirmed = { $figure } unconfirmed
run-replayed = { $figure } replayed
run-swept = { $figure } cleared of content
run-purged = { $figure } removed for their age
kept-aside = Providers’ reports that match no message or cannot be read: { $figure }

actions = Recent actions
    .none = Nobody has changed anything yet.
action-content_read = { $actor } read a message
action-reply_read = { $actor } read a reply
action-message_cancelled = { $actor } cancelled a message
action-message_resent = { $actor } sent a message again
action-message_exported = { $actor } exported a message
action-dead_letters_exported = { $actor } exported dead letters
action-suppressions_exported = { $actor } exported the suppressions
action-audit_exported = { $actor } exported the audit trail
action-reconciled = { $actor } ran a check for lost reports
action-signed_in = { $actor } signed in
action-signed_out = { $actor } signed out
action-key_created = { $actor } created the key { $subject }
action-key_rotated = { $actor } gave the key { $subject } a new token
action-key_revoked = { $actor } revoked the key { $subject }
action-provider_paused = { $actor } paused { $subject }
action-provider_resumed = { $actor } resumed { $subject }
action-suppression_added = { $actor } suppressed { $subject }
action-suppression_lifted = { $actor } lifted the suppression of { $subject }
action-replay_started = { $actor } started a replay
action-after_restore_started = { $actor } began to deal with a restored database
action-after_restore_finished = { $actor } finished dealing with a restored database
action-replay_stopped = { $actor } stopped a replay
action-content_encrypted = { $actor } encrypted stored content
action-encryption_key_forgotten = { $actor } gave up the encryption key { $subject } as lost
action-recipient_erased = { $actor } erased a recipient’s data
action-callbacks_retried = { $actor } retried callbacks that were given up

## Dead letters

dead-lead = Messages that Remito stopped working on, grouped by cause.
dead-admin-only = An admin can replay a group; you can resend one from its page.
dead-export = Export CSV ({ $figure })
dead-empty = No dead letters
    .next = A message that Remito has to give up on appears here, with the reason.
dead-none-match = No dead letters match these filters
    .all = Show all dead letters
dead-newest = Newest submitted
dead-never-tried = Never tried
dead-no-error = No failed call
dead-no-code = no code from the provider
dead-replay = Replay…
dead-replay-all = Replay all…
dead-exhausted = Out of attempts
    .meaning = Remito tried, or waited, for as long as it may.
    .advice = Replay them once their provider works again.
dead-rejected = Rejected by the provider
    .meaning = The provider refused to send them.
    .advice = They will be refused again unless the cause has been mended, such as a sender or template that is now approved.
dead-unconfirmed = Never confirmed
    .meaning = No delivery report came, or the provider never answered clearly. Many may have arrived.
    .advice = A replay can reach people twice.
dead-unreadable = Unreadable
    .meaning = What was stored about them is damaged.
    .advice = Replay those whose content has been mended, and resend the others from their pages.
dead-expired = Expired
    .meaning = Their time ran out before they left.
    .advice = They are never replayed.
dead-invalid = Invalid
    .meaning = The recipient, or something else that the application sent, cannot be used.
    .advice = Correct it in the application; they are never replayed.

## Replays

preview-title = Preview a replay
preview-count = Messages
preview-takes = Takes about
preview-lead = They go back in the queue a few at a time, oldest first, so that new messages are not held up. You can stop it at any point. Any that have expired, were resent or erased, are sensitive, have gone on by another channel or are in another replay are not counted, and are left out.
preview-nothing = Nothing here can be replayed. A replay leaves out messages that have expired, were resent or erased, are sensitive, have gone on by another channel or are in another replay.
preview-held = Nothing is being sent through { $providers } now. The replay waits for that, which the time above does not count.
preview-behind = Another replay is under way. This one may have to wait for it.
preview-limit = Replay at most
preview-start = Start the replay

notice-replay-started = You started a replay of { $figure } { $count ->
        [one] message
       *[other] messages
    }.
notice-replay-fewer = You started a replay of only { $figure } { $count ->
        [one] message
       *[other] messages
    }. The others could no longer be replayed.
notice-replay-taking = You started a replay. It is still collecting its messages.
notice-replay-nothing-left = Nothing was replayed. Since the preview, those messages have expired, been resent or been taken by another replay.
notice-replay-started-already = No second replay was started: { $who } had already started one for these dead letters { $when }. Preview what is left to replay more.
notice-replay-stopped = The replay is stopped. { $count ->
        [0] Every message had already been tried or skipped.
        [one] One message had not been tried, and stays a dead letter until a person replays it.
       *[other] { $figure } messages had not been tried, and stay dead letters until a person replays them.
    }
notice-replay-stopped-already = Nothing was changed: { $who } had already stopped that replay.
notice-replay-too-late = Nothing was stopped: that replay had already tried all its messages.

replays = Recent replays
    .progress = Messages of the replay that have a result
replays-all = All replays
    .lead = The dates are of a replay’s start. Choosing a sender, a channel or a cause leaves out the replays that were limited to another.
    .none = No replays here
    .none-so-far = None among these, but older replays may match
replay-waiting = Waiting
    .title = A replay is waiting to begin
replay-running = Under way
    .title = A replay is under way
replay-stopping = Stopping
    .title = A replay is being stopped
replay-stopped = Stopped
replay-unsettled = Waiting for results
replay-all_delivered = All delivered
replay-partly_delivered = Partly delivered
replay-none_delivered = None delivered
replay-nothing_sent = Nothing was sent
replay-not_recorded = Ended, results not recorded
replayed-delivered = { $figure } delivered
replayed-failed = { $figure } failed again
replayed-withheld = { $figure } suppressed or cancelled
replayed-with_provider = { $figure } with the provider
replayed-being_tried = { $figure } still being tried
replayed-waiting = { $figure } in the queue
replayed-to-come = { $figure } still to come
replayed-given-back = { $figure } not tried
replayed-skipped = { $figure } skipped
replay-left = About { $length } of sending left.
replay-behind = It starts after the earlier replay, and then takes about { $length }.
replay-held = It is waiting, since nothing is being sent through { $providers } now. After that it takes about { $length }.
replay-automatic = Started automatically
replay-stopped-by = Stopped by { $who }
replay-stop = Stop
