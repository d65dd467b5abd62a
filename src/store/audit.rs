//! Who did what, when and from where: writing and listing the audit trail. [`super::audit_chain`] chains it.

use std::sync::LazyLock;

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::db::cell::stored_as;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{Sql, cells, sql};
use super::db::transaction::Tx;
use super::db::writes::Writes;
use super::db::{Database, StoreError};
use crate::domain::access::Caller;
use crate::domain::access::origin::{Origin, Peer};
use crate::domain::ids::{Actor, AuditId, MessageId};
use crate::domain::message::recipient::RecipientKey;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::words;

words! {
    /// Something that a person or an application did.
    pub(crate) enum Action {
        ContentRead = "content_read",
        ReplyRead = "reply_read",
        MessageCancelled = "message_cancelled",
        MessageResent = "message_resent",
        MessageExported = "message_exported",
        DeadLettersExported = "dead_letters_exported",
        SuppressionsExported = "suppressions_exported",
        AuditExported = "audit_exported",
        Reconciled = "reconciled",
        SignedIn = "signed_in",
        SignedOut = "signed_out",
        KeyCreated = "key_created",
        KeyRevoked = "key_revoked",
        KeyRotated = "key_rotated",
        ProviderPaused = "provider_paused",
        ProviderResumed = "provider_resumed",
        SuppressionAdded = "suppression_added",
        SuppressionNoted = "suppression_noted",
        SuppressionLifted = "suppression_lifted",
        ListLeft = "list_left",
        ListRejoined = "list_rejoined",
        ReplayStarted = "replay_started",
        ReplayStopped = "replay_stopped",
        AfterRestoreStarted = "after_restore_started",
        AfterRestoreFinished = "after_restore_finished",
        RecipientErased = "recipient_erased",
        CallbacksRetried = "callbacks_retried",
        ContentEncrypted = "content_encrypted",
        EncryptionKeyForgotten = "encryption_key_forgotten",
    }
}

stored_as!(words: Action);

impl Action {
    /// Whether it is part of an ordinary day's work, and so no news to whoever is on call.
    fn is_routine(self) -> bool {
        use Action::*;
        matches!(self, ContentRead | ReplyRead | MessageCancelled | MessageResent | SignedIn | SignedOut)
    }
}

/// Who did something, and from where.
#[derive(Clone, Debug)]
pub(crate) struct Who {
    pub(crate) actor: Actor,
    origin: Origin,
}

impl From<&Caller> for Who {
    fn from(caller: &Caller) -> Self {
        Self { actor: caller.actor(), origin: caller.origin }
    }
}

impl From<&Actor> for Who {
    fn from(actor: &Actor) -> Self {
        Self { actor: actor.clone(), origin: Origin::Inside }
    }
}

/// As `ana@host`. It is the account's own word, and whoever runs a command could change the database too.
static ACCOUNT: LazyLock<String> = LazyLock::new(|| {
    let user = ["SUDO_USER", "USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let host = hostname::get().unwrap_or_default().to_string_lossy().into_owned();
    user.map_or_else(|| host.clone(), |user| format!("{user}@{host}"))
});

impl Who {
    /// The way in, the address, and the address that a proxy gave.
    fn origin_cells(&self) -> [Option<String>; 3] {
        let over_http = |via: &str, Peer { address, forwarded_for }| {
            [Some(via.to_owned()), address.map(|it| it.to_string()), forwarded_for.map(|it| it.to_string())]
        };
        match self.origin {
            Origin::Inside => [None, None, None],
            Origin::Api(peer) => over_http("api", peer),
            Origin::Console(peer) => over_http("console", peer),
            Origin::CommandLine => [Some("cli".to_owned()), Some(ACCOUNT.clone()), None],
        }
    }
}

/// An entry to be written.
#[derive(Clone, Debug)]
pub(crate) struct NewEntry {
    by: Who,
    action: Action,
    pub(crate) subject: Option<String>,
    /// Given when `subject` names a person, so that erasure can find it.
    recipient: Option<RecipientKey>,
    message: Option<MessageId>,
}

impl NewEntry {
    pub(crate) fn new(by: impl Into<Who>, action: Action, message: Option<MessageId>) -> Self {
        Self { by: by.into(), action, subject: None, recipient: None, message }
    }

    pub(crate) fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }
}

/// It takes no lock that another entry needs.
pub(super) fn write(writes: &mut Writes, tx: &Tx, entries: impl IntoIterator<Item = NewEntry>) {
    let row = |NewEntry { by, action, subject, recipient, message }| {
        let (id, [via, address, forwarded_for]) = (tx.new_id(), by.origin_cells());
        cells![
            id,
            MessageId(id).created_at(),
            by.actor,
            action,
            subject,
            recipient,
            message,
            via,
            address,
            forwarded_for
        ]
    };
    let columns = "id, at, actor, action, subject, recipient_key, message_id, via, address, forwarded_for";
    writes.insert("remito_audit_trail", columns, entries.into_iter().map(row));
}

pub(crate) async fn add_all(tx: &Tx, entries: Vec<NewEntry>) -> Result<(), StoreError> {
    let mut writes = Writes::default();
    write(&mut writes, tx, entries);
    writes.apply(tx).await
}

/// `recipient` is given when `subject` is an address, so that erasure can find it.
pub(crate) async fn add(
    tx: &Tx,
    by: impl Into<Who>,
    action: Action,
    subject: &str,
    recipient: Option<RecipientKey>,
) -> Result<(), StoreError> {
    add_all(tx, vec![NewEntry { recipient, ..NewEntry::new(by, action, None).about(subject) }]).await
}

