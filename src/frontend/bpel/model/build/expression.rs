//! XPath as terms over the store. What cannot be followed is unknown.

use itertools::Itertools;

use super::Builder;
use super::context::{Context, Variable};
use super::fault::Check;
use crate::frontend::bpel::model::function::Function;
use crate::frontend::bpel::model::shape::{Shape, Simple};
use crate::frontend::bpel::model::store::Node;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::model::value::Value;
use crate::frontend::bpel::names::{QName, Version};
use crate::frontend::bpel::syntax::{Expression, VariableType};
use crate::frontend::bpel::xpath::{Axis, NodeTest, Operator, PathStart, Step, XPath, parse};
use crate::ir::Op;

/// A variable, or something inside it.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub variable: Variable,
    /// The part and the steps below it; empty for a whole message.
    pub path: Vec<String>,
    /// If not, it is something at or below the path that we cannot name.
    pub is_exact: bool,
}

#[expect(clippy::large_enum_variant, reason = "it lives only while one expression is translated")]
pub enum Typed {
    Nodes(Place),
    Number(Term),
    Text(Term),
    Truth(Term),
    Unknown,
}

impl Place {
    pub fn shape(&self) -> Shape {
        self.variable.shape.descend(&self.path)
    }

    pub fn is_uninitialised(&self) -> Check {
        let flags = self.variable.flags.iter().map(|flag| flag.1.is_unset());
        match self.path.first() {
            Some(part) if !part.is_empty() => Check::uninitialised(
                Term::any(self.variable.flag(part).map(Node::is_unset)),
                &format!("{}.{part}", self.name),
            ),
            _ => Check::uninitialised(if flags.len() == 0 { Term::FALSE } else { Term::all(flags) }, &self.name),
        }
    }

    fn step(mut self, step: &Step) -> Self {
        let name = match (step.axis, &step.test) {
            (Axis::Itself, _) | (Axis::Child, NodeTest::Text) if step.predicates.is_empty() => return self,
            (Axis::Child, NodeTest::Name(name)) => Some(name.local.clone()),
            (Axis::Attribute, NodeTest::Name(name)) => Some(format!("@{name}")),
            (Axis::Parent | Axis::Other, _) => {
                self.path.truncate(1);
                None
            }
            _ => None,
        };
        if self.is_exact {
            // A cell stands for the first of the elements with its name.
            let is_first = step.predicates == [XPath::Number(1.0)];
            self.path.extend(name.clone());
            self.is_exact = name.is_some() && (is_first || step.predicates.is_empty() && !self.shape().repeated);
        }
        self
    }

    /// What a query selects here. An absolute one starts with the name of the element that it is about.
    pub fn query(self, query: Option<&Expression>) -> Self {
        match query.map(Expression::xpath) {
            None => self,
            Some(Some(xpath)) => self.follow(xpath),
            Some(None) => Self { is_exact: false, ..self },
        }
    }

