//! One HTML file that needs no network. It answers what failed, why, and what was assumed.

use askama::Template;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::chart::{heading, receipt_text, sending_text, shown_values};
use super::page::change_text;
use super::svg::{STYLE, shortened};
use super::{drawing, sequence};
use crate::graph::reachable;
use crate::lift::diagram::Diagram;
use crate::lift::view::View;
use crate::results::{Finding, PropertyResult, Report, Step, Trace, TraceKind, Verdict};
use crate::source::{Location, Sources, file_name};

/// Lines that are given on each side of one that a step names, and letters of each.
const CONTEXT: usize = 40;
const LONGEST_LINE: usize = 300;
/// A longer reason or formula is folded.
const LONGEST_TEXT: usize = 240;

/// A trace, with the diagram and the state views that its model gives for it.
pub struct TraceSection<'a> {
    pub title: String,
    pub subject: &'a str,
    pub trace: &'a Trace,
    /// The traces of other properties that it stands for.
    pub also_shows: Vec<&'a Trace>,
    pub diagram: Option<Diagram>,
    /// At the start, and after each step. A long run lacks some.
    pub views: Vec<Option<View>>,
    pub sources: &'a Sources,
}

#[derive(Template)]
#[template(path = "report/page.html")]
struct Page<'a> {
    report: &'a Report,
    failing: Vec<&'a PropertyResult>,
    holding: Vec<&'a PropertyResult>,
    runs: Vec<Run<'a>>,
    /// By the address of a trace, the number of the section that shows it.
    sections: FxHashMap<*const Trace, usize>,
    picture_style: &'a str,
    script: &'a str,
}

struct Run<'a> {
    title: String,
    subject: &'a str,
    trace: &'a Trace,
    is_failure: bool,
    /// Each with its name.
    pictures: Vec<(String, String)>,
    has_diagram: bool,
    steps: Vec<Line>,
    /// For the stepper.
    data: Value,
}

struct Line {
    heading: String,
    place: String,
    /// The line of the source, for print.
    code: String,
    remarks: Vec<Remark>,
    is_in_loop: bool,
    actor: Option<usize>,
}

struct Remark {
    class: &'static str,
    text: String,
    /// The statement that it leads to: in words, and as the number of its file and its line.
    place: Option<(String, usize, usize)>,
}

/// For each file, the lines around some places, by their numbers.
type Excerpts<'a> = IndexMap<&'a str, IndexMap<usize, String>>;

pub fn page<'a>(report: &'a Report, sections: Vec<TraceSection<'a>>) -> String {
    let traces = |(section, number): (&TraceSection, usize)| {
        [section.trace]
            .iter()
            .chain(&section.also_shows)
            .map(|&trace| (std::ptr::from_ref(trace), number))
            .collect_vec()
    };
    let (holding, failing) =
        report.results.iter().sorted_by_key(|it| it.urgency()).partition(|it| it.verdict == Verdict::Holds);
    Page {
        report,
        failing,
        holding,
        sections: sections.iter().zip(1..).flat_map(traces).collect(),
        runs: sections.into_iter().map(run).collect(),
        picture_style: STYLE,
        script: concat!(
            include_str!("../../templates/report/state.js"),
            include_str!("../../templates/report/stepper.js")
        ),
    }
    .to_string()
}

impl Page<'_> {
    fn lines_of(&self, trace: &Trace) -> Vec<Line> {
        lines(trace, &Excerpts::new())
    }

    fn section_of(&self, result: &PropertyResult) -> Option<usize> {
        self.sections.get(&std::ptr::from_ref(result.trace.as_ref()?)).copied()
    }

    /// A cause that only repeats what the property demands would read as good news.
    fn what_happens<'a>(&self, finding: &'a Finding) -> &'a str {
        let is_demand = self.failing.iter().any(|result| result.text == finding.cause);
        finding.trace.ending.first().filter(|_| is_demand).unwrap_or(&finding.cause)
    }

    /// The start of a text that is too long for a row.
    fn beginning(&self, text: &str) -> Option<String> {
        Some(shortened(text, LONGEST_TEXT)).filter(|start| start != text)
    }
}

