//! Walks from the initial state, each with its own length and its own way to choose a step.

use fastrand::Rng;

use super::distance::distance;
use super::shorten::shortened;
use super::stepper::{Problem, Stepper, Target, mentions};
use crate::answer::{Budget, Trail};
use crate::engine::code::Value;
use crate::engine::footprint::visit;
use crate::ir::Role;
use crate::kinds::Method;

const SHORTEST_WALK: usize = 16;

/// Which of some instances, drawn at random, a walk takes.
#[derive(Clone, Copy)]
enum Preference {
    /// By a rank that is drawn for the whole walk, so that some parts of the model run far ahead of others.
    Ranked,
    /// The one that has been enabled for the shortest time, or for the longest.
    Newest,
    Oldest,
    LeastUsed,
}

#[derive(Clone, Copy)]
struct Strategy {
    preference: Preference,
    /// How many instances are drawn. With 1 the walk is uniform.
    draws: usize,
    /// Whether a step is mostly repeated while it is possible, which empties large counters.
    repeats: bool,
    salt: u64,
}

#[derive(Clone, Copy, Default)]
struct History {
    enabled_since: u64,
    enabled_at: u64,
    uses: u64,
}

/// A random order of the instances, which the salt fixes.
pub fn rank(salt: u64, instance: u32) -> u64 {
    Rng::with_seed(salt ^ u64::from(instance) << 32).u64(..)
}

pub struct Walker<'a> {
    problem: &'a Problem<'a>,
    stepper: Stepper<'a>,
    rng: Rng,
    walks: usize,
    /// Counts the steps of all walks, and roughly the guards that they have evaluated.
    clock: u64,
    work: u64,
    history: Vec<History>,
    /// The instances whose guard holds, and that have not been tried.
    ready: Vec<u32>,
}

impl<'a> Walker<'a> {
    pub fn new(problem: &'a Problem, seed: u64) -> Self {
        let (stepper, history) =
            (Stepper::new(&problem.program), vec![History::default(); problem.program.instances.len()]);
        Self { problem, stepper, rng: Rng::with_seed(seed), walks: 0, clock: 0, work: 0, history, ready: Vec::new() }
    }

    /// Looks for the `open` targets of the problem, and tells `found` of each that it comes to.
    pub fn search(
        &mut self,
        mut open: Vec<usize>,
        effort: u64,
        budget: &Budget,
        found: &mut dyn FnMut(usize, Trail, Method),
    ) {
        let (problem, end) = (self.problem, self.work + effort);
        while !open.is_empty() && self.work < end && budget.proceed().is_ok() {
            let aim = open[self.walks / 2 % open.len()];
            let guide = match problem.targets[aim].1 {
                Target::Condition(watch) if self.walks % 2 == 1 => Some(&problem.program.watched[watch]),
                _ => None,
            };
            let (sought, method) =
                if guide.is_some() { (vec![aim], Method::DirectedWalk) } else { (open.clone(), Method::RandomWalk) };
            self.walk(sought, guide, &mut |at, run| {
                open.retain(|&it| it != at);
                found(at, shortened(problem, problem.targets[at].1, run, budget), method);
            });
        }
    }

    /// A walk that has no aim, with the state after each step. It ends early if the run does.
    pub fn wander(&mut self, visit: &mut dyn FnMut(u32, &[u64]) -> bool) {
        let ((strategy, length), mut state, mut last) = (self.begin(), self.problem.initial.clone(), None);
        for _ in 0..length {
            self.try_steps(&state, strategy, last, 1);
            let Some((instance, Some(after))) = self.stepper.successors().find(|step| step.1.is_some()) else { return };
            state.copy_from_slice(after);
            last = Some(instance);
            if !visit(instance, &state) {
                return;
            }
        }
    }

    /// Each length is twice the one before and half as likely, so that all get the same time.
    fn begin(&mut self) -> (Strategy, usize) {
        use Preference::*;
        (self.walks, self.clock) = (self.walks + 1, self.clock + 1);
        let rng = &mut self.rng;
        let preference = [Ranked, Ranked, Ranked, Newest, Oldest, LeastUsed][rng.usize(..6)];
        let strategy =
            Strategy { preference, draws: [1, 2, 6, 30][rng.usize(..4)], repeats: rng.u8(..3) == 0, salt: rng.u64(..) };
        (strategy, (SHORTEST_WALK << rng.u32(..).trailing_zeros().min(20)).min(self.problem.most_steps()))
    }

