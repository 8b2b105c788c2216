//! Processes as guarded steps over the cells of a store: what the builder makes and the analysis refines.
//!
//! A thread is a cell that names the point at which it waits, and is unset while the thread does not run.

use std::cell::Cell;
use std::sync::Arc;

use super::environment::Payload;
use super::shape::Shape;
use super::store::{Node, Store};
use super::term::Term;
use super::value::Value;
use crate::frontend::bpel::syntax::{ActivityId, XmlElement};
use crate::ir::Bound;
use crate::source::Span;

#[derive(Debug, Default)]
pub struct Graph {
    pub store: Store,
    pub steps: Vec<Step>,
    pub log: Vec<LogEntry>,
    pub deferred: Vec<Term>,
    pub bounds: Vec<Bound>,
    pub waits: Vec<Wait>,
    /// The conditions of loops, and the counts of `forEach`.
    pub loop_conditions: Vec<Term>,
    pub loop_counts: Vec<Term>,
    /// The cells of correlation sets, and the points at which a message starts an instance, each with that instance.
    pub keys: Vec<Node>,
    pub starts: Vec<(Point, usize)>,
    /// Why a `selectionFailure` may be missed.
    pub unchecked_selection: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub cell: Node,
    pub label: Value,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub origin: Span,
    pub from: Point,
    /// Never unknown.
    pub guard: Term,
    pub ops: Vec<Op>,
}

/// A point at which a run may be stuck.
#[derive(Debug)]
pub struct Wait {
    pub point: Point,
    pub process: usize,
    pub origin: Span,
    pub text: String,
    /// The links that it needs.
    pub links: Vec<Node>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Set(Node, Term),
    /// The environment picks a value.
    Choose(Node, Vec<Value>),
    If(Box<Branch>),
    Bound(usize),
    Log(usize),
    StandardFault,
    // The operations below are replaced by those above before the analysis runs.
    /// Replaces a node and everything below it.
    Copy(Node, Source),
    /// An open input, before its representatives are known.
    Input(Node, Shape),
    /// Starts a timer.
    Arm(usize),
}

#[derive(Clone, Debug)]
pub struct Branch {
    /// Never unknown.
    pub condition: Term,
    pub then: Vec<Op>,
    pub otherwise: Vec<Op>,
    /// Whether the analysis found that the condition can be false, and that it can be true.
    pub seen: [Cell<bool>; 2],
}

#[derive(Clone, Debug)]
pub enum Source {
    /// What the schema demands is there, with no known text. Everything else is absent.
    Skeleton(Shape),
    Node(Node),
    /// A variable, with the cells that say which of its parts are set.
    Whole(Node),
    Text(Term),
    Xml(Arc<XmlElement>),
    Unknown,
    /// From outside: what the user has fixed, and otherwise anything of that shape.
    Outside(Shape, Option<Payload>),
    /// Every field of the shape has the same value.
    Everywhere(Term),
    Nothing,
}

/// What a step leaves in the log of a run, for the story and for event atoms.
#[derive(Debug)]
pub struct LogEntry {
    pub process: usize,
    pub origin: Span,
    pub activity: Option<ActivityId>,
    pub what: Logged,
}