fn lines(trace: &Trace, files: &Excerpts) -> Vec<Line> {
    trace.steps.iter().enumerate().map(|(at, step)| line(trace, at, step, files)).collect()
}

fn line(trace: &Trace, at: usize, step: &Step, files: &Excerpts) -> Line {
    let remark = |class, text: String, place: Option<&Location>| {
        let place = place.and_then(|place| Some((place.brief(), files.get_index_of(place.file.as_str())?, place.line)));
        Remark { class, text, place }
    };
    let mut remarks =
        Vec::from_iter(step.receives.map(|it| remark("message", receipt_text(trace, &trace.messages[it]), None)));
    remarks.extend(step.assumed.iter().map(|assumed| remark("assumed", format!("assumed: {assumed}"), None)));
    remarks.extend(step.details.iter().map(|detail| {
        remark(
            if detail.source.is_some() { "statement" } else { "detail" },
            detail.text.clone(),
            detail.source.as_ref(),
        )
    }));
    remarks.extend(
        step.changes.iter().map(|(name, change)| remark("change", change_text(name, change), change.source.as_ref())),
    );
    remarks.extend(step.sends.iter().map(|&it| remark("message", sending_text(trace, &trace.messages[it]), None)));
    remarks.extend(shown_values(step).map(|text| remark("detail", text, None)));
    let code = files.get(step.source.file.as_str()).and_then(|lines| lines.get(&step.source.line));
    Line {
        heading: if trace.has_columns { step.event.clone() } else { heading(trace, step) },
        actor: step.actor,
        place: step.source.brief(),
        code: code.map_or(String::new(), |code| code.trim().to_owned()),
        remarks,
        is_in_loop: trace.loop_start.is_some_and(|start| at >= start),
    }
}

fn run(TraceSection { title, subject, trace, also_shows: _, diagram, views, sources }: TraceSection) -> Run {
    let lit = diagram.as_ref().map_or(Vec::new(), |diagram| lit_elements(diagram, trace));
    let names = diagram.as_ref().map(descriptions).unwrap_or_default();
    let tokens = views.iter().take(1).flatten().flat_map(|view| &view.tokens).map(|token| token.0.as_str());
    let touched = tokens.chain(trace.steps.iter().flat_map(|step| &step.elements).map(String::as_str));
    let (touched, has_diagram) = (touched.filter(|id| !id.is_empty()).unique().collect_vec(), diagram.is_some());
    let mut pictures = Vec::from_iter(diagram.map(|diagram| match drawing::svg(diagram, &touched) {
        (svg, 0) => ("Model".to_owned(), svg),
        (svg, left_out) => (format!("Model, without {left_out} nodes far from the run"), svg),
    }));
    let has_chart = !trace.participants.is_empty() && !trace.has_columns;
    pictures.extend(has_chart.then(|| ("Messages".to_owned(), sequence::svg(trace, false))));

    let places = trace.steps.iter().flat_map(|step| {
        let statements = step.details.iter().map(|it| &it.source).chain(step.changes.values().map(|it| &it.source));
        statements.flatten().chain([&step.source])
    });
    // A long run changes little from step to step, so each table is given once.
    let (mut tables, files) = (IndexSet::new(), excerpts(places, sources));
    let place = |place: &Location| (files.get_index_of(place.file.as_str()), place.line);
    let frame = |(at, view): (usize, Option<View>)| {
        let (step, (shown, tokens)) = (at.checked_sub(1), view.map(|view| (view.tables, view.tokens)).unzip());
        let panels = shown.map(|shown| shown.into_iter().map(|table| tables.insert_full(table).0).collect_vec());
        let changes = step.iter().flat_map(|&at| &trace.steps[at].changes);
        let writers = changes.filter_map(|(name, change)| Some((name, place(change.source.as_ref()?)))).collect_vec();
        let (elements, place) = (step.and_then(|at| lit.get(at)), step.map(|at| place(&trace.steps[at].source)));
        json!({ "panels": panels, "tokens": tokens.unwrap_or_default(), "elements": elements, "place": place, "writers": writers })
    };
    let frames = views.into_iter().enumerate().map(frame).collect_vec();
    let texts = files.iter().map(|(name, lines)| json!({ "name": file_name(name), "lines": lines })).collect_vec();
    let data = json!({ "frames": frames, "panels": tables, "files": texts, "names": names, "loop": trace.loop_start });
    let is_failure = trace.kind == TraceKind::CounterExample;
    Run { title, subject, trace, is_failure, pictures, has_diagram, steps: lines(trace, &files), data }
}

