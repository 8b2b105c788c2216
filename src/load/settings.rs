//! `tracelift.toml`, `--set` and a formalism's own options, each with a place that an error can point at.

use std::path::Path;

use indexmap::IndexMap;
use toml::Spanned;
use toml::de::DeTable;

use super::Input;
use crate::checker;
use crate::frontend::{FORMALISMS, Formalism, Reader};
use crate::ir::Range;
use crate::source::{Diagnostic, Fallible, Severity, Span};

pub const CONFIG_FILE: &str = "tracelift.toml";

pub fn read(input: &Input, formalism: &Formalism, reader: &mut Reader) {
    let first = &input.paths[0];
    let beside = if first.is_dir() { first.join(CONFIG_FILE) } else { first.with_file_name(CONFIG_FILE) };
    if let Some(path) = input.config.as_deref().or(beside.is_file().then_some(&beside)) {
        read_config(path, reader);
    }
    for setting in &input.settings {
        let (span, text) = (argument("set", setting, reader), setting.as_str());
        let parsed = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or_else(|| {
            Diagnostic::error("setting", format!("`{text}` is no setting")).at(span).help("write `--set NAME=VALUE`")
        });
        let parsed = parsed.and_then(|(name, text)| Ok((name.trim().to_owned(), (value(text.trim(), span)?, span))));
        let parsed = reader.or_report(parsed);
        reader.settings.extend(parsed);
    }
    for (name, value) in &input.options {
        let span = argument(name, value, reader);
        if formalism.options.iter().any(|option| option.name == name) {
            reader.options.push((name.clone(), value.clone(), span));
        } else {
            let message = format!("`--{name}` does not apply to this kind of model ({})", formalism.title);
            reader.report(Diagnostic::error("usage", message).at(span).help("leave it out"));
        }
    }
}

/// A value from the command line, as a file of one line.
pub fn argument(option: &str, value: &str, reader: &mut Reader) -> Span {
    let file = reader.sources.add(&format!("--{option}"), value);
    Span::new(file, 0..reader.sources.text(file).len())
}

pub fn read_config(path: &Path, reader: &mut Reader) -> Option<()> {
    let file = reader.sources.read(path);
    let file = reader.or_report(file)?;
    reader.config = Some(file);
    let settings: IndexMap<String, Spanned<toml::Value>> = reader.config_table("set")?;
    for (name, given) in settings {
        let span = Span::new(file, given.span());
        let parsed = reader.or_report(value(&given.get_ref().to_string(), span));
        reader.settings.extend(parsed.map(|parsed| (name, (parsed, span))));
    }
    let text = reader.sources.text(file);
    let tables = || FORMALISMS.iter().map(|formalism| formalism.name).chain(["set"]);
    for key in DeTable::parse(&text).ok()?.get_ref().keys() {
        if tables().all(|table| table != key.get_ref()) {
            reader.report(Diagnostic::unknown("table", key.get_ref(), tables()).at(Span::new(file, key.span())));
        }
    }
    Some(())
}

fn value(text: &str, span: Span) -> Fallible<i64> {
    let number = text.parse().ok().or_else(|| text.to_lowercase().parse::<bool>().ok().map(i64::from));
    number.filter(|&number| Range::MACHINE.contains(number)).ok_or_else(|| {
        let help = format!("give `true`, `false` or an integer from {} to {}", Range::MACHINE.low, Range::MACHINE.high);
        Diagnostic::error("setting", format!("`{text}` is no value for a parameter")).at(span).help(help)
    })
}

pub fn pass_to_checkers(reader: &mut Reader) {
    for &name in checker::PARAMETERS {
        if reader.settings.contains_key(name) && !reader.parameters.contains_key(name) {
            reader.parameter_in(name, 1, 1..=Range::MACHINE.high);
        }
    }
}

/// One `tracelift.toml` serves every model in its folder, so what it sets in vain is only a warning. Of a folder's
/// models, it is enough that one has the parameter.
pub fn report_unused(reader: &mut Reader, is_one_of_many: bool) {
    if is_one_of_many {
        return;
    }
    let unused = reader.settings.iter().filter(|(name, _)| !reader.parameters.contains_key(*name));
    let problems = unused.map(|(name, &(_, span))| Diagnostic {
        severity: if Some(span.file) == reader.config { Severity::Warning } else { Severity::Error },
        ..Diagnostic::unknown("parameter", name, reader.parameters.keys()).at(span)
    });
    reader.diagnostics.extend(problems);
}
