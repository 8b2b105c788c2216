//! Cuts a script into tokens, in the spelling of whichever database wrote it.

use super::token::{Kind, Token};
use crate::source::{Diagnostic, Fallible, FileId, Span};

const OPERATORS: &[&str] = &["<=", ">=", "<>", "!=", "::", "||", "==", ":="];

pub enum Piece {
    Token(Token),
    /// `GO`, a lone slash or a delimiter of the script's own: it also ends a routine.
    Boundary,
}

/// Whether a script bears the marks of MySQL.
pub fn is_mysql(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    ["engine=", "engine =", "/*!", "\ndelimiter ", "-- mysql"].iter().any(|mark| lower.contains(mark))
        || lower.contains('`') && lower.contains("auto_increment")
}

/// All tokens get the place `within` if the script is part of another text.
pub fn pieces(file: FileId, text: &str, within: Option<Span>, mysql: bool) -> Fallible<Vec<Piece>> {
    let mut lexer = Lexer { file, text, within, at: 0, mysql, delimiter: None, versioned: false, pieces: Vec::new() };
    while lexer.at < text.len() {
        lexer.step()?;
    }
    Ok(lexer.pieces)
}

struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    within: Option<Span>,
    at: usize,
    /// A backslash escapes a quote, and `#` starts a comment anywhere.
    mysql: bool,
    delimiter: Option<&'a str>,
    /// Inside `/*!50003 ... */`, which MySQL runs.
    versioned: bool,
    pieces: Vec<Piece>,
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