    fn follow(self, xpath: &XPath) -> Self {
        let XPath::Path { start: start @ (PathStart::Root | PathStart::Context), steps } = xpath else {
            return Self { is_exact: false, ..self };
        };
        let shape = self.shape();
        let is_own_name = steps.first().is_some_and(|step| match (step.axis, &step.test) {
            (Axis::Child, NodeTest::Name(name)) => {
                let is_itself =
                    shape.element.as_ref().map_or(self.path.last() == Some(&name.local), |it| it.local == name.local);
                let is_child = shape.child(&name.local).is_known();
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

/// Evaluates one expression, and collects the faults that it may raise.
struct Evaluation<'e, 'a, 'r> {
    builder: &'e mut Builder<'a, 'r>,
    context: &'e Context<'e>,
    expression: &'e Expression,
    checks: Vec<Check>,
}

impl Builder<'_, '_> {
    pub(super) fn place(&mut self, context: &Context, name: &str, part: Option<&str>) -> Option<Place> {
        let variable = self.variable(context, name)?;
        let is_whole = variable.is_message() || variable.ty.is_none();
        let path = part.or((!is_whole).then_some("")).map(str::to_owned).into_iter().collect();
        Some(Place { name: name.to_owned(), variable, path, is_exact: true })
    }

    pub(super) fn node(&mut self, place: &Place) -> Node {
        self.graph.store.descend(place.variable.node, &place.path)
    }

    pub(super) fn property_place(&mut self, context: &Context, name: &str, property: &QName) -> Option<Place> {
        let whole = self.place(context, name, None)?;
        Some(match whole.variable.ty.clone().and_then(|ty| self.property_path(context, property, &ty)) {
            Some(path) => Place { path, ..whole },
            None => Place { is_exact: false, ..whole },
        })
    }

    pub(super) fn property_path(&self, context: &Context, property: &QName, ty: &VariableType) -> Option<Vec<String>> {
        let alias = context.member.definitions.alias(property, ty)?;
        let variable =
            Variable { node: self.outside, ty: Some(ty.clone()), shape: context.shape(Some(ty)), flags: Vec::new() };
        let path = vec![alias.part.as_ref().map(|part| part.to_string()).unwrap_or_default()];
        let place = Place { name: String::new(), variable, path, is_exact: true }.query(alias.query.as_ref());
        place.is_exact.then_some(place.path)
    }

    pub(super) fn evaluate(&mut self, context: &Context, expression: &Expression) -> (Typed, Vec<Check>) {
        let Some(xpath) = expression.xpath() else {
            self.reader
                .abstracted(expression.span, "an expression that is opaque or not XPath 1.0 has an unknown value");
            return (Typed::Unknown, Vec::new());
        };
        let mut evaluation = Evaluation { builder: self, context, expression, checks: Vec::new() };
        (evaluation.value(xpath), evaluation.checks)
    }

    pub(super) fn condition(&mut self, context: &Context, expression: &Expression) -> (Term, Vec<Check>) {
        let (value, checks) = self.evaluate(context, expression);
        (self.as_truth(value), checks)
    }

    pub(super) fn number(&mut self, context: &Context, expression: &Expression) -> (Term, Vec<Check>) {
        let (value, checks) = self.evaluate(context, expression);
        (self.as_number(value), checks)
    }

    pub(super) fn text(&mut self, context: &Context, expression: &Expression) -> (Term, Vec<Check>) {
        let (value, checks) = self.evaluate(context, expression);
        (self.as_text(value), checks)
    }

    /// For nodes, the text of the first, or that there is none.
    pub(super) fn as_text(&mut self, value: Typed) -> Term {
        match value {
            Typed::Nodes(place) if place.is_exact && !place.path.is_empty() => self.node(&place).read(),
            Typed::Number(term) | Typed::Text(term) | Typed::Truth(term) => term,
            _ => Term::UNKNOWN,
        }
    }

    fn as_number(&mut self, value: Typed) -> Term {
        match value {
            Typed::Number(term) => term,
            Typed::Truth(term) => term.through(Function::Bit),
            other => self.as_text(other).through(Function::Number),
        }
    }

    fn as_truth(&mut self, value: Typed) -> Term {
        match value {
            Typed::Truth(term) => term,
            Typed::Number(term) => term.through(Function::NonZero),
            Typed::Text(term) => term.through(Function::NonEmpty),
            other => self.as_text(other).through(Function::Exists),
        }
    }
}

impl Evaluation<'_, '_, '_> {
    fn value(&mut self, xpath: &XPath) -> Typed {
        match xpath {
            XPath::Number(number) => Typed::Number(Term::Const(Value::number(*number))),
            XPath::Text(text) => Typed::Text(Term::Const(Value::text(text))),
            XPath::QName(name) => Typed::Text(Term::word(&name.local)),
            XPath::Variable { name, part } => {
                let place = self.builder.place(self.context, name, part.as_deref());
                self.read(place)
            }
            XPath::Negate(operand) => Typed::Number(Term::count(0).numeric(Op::Sub, self.number(operand))),
            XPath::Binary(left, operator, right) => self.binary(left, *operator, right),
            XPath::Call { function, arguments } => self.call(function, arguments),
            XPath::Filter { primary, predicates } => match self.value(primary) {
                Typed::Nodes(place) => {
                    Typed::Nodes(Place { is_exact: place.is_exact && *predicates == [XPath::Number(1.0)], ..place })
                }
                _ => Typed::Unknown,
            },
            XPath::Path { start: PathStart::From(start), steps } => match self.nodes(start) {
                Some(place) => {
                    let place = steps.iter().fold(place, Place::step);
                    if !place.is_exact {
                        self.give_up("a path with a wildcard, a predicate or a repeated element");
                    }
                    Typed::Nodes(place)
                }
                None => Typed::Unknown,
            },
            XPath::Path { .. } => {
                let process = &self.context.member.process;
                if process.version != Version::Bpel20 || process.is_abstract {
                    return self.give_up("a path that starts at no variable");
                }
                self.checks.push(Check::new(
                    Term::TRUE,
                    "subLanguageExecutionFault",
                    format!("a path in `{}` starts at no variable", self.expression.text),
                ));
                Typed::Unknown
            }
        }
    }

    fn give_up(&mut self, what: &str) -> Typed {
        self.builder.reader.abstracted(self.expression.span, format!("{what} has an unknown value"));
        Typed::Unknown
    }

    fn nodes(&mut self, xpath: &XPath) -> Option<Place> {
        if let XPath::Variable { name, part } = xpath {
            let place = self.builder.place(self.context, name, part.as_deref())?;
            self.checks.push(place.is_uninitialised());
            return Some(place);
        }
        if let Typed::Nodes(place) = self.value(xpath) { Some(place) } else { None }
    }

    /// A variable or a part of a simple type is a value of that type, and anything else a node.
    fn read(&mut self, place: Option<Place>) -> Typed {
        let Some(place) = place else { return Typed::Unknown };
        self.checks.push(place.is_uninitialised());
        let shape = place.shape();
        let simple =
            shape.simple().filter(|_| shape.element.is_none() || self.context.member.process.version.is_bpel4ws());
        let Some(simple) = simple.filter(|_| place.is_exact) else { return Typed::Nodes(place) };
        let text = self.builder.node(&place).read();
        match simple {
            Simple::Boolean => Typed::Truth(text.through(Function::Flag)),
            Simple::Integer | Simple::Decimal => Typed::Number(text.through(Function::Number)),
            Simple::Text => Typed::Text(text),
        }
    }

    fn number(&mut self, xpath: &XPath) -> Term {
        let value = self.value(xpath);
        self.builder.as_number(value)
    }

    fn truth(&mut self, xpath: &XPath) -> Term {
        let value = self.value(xpath);
        self.builder.as_truth(value)
    }

    fn binary(&mut self, left: &XPath, operator: Operator, right: &XPath) -> Typed {
        let op = match operator {
            Operator::And | Operator::Or => {
                let (first, known) = (self.truth(left), self.checks.len());
                let second = self.truth(right);
                let goes_on = if operator == Operator::And { first.clone() } else { !first.clone() }.possibly();
                self.checks[known..].iter_mut().for_each(|check| check.when = goes_on.clone().and(check.when.clone()));
                return Typed::Truth(if operator == Operator::And { first.and(second) } else { first.or(second) });
            }
            Operator::Union => return self.give_up("a union of nodes"),
            Operator::Equal => Op::Eq,
            Operator::NotEqual => Op::Ne,
            Operator::Less => Op::Lt,
            Operator::LessOrEqual => Op::Le,
            Operator::Greater => Op::Gt,
            Operator::GreaterOrEqual => Op::Ge,
            Operator::Add => Op::Add,
            Operator::Subtract => Op::Sub,
            Operator::Multiply => Op::Mul,
            Operator::Divide => Op::Div,
            Operator::Modulo => Op::Rem,
        };
        let operands = [self.value(left), self.value(right)];
        let has = |test: fn(&Typed) -> bool| operands.iter().any(test);
        let is_equality = matches!(op, Op::Eq | Op::Ne);
        if is_equality && has(|it| matches!(it, Typed::Truth(_))) {
            let [left, right] = operands.map(|it| self.builder.as_truth(it).through(Function::Bit));
            return Typed::Truth(left.numeric(op, right));
        }
        if is_equality && !has(|it| matches!(it, Typed::Number(_))) {
            let function = if op == Op::Eq { Function::TextEqual } else { Function::TextDiffers };
            return Typed::Truth(Term::apply(function, operands.map(|it| self.builder.as_text(it))));
        }
        let [left, right] = operands.map(|it| {
            if matches!(it, Typed::Nodes(_)) { self.builder.as_text(it) } else { self.builder.as_number(it) }
        });
        if op.is_comparison() { Typed::Truth(left.numeric(op, right)) } else { Typed::Number(left.numeric(op, right)) }
    }

    fn call(&mut self, function: &QName, arguments: &[XPath]) -> Typed {
        let on_texts = |evaluation: &mut Self, function: Function| {
            let values = arguments.iter().map(|argument| evaluation.value(argument)).collect_vec();
            Term::apply(function, values.into_iter().map(|value| evaluation.builder.as_text(value)))
        };
        match (function.local.as_str(), arguments) {
            ("getVariableData" | "getContainerData", [XPath::Text(name), rest @ ..]) => self.variable_data(name, rest),
            ("getVariableProperty" | "getContainerProperty", [XPath::Text(name), XPath::QName(property)]) => {
                let place = self.builder.property_place(self.context, name, property);
                self.read(place)
            }
            _ if !function.namespace.is_empty() => {
                arguments.iter().for_each(|argument| _ = self.value(argument));
                self.give_up(&format!("`{function}()`"))
            }
            ("true", []) => Typed::Truth(Term::TRUE),
            ("false", []) => Typed::Truth(Term::FALSE),
            ("not", [inner]) => Typed::Truth(!self.truth(inner)),
            ("boolean", [inner]) => Typed::Truth(self.truth(inner)),
            ("number", [inner]) => Typed::Number(self.number(inner)),
            ("floor", [inner]) => Typed::Number(self.number(inner).through(Function::Floor)),
            ("ceiling", [inner]) => Typed::Number(self.number(inner).through(Function::Ceiling)),
            ("round", [inner]) => Typed::Number(self.number(inner).through(Function::Round)),
            ("count", [inner]) => match self.nodes(inner) {
                Some(place) if place.is_exact && place.shape().is_known() => Typed::Number(Term::apply(
                    Function::Count,
                    [self.builder.as_text(Typed::Nodes(place)), Term::count(1)],
                )),
                _ => self.give_up("the number of repeated elements"),
            },
            ("string", [_]) => Typed::Text(on_texts(self, Function::String)),
            ("concat", _) => Typed::Text(on_texts(self, Function::Concat)),
            ("substring", _) => Typed::Text(on_texts(self, Function::Substring)),
            ("substring-before", _) => Typed::Text(on_texts(self, Function::Before)),
            ("substring-after", _) => Typed::Text(on_texts(self, Function::After)),
            ("normalize-space", _) => Typed::Text(on_texts(self, Function::Normalize)),
            ("translate", _) => Typed::Text(on_texts(self, Function::Translate)),
            ("starts-with", _) => Typed::Truth(on_texts(self, Function::StartsWith)),
            ("contains", _) => Typed::Truth(on_texts(self, Function::Contains)),
            ("string-length", _) => Typed::Number(on_texts(self, Function::Length)),
            _ => self.give_up(&format!("`{function}()`")),
        }
    }

    /// BPEL4WS names a variable, and then perhaps a part and a query, in strings.
    fn variable_data(&mut self, name: &str, rest: &[XPath]) -> Typed {
        let Some(words) = rest
            .iter()
            .map(|it| if let XPath::Text(text) = it { Some(text.as_str()) } else { None })
            .collect::<Option<Vec<_>>>()
        else {
            return self.give_up("a computed part or query");
        };
        let (queries, parts): (Vec<&str>, Vec<&str>) =
            words.iter().enumerate().partition_map(|(at, word)| match at > 0 || word.starts_with('/') {
                true => itertools::Either::Left(*word),
                false => itertools::Either::Right(*word),
            });
        let place = self.builder.place(self.context, name, parts.first().copied().filter(|part| !part.is_empty()));
        let place = place.map(|place| {
            queries.iter().fold(place, |place, query| match parse(query, false, &mut str::to_owned) {
                Ok(xpath) => place.follow(&xpath),
                Err(_) => Place { is_exact: false, ..place },
            })
        });
        self.read(place)
    }
}
