//! Small random systems with properties and fairness, which use every construct of the IR.

use std::ops::RangeInclusive;

use fastrand::Rng;
use itertools::Itertools;

use super::code::Generator;
use crate::ir::{
    Action, ActionId, BOOL, Bound, Expr, Fairness, FlagId, Formula, Goal, LocalId, Multiset, NoteId, Op, Paths,
    Property, Role, Stmt, Strength, System, Target, Trigger, Variable,
};
use crate::passes::finish;
use crate::source::{Sources, Span};

/// Words that some checker or C reserves, and text that could end a comment or a string.
const AWKWARD_NAMES: [&str; 16] = [
    "len",
    "errno",
    "now",
    "X",
    "next",
    "in",
    "place",
    "self",
    "a-b",
    "a_b",
    "*/ \"%d\" \\",
    "größe",
    "1st",
    "linux",
    "done",
    "halted",
];

/// A finished system, the same for the same seed. About a third may fault or reach a bound.
pub fn system(seed: u64) -> (Sources, System) {
    generate(seed, false)
}

/// One that also has components and collections, and so less of all else.
pub fn structured(seed: u64) -> (Sources, System) {
    generate(seed, true)
}

fn generate(seed: u64, has_structure: bool) -> (Sources, System) {
    let (mut sources, mut rng) = (Sources::default(), Rng::with_seed(seed));
    let origin = Span::start_of(sources.add("random", ""));
    let is_careless = rng.u32(0..5) < 2;
    let mut generator = Generator::new(rng, System::new("random", origin), is_careless);
    generator.declarations(if has_structure { 1..=1 } else { 2..=4 }, if has_structure { 3 } else { 300 });
    if has_structure {
        generator.structure();
    }
    for _ in 0..generator.rng.u32(if has_structure { 0..=1 } else { 2..=5 }) {
        generator.action();
    }
    generator.fairness();
    generator.properties();
    let mut system = generator.system;
    finish(&mut system).unwrap_or_else(|problem| panic!("seed {seed}: {problem:?}"));
    (sources, system)
}

