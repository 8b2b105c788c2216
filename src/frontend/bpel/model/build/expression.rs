//! XPath as terms over the store. What cannot be followed is unknown.

use itertools::Itertools;

use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::place::{Extent, Place, place, property_place};
use crate::frontend::bpel::model::function::Function;
use crate::frontend::bpel::model::shape::Simple;
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::model::value::Value;
use crate::frontend::bpel::names::{QName, Version};
use crate::frontend::bpel::syntax::Expression;
use crate::frontend::bpel::xpath::{Operator, PathStart, XPath};
use crate::ir::Op;

#[expect(clippy::large_enum_variant, reason = "it lives only while one expression is translated")]
pub enum XPathValue {
    Nodes(Place),
    Number(Term),
    Text(Term),
    Truth(Term),
    Unknown,
}

/// Evaluates one expression, and collects the faults that it may raise.
struct Evaluator<'e> {
    out: &'e mut Emitter,
    context: &'e Context<'e>,
    expression: &'e Expression,
    checks: Vec<FaultCheck>,
}

pub fn evaluate(out: &mut Emitter, context: &Context, expression: &Expression) -> (XPathValue, Vec<FaultCheck>) {
    let Some(xpath) = expression.xpath() else {
        out.abstracted(expression.span, "an expression that is opaque or not XPath 1.0 has an unknown value");
        return (XPathValue::Unknown, Vec::new());
    };
    let mut evaluator = Evaluator { out, context, expression, checks: Vec::new() };
    (evaluator.value(xpath), evaluator.checks)
}

pub fn condition(out: &mut Emitter, context: &Context, expression: &Expression) -> (Term, Vec<FaultCheck>) {
    let (value, checks) = evaluate(out, context, expression);
    (as_truth(out, value), checks)
}

pub fn number(out: &mut Emitter, context: &Context, expression: &Expression) -> (Term, Vec<FaultCheck>) {
    let (value, checks) = evaluate(out, context, expression);
    (as_number(out, value), checks)
}

pub fn text(out: &mut Emitter, context: &Context, expression: &Expression) -> (Term, Vec<FaultCheck>) {
    let (value, checks) = evaluate(out, context, expression);
    (as_text(out, value), checks)
}

/// For nodes, the text of the first, or that there is none.
pub fn as_text(out: &mut Emitter, value: XPathValue) -> Term {
    match value {
        XPathValue::Nodes(place) => place.first(out),
        // As a text, -0 is 0 and infinity is no number.
        XPathValue::Number(term) => term.through(Function::String),
        XPathValue::Text(term) | XPathValue::Truth(term) => term,
        XPathValue::Unknown => Term::UNKNOWN,
    }
}

fn as_number(out: &mut Emitter, value: XPathValue) -> Term {
    match value {
        XPathValue::Number(term) => term,
        XPathValue::Truth(term) => term.through(Function::Bit),
        other => as_text(out, other).through(Function::Number),
    }
}

fn as_truth(out: &mut Emitter, value: XPathValue) -> Term {
    match value {
        XPathValue::Truth(term) => term,
        XPathValue::Number(term) => term.through(Function::NonZero),
        XPathValue::Text(term) => term.through(Function::NonEmpty),
        other => as_text(out, other).through(Function::Exists),
    }
}

/// A comparison of nodes holds if it does for any of them. With a Boolean, only their presence counts.
fn compare(out: &mut Emitter, op: Op, operands: [XPathValue; 2]) -> Term {
    let has = |test: fn(&XPathValue) -> bool| operands.iter().any(test);
    let is_equality = matches!(op, Op::Eq | Op::Ne);
    if has(|it| matches!(it, XPathValue::Unknown)) {
        return Term::UNKNOWN;
    }
    if has(|it| matches!(it, XPathValue::Truth(_))) && (is_equality || has(|it| matches!(it, XPathValue::Nodes(_)))) {
        let [left, right] = operands.map(|it| as_truth(out, it).through(Function::Bit));
        return left.numeric(op, right);
    }
    let function = match op {
        _ if !is_equality || has(|it| matches!(it, XPathValue::Number(_))) => Function::Numeric(op),
        Op::Eq => Function::TextEqual,
        _ => Function::TextDiffers,
    };
    let [left, right] = operands.map(|operand| match operand {
        XPathValue::Nodes(place) if place.extent == Extent::List => {
            let rest = place.second(out).is(Term::ABSENT).if_else(Term::ABSENT, Term::UNKNOWN);
            vec![place.first(out), rest]
        }
        XPathValue::Nodes(place) => vec![place.first(out)],
        other if function == Function::Numeric(op) => vec![as_number(out, other)],
        other => vec![as_text(out, other)],
    });
    Term::any(left.into_iter().cartesian_product(right).map(|(left, right)| Term::apply(function, [left, right])))
}

