//! The symbolic engine: sets of states as decision diagrams, after the cheap ways to a verdict.

mod count;
mod encoding;
mod forest;
mod hypergraph;
mod images;
mod invariants;
mod order;
mod reachability;
mod reduce;
mod relations;
mod saturation;
mod search;
mod session;
mod settings;
mod space;
mod tables;
mod temporal;
mod terms;
mod witness;

use std::sync::atomic::Ordering::Relaxed;

use self::encoding::Encoding;
use self::reachability::Reachability;
use self::search::{MANY_STATES, Search};
use self::session::{Session, obstacle};
use self::settings::Settings;
use super::walk::Problem;
use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Listener, Undecided};
use crate::ir::{Goal, System};
use crate::kinds::{EngineKind, Method};
use crate::passes::observe::observe;

#[derive(Clone, Copy, Debug)]
pub struct Symbolic(pub Settings);

impl Symbolic {
    pub fn new(threads: usize) -> Self {
        Self(Settings { threads, first_effort: 50_000, walks: true, reduces_from: 400_000, race_from: 100_000 })
    }

    /// As [`Engine::decide_incrementally`], but it spends nothing more on a goal once that `is_settled`.
    pub fn decide_open(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        is_settled: &dyn Fn(usize) -> bool,
        listener: Listener,
    ) -> Vec<Answer> {
        let at_once = |goal: &Goal| match goal {
            Goal::Ltl(_) => Some(Answer::undecided(Undecided::Unsupported(
                "the symbolic engine does not check LTL; use `--engine builtin`".into(),
            ))),
            Goal::Cover(targets) if targets.is_empty() => {
                Some(Answer { method: Some(Method::Bounds), ..Answer::decided(true, None) })
            }
            _ => None,
        };
        let answers: Vec<Option<Answer>> = goals.iter().map(at_once).collect();
        // The events of a formula that is not checked would only make the states larger.
        let asked = goals
            .iter()
            .zip(&answers)
            .map(|(goal, answer)| if answer.is_some() { Goal::Cover(Vec::new()) } else { goal.clone() });
        let (system, goals) = observe(system, &asked.collect::<Vec<_>>());
        let (answers, ending) = match Problem::new(&system, &goals, budget) {
            Ok(problem) => {
                let found = vec![None; problem.targets.len()];
                let mut session =
                    Session { problem: &problem, goals: &goals, budget, is_settled, listener, answers, found };
                let ending = session.run(&self.0);
                (session.answers, ending)
            }
            Err(why) => (answers, Err(why)),
        };
        budget.busy_cores.store(0, Relaxed);
        let why = ending.err().unwrap_or(Undecided::Interrupted);
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Answer::undecided(why.clone()))).collect()
    }

    fn try_count(&self, system: &System, budget: &Budget, counts: &mut Counts) -> Result<(), Undecided> {
        let (problem, mut effort) = (Problem::new(system, &[], budget)?, self.0.first_effort);
        let mut search = Search::Running(Box::new(Reachability::new(Encoding::of(&problem, budget)?)));
        let mut set_states = |states: num_bigint::BigUint| {
            counts.states = u64::try_from(&states).ok();
            counts.many_states = counts.states.is_none().then(|| states.to_string());
        };
        let mut space = loop {
            search.advance(effort, &self.0, budget);
            search.report(&self.0, budget);
            match search {
                Search::Running(ref reachability) => set_states(reachability.found().0),
                Search::Done(space) => break space,
                Search::Failed(why) => return Err(why),
            }
            effort = effort.saturating_mul(2).min(1 << 40);
        };
        let (states, nodes) = space.size.clone();
        set_states(states);
        counts.notes.push(format!("the states are a decision diagram of {nodes} nodes"));
        let stop = space.within(u64::MAX, budget, &mut |space| {
            space.check_ranges()?;
            Ok(obstacle(space, &problem, budget))
        });
        stop?.flatten().map_or(Ok(()), Err)?;
        // Past an explicit search, the other counts are given only if they take about as long as the states did.
        let effort =
            if counts.states.is_some_and(|states| states < MANY_STATES) { u64::MAX } else { effort.max(2_000_000) };
        let ends = space.within(effort, budget, &mut |space| Ok(count::ends(space, &problem)));
        [counts.deadlocks, counts.finals] = ends.ok().flatten().unwrap_or_default();
        let transitions =
            counts.states.map(|_| space.within(effort, budget, &mut |space| Ok(count::transitions(space))));
        counts.transitions = transitions.and_then(|it| it.ok()??);
        Ok(())
    }
}

impl Engine for Symbolic {
    fn kind(&self) -> EngineKind {
        EngineKind::Symbolic
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        self.decide_open(system, goals, budget, &|_| false, &|_, _| {})
    }

    fn count(&self, system: &System, _: &CountRequest, budget: &Budget) -> Counts {
        let mut counts = Counts { method: Some(Method::DecisionDiagrams), ..Counts::default() };
        let incomplete = self.try_count(system, budget, &mut counts).err();
        budget.busy_cores.store(0, Relaxed);
        Counts { incomplete, ..counts }
    }
}
