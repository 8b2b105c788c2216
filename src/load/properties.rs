//! The user's properties from outside the model: files that are named or lie beside it, and the command line.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::folder::formalism_of;
use super::settings::argument;
use super::{Input, extension};
use crate::frontend::{Formalism, Part, Reader};
use crate::property::{Declaration, Logic, Name, parse_file, parse_formula};
use crate::source::Diagnostic;

pub fn read(input: &Input, formalism: &Formalism, reader: &mut Reader) {
    let is_foreign =
        |path: &Path| input.is_one_of_many && formalism_of(path).is_some_and(|it| it.name != formalism.name);
    let files =
        input.paths.iter().flat_map(|path| files_beside(path, &is_foreign)).chain(input.property_files.iter().cloned());
    for path in files.unique_by(|path| path.canonicalize().unwrap_or_else(|_| path.clone())) {
        let file = reader.sources.read(&path);
        let Some(file) = reader.or_report(file) else { continue };
        let text = reader.sources.text(file);
        if text.trim_start().starts_with('<') {
            reader.xml_properties.push(file);
            continue;
        }
        reader.declarations.extend(parse_file(file, &text, &mut reader.diagnostics));
    }
    for (logic, option) in Logic::OPTIONS {
        for ((_, text), number) in input.formulas.iter().filter(|formula| formula.0 == logic).zip(1..) {
            let span = argument(option, text, reader);
            let name = Name { text: format!("{option}_{number}"), span, literal: true };
            let body = reader.or_report(parse_formula(span.file, &reader.sources.text(span.file)));
            reader.declarations.extend(body.map(|body| Declaration::Property(logic, name, body)));
        }
    }
    for text in &input.shown {
        let file = argument("show", text, reader).file;
        let term = reader.or_report(parse_formula(file, &reader.sources.text(file)));
        reader.declarations.extend(term.map(Declaration::Show));
    }
}

/// A front end that makes a system of several, as for single calls of an application, keeps no expression to show.
pub fn refuse_unshown(parts: &[Part], reader: &mut Reader) {
    let first =
        reader.declarations.iter().find_map(|it| if let Declaration::Show(term) = it { Some(term.span) } else { None });
    if let Some(span) = first.filter(|_| parts.iter().all(|part| part.design.system.observations.is_empty())) {
        let problem = Diagnostic::error("usage", "this kind of check cannot show an expression").at(span);
        reader.report(problem.help("for an application, add `--start seeded` and leave out `--isolation`"));
    }
}

/// The `.props` file with a model's stem, or those at the top of a project folder that have no other model's stem.
fn files_beside(path: &Path, is_foreign: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let entries =
        if folder.as_os_str().is_empty() { Path::new(".") } else { folder }.read_dir().into_iter().flatten().flatten();
    let (properties, others): (Vec<_>, Vec<_>) =
        entries.map(|entry| folder.join(entry.file_name())).partition(|it| extension(it) == "props");
    let belongs = |properties: &PathBuf| match path.is_dir() {
        true => !others.iter().any(|other| other.file_stem() == properties.file_stem() && is_foreign(other)),
        false => properties.file_stem() == path.file_stem(),
    };
    properties.into_iter().filter(|it| it.is_file() && belongs(it)).sorted().collect()
}
