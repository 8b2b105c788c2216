//! What service code uses of Java's library.

pub mod choice;
pub mod collection;
pub mod function;
pub mod optional;
pub mod scalar;
pub mod stream;
