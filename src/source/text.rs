//! What the pest grammars share: a nesting limit, spans, and syntax errors in plain words.

use itertools::Itertools;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;
use pest::{Parser, RuleType};

use super::{Diagnostic, Fallible, FileId, Span};
use crate::limits;

/// A text with values in the place of some names. A field or a quoted word is no such name.
pub fn with_values(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let mut written = String::new();
    for (_, word) in &text.chars().chunk_by(|letter| letter.is_alphanumeric() || *letter == '_') {
        let word: String = word.collect();
        let value = if written.ends_with(['.', '"']) { None } else { value_of(&word) };
        written += &value.unwrap_or(word);
    }
    written
}

/// A stretch of a file that one grammar reads.
#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    file: FileId,
    offset: usize,
    text: &'a str,
}

impl<'a> Excerpt<'a> {
    pub fn whole(file: FileId, text: &'a str) -> Self {
        Self { file, offset: 0, text }
    }

    /// The text of a pair, for another grammar to read.
    pub fn part<R: RuleType>(self, pair: &Pair<'a, R>) -> Self {
        Self { file: self.file, offset: self.offset + pair.as_span().start(), text: pair.as_str() }
    }

    pub fn span<R: RuleType>(self, pair: &Pair<R>) -> Span {
        let start = self.offset + pair.as_span().start();
        Span::new(self.file, start..start + pair.as_str().trim_end().len())
    }

    /// Parses the excerpt as `rule`. `expected` words each rule for a syntax error; `None` leaves it out.
    pub fn parse<P: Parser<R>, R: RuleType>(
        self,
        rule: R,
        expected: impl Fn(R) -> Option<&'static str>,
    ) -> Fallible<Pair<'a, R>> {
        self.refuse_nesting()?;
        let error = match P::parse(rule, self.text).map(|mut pairs| pairs.next()) {
            Ok(Some(pair)) => return Ok(pair),
            Ok(None) => return Err(self.unexpected(0, &[])),
            Err(error) => error,
        };
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let wanted: Vec<&str> = match error.variant {
            ErrorVariant::ParsingError { positives, .. } => {
                positives.into_iter().filter_map(expected).unique().collect()
            }
            ErrorVariant::CustomError { .. } => Vec::new(),
        };
        Err(self.unexpected(at, &wanted))
    }

    /// The text, and where it starts in its file.
    pub(super) fn located(self) -> (&'a str, usize) {
        (self.text, self.offset)
    }

    fn unexpected(self, at: usize, wanted: &[&str]) -> Diagnostic {
        let rest = &self.text[at..];
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let token = &rest[..rest.ceil_char_boundary(word.clamp(1, 40))];
        let found = if token.is_empty() { "the end".to_owned() } else { format!("`{}`", token.escape_debug()) };
        let message = match wanted {
            [] => format!("did not expect {found} here"),
            [only] => format!("expected {only}, but found {found}"),
            [others @ .., last] => format!("expected {} or {last}, but found {found}", others.join(", ")),
        };
        Diagnostic::error("syntax", message).at(self.between(at, at + token.len()))
    }

    fn between(self, start: usize, end: usize) -> Span {
        Span::new(self.file, self.offset + start..self.offset + end)
    }

    /// pest recurses once for each open bracket. Brackets in comments and quotes do not count.
    fn refuse_nesting(self) -> Fallible<()> {
        let (mut depth, mut at) = (0usize, 0);
        while let Some(found) = self.text[at..].find(['(', '[', '{', ')', ']', '}', '/', '"', '`']) {
            at += found;
            let rest = &self.text[at..];
            let past = |open: usize, close: &str| rest[open..].find(close).map(|end| open + end + close.len());
            let skipped = match rest.as_bytes() {
                [b'/', b'/', ..] => past(2, "\n").or(Some(rest.len())),
                [b'/', b'*', ..] => past(2, "*/").or(Some(rest.len())),
                [b'"', ..] => string_length(rest),
                [b'`', ..] => past(1, "`").filter(|&end| !rest[..end].contains('\n')),
                [b'(' | b'[' | b'{', ..] if depth == limits::NESTING => return Err(too_deep(self.between(at, at + 1))),
                [b'(' | b'[' | b'{', ..] => {
                    depth += 1;
                    None
                }
                [b')' | b']' | b'}', ..] => {
                    depth = depth.saturating_sub(1);
                    None
                }
                _ => None,
            };
            at += skipped.unwrap_or(1);
        }
        Ok(())
    }
}

/// With its quotes, unless the line ends first.
pub(super) fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let mut line = text.bytes().skip(1).take_while(|&byte| byte != b'\n');
    let end = line.position(|byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map(|end| end + 2)
}

pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error("too-deep", format!("this is nested more than {} deep", limits::NESTING))
        .at(span)
        .help("split it into smaller parts")
}
