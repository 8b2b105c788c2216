//! The scenes of a run.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::picture::{Picture, element};
use crate::frontend::bpmn::analysis::Analysis;
use crate::frontend::bpmn::build::{Assumption, Encoding, Lifecycle, Noted, Verb};
use crate::frontend::bpmn::model::Definitions;
use crate::ir::{Effect, System};
use crate::lift::{Change, Message, Scene, Story};
use crate::replay::{Run, Step};

/// The flows on which a step has put a token. Their variables come first, in order.
pub fn filled<'a>(model: &Definitions, step: &'a Step) -> impl Iterator<Item = usize> + use<'a> {
    let flows = model.flows.len();
    step.log.iter().filter_map(move |record| match record.effect {
        Effect::Wrote { variable, before, after, .. } if after > before && variable.index() < flows => {
            Some(variable.index())
        }
        _ => None,
    })
}

/// The slot that a step has given a value, and that in words.
pub fn choice(Encoding { store, .. }: &Encoding, step: &Step) -> Option<(usize, String)> {
    step.log.iter().find_map(|record| match &record.effect {
        Effect::Noted(note, noted) if *note == store.choice => {
            let slot = noted[0] as usize;
            Some((slot, store.describe(slot, &store.domains.domain(slot).values[noted[1] as usize])))
        }
        _ => None,
    })
}

/// The values that these nodes have written. A later write in the same step only resets one.
fn changes(
    analysis: &Analysis,
    Encoding { store, .. }: &Encoding,
    step: &Step,
    nodes: impl Iterator<Item = usize>,
) -> Vec<Change> {
    let slots = nodes.flat_map(|node| analysis.variables.uses[node].writes()).map(|write| write.slot).unique();
    let change = |slot: usize| {
        let shown = |code: i64| store.domains.domain(slot).values.get(code as usize).map(ToString::to_string);
        step.log
            .iter()
            .find_map(|record| match record.effect {
                Effect::Wrote { variable, before, after, .. } if variable == store.variable(slot) => {
                    Some((shown(before), shown(after)))
                }
                _ => None,
            })
            .filter(|(before, after)| after.is_some() && before != after)
            .map(|(before, after)| Change::between(&store.domains.slots[slot].name, before, after))
    };
    slots.filter_map(change).collect()
}

fn assumption(model: &Definitions, encoding: &Encoding, step: &Step) -> Option<String> {
    let is_lost = |effect: &Effect| matches!(effect, Effect::Noted(note, _) if *note == encoding.store.assumed_choice);
    let noted = encoding.notes.read(&step.log).find_map(|noted| match noted {
        Noted::Assumption(Assumption::Condition, _) => Some("a condition that is not evaluated allows this".to_owned()),
        Noted::Assumption(Assumption::Dropped, node) => {
            Some(format!("this repetition of {} is not counted", model.nodes[node].title()))
        }
        Noted::Assumption(Assumption::Raised, _) => Some("the called process ends in one of its errors".to_owned()),
        _ => None,
    });
    noted.or(step
        .log
        .iter()
        .any(|record| is_lost(&record.effect))
        .then(|| "what the variable holds by now is not tracked".to_owned()))
}

