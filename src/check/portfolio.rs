//! Which engine is asked what, for `auto`, `all` and a named engine.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::decision::Decision;
use super::{Options, race, swarm};
use crate::answer::{Budget, Engine};
use crate::checker::{CHECKERS, Checker, Form};
use crate::engine::{Builtin, Combined, Symbolic};
use crate::ir::Goal;
use crate::kinds::EngineKind;
use crate::loaded::LoadedModel;
use crate::source::{Diagnostic, Fallible};

/// The most states of a search that only shortens a run or leads to a warning.
const QUICK_SEARCH_STATES: usize = 500_000;

#[derive(Clone, Copy)]
pub enum Choice {
    Auto,
    All,
    Builtin,
    Symbolic,
    Named(&'static dyn Checker),
    /// The first seed, and the one after the last.
    Swarm(u64, u64),
}

/// The engines of one check, with their common budget.
pub struct Portfolio<'a> {
    pub model: &'a Arc<LoadedModel>,
    pub choice: Choice,
    pub builtin: Builtin,
    pub budget: Budget,
    pub warnings: Vec<Diagnostic>,
    /// Under `auto`: whether the built-in engine has shown that it can search the whole model.
    builtin_can_finish: bool,
}

/// What [`Options::engine`] can be.
pub fn engines() -> impl Iterator<Item = &'static str> {
    EngineKind::VALUES.iter().map(|engine| engine.name())
}

pub fn installed() -> impl Iterator<Item = &'static dyn Checker> {
    CHECKERS.iter().copied().filter(|checker| checker.is_installed())
}

impl Choice {
    fn named(name: &str) -> Fallible<Self> {
        let kind: EngineKind = name.parse().map_err(|_| Diagnostic::unknown("engine", name, engines()))?;
        match (kind, CHECKERS.iter().find(|checker| checker.kind() == kind)) {
            (_, Some(&checker)) if checker.is_installed() => Ok(Self::Named(checker)),
            (_, Some(checker)) => {
                let missing = checker.locate().err().unwrap_or_default();
                let help = format!("install it with `{}`, or use `--engine builtin`", checker.install_command());
                Err(Diagnostic::error("missing-checker", format!("cannot use {name}: {missing}")).help(help))
            }
            (EngineKind::Auto, None) => Ok(Self::Auto),
            (EngineKind::All, None) => Ok(Self::All),
            (EngineKind::Symbolic, None) => Ok(Self::Symbolic),
            (_, None) => Ok(Self::Builtin),
        }
    }
}

impl<'a> Portfolio<'a> {
    pub fn new(model: &'a Arc<LoadedModel>, options: &Options) -> Fallible<Self> {
        if let Some(folder) = &options.keep {
            std::fs::create_dir_all(folder).map_err(|error| {
                Diagnostic::error("unwritable", format!("cannot make the folder `{}`: {error}", folder.display()))
            })?;
        }
        let choice = match &options.swarm {
            Some(seeds) => Choice::Swarm(seeds.start, seeds.end),
            None => Choice::named(&options.engine)?,
        };
        Ok(Self {
            model,
            choice,
            builtin: options.builtin(),
            budget: options.budget(),
            warnings: Vec::new(),
            builtin_can_finish: false,
        })
    }

