//! The built-in engine: an explicit search over bit-packed states, which needs no checker.
//!
//! The search goes in growing stages and stops once every goal is decided. A part of the graph decides a goal
//! only if the verdict is the same whatever lies beyond it.

mod liveness;
mod reduced;
mod termination;

use itertools::Itertools;

use self::liveness::Outcome;
use self::reduced::Reduced;
use self::termination::Termination;
use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Listener, Undecided};
use crate::engine::search::{Keep, Search, Tuning};
use crate::engine::symmetry::Symmetry;
use crate::engine::verdicts::{GoalSet, is_temporal, reductions_used, why_incomplete};
use crate::ir::{Expr, Goal, System};
use crate::kinds::EngineKind;
use crate::passes::observe::observe;

/// The most states for a search that is not essential: a reduced one that a full one has to follow anyway, or a full
/// one that only looks for a shorter run.
const EXTRA_SEARCH: usize = 300_000;
/// A full search of so many states takes less time than a reduction takes to set up.
const SMALL: usize = 2_000;

/// Is given the answers so far after each stage of a search.
type AfterStage<'a> = &'a dyn Fn(&[Option<Answer>]);

/// Each reduction is used only where it is sound.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pub tuning: Tuning,
    pub symmetry: bool,
    pub partial_order: bool,
    /// Whether the reductions are used even if the model is small, or they leave out little.
    pub forces_reductions: bool,
}

impl Builtin {
    /// With no reduction.
    pub fn new(threads: usize) -> Self {
        Self {
            tuning: Tuning { threads, block: 256, parallel_from: 2_048, trees_from: 400 },
            symmetry: false,
            partial_order: false,
            forces_reductions: false,
        }
    }

    fn decide_if_small(&self, system: &System, goals: &[Goal], budget: &Budget) -> Option<Vec<Answer>> {
        let (system, goals) = observe(system, goals);
        let goal_set = GoalSet::new(&goals);
        let mut search = Search::new(&system, &goal_set.watched(), goal_set.needs(), self.tuning, budget).ok()?;
        search.advance(usize::MAX, &Budget { states: budget.states.min(SMALL), ..budget.clone() }).ok()?;
        let mut answers = vec![None; goals.len()];
        goal_set.answer(&search, budget, &mut answers);
        let undecided = || why_incomplete(&search, budget.proceed().err()).map(Answer::undecided);
        answers.into_iter().map(|answer| answer.or_else(undecided)).collect()
    }

    /// The answers that a search with partial-order reduction gives. Its trails need not be the shortest.
    fn decide_reduced(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        after_stage: Option<AfterStage>,
    ) -> Result<Vec<Option<Answer>>, Undecided> {
        let (terminations, safety) =
            (goals.iter().map(Termination::of).collect_vec(), goals.iter().map(as_safety).collect_vec());
        let goal_set = GoalSet::new(&safety);
        let answer = |search: &Search, answers: &mut [Option<Answer>]| {
            goal_set.answer(search, budget, answers);
            for (answer, termination) in answers.iter_mut().zip(&terminations) {
                answer.take_if(|it| {
                    it.verdict == Ok(true) && termination.as_ref().is_some_and(|it| !it.is_shown_by(search, budget))
                });
            }
        };
        let mut so_far = vec![None; goals.len()];
        let has_enough = |search: &Search| {
            let has_enough = goal_set.all_seen(search);
            if let Some(after_stage) = after_stage.filter(|_| !has_enough) {
                answer(search, &mut so_far);
                after_stage(&so_far);
            }
            has_enough
        };
        Ok(match self.search_reduced(system, &goal_set.watched(), Keep::default(), budget, has_enough)? {
            Reduced::Searched(_, Some(why @ (Undecided::Failed(_) | Undecided::Interrupted))) => return Err(why),
            Reduced::Searched(search, limit) => {
                let mut answers = vec![None; goals.len()];
                answer(&search, &mut answers);
                // No search sees past a fault or a bound, so a full one would only take longer to say the same.
                if let Some(why) = why_incomplete(&search, None).filter(|_| limit.is_none() && search.is_complete()) {
                    for (answer, _) in answers.iter_mut().zip(&terminations).filter(|it| it.1.is_none()) {
                        answer.get_or_insert_with(|| Answer::undecided(why.clone()));
                    }
                }
                answers
            }
            Reduced::Unfit(_) => vec![None; goals.len()],
        })
    }

