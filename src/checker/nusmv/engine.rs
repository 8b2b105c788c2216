//! Verdicts and counts from NuSMV, with narrow counters that are widened for as long as an answer depends on them.

use std::time::Duration;

use itertools::Itertools;

use super::output;
use super::session::{Finding, Findings, Method, PROGRAM, Session};
use super::spec::{Check, Sought, checks};
use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Resource, Trail, Undecided};
use crate::checker::{Form, Provenance};
use crate::ir::{Action, Expr, Goal, Role, System};
use crate::kinds::EngineKind;
use crate::passes::cone::{groups, keep_cone};
use crate::passes::observe::observe;
use crate::replay::confirm;

/// How long the BDDs have before a bounded search gets as long. After that they start again, with all that is left.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Runner<'a>(pub Provenance<'a>, pub Form);

impl Engine for Runner<'_> {
    fn kind(&self) -> EngineKind {
        EngineKind::NuSmv
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        let mut answers = vec![None; goals.len()];
        let session = Session::new(system, self.0, self.1, budget);
        let why = session.and_then(|mut session| decide(&mut session, goals, &mut answers)).err();
        let why = why.unwrap_or_else(|| Undecided::Failed(format!("`{PROGRAM}` ended without a verdict")));
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Answer::undecided(why.clone()))).collect()
    }

    fn count(&self, system: &System, _request: &CountRequest, budget: &Budget) -> Counts {
        Session::new(system, self.0, self.1, budget).and_then(count).unwrap_or_else(Counts::none)
    }
}

fn is_temporal(goal: &Goal) -> bool {
    matches!(goal, Goal::Ltl(_) | Goal::Ctl(_))
}

/// What one run of NuSMV is asked.
#[derive(Clone, Copy)]
struct Question<'a> {
    goals: &'a [Goal],
    /// The indices of those that it is about.
    open: &'a [usize],
    /// Whether the variables on which they do not depend are left out.
    is_reduced: bool,
}

/// The findings come back in a list for each goal.
fn ask(
    session: &Session,
    question: Question,
    assumed: bool,
    method: Method,
) -> Result<(Findings, Vec<Vec<Finding>>), Undecided> {
    let (mut observed, asked) =
        observe(session.system, &question.open.iter().map(|&at| question.goals[at].clone()).collect_vec());
    if question.is_reduced {
        keep_cone(&mut observed, &asked);
    }
    let checks: Vec<Vec<Check>> = asked.iter().map(|goal| checks(goal, assumed)).collect();
    let sizes = checks.iter().map(Vec::len).collect_vec();
    let mut findings = session.run(observed, method, checks.into_iter().flatten().collect())?;
    let mut each = std::mem::take(&mut findings.checks).into_iter();
    Ok((findings, sizes.into_iter().map(|size| each.by_ref().take(size).collect()).collect()))
}

/// Fails with the reason why the goals that are left without an answer have none.
fn decide(session: &mut Session, goals: &[Goal], answers: &mut [Option<Answer>]) -> Result<(), Undecided> {
    let whole = session.budget.clone();
    if goals.iter().any(|goal| !matches!(goal, Goal::Ctl(_))) {
        let patience = whole.deadline.map_or(PATIENCE, |(_, timeout)| PATIENCE.min(timeout / 4));
        session.budget = whole.at_most(patience);
        let outcome = with_bdds(session, goals, answers);
        let ran_out = |answer: &mut Answer| matches!(answer.verdict, Err(Undecided::Limit(..)));
        let gave_up = answers.iter_mut().filter_map(|answer| answer.take_if(ran_out)).count() > 0;
        if !gave_up && !matches!(outcome, Err(Undecided::Limit(..))) {
            return outcome;
        }
        session.budget = whole.at_most(patience);
        bounded(session, goals, answers);
        session.budget = whole;
    }
    with_bdds(session, goals, answers)
}

/// Whatever goes wrong here leaves the goals to the BDDs.
fn bounded(session: &Session, goals: &[Goal], answers: &mut [Option<Answer>]) {
    let open = (0..goals.len()).filter(|&at| answers[at].is_none() && !matches!(goals[at], Goal::Ctl(_))).collect_vec();
    let question = Question { goals, open: &open, is_reduced: false };
    let findings = (!open.is_empty()).then(|| ask(session, question, true, Method::Bounded).ok()).flatten();
    for (&at, found) in open.iter().zip(findings.into_iter().flat_map(|it| it.1)) {
        let answer =
            if is_temporal(&goals[at]) { temporal(found, false, true) } else { searched(&goals[at], found, false) };
        answers[at] = answer.filter(|answer| answer.verdict.is_ok());
        answers[at].iter_mut().for_each(|answer| answer.notes.push("found by bounded search".into()));
    }
}

/// Goals that depend on different variables get a run each, on their own cone of influence.
fn with_bdds(session: &mut Session, goals: &[Goal], answers: &mut [Option<Answer>]) -> Result<(), Undecided> {
    let open = answers.iter().positions(Option::is_none).collect_vec();
    let mut outcome = Ok(());
    for group in groups(session.system, goals, &open) {
        outcome = outcome.and(decide_group(session, Question { goals, open: &group, is_reduced: true }, answers));
        // A cycle of the cone need not be one of the whole system.
        let is_open = |at: usize| {
            answers[at].as_ref().and_then(|it| it.trail.as_ref()).is_some_and(|trail| {
                !trail.loop_starts.is_empty() && confirm(session.system, &goals[at], trail).is_err()
            })
        };
        let again = group.into_iter().filter(|&at| is_open(at)).collect_vec();
        again.iter().for_each(|&at| answers[at] = None);
        outcome = outcome.and(decide_group(session, Question { goals, open: &again, is_reduced: false }, answers));
    }
    outcome
}

