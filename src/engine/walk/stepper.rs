//! Single steps on states that are wide enough for every value, and what such a state shows.

use crate::answer::{Budget, Trail, Undecided};
use crate::engine::code::{Exit, Value};
use crate::engine::expand::{Expander, Steps};
use crate::engine::footprint::visit;
use crate::engine::program::Program;
use crate::engine::state_graph::NO_INSTANCE;
use crate::ir::{Expr, FlagId, Goal, System};

/// What a search for states looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// One of the program's watched conditions.
    Condition(usize),
    Flag(FlagId),
    Fault,
    /// A step that faults or reaches a bound.
    Stop,
}

/// A system compiled for its goals.
pub struct Problem<'a> {
    pub system: &'a System,
    pub program: Program,
    pub initial: Vec<u64>,
    /// The conditions that the program watches.
    pub watched: Vec<Expr>,
    /// Each with the index of its goal.
    pub targets: Vec<(usize, Target)>,
}

impl<'a> Problem<'a> {
    pub fn new(system: &'a System, goals: &[Goal], budget: &Budget) -> Result<Self, Undecided> {
        let (mut watched, mut targets): (Vec<Expr>, _) = (Vec::new(), Vec::new());
        for (at, goal) in goals.iter().enumerate() {
            match goal {
                Goal::NoFault => targets.push((at, Target::Fault)),
                Goal::NeverFlagged(flag) => targets.push((at, Target::Flag(*flag))),
                _ => {
                    let first = watched.len();
                    watched.extend(goal.sought());
                    targets.extend((first..watched.len()).map(|watch| (at, Target::Condition(watch))));
                }
            }
        }
        let mut program = Program::new(system, &watched, budget)?;
        program.lay_out(program.layout.widest());
        Ok(Self { system, initial: program.layout.pack(&system.initial_state()), program, watched, targets })
    }

    pub fn trail(&self, instances: &[u32], loop_start: Option<usize>) -> Trail {
        let taken = instances.iter().take_while(|&&instance| instance != NO_INSTANCE);
        let moves: Vec<_> = taken.map(|&it| self.program.instances[it as usize].call.clone()).collect();
        Trail { loop_starts: loop_start.filter(|&start| start < moves.len()).into_iter().collect(), moves }
    }

    /// The longest run whose states a replay can keep.
    pub fn most_steps(&self) -> usize {
        (20_000_000 / self.program.layout.fields.len().max(1)).clamp(1_000, 50_000)
    }
}

pub fn mentions(value: &Value, test: fn(&Value) -> bool) -> bool {
    let mut is_mentioned = false;
    visit(value, &mut |part| is_mentioned |= test(part));
    is_mentioned
}

pub struct Stepper<'a> {
    pub expander: Expander<'a>,
    pub steps: Steps,
    /// The states after those of the steps that do not stop.
    pub after: Vec<u64>,
}

impl<'a> Stepper<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { expander: Expander::new(program, None), steps: Vec::new(), after: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.after.clear();
        self.expander.evaluator.raised.clear();
    }

    /// Adds the step of an instance, if it is enabled. No cell can overflow unless a check is missing.
    pub fn attempt(&mut self, instance: u32, state: &[u64]) {
        let end = self.after.len();
        if self.expander.interpret(instance, state, &mut self.steps, &mut self.after).is_err() {
            self.after.truncate(end);
        }
    }

    pub fn expand(&mut self, state: &[u64]) {
        self.clear();
        if self.expander.expand::<0>(state, &mut self.steps, &mut self.after).is_err() {
            self.clear();
        }
    }

    /// Each step with the state after it, or nothing if it stops.
    pub fn successors(&self) -> impl Iterator<Item = (u32, Option<&[u64]>)> {
        let mut after = self.after.chunks_exact(self.expander.program.layout.words);
        self.steps.iter().map(move |step| (step.0, step.1.map_or_else(|| after.next(), |_| None)))
    }

    /// Gives whether the step was possible.
    pub fn take(&mut self, instance: u32, state: &mut [u64]) -> bool {
        if self.expander.program.idle == Some(instance) {
            self.expand(state);
        } else {
            self.clear();
            self.attempt(instance, state);
        }
        let after = self.successors().find(|step| step.0 == instance).and_then(|step| step.1);
        after.inspect(|after| state.copy_from_slice(after)).is_some()
    }

    /// As far as the steps that were tried in this state tell.
    pub fn has_shown(&mut self, target: Target, state: &[u64]) -> bool {
        match target {
            Target::Condition(watch) => self.expander.watch_holds(watch, state, &self.steps),
            Target::Flag(flag) => self.expander.evaluator.raised.contains(&flag),
            Target::Fault | Target::Stop => self.stop(target).is_some(),
        }
    }

    /// The instance that is the fault or the stop.
    pub fn stop(&self, target: Target) -> Option<u32> {
        let fits =
            |exit: Exit| target == Target::Stop || (target == Target::Fault && exit == Exit::Stop { fault: true });
        self.steps.iter().find(|step| step.1.is_some_and(fits)).map(|step| step.0)
    }

    pub fn shows(&mut self, target: Target, state: &[u64]) -> bool {
        self.expand(state);
        self.has_shown(target, state)
    }
}
