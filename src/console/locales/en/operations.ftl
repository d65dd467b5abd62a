## Whose trouble it is

status-good = Nothing is holding messages up
status-warning = Something needs a look
status-bad = Messages are being held up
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
    .next = Its messages wait, or take the next provider on their route, until an admin resumes it below.
finding-blocked = Our key or account was refused by { $provider } { $when } ({ $error }).
    .next = Check the key, the quota and the bill. Messages wait unharmed, and leave once a probe gets through.
finding-failing = The provider { $provider } began to fail { $when } ({ $error }).
    .next = Check its status page, and our network’s way to it. Messages wait unharmed, and leave once a probe gets through.
finding-throttled = The provider { $provider } asked us to slow down. Sending goes on { $when }.
    .next = If this keeps happening, lower its rate setting or ask for a higher limit.
finding-last-call-failed = The last call to { $provider } failed { $when } ({ $error }).
    .next = Remito is retrying. Its last error, below, links to the provider’s answer.
finding-stuck = A message has been ready to leave for { $length }, and nothing is leaving.
    .next = No provider shows a fault. Check Remito’s log, and that the message’s channel has a route.
finding-backlog = Messages are leaving, but the oldest has been ready for { $length }.
    .next = There is more to send than the rate allows. Critical messages still go first.
finding-silent = No webhook has come from { $provider } since it took a message { $when }.
    .next = Check that it can reach our webhook URL, and that the secret matches. “remito doctor” prints the URL.
finding-reconciler = The reconciler has not run for { $length }.
    .next = Lost webhooks and interrupted sends are not being made good. Check reconcile.schedule and Remito’s log.

## The overview

lifecycle = Lifecycle
    .note = Messages in each state now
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
    .none-due = None ready

providers = Providers
provider-rate = up to { $rate }/s
provider-paused-by = Paused by
provider-held-until = Sends again
provider-last-accepted = Last accepted
provider-last-webhook = Last webhook
provider-no-receipts = It sends none
provider-last-error = Last error
provider-next-probe = Next probe
provider-no-probe = None needed
health-healthy = Healthy
health-throttled = Throttled
health-failing = Failing
health-blocked = Key refused
health-paused = Paused
pause = Pause
    .question = Pause this provider?
    .effect = Every instance stops calling it. Its messages wait, or take the next provider on their route.
    .reason = Why is { $provider } being paused?
    .yes = Pause it
resume = Resume

runs = Reconciliation
    .now = Run now
    .none = It has not run yet.
run-idle = Nothing to mend
run-matched = { $figure } matched to a webhook
run-rescued = { $figure } rescued
run-expired = { $figure } expired
run-exhausted = { $figure } out of time
run-looked-up = { $figure } looked up
run-closed = { $figure } closed
run-requeued = { $figure } requeued
run-unconfirmed = { $figure } unconfirmed
run-replayed = { $figure } replayed
run-swept = { $figure } cleared of content
run-purged = { $figure } past retention, removed
kept-aside = Webhook events kept aside, as unmatched or unreadable: { $figure }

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
action-reconciled = { $actor } ran a reconciliation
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

## Dead letters and replays

dead-lead = Messages that Remito stopped working on, grouped by cause.
dead-admin-only = An admin can replay a group; you can resend one from its page.
dead-export = Export CSV
dead-empty = No dead letters
    .next = A message that Remito has to give up on appears here, with the reason.
dead-grouped-only = These groups cover { $figure } of the { $total } dead letters: the commonest causes among the newest. Exports and replays reach the rest too.
dead-latest = Latest
dead-never-tried = Never tried
dead-replay = Replay…
dead-replay-all = Replay all…
dead-exhausted = Out of attempts
    .advice = The provider kept failing. Replay them once it works again.
dead-rejected = Rejected by the provider
    .advice = They will be refused again unless the cause has been mended, such as a sender or template that is now approved.
dead-unconfirmed = Never confirmed
    .advice = No receipt came, or the provider never answered clearly. Many may have arrived, so a replay can reach people twice.
dead-unreadable = Unreadable
    .advice = What was stored about them is damaged. Replay those whose content has been mended, and resend the others from their pages.
dead-expired = Expired
    .advice = Their time ran out before they left. They are never replayed.
dead-invalid = Invalid
    .advice = A bad recipient or a malformed row. Correct it in the application; they are never replayed.

preview-title = Preview a replay
preview-count = Messages
preview-takes = Takes about
preview-lead = They go back in the queue a few at a time, oldest first, so that new messages are not held up. You can stop it at any point.
preview-nothing = Nothing here can be replayed. These messages have expired, been resent or been taken by another replay.
preview-unwell = The provider { $provider } is not sending now ({ $state }). Messages that need it wait until it is.
preview-behind = Another replay is under way. This one starts after it.
preview-limit = Replay at most
preview-start = Start the replay

replays = Recent replays
    .progress = Progress of the replay
replay-waiting = Waiting
    .title = A replay is waiting for its turn, or for a provider
replay-running = Running
    .title = A replay is running
replay-done = Done
replay-stopped = Stopped
replay-progress = { $count ->
        [0] { $released } of { $total } back in the queue
       *[other] { $released } of { $total } back in the queue, { $figure } skipped
    }
replay-left = About { $length } of sending left
replay-stop = Stop