    /// Fails with the reason why the goals that are left without an answer have none.
    fn decide_full(
        &self,
        original: &System,
        goals: &[Goal],
        budget: &Budget,
        answers: &mut [Option<Answer>],
        after_stage: AfterStage,
    ) -> Result<(), Undecided> {
        let (system, goals) = observe(original, goals);
        let goal_set = GoalSet::new(&goals);
        let mut search = Search::new(&system, &goal_set.watched(), goal_set.needs(), self.tuning, budget)?;
        // An event or a fairness condition may name an object, and a cycle of orbits need not be a cycle of states.
        search.reductions.symmetry = (self.symmetry && system.actions.len() == original.actions.len())
            .then(|| Symmetry::of(&system, &goal_set.watched()))
            .flatten();
        let mut stage = SMALL;
        loop {
            let limit = search.advance(stage, budget).err();
            if let Some(why @ (Undecided::Failed(_) | Undecided::Interrupted)) = limit {
                return Err(why);
            }
            goal_set.answer(&search, budget, answers);
            after_stage(answers);
            if answers.iter().all(Option::is_some) {
                return Ok(());
            } else if limit.is_some() || search.is_complete() {
                return why_incomplete(&search, limit.or(budget.proceed().err())).map_or(Ok(()), Err);
            }
            let waiting_for_temporal =
                goals.iter().zip(answers.iter()).any(|(goal, answer)| is_temporal(goal) && answer.is_none());
            stage = if waiting_for_temporal { stage * 8 } else { stage + stage / 4 };
        }
    }

    fn decide_some(
        &self,
        system: &System,
        goals: &[Goal],
        chosen: &[usize],
        budget: &Budget,
        listener: Option<Listener>,
    ) -> Vec<Answer> {
        let after_stage = |answers: &[Option<Answer>]| announce(listener, chosen, answers);
        let (goals, mut answers) = (chosen.iter().map(|&at| goals[at].clone()).collect_vec(), vec![None; chosen.len()]);
        let why = (!chosen.is_empty())
            .then(|| self.decide_full(system, &goals, budget, &mut answers, &after_stage).err())
            .flatten();
        let why = why.unwrap_or_else(|| Undecided::Failed("the search ended without a verdict".into()));
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Answer::undecided(why.clone()))).collect()
    }

    /// Each temporal goal has its own reduced search. All get a short one first, so that none waits for a hard one, and
    /// a long one only while no goal needs the full search anyway.
    fn decide_each_temporal(
        &self,
        system: &System,
        goals: &[Goal],
        (budget, side): (&Budget, &Budget),
        answers: &mut [Option<Answer>],
        listener: Option<Listener>,
    ) -> Result<(), Undecided> {
        let is_reducible = |&at: &usize| is_temporal(&goals[at]) && self.may_reduce(system, &goals[at]);
        let (mut open, others): (Vec<_>, Vec<_>) = answers.iter().positions(Option::is_none).partition(is_reducible);
        let mut needs_full_search = !others.is_empty();
        for (budget, is_long) in [(side, false), (budget, true)] {
            for at in std::mem::take(&mut open) {
                if is_long && needs_full_search {
                    break;
                }
                match self.decide_temporal(system, &goals[at], budget)? {
                    Outcome::Decided(answer) => answers[at] = Some(answer),
                    Outcome::TooLarge => open.push(at),
                    Outcome::Open => needs_full_search = true,
                }
                announce(listener, &[at], &answers[at..=at]);
            }
        }
        Ok(())
    }

    fn decide_all(&self, system: &System, goals: &[Goal], budget: &Budget, listener: Option<Listener>) -> Vec<Answer> {
        let may_reduce = (self.symmetry || self.partial_order) && !self.forces_reductions;
        if let Some(answers) = may_reduce.then(|| self.decide_if_small(system, goals, budget)).flatten() {
            return answers;
        }
        let mut answers: Vec<Option<Answer>> = vec![None; goals.len()];
        let side = Budget { states: budget.states.min(EXTRA_SEARCH), ..budget.clone() };
        let safety = goals.iter().positions(is_about_states).filter(|_| self.partial_order).collect_vec();
        if !safety.is_empty() {
            let asked = safety.iter().map(|&at| goals[at].clone()).collect_vec();
            let after_stage: AfterStage = &|found| announce(listener, &safety, found);
            let budget = if safety.len() == goals.len() { budget } else { &side };
            // Working out trails after each stage takes time, so it is done only for a listener.
            match self.decide_reduced(system, &asked, budget, listener.and(Some(after_stage))) {
                Ok(found) => {
                    after_stage(&found);
                    safety.iter().zip(found).for_each(|(&at, answer)| answers[at] = answer);
                }
                Err(why) => return vec![Answer::undecided(why); goals.len()],
            }
        }
        if let Err(why) = self.decide_each_temporal(system, goals, (budget, &side), &mut answers, listener) {
            return answers.into_iter().map(|it| it.unwrap_or_else(|| Answer::undecided(why.clone()))).collect();
        }
        // The reduction keeps the shortest way to an end of a run, but not to any other state.
        let is_at_an_end =
            |goal: &Goal| goal.sought().iter().exactly_one().is_ok_and(|it| it.conjuncts().contains(&Expr::Ended));
        let has_detours = |at: usize, answer: &Answer| {
            answer.trail.as_ref().is_some_and(|it| it.moves.len() > 1)
                && !is_at_an_end(&as_safety(&goals[at]))
                && !answer.notes.is_empty()
        };
        let open = (0..goals.len())
            .filter(|&at| answers[at].as_ref().is_none_or(|answer| has_detours(at, answer)))
            .collect_vec();
        let is_needed = open.iter().any(|&at| answers[at].is_none());
        for (&at, answer) in
            open.iter().zip(self.decide_some(system, goals, &open, if is_needed { budget } else { &side }, listener))
        {
            match &mut answers[at] {
                Some(reduced) if answer.verdict.is_err() => reduced.notes.push("a shorter run may exist".into()),
                known => *known = Some(answer),
            }
        }
        answers.into_iter().flatten().collect()
    }
}