impl Generator {
    pub(super) fn name(&mut self) -> &'static str {
        self.pick(&AWKWARD_NAMES)
    }

    fn declarations(&mut self, variables: RangeInclusive<u32>, most_states: usize) {
        let (origin, low) = (self.system.origin, self.pick(&[0, 0, 1, -1]));
        let symbols = ["len", "a-b", "a_b"].map(String::from)[..self.rng.usize(1..=3)].to_vec();
        let high = low + self.rng.i64(1..=2);
        self.types = vec![BOOL, self.system.integers(low, high), self.system.add_enum("colour", low.max(0), symbols)];
        let mut states = 1;
        for _ in 0..self.rng.u32(variables) {
            let ty = self.any_type();
            let dims = (0..self.pick(&[0, 0, 0, 1, 1, 2])).map(|_| self.any_type()).collect_vec();
            let values = self.system[ty].size().pow(self.system.product_size(&dims) as u32);
            let dims = if states * values > most_states { Vec::new() } else { dims };
            let initial = (0..self.system.product_size(&dims)).map(|_| self.value(ty)).collect_vec();
            states *= self.system[ty].size().pow(initial.len() as u32);
            let variable = Variable::new(self.name(), dims, ty, origin).initially(initial);
            self.variables.push(self.system.add_variable(variable));
        }
        let [assumption, reached, remedy] = ["few", "many", "allow more"].map(String::from);
        let bound = self.system.add_bound(Bound { assumption, reached, remedy });
        if self.chance(3) {
            let most = self.pick(&[1, 2, 5]);
            let ty = self.system.integers(0, most);
            self.counter =
                Some(self.system.add_variable(Variable::new("count", vec![], ty, origin).counting(Some(bound))));
        }
        if self.chance(4) {
            let (ty, most) = (self.types[1], self.rng.i64(1..=2));
            let initial = vec![vec![self.value(ty)]];
            let fields = [("value".into(), ty)];
            self.bag = Some(Multiset::new(&mut self.system, "bag", &fields, (most, Some(bound)), initial, origin));
        }
        let (dims, ty) = ((0..self.rng.u32(1..=2)).map(|_| self.any_type()).collect_vec(), self.types[1]);
        let (name, default) = (self.name(), self.value(ty));
        let table = self.system.add_table(name, dims.clone(), ty, default);
        for key in self.system.product(&dims) {
            let value = self.value(ty);
            self.system[table].entries.extend((value != default).then_some((key, value)));
        }
        self.table = Some(table);
        self.system.add_flag("flag");
        self.system.add_note("note");
        for ty in [BOOL, self.types[1]] {
            let (params, name) = (self.parameters(1), self.name());
            let body = self.carefully(|generator| generator.expr(ty, 2));
            self.definitions.push(self.system.define(name, params, body));
        }
    }

    /// New locals, which are then the only ones in scope.
    fn parameters(&mut self, most: usize) -> Vec<LocalId> {
        self.scope.clear();
        for _ in 0..self.rng.usize(0..=most) {
            let (name, ty) = (self.name(), self.any_type());
            self.scope.push(self.system.add_local(name, ty));
        }
        self.scope.clone()
    }

    fn action(&mut self) {
        let (origin, mut params, name) = (self.system.origin, self.parameters(2), self.name());
        let (mut guard, mut effect) = (if self.chance(4) { Expr::TRUE } else { self.condition(1) }, Vec::new());
        if let Some(bag) = self.bag.clone().filter(|_| self.chance(2)) {
            let taken = self.system.add_local("taken", self.types[1]);
            params.push(taken);
            self.scope.push(taken);
            guard = bag.holds(&[Expr::Local(taken)]).and(guard);
            effect.push(bag.add(origin, &[Expr::Local(taken)], -1));
        }
        effect.extend(self.block(2));
        // Without a step that surely changes something, most systems would have two or three states.
        let variable = self.pick(&self.variables.clone());
        let (ty, indices) = (self.system[variable].ty, self.indices(&self.system[variable].dims.clone(), 0));
        let (old, range) = (Expr::read(variable, indices.clone()), self.system[ty].range());
        let next = match ty {
            BOOL => !old,
            _ => Expr::ite(old.clone().with(Op::Lt, range.high), old.with(Op::Add, 1), Expr::Int(range.low)),
        };
        effect.extend((!self.chance(5)).then(|| Stmt::assign(origin, variable, indices, next)));
        let action = Action::new(name, origin, params, guard, effect);
        let action = if self.chance(7) { action.optional() } else { action };
        self.system.add_action(action);
    }

    fn any_action(&mut self) -> ActionId {
        ActionId(self.rng.u32(..self.system.actions.len() as u32))
    }

    fn fairness(&mut self) {
        for _ in 0..self.pick(&[0, 0, 1, 2, 3, 4]) {
            let (strength, action) = (self.pick(&[Strength::Weak, Strength::Strong]), self.any_action());
            let by_params = self.rng.usize(0..=self.system[action].params.len().min(1));
            let other = (by_params == 0 && self.chance(3)).then(|| self.any_action());
            let actions = [action].into_iter().chain(other).unique().collect();
            self.system.fairness.push(Fairness { strength, actions, by_params });
        }
    }

    fn atom(&mut self) -> Expr {
        let action = self.any_action();
        let atom = match self.rng.u32(0..12) {
            0 => self.pick(&[self.system.is_final(), self.system.is_deadlock()]),
            1 if self.system[action].role == Role::Ordinary => Expr::Enabled(action),
            2..=4 => {
                self.scope = self.system[action].params.clone();
                let condition = if self.chance(2) { Expr::TRUE } else { self.condition(0) };
                self.scope.clear();
                self.system.event("fired", vec![Trigger::Action(action, condition)])
            }
            5 => {
                let pattern = self.chance(2).then(|| self.value(self.types[1]));
                self.system.event("noted", vec![Trigger::Note(NoteId(0), vec![pattern])])
            }
            6..=8 if !self.system.components.is_empty() => self.about_collections().unwrap_or(Expr::TRUE),
            _ => self.condition(1),
        };
        if self.chance(3) { !atom } else { atom }
    }

    fn formula(&mut self, depth: u32, branching: bool) -> Formula {
        let mut rng = std::mem::take(&mut self.rng);
        let formula = formula_over(&mut rng, depth, branching, &mut |rng| {
            std::mem::swap(&mut self.rng, rng);
            let atom = self.atom();
            std::mem::swap(&mut self.rng, rng);
            atom
        });
        self.rng = rng;
        formula
    }

    fn properties(&mut self) {
        self.scope.clear();
        self.system.ends_properly = self.carefully(|generator| generator.condition(0));
        let origin = self.system.origin;
        let mut goals = vec![
            Goal::NeverFlagged(FlagId(0)),
            Goal::Invariant(Expr::any([self.atom(), self.atom(), self.atom()])),
            Goal::Reachable(self.atom().and(self.atom())),
            Goal::Cover((0..2).map(|_| Target { missed: "missed".into(), origin, condition: self.atom() }).collect()),
        ];
        goals.extend([1, 1, 2, 3].map(|depth| Goal::Ltl(self.formula(depth, false))));
        goals.extend([1, 2, 3].map(|depth| Goal::Ctl(self.formula(depth, true))));
        // Whether an action happens again and again is what fairness decides most often.
        let action = self.system.fairness.first().map_or(ActionId(0), |fairness| fairness.actions[0]);
        let fired = self.system.event("fired", vec![Trigger::Action(action, Expr::TRUE)]);
        goals.push(Goal::Ltl(Formula::atom(fired, "fired").eventually().always()));
        // The formulas of CTL that partial-order reduction keeps.
        let can_reach = |it: Expr| Formula::atom(it, "end").eventually().on(Paths::Some).always().on(Paths::All);
        let (end, kept) = (self.atom(), Formula::atom(self.atom().or(!Expr::Ended), "kept").always().on(Paths::All));
        goals.extend([can_reach(Expr::Ended), can_reach(end.clone()), kept.and(can_reach(end))].map(Goal::Ctl));
        self.system.properties = vec![Property::no_deadlock(&self.system), Property::no_step_fault(&self.system)];
        for (number, goal) in goals.into_iter().enumerate() {
            let text = match &goal {
                Goal::Ltl(formula) | Goal::Ctl(formula) => formula.to_string(),
                other => other.conditions().into_iter().map(|condition| self.system.show(condition)).join("; "),
            };
            self.system.properties.push(Property::new(format!("p{number}"), text, origin, goal));
        }
    }
}

pub fn formula_over(rng: &mut Rng, depth: u32, branching: bool, atom: &mut dyn FnMut(&mut Rng) -> Expr) -> Formula {
    if depth == 0 {
        let atom = atom(rng);
        return Formula::atom(atom.clone(), format!("{atom:?}"));
    }
    let other_depth = rng.u32(0..depth);
    let (first, second) =
        (formula_over(rng, depth - 1, branching, atom), formula_over(rng, other_depth, branching, atom));
    let path = match rng.u32(0..if branching { 9 } else { 13 }) {
        0 => return first.and(second),
        1 => return first.or(second),
        2 => first.next(),
        3 => second.until(first),
        4 => second.release(first),
        5 | 6 => first.eventually(),
        7 | 8 => first.always(),
        9 | 10 => first.eventually().always(),
        11 => first.always().eventually(),
        _ => second.implies(first.eventually()).always(),
    };
    if branching { path.on([Paths::All, Paths::Some][rng.usize(..2)]) } else { path }
}
