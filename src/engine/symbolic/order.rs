//! Orders of the cells for a diagram, whose size depends on little else. No one heuristic suits every model.

use fastrand::Rng;
use itertools::Itertools;

use super::encoding::Encoding;
use super::hypergraph::Hypergraph;
use super::invariants::Invariants;
use crate::passes::order::force;

/// How many orders [`Matrix::order`] has.
pub const ORDERS: usize = 10;
/// Roughly, the members of groups that the search for one order may sift.
const SEARCH_EFFORT: usize = 3_000_000;

/// Which cells each step reads or writes. Here cells are numbered without gaps.
pub struct Matrix {
    cells: Vec<usize>,
    /// Steps that touch the same cells count once.
    steps: Hypergraph,
    invariants: Invariants,
}

impl Matrix {
    pub fn new(encoding: &Encoding) -> Self {
        let supports = encoding.supports();
        let cells = supports.iter().flatten().copied().sorted_unstable().dedup().collect_vec();
        let number = |cell: usize| cells.partition_point(|&it| it < cell);
        let groups = supports.into_iter().filter(|support| support.len() > 1).unique();
        let steps = Hypergraph::new(cells.len(), groups.map(|group| (group.into_iter().map(number).collect(), 1)));
        let mut additions = vec![Some(Vec::new()); cells.len()];
        for (at, step) in encoding.steps.iter().enumerate() {
            for &(cell, value) in &step.writes {
                let added = additions[number(cell)].take().zip(encoding.terms.addition(cell, value));
                additions[number(cell)] = added.map(|(mut known, amount)| {
                    known.push((at, amount));
                    known
                });
            }
        }
        Self { invariants: Invariants::of(additions, encoding.steps.len()), cells, steps }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// One of the orders, from the lowest level up, and the same upside down. In the first, steps start lower.
    pub fn order(&self, number: usize) -> [Vec<usize>; 2] {
        let (steps, declared) = (&self.steps, (0..self.len()).collect_vec());
        let forced = |order: Vec<usize>| force(order, &steps.groups, self.len());
        let order = match number {
            0 => steps.sift(steps.sloan(1, 2)),
            1 => steps.sift(forced(declared)),
            2 => declared,
            3 => steps.sloan(1, 16),
            4 => self.with_invariants(steps.sloan(1, 2), 1).1,
            5 => self.with_invariants(declared, 4).1,
            6 => self.best_of_many(0, 0),
            7 => self.best_of_many(1, 1),
            8 => self.best_of_many(2, 4),
            _ => self.best_of_many(3, 30),
        };
        let both = [order.clone(), order.into_iter().rev().collect()];
        let [first, second] = both.each_ref().map(|order| steps.ends(order).iter().map(|ends| ends.1).sum::<usize>());
        let [up, down] = both.map(|order| order.into_iter().map(|cell| self.cells[cell]).collect());
        if first <= second { [up, down] } else { [down, up] }
    }

    /// Steps and invariants, which together weigh so many times as much as the steps.
    fn weighted(&self, order: &[usize], weight: usize) -> Hypergraph {
        let (steps, invariants) =
            (&self.steps.groups, if weight == 0 { Vec::new() } else { self.invariants.supports(order) });
        let (of_step, of_invariant) = (invariants.len().max(1) as i64, (weight * steps.len()) as i64);
        let weighted =
            steps.iter().map(|it| (it.clone(), of_step)).chain(invariants.into_iter().map(|it| (it, of_invariant)));
        Hypergraph::new(self.len(), weighted)
    }

    /// Improves an order and the basis of the invariants in turn. Gives its cost too.
    fn with_invariants(&self, mut order: Vec<usize>, weight: usize) -> (i64, Vec<usize>) {
        let mut cost = i64::MAX;
        for _ in 0..4 {
            let graph = self.weighted(&order, weight);
            order = graph.sift(order);
            if std::mem::replace(&mut cost, graph.total_span(&order)) <= cost {
                break;
            }
        }
        (cost, order)
    }

    /// Moves or turns a random stretch of the best order so far, improves the result, and keeps it if it is no worse.
    fn best_of_many(&self, seed: u64, weight: usize) -> Vec<usize> {
        let (mut rng, mut order) = (Rng::with_seed(seed), (0..self.len()).collect_vec());
        rng.shuffle(&mut order);
        let order = force(order, &self.steps.groups, self.len());
        let mut best =
            self.with_invariants(force(order.clone(), &self.weighted(&order, weight).groups, self.len()), weight);
        let sifting = self.len() * (self.len() + self.steps.groups.iter().map(Vec::len).sum::<usize>());
        for _ in 0..(SEARCH_EFFORT / sifting.max(1)).min(4 * self.len()) {
            let (mut order, mut cuts) = (best.1.clone(), [(); 3].map(|()| rng.usize(..=self.len())));
            cuts.sort_unstable();
            order[cuts[0]..cuts[2]].rotate_left(cuts[1] - cuts[0]);
            if rng.bool() {
                order[cuts[0]..cuts[1]].reverse();
            }
            best = std::cmp::min_by_key(self.with_invariants(order, weight), best, |it| it.0);
        }
        best.1
    }
}
