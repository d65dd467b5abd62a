//! Statements that are written once and run on both databases, many rows at a time.

use std::borrow::Cow;
use std::fmt::Write;

use sea_orm::{DbBackend, Statement, Value};
use uuid::Uuid;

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

/// An argument as the driver takes it.
pub(super) enum Bound {
    Value(Cell),
    Array(Column),
}

/// One column of a [`Table`].
pub(super) enum Column {
    Int(Vec<Option<i64>>),
    Text(Vec<Option<String>>),
    Id(Vec<Option<Uuid>>),
}

impl Column {
    fn like(kind: &Cell, rows: usize) -> Self {
        match kind {
            Cell::Int(_) => Self::Int(Vec::with_capacity(rows)),
            Cell::Text(_) => Self::Text(Vec::with_capacity(rows)),
            Cell::Id(_) => Self::Id(Vec::with_capacity(rows)),
        }
    }

    /// Every row is made by the same code, so a cell is always of its column's kind.
    fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Int(numbers), Cell::Int(number)) => numbers.push(number),
            (Self::Text(texts), Cell::Text(text)) => texts.push(text),
            (Self::Id(ids), Cell::Id(id)) => ids.push(id),
            _ => {}
        }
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

    /// One array per column, so the text is the same for any number of rows.
    fn write_for_postgres(self, text: &mut String, values: &mut Vec<Bound>) {
        let (width, rows) = (self.kinds.len(), self.cells.len() / self.kinds.len());
        let mut columns: Vec<_> = self.kinds.iter().map(|kind| Column::like(kind, rows)).collect();
        for (index, cell) in self.cells.into_iter().enumerate() {
            columns[index % width].push(cell);
        }
        text.push_str("(SELECT * FROM unnest(");
        for (index, column) in columns.into_iter().enumerate() {
            values.push(Bound::Array(column));
            let _ = write!(text, "{}${}", if index == 0 { "" } else { ", " }, values.len());
        }
        let _ = write!(text, ") AS given({}))", self.columns);
    }

    /// SQLite has no arrays. Padding to a power of two keeps the number of distinct statements
    /// small enough for all of them to stay prepared.
    fn write_for_sqlite(self, text: &mut String, values: &mut Vec<Bound>) {
        let width = self.kinds.len();
        let rows = (self.cells.len() / width).next_power_of_two();
        text.push_str("(SELECT ");
        for (index, name) in self.columns.split(',').enumerate() {
            let _ = write!(text, "{}column{} AS {name}", if index == 0 { "" } else { ", " }, index + 1);
        }
        let row = format!("({}?),", "?,".repeat(width - 1));
        let _ = write!(text, " FROM (VALUES {}) WHERE column1 IS NOT NULL)", row.repeat(rows).trim_end_matches(','));
        let padding = std::iter::repeat(Cell::Int(None));
        values.extend(self.cells.into_iter().chain(padding).take(rows * width).map(Bound::Value));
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

    pub(super) fn render(self, for_postgres: bool) -> (String, Vec<Bound>) {
        let (mut text, mut values) = (String::with_capacity(self.text.len() + 64), Vec::new());
        let mut arguments = self.arguments.into_iter();
        for piece in self.text.split('?') {
            text.push_str(piece);
            match (arguments.next(), for_postgres) {
                (Some(Argument::Table(table)), true) => table.write_for_postgres(&mut text, &mut values),
                (Some(Argument::Table(table)), false) => table.write_for_sqlite(&mut text, &mut values),
                (Some(Argument::Value(cell)), true) => {
                    values.push(Bound::Value(cell));
                    let _ = write!(text, "${}", values.len());
                }
                (Some(Argument::Value(cell)), false) => {
                    values.push(Bound::Value(cell));
                    text.push('?');
                }
                (None, _) => {}
            }
        }
        (text, values)
    }

    /// For an application's own connection. It must hold no [`Table`].
    pub(super) fn into_statement(self, backend: DbBackend) -> Statement {
        let (text, values) = self.render(backend == DbBackend::Postgres);
        let plain = |value| if let Bound::Value(cell) = value { Some(Value::from(cell)) } else { None };
        Statement::from_sql_and_values(backend, text, values.into_iter().filter_map(plain))
    }
}
