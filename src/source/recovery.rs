//! Every syntax error of a file at once, each with the form of its construct or a remedy for the slip.
//!
//! pest stops at the first error. So a copy of the text is mended there, with all offsets kept, and parsed again.

use std::ops::Range;

use itertools::Itertools;
use pest::iterators::Pair;
use pest::{Parser, RuleType};

use super::text::{Excerpt, string_length};
use super::{Diagnostic, FileId, Span, closest};

const MOST_ERRORS: usize = 20;
/// Of text that is parsed again, in all.
const MOST_BYTES: usize = 32 << 20;

/// What a language's errors need to know of it.
pub struct Language {
    /// Whether braces hold statements. Otherwise only a `;` ends something.
    pub has_blocks: bool,
    /// The word that starts a construct, what it is called, and its form.
    pub constructs: &'static [(&'static str, &'static str, &'static str)],
    /// What people write from habit, and what to write instead.
    pub slips: &'static [(&'static str, &'static str)],
    /// What to write instead of a call that stands as a statement.
    pub call: Option<&'static str>,
    pub reserved: &'static [&'static str],
}

const COMMON_SLIPS: [(&str, &str); 6] = [
    ("and", "write `&&`"),
    ("or", "write `||`"),
    ("not", "write `!`"),
    ("#", "a comment starts with `//`"),
    ("=>", "write `->`"),
    ("===", "write `==`"),
];

/// The tokens of a text: words, quoted texts and single signs, without comments.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let past = |close: &str| rest[2..].find(close).map_or(rest.len(), |end| 2 + end + close.len());
        let (length, is_token) = match rest.as_bytes() {
            [b'/', b'/', ..] => (past("\n"), false),
            [b'/', b'*', ..] => (past("*/"), false),
            [b'"', ..] => (string_length(rest).unwrap_or(1), true),
            _ => {
                let word = rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(rest.len());
                (word.max(first.len_utf8()), !first.is_whitespace())
            }
        };
        tokens.extend(is_token.then_some(at..at + length));
        at += length;
    }
    tokens
}

/// A text with the place of an error.
struct Place<'a> {
    text: &'a str,
    tokens: Vec<Range<usize>>,
    /// The index of the token that is wrong.
    at: usize,
    /// The innermost declaration or statement that has it, as indices of tokens.
    construct: Range<usize>,
    /// Whether each brace has its partner.
    is_balanced: bool,
}

impl<'a> Place<'a> {
    fn new(text: &'a str, offset: usize, language: &Language) -> Self {
        let tokens = tokens(text);
        let (at, word) = (tokens.partition_point(|token| token.end <= offset), |at: usize| {
            tokens.get(at).map_or("", |it| &text[it.clone()])
        });
        // For each open brace, the start of the construct around it if it opens a block.
        let (mut open, mut start, mut construct, mut is_balanced) = (Vec::<Option<usize>>::new(), 0, None, true);
        for index in 0..tokens.len() {
            let starts_a_value = || {
                ["=", "+", "-", "*", "(", "[", ",", ":", "?", "<", ">", "in", "all"]
                    .contains(&word(index.saturating_sub(1)))
            };
            let ends = match word(index) {
                "{" if language.has_blocks && (starts_a_value() || word(start) == "enum") => {
                    open.push(None);
                    false
                }
                "{" if language.has_blocks => {
                    open.push(Some(std::mem::replace(&mut start, index + 1)));
                    false
                }
                "}" if language.has_blocks => match open.pop() {
                    Some(Some(outer)) => {
                        construct = construct
                            .or((start..=index).contains(&at).then_some(start..index).filter(|it| !it.is_empty()));
                        start = outer;
                        !["else", "or"].contains(&word(index + 1))
                    }
                    Some(None) => word(start) == "enum",
                    None => {
                        is_balanced = false;
                        true
                    }
                },
                other => other == ";",
            };
            if ends {
                construct = construct.or((start..=index).contains(&at).then_some(start..index + 1));
                start = index + 1;
            }
        }
        let (construct, is_balanced) =
            (construct.unwrap_or(start.min(at)..tokens.len()), is_balanced && open.is_empty());
        Self { text, tokens, at, construct, is_balanced }
    }

    fn word(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &self.text[token.clone()])
    }

    /// The end of the token before, if a `;` would fit there and the line or the block ends.
    fn lacks_semicolon(&self, problem: &Diagnostic) -> Option<usize> {
        let (end, next) = (self.tokens.get(self.at.checked_sub(1)?)?.end, self.tokens.get(self.at));
        let ends_here = next.is_none_or(|next| self.word(self.at) == "}" || self.text[end..next.start].contains('\n'));
        (ends_here && expects(problem, "`;`")).then_some(end)
    }

    fn remedy(&self, problem: &Diagnostic, language: &Language) -> Option<String> {
        let (found, first) = (self.word(self.at), self.word(self.construct.start));
        let here = |at: usize, slip: &str| {
            let is_word = slip.starts_with(char::is_alphabetic);
            self.tokens
                .get(at)
                .is_some_and(|it| if is_word { self.word(at) == slip } else { self.text[it.start..].starts_with(slip) })
        };
        let near = [self.at, self.at.saturating_sub(1), self.construct.start];
        let slips = language.slips.iter().chain(&COMMON_SLIPS);
        let starts = language.constructs.iter().map(|it| it.0.to_owned()).collect_vec();
        match near.into_iter().cartesian_product(slips).find(|(at, slip)| here(*at, slip.0)) {
            Some((_, slip)) => Some(slip.1.into()),
            _ if found == "=" && expects(problem, "an operator") => Some("to compare, write `==`".into()),
            _ if !self.is_balanced && (found.is_empty() || starts.iter().any(|it| it == found)) => {
                Some("a `}` may be missing above".into())
            }
            _ if !self.is_balanced && found == "}" => Some("this `}` may have no `{`".into()),
            _ if language.reserved.contains(&found) && expects(problem, "a name") && self.at > self.construct.start => {
                Some(format!("`{found}` is a word of the language, so it cannot be a name"))
            }
            _ if starts.iter().any(|it| it == first) => None,
            _ if self.at <= self.construct.start + 1
                && first.len() > 2
                && let Some(near) = closest(first, &starts) =>
            {
                Some(format!("did you mean `{near}`?"))
            }
            _ => language.call.filter(|_| found == "(" && expects(problem, "`=`")).map(String::from),
        }
    }
}

