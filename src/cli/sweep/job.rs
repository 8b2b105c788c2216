//! The files of a sweep: its plan, and for each point a mark that its job has started and then its result.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use clap::Parser;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracelift::{Diagnostic, Error, Model, Options, Status};

use super::grid::{Point, settings};
use crate::cli::arguments::{Arguments, Sweep, Task};
use crate::cli::console::Console;
use crate::cli::files;

const PLAN: &str = "plan.json";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    #[serde(skip)]
    pub folder: PathBuf,
    pub points: Vec<Point>,
    /// Where and how the sweep was called. A job reads its options from these words.
    directory: PathBuf,
    words: Vec<OsString>,
    /// Stands for the model's files and the options, so that a result from before a change is not used.
    stamp: String,
}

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

#[derive(Serialize, Deserialize)]
struct Stamped {
    stamp: String,
    #[serde(flatten)]
    findings: Findings,
}

fn json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    files::write(path, &serde_json::to_string_pretty(value).map_err(|error| files::unwritable(path, error))?)
}

impl Plan {
    pub fn write(folder: &Path, points: Vec<Point>, model: &Model, arguments: &Sweep) -> Result<Self, Error> {
        let absolute =
            std::fs::create_dir_all(folder).and_then(|()| Ok((folder.canonicalize()?, std::env::current_dir()?)));
        let (folder, directory) = absolute.map_err(|error| files::unwritable(folder, error))?;
        let mut hasher = DefaultHasher::new();
        model.files().for_each(|file| std::fs::read(file).ok().hash(&mut hasher));
        format!(
            "{} {:?} {:?} {:?}",
            env!("CARGO_PKG_VERSION"),
            arguments.source.input_with(&[]),
            arguments.search,
            arguments.only
        )
        .hash(&mut hasher);
        let plan = Self {
            folder,
            points,
            directory,
            words: std::env::args_os().collect(),
            stamp: format!("{:016x}", hasher.finish()),
        };
        json(&plan.folder.join(PLAN), &plan).map(|()| plan)
    }

    /// Named after its point, so that a sweep over a wider grid finds it too.
    pub fn file(&self, job: usize, extension: &str) -> PathBuf {
        let name =
            settings(&self.points[job]).join(",").replace(|c: char| !(c.is_alphanumeric() || "=,-_".contains(c)), "_");
        self.folder.join(format!("at_{name}.{extension}"))
    }

    pub fn result(&self, job: usize) -> Option<Findings> {
        let stamped: Stamped = serde_json::from_slice(&std::fs::read(self.file(job, "json")).ok()?).ok()?;
        (stamped.stamp == self.stamp).then_some(stamped.findings)
    }

    pub fn mark_started(&self, job: usize) -> Result<(), Error> {
        files::write(&self.file(job, "started"), &self.stamp)
    }

    pub fn was_started(&self, job: usize) -> bool {
        std::fs::read_to_string(self.file(job, "started")).is_ok_and(|stamp| stamp == self.stamp)
    }
}

pub fn run(folder: &Path, job: usize, console: &Console) -> Result<Status, Error> {
    let unreadable =
        |why: String| Diagnostic::error("sweep", format!("`{}` holds no plan for job {job}: {why}", folder.display()));
    let (text, absolute) = std::fs::read(folder.join(PLAN))
        .and_then(|text| Ok((text, folder.canonicalize()?)))
        .map_err(|error| unreadable(error.to_string()))?;
    let plan =
        Plan { folder: absolute, ..serde_json::from_slice(&text).map_err(|error| unreadable(error.to_string()))? };
    let (Ok(Arguments { command: Task::Sweep(arguments), .. }), Some(point)) =
        (Arguments::try_parse_from(&plan.words), plan.points.get(job))
    else {
        return Err(unreadable("run the sweep again".into()).into());
    };
    std::env::set_current_dir(&plan.directory).map_err(|error| unreadable(error.to_string()))?;
    plan.mark_started(job)?;
    let findings = console.searching(|options| find(&arguments, point, arguments.configure(options)));
    let findings = findings.unwrap_or_else(|error| Findings {
        problem: Some(error.to_string()),
        exit_code: Status::BadInput.exit_code(),
        ..Findings::default()
    });
    if !console.was_interrupted() {
        json(&plan.file(job, "json"), &Stamped { stamp: plan.stamp.clone(), findings })?;
    }
    Ok(Status::Success)
}

fn find(arguments: &Sweep, point: &Point, options: Options) -> Result<Findings, Error> {
    let model = Model::load(&arguments.source.input_with(&settings(point)))?;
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
