//! The properties that every diagram is checked for.

use itertools::Itertools;

use super::builder::Log;
use super::notes::Status;
use super::tokens::{Own, Tokens};
use crate::frontend::bpmn::analysis::Analysis;
use crate::frontend::bpmn::model::{Kind, Pool};
use crate::ir::{Expr, FlagId, Formula, Goal, Op, Paths, Property, System, Target, VarId};

/// Whether a pool starts without being asked by another.
fn must_start(Analysis { model, throwers, .. }: &Analysis, at: usize, scope: usize) -> bool {
    let is_open = |start: usize| {
        let is_called = model.pools[at].starts_by_trigger && model.nodes[start].triggers.is_empty();
        !is_called && throwers[start].is_empty() && !model.awaits_own_message(start)
    };
    model.instances(at).next() == Some(at)
        && (!model.scopes[scope].initial_flows.is_empty() || model.start_events(scope).any(is_open))
}

pub fn declare_standard(analysis: &Analysis, tokens: &Tokens, race: Option<FlagId>, log: &Log, system: &mut System) {
    let model = &analysis.model;
    let is = |statuses: &[Status]| {
        Expr::any(
            log.status
                .iter()
                .cartesian_product(statuses)
                .map(|(&it, &status)| Expr::variable(it).with(Op::Eq, status as i64)),
        )
    };
    // A run that has had an incident violates only `no_incident`.
    let is_excused = Expr::any(log.status.map(|it| Expr::variable(it).with(Op::Ne, Status::Running as i64)));
    let has_ended = |(at, pool): (usize, &Pool)| {
        let (started, scope) = (Expr::variable(*tokens.started.get(&at)?), pool.scope?);
        Some(started.or(Expr::Bool(!must_start(analysis, at, scope))).and(!tokens.busy[scope].clone()))
    };
    system.ends_properly = Expr::all(model.pools.iter().enumerate().filter_map(has_ended)).or(is_excused.clone());
    // One conjunct for each counter, so that partial-order reduction can watch each apart.
    let at_most = |most: i64, counters: Vec<VarId>| {
        Expr::all(counters.into_iter().sorted().map(|it| Expr::variable(it).with(Op::Le, most).or(is_excused.clone())))
    };
    let drawn = model.flows.iter().zip(&tokens.flows).filter(|flow| flow.0.is_drawn()).map(|flow| *flow.1).collect();
    let ends = model
        .nodes
        .iter()
        .positions(|node| node.kind == Kind::End)
        .filter_map(|node| tokens.variable(node, Own::Times))
        .collect();
    let copies = model
        .nodes
        .iter()
        .zip(&log.starts)
        .filter(|node| node.0.activity().is_some())
        .into_group_map_by(|node| node.0.origin);
    let targets = copies.into_iter().sorted_by_key(|copies| copies.0).map(|(origin, copies)| Target {
        missed: format!("{} can never run", copies[0].0.title()),
        origin,
        condition: Expr::any(copies.iter().flat_map(|copy| copy.1.clone())),
    });
    // The first formula follows from the second. It only extends a counter-example to the deadlock, if there is one.
    let is_live = !Formula::atom(system.is_deadlock(), "stuck");
    let can_end = Formula::atom(system.ends_properly.clone(), "the end").eventually().on(Paths::Some);
    let is_read = at_most(0, tokens.messages.values().copied().collect());
    let standard = [
        ("safe", "no sequence flow ever holds two tokens", Goal::Invariant(at_most(1, drawn))),
        (
            "option_to_complete",
            "from every state the end can still be reached",
            Goal::Ctl(Formula::all([is_live, can_end].map(|part| part.always().on(Paths::All)))),
        ),
        ("proper_completion", "no end event is reached twice", Goal::Invariant(at_most(1, ends))),
        ("no_dead_activities", "every activity can run", Goal::Cover(targets.collect())),
        ("no_unread_message", "no message is left when a run ends", Goal::Invariant(is_read.or(!Expr::Ended))),
        ("no_deadlock", "no run gets stuck", Property::no_deadlock(system).goal),
        (
            "no_incident",
            "every split finds a flow, every error is caught, and no decision fails or message is lost",
            Goal::Invariant(!is(&[Status::AfterError, Status::Halted])),
        ),
        (
            "no_variable_race",
            "no condition depends on which of two parallel writes came last",
            race.map_or(Goal::Invariant(Expr::TRUE), Goal::NeverFlagged),
        ),
    ];
    system.properties = standard.map(|(name, text, goal)| Property::new(name, text, system.origin, goal)).into();
    for (number, (split, is_reached)) in log.unnamed_gaps.iter().enumerate() {
        let node = &model.nodes[*split];
        let gap = Property::new(
            format!("flow_for_other_strings_{}", number + 1),
            "",
            node.origin,
            Goal::Invariant(!is_reached.clone()),
        );
        let note = Some(format!("no flow after {} fits a string that the conditions do not name", node.title()));
        system.properties.push(Property { note, ..gap.advisory() });
    }
}
