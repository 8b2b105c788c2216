//! The first screen for input that was checked in parts: what was found, and then what was and was not checked.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::columns;
use super::page::{BAD, BOLD, CAUTION, DIM, PLAIN, Page, change_text};
use crate::results::{Finding, NotChecked, Report, Verdict, some_of};

/// So many of each kind are shown. The JSON and the HTML have all.
const SHOWN: usize = 8;

fn grouped<'r, T, K: std::hash::Hash + Eq>(items: &'r [T], key: impl Fn(&'r T) -> K) -> IndexMap<K, Vec<&'r T>> {
    let mut groups = IndexMap::<K, Vec<&T>>::new();
    items.iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}

pub fn draw(page: &mut Page, report: &Report, coverage: &str) {
    let (accepted, new): (Vec<Finding>, Vec<Finding>) =
        report.findings.iter().cloned().partition(|it| it.accepted.is_some());
    for (cause, findings) in grouped(&new, |finding| &finding.cause) {
        page.gap();
        page.line(&[
            (if findings[0].assumed { CAUTION } else { BAD }, cause),
            (DIM, &format!("  ({})", findings.len())),
        ]);
        findings.iter().take(SHOWN).for_each(|finding| describe(page, finding));
        if findings.len() > SHOWN {
            page.gap();
            page.indented(
                2,
                DIM,
                &format!("Also at {}.", findings[SHOWN..].iter().map(|it| it.source.brief()).join(", ")),
            );
        }
    }
    page.list(
        "Accepted",
        accepted
            .iter()
            .map(|it| format!("{} {}: {}", it.source.brief(), it.property, it.accepted.as_deref().unwrap_or(""))),
    );
    page.gap();
    page.indented(0, BOLD, &format!("{coverage}."));
    let causes = grouped(&report.not_checked, |part| &part.reason)
        .into_values()
        .sorted_by_key(|parts| Reverse(parts.len()))
        .collect_vec();
    let cause = |parts: &Vec<&NotChecked>| {
        NotChecked {
            name: some_of(&parts.iter().map(|it| &it.name).collect_vec(), ", "),
            may_write: Vec::new(),
            ..parts[0].clone()
        }
        .describe()
    };
    let rest = (causes.len() > SHOWN)
        .then(|| format!("and {} more causes, which `tracelift inspect` lists", causes.len() - SHOWN));
    page.list("Not checked", causes.iter().take(SHOWN).map(cause).chain(rest));
    page.gap();
    let by_verdict = grouped(&report.results, |it| {
        (it.verdict_words(), it.reason.as_ref().filter(|_| it.verdict != Verdict::Holds))
    });
    for ((word, reason), results) in by_verdict.into_iter().sorted_by_key(|it| it.1[0].urgency()) {
        let first = [(results[0].style(), &*format!("  {word:<11}"))];
        page.hanging(
            &first,
            &[(PLAIN, &" ".repeat(13))],
            PLAIN,
            &some_of(&results.iter().map(|it| &it.name).collect_vec(), ", "),
        );
        reason.into_iter().for_each(|reason| page.indented(13, DIM, reason));
    }
    // Without findings, as under `--only`, a violation is shown by its own trace.
    for trace in report
        .results
        .iter()
        .filter(|_| report.findings.is_empty())
        .filter_map(|it| it.trace.as_ref())
        .chain(&report.run)
    {
        page.gap();
        super::chart::draw(page, trace);
    }
    page.list("Assumed", &report.assumptions);
}

fn describe(page: &mut Page, Finding { property, source, trace, .. }: &Finding) {
    page.gap();
    page.line(&[(BOLD, &format!("  {}", source.brief())), (DIM, &format!("  {property}"))]);
    trace.opening.iter().for_each(|line| page.indented(4, PLAIN, line));
    let statements = page.style.statements;
    if trace.has_columns {
        columns::draw(page, trace, 4);
        page.gap();
    }
    for step in trace.steps.iter().filter(|_| !trace.has_columns) {
        page.indented(4, BOLD, &step.event);
        step.assumed.iter().for_each(|values| page.indented(6, CAUTION, &format!("assumed: {values}")));
        for detail in step.details.iter().filter(|_| statements) {
            page.indented(
                6,
                DIM,
                &format!("{}  {}", detail.source.as_ref().map_or(String::new(), |it| it.brief()), detail.text),
            );
        }
        step.changes.iter().for_each(|(name, change)| page.indented(6, PLAIN, &change_text(name, change)));
    }
    trace.ending.iter().for_each(|line| page.indented(4, PLAIN, line));
    columns::list_repairs(page, trace, 4);
}
