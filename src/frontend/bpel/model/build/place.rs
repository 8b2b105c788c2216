//! What a variable, a part, a query or a property selects in the store.

use super::check::FaultCheck;
use super::context::{Context, Variable};
use super::emitter::Emitter;
use crate::frontend::bpel::model::field;
use crate::frontend::bpel::model::function::Function;
use crate::frontend::bpel::model::shape::Shape;
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::QName;
use crate::frontend::bpel::syntax::{Expression, VariableType};
use crate::frontend::bpel::xpath::{Axis, NodeTest, PathStart, Step, XPath};
use crate::source::Span;

/// The highest position in a predicate that has a cell of its own.
const LAST_POSITION: f64 = 16.0;

/// Which nodes a place selects at its path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The node, if it is there.
    Node,
    /// Its text node.
    Text,
    /// A repeated element, and the later ones of its name.
    List,
    Nothing,
    /// Unknown nodes at or below one of those with its name.
    Unknown,
}

/// A variable, or something inside it.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub variable: Variable,
    /// The part and the steps below it; empty for a whole message.
    pub path: Vec<String>,
    pub extent: Extent,
}

impl Place {
    /// It selects one known node at most.
    pub fn is_exact(&self) -> bool {
        matches!(self.extent, Extent::Node | Extent::Text)
    }

    pub fn unknown(self) -> Self {
        self.with(Extent::Unknown)
    }

    fn with(self, extent: Extent) -> Self {
        Self { extent: if self.extent == Extent::Nothing { Extent::Nothing } else { extent }, ..self }
    }

    /// The text of the first node that it selects, or that there is none.
    pub fn first(&self, out: &mut Emitter) -> Term {
        match self.extent {
            Extent::Nothing => Term::ABSENT,
            _ if self.path.is_empty() => Term::UNKNOWN,
            Extent::Node | Extent::List => node(out, self).read(),
            Extent::Text => node(out, self).read().through(Function::TextNode),
            Extent::Unknown => self.is_empty(out).if_else(Term::ABSENT, Term::UNKNOWN),
        }
    }

    /// The text of the second node of a list.
    pub fn second(&self, out: &mut Emitter) -> Term {
        if self.extent == Extent::List { node(out, &self.clone().at(2)).read() } else { Term::ABSENT }
    }

    /// It surely selects nothing.
    pub fn is_empty(&self, out: &mut Emitter) -> Term {
        match self.extent {
            Extent::Nothing | Extent::Text => self.first(out).is(Term::ABSENT),
            _ if self.path.len() > 1 => node(out, self).read().is(Term::ABSENT),
            _ => Term::FALSE,
        }
    }

    /// It surely selects more than one node.
    pub fn is_several(&self, out: &mut Emitter) -> Term {
        self.second(out).through(Function::Exists).surely()
    }

    /// For a place that must be exactly one node: the model cannot tell whether an unknown one is.
    pub fn report_if_not_followed(&self, out: &mut Emitter, span: Span) {
        if self.extent == Extent::Unknown && self.shape().is_known() {
            let text = format!("a path into `{}` that is not followed is taken to select one node", self.name);
            out.abstracted(span, &text);
            out.graph.unchecked_selection.get_or_insert(text);
        }
    }

    /// One of the elements with the name of the last step.
    fn at(mut self, position: usize) -> Self {
        let first = self.path.pop();
        self.path.extend(first.map(|first| field::nth(&first, position)));
        self.with(Extent::Node)
    }

    /// Only positions are followed.
    pub fn filter(self, predicates: &[XPath]) -> Self {
        predicates.iter().fold(self, |place, predicate| match (place.extent, predicate) {
            (Extent::Unknown, _) => place,
            (_, &XPath::Number(position)) if position < 1.0 || position.fract() != 0.0 => place.with(Extent::Nothing),
            (Extent::List, &XPath::Number(position)) if position <= LAST_POSITION => place.at(position as usize),
            (Extent::Node | Extent::Text, &XPath::Number(1.0)) => place,
            (Extent::Node | Extent::Text, XPath::Number(_)) => place.with(Extent::Nothing),
            _ => place.unknown(),
        })
    }

    pub fn shape(&self) -> Shape {
        self.variable.shape.descend(&self.path)
    }

    pub fn is_uninitialised(&self) -> FaultCheck {
        let flags = self.variable.flags.iter().map(|flag| flag.1.is_unset());
        match self.path.first() {
            Some(part) if !part.is_empty() => FaultCheck::uninitialised(
                Term::any(self.variable.flag(part).map(Node::is_unset)),
                &format!("{}.{part}", self.name),
            ),
            _ => FaultCheck::uninitialised(if flags.len() == 0 { Term::FALSE } else { Term::all(flags) }, &self.name),
        }
    }

