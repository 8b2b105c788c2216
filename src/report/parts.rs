//! The findings of a model that was checked in parts, each once however many properties it breaks.

use indexmap::IndexMap;
use itertools::Itertools;

use super::page::{BOLD, CAUTION, DIM, PLAIN, Page};
use crate::results::{Finding, PropertyResult, Report, Trace, Verdict};

/// So many findings get a diagram and a stepper. The others get their steps as text.
const MOST_DRAWN: usize = 40;

impl Report {
    /// Each place with its findings, those in one file together.
    pub(super) fn findings_by_place(&self) -> Vec<Vec<&Finding>> {
        let mut places = IndexMap::<_, Vec<_>>::new();
        self.findings
            .iter()
            .for_each(|it| places.entry((&it.source.file, it.source.line, it.source.column)).or_default().push(it));
        places.sort_keys();
        places.into_values().collect()
    }

    /// The findings of parts whose runs a page shows beside those of the results.
    pub(crate) fn further_findings(&self) -> Vec<&Finding> {
        let is_shown = |finding: &Finding| {
            self.results
                .iter()
                .flat_map(|it| &it.trace)
                .any(|it| it.cause == finding.trace.cause && it.model == finding.trace.model)
        };
        let firsts =
            self.findings_by_place().into_iter().filter(|_| !self.parts.is_empty()).map(|findings| findings[0]);
        firsts.filter(|finding| !is_shown(finding)).take(MOST_DRAWN).collect()
    }

    /// The results whose traces are shown, each with the other properties that the same fault breaks.
    pub(crate) fn shown_traces(&self) -> Vec<(&PropertyResult, &Trace, Vec<&PropertyResult>)> {
        let mut shown = Vec::<(&PropertyResult, &Trace, Vec<&PropertyResult>)>::new();
        let results = self.results.iter().sorted_by_key(|result| result.urgency());
        for (result, trace) in results.filter_map(|result| Some((result, result.trace.as_ref()?))) {
            let is_same = |it: &&mut (&PropertyResult, &Trace, _)| {
                let are_faults = [(result, trace), (it.0, it.1)]
                    .iter()
                    .all(|(result, trace)| result.verdict == Verdict::Violated && trace.cause.is_some());
                are_faults
                    && it.0.urgency() == result.urgency()
                    && (it.1.cause == trace.cause || it.1.model == trace.model && are_one_run(it.1, trace))
            };
            match shown.iter_mut().find(is_same) {
                // The longer run shows both.
                Some(earlier) if earlier.1.cause != trace.cause && trace.steps.len() > earlier.1.steps.len() => {
                    earlier.2.insert(0, earlier.0);
                    (earlier.0, earlier.1) = (result, trace);
                }
                Some(earlier) => earlier.2.push(result),
                None => shown.push((result, trace, Vec::new())),
            }
        }
        shown
    }
}

/// Whether one is the beginning of the other.
fn are_one_run(a: &Trace, b: &Trace) -> bool {
    a.run.steps.iter().zip(&b.run.steps).all(|(a, b)| a.call == b.call)
}

/// `Counter-example to a, b and c`.
pub(crate) fn title(result: &PropertyResult, trace: &Trace, others: &[&PropertyResult]) -> String {
    let names = [result.name.as_str()].into_iter().chain(others.iter().map(|it| it.name.as_str())).collect_vec();
    let (last, first) = (names[names.len() - 1], names[..names.len() - 1].join(", "));
    let model = result.model.as_ref().map_or(String::new(), |model| format!(" in {model}"));
    format!("{} {first}{}{last}{model}", trace.kind.title(), if first.is_empty() { "" } else { " and " })
}

pub fn draw(page: &mut Page, report: &Report) {
    let mut places = report.findings_by_place();
    places.retain(|findings| findings.iter().any(|finding| finding.accepted.is_none()));
    let is_sound = |verdicts: &IndexMap<String, Verdict>| verdicts.values().all(|it| *it == Verdict::Holds);
    let sound = report.parts.iter().filter(|part| is_sound(&part.verdicts)).count();
    if report.parts.len() > 1 {
        page.gap();
        page.indented(
            0,
            BOLD,
            &format!("{} parts were checked apart. Everything holds in {sound} of them.", report.parts.len()),
        );
    }
    let is_needed = places.len() > report.shown_traces().len() || report.findings.iter().any(|it| it.model.is_some());
    for findings in places.iter().filter(|_| is_needed) {
        let Finding { source, trace, assumed, .. } = findings[0];
        page.gap();
        let properties = format!("  {}", findings.iter().map(|it| &it.property).join(", "));
        page.line(&[
            (BOLD, &format!("{}:{}", source.file, source.line)),
            (DIM, &properties),
            (CAUTION, if *assumed { "  (rests on an assumed step)" } else { "" }),
        ]);
        trace.ending.iter().for_each(|line| page.indented(2, PLAIN, line));
    }
}
