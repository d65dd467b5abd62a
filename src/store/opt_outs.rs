//! What STOP and START do to the suppression list.

use super::audit::{self, Action};
use super::db::StoreError;
use super::db::cell::Json;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::suppressions::{self, Suppression};
use crate::domain::ids::{Actor, MessageId, ProviderName};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::reply::Inbound;
use crate::domain::reply::keyword::{Keyword, KeywordHistory};
use crate::domain::vocabulary::SuppressionCause;

/// Acts on a reply's keyword, if it has one and that is the person's last word.
pub(super) async fn apply(
    tx: &Tx,
    provider: &ProviderName,
    reply: &Inbound,
    answered: Option<MessageId>,
) -> Result<(), StoreError> {
    let Some(keyword) = reply.keyword else { return Ok(()) };
    if !is_last_word(tx, provider, reply).await? {
        return Ok(());
    }
    let (key, actor) = (reply.key(), Actor::webhook(provider));
    match keyword {
        Keyword::Stop => {
            let entry = Suppression {
                key,
                channel: Some(reply.channel),
                recipient: Some(reply.from.clone()),
                cause: SuppressionCause::OptOut,
                note: None,
                message_id: answered,
                actor,
                created_at: tx.now(),
                also: Vec::new(),
            };
            suppressions::add(tx, &entry).await.map(drop)
        }
        Keyword::Start if suppressions::remove_opt_out(tx, key, reply.channel).await? => {
            audit::add(tx, &actor, Action::SuppressionLifted, &reply.from, Some(key)).await
        }
        Keyword::Start => Ok(()),
    }
}

/// The person's row stays locked until the commit, so two instances take their keywords in turn.
async fn is_last_word(tx: &Tx, provider: &ProviderName, reply: &Inbound) -> Result<bool, StoreError> {
    let lock = "INSERT INTO remito_keywords (recipient_key, channel, history) VALUES (?, ?, '{}') \
        ON CONFLICT (recipient_key, channel) DO UPDATE SET history = remito_keywords.history RETURNING history";
    let stored = tx.first(sql!(lock, reply.key(), reply.channel), |row| Ok(row.or_none::<Json<KeywordHistory>>()));
    let mut history = stored.await?.flatten().map(|json| json.0).unwrap_or_default();
    let taken = history.takes(reply.fingerprint(provider), reply.credible_time(tx.now()), tx.now());
    let update = "UPDATE remito_keywords SET history = ? WHERE recipient_key = ? AND channel = ?";
    tx.run(sql!(update, Json(history), reply.key(), reply.channel)).await.map(|_| taken)
}

/// Forgets someone's keywords, except where an old START could otherwise lift a suppression that holds.
pub(crate) async fn erase(tx: &Tx, key: RecipientKey) -> Result<(), StoreError> {
    let delete = "DELETE FROM remito_keywords WHERE recipient_key = ? \
        AND channel NOT IN (SELECT channel FROM remito_suppressions WHERE recipient_key = ?)";
    tx.run(sql!(delete, key, key)).await.map(drop)
}
