//! The operations of CTL on the diagram of the reachable states.

use rustc_hash::FxHashMap;

use super::forest::Halt;
use super::images::Group;
use super::saturation::BACKWARDS;
use super::space::Space;
use super::tables::{EMPTY, Node};
use crate::answer::{Budget, Trail, Undecided};
use crate::engine::code::Compiler;
use crate::engine::ctl::{Path, Structure};
use crate::engine::state_graph::NO_INSTANCE;
use crate::engine::walk::{Problem, Stepper, Target};
use crate::ir::{Defect, Expr, Paths};
use crate::passes::ground::Grounder;

/// The least effort for the path that explains a verdict.
const EVIDENCE_EFFORT: u64 = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Set {
    states: Node,
    beyond: bool,
}

pub struct Sets<'a> {
    space: &'a mut Space,
    problem: &'a Problem<'a>,
    stepper: Stepper<'a>,
    all: Node,
    /// Where some step leads beyond.
    stopping: Node,
    steps: Group,
    limits: (u64, &'a Budget),
}

impl<'a> Sets<'a> {
    pub fn new(space: &'a mut Space, problem: &'a Problem, effort: u64, budget: &'a Budget) -> Self {
        let (all, stopping) = (space.states(), space.showing(problem, Target::Stop));
        let steps = space.images.group(space.steps.iter().map(|step| (step.completes, &step.writes[..])));
        Self { space, problem, stepper: Stepper::new(&problem.program), all, stopping, steps, limits: (effort, budget) }
    }

    fn levels(&self, state: &[u64]) -> Vec<u32> {
        self.space.levels(&|cell| self.problem.program.layout.fields[cell].get(state))
    }

    /// Those of the states `within` that get into a set by idling or by a step that stops. Nothing follows either.
    fn ending_in(&mut self, set: &Set, within: Node) -> Node {
        let idling = self.space.idling_into(set.states, within);
        let stopping = self.space.forest().intersection(if set.beyond { self.stopping } else { EMPTY }, within);
        self.space.forest().union(idling, stopping)
    }

    fn predecessors_among(&mut self, set: &Set, within: Node) -> Node {
        let (stepping, ending) =
            (self.space.images.image::<BACKWARDS>(set.states, within, self.steps), self.ending_in(set, within));
        self.space.forest().union(stepping, ending)
    }

    /// The states from which ordinary steps have no further to go, and those that such steps may pass.
    fn ends_and_way(&mut self, meanwhile: &Set, reached: &Set) -> (Node, Node) {
        let ending = self.ending_in(reached, meanwhile.states);
        (self.space.forest().union(reached.states, ending), self.space.forest().union(reached.states, meanwhile.states))
    }

    fn some_until(&mut self, meanwhile: &Set, reached: &Set) -> Set {
        let (ends, way) = self.ends_and_way(meanwhile, reached);
        Set { states: self.space.images.diagrams.saturate::<BACKWARDS>(ends, way), ..*reached }
    }

    fn some_always(&mut self, mut kept: Set) -> Set {
        loop {
            let states = self.predecessors_among(&kept, kept.states);
            if states == kept.states || !self.space.forest().spend(0) {
                return kept;
            }
            kept.states = states;
        }
    }
}

