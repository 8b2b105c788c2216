//! What every verdict about a model takes for granted.

use crate::frontend::Reader;
use crate::frontend::bpmn::analysis::{Analysis, Settings};
use crate::frontend::bpmn::data::Store;
use crate::frontend::bpmn::model::{Detail, EventType, Firings, Node};
use crate::frontend::bpmn::platform::CAMUNDA_8;

pub fn list(
    reader: &mut Reader,
    Analysis { model, variables, endless, .. }: &Analysis,
    store: &Store,
    settings: &Settings,
) {
    let any = |test: &dyn Fn(&Node) -> bool| model.nodes.iter().any(test);
    let is_cycle = |node: &Node| node.triggers.iter().any(|it| matches!(it.detail, Detail::Timer(_, Firings::Endless)));
    let mut internal = model.messages.iter().filter(|flow| flow.is_internal());
    let piles_up = !endless.flows.is_empty()
        || internal.clone().any(|flow| flow.senders.iter().any(|it| endless.nodes.contains(it)));
    let Settings { instances, repeats, tokens, .. } = settings;
    let assumptions = [
        (true, "the environment starts each pool once".to_owned()),
        (
            any(&|it| it.is_non_interrupting()),
            format!("the environment fires a non-interrupting event at most REPEATS={repeats} times per activation"),
        ),
        (any(&|it| it.is_non_interrupting() && is_cycle(it)), format!("a timer cycle without a count fires at most {} times", repeats.max(&2))),
        (
            piles_up || any(&|it| it.is_non_interrupting() && it.host().is_some()),
            format!("what the environment repeats leaves at most TOKENS={tokens} tokens or messages waiting"),
        ),
        (
            variables.uses.iter().flat_map(|uses| &uses.count).any(|tree| tree.leaves().len() > 1 || tree.has(Option::is_none)),
            format!("an open collection has 0 to INSTANCES={instances} items"),
        ),
        (
            model.messages.iter().any(|flow| flow.senders.is_empty()) || any(&|it| it.receives.is_empty() && !it.throws() && it.trigger(EventType::Message).is_some()),
            "a message with no modelled sender is there whenever it is awaited".into(),
        ),
        (
            internal.any(|flow| model.platform_of(flow.receivers[0]).name == CAMUNDA_8.name),
            "a message that comes early lives until it is awaited, unless its time to live is 0".into(),
        ),
        (
            model.messages.iter().any(|flow| flow.is_internal() && flow.receivers.len() > 1),
            "a message reaches any instance that waits for it, whatever its correlation key".into(),
        ),
        (
            any(&|it| !it.bodies().is_empty() || !it.boundaries.is_empty() || it.repetition().is_some()),
            "a second token waits in front of a running activity in which nothing communicates or is named by a property".into(),
        ),
        (
            store.slots().next().is_some(),
            "only what the model declares writes a variable; an open one is chosen at its first read, and anew in each round of a loop".into(),
        ),
    ];
    for (_, text) in assumptions.into_iter().filter(|it| it.0) {
        if !reader.assumptions.contains(&text) {
            reader.assumptions.push(text);
        }
    }
}
