//! Where the tokens of a state are, and what its variables hold.

use std::sync::Arc;

use itertools::Itertools;

use super::picture::{Picture, element};
use crate::frontend::bpmn::build::{Encoding, Own};
use crate::frontend::bpmn::model::Definitions;
use crate::ir::{State, System};
use crate::lift::view::{ValueTable, View};

pub fn view(
    model: &Definitions,
    Encoding { tokens, store, .. }: &Encoding,
    pictures: &[Arc<Picture>],
    system: &System,
    state: &State,
) -> View {
    let value = |variable| state.get(system, variable, &[]);
    let flows = model.flows.iter().zip(&tokens.flows).filter(|it| value(*it.1) > 0).map(|(flow, &count)| {
        let target = &model.nodes[flow.to];
        let (id, side) =
            (if flow.is_drawn() { &flow.id } else { &target.id }, if target.is_implicit { "after" } else { "before" });
        (
            element(pictures, flow.origin, id),
            Some(model.pool_of(flow.to)),
            format!("{side} {}", target.title()),
            value(count),
        )
    });
    let running = model.nodes.iter().enumerate().filter_map(|(at, node)| {
        let count = value(tokens.variable(at, Own::Active).or(tokens.variable(at, Own::Executions))?);
        (count > 0).then(|| {
            (element(pictures, node.origin, &node.id), Some(model.pool_of(at)), format!("in {}", node.title()), count)
        })
    });
    let messages = tokens.messages.iter().sorted().filter(|it| value(*it.1) > 0).map(|(&at, &waiting)| {
        (
            element(pictures, model.messages[at].origin, &model.messages[at].id),
            None,
            system[waiting].name.clone(),
            value(waiting),
        )
    });
    let held = flows.chain(running).chain(messages).collect_vec();
    let table = |pool: Option<usize>, title: &str| {
        ValueTable::new(title, held.iter().filter(|it| it.1 == pool).map(|it| [it.2.clone(), it.3.to_string()]))
    };
    let pools = model
        .pools
        .iter()
        .enumerate()
        .filter(|pool| pool.1.scope.is_some())
        .map(|(at, pool)| table(Some(at), &pool.name));
    let stored = || store.slots().filter(|&slot| store.domains.slots[slot].counts_to.is_none());
    let values = stored().filter_map(|slot| {
        Some([store.domains.slots[slot].name.clone(), store.value_in(system, state, slot)?.to_string()])
    });
    let others = [
        (!tokens.messages.is_empty()).then(|| table(None, "messages on their way")),
        stored().next().map(|_| ValueTable::new("variables that are still to be read", values)),
    ];
    let tables = pools.chain(others.into_iter().flatten()).collect();
    View { tables, tokens: held.iter().filter(|it| !it.0.is_empty()).map(|it| (it.0.clone(), it.3)).collect() }
}
