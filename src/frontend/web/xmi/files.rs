//! The files of one model: the one that was named, and those beside it to which its design refers.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use roxmltree::{Document, Node};
use rustc_hash::FxHashMap;

use super::dialect::{last_word, references};
use crate::frontend::Reader;
use crate::limits;
use crate::source::{Diagnostic, FileId, Span, file_name, xml};

/// The features that can bring in a part of the design. Profiles and libraries of types are left where they are.
const FEATURES: [&str; 9] =
    ["participant", "client", "supplier", "source", "target", "memberEnd", "association", "general", "packagedElement"];

#[derive(Default)]
pub struct Files {
    pub texts: Vec<(FileId, Arc<str>)>,
    /// For a file and a name in one of its references, the file that is meant.
    named: FxHashMap<(usize, String), usize>,
    own_names: Vec<String>,
}

/// The file and the identity in `file.xmi#id`, or in XMI 1's `file.xmi|id`. Eclipse may add `?name?`.
pub fn split(reference: &str) -> Option<(&str, &str)> {
    let (file, id) = reference.split_once(['#', '|'])?;
    Some((file, id.split('?').next()?))
}

fn decoded(name: &str) -> String {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned()
}

impl Files {
    pub fn named(&self, from: usize, name: &str) -> Option<usize> {
        let is_own = || name.is_empty() || decoded(name).trim_start_matches("./") == self.own_names[from];
        self.named.get(&(from, name.to_owned())).copied().or_else(|| is_own().then_some(from))
    }
}

/// Each reference to another file, with the node that makes it and its feature.
fn outward<'a, 'input>(document: &'a Document<'input>) -> Vec<(Node<'a, 'input>, &'a str, &'a str)> {
    let mut found = Vec::new();
    for node in document.descendants().filter(Node::is_element) {
        let is_end =
            matches!(last_word(node), "ownedEnd" | "AssociationEnd") || !references(node, "association").is_empty();
        let names = node.attributes().map(|it| it.name()).chain(node.children().map(last_word));
        let is_wanted = |name: &&str| FEATURES.contains(name) || name.starts_with("base_") || is_end && *name == "type";
        for feature in itertools::Itertools::unique(names.filter(is_wanted)) {
            let files = references(node, feature).into_iter().filter_map(split).filter(|it| !it.0.is_empty());
            found.extend(files.map(|(file, _)| (node, feature, file)));
        }
    }
    found
}

pub fn gather(reader: &mut Reader, first: FileId) -> Option<Files> {
    let canonical = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (mut files, mut queue) = (Files::default(), vec![first]);
    let mut known: Vec<PathBuf> = vec![canonical(Path::new(reader.sources.name(first)))];
    while let Some(&file) = queue.get(files.texts.len()) {
        let (from, text, path) = (files.texts.len(), reader.sources.text(file), reader.sources.name(file).to_owned());
        files.texts.push((file, Arc::clone(&text)));
        files.own_names.push(file_name(&path).to_owned());
        if !text.contains(['#', '|']) {
            continue;
        }
        let document = reader.or_report(xml::parse(file, &text))?;
        for (node, feature, name) in outward(&document) {
            if files.named(from, name).is_some() {
                continue;
            }
            let relative = PathBuf::from(decoded(name));
            let beside = Path::new(&path).with_file_name(&relative);
            if relative.components().any(|it| it == Component::RootDir) || !beside.is_file() {
                // A relation reports its own ends.
                if feature == "packagedElement" {
                    let message = format!("a part of this model is in `{name}`, which is not there, so it is left out");
                    reader.report(Diagnostic::warning("dangling", message).at(xml::span(file, node)));
                }
                continue;
            }
            let at = known.iter().position(|it| *it == canonical(&beside)).unwrap_or(known.len());
            if at == limits::XMI_FILES {
                let message = format!("this model is spread over more than {} files", limits::XMI_FILES);
                reader.report(Diagnostic::error("too-large", message).at(Span::start_of(first)));
                return None;
            } else if at == known.len() {
                let read = reader.sources.read(&beside);
                queue.push(reader.or_report(read)?);
                known.push(canonical(&beside));
            }
            files.named.insert((from, name.to_owned()), at);
        }
    }
    Some(files)
}
