//! Where in a process an activity stands: what is declared around it, and who catches and compensates for it.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::isolation::IsolatedScope;
use crate::frontend::bpel::model::graph::{Op, Point};
use crate::frontend::bpel::model::shape::Shape;
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::QName;
use crate::frontend::bpel::project::Member;
use crate::frontend::bpel::syntax::{Activity, ActivityId, CorrelationSet, MessageUse, PartnerLink, VariableType};
use crate::frontend::bpel::wsdl::{Operation, Side};
use crate::source::Span;

/// The elements that a literal of the process has several of in one parent, whatever the schema says.
pub type RepeatedNames = Arc<FxHashSet<QName>>;

#[derive(Clone)]
pub struct Variable {
    pub node: Node,
    pub ty: Option<VariableType>,
    pub shape: Shape,
    /// For each part, the cell that is set once it has a value. Where the parts are not known, one stands for all.
    pub flags: Vec<(String, Node)>,
    pub repeated: RepeatedNames,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub status: Node,
    /// A deferred condition: its source is in an isolated scope that is still running.
    pub hidden: usize,
}

/// What one scope, flow or handler declares.
pub struct Frame<'a> {
    pub node: Node,
    pub variables: FxHashMap<&'a str, Variable>,
    pub partner_links: FxHashMap<&'a str, &'a PartnerLink>,
    pub sets: FxHashMap<&'a str, (Node, &'a CorrelationSet)>,
    /// The record of their open requests. The default exchange has the empty name.
    pub exchanges: FxHashMap<&'a str, Node>,
    pub links: FxHashMap<&'a str, Link>,
    outer: Option<Rc<Frame<'a>>>,
}

#[derive(Clone)]
pub struct Context<'a> {
    pub process: usize,
    pub member: &'a Member,
    pub repeated: RepeatedNames,
    pub frame: Rc<Frame<'a>>,
    pub thread: Node,
    /// The activity that is being built.
    pub origin: Span,
    pub activity: Option<ActivityId>,
    pub title: Rc<str>,
    /// The region that takes a fault from here, and the group with which the threads here are stopped.
    pub region: usize,
    pub group: usize,
    /// Where a scope that completes installs its compensation handler, if anything can call that.
    pub owner: Option<usize>,
    /// It may run more than once in one run of that owner.
    pub repeats: bool,
    /// In a handler: whose scopes `compensate` is about, and whose fault `rethrow` throws.
    pub compensates: Option<usize>,
    pub caught: Option<usize>,
    pub exits_on_standard_fault: bool,
    pub isolated: Option<Rc<IsolatedScope>>,
    /// For the innermost scope with a thread of its own: the point at which the thread around it waits, and the cell
    /// that says in which order it was completed, if it can be compensated.
    pub awaited: Option<Point>,
    pub rank: Option<Node>,
}

impl Variable {
    pub fn is_message(&self) -> bool {
        matches!(self.ty, Some(VariableType::Message(_)))
    }

    pub fn flag(&self, part: &str) -> Option<Node> {
        self.flags.iter().find(|flag| flag.0 == part || flag.0.is_empty()).map(|flag| flag.1)
    }

    pub fn lacks_a_part(&self) -> Term {
        Term::any(self.flags.iter().map(|flag| flag.1.is_unset()))
    }

    pub fn mark_initialised(&self) -> Vec<Op> {
        self.flags.iter().map(|flag| Op::Set(flag.1, Term::TRUE)).collect()
    }
}

impl<'a> Frame<'a> {
    pub fn new(node: Node, outer: Option<Rc<Self>>) -> Self {
        let (variables, partner_links, sets, exchanges, links) = Default::default();
        Self { node, variables, partner_links, sets, exchanges, links, outer }
    }
}

impl<'a> Context<'a> {
    pub fn new(process: usize, member: &'a Member, frame: Rc<Frame<'a>>) -> Self {
        Self {
            process,
            member,
            repeated: Arc::new(
                member
                    .process
                    .literal_elements()
                    .flat_map(|it| it.children.iter().map(|child| &child.name).duplicates())
                    .cloned()
                    .collect(),
            ),
            thread: frame.node,
            frame,
            origin: member.process.span,
            activity: None,
            title: format!("process {}", member.process.name).into(),
            region: 0,
            group: 0,
            owner: None,
            repeats: false,
            compensates: None,
            caught: None,
            exits_on_standard_fault: false,
            isolated: None,
            awaited: None,
            rank: None,
        }
    }

    pub fn inside(&self, activity: &Activity) -> Self {
        let title =
            activity.name.as_ref().map_or_else(|| activity.tag.clone(), |name| format!("{} {name}", activity.tag));
        Self { origin: activity.span, activity: Some(activity.id), title: title.into(), ..self.clone() }
    }

    pub fn at(&self, origin: Span) -> Self {
        Self { origin, ..self.clone() }
    }

    pub fn repeating(&self) -> Self {
        Self { repeats: true, ..self.clone() }
    }

    pub fn find<T: Clone>(
        &self,
        table: impl for<'f> Fn(&'f Frame<'a>) -> &'f FxHashMap<&'a str, T>,
        name: &str,
    ) -> Option<T> {
        std::iter::successors(Some(&*self.frame), |frame| frame.outer.as_deref())
            .find_map(|it| table(it).get(name).cloned())
    }

    /// Nothing for an opaque name. An isolated scope around it notes the use.
    pub fn variable(&self, name: &str) -> Option<Variable> {
        let variable = self.find(|frame| &frame.variables, name)?;
        self.isolated.iter().for_each(|scope| scope.note_use(variable.node));
        Some(variable)
    }

    pub fn link(&self, name: &str) -> Option<Link> {
        self.find(|frame| &frame.links, name)
    }

    pub fn shape(&self, ty: Option<&VariableType>) -> Shape {
        Shape::of(&self.member.definitions, ty)
    }

    pub fn operation(&self, message: &MessageUse, side: Side) -> Option<&'a Operation> {
        let link = self.find(|frame| &frame.partner_links, &message.partner_link)?;
        self.member.definitions.operation_of(message, link, side)
    }
}
