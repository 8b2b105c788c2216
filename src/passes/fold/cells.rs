//! Writes at computed indices, spelled out for each element that they may hit.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Write;
use crate::ir::{Expr, System, VarId};

/// The next value of each cell that these writes may change.
pub fn next_values<'a>(system: &System, writes: impl IntoIterator<Item = &'a Write>) -> BTreeMap<usize, Expr> {
    let mut next = BTreeMap::new();
    for write in writes {
        for (key, cell) in elements(system, write.variable, &write.indices) {
            let value = after(write, &system.constants(&system[write.variable].dims, &key), next.remove(&cell));
            next.insert(cell, value);
        }
    }
    next
}

/// The next value of the element at these indices, given all writes to its variable.
pub fn next_value<'a>(writes: impl IntoIterator<Item = &'a Write>, key: &[Expr]) -> Option<Expr> {
    writes.into_iter().fold(None, |earlier, write| Some(after(write, key, earlier)))
}

/// The value of one element after a write that may hit it.
fn after(write: &Write, key: &[Expr], earlier: Option<Expr>) -> Expr {
    let hits = write.indices.iter().zip(key).filter(|it| it.0 != it.1).map(|it| it.0.clone().equals(it.1.clone()));
    let hit = write.when.clone().and(Expr::all(hits));
    // Where `a[i] = a[i] + 1` hits an element, `a[i]` is that element.
    let (written, element) =
        (Expr::read(write.variable, write.indices.clone()), Expr::read(write.variable, key.to_vec()));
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
