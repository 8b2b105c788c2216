//! The locals and cells that an effect has set so far, as terms over the state before it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::terms::choice;
use super::{SymbolicExecutor, Write, elements};
use crate::ir::{Expr, LocalId, Op, VarId};

#[derive(Default)]
pub struct Layer {
    locals: BTreeMap<LocalId, Expr>,
    variables: BTreeMap<VarId, Changes>,
}

#[derive(Default)]
struct Changes {
    /// Writes at computed indices, oldest first.
    computed: Vec<Write>,
    /// The present value of each element that was written at constant indices. It hides `computed`.
    elements: BTreeMap<Vec<i64>, Expr>,
}

/// Something that a branch has set.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Local(LocalId),
    Element(VarId, Vec<i64>),
}

impl Layer {
    fn places(&self) -> impl Iterator<Item = Place> {
        let elements = self.variables.iter().flat_map(|(&variable, changes)| {
            changes.elements.keys().map(move |indices| Place::Element(variable, indices.clone()))
        });
        self.locals.keys().copied().map(Place::Local).chain(elements)
    }

    fn get(&self, place: &Place) -> Option<&Expr> {
        match place {
            Place::Local(local) => self.locals.get(local),
            Place::Element(variable, indices) => self.variables.get(variable)?.elements.get(indices),
        }
    }

    fn set(&mut self, place: Place, value: Expr) {
        match place {
            Place::Local(local) => self.locals.insert(local, value),
            Place::Element(variable, indices) => {
                self.variables.entry(variable).or_default().elements.insert(indices, value)
            }
        };
    }
}

