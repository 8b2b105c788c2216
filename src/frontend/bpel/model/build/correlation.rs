//! Correlation sets: which messages are for this instance, and which raise `correlationViolation`.

use super::check::FaultCheck;
use super::context::Context;
use super::emitter::Emitter;
use super::place::property_path;
use crate::frontend::bpel::model::function::Function;
use crate::frontend::bpel::model::graph::{Op, Source};
use crate::frontend::bpel::model::outside::fixed_value;
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::syntax::{Correlation, Initiate, MessageUse, VariableType};

/// A set's cell that says that it is initiated, and for each property its cell and its path in a message.
type Keys = (Node, Vec<(Node, Option<Vec<String>>)>);

fn keys(out: &mut Emitter, context: &Context, correlation: &Correlation, ty: Option<&VariableType>) -> Option<Keys> {
    let (set, declared) = context.find(|frame| &frame.sets, &correlation.set)?;
    let mut keys = Vec::new();
    for property in &declared.properties {
        let cell = out.graph.store.child(set, &property.local, Kind::Data);
        out.graph.keys.push(cell);
        keys.push((cell, ty.and_then(|ty| property_path(context, property, ty))));
    }
    Some((out.graph.store.child(set, "is initiated", Kind::Control), keys))
}

/// A property whose value a message must have once its set is initiated.
pub struct Key {
    initiated: Node,
    cell: Node,
    property: String,
    path: Option<Vec<String>>,
}

/// `local` names the sets that do not exist before the message is taken.
pub fn routing_keys(
    out: &mut Emitter,
    context: &Context,
    message: &MessageUse,
    local: &[&str],
    ty: Option<&VariableType>,
) -> Vec<Key> {
    let mut all = Vec::new();
    for correlation in
        message.correlations.iter().filter(|it| it.initiate != Initiate::Yes && !local.contains(&it.set.as_str()))
    {
        let Some((initiated, keys)) = keys(out, context, correlation, ty) else { continue };
        let property = |cell: Node| out.graph.store[cell].name.to_string();
        all.extend(keys.into_iter().map(|(cell, path)| Key { initiated, cell, property: property(cell), path }));
    }
    all
}

/// Whether a message has the values of the sets that are initiated. One that has not is for another instance.
pub fn correlates(out: &mut Emitter, keys: &[Key], from: &Source) -> Term {
    Term::all(keys.iter().map(|key| {
        let value = key.path.as_ref().map_or(Term::UNKNOWN, |path| match from {
            Source::Node(node) => out.graph.store.descend(*node, path).read(),
            Source::Outside(shape, payload) => {
                fixed_value(shape, payload.as_ref(), path).map_or(Term::UNKNOWN, Term::Const)
            }
            _ => Term::UNKNOWN,
        });
        key.initiated.is_unset().or(Term::apply(Function::TextEqual, [key.cell.read(), value]))
    }))
}

/// Whether every message with the values of `own` has those of `other`, and whether some message has.
pub fn also_fits(own: &[Key], other: &[Key]) -> [Term; 2] {
    let (mut always, mut sometimes) = (Vec::new(), Vec::new());
    for key in other {
        let is_same_field = |it: &&Key| it.property == key.property || it.path.is_some() && it.path == key.path;
        let agrees = |it: &Key, function| match it.cell == key.cell {
            true => Term::TRUE,
            false => Term::apply(function, [it.cell.read(), key.cell.read()]),
        };
        let fixing = own.iter().filter(is_same_field);
        let forced = fixing.clone().map(|it| it.initiated.is_set().and(agrees(it, Function::TextEqual)));
        let allowed = fixing.map(|it| it.initiated.is_unset().or(agrees(it, Function::MayEqual)));
        always.push(key.initiated.is_unset().or(Term::any(forced)));
        sometimes.push(key.initiated.is_unset().or(Term::all(allowed)));
    }
    [always, sometimes].map(Term::all)
}

/// The violations that a message may be, and how it initiates its sets. An open partner keeps to their values.
pub fn correlate(
    out: &mut Emitter,
    context: &Context,
    correlations: &[&Correlation],
    ty: Option<&VariableType>,
    message: Node,
    is_open: bool,
) -> (Vec<FaultCheck>, Vec<Op>) {
    let (mut checks, mut ops) = (Vec::new(), Vec::new());
    for correlation in correlations {
        let Some((initiated, keys)) = keys(out, context, correlation, ty) else { continue };
        let violation = |when: Term, why: &str| {
            FaultCheck::new(when, "correlationViolation", format!("`{}` {why}", correlation.set))
        };
        match correlation.initiate {
            // BPEL4WS has no `join`, and lets every start activity initiate the set.
            Initiate::Yes if !context.member.process.version.is_bpel4ws() => {
                checks.push(violation(initiated.is_set(), "is initiated already"))
            }
            Initiate::No => checks.push(violation(initiated.is_unset(), "is not initiated yet")),
            _ => {}
        }
        let (mut first, mut later) = (vec![Op::Set(initiated, Term::TRUE)], Vec::new());
        for (cell, path) in keys {
            let field = path.map(|path| out.graph.store.descend(message, &path));
            let value = field.map_or(Term::UNKNOWN, Node::read);
            first.push(Op::Set(cell, value.clone()));
            if is_open {
                later.extend(field.map(|field| Op::Set(field, cell.read())));
            } else {
                let differs = Term::apply(Function::TextDiffers, [cell.read(), value]).surely();
                checks.push(violation(initiated.is_set().and(differs), "has another value than the message"));
            }
        }
        ops.extend(Op::branch(initiated.is_unset(), first, later));
    }
    (checks, ops)
}
