//! What tells a finding from others, also after lines have moved.

use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Report, Verdict};
use crate::source::{Location, Sources, with_slashes};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    /// The model, or for one of several places the file that it is in.
    pub file: String,
    /// Its name, or the formula if that is from the command line.
    pub property: String,
    /// The text of that place's line, and which of the findings with that text it is, from the second on.
    pub code: Option<String>,
    pub occurrence: Option<usize>,
    pub is_unknown: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub key: Key,
    /// Where to show it: always in a file.
    pub place: Option<Location>,
}

impl Key {
    /// FNV-1a, which no release of Rust can change.
    pub fn fingerprint(&self) -> String {
        let Self { file, property, code, occurrence, .. } = self;
        let text = format!("{file}\0{property}\0{}\0{}", code.as_deref().unwrap_or(""), occurrence.unwrap_or(1));
        let hash = text
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        format!("{hash:016x}")
    }
}

/// Relative to the repository that holds it, or else to the working folder if it is there, with `/` between names.
pub fn path_in_repository(path: &Path) -> String {
    let Ok(whole) = path.canonicalize() else { return path.display().to_string() };
    let repository = whole.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    match repository.or_else(|| Path::new(".").canonicalize().ok()).and_then(|root| whole.strip_prefix(root).ok()) {
        Some(relative) if relative.as_os_str().is_empty() => ".".into(),
        Some(relative) => with_slashes(relative),
        None => whole.display().to_string(),
    }
}

impl Report {
    /// `model` is the input, and `origin` stands for it where nothing else is in a file.
    pub(crate) fn identify(&mut self, model: &Path, origin: &Location, sources: &Sources) {
        let (file, is_in_file) = (path_in_repository(model), |place: &&Location| Path::new(&place.file).is_file());
        self.files = sources
            .names()
            .map(Path::new)
            .filter(|it| it.is_file())
            .map(path_in_repository)
            .chain([file.clone()])
            .collect();
        let mut properties = FxHashMap::default();
        for result in &mut self.results {
            let property = if result.source.file.starts_with("--") { &result.text } else { &result.name }.clone();
            properties.insert(result.name.clone(), property.clone());
            let in_run =
                result.trace.iter().flat_map(|it| it.cause.iter().chain(it.steps.last().map(|step| &step.source)));
            let place = in_run.chain([&result.source, origin]).find(is_in_file).cloned();
            let key =
                Key { file: file.clone(), property, is_unknown: result.verdict == Verdict::Unknown, ..Key::default() };
            result.identity = Identity { key, place };
        }
        let mut counts = FxHashMap::<Key, usize>::default();
        for finding in self.findings.iter_mut().sorted_by_key(|it| (it.source.line, it.source.column)) {
            let place = [&finding.source, origin].into_iter().find(is_in_file).cloned();
            let line = sources.line_at(&finding.source).split_whitespace().join(" ").chars().take(200).collect();
            let file = place.as_ref().map_or(file.clone(), |place| path_in_repository(Path::new(&place.file)));
            let property = properties.get(&finding.property).unwrap_or(&finding.property).clone();
            let key = Key { file, property, code: Some(line), ..Key::default() };
            let count = counts.entry(key.clone()).or_default();
            *count += 1;
            finding.identity = Identity { key: Key { occurrence: Some(*count).filter(|&it| it > 1), ..key }, place };
        }
    }
}