/// An entry for each of these recipients. One that has been erased is `None`.
pub(crate) async fn add_for_each(
    tx: &Tx,
    by: &Caller,
    action: Action,
    recipients: Vec<Option<(String, RecipientKey)>>,
) -> Result<(), StoreError> {
    let entry = |recipient: Option<(String, RecipientKey)>| {
        let (subject, recipient) = recipient.unzip();
        NewEntry { subject, recipient, ..NewEntry::new(by, action, None) }
    };
    add_all(tx, recipients.into_iter().map(entry).collect()).await
}

/// One action on record.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct AuditEntry {
    pub(crate) id: AuditId,
    pub(crate) at: Timestamp,
    pub(crate) actor: Actor,
    pub(crate) action: Action,
    /// The key, provider, recipient, reply or replay acted on. Null once a recipient is erased.
    pub(crate) subject: Option<String>,
    /// The message acted on or read.
    pub(crate) message_id: Option<MessageId>,
    /// `api`, `console` or `cli`. Null for what a recipient did, and for entries of the first release.
    pub(crate) via: Option<String>,
    /// The client's IP address, or a command's account and host.
    pub(crate) address: Option<String>,
    /// The last address in the request's `X-Forwarded-For`.
    pub(crate) forwarded_for: Option<String>,
    /// Its place in the chain. Null for about a second after it is written.
    pub(crate) position: Option<u64>,
    /// The chain's hash up to this entry.
    pub(crate) hash: Option<String>,
}

/// Which entries to list. Everything given must match.
#[derive(Clone, Debug, Default)]
pub(crate) struct AuditFilter {
    pub(crate) message: Option<MessageId>,
    pub(crate) actor: Option<String>,
    pub(crate) action: Option<Action>,
    pub(crate) since: Option<Timestamp>,
    /// The first instant that is left out.
    pub(crate) until: Option<Timestamp>,
    pub(crate) before: Option<AuditId>,
}

impl AuditFilter {
    /// It walks the index of the narrowest thing asked.
    fn select(&self, limit: usize) -> Sql {
        let bound = |time: Timestamp| MessageId::before_all_at(time).0;
        let from = self.since.map_or(Uuid::nil(), bound);
        let to = self.until.map_or(Uuid::max(), bound).min(self.before.map_or(Uuid::max(), |id| id.0));
        // The row comparisons keep the planner on that index, which it would leave for the primary key.
        let along = |column: &str, value: Sql| {
            sql!(format!("AND {column} IS NOT NULL AND ({column}, id) >= ("))
                .then(value.clone())
                .then(sql!(format!(", ?) AND ({column}, id) < ("), from))
                .then(value)
                .then(sql!(format!(", ?) ORDER BY {column} DESC, id DESC LIMIT ?"), to, limit))
        };
        sql!(format!("SELECT {READ} FROM remito_audit_trail WHERE true"))
            .and("actor || '' = ?", self.actor.as_ref())
            .and("action || '' = ?", self.action)
            .then(match (self.message, &self.actor, self.action) {
                (Some(message), ..) => along("message_id", sql!("?", message)),
                (_, _, Some(action)) if self.actor.is_none() || !action.is_routine() => {
                    along("action", sql!("?", action))
                }
                (_, Some(actor), _) => along("actor", sql!("?", actor)),
                _ => sql!("AND id >= ? AND id < ? ORDER BY id DESC LIMIT ?", from, to, limit),
            })
    }
}

const READ: &str = "id, at, actor, action, subject, message_id, via, address, forwarded_for, position, hash";

fn entry(row: &mut Row) -> Result<AuditEntry, StoreError> {
    Ok(AuditEntry {
        id: row.get()?,
        at: row.get()?,
        actor: row.get()?,
        action: row.get()?,
        subject: row.or_none(),
        message_id: row.or_none(),
        via: row.or_none(),
        address: row.or_none(),
        forwarded_for: row.or_none(),
        position: row.or_none(),
        hash: row.or_none(),
    })
}

/// Newest first, with where the next page starts. An entry that cannot be read is left out, and ends no page early.
pub(crate) async fn page(
    database: &Database,
    filter: &AuditFilter,
    limit: usize,
) -> Result<(Vec<AuditEntry>, Option<AuditId>), StoreError> {
    let tx = database.begin_for(Purpose::Search).await?;
    let mut rows = tx.all(filter.select(limit + 1), |row| Ok(entry(row).ok())).await?;
    let more = rows.len() > limit;
    rows.truncate(limit);
    let entries: Vec<_> = rows.into_iter().flatten().collect();
    let next = entries.last().map(|last| last.id).filter(|_| more);
    Ok((entries, next))
}

/// The newest entries that are not routine.
pub(crate) async fn notable(database: &Database, limit: usize) -> Result<Vec<AuditEntry>, StoreError> {
    let of_kind = |action: &Action| {
        let filter = AuditFilter { action: Some(*action), ..AuditFilter::default() };
        sql!("SELECT * FROM (").then(filter.select(limit)).then(sql!(") AS own"))
    };
    let kinds = Action::ALL.iter().filter(|action| !action.is_routine()).map(of_kind);
    let query = Sql::joined(kinds, "UNION ALL").then(sql!("ORDER BY id DESC LIMIT ?", limit));
    database.read().await?.readable(query, entry).await
}

/// The newest entries that name this person.
pub(crate) async fn about(database: &Database, key: RecipientKey, limit: usize) -> Result<Vec<AuditEntry>, StoreError> {
    // Sorted by an expression, so that no plan walks the whole trail to get the order.
    let query =
        format!("SELECT {READ} FROM remito_audit_trail WHERE recipient_key = ? ORDER BY at + 0 DESC, id DESC LIMIT ?");
    database.read().await?.readable(sql!(query, key, limit), entry).await
}
