//! Of several definitions with one name, a reference means the one whose file is nearest.

use std::path::Path;

use itertools::Itertools;

use crate::frontend::Reader;
use crate::source::{Diagnostic, FileId, Sources, Span};

/// Those that share the most folders with `from`, and of them those that lie least deep.
pub fn nearest<T>(sources: &Sources, from: FileId, candidates: impl Iterator<Item = (T, Span)>) -> Vec<(T, Span)> {
    let parts = |file| Path::new(sources.name(file)).components();
    candidates.max_set_by_key(|(_, place)| {
        let shared = parts(from).zip(parts(place.file)).take_while(|(ours, theirs)| ours == theirs).count();
        (shared, std::cmp::Reverse(parts(place.file).count()))
    })
}

/// The definition that a reference means, with a warning if there are several.
pub fn resolve<T>(reader: &mut Reader, what: &str, reference: Span, candidates: Vec<(T, Span)>) -> Option<T> {
    let count = candidates.len();
    let (chosen, place) = nearest(&reader.sources, reference.file, candidates.into_iter()).into_iter().next()?;
    if count > 1 {
        let message = format!("{what} is defined {count} times, and the nearest is taken");
        reader.report(Diagnostic::warning("ambiguous", message).at(reference).related(place, "this one"));
    }
    Some(chosen)
}