impl Structure for Sets<'_> {
    type Set = Set;
    /// Nothing for beyond.
    type Point = Option<Vec<u64>>;

    fn proceed(&self) -> Result<(), Undecided> {
        match &self.space.images.diagrams.forest.halt {
            None => Ok(()),
            Some(Halt::Stopped(why)) => Err(why.clone()),
            Some(_) => Err(Undecided::Interrupted),
        }
    }

    fn is_whole(&self) -> bool {
        self.stopping == EMPTY
    }

    fn start(&self) -> Self::Point {
        Some(self.problem.initial.clone())
    }

    fn is_beyond(&self, point: &Self::Point) -> bool {
        point.is_none()
    }

    fn successors(&mut self, point: &Self::Point) -> Vec<(u32, Self::Point)> {
        let Some(state) = point else { return vec![(NO_INSTANCE, None)] };
        self.stepper.expand(state);
        self.stepper.successors().map(|(instance, after)| (instance, after.map(<[u64]>::to_vec))).collect()
    }

    fn satisfying(&mut self, condition: &Expr) -> Result<Set, Defect> {
        let system = self.problem.system;
        let code = Compiler::new(system).value(&Grounder::new(system).expr(condition));
        Ok(Set { states: self.space.select(self.all, &code), beyond: *condition == Expr::TRUE })
    }

    fn contains(&self, set: &Set, point: &Self::Point) -> bool {
        point
            .as_ref()
            .map_or(set.beyond, |state| self.space.images.diagrams.forest.contains(set.states, &self.levels(state)))
    }

    fn is_reached(&self, set: &Set) -> bool {
        set.states != EMPTY || (set.beyond && !self.is_whole())
    }

    fn complement(&mut self, set: &Set) -> Set {
        Set { states: self.space.forest().difference(self.all, set.states), beyond: !set.beyond }
    }

    fn intersection(&mut self, first: &Set, second: &Set) -> Set {
        Set {
            states: self.space.forest().intersection(first.states, second.states),
            beyond: first.beyond && second.beyond,
        }
    }

    fn union(&mut self, first: &Set, second: &Set) -> Set {
        Set { states: self.space.forest().union(first.states, second.states), beyond: first.beyond || second.beyond }
    }

    fn predecessors(&mut self, set: &Set) -> Set {
        Set { states: self.predecessors_among(set, self.all), ..*set }
    }

    /// Some run fails `A[p U q]` if it leaves `p` before it comes to `q`, or else never comes there.
    fn until(&mut self, paths: Paths, meanwhile: &Set, reached: &Set) -> Set {
        if paths == Paths::Some {
            return self.some_until(meanwhile, reached);
        }
        let (waiting, either) = (self.complement(reached), self.union(meanwhile, reached));
        let neither = self.complement(&either);
        let leaves = self.some_until(&waiting, &neither);
        let others = self.complement(&leaves);
        let stays = self.intersection(&waiting, &others);
        let never = self.some_always(stays);
        let fails = self.union(&leaves, &never);
        self.complement(&fails)
    }

    fn begin_evidence(&mut self) {
        let (effort, budget) = self.limits;
        self.space.forest().allow(effort.max(EVIDENCE_EFFORT), budget);
    }

    fn path(&mut self, from: &Self::Point, through: &Set, to: &Set) -> Option<Path<Self::Point>> {
        let ((ends, way), mut state) = (self.ends_and_way(through, to), from.clone()?);
        let levels = self.levels(&state);
        let is_free = way == self.all && self.space.is_initial(&levels) && ends != EMPTY;
        let run = if is_free { self.space.run_to(ends) } else { self.space.run_from(levels, way, ends) }?;
        let mut taken = Vec::new();
        for instance in run {
            if self.space.images.diagrams.forest.contains(ends, &self.levels(&state)) {
                break;
            }
            self.stepper.take(instance, &mut state).then(|| taken.push(instance))?;
        }
        let mut end = Some(state);
        if !self.contains(to, &end) {
            let last = self.successors(&end).into_iter().find(|step| self.contains(to, &step.1))?;
            taken.push(last.0);
            end = last.1;
        }
        (taken.len() <= self.problem.most_steps()).then_some((taken, end))
    }

    /// Takes the first step that stays inside, or one that closes a cycle.
    fn lasso(&mut self, from: &Self::Point, inside: &Set) -> Option<[Vec<u32>; 2]> {
        let (mut at, mut run, mut visits) = (from.clone(), Vec::new(), FxHashMap::default());
        while run.len() < self.problem.most_steps() && self.space.forest().spend(40 * self.problem.initial.len()) {
            if let Some(start) = visits.insert(at.clone(), run.len()) {
                let cycle = run.split_off(start);
                return Some([run, cycle]);
            }
            let steps = self.successors(&at);
            let closing = steps.iter().find(|step| visits.contains_key(&step.1));
            let step = closing.or_else(|| steps.iter().find(|step| self.contains(inside, &step.1)))?.clone();
            run.push(step.0);
            at = step.1;
        }
        None
    }

    fn trail(&self, instances: Vec<u32>, loop_start: Option<usize>) -> Trail {
        self.problem.trail(&instances, loop_start)
    }
}
