//! The files of an application.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use super::config::Text;
use super::java::Unit;
use super::support;
use crate::frontend::Reader;
use crate::source::{Diagnostic, FileId, Severity, Span, with_slashes};

/// Folders that hold no part of the application, unless they are named outright.
const ASIDE: &[&str] = &["test", "tests", "target", "build", "out", "node_modules"];

/// The files of one kind below a path, or the file that it names.
pub fn files_under(path: &Path, extension: &str) -> Vec<PathBuf> {
    files_where(path, &|file| file == path || has_extension(file, extension))
}

fn files_where(path: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let in_sources = |entry: &walkdir::DirEntry| {
        entry.path().strip_prefix(path).is_ok_and(|it| it.iter().any(|part| part == "java"))
    };
    let wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let beside_sources = entry.depth() == 1 && !path.ends_with("java") && !path.ends_with("src");
        entry.depth() == 0
            || !(name.starts_with('.')
                || ASIDE.contains(&&*name) && (beside_sources || name == "test" && !in_sources(entry)))
    };
    let files = WalkDir::new(path).follow_links(true).into_iter().filter_entry(wanted).flatten();
    let files = files.filter(|file| file.file_type().is_file() && is_wanted(file.path()));
    files.map(walkdir::DirEntry::into_path).sorted_by_cached_key(|path| natural_order(path)).collect()
}

/// Numbers in names count by their value, as those of migrations do.
pub fn natural_order(path: &Path) -> Vec<(Option<u64>, String)> {
    let text = with_slashes(path);
    let runs = text.chars().chunk_by(char::is_ascii_digit);
    runs.into_iter().map(|run| run.1.collect::<String>()).map(|run| (run.parse().ok(), run)).collect()
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The files that a list in the configuration names.
pub fn listed(
    reader: &mut Reader,
    root: &Path,
    list: &[Text],
    extension: &str,
    config: Option<FileId>,
) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in list {
        let files = files_under(&root.join(entry.get_ref()), extension);
        if let (true, Some(config)) = (files.is_empty(), config) {
            let problem = Diagnostic::error("unreadable", format!("there is no .{extension} file at `{entry}`"));
            reader.report(problem.at(Span::new(config, entry.span())).help("paths start from the folder of this file"));
        }
        found.extend(files);
    }
    found.into_iter().unique().collect()
}

/// Each path comes with whether it holds models. A file that does not parse is an error if it was named, and
/// otherwise stops only the calls that reach it.
pub fn parse_java(reader: &mut Reader, paths: &[(&Path, bool)], are_named: bool) -> Vec<Unit> {
    let mut files = Vec::new();
    for &(path, is_model) in paths {
        let file = reader.sources.read_lossy(path);
        files.extend(reader.or_report(file).map(|file| (file, is_model)));
    }
    for (name, source) in support::SUPERCLASSES {
        let has = |words: &str| {
            let has_them = |text: &str| text.split(words).skip(1).any(|rest| !rest.starts_with(char::is_alphanumeric));
            files.iter().any(|it| has_them(&reader.sources.text(it.0)))
        };
        if has(&format!("extends {name}")) && !has(&format!("class {name}")) {
            files.push((reader.sources.add(&format!("{name}.java"), source), false));
        }
    }
    let units = Unit::parse_all(&reader.sources, &files);
    for (unit, fault) in units.iter().filter_map(|unit| Some((unit, unit.fault.clone()?))) {
        let message = format!("{}, so the calls that reach this file are not checked", fault.message);
        let is_fatal = are_named || unit.is_model;
        reader.report(if is_fatal { fault } else { Diagnostic { severity: Severity::Warning, message, ..fault } });
    }
    units
}
