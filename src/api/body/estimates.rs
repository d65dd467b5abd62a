//! What the budgets need to know about a submission before it is parsed.

use serde::Deserialize;

use crate::domain::vocabulary::Priority;

/// A result's names and short fields.
const PLAIN_RESULT: usize = 1024;
/// The metadata, recipient and IDs that a result repeats from its message.
const MOST_REPEATED: usize = 18 * 1024;

/// A message or a batch. Whatever else it holds is passed over, and builds no tree.
#[derive(Deserialize)]
struct Priorities {
    priority: Option<Priority>,
    #[serde(default)]
    messages: Vec<MessagePriority>,
}

#[derive(Deserialize)]
struct MessagePriority {
    priority: Option<Priority>,
}

/// Whether it is a `critical` message, or a batch of nothing else.
pub(super) fn is_critical(body: &[u8]) -> bool {
    serde_json::from_slice(body).is_ok_and(|Priorities { priority, messages }| match &messages[..] {
        [] => priority == Some(Priority::Critical),
        entries => entries.iter().all(|entry| entry.priority == Some(Priority::Critical)),
    })
}

/// A generous estimate of the answer to a batch. Each message starts with a brace.
pub(super) fn size_of_results(batch: &[u8], most_messages: usize) -> usize {
    let messages = batch.iter().filter(|byte| **byte == b'{').take(most_messages).count();
    messages * PLAIN_RESULT + batch.len().min(messages * MOST_REPEATED)
}
