//! Random systems of a few interchangeable members with little in common, on which the reductions have work to do.

use fastrand::Rng;

use super::random::formula_over;
use crate::ir::{
    Action, ActionId, Bound, Expr, Failure, Fairness, FaultKind, FlagId, Goal, Op, Property, Quantifier, Stmt,
    Strength, System, Target, Trigger, VarId, Variable,
};
use crate::passes::finish;
use crate::source::{Sources, Span};

struct Generator {
    rng: Rng,
    origin: Span,
    /// Counters with one element for each member, and counters that all share.
    own: Vec<VarId>,
    shared: Vec<VarId>,
    /// A member, or nobody.
    owner: VarId,
}

impl Generator {
    fn counter(&mut self, member: &Expr) -> (VarId, Vec<Expr>) {
        match self.rng.u32(0..4) {
            0 => (self.shared[self.rng.usize(..self.shared.len())], Vec::new()),
            _ => (self.own[self.rng.usize(..self.own.len())], vec![member.clone()]),
        }
    }

    fn condition(&mut self, member: &Expr) -> Expr {
        let ((counter, indices), op) =
            (self.counter(member), [Op::Gt, Op::Gt, Op::Lt, Op::Eq, Op::Ne][self.rng.usize(..5)]);
        match self.rng.u32(0..10) {
            0 => Expr::variable(self.owner).equals(member.clone()),
            1 => Expr::variable(self.owner).with(Op::Eq, 0),
            _ => Expr::read(counter, indices).with(op, self.rng.i64(0..=1) + i64::from(op == Op::Lt)),
        }
    }

    /// Mostly it moves a token from one counter to another.
    fn action(&mut self, member: &Expr) -> (Expr, Vec<Stmt>) {
        let (origin, (from, taken), (to, given)) = (self.origin, self.counter(member), self.counter(member));
        let mut guard = Expr::read(from, taken.clone()).with(Op::Gt, 0);
        let mut effect = vec![Stmt::add(origin, from, taken, -1)];
        effect.extend((self.rng.u32(0..6) > 0).then(|| Stmt::add(origin, to, given.clone(), 1)));
        let condition = self.condition(member);
        match self.rng.u32(0..24) {
            0..=3 => guard = guard.and(condition),
            4 => effect.push(Stmt::assign(origin, self.owner, [], member.clone())),
            5 => effect.push(Stmt::when(origin, condition, vec![Stmt::assign(origin, self.owner, [], Expr::Int(0))])),
            6 => effect.push(Stmt::when(origin, condition, vec![Stmt::abort(origin)])),
            7 | 8 => effect.push(Stmt::when(origin, condition, vec![Stmt::flag(origin, FlagId(0))])),
            9 => effect.push(Stmt::check(
                origin,
                condition.or(self.condition(member)),
                Failure::fault(FaultKind::Assertion, "no"),
            )),
            10 => effect.push(Stmt::assign(origin, to, given, Expr::Int(self.rng.i64(0..=1)))),
            _ => {}
        }
        (guard, effect)
    }
}

pub fn system(seed: u64) -> System {
    let (mut rng, origin) = (Rng::with_seed(seed), Span::start_of(Sources::default().add("symmetric", "")));
    let (mut system, size) = (System::new("symmetric", origin), rng.i64(2..=3));
    let (members, owners, counts) =
        (system.add_type("member", 1, size), system.add_type("owner", 0, size), system.integers(0, rng.i64(2..=4)));
    (system[members].symmetric, system[owners].symmetric) = (Some(members), Some(members));
    let bound = system.add_bound(Bound { assumption: String::new(), reached: String::new(), remedy: String::new() });
    system.add_flag("flag");
    let mut counter = |dims: Vec<_>, initial: i64| {
        let cells = vec![initial; system.product_size(&dims)];
        system.add_variable(
            Variable::new(format!("c{}", system.variables.len()), dims, counts, origin)
                .initially(cells)
                .counting(Some(bound)),
        )
    };
    let own = (0..rng.u32(2..=4)).map(|at| counter(vec![members], i64::from(at == 0 || rng.u32(0..6) == 0))).collect();
    let shared = (0..rng.u32(1..=3)).map(|_| counter(Vec::new(), rng.i64(0..=1))).collect();
    let owner = system.add_variable(Variable::new("owner", Vec::new(), owners, origin));
    let mut generator = Generator { rng, origin, own, shared, owner };
    for at in 0..generator.rng.u32(2..=6) {
        let member = system.add_local("member", members);
        let (guard, effect) = generator.action(&Expr::Local(member));
        system.add_action(Action::new(format!("a{at}"), origin, vec![member], guard, effect));
    }
    let mut atom = || {
        let member = Expr::Int(generator.rng.i64(1..=size));
        generator.condition(&member)
    };
    system.ends_properly = atom();
    let target = |condition| Target { missed: String::new(), origin, condition };
    let goals = [
        Goal::NeverFlagged(FlagId(0)),
        Goal::Cover(vec![target(Expr::Enabled(ActionId(0))), target(Expr::Enabled(ActionId(1)))]),
        Goal::Invariant(Expr::any([atom(), atom(), atom()]).and(atom().or(atom()))),
        Goal::Reachable(Expr::all([atom(), atom(), atom()])),
    ];
    system.properties = vec![Property::no_deadlock(&system), Property::no_step_fault(&system)];
    system
        .properties
        .extend(goals.into_iter().take(generator.rng.usize(0..=6)).map(|goal| Property::new("p", "", origin, goal)));
    for action in system.action_ids().filter(|_| seed.is_multiple_of(3)) {
        let strength = if generator.rng.bool() { Strength::Weak } else { Strength::Strong };
        system.fairness.push(Fairness { strength, actions: vec![action], by_params: generator.rng.usize(..5) / 4 });
    }
    let (each, actor) = (system.add_local("each", members), Expr::Local(system[ActionId(0)].params[0]));
    let events =
        [Expr::TRUE, actor.with(Op::Eq, 1)].map(|it| system.event("acts", vec![Trigger::Action(ActionId(0), it)]));
    for (depth, branching) in [(1, false), (2, false), (2, false), (2, true)] {
        let formula = formula_over(&mut generator.rng.fork(), depth, branching, &mut |rng| match rng.usize(..8) {
            0 => events[rng.usize(..2)].clone(),
            1 => generator.condition(&Expr::Int(1)),
            _ => Expr::quantified(
                [Quantifier::Forall, Quantifier::Exists][rng.usize(..2)],
                each,
                generator.condition(&Expr::Local(each)),
            ),
        });
        system.properties.push(Property::new(
            "p",
            "",
            origin,
            if branching { Goal::Ctl(formula) } else { Goal::Ltl(formula) },
        ));
    }
    finish(&mut system).unwrap_or_else(|problem| panic!("seed {seed}: {problem:?}"));
    system
}