    fn walk(&mut self, mut sought: Vec<usize>, guide: Option<&Value>, found: &mut dyn FnMut(usize, &[u32])) {
        let ((strategy, length), problem) = (self.begin(), self.problem);
        let conditions = sought.iter().filter_map(|&at| match problem.targets[at].1 {
            Target::Condition(watch) => Some(&problem.program.watched[watch]),
            _ => None,
        });
        let mut size = 0;
        conditions.clone().for_each(|condition| visit(condition, &mut |_| size += 1));
        let width = match guide {
            _ if conditions.clone().any(|it| mentions(it, |part| matches!(part, Value::Enabled(_)))) => usize::MAX,
            Some(_) => [2, 4, 12, 40][self.rng.usize(..4)],
            None => 1,
        };
        let (mut state, mut run, noise) = (problem.initial.clone(), Vec::new(), [3, 10, 50][self.rng.usize(..3)]);
        self.work += size;
        while run.len() < length {
            self.try_steps(&state, strategy, run.last().copied(), width);
            sought.retain(|&at| !self.stepper.has_shown(problem.targets[at].1, &state) || (found(at, &run), false).1);
            let mut steps = self.stepper.successors().filter_map(|step| Some((step.0, step.1?)));
            self.work += size / 2 * guide.map_or(1, |_| self.stepper.steps.len() as u64);
            let step = match guide.filter(|_| self.rng.u32(..noise) > 0) {
                Some(guide) => steps.min_by_key(|step| distance(&self.stepper.expander.evaluator, guide, true, step.1)),
                None => steps.next(),
            };
            let Some((instance, after)) = step.filter(|_| !sought.is_empty()) else { return };
            state.copy_from_slice(after);
            self.history[instance as usize].uses += 1;
            run.push(instance);
        }
    }

    /// Tries instances, the preferred ones first, until so many have a successor and it is known whether the run ends.
    fn try_steps(&mut self, state: &[u64], strategy: Strategy, last: Option<u32>, width: usize) {
        let (program, evaluator) = (&self.problem.program, &self.stepper.expander.evaluator);
        self.clock += 1;
        self.work += 10 + state.len() as u64 / 4;
        self.ready.clear();
        let _ = program.guard_index.try_each(state, |instance| {
            self.work += 1;
            if evaluator.holds(&program.instances[instance as usize].guard, state) {
                let history = &mut self.history[instance as usize];
                history.enabled_since =
                    if history.enabled_at + 1 == self.clock { history.enabled_since } else { self.clock };
                history.enabled_at = self.clock;
                self.ready.push(instance);
            }
            Ok::<(), ()>(())
        });
        self.stepper.clear();
        let mut again = last.filter(|_| strategy.repeats && self.rng.u8(..) > 4);
        let mut has_ended = true;
        while !self.ready.is_empty() && (has_ended || self.stepper.after.len() / state.len() < width) {
            let repeated = again.take().and_then(|last| self.ready.iter().position(|&it| it == last));
            let at = repeated.unwrap_or_else(|| self.draw(strategy));
            let (instance, known) = (self.ready.swap_remove(at), self.stepper.steps.len());
            self.stepper.attempt(instance, state);
            has_ended &=
                self.stepper.steps.len() == known || program.instances[instance as usize].role != Role::Ordinary;
            self.work += 5 + strategy.draws as u64 / 2 + state.len() as u64 / 16;
        }
        self.stepper.expander.evaluator.ended = has_ended;
    }

    fn draw(&mut self, strategy: Strategy) -> usize {
        let drawn = (0..strategy.draws).map(|_| self.rng.usize(..self.ready.len()));
        let key = |&at: &usize| {
            let History { enabled_since, uses, .. } = self.history[self.ready[at] as usize];
            match strategy.preference {
                Preference::Ranked => rank(strategy.salt, self.ready[at]),
                Preference::Newest => !enabled_since,
                Preference::Oldest => enabled_since,
                Preference::LeastUsed => uses,
            }
        };
        drawn.min_by_key(key).unwrap_or(0)
    }
}