impl Evaluator<'_> {
    fn value(&mut self, xpath: &XPath) -> XPathValue {
        match xpath {
            XPath::Number(number) => XPathValue::Number(Term::Const(Value::number(*number))),
            XPath::Text(text) => XPathValue::Text(Term::Const(Value::text(text))),
            XPath::Query(_) => XPathValue::Unknown,
            XPath::QName(name) => XPathValue::Text(Term::word(&name.local)),
            XPath::Variable { name, part } => {
                let place = place(self.context, name, part.as_deref());
                self.read(place)
            }
            XPath::Negate(operand) => {
                XPathValue::Number(self.number(operand).numeric(Op::Mul, Term::Const(Value::number(-1.0))))
            }
            XPath::Binary(left, operator, right) => self.binary(left, *operator, right),
            XPath::Call { function, arguments } => self.call(function, arguments),
            XPath::Filter { primary, predicates } => match self.value(primary) {
                XPathValue::Nodes(place) => self.selected(place.filter(predicates)),
                _ => XPathValue::Unknown,
            },
            XPath::Path { start: PathStart::From(start), steps } => match self.nodes(start) {
                Some(place) => self.selected(steps.iter().fold(place, Place::step)),
                None => XPathValue::Unknown,
            },
            XPath::Path { .. } => {
                let process = &self.context.member.process;
                if process.version != Version::Bpel20 || process.is_abstract {
                    return self.untracked("a path that starts at no variable");
                }
                self.checks.push(FaultCheck::new(
                    Term::TRUE,
                    "subLanguageExecutionFault",
                    format!("a path in `{}` starts at no variable", self.expression.text),
                ));
                XPathValue::Unknown
            }
        }
    }

    fn untracked(&mut self, what: &str) -> XPathValue {
        self.out.abstracted(self.expression.span, format!("{what} has an unknown value"));
        XPathValue::Unknown
    }

    fn selected(&mut self, place: Place) -> XPathValue {
        match place.extent {
            Extent::Unknown => _ = self.untracked("a path with a wildcard, a predicate or a repeated element"),
            Extent::List => _ = self.untracked("what follows the first of a repeated element"),
            _ => {}
        }
        XPathValue::Nodes(place)
    }

    fn count(&mut self, xpath: &XPath) -> XPathValue {
        let Some(place) = self.nodes(xpath) else {
            return self.untracked("the number of these nodes");
        };
        let count = |first: Term, otherwise: Term| Term::apply(Function::Count, [first, otherwise]);
        XPathValue::Number(match place.extent {
            Extent::List => {
                let several = Term::Const(Value::at_least(2));
                let (first, second) = (place.first(self.out), place.second(self.out));
                let has_second = second.through(Function::Exists);
                count(first, Term::apply(Function::Either, [has_second, several, Term::count(1)]))
            }
            Extent::Node | Extent::Text if place.shape().is_known() => count(place.first(self.out), Term::count(1)),
            _ => {
                self.untracked("the number of these nodes");
                place.is_empty(self.out).if_else(Term::count(0), Term::UNKNOWN)
            }
        })
    }

    fn nodes(&mut self, xpath: &XPath) -> Option<Place> {
        if let XPath::Variable { name, part } = xpath {
            let place = place(self.context, name, part.as_deref())?;
            self.checks.push(place.is_uninitialised());
            return Some(place);
        }
        if let XPathValue::Nodes(place) = self.value(xpath) { Some(place) } else { None }
    }

    /// A variable or a part of a simple type is a value of that type, and anything else a node.
    fn read(&mut self, place: Option<Place>) -> XPathValue {
        let Some(place) = place else { return XPathValue::Unknown };
        self.checks.push(place.is_uninitialised());
        let why = format!("a query in `{}` does not select exactly one node", self.expression.text);
        self.checks.push(FaultCheck::selection(place.is_empty(self.out).or(place.is_several(self.out)), why));
        place.report_if_not_followed(self.out, self.expression.span);
        let shape = place.shape();
        let simple =
            shape.simple().filter(|_| shape.element.is_none() || self.context.member.process.version.is_bpel4ws());
        let Some(simple) = simple.filter(|_| place.is_exact()) else { return XPathValue::Nodes(place) };
        let text = place.first(self.out);
        match simple {
            Simple::Boolean => XPathValue::Truth(text.through(Function::Flag)),
            Simple::Integer | Simple::Decimal => XPathValue::Number(text.through(Function::Number)),
            Simple::Text => XPathValue::Text(text),
        }
    }

    fn number(&mut self, xpath: &XPath) -> Term {
        let value = self.value(xpath);
        as_number(self.out, value)
    }

    fn truth(&mut self, xpath: &XPath) -> Term {
        let value = self.value(xpath);
        as_truth(self.out, value)
    }

    fn binary(&mut self, left: &XPath, operator: Operator, right: &XPath) -> XPathValue {
        let op = match operator {
            Operator::And | Operator::Or => {
                let (first, known) = (self.truth(left), self.checks.len());
                let second = self.truth(right);
                let goes_on = if operator == Operator::And { first.clone() } else { !first.clone() }.possibly();
                self.checks[known..].iter_mut().for_each(|check| check.when = goes_on.clone().and(check.when.clone()));
                return XPathValue::Truth(if operator == Operator::And { first.and(second) } else { first.or(second) });
            }
            Operator::Union => return self.untracked("a union of nodes"),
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
        if !op.is_comparison() {
            return XPathValue::Number(self.number(left).numeric(op, self.number(right)));
        }
        let operands = [self.value(left), self.value(right)];
        XPathValue::Truth(compare(self.out, op, operands))
    }

    fn call(&mut self, function: &QName, arguments: &[XPath]) -> XPathValue {
        let on_texts = |evaluator: &mut Self, function: Function| {
            let values = arguments.iter().map(|argument| evaluator.value(argument)).collect_vec();
            Term::apply(function, values.into_iter().map(|value| as_text(evaluator.out, value)))
        };
        match (function.local.as_str(), arguments) {
            ("getVariableData" | "getContainerData", [XPath::Text(name), rest @ ..]) => self.variable_data(name, rest),
            ("getVariableProperty" | "getContainerProperty", [XPath::Text(name), XPath::QName(property)]) => {
                let place = property_place(self.context, name, property);
                self.read(place)
            }
            _ if !function.namespace.is_empty() => {
                arguments.iter().for_each(|argument| _ = self.value(argument));
                self.untracked(&format!("`{function}()`"))
            }
            ("true", []) => XPathValue::Truth(Term::TRUE),
            ("false", []) => XPathValue::Truth(Term::FALSE),
            ("not", [inner]) => XPathValue::Truth(!self.truth(inner)),
            ("boolean", [inner]) => XPathValue::Truth(self.truth(inner)),
            ("number", [inner]) => XPathValue::Number(self.number(inner)),
            ("floor", [inner]) => XPathValue::Number(self.number(inner).through(Function::Floor)),
            ("ceiling", [inner]) => XPathValue::Number(self.number(inner).through(Function::Ceiling)),
            ("round", [inner]) => XPathValue::Number(self.number(inner).through(Function::Round)),
            ("count", [inner]) => self.count(inner),
            ("string", [_]) => XPathValue::Text(on_texts(self, Function::String)),
            ("concat", _) => XPathValue::Text(on_texts(self, Function::Concat)),
            ("substring", [text, positions @ ..]) => {
                let text = self.value(text);
                let mut terms = vec![as_text(self.out, text)];
                terms.extend(positions.iter().map(|position| self.number(position)));
                XPathValue::Text(Term::apply(Function::Substring, terms))
            }
            ("substring-before", _) => XPathValue::Text(on_texts(self, Function::Before)),
            ("substring-after", _) => XPathValue::Text(on_texts(self, Function::After)),
            ("normalize-space", _) => XPathValue::Text(on_texts(self, Function::Normalize)),
            ("translate", _) => XPathValue::Text(on_texts(self, Function::Translate)),
            ("starts-with", _) => XPathValue::Truth(on_texts(self, Function::StartsWith)),
            ("contains", _) => XPathValue::Truth(on_texts(self, Function::Contains)),
            ("string-length", _) => XPathValue::Number(on_texts(self, Function::Length)),
            _ => self.untracked(&format!("`{function}()`")),
        }
    }

    /// BPEL4WS names a variable, and then perhaps a part and a query, in strings.
    fn variable_data(&mut self, name: &str, rest: &[XPath]) -> XPathValue {
        let part = match rest.first() {
            Some(XPath::Text(part)) => Some(part.as_str()),
            _ => None,
        };
        let whole = place(self.context, name, part.filter(|part| !part.is_empty()));
        let place = match &rest[usize::from(part.is_some())..] {
            [] => whole,
            [XPath::Query(query)] => whole.map(|whole| whole.follow(query)),
            [XPath::Text(_)] => whole.map(Place::unknown),
            _ => return self.untracked("a computed part or query"),
        };
        self.read(place)
    }
}
