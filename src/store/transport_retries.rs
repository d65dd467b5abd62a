//! What a sender needs before it repeats a call within one attempt.

use super::db::pools::Purpose;
use super::db::{Database, StoreError};
use super::watch::QueueWatch;
use super::{buckets, providers, states};
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::schedule::Draw;
use crate::domain::state::Message;
use crate::domain::time::Timestamp;

/// Takes `cost` tokens for a call between two times, and says when to make it. There is none for a provider that is no
/// longer healthy.
pub(crate) async fn book(
    database: &Database,
    watch: &QueueWatch,
    provider: &ProviderName,
    (earliest, latest): (Timestamp, Timestamp),
    cost: usize,
) -> Result<Option<Timestamp>, StoreError> {
    let stored = providers::read(&database.begin_for(Purpose::Work).await?, [provider]).await?;
    let healthy = stored.iter().all(|stored| stored.state.takes_calls(database.clock().now()));
    let Some(rules) = watch.rules().providers.get(provider).filter(|_| healthy && earliest <= latest) else {
        return Ok(None);
    };
    let tx = database.begin_when_needed(Purpose::Write).await?;
    let terms = Draw::between(rules.rate, earliest, latest);
    let (drawn, mut bucket) = buckets::draw(&tx, provider, terms, 1).await?;
    let at = (drawn > 0).then(|| bucket.last_token(rules.rate).max(earliest));
    if at.is_some() && cost > drawn {
        bucket = buckets::settle(&tx, provider, terms, drawn, cost).await?;
    }
    tx.commit().await?;
    watch.learn_bucket(provider.clone(), bucket);
    Ok(at)
}

/// The message as it stands now.
pub(crate) async fn message(database: &Database, id: MessageId) -> Result<Option<Message>, StoreError> {
    Ok(states::find(&database.begin_for(Purpose::Work).await?, &[id]).await?.pop().map(|found| found.message))
}
