//! Runs Java symbolically, and writes down what it does to the database as a [`Draft`].
//!
//! Both sides of a branch are run, each under its condition, the path. A variable remembers under which path each
//! value was assigned. Objects live only while a transaction is extracted, so none of them becomes part of the state.

mod component;
mod control;
mod database;
mod entry;
mod language;
mod library;
mod memory;
mod persistence;
mod value;

use rustc_hash::FxHashMap;

pub use entry::{Entry, extract};
pub use language::expression::is_scalar;

use self::control::Exit;
use self::language::exception::Handler;
use self::memory::Cell;
use self::persistence::session::Session;
use self::value::{CellId, List, Object, Value};
use super::config::Settings;
use super::draft::{Draft, Step};
use super::java::{ClassId, Method, Program};
use super::mapping::Entities;
use super::sql::{ColumnId, Schema};
use crate::ir::{Expr, LocalId};
use crate::source::{Diagnostic, Span};

pub struct Application<'a> {
    pub schema: &'a Schema,
    pub program: &'a Program<'a>,
    pub entities: &'a Entities<'a>,
    pub settings: &'a Settings,
    /// How often a loop may repeat if its condition depends on the state.
    pub iterations: usize,
    /// How deep a method may call itself; 0 if nobody has said.
    pub recursion: usize,
    /// The length of the longest list that is passed as an argument.
    pub elements: usize,
    /// How many values of each key column to write out.
    pub members: FxHashMap<ColumnId, usize>,
}

impl Application<'_> {
    /// Two to begin with, which shows what flows from one round of a loop into the next.
    pub fn members_of(&self, column: ColumnId) -> usize {
        self.members.get(&column).copied().unwrap_or(2)
    }
}

#[derive(Clone)]
struct Frame<'a> {
    class: ClassId,
    this: Value<'a>,
    /// With the name of the declared type.
    locals: Vec<(&'a str, &'a str, CellId)>,
    /// Inside a getter or a setter, whose statements are not worth showing.
    quiet: bool,
}

struct Machine<'a, 'd> {
    app: &'a Application<'a>,
    schema: &'a Schema,
    program: &'a Program<'a>,
    draft: &'d mut Draft,
    steps: Vec<Step>,
    inputs: Vec<LocalId>,
    /// Each choice of a hand-written model, its value if it is not made, and when it is made.
    choices: Vec<(Expr, Expr, Expr)>,
    /// The condition under which the current statement runs, among the calls that have not rolled back.
    path: Expr,
    /// Conditions that are known to be false under a path, because they led to a rollback.
    refuted: FxHashMap<Expr, Vec<Expr>>,
    exits: Vec<Exit<'a>>,
    handlers: Vec<Handler<'a>>,
    frame: Frame<'a>,
    calls: Vec<&'a Method<'a>>,
    /// The statement to which effects are attributed.
    site: Span,
    named: FxHashMap<Expr, Expr>,
    members: FxHashMap<(ColumnId, usize), Expr>,
    cells: Vec<Cell<'a>>,
    objects: Vec<Object<'a>>,
    lists: Vec<List<'a>>,
    /// Static fields, fields of components and enum constants, once they are evaluated.
    constants: FxHashMap<(ClassId, &'a str), Value<'a>>,
    /// Objects and lists that outlive the transaction are made while this is set.
    initialising: bool,
    session: Session<'a>,
    /// The tables through which a deletion is cascading.
    cascading: Vec<usize>,
    /// Statements run so far.
    work: usize,
    /// Assignments, writes and flags so far.
    changes: usize,
    /// Functions and initial values that are being evaluated, one inside the other.
    depth: usize,
}

/// Java that the model cannot follow.
fn unsupported(span: Span, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unsupported", format!("{what} cannot be modelled")).at(span).help(
        "replace this component with a hand-written model (`models`), or list it under `ignore` if it affects nothing",
    )
}
