//! Records the last event in the state and adds the idle step, so that every atom is a condition on one state.
//!
//! Actions keep their numbers and arguments, and the idle step comes after them.

use indexmap::IndexSet;

use crate::ir::{Action, BOOL, EventId, Expr, Goal, Role, Stmt, StmtKind, System, Trigger, VarId, Variable};

/// The system extended for these goals, and the goals without event atoms.
pub fn observe(original: &System, goals: &[Goal]) -> (System, Vec<Goal>) {
    let mut system = original.clone();
    let mut events: IndexSet<EventId> = IndexSet::new();
    for condition in goals.iter().flat_map(Goal::conditions) {
        condition.visit(&mut |part| {
            if let Expr::Event(event) = part {
                events.insert(*event);
            }
        });
    }
    if events.is_empty() {
        if goals.iter().any(|goal| matches!(goal, Goal::Ltl(_) | Goal::Ctl(_))) {
            add_idle_step(&mut system);
        }
        return (system, goals.to_vec());
    }
    add_idle_step(&mut system);
    let recorded = record(&mut system, &events);
    let mut read = |part: &Expr| match part {
        Expr::Event(event) => events.get_index_of(event).map(|at| recorded[at].clone()),
        _ => None,
    };
    let goals = goals.iter().map(|goal| goal.map_conditions(&mut |condition| condition.replace(&mut read))).collect();
    (system, goals)
}

/// Once a run idles it has ended, so an optional step cannot follow.
fn add_idle_step(system: &mut System) {
    let (origin, mut effect) = (system.origin, Vec::new());
    if system.actions.iter().any(|action| action.role == Role::Optional) {
        let idling = system.add_variable(Variable::new("idling", Vec::new(), BOOL, origin));
        for action in system.actions.iter_mut().filter(|action| action.role == Role::Optional) {
            action.guard = action.guard.clone().and(!Expr::variable(idling));
        }
        effect.push(Stmt::assign(origin, idling, [], Expr::TRUE));
    }
    let idle = Action::new("idle", origin, Vec::new(), Expr::Ended, effect);
    system.add_action(Action { role: Role::Idle, instances: vec![Vec::new()], ..idle });
}

/// Gives the condition that stands for each event.
fn record(system: &mut System, events: &IndexSet<EventId>) -> Vec<Expr> {
    let names = events.iter().map(|&event| system[event].name.clone()).collect();
    let ty = system.add_enum("Event", 0, names);
    let happened: VarId = system.add_variable(Variable::new("happened", vec![ty], BOOL, system.origin));
    let each = system.add_local("event", ty);
    let triggers: Vec<(Expr, Trigger)> = (events.iter().zip(0..))
        .flat_map(|(&event, at)| {
            system[event].triggers.iter().map(move |trigger| (Expr::Symbol(ty, at), trigger.clone()))
        })
        .collect();
    let mark = |origin, index: &Expr, condition: Expr| {
        let mark = Stmt::assign(origin, happened, [index.clone()], Expr::TRUE);
        match condition {
            Expr::Bool(holds) => holds.then_some(mark),
            _ => Some(Stmt::when(origin, condition, vec![mark])),
        }
    };
    for id in system.action_ids() {
        let origin = system[id].origin;
        let mut effect =
            vec![Stmt::each(origin, each, vec![Stmt::assign(origin, happened, [Expr::Local(each)], Expr::FALSE)])];
        effect.extend(Stmt::rewrite_all(&system[id].effect, &mut |statement| {
            let StmtKind::Note(note, values) = &statement.kind else { return vec![statement.clone()] };
            let matching = triggers.iter().filter_map(|(index, trigger)| match trigger {
                Trigger::Note(wanted, pattern) if wanted == note => {
                    mark(statement.origin, index, matches(system, values, pattern))
                }
                _ => None,
            });
            matching.collect()
        }));
        effect.extend(triggers.iter().filter_map(|(index, trigger)| match trigger {
            Trigger::Action(action, condition) if *action == id => mark(origin, index, condition.clone()),
            _ => None,
        }));
        system[id].effect = effect;
    }
    (0..events.len() as i64).map(|at| Expr::read(happened, [Expr::Symbol(ty, at)])).collect()
}

fn matches(system: &System, values: &[Expr], pattern: &[Option<i64>]) -> Expr {
    Expr::all(values.iter().zip(pattern).filter_map(|(value, &wanted)| {
        let wanted = if system.is_boolean(value) { Expr::Bool(wanted? != 0) } else { Expr::Int(wanted?) };
        Some(value.clone().equals(wanted))
    }))
}
