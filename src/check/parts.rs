//! A model in several parts: each is checked apart, and a property gets the worst of their verdicts.
//!
//! Most parts are small, so `auto` first gives each a short search by the built-in engine, on all cores. A part that
//! is too large for that is replaced by its pieces, or else gets the engines as a single model does.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::portfolio::{Choice, Portfolio};
use super::verdicts::{Verdicts, selected, verdicts};
use super::{Options, wording};
use crate::answer::Budget;
use crate::ir::{Goal, Property};
use crate::kinds::UnknownKind;
use crate::limits;
use crate::loaded::LoadedModel;
use crate::results::{Finding, PartVerdicts, PropertyResult, Report, Verdict, some_of};
use crate::source::{Diagnostic, Fallible, Span};
use crate::threads;

fn listed(part: &LoadedModel) -> impl Iterator<Item = &Property> {
    part.system.properties.iter().filter(|property| !property.advisory)
}

struct Checker<'a> {
    parts: &'a [Arc<LoadedModel>],
    options: &'a Options,
    /// Made once, so that all parts share its clock.
    budget: Budget,
    checked: IndexMap<usize, Verdicts>,
}

pub fn check(parts: &[Arc<LoadedModel>], name: &str, options: &Options) -> Fallible<Report> {
    let all = parts.iter().flat_map(|part| listed(part)).cloned().unique_by(|it| it.name.clone()).collect_vec();
    selected(&all, &options.only)?;
    let portfolio = Portfolio::new(&parts[0], options)?;
    let mut own = Checker { parts, options, budget: portfolio.budget.clone(), checked: IndexMap::new() };
    let is_asked =
        |&at: &usize| listed(&parts[at]).any(|it| options.only.is_empty() || options.only.contains(&it.name));
    let mut pending = parts.iter().positions(|part| part.role.is_needed).filter(is_asked).collect_vec();
    let (mut replaced, mut large) = (FxHashSet::default(), Vec::new());
    while !pending.is_empty() {
        own.side_by_side(&pending, portfolio.choice)?;
        let unfinished = pending.drain(..).filter(|at| own.checked[at].is_unfinished).collect_vec();
        let (divisible, whole): (Vec<_>, Vec<_>) =
            unfinished.into_iter().partition(|&at| !parts[at].role.pieces.is_empty());
        pending.extend(
            divisible
                .iter()
                .flat_map(|&at| &parts[at].role.pieces)
                .unique()
                .filter(|it| !own.checked.contains_key(*it)),
        );
        replaced.extend(divisible);
        large.extend(whole.into_iter().filter(|_| matches!(portfolio.choice, Choice::Auto | Choice::Builtin)));
    }
    for (done, &at) in large.iter().enumerate() {
        let mut whole = Portfolio::new(&parts[at], options)?;
        whole.budget = portfolio.share((large.len() - done) as u32);
        own.checked.insert(at, own.verdicts_of(whole));
    }
    // What a short search has found in a part that is replaced still stands.
    for (_, verdicts) in own.checked.iter_mut().filter(|it| replaced.contains(it.0)) {
        verdicts.results.retain(|result| result.verdict == Verdict::Violated);
    }
    own.checked.sort_keys();
    Ok(own.report(name, &replaced))
}

