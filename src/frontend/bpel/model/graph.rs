//! Processes as threads that take atomic steps from point to point: what the builder makes and the analysis refines.
//!
//! A thread never runs while threads that it has started do. The analysis relies on that.

use std::ops::Range;
use std::sync::Arc;

use super::environment::Payload;
use super::shape::Shape;
use super::store::{Node, Store};
use super::term::Term;
use super::value::Value;
use crate::frontend::bpel::syntax::{ActivityId, XmlElement};
use crate::ir::Bound;
use crate::source::Span;

/// An index into [`Graph::threads`]; a thread comes after its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread(pub usize);

/// An index into [`Graph::points`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Point(pub usize);

#[derive(Debug, Default)]
pub struct Graph {
    pub store: Store,
    pub threads: Vec<ThreadInfo>,
    pub points: Vec<PointInfo>,
    pub steps: Vec<Step>,
    pub told: Vec<Told>,
    pub late: Vec<Term>,
    pub bounds: Vec<Bound>,
    /// Where each process begins.
    pub starts: Vec<Point>,
    /// Conditions of loops, and the counts of `forEach`.
    pub loop_conditions: Vec<Term>,
    pub loop_counts: Vec<Term>,
}

#[derive(Debug)]
pub struct ThreadInfo {
    pub name: String,
    pub origin: Span,
    pub process: usize,
    pub parent: Option<Thread>,
    pub start: Point,
    /// It may be started more than once.
    pub repeats: bool,
}

#[derive(Debug)]
pub struct PointInfo {
    pub thread: Thread,
    /// Where the thread goes if its scope is terminated here.
    pub interrupt: Option<Point>,
    /// The threads that run while it waits here.
    pub awaits: Range<usize>,
    /// Threads that were started at that point may still run here.
    pub keeps: Option<Point>,
    /// What it waits for, in the user's words.
    pub waiting: Option<(String, Span)>,
}

#[derive(Debug)]
pub struct Step {
    pub name: String,
    pub origin: Span,
    pub activity: Option<ActivityId>,
    pub from: Point,
    /// Never unknown.
    pub guard: Term,
    pub ops: Vec<Op>,
    pub pace: Pace,
    /// The condition that it evaluates, as written.
    pub condition: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Visible,
    /// Bookkeeping, which becomes a part of the step before it where it can.
    Quiet,
    /// Taken while the process is halted.
    Urgent,
}

#[derive(Clone, Debug)]
pub enum Op {
    Set(Node, Term),
    /// The environment picks a value; the number is that of its [`Telling::Chose`].
    Choose(Node, Vec<Value>, usize),
    /// An unknown condition goes both ways.
    If(Term, Vec<Op>, Vec<Op>),
    /// Moves the step's own thread, or starts another. Nothing that it needs is written after it.
    Goto(Point),
    /// Sends the thread of a scope to its termination.
    Interrupt(Point),
    Stop(Thread),
    /// Forgets what these threads, now stopped, had to themselves.
    Sweep(Vec<Thread>),
    /// Holds back, or lets go, every step of the process that is not urgent.
    Halt(bool),
    Bound(usize),
    Tell(usize),

    // The rest are gone after `expand`.
    /// Replaces a node and everything below it, unless the condition holds.
    Copy(Node, Source, Term),
    /// If the condition holds, these take the place of the rest of the list.
    Fail(Term, Vec<Op>),
    /// If one of them fails, none has an effect.
    Atomic(Vec<Op>),
    /// An open input, before its representatives are known.
    Input(Node, Shape),
}

#[derive(Clone, Debug)]
pub enum Source {
    Node(Node),
    /// Like `Node`, from a message that is known to have all its parts.
    Message(Node),
    Term(Term),
    Xml(Arc<XmlElement>),
    Unknown,
    /// From outside: what the user has fixed, and otherwise anything of that shape.
    Outside(Shape, Option<Payload>),
    Nothing,
}

/// What a step leaves in the log of a run, for the story and for event atoms.
#[derive(Debug)]
pub struct Told {
    pub process: usize,
    pub origin: Span,
    pub activity: Option<ActivityId>,
    pub what: Telling,
}