    pub fn step(mut self, step: &Step) -> Self {
        let is_leaf = self.extent == Extent::Text || self.path.last().is_some_and(|it| field::is_attribute(it));
        let place = match (step.axis, &step.test) {
            (Axis::Parent | Axis::Other, _) => {
                self.path.truncate(1);
                self.unknown()
            }
            (Axis::Itself, NodeTest::Node) if step.predicates.is_empty() => self,
            _ if !self.is_exact() => self.unknown(),
            (Axis::Itself, NodeTest::Node) => self,
            (Axis::Child | Axis::Attribute, _) | (Axis::Itself, NodeTest::Name(_)) if is_leaf => {
                self.with(Extent::Nothing)
            }
            (Axis::Itself, NodeTest::Name(name)) => match self.element_name() {
                Some(own) if own == field::element(name) => self,
                Some(_) => self.with(Extent::Nothing),
                None => self.unknown(),
            },
            (Axis::Child, NodeTest::Text) if !self.shape().is_complex() => self.with(Extent::Text),
            (Axis::Child, NodeTest::Name(name)) => {
                self.path.push(field::element(name));
                // An element is taken to occur once, unless the schema, a literal or the path says otherwise.
                let is_list =
                    self.shape().repeated || self.variable.repeated.contains(name) || !step.predicates.is_empty();
                self.with(if is_list { Extent::List } else { Extent::Node })
            }
            (Axis::Attribute, NodeTest::Name(name)) => {
                self.path.push(field::attribute(name));
                self
            }
            _ => self.unknown(),
        };
        place.filter(&step.predicates)
    }

    fn element_name(&self) -> Option<String> {
        match &self.path[..] {
            [_, .., last] => Some(field::position(last).0.to_owned()),
            _ => self.shape().element.as_ref().map(field::element),
        }
    }

    /// What a query selects here. An absolute one starts with the name of the element that it is about.
    pub fn query(self, query: Option<&Expression>) -> Self {
        match query.map(Expression::xpath) {
            None => self,
            Some(Some(xpath)) => self.follow(xpath),
            Some(None) => self.unknown(),
        }
    }

    pub fn follow(self, xpath: &XPath) -> Self {
        let XPath::Path { start: start @ (PathStart::Root | PathStart::Context), steps } = xpath else {
            return self.unknown();
        };
        let shape = self.shape();
        let is_own_name = steps.first().is_some_and(|step| match (step.axis, &step.test) {
            (Axis::Child, NodeTest::Name(name)) => {
                let is_itself =
                    shape.element.as_ref().map_or(self.path.last() == Some(&name.local), |it| it.local == name.local);
                let is_child = shape.step_to(&name.local).is_some();
                if *start == PathStart::Root {
                    is_itself || !is_child
                } else {
                    is_itself && !is_child && shape.is_known()
                }
            }
            _ => false,
        });
        steps.iter().skip(is_own_name.into()).fold(self, Self::step)
    }
}

pub fn place(context: &Context, name: &str, part: Option<&str>) -> Option<Place> {
    let variable = context.variable(name)?;
    let is_whole = variable.is_message() || variable.ty.is_none();
    let path = part.or((!is_whole).then_some("")).map(str::to_owned).into_iter().collect();
    Some(Place { name: name.to_owned(), variable, path, extent: Extent::Node })
}

pub fn node(out: &mut Emitter, place: &Place) -> Node {
    out.graph.store.descend(place.variable.node, &place.path)
}

pub fn property_place(context: &Context, name: &str, property: &QName) -> Option<Place> {
    let whole = place(context, name, None)?;
    Some(match whole.variable.ty.clone().and_then(|ty| property_path(context, property, &ty)) {
        Some(path) => Place { path, ..whole },
        None => whole.unknown(),
    })
}

pub fn property_path(context: &Context, property: &QName, ty: &VariableType) -> Option<Vec<String>> {
    let alias = context.member.definitions.alias(property, ty)?;
    let variable = Variable {
        node: context.frame.node,
        ty: Some(ty.clone()),
        shape: context.shape(Some(ty)),
        flags: Vec::new(),
        repeated: Default::default(),
    };
    let path = vec![alias.part.as_ref().map(|part| part.to_string()).unwrap_or_default()];
    let place = Place { name: String::new(), variable, path, extent: Extent::Node }.query(alias.query.as_ref());
    place.is_exact().then_some(place.path)
}
