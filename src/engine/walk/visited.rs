//! The states that a local search has come to, and those states as a graph.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::stepper::{Problem, Stepper, mentions};
use crate::answer::Trail;
use crate::engine::code::{Compiler, Evaluator, Value};
use crate::engine::labels::Graph;
use crate::engine::state_graph::NO_INSTANCE;
use crate::engine::store::STOPPED;
use crate::ir::{Defect, Expr, Role};
use crate::passes::ground::Grounder;

const TO_BEYOND: &[(u32, u32)] = &[(STOPPED, NO_INSTANCE)];

pub struct Visited<'a> {
    problem: &'a Problem<'a>,
    pub stepper: Stepper<'a>,
    states: IndexSet<Box<[u64]>, FxBuildHasher>,
    /// Empty for a state that was not expanded. A target is `STOPPED` until it is visited.
    edges: Vec<Vec<(u32, u32)>>,
    pub bytes: usize,
    pub work: u64,
}

pub fn needs_steps(condition: &Value) -> bool {
    mentions(condition, |part| matches!(part, Value::Ended | Value::Enabled(_)))
}

impl<'a> Visited<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let (states, stepper) =
            (IndexSet::from_iter([problem.initial.as_slice().into()]), Stepper::new(&problem.program));
        Self { problem, stepper, states, edges: vec![Vec::new()], bytes: 0, work: 0 }
    }

    pub fn state(&self, node: u32) -> &[u64] {
        &self.states[node as usize]
    }

    /// Leaves the successors in the stepper, and links those that were visited.
    pub fn expand(&mut self, node: u32) -> &[(u32, u32)] {
        self.stepper.expand(&self.states[node as usize]);
        let number = |after: Option<&[u64]>| Some(self.states.get_index_of(after?)? as u32);
        let edges: Vec<_> =
            self.stepper.successors().map(|(instance, after)| (number(after).unwrap_or(STOPPED), instance)).collect();
        let words = self.problem.initial.len();
        self.work += (20 + words + self.problem.program.instances.len() / 8 + edges.len() * (10 + words / 4)) as u64;
        self.bytes += 8 * (edges.len() - self.edges[node as usize].len());
        self.edges[node as usize] = edges;
        &self.edges[node as usize]
    }

    /// Visits the target of an edge. Nothing if its step stops.
    pub fn follow(&mut self, node: u32, edge: usize) -> Option<u32> {
        let (target, instance) = self.edges[node as usize][edge];
        if target != STOPPED {
            return Some(target);
        }
        let mut state: Box<[u64]> = self.state(node).into();
        self.work += 20 + state.len() as u64 / 2;
        self.stepper.take(instance, &mut state).then_some(())?;
        self.bytes += 8 * state.len() + 120;
        let target = self.states.insert_full(state).0 as u32;
        self.edges.resize_with(self.states.len(), Vec::new);
        self.edges[node as usize][edge].0 = target;
        Some(target)
    }

    pub fn holds(&mut self, condition: &Value, needs_steps: bool, node: u32) -> bool {
        if needs_steps && self.edges[node as usize].is_empty() {
            self.expand(node);
        }
        let mut evaluator = std::mem::take(&mut self.stepper.expander.evaluator);
        let holds =
            self.holds_with(&mut evaluator, condition, needs_steps.then_some(&self.edges[node as usize][..]), node);
        self.stepper.expander.evaluator = evaluator;
        holds
    }

    fn holds_with(
        &self,
        evaluator: &mut Evaluator,
        condition: &Value,
        edges: Option<&[(u32, u32)]>,
        node: u32,
    ) -> bool {
        if let Some(edges) = edges {
            evaluator.set_steps(
                edges
                    .iter()
                    .map(|edge| &self.problem.program.instances[edge.1 as usize])
                    .map(|it| (it.call.action, it.role == Role::Ordinary)),
            );
        }
        evaluator.holds(condition, self.state(node))
    }

    /// Makes it ready to be used as a graph.
    pub fn expand_all(&mut self) {
        (0..self.states.len() as u32).for_each(|node| _ = self.expand(node));
    }
}

impl Graph for Visited<'_> {
    fn beyond(&self) -> usize {
        self.states.len()
    }

    fn is_whole(&self) -> bool {
        (0..self.beyond()).all(|node| self.edges(node).iter().all(|edge| edge.0 != STOPPED))
    }

    fn edges(&self, node: usize) -> &[(u32, u32)] {
        self.edges.get(node).filter(|edges| !edges.is_empty()).map_or(TO_BEYOND, Vec::as_slice)
    }

    fn nodes_where(&self, condition: &Expr) -> Result<Vec<bool>, Defect> {
        let system = self.problem.system;
        let (code, mut evaluator) =
            (Compiler::new(system).value(&Grounder::new(system).expr(condition)), self.problem.program.evaluator());
        let holds =
            self.edges.iter().zip(0..).map(|(edges, node)| self.holds_with(&mut evaluator, &code, Some(edges), node));
        let holds = holds.chain([false]).collect();
        evaluator.check_properties().map(|()| holds)
    }

    fn trail(&self, instances: Vec<u32>, loop_start: Option<usize>) -> Trail {
        self.problem.trail(&instances, loop_start)
    }
}
