//! What the opening comment of every generated file says, whatever the target.

use itertools::Itertools;

use super::Provenance;
use super::fingerprint::fingerprint;
use super::names::comment;
use super::text::wrap;
use crate::ir::System;
use crate::source::{Span, file_name};

impl Provenance<'_> {
    /// `model.obgg:12`, fit for a comment.
    pub fn place(&self, origin: Span) -> String {
        comment(&self.sources.locate(origin).brief())
    }

    /// Where the model came from, its fingerprint, and its bounds with the way to widen each. Some lines are empty.
    pub fn header(&self, system: &System) -> Vec<String> {
        let source = file_name(self.sources.name(system.origin.file));
        let mut lines = vec![comment(&format!("{}, translated by tracelift from {source}.", system.name))];
        if !self.parameters.is_empty() {
            let values = self.parameters.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
            lines.push(comment(&format!("Parameters: {values}")));
        }
        lines.push(format!("Fingerprint: {}", fingerprint(system)));
        if !system.bounds.is_empty() {
            lines.extend([String::new(), "The model has bounds that the design does not have:".into()]);
            let bounds = system.bounds.iter().map(|bound| format!("{}; {}", bound.assumption, bound.remedy));
            lines.extend(bounds.unique().map(|bound| format!("  - {}", comment(&bound))));
        }
        lines
    }
}

/// A title and names, on as few lines as hold them. Nothing if there are no names.
pub fn name_list(title: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let names = names.into_iter().map(|name| comment(name.as_ref())).join(", ");
    let text = if names.is_empty() { names } else { wrap(&format!("{title}: {names}"), 8, "\n  ") };
    text.lines().map(String::from).collect()
}
