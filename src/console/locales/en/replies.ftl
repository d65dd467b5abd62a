## Replies and lists, in the console

event-read = They read it
event-replied = They replied
event-list_left = They left the list
event-list_rejoined = Put back on the list
note-reply = The application can read what they wrote.
note-reply-stop = They asked us to stop writing on this channel.
note-reply-start = They asked us to write on this channel again.
note-list = The list is “{ $list }”.
why-left_list = They had left this message’s list.
action-list_left = Left a list: { $subject }
action-list_rejoined = { $actor } put someone back on a list: { $subject }
actor-link = The unsubscribe link
    .name = the recipient
field-list = List

## The page behind an unsubscribe link

unsubscribe-ask = Unsubscribe from “{ $list }”?
    .lead = You will get no more email from this list. Other messages, such as login codes, will still reach you.
unsubscribe-button = Unsubscribe
unsubscribe-done = You have unsubscribed from “{ $list }”
    .lead = You will get no more email from this list. If this was a mistake, ask the sender to put you back on it.
unsubscribe-unknown = This link does not work
    .lead = Part of it may be missing. Open it again from the email, or ask the sender to unsubscribe you.
