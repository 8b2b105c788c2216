//! What a front end is given, and where it leaves everything that is not the model itself.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, ValueDeserializer};

use crate::property::{Declaration, Scope, declare};
use crate::results::Section;
use crate::source::vocabulary::Audit;
use crate::source::{Diagnostic, Fallible, FileId, Sources, Span};

/// Something in the input that the model does not follow exactly.
#[derive(Clone, Debug)]
pub struct Abstraction {
    pub span: Span,
    pub text: String,
}

/// A part of the input that the model leaves out, though it may matter.
#[derive(Clone, Debug)]
pub struct NotChecked {
    pub name: String,
    pub span: Span,
    pub reason: String,
    pub remedy: Option<String>,
    pub may_write: Vec<String>,
}

#[derive(Default)]
pub struct Reader {
    /// Files or folders; never empty.
    pub inputs: Vec<PathBuf>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    /// The user's properties from outside the model: `.props` files and the command line.
    pub declarations: Vec<Declaration>,
    /// Property files in XML. A front end that can read them takes them out; any that stay are an error.
    pub xml_properties: Vec<FileId>,
    /// `tracelift.toml`, if there is one.
    pub config: Option<FileId>,
    /// Values of the formalism's own options, by option name, in the order given.
    pub options: Vec<(String, String, Span)>,
    /// From `--set` and `[set]`.
    pub settings: IndexMap<String, (i64, Span)>,
    /// Every parameter that the front end asked for, with its value.
    pub parameters: IndexMap<String, i64>,
    /// Figures for `inspect`. Fill it in early: it is shown even if there is no model.
    pub summary: serde_json::Map<String, serde_json::Value>,
    pub sections: Vec<Section>,
    pub abstractions: Vec<Abstraction>,
    pub not_checked: Vec<NotChecked>,
    /// A file of the input is left out, so that no property can be said to hold.
    pub has_unread_files: bool,
    /// How much of the input was checked, if the report is one of findings.
    pub coverage: Option<String>,
    /// What every verdict takes for granted, beyond the system's bounds: "the client sends at most 2 messages".
    pub assumptions: Vec<String>,
    /// The properties that will be checked, unless all may be.
    pub only: Vec<String>,
    pub progress: Option<fn(usize, usize)>,
}

/// What the reader of another thread has noted.
pub struct Remarks(Vec<Diagnostic>, Vec<Abstraction>, Vec<String>, IndexMap<String, i64>);

impl Reader {
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// The value, or nothing once the error is reported.
    pub fn or_report<T>(&mut self, result: Fallible<T>) -> Option<T> {
        result.map_err(|problem| self.report(problem)).ok()
    }

    /// A reader for another thread, with the same input and nothing noted.
    pub fn fork(&self) -> Self {
        let (sources, declarations, options) = (self.sources.clone(), self.declarations.clone(), self.options.clone());
        let (settings, parameters) = (self.settings.clone(), self.parameters.clone());
        Self {
            sources,
            declarations,
            config: self.config,
            only: self.only.clone(),
            options,
            settings,
            parameters,
            ..Self::default()
        }
    }

    pub fn is_wanted(&self, property: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|it| it == property)
    }

    pub fn take_remarks(&mut self) -> Remarks {
        use std::mem::take;
        Remarks(
            take(&mut self.diagnostics),
            take(&mut self.abstractions),
            take(&mut self.assumptions),
            self.parameters.clone(),
        )
    }

    pub fn add_remarks(&mut self, Remarks(diagnostics, abstractions, mut assumptions, parameters): Remarks) {
        assumptions.retain(|it| !self.assumptions.contains(it));
        self.assumptions.extend(assumptions);
        self.diagnostics.extend(diagnostics);
        self.abstractions.extend(abstractions);
        self.parameters.extend(parameters);
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Reads the input of a formalism that takes one file.
    pub fn only_input(&mut self) -> Option<FileId> {
        let file = self.sources.read(&self.inputs[0]);
        let file = self.or_report(file)?;
        if let Some(second) = self.inputs.get(1) {
            let message = format!("this kind of model is one file, but `{}` was given as well", second.display());
            self.report(
                Diagnostic::error("usage", message).at(Span::start_of(file)).help("give properties with `-p FILE`"),
            );
        }
        Some(file)
    }

    /// The value of a parameter that `--set` may override. A setting that nobody asks for is an error.
    pub fn parameter(&mut self, name: &str, default: i64) -> i64 {
        let value = self.settings.get(name).map_or(default, |setting| setting.0);
        self.parameters.insert(name.to_owned(), value);
        value
    }

    /// Like [`Self::parameter`], and reports a setting outside `allowed`.
    pub fn parameter_in(&mut self, name: &str, default: i64, allowed: std::ops::RangeInclusive<i64>) -> i64 {
        let value = self.parameter(name, default);
        match self.settings.get(name) {
            Some(&(_, span)) if !allowed.contains(&value) => {
                let help = format!("give a value from {} to {}", allowed.start(), allowed.end());
                self.report(Diagnostic::error("setting", format!("`{name}` cannot be {value}")).at(span).help(help));
                default
            }
            _ => value,
        }
    }

    /// A table of `tracelift.toml`, or its default if it is absent. Use `deny_unknown_fields`, and `toml::Spanned`
    /// for values that a later error has to point at.
    pub fn config_table<T: DeserializeOwned + Default>(&mut self, name: &str) -> Option<T> {
        let Some(file) = self.config else { return Some(T::default()) };
        let text = self.sources.text(file);
        let parsed = DeTable::parse(&text).and_then(|document| match document.into_inner().remove(name) {
            Some(table) => T::deserialize(ValueDeserializer::from(table)),
            None => Ok(T::default()),
        });
        self.or_report(parsed.map_err(|error| config_error(file, &error)))
    }

    pub fn summarise(&mut self, key: &str, value: impl Into<serde_json::Value>) {
        self.summary.insert(key.to_owned(), value.into());
    }

    pub fn section(&mut self, title: impl Into<String>, lines: Vec<String>) {
        self.sections.push(Section { title: title.into(), lines });
    }

    pub fn abstracted(&mut self, span: Span, text: impl Into<String>) {
        self.abstractions.push(Abstraction { span, text: text.into() });
    }

    pub fn report_audit(&mut self, audit: Audit) {
        self.diagnostics.extend(audit.warnings);
        audit.abstractions.into_iter().for_each(|(text, span)| self.abstracted(span, text));
    }

    /// Adds the properties of the model file and then the user's others to the scope's system.
    pub fn declare_properties(&mut self, scope: &mut dyn Scope, in_model: &[Declaration]) {
        let problems =
            in_model.iter().chain(&self.declarations).filter_map(|declaration| declare(scope, declaration).err());
        self.diagnostics.extend(problems);
    }
}

/// serde words an unknown key as "unknown field `a`, expected one of `b`, `c`".
fn config_error(file: FileId, error: &toml::de::Error) -> Diagnostic {
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let problem = match quoted.next() {
        Some(key) if error.message().starts_with("unknown field") => Diagnostic::unknown("key", key, quoted),
        _ => Diagnostic::error("config", error.message()),
    };
    problem.at(Span::new(file, error.span().unwrap_or(0..0)))
}
