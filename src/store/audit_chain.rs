//! Adding audit entries to the chain, checking it, and removing its oldest entries.
//!
//! Entries are written with no hash, so that no request waits for another's. They are chained a moment later.

use uuid::Uuid;

use super::db::advisory::AdvisoryLock;
use super::db::pools::Purpose;
use super::db::row::Row;
use super::db::sql::{cells, sql};
use super::db::transaction::Tx;
use super::db::{Database, StoreError};
use crate::domain::access::audit_chain::{ChainFault, ChainLink, EntryFields, Verification};
use crate::domain::time::Timestamp;

const AT_ONCE: usize = 1000;
const FACTS: &str = "id, at, actor, action, message_id, via, address, forwarded_for, subject, subject_hash, salt";
const HEAD: &str = "head";
const START: &str = "start";

/// A value that cannot be read counts as a null, and so as altered.
fn facts(row: &mut Row) -> (Option<Uuid>, EntryFields) {
    let (id, at) = (row.or_none::<Uuid>(), row.or_none::<i64>().map(|at| at.to_string()));
    let (actor, action, message) = (row.or_none(), row.or_none(), row.or_none::<Uuid>().map(String::from));
    let fixed = [id.map(String::from), at, actor, action, message, row.or_none(), row.or_none(), row.or_none()];
    (id, EntryFields { fixed, subject: row.or_none(), subject_hash: row.or_none(), salt: row.or_none() })
}

fn link(row: &mut Row) -> Result<ChainLink, StoreError> {
    Ok(ChainLink { position: row.or(0), hash: row.or(String::new()) })
}

async fn end(tx: &Tx, name: &str) -> Result<ChainLink, StoreError> {
    let query = sql!("SELECT position, hash FROM remito_audit_chain WHERE name = ?", name);
    Ok(tx.first(query, link).await?.unwrap_or_default())
}

async fn set_end(tx: &Tx, name: &str, link: &ChainLink) -> Result<(), StoreError> {
    let upsert = "INSERT INTO remito_audit_chain (name, position, hash) VALUES (?, ?, ?) \
        ON CONFLICT (name) DO UPDATE SET position = excluded.position, hash = excluded.hash";
    tx.run(sql!(upsert, name, link.position, &link.hash)).await.map(drop)
}

/// Chains some of the entries that wait. Returns the new head, if there were any, and whether more may wait.
pub(crate) async fn extend(database: &Database) -> Result<Option<(ChainLink, bool)>, StoreError> {
    const WAITING: &str = "FROM remito_audit_trail WHERE position IS NULL ORDER BY id LIMIT ?";
    let any = sql!(format!("SELECT 1 {WAITING}"), 1usize);
    if database.begin_for(Purpose::Work).await?.first(any, |_| Ok(())).await?.is_none() {
        return Ok(None);
    }
    let tx = database.begin_for(Purpose::Write).await?;
    tx.exclude_others(AdvisoryLock::AuditChain).await?;
    // Locked, so that no erasure comes between the reading of a subject and the writing of its salt.
    let query = tx.locking_free_rows(sql!(format!("SELECT {FACTS}, recipient_key {WAITING}"), AT_ONCE));
    let waiting = tx.all(query, |row| Ok((facts(row), row.or_none::<Uuid>().is_some()))).await?;
    let (mut head, mut chained) = (head(&tx).await?, Vec::new());
    for ((id, mut facts), names_a_person) in waiting {
        let Some(id) = id else { continue };
        (facts.subject_hash, facts.salt) = (None, None);
        if names_a_person {
            facts.make_erasable(Uuid::new_v4().simple().to_string());
        }
        head = head.followed_by(&facts);
        chained.push(cells![id, head.position, &head.hash, facts.subject_hash, facts.salt]);
    }
    let count = chained.len();
    if count == 0 {
        return Ok(None);
    }
    let update = "UPDATE remito_audit_trail SET position = given.place, hash = given.hash, \
        subject_hash = given.subject_hash, salt = given.salt FROM ? AS given WHERE remito_audit_trail.id = given.id";
    tx.run_over(update, "id, place, hash, subject_hash, salt", chained).await?;
    set_end(&tx, HEAD, &head).await?;
    tx.commit().await.map(|()| Some((head, count == AT_ONCE)))
}

/// If its record was tampered with, the last entry stands for it, so that the chain can go on.
async fn head(tx: &Tx) -> Result<ChainLink, StoreError> {
    let last =
        "SELECT position, hash FROM remito_audit_trail WHERE position IS NOT NULL ORDER BY position DESC LIMIT 1";
    let (recorded, last) = (end(tx, HEAD).await?, tx.first(sql!(last), link).await?);
    Ok(last.filter(|last| last.position > recorded.position).unwrap_or(recorded))
}

/// Reads the whole chain, a page at a time.
pub(crate) async fn verify(database: &Database, known: Option<ChainLink>) -> Result<Verification, StoreError> {
    let tx = database.begin_for(Purpose::Search).await?;
    let mut check = Verification::new(end(&tx, START).await?, known);
    let first =
        sql!("SELECT position, at FROM remito_audit_trail WHERE position IS NOT NULL ORDER BY position LIMIT 1");
    if let Some((position, at)) = tx.first(first, |row| Ok((row.or(0i64), row.or_none()))).await? {
        check.starts_at = at;
        if !u64::try_from(position).is_ok_and(|position| position > check.expired) {
            check.note(ChainFault::Added { position });
        }
    }
    drop(tx);
    loop {
        let tx = database.begin_for(Purpose::Search).await?;
        check.skip_to(end(&tx, START).await?);
        let query = format!(
            "SELECT position, hash, {FACTS} FROM remito_audit_trail WHERE position > ? ORDER BY position LIMIT ?"
        );
        let after = check.head.position;
        let page = tx.all(sql!(query, after, AT_ONCE), |row| Ok((link(row)?, facts(row).1))).await?;
        let is_last = page.len() < AT_ONCE;
        page.into_iter().for_each(|(link, facts)| check.check(link, &facts));
        if is_last || check.head.position <= after {
            return Ok(check.finish(&end(&tx, HEAD).await?));
        }
    }
}

/// Removes up to `limit` entries from the start of the chain, as far as they are older than `before`. Returns how many.
pub(crate) async fn forget_old(tx: &Tx, before: Timestamp, limit: usize) -> Result<usize, StoreError> {
    tx.exclude_others(AdvisoryLock::AuditChain).await?;
    let query =
        "SELECT position, hash, at FROM remito_audit_trail WHERE position IS NOT NULL ORDER BY position LIMIT ?";
    let mut first = tx.all(sql!(query, limit), |row| Ok((link(row)?, row.or(Timestamp::LATEST)))).await?;
    first.truncate(first.iter().take_while(|(_, at)| *at < before).count());
    if let Some((last, _)) = first.last() {
        tx.run(sql!("DELETE FROM remito_audit_trail WHERE position <= ?", last.position)).await?;
        set_end(tx, START, last).await?;
    }
    Ok(first.len())
}
