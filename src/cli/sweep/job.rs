//! One job of a sweep: a check and a count at one point.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracelift::{Error, Model, Options, Status};

use crate::cli::arguments::Sweep;
use crate::cli::console::Console;
use crate::cli::jobs::{Plan, settings};

/// What a job found.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    /// None if the count is incomplete.
    pub states: Option<u64>,
    pub transitions: Option<u64>,
    /// `holds`, `violated` or `unknown`, by the name of the property.
    pub verdicts: IndexMap<String, String>,
    /// Why this point makes no model, or why something is unknown.
    pub problem: Option<String>,
    /// As `check` would give it.
    pub exit_code: u8,
}

/// All but the files and the point that a result depends on.
pub fn options(arguments: &Sweep) -> String {
    format!("{:?} {:?} {:?}", arguments.source.input_with(&[]), arguments.search, arguments.only)
}

pub fn run(plan: &Plan, job: usize, arguments: &Sweep, console: &Console) -> Result<Status, Error> {
    let model = plan.load(&arguments.source.input_with(&settings(&plan.points[job])), &options(arguments))?;
    let findings = model.and_then(|model| console.searching(|options| find(&model, arguments.configure(options))));
    let findings = findings.unwrap_or_else(|error| Findings {
        problem: Some(error.to_string()),
        exit_code: Status::BadInput.exit_code(),
        ..Findings::default()
    });
    if !console.was_interrupted() {
        plan.store(job, findings)?;
    }
    Ok(Status::Success)
}

fn find(model: &Model, options: Options) -> Result<Findings, Error> {
    let (report, counts) = (model.check(&options)?, model.explore(&options)?);
    let unknown = report.results.iter().filter(|result| result.verdict == tracelift::Verdict::Unknown);
    Ok(Findings {
        states: counts.states.filter(|_| counts.complete),
        transitions: counts.transitions.filter(|_| counts.complete),
        verdicts: report
            .results
            .iter()
            .map(|result| (result.name.clone(), result.verdict.as_str().to_owned()))
            .collect(),
        problem: unknown.filter_map(|result| result.reason.clone()).next().or(counts.reason.clone()),
        exit_code: report.status().max(counts.status()).exit_code(),
    })
}
