//! Errors and warnings as a compiler shows them, with the line and the remedy.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::TextStyle;
use super::page::printable;
use crate::results::{Diagnostic, Quote};
use crate::source::{Location, Severity};

impl Diagnostic {
    /// As the command prints it.
    pub fn to_text(&self, style: &TextStyle) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(&self.message).id(&self.code));
        if let Some(place) = &self.source {
            group = quoting(group, place, &self.quote, AnnotationKind::Primary, None);
        }
        for related in &self.related {
            group = quoting(group, &related.source, &related.quote, AnnotationKind::Context, Some(&related.message));
        }
        let group = group.elements(self.help.as_ref().map(|help| Level::HELP.message(printable(help))));
        let renderer = if style.colour { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(style.width.unwrap_or(140).max(40)).render(&[group]) + "\n"
    }
}

fn quoting<'a>(
    group: Group<'a>,
    place: &'a Location,
    quote: &'a Quote,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Group<'a> {
    let starts_the_line = quote.line[..quote.marked.start].chars().count() + 1 == place.column;
    let origin = Origin::path(printable(&place.file));
    let snippet =
        Snippet::source(&quote.line).line_start(place.line).annotation(kind.span(quote.marked.clone()).label(label));
    match (quote.line.is_empty() || quote.marked == (0..0), starts_the_line) {
        (true, _) if place.line == 1 => group.element(origin),
        (true, _) => group.element(origin.line(place.line)),
        (_, true) => group.element(snippet.path(printable(&place.file))),
        (_, false) => group.element(origin.line(place.line).char_column(place.column)).element(snippet),
    }
}