impl SymbolicExecutor<'_> {
    fn top(&mut self) -> &mut Layer {
        let top = self.layers.len() - 1;
        &mut self.layers[top]
    }

    pub(super) fn is_written(&self, variable: VarId) -> bool {
        self.layers.iter().any(|layer| layer.variables.contains_key(&variable))
            || self.changes.iter().any(|change| change.variable == variable)
    }

    pub(super) fn set_local(&mut self, local: LocalId, value: Expr) {
        self.top().locals.insert(local, value);
    }

    pub(super) fn local(&mut self, local: LocalId) -> Option<Expr> {
        let value = self.layers.iter().rev().find_map(|layer| layer.locals.get(&local))?.clone();
        Some(self.share(&self.original[local].name, value))
    }

    /// The term for an expression, with some locals set for it alone.
    pub(super) fn term_with(&mut self, locals: impl IntoIterator<Item = (LocalId, Expr)>, expr: &Expr) -> Expr {
        self.layers.push(Layer { locals: locals.into_iter().collect(), ..Layer::default() });
        let term = self.term(expr);
        self.layers.pop();
        term
    }

    pub(super) fn read(&mut self, variable: VarId, indices: &[Expr]) -> Expr {
        let mut candidates = self.writes_reaching(variable, indices);
        let is_certain = |candidate: &mut (Expr, Expr)| candidate.0 == Expr::TRUE;
        let mut value = candidates.pop_if(is_certain).map_or_else(|| self.read_before(variable, indices), |it| it.1);
        let name = &self.original[variable].name;
        for (hit, written) in candidates.into_iter().rev() {
            value = choice(hit, self.share(name, written), self.share(name, value));
        }
        self.share(name, value)
    }

    /// The values that a read may see, each with the condition that it does, from the latest to the first certain one.
    fn writes_reaching(&self, variable: VarId, indices: &[Expr]) -> Vec<(Expr, Expr)> {
        let constant = Expr::constants(indices);
        let layers = self.layers.iter().rev().filter_map(|layer| layer.variables.get(&variable));
        let writes = layers.flat_map(|changes| {
            let elements = match &constant {
                Some(key) => changes.elements.range(key.clone()..=key.clone()),
                None => changes.elements.range::<Vec<i64>, _>(..),
            };
            let elements = elements.map(|(key, value)| (self.same(indices, &self.key_terms(variable, key)), value));
            let computed = changes.computed.iter().rev();
            elements
                .chain(computed.map(|write| (write.when.clone().and(self.same(indices, &write.indices)), &write.value)))
        });
        let possible = writes.filter(|(hit, _)| *hit != Expr::FALSE);
        possible.take_while_inclusive(|(hit, _)| *hit != Expr::TRUE).map(|(hit, value)| (hit, value.clone())).collect()
    }

    pub(super) fn read_before(&self, variable: VarId, indices: &[Expr]) -> Expr {
        let (system, ty) = (self.original, self.original[variable].ty);
        let known = match Expr::constants(indices).map(|indices| system.cell(variable, &indices)) {
            None => {
                let is_constant = self.constants.get(system[variable].offset).is_some_and(Option::is_some);
                let cells = is_constant.then(|| elements(&self.system, variable, indices)).into_iter().flatten();
                let value = cells.map(|element| self.constants[element.1]).all_equal_value().ok().flatten();
                value.map(|value| system.constant(ty, value))
            }
            // Only code that cannot be reached has such indices.
            Some(None) => Some(system.constant(ty, system[ty].low)),
            Some(Some(cell)) => {
                self.constants[cell].map(|value| system.constant(ty, value)).or(self.guarded.get(&cell).cloned())
            }
        };
        known.unwrap_or_else(|| Expr::read(variable, indices.iter().cloned()))
    }

    fn key_terms(&self, variable: VarId, key: &[i64]) -> Vec<Expr> {
        self.original[variable].dims.iter().zip(key).map(|(&dim, &index)| self.original.constant(dim, index)).collect()
    }

    pub(super) fn same(&self, left: &[Expr], right: &[Expr]) -> Expr {
        Expr::all(left.iter().zip(right).map(|(left, right)| self.binary(Op::Eq, left.clone(), right.clone())))
    }

    pub(super) fn write(&mut self, mut write: Write) {
        let variable = write.variable;
        if let Some(key) = Expr::constants(&write.indices) {
            if self.original.cell(variable, &key).is_some() {
                self.top().set(Place::Element(variable, key), write.value);
            }
            return;
        }
        let name = &self.original[variable].name;
        let mut changes = self.top().variables.remove(&variable).unwrap_or_default();
        write.value = self.share(name, write.value);
        write.when = self.share("test", write.when);
        for (key, value) in &mut changes.elements {
            let hit = write.when.clone().and(self.same(&write.indices, &self.key_terms(variable, key)));
            if hit != Expr::FALSE {
                *value = choice(hit, write.value.clone(), self.share(name, value.clone()));
            }
        }
        if write.when == Expr::TRUE {
            changes.computed.retain(|earlier| earlier.indices != write.indices);
        }
        changes.computed.push(write);
        self.top().variables.insert(variable, changes);
    }

    /// Goes on with what one branch has set, because the other one never comes to its end.
    pub(super) fn adopt(&mut self, layer: Layer) {
        self.top().locals.extend(layer.locals);
        for (variable, changes) in layer.variables {
            changes.computed.into_iter().for_each(|write| self.write(write));
            self.top().variables.entry(variable).or_default().elements.extend(changes.elements);
        }
    }

    /// Goes on with what either branch has set.
    pub(super) fn join(&mut self, condition: &Expr, then: Layer, otherwise: Layer) {
        let places: Vec<Place> = then.places().chain(otherwise.places()).unique().collect();
        let [(then, then_values), (otherwise, other_values)] = [then, otherwise].map(|layer| {
            self.layers.push(layer);
            let values: Vec<Option<Expr>> = places.iter().map(|place| self.value_in_branch(place)).collect();
            (self.layers.pop().unwrap_or_default(), values)
        });
        for (layer, taken) in [(then, condition.clone()), (otherwise, !condition.clone())] {
            for write in layer.variables.into_values().flat_map(|changes| changes.computed) {
                self.write(Write { when: taken.clone().and(write.when), ..write });
            }
        }
        for (place, then, otherwise) in itertools::izip!(places, then_values, other_values) {
            // A local that only one branch sets is not read afterwards.
            if let Some((then, otherwise)) = then.zip(otherwise) {
                self.top().set(place, choice(condition.clone(), then, otherwise));
            }
        }
    }

    fn value_in_branch(&mut self, place: &Place) -> Option<Expr> {
        self.top().get(place).cloned().or_else(|| match place {
            Place::Local(local) => self.local(*local),
            Place::Element(variable, key) => Some(self.read(*variable, &self.key_terms(*variable, key))),
        })
    }

    pub(super) fn take_writes(&mut self) -> Vec<Write> {
        let mut writes = Vec::new();
        for (variable, changes) in std::mem::take(&mut self.top().variables) {
            let hides_others = !changes.computed.is_empty();
            writes.extend(changes.computed);
            for (key, value) in changes.elements {
                let indices = self.key_terms(variable, &key);
                if hides_others || value != self.read_before(variable, &indices) {
                    writes.push(Write { variable, indices, value, when: Expr::TRUE });
                }
            }
        }
        writes
    }
}
