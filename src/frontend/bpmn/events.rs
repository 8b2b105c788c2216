//! Which events catch what others throw.

use itertools::Itertools;

use super::model::{Definitions, Detail, EventType, Kind, Trigger};

/// The nearest catcher around the thrower; at one level, the one with its code before one that catches all.
pub fn catcher(model: &Definitions, thrower: usize, thrown: &Trigger) -> Option<usize> {
    let best = |candidates: Vec<usize>| {
        let awaited =
            candidates.into_iter().flat_map(|node| model.nodes[node].triggers.iter().map(move |it| (node, it)));
        let fits = |awaited: &Trigger| {
            let is_any =
                awaited.detail == Detail::CatchesAll || awaited.subject.is_empty() || thrown.subject.is_empty();
            awaited.event_type == thrown.event_type && (is_any || awaited.subject == thrown.subject)
        };
        awaited.filter(|it| fits(it.1)).min_by_key(|it| it.1.subject != thrown.subject).map(|it| it.0)
    };
    model.enclosing(thrower).find_map(|left| {
        // What an event sub-process throws goes past the others of its scope.
        let handlers = model.event_handlers(model.nodes[left].scope).filter(|_| !model.nodes[left].is_event_handler());
        best(model.nodes[left].boundaries.clone())
            .or_else(|| best(handlers.flat_map(|it| model.handler_starts(it)).collect()))
    })
}

/// For each node, the events that throw to it, each with the position of the trigger that they meet.
pub fn throwers(model: &Definitions) -> Vec<Vec<(usize, usize)>> {
    let all = || {
        model.nodes.iter().enumerate().flat_map(|(at, node)| node.triggers.iter().enumerate().map(move |it| (at, it)))
    };
    let (thrown, awaited): (Vec<_>, Vec<_>) = all().partition(|it| model.nodes[it.0].throws());
    let signals =
        awaited.into_iter().filter(|it| it.1.1.event_type == EventType::Signal).into_group_map_by(|it| &it.1.1.subject);
    let mut throwers = vec![Vec::new(); model.nodes.len()];
    for (thrower, (_, trigger)) in thrown {
        match trigger.event_type {
            EventType::Signal => {
                for &(listener, (position, _)) in signals.get(&trigger.subject).into_iter().flatten() {
                    throwers[listener].push((thrower, position));
                }
            }
            EventType::Error | EventType::Escalation | EventType::Cancel => {
                let Some(catcher) = catcher(model, thrower, trigger) else { continue };
                let position = model.nodes[catcher].triggers.iter().position(|it| it.event_type == trigger.event_type);
                for copy in copies(model, catcher) {
                    throwers[copy].push((thrower, position.unwrap_or(0)));
                }
            }
            _ => {}
        }
    }
    throwers
}

/// The same start event in each instance of its event sub-process or pool. Any other node is its only copy.
pub fn copies(model: &Definitions, node: usize) -> Vec<usize> {
    let starts = match (model.handler_of(node), model.owner_of(node), &model.nodes[node].kind) {
        (Some(handler), ..) => {
            model.event_handlers(model.nodes[handler].scope).flat_map(|it| model.handler_starts(it)).collect()
        }
        (_, None, Kind::Start { .. }) => {
            let scopes = model.instances(model.pool_of(node)).filter_map(|pool| model.pools[pool].scope);
            scopes.flat_map(|scope| model.start_events(scope)).collect()
        }
        _ => vec![node],
    };
    starts.into_iter().filter(|&other| model.nodes[other].origin == model.nodes[node].origin).collect()
}
