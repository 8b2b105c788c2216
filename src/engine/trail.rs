//! Shortest trails. No parents are stored: each is found again among the states that are one step less deep.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::code::Exit;
use super::expand::{Expander, Steps};
use super::search::Search;
use super::store::STOPPED;
use super::symmetry::Symmetry;
use crate::answer::Trail;
use crate::ir::Move;

impl Search<'_> {
    pub fn call(&self, instance: u32) -> Move {
        self.program.instances[instance as usize].call.clone()
    }

    pub fn trail_to(&self, number: u32) -> Trail {
        self.trail_to_image(number, self.store.get(number as usize).to_vec())
    }

    pub fn trail_through(&self, (number, instance): (u32, u32)) -> Trail {
        let mut trail = self.trail_to(number);
        trail.moves.push(self.call(instance));
        trail
    }

    /// The trail to that symmetric image of a stored state in which a watched condition holds.
    pub fn trail_to_hit(&self, number: u32, watch: usize) -> Trail {
        let mut expander = Expander::new(&self.program, None);
        let shows_it = |image: &Vec<u64>| {
            successors(&mut expander, image).is_some_and(|(steps, _)| expander.watch_holds(watch, image, &steps))
        };
        self.images(number as usize)
            .into_iter()
            .find(shows_it)
            .map_or_else(Trail::default, |image| self.trail_to_image(number, image))
    }

    /// A run that passes an image of each state of a path from the first, whose edges are targets and instances.
    /// A cycle may lead to another image of its start, and is then repeated until it comes to one again.
    pub fn unfold(&self, symmetry: &Symmetry, path: &[(u32, u32)], loop_start: Option<usize>) -> Trail {
        let (mut expander, layout) = (Expander::new(&self.program, None), &self.program.layout);
        let fixed_part = |instance: u32| symmetry.fixed_part(self.system, &self.call(instance));
        let (mut state, mut trail) = (self.store.get(0).to_vec(), Trail::default());
        let (stem, cycle) = path.split_at(loop_start.unwrap_or(path.len()));
        let mut entries = FxHashMap::default();
        for (at, &(target, instance)) in stem.iter().chain(cycle.iter().cycle()).enumerate() {
            let is_entry = at.checked_sub(stem.len()).is_some_and(|it| it % cycle.len() == 0);
            if let Some(start) = is_entry.then(|| entries.insert(state.clone(), at)).flatten() {
                return Trail { loop_starts: vec![start], ..trail };
            }
            let (steps, targets) = successors(&mut expander, &state).unwrap_or_default();
            let mut targets = targets.chunks_exact(layout.words);
            let steps = steps.iter().map(|step| (step.0, step.1.map_or_else(|| targets.next(), |_| None)));
            let fits = |after: &[u64]| {
                let mut image = after.to_vec();
                symmetry.canonicalise(layout, &mut image, &mut Vec::new()).is_ok()
                    && image == self.store.get(target as usize)
            };
            // Choices that are made for each object change places in an image. Fairness goes by the arguments before them.
            let wanted = fixed_part(instance);
            let shared = |own: u32| fixed_part(own).iter().zip(&wanted).take_while(|(a, b)| a == b).count();
            let fitting = steps
                .sorted_by_cached_key(|step| Reverse(shared(step.0)))
                .find(|step| step.1.map_or(target == STOPPED, |after| target != STOPPED && fits(after)));
            let Some((taken, after)) = fitting else { break };
            trail.moves.push(self.call(taken));
            state = after.unwrap_or_default().to_vec();
        }
        trail
    }

    fn images(&self, number: usize) -> Vec<Vec<u64>> {
        let state = self.store.get(number);
        self.reductions.symmetry.as_ref().map_or_else(
            || vec![state.to_vec()],
            |it| it.images(&self.program.layout, state).into_iter().flatten().collect(),
        )
    }

    /// Walks backwards through images of stored states. The initial state is its own only image, so the walk ends
    /// there and is a real run.
    fn trail_to_image(&self, number: u32, mut image: Vec<u64>) -> Trail {
        let (mut moves, mut number, layout) = (Vec::new(), number as usize, &self.program.layout);
        let mut trees = self.program.decision_trees();
        let mut expander = Expander::new(&self.program, (number > 1_000).then_some(&mut trees));
        let (mut steps, mut targets, mut changed_cells) = (Vec::new(), Vec::new(), Vec::new());
        for depth in (0..self.depth_ends.partition_point(|&end| end <= number)).rev() {
            let level = depth.checked_sub(1).map_or(0, |above| self.depth_ends[above])..self.depth_ends[depth];
            let Some(parent) = level.into_iter().find(|&parent| {
                steps.clear();
                targets.clear();
                let is_expanded = expander.expand::<0>(self.store.get(parent), &mut steps, &mut targets).is_ok();
                is_expanded
                    && targets.chunks_exact_mut(layout.words).any(|target| {
                        self.reductions
                            .symmetry
                            .as_ref()
                            .is_none_or(|it| it.canonicalise(layout, target, &mut changed_cells).is_ok())
                            && target == self.store.get(number)
                    })
            }) else {
                break;
            };
            let step = self.images(parent).into_iter().find_map(|before| {
                let (steps, targets) = successors(&mut expander, &before)?;
                let at = targets.chunks_exact(layout.words).position(|target| target == image)?;
                Some((before, steps.iter().filter(|step| step.1.is_none()).nth(at)?.0))
            });
            let Some((before, instance)) = step else { break };
            moves.push(self.call(instance));
            (number, image) = (parent, before);
        }
        moves.reverse();
        Trail { moves, loop_starts: Vec::new() }
    }
}

fn successors(expander: &mut Expander, state: &[u64]) -> Option<(Steps, Vec<u64>)> {
    let (mut steps, mut targets) = (Vec::<(u32, Option<Exit>)>::new(), Vec::new());
    expander.expand::<0>(state, &mut steps, &mut targets).ok().map(|()| (steps, targets))
}
