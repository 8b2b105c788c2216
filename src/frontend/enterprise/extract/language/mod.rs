//! Java itself: statements, expressions, objects and calls.

pub mod call;
pub mod exception;
pub mod expression;
pub mod function;
pub mod name;
pub mod object;
pub mod operator;
pub mod overload;
pub mod statement;
