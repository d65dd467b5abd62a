//! Storing the replies of a webhook: each once, linked to its message, acted on and owed to subscribers.

use super::db::StoreError;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::unit::UnitOfWork;
use super::{callbacks, envelopes, opt_outs, replies};
use crate::domain::ids::{Actor, MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::reply::{Inbound, LinkedBy};
use crate::domain::timeline::event::EventKind;
use crate::domain::timeline::note::Note;

/// Of the newest 200 messages to a person, the 10 that a provider took last. A scheduled one leaves long after its ID
/// was made, so the order is that of the timelines.
const LATEST: &str = "SELECT m.id FROM \
    (SELECT id, channel FROM remito_messages WHERE recipient_key = ? ORDER BY id DESC LIMIT 200) AS m \
    CROSS JOIN remito_events e WHERE e.message_id = m.id AND m.channel = ? AND e.provider = ? \
    AND e.correlation_id || '' <> '' GROUP BY m.id HAVING min(e.at) BETWEEN ? AND ? \
    ORDER BY min(e.at) DESC, m.id DESC LIMIT 10";

const QUOTED: &str = "SELECT message_id FROM remito_events WHERE correlation_id = ? AND correlation_id IS NOT NULL \
    AND provider = ? ORDER BY message_id DESC LIMIT 1";

/// Returns how many were new.
pub(crate) async fn file(
    unit: &mut UnitOfWork<'_>,
    provider: &ProviderName,
    inbound: &[Inbound],
) -> Result<usize, StoreError> {
    let mut linked = Vec::new();
    for reply in inbound {
        linked.push((reply, answered_by(unit, provider, reply).await?));
    }
    // Messages first and then people, each in one order, so that two instances cannot wait for each other.
    unit.lock(linked.iter().filter_map(|(_, id)| *id).collect::<Vec<_>>()).await?;
    linked.sort_by_cached_key(|(reply, _)| (reply.key(), reply.channel));
    let mut owed = Vec::new();
    for (reply, id) in linked {
        // It may have been erased or removed since it was found.
        let answered = id.and_then(|id| unit.message(id)).filter(|it| reply.can_answer(provider, it)).cloned();
        let Some(stored) = replies::add(unit, provider, reply, answered.as_ref()).await? else { continue };
        opt_outs::apply(unit, provider, reply, answered.as_ref().map(|message| message.id)).await?;
        if let Some(message) = &answered {
            let note = Some(Note::Reply { reply: stored, keyword: reply.keyword });
            let _ = unit
                .apply(message.id, Input::Annotate { kind: EventKind::Replied, note, by: Actor::webhook(provider) });
        }
        owed.push((stored, answered.map(|message| message.source)));
    }
    let rules = unit.rules();
    callbacks::write_for_replies(&mut unit.writes, &unit.tx, rules, &owed);
    Ok(owed.len())
}

async fn answered_by(tx: &Tx, provider: &ProviderName, reply: &Inbound) -> Result<Option<MessageId>, StoreError> {
    let mut candidates = Vec::from_iter(reply.reference);
    if let Some(id) = &reply.quotes {
        candidates.extend(tx.readable(sql!(QUOTED, id, provider), Row::get::<MessageId>).await?);
    }
    if reply.linking() == LinkedBy::Latest {
        let (from, until) = reply.answers_between(tx.now()).into_inner();
        candidates = tx.readable(sql!(LATEST, reply.key(), reply.channel, provider, from, until), Row::get).await?;
    }
    let records = envelopes::records(tx, &candidates).await?;
    let fits =
        |id: &MessageId| records.iter().any(|it| it.message.id == *id && reply.can_answer(provider, &it.message));
    Ok(candidates.into_iter().find(fits))
}
