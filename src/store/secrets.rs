//! The keys that Remito makes for itself. They are in the database, so that every instance has the same.

use super::db::pools::Purpose;
use super::db::sql::sql;
use super::db::{Database, StoreError};
use crate::domain::unsubscribe::LinkKey;
use crate::encryption::random;

const LINKS: &str = "unsubscribe_links";

/// Makes the key if there is none yet. Of two instances that do so at once, both get the first one's.
pub(super) async fn link_key(database: &Database) -> Result<LinkKey, StoreError> {
    let fresh = random::<{ LinkKey::BYTES }>()?.to_vec();
    let tx = database.begin_for(Purpose::Write).await?;
    let insert = "INSERT INTO remito_secrets (name, secret) VALUES (?, ?) ON CONFLICT DO NOTHING";
    tx.run(sql!(insert, LINKS, fresh)).await?;
    let secret = tx.value::<Vec<u8>>(sql!("SELECT secret FROM remito_secrets WHERE name = ?", LINKS)).await?;
    tx.commit().await?;
    secret.as_deref().and_then(LinkKey::new).ok_or(StoreError::Unreadable("key for unsubscribe links"))
}
