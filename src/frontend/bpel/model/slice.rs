//! Keeps the cells that a condition, an outcome or a property depends on, and spells out each copy for them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Op, Source};
use super::store::{Kind, Node, Store};
use super::term::Term;
use super::value::Value;
use super::{field, outside};
use crate::frontend::bpel::syntax::XmlElement;

/// A copy of an element into itself would name ever deeper ones. Below this, they are unknown.
const DEEPEST_PATH: usize = 16;

fn literal_value(element: &XmlElement, path: &[String]) -> Value {
    let Some((step, rest)) = path.split_first() else {
        return if element.children.is_empty() { Value::text(&element.text) } else { Value::Other([].into()) };
    };
    if field::is_attribute(step) {
        let found = element.attributes.iter().find(|it| field::attribute(&it.0) == *step);
        return found.map_or(Value::Absent, |it| Value::text(&it.1));
    }
    let (name, position) = field::position(step);
    let mut named = element.children.iter().filter(|it| field::element(&it.name) == name);
    named.nth(position - 1).map_or(Value::Absent, |it| literal_value(it, rest))
}

/// What a copy to `top` does to a cell at or below it.
fn write(store: &mut Store, top: Node, source: &Source, cell: Node) -> Option<Op> {
    let (path, kind) = (store.path(top, cell), store[cell].kind);
    let term = match source {
        Source::Nothing => (!store[cell].kept).then(|| Term::Const(store[cell].initial.clone()))?,
        Source::Whole(from) if kind == Kind::Control => store.child(*from, path.first()?, kind).read(),
        _ if kind != Kind::Data => return None,
        Source::Node(from) | Source::Whole(from) => {
            let depth = store.lineage(*from).take_while(|&it| store[it].kind == Kind::Data).count() + path.len();
            if depth > DEEPEST_PATH { Term::UNKNOWN } else { store.descend(*from, &path).read() }
        }
        Source::Text(text) if path.is_empty() => text.clone(),
        Source::Text(_) if field::is_attribute(&path[0]) => return None,
        Source::Text(_) => Term::ABSENT,
        Source::Xml(element) => Term::Const(literal_value(element, &path)),
        Source::Skeleton(shape) => shape.may_lack(&path).then_some(Term::ABSENT)?,
        Source::Unknown => Term::UNKNOWN,
        Source::Everywhere(_) if outside::is_later(&path) => Term::ABSENT,
        Source::Everywhere(value) => value.clone(),
        Source::Outside(shape, payload) => match outside::fixed_value(shape, payload.as_ref(), &path) {
            Some(value) => Term::Const(value),
            None => return Some(Op::Input(cell, shape.descend(&path))),
        },
    };
    Some(Op::Set(cell, term))
}

/// When a cell that a copy from outside leaves open must be absent.
fn is_ruled_out(store: &mut Store, top: Node, source: &Source, cell: Node) -> Term {
    let (Source::Outside(shape, payload), path) = (source, store.path(top, cell)) else { return Term::FALSE };
    let is_open = store[cell].kind == Kind::Data && outside::fixed_value(shape, payload.as_ref(), &path).is_none();
    if is_open { outside::is_ruled_out(store, top, shape, &path) } else { Term::FALSE }
}

/// The elements after one that have its name.
fn later_siblings(store: &Store, first: Node) -> impl Iterator<Item = Node> {
    let siblings = store[first].parent.into_iter().flat_map(|parent| store[parent].children.values().copied());
    let is_later = move |name: &str| matches!(field::position(name), (name, 2..) if *name == *store[first].name);
    siblings.filter(move |&it| is_later(&store[it].name))
}

/// Gives the cells that are kept.
pub fn slice(graph: &mut Graph, observed: impl IntoIterator<Item = Node>) -> Vec<Node> {
    let Graph { store, steps, .. } = graph;
    let mut pending: Vec<Node> = observed.into_iter().collect();
    let (mut copies, mut sets) = (FxHashMap::<Node, Vec<&Source>>::default(), FxHashMap::<Node, Vec<&Term>>::default());
    for step in steps.iter() {
        pending.extend(step.conditions().into_iter().flat_map(Term::cells).chain([step.from.cell]));
        Op::visit_all(&step.ops, &mut |op| match op {
            Op::Copy(_, Source::Nothing) => {}
            Op::Copy(node, source) => copies.entry(*node).or_default().push(source),
            Op::Set(cell, term) => sets.entry(*cell).or_default().push(term),
            _ => {}
        });
    }
    // For each node, the cells at or below it that are kept.
    let (mut below, mut kept) = (FxHashMap::<Node, Vec<Node>>::default(), std::collections::BTreeSet::new());
    // Depth first: `write` creates cells, so this order decides that of the variables in a generated model.
    while let Some(cell) = pending.pop() {
        if !kept.insert(cell) {
            continue;
        }
        pending.extend(sets.get(&cell).into_iter().flatten().flat_map(|term| term.cells()));
        for top in store.lineage(cell).collect::<Vec<_>>() {
            below.entry(top).or_default().push(cell);
            for source in copies.get(&top).into_iter().flatten() {
                if let Some(Op::Set(_, term)) = write(store, top, source, cell) {
                    pending.extend(term.cells());
                }
                pending.extend(is_ruled_out(store, top, source, cell).cells());
            }
        }
    }
    below.values_mut().for_each(|cells| cells.sort_unstable());
    for step in steps {
        step.rewrite(|op| match op {
            Op::Set(cell, _) if !kept.contains(&cell) => Vec::new(),
            Op::Copy(top, source) => {
                let cells = |top: Node| below.get(&top).into_iter().flatten().copied();
                let mut ops: Vec<Op> = cells(top).filter_map(|cell| write(store, top, &source, cell)).collect();
                // Outer elements come first, and then earlier ones, since the others depend on them.
                let order = |&cell: &Node| (store.lineage(cell).count(), field::position(&store[cell].name).1);
                for cell in cells(top).sorted_by_key(order) {
                    ops.extend(Op::when(is_ruled_out(store, top, &source, cell), vec![Op::Set(cell, Term::ABSENT)]));
                }
                // A write to an unknown position may hit any element of the name.
                if matches!(source, Source::Unknown) {
                    ops.extend(later_siblings(store, top).flat_map(cells).map(|cell| Op::Set(cell, Term::UNKNOWN)));
                }
                // A write creates the elements around it. Their text includes that of descendants, but no attributes.
                let around = store.lineage(top).skip(1).take_while(|&it| store[it].kind == Kind::Data);
                for element in around.filter(|it| kept.contains(it)) {
                    let is_attribute = field::is_attribute(&store[top].name);
                    let changes = if is_attribute { element.read().is(Term::ABSENT) } else { Term::TRUE };
                    ops.extend(Op::when(changes, vec![Op::Set(element, Term::Const(Value::Other([].into())))]));
                }
                ops
            }
            other => vec![other],
        });
    }
    kept.into_iter().collect()
}
