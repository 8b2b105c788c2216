//! The reachable states as one diagram, and the runs to some of them.

use itertools::Itertools;
use num_bigint::BigUint;

use super::encoding::{self, Encoding, Step};
use super::forest::{Forest, Halt};
use super::images::{Group, Images};
use super::saturation::{BACKWARDS, FORWARDS};
use super::tables::{EMPTY, Node};
use super::terms::Term;
use super::witness::Witness;
use crate::answer::{Budget, Undecided};
use crate::engine::code::Value;
use crate::engine::walk::{Problem, Target};
use crate::ir::Defect;

/// Steps of a witness, before its detours are taken out.
const MOST_STEPS: usize = 200_000;

pub struct Space {
    pub images: Images,
    pub steps: Vec<Step>,
    /// The initial value at each level.
    initial: Vec<u32>,
    idle: Option<(u32, Group)>,
    /// The states that are reached without idling.
    pub saturated: Node,
    /// Their number, and that of the nodes of their diagram.
    pub size: (BigUint, usize),
    /// If so, saturating from the initial state takes more memory than there is.
    was_collected: bool,
}

impl Space {
    pub fn new(mut images: Images, encoding: &Encoding, saturated: Node, was_collected: bool) -> Self {
        let idle = encoding.idle.as_ref().map(|it| (it.instances[0], images.group([(it.completes, &it.writes[..])])));
        let size = images.diagrams.forest.count(saturated);
        let mut space =
            Self { size, images, steps: encoding.steps.clone(), initial: Vec::new(), idle, saturated, was_collected };
        space.initial = space.levels(&|cell| encoding.initial[cell]);
        space
    }

    pub fn forest(&mut self) -> &mut Forest {
        &mut self.images.diagrams.forest
    }

    /// A state as the value at each level.
    pub fn levels(&self, value: &dyn Fn(usize) -> i64) -> Vec<u32> {
        let relations = &self.images.diagrams.relations;
        relations.order.iter().map(|&cell| (value(cell) - relations.terms.range_of_cell(cell).low) as u32).collect()
    }

    /// Does some work within an effort. Gives nothing if that was not enough, and it can be tried again with more.
    pub fn within<T>(
        &mut self,
        effort: u64,
        budget: &Budget,
        work: &mut dyn FnMut(&mut Self) -> Result<T, Undecided>,
    ) -> Result<Option<T>, Undecided> {
        for _ in 0..2 {
            self.forest().allow(effort, budget);
            let result = work(self);
            match self.forest().halt.clone() {
                None => return result.map(Some),
                Some(Halt::Paused) => return Ok(None),
                Some(Halt::Stopped(why)) => return Err(why),
                Some(Halt::Full) => self.images.collect(&mut [&mut self.saturated]),
            }
        }
        Err(budget.out_of_memory())
    }

    pub fn select(&mut self, set: Node, condition: &Value) -> Node {
        let term = encoding::condition(&mut self.images.diagrams.relations.terms, &self.steps, condition);
        self.images.select(set, term)
    }

    /// A run idles only where it has ended, and is then in a state that idling does not change.
    pub fn states(&mut self) -> Node {
        let Some((_, idle)) = self.idle else { return self.saturated };
        let ended = self.select(self.saturated, &Value::Ended);
        let idling = self.images.image::<FORWARDS>(ended, EMPTY, idle);
        self.images.diagrams.forest.union(self.saturated, idling)
    }

    /// Those of the states `within` that lead into a set by idling.
    pub fn idling_into(&mut self, set: Node, within: Node) -> Node {
        let Some((_, idle)) = self.idle else { return EMPTY };
        let states = self.states();
        let ended = self.select(states, &Value::Ended);
        let ended = self.forest().intersection(ended, within);
        self.images.image::<BACKWARDS>(set, ended, idle)
    }

    pub fn showing(&mut self, problem: &Problem, target: Target) -> Node {
        let states = if matches!(target, Target::Condition(_)) { self.states() } else { self.saturated };
        match encoding::alternatives(&mut self.images.diagrams.relations.terms, &self.steps, problem, target)[..] {
            [condition] => self.images.select(states, condition),
            ref alternatives => self.images.select_any(states, alternatives),
        }
    }

    /// The relations drop a step whose value does not fit. That must not hide a missing check.
    pub fn check_ranges(&mut self) -> Result<(), Defect> {
        let terms = &mut self.images.diagrams.relations.terms;
        let overflow = |step: &Step| {
            let fits = step.writes.iter().map(|&(cell, value)| {
                let range = terms.range_of_cell(cell);
                terms.within(value, range.low, range.high)
            });
            let fits: Vec<Term> = fits.collect();
            let fit = terms.all(&fits);
            let overflows = terms.not(fit);
            terms.all(&[step.completes, overflows])
        };
        let overflows = self.steps.iter().map(overflow).collect_vec();
        match self.images.select_any(self.saturated, &overflows) {
            EMPTY => Ok(()),
            _ => Err(Defect("a variable left its range without a check".into())),
        }
    }

    /// The instances of a run from the initial state into a set of reachable states.
    pub fn run_to(&mut self, set: Node) -> Option<Vec<u32>> {
        let direct = self.images.diagrams.forest.intersection(set, self.saturated);
        let (end, idle) =
            if direct == EMPTY { (self.idling_into(set, self.saturated), self.idle) } else { (direct, None) };
        let mut run = if self.was_collected {
            self.run_from(self.initial.clone(), self.saturated, end)?
        } else {
            let forest = &mut self.images.diagrams.forest;
            let (start, last) = (forest.with_state(EMPTY, &self.initial), forest.pick(end, &self.initial));
            let steps = Witness::<FORWARDS>::find(&mut self.images.diagrams, start, EMPTY, last, MOST_STEPS)?;
            self.instances(steps)
        };
        run.extend(idle.map(|idle| idle.0));
        Some(run)
    }

    /// The same from any state, without leaving `within`, which includes the set.
    pub fn run_from(&mut self, state: Vec<u32>, within: Node, set: Node) -> Option<Vec<u32>> {
        let before = self.images.diagrams.saturate::<BACKWARDS>(set, within);
        self.forest().contains(before, &state).then_some(())?;
        Witness::<BACKWARDS>::find(&mut self.images.diagrams, set, within, state, MOST_STEPS)
            .map(|it| self.instances(it))
    }

    pub fn is_initial(&self, state: &[u32]) -> bool {
        state == self.initial
    }

    fn instances(&self, steps: Vec<u32>) -> Vec<u32> {
        steps.into_iter().flat_map(|step| self.steps[step as usize].instances.clone()).collect()
    }
}
