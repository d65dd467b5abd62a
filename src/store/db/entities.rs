//! Runs sea-orm's queries in our transactions, so that they have the same deadlines as any other.

use sea_orm::{DbBackend, EntityTrait, FromQueryResult, QueryTrait, Select, Value};

use super::StoreError;
use super::cell::Cell;
use super::row::{Row, passing_over};
use super::sql::{Argument, Sql};
use super::transaction::Tx;

/// SQLite's spelling has our `?` for each value, and is good on PostgreSQL too.
fn sql_of(query: &impl QueryTrait) -> Result<Sql, StoreError> {
    let statement = query.build(DbBackend::Sqlite);
    let cell = |value| match value {
        Value::BigInt(number) => Ok(Cell::Int(number)),
        Value::BigUnsigned(number) => Ok(Cell::Int(number.map(|number| number.try_into().unwrap_or(i64::MAX)))),
        Value::String(text) => Ok(Cell::Text(text)),
        Value::Uuid(id) => Ok(Cell::Id(id)),
        _ => Err(StoreError::Unreadable("kind of value")),
    };
    let arguments = statement.values.into_iter().flatten().map(|value| cell(value).map(Argument::Value));
    Ok(Sql::new(statement.sql, arguments.collect::<Result<_, _>>()?))
}

impl Tx {
    /// The rows that `convert` can make sense of. Any other is passed over, as by [`Tx::readable`].
    pub(in crate::store) async fn models<E: EntityTrait, T>(
        &self,
        select: Select<E>,
        convert: impl Fn(E::Model) -> Option<T>,
    ) -> Result<Vec<T>, StoreError> {
        let read = |row: Row| {
            let model = E::Model::from_query_result(&row.into_query_result()?, "")?;
            convert(model).ok_or(StoreError::Unreadable(std::any::type_name::<T>()))
        };
        Ok(self.rows(sql_of(&select)?).await?.filter_map(|row| passing_over(read(row))).collect())
    }

    /// Returns the number of rows changed.
    pub(in crate::store) async fn change(&self, query: impl QueryTrait + Send) -> Result<u64, StoreError> {
        let sql = sql_of(&query)?;
        drop(query);
        self.run(sql).await
    }
}
