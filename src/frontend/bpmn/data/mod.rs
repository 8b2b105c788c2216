//! Expressions, and the finite values that their variables range over. Nothing here knows of tokens.
//!
//! A text becomes a [`Term`]. Once its variables are slots with [`Domains`], it is evaluated for all their values at
//! once into a [`Tree`], which a [`Store`] turns into guards and statements.

mod domains;
mod evaluate;
mod feel;
mod grammar;
mod script;
mod store;
mod term;
mod tree;
mod value;

pub use domains::{Content, Domains, Slot, Source, Write};
pub use feel::{parse_feel, parse_unary_tests};
pub use script::{Language, Script, parse_script, parse_template};
pub use store::{Choice, Store};
pub use term::{Aggregator, Assignment, Dialect, Function, HitPolicy, Shape, Term};
pub use tree::{Tree, Truth};
pub use value::{Step, Value, path_of, show_path};
