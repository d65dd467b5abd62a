//! Who has left which list.

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::ids::{ListName, MessageId};
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::time::Timestamp;
use crate::domain::unsubscribe::UnsubscribeLink;

const COLUMNS: &str = "id, list, recipient, message_id, created_at";

/// Someone who has left a list.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Unsubscribe {
    #[serde(skip)]
    pub(crate) id: Uuid,
    #[schema(value_type = String)]
    pub(crate) list: ListName,
    /// Null once erased, or if no message to them was still kept. It holds, and is found, by a hash.
    pub(crate) recipient: Option<String>,
    /// The message whose link was used.
    pub(crate) message_id: Option<MessageId>,
    pub(crate) created_at: Timestamp,
}

fn unsubscribe(row: &mut Row) -> Result<Unsubscribe, StoreError> {
    Ok(Unsubscribe {
        id: row.or(Uuid::nil()),
        list: row.or("".into()),
        recipient: row.or_none(),
        message_id: row.or_none(),
        created_at: row.or(Timestamp::EARLIEST),
    })
}

/// `None` if they had left already.
pub(crate) async fn add(tx: &Tx, link: &UnsubscribeLink) -> Result<Option<Unsubscribe>, StoreError> {
    let latest =
        sql!("SELECT recipient FROM remito_messages WHERE recipient_key = ? ORDER BY id DESC LIMIT 1", link.recipient);
    let written = tx.first(latest, |row| Ok(row.or_none::<String>())).await?.flatten();
    let address = written.as_deref().and_then(Recipient::recognise).map(|known| known.address().to_owned());
    // The message of someone who was erased must not lead to their hash.
    let message = address.as_ref().map(|_| link.message);
    let insert = format!(
        "INSERT INTO remito_unsubscribes (recipient_key, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?) \
         ON CONFLICT DO NOTHING RETURNING {COLUMNS}"
    );
    tx.first(sql!(insert, link.recipient, tx.new_id(), &link.list, address, message, tx.now()), unsubscribe).await
}

/// Puts someone back on one list, or on all, and returns what was removed. With an `id`, only that leaving is undone.
pub(crate) async fn remove(
    tx: &Tx,
    key: RecipientKey,
    (list, id): (Option<&ListName>, Option<Uuid>),
) -> Result<Vec<Unsubscribe>, StoreError> {
    let delete = sql!("DELETE FROM remito_unsubscribes WHERE recipient_key = ?", key);
    let delete = delete.and("list = ?", list).and("id = ?", id);
    tx.all(delete.then(sql!(format!("RETURNING {COLUMNS}"))), unsubscribe).await
}

/// They stay off their lists, by a hash.
pub(crate) async fn erase(tx: &Tx, key: RecipientKey) -> Result<(), StoreError> {
    let blank = "UPDATE remito_unsubscribes SET recipient = NULL, message_id = NULL WHERE recipient_key = ?";
    tx.run(sql!(blank, key)).await.map(drop)
}

/// Which entries to list. Everything given must match.
#[derive(Debug)]
pub(crate) struct UnsubscribeFilter {
    pub(crate) recipient: Option<RecipientKey>,
    pub(crate) list: Option<ListName>,
    pub(crate) before: Option<Uuid>,
}

/// Newest first.
pub(crate) async fn page(
    database: &Database,
    filter: &UnsubscribeFilter,
    limit: usize,
) -> Result<Vec<Unsubscribe>, StoreError> {
    let query = sql!(format!("SELECT {COLUMNS} FROM remito_unsubscribes WHERE true"))
        .and("recipient_key = ?", filter.recipient)
        .and("list = ?", filter.list.as_ref())
        .and("id < ?", filter.before)
        .then(sql!("ORDER BY id DESC LIMIT ?", limit));
    database.begin_for(Purpose::Search).await?.all(query, unsubscribe).await
}
