//! A model's results in formats for other people and programs.

use super::Model;
use crate::check::saved;
use crate::kinds::TraceFormat;
use crate::lift::view::View;
use crate::loaded::LoadedModel;
use crate::on_deep_stack;
use crate::replay::End;
use crate::report::html::{self, TraceSection};
use crate::report::{itf, sequence, title};
use crate::results::{Diagnostic, Error, Report, Trace};

/// What [`Model::export_trace`] writes for every formalism. `trace` is what [`Model::replay`] reads.
pub const TRACE_FORMATS: [&str; 5] = ["svg", "mermaid", "plantuml", "itf", "trace"];

impl Model {
    /// One of this model's reports as a page that needs no other file and no network.
    pub fn html_report<'a>(&self, report: &'a Report) -> String {
        let titled = report.shown_traces().into_iter().map(|(result, trace, others)| {
            (
                title(result, trace, &others),
                result.text.as_str(),
                trace,
                others.into_iter().flat_map(|it| &it.trace).collect(),
            )
        });
        let simulated =
            report.run.iter().map(|trace| (format!("{} {}", trace.kind.title(), report.model), "", trace, Vec::new()));
        let further = report.further_findings().into_iter().map(|it| {
            (
                format!("{} {} at {}", it.trace.kind.title(), it.property, it.source.brief()),
                it.cause.as_str(),
                &it.trace,
                Vec::new(),
            )
        });
        let section = |(title, subject, trace, also_shows): (_, _, &'a Trace, _)| {
            let (part, elements) =
                (self.part_of(trace)?, trace.steps.iter().flat_map(|step| &step.elements).map(String::as_str));
            Some(TraceSection {
                title,
                subject,
                trace,
                also_shows,
                diagram: part.notation.diagram_of_run(&elements.collect::<Vec<_>>()),
                views: views(part, trace),
            })
        };
        on_deep_stack(|| {
            html::page(
                report,
                titled.chain(simulated).chain(further).filter_map(section).collect(),
                &self.parts[0].sources,
            )
        })
    }

    /// One of this model's traces as a chart, as a test, or for another program.
    pub fn export_trace_as(&self, format: TraceFormat, trace: &Trace) -> Result<String, Error> {
        let part =
            self.part_of(trace).ok_or_else(|| Diagnostic::error("export", "this trace belongs to another model"))?;
        let system = &part.system;
        let text = on_deep_stack(|| match format {
            TraceFormat::Svg => Some(sequence::svg(trace, true)),
            TraceFormat::Mermaid => Some(sequence::mermaid(trace)),
            TraceFormat::PlantUml => Some(sequence::plantuml(trace)),
            TraceFormat::Itf => Some(itf::write(trace, &views(part, trace), &system.name)),
            TraceFormat::Saved => Some(saved::write(part, trace)),
            TraceFormat::Java | TraceFormat::IsolationSpec | TraceFormat::Sql => {
                let property = system.properties.iter().find(|it| Some(&it.name) == trace.property.as_ref())?;
                part.notation.export_run(format, system, &trace.run, property)
            }
        });
        text.ok_or_else(|| lacks(format.name()))
    }

    /// [`Self::export_trace_as`], with the format by name: one of [`TRACE_FORMATS`], `java`, `isolation-spec` or `sql`.
    pub fn export_trace(&self, format: &str, trace: &Trace) -> Result<String, Error> {
        self.export_trace_as(format.parse().map_err(|_| lacks(format))?, trace)
    }
}

/// The start, and the state after each step with the bookkeeping that follows it.
fn views(part: &LoadedModel, trace: &Trace) -> Vec<View> {
    let run = &trace.run;
    let whole = run.steps.len() - usize::from(matches!(run.end, End::Stopped(..)));
    let next_steps = trace.steps.iter().map(|step| step.run_step).chain([whole]);
    let done = [0].into_iter().chain(trace.steps.iter().map(|step| step.run_step + 1));
    next_steps
        .zip(done)
        .map(|(next, done)| part.notation.view(&part.system, run.before(next.max(done).min(whole))))
        .collect()
}

fn lacks(format: &str) -> Error {
    Diagnostic::error("export", format!("this trace cannot be written as `{format}`")).into()
}
