//! The variables of the IR that hold a model's data.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::tokens::{Own, Tokens};
use crate::frontend::bpmn::analysis::Analysis;
use crate::frontend::bpmn::data::{Domains, Store};
use crate::frontend::bpmn::variables::Holder;
use crate::graph::reachable;
use crate::ir::{Expr, FlagId, System, VarId, Variable};

pub struct Slots {
    pub store: Store,
    /// The slots that belong to each process instance and activity.
    pub held: FxHashMap<Holder, Vec<usize>>,
    /// For each slot that may die, whether a token can still read it.
    pub is_needed: FxHashMap<usize, Expr>,
    /// For each slot with rival writers: the one, from 1, that could have come before its last write, or 0.
    pub overtaken: IndexMap<usize, VarId>,
    /// Raised by a condition that depends on the order of parallel writes.
    pub race: Option<FlagId>,
}

impl Slots {
    pub fn new(analysis: &Analysis, tokens: &Tokens, domains: Domains, system: &mut System) -> Self {
        let (Analysis { model, variables, rivals, liveness, .. }, mut store) = (analysis, Store::new(domains, system));
        for &slot in &variables.used {
            let (scope, origin) = match variables.holders[slot] {
                Holder::Process(scope) => (scope, model.scopes[scope].process.origin),
                Holder::Local(node, _) => (model.nodes[node].scope, model.nodes[node].origin),
                counter @ (Holder::Runs(node) | Holder::Total(node)) => {
                    let own = if counter == Holder::Runs(node) { Own::Runs } else { Own::Total };
                    tokens.variable(node, own).into_iter().for_each(|variable| store.add_counter(slot, variable));
                    continue;
                }
            };
            store.add(system, slot, variables.initial[slot], Some(tokens.pools[model.scopes[scope].pool]), origin);
        }
        let writes = variables.uses.iter().flat_map(|uses| uses.writes());
        let computed_from =
            writes.flat_map(|write| write.reads().into_iter().map(|read| (read, write.slot))).into_group_map();
        for slot in reachable(rivals.keys().copied(), |slot| computed_from.get(&slot).into_iter().flatten().copied()) {
            store.add_shadow(system, slot);
        }
        let overtaken = rivals.iter().map(|(&slot, writers)| {
            let (own, ty) = (system[store.variable(slot)].clone(), system.integers(0, writers.len() as i64));
            (
                slot,
                system.add_variable(Variable {
                    name: format!("{} overtaken writer", own.name),
                    ty,
                    initial: Vec::new(),
                    ..own
                }),
            )
        });
        let overtaken = overtaken.collect();
        let is_needed = liveness.readable_from.iter().sorted_by_key(|it| it.0).map(|(&slot, places)| {
            let name = format!("{} is needed", store.domains.slots[slot].name);
            (
                slot,
                Expr::call(system.define(name, Vec::new(), Expr::any(places.iter().map(|&it| tokens.is_held(it)))), []),
            )
        });
        let is_needed = is_needed.collect();
        let held =
            variables.stored().map(|slot| (variables.holders[slot], slot)).into_group_map().into_iter().collect();
        Self { store, held, is_needed, overtaken, race: (!rivals.is_empty()).then(|| system.add_flag("variable race")) }
    }
}
