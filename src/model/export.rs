//! A model's results in formats for other people and programs.

use std::sync::Arc;

use super::Model;
use crate::check::saved;
use crate::ir::State;
use crate::kinds::TraceFormat;
use crate::lift::view::View;
use crate::loaded::LoadedModel;
use crate::replay::End;
use crate::report::html::{self, TraceSection};
use crate::report::{itf, sequence, title};
use crate::results::{Diagnostic, Error, Report, Trace};
use crate::{limits, on_deep_stack};

/// What [`Model::export_trace`] writes for every formalism. `trace` is what [`Model::replay`] reads.
pub const TRACE_FORMATS: [&str; 5] = ["svg", "mermaid", "plantuml", "itf", "trace"];

impl Model {
    /// One of this model's reports as a page that needs no other file and no network.
    pub fn html_report(&self, report: &Report) -> String {
        page(report, &|trace| self.part_of(trace))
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
            TraceFormat::Itf => {
                let views: Vec<View> = states(trace).map(|state| part.notation.view(system, state)).collect();
                Some(itf::write(trace, &views, &system.name))
            }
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

pub fn page<'a>(report: &'a Report, part_of: &dyn Fn(&Trace) -> Option<&'a Arc<LoadedModel>>) -> String {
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
        let (part, steps) = (part_of(trace)?, trace.steps.len());
        let elements: Vec<&str> = trace.steps.iter().flat_map(|step| &step.elements).map(String::as_str).collect();
        // The end of a run matters most, and then its start.
        let room = (limits::SHOWN_VALUES / part.system.cell_count().max(1)).max(4);
        let is_shown = |at: usize| at < room / 4 || steps - at < room - room / 4;
        let views =
            states(trace).enumerate().map(|(at, state)| is_shown(at).then(|| part.notation.view(&part.system, state)));
        let diagram = part.notation.diagram_of_run(&elements);
        Some(TraceSection {
            title,
            subject,
            trace,
            also_shows,
            diagram,
            views: views.collect(),
            sources: &part.sources,
        })
    };
    on_deep_stack(|| html::page(report, titled.chain(simulated).chain(further).filter_map(section).collect()))
}

/// The start, and the state after each step with the bookkeeping that follows it.
fn states(trace: &Trace) -> impl Iterator<Item = &State> {
    let run = &trace.run;
    let whole = run.steps.len() - usize::from(matches!(run.end, End::Stopped(..)));
    let next_steps = trace.steps.iter().map(|step| step.run_step).chain([whole]);
    let done = [0].into_iter().chain(trace.steps.iter().map(|step| step.run_step + 1));
    next_steps.zip(done).map(move |(next, done)| run.before(next.max(done).min(whole)))
}

fn lacks(format: &str) -> Error {
    Diagnostic::error("export", format!("this trace cannot be written as `{format}`")).into()
}