#[derive(Debug)]
pub enum Telling {
    Scene(String),
    /// A scene whose text ends with the fault that a cell holds.
    FaultScene(String, Node),
    /// A line under the scene before it.
    Detail(String),
    Assumed(String),
    Event(Happening, String),
    Transfer(Transfer),
    /// Every write, also to cells that the model drops, so that a story can show their values.
    Wrote(Vec<(Node, Term)>),
    Chose(Node, Vec<Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Happening {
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

/// A slot of a channel is named by its status cell.
#[derive(Debug)]
pub enum Route {
    ToPartner(String),
    FromPartner(String),
    Request { slot: Node, to: usize },
    Answer { slot: Node },
    Take { slot: Node },
}

impl Op {
    pub fn copy(to: Node, from: Source) -> Self {
        Self::Copy(to, from, Term::FALSE)
    }

    pub fn clear(node: Node) -> Self {
        Self::copy(node, Source::Nothing)
    }

    pub fn when(condition: Term, then: Vec<Self>) -> Self {
        Self::If(condition, then, Vec::new())
    }

    /// Visits every operation of a list, at any depth.
    pub fn visit_all<'a>(ops: &'a [Self], visitor: &mut impl FnMut(&'a Self)) {
        for op in ops {
            visitor(op);
            match op {
                Self::If(_, then, otherwise) => {
                    Self::visit_all(then, visitor);
                    Self::visit_all(otherwise, visitor);
                }
                Self::Fail(_, inner) | Self::Atomic(inner) => Self::visit_all(inner, visitor),
                _ => {}
            }
        }
    }

    /// An expanded list with each simple operation replaced by those that `rewrite` gives for it.
    pub fn rewrite_all(ops: Vec<Self>, rewrite: &mut impl FnMut(Self) -> Vec<Self>) -> Vec<Self> {
        let rewritten = ops.into_iter().flat_map(|op| match op {
            Self::If(condition, then, otherwise) => {
                let (then, otherwise) = (Self::rewrite_all(then, rewrite), Self::rewrite_all(otherwise, rewrite));
                Vec::from_iter((!then.is_empty() || !otherwise.is_empty()).then_some(Self::If(condition, then, otherwise)))
            }
            simple => rewrite(simple),
        });
        rewritten.collect()
    }
}

impl Step {
    /// The points that it may move a thread to.
    pub fn targets(&self) -> Vec<Point> {
        let mut targets = Vec::new();
        Op::visit_all(&self.ops, &mut |op| {
            if let Op::Goto(point) = op {
                targets.push(*point);
            }
        });
        targets
    }

    /// Its guard and the terms of its operations.
    pub fn terms(&self) -> Vec<&Term> {
        let mut terms = vec![&self.guard];
        Op::visit_all(&self.ops, &mut |op| {
            if let Op::Set(_, term) | Op::If(term, ..) = op {
                terms.push(term);
            }
        });
        terms
    }

    pub fn written(&self) -> Vec<Node> {
        let mut written = Vec::new();
        Op::visit_all(&self.ops, &mut |op| {
            if let Op::Set(cell, _) | Op::Choose(cell, ..) = op {
                written.push(*cell);
            }
        });
        written
    }
}

impl Graph {
    pub fn thread_at(&self, point: Point) -> Thread {
        self.points[point.0].thread
    }

    pub fn process_at(&self, point: Point) -> usize {
        self.threads[self.thread_at(point).0].process
    }

    /// For each point, the steps that leave it.
    pub fn steps_by_point(&self) -> Vec<Vec<usize>> {
        let mut leaving = vec![Vec::new(); self.points.len()];
        self.steps.iter().enumerate().for_each(|(index, step)| leaving[step.from.0].push(index));
        leaving
    }

    /// For each point, where a termination that some step orders would take its thread.
    pub fn interrupts(&self) -> Vec<Option<Point>> {
        let mut ordered = vec![false; self.points.len()];
        for step in &self.steps {
            Op::visit_all(&step.ops, &mut |op| {
                if let Op::Interrupt(point) = op {
                    ordered[point.0] = true;
                }
            });
        }
        self.points.iter().map(|point| point.interrupt.filter(|target| ordered[target.0])).collect()
    }

    /// Adds something to tell, in the name of a step.
    pub fn tell_for(&mut self, step: usize, what: Telling) -> usize {
        let Step { from, origin, activity, .. } = self.steps[step];
        self.told.push(Told { process: self.process_at(from), origin, activity, what });
        self.told.len() - 1
    }
}
