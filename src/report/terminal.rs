//! Reports, counts and inspections as the command prints them. Diagnostics are printed apart from them.

use indexmap::IndexMap;
use itertools::Itertools;

use super::page::{BOLD, CAUTION, DIM, GOOD, PLAIN, Page, grouped, padded, width};
use super::svg::shortened;
use super::{TextStyle, chart, findings, parts};
use crate::results::{
    Abstraction, Exploration, Inspection, NotChecked, PropertyResult, Report, Trace, TraceKind, Verdict, some_of,
};

/// With more properties, what has failed would be lost among them.
const SHORT_TABLE: usize = 12;

impl TraceKind {
    /// Goes before the property's name.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::CounterExample => "Counter-example to",
            Self::Witness => "Witness of",
            Self::Obstacle => "What keeps us from deciding",
            Self::Simulation => "A run of",
        }
    }
}

impl Report {
    /// Each note once, with the properties that it is about.
    pub(super) fn grouped_notes(&self) -> Vec<String> {
        let notes =
            self.results.iter().flat_map(|result| result.notes.iter().map(move |note| (note, result.full_name())));
        let mut by_note: IndexMap<&String, Vec<String>> = IndexMap::new();
        notes.for_each(|(note, name)| by_note.entry(note).or_default().push(name));
        let note = |(note, names): (&String, Vec<String>)| {
            if names.len() == self.results.len() { note.clone() } else { format!("{}: {note}", some_of(&names, ", ")) }
        };
        by_note.into_iter().map(note).collect()
    }

    /// A line for each property, what was assumed, and then each trace.
    pub fn to_text(&self, style: &TextStyle) -> String {
        let mut page = Page::new(style);
        page.line(&[(BOLD, &self.model), (DIM, &format!("  {}", settings(&self.parameters).join(" ")))]);
        if let Some(coverage) = &self.coverage {
            findings::draw(&mut page, self, coverage);
            return page.text;
        }
        verdicts(&mut page, self);
        page.list("Not checked", self.not_checked.iter().map(NotChecked::describe));
        page.list("Notes", self.grouped_notes());
        let abstracted = match self.abstractions.len() {
            0 => None,
            1 => Some("1 abstraction, which `tracelift inspect` shows".to_owned()),
            many => Some(format!("{many} abstractions, which `tracelift inspect` lists")),
        };
        page.list("Assumed", self.assumptions.iter().cloned().chain(abstracted));
        parts::draw(&mut page, self);
        for (result, trace, others) in self.shown_traces().into_iter().filter(|it| it.0.accepted.is_none()) {
            page.gap();
            page.line(&[(
                if result.verdict == Verdict::Holds { BOLD } else { result.style() },
                &parts::title(result, trace, &others),
            )]);
            page.indented(2, DIM, &result.text);
            chart::draw(&mut page, trace);
        }
        self.run.iter().for_each(|run| {
            page.gap();
            chart::draw(&mut page, run);
        });
        page.text
    }
}

