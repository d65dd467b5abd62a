//! What is kept of a message's content, for how long, and in what form.

mod by_source;
mod hash;
mod sensitive;

use serde_json::Value;

use crate::harness::{Database, email, hours, lay_over};

const DAY: std::time::Duration = hours(24);

fn email_with(to: &str, fields: Value) -> Value {
    let mut message = email(to);
    lay_over(&mut message, &fields);
    message
}

/// The columns in which `text` appears, as `table.column`.
async fn columns_holding(database: &Database, text: &str) -> Vec<String> {
    let columns = if database.is_postgres() {
        "SELECT table_name || ' ' || column_name || ' ' || data_type FROM information_schema.columns \
         WHERE table_schema = 'public'"
    } else {
        "SELECT t.name || ' ' || c.name || ' any' FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    };
    let search = |entry: &String| {
        let [table, column, kind] = entry.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{entry}") };
        let value = if kind == "bytea" {
            format!("encode(\"{column}\", 'escape')")
        } else {
            format!("CAST(\"{column}\" AS text)")
        };
        let place = if database.is_postgres() { "strpos" } else { "instr" };
        format!("SELECT '{table}.{column}' WHERE EXISTS (SELECT 1 FROM {table} WHERE {place}({value}, '{text}') > 0)")
    };
    let searches: Vec<_> = database.column::<String>(columns).await.iter().map(search).collect();
    let mut found = database.column::<String>(&searches.join(" UNION ALL ")).await;
    found.sort();
    found
}
