//! All the models of a folder, with one report.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::Model;
use super::export::page;
use crate::check::Options;
use crate::kinds::{TraceFormat, UnknownKind};
use crate::load::{self, Input, Split};
use crate::results::{Diagnostic, Error, Report, Trace};
use crate::source::{self, Sources};
use crate::threads;

/// The models of an input. A folder may hold several, of any formalisms; other input is one [`Model`].
pub struct Models {
    name: String,
    /// Each with its name in the folder.
    models: Vec<(String, Model)>,
    is_folder: bool,
    /// What is wrong with the others.
    diagnostics: Vec<Diagnostic>,
}

impl From<Model> for Models {
    fn from(model: Model) -> Self {
        Self {
            name: model.name.clone(),
            models: vec![(model.name.clone(), model)],
            is_folder: false,
            diagnostics: Vec::new(),
        }
    }
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    Diagnostic::located(&source::Diagnostic::unknown(kind, name, known), &Sources::default()).into()
}

impl Models {
    /// A model of a folder that cannot be read does not keep the others from being checked. Its errors are in the report.
    pub fn load(input: &Input) -> Result<Self, Error> {
        let Split { inputs, warnings: mut diagnostics } = load::split(input)?;
        if let [(_, only)] = &inputs[..] {
            let model = Model::load(only)?;
            // A model in a folder of its own has warned of what cannot be listed there.
            diagnostics
                .retain(|warning| model.inspection().diagnostics.iter().all(|own| own.message != warning.message));
            return Ok(Self { diagnostics, ..model.into() });
        }
        let mut models = Vec::new();
        for loaded in
            threads::map(threads::count(threads::ALL_CORES), inputs, |(name, input)| Ok((name, Model::load(&input)?)))
        {
            loaded.map_or_else(|error: Error| diagnostics.extend(error.diagnostics), |model| models.push(model));
        }
        let parameters = || models.iter().flat_map(|model| model.1.inspection().parameters.keys());
        match input.set_names().find(|name| !parameters().any(|known| known == name)) {
            _ if models.is_empty() => Err(Error { diagnostics }),
            Some(name) => Err(unknown("parameter", name, parameters())),
            None => Ok(Self { name: input.name(), models, is_folder: true, diagnostics }),
        }
    }

    /// Those that were read without errors.
    pub fn iter(&self) -> impl Iterator<Item = &Model> {
        self.models.iter().map(|model| &model.1)
    }

    /// The files that were read.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.iter().flat_map(Model::files)
    }

    /// Checks them side by side. With several, each result has its `model`.
    pub fn check(&self, options: &Options) -> Result<Report, Error> {
        let mut report = if self.is_folder { self.check_each(options)? } else { self.models[0].1.check(options)? };
        report.diagnostics.extend(self.diagnostics.clone());
        Ok(report)
    }

    fn check_each(&self, options: &Options) -> Result<Report, Error> {
        let properties = || self.iter().flat_map(|model| model.inspection().properties.keys());
        if let Some(name) = options.only.iter().find(|&name| !properties().contains(name)) {
            return Err(unknown("property", name, properties()));
        }
        let asked = |model: &Model| {
            options.only.iter().filter(|&name| model.inspection().properties.contains_key(name)).cloned().collect_vec()
        };
        let chosen =
            self.models.iter().filter(|model| options.only.is_empty() || !asked(&model.1).is_empty()).collect_vec();
        let (cores, memory) =
            (options.threads.unwrap_or_else(|| threads::count(threads::ALL_CORES)).max(1), options.memory_limit());
        let end = options.timeout.and_then(|timeout| options.started.unwrap_or_else(Instant::now).checked_add(timeout));
        let side_by_side = |places: Vec<usize>| {
            let (count, workers) = (places.len(), cores.min(places.len()).max(1));
            threads::map(workers, places.into_iter().enumerate().collect(), |(done, at)| {
                let (name, model) = chosen[at];
                // Each gets its share of the time that is left, so that a large one cannot use up that of the others.
                let rounds = (count - done).div_ceil(workers) as u32;
                let share_ends = end.map(|end| Instant::now() + end.saturating_duration_since(Instant::now()) / rounds);
                let (progress, name) = (Arc::clone(&options.progress), name.clone());
                let options = Options {
                    only: asked(model),
                    threads: Some(cores / workers),
                    memory: Some(memory / workers as u64),
                    started: share_ends.zip(options.timeout).and_then(|(end, timeout)| end.checked_sub(timeout)),
                    keep: options.keep.as_ref().map(|folder| folder.join(format!("model-{}", at + 1))),
                    progress: Arc::new(move |message| progress(&format!("{name}: {message}"))),
                    ..options.clone()
                };
                model.check(&options)
            })
        };
        let mut reports: Vec<Report> = side_by_side((0..chosen.len()).collect()).into_iter().try_collect()?;
        let open =
            |report: &Report| report.results.iter().filter(|it| it.unknown_kind == Some(UnknownKind::Timeout)).count();
        let late = reports.iter().positions(|report| open(report) > 0).collect_vec();
        for (at, again) in late.clone().into_iter().zip(side_by_side(late)) {
            reports[at] = std::cmp::min_by_key(again?, std::mem::take(&mut reports[at]), open);
        }
        Ok(merged(&self.name, chosen.iter().map(|model| model.0.as_str()).zip(reports)))
    }

    /// As [`Model::html_report`].
    pub fn html_report(&self, report: &Report) -> String {
        page(report, &|trace| self.iter().find_map(|model| model.part_of(trace)))
    }

    /// As [`Model::export_trace_as`].
    pub fn export_trace_as(&self, format: TraceFormat, trace: &Trace) -> Result<String, Error> {
        self.iter()
            .find(|model| model.part_of(trace).is_some())
            .unwrap_or(&self.models[0].1)
            .export_trace_as(format, trace)
    }
}

fn merged<'a>(name: &str, reports: impl Iterator<Item = (&'a str, Report)>) -> Report {
    let mut all = Report { model: name.to_owned(), ..Report::default() };
    for (model, mut report) in reports {
        let named = |line: String| format!("{model}: {line}");
        report.results.iter_mut().for_each(|result| result.model = Some(model.to_owned()));
        report.findings.iter_mut().for_each(|finding| finding.model = Some(model.to_owned()));
        all.results.extend(report.results);
        all.findings.extend(report.findings);
        all.diagnostics.extend(report.diagnostics);
        all.assumptions.extend(report.coverage.into_iter().chain(report.assumptions).map(named));
        all.bounds.extend(report.bounds.into_iter().map(named));
        all.abstractions.extend(report.abstractions);
        all.not_checked.extend(report.not_checked);
        all.parts.extend(report.parts);
        all.files.extend(report.files);
    }
    all
}
