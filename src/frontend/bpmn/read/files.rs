//! The files of a deployment. One that cannot be read is left out, unless it is the only one.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use roxmltree::Document;
use walkdir::WalkDir;

use super::expressions::Context;
use super::mappings::Resources;
use super::{document, drawing, forms, vocabulary};
use crate::frontend::bpmn::dmn::{self, Decision};
use crate::frontend::bpmn::model::Definitions;
use crate::frontend::bpmn::platform::{self, Platform};
use crate::frontend::{NotChecked, Probe, Reader};
use crate::lift::diagram::Diagram;
use crate::limits;
use crate::source::{Diagnostic, FileId, Severity, Span, file_name, xml};

const PROCESSES: [&str; 4] = [".bpmn", ".bpmn2", ".bpmn20.xml", ".bpmn.xml"];
const DECISIONS: [&str; 3] = [".dmn", ".dmn11.xml", ".dmn.xml"];

pub struct File {
    pub id: FileId,
    pub model: Definitions,
    pub drawing: Diagram,
}

#[derive(Default)]
pub struct Library {
    pub files: Vec<File>,
    /// Those that no process calls.
    pub decisions: Vec<Decision>,
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

fn is_model(path: &Path) -> bool {
    ends_in(path, &PROCESSES) || ends_in(path, &DECISIONS)
}

/// Without hidden folders, and without Maven's and Gradle's copies of the sources.
fn walk(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_left_out = |entry: &walkdir::DirEntry| {
        let (name, beside) = (entry.file_name().to_string_lossy(), |file| entry.path().with_file_name(file).is_file());
        let is_built = name == "target" && beside("pom.xml")
            || name == "build" && (beside("build.gradle") || beside("build.gradle.kts"));
        entry.depth() > 0 && (name.starts_with('.') || name == "node_modules" || is_built)
    };
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_left_out(entry)).flatten().map(walkdir::DirEntry::into_path)
}

pub fn recognises(probe: &Probe) -> bool {
    let is_own =
        |(name, tag): (String, &str)| name == "definitions" && (tag.contains("/BPMN/") || tag.contains("/DMN/"));
    match probe.path.is_dir() {
        true => walk(probe.path).take(limits::PROJECT_FILES).any(|path| is_model(&path)),
        false => is_model(probe.path) || xml::root_element(&probe.head).is_some_and(is_own),
    }
}

fn paths(reader: &mut Reader) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for input in reader.inputs.clone() {
        let inside =
            if input.is_dir() { walk(&input).take(limits::PROJECT_FILES + 1).collect() } else { vec![input.clone()] };
        if inside.len() > limits::PROJECT_FILES {
            let message = format!("`{}` holds more than {} files", input.display(), limits::PROJECT_FILES);
            reader.report(Diagnostic::error("too-large", message).help("name the folder that holds the processes"));
            return Vec::new();
        }
        paths.extend(
            inside
                .into_iter()
                .filter(|path| *path == input || !path.is_dir() && (is_model(path) || ends_in(path, &[".form"]))),
        );
    }
    paths.into_iter().unique_by(|path| path.canonicalize().unwrap_or_else(|_| path.clone())).collect()
}

/// Runs `read`, and sets the errors that it reports aside.
fn apart<T>(
    reader: &mut Reader,
    errors: &mut Vec<Diagnostic>,
    read: impl FnOnce(&mut Reader) -> Option<T>,
) -> Option<T> {
    let before = reader.diagnostics.len();
    let (value, known) = (read(reader), errors.len());
    errors.extend(reader.diagnostics.extract_if(before.., |it| it.is_error()));
    value.filter(|_| errors.len() == known)
}

fn parse<'a>(reader: &mut Reader, file: FileId, text: &'a str) -> Option<Document<'a>> {
    reader.or_report(xml::parse(file, text))
}

pub fn read(reader: &mut Reader, chosen: Option<&'static Platform>, instances: usize) -> Library {
    let (mut errors, mut resources, mut processes) = (Vec::new(), Resources::default(), Vec::new());
    let paths = paths(reader);
    for path in &paths {
        apart(reader, &mut errors, |reader| {
            let file = reader.sources.read(path);
            let file = reader.or_report(file)?;
            let text = reader.sources.text(file);
            let is_decision = |(_, tag): (String, &str)| tag.contains("/DMN/") && !tag.contains("/BPMN/");
            if ends_in(path, &[".form"]) {
                resources.forms.extend(reader.or_report(forms::read(file, &text)));
            } else if ends_in(path, &DECISIONS) || xml::root_element(&text).is_some_and(is_decision) {
                let (document, before) = (parse(reader, file, &text)?, reader.diagnostics.len());
                let decisions = dmn::read(reader, file, document.root_element());
                let is_sound = !reader.diagnostics[before..].iter().any(Diagnostic::is_error);
                resources.decisions.extend(decisions.into_iter().filter(|_| is_sound));
            } else {
                processes.push(file);
            }
            Some(())
        });
    }
    let mut files = Vec::new();
    for file in processes {
        files.extend(apart(reader, &mut errors, |reader| {
            read_processes(reader, file, &mut resources, chosen, instances)
        }));
    }
    let is_all_lost = files.iter().all(|file| file.model.nodes.is_empty()) && resources.decisions.is_empty();
    if is_all_lost && errors.is_empty() && !reader.has_errors() {
        let problem = Diagnostic::error("no-model", "there is no process with anything in it");
        errors.push(Diagnostic { span: files.first().map(|file| Span::start_of(file.id)), ..problem });
    }
    match is_all_lost {
        true => reader.diagnostics.extend(errors),
        false => errors.into_iter().for_each(|error| leave_out(reader, error)),
    }
    let unused = resources.decisions.into_iter().enumerate().filter(|it| !resources.used.contains(&it.0));
    Library { files, decisions: unused.map(|it| it.1).collect() }
}

fn leave_out(reader: &mut Reader, error: Diagnostic) {
    if let Some(span) = error.span.filter(|span| reader.not_checked.iter().all(|it| it.span.file != span.file)) {
        let (name, remedy) =
            (file_name(reader.sources.name(span.file)).to_owned(), error.help.as_deref().map(str::to_owned));
        reader.not_checked.push(NotChecked {
            name,
            span,
            reason: error.message.clone(),
            remedy,
            may_write: Vec::new(),
        });
    }
    reader.has_unread_files = true;
    reader.report(Diagnostic { severity: Severity::Warning, ..error });
}

fn read_processes(
    reader: &mut Reader,
    file: FileId,
    resources: &mut Resources,
    chosen: Option<&'static Platform>,
    instances: usize,
) -> Option<File> {
    let text = reader.sources.text(file);
    let document = parse(reader, file, &text)?;
    let root = document.root_element();
    let by_id = root.descendants().filter_map(|node| Some((node.attribute("id")?, node))).collect();
    let platform = chosen.unwrap_or_else(|| platform::detect(root));
    let model = document::read(&mut Context { reader, file, platform, by_id }, resources, root, instances);
    if model.nodes.is_empty() && !root.has_tag_name("definitions") {
        reader.report(
            Diagnostic::error("no-model", "this file holds no process with anything in it").at(xml::span(file, root)),
        );
    }
    reader.report_audit(vocabulary::VOCABULARY.audit(file, root));
    Some(File { id: file, drawing: drawing::draw(&model, &document), model })
}
