//! The values over which an open input ranges, found from what it is compared with.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::function::Function;
use super::graph::{Graph, Op};
use super::shape::{Presence, Shape, Simple};
use super::store::Node;
use super::term::Term;
use super::value::{Key, Value};
use crate::frontend::Reader;
use crate::frontend::representatives::Cuts;
use crate::graph::reachable;
use crate::ir;

/// The most combinations of values in one message. Further fields are not tracked.
const MOST_COMBINATIONS: usize = 256;
/// The most ways to leave out optional fields of one message. Further fields are taken to be there.
const MOST_OMISSIONS: usize = 64;

#[derive(Clone, Default)]
struct Uses {
    cuts: Cuts,
    literals: BTreeSet<Value>,
    as_flag: bool,
    for_presence: bool,
    as_text_node: bool,
    /// Something depends on it.
    is_read: bool,
    /// It is computed with, or compared with another number that varies.
    in_arithmetic: bool,
}

#[derive(Default)]
struct Flows {
    copied_to: FxHashMap<Node, Vec<Node>>,
    copied_from: FxHashMap<Node, Vec<Node>>,
    constants: FxHashMap<Node, BTreeSet<Value>>,
    uses: FxHashMap<Node, Uses>,
}

/// The cell that a term only converts.
fn plain_cell(term: &Term) -> Option<Node> {
    match term {
        Term::Cell(cell) => Some(*cell),
        Term::Apply(Function::Number | Function::String | Function::TextNode, inner) => plain_cell(&inner[0]),
        _ => None,
    }
}

/// The cells whose values a term reads, and not only whether they are there.
fn value_cells(term: &Term) -> Vec<Node> {
    match term {
        Term::Cell(cell) => vec![*cell],
        Term::Apply(Function::Exists | Function::Count | Function::Same, _) => Vec::new(),
        _ => term.operands().iter().flat_map(value_cells).collect(),
    }
}

fn closure(edges: &FxHashMap<Node, Vec<Node>>, start: Node) -> BTreeSet<Node> {
    reachable([start], |node| edges.get(&node).into_iter().flatten().copied()).into_iter().collect()
}

impl Flows {
    fn new(graph: &Graph, tested: &[Term]) -> Self {
        let (mut flows, mut terms) = (Self::default(), tested.iter().collect_vec());
        for step in &graph.steps {
            terms.extend(step.conditions());
            Op::visit_all(&step.ops, &mut |op| match op {
                Op::Set(to, Term::Const(value)) => _ = flows.constants.entry(*to).or_default().insert(value.clone()),
                Op::Set(to, term) if let Some(from) = plain_cell(term) => {
                    flows.copied_to.entry(from).or_default().push(*to);
                    flows.copied_from.entry(*to).or_default().push(from);
                }
                Op::Set(_, term) => terms.push(term),
                _ => {}
            });
        }
        terms.into_iter().for_each(|term| term.visit(&mut |part| flows.note(part)));
        flows
    }

    fn note(&mut self, term: &Term) {
        let Term::Apply(function, arguments) = term else { return };
        for (at, cell) in arguments.iter().enumerate().filter_map(|(at, it)| Some((at, plain_cell(it)?))) {
            let other = arguments.get(1 - at.min(1)).filter(|_| arguments.len() == 2 && *function != Function::Same);
            let sources = other.and_then(plain_cell).map(|it| closure(&self.copied_from, it)).unwrap_or_default();
            let held = sources.iter().filter_map(|source| self.constants.get(source)).flatten();
            let constants = held
                .chain(other.and_then(Term::as_constant))
                .filter(|it| **it != Value::Absent && it.as_text().is_some());
            let uses = self.uses.entry(cell).or_default();
            uses.is_read = true;
            match function {
                Function::TextNode => uses.as_text_node = true,
                Function::Numeric(op) if op.is_comparison() => {
                    let op = if at == 0 { *op } else { op.mirrored() };
                    constants.filter_map(Value::as_number).for_each(|number| uses.cuts.add(op, number));
                    uses.in_arithmetic |= other.and_then(Term::as_constant).is_none();
                }
                Function::Numeric(_) => uses.in_arithmetic = true,
                Function::NonZero => uses.cuts.add(ir::Op::Ne, 0.0),
                Function::NonEmpty => _ = uses.literals.insert(Value::text("")),
                Function::TextEqual
                | Function::TextDiffers
                | Function::MayEqual
                | Function::StartsWith
                | Function::Contains => uses.literals.extend(constants.cloned()),
                Function::Flag => uses.as_flag = true,
                Function::Exists | Function::Count => uses.for_presence = true,
                _ => {}
            }
        }
    }

    fn uses_of(&self, copies: &BTreeSet<Node>) -> Uses {
        copies.iter().filter_map(|cell| self.uses.get(cell)).fold(Uses::default(), |all, more| Uses {
            cuts: Cuts(&all.cuts.0 | &more.cuts.0),
            literals: &all.literals | &more.literals,
            as_flag: all.as_flag || more.as_flag,
            for_presence: all.for_presence || more.for_presence,
            as_text_node: all.as_text_node || more.as_text_node,
            is_read: all.is_read || more.is_read,
            in_arithmetic: all.in_arithmetic || more.in_arithmetic,
        })
    }
}

