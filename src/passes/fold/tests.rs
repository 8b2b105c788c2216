//! Random effects, folded and then compared with the reference interpreter.

use fastrand::Rng;

use super::{Folded, SymbolicExecutor};
use crate::ir::{
    Action, ActionId, BOOL, Bound, BoundId, DefinitionId, Expr, Failure, FlagId, Interpreter, LocalId, Move, Op,
    Outcome, Quantifier, State, Stmt, Stop, System, TableId, TypeId, VarId, Variable,
};
use crate::passes::finish;
use crate::source::{Sources, Span};

const SCALAR: VarId = VarId(0);
const ROW: VarId = VarId(1);
const GRID: VarId = VarId(2);

fn origin() -> Span {
    Span::start_of(Sources::default().add("test", ""))
}

struct Generator {
    rng: Rng,
    system: System,
    small: TypeId,
    in_scope: Vec<LocalId>,
    temporary: LocalId,
}

impl Generator {
    fn system(seed: u64) -> System {
        let mut system = System::new("random", origin());
        let small = system.integers(0, 2);
        system.add_variable(Variable::new("scalar", vec![], small, origin()));
        system.add_variable(Variable::new("row", vec![small], small, origin()));
        system.add_variable(Variable::new("grid", vec![small, small], BOOL, origin()));
        let table = system.add_table("table", vec![small], small, 1);
        system[table].entries.insert(vec![1], 2);
        let [at, first, second, temporary] = ["at", "first", "second", "t"].map(|name| system.add_local(name, small));
        system.define(
            "above",
            vec![at],
            Expr::binary(Op::Gt, Expr::read(ROW, [Expr::Local(at)]), Expr::variable(SCALAR)),
        );
        system.add_flag("flag");
        system.add_bound(Bound { assumption: String::new(), reached: String::new(), remedy: String::new() });
        let mut generator = Self { rng: Rng::with_seed(seed), system, small, in_scope: vec![first, second], temporary };
        let guard = generator.condition(1);
        let mut effect = vec![Stmt::set(origin(), temporary, generator.number(1))];
        generator.in_scope.push(temporary);
        effect.extend((0..4).map(|_| generator.statement(2)));
        let mut system = generator.system;
        system.add_action(Action::new("act", origin(), vec![first, second], guard, effect));
        // A variable that no action assigns would be folded as a constant.
        let assign_all = vec![
            Stmt::assign(origin(), SCALAR, [], Expr::Int(1)),
            Stmt::assign(origin(), ROW, [Expr::Int(0)], Expr::Int(1)),
            Stmt::assign(origin(), GRID, [Expr::Int(0), Expr::Int(0)], Expr::TRUE),
        ];
        system.add_action(Action::new("other", origin(), vec![], Expr::TRUE, assign_all));
        finish(&mut system).unwrap();
        system
    }

