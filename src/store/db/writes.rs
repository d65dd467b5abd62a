//! A unit's writes, and the checks that must pass for any of them to be made.
//!
//! On PostgreSQL they are one statement, and so one round trip. Its parts cannot see each other's rows.

use super::StoreError;
use super::cell::Cell;
use super::sql::{Sql, Table, sql};
use super::transaction::Tx;

/// Where a write's text takes the condition that the checks passed.
pub(in crate::store) const CHECKED: &str = "{checked}";

#[derive(Default)]
pub(in crate::store) struct Writes {
    /// Each is a bit, and the condition under which it fails.
    checks: Vec<(u8, Sql)>,
    statements: Vec<(String, Table)>,
}

impl Writes {
    pub(in crate::store) fn unless(&mut self, bit: u8, fails: Sql) {
        self.checks.push((bit, fails));
    }

    /// `text` has `rows` as its one argument, and [`CHECKED`] in its `WHERE`.
    pub(in crate::store) fn add<const N: usize>(
        &mut self,
        text: impl FnOnce() -> String,
        columns: &'static str,
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) {
        self.statements.extend(Table::new(columns, rows).map(|table| (text(), table)));
    }

    pub(in crate::store) fn insert<const N: usize>(
        &mut self,
        table: &str,
        columns: &'static str,
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) {
        self.add(|| format!("INSERT INTO {table} ({columns}) SELECT * FROM ? AS given WHERE {CHECKED}"), columns, rows);
    }

    /// Fails as [`StoreError::Outdated`], with nothing written, if a check does.
    pub(in crate::store) async fn apply(self, tx: &Tx) -> Result<(), StoreError> {
        if self.checks.is_empty() && self.statements.is_empty() {
            return Ok(());
        }
        let checks = self
            .checks
            .into_iter()
            .map(|(bit, fails)| sql!("CASE WHEN").then(fails).then(sql!(format!("THEN {bit} ELSE 0 END"))));
        let mut failed = 0;
        if tx.is_postgres() {
            let sum = checks.fold(sql!("WITH checked AS MATERIALIZED (SELECT CAST(0"), |sum, check| {
                sum.then(sql!("+")).then(check)
            });
            let mut whole = sum.then(sql!("AS bigint) AS failed)"));
            for (place, (text, table)) in self.statements.into_iter().enumerate() {
                let text = text.replace(CHECKED, "(SELECT failed FROM checked) = 0");
                whole = whole.then(sql!(format!(", write{place} AS ({text})"), table));
            }
            failed = tx.value::<u16>(whole.then(sql!("SELECT failed FROM checked"))).await?.unwrap_or(0);
        } else {
            for check in checks {
                failed += tx.value::<u16>(sql!("SELECT").then(check)).await?.unwrap_or(0);
            }
            for (text, table) in self.statements.into_iter().filter(|_| failed == 0) {
                tx.run_over_table(&text.replace(CHECKED, "true"), table).await?;
            }
        }
        if failed == 0 { Ok(()) } else { Err(StoreError::Outdated(failed as u8)) }
    }
}
