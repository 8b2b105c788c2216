//! Tokens with their parentheses grouped, and a cursor over them.

use itertools::Itertools;

use crate::limits;
use crate::source::text::too_deep;
use crate::source::{Diagnostic, Fallible, Span};

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Word(String),
    /// In quotes, backticks or brackets.
    Quoted(String),
    Text(String),
    Number(String),
    Symbol(String),
    Group(Vec<Token>),
}

impl Token {
    /// Whether this is the keyword or the symbol.
    pub fn is(&self, word: &str) -> bool {
        matches!(&self.kind, Kind::Word(text) | Kind::Symbol(text) if text.eq_ignore_ascii_case(word))
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Word(name) | Kind::Quoted(name) => Some(name),
            _ => None,
        }
    }

    pub fn inside(&self) -> Option<&[Self]> {
        match &self.kind {
            Kind::Group(tokens) => Some(tokens),
            _ => None,
        }
    }
}

/// Makes one token of each pair of parentheses.
pub fn group(tokens: &[Token]) -> Fallible<Vec<Token>> {
    let mut open: Vec<(Span, Vec<Token>)> = Vec::new();
    let mut current = Vec::new();
    for token in tokens {
        if token.is("(") {
            if open.len() == limits::NESTING {
                return Err(too_deep(token.span));
            }
            open.push((token.span, std::mem::take(&mut current)));
        } else if token.is(")") {
            let unopened = || Diagnostic::error("syntax", "this `)` closes nothing").at(token.span);
            let (start, outer) = open.pop().ok_or_else(unopened)?;
            let inner = std::mem::replace(&mut current, outer);
            current.push(Token { kind: Kind::Group(inner), span: start.to(token.span) });
        } else {
            current.push(token.clone());
        }
    }
    match open.first() {
        Some((start, _)) => Err(Diagnostic::error("syntax", "this `(` is never closed").at(*start)),
        None => Ok(current),
    }
}

/// Tokens as a reader would write them, for messages.
pub fn spell(tokens: &[Token]) -> String {
    let words = tokens.iter().map(|token| match &token.kind {
        Kind::Word(text) | Kind::Quoted(text) | Kind::Number(text) | Kind::Symbol(text) => text.clone(),
        Kind::Text(text) => format!("'{text}'"),
        Kind::Group(inner) => format!("({})", spell(inner)),
    });
    words.format(" ").to_string().replace(" ,", ",").replace(" :: ", "::").replace(" . ", ".")
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [Token],
    /// Where to point when nothing is left.
    whole: Span,
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a [Token], outer: Span) -> Self {
        let whole = rest.first().zip(rest.last()).map_or(outer, |(first, last)| first.span.to(last.span));
        Self { rest, whole }
    }

    /// The place of the next token.
    pub fn span(&self) -> Span {
        self.rest.first().map_or(self.whole, |token| token.span)
    }

    pub fn whole(&self) -> Span {
        self.whole
    }

    pub fn advance(&mut self) -> Option<&'a Token> {
        self.rest.split_off_first()
    }

    pub fn at_any(&self, words: &[&str]) -> bool {
        self.rest.first().is_some_and(|token| token.is_any(words))
    }

    /// Takes a phrase of keywords, if it comes next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase.split(' ').all(|word| ahead.advance().is_some_and(|token| token.is(word)));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Goes past the next occurrence of a phrase, or stays if there is none.
    pub fn seek(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        while !ahead.eat(phrase) {
            if ahead.advance().is_none() {
                return false;
            }
        }
        *self = ahead;
        true
    }

    pub fn has(mut self, phrase: &str) -> bool {
        self.seek(phrase)
    }

    /// Takes everything before the first of these keywords.
    pub fn until(&mut self, words: &[&str]) -> &'a [Token] {
        let end = self.rest.iter().position(|token| token.is_any(words)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.rest.first() {
            Some(Token { kind: Kind::Group(_), .. }) => "`(`".into(),
            Some(token) => format!("`{}`", spell(std::slice::from_ref(token))),
            None => "the end".into(),
        };
        Diagnostic::error("syntax", format!("expected {what}, but found {found}")).at(self.span())
    }

    /// A name without its schema prefix. SQLite also writes names as strings.
    pub fn name(&mut self) -> Fallible<String> {
        loop {
            let name = match self.rest.first().map(|token| &token.kind) {
                Some(Kind::Word(name) | Kind::Quoted(name) | Kind::Text(name)) if !name.is_empty() => name.clone(),
                _ => return Err(self.expected("a name")),
            };
            self.advance();
            if !self.eat_any(&[". .", "."]) {
                return Ok(name);
            }
        }
    }

    pub fn group(&mut self) -> Option<Self> {
        let token = self.rest.first()?;
        let inner = Self::new(token.inside()?, token.span);
        self.advance();
        Some(inner)
    }

    /// The parts between commas.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let parts = self.rest.split(|token| token.is(",")).filter(|part| !part.is_empty());
        parts.map(move |part| Self::new(part, self.whole))
    }

    /// The names in the next parentheses, past words such as `CLUSTERED` or the name of an index.
    pub fn names(&mut self) -> Fallible<Vec<String>> {
        let start = *self;
        loop {
            if let Some(list) = self.group().filter(|list| !list.rest.is_empty()) {
                return list.items().map(|mut item| item.name()).collect();
            }
            self.advance().ok_or_else(|| start.expected("a list of columns"))?;
        }
    }
}
