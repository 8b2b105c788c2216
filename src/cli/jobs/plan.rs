//! The files of a sweep or a swarm: its plan, and for each job a mark that it has started and then its result.
//!
//! Each name has a hash of what the file belongs to, so several plans can share a folder.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use clap::Parser;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracelift::{Diagnostic, Error, Input, Model};

use crate::cli::arguments::{Arguments, Check, Search, Sweep, Task};
use crate::cli::files;

/// The parameters of a sweep's job, or the seed of a swarm's.
pub type Point = IndexMap<String, i32>;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    #[serde(skip)]
    pub path: PathBuf,
    pub points: Vec<Point>,
    /// Where and how the command was called. A job reads its options from these words.
    directory: PathBuf,
    words: Vec<OsString>,
    /// Stands for the model's files and the options, so that a result from before a change is not used.
    stamp: String,
    #[serde(default)]
    files: Vec<PathBuf>,
    /// It may have come from an environment that the job lacks.
    engine: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    stamp: String,
    #[serde(flatten)]
    result: T,
}

pub fn settings(point: &Point) -> Vec<String> {
    point.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

fn json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    files::write(path, &serde_json::to_string_pretty(value).map_err(|error| files::unwritable(path, error))?)
}

fn stamp(files: &[PathBuf], options: &str) -> String {
    let mut hasher = DefaultHasher::new();
    files.iter().for_each(|file| std::fs::read(file).ok().hash(&mut hasher));
    format!("{} {options}", env!("CARGO_PKG_VERSION")).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Plan {
    /// `options` stands for all but the files that a result depends on.
    pub fn write(
        folder: &Path,
        points: Vec<Point>,
        model: &Model,
        search: &Search,
        options: &str,
    ) -> Result<Self, Error> {
        let absolute =
            std::fs::create_dir_all(folder).and_then(|()| Ok((folder.canonicalize()?, std::env::current_dir()?)));
        let (folder, directory) = absolute.map_err(|error| files::unwritable(folder, error))?;
        let (files, mut hasher): (Vec<_>, _) = (model.files().map(Path::to_owned).collect(), DefaultHasher::new());
        let (stamp, words): (_, Vec<_>) = (stamp(&files, options), std::env::args_os().collect());
        (&stamp, &words, &directory).hash(&mut hasher);
        let path = folder.join(format!("plan.{:016x}.json", hasher.finish()));
        let plan = Self { path, points, directory, words, stamp, files, engine: Some(search.engine.clone()) };
        json(&plan.path, &plan).map(|()| plan)
    }

    /// Moves to the plan's directory, and gives its command. A folder stands for its `plan.json`.
    pub fn open(path: &Path, job: usize) -> Result<(Self, Task), Error> {
        let read = || -> Result<_, Box<dyn std::error::Error>> {
            let path = if path.is_dir() { path.join("plan.json") } else { path.to_owned() }.canonicalize()?;
            let plan = Self { path: path.clone(), ..serde_json::from_slice(&std::fs::read(path)?)? };
            let arguments = Arguments::try_parse_from(&plan.words).ok().filter(|_| job < plan.points.len());
            std::env::set_current_dir(&plan.directory)?;
            let mut task = arguments.ok_or("run the command again")?.command;
            if let (Task::Sweep(Sweep { search, .. }) | Task::Check(Check { search, .. }), Some(engine)) =
                (&mut task, &plan.engine)
            {
                search.engine.clone_from(engine);
            }
            Ok((plan, task))
        };
        read().map_err(|why| {
            Diagnostic::error("sweep", format!("`{}` holds no plan for job {job}: {why}", path.display())).into()
        })
    }

    /// The outer error says that the files are not those that the plan was made for.
    pub fn load(&self, input: &Input, options: &str) -> Result<Result<Model, Error>, Error> {
        let is_as_planned = |files: &[PathBuf]| stamp(files, options) == self.stamp;
        let (was_as_planned, model) = (self.files.is_empty() || is_as_planned(&self.files), Model::load(input));
        let read =
            model.as_ref().map_or_else(|_| self.files.clone(), |model| model.files().map(Path::to_owned).collect());
        if was_as_planned && is_as_planned(&read) {
            return Ok(model);
        }
        Err(Diagnostic::error("sweep", "the model has changed since this job was planned; run the command again")
            .into())
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Named after its point, so that a sweep over a wider grid finds it too. The second name is that in older folders.
    fn names(&self, job: usize, extension: &str) -> [PathBuf; 2] {
        let name =
            settings(&self.points[job]).join(",").replace(|c: char| !(c.is_alphanumeric() || "=,-_".contains(c)), "_");
        [format!("{}.{extension}", self.stamp), extension.to_owned()]
            .map(|end| self.folder().join(format!("at_{name}.{end}")))
    }

    pub fn result<T: DeserializeOwned>(&self, job: usize) -> Option<T> {
        let read = |path: PathBuf| serde_json::from_slice::<Stamped<T>>(&std::fs::read(path).ok()?).ok();
        self.names(job, "json").into_iter().filter_map(read).find(|it| it.stamp == self.stamp).map(|it| it.result)
    }

    pub fn store(&self, job: usize, result: impl Serialize) -> Result<(), Error> {
        json(&self.names(job, "json")[0], &Stamped { stamp: self.stamp.clone(), result })
    }

    pub fn mark_started(&self, job: usize) -> Result<(), Error> {
        files::write(&self.names(job, "started")[0], &self.stamp)
    }

    pub fn was_started(&self, job: usize) -> bool {
        self.names(job, "started").iter().any(|path| std::fs::read_to_string(path).is_ok_and(|it| it == self.stamp))
    }
}
