//! Tells the language of an expression from how it is written and where it stands, and reports what does not parse.

use roxmltree::Node as Xml;
use rustc_hash::FxHashMap;

use super::elements::content;
use crate::frontend::Reader;
use crate::frontend::bpmn::data::{Language, Script, Term, Value, parse_feel, parse_script, parse_template};
use crate::frontend::bpmn::platform::{Platform, STANDARD};
use crate::source::{Diagnostic, FileId, Span, xml};

/// The most letters of an expression that a message quotes.
const QUOTED: usize = 60;

/// The file that is being read.
pub struct Context<'a, 'input> {
    pub reader: &'a mut Reader,
    pub file: FileId,
    pub platform: &'static Platform,
    pub by_id: FxHashMap<&'a str, Xml<'a, 'input>>,
}

fn quoted(text: &str) -> String {
    let line = itertools::Itertools::join(&mut text.split_whitespace(), " ");
    let end = line.char_indices().nth(QUOTED).map(|it| it.0);
    end.map_or_else(|| format!("`{line}`"), |end| format!("`{}...`", &line[..end]))
}

fn is_template(text: &str) -> bool {
    text.starts_with("${") || text.starts_with("#{")
}

impl Context<'_, '_> {
    pub fn span(&self, element: Xml) -> Span {
        xml::span(self.file, element)
    }

    pub fn warn(&mut self, code: &'static str, element: Xml, message: String) {
        self.reader.report(Diagnostic::warning(code, message).at(self.span(element)));
    }

    fn or_open(&mut self, element: Xml, text: &str, parsed: Option<Term>) -> Term {
        parsed.unwrap_or_else(|| {
            self.warn("expression", element, format!("{} does not parse, so it may have any value", quoted(text)));
            Term::UNKNOWN
        })
    }

    /// The content of an element such as `conditionExpression`. An empty one is unknown.
    pub fn expression(&mut self, element: Xml) -> Term {
        let text = content(element);
        let language = element.attribute("language").unwrap_or_default().to_lowercase();
        let as_script = || Some(parse_script(&text, Language::named(&language), false)?.into_value());
        let parsed = match text.strip_prefix('=') {
            _ if text.is_empty() => return Term::UNKNOWN,
            Some(feel) => parse_feel(feel),
            _ if is_template(&text) => parse_template(&text).map(|it| it.value),
            _ if ["groovy", "script", "juel"].iter().any(|name| language.contains(name)) => as_script(),
            _ if language.contains("feel") => parse_feel(&text),
            // With no language to go by, it has to be a single expression in one of them.
            _ => parse_template(&format!("${{{text}}}")).and_then(|_| as_script()).or_else(|| parse_feel(&text)),
        };
        let term = self.or_open(element, &text, parsed);
        if term.contains(&|part| *part == Term::UNKNOWN) {
            self.reader
                .abstracted(self.span(element), format!("{} is not evaluated, and is a free choice", quoted(&text)));
        }
        term
    }

    /// Whether an expression is a mere word or phrase, such as `yes`, which is more likely a label than a variable.
    pub fn may_be_prose(&self, element: Xml, term: &Term) -> bool {
        let text = content(element);
        let is_marked =
            text.starts_with('=') || is_template(&text) || element.has_attribute("language") || text.contains('(');
        let is_fixed =
            |(option, value, _): &(String, String, Span)| option == "data" && value.split('=').next() == Some(&text);
        matches!(term, Term::Variable(_)) && !is_marked && !self.reader.options.iter().any(is_fixed)
    }

    /// An attribute of Camunda 8: FEEL after `=`, and otherwise a string.
    pub fn feel(&mut self, element: Xml, text: &str) -> Term {
        match text.trim().strip_prefix('=') {
            Some(feel) => self.or_open(element, text, parse_feel(feel)),
            None if text.is_empty() => Term::NULL,
            None => Term::Constant(Value::Text(text.into())),
        }
    }

    /// Text with JUEL in it.
    pub fn template(&mut self, element: Xml, text: &str) -> Script {
        parse_template(text)
            .unwrap_or_else(|| Script { value: self.or_open(element, text, None), ..Script::unread(text) })
    }

    /// A script that is beyond us is usual, so it gets no warning.
    pub fn script(&mut self, element: Xml, format: &str, stores_variables: bool) -> Script {
        let (text, format) = (content(element), format.to_lowercase());
        let stores_variables = stores_variables || self.platform.name == STANDARD.name;
        let parsed = match () {
            () if text.is_empty() => None,
            () if is_template(&text) => parse_template(&text),
            () if format.contains("feel") => parse_feel(text.trim_start_matches('=')).map(|value| Script {
                value,
                assignments: Vec::new(),
                is_opaque: false,
            }),
            () => parse_script(&text, Language::named(&format), stores_variables),
        };
        parsed.unwrap_or_else(|| {
            if !text.is_empty() {
                self.reader.abstracted(
                    self.span(element),
                    "this script is not evaluated: the variables that it sets are open",
                );
            }
            Script::unread(&text)
        })
    }
}
