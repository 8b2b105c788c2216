//! The properties that every composition is checked for.

use super::build::{Instance, Symbols, status};
use super::lower::Encoding;
use super::term::Term;
use crate::ir::{Expr, Goal, Property, System, Target};

/// `has_senders` says that messages come from a script or from other processes.
pub fn declare_standard(
    system: &mut System,
    encoding: &Encoding,
    symbols: &Symbols,
    has_senders: bool,
    unchecked_selection: Option<String>,
) {
    let (origin, instances) = (system.origin, || symbols.instances.iter());
    let is_at_rest = |instance: &Instance| instance.end.is_set().or(instance.created.is_unset());
    let has_completed = |instance: &Instance| instance.end.holds("completed");
    let any_slot = |how: &str| Term::any(symbols.slots.iter().map(|slot| slot.status.holds(how)));
    let [at_rest, client_exhausted, owed, orphaned, lost, faulted, completed] = [
        Term::all(instances().map(is_at_rest)),
        Term::any(symbols.client_exhausted.clone()),
        any_slot(status::OPEN),
        any_slot(status::SENT),
        any_slot(status::LOST),
        Term::any(instances().map(|instance| instance.end.holds("faulted"))),
        Term::any(instances().map(has_completed))
            .and(Term::all(instances().map(|it| has_completed(it).or(it.created.is_unset())))),
    ]
    .map(|term| encoding.condition(system, &term));
    system.ends_properly = at_rest.or(client_exhausted.clone());
    let never_left = |state: Expr| !Expr::all([state, !client_exhausted.clone(), Expr::Ended]);
    let property = |name: &str, text: &str, goal: Goal| Property::new(name, text, origin, goal);
    let mut properties = vec![
        Property::no_deadlock(system),
        property("always_replies", "every request is answered by a reply", Goal::Invariant(never_left(owed))),
        Property {
            tolerates_assumptions: true,
            ..property("can_complete", "some run completes", Goal::Reachable(completed))
        },
        property("no_uncaught_fault", "no fault ends a process", Goal::Invariant(!faulted)),
        Property {
            caveat: unchecked_selection,
            ..property(
                "no_standard_fault",
                "the engine never has to raise a standard fault",
                Goal::NeverFlagged(encoding.standard_fault),
            )
        },
    ];
    properties.extend(has_senders.then(|| {
        let text = "every message of a process or of the scripted client is received";
        property("no_orphan_message", text, Goal::Invariant(never_left(orphaned).and(!lost)))
    }));
    let targets = symbols.activities.iter().map(|(&origin, (title, points))| Target {
        missed: format!("{title} can never run"),
        origin,
        condition: Expr::any(points.iter().map(|point| encoding.is(system, point.cell, &point.label))),
    });
    properties
        .push(property("activities_can_run", "every activity can run", Goal::Cover(targets.collect())).advisory());
    system.properties = properties;
}
