//! One HTML file that needs no network: the verdicts, and each trace with its picture and a stepper.

use askama::Template;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::{Value, json};

use super::chart::{heading, receipt_text, sending_text};
use super::page::change_text;
use super::svg::{STYLE, shortened};
use super::{drawing, sequence};
use crate::lift::diagram::Diagram;
use crate::lift::view::View;
use crate::results::{Report, Step, Trace};
use crate::source::{Location, Sources, file_name};

/// Lines that are given on each side of one that a step names, and letters of each.
const CONTEXT: usize = 40;
const LONGEST_LINE: usize = 300;

/// A trace, with the diagram and the state views that its model gives for it.
pub struct TraceSection<'a> {
    pub title: String,
    pub subject: &'a str,
    pub trace: &'a Trace,
    /// The traces of other properties that it stands for.
    pub also_shows: Vec<&'a Trace>,
    pub diagram: Option<Diagram>,
    /// At the start, and after each step.
    pub views: Vec<View>,
}

#[derive(Template)]
#[template(path = "report/page.html")]
struct Page<'a> {
    report: &'a Report,
    runs: Vec<Run<'a>>,
    picture_style: &'a str,
    stepper: &'a str,
}

struct Run<'a> {
    title: String,
    subject: &'a str,
    trace: &'a Trace,
    also_shows: Vec<&'a Trace>,
    /// Each with its name.
    pictures: Vec<(String, String)>,
    steps: Vec<Line>,
    /// For the stepper.
    data: Value,
}

struct Line {
    heading: String,
    place: String,
    /// Each with its class.
    remarks: Vec<(&'static str, String)>,
    is_in_loop: bool,
    actor: Option<usize>,
}

pub fn page(report: &Report, sections: Vec<TraceSection>, sources: &Sources) -> String {
    Page {
        report,
        runs: sections.into_iter().map(|section| run(section, sources)).collect(),
        picture_style: STYLE,
        stepper: include_str!("../../templates/report/stepper.js"),
    }
    .to_string()
}

impl Page<'_> {
    fn lines_of(&self, trace: &Trace) -> Vec<Line> {
        lines(trace)
    }

    /// The number of the section that shows a property's trace.
    fn section_of(&self, trace: &Trace) -> usize {
        let own = self.runs.iter().position(|run| std::ptr::eq(run.trace, trace));
        own.or_else(|| self.runs.iter().position(|run| run.also_shows.iter().any(|it| std::ptr::eq(*it, trace))))
            .unwrap_or(0)
            + 1
    }
}

fn lines(trace: &Trace) -> Vec<Line> {
    trace.steps.iter().enumerate().map(|(at, step)| line(trace, at, step)).collect()
}

fn line(trace: &Trace, at: usize, step: &Step) -> Line {
    let mut remarks =
        Vec::from_iter(step.receives.map(|message| ("message", receipt_text(trace, &trace.messages[message]))));
    remarks.extend(step.assumed.iter().map(|assumed| ("assumed", format!("assumed: {assumed}"))));
    remarks.extend(step.details.iter().map(|detail| match &detail.source {
        Some(place) => ("statement", format!("{}  {}", place.brief(), detail.text)),
        None => ("detail", detail.text.clone()),
    }));
    remarks.extend(step.changes.iter().map(|(name, change)| ("change", change_text(name, change))));
    remarks.extend(step.sends.iter().map(|&message| ("message", sending_text(trace, &trace.messages[message]))));
    Line {
        heading: if trace.has_columns { step.event.clone() } else { heading(trace, step) },
        actor: step.actor,
        place: step.source.brief(),
        remarks,
        is_in_loop: trace.loop_start.is_some_and(|start| at >= start),
    }
}

fn run<'a>(
    TraceSection { title, subject, trace, also_shows, diagram, views }: TraceSection<'a>,
    sources: &Sources,
) -> Run<'a> {
    let tokens = views.iter().take(1).flat_map(|view| &view.tokens).map(|token| token.0.as_str());
    let touched = tokens
        .chain(trace.steps.iter().flat_map(|step| &step.elements).map(String::as_str))
        .filter(|id| !id.is_empty())
        .unique()
        .collect_vec();
    let mut pictures = Vec::from_iter(diagram.map(|diagram| match drawing::svg(diagram, &touched) {
        (svg, 0) => ("Model".to_owned(), svg),
        (svg, left_out) => (format!("Model, without {left_out} nodes far from the run"), svg),
    }));
    pictures.extend(
        (!trace.participants.is_empty() && !trace.has_columns)
            .then(|| ("Messages".to_owned(), sequence::svg(trace, false))),
    );

    // A long run changes little from step to step, so each table is given once.
    let (mut tables, files) = (IndexSet::new(), excerpts(trace.steps.iter().map(|step| &step.source), sources));
    let frame = |(view, step): (&'_ View, Option<&Step>)| {
        let place = step.map(|step| (files.get_index_of(step.source.file.as_str()), step.source.line));
        let shown = view.tables.iter().map(|table| tables.insert_full(table.clone()).0).collect_vec();
        json!({ "panels": shown, "tokens": view.tokens, "elements": step.map(|step| &step.elements), "place": place })
    };
    let frames = views.iter().zip([None].into_iter().chain(trace.steps.iter().map(Some))).map(frame).collect_vec();
    let files = files.iter().map(|(name, lines)| json!({ "name": file_name(name), "lines": lines })).collect_vec();
    let data = json!({ "frames": frames, "panels": tables, "files": files, "loop": trace.loop_start });
    Run { title, subject, trace, also_shows, pictures, steps: lines(trace), data }
}

/// For each file, the lines around the places, by their numbers.
fn excerpts<'a>(
    places: impl Iterator<Item = &'a Location>,
    sources: &Sources,
) -> IndexMap<&'a str, IndexMap<usize, String>> {
    let mut wanted = IndexMap::<&str, IndexSet<usize>>::new();
    places.for_each(|place| {
        wanted.entry(&place.file).or_default().extend(place.line.saturating_sub(CONTEXT)..=place.line + CONTEXT)
    });
    let excerpt = |(name, numbers): (&'a str, IndexSet<usize>)| {
        let lines =
            sources.text_named(name).unwrap_or_default().lines().zip(1..).filter(|line| numbers.contains(&line.1));
        (name, lines.map(|(text, number)| (number, shortened(text, LONGEST_LINE))).collect())
    };
    wanted.into_iter().map(excerpt).collect()
}