#[derive(Debug)]
pub enum Logged {
    Scene(String),
    /// A line under the scene before it.
    Detail(String),
    Assumed(String),
    Event(EventKind, String),
    Transfer(Transfer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventKind {
    Started,
    Completed,
    Skipped,
    Compensated,
    Sent,
    Received,
    Replied,
    Fault,
}

#[derive(Debug)]
pub struct Transfer {
    pub route: Route,
    pub label: String,
    pub payload: Option<Node>,
}

/// A slot between two processes is named by its status cell.
#[derive(Debug)]
pub enum Route {
    ToPartner(String),
    FromPartner(String),
    Put { slot: Node, to: usize },
    Take { slot: Node },
}

impl Graph {
    /// Reserves a deferred condition, which is false until it is filled in.
    pub fn defer(&mut self) -> usize {
        self.deferred.push(Term::FALSE);
        self.deferred.len() - 1
    }
}

impl Point {
    pub fn is_reached(&self) -> Term {
        self.cell.read().is(Term::Const(self.label.clone()))
    }

    pub fn go(&self) -> Op {
        Op::Set(self.cell, Term::Const(self.label.clone()))
    }
}

impl Op {
    pub fn clear(node: Node) -> Self {
        Self::Copy(node, Source::Nothing)
    }

    pub fn branch(condition: Term, then: Vec<Self>, otherwise: Vec<Self>) -> Vec<Self> {
        match condition {
            Term::TRUE => then,
            Term::FALSE => otherwise,
            _ if then.is_empty() && otherwise.is_empty() => Vec::new(),
            _ => vec![Self::If(Box::new(Branch { condition, then, otherwise, seen: Default::default() }))],
        }
    }

    pub fn when(condition: Term, then: Vec<Self>) -> Vec<Self> {
        Self::branch(condition, then, Vec::new())
    }

    /// The operations of the first case whose condition holds.
    pub fn first_of(cases: Vec<(Term, Vec<Self>)>, otherwise: Vec<Self>) -> Vec<Self> {
        cases.into_iter().rfold(otherwise, |rest, (condition, then)| Self::branch(condition, then, rest))
    }

    /// Visits every operation of a list, at any depth.
    pub fn visit_all<'a>(ops: &'a [Self], visitor: &mut impl FnMut(&'a Self)) {
        for op in ops {
            visitor(op);
            if let Self::If(branch) = op {
                Self::visit_all(&branch.then, visitor);
                Self::visit_all(&branch.otherwise, visitor);
            }
        }
    }

    /// A list with each simple operation replaced by those that `rewrite` gives for it.
    pub fn rewrite_all(ops: Vec<Self>, rewrite: &mut impl FnMut(Self) -> Vec<Self>) -> Vec<Self> {
        let rewritten = ops.into_iter().flat_map(|op| match op {
            Self::If(branch) => {
                let Branch { condition, then, otherwise, .. } = *branch;
                Self::branch(condition, Self::rewrite_all(then, rewrite), Self::rewrite_all(otherwise, rewrite))
            }
            simple => rewrite(simple),
        });
        rewritten.collect()
    }

    pub fn change_conditions(ops: &mut [Self], change: &mut impl FnMut(&Term) -> Term) {
        for op in ops {
            if let Self::If(branch) = op {
                branch.condition = change(&branch.condition);
                Self::change_conditions(&mut branch.then, change);
                Self::change_conditions(&mut branch.otherwise, change);
            }
        }
    }
}

impl Step {
    pub fn is_enabled(&self) -> Term {
        self.from.is_reached().and(self.guard.clone())
    }

    /// Fills in its deferred conditions.
    pub fn resolve(&mut self, deferred: &[Term]) {
        self.guard = self.guard.with_deferred(deferred);
        Op::change_conditions(&mut self.ops, &mut |condition| condition.with_deferred(deferred));
    }

    /// Its guard, and the conditions of its operations.
    pub fn conditions(&self) -> Vec<&Term> {
        let mut terms = vec![&self.guard];
        Op::visit_all(&self.ops, &mut |op| {
            if let Op::If(branch) = op {
                terms.push(&branch.condition);
            }
        });
        terms
    }

    /// What the environment picks in it. A cell has one choice, wherever in the step that stands.
    pub fn choices(&self) -> indexmap::IndexMap<Node, &[Value]> {
        let mut choices = indexmap::IndexMap::new();
        Op::visit_all(&self.ops, &mut |op| {
            if let Op::Choose(cell, values) = op {
                choices.insert(*cell, &values[..]);
            }
        });
        choices
    }

    pub fn rewrite(&mut self, mut rewrite: impl FnMut(Op) -> Vec<Op>) {
        self.ops = Op::rewrite_all(std::mem::take(&mut self.ops), &mut rewrite);
    }
}
