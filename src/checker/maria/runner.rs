//! Runs MARIA on a net, once for each thing that it finds and once for each formula.

use itertools::Itertools;

use super::identifiers::{EXCEEDS, FAULTS, FINDS};
use super::net::{Job, Net, Watch};
use super::output::{self, Path, Report, SENTINEL};
use crate::answer::{Answer, Budget, CountRequest, Counts, Engine, Listener, Trail, Undecided};
use crate::checker::process::Workspace;
use crate::checker::search::{self, AtStop, Explorer, Found, Sought};
use crate::checker::{Form, Provenance};
use crate::ir::{Formula, Goal, Strength, System};
use crate::kinds::EngineKind;
use crate::replay::confirm;

const NET: &str = "net.pn";
const TRANSLATOR: &str = "./translate";
const TRANSLATOR_SCRIPT: &str = "#!/bin/sh
# MARIA starts this in a session of its own, which stopping MARIA would not end.
(while kill -0 $PPID; do sleep 1; done; kill 0) <&- >&- 2>&- &
lbt > automaton
status=$?
kill $!
# MARIA reads only once this has ended, so a large automaton would block in the pipe.
cat automaton &
exit $status
";

/// The arguments of a breadth-first search for a halted state. Options act in order, so the switches come first.
pub fn search_arguments(switches: &[String], file: &str) -> Vec<String> {
    let rest = ["-L", file, "-e", "breadth", "-e", SENTINEL, "-e", "exit"].map(String::from);
    ["-w".to_owned()].into_iter().chain(switches.iter().map(|switch| format!("-D{switch}"))).chain(rest).collect()
}

pub fn formula_arguments(formula: &str, file: &str, translator: &str) -> Vec<String> {
    ["-w", "-DLTL", "-p", translator, "-m", file, "-e", formula, "-e", SENTINEL, "-e", "exit"].map(String::from).into()
}

pub struct MariaEngine<'a>(pub Provenance<'a>, pub Form);

impl<'a> MariaEngine<'a> {
    /// The structured form is exact only if no step faults or reaches a bound.
    fn runner(&self, original: &'a System, budget: &'a Budget) -> Runner<'a> {
        let runner = Runner { provenance: self.0, form: self.1, original, budget };
        let stops = || runner.run(&runner.load(Job::new(original, &[], &[]))?.1, &search_arguments(&[], NET));
        let is_exact = self.1 == Form::Lowered || !stops().is_ok_and(|report| !report.paths.is_empty());
        if is_exact { runner } else { Runner { form: Form::Lowered, ..runner } }
    }
}

impl Engine for MariaEngine<'_> {
    fn kind(&self) -> EngineKind {
        EngineKind::Maria
    }

    fn decide(&self, system: &System, goals: &[Goal], budget: &Budget) -> Vec<Answer> {
        self.decide_incrementally(system, goals, budget, &|_, _| {})
    }

    fn decide_incrementally(
        &self,
        system: &System,
        goals: &[Goal],
        budget: &Budget,
        listener: Listener,
    ) -> Vec<Answer> {
        search::decide(&self.runner(system, budget), "MARIA", system, goals, listener)
    }

    fn count(&self, system: &System, _: &CountRequest, budget: &Budget) -> Counts {
        let runner = self.runner(system, budget);
        let count = || {
            let report = runner.run(&runner.load(Job::new(system, &[], &[]))?.1, &search_arguments(&[], NET))?;
            let (states, transitions) = report.states_and_arcs.unzip();
            match report.paths.first() {
                Some(path) => Err(Undecided::Beyond(runner.trail(path)?)),
                None => Ok(Counts { states, transitions, ..Counts::default() }),
            }
        };
        count().unwrap_or_else(Counts::none)
    }
}

struct Runner<'a> {
    provenance: Provenance<'a>,
    form: Form,
    original: &'a System,
    budget: &'a Budget,
}

