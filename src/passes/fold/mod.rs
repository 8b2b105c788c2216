//! Folds an action's effect into writes and conditions over the state before the step, by symbolic execution.
//!
//! A term that is used again becomes a definition, so the result never grows exponentially. Terms keep the
//! laziness of the code that they come from: each has a value wherever the conditions to its left lead to it.

mod cells;
mod collections;
mod memory;
mod terms;
#[cfg(test)]
mod tests;

pub use cells::{elements, next_value, next_values};
pub use collections::Change;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ground::Grounder;
use crate::ir::{
    ActionId, BoundId, DefinitionId, Expr, Failure, FlagId, LocalId, Move, Op, Stmt, StmtKind, System, VarId,
};
use memory::Layer;

/// What an action does, in terms of the state before it. Every condition includes the guard.
#[derive(Clone, Debug)]
pub struct Folded {
    /// The step does not abort. One that faults or reaches a bound is enabled.
    pub enabled: Expr,
    /// The effect runs to its end. Only then do the writes take place, or have values.
    pub completes: Expr,
    /// When the step faults (`None`) or reaches each bound. They exclude each other and `completes`.
    pub stops: Vec<(Option<BoundId>, Expr)>,
    /// When the step raises each flag, whatever it does afterwards.
    pub flags: Vec<(FlagId, Expr)>,
    /// Sorted by variable. Of two that meet in one cell, the later one counts.
    pub writes: Vec<Write>,
    /// What it adds to the collections and takes from them, in order. They have no writes.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub variable: VarId,
    pub indices: Vec<Expr>,
    pub value: Expr,
    /// Always true where the indices are constant.
    pub when: Expr,
}

/// What code can do beside running to its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Abort,
    Stop(Option<BoundId>),
    Flag(FlagId),
}

/// The conditions under which a piece of code, once started, ends in each way.
struct PathConditions {
    /// It runs to its end.
    passes: Expr,
    outcomes: BTreeMap<Outcome, Vec<Expr>>,
}

impl PathConditions {
    fn completing() -> Self {
        Self { passes: Expr::TRUE, outcomes: BTreeMap::new() }
    }

    fn with(outcome: Outcome, when: Expr, passes: Expr) -> Self {
        Self { passes, outcomes: (when != Expr::FALSE).then_some((outcome, vec![when])).into_iter().collect() }
    }

    fn include(&mut self, condition: &Expr, other: Self) {
        for (outcome, cases) in other.outcomes {
            self.outcomes.entry(outcome).or_default().push(condition.clone().and(Expr::any(cases)));
        }
    }
}

pub struct SymbolicExecutor<'a> {
    original: &'a System,
    /// The original, with a definition added for each shared term.
    system: System,
    /// The value of each cell that no action assigns.
    constants: Vec<Option<i64>>,
    /// For each definition of the original, the variables that it reads.
    definition_reads: Vec<Vec<VarId>>,
    shared: FxHashMap<Expr, DefinitionId>,
    /// Calls with constant arguments that were written out over the state before the step.
    expanded: FxHashMap<(DefinitionId, Vec<i64>), Expr>,
    /// Whether parameters, quantifiers and calls may stay in the terms.
    open: bool,
    /// Cells whose value the guard fixes.
    guarded: FxHashMap<usize, Expr>,
    /// What the effect has set so far: one layer, and another for each branch that is being run.
    layers: Vec<Layer>,
    /// The counters that get changes in place of writes.
    collections: FxHashSet<VarId>,
    changes: Vec<Change>,
    /// The conditions of the branches that are being run.
    path: Vec<Expr>,
}

impl<'a> SymbolicExecutor<'a> {
    pub fn new(original: &'a System) -> Self {
        let grounder = Grounder::new(original);
        let initial = original.initial_values().into_iter().enumerate();
        Self {
            original,
            system: original.clone(),
            constants: initial.map(|(cell, value)| grounder.is_constant(cell).then_some(value)).collect(),
            definition_reads: terms::definition_reads(original),
            shared: FxHashMap::default(),
            expanded: FxHashMap::default(),
            open: false,
            guarded: FxHashMap::default(),
            layers: Vec::new(),
            collections: FxHashSet::default(),
            changes: Vec::new(),
            path: Vec::new(),
        }
    }

    /// Keeps what an effect does to these counters as additions, which a target can apply in any order.
    pub fn with_collections(self, collections: impl IntoIterator<Item = VarId>) -> Self {
        Self { collections: collections.into_iter().collect(), ..self }
    }

    /// The system in which the results have their meaning. Not every definition added to it is used.
    pub fn system(&self) -> &System {
        &self.system
    }

    /// One instance. No local or quantifier is left, and calls are to added definitions without parameters.
    pub fn instance(&mut self, step: &Move) -> Folded {
        let original = self.original;
        self.start(false);
        for (&param, &value) in original[step.action].params.iter().zip(&step.args) {
            self.set_local(param, original.constant(original[param].ty, value));
        }
        self.fold(step.action)
    }

    /// All instances at once: the parameters stay in the terms, and an added definition takes those that it uses.
    /// Quantifiers and calls stay too, unless they read what the effect has written.
    pub fn action(&mut self, action: ActionId) -> Folded {
        self.action_given(action, &[])
    }

    /// The same, with values for some of the parameters.
    pub fn action_given(&mut self, action: ActionId, known: &[(LocalId, Expr)]) -> Folded {
        self.start(true);
        known.iter().for_each(|(param, value)| self.set_local(*param, value.clone()));
        self.fold(action)
    }

    /// An expression over the state, written out as in [`Self::instance`].
    pub fn expr(&mut self, expr: &Expr) -> Expr {
        self.start(false);
        self.term(expr)
    }

