//! Finds, by a fixed point, the multiset elements that can occur and the action instances that can be enabled.
//!
//! It keeps a set of values for each cell and a set of keys for each multiset, and runs instances on those sets
//! until nothing grows. It may keep too much, never too little.

mod abstract_step;
mod values;

use std::collections::{BTreeSet, VecDeque};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ground::Grounder;
use super::validate::{ground_size, refuse_many_cells, too_large};
use crate::ir::{ActionId, Expr, Move, Multiset, System};
use crate::limits;
use crate::source::{Fallible, Span};
use abstract_step::{AbstractStep, Dependency, Effects};
use values::Values;

pub fn find_what_can_occur(system: &mut System) -> Fallible<()> {
    for index in 0..system.multisets.len() {
        allocate(system, index, &BTreeSet::new());
    }
    system.place_variables();
    refuse_many_cells(system)?;
    if let Some(action) =
        system.actions.iter().find(|action| ground_size(system, &action.guard, &action.effect) > limits::GROUND_SIZE)
    {
        return Err(too_large("the loops here are too long".into(), action.origin));
    }
    if system.multisets.is_empty() {
        return list_every_instance(system);
    }
    let (keys, instances) = Search::new(system).run()?;
    for (index, keys) in keys.into_iter().enumerate() {
        allocate(system, index, &keys.into_iter().collect());
    }
    system.place_variables();
    for Move { action, args } in instances {
        system[action].instances.push(args);
    }
    Ok(())
}

fn too_many_instances(origin: Span) -> crate::source::Diagnostic {
    too_large(
        format!("the model has more than {} combinations of an action and its arguments", limits::INSTANCES),
        origin,
    )
}

fn list_every_instance(system: &mut System) -> Fallible<()> {
    let (grounder, mut total, mut lists) = (Grounder::new(system), 0usize, Vec::new());
    for action in &system.actions {
        let types = system.param_types(&action.params);
        total = total.saturating_add(system.product_size(&types));
        if total > limits::INSTANCES {
            return Err(too_many_instances(action.origin));
        }
        lists.push(
            system
                .product(&types)
                .filter(|args| grounder.with_arguments(&action.guard, &action.params, args) != Expr::FALSE)
                .collect(),
        );
    }
    system.actions.iter_mut().zip(lists).for_each(|(action, instances)| action.instances = instances);
    Ok(())
}

/// Gives the keys the slots from 1 on, in their order. The variables must then be placed again.
fn allocate(system: &mut System, index: usize, keys: &BTreeSet<Vec<i64>>) {
    let set = system.multisets[index].clone();
    let field_types = system[set.slot_of].dims.clone();
    let names = keys.iter().map(|key| system.show_values(&field_types, key));
    system[set.slots].symbols = ["none".to_owned()].into_iter().chain(names).collect();
    system[set.slots].high = keys.len() as i64;
    system[set.slot_of].entries = keys.iter().cloned().zip(1..).collect();
    for (at, &field) in set.fields.iter().enumerate() {
        system[field].entries = keys.iter().zip(1..).map(|(key, slot)| (vec![slot], key[at])).collect();
    }
    let mut initial = vec![0; keys.len() + 1];
    for slot in set.initial.iter().filter_map(|key| system[set.slot_of].entries.get(key)) {
        initial[*slot as usize] += 1;
    }
    system[set.counts].initial = initial;
}

type Keys = IndexSet<Vec<i64>, FxBuildHasher>;

/// What is known to be possible so far. A key's slot is its index plus one.
struct Possible {
    cells: Vec<Values>,
    keys: Vec<Keys>,
}

struct Search<'a> {
    system: &'a System,
    possible: Possible,
    /// For each action, the elements that its guard requires.
    required: Vec<Vec<(usize, &'a [Expr])>>,
    /// For each multiset, the actions that require one of its elements, with its place in their list.
    required_in: Vec<Vec<(ActionId, usize)>>,
    key_count: usize,
    candidates: IndexSet<Move, FxBuildHasher>,
    may_be_enabled: Vec<bool>,
    dependants: FxHashMap<Dependency, Vec<usize>>,
    queue: VecDeque<usize>,
    queued: Vec<bool>,
}

impl<'a> Search<'a> {
    fn new(system: &'a System) -> Self {
        let cells = system.initial_values().into_iter().map(Values::only).collect();
        let required = system.actions.iter().map(|action| {
            Vec::from_iter(action.guard.conjuncts().iter().filter_map(|part| Multiset::required_by(system, part)))
        });
        let (required, mut required_in) = (Vec::from_iter(required), vec![Vec::new(); system.multisets.len()]);
        for (action, own) in system.action_ids().zip(&required) {
            own.iter().enumerate().for_each(|(at, element)| required_in[element.0].push((action, at)));
        }
        Self {
            system,
            possible: Possible { cells, keys: vec![Keys::default(); system.multisets.len()] },
            required,
            required_in,
            key_count: 0,
            candidates: IndexSet::default(),
            may_be_enabled: Vec::new(),
            dependants: FxHashMap::default(),
            queue: VecDeque::new(),
            queued: Vec::new(),
        }
    }

