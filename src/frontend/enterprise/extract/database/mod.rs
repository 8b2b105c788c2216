//! What the database does: queries, writes and integrity rules.

pub mod query;
pub mod reference;
pub mod row;
pub mod rule;
pub mod term;
pub mod write;
