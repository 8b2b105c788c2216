//! A run that is chosen step by step, by a person or by chance.

use itertools::Itertools;

use crate::check::report_of_run;
use crate::ir::{Interpreter, Move, Outcome};
use crate::loaded::LoadedModel;
use crate::on_deep_stack;
use crate::replay::{End, Run};
use crate::report::describe_step;
use crate::results::{Report, Trace};

/// Bookkeeping that leaves no choice is done without asking, up to this many steps in a row.
const MOST_SKIPPED_STEPS: usize = 1_000;

/// A run of a model, from its start. [`Model::simulate`](crate::Model::simulate) makes one.
pub struct Simulation<'a> {
    model: &'a LoadedModel,
    run: Run,
    /// The length of the run before each choice.
    history: Vec<usize>,
}

impl<'a> Simulation<'a> {
    pub(crate) fn new(model: &'a LoadedModel) -> Self {
        let run = Run { initial: model.system.initial_state(), steps: Vec::new(), end: End::Open };
        let mut simulation = Self { model, run, history: Vec::new() };
        on_deep_stack(|| simulation.skip_bookkeeping());
        simulation
    }

    fn enabled(&self) -> Vec<Move> {
        let interpreter = Interpreter(&self.model.system);
        let moves = interpreter.moves().filter(|_| self.run.end == End::Open);
        moves.filter(|step| interpreter.is_enabled(self.run.last_state(), step).unwrap_or(false)).collect()
    }

    fn extended(&self, mut run: Run, step: Move) -> Run {
        let attempt = Interpreter(&self.model.system).attempt(run.last_state(), &step);
        attempt
            .into_iter()
            .filter(|attempt| attempt.outcome != Outcome::Refused)
            .for_each(|attempt| run.push(step.clone(), attempt));
        run
    }

    /// In the model's own terms; nothing for bookkeeping.
    fn describe(&self, step: &Move) -> Option<String> {
        let trace = self.model.lifter().simulated(self.extended(self.run.clone(), step.clone()));
        let own = trace.steps.iter().filter(|shown| shown.run_step == self.run.steps.len());
        Some(own.map(|shown| describe_step(&trace, shown)).join("; ")).filter(|text| !text.is_empty())
    }

    fn advance(&mut self, step: Move) {
        let start = Run { initial: self.run.initial.clone(), steps: Vec::new(), end: End::Open };
        let run = std::mem::replace(&mut self.run, start);
        self.run = self.extended(run, step);
    }

    fn skip_bookkeeping(&mut self) {
        for _ in 0..MOST_SKIPPED_STEPS {
            let Some(step) = self.enabled().into_iter().exactly_one().ok().filter(|step| self.describe(step).is_none())
            else {
                return;
            };
            self.advance(step);
        }
    }

    /// The steps that can come next. There are none once the run has ended, faulted or reached a bound.
    pub fn choices(&self) -> Vec<String> {
        on_deep_stack(|| {
            self.enabled()
                .iter()
                .map(|step| self.describe(step).unwrap_or_else(|| self.model.system.show_move(step)))
                .collect()
        })
    }

    /// Takes one of the [choices](Self::choices), and gives whether there is one with this index.
    pub fn take(&mut self, choice: usize) -> bool {
        on_deep_stack(|| {
            let Some(step) = self.enabled().into_iter().nth(choice) else { return false };
            self.history.push(self.run.steps.len());
            self.advance(step);
            self.skip_bookkeeping();
            true
        })
    }

    /// Takes up to `steps` steps by chance, as one choice. The same seed gives the same steps.
    pub fn wander(&mut self, seed: u64, steps: usize) {
        let mut chance = fastrand::Rng::with_seed(seed);
        self.history.push(self.run.steps.len());
        on_deep_stack(|| {
            for _ in 0..steps {
                let Some(step) = chance.choice(self.enabled()) else { break };
                self.advance(step);
            }
            self.skip_bookkeeping();
        });
    }

    /// Takes back the last choice, and gives whether there was one.
    pub fn undo(&mut self) -> bool {
        self.history.pop().map(|length| self.run.cut(length)).is_some()
    }

    /// Sentences on each invariant that the run so far has broken.
    pub fn broken_invariants(&self) -> Vec<String> {
        on_deep_stack(|| self.model.lifter().broken_invariants(&self.model.lifter().simulated(self.run.clone())))
    }

    /// The run so far. Its conclusion has the [broken invariants](Self::broken_invariants).
    pub fn trace(&self) -> Trace {
        on_deep_stack(|| {
            let mut trace = self.model.lifter().simulated(self.run.clone());
            trace.conclusion.extend(self.model.lifter().broken_invariants(&trace));
            trace
        })
    }

    /// The run so far, with what the model assumes, and no verdicts.
    pub fn report(&self) -> Report {
        report_of_run(self.model, self.trace())
    }
}
