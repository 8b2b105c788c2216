//! Random Petri nets of a few state machines that meet now and then, so that most steps are independent.

use fastrand::Rng;
use itertools::Itertools;

use super::random::formula_over;
use crate::ir::{Action, Bound, Expr, Fairness, Goal, Op, Property, Stmt, Strength, System, VarId, Variable};
use crate::passes::finish;
use crate::source::{Sources, Span};

pub fn system(seed: u64) -> System {
    let (mut rng, origin) = (Rng::with_seed(seed), Span::start_of(Sources::default().add("net", "")));
    let mut system = System::new("net", origin);
    let bound = system.add_bound(Bound { assumption: String::new(), reached: String::new(), remedy: String::new() });
    let (tokens, mut machines) = (system.integers(0, 3), Vec::new());
    for _ in 0..rng.u32(2..=3) {
        let place = |at: u32| {
            let initial = i64::from(at == 0) + i64::from(at == 0 && rng.u32(..5) == 0);
            let variable = Variable::new(format!("p{}", system.variables.len()), Vec::new(), tokens, origin);
            system.add_variable(variable.initially(vec![initial]).counting(Some(bound)))
        };
        let size = 3 + seed as u32 / 4 % 3;
        machines.push((0..size).map(place).collect_vec());
    }
    let (places, is_cyclic) = (machines.concat(), rng.bool());
    let any_place = |rng: &mut Rng| places[rng.usize(..places.len())];
    for (machine, from) in
        machines.iter().flat_map(|it| (0..it.len() - usize::from(!is_cyclic)).map(move |at| (it, at)))
    {
        for choice in 0..1 + usize::from(rng.u32(..4) == 0) {
            let to = if choice == 0 { (from + 1) % machine.len() } else { rng.usize(..machine.len()) };
            let (mut moved, mut tests) = (vec![(machine[from], -1), (machine[to], 1)], Vec::new());
            let other = &machines[rng.usize(..machines.len())];
            match rng.u32(..40) {
                0..=5 if other != machine => {
                    moved.extend([-1, 1].map(|amount| (other[rng.usize(..other.len())], amount)))
                }
                6..=8 => tests.push(Expr::variable(any_place(&mut rng)).with(Op::Ge, 1)),
                9 => tests.push(Expr::variable(any_place(&mut rng)).with(Op::Lt, 1)),
                10 => moved.push((any_place(&mut rng), 1)),
                _ => {}
            }
            moved.sort_by_key(|arc| arc.1);
            let needs = moved.iter().filter(|arc| arc.1 < 0).map(|arc| Expr::variable(arc.0).with(Op::Ge, 1));
            let effect =
                moved.iter().map(|&(place, amount): &(VarId, i64)| Stmt::add(origin, place, [], amount)).collect();
            let name = format!("t{}", system.actions.len());
            let action =
                system.add_action(Action::new(name, origin, Vec::new(), Expr::all(needs.chain(tests)), effect));
            let strength = if rng.bool() { Strength::Weak } else { Strength::Strong };
            system.fairness.extend((seed.is_multiple_of(3)).then(|| Fairness {
                strength,
                actions: vec![action],
                by_params: 0,
            }));
        }
    }
    let mut atom = |rng: &mut Rng| {
        let sum = Expr::sum((0..1 + rng.u32(..3) / 2).map(|_| Expr::variable(any_place(rng))));
        sum.with([Op::Ge, Op::Ge, Op::Lt, Op::Eq][rng.usize(..4)], rng.i64(1..=3).max(2) - 1)
    };
    system.ends_properly = atom(&mut rng);
    let is_final = system.is_final();
    let mut goals = (0..4).map(|at| Goal::Reachable(Expr::all((0..=at).map(|_| atom(&mut rng))))).collect_vec();
    goals.extend([1, 2, 2].map(|depth| Goal::Ltl(formula_over(&mut rng, depth, false, &mut atom))));
    goals.push(Goal::Ltl(formula_over(&mut rng, 2, false, &mut |rng| {
        if rng.bool() { is_final.clone() } else { !Expr::Ended }
    })));
    goals.extend([2, 3].map(|depth| Goal::Ctl(formula_over(&mut rng, depth, true, &mut atom))));
    system.properties = vec![Property::no_deadlock(&system)];
    system.properties.extend(goals.into_iter().map(|goal| Property::new("p", "", origin, goal)));
    finish(&mut system).unwrap_or_else(|problem| panic!("seed {seed}: {problem:?}"));
    system
}
