//! `assign`, which happens as a whole or not at all, `validate`, and what extensions do to variables.

use std::sync::Arc;

use itertools::Itertools;

use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::expression;
use super::expression::XPathValue;
use super::faults::Faults;
use super::place::{Extent, Place, node, place, property_place};
use crate::frontend::bpel::model::graph::{Op, Source};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::model::value::Value;
use crate::frontend::bpel::syntax::{self, AssignStep, CopyStep, Extension, FromSpec, LiteralValue, Selection, ToSpec};
use crate::frontend::bpel::xpath::XPath;
use crate::ir::Op::{Gt, Lt};

/// One copy: what may fail, what it does, and the variable that it changes.
#[derive(Default)]
struct CopyEffect {
    checks: Vec<FaultCheck>,
    ops: Vec<Op>,
    changes: Option<(String, Node)>,
}

enum CopySource {
    Place(Place),
    Other(Source),
}

pub fn assign(
    out: &mut Emitter,
    faults: &mut Faults,
    context: &Context,
    steps: &[AssignStep],
    validate: bool,
    strict: bool,
    next: Vec<Op>,
) -> Vec<Op> {
    let mut copies = steps.iter().flat_map(|step| assign_step(out, context, step, strict)).collect_vec();
    let changed = copies.iter().filter_map(|copy| copy.changes.clone()).unique().collect_vec();
    if validate {
        let checks = changed.iter().flat_map(|(name, _)| validation(out, context, name)).collect();
        copies.push(CopyEffect { checks, ..CopyEffect::default() });
    }
    let can_fail_late = copies.iter().skip(1).flat_map(|copy| &copy.checks).any(|check| check.when != Term::FALSE);
    let saved = changed.iter().filter(|_| can_fail_late);
    let saved =
        saved.map(|(name, node)| (*node, out.cell(context, &format!("{name} before"), Kind::Record))).collect_vec();
    let forget = saved.iter().map(|it| Op::clear(it.1)).collect_vec();
    let undo = saved.iter().map(|it| Op::Copy(it.0, Source::Whole(it.1))).chain(forget.clone()).collect_vec();
    let all = copies.into_iter().rfold([forget, next].concat(), |rest, copy| {
        faults.checked_with_undo(out, context, copy.checks, &undo, [copy.ops, rest].concat())
    });
    saved.iter().map(|it| Op::Copy(it.1, Source::Whole(it.0))).chain(all).collect()
}

fn assign_step(out: &mut Emitter, context: &Context, step: &AssignStep, strict: bool) -> Vec<CopyEffect> {
    match step {
        AssignStep::Copy(copy) => vec![copy_step(out, context, copy, strict)],
        AssignStep::Extension { extension, targets } if targets.is_empty() => {
            vec![CopyEffect { ops: run_extension(out, context, extension), ..CopyEffect::default() }]
        }
        AssignStep::Extension { extension, targets } => {
            out.abstracted(
                extension.name.span,
                format!("<{}> is taken to give an unknown value to its target", extension.written),
            );
            let places = targets.iter().filter_map(|to| target(out, context, to)).collect_vec();
            places
                .into_iter()
                .map(|to| write(out, to.unknown(), CopySource::Other(Source::Unknown), Vec::new()))
                .collect()
        }
    }
}

pub fn initialise(
    out: &mut Emitter,
    faults: &mut Faults,
    context: &Context,
    variable: &syntax::Variable,
    next: Vec<Op>,
) -> Vec<Op> {
    let Some((from, to)) = variable.initial.as_ref().zip(place(context, &variable.name, None)) else {
        return next;
    };
    let (from, mut checks) = origin(out, context, from);
    if let CopySource::Place(from) = &from {
        checks.extend([is_missing(out, from), is_ambiguous(out, from)]);
        from.report_if_not_followed(out, variable.name.span);
    }
    let (CopyEffect { checks, ops, .. }, context) = (write(out, to, from, checks), context.at(variable.name.span));
    let logged = out.scene(&context, format!("`{}` gets its first value", variable.name));
    faults.checked_with_undo(out, &context, checks, &[logged], [ops, next].concat())
}

pub fn set_variable(out: &mut Emitter, context: &Context, name: &str, from: Source) -> Vec<Op> {
    let Some(to) = place(context, name, Some("")) else { return Vec::new() };
    write(out, to, CopySource::Other(from), Vec::new()).ops
}

