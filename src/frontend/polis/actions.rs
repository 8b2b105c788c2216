//! One action for each variant of a rule.

use itertools::Itertools;

use super::effects::Effect;
use super::guards::{Guards, Site};
use super::model::{GroundTuple, SpaceId, Specification};
use super::start::Start;
use super::storage::Storage;
use super::variants::{RuleVariant, Variants};
use crate::ir::{Action, ActionId, BoundId, Expr, Failure, LocalId, Stmt, System};
use crate::source::Span;

pub struct Firing {
    pub action: ActionId,
    /// An index into [`Variants::all`].
    pub variant: usize,
    pub site: Site,
}

pub fn add(
    model: &Specification,
    start: &Start,
    variants: &Variants,
    storage: &Storage,
    system: &mut System,
) -> Vec<Firing> {
    if let Some((origin, bound)) = bound_at_start(model, start, storage) {
        let effect = vec![Stmt::check(origin, Expr::FALSE, Failure::Bound(bound))];
        system.add_action(Action::new("start", origin, Vec::new(), Expr::TRUE, effect));
        return Vec::new();
    }
    let (guards, computed) = (Guards::new(model, storage, variants, system), system.add_note("computed"));
    let mut firings = Vec::new();
    for (index, (variant, name)) in variants.all.iter().zip(names(model, &variants.all)).enumerate() {
        let mut params = Vec::new();
        let mut slot = |name, space| slot_of(name, space, storage, system, &mut params);
        let own = slot("space", variant.placement.space);
        let site = [own.clone(), variant.placement.parent.map_or(own, |parent| slot("parent", parent))];
        params.extend(variant.variables.iter().map(|variable| variable.0));
        let guard = guards.guard(variant, &site, system);
        if guard != Expr::FALSE {
            let effect = Effect { model, storage, system, block: Vec::new() }.of(variant, &site, computed);
            let action = Action::new(name, model.rules[variant.placement.rule].name.span, params, guard, effect);
            let action = action.owned_by(storage.spaces[&variant.placement.space].component);
            firings.push(Firing { action: system.add_action(action), variant: index, site });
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

/// The rule's name, with its space and a number if those are needed to tell its variants apart.
fn names(model: &Specification, variants: &[RuleVariant]) -> Vec<String> {
    let of_rule = variants.iter().counts_by(|variant| variant.placement.rule);
    let in_space =
        variants.chunk_by(|a, b| (a.placement.rule, a.placement.space) == (b.placement.rule, b.placement.space));
    let names = in_space.flat_map(|group| {
        let (placement, size) = (group[0].placement, group.len());
        let (rule, is_everywhere) = (&model.rules[placement.rule].name.text, of_rule[&placement.rule] == size);
        let stem =
            if is_everywhere { rule.clone() } else { format!("{rule} in {}", model.space_name(placement.space)) };
        (1..=size).map(move |number| if size == 1 { stem.clone() } else { format!("{stem} {number}") })
    });
    names.collect()
}

/// The bound that the initial state already exceeds, if any: `ints` or a limit. The search stops there.
fn bound_at_start(model: &Specification, start: &Start, storage: &Storage) -> Option<(Span, BoundId)> {
    start.nodes.iter().find_map(|node| {
        let is_outside = node.tuples.iter().flat_map(GroundTuple::integers).any(|value| !model.ints.contains(value));
        let is_surplus = node.instance.slot > model.spaces[node.instance.space].limit;
        let surplus = storage.spaces[&node.instance.space].pool.filter(|_| is_surplus).map(|pool| pool.exhausted);
        Some((node.span, surplus.or(is_outside.then_some(storage.outside_ints))?))
    })
}
