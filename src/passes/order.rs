//! An order of the cells in which those that one step touches stand close together, which keeps BDDs small.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::fold::{Folded, SymbolicExecutor, elements};
use crate::ir::{DefinitionId, Expr, Interpreter, System, VarId};

const ROUNDS: usize = 60;

/// The cells that some step touches. Those that far more steps touch than is usual come first. The others are
/// placed by the FORCE heuristic of Aloul, Markov and Sakallah.
pub fn cell_order(system: &System) -> Vec<usize> {
    let mut executor = SymbolicExecutor::new(system);
    let steps = Interpreter(system).moves().map(|step| executor.instance(&step)).collect_vec();
    let mut reads = Reads { system: executor.system(), of_definition: FxHashMap::default() };
    let mut groups: Vec<Vec<usize>> = steps.iter().map(|step| reads.touched_by(step)).collect();
    let mut degree = vec![0; system.cell_count()];
    groups.iter().flatten().for_each(|&cell| degree[cell] += 1);
    let touched: Vec<usize> = degree.iter().positions(|&steps| steps > 0).collect();
    let median = touched.iter().map(|&cell| degree[cell]).sorted().nth(touched.len() / 2).unwrap_or(0);
    let is_hub = |cell: &usize| degree[*cell] > 2 * median;
    let (mut order, others): (Vec<usize>, Vec<usize>) = touched.into_iter().partition(is_hub);
    groups.iter_mut().for_each(|group| group.retain(|cell| !is_hub(cell)));
    groups.retain(|group| !group.is_empty());
    order.extend(force(others, &groups, degree.len()));
    order
}

/// Moves each cell to the mean centre of its groups, again and again, and keeps the order with the least span.
pub fn force(mut order: Vec<usize>, groups: &[Vec<usize>], cells: usize) -> Vec<usize> {
    let (mut position, mut best) = (vec![0; cells], (usize::MAX, Vec::new()));
    for _ in 0..ROUNDS {
        order.iter().enumerate().for_each(|(at, &cell)| position[cell] = at);
        let (mut span, mut pulls) = (0, vec![(0.0, 0.0); cells]);
        for group in groups {
            let places = group.iter().map(|&cell| position[cell]);
            span += places.clone().minmax().into_option().map_or(0, |(first, last)| last - first);
            let centre = places.sum::<usize>() as f64 / group.len() as f64;
            group.iter().for_each(|&cell| pulls[cell] = (pulls[cell].0 + centre, pulls[cell].1 + 1.0));
        }
        if span < best.0 {
            best = (span, order.clone());
        }
        order.sort_by(|&a, &b| f64::total_cmp(&(pulls[a].0 / pulls[a].1), &(pulls[b].0 / pulls[b].1)));
    }
    best.1
}

struct Reads<'a> {
    system: &'a System,
    of_definition: FxHashMap<DefinitionId, Vec<usize>>,
}

impl Reads<'_> {
    fn touched_by(&mut self, step: &Folded) -> Vec<usize> {
        let mut cells = Vec::new();
        self.collect(&step.enabled, &mut cells);
        for write in &step.writes {
            self.element(write.variable, &write.indices, &mut cells);
            for term in write.indices.iter().chain([&write.value, &write.when]) {
                self.collect(term, &mut cells);
            }
        }
        cells.into_iter().unique().collect()
    }

    fn element(&self, variable: VarId, indices: &[Expr], cells: &mut Vec<usize>) {
        // An inbox follows from the messages, so a symbolic checker need not store it.
        if !self.system.is_inbox(variable) {
            cells.extend(elements(self.system, variable, indices).into_iter().map(|element| element.1));
        }
    }

    fn collect(&mut self, term: &Expr, cells: &mut Vec<usize>) {
        term.visit(&mut |part| match part {
            Expr::Read(variable, indices) => self.element(*variable, indices, cells),
            Expr::Call(definition, _) => {
                if !self.of_definition.contains_key(definition) {
                    let mut own = Vec::new();
                    self.collect(&self.system[*definition].body, &mut own);
                    self.of_definition.insert(*definition, own.into_iter().unique().collect());
                }
                cells.extend(&self.of_definition[definition]);
            }
            _ => {}
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_that_are_used_together_become_neighbours() {
        let pairs: Vec<Vec<usize>> = (0..6).map(|first| vec![first, first + 6]).collect();
        let order = force((0..12).collect(), &pairs, 12);
        assert!(order.chunks(2).all(|pair| pair[0].abs_diff(pair[1]) == 6), "{order:?}");
    }
}
