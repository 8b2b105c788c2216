//! The ground steps of a system, and the next value that each gives to each cell.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::ir::{Expr, Move, System, VarId};
use crate::passes::fold::{Folded, Folder, Write};
use crate::passes::narrow::Narrowing;

pub struct Step {
    pub call: Move,
    /// Its value of the selector.
    pub name: String,
    pub folded: Folded,
    /// When it faults, reaches a bound and outgrows a variable, each given that it is enabled and does none before.
    pub stops: [Expr; 3],
}

impl Step {
    /// Nothing for a step that never does anything.
    pub fn new(call: Move, name: String, folder: &mut Folder, narrowing: &Narrowing) -> Option<Self> {
        let folded = folder.instance(&call);
        let guard = folded.enabled.conjuncts();
        let stop = |is_bound: bool| {
            let conditions = folded.stops.iter().filter(|(bound, _)| bound.is_some() == is_bound);
            Expr::any(conditions.map(|(_, when)| {
                let shared = when.conjuncts().iter().zip(guard).take_while(|(own, guard)| own == guard).count();
                Expr::all(when.conjuncts()[shared..].iter().cloned())
            }))
        };
        let stops = [stop(false), stop(true), narrowing.outgrown_by(&folded, folder.system())];
        (folded.enabled != Expr::FALSE || !folded.flags.is_empty()).then_some(Self { call, name, folded, stops })
    }
}

/// For each cell that can change, its next values, each with the steps that give it.
pub fn updates<'a>(system: &System, steps: &'a [Step]) -> FxHashMap<usize, IndexMap<Expr, Vec<&'a str>>> {
    let mut updates: FxHashMap<usize, IndexMap<Expr, Vec<&str>>> = FxHashMap::default();
    for step in steps {
        let mut next: FxHashMap<usize, Expr> = FxHashMap::default();
        for write in step.folded.writes.iter().filter(|write| system[system[write.variable].ty].size() > 1) {
            for (key, cell) in elements(system, write.variable, &write.indices) {
                let value = after(system, write, &key, next.remove(&cell));
                next.insert(cell, value);
            }
        }
        for (cell, value) in next {
            updates.entry(cell).or_default().entry(value).or_default().push(&step.name);
        }
    }
    updates
}

/// The value of one element after a write that may hit it.
fn after(system: &System, write: &Write, key: &[i64], earlier: Option<Expr>) -> Expr {
    let dims = &system[write.variable].dims;
    let key = dims.iter().zip(key).map(|(&dim, &value)| system.constant(dim, value)).collect_vec();
    let hits = write.indices.iter().zip(&key).map(|(index, value)| index.clone().equals(value.clone()));
    let hit = write.when.clone().and(Expr::all(hits));
    // Where `a[i] = a[i] + 1` hits an element, `a[i]` is that element.
    let (written, element) = (Expr::read(write.variable, write.indices.clone()), Expr::read(write.variable, key));
    let value = write.value.replace(&mut |part| (*part == written).then(|| element.clone()));
    Expr::ite(hit, value, earlier.unwrap_or(element))
}

/// The elements that these indices may select, each with its cell.
pub fn elements(system: &System, variable: VarId, indices: &[Expr]) -> Vec<(Vec<i64>, usize)> {
    let candidates = system[variable].dims.iter().zip(indices).map(|(&dim, index)| {
        let range = system.range(index).intersection(system[dim].range());
        few_values(system, index).map_or_else(|| (range.low..=range.high).collect_vec(), Vec::from_iter)
    });
    candidates.multi_cartesian_product().filter_map(|key| system.cell(variable, &key).map(|cell| (key, cell))).collect()
}

/// The values of a term, where they are likely to be far fewer than its range has.
fn few_values(system: &System, term: &Expr) -> Option<BTreeSet<i64>> {
    match term {
        Expr::Ite(parts) => Some(&few_values(system, &parts[1])? | &few_values(system, &parts[2])?),
        Expr::Lookup(table, key) => {
            let fits = |entry: &[i64]| key.iter().zip(entry).all(|(part, &value)| system.range(part).contains(value));
            let values = system[*table].entries.iter().filter(|(entry, _)| fits(entry)).map(|(_, &value)| value);
            Some(values.chain([system[*table].default]).collect())
        }
        _ => term.as_constant().map(|value| BTreeSet::from([value])),
    }
}
