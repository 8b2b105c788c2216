//! Generates, compiles and runs `pan`, and raises its limits until a search is complete.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::claim::ClaimAutomaton;
use super::pan::{self, Ending, Report};
use super::promela::{Claim, Job, PromelaFile, Watched};
use super::trail::{self, Replay};
use crate::answer::{Budget, Counts, Resource, Trail, Undecided};
use crate::checker::fingerprint::fingerprint;
use crate::checker::names::{comment, step_names};
use crate::checker::process::{Finished, Workspace};
use crate::checker::search::{AtStop, Explorer, Found, Sought};
use crate::checker::{Form, Provenance};
use crate::ir::{Formula, System};
use crate::passes::buchi::TooLarge;
use crate::passes::obligations::obligations;

pub const MODEL: &str = "model.pml";
/// Claims in one `pan`. SPIN allows 255 process types.
const CLAIMS_AT_ONCE: usize = 64;
const FIRST_DEPTH: u64 = 50_000;
/// A breadth-first search keeps no stack, so its depth costs nothing.
const ANY_DEPTH: &str = "-m2000000000";

pub struct Runner<'a> {
    pub provenance: Provenance<'a>,
    pub form: Form,
    /// As it was loaded, for the header and the fingerprint.
    pub original: &'a System,
    pub budget: &'a Budget,
}

/// A compiled verifier.
pub struct Pan<'a> {
    workspace: Workspace<'a>,
    budget: &'a Budget,
    defines: Vec<String>,
    steps: Vec<String>,
    /// 1 if the first step only sets the model up.
    extra_steps: u64,
    /// The size of the stack, or 0 for a breadth-first search.
    depth: u64,
    /// Optimising takes several times as long as most searches. It pays once a search has taken this long.
    optimise_after: Option<Duration>,
}

impl<'a> Pan<'a> {
    fn build(model: &PromelaFile, steps: Vec<String>, has_claims: bool, budget: &'a Budget) -> Result<Self, Undecided> {
        let (workspace, started) = (Workspace::new("spin", budget)?, Instant::now());
        (budget.progress)("SPIN: generating and compiling the verifier");
        workspace.write(MODEL, &model.to_string())?;
        // Without `-o2`, a variable that nothing reads would leave the state.
        let generated = workspace.run("spin", &["-o2", "-a", MODEL])?;
        if !generated.status.success() || !workspace.path("pan.c").exists() {
            return Err(generation_failure(&generated));
        }
        let mut defines = vec![format!("-DVECTORSZ={}", model.vector)];
        defines.extend((!model.is_reducible).then(|| "-DNOREDUCE".into()));
        defines.push(format!("-DMEMLIM={}", (budget.memory >> 20).max(1)));
        // Breadth first gives the shortest trails, but SPIN's reduction gains nothing there.
        let depth = if has_claims || model.is_reducible { FIRST_DEPTH } else { 0 };
        defines
            .extend((!has_claims).then(|| "-DSAFETY".into()).into_iter().chain((depth == 0).then(|| "-DBFS".into())));
        let mut pan = Self {
            workspace,
            budget,
            defines,
            steps,
            depth,
            extra_steps: model.has_set_up.into(),
            optimise_after: None,
        };
        pan.compile("-O0")?;
        pan.optimise_after = Some(started.elapsed() * 3);
        Ok(pan)
    }

    fn compile(&self, level: &str) -> Result<(), Undecided> {
        let args = ["-w", level, "-o", "pan", "pan.c"].into_iter().chain(self.defines.iter().map(String::as_str));
        let compiled = self.workspace.run("gcc", &args.collect_vec())?;
        if compiled.status.success() { Ok(()) } else { Err(compiled.failure("gcc")) }
    }