fn intervals(cuts: &Cuts, shape: &Shape) -> Vec<Value> {
    let intervals = cuts.intervals(shape.range(), shape.simple() == Some(Simple::Integer)).into_iter();
    intervals.map(|it| it.as_exact().map_or_else(|| Value::Among(Arc::new(it)), Value::number)).collect()
}

fn representatives(mut uses: Uses, shape: &Shape) -> Vec<Value> {
    // An empty element has no text node.
    uses.literals.extend((uses.as_text_node && shape.allows_empty_text()).then(|| Value::text("")));
    let is_number = shape.is_number() || !uses.cuts.is_empty();
    let (words, mut cuts) =
        (uses.literals.iter().filter(|it| !matches!(it, Value::Number(_))).cloned(), uses.cuts.clone());
    let mut values = match shape.enumeration() {
        _ if cuts.is_empty() && uses.literals.is_empty() && !uses.as_flag => vec![Value::Other([].into())],
        listed if !listed.is_empty() => listed,
        _ if uses.as_flag || shape.simple() == Some(Simple::Boolean) => vec![Value::TRUE, Value::FALSE],
        _ if is_number => {
            uses.literals.iter().filter_map(Value::as_number).for_each(|number| cuts.add(ir::Op::Eq, number));
            let words = words.filter(|_| !shape.is_number());
            if cuts.is_empty() {
                vec![Value::Other([].into())]
            } else {
                intervals(&cuts, shape).into_iter().chain(words).collect()
            }
        }
        _ => uses.literals.iter().cloned().chain([Value::Other(uses.literals.iter().cloned().collect())]).collect(),
    };
    values.extend((uses.for_presence && shape.presence == Presence::Undeclared).then_some(Value::Absent));
    values
}

/// `tested` holds the comparisons that properties make.
pub fn choose_representatives(graph: &mut Graph, tested: &[Term], loops: usize, reader: &mut Reader) {
    let flows = Flows::new(graph, tested);
    let [conditions, counts] = [&graph.loop_conditions, &graph.loop_counts]
        .map(|terms| terms.iter().flat_map(value_cells).collect::<BTreeSet<_>>());
    let (mut known, mut key_fields, mut first_instances) = (FxHashMap::default(), IndexSet::new(), Vec::new());
    for step in &mut graph.steps {
        let (origin, mut combinations, mut omissions) = (step.origin, 1, 1);
        let started = graph.starts.iter().find(|start| start.0 == step.from).map(|start| start.1);
        step.rewrite(|op| {
            let Op::Input(cell, shape) = op else { return vec![op] };
            let (uses, limits_a_loop, is_key) = known.entry(cell).or_insert_with(|| {
                let copies = closure(&flows.copied_to, cell);
                let uses = flows.uses_of(&copies);
                let limits_a_loop =
                    !copies.is_disjoint(&counts) || (uses.in_arithmetic && !copies.is_disjoint(&conditions));
                (uses, limits_a_loop, graph.keys.iter().any(|key| copies.contains(key)))
            });
            let title = graph.store.title(cell);
            let mut has_room = |ways: usize| {
                if omissions * ways <= MOST_OMISSIONS {
                    omissions *= ways;
                    return true;
                }
                let text = format!("`{title}` is taken to be there, since too many fields of its message are optional");
                reader.abstracted(origin, &text);
                graph.unchecked_selection.get_or_insert(text);
                false
            };
            if let Some(count) = shape.branch_count() {
                let choice = has_room(count).then(|| Op::Choose(cell, (0..count).map(Value::count).collect()));
                return vec![choice.unwrap_or(Op::Set(cell, Term::UNKNOWN))];
            }
            let may_be_absent = uses.is_read && shape.presence == Presence::Optional && has_room(2);
            let mut values = if *limits_a_loop {
                (0..=loops).map(Value::count).collect()
            } else {
                representatives(uses.clone(), &shape)
            };
            if let Some(instance) = started.filter(|_| *is_key && values == [Value::Other([].into())]) {
                let (field, is_new) = key_fields.insert_full((origin, title.clone()));
                first_instances.extend(is_new.then_some(instance));
                values = vec![Value::Key(Key { field, instance, is_number: shape.is_number() })];
                if !is_new && first_instances[field] != instance {
                    reader.assumptions.push(format!("the open client starts each instance with another `{title}`"));
                }
            }
            if *limits_a_loop {
                reader
                    .assumptions
                    .push(format!("`{title}` limits a loop, and is from 0 to {loops} (`--set LOOPS=...`)"));
            }
            if combinations * values.len() > MOST_COMBINATIONS {
                reader
                    .abstracted(origin, format!("`{title}` is not tracked, since too many fields of its message are"));
                values = vec![Value::Unknown];
            }
            combinations *= values.len();
            values.extend(may_be_absent.then_some(Value::Absent));
            if values.len() == 1 {
                return values.into_iter().map(|value| Op::Set(cell, Term::Const(value))).collect();
            }
            reader.abstracted(
                origin,
                format!("`{title}` comes from outside, and is one of {}", values.iter().join(", ")),
            );
            vec![Op::Choose(cell, values)]
        });
    }
}