fn expects(problem: &Diagnostic, what: &str) -> bool {
    problem.message.rsplit_once(", but found").is_some_and(|(expected, _)| expected.contains(what))
}

impl Language {
    /// A syntax error in the language's words.
    pub fn explain(&self, problem: Diagnostic, excerpt: Excerpt) -> Diagnostic {
        let (text, offset) = excerpt.located();
        let Some(span) = problem.span.filter(|_| problem.code == "syntax" && problem.help.is_none()) else {
            return problem;
        };
        let place = Place::new(text, span.range().start - offset, self);
        let starts = place.construct.clone().take_while(|&at| at < place.at).take(3);
        let construct = starts.clone().find_map(|at| self.constructs.iter().find(|it| it.0 == place.word(at)));
        if let Some(end) = place.lacks_semicolon(&problem) {
            let last = offset + place.tokens[place.at - 1].start..offset + end;
            let message = format!("expected `;` after this {}", construct.map_or("statement", |it| it.1));
            return Diagnostic::error("syntax", message).at(Span::new(span.file, last)).help("add one here");
        }
        let help = place.remedy(&problem, self).or(construct.map(|it| format!("write `{}`", it.2)));
        let message =
            construct.map_or_else(|| problem.message.clone(), |it| format!("in this {}, {}", it.1, problem.message));
        Diagnostic { message, help: help.map(Into::into), ..problem }
    }

    /// Parses a whole file as `rule`, and builds from that. After a syntax error it builds from what is left, only to
    /// find the errors there.
    pub fn read<P: Parser<R>, R: RuleType, T>(
        &self,
        (file, text): (FileId, &str),
        rule: R,
        expected: fn(R) -> Option<&'static str>,
        problems: &mut Vec<Diagnostic>,
        build: impl for<'t> FnOnce(Excerpt<'t>, Pair<'t, R>, &mut Vec<Diagnostic>) -> T,
    ) -> Option<T> {
        let whole = Excerpt::whole(file, text);
        let first = match whole.parse::<P, R>(rule, expected) {
            Ok(pair) => return Some(build(whole, pair, problems)),
            Err(first) => first,
        };
        let (found, mended) = self.recover(file, text, first, &|excerpt| excerpt.parse::<P, R>(rule, expected).err());
        problems.extend(found);
        let rest = Excerpt::whole(file, mended.as_deref()?);
        build(rest, rest.parse::<P, R>(rule, expected).ok()?, problems);
        None
    }

    /// The errors of a file that `parse` has refused with `first`, and the text without them if there is one.
    fn recover(
        &self,
        file: FileId,
        text: &str,
        first: Diagnostic,
        parse: &dyn Fn(Excerpt) -> Option<Diagnostic>,
    ) -> (Vec<Diagnostic>, Option<String>) {
        let (mut text, mut problem, mut problems, mut blank) = (text.to_owned(), first, Vec::new(), 0..0);
        for _ in 0..(2 * MOST_ERRORS).min(MOST_BYTES / text.len().max(1)).max(1) {
            let Some(at) = problem.span.filter(|_| problem.code == "syntax").map(|span| span.range().start) else {
                problems.push(problem);
                break;
            };
            let place = Place::new(&text, at, self);
            // What closes or continues a construct that was blanked is no error of its own.
            let follows = !blank.is_empty() && text[blank.end.min(at)..at].trim().is_empty();
            if !(follows && ["", "}", "else", "or"].contains(&place.word(place.at))) {
                problems.push(self.explain(problem.clone(), Excerpt::whole(file, &text)));
            }
            match place.lacks_semicolon(&problem).filter(|&end| text[end..].starts_with([' ', '\t', '\n'])) {
                _ if problems.len() == MOST_ERRORS => break,
                Some(end) => text.replace_range(end..=end, ";"),
                // With a brace missing, nothing tells where a construct ends.
                None if !place.is_balanced || place.construct.is_empty() => break,
                None => {
                    blank = place.tokens[place.construct.start].start..place.tokens[place.construct.end - 1].end;
                    let spaces: String =
                        text[blank.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
                    text.replace_range(blank.clone(), &spaces);
                }
            }
            match parse(Excerpt::whole(file, &text)) {
                Some(next) => problem = next,
                None => return (problems, Some(text)),
            }
        }
        (problems, None)
    }
}
