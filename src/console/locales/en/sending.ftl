nav-sending = Sending
more-than = more than { $figure }
messages-more-than = More than { $figure } messages
not-delivered = Why some were not delivered

## Batches

batches = Batches
    .lead = Messages that were submitted under one label, such as a mailing, and how far each batch has got.
    .filtered = A batch is listed if its newest message was submitted on these days, and one of its messages has this channel and cause. Its counts are still of the whole batch.
    .none = No batches yet
    .how = A batch appears here when an application gives its messages a batch label.
    .none-match = No batches match these filters
batch = Batch
    .by = from { $source }
    .newest = Newest submitted { $when }
    .shared = Several sources have used this label. Each is counted, and cancelled, on its own.
batch-going = Ended so far: { $figure } of { $total }
batch-ended = Ended: { $figure } of { $total }
batch-cancel = Cancel the rest…
    .question = Cancel the rest of this batch?
    .effect = Its waiting messages and fallback steps will not be sent. This cannot be undone. What has left cannot be called back, and messages submitted after this page was shown are left alone.
    .yes = Cancel what is waiting
    .waiting = { $label }, from { $source }: { $figure } { $count ->
        [one] message was
       *[other] messages were
    } waiting when this was shown. Fallback steps are not in that count.
    .admin-only = An admin can cancel the rest of a batch. You can cancel one message from its page.
batch-not-cancelled = Already cancelled: { $before }. Had left or ended: { $late }.
notice-batch-cancelled = Cancelled { messages }. { batch-not-cancelled }
notice-batch-steps-cancelled = Cancelled { messages }. { batch-not-cancelled } Of those, had fallback steps that now will not be sent: { $steps }.
notice-batch-unchanged = This request cancelled nothing. { batch-not-cancelled }

## Sources

sources = Sources
    .lead = What each application has submitted, and where those messages stand now.
    .none = No source has submitted such messages
    .locked-out = Its key no longer works
    .cut-short = Where it says “more than”, Remito stopped counting to keep this page fast. Fewer days or one source give a closer count.
period = Period
    .all = All that is kept
    .today = Today
    .week = 7 days
    .month = 30 days
quota = Quota
    .used = { $limit } in any stretch of { $period }. Used now: { $used }. Left: { $left }.
    .spent = The quota is used up, so new messages are refused. One more fits in { $length }.
    .none = No quota

## Rows set aside

set-aside = Set aside
    .lead = Stored records that Remito could not read. Each is kept as it was found, and everything else carries on.
    .none = Nothing has been set aside
    .none-match = Nothing set aside matches these filters
    .for-support = Tell whoever runs Remito that these are here. A message’s page says how it stands now, and whether you can resend it.
    .for-admin = Find out what changed these rows, or check the disk and the database. When you are done with one, delete its entry from the table remito_set_aside. Until then it is listed here, and its message is never removed for its age.
    .table = Table
    .key = Row
    .open = Open the message
damaged-state = The record of where a message stood
    .next = If it had not ended, it became a dead letter. It may have left before that, so check with the recipient or the provider before a resend.
damaged-content = A message’s content
    .next = It could not be sent, and became a dead letter. Once its content is mended or restored from a backup, an admin can replay it. Otherwise the application must send a new one.
damaged-step = A fallback step
    .next = That step was not sent. If it is still needed, the application must send a new message.
damaged-provider = The record of a provider’s health
    .next = Remito judges that provider afresh, and keeps a pause. Check on the overview that it is paused only if it should be.
damaged-callback = A report owed to an application
    .next = The application is told how the message stands now. Nothing more is needed.
damaged-event = A provider’s report that matched no message yet
    .next = It was not applied, so its message may lack a delivery or a bounce. The provider’s own records say what happened.
damaged-other = Another record
    .next = Whoever runs Remito can see what it held.