/// With many properties, a summary comes first, then what has failed, and what holds is only named.
fn verdicts(page: &mut Page, report: &Report) {
    let is_long = report.results.len() > SHORT_TABLE || report.results.iter().any(|result| result.model.is_some());
    let (mut rows, holding): (Vec<_>, Vec<_>) =
        report.results.iter().partition(|it| !is_long || it.verdict != Verdict::Holds);
    if is_long {
        page.line(&[(BOLD, &report.summary())]);
        rows.sort_by_key(|result| result.urgency());
    }
    let widest =
        |text: fn(&PropertyResult) -> String| rows.iter().map(|it| width(&text(it))).max().unwrap_or(0).min(60) + 2;
    let (verdicts, names) = (widest(|it| it.verdict_words().into()).max(10), widest(PropertyResult::full_name));
    let engines = widest(PropertyResult::engine_label);
    for result in &rows {
        let verdict = format!("  {}", padded(result.verdict_words(), verdicts));
        let (name, engine) =
            (padded(&format!("{}  ", result.full_name()), names), padded(&result.engine_label(), engines));
        let first = [(result.style(), &*verdict), (BOLD, &name), (DIM, &engine)];
        page.hanging(
            &first,
            &[(PLAIN, &" ".repeat(2 + verdicts + names + engines))],
            DIM,
            &shortened(&result.text, 100),
        );
        let reasons = result.reason.iter().map(|reason| some_of(&reason.split("; ").collect_vec(), "; "));
        reasons.chain(result.accepted.clone()).for_each(|line| page.indented(2 + verdicts, PLAIN, &line));
    }
    for (model, results) in &holding.into_iter().chunk_by(|result| &result.model) {
        let names = some_of(&results.map(|result| &result.name).collect_vec(), ", ");
        let line = model.as_ref().map_or(names.clone(), |model| format!("{model}: {names}"));
        page.hanging(
            &[(GOOD, &format!("  {}", padded("holds", verdicts)))],
            &[(PLAIN, &" ".repeat(2 + verdicts))],
            PLAIN,
            &line,
        );
    }
}

impl Trace {
    /// The sequence chart, or the numbered steps.
    pub fn to_text(&self, style: &TextStyle) -> String {
        let mut page = Page::new(style);
        chart::draw(&mut page, self);
        page.text
    }
}

impl Exploration {
    /// The counts, and the ways in which runs end.
    pub fn to_text(&self, style: &TextStyle) -> String {
        let mut page = Page::new(style);
        let [transitions, deadlocks, finals] =
            [self.transitions, self.deadlocks, self.finals].map(|it| it.map(grouped));
        let many = self.states_exact.as_ref().map(|digits| format!("{digits} (about 10^{})", digits.len() - 1));
        let counts = [self.states.map(grouped).or(many), transitions, deadlocks, finals];
        for (count, what) in counts.into_iter().zip(["states", "transitions", "deadlocks", "proper ends"]) {
            let at_least = if self.complete { "" } else { "at least " };
            let figure = count
                .as_ref()
                .map_or_else(|| format!("not given by {}", self.engine), |count| format!("{at_least}{count}"));
            page.line(&[(PLAIN, &padded(what, 13)), (if count.is_some() { BOLD } else { DIM }, &figure)]);
        }
        self.reason.iter().for_each(|reason| page.indented(0, CAUTION, &format!("incomplete: {reason}")));
        page.list("Notes", &self.notes);
        page.list("Outcomes", &self.outcome_lines);
        page.text
    }
}

impl Inspection {
    /// What was read, assumed and abstracted.
    pub fn to_text(&self, style: &TextStyle) -> String {
        let mut page = Page::new(style);
        let figures = self.summary.iter().map(|(key, value)| format!("{}: {}", key.replace('_', " "), figure(value)));
        page.list(&format!("Read as {}", self.formalism_title), figures);
        self.sections.iter().for_each(|section| page.list(&section.title, &section.lines));
        page.list("Parameters", settings(&self.parameters));
        page.list("Properties", self.properties.iter().map(|(name, text)| format!("{name}: {text}")));
        page.list("Not checked", self.not_checked.iter().map(NotChecked::describe));
        page.list("Assumed", &self.assumptions);
        page.list("Bounds", &self.bounds);
        page.list(
            "Abstracted",
            self.abstractions.iter().map(|Abstraction { text, source }| format!("{}: {text}", source.brief())),
        );
        page.text
    }
}

fn settings(parameters: &IndexMap<String, i64>) -> impl Iterator<Item = String> {
    parameters.iter().map(|(name, value)| format!("{name}={value}"))
}

fn figure(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::String(text) => text.clone(),
        serde_json::Value::Array(items) => items.iter().map(figure).join(", "),
        serde_json::Value::Object(entries) => {
            entries.iter().map(|(key, value)| format!("{key} ({})", figure(value))).join(", ")
        }
        _ => value.to_string(),
    }
}
