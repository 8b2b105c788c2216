//! One check by the symbolic engine. In each round every technique, and every open goal, gets twice the effort of
//! the round before, so none can starve the others.

use itertools::Itertools;

use super::encoding::{self, Encoding};
use super::reachability::Reachability;
use super::reduce::reduced;
use super::search::Search;
use super::settings::Settings;
use super::space::Space;
use super::tables::EMPTY;
use super::temporal::Sets;
use crate::answer::{Answer, Budget, Listener, Trail, Undecided};
use crate::engine::ctl;
use crate::engine::walk::{LocalSearch, Problem, Target, Walker, needs_steps, shortened};
use crate::ir::{Expr, Formula, Goal};
use crate::kinds::Method;

/// A walk's unit of work takes about this much less time than a diagram's.
const WALK_SPEED: u64 = 8;

/// The trail to a target, or nothing if it is certain that there is none.
type Found = (Result<Option<Trail>, Undecided>, Method);

pub struct Session<'a> {
    pub problem: &'a Problem<'a>,
    pub goals: &'a [Goal],
    pub budget: &'a Budget,
    /// Whether another engine has decided a goal.
    pub is_settled: &'a dyn Fn(usize) -> bool,
    pub listener: Listener<'a>,
    pub answers: Vec<Option<Answer>>,
    /// For each of the problem's targets.
    pub found: Vec<Option<Found>>,
}