    fn start(&mut self, open: bool) {
        self.open = open;
        self.guarded.clear();
        self.changes.clear();
        self.layers = vec![Layer::default()];
    }

    fn fold(&mut self, action: ActionId) -> Folded {
        let action = &self.original[action];
        let guard = self.term(&action.guard);
        self.learn_from_guard(&guard);
        let PathConditions { passes, outcomes } =
            if guard == Expr::FALSE { PathConditions::completing() } else { self.block(&action.effect) };
        let exits = outcomes.keys().filter(|outcome| !matches!(outcome, Outcome::Flag(_))).count();
        let completes = guard.clone().and(passes.clone());
        let mut folded = Folded {
            enabled: guard.clone(),
            writes: if completes == Expr::FALSE { Vec::new() } else { self.take_writes() },
            changes: if completes == Expr::FALSE { Vec::new() } else { std::mem::take(&mut self.changes) },
            completes,
            stops: Vec::new(),
            flags: Vec::new(),
        };
        for (outcome, cases) in outcomes {
            let is_only_exit = exits == 1 && !matches!(outcome, Outcome::Flag(_));
            let when = if is_only_exit { !passes.clone() } else { Expr::any(cases) };
            match outcome {
                Outcome::Abort => folded.enabled = guard.clone().and(!when),
                Outcome::Stop(bound) => folded.stops.push((bound, guard.clone().and(when))),
                Outcome::Flag(flag) => folded.flags.push((flag, guard.clone().and(when))),
            }
        }
        folded
    }

    fn learn_from_guard(&mut self, guard: &Expr) {
        for conjunct in guard.conjuncts() {
            let (read, value) = match conjunct {
                Expr::Binary(Op::Eq, operands) => (&operands[0], operands[1].as_constant()),
                Expr::Not(inner) => (&**inner, Some(0)),
                _ => (conjunct, Some(1)),
            };
            if let (Expr::Read(variable, indices), Some(value)) = (read, value)
                && let Some(cell) = Expr::constants(indices).and_then(|indices| self.system.cell(*variable, &indices))
            {
                self.guarded.insert(cell, self.system.constant(self.system[*variable].ty, value));
            }
        }
    }

    fn block(&mut self, block: &[Stmt]) -> PathConditions {
        self.sequence(block, Self::statement)
    }

    fn sequence<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        run: impl Fn(&mut Self, T) -> PathConditions,
    ) -> PathConditions {
        let mut conditions = PathConditions::completing();
        for item in items {
            let next = run(self, item);
            if !next.outcomes.is_empty() {
                let so_far = self.share("passed", conditions.passes.clone());
                conditions.passes = so_far.clone().and(next.passes.clone());
                conditions.include(&so_far, next);
            }
            if conditions.passes == Expr::FALSE {
                break;
            }
        }
        conditions
    }

    fn statement(&mut self, statement: &Stmt) -> PathConditions {
        match &statement.kind {
            StmtKind::Assign(variable, indices, value) if self.collections.contains(variable) => {
                self.change(*variable, indices, value, statement.as_addition().map(|it| it.2));
            }
            StmtKind::Assign(variable, indices, value) => {
                let (indices, value) = (self.indices(indices), self.term(value));
                self.write(Write { variable: *variable, indices, value, when: Expr::TRUE });
            }
            StmtKind::Let(local, value) => {
                let value = self.term(value);
                self.set_local(*local, value);
            }
            StmtKind::If(condition, then, otherwise) => return self.branch(condition, then, otherwise),
            StmtKind::For(local, body) => {
                let ty = self.original[*local].ty;
                return self.sequence(self.original[ty].values(), |executor, value| {
                    executor.set_local(*local, executor.original.constant(ty, value));
                    executor.block(body)
                });
            }
            StmtKind::Check(condition, failure) => {
                let condition = self.term(condition);
                let condition = self.share("check", condition);
                let bound = if let Failure::Bound(bound) = failure { Some(*bound) } else { None };
                return PathConditions::with(Outcome::Stop(bound), !condition.clone(), condition);
            }
            StmtKind::Abort => return PathConditions::with(Outcome::Abort, Expr::TRUE, Expr::FALSE),
            StmtKind::Flag(flag) => return PathConditions::with(Outcome::Flag(*flag), Expr::TRUE, Expr::TRUE),
            StmtKind::Note(..) => {}
        }
        PathConditions::completing()
    }

    fn branch(&mut self, condition: &Expr, then: &[Stmt], otherwise: &[Stmt]) -> PathConditions {
        let condition = match self.term(condition) {
            Expr::Bool(holds) => return self.block(if holds { then } else { otherwise }),
            condition => self.share("test", condition),
        };
        let [(then, then_layer), (otherwise, other_layer)] =
            [(then, condition.clone()), (otherwise, !condition.clone())].map(|(block, taken)| {
                self.layers.push(Layer::default());
                self.path.push(taken);
                let conditions = self.block(block);
                self.path.pop();
                (conditions, self.layers.pop().unwrap_or_default())
            });
        if then.passes == Expr::FALSE {
            self.adopt(other_layer);
        } else if otherwise.passes == Expr::FALSE {
            self.adopt(then_layer);
        } else {
            self.join(&condition, then_layer, other_layer);
        }
        let passes = terms::choice(condition.clone(), then.passes.clone(), otherwise.passes.clone());
        let mut conditions = PathConditions { passes: self.share("passed", passes), outcomes: BTreeMap::new() };
        conditions.include(&condition, then);
        conditions.include(&!condition, otherwise);
        conditions
    }
}