fn decide_group(session: &mut Session, question: Question, answers: &mut [Option<Answer>]) -> Result<(), Undecided> {
    // The cheap goals go first, in case time runs out.
    let (goals, bdds) = (question.goals, Method::Bdds(&[]));
    let cost = |at: &usize| (is_temporal(&goals[*at]), matches!(goals[*at], Goal::Ltl(_)));
    let mut open: Vec<usize> = question.open.iter().copied().sorted_by_key(cost).collect();
    while !open.is_empty() {
        let (findings, for_goals) = ask(session, Question { open: &open, ..question }, false, bdds)?;
        let (outgrown, stopped) = (findings.outgrown?, findings.stopped?);
        let is_whole = outgrown.is_none() && stopped.is_none();
        for (&at, found) in open.iter().zip(for_goals) {
            answers[at] = if is_temporal(&goals[at]) {
                temporal(found, true, is_whole)
            } else {
                searched(&goals[at], found, is_whole)
            };
        }
        let unconfirmed =
            open.iter().copied().filter(|&at| answers[at].is_none() && is_temporal(&goals[at])).collect_vec();
        if !unconfirmed.is_empty() {
            let (_, for_goals) = ask(session, Question { open: &unconfirmed, ..question }, true, bdds)?;
            unconfirmed.iter().zip(for_goals).for_each(|(&at, found)| answers[at] = temporal(found, false, true));
        }
        open.retain(|&at| answers[at].is_none());
        match (outgrown, stopped) {
            (Some(trail), _) => session.widen(&trail)?,
            (None, stopped) => return stopped.map_or(Ok(()), |trail| Err(Undecided::Beyond(trail))),
        }
    }
    Ok(())
}

/// The answer from a formula's check, if the approximation that was checked makes that verdict trustworthy.
fn temporal(mut found: Vec<Finding>, trust_true: bool, trust_false: bool) -> Option<Answer> {
    match found.pop()? {
        Ok(None) => trust_true.then(|| Answer::decided(true, None)),
        Ok(trail) => trust_false.then(|| Answer::decided(false, trail)),
        Err(why) => Some(Answer::undecided(why)),
    }
}

/// "Not found" is a verdict only if no step faults or reaches a bound, or if the condition is constantly false.
fn searched(goal: &Goal, found: Vec<Finding>, is_whole: bool) -> Option<Answer> {
    let sought = goal.sought();
    let search = |(at, finding): (usize, Finding)| match finding {
        Ok(None) => (is_whole || sought.get(at) == Some(&Expr::FALSE)).then_some(Ok(None)),
        _ => Some(finding.map(|trail| trail.map(|trail| Trail { loop_starts: Vec::new(), ..trail }))),
    };
    Some(Answer::from_searches(goal, found.into_iter().enumerate().map(search).collect::<Option<_>>()?))
}

/// NuSMV counts only the transitions of endless runs, so ended states get an idle step. It cannot count the states
/// of a kind, so another run gives each of them one more step and counts again.
fn count(mut session: Session) -> Result<Counts, Undecided> {
    const COMMANDS: [&str; 2] = ["print_reachable_states", "print_fair_transitions"];
    let system = session.system;
    let idling = |extra: Option<&Expr>| {
        let mut extended = system.clone();
        for (name, guard) in [("idle", &Expr::Ended)].into_iter().chain(extra.map(|guard| ("tally", guard))) {
            let action = Action::new(name, system.origin, Vec::new(), guard.clone(), Vec::new());
            extended.add_action(Action { role: Role::Idle, instances: vec![Vec::new()], ..action });
        }
        extended
    };
    let ends = [system.is_deadlock(), system.is_final()];
    let findings = loop {
        let checks = ends.iter().map(|end| Check::Never(vec![Sought::State(end.clone())])).collect();
        let findings = session.run(idling(None), Method::Bdds(&COMMANDS), checks)?;
        match findings.outgrown.clone()? {
            Some(trail) => session.widen(&trail)?,
            None => break findings,
        }
    };
    let unread = || Undecided::Failed(format!("`{PROGRAM}` printed no count; `--keep DIR` saves its files and output"));
    if let Some(trail) = findings.stopped? {
        return Err(Undecided::Beyond(trail));
    }
    let printed = output::states(&findings.text).ok_or_else(unread)?;
    let mut counts = Counts { states: printed.parse().ok(), ..Counts::default() };
    if counts.states.is_none() {
        return Err(Undecided::Limit(
            Resource::Digits,
            format!(
                "{PROGRAM} found about {printed} states, and prints no more digits; `--engine symbolic` counts exactly"
            ),
        ));
    }
    let steps = |text: &str| Ok::<_, Undecided>(output::transitions(text).ok_or_else(unread)?.parse::<u64>().ok());
    let with_idling = steps(&findings.text)?;
    for ((end, found), count) in ends.iter().zip(findings.checks).zip([&mut counts.deadlocks, &mut counts.finals]) {
        *count = match (found?, with_idling) {
            (None, _) => Some(0),
            (Some(_), None) => None,
            (Some(_), Some(without)) => {
                let again = session.run(idling(Some(end)), Method::Bdds(&COMMANDS), Vec::new())?;
                again.stopped?;
                steps(&again.text)?.and_then(|with| with.checked_sub(without))
            }
        };
    }
    counts.transitions = with_idling.and_then(|steps| steps.checked_sub(counts.deadlocks? + counts.finals?));
    Ok(counts)
}