type Walks<'a> = (Walker<'a>, Vec<(usize, LocalSearch<'a>)>);

impl<'a> Session<'a> {
    fn is_open(&self, goal: usize) -> bool {
        self.answers[goal].is_none() && !(self.is_settled)(goal)
    }

    fn open_targets(&self) -> Vec<usize> {
        (0..self.found.len())
            .filter(|&at| self.found[at].is_none() && self.is_open(self.problem.targets[at].0))
            .collect()
    }

    fn open_formulas(&self) -> Vec<(usize, &'a Formula)> {
        let open = self.goals.iter().enumerate().filter(|it| self.is_open(it.0));
        open.filter_map(|(at, goal)| if let Goal::Ctl(formula) = goal { Some((at, formula)) } else { None }).collect()
    }

    fn walk(&mut self, (walker, local): &mut Walks, effort: u64) -> Result<(), Undecided> {
        local.retain(|search| self.is_open(search.0));
        let targets = self.open_targets();
        let share = effort / (targets.len() + local.len()).max(1) as u64;
        let effort = effort - share * local.len() as u64;
        walker
            .search(targets, effort, self.budget, &mut |at, trail, method| self.record(at, (Ok(Some(trail)), method)));
        for (goal, search) in local {
            if let Some(answer) = search.search(self.problem, share, self.budget)? {
                self.answer(*goal, Answer { method: Some(Method::LocalSearch), ..answer });
            }
        }
        Ok(())
    }

    fn answer(&mut self, goal: usize, answer: Answer) {
        (self.listener)(goal, &answer);
        self.answers[goal] = Some(answer);
    }

    fn record(&mut self, at: usize, found: Found) {
        let (goal, method) = (self.problem.targets[at].0, found.1);
        self.found[at] = Some(found);
        let own = self.problem.targets.iter().zip(&self.found).filter(|it| it.0.0 == goal);
        if let Some(searches) = own.map(|it| Some(it.1.as_ref()?.0.clone())).collect::<Option<Vec<_>>>() {
            let open = searches.iter().find_map(|search| search.clone().err());
            let answer = open.map_or_else(|| Answer::from_searches(&self.goals[goal], searches), Answer::undecided);
            self.answer(goal, Answer { method: Some(method), ..answer });
        }
    }

    /// Fails with the reason why the goals that are left without an answer have none.
    pub fn run(&mut self, settings: &Settings) -> Result<(), Undecided> {
        let (problem, budget) = (self.problem, self.budget);
        let local = self.open_formulas().into_iter().map(|(goal, formula)| (goal, LocalSearch::new(problem, formula)));
        let (mut walks, mut effort) =
            (settings.walks.then(|| (Walker::new(problem, 0), local.collect())), settings.first_effort);
        let mut walk = |session: &mut Self, effort: u64| {
            walks.as_mut().map_or(Ok(()), |walks| session.walk(walks, effort * WALK_SPEED))
        };
        walk(self, effort)?;
        if !(0..self.goals.len()).any(|goal| self.is_open(goal)) {
            return Ok(());
        }
        let mut encoding = Encoding::of(problem, budget)?;
        self.decide_by_bounds(&mut encoding);
        let (mut whole, mut smaller) = (Search::Running(Box::new(Reachability::new(encoding.clone()))), None);
        while (0..self.goals.len()).any(|goal| self.is_open(goal)) {
            budget.proceed()?;
            let share = |parts: usize| Budget { memory: budget.memory / parts as u64, ..budget.clone() };
            if effort >= settings.reduces_from && !matches!(whole, Search::Done(_)) {
                smaller.get_or_insert_with(|| self.reduced_searches(&mut encoding));
            }
            let mut none = Vec::new();
            let searches: &mut Vec<(usize, Search)> = smaller.as_mut().unwrap_or(&mut none);
            searches.retain(|it| self.open_targets().contains(&it.0) && !matches!(it.1, Search::Failed(_)));
            let (count, rest) = (searches.len(), share(1 + usize::from(!searches.is_empty())));
            for (at, search) in searches.iter_mut() {
                let (effort, budget) = (effort / count as u64 + 1, share(2 * count));
                search.advance(effort, settings, &budget);
                if let Search::Done(space) = search {
                    match self.look_for(space, *at, effort, &budget) {
                        Ok(found) => {
                            found.into_iter().for_each(|it| self.record(*at, (it, Method::StructuralReduction)))
                        }
                        Err(why) => *search = Search::Failed(why),
                    }
                }
            }
            whole.advance(effort, settings, &rest);
            whole.report(settings, budget);
            match &mut whole {
                Search::Done(space) => self.ask(space, effort, &rest)?,
                Search::Failed(why) if count == 0 => {
                    walk(self, effort)?;
                    return Err(why.clone());
                }
                _ => {}
            }
            walk(self, effort / 3)?;
            effort = effort.saturating_mul(2).min(1 << 40);
        }
        Ok(())
    }

    /// Where no step can stop, a target is out of reach if the ranges of the cells exclude it.
    fn decide_by_bounds(&mut self, encoding: &mut Encoding) {
        let problem = self.problem;
        let mut is_excluded =
            |target| encoding::alternatives(&mut encoding.terms, &encoding.steps, problem, target).is_empty();
        if is_excluded(Target::Stop) {
            let excluded = self.open_targets().into_iter().filter(|&at| is_excluded(problem.targets[at].1));
            excluded.for_each(|at| self.record(at, (Ok(None), Method::Bounds)));
        }
    }

    /// For each open condition on the values of a state whose system is clearly smaller.
    fn reduced_searches(&self, encoding: &mut Encoding) -> Vec<(usize, Search)> {
        let (problem, cells) = (self.problem, encoding.supports().into_iter().flatten().unique().count());
        let idling_matters = encoding.idle.as_ref().is_some_and(|idle| !idle.writes.is_empty());
        let open = self.open_targets().into_iter().take_while(|_| self.budget.proceed().is_ok() && !idling_matters);
        let most = self.budget.memory as usize / 8 / encoding.terms.bytes();
        let searches = open.filter_map(|at| {
            let Target::Condition(watch) = problem.targets[at].1 else { return None };
            let condition = &problem.program.watched[watch];
            (!needs_steps(condition)).then_some(())?;
            let condition = encoding::condition(&mut encoding.terms, &[], condition);
            let reachability = Reachability::new(reduced(encoding, condition));
            (reachability.cells() * 10 <= cells * 9).then(|| (at, Search::Running(Box::new(reachability))))
        });
        searches.take(most).collect()
    }

    /// Nothing if the effort was not enough.
    fn look_for(
        &self,
        space: &mut Space,
        at: usize,
        effort: u64,
        budget: &Budget,
    ) -> Result<Option<Result<Option<Trail>, Undecided>>, Undecided> {
        let (problem, (goal, target)) = (self.problem, self.problem.targets[at]);
        space.within(effort, budget, &mut |space| {
            space.check_ranges()?;
            let is_impossible = matches!(target, Target::Condition(it) if problem.watched[it] == Expr::FALSE);
            Ok(match space.showing(problem, target) {
                EMPTY if is_impossible => Ok(None),
                EMPTY => obstacle(space, problem, budget).map_or(Ok(None), Err),
                // A cover shows no trail, so none is worked out.
                _ if matches!(self.goals[goal], Goal::Cover(_)) => Ok(Some(Trail::default())),
                _ => trail_to(space, problem, target, budget).map(Some),
            })
        })
    }

    /// The effort is shared among the open goals.
    fn ask(&mut self, space: &mut Space, effort: u64, budget: &Budget) -> Result<(), Undecided> {
        let (targets, formulas) = (self.open_targets(), self.open_formulas());
        let effort = effort / (targets.len() + formulas.len()).clamp(1, 16) as u64 + 1;
        for at in targets {
            let found = self.look_for(space, at, effort, budget).unwrap_or_else(|why| Some(Err(why)));
            budget.proceed()?;
            found.into_iter().for_each(|found| self.record(at, (found, Method::DecisionDiagrams)));
        }
        for (goal, formula) in formulas.into_iter().filter(|it| !(self.is_settled)(it.0)).collect_vec() {
            match self.decide_ctl(space, formula, effort, budget) {
                Ok(None) => {}
                Ok(Some(answer)) => self.answer(goal, Answer { method: Some(Method::DecisionDiagrams), ..answer }),
                Err(why) => budget.proceed().map(|()| self.answer(goal, Answer::undecided(why)))?,
            }
        }
        Ok(())
    }

    fn decide_ctl(
        &self,
        space: &mut Space,
        formula: &Formula,
        effort: u64,
        budget: &Budget,
    ) -> Result<Option<Answer>, Undecided> {
        let mut verdict = None;
        let open = space.within(effort, budget, &mut |space| {
            space.check_ranges()?;
            if verdict.is_none() {
                verdict = ctl::decide(&mut Sets::new(space, self.problem, effort, budget), formula)?;
            }
            Ok(verdict.is_none().then(|| obstacle(space, self.problem, budget)).flatten())
        });
        verdict.map_or_else(|| Ok(open?.flatten().map(Answer::undecided)), |answer| Ok(Some(answer)))
    }
}

/// Some reachable state shows the target.
fn trail_to(space: &mut Space, problem: &Problem, target: Target, budget: &Budget) -> Result<Trail, Undecided> {
    let states = space.showing(problem, target);
    let run = space.run_to(states).filter(|_| space.forest().halt.is_none());
    let trail =
        run.map(|run| shortened(problem, target, &run, budget)).filter(|it| it.moves.len() <= problem.most_steps());
    trail.ok_or_else(|| {
        Undecided::Unsupported("the symbolic engine has found a run, but it is too long to replay".into())
    })
}

/// The fault or the bound beyond which nothing is known, if any is reached.
pub fn obstacle(space: &mut Space, problem: &Problem, budget: &Budget) -> Option<Undecided> {
    (space.showing(problem, Target::Stop) != EMPTY)
        .then(|| trail_to(space, problem, Target::Stop, budget).map_or_else(|why| why, Undecided::Beyond))
}
