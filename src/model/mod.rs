//! The public interface to a loaded model.

mod export;
mod models;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

pub use export::TRACE_FORMATS;
pub use models::Models;

use crate::check::{self, Options};
use crate::checker::CHECKERS;
use crate::kinds::Target;
use crate::load::{self, Input};
use crate::loaded::LoadedModel;
use crate::on_deep_stack;
use crate::results::{CheckerStatus, Diagnostic, Error, Exploration, Inspection, Report, Trace};
use crate::simulation::Simulation;
use crate::source;

/// A design that was read without errors, with its properties.
pub struct Model {
    name: String,
    /// Its first file or folder.
    path: PathBuf,
    /// Never empty.
    parts: Vec<Arc<LoadedModel>>,
}

impl Model {
    /// Reads the input. The error holds everything that is wrong with it.
    pub fn load(input: &Input) -> Result<Self, Error> {
        let model = Self {
            name: input.name(),
            path: input.first_path().to_owned(),
            parts: on_deep_stack(|| load::load(input))?,
        };
        Ok(Self { name: model.only_part().map_or(model.name.clone(), |part| part.system.name.clone()), ..model })
    }

    /// What reports call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What was read, with the warnings.
    pub fn inspection(&self) -> &Inspection {
        &self.parts[0].inspection
    }

    /// The files that were read.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.inspection().files.iter().map(AsRef::as_ref)
    }

    /// Decides the standard properties and the user's.
    pub fn check(&self, options: &Options) -> Result<Report, Error> {
        let is_in_parts = self.parts.len() > 1 || self.inspection().has_unread_files;
        on_deep_stack(|| {
            if is_in_parts {
                check::parts::check(&self.parts, &self.name, options)
            } else {
                check::check(&self.parts[0], options)
            }
        })
        .map(|report| self.identified(report))
        .map_err(|problem| self.refusal(&problem))
    }

    /// Counts the whole state space.
    pub fn explore(&self, options: &Options) -> Result<Exploration, Error> {
        let part = self.only_part()?;
        on_deep_stack(|| check::explore(part, options)).map_err(|problem| self.refusal(&problem))
    }

    /// Replays a trail file or the saved output of a checker that was run by hand on [`Self::translate`]'s text.
    pub fn lift(&self, trail: &Path, options: &Options) -> Result<Report, Error> {
        on_deep_stack(|| check::lift(self.only_part()?, trail, options)).map(|report| self.identified(report))
    }

    /// The model for a checker, as IR, or in a form of its formalism. The commands in the header of a checker's file
    /// use `file_name`.
    pub fn translate_to(&self, target: Target, file_name: &str) -> Result<String, Error> {
        let part @ LoadedModel { system, sources, .. } = &**self.only_part()?;
        on_deep_stack(|| match CHECKERS.iter().find(|checker| checker.target() == target) {
            Some(checker) => {
                let text = checker.translate(system, part.provenance(), file_name);
                text.map_err(|message| Diagnostic::error("translate", message).into())
            }
            None if target == Target::Ir => Ok(system.dump(&|span| Some(sources.locate(span).brief()))),
            None => self.export(part, target, &[]),
        })
    }

    /// [`Self::translate_to`], with the target by name: `promela`, `smv`, `maria`, `ir`, `dot` and so on.
    pub fn translate(&self, format: &str, file_name: &str) -> Result<String, Error> {
        self.translate_to(format.parse().map_err(|_| self.lacks(format))?, file_name)
    }

    /// A drawing of the model, such as [`Target::Dot`], with the elements marked that a trace passes.
    pub fn draw_as(&self, target: Target, trace: &Trace) -> Result<String, Error> {
        let marked: Vec<String> = trace.steps.iter().flat_map(|step| step.elements.clone()).collect();
        on_deep_stack(|| self.export(self.part_of(trace).map_or_else(|| self.only_part(), Ok)?, target, &marked))
    }

    /// [`Self::draw_as`], with the target by name.
    pub fn draw(&self, format: &str, trace: &Trace) -> Result<String, Error> {
        self.draw_as(format.parse().map_err(|_| self.lacks(format))?, trace)
    }

    /// Replays a trace that [`Self::export_trace`] saved, perhaps before the model was changed.
    pub fn replay(&self, trace: &Path, options: &Options) -> Result<Report, Error> {
        let name = crate::trace_file::model_name(trace).filter(|_| self.parts.len() > 1);
        let named = self.parts.iter().filter(|part| Some(&part.system.name) == name.as_ref());
        let mut reports = named
            .sorted_by_key(|part| part.role.is_piece)
            .map(|part| on_deep_stack(|| check::saved::replay(part, trace, options)))
            .collect_vec();
        // Several files may have one name, and a process may be checked both whole and with its calls open.
        let fitting = reports.iter().position(|report| report.as_ref().is_ok_and(|it| !it.is_cut_short));
        match fitting.or((!reports.is_empty()).then_some(0)) {
            Some(at) => reports.swap_remove(at),
            None => on_deep_stack(|| check::saved::replay(self.only_part()?, trace, options)),
        }
        .map(|report| self.identified(report))
    }

    /// Starts a run; of the first part, if there are several.
    pub fn simulate(&self) -> Simulation<'_> {
        Simulation::new(self.parts.iter().find(|part| part.role.is_needed).unwrap_or(&self.parts[0]))
    }

    /// Fails if the model has parts that do not touch each other. Only [`Self::check`] and [`Self::replay`] take those.
    pub fn require_one_part(&self) -> Result<(), Error> {
        self.only_part().map(|_| ())
    }

    fn only_part(&self) -> Result<&Arc<LoadedModel>, Error> {
        self.parts.iter().filter(|part| part.role.is_needed).exactly_one().map_err(|parts| {
            let mut problem = Diagnostic::error(
                "usage",
                format!("`{}` has {} parts that are checked apart, and this takes one", self.name, parts.count()),
            );
            problem.help = Some("choose a process or a decision with `--process ID`, or give its files alone".into());
            problem.into()
        })
    }

    fn identified(&self, mut report: Report) -> Report {
        let LoadedModel { system, sources, .. } = &*self.parts[0];
        report.identify(&self.path, &sources.locate(system.origin), sources);
        report
    }

    fn part_of(&self, trace: &Trace) -> Option<&Arc<LoadedModel>> {
        self.parts.iter().find(|part| part.identity == trace.model)
    }

    fn export(
        &self,
        LoadedModel { system, notation, .. }: &LoadedModel,
        target: Target,
        marked: &[String],
    ) -> Result<String, Error> {
        let drawn = || notation.diagram().filter(|_| target == Target::Dot).map(|diagram| diagram.to_dot(marked));
        notation.export(target, system, marked).or_else(drawn).ok_or_else(|| self.lacks(target.name()))
    }

    fn lacks(&self, format: &str) -> Error {
        Diagnostic::error("translate", format!("`{}` cannot be written as `{format}`", self.name())).into()
    }

    fn refusal(&self, problem: &source::Diagnostic) -> Error {
        Diagnostic::located(problem, &self.parts[0].sources).into()
    }
}

/// Looks for each external checker.
pub fn doctor() -> Vec<CheckerStatus> {
    let statuses = CHECKERS.iter().map(|checker| {
        let found = checker.locate();
        CheckerStatus {
            name: checker.kind().to_string(),
            installed: found.is_ok(),
            detail: found.unwrap_or_else(|missing| missing),
            install: checker.install_command().to_owned(),
        }
    });
    statuses.collect()
}
