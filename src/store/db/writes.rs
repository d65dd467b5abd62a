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

    /// `text` has `rows` as its one argument and [`CHECKED`] in its `WHERE`, and returns nothing.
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
        let failed = if tx.is_postgres() { self.in_one_statement(tx).await? } else { self.in_turn(tx).await? };
        match failed {
            None | Some(0) => Ok(()),
            Some(bits) => Err(StoreError::Outdated(bits as u8)),
        }
    }

    /// Returns the bits of the checks that failed.
    async fn in_one_statement(self, tx: &Tx) -> Result<Option<u16>, StoreError> {
        let mut whole = sql!("WITH checked AS MATERIALIZED (SELECT CAST(0");
        for (bit, fails) in self.checks {
            whole = whole.then(sql!("+ CASE WHEN")).then(fails).then(sql!(format!("THEN {bit} ELSE 0 END")));
        }
        whole = whole.then(sql!("AS bigint) AS failed)"));
        for (place, (text, table)) in self.statements.into_iter().enumerate() {
            let text = text.replace(CHECKED, "(SELECT failed FROM checked) = 0");
            whole = whole.then(sql!(format!(", write{place} AS ({text})"), table));
        }
        tx.value(whole.then(sql!("SELECT failed FROM checked"))).await
    }

    /// Returns the bit of the first check that failed.
    async fn in_turn(self, tx: &Tx) -> Result<Option<u16>, StoreError> {
        let checks = self.checks.into_iter().map(|(bit, fails)| sql!(format!("SELECT {bit} WHERE")).then(fails));
        let pieces = |(text, table): (String, _)| tx.in_pieces(&text.replace(CHECKED, "true"), table);
        let statements = checks.chain(self.statements.into_iter().flat_map(pieces)).collect();
        tx.run_until_rows(statements).await?.next().map(|mut row| row.get()).transpose()
    }
}
