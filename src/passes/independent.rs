//! The steps that a search for states may take alone wherever they are enabled.
//!
//! Such a step commutes with every other, cannot be disabled by one, and changes nothing that is sought. It uses up
//! something, and they do not feed each other in a circle, so they cannot put the other steps off for ever.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::access::Access;
use super::fold::elements;
use super::ground::Grounder;
use crate::graph::reachable;
use crate::ir::{Expr, Interpreter, Move, Op, Role, Stmt, StmtKind, System, VarId};

struct Footprint<'a> {
    system: &'a System,
    accesses: BTreeSet<(usize, Access)>,
}

impl Footprint<'_> {
    fn add(&mut self, variable: VarId, indices: &[Expr], access: Access) {
        self.accesses.extend(elements(self.system, variable, indices).into_iter().map(|it| (it.1, access)));
        indices.iter().for_each(|index| self.read(index));
    }

    fn read(&mut self, expr: &Expr) {
        match expr {
            Expr::Read(variable, indices) => self.add(*variable, indices, Access::Reads),
            _ => expr.children().iter().for_each(|child| self.read(child)),
        }
    }

    fn guard(&mut self, guard: &Expr) {
        for conjunct in guard.conjuncts() {
            match (conjunct, conjunct.children()) {
                (Expr::Binary(Op::Gt | Op::Ge, _), [Expr::Read(variable, indices), Expr::Int(_)]) => {
                    self.add(*variable, indices, Access::NeedsHigh);
                }
                _ => self.read(conjunct),
            }
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match (statement.as_addition(), &statement.kind) {
            (Some((variable, indices, amount)), _) => {
                self.add(variable, indices, if amount < 0 { Access::Lowers } else { Access::Raises });
            }
            (_, StmtKind::Assign(variable, indices, value)) => {
                self.add(*variable, indices, Access::Sets);
                self.read(value);
            }
            _ => statement.expressions().into_iter().for_each(|expr| self.read(expr)),
        }
    }

    fn cells(&self, wanted: Access) -> impl Iterator<Item = usize> {
        self.accesses.iter().filter(move |it| it.1 == wanted).map(|it| it.0)
    }
}

/// Up to `most` such steps, for a search for these conditions, for flags and for faults.
pub fn independent_steps(system: &System, sought: &[&Expr], most: usize) -> Vec<Move> {
    let (grounder, empty) = (Grounder::new(system), || Footprint { system, accesses: BTreeSet::new() });
    // A run cannot end before an enabled step of this kind is taken, so what is true at an end needs no care.
    let (mut watched, mut steps) = (empty(), Vec::new());
    for condition in sought.iter().filter(|it| !it.conjuncts().contains(&Expr::Ended)) {
        if condition.is_about_steps() {
            return Vec::new();
        }
        watched.read(&grounder.expr(condition));
    }
    for step in Interpreter(system).moves() {
        let (mut footprint, effect) = (empty(), grounder.effect(&step));
        footprint.guard(&grounder.guard(&step));
        Stmt::visit_all(&effect, &mut |statement| footprint.statement(statement));
        let may_stop =
            Stmt::any_in(&effect, |it| matches!(it, StmtKind::Check(..) | StmtKind::Abort | StmtKind::Flag(_)));
        let is_plain = system[step.action].role == Role::Ordinary && !may_stop;
        let uses_up = effect.iter().filter_map(Stmt::as_addition).any(|it| it.2 < 0);
        steps.push((step, footprint, is_plain && uses_up));
    }
    let mut users = FxHashMap::<(usize, Access), usize>::default();
    let footprints = steps.iter().map(|it| &it.1).chain([&watched]);
    footprints.flat_map(|it| &it.accesses).for_each(|&access| *users.entry(access).or_default() += 1);

    let (mut chosen, mut feeds) = (Vec::new(), FxHashMap::<usize, Vec<usize>>::default());
    for (step, footprint, _) in steps.iter().filter(|it| it.2) {
        let is_shared =
            |it: (usize, Access)| users.get(&it).is_some_and(|&all| all > footprint.accesses.contains(&it).into());
        let conflicts = |&(cell, access): &(usize, Access)| access.conflicts().iter().any(|&it| is_shared((cell, it)));
        if chosen.len() == most || footprint.accesses.iter().any(conflicts) {
            continue;
        }
        let raised: Vec<usize> = footprint.cells(Access::Raises).chain(footprint.cells(Access::Sets)).collect();
        let fed = reachable(raised.iter().copied(), |cell| feeds.get(&cell).into_iter().flatten().copied());
        if footprint.cells(Access::Lowers).all(|cell| !fed.contains(&cell)) {
            footprint.cells(Access::Lowers).for_each(|cell| feeds.entry(cell).or_default().extend(&raised));
            chosen.push(step.clone());
        }
    }
    chosen
}
