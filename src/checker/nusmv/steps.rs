//! The actions of a system as terms over the state and the inputs, and the next value that each gives to a member.

use indexmap::IndexMap;
use itertools::Itertools;

use super::identifiers::{Argument, Identifiers};
use super::modules::{MAIN, Member, Modules, key_types, possible_keys, read};
use crate::ir::{ActionId, Expr, LocalId, Op, System, VarId};
use crate::passes::fold::{Folded, SymbolicExecutor, Write, next_value};

pub struct Step {
    pub action: ActionId,
    pub folded: Folded,
    /// The module that has its guard.
    pub module: usize,
    /// The input for each of its parameters that has one.
    pub inputs: Vec<Option<LocalId>>,
}

impl Step {
    /// `inputs` has the local that stands for each input.
    pub fn new(
        action: ActionId,
        executor: &mut SymbolicExecutor,
        (identifiers, modules): (&Identifiers, &Modules),
        inputs: &[LocalId],
    ) -> Self {
        let (system, arguments) = (executor.system(), &identifiers.actions[action.index()].1);
        let known = system[action].params.iter().zip(arguments).map(|(&param, argument)| match *argument {
            Argument::Fixed(value) => (param, system.constant(system[param].ty, value)),
            Argument::Input(at) => (param, Expr::Local(inputs[at])),
        });
        let (known, module) = (known.collect_vec(), modules.of(system[action].owner));
        let inputs =
            known.iter().map(|it| if let Expr::Local(input) = it.1 { Some(input) } else { None }).collect_vec();
        let is_shared = modules.0[module].instances.len() == 1 || inputs[0].is_some();
        Self {
            action,
            folded: executor.action_given(action, &known),
            module: if is_shared { module } else { MAIN },
            inputs,
        }
    }

    /// The input that chooses among the instances of its module.
    pub fn acting(&self, modules: &Modules) -> Option<LocalId> {
        self.inputs.first().copied().flatten().filter(|_| modules.0[self.module].instances.len() > 1)
    }

    /// When it faults or reaches a bound, given that it is enabled.
    pub fn stops(&self, at_bound: bool) -> Expr {
        let (guard, stops) = (self.folded.enabled.conjuncts(), self.folded.stops.iter());
        Expr::any(stops.filter(|(bound, _)| bound.is_some() == at_bound).map(|(_, when)| {
            let shared = when.conjuncts().iter().zip(guard).take_while(|(own, guard)| own == guard).count();
            Expr::all(when.conjuncts()[shared..].iter().cloned())
        }))
    }

    /// A term with these arguments for its inputs.
    pub fn given(&self, term: &Expr, arguments: &[Expr]) -> Expr {
        let pairs = self.inputs.iter().zip(arguments).filter_map(|(input, value)| Some(((*input)?, value.clone())));
        let (inputs, values): (Vec<LocalId>, Vec<Expr>) = pairs.unzip();
        term.substitute(&inputs, &values)
    }

    /// The condition under which it changes an element, and the value that this then has.
    pub fn update(&self, system: &System, variable: VarId, key: &[Expr]) -> (Expr, Expr) {
        let old = read(system, variable, key);
        let changes = self.folded.changes.iter().filter(|change| change.variable == variable).map(|change| {
            let same = change.key.iter().zip(key).map(|(left, right)| equals(system, left, right));
            (Expr::all(same).and(change.when.clone()), &change.amount)
        });
        let add = |sum: Expr, condition: Expr, amount: &Expr| match amount.as_constant() {
            Some(amount @ ..0) => Expr::binary(Op::Sub, sum, Expr::ite(condition, Expr::Int(-amount), Expr::Int(0))),
            _ => Expr::binary(Op::Add, sum, Expr::ite(condition, amount.clone(), Expr::Int(0))),
        };
        match &changes.filter(|change| change.0 != Expr::FALSE).collect_vec()[..] {
            [] => self.written(variable, key, old),
            [(condition, amount)] => (condition.clone(), add(old, Expr::TRUE, amount)),
            several => (Expr::TRUE, several.iter().fold(old, |sum, it| add(sum, it.0.clone(), it.1))),
        }
    }

    fn written(&self, variable: VarId, key: &[Expr], old: Expr) -> (Expr, Expr) {
        let writes = self.folded.writes.iter().filter(|write| write.variable == variable).collect_vec();
        // Where all writes have the same input as an index, they hit only if it has the key's value.
        let common = |at: usize| match writes.iter().map(|write| &write.indices[at]).all_equal_value() {
            Ok(Expr::Local(input)) => Some((*input, key[at].clone())),
            _ => None,
        };
        let (inputs, values): (Vec<LocalId>, Vec<Expr>) =
            (0..key.len()).filter_map(common).unique_by(|it| it.0).unzip();
        let given = |term: &Expr| term.substitute(&inputs, &values);
        let writes = writes.iter().map(|it| Write {
            variable,
            indices: it.indices.iter().map(given).collect(),
            value: given(&it.value),
            when: given(&it.when),
        });
        let chosen =
            Expr::all(inputs.iter().zip(&values).map(|(&input, value)| Expr::Local(input).equals(value.clone())));
        match next_value(&writes.collect_vec(), key) {
            Some(Expr::Ite(parts)) if parts[2] == old => (chosen.and(parts[0].clone()), parts[1].clone()),
            Some(value) if value != old => (chosen, value),
            _ => (Expr::FALSE, old),
        }
    }
}

fn equals(system: &System, left: &Expr, right: &Expr) -> Expr {
    let same = left.clone().equals(right.clone());
    system.range(&same).as_constant().map_or(same, |holds| Expr::Bool(holds != 0))
}

/// For each module, the members that can change, each with the steps that may change it.
pub fn writers(system: &System, modules: &Modules, steps: &[Step]) -> Vec<IndexMap<Member, Vec<usize>>> {
    let mut writers = vec![IndexMap::<Member, Vec<usize>>::new(); modules.0.len()];
    for (at, Step { folded, .. }) in steps.iter().enumerate() {
        let writes = folded.writes.iter().map(|write| (write.variable, &write.indices));
        for (variable, key) in writes.chain(folded.changes.iter().map(|change| (change.variable, &change.key))) {
            let module = modules.of(system[variable].owner);
            let keys = (system[system[variable].ty].size() > 1 && !system.is_inbox(variable))
                .then(|| possible_keys(system, variable, key));
            for key in keys.into_iter().flatten() {
                let known = writers[module].entry((variable, key[modules.0[module].me.len()..].to_vec())).or_default();
                known.extend((known.last() != Some(&at)).then_some(at));
            }
        }
    }
    writers.iter_mut().for_each(IndexMap::sort_keys);
    writers
}

/// The indices of a member of the instance at hand.
pub fn key_of(system: &System, me: &[Expr], (variable, rest): &Member) -> Vec<Expr> {
    [me.to_vec(), system.constants(&key_types(system, *variable)[me.len()..], rest)].concat()
}
