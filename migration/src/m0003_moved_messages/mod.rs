//! Moves the first release's messages into the new tables, and then drops the old ones.
//!
//! Each step copies some messages and deletes their old rows in one transaction, so the old tables are the
//! record of what is left. Values are copied as they are: one that was damaged is set aside when it is next read.

mod content;

use std::collections::BTreeMap;

use phonenumber::metadata::DATABASE;
use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::prelude::Uuid;
use sea_orm_migration::sea_orm::{ConnectionTrait, DbBackend, Statement};

const NAME: &str = "m0003_moved_messages";
const MOST_MESSAGES: usize = 500;
/// The content of one step, beyond its last message.
const MOST_BYTES: i64 = 4 * 1024 * 1024;
const HAS_ATTACHMENTS: &str = r#"content LIKE '%"attachments":[%'"#;

pub(crate) struct Migration;

impl MigrationName for Migration {
    fn name(&self) -> &str {
        NAME
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    /// It moves whatever is left, for a caller that made no [`Move`] of its own.
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let mut rest = Move::default();
        while rest.step(manager.get_connection()).await?.is_some() {}
        let drop = "DROP TABLE remito_old_states; DROP TABLE remito_old_messages";
        // They are empty, so a view that someone made on them is no reason to stop.
        let unless_in_use =
            format!("DO $$ BEGIN {drop}; EXCEPTION WHEN dependent_objects_still_exist THEN NULL; END $$");
        crate::run(manager, if manager.get_database_backend() == DbBackend::Postgres { &unless_in_use } else { drop })
            .await
    }
}

/// The move of the messages, a step at a time. Any number of them may take turns, and a new one carries on
/// from where any other was cut off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Move {
    /// It saves stepping over deleted rows.
    after: Option<Uuid>,
    done: bool,
}

impl Move {
    /// The migration that it prepares. It can be made once all before that have been applied.
    pub const BEFORE: &str = NAME;

    /// How many messages have yet to move.
    pub async fn remaining(database: &impl ConnectionTrait) -> Result<u64, DbErr> {
        let count = database.query_one_raw(statement(database, "SELECT count(*) FROM remito_old_messages", [])).await?;
        Ok(count.map(|row| row.try_get_by_index::<i64>(0)).transpose()?.unwrap_or(0).unsigned_abs())
    }

    /// Moves the next messages in the caller's transaction, and returns how many. `None` once all have moved.
    pub async fn step(&mut self, tx: &impl ConnectionTrait) -> Result<Option<u64>, DbErr> {
        if self.done {
            return Ok(None);
        }
        let postgres = tx.get_database_backend() == DbBackend::Postgres;
        let literal = |id: Uuid| if postgres { format!("'{id}'") } else { format!("x'{}'", id.simple()) };
        let after = self.after.map_or("IS NOT NULL".to_owned(), |id| format!("> {}", literal(id)));
        let next = format!(
            "SELECT id, CAST(octet_length(content) AS bigint), CASE WHEN channel <> 'email' THEN recipient END \
             FROM remito_old_messages WHERE id {after} ORDER BY id LIMIT {MOST_MESSAGES}"
        );
        let (mut last, mut bytes, mut by_country) = (None, 0, BTreeMap::<_, Vec<_>>::new());
        for row in tx.query_all_raw(statement(tx, &next, [])).await? {
            if let (Ok(id), true) = (row.try_get_by_index::<Uuid>(0), bytes < MOST_BYTES) {
                (last, bytes) = (Some(id), bytes + row.try_get_by_index::<i64>(1).unwrap_or(0));
                if let Some(country) = row.try_get_by_index::<String>(2).ok().and_then(|number| country_of(&number)) {
                    by_country.entry(country).or_default().push(literal(id));
                }
            }
        }
        for (country, ids) in by_country {
            let update = format!("UPDATE remito_old_states SET country = '{country}' WHERE id IN ({})", ids.join(", "));
            tx.execute_unprepared(&update).await?;
        }
        // The last step has no upper end, so it also takes any row that lacks its message.
        let until = last.map_or("IS NOT NULL".to_owned(), |id| format!("<= {}", literal(id)));
        let range = |id: &str| format!("{id} {after} AND {id} {until}");
        content::move_with_attachments(tx, &format!("{} AND {HAS_ATTACHMENTS}", range("id"))).await?;
        let copy = include_str!("step.sql").replace("{has attachments}", HAS_ATTACHMENTS);
        let copy = copy.replace("{range}", &range("id")).replace("{range of s}", &range("s.id"));
        tx.execute_unprepared(&crate::spelt_for(tx.get_database_backend(), &copy)).await?;
        let moved = tx.execute_unprepared(&format!("DELETE FROM remito_old_messages WHERE {}", range("id"))).await?;
        (self.after, self.done) = (last, last.is_none());
        Ok(Some(moved.rows_affected()))
    }
}

/// `sql` names its values as `$1` onward, which both databases take.
fn statement(database: &impl ConnectionTrait, sql: &str, values: impl IntoIterator<Item = Value>) -> Statement {
    let backend = database.get_database_backend();
    Statement::from_sql_and_values(backend, crate::spelt_for(backend, sql), values)
}

/// Of a number in E.164. Where countries share a calling code and none has the number, it is the main one.
fn country_of(number: &str) -> Option<String> {
    let digits = number.strip_prefix('+')?;
    let regions = (1..=3).find_map(|length| DATABASE.region(&digits.get(..length)?.parse::<u16>().ok()?))?;
    let found = if regions.len() > 1 { phonenumber::parse(None, number).ok() } else { None };
    let region = found.and_then(|found| found.country().id());
    Some(region.as_ref().map_or(*regions.first()?, AsRef::as_ref).to_owned()).filter(|code| code.len() == 2)
}