/// Passes on the answers that there are. `chosen` has the index that the listener knows each goal by.
fn announce(listener: Option<Listener>, chosen: &[usize], answers: &[Option<Answer>]) {
    for (&at, answer) in chosen.iter().zip(answers) {
        listener.zip(answer.as_ref()).into_iter().for_each(|(listener, answer)| listener(at, answer));
    }
}

/// What a reduced search looks out for.
fn as_safety(goal: &Goal) -> Goal {
    Termination::of(goal).map_or_else(|| goal.clone(), |it| Goal::Invariant(it.invariant))
}

fn is_about_states(goal: &Goal) -> bool {
    (!is_temporal(goal) || Termination::of(goal).is_some())
        && goal.conditions().iter().all(|condition| !condition.contains(&|part| matches!(part, Expr::Event(_))))
}

impl Engine for Builtin {
    fn kind(&self) -> EngineKind {
        EngineKind::Builtin
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        self.decide_all(system, goals, budget, None)
    }

    fn decide_incrementally(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        listener: Listener,
    ) -> Vec<Answer> {
        self.decide_all(system, goals, budget, Some(listener))
    }

    fn count(&self, system: &System, request: &CountRequest, budget: &Budget) -> Counts {
        let (keep, mut notes) = (Keep { ends: request.ends, ..Keep::default() }, Vec::new());
        let reduced = self.partial_order.then(|| self.search_reduced(system, &[], keep, budget, |_| false));
        let searched = reduced.transpose().and_then(|reduced| match reduced {
            Some(Reduced::Searched(search, limit)) => Ok((*search, limit)),
            other => {
                notes.extend(if let Some(Reduced::Unfit(why)) = other {
                    Some(format!("partial-order reduction was not used: {why}"))
                } else {
                    None
                });
                let mut search = Search::new(system, &[], keep, self.tuning, budget)?;
                search.reductions.symmetry = self.symmetry.then(|| Symmetry::of(system, &[])).flatten();
                let limit = search.advance(usize::MAX, budget).err();
                Ok((search, limit))
            }
        });
        searched.map_or_else(Counts::none, |(search, limit)| {
            notes.extend(
                (self.symmetry && search.reductions.symmetry.is_none())
                    .then(|| "symmetry reduction was not used: no type is symmetric".into()),
            );
            notes.extend(reductions_used(&search));
            Counts {
                incomplete: why_incomplete(&search, limit),
                states: Some(search.store.len() as u64),
                transitions: Some(search.transitions),
                deadlocks: Some(search.deadlocks),
                finals: Some(search.finals),
                ends: search.ends,
                notes,
                ..Counts::default()
            }
        })
    }
}
