//! What messages say. It is read outside any lock, since it can be large.

use std::collections::BTreeMap;

use super::cell::Json;
use super::pools::Purpose;
use super::sql::sql;
use super::transaction::{Row, Tx};
use super::{Store, StoreError, Unit, suppressions};
use crate::domain::cause::Cause;
use crate::domain::content::Content;
use crate::domain::ids::MessageId;
use crate::domain::lifecycle::Input;
use crate::domain::recipient::RecipientKey;
use crate::domain::screening::Suppressed;

/// A message's content, or why there is none: retention or erasure has taken it, or it is unreadable.
pub(crate) type Kept = Result<Content, Cause>;

fn kept(row: &mut Row) -> Kept {
    row.optional::<Json<_>>().map_err(|_| Cause::Unreadable)?.map(|json| json.0).ok_or(Cause::ContentGone)
}

pub(super) async fn content_of(tx: &Tx, id: MessageId) -> Result<Kept, StoreError> {
    let found = tx.first(sql!("SELECT content FROM remito_messages WHERE id = ?", id), |row| Ok(kept(row))).await?;
    Ok(found.unwrap_or(Err(Cause::ContentGone)))
}

impl Store {
    pub(crate) async fn content(&self, id: MessageId) -> Result<Kept, StoreError> {
        content_of(&self.read().await?, id).await
    }

    /// The content of messages that are about to leave, and what the list says of their copies.
    pub(crate) async fn contents(
        &self,
        ids: &[MessageId],
    ) -> Result<(BTreeMap<MessageId, Kept>, Suppressed), StoreError> {
        let tx = self.read_for(Purpose::Work).await?;
        let query = "SELECT id, content FROM remito_messages WHERE id IN ?";
        let contents: BTreeMap<_, _> =
            tx.all_among(query, ids, |row| Ok((row.get()?, kept(row)))).await?.into_iter().collect();
        let copies = contents.values().flatten().flat_map(Content::copies).map(RecipientKey::of_mailbox);
        let suppressed = suppressions::among(&tx, copies.collect()).await?;
        Ok((contents, suppressed))
    }
}

impl Unit<'_> {
    /// Ends an attempt that found nothing to send.
    pub(crate) async fn give_up_unsendable(
        &mut self,
        id: MessageId,
        attempt: u32,
        cause: Cause,
    ) -> Result<(), StoreError> {
        self.lock([id]).await?;
        let closed = self.apply(id, Input::Unsendable { attempt, cause });
        if closed.is_ok_and(|message| message.cause == Some(Cause::Unreadable)) {
            self.keep_content(id).await?;
        }
        Ok(())
    }
}
