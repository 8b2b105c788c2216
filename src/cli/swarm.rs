//! `check --swarm --dir`: each search is a job, and leaves its counter-examples as saved traces.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tracelift::{Diagnostic, Error, Models, Options, Report, Status, TraceFormat, Verdict};

use super::arguments::{Check, cores};
use super::console::Console;
use super::files;
use super::jobs::{self, Plan, Point};

#[derive(Serialize, Deserialize)]
struct Found {
    /// By the name of the property, the steps of its counter-example and the saved trace.
    traces: IndexMap<String, (usize, String)>,
}

/// All but the files and the seed that a result depends on.
fn options(arguments: &Check) -> String {
    format!("swarm {:?} {:?} {:?}", arguments.source.input(), arguments.search, arguments.shown.only)
}

pub fn run_job(plan: &Plan, job: usize, arguments: &Check, console: &Console) -> Result<Status, Error> {
    let model = plan.load(&arguments.input(), &options(arguments))??;
    let report = console.searching(|options| {
        let mut options = arguments.configure(options);
        (options.swarm, options.threads) = (Some(job as u64 + 1..job as u64 + 2), Some(1));
        model.check(&options)
    })?;
    let violated = report.results.iter().filter(|result| result.verdict == Verdict::Violated);
    let traces = violated.filter_map(|result| Some((&result.name, result.trace.as_ref()?))).map(|(name, trace)| {
        model.export_trace_as(TraceFormat::Saved, trace).map(|saved| (name.clone(), (trace.steps.len(), saved)))
    });
    let found = Found { traces: traces.try_collect()? };
    if !console.was_interrupted() {
        plan.store(job, found)?;
    }
    Ok(Status::Success)
}

/// Nothing if the jobs were only printed.
pub fn run(models: &Models, arguments: &Check, folder: &Path, console: &Console) -> Result<Option<Report>, Error> {
    let model = models
        .iter()
        .exactly_one()
        .map_err(|_| Diagnostic::error("usage", "a swarm in jobs takes one model, not a folder of them"))?;
    let seeds = (1..=arguments.swarm.map_or(0, i32::from)).map(|seed| Point::from([("seed".into(), seed)]));
    let (plan, mut options) = (
        Plan::write(folder, seeds.collect(), model, &arguments.search, &options(arguments))?,
        arguments.configure(Options::default()),
    );
    if !jobs::run(&plan, &arguments.place, options.threads.unwrap_or_else(cores), console)? {
        return Ok(None);
    }
    let found: Vec<Found> = (0..plan.points.len()).filter_map(|job| plan.result(job)).collect();
    // With no search of its own, it leaves every property unknown.
    options.swarm = Some(0..0);
    let mut report = model.check(&options)?;
    for result in &mut report.results {
        let Some((_, saved)) = found.iter().filter_map(|it| it.traces.get(&result.name)).min() else { continue };
        let file = tempfile::NamedTempFile::new().map_err(|error| files::unwritable(&std::env::temp_dir(), error))?;
        files::write(file.path(), saved)?;
        options.only = vec![result.name.clone()];
        let mut replayed = model.replay(file.path(), &options)?.results.remove(0);
        (replayed.engine, replayed.notes) = (result.engine.clone(), Vec::new());
        *result = replayed;
    }
    let missing = plan.points.len() - found.len();
    report.diagnostics.extend((missing > 0).then(|| {
        let mut warning =
            Diagnostic::error("sweep", format!("searches without a result: {missing}; the same command runs them"));
        warning.severity = tracelift::Severity::Warning;
        warning
    }));
    Ok(Some(report))
}
