//! What `remito doctor` asks of the database.