/// It completes, and any variable that it names may have any value afterwards.
pub fn run_extension(out: &mut Emitter, context: &Context, extension: &Extension) -> Vec<Op> {
    let named =
        extension.variables.iter().unique().filter_map(|name| Some((name, context.variable(name)?))).collect_vec();
    let effect = match named.iter().map(|it| format!("`{}`", it.0)).join(", ") {
        names if names.is_empty() => "to change no variable".to_owned(),
        names => format!("to give unknown values to {names}"),
    };
    let text = format!("<{}> is taken to complete, and {effect}", extension.written);
    out.abstracted(extension.name.span, &text);
    let writes =
        named.iter().flat_map(|(_, it)| [vec![Op::Copy(it.node, Source::Unknown)], it.mark_initialised()].concat());
    [out.assumed(context, text), writes.collect()].concat()
}

fn selected_place(
    out: &mut Emitter,
    context: &Context,
    Selection { variable, part, query }: &Selection,
) -> Option<Place> {
    let whole = place(context, variable, part.as_ref().map(|part| part.as_str()).filter(|part| !part.is_empty()))?;
    let place = whole.query(query.as_ref());
    if let (Some(query), Extent::Unknown) = (query, place.extent) {
        out.abstracted(
            query.span,
            "a query with a wildcard, a predicate or a repeated element selects something unknown",
        );
    }
    Some(place)
}

fn origin(out: &mut Emitter, context: &Context, from: &FromSpec) -> (CopySource, Vec<FaultCheck>) {
    let place = match from {
        FromSpec::Variable(selection) => selected_place(out, context, selection),
        FromSpec::Property { variable, property } => property_place(context, variable, property),
        FromSpec::Expression(expression) => {
            return match expression::evaluate(out, context, expression) {
                (XPathValue::Nodes(place), checks) => (CopySource::Place(place), checks),
                (XPathValue::Unknown, checks) => (CopySource::Other(Source::Unknown), checks),
                (value, checks) => (CopySource::Other(Source::Text(expression::as_text(out, value))), checks),
            };
        }
        FromSpec::Literal(literal) => {
            let source = match &literal.value {
                LiteralValue::Text(text) => Source::Text(Term::Const(Value::text(text.trim()))),
                LiteralValue::Element(element) => Source::Xml(Arc::new(element.clone())),
            };
            return (CopySource::Other(source), Vec::new());
        }
        FromSpec::Opaque(span) => {
            out.abstracted(*span, "what is copied here has an unknown value");
            None
        }
        FromSpec::PartnerLink { .. } => None,
    };
    let checks = place.iter().map(Place::is_uninitialised).collect();
    (place.map_or(CopySource::Other(Source::Unknown), CopySource::Place), checks)
}

fn target(out: &mut Emitter, context: &Context, to: &ToSpec) -> Option<Place> {
    match to {
        ToSpec::Variable(selection) => selected_place(out, context, selection),
        ToSpec::Property { variable, property } => property_place(context, variable, property),
        ToSpec::Expression(expression) => match (expression.xpath()?, expression::evaluate(out, context, expression).0)
        {
            (XPath::Variable { name, part }, _) => place(context, name, part.as_deref()),
            (_, XPathValue::Nodes(place)) => Some(place),
            (xpath, _) => {
                let first = xpath
                    .descendants()
                    .find_map(|it| if let XPath::Variable { name, part } = it { Some((name, part)) } else { None })?;
                Some(place(context, first.0, first.1.as_deref())?.unknown())
            }
        },
        ToSpec::PartnerLink(name) => {
            out.abstracted(name.span, format!("giving `{name}` another address does not change who answers on it"));
            None
        }
        ToSpec::Opaque => None,
    }
}

fn copy_step(out: &mut Emitter, context: &Context, copy: &CopyStep, strict: bool) -> CopyEffect {
    let (from, mut checks) = origin(out, context, &copy.from);
    let to = target(out, context, &copy.to);
    if let CopySource::Place(from) = &from {
        let why = to.as_ref().and_then(|to| mismatch(from, to, copy.keep_source_name));
        checks.extend(why.map(|why| FaultCheck::new(Term::TRUE, "mismatchedAssignmentFailure", why)));
        checks.push(is_missing(out, from));
    }
    let ignored = checks.extract_if(.., |check| copy.ignore_missing_from_data && check.is_selection());
    let is_done = !Term::any(ignored.map(|check| check.when));
    if let CopySource::Place(from) = &from {
        checks.push(is_ambiguous(out, from));
        if !copy.ignore_missing_from_data {
            from.report_if_not_followed(out, copy.span);
        }
    }
    let Some(to) = to else { return CopyEffect { checks, ..CopyEffect::default() } };
    if strict && !copy.insert_missing_to_data && (to.path.len() > 1 || to.extent == Extent::Nothing) {
        let is_wrong = Term::any([to.is_uninitialised().when, to.is_empty(out), to.is_several(out)]);
        let why = format!("`{}` has no such element to copy to, or several", to.name);
        checks.push(FaultCheck::selection(is_done.clone().and(is_wrong), why));
    }
    let effect = write(out, to, from, checks);
    CopyEffect { ops: Op::when(is_done, effect.ops), ..effect }
}

