//! Groups of cells that should stand close together, and two ways to bring them so.

use std::collections::BinaryHeap;

use itertools::Itertools;

/// Roughly, the members of groups that one sifting may look at.
const SIFTING_EFFORT: usize = 10_000_000;

pub struct Hypergraph {
    /// Each has at least two cells.
    pub groups: Vec<Vec<usize>>,
    weights: Vec<i64>,
    groups_of: Vec<Vec<usize>>,
}

impl Hypergraph {
    pub fn new(cells: usize, weighted: impl IntoIterator<Item = (Vec<usize>, i64)>) -> Self {
        let ((groups, weights), mut groups_of): ((Vec<Vec<usize>>, _), _) =
            (weighted.into_iter().unzip(), vec![Vec::new(); cells]);
        groups.iter().enumerate().for_each(|(at, group)| group.iter().for_each(|&cell| groups_of[cell].push(at)));
        Self { groups, weights, groups_of }
    }

    fn len(&self) -> usize {
        self.groups_of.len()
    }

    pub fn total_span(&self, order: &[usize]) -> i64 {
        self.ends(order).iter().zip(&self.weights).map(|(ends, weight)| (ends.1 - ends.0) as i64 * weight).sum()
    }

    /// The first and the last place of each group.
    pub fn ends(&self, order: &[usize]) -> Vec<(usize, usize)> {
        let mut ends = vec![(usize::MAX, 0); self.groups.len()];
        for (place, &cell) in order.iter().enumerate() {
            self.groups_of[cell].iter().for_each(|&group| ends[group] = (ends[group].0.min(place), place));
        }
        ends
    }

    /// The cells that are connected to one, nearest first, each with its distance.
    fn distances(&self, from: usize, is_seen: &mut [bool], is_group_seen: &mut [bool]) -> Vec<(usize, i64)> {
        let (mut found, mut next) = (vec![(from, 0)], 0);
        is_seen[from] = true;
        while let Some(&(cell, distance)) = found.get(next) {
            for &group in
                self.groups_of[cell].iter().filter(|&&group| !std::mem::replace(&mut is_group_seen[group], true))
            {
                let new = self.groups[group].iter().filter(|&&other| !std::mem::replace(&mut is_seen[other], true));
                found.extend(new.map(|&other| (other, distance + 1)));
            }
            next += 1;
        }
        for &(cell, _) in &found {
            is_seen[cell] = false;
            self.groups_of[cell].iter().for_each(|&group| is_group_seen[group] = false);
        }
        found
    }

    /// Sloan's algorithm, on groups. It goes from one end of the model to the other, and takes next a cell that is far
    /// from the goal, begins few groups and finishes many.
    pub fn sloan(&self, by_distance: i64, by_groups: i64) -> Vec<usize> {
        let (mut is_seen, mut is_group_seen) = (vec![false; self.len()], vec![false; self.groups.len()]);
        let (mut order, mut is_placed, mut priority) = (Vec::new(), is_seen.clone(), vec![0; self.len()]);
        let mut left = self.groups.iter().map(Vec::len).collect_vec();
        for first in 0..self.len() {
            if is_placed[first] {
                continue;
            }
            let mut part = vec![(first, 0)];
            for _ in 0..3 {
                part = self.distances(part[part.len() - 1].0, &mut is_seen, &mut is_group_seen);
            }
            part.iter().for_each(|&(cell, distance)| {
                priority[cell] = by_distance * distance - by_groups * self.groups_of[cell].len() as i64
            });
            let start = part[part.len() - 1].0;
            let mut front = BinaryHeap::from([(priority[start], start)]);
            while let Some((_, cell)) = front.pop() {
                if std::mem::replace(&mut is_placed[cell], true) {
                    continue;
                }
                order.push(cell);
                for &group in &self.groups_of[cell] {
                    let gain = i64::from(left[group] == self.groups[group].len()) + i64::from(left[group] == 2);
                    left[group] -= 1;
                    for &other in self.groups[group].iter().filter(|&&other| gain > 0 && !is_placed[other]) {
                        priority[other] += by_groups * gain;
                        front.push((priority[other], other));
                    }
                }
            }
        }
        order
    }

    /// Moves each cell in turn to the place where the groups' spans have the least sum.
    pub fn sift(&self, mut order: Vec<usize>) -> Vec<usize> {
        let entries = self.groups.iter().map(Vec::len).sum::<usize>() + self.len();
        let (mut effort, mut has_gained) = (0, true);
        while std::mem::take(&mut has_gained) {
            for cell in order.clone() {
                effort += entries;
                if effort > SIFTING_EFFORT {
                    return order;
                }
                let old = order.iter().position(|&it| it == cell).unwrap_or(0);
                order.remove(old);
                let costs = self.insertion_costs(&order, cell);
                let best = costs.iter().position_min().filter(|&best| costs[best] < costs[old]);
                has_gained |= best.is_some();
                order.insert(best.unwrap_or(old), cell);
            }
        }
        order
    }

    /// For each gap of an order that lacks the cell, by how much the spans grow if it goes there.
    fn insertion_costs(&self, order: &[usize], cell: usize) -> Vec<i64> {
        let (ends, mut changes) = (self.ends(order), vec![0; order.len() + 2]);
        for (&(first, last), weight) in ends.iter().zip(&self.weights) {
            changes[first + 1] += weight;
            changes[last + 1] -= weight;
        }
        // Outside one of its own groups, the cell stretches that by one more with each gap.
        let (mut slopes, mut cost, mut slope) = (vec![0; order.len() + 2], 0, 0);
        for &group in &self.groups_of[cell] {
            let ((first, last), weight) = (ends[group], self.weights[group]);
            (cost, slope) = (cost + (first as i64 + 2) * weight, slope - weight);
            slopes[first + 2] += weight;
            slopes[last + 1] += weight;
        }
        let at_gap = |gap: usize| {
            slope += slopes[gap];
            cost += slope + changes[gap];
            cost
        };
        (0..=order.len()).map(at_gap).collect()
    }
}
