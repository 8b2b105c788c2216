//! The intermediate representation: a finite guarded-command system that knows no source language and no checker.
//!
//! A front end fills a [`System`] with natural code and hands it to [`crate::passes::finish`], which makes every
//! fault explicit and lists the action instances. Every value is an `i64`; Booleans are 0 and 1.

mod component;
mod dump;
mod expr;
mod formula;
mod interpret;
mod multiset;
mod observation;
mod op;
mod pool;
mod range;
mod state;
mod stmt;
mod system;
mod typing;

pub use component::Component;
pub use expr::{Expr, Quantifier};
pub use formula::{Fairness, Finding, Formula, Goal, Paths, Property, Strength, Target};
pub use interpret::{Attempt, Defect, Effect, Interpreter, Move, Outcome, Record, Stop};
pub use observation::{Observation, Observed, Part, PartKind};
pub use op::Op;
pub use pool::Pool;
pub use range::Range;
pub use state::State;
pub use stmt::{Failure, FaultKind, Stmt, StmtKind};
pub use system::*;

macro_rules! ids {
    ($($id:ident => $field:ident: $item:ident),* $(,)?) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl $id {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::ops::Index<$id> for System {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl std::ops::IndexMut<$id> for System {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

ids! {
    TypeId => types: Type,
    ComponentId => components: Component,
    VarId => variables: Variable,
    TableId => tables: Table,
    LocalId => locals: Local,
    DefinitionId => definitions: Definition,
    ActionId => actions: Action,
    EventId => events: Event,
    BoundId => bounds: Bound,
    FlagId => flags: String,
    NoteId => notes: String,
}
