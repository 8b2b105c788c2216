//! Verdicts from the two questions that an explicit-state checker answers: can this be reached, and is there a
//! fair run like this?

use itertools::Itertools;

use crate::answer::{Answer, Listener, Trail, Undecided};
use crate::ir::{Expr, FlagId, Formula, Goal, System};
use crate::passes::linear::without_branching;
use crate::passes::observe::observe;

/// A trail, or the certainty that there is none.
pub type Found = Result<Option<Trail>, Undecided>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sought {
    State(Expr),
    /// A state from which a step raises the flag.
    Flag(FlagId),
    /// A step that faults.
    Fault,
}

/// What a search for runs does at a step that faults or reaches a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtStop {
    /// Gives up with [`Undecided::Beyond`].
    Report,
    /// Stays for ever in a state where [`Expr::Beyond`] holds and nothing is enabled.
    Halt,
}

/// The systems that it is given have no event atoms, and for runs they have an idle step.
pub trait Explorer {
    /// What is not found is [`Undecided::Beyond`] if a fault or a bound can be reached.
    fn find(&self, system: &System, sought: &[Sought]) -> Result<Vec<Found>, Undecided>;

    /// For each formula in turn, gives `found` a fair run that satisfies it. A failure is that of all that are left.
    fn runs(
        &self,
        system: &System,
        formulas: &[Formula],
        at_stop: AtStop,
        found: &mut dyn FnMut(Found),
    ) -> Result<(), Undecided>;
}

/// One answer for each goal, in order. The listener hears of the safety goals together, and then of each LTL goal.
pub fn decide(
    explorer: &impl Explorer,
    checker: &str,
    system: &System,
    goals: &[Goal],
    listener: Listener,
) -> Vec<Answer> {
    let goals = goals.iter().map(|goal| without_branching(system, goal)).collect_vec();
    let safety = goals.iter().positions(|goal| !matches!(goal, Goal::Ltl(_) | Goal::Ctl(_))).collect_vec();
    let linear = goals.iter().positions(|goal| matches!(goal, Goal::Ltl(_))).collect_vec();
    let goals_at = |chosen: &[usize]| chosen.iter().map(|&at| goals[at].clone()).collect_vec();
    let no_ctl = format!("{checker} cannot check CTL that LTL cannot say; use `--engine nusmv` or `--engine builtin`");
    let mut answers = vec![Answer::undecided(Undecided::Unsupported(no_ctl)); goals.len()];
    for (&at, answer) in safety.iter().zip(decide_safety(explorer, system, &goals_at(&safety))) {
        listener(at, &answer);
        answers[at] = answer;
    }
    let ltl_answers = decide_ltl(explorer, system, &goals_at(&linear), &|at, answer| listener(linear[at], answer));
    linear.iter().zip(ltl_answers).for_each(|(&at, answer)| answers[at] = answer);
    answers
}

/// What must be searched for to decide a goal that is not temporal.
pub fn sought_by(goal: &Goal) -> Vec<Sought> {
    match goal {
        Goal::NoFault => vec![Sought::Fault],
        Goal::NeverFlagged(flag) => vec![Sought::Flag(*flag)],
        _ => goal.sought().into_iter().map(Sought::State).collect(),
    }
}

fn decide_safety(explorer: &impl Explorer, system: &System, goals: &[Goal]) -> Vec<Answer> {
    let (system, goals) = observe(system, goals);
    let is_possible = |sought: &Sought| *sought != Sought::State(Expr::FALSE);
    let sought = goals.iter().flat_map(sought_by).filter(is_possible).collect_vec();
    let found = if sought.is_empty() { Ok(Vec::new()) } else { explorer.find(&system, &sought) };
    let mut found = found.unwrap_or_else(|why| vec![Err(why); sought.len()]).into_iter();
    let answer = |goal: &Goal| {
        let searches =
            sought_by(goal).into_iter().filter_map(|it| if is_possible(&it) { found.next() } else { Some(Ok(None)) });
        Answer::from_searches(goal, searches.collect())
    };
    goals.iter().map(answer).collect()
}

/// Most searches meet no fault or bound. One that does is repeated with an under- and an over-approximation of the
/// formula, which may decide it whatever lies beyond.
fn decide_ltl(explorer: &impl Explorer, system: &System, goals: &[Goal], listener: Listener) -> Vec<Answer> {
    let (system, goals) = observe(system, goals);
    let violation = |goal| if let Goal::Ltl(formula) = goal { Some(!formula) } else { None };
    let violations = goals.into_iter().filter_map(violation).collect_vec();
    let answer = |found: Found| found.map_or_else(Answer::undecided, |trail| Answer::decided(trail.is_none(), trail));
    let runs = |formulas: &[Formula], at_stop: AtStop, listener: Listener| {
        let mut all = Vec::new();
        let mut keep = |found: Found| {
            listener(all.len(), &answer(found.clone()));
            all.push(found);
        };
        if !formulas.is_empty()
            && let Err(why) = explorer.runs(&system, formulas, at_stop, &mut keep)
        {
            all.resize(formulas.len(), Err(why));
        }
        all
    };
    let plain = runs(&violations, AtStop::Report, listener);
    let stopped = violations.iter().zip(&plain).filter(|(_, found)| matches!(found, Err(Undecided::Beyond(_))));
    let approximations = stopped.flat_map(|(violation, _)| [violation.beyond(false), violation.beyond(true)]);
    let mut approximations = runs(&approximations.collect_vec(), AtStop::Halt, &|_, _| {}).into_iter();
    let settle = |found: Found| match found {
        Err(stop @ Undecided::Beyond(_)) => match approximations.next_tuple() {
            Some((Ok(Some(certain)), _)) => Ok(Some(certain)),
            Some((_, Ok(None))) => Ok(None),
            Some((Err(why), _) | (_, Err(why))) if !matches!(why, Undecided::Limit(..)) => Err(why),
            _ => Err(stop),
        },
        other => other,
    };
    plain.into_iter().map(settle).map(answer).collect()
}