fn scene(
    analysis: &Analysis,
    encoding: &Encoding,
    pictures: &[Arc<Picture>],
    system: &System,
    at: usize,
    step: &Step,
) -> Scene {
    let (model, action, own) = (&analysis.model, &system[step.call.action], encoding.steps[step.call.action.index()]);
    let moments = encoding.notes.read(&step.log).filter_map(|noted| match noted {
        Noted::Lifecycle(moment @ (Lifecycle::Starts | Lifecycle::Completes | Lifecycle::IsInterrupted), node) => {
            Some((moment, node))
        }
        _ => None,
    });
    let event = match (own.node, own.verb) {
        (None, _) => action.name.clone(),
        (_, Verb::Chooses) => choice(encoding, step).map(|it| it.1).unwrap_or_default(),
        (Some(node), Verb::Repeats) => model.nodes[node].title() + " runs again",
        (Some(node), verb) => model.nodes[node].title() + verb.words(),
    };
    let mut scene = Scene::new(at, event, action.origin);
    scene.actor =
        own.node.map(|node| model.pool_of(node)).or(model.pools.iter().position(|pool| pool.origin == action.origin));
    for (moment, node) in moments.clone().filter(|it| Some(it.1) != own.node) {
        let verb = match moment {
            Lifecycle::Starts => " starts",
            Lifecycle::IsInterrupted => " is interrupted",
            _ => "",
        };
        scene.details.push((model.nodes[node].title() + verb, None));
    }
    let filled = filled(model, step).map(|flow| &model.flows[flow]).collect_vec();
    for flow in filled.iter().filter(|flow| flow.from.is_some_and(|from| model.nodes[from].outgoing.len() > 1)) {
        let label = if flow.label.is_empty() { String::new() } else { format!("along \"{}\" ", flow.label) };
        scene.details.push((format!("a token goes {label}to {}", model.nodes[flow.to].title()), None));
    }
    let nodes = own.node.into_iter().chain(moments.map(|it| it.1)).unique();
    if own.verb != Verb::Chooses {
        scene.changes = changes(analysis, encoding, step, nodes.clone());
    }
    let elements = nodes
        .map(|node| (model.nodes[node].origin, &model.nodes[node].id))
        .chain(filled.iter().map(|flow| (flow.origin, &flow.id)));
    scene.elements =
        elements.filter(|it| !it.1.is_empty()).map(|(origin, id)| element(pictures, origin, id)).unique().collect();
    // A step of a pool as a whole has no node of its own, and one in a collapsed sub-process may have none that is drawn.
    let of_pool = || model.scopes[model.pools[scene.actor?].scope?].nodes.first().copied();
    let around = std::iter::successors(own.node.or_else(of_pool), |&node| model.scopes[model.nodes[node].scope].owner);
    let beside = own.node.into_iter().flat_map(|node| &model.scopes[model.nodes[node].scope].nodes).copied().take(1);
    scene.near =
        around.chain(beside).map(|node| element(pictures, model.nodes[node].origin, &model.nodes[node].id)).collect();
    Scene { assumed: assumption(model, encoding, step), ..scene }
}

pub fn tell(analysis: &Analysis, encoding: &Encoding, pictures: &[Arc<Picture>], system: &System, run: &Run) -> Story {
    let (model, mut story) = (&analysis.model, Story::default());
    let mut waiting = FxHashMap::<usize, VecDeque<usize>>::default();
    let has_lanes = model.pools.len() > 1;
    for (at, step) in run.steps.iter().enumerate() {
        let mut scene = scene(analysis, encoding, pictures, system, at, step);
        for noted in encoding.notes.read(&step.log) {
            let Noted::Lifecycle(moment @ (Lifecycle::Sends | Lifecycle::Receives), flow) = noted else { continue };
            let (drawn, queue) = (&model.messages[flow], waiting.entry(flow).or_default());
            scene.elements.extend((!drawn.id.is_empty()).then(|| element(pictures, drawn.origin, &drawn.id)));
            let Some(to) = drawn.pools[1].filter(|_| has_lanes) else { continue };
            let known = if moment == Lifecycle::Receives { queue.pop_front() } else { None };
            let message = known.unwrap_or(story.messages.len());
            let label = if drawn.label.is_empty() { "a message".to_owned() } else { format!("\"{}\"", drawn.label) };
            story.messages.extend(known.is_none().then_some(Message { label, from: drawn.pools[0], to }));
            // The flow's ends are those of the first instances.
            if moment == Lifecycle::Sends {
                story.messages[message].from = scene.actor;
                scene.sends.push(message);
                queue.push_back(message);
            } else {
                story.messages[message].to = scene.actor.unwrap_or(to);
                scene.receives = Some(message);
            }
        }
        story.scenes.push(Scene { actor: scene.actor.filter(|_| has_lanes), ..scene });
    }
    story.participants.extend(model.pools.iter().filter(|_| has_lanes).map(|pool| pool.name.clone()));
    story.outsiders.extend(model.pools.iter().positions(|pool| pool.scope.is_none()));
    story
}