    pub fn search(&mut self, args: &[&str]) -> Result<(Report, String), Undecided> {
        let finished = loop {
            (self.budget.progress)("SPIN: searching");
            let most_slots = if self.optimise_after.is_some() { 18 } else { 25 };
            let table = format!("-w{}", (self.budget.memory / 64).max(1).ilog2().clamp(10, most_slots));
            match self.workspace.run_for(self.optimise_after, "./pan", &[&["-n", "-E", &table], args].concat())? {
                Some(finished) => break finished,
                None => self.optimise_after = None,
            }
            (self.budget.progress)("SPIN: compiling a faster verifier");
            self.compile("-O1")?;
        };
        match pan::read(&finished.text) {
            Some(report) if report.ending == Ending::OutOfMemory => Err(self.budget.out_of_memory()),
            Some(report) if finished.status.success() => Ok((report, finished.text)),
            _ => Err(finished.failure("pan")),
        }
    }

    /// Repeats a depth-first search with a larger stack until it is whole.
    fn search_deep(&mut self, args: &[&str]) -> Result<Report, Undecided> {
        loop {
            match self.search(&[args, &[&format!("-m{}", self.depth)]].concat())?.0 {
                Report { ending: Ending::TooDeep, .. } if self.depth < i32::MAX as u64 / 8 => self.depth *= 8,
                Report { ending: Ending::TooDeep, .. } => return Err(self.budget.out_of_memory()),
                report => return Ok(report),
            }
            // The next search meets its errors in another order.
            for number in 1.. {
                let Ok(()) = std::fs::remove_file(self.workspace.path(&format!("{MODEL}{number}.trail"))) else {
                    break;
                };
            }
        }
    }

    /// A trail that was written is read even when time is up. Without `-w`, `pan` would clear a large table first.
    fn replay(&self, args: &[&str]) -> Result<Replay, Undecided> {
        let finished = self.workspace.run_overtime("./pan", &[&["-S", "-w10"], args].concat())?;
        trail::read(&finished.text, &self.steps)
            .ok()
            .and_then(|mut replays| replays.pop())
            .ok_or_else(|| finished.failure("pan -S"))
    }

    /// A run that the claim accepts.
    pub fn accepted_run(&mut self, claim: &str) -> Found {
        match self.search_deep(&["-a", "-b", "-N", claim])? {
            Report { ending: Ending::Complete, errors: 0, sought_cycles: true, .. } => Ok(None),
            report @ Report { errors: 0, .. } => {
                Err(Undecided::Failed(format!("`pan` did not search for cycles: {report:?}")))
            }
            Report { halted, .. } => {
                let trail = self.replay(&["-N", claim])?.trail;
                if halted { Err(Undecided::Beyond(trail)) } else { Ok(Some(trail)) }
            }
        }
    }
}

fn generation_failure(generated: &Finished) -> Undecided {
    let limits = ["inline text too long", "d_step sequence too long"];
    match limits.into_iter().find(|limit| generated.text.contains(limit)) {
        Some(limit) => Undecided::Unsupported(format!(
            "one step of the model is too long for SPIN ({limit}); use `--engine builtin`"
        )),
        None => generated.failure("spin"),
    }
}