fn length_while(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|letter| !test(letter)).unwrap_or(text.len())
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn span(&self, length: usize) -> Span {
        self.within.unwrap_or_else(|| Span::new(self.file, self.at..self.at + length))
    }

    fn push(&mut self, kind: Kind, length: usize) {
        self.pieces.push(Piece::Token(Token { kind, span: self.span(length) }));
        self.at += length;
    }

    fn follows(&self, words: &[&str]) -> bool {
        matches!(self.pieces.last(), Some(Piece::Token(last)) if last.is_any(words))
    }

    fn unclosed(&self, what: &str) -> Diagnostic {
        Diagnostic::error("syntax", format!("this {what} is never closed")).at(self.span(1))
    }

    /// Takes a line that speaks to the database's client, if one starts here.
    fn directive(&mut self) -> bool {
        let line = self.rest().split('\n').next().unwrap_or("");
        let mut words = line.split_whitespace();
        let (first, second) = (words.next().unwrap_or("").to_ascii_lowercase(), words.next());
        let between = self.follows(&[";"]) || !matches!(self.pieces.last(), Some(Piece::Token(_)));
        match first.as_str() {
            "go" | "go;" | "/" if second.is_none_or(|word| word.starts_with("--")) => self.pieces.push(Piece::Boundary),
            "delimiter" if between => self.delimiter = second.filter(|word| *word != ";"),
            "rem" | "remark" | "prompt" | "pro" | "set" | "spool" | "whenever" | "define" if between => {
                if first == "set" && line.contains([';', '\'', '=']) {
                    return false;
                }
            }
            "copy" if between && line.to_ascii_lowercase().contains("from stdin") => {
                self.at += self.rest().find("\n\\.").map_or(self.rest().len(), |end| end + 3);
                return true;
            }
            _ if first.starts_with(['#', '\\']) && !first.starts_with("#{") => {}
            _ => return false,
        }
        self.at += line.len();
        true
    }

    fn step(&mut self) -> Fallible<()> {
        let previous = self.text[..self.at].chars().next_back();
        if previous.is_none_or(|letter| letter == '\n') && self.within.is_none() && self.directive() {
            return Ok(());
        }
        let rest = self.rest();
        let Some(first) = rest.chars().next() else { return Ok(()) };
        if let Some(delimiter) = self.delimiter.filter(|delimiter| rest.starts_with(delimiter)) {
            self.pieces.push(Piece::Boundary);
            self.at += delimiter.len();
            return Ok(());
        }
        let subscript =
            rest.starts_with("[]") || self.follows(&["ARRAY"]) || rest[first.len_utf8()..].starts_with('\'');
        match first {
            _ if first.is_whitespace() => self.at += first.len_utf8(),
            '-' if rest.starts_with("--") => self.at += length_while(rest, |letter| letter != '\n'),
            '#' if self.mysql => self.at += length_while(rest, |letter| letter != '\n'),
            '#' if let Some(end) = rest.strip_prefix("#{").and_then(|inner| inner.find('}')) => {
                let name = rest[2..2 + end].split(',').next().unwrap_or("").trim();
                self.push(Kind::Quoted(format!(":{name}")), end + 3);
            }
            '/' if rest.starts_with("/*!") => {
                self.versioned = true;
                self.at += 3 + length_while(&rest[3..], |letter| letter.is_ascii_digit());
            }
            '*' if self.versioned && rest.starts_with("*/") => {
                self.versioned = false;
                self.at += 2;
            }
            '/' if rest.starts_with("/*") => {
                self.at += rest[2..].find("*/").ok_or_else(|| self.unclosed("comment"))? + 4
            }
            '\'' => self.quoted(0, '\'', self.mysql, Kind::Text)?,
            'N' | 'n' | 'E' | 'e' if rest[1..].starts_with('\'') => {
                self.quoted(1, '\'', self.mysql || matches!(first, 'E' | 'e'), Kind::Text)?;
            }
            '"' => self.quoted(0, '"', self.mysql, Kind::Quoted)?,
            '`' => self.quoted(0, '`', false, Kind::Quoted)?,
            '[' if !subscript => self.quoted(0, ']', false, Kind::Quoted)?,
            '$' if let Some(tag) = dollar_tag(rest) => {
                let body = rest[tag.len()..].find(tag).ok_or_else(|| self.unclosed("dollar quote"))?;
                self.push(Kind::Text(rest[tag.len()..][..body].into()), body + 2 * tag.len());
            }
            _ => self.plain(first),
        }
        Ok(())
    }

    /// A number, a word or a symbol.
    fn plain(&mut self, first: char) {
        let rest = self.rest();
        let lead = first.len_utf8();
        if first.is_ascii_digit() {
            let length = length_while(rest, |letter| letter.is_ascii_alphanumeric() || letter == '.');
            self.push(Kind::Number(rest[..length].into()), length);
        } else if is_word(first) || first == '#' {
            let word = &rest[..lead + length_while(&rest[lead..], is_word)];
            let word = self.delimiter.and_then(|delimiter| word.split(delimiter).next()).unwrap_or(word);
            self.push(Kind::Word(word.into()), word.len());
        } else {
            let symbol = OPERATORS.iter().copied().find(|operator| rest.starts_with(operator)).unwrap_or(&rest[..lead]);
            self.push(Kind::Symbol(symbol.into()), symbol.len());
        }
    }

    fn quoted(&mut self, prefix: usize, close: char, escapes: bool, kind: fn(String) -> Kind) -> Fallible<()> {
        let mut content = String::new();
        let mut letters = self.rest().char_indices().skip(prefix + 1).peekable();
        while let Some((at, letter)) = letters.next() {
            if letter == '\\' && escapes {
                content.extend(letters.next().map(|(_, escaped)| escaped));
            } else if letter != close || letters.next_if(|(_, next)| *next == close).is_some() {
                content.push(letter);
            } else {
                self.push(kind(content), at + 1);
                return Ok(());
            }
        }
        Err(self.unclosed("quote"))
    }
}

/// `$$` or `$body$`.
fn dollar_tag(text: &str) -> Option<&str> {
    let name = length_while(&text[1..], |letter| letter.is_alphanumeric() || letter == '_');
    text[1 + name..].starts_with('$').then(|| &text[..name + 2])
}
