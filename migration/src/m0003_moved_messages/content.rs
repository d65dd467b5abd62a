//! Content that has attachments, whose base64 becomes bytes in rows of their own.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use sea_orm_migration::prelude::DbErr;
use sea_orm_migration::sea_orm::ConnectionTrait;
use sea_orm_migration::sea_orm::prelude::Uuid;
use serde_json::value::{RawValue, to_raw_value};

use super::statement;

const INSERT: &str = "INSERT INTO remito_contents (message_id, part, format, data) VALUES ($1, $2, 1, $3)";

/// Every field stays letter for letter, known or not.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// Content that cannot be taken apart is kept as it is.
pub(super) async fn move_with_attachments(tx: &impl ConnectionTrait, condition: &str) -> Result<(), DbErr> {
    let query = format!("SELECT id, {{content as bytes}} FROM remito_old_messages WHERE {condition}");
    for row in tx.query_all_raw(statement(tx, &query, [])).await? {
        let (id, whole): (Uuid, Vec<u8>) = (row.try_get_by_index(0)?, row.try_get_by_index(1)?);
        drop(row);
        let (body, files) = taken_apart(&whole).unwrap_or((whole, Vec::new()));
        let files = files.into_iter().enumerate().map(|(place, bytes)| (format!("attachment/{place}"), bytes));
        for (part, data) in files.chain([("body".to_owned(), body)]) {
            tx.execute_raw(statement(tx, INSERT, [id.into(), part.into(), data.into()])).await?;
        }
    }
    Ok(())
}

/// The content less its attachments' bytes, and those bytes.
fn taken_apart(content: &[u8]) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
    let mut fields: Fields = serde_json::from_slice(content).ok()?;
    let mut attachments: Vec<Fields> = serde_json::from_str(fields.get("attachments")?.get()).ok()?;
    let bytes = |attachment: &mut Fields| {
        BASE64_STANDARD.decode(serde_json::from_str::<String>(attachment.remove("content")?.get()).ok()?).ok()
    };
    let files = attachments.iter_mut().map(bytes).collect::<Option<_>>()?;
    let attachments = to_raw_value(&attachments).ok()?;
    fields.insert("attachments".to_owned(), &attachments);
    Some((serde_json::to_vec(&fields).ok()?, files))
}
