//! Statements that are written once and run on both databases, many rows at a time.

use std::borrow::Cow;
use std::fmt::Write;

use sea_orm::{DbBackend, Statement, Value};
use uuid::Uuid;

use super::cell::{Cell, ToCell};

/// SQL with a `?` for each argument. An argument is a value or a whole [`Table`].
#[derive(Clone)]
pub(in crate::store) struct Sql {
    text: Cow<'static, str>,
    arguments: Vec<Argument>,
}

#[derive(Clone)]
pub(in crate::store) enum Argument {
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
pub(in crate::store) enum Bound {
    Value(Cell),
    Array(Column),
}

/// One column of a [`Table`].
pub(in crate::store) enum Column {
    Int(Vec<Option<i64>>),
    Text(Vec<Option<String>>),
    Id(Vec<Option<Uuid>>),
    Bytes(Vec<Option<Vec<u8>>>),
}

impl Column {
    fn like(kind: &Cell, rows: usize) -> Self {
        match kind {
            Cell::Int(_) => Self::Int(Vec::with_capacity(rows)),
            Cell::Text(_) => Self::Text(Vec::with_capacity(rows)),
            Cell::Id(_) => Self::Id(Vec::with_capacity(rows)),
            Cell::Bytes(_) => Self::Bytes(Vec::with_capacity(rows)),
        }
    }

    /// Every row is made by the same code, so a cell is always of its column's kind.
    fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Int(numbers), Cell::Int(number)) => numbers.push(number),
            (Self::Text(texts), Cell::Text(text)) => texts.push(text),
            (Self::Id(ids), Cell::Id(id)) => ids.push(id),
            (Self::Bytes(all), Cell::Bytes(bytes)) => all.push(bytes),
            _ => {}
        }
    }
}

macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::store::db::sql::Sql::new($text, vec![$($crate::store::db::sql::Argument::from($argument)),*])
    };
}
pub(in crate::store) use sql;

/// One row of a [`Table`].
macro_rules! cells {
    ($($value:expr),+ $(,)?) => {
        [$($crate::store::db::cell::ToCell::cell($value)),+]
    };
}
pub(in crate::store) use cells;

/// Rows that stand in a statement as a subquery. The first column is never null.
#[derive(Clone)]
pub(in crate::store) struct Table {
    /// Names, separated by commas.
    columns: &'static str,
    /// A null of each column's kind.
    kinds: Vec<Cell>,
    cells: Vec<Cell>,
}

impl Table {
    /// `None` if there are no rows.
    pub(in crate::store) fn new<const N: usize>(
        columns: &'static str,
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Option<Self> {
        let cells: Vec<Cell> = rows.into_iter().flatten().collect();
        let null = |cell: &Cell| match cell {
            Cell::Int(_) => Cell::Int(None),
            Cell::Text(_) => Cell::Text(None),
            Cell::Id(_) => Cell::Id(None),
            Cell::Bytes(_) => Cell::Bytes(None),
        };
        Some(Self { columns, kinds: cells.get(..N)?.iter().map(null).collect(), cells })
    }

    /// A single column, for `IN ?`.
    pub(in crate::store) fn of<T: ToCell>(values: impl IntoIterator<Item = T>) -> Self {
        Self { columns: "item", kinds: vec![T::NULL], cells: values.into_iter().map(T::cell).collect() }
    }

    /// In tables of up to `rows` rows each.
    pub(super) fn pieces(self, rows: usize) -> impl Iterator<Item = Self> {
        let Self { columns, kinds, cells } = self;
        let mut cells = cells.into_iter();
        std::iter::from_fn(move || {
            let cells: Vec<_> = cells.by_ref().take(rows.saturating_mul(kinds.len())).collect();
            (!cells.is_empty()).then(|| Self { columns, kinds: kinds.clone(), cells })
        })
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
            Cell::Bytes(bytes) => bytes.into(),
        }
    }
}

impl Sql {
    pub(in crate::store) fn new(text: impl Into<Cow<'static, str>>, arguments: Vec<Argument>) -> Self {
        Self { text: text.into(), arguments }
    }

    /// Continues the statement with another piece.
    pub(in crate::store) fn then(mut self, more: Self) -> Self {
        let _ = write!(self.text.to_mut(), " {}", more.text);
        self.arguments.extend(more.arguments);
        self
    }

    /// The pieces, with `separator` between each two.
    pub(in crate::store) fn joined(pieces: impl IntoIterator<Item = Self>, separator: &'static str) -> Self {
        pieces.into_iter().reduce(|all, piece| all.then(sql!(separator)).then(piece)).unwrap_or(sql!(""))
    }

    /// Adds `AND condition`, which has one `?`, if there is a value for it.
    pub(in crate::store) fn and(self, condition: &str, value: Option<impl Into<Argument>>) -> Self {
        match value {
            Some(value) => self.then(Self::new(format!("AND {condition}"), vec![value.into()])),
            None => self,
        }
    }

    pub(in crate::store) fn render(self, for_postgres: bool) -> (String, Vec<Bound>) {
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

    /// For PostgreSQL, with its values written out. Text goes as hexadecimal, so nothing needs escaping. It may
    /// hold only numbers and text.
    pub(super) fn with_literals(self) -> String {
        let literal = |argument| match argument {
            Argument::Value(Cell::Int(Some(number))) => format!("CAST('{number}' AS bigint)"),
            Argument::Value(Cell::Text(Some(text))) => {
                format!("convert_from(decode('{}', 'hex'), 'UTF8')", hex::encode(text))
            }
            _ => "NULL".to_owned(),
        };
        let literals = self.arguments.into_iter().map(literal).chain([String::new()]);
        self.text.split('?').zip(literals).map(|(piece, literal)| piece.to_owned() + &literal).collect()
    }

    /// For an application's own connection. It must hold no [`Table`].
    pub(in crate::store) fn into_statement(self, backend: DbBackend) -> Statement {
        let (text, values) = self.render(backend == DbBackend::Postgres);
        let plain = |value| if let Bound::Value(cell) = value { Some(Value::from(cell)) } else { None };
        Statement::from_sql_and_values(backend, text, values.into_iter().filter_map(plain))
    }
}