    pub fn engine(&self, checker: &dyn Checker) -> Box<dyn Engine + 'a> {
        checker.engine(self.model.provenance(), Form::Lowered)
    }

    pub fn symbolic(&self) -> Symbolic {
        Symbolic::new(self.builtin.tuning.threads)
    }

    /// Of our own engines, the one that goes with the choice.
    pub fn own(&self) -> Box<dyn Engine> {
        match self.choice {
            Choice::Auto => Box::new(Combined(self.builtin)),
            Choice::Symbolic => Box::new(self.symbolic()),
            _ => Box::new(self.builtin),
        }
    }

    /// Under `all`, the engines after the built-in one.
    pub fn others(&self) -> Vec<Box<dyn Engine + 'a>> {
        [Box::new(self.symbolic()) as _].into_iter().chain(installed().map(|checker| self.engine(checker))).collect()
    }

    pub fn decide(&mut self, goals: &[Goal]) -> Vec<Decision> {
        match self.choice {
            Choice::Auto => {
                let outcome = race::run(self.model, &*self.own(), &installed().collect_vec(), goals, &self.budget);
                self.warnings.extend(outcome.warnings);
                self.builtin_can_finish = outcome.builtin_can_finish;
                outcome.decisions
            }
            Choice::All => self.decide_on_all(goals),
            Choice::Builtin => self.ask_builtin(goals, &self.budget),
            Choice::Symbolic => self.ask(&self.symbolic(), goals, &self.budget),
            Choice::Swarm(first, end) => {
                swarm::decide(&self.model.system, goals, first..end, self.builtin.tuning.threads, &self.budget)
            }
            Choice::Named(checker) => self.ask(&*self.engine(checker), goals, &self.budget),
        }
    }

    /// Asks the built-in engine on a small budget, for what is not worth starting a checker or a long search.
    pub fn quick_search(&self, goals: &[Goal]) -> Vec<Decision> {
        self.ask_builtin(goals, &Budget { states: QUICK_SEARCH_STATES, ..self.budget.clone() })
    }

    /// For what leads to a warning at most: the chosen engine gets only what a quick search leaves open.
    pub fn decide_for_warnings(&mut self, goals: &[Goal]) -> Vec<Decision> {
        let mut decisions = self.quick_search(goals);
        let open = decisions.iter().positions(|decision| decision.gave_up().is_some()).collect_vec();
        let open_goals = open.iter().map(|&at| goals[at].clone()).collect_vec();
        let late = match self.choice {
            // The verdicts are in, so `auto` starts no checker again, and no search that might never end.
            Choice::Auto if self.builtin_can_finish => self.ask_builtin(&open_goals, &self.budget),
            Choice::Auto | Choice::Swarm(..) => Vec::new(),
            _ => self.decide(&open_goals),
        };
        open.into_iter().zip(late).for_each(|(at, decision)| decisions[at] = decision);
        decisions
    }

    fn ask_builtin(&self, goals: &[Goal], budget: &Budget) -> Vec<Decision> {
        let decisions = self.ask(&self.builtin, goals, budget).into_iter();
        decisions.map(|decision| Decision { is_shortened: true, ..decision }).collect()
    }

    fn ask(&self, engine: &dyn Engine, goals: &[Goal], budget: &Budget) -> Vec<Decision> {
        let (system, name) = (&self.model.system, engine.kind().name());
        let answers = if goals.is_empty() { Vec::new() } else { engine.decide(system, goals, budget) };
        goals
            .iter()
            .zip(answers)
            .map(|(goal, answer)| Decision::of(system, goal, name, answer.within(system, budget)))
            .collect()
    }

    /// An equal share of the time that is left.
    pub fn share(&self, of: u32) -> Budget {
        let now = Instant::now();
        let deadline =
            self.budget.deadline.map(|(end, timeout)| (now + end.saturating_duration_since(now) / of, timeout));
        Budget { deadline, ..self.budget.clone() }
    }

    fn decide_on_all(&self, goals: &[Goal]) -> Vec<Decision> {
        let others = self.others();
        let mut by_engine = vec![self.ask(&self.builtin, goals, &self.share(others.len() as u32 + 1))];
        for (at, engine) in others.iter().enumerate() {
            by_engine.push(self.ask(&**engine, goals, &self.share((others.len() - at) as u32)));
        }
        let kinds = [EngineKind::Builtin].into_iter().chain(others.iter().map(|engine| engine.kind()));
        let for_goal = |at: usize| kinds.clone().zip(by_engine.iter().map(|decisions| &decisions[at])).collect_vec();
        (0..goals.len()).map(|at| reconcile(&for_goal(at))).collect()
    }
}

/// One decision from those of every engine, the built-in one first.
fn reconcile(by_engine: &[(EngineKind, &Decision)]) -> Decision {
    let (engine, decisions) = (EngineKind::All.name(), by_engine.iter().map(|it| it.1));
    let with = |holds: bool| decisions.clone().find(|decision| decision.verdict == Ok(holds));
    let failure = decisions.clone().find(|decision| decision.has_failed());
    let chosen = match (with(true), with(false)) {
        (Some(holds), Some(violated)) => return Decision::disagreement(engine, holds, violated),
        (holds, violated) => failure.or(holds).or(violated).unwrap_or(by_engine[0].1),
    };
    let kinds =
        |decided: bool| by_engine.iter().filter(|it| it.1.verdict.is_ok() == decided).map(|it| it.0).collect_vec();
    let (decided_by, undecided) = (kinds(true), kinds(false));
    let mut notes = chosen.notes.clone();
    notes.extend((!decided_by.is_empty()).then(|| format!("decided alike by {}", decided_by.iter().join(", "))));
    notes.extend((!undecided.is_empty()).then(|| format!("not decided by {}", undecided.iter().join(", "))));
    Decision { engine, decided_by, is_shortened: true, notes, ..chosen.clone() }
}
