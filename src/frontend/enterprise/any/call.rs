//! Calls from any database, as a circuit whose leaves are their arguments and the values that the rows start with.

use itertools::Itertools;

use super::circuit::{Circuit, FALSE, NodeId, TRUE};
use super::symbolic::{Branch, Cells, Events, Executor};
use crate::frontend::enterprise::draft::Slot;
use crate::frontend::enterprise::model::Model;
use crate::frontend::enterprise::model::domains::{Extent, Group};
use crate::ir::{ActionId, BOOL, Expr, LocalId, System};

/// What a leaf stands for.
#[derive(Clone, PartialEq, Eq)]
pub enum Meaning {
    /// By its client and its transaction, and its position among the parameters.
    Argument {
        client: usize,
        transaction: usize,
        at: usize,
    },
    Cell(Slot, Vec<i64>),
    /// Which client moves in some situation.
    Turn,
}

pub struct Call {
    pub circuit: Circuit,
    pub meanings: Vec<Meaning>,
    pub first: Cells,
    /// The last commit of a single call is its end.
    pub events: Events,
    /// The moves that may be made, in their order: when, which, and with what arguments.
    pub moves: Vec<(NodeId, ActionId, Vec<NodeId>)>,
}

/// Makes the leaves of a circuit, and remembers what they mean.
pub struct Leaves<'m> {
    pub system: &'m System,
    pub model: &'m Model,
    pub meanings: Vec<Meaning>,
}

/// Small numbers that are not negative make the plainest counter-examples.
fn representatives(group: &Group) -> Vec<i64> {
    match &group.values {
        Extent::Numbers(_, listed) if !listed.is_empty() => {
            listed.iter().copied().sorted_by_key(|&value| (value <= 0, value.abs())).collect()
        }
        _ => (group.range().low..=group.range().high)
            .rev()
            .sorted_by_key(|&value| (value <= group.named().len() as i64, value))
            .collect(),
    }
}

impl Call {
    /// `system` has the call as its one action.
    pub fn of(system: &System, model: &Model) -> Self {
        let (mut circuit, mut leaves) = (Circuit::default(), Leaves { system, model, meanings: Vec::new() });
        let (first, action) = (leaves.rows(&mut circuit), &system.actions[0]);
        let arguments = leaves.arguments(&mut circuit, ActionId(0), (0, 0));
        let mut executor = Executor::new(system, &mut circuit, model.marks);
        executor.locals.extend(action.params.iter().copied().zip(arguments.iter().copied()));
        let is_reached = executor.value(&action.guard, &first);
        let ends = executor.run(&action.effect, Branch { is_reached, cells: first.clone() });
        let mut events = executor.events;
        events.commits.extend(ends.into_iter().map(|it| it.1));
        Self { circuit, meanings: leaves.meanings, first, events, moves: vec![(TRUE, ActionId(0), arguments)] }
    }

    /// A condition on the tables. Nothing if it speaks of more than one state.
    pub fn condition(&mut self, system: &System, cells: &[NodeId], expr: &Expr) -> Option<NodeId> {
        (!expr.is_about_steps())
            .then(|| Executor::new(system, &mut self.circuit, Default::default()).value(expr, cells))
    }
}

impl Leaves<'_> {
    pub fn add(&mut self, circuit: &mut Circuit, meaning: Meaning, values: Vec<i64>) -> NodeId {
        self.meanings.push(meaning);
        circuit.leaf(values).1
    }

    /// Those of an action that begins a transaction for a client.
    pub fn arguments(
        &mut self,
        circuit: &mut Circuit,
        action: ActionId,
        (client, transaction): (usize, usize),
    ) -> Vec<NodeId> {
        let (system, model) = (self.system, self.model);
        let argument = |(at, (&param, (input, _))): (usize, (&LocalId, &(LocalId, String)))| {
            let (ty, domains) = (&system[system[param].ty], &model.layout.domains);
            let group = domains.of_temp.get(input).map(|&group| &domains.groups[group]);
            let mut listed = group.map(representatives).unwrap_or_default();
            listed.retain(|&value| ty.range().contains(value));
            let is_dense = listed.is_empty() || ty.size() <= 3 && group.is_some_and(Group::is_numeric);
            self.add(
                circuit,
                Meaning::Argument { client, transaction, at },
                if is_dense { ty.values().collect() } else { listed },
            )
        };
        let inputs = system[action].params.iter().zip(&model.calls[transaction].inputs);
        inputs.enumerate().map(argument).collect()
    }

    /// An absent row and a null have their canonical empty values, as in every other state.
    pub fn rows(&mut self, circuit: &mut Circuit) -> Cells {
        let (system, layout) = (self.system, &self.model.layout);
        let mut cells = system.initial_values().iter().map(|&value| circuit.constant(value)).collect_vec();
        for (table, key) in
            layout.keys(system).into_iter().flat_map(|(table, keys)| keys.into_iter().map(move |key| (table, key)))
        {
            let mut cell = |circuit: &mut Circuit, slot, is_set: NodeId, values: Vec<i64>| {
                let variable = *layout.variables.get(&slot)?;
                let leaf = self.add(circuit, Meaning::Cell(slot, key.clone()), values);
                let blank = circuit.constant(layout.blank(system, slot).as_constant()?);
                let value = if system[variable].ty == BOOL {
                    circuit.and(is_set, leaf)
                } else {
                    circuit.ite(is_set, leaf, blank)
                };
                cells[system.cell(variable, &key)?] = value;
                Some(value)
            };
            let present = cell(circuit, Slot::Present(table), TRUE, vec![0, 1]).unwrap_or(FALSE);
            for column in (0..layout.schema.tables[table].columns.len()).map(|at| (table, at)) {
                let null = cell(circuit, Slot::Null(column), present, vec![0, 1]).unwrap_or(FALSE);
                let is_set = circuit.not(null);
                let is_set = circuit.and(present, is_set);
                cell(circuit, Slot::Value(column), is_set, layout.group(column).map_or(vec![0, 1], representatives));
            }
        }
        cells
    }
}
