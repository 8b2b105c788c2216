//! Replays a trail and confirms that it shows what it is claimed to show.

use itertools::Itertools;

use super::lasso::Lasso;
use super::{End, Run, Step};
use crate::answer::Trail;
use crate::ir::{Attempt, Defect, Expr, Formula, Goal, Interpreter, Move, Outcome, Role, Stop, Strength, System};
use crate::passes::obligations::obligations;

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("step {} ({}) is not possible there", .0 + 1, .1)]
    Impossible(usize, String),
    /// The steps are possible, and this is the run, but it does not show what it should.
    #[error("the run does not show what it is claimed to show")]
    Inconclusive(Box<Run>),
    #[error(transparent)]
    Defect(#[from] Defect),
}

/// The steps of a trail, up to a fault or a bound if it meets one. Nothing is confirmed about a property.
pub fn follow(system: &System, trail: &Trail) -> Result<Run, Rejection> {
    let interpreter = Interpreter(system);
    let mut run = Run { initial: system.initial_state(), steps: Vec::new(), end: End::Open };
    for (index, claimed) in trail.moves.iter().enumerate() {
        let Some(action) = system.actions.get(claimed.action.index()) else {
            if !interpreter.holds(&Expr::Ended, run.last_state(), None)? {
                return Err(Rejection::Impossible(index, "the end of the run".into()));
            }
            run.end = End::Idles;
            continue;
        };
        let call =
            Move { action: claimed.action, args: claimed.args.iter().copied().take(action.params.len()).collect() };
        let possible = run.end == End::Open && action.instances.binary_search(&call.args).is_ok();
        match possible.then(|| interpreter.attempt(run.last_state(), &call)).transpose()? {
            Some(attempt) if attempt.is_enabled() => run.push(call, attempt),
            _ => return Err(Rejection::Impossible(index, system.show_move(&call))),
        }
        if matches!(run.end, End::Stopped(..)) {
            break;
        }
    }
    Ok(run)
}

/// The shortest part of the trail that violates the goal or, for `reachable`, is its witness. For CTL only the
/// path is confirmed.
pub fn confirm(system: &System, goal: &Goal, trail: &Trail) -> Result<Run, Rejection> {
    let mut replay = Replay { interpreter: Interpreter(system), run: follow(system, trail)? };
    let confirmed = match goal {
        Goal::Invariant(_) | Goal::Reachable(_) | Goal::Cover(_) => replay.cut_where(&Expr::any(goal.sought()))?,
        Goal::NoFault => {
            replay.end_with(|attempt| matches!(attempt.outcome, Outcome::Stopped(_, Stop::Fault(..))), None)?
        }
        Goal::NeverFlagged(flag) => replay.end_with(|attempt| attempt.raises(*flag), Some(End::Flagged))?,
        Goal::Ltl(formula) => replay.violates(formula, &trail.loop_starts)?,
        Goal::Ctl(_) => replay.close_any(&trail.loop_starts),
    };
    if confirmed { Ok(replay.run) } else { Err(Rejection::Inconclusive(Box::new(replay.run))) }
}

/// The trail up to a step that faults or reaches a bound.
pub fn confirm_stop(system: &System, trail: &Trail) -> Result<Run, Rejection> {
    let mut replay = Replay { interpreter: Interpreter(system), run: follow(system, trail)? };
    let confirmed = replay.end_with(|attempt| matches!(attempt.outcome, Outcome::Stopped(..)), None)?;
    if confirmed { Ok(replay.run) } else { Err(Rejection::Inconclusive(Box::new(replay.run))) }
}

impl Run {
    pub fn push(&mut self, call: Move, attempt: Attempt) {
        if let Outcome::Stopped(origin, stop) = attempt.outcome {
            self.end = End::Stopped(origin, stop);
        }
        self.steps.push(Step { call, log: attempt.log, after: attempt.state });
    }

    pub fn cut(&mut self, steps: usize) {
        self.steps.truncate(steps);
        self.end = End::Open;
    }

    /// How many steps ran to their end.
    pub fn completed(&self) -> usize {
        self.steps.len() - usize::from(matches!(self.end, End::Stopped(..)))
    }

    /// Writes the same endless run with the shortest cycle, started as early as can be.
    fn loop_from(&mut self, mut start: usize) {
        let same =
            |run: &Self, a: usize, b: usize| run.steps[a].call == run.steps[b].call && run.before(a) == run.before(b);
        let length = self.steps.len() - start;
        let repeats = |&period: &usize| {
            length.is_multiple_of(period) && (start + period..start + length).all(|at| same(self, at, at - period))
        };
        self.steps.truncate(start + (1..length).find(repeats).unwrap_or(length));
        while start > 0 && same(self, start - 1, self.steps.len() - 1) {
            self.steps.pop();
            start -= 1;
        }
        self.end = End::Loops(start);
    }
}

struct Replay<'a> {
    interpreter: Interpreter<'a>,
    run: Run,
}