fn is_missing(out: &mut Emitter, from: &Place) -> FaultCheck {
    FaultCheck::selection(from.is_empty(out), "what is to be copied is not there")
}

fn is_ambiguous(out: &mut Emitter, from: &Place) -> FaultCheck {
    FaultCheck::selection(from.is_several(out), "what is to be copied is there more than once")
}

fn write(out: &mut Emitter, to: Place, from: CopySource, checks: Vec<FaultCheck>) -> CopyEffect {
    let mut flags = match to.path.first() {
        Some(part) if !part.is_empty() => {
            to.variable.flag(part).map(|flag| Op::Set(flag, Term::TRUE)).into_iter().collect()
        }
        _ => to.variable.mark_initialised(),
    };
    let source = match from {
        _ if !to.is_exact() => Source::Unknown,
        CopySource::Place(from) if from.extent == Extent::Text && !to.path.is_empty() => {
            Source::Text(node(out, &from).read())
        }
        CopySource::Place(from)
            if matches!(from.extent, Extent::Node | Extent::List) && from.path.is_empty() == to.path.is_empty() =>
        {
            if to.path.is_empty() && from.variable.ty == to.variable.ty {
                flags.clear();
                Source::Whole(from.variable.node)
            } else {
                Source::Node(node(out, &from))
            }
        }
        CopySource::Other(source) if !to.path.is_empty() => source,
        _ => Source::Unknown,
    };
    let ops = [create_part(out, &to), vec![Op::Copy(node(out, &to), source)], flags].concat();
    CopyEffect { checks, ops, changes: Some((to.name, to.variable.node)) }
}

/// Engines create a part that has no value yet when something is copied into it.
fn create_part(out: &mut Emitter, to: &Place) -> Vec<Op> {
    let [name, _, ..] = &to.path[..] else { return Vec::new() };
    let part = Place { path: vec![name.clone()], ..to.clone() };
    Op::when(part.is_uninitialised().when, vec![Op::Copy(node(out, &part), Source::Skeleton(part.shape()))])
}

pub fn validation(out: &mut Emitter, context: &Context, name: &str) -> Vec<FaultCheck> {
    let Some(whole) = place(context, name, None) else { return Vec::new() };
    out.abstracted(context.origin, "validation looks only at the ranges of the numbers that are tracked");
    let (mut checks, shape) = (vec![whole.is_uninitialised()], whole.shape());
    for path in shape.leaves().into_iter().chain(shape.simple().map(|_| Vec::new())) {
        let (low, high) = shape.descend(&path).range();
        let value = node(out, &Place { path: [whole.path.clone(), path].concat(), ..whole.clone() }).read();
        let limits = [(Lt, low), (Gt, high)]
            .into_iter()
            .filter(|limit| limit.1.is_finite() && limit.1.abs() < f64::from(i32::MAX));
        let is_outside =
            Term::any(limits.map(|(op, limit)| value.clone().numeric(op, Term::Const(Value::number(limit))).surely()));
        checks.push(FaultCheck::new(
            is_outside,
            "invalidVariables",
            format!("a number in `{name}` is outside its range"),
        ));
    }
    checks
}

fn mismatch(from: &Place, to: &Place, keeps_name: bool) -> Option<String> {
    let (given, wanted) = (from.variable.ty.as_ref()?, to.variable.ty.as_ref()?);
    if (from.path.is_empty() || to.path.is_empty()) && from.is_exact() && to.is_exact() {
        let is_same = from.path == to.path && given.name().local == wanted.name().local;
        return (!is_same).then(|| format!("`{}` and `{}` are not messages of one type", from.name, to.name));
    }
    let (given, wanted) = (from.shape(), to.shape());
    let wanted = wanted.element.as_ref().filter(|_| keeps_name && to.path.len() == 1)?;
    (!given.substitutes_for(wanted)?).then(|| format!("`{}` must stay an element `{wanted}`", to.name))
}
