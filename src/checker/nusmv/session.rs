//! One run of NuSMV on one model.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::identifiers::Identifiers;
use super::output::{self, CHECKING, FINISHED, Report};
use super::smv::SmvFile;
use super::spec::{Check, Sought, Spec};
use crate::answer::{Budget, Trail, Undecided};
use crate::checker::process::Workspace;
use crate::checker::{Form, Provenance};
use crate::ir::System;
use crate::passes::narrow::Narrowing;
use crate::replay::follow;

pub const PROGRAM: &str = "NuSMV";
/// No start-up file of the user's, and one BDD for the whole transition relation: all its parts read the selector,
/// so nothing is gained by keeping them apart.
pub const OPTIONS: [&str; 2] = ["-s", "-mono"];

/// A property that holds would keep a bounded search from the next, so all are tried at each of these.
const DEPTHS: [u32; 6] = [6, 12, 20, 32, 50, 100];

#[derive(Clone, Copy)]
pub enum Method<'a> {
    /// With these commands before the checks.
    Bdds(&'a [&'a str]),
    /// A SAT solver looks for short counter-examples, and proves nothing.
    Bounded,
}

fn script(method: Method, specs: &[Spec]) -> String {
    let (opening, depths, specs) = match method {
        Method::Bdds(others) => ([&["go"], others].concat(), vec![None], specs),
        Method::Bounded => (vec!["go_bmc"], DEPTHS.map(Some).into(), &specs[2..]),
    };
    let checks = depths.into_iter().cartesian_product(specs);
    let mut checks = checks.map(|(depth, spec)| format!("echo {CHECKING} {}\n{}\n", spec.name, spec.command(depth)));
    // Without the first line, NuSMV goes on after an error and exits with 0.
    let settings = "set on_failure_script_quits\nset traces_show_defines 0";
    format!("{settings}\n{}\n{}echo {FINISHED}\nquit\n", opening.join("\n"), checks.join(""))
}

/// Nothing if a specification is true, and otherwise its counter-example.
pub type Finding = Result<Option<Trail>, Undecided>;

pub struct Findings {
    /// The way to a step that outgrows a narrow variable.
    pub outgrown: Finding,
    /// The way to a step that faults or reaches a bound.
    pub stopped: Finding,
    /// One for each check.
    pub checks: Vec<Finding>,
    pub text: String,
}

pub struct Session<'a> {
    pub system: &'a System,
    pub narrowing: Narrowing<'a>,
    provenance: Provenance<'a>,
    pub budget: Budget,
    form: Form,
    identifiers: Identifiers,
}

impl<'a> Session<'a> {
    pub fn new(system: &'a System, provenance: Provenance<'a>, form: Form, budget: &Budget) -> Result<Self, Undecided> {
        let narrowing = super::narrowing(system, provenance)?;
        Ok(Self {
            system,
            narrowing,
            provenance,
            budget: budget.clone(),
            form,
            identifiers: Identifiers::new(system, form),
        })
    }

    /// Checks the session's system as a pass has extended it. If NuSMV is stopped, what it has said by then stands.
    pub fn run(&self, extended: System, method: Method, checks: Vec<Check>) -> Result<Findings, Undecided> {
        let first = [vec![Sought::Outgrown], vec![Sought::Fault, Sought::Bound]].map(Check::Never);
        let spec = |(at, check)| Spec { name: format!("check_{at}"), comment: format!("Check {at}"), check };
        let specs: Vec<Spec> = first.into_iter().chain(checks).enumerate().map(spec).collect();
        let mut model = SmvFile::new(extended, &self.narrowing, &specs, self.provenance, self.form)
            .map_err(Undecided::Unsupported)?;
        model.header = self.provenance.header(self.system);
        let workspace = Workspace::new("nusmv", &self.budget)?;
        workspace.write("model.smv", &model.to_string())?;
        workspace.write("model.cmd", &script(method, &specs))?;
        let (text, why_not) =
            match workspace.run(PROGRAM, &[&OPTIONS[..], &["-source", "model.cmd", "model.smv"]].concat()) {
                Ok(finished) if output::is_vacuous(&finished.text) => return Err(finished.failure(PROGRAM)),
                Ok(finished) => {
                    let failure = finished.failure(PROGRAM);
                    (finished.text, failure)
                }
                Err(why) => (workspace.output_so_far(), why),
            };
        let whole = output::reports(&text).into_iter().filter(|report| report.is_whole);
        let reports: FxHashMap<String, Report> =
            whole.filter_map(|report| Some((report.name.clone()?, report))).collect();
        let finding = |spec: &Spec| match reports.get(&spec.name) {
            Some(Report { holds: true, .. }) => Ok(None),
            Some(Report { trace: Some(trace), .. }) => match trace.decode(self.system, &self.identifiers) {
                Ok(trail) => Ok(Some(trail)),
                Err(step) => Err(Undecided::Failed(format!("`{PROGRAM}` printed the unknown step `{step}`"))),
            },
            _ => Err(why_not.clone()),
        };
        Ok(Findings {
            outgrown: finding(&specs[0]),
            stopped: finding(&specs[1]),
            checks: specs[2..].iter().map(finding).collect(),
            text,
        })
    }

    /// Makes room for the step that outgrows a variable at the end of this trail.
    pub fn widen(&mut self, trail: &Trail) -> Result<(), Undecided> {
        let run = follow(self.system, trail)
            .map_err(|rejection| Undecided::Failed(format!("a trace of `{PROGRAM}` does not replay: {rejection}")))?;
        (self.budget.progress)("widening the counters");
        Ok(self.narrowing.widen(run.last_state().clone())?)
    }
}