impl Replay<'_> {
    /// Position 0 is the initial state, `n` the state after step `n`, and the one after the last step is idling.
    fn holds(&self, condition: &Expr, position: usize) -> Result<bool, Defect> {
        let last = position.checked_sub(1).and_then(|step| self.run.steps.get(step));
        let state = self.run.before(position.min(self.run.steps.len()));
        self.interpreter.holds(condition, state, last.map(|step| (&step.call, &step.log[..])))
    }

    fn may_idle(&self) -> Result<bool, Defect> {
        Ok(!matches!(self.run.end, End::Stopped(..)) && self.holds(&Expr::Ended, self.run.steps.len())?)
    }

    fn cut_where(&mut self, condition: &Expr) -> Result<bool, Defect> {
        // Before an ordinary step the run has not ended, and finding that out anew would take a look at every instance.
        let going_on = condition.replace(&mut |part| (*part == Expr::Ended).then_some(Expr::FALSE));
        for position in 0..=self.run.completed() {
            let goes_on = self
                .run
                .steps
                .get(position)
                .is_some_and(|it| self.interpreter.0[it.call.action].role == Role::Ordinary);
            if self.holds(if goes_on { &going_on } else { condition }, position)? {
                self.run.cut(position);
                return Ok(true);
            }
        }
        let while_idling = self.may_idle()? && self.holds(condition, self.run.steps.len() + 1)?;
        if while_idling {
            self.run.end = End::Idles;
        }
        Ok(while_idling)
    }

    /// Ends the run with a step that is `wanted`, tried in the last state that a step completed. The trail's own last
    /// step is tried first; a checker may also stop just before that step.
    fn end_with(&mut self, wanted: impl Fn(&Attempt) -> bool, end: Option<End>) -> Result<bool, Defect> {
        let (completed, interpreter) = (self.run.completed(), self.interpreter);
        let own = self.run.steps.get(completed).map(|step| step.call.clone());
        for call in own.into_iter().chain(interpreter.moves()) {
            if !interpreter.guard_holds(self.run.before(completed), &call)? {
                continue;
            }
            let attempt = interpreter.attempt(self.run.before(completed), &call)?;
            if wanted(&attempt) {
                self.run.cut(completed);
                self.run.push(call, attempt);
                self.run.end = end.unwrap_or(self.run.end.clone());
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn closes_at(&self, start: usize) -> bool {
        self.run.end == End::Open && start < self.run.steps.len() && self.run.before(start) == self.run.last_state()
    }

    fn close_any(&mut self, starts: &[usize]) -> bool {
        let start = starts.iter().copied().find(|&start| self.closes_at(start));
        start.into_iter().for_each(|start| self.run.end = End::Loops(start));
        start.is_some() || starts.is_empty() || self.run.end != End::Open
    }

    fn violates(&mut self, formula: &Formula, starts: &[usize]) -> Result<bool, Defect> {
        let violation = !formula.clone();
        if let Some(steps) = self.shortest_decisive_prefix(&violation)? {
            self.run.cut(steps);
            return Ok(true);
        }
        let steps = self.run.steps.len();
        let on_lasso = |length, back_to| {
            Lasso { length, back_to, atom_holds: &|atom, at| self.holds(atom, at) }.satisfies(&violation)
        };
        if self.may_idle()? && on_lasso(steps + 2, steps + 1)? {
            self.run.end = End::Idles;
            return Ok(true);
        }
        for &start in starts.iter().filter(|&&start| self.closes_at(start)) {
            if on_lasso(steps + 1, start + 1)? && self.is_fair(start)? {
                self.run.loop_from(start);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The fewest steps after which `violation` holds whatever follows. Fairness plays no part, since
    /// every finite run has a fair continuation.
    fn shortest_decisive_prefix(&self, violation: &Formula) -> Result<Option<usize>, Defect> {
        let decides = |steps: usize| {
            let atom_holds =
                |atom: &Expr, at: usize| if at > steps { Ok(*atom == Expr::TRUE) } else { self.holds(atom, at) };
            Lasso { length: steps + 2, back_to: steps + 1, atom_holds: &atom_holds }.satisfies(violation)
        };
        let (mut low, mut high) = (0, self.run.completed());
        if !decides(high)? {
            return Ok(None);
        }
        while low < high {
            let middle = low.midpoint(high);
            if decides(middle)? { high = middle } else { low = middle + 1 }
        }
        Ok(Some(high))
    }

    fn is_fair(&self, start: usize) -> Result<bool, Defect> {
        let cycle = &self.run.steps[start..];
        for obligation in obligations(self.interpreter.0) {
            if cycle.iter().any(|step| obligation.moves.contains(&step.call)) {
                continue;
            }
            let mut enabled_in = 0;
            for step in cycle {
                let enabled: Vec<bool> =
                    obligation.moves.iter().map(|call| self.interpreter.is_enabled(&step.after, call)).try_collect()?;
                enabled_in += usize::from(enabled.contains(&true));
            }
            if enabled_in == cycle.len() || (enabled_in > 0 && obligation.strength == Strength::Strong) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
