//! The library's way in: a row in the application's own transaction.

use sea_orm::{ConnectionTrait, DbErr};

use crate::domain::message::checks;
use crate::domain::message::submission::{FieldError, NewMessage, numbers};
use crate::store::pending::{self, NewRow};

/// Why nothing was written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnqueueError {
    /// The message is malformed. The transaction is untouched and can go on.
    #[error(transparent)]
    Malformed(#[from] FieldError),
    /// The insert failed.
    #[error(transparent)]
    Database(#[from] DbErr),
}

/// Saves a message with the rest of your transaction: it is sent if, and only if, that commits.
///
/// The database must be the one that the service runs on. The message's source is `sql`. An
/// undeliverable recipient is no error here: it becomes a dead letter that support can find.
///
/// ```no_run
/// use remito::{Channel, NewMessage};
/// use sea_orm::TransactionTrait;
///
/// # async fn book(database: sea_orm::DatabaseConnection) -> Result<(), remito::EnqueueError> {
/// let transaction = database.begin().await?;
/// // ... save the booking ...
/// let notice = NewMessage::text(Channel::Whatsapp, "+525500000101", "Court 2 is yours at 18:00");
/// remito::enqueue(&transaction, notice).await?;
/// transaction.commit().await?;
/// # Ok(())
/// # }
/// ```
pub async fn enqueue(transaction: &impl ConnectionTrait, message: NewMessage) -> Result<(), EnqueueError> {
    let message = checks::well_formed(message)?;
    if !message.fallback.is_empty() {
        message.clone().take_steps(|step, _| checks::well_formed(step))?;
    }
    let extra = serde_json::to_string(&message).and_then(|json| numbers::parse(&json));
    let mut extra = extra.map_err(|error| FieldError::new("body", error))?;
    if let Some(fields) = extra.as_object_mut() {
        fields.retain(|name, _| !["channel", "to", "external_id", "replace"].contains(&name.as_str()));
    }
    let row = NewRow {
        action: if message.replace { "replace" } else { "send" },
        channel: Some(message.channel.as_str()),
        recipient: Some(&message.to),
        external_id: message.external_id.as_deref(),
        extra: Some(numbers::to_json(&extra)),
    };
    Ok(pending::insert(transaction, row).await?)
}

/// Cancels, if your transaction commits, the enqueued messages with this external ID that are
/// still waiting.
pub async fn withdraw(transaction: &impl ConnectionTrait, external_id: &str) -> Result<(), EnqueueError> {
    let external_id = Some(checks::required_line("external_id", external_id)?);
    let row = NewRow { action: "cancel", channel: None, recipient: None, external_id, extra: None };
    Ok(pending::insert(transaction, row).await?)
}