    fn number(&mut self, depth: u32) -> Expr {
        match self.rng.u32(0..if depth == 0 { 3 } else { 9 }) {
            0 => Expr::Int(self.rng.i64(0..3)),
            1 => Expr::variable(SCALAR),
            2 => Expr::Local(self.in_scope[self.rng.usize(..self.in_scope.len())]),
            3..=5 => Expr::read(ROW, [self.number(depth - 1)]),
            6 => Expr::lookup(TableId(0), [self.number(depth - 1)]),
            7 => Expr::ite(self.condition(depth - 1), self.number(depth - 1), self.number(depth - 1)),
            _ => {
                let op = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Rem][self.rng.usize(..5)];
                Expr::binary(op, self.number(depth - 1), self.number(depth - 1))
            }
        }
    }

    fn condition(&mut self, depth: u32) -> Expr {
        match self.rng.u32(0..if depth == 0 { 4 } else { 7 }) {
            0 | 1 => {
                Expr::binary([Op::Eq, Op::Ne, Op::Le][self.rng.usize(..3)], self.number(depth), self.number(depth))
            }
            2 => Expr::read(GRID, [self.number(depth), self.number(0)]),
            3 => Expr::call(DefinitionId(0), [self.number(depth)]),
            4 => self.condition(depth - 1).and(self.condition(depth - 1)),
            5 => self.condition(depth - 1).implies(self.condition(depth - 1)),
            _ => self.with_local(|generator, each| {
                Expr::quantified(Quantifier::Exists, each, generator.condition(depth - 1))
            }),
        }
    }

    fn with_local<T>(&mut self, write: impl FnOnce(&mut Self, LocalId) -> T) -> T {
        let each = self.system.add_local("each", self.small);
        self.in_scope.push(each);
        let written = write(self, each);
        self.in_scope.pop();
        written
    }

    fn block(&mut self, depth: u32) -> Vec<Stmt> {
        (0..self.rng.u32(0..4)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> Stmt {
        match self.rng.u32(0..if depth == 0 { 10 } else { 16 }) {
            0 => Stmt::assign(origin(), SCALAR, [], self.number(2)),
            1..=3 => Stmt::assign(origin(), ROW, [self.number(1)], self.number(1)),
            4 => Stmt::add(origin(), ROW, [self.number(0)], self.rng.i64(-1..=1)),
            5 => Stmt::assign(origin(), GRID, [self.number(0), self.number(0)], self.condition(1)),
            6 => Stmt::set(origin(), self.temporary, self.number(2)),
            7 => Stmt::check(origin(), self.condition(1).or(self.condition(0)), Failure::Bound(BoundId(0))),
            8 => Stmt::flag(origin(), FlagId(0)),
            9 if depth < 2 => Stmt::abort(origin()),
            10 => self.with_local(|generator, each| Stmt::each(origin(), each, generator.block(depth - 1))),
            _ => Stmt::branch(origin(), self.condition(1), self.block(depth - 1), self.block(depth - 1)),
        }
    }
}

/// Gives how the step went.
fn assert_agrees(system: &System, folded: &Folded, state: &State, step: &Move, seed: u64) -> Outcome {
    let interpreter = Interpreter(system);
    let attempt = interpreter.attempt(state, step).unwrap();
    let value = |term: &Expr| interpreter.value_for(term, state, step).unwrap_or_else(|it| panic!("{seed}: {it}"));
    assert_eq!(value(&folded.enabled) != 0, attempt.is_enabled(), "seed {seed}");
    assert_eq!(value(&folded.completes) != 0, attempt.outcome == Outcome::Done, "seed {seed}");
    assert_eq!(folded.flags.iter().any(|flag| value(&flag.1) != 0), attempt.raises(FlagId(0)), "seed {seed}");
    let stops: Vec<_> = folded.stops.iter().filter(|stop| value(&stop.1) != 0).map(|stop| stop.0).collect();
    match attempt.outcome {
        Outcome::Stopped(_, Stop::Bound(bound)) => assert_eq!(stops, [Some(bound)], "seed {seed}"),
        Outcome::Stopped(..) => assert_eq!(stops, [None], "seed {seed}"),
        _ => assert_eq!(stops, [], "seed {seed}"),
    }
    if attempt.outcome == Outcome::Done {
        let mut after = state.clone();
        for write in folded.writes.iter().filter(|write| value(&write.when) != 0) {
            let indices: Vec<i64> = write.indices.iter().map(value).collect();
            after[system.cell(write.variable, &indices).unwrap()] = value(&write.value);
        }
        assert_eq!(after, attempt.state, "seed {seed}");
    }
    attempt.outcome
}

#[test]
fn folded_effects_do_what_the_interpreter_does() {
    let (mut done, mut aborted, mut stopped) = (0, 0, 0);
    for seed in 0..150 {
        let (system, mut rng) = (Generator::system(seed), Rng::with_seed(seed));
        let mut executor = SymbolicExecutor::new(&system);
        let open = executor.action(ActionId(0));
        for step in Interpreter(&system).moves_of(ActionId(0)) {
            let ground = executor.instance(&step);
            for _ in 0..5 {
                let state: State = (0..13).map(|cell| rng.i64(0..if cell < 4 { 3 } else { 2 })).collect();
                assert_agrees(executor.system(), &open, &state, &step, seed);
                match assert_agrees(executor.system(), &ground, &state, &step, seed) {
                    Outcome::Done => done += 1,
                    Outcome::Aborted => aborted += 1,
                    Outcome::Stopped(..) => stopped += 1,
                    Outcome::Refused => {}
                }
            }
        }
    }
    assert!(done > 400 && aborted > 75 && stopped > 75, "{done} done, {aborted} aborted, {stopped} stopped");
}

#[test]
fn a_value_that_is_used_twice_in_each_round_of_a_loop_grows_linearly() {
    let size = |rounds: i64| {
        let mut system = System::new("squares", origin());
        let (digit, turns) = (system.integers(0, 9), system.integers(1, rounds));
        let number = system.add_variable(Variable::new("number", vec![], digit, origin()));
        let (round, read) = (system.add_local("round", turns), Expr::variable(number));
        let square = Expr::binary(Op::Mul, read.clone(), read.clone()).with(Op::Rem, 10);
        let body = Stmt::when(origin(), read.with(Op::Ne, 3), vec![Stmt::assign(origin(), number, [], square)]);
        let effect = vec![Stmt::each(origin(), round, vec![body])];
        let action = system.add_action(Action::new("square", origin(), vec![], Expr::TRUE, effect));
        let mut executor = SymbolicExecutor::new(&system);
        let value = executor.action(action).writes.remove(0).value;
        let mut nodes = 0;
        for term in executor.system().definitions.iter().map(|definition| &definition.body).chain([&value]) {
            term.visit(&mut |_| nodes += 1);
        }
        nodes
    };
    assert!(size(200) <= 11 * size(20), "{} and {}", size(20), size(200));
}