impl Runner<'_> {
    fn load(&self, job: Job) -> Result<(Net, Workspace<'_>), Undecided> {
        let net = Net::new(self.original, self.provenance, job, self.form).map_err(Undecided::Unsupported)?;
        let workspace = Workspace::new("maria", self.budget)?;
        workspace.write(NET, &net.to_string())?;
        if !job.formulas.is_empty() {
            workspace.write(TRANSLATOR, TRANSLATOR_SCRIPT)?;
            crate::checker::platform::make_executable(&workspace.path(TRANSLATOR))
                .map_err(|error| Undecided::Failed(format!("cannot prepare `lbt`: {error}")))?;
        }
        Ok((net, workspace))
    }

    fn run(&self, workspace: &Workspace, arguments: &[String]) -> Result<Report, Undecided> {
        (self.budget.progress)("MARIA: searching");
        let finished = workspace.run("maria", arguments)?;
        match output::read(&finished.text) {
            Report { complaint: Some(line), .. } => Err(Undecided::Failed(format!(
                "`maria` printed `{}`; `--keep DIR` saves its files and output",
                &line[..line.floor_char_boundary(200)]
            ))),
            report @ Report { reached_sentinel: true, states_and_arcs: Some(_), .. } => Ok(report),
            _ => Err(finished.failure("maria")),
        }
    }

    fn trail(&self, path: &Path) -> Result<Trail, Undecided> {
        path.trail(self.original)
            .map_err(|name| Undecided::Failed(format!("`maria` fired `{name}`, which we do not know")))
    }

    /// A run that violates one of the net's formulas.
    fn counter_example(&self, workspace: &Workspace, formula: &str) -> Found {
        match self.run(workspace, &formula_arguments(formula, NET, TRANSLATOR))? {
            Report { holds: true, paths, .. } if paths.is_empty() => Ok(None),
            Report { holds: false, paths, .. } if paths.len() == 1 => self.trail(&paths[0]).map(Some),
            _ => Err(Undecided::Failed("`maria` gave no verdict on a formula".into())),
        }
    }

    /// With its own sets for strong fairness, MARIA may print an unfair loop. It is then asked again, with premises for them.
    fn made_fair(&self, system: &System, claim: &Formula, trail: Trail) -> Trail {
        let is_strong = system.fairness.iter().any(|it| it.strength == Strength::Strong);
        if !is_strong || confirm(system, &Goal::Ltl(claim.clone()), &trail).is_ok() {
            return trail;
        }
        let job = Job { only_premises: true, ..Job::new(system, &[], std::slice::from_ref(claim)) };
        let again = self.load(job).and_then(|(net, workspace)| self.counter_example(&workspace, &net.formulas[0]));
        again.ok().flatten().unwrap_or(trail)
    }
}

impl Explorer for Runner<'_> {
    fn find(&self, system: &System, sought: &[Sought]) -> Result<Vec<Found>, Undecided> {
        // A path does not say which `reject` has ended it.
        if self.form == Form::Structured && sought.len() > 1 {
            return sought.chunks(1).map(|it| self.find(system, it)).flatten_ok().collect();
        }
        let watch = |(at, sought): (usize, &Sought)| Watch {
            name: at.to_string(),
            comment: String::new(),
            sought: sought.clone(),
        };
        let (_, workspace) = self.load(Job::new(system, &sought.iter().enumerate().map(watch).collect_vec(), &[]))?;
        let (fault, bound) = (sought.len(), sought.len() + 1);
        let number = |at: usize| if sought[at] == Sought::Fault { fault } else { at };
        let mut trails: Vec<Option<Trail>> = vec![None; sought.len() + 2];
        let mut unfinished = None;
        while (0..sought.len()).any(|at| trails[number(at)].is_none()) {
            let mut switches =
                (0..fault).filter(|&at| trails[at].is_none()).map(|at| format!("FIND_{at}")).collect_vec();
            switches.extend(trails[fault].is_some().then(|| "IGNORE_FAULTS".into()));
            switches.extend(trails[bound].is_some().then(|| "IGNORE_BOUNDS".into()));
            let report = match self.run(&workspace, &search_arguments(&switches, NET)) {
                Err(limit @ Undecided::Limit(..)) => {
                    unfinished = Some(limit);
                    break;
                }
                other => other?,
            };
            let Some(path) = report.paths.first() else { break };
            let found = match path.last_transition() {
                name if name.ends_with(FAULTS) => Some(fault),
                name if name.ends_with(EXCEEDS) => Some(bound),
                _ if self.form == Form::Structured => Some(0),
                name => name.strip_prefix(FINDS).and_then(|at| at.parse().ok()),
            };
            let slot = found.and_then(|at| trails.get_mut(at)).filter(|slot| slot.is_none());
            *slot.ok_or_else(|| Undecided::Failed("a path of `maria` leads to nothing that was sought".into()))? =
                Some(self.trail(path)?);
        }
        let stop = trails[fault..].iter().flatten().min_by_key(|trail| trail.moves.len());
        let otherwise = stop.cloned().map(Undecided::Beyond).or(unfinished).map_or(Ok(None), Err);
        Ok((0..sought.len())
            .map(|at| trails[number(at)].clone().map_or(otherwise.clone(), |it| Ok(Some(it))))
            .collect())
    }

    fn runs(
        &self,
        system: &System,
        formulas: &[Formula],
        at_stop: AtStop,
        found: &mut dyn FnMut(Found),
    ) -> Result<(), Undecided> {
        // lbt crashes on a long conjunction, so each part is a claim of its own.
        let parts = |formula: &Formula| match !formula.clone() {
            Formula::And(parts) => parts.to_vec(),
            claim => vec![claim],
        };
        let claims = formulas.iter().map(parts).collect_vec();
        let (net, workspace) = self.load(Job::new(system, &[], &claims.concat()))?;
        if at_stop == AtStop::Report
            && net.can_stop
            && let Some(path) = self.run(&workspace, &search_arguments(&[], NET))?.paths.first()
        {
            return Err(Undecided::Beyond(self.trail(path)?));
        }
        let mut texts = net.formulas.iter();
        for parts in &claims {
            let texts = texts.by_ref().take(parts.len()).collect_vec();
            let run = |(part, text): (&Formula, &String)| {
                Ok(self.counter_example(&workspace, text)?.map(|trail| self.made_fair(system, part, trail)))
            };
            found(parts.iter().zip(texts).map(run).find(|run| !matches!(run, Ok(None))).unwrap_or(Ok(None)));
        }
        Ok(())
    }
}
