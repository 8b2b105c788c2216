//! An engine's answer after the reference interpreter has replayed its trail.

use crate::answer::{Answer, Explanation, Undecided, When};
use crate::ir::{Goal, System};
use crate::kinds::{EngineKind, Method};
use crate::replay::{Run, confirm, confirm_stop, shorten};

#[derive(Clone, Debug)]
pub struct Decision {
    /// The name that messages and reports give.
    pub engine: &'static str,
    /// Under `all`, the engines that gave the verdict.
    pub decided_by: Vec<EngineKind>,
    /// Whether the built-in engine has had the chance to find a shorter run, and the reasons for a CTL verdict.
    pub is_shortened: bool,
    pub verdict: Result<bool, Undecided>,
    /// The counter-example, the witness, or the run to a fault or a bound.
    pub run: Option<Run>,
    /// As in [`Answer`].
    pub explanation: Vec<Explanation>,
    pub missed: Vec<usize>,
    pub notes: Vec<String>,
    pub method: Option<Method>,
}

impl Decision {
    /// A verdict that rests on a run stands only if that run replays.
    pub fn of(system: &System, goal: &Goal, engine: &'static str, answer: Answer) -> Self {
        let Answer { verdict, trail, explanation, missed, notes, method } = answer;
        // Our engines answer together under the name of the first.
        let is_symbolic = engine == EngineKind::Builtin.name() && method.is_some_and(|it| it != Method::ReducedSearch);
        let engine = if is_symbolic { EngineKind::Symbolic.name() } else { engine };
        let replayed = match (&verdict, &trail, goal) {
            (Err(Undecided::Beyond(trail)), ..) => Some(confirm_stop(system, trail)),
            (Err(_), ..) | (_, _, Goal::Cover(_)) | (_, None, Goal::Ctl(_)) => None,
            (Ok(_), Some(trail), Goal::Ctl(_)) => Some(confirm(system, goal, trail)),
            (Ok(holds), ..) if *holds != matches!(goal, Goal::Reachable(_)) => None,
            (Ok(_), Some(trail), _) => Some(confirm(system, goal, trail)),
            (Ok(_), None, _) => return Self::failed(engine, format!("{engine} claims a run, but gave none")),
        };
        match replayed.transpose() {
            Ok(run) => Self {
                engine,
                decided_by: Vec::new(),
                is_shortened: false,
                verdict,
                run,
                explanation,
                missed,
                notes,
                method,
            },
            Err(rejection) => Self::failed(engine, format!("the trail from {engine} does not replay: {rejection}")),
        }
    }

    pub fn undecided(engine: &'static str, why: Undecided) -> Self {
        Self {
            engine,
            decided_by: Vec::new(),
            is_shortened: false,
            verdict: Err(why),
            run: None,
            explanation: Vec::new(),
            missed: Vec::new(),
            notes: Vec::new(),
            method: None,
        }
    }

    pub fn failed(engine: &'static str, message: String) -> Self {
        Self::undecided(engine, Undecided::Failed(message))
    }

    pub fn disagreement(engine: &'static str, holds: &Self, violated: &Self) -> Self {
        let (yes, no) = (holds.engine, violated.engine);
        Self::failed(engine, format!("the engines disagree: it holds for {yes}, and is violated for {no}"))
    }

    /// Compares it with the built-in engine's `own`, and takes the shorter run and the reasons for a CTL verdict.
    pub fn improve_with(&mut self, own: Self, system: &System, goal: &Goal) {
        let length = |decision: &Decision| decision.run.as_ref().map_or(usize::MAX, |run| run.steps.len());
        let is_ctl = matches!(goal, Goal::Ctl(_));
        match (own.verdict.clone(), self.verdict.clone()) {
            (Ok(true), Ok(false)) => *self = Self::disagreement(self.engine, &own, self),
            (Ok(false), Ok(true)) => *self = Self::disagreement(self.engine, self, &own),
            (Ok(holds), _) if length(&own) <= length(self) || (is_ctl && (holds || own.run.is_some())) => {
                (self.run, self.explanation) = (own.run, own.explanation);
            }
            // Our own engines shorten and explain their runs themselves.
            _ if self.method.is_some() => {}
            _ if is_ctl => {
                let engine = self.engine;
                let text = format!("the steps were replayed; what follows from here is {engine}'s claim");
                self.explanation = vec![Explanation { when: When::Overall, text }];
            }
            _ => self.run = self.run.take().map(|run| shorten(system, goal, run)),
        }
    }

    pub fn method(&self) -> Option<Method> {
        let usual = |kind| if kind == EngineKind::NuSmv { Method::DecisionDiagrams } else { Method::ExplicitSearch };
        let engine = self.decided_by.first().copied().or(self.engine.parse().ok());
        self.method.or(engine.map(usual)).filter(|_| self.verdict.is_ok())
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Err(Undecided::Failed(_)))
    }

    /// Why the engine gave up, if another might do better. None can see past a fault or a bound.
    pub fn gave_up(&self) -> Option<&str> {
        match &self.verdict {
            Err(Undecided::Limit(_, why) | Undecided::Unsupported(why) | Undecided::Failed(why)) => Some(why),
            _ => None,
        }
    }
}
