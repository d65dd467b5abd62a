//! Gives the rows that the first release stored the keys that their recipients have now.
//!
//! It is no migration, since a key is the domain's to work out. Few keys change: those of a number with its trunk
//! prefix, or of an address with an invisible character.

use uuid::Uuid;

use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::sql;
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::message::recipient::RecipientKey;

const READ_AT_ONCE: usize = 2000;
const CHANGED_AT_ONCE: usize = 100;
const MESSAGES: &str = "remito_messages";

/// Does what is left, in steps that can be cut off. Any number of processes may take turns.
pub(super) async fn finish(database: &Database) -> Result<(), StoreError> {
    let left = database.begin_for(Purpose::Work).await?.all(sql!("SELECT name FROM remito_rekeying"), Row::get).await?;
    for table in left.iter().map(String::as_str) {
        while step(database.begin_for(Purpose::Write).await?, table).await? {}
    }
    Ok(())
}

/// False once the table is done.
async fn step(tx: Tx, table: &str) -> Result<bool, StoreError> {
    let take_turn = sql!("UPDATE remito_rekeying SET name = name WHERE name = ? RETURNING done_through", table);
    let Some(after) = tx.first(take_turn, |row| Ok(row.or(Uuid::nil()))).await? else { return Ok(false) };
    let next = match table {
        MESSAGES => "SELECT id, recipient, recipient_key FROM remito_messages WHERE id > ? ORDER BY id LIMIT ?",
        _ => {
            "SELECT recipient_key, max(recipient), recipient_key FROM remito_suppressions WHERE recipient_key > ? \
             GROUP BY recipient_key ORDER BY recipient_key LIMIT ?"
        }
    };
    let read = |row: &mut Row| Ok((row.or_none::<Uuid>(), row.or_none::<String>().zip(row.or_none::<RecipientKey>())));
    let (mut through, mut changed) = (None, 0);
    for (place, stored) in tx.all(sql!(next, after, READ_AT_ONCE), read).await? {
        let Some(place) = place.filter(|_| changed < CHANGED_AT_ONCE) else { continue };
        through = Some(place);
        let keys = stored.map(|(recipient, old)| (old, RecipientKey::of_text(&recipient)));
        let Some((old, new)) = keys.filter(|(old, new)| old != new) else { continue };
        match table {
            MESSAGES => rekey_message(&tx, place, old, new).await?,
            _ => rekey_suppressions(&tx, old, new).await?,
        }
        changed += 1;
    }
    tx.run(match through {
        Some(through) => sql!("UPDATE remito_rekeying SET done_through = ? WHERE name = ?", through, table),
        None => sql!("DELETE FROM remito_rekeying WHERE name = ?", table),
    })
    .await?;
    tx.commit().await.map(|()| through.is_some())
}

async fn rekey_message(tx: &Tx, id: Uuid, old: RecipientKey, new: RecipientKey) -> Result<(), StoreError> {
    tx.run(sql!("UPDATE remito_messages SET recipient_key = ? WHERE id = ? AND recipient_key = ?", new, id, old))
        .await?;
    for table in ["remito_open", "remito_history"] {
        let update =
            format!("UPDATE {table} SET progress = replace(progress, ?, ?), version = version + 1 WHERE id = ?");
        tx.run(sql!(update, old.0.to_string(), new.0.to_string(), id)).await?;
    }
    Ok(())
}

/// Where both spellings were suppressed on a channel, one entry is kept: one that is not a bounce, if there is any.
async fn rekey_suppressions(tx: &Tx, old: RecipientKey, new: RecipientKey) -> Result<(), StoreError> {
    const SAME_CHANNEL: &str = "channel IN (SELECT channel FROM remito_suppressions WHERE recipient_key = ?)";
    let delete = format!("DELETE FROM remito_suppressions WHERE recipient_key = ? AND {SAME_CHANNEL}");
    tx.run(sql!(format!("{delete} AND cause = 'hard_bounce'"), new, old)).await?;
    tx.run(sql!(delete, old, new)).await?;
    for table in ["remito_suppressions", "remito_audit_trail"] {
        tx.run(sql!(format!("UPDATE {table} SET recipient_key = ? WHERE recipient_key = ?"), new, old)).await?;
    }
    Ok(())
}
