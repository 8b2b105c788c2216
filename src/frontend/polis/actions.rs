//! One action for each reading of a rule.

use itertools::Itertools;

use super::effects::Effect;
use super::guards::{Guards, Site};
use super::model::{Fact, Model, SpaceId};
use super::readings::{Reading, Readings};
use super::start::Start;
use super::storage::Storage;
use crate::ir::{Action, ActionId, BoundId, Expr, Failure, LocalId, Stmt, System};
use crate::source::Span;

pub struct Firing {
    pub action: ActionId,
    /// An index into [`Readings::all`].
    pub reading: usize,
    pub site: Site,
}

pub fn add(model: &Model, start: &Start, readings: &Readings, storage: &Storage, system: &mut System) -> Vec<Firing> {
    if let Some((origin, bound)) = bound_at_start(model, start, storage) {
        let effect = vec![Stmt::check(origin, Expr::FALSE, Failure::Bound(bound))];
        system.add_action(Action::new("start", origin, Vec::new(), Expr::TRUE, effect));
        return Vec::new();
    }
    let (guards, computed) = (Guards::new(model, storage, readings, system), system.add_note("computed"));
    let mut firings = Vec::new();
    for (index, (reading, name)) in readings.all.iter().zip(names(model, &readings.all)).enumerate() {
        let mut params = Vec::new();
        let mut slot = |name, space| slot_of(name, space, storage, system, &mut params);
        let own = slot("space", reading.host.space);
        let site = [own.clone(), reading.host.parent.map_or(own, |parent| slot("parent", parent))];
        params.extend(reading.variables.iter().map(|variable| variable.0));
        let guard = guards.guard(reading, &site, system);
        if guard != Expr::FALSE {
            let effect = Effect { model, storage, system, block: Vec::new() }.of(reading, &site, computed);
            let action = Action::new(name, model.rules[reading.host.rule].name.span, params, guard, effect);
            firings.push(Firing { action: system.add_action(action), reading: index, site });
        }
    }
    firings
}

/// A parameter, unless there is only one slot.
fn slot_of(name: &str, space: SpaceId, storage: &Storage, system: &mut System, params: &mut Vec<LocalId>) -> Expr {
    let ty = storage.spaces[&space].ty;
    if system[ty].size() == 1 {
        return Expr::Symbol(ty, 1);
    }
    let param = system.add_local(name, ty);
    params.push(param);
    Expr::Local(param)
}

/// The rule's name, with its space and a number where that takes them to tell its readings apart.
fn names(model: &Model, readings: &[Reading]) -> Vec<String> {
    let of_rule = readings.iter().counts_by(|reading| reading.host.rule);
    let in_space = readings.chunk_by(|a, b| (a.host.rule, a.host.space) == (b.host.rule, b.host.space));
    let names = in_space.flat_map(|group| {
        let (host, size) = (group[0].host, group.len());
        let (rule, is_everywhere) = (&model.rules[host.rule].name.text, of_rule[&host.rule] == size);
        let stem = if is_everywhere { rule.clone() } else { format!("{rule} in {}", model.space_name(host.space)) };
        (1..=size).map(move |number| if size == 1 { stem.clone() } else { format!("{stem} {number}") })
    });
    names.collect()
}

/// Where the start itself is outside `ints` or past a limit. Nothing is known beyond it.
fn bound_at_start(model: &Model, start: &Start, storage: &Storage) -> Option<(Span, BoundId)> {
    start.nodes.iter().find_map(|node| {
        let is_outside = node.tuples.iter().flat_map(Fact::integers).any(|value| !model.ints.contains(value));
        let is_surplus = node.instance.slot > model.spaces[node.instance.space].limit;
        let surplus = storage.spaces[&node.instance.space].pool.filter(|_| is_surplus).map(|pool| pool.exhausted);
        Some((node.span, surplus.or(is_outside.then_some(storage.outside_ints))?))
    })
}
