//! Which entities have objects that the rules cannot tell apart.
//!
//! A rule cannot name an object, and references can only be compared. That leaves the order of the slots, which shows
//! in `new`, in a loop whose rounds depend on each other, and in a condition that may fault for some objects. The
//! engine checks that the initial state treats the objects alike.

use rustc_hash::FxHashMap;

use super::schema::Schema;
use super::storage::Storage;
use crate::ir::{Expr, LocalId, Op, Stmt, StmtKind, System, TypeId, VarId};
use crate::property::Sort;

pub fn mark(schema: &Schema, storage: &Storage, system: &mut System) {
    let entities = schema.entities.iter().zip(&storage.entities);
    for (entity, objects) in entities.filter(|(_, objects)| objects.pool.is_none() && objects.initial > 1) {
        let types = [entity.reference, objects.slots];
        let is_blind = system.actions.iter().all(|action| {
            let mut is_blind = !faults_in_order(&action.guard, types, system);
            Stmt::visit_all(&action.effect, &mut |statement| {
                is_blind &= statement.expressions().into_iter().all(|expr| !faults_in_order(expr, types, system));
                if let StmtKind::For(counter, body) = &statement.kind {
                    is_blind &= !types.contains(&system[*counter].ty) || rounds_commute(*counter, body, system);
                }
            });
            is_blind
        });
        // In a message, each element of a set or an array is a field of its own, which no permutation moves.
        let mut arguments = schema.entities.iter().flat_map(|it| it.messages.values()).flat_map(|it| &it.arguments);
        let is_flattened =
            arguments.any(|it| it.shape.axes.iter().any(|axis| axis.sort == Sort::Named(entity.reference)));
        if is_blind && !is_flattened {
            types.into_iter().for_each(|ty| system[ty].symmetric = Some(objects.slots));
        }
    }
}

/// A quantifier is written out as `&&` or `||`, which may be decided before it reaches the object that faults.
fn faults_in_order(expr: &Expr, types: [TypeId; 2], system: &System) -> bool {
    let names_an_object = |part: &Expr| matches!(part, Expr::Symbol(ty, 1..) if types.contains(ty));
    let is_ordered = |item: &Expr| item.contains(&names_an_object) && may_fault(item, system);
    match expr {
        Expr::And(items) | Expr::Or(items) => items.iter().any(is_ordered),
        _ => expr.children().iter().any(|child| faults_in_order(child, types, system)),
    }
}

fn may_fault(expr: &Expr, system: &System) -> bool {
    let is_outside = |(index, &ty): (&Expr, &TypeId)| !system.range(index).within(system[ty].range());
    expr.contains(&|part| match part {
        Expr::Read(variable, indices) => indices.iter().zip(&system[*variable].dims).any(is_outside),
        Expr::Binary(Op::Div | Op::Rem, operands) => system.range(&operands[1]).contains(0),
        _ => matches!(part, Expr::Call(..)),
    })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Variable(VarId),
    Local(LocalId),
}

/// An update whose result is the same in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Accumulation {
    Sum,
    Any,
    All,
    Most,
    Least,
    Constant(i64),
}

/// The kind of an update of `old`, and the other values that it reads.
fn accumulation<'a>(old: &Expr, new: &'a Expr, system: &System) -> Option<(Accumulation, &'a [Expr])> {
    let (kind, operands) = match new {
        Expr::Bool(true) => return Some((Accumulation::Any, &[])),
        Expr::Bool(false) => return Some((Accumulation::All, &[])),
        _ if let Some(value) = new.as_constant() => return Some((Accumulation::Constant(value), &[])),
        // A sum that may also fall could leave its range in one order only.
        Expr::Binary(Op::Add, operands) if system.range(&operands[1]).low >= 0 => (Accumulation::Sum, &operands[..]),
        Expr::Or(items) => (Accumulation::Any, &items[..]),
        Expr::And(items) => (Accumulation::All, &items[..]),
        Expr::Ite(parts) => match &parts[0] {
            Expr::Binary(Op::Ge, operands) if operands[..] == parts[1..] => (Accumulation::Most, &operands[..]),
            Expr::Binary(Op::Le, operands) if operands[..] == parts[1..] => (Accumulation::Least, &operands[..]),
            _ => return None,
        },
        _ => return None,
    };
    // What follows `||` or `&&` is evaluated in some orders only.
    let is_plain = |item: &Expr| !matches!(kind, Accumulation::Any | Accumulation::All) || !may_fault(item, system);
    (operands[0] == *old && operands.iter().all(is_plain)).then_some((kind, &operands[1..]))
}

/// One use of a variable or a local: its indices, and the kind if it is an accumulation.
struct Use<'a> {
    indices: &'a [Expr],
    accumulation: Option<Accumulation>,
    writes: bool,
}

/// Each thing that a round writes is its own, or is only accumulated.
fn rounds_commute(counter: LocalId, body: &[Stmt], system: &System) -> bool {
    let (mut uses, mut read, mut aborts) = (FxHashMap::<Target, Vec<Use>>::default(), Vec::<&Expr>::new(), false);
    Stmt::visit_all(body, &mut |statement| {
        let (target, indices, old, new) = match &statement.kind {
            StmtKind::Assign(variable, indices, new) => {
                (Target::Variable(*variable), &indices[..], Expr::read(*variable, indices.clone()), new)
            }
            // A local that is newer than the counter belongs to one round.
            StmtKind::Let(local, new) if local.index() < counter.index() => {
                (Target::Local(*local), &[][..], Expr::Local(*local), new)
            }
            other => {
                aborts |= *other == StmtKind::Abort;
                return read.extend(statement.expressions());
            }
        };
        let update = accumulation(&old, new, system);
        read.extend(indices.iter().chain(update.map_or(std::slice::from_ref(new), |it| it.1)));
        uses.entry(target).or_default().push(Use { indices, accumulation: update.map(|it| it.0), writes: true });
    });
    while let Some(expr) = read.pop() {
        read.extend(expr.children());
        let target = match expr {
            Expr::Read(variable, _) => Target::Variable(*variable),
            Expr::Local(local) => Target::Local(*local),
            _ => continue,
        };
        uses.entry(target).or_default().push(Use { indices: expr.children(), accumulation: None, writes: false });
    }
    let commutes = |uses: &Vec<Use>| {
        let is_own = (0..uses[0].indices.len()).any(|at| uses.iter().all(|it| it.indices[at] == Expr::Local(counter)));
        let is_accumulated = uses.iter().all(|it| it.accumulation.is_some() && it.accumulation == uses[0].accumulation);
        is_own || is_accumulated || uses.iter().all(|it| !it.writes)
    };
    !aborts && uses.values().all(commutes)
}
