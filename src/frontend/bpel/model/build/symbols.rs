//! The cells and points that properties, stories and outcomes refer to.

use std::collections::BTreeMap;

use super::context::Variable;
use crate::frontend::bpel::model::graph::Point;
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;
use crate::source::Span;

/// The cells that hold the status of one instance of a process.
#[derive(Clone)]
pub struct Instance {
    /// That of its process, with `#1`, `#2` and so on if there are several.
    pub name: String,
    pub process: String,
    /// The index of its process in the project.
    pub member: usize,
    pub created: Node,
    /// `completed`, `faulted` or `exited`.
    pub end: Node,
    pub uncaught: Node,
    /// Names a step with priority, such as catching a fault. While it is set, no other step of the process runs.
    pub raised: Node,
    pub frame: Node,
}

impl Instance {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.process == name
    }
}

/// What the status cell of a slot holds. Any other text is the name of the fault that answered the request.
pub mod status {
    pub const SENT: &str = "on its way";
    pub const OPEN: &str = "not answered";
    pub const ANSWERED: &str = "answered normally";
    pub const LOST: &str = "taken by nobody";
}

#[derive(Clone)]
pub struct Slot {
    /// The instances that may take it, and if they are several, the cell that says which has an open request.
    pub providers: Vec<usize>,
    pub taker: Option<Node>,
    pub partner_link: String,
    pub operation: String,
    /// The instance that calls; none for a partner outside.
    pub caller: Option<usize>,
    /// Its line in the client's script.
    pub line: Option<usize>,
    pub status: Node,
    pub request: Node,
    pub answer: Node,
    /// The paths of the answer's fields that an outcome shows.
    pub shown: Vec<Vec<String>>,
}

/// What properties, stories and outcomes need to know beside the steps.
#[derive(Default)]
pub struct Symbols {
    pub instances: Vec<Instance>,
    /// Every request that needs an answer, and every message between processes.
    pub slots: Vec<Slot>,
    /// Conditions under which a process waits only because the open partner has sent all that it may.
    pub client_exhausted: Vec<Term>,
    pub variables: Vec<(usize, String, Variable)>,
    pub links: Vec<(usize, String, Node)>,
    /// Each basic activity, with the points at which its copies start.
    pub activities: BTreeMap<Span, (String, Vec<Point>)>,
    /// Set once a step has rested on an abstraction.
    pub assumed: Option<Node>,
}

impl Symbols {
    /// Whether the instance that has taken an open request passes a test.
    pub fn taker_is(&self, slot: &Slot, test: impl Fn(&Instance) -> Term) -> Term {
        let has_taken = |at: usize| Term::all(slot.taker.map(|taker| taker.read().is(Term::count(at))));
        Term::any(slot.providers.iter().map(|&at| has_taken(at).and(test(&self.instances[at]))))
    }
}
