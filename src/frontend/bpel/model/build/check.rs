//! The conditions under which the engine raises a standard fault.

use crate::frontend::bpel::model::store::{Node, Store};
use crate::frontend::bpel::model::term::Term;

/// A standard fault, and when it is raised.
#[derive(Clone, PartialEq)]
pub struct FaultCheck {
    pub when: Term,
    pub fault: &'static str,
    pub why: String,
}

impl FaultCheck {
    pub fn new(when: Term, fault: &'static str, why: impl Into<String>) -> Self {
        Self { when, fault, why: why.into() }
    }

    pub fn uninitialised(when: Term, name: &str) -> Self {
        Self::new(when, "uninitializedVariable", format!("`{name}` has no value yet"))
    }

    pub fn selection(when: Term, why: impl Into<String>) -> Self {
        Self::new(when, "selectionFailure", why)
    }

    pub fn is_selection(&self) -> bool {
        self.fault == "selectionFailure"
    }

    pub fn reads(&self, record: Node, store: &Store) -> bool {
        self.when.cells().into_iter().any(|cell| store.lineage(cell).any(|above| above == record))
    }
}