    fn run(mut self) -> Fallible<(Vec<Keys>, BTreeSet<Move>)> {
        let system = self.system;
        for action in system.action_ids() {
            if self.required[action.index()].is_empty() {
                self.join(action, &[], vec![None; system[action].params.len()])?;
            }
        }
        for (index, set) in system.multisets.iter().enumerate() {
            set.initial.iter().try_for_each(|key| self.add_key(index, key.clone(), system[set.counts].origin))?;
        }
        while let Some(candidate) = self.queue.pop_front() {
            self.queued[candidate] = false;
            let effects = AbstractStep::run(system, &self.possible, &self.candidates[candidate])?;
            self.absorb(candidate, effects)?;
        }
        let instances = self.candidates.into_iter().zip(self.may_be_enabled).filter(|candidate| candidate.1);
        Ok((self.possible.keys, instances.map(|candidate| candidate.0).collect()))
    }

    fn absorb(&mut self, candidate: usize, effects: Effects) -> Fallible<()> {
        self.may_be_enabled[candidate] |= effects.may_be_enabled;
        for dependency in effects.dependencies {
            self.dependants.entry(dependency).or_default().push(candidate);
        }
        for (cell, values) in effects.writes {
            let mut grown = self.possible.cells[cell].union(&values);
            if grown != self.possible.cells[cell] {
                // An interval would grow one value at a time, so it jumps to the whole type.
                if matches!(grown, Values::Between(_)) {
                    grown = Values::between(self.system[self.system[self.system.cell_owner(cell).0].ty].range());
                }
                self.possible.cells[cell] = grown;
                self.requeue_dependants(&Dependency::Cell(cell));
            }
        }
        effects.keys.into_iter().try_for_each(|(set, key, origin)| self.add_key(set, key, origin))
    }

    fn requeue_dependants(&mut self, changed: &Dependency) {
        for candidate in self.dependants.remove(changed).unwrap_or_default() {
            if !std::mem::replace(&mut self.queued[candidate], true) {
                self.queue.push_back(candidate);
            }
        }
    }

    fn add_key(&mut self, set: usize, key: Vec<i64>, origin: Span) -> Fallible<()> {
        if !self.possible.keys[set].insert(key.clone()) {
            return Ok(());
        }
        self.key_count += 1;
        if self.key_count > limits::CELLS {
            return Err(abstract_step::too_many_elements(origin));
        }
        self.requeue_dependants(&Dependency::Key(set, key.clone()));
        self.requeue_dependants(&Dependency::AllKeys(set));
        for (action, at) in self.required_in[set].clone() {
            let unbound = vec![None; self.system[action].params.len()];
            if let Some(args) = self.unify(action, self.required[action.index()][at].1, &key, &unbound) {
                let mut others = self.required[action.index()].clone();
                others.remove(at);
                self.join(action, &others, args)?;
            }
        }
        Ok(())
    }

    /// Makes a candidate of every way to complete `args` so that the `required` elements can occur.
    fn join(&mut self, action: ActionId, required: &[(usize, &[Expr])], args: Vec<Option<i64>>) -> Fallible<()> {
        let system = self.system;
        let params = &system[action].params;
        if let [(set, pattern), rest @ ..] = required
            && args.contains(&None)
        {
            let matches: BTreeSet<_> =
                self.possible.keys[*set].iter().filter_map(|key| self.unify(action, pattern, key, &args)).collect();
            return matches.into_iter().try_for_each(|args| self.join(action, rest, args));
        }
        let free: Vec<_> =
            params.iter().zip(&args).filter(|(_, arg)| arg.is_none()).map(|(&param, _)| system[param].ty).collect();
        if system.product_size(&free).saturating_add(self.candidates.len()) > limits::INSTANCES {
            return Err(too_many_instances(system[action].origin));
        }
        for values in system.product(&free) {
            let mut values = values.into_iter();
            let args = args.iter().filter_map(|arg| arg.or_else(|| values.next())).collect();
            if self.candidates.insert(Move { action, args }) {
                self.queue.push_back(self.queued.len());
                self.queued.push(true);
                self.may_be_enabled.push(false);
            }
        }
        Ok(())
    }

    /// Binds the parameters that stand as fields. Any other expression is left to the guard.
    fn unify(&self, action: ActionId, pattern: &[Expr], key: &[i64], args: &[Option<i64>]) -> Option<Vec<Option<i64>>> {
        let (system, mut args) = (self.system, args.to_vec());
        for (field, &value) in pattern.iter().zip(key) {
            let param = system[action].params.iter().position(|&param| *field == Expr::Local(param));
            let wanted = param.map_or(field.as_constant(), |at| Some(*args[at].get_or_insert(value)));
            if wanted.is_some_and(|wanted| wanted != value) || !system.range(field).contains(value) {
                return None;
            }
        }
        Some(args)
    }
}
