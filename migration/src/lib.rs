//! Remito's database schema, for SQLite and PostgreSQL.
