//! Statements that are written once and run on both databases, many rows at a time.

use std::borrow::Cow;
use std::fmt::Write;

use sea_orm::sea_query::ArrayType;
use sea_orm::{DbBackend, Statement, Value};

use super::cell::{Cell, ToCell};

/// SQL with a `?` for each argument. An argument is a value or a whole [`Table`].
pub(super) struct Sql {
    text: Cow<'static, str>,
    arguments: Vec<Argument>,
}

pub(super) enum Argument {
    Value(Cell),
    Table(Table),
}

impl<T: ToCell> From<T> for Argument {
    fn from(value: T) -> Self {
        Self::Value(value.cell())
    }
}

impl From<Table> for Argument {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::store::sql::Sql::new($text, vec![$($crate::store::sql::Argument::from($argument)),*])
    };
}
pub(super) use sql;

/// One row of a [`Table`].
macro_rules! cells {
    ($($value:expr),+ $(,)?) => {
        [$($crate::store::cell::ToCell::cell($value)),+]
    };
}
pub(super) use cells;

/// Rows that stand in a statement as a subquery. The first column is never null.
pub(super) struct Table {
    /// Names, separated by commas.
    columns: &'static str,
    /// A null of each column's kind.
    kinds: Vec<Cell>,
    cells: Vec<Cell>,
}

impl Table {
    /// `None` if there are no rows.
    pub(super) fn new<const N: usize>(
        columns: &'static str,
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Option<Self> {
        let cells: Vec<Cell> = rows.into_iter().flatten().collect();
        let null = |cell: &Cell| match cell {
            Cell::Int(_) => Cell::Int(None),
            Cell::Text(_) => Cell::Text(None),
            Cell::Id(_) => Cell::Id(None),
        };
        Some(Self { columns, kinds: cells.get(..N)?.iter().map(null).collect(), cells })
    }

    /// A single column, for `IN ?`.
    pub(super) fn of<T: ToCell>(values: impl IntoIterator<Item = T>) -> Self {
        Self { columns: "item", kinds: vec![T::NULL], cells: values.into_iter().map(T::cell).collect() }
    }

    /// One array per column, so the text is the same for any number of rows. sea-orm panics at a
    /// null in an array, so a last column has a bit for each of a row's nulls.
    fn write_for_postgres(self, text: &mut String, values: &mut Vec<Value>) {
        let (width, rows) = (self.kinds.len(), self.cells.len() / self.kinds.len());
        let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
        let mut nulls = vec![0i64; rows];
        for (index, cell) in self.cells.into_iter().enumerate() {
            let (null, value) = match cell {
                Cell::Int(number) => (number.is_none(), number.unwrap_or_default().into()),
                Cell::Text(text) => (text.is_none(), text.unwrap_or_default().into()),
                Cell::Id(id) => (id.is_none(), id.unwrap_or_default().into()),
            };
            nulls[index / width] |= i64::from(null) << (index % width);
            columns[index % width].push(value);
        }
        for (index, name) in self.columns.split(',').enumerate() {
            let _ = match index {
                0 => write!(text, "(SELECT {name}"),
                _ => write!(text, ", CASE WHEN nulls & {} = 0 THEN {name} END AS {name}", 1 << index),
            };
        }
        text.push_str(" FROM unnest(");
        for (kind, column) in self.kinds.iter().zip(columns) {
            let kind = match kind {
                Cell::Int(_) => ArrayType::BigInt,
                Cell::Text(_) => ArrayType::String,
                Cell::Id(_) => ArrayType::Uuid,
            };
            values.push(Value::Array(kind, Some(Box::new(column))));
            let _ = write!(text, "${}, ", values.len());
        }
        values.push(nulls.into());
        let _ = write!(text, "${}) AS given({}, nulls))", values.len(), self.columns);
    }

    /// SQLite has no arrays. Padding to a power of two keeps the number of distinct statements
    /// small enough for all of them to stay prepared.
    fn write_for_sqlite(self, text: &mut String, values: &mut Vec<Value>) {
        let width = self.kinds.len();
        let rows = (self.cells.len() / width).next_power_of_two();
        text.push_str("(SELECT ");
        for (index, name) in self.columns.split(',').enumerate() {
            let _ = write!(text, "{}column{} AS {name}", if index == 0 { "" } else { ", " }, index + 1);
        }
        let row = format!("({}?),", "?,".repeat(width - 1));
        let _ = write!(text, " FROM (VALUES {}) WHERE column1 IS NOT NULL)", row.repeat(rows).trim_end_matches(','));
        let padding = std::iter::repeat(Cell::Int(None));
        values.extend(self.cells.into_iter().chain(padding).take(rows * width).map(Value::from));
    }
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Int(number) => number.into(),
            Cell::Text(text) => text.into(),
            Cell::Id(id) => id.into(),
        }
    }
}

impl Sql {
    pub(super) fn new(text: impl Into<Cow<'static, str>>, arguments: Vec<Argument>) -> Self {
        Self { text: text.into(), arguments }
    }

    /// Continues the statement with another piece.
    pub(super) fn then(mut self, more: Self) -> Self {
        let _ = write!(self.text.to_mut(), " {}", more.text);
        self.arguments.extend(more.arguments);
        self
    }

    /// Adds `AND condition`, which has one `?`, if there is a value for it.
    pub(super) fn and(self, condition: &str, value: Option<impl Into<Argument>>) -> Self {
        match value {
            Some(value) => self.then(Self::new(format!("AND {condition}"), vec![value.into()])),
            None => self,
        }
    }

    pub(super) fn into_statement(self, backend: DbBackend) -> Statement {
        let (mut text, mut values) = (String::with_capacity(self.text.len() + 64), Vec::new());
        let mut arguments = self.arguments.into_iter();
        for piece in self.text.split('?') {
            text.push_str(piece);
            match (arguments.next(), backend) {
                (Some(Argument::Table(table)), DbBackend::Postgres) => table.write_for_postgres(&mut text, &mut values),
                (Some(Argument::Table(table)), _) => table.write_for_sqlite(&mut text, &mut values),
                (Some(Argument::Value(cell)), DbBackend::Postgres) => {
                    values.push(cell.into());
                    let _ = write!(text, "${}", values.len());
                }
                (Some(Argument::Value(cell)), _) => {
                    values.push(cell.into());
                    text.push('?');
                }
                (None, _) => {}
            }
        }
        Statement::from_sql_and_values(backend, text, values)
    }
}