/// For each step, its elements that are drawn, or else the nearest that is.
fn lit_elements<'a>(diagram: &Diagram, trace: &'a Trace) -> Vec<Vec<&'a String>> {
    let drawn: FxHashSet<&String> =
        diagram.nodes.iter().map(|it| &it.id).chain(diagram.edges.iter().map(|it| &it.id)).collect();
    let lit = |step: &'a Step| match step.elements.iter().filter(|id| drawn.contains(id)).collect_vec() {
        own if own.is_empty() => step.near.iter().filter(|id| drawn.contains(id)).take(1).collect(),
        own => own,
    };
    trace.steps.iter().map(lit).collect()
}

/// Words for each node that has no label, and an identifier that an editor has made up.
fn descriptions(diagram: &Diagram) -> IndexMap<String, String> {
    const MOST_LOOKED_AT: usize = 20;
    let labels: FxHashMap<&str, &str> =
        diagram.nodes.iter().map(|node| (node.id.as_str(), node.label.trim())).collect();
    let ends = diagram.edges.iter().map(|edge| (edge.from.as_str(), edge.to.as_str()));
    let sides =
        [("after", ends.clone().map(|(from, to)| (to, from)).into_group_map()), ("before", ends.into_group_map())];
    let describe = |id: &str| {
        sides.iter().find_map(|(word, neighbours)| {
            let mut room = 0..MOST_LOOKED_AT;
            let near = reachable([id], |it| room.next().and(neighbours.get(it)).into_iter().flatten().copied());
            near.iter()
                .find_map(|it| labels.get(it).filter(|label| !label.is_empty()))
                .map(|label| format!("{word} \"{label}\""))
        })
    };
    let is_made_up = |id: &str| id.len() >= 8 && id.contains(|letter: char| letter.is_ascii_digit());
    let unlabelled = labels.iter().filter(|it| it.1.is_empty() && is_made_up(it.0)).map(|it| *it.0);
    let own_id = |id: &str| id.rsplit('#').next().unwrap_or(id).to_owned();
    unlabelled.sorted().filter_map(|id| Some((own_id(id), describe(id)?))).collect()
}

fn excerpts<'a>(places: impl Iterator<Item = &'a Location>, sources: &Sources) -> Excerpts<'a> {
    let mut wanted = IndexMap::<&str, FxHashSet<usize>>::new();
    for (file, line) in places.map(|place| (&place.file, place.line)).unique() {
        wanted.entry(file).or_default().extend(line.saturating_sub(CONTEXT)..=line + CONTEXT);
    }
    let excerpt = |(name, numbers): (&'a str, FxHashSet<usize>)| {
        let lines =
            sources.text_named(name).unwrap_or_default().lines().zip(1..).filter(|line| numbers.contains(&line.1));
        (name, lines.map(|(text, number)| (number, shortened(text, LONGEST_LINE))).collect())
    };
    wanted.into_iter().map(excerpt).collect()
}
