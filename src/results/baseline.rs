//! Findings that a team has accepted, so that only new ones fail a build.

use std::path::Path;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::identity::Key;
use super::{Diagnostic, Error, Report, Verdict};
use crate::source::{self, Fallible, Sources, Span};

/// A file of accepted findings, each with a reason.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    sources: Sources,
    entries: Vec<(Key, String, Span)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<E> {
    #[serde(default = "Vec::new")]
    accepted: Vec<E>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    file: String,
    property: String,
    code: Option<String>,
    occurrence: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unknown: bool,
    #[serde(default)]
    reason: String,
}

impl Baseline {
    /// Refuses an entry that gives no reason.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut sources = Sources::default();
        match entries(path, &mut sources) {
            Ok(entries) => Ok(Self { sources, entries }),
            Err(problem) => Err(Diagnostic::located(&problem, &sources).into()),
        }
    }
}

fn entries(path: &Path, sources: &mut Sources) -> Fallible<Vec<(Key, String, Span)>> {
    let file = sources.read(path)?;
    let problem = |message: &str, at| source::Diagnostic::error("baseline", message).at(Span::new(file, at));
    let parsed: File<Spanned<Entry>> =
        toml::from_str(&sources.text(file)).map_err(|error| problem(error.message(), error.span().unwrap_or(0..0)))?;
    let entry = |entry: Spanned<Entry>| {
        let at = entry.span();
        let Entry { file: path, property, code, occurrence, unknown, reason } = entry.into_inner();
        if reason.trim().is_empty() {
            return Err(
                problem("this finding is accepted without a reason", at).help("say in `reason` why it may stay")
            );
        }
        Ok((Key { file: path, property, code, occurrence, is_unknown: unknown }, reason, Span::new(file, at)))
    };
    parsed.accepted.into_iter().map(entry).collect()
}

impl Report {
    /// Marks what a baseline accepts. If `all` properties were checked, an entry for these files that accepts nothing
    /// gets a warning.
    pub fn accept(&mut self, baseline: &Baseline, all: bool) {
        let reasons: FxHashMap<&Key, &String> = baseline.entries.iter().map(|entry| (&entry.0, &entry.1)).collect();
        let mut used = FxHashSet::default();
        let mut reason_for =
            |key: &Key| reasons.get_key_value(key).map(|(&key, &reason)| (used.insert(key), reason.clone()).1);
        self.findings.iter_mut().for_each(|finding| finding.accepted = reason_for(&finding.identity.key));
        for at in 0..self.results.len() {
            let result = &self.results[at];
            let places = self.findings_of(result).map(|finding| finding.accepted.clone()).collect_vec();
            self.results[at].accepted = match result.verdict {
                _ if result.verdict == Verdict::Holds || result.failed => None,
                Verdict::Violated if !places.is_empty() => {
                    places.into_iter().collect::<Option<Vec<_>>>().map(|it| it.into_iter().unique().join("; "))
                }
                _ => reason_for(&result.identity.key),
            };
        }
        // A search that has not finished says nothing about what it did not find.
        let open: FxHashSet<&str> = self
            .results
            .iter()
            .filter(|it| it.verdict == Verdict::Unknown)
            .map(|it| &*it.identity.key.property)
            .collect();
        let is_gone = |file: &str| {
            Path::new(".").canonicalize().is_ok_and(|here| here.ancestors().all(|it| !it.join(file).exists()))
        };
        let is_stale = |key: &Key| {
            all && !used.contains(key)
                && !open.contains(&*key.property)
                && (self.files.contains(&key.file) || is_gone(&key.file))
        };
        let warnings = baseline.entries.iter().filter(|entry| is_stale(&entry.0)).map(|(key, _, span)| {
            let message = format!("`{}` in `{}` is no longer found", key.property, key.file);
            Diagnostic::located(
                &source::Diagnostic::warning("stale-baseline", message).at(*span).help("delete this entry"),
                &baseline.sources,
            )
        });
        self.diagnostics.extend(warnings.collect_vec());
    }

    /// A [`Baseline`] with all that is violated or unknown. What is not accepted yet has an empty reason, to be filled in.
    pub fn to_baseline(&self) -> String {
        let entry = |key: &Key, reason: &Option<String>| {
            let Key { file, property, code, occurrence, is_unknown } = key.clone();
            Entry { file, property, code, occurrence, unknown: is_unknown, reason: reason.clone().unwrap_or_default() }
        };
        let failing = self.results.iter().filter(|it| it.verdict != Verdict::Holds && !it.failed);
        let whole = failing.filter(|it| it.verdict == Verdict::Unknown || self.findings_of(it).next().is_none());
        let entries = whole.map(|it| entry(&it.identity.key, &it.accepted));
        let accepted = entries.chain(self.findings.iter().map(|it| entry(&it.identity.key, &it.accepted))).collect();
        toml::to_string(&File { accepted }).unwrap_or_default()
    }
}
