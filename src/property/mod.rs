//! The property language: one syntax for every formalism, whose atoms each front end resolves.
//!
//! Its [`Term`]s and their typing also serve the expressions of the text notations.

mod parse;
mod patterns;
pub mod precedence;
mod syntax;
mod temporal;
mod value;

pub use parse::{parse_declaration, parse_file, parse_formula, parse_formula_in};
pub use syntax::*;
pub use temporal::{declare, formula};
pub use value::{Bindings, Member, Scope, Sort, Value, condition, constant, fairness_of_actions, value};
