//! Nsight Systems' SQLite schema, both ways. The tables that it lacks are in the same style.

mod export;
mod import;
mod rows;
mod schema;

pub use export::write_sqlite;
pub use import::import_sqlite;