impl Runner<'_> {
    fn build(&self, system: &System, job: &Job) -> Result<Pan<'_>, Undecided> {
        let mut model = PromelaFile::new(system, self.provenance, job, self.form).map_err(Undecided::Unsupported)?;
        (model.header, model.fingerprint) = (self.provenance.header(self.original), fingerprint(self.original));
        Pan::build(&model, step_names(system), matches!(job, Job::Claims(..)), self.budget)
    }

    pub fn count(&self) -> Result<Counts, Undecided> {
        let mut pan = self.build(self.original, &Job::Count)?;
        let (report, text) = pan.search(&[ANY_DEPTH])?;
        match (&report, pan::ends(&text)) {
            (Report { halted: true, .. }, _) => Err(Undecided::Beyond(pan.replay(&[])?.trail)),
            (Report { ending: Ending::Complete, errors: 0, states: None, .. }, _) => Err(Undecided::Limit(
                Resource::Digits,
                "SPIN prints only eight digits of a count; use `--engine builtin` for the exact one".into(),
            )),
            (Report { ending: Ending::Complete, errors: 0, .. }, Some((finals, deadlocks))) => Ok(Counts {
                states: report.states.map(|states| states - pan.extra_steps),
                // pan counts the initial state as a transition, and our model adds one for each state in which a run ends.
                transitions: report
                    .transitions
                    .and_then(|all| all.checked_sub(1 + pan.extra_steps + finals + deadlocks)),
                deadlocks: Some(deadlocks),
                finals: Some(finals),
                ..Counts::default()
            }),
            _ => Err(Undecided::Failed(format!("`pan` did not count every state: {report:?}"))),
        }
    }

    fn some_runs(
        &self,
        system: &System,
        formulas: &[Formula],
        at_stop: AtStop,
        found: &mut dyn FnMut(Found),
    ) -> Result<(), Undecided> {
        let (has_fairness, mut claims) = (!obligations(system).is_empty(), Vec::new());
        let name = |formula: &Formula| {
            let watches = Watched::Run(!formula.clone(), ClaimAutomaton::new(formula, has_fairness)?);
            let (name, text) = (format!("p_{}", claims.len() + 1), format!("Accepts the runs where {formula}"));
            claims.push(Claim { name: name.clone(), comment: vec![comment(&text)], watches });
            Ok(name)
        };
        let names: Vec<Result<String, TooLarge>> = formulas.iter().map(name).collect();
        let mut pan = self.build(system, &Job::Claims(&claims, at_stop))?;
        let names = names.into_iter().map(|name| name.map_err(|large| Undecided::Unsupported(large.to_string())));
        names.for_each(|name| found(name.and_then(|name| pan.accepted_run(&name))));
        Ok(())
    }
}

impl Explorer for Runner<'_> {
    fn find(&self, system: &System, sought: &[Sought]) -> Result<Vec<Found>, Undecided> {
        let mut pan = self.build(system, &Job::Find(sought))?;
        let (fault, bound) = (sought.len(), sought.len() + 1);
        let number = |at: usize| if sought[at] == Sought::Fault { fault } else { at };
        let wanted = (0..sought.len()).map(number).unique().collect_vec();
        let (mut trails, mut written) = (vec![None; sought.len() + 2], 0);
        // `pan` stops after as many errors as there are things to find. A fault or a bound that was not sought counts
        // as an error too, so the search may have to be repeated.
        let unfinished = loop {
            let missing = wanted.iter().filter(|&&number| trails[number].is_none()).count();
            if missing == 0 {
                break None;
            }
            let allowed = (written + missing) as u64;
            let errors = format!("-c{allowed}");
            let result = match pan.depth {
                0 => pan.search(&[ANY_DEPTH, "-e", &errors]).map(|result| result.0),
                _ => pan.search_deep(&["-e", &errors]),
            };
            if let Err(why @ (Undecided::Failed(_) | Undecided::Interrupted)) = result {
                return Err(why);
            }
            while pan.workspace.path(&format!("{MODEL}{}.trail", written + 1)).exists() {
                written += 1;
                match pan.replay(&[&format!("-r{written}")]) {
                    Ok(Replay { found: Some(number), trail, .. }) if number <= bound => trails[number] = Some(trail),
                    // A search that was cut off may have left half a trail.
                    _ if result.is_err() => {}
                    Ok(_) => return Err(Undecided::Failed("a trail of `pan` leads to nothing that was sought".into())),
                    Err(why) => return Err(why),
                }
            }
            match result {
                Ok(Report { ending: Ending::Complete, errors, .. }) if errors == written as u64 => break None,
                Ok(Report { ending: Ending::AtError, errors, .. }) if errors == allowed && errors == written as u64 => {
                }
                Ok(report) => return Err(Undecided::Failed(format!("`pan` did not finish its search: {report:?}"))),
                Err(limit) => break Some(limit),
            }
        };
        let stop = trails[fault..].iter().flatten().min_by_key(|trail: &&Trail| trail.moves.len());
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
        formulas.chunks(CLAIMS_AT_ONCE).try_for_each(|formulas| self.some_runs(system, formulas, at_stop, found))
    }
}