impl Checker<'_> {
    fn verdicts_of(&self, portfolio: Portfolio) -> Verdicts {
        let is_asked = |it: &&Property| self.options.only.is_empty() || self.options.only.contains(&it.name);
        let model = portfolio.model;
        verdicts(portfolio, &listed(model).filter(is_asked).collect_vec(), self.options)
    }

    fn side_by_side(&mut self, chosen: &[usize], choice: Choice) -> Fallible<()> {
        let cores = threads::count(self.options.threads.unwrap_or(threads::ALL_CORES));
        let workers = cores.clamp(1, chosen.len());
        let one = |at: usize| {
            let mut portfolio = Portfolio::new(
                &self.parts[at],
                &Options { threads: Some((cores / workers).max(1)), ..self.options.clone() },
            )?;
            let keep = self.budget.keep.as_ref().map(|folder| folder.join(format!("part-{}", at + 1)));
            portfolio.budget = Budget {
                memory: self.budget.memory / workers as u64,
                keep,
                progress: Arc::new(|_| {}),
                ..self.budget.clone()
            };
            if matches!(choice, Choice::Auto | Choice::Builtin) {
                (portfolio.choice, portfolio.budget.states) = (Choice::Builtin, limits::PART_STATES);
            }
            Ok((at, self.verdicts_of(portfolio)))
        };
        let done = threads::map_deep(workers, chosen.iter().zip(1..).collect(), |(&at, number): (&usize, usize)| {
            (self.budget.progress)(&format!("part {number} of {}", chosen.len()));
            one(at)
        });
        let done: Vec<_> = done.into_iter().collect::<Fallible<_>>()?;
        self.checked.extend(done);
        Ok(())
    }

    /// A target of a cover is missed only if no part reaches it. Gives a warning for each that is.
    fn merge_covers(&mut self) -> Vec<Diagnostic> {
        let targets = |at: usize, result: &PropertyResult| match listed(&self.parts[at])
            .find(|it| it.name == result.name)
            .map(|it| &it.goal)
        {
            Some(Goal::Cover(targets)) => &targets[..],
            _ => &[],
        };
        let (mut reached, mut warnings) = (FxHashSet::<Span>::default(), Vec::new());
        for (&at, verdicts) in &self.checked {
            let all = verdicts.results.iter().flat_map(|result| targets(at, result)).map(|target| target.origin);
            reached.extend(all.filter(|origin| !verdicts.missed.contains(origin)));
        }
        for (&at, verdicts) in &mut self.checked {
            for result in
                verdicts.results.iter_mut().filter(|it| it.verdict == Verdict::Violated && !targets(at, it).is_empty())
            {
                let missed =
                    targets(at, result).iter().filter(|target| !reached.contains(&target.origin)).collect_vec();
                warnings.extend(
                    missed.iter().map(|target| Diagnostic::warning("unreachable", &target.missed).at(target.origin)),
                );
                (result.verdict, result.reason) = match missed.is_empty() {
                    true => (Verdict::Holds, None),
                    false => (Verdict::Violated, Some(missed.iter().map(|target| &target.missed).join("; "))),
                };
            }
        }
        warnings
    }

    fn report(mut self, name: &str, replaced: &FxHashSet<usize>) -> Report {
        let (mut warnings, first) = (self.merge_covers(), &self.parts[0]);
        warnings.extend(self.checked.values().flat_map(|verdicts| verdicts.warnings.clone()));
        let results = || {
            self.checked
                .iter()
                .flat_map(|(&at, verdicts)| verdicts.results.iter().map(move |result| (&*self.parts[at], result)))
        };
        let mut by_name = IndexMap::<&str, Vec<_>>::new();
        self.parts
            .iter()
            .flat_map(|part| listed(part))
            .for_each(|property| _ = by_name.entry(&property.name).or_default());
        results().for_each(|it| by_name.entry(&it.1.name).or_default().push(it));
        let is_whole = !first.inspection.has_unread_files;
        let merged =
            by_name.into_values().filter_map(|results| worst(&results, is_whole, self.checked.len() > 1)).collect();
        let finding = |(_, result): (_, &PropertyResult)| {
            let trace = result.trace.as_ref().filter(|_| result.verdict == Verdict::Violated)?;
            let source = trace.cause.clone().unwrap_or(result.source.clone());
            let assumed = trace.steps.iter().any(|it| it.assumed.is_some());
            Some(Finding::new(&result.name, &result.text, assumed, source, trace.clone()))
        };
        let findings = results().filter_map(finding).sorted_by_key(|it| (it.assumed, it.trace.steps.len()));
        let findings =
            findings.unique_by(|it| (it.property.clone(), it.source.file.clone(), it.source.line, it.source.column));
        let summary = |(&at, verdicts): (&usize, &Verdicts)| PartVerdicts {
            name: self.parts[at].system.name.clone(),
            files: self.parts[at].files.iter().map(|&file| first.sources.name(file).to_owned()).collect(),
            has_open_calls: self.parts[at].role.is_piece,
            verdicts: verdicts.results.iter().map(|result| (result.name.clone(), result.verdict)).collect(),
        };
        let parts = self.checked.iter().filter(|it| !replaced.contains(it.0)).map(summary).collect_vec();
        let mut report = Report {
            model: name.to_owned(),
            findings: findings.collect(),
            ..wording::report(first, merged, &warnings)
        };
        let open = parts.iter().filter(|part| part.has_open_calls).map(|part| &part.name).collect_vec();
        report.assumptions.extend((!open.is_empty()).then(|| {
            format!("a call graph is too large to search whole, so these are checked one at a time, with their calls and inputs open: {}", some_of(&open, ", "))
        }));
        Report { parts, ..report }
    }
}

/// Of violations, the one with the plainest run.
fn worst(results: &[(&LoadedModel, &PropertyResult)], is_whole: bool, names_parts: bool) -> Option<PropertyResult> {
    let badness = |result: &PropertyResult| {
        (result.failed, result.verdict == Verdict::Violated, result.verdict == Verdict::Unknown)
    };
    let worst = results.iter().max_set_by_key(|it| badness(it.1));
    let length = |result: &PropertyResult| {
        result.trace.as_ref().map(|it| (it.steps.iter().any(|step| step.assumed.is_some()), it.steps.len()))
    };
    let mut result = worst.iter().min_by_key(|it| length(it.1))?.1.clone();
    let names = worst.iter().map(|it| &it.0.system.name).unique().collect_vec();
    match result.verdict {
        Verdict::Holds if !is_whole => {
            let reason = "it holds in the files that could be read".to_owned();
            (result.verdict, result.reason, result.unknown_kind) =
                (Verdict::Unknown, Some(reason), Some(UnknownKind::NotChecked));
        }
        Verdict::Violated if result.trace.is_none() => {
            result.reason = Some(some_of(
                &worst
                    .iter()
                    .flat_map(|it| it.1.reason.iter().flat_map(|reason| reason.split("; ")))
                    .unique()
                    .collect_vec(),
                "; ",
            ));
        }
        Verdict::Unknown if names_parts => {
            result.reason = result.reason.map(|reason| format!("in {}: {reason}", some_of(&names, ", ")))
        }
        _ => {}
    }
    result.notes.retain(|_| !names_parts);
    Some(result)
}
