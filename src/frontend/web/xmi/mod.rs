//! XMI 1.0 to 2.5 as UML tools write it, read into one neutral model. Only `dialect` knows how tools differ.

mod annotations;
mod dialect;
mod files;
mod relations;

use std::path::Path;

use indexmap::IndexMap;
use roxmltree::{Document, Node};
use rustc_hash::FxHashMap;

use crate::frontend::Reader;
use crate::source::{Diagnostic, FileId, Span, archive, xml};

pub struct Element {
    /// Its metaclass: `Class`, `Association`, `State`.
    pub kind: String,
    pub name: String,
    pub span: Span,
    pub owner: Option<usize>,
    pub stereotypes: Vec<String>,
    pub tags: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Both,
    Unknown,
}

/// A binary association, a dependency or a transition.
pub struct Relation {
    pub element: usize,
    pub ends: [usize; 2],
    pub direction: Direction,
    /// For a transition, the name of its event or effect.
    pub trigger: String,
}

#[derive(Default)]
pub struct UmlModel {
    pub elements: Vec<Element>,
    pub relations: Vec<Relation>,
    /// Each generalization, with its general class.
    pub generalizations: Vec<(usize, usize)>,
    /// The transitions that have a guard.
    pub guarded: Vec<usize>,
    /// Each pseudostate, with its kind, and each state that refers to a `submachine`.
    pub vertex_kinds: Vec<(usize, String)>,
}

/// A stereotype or tag without its case, spacing and profile.
pub fn normalised(name: &str) -> String {
    name.rsplit(':')
        .next()
        .unwrap_or(name)
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Element {
    pub fn name_or<'a>(&'a self, fallback: &'a str) -> &'a str {
        if self.name.trim().is_empty() { fallback } else { &self.name }
    }

    /// `«client page» Class Home`.
    pub fn title(&self) -> String {
        let stereotypes: String = self.stereotypes.iter().map(|name| format!("«{name}» ")).collect();
        format!("{stereotypes}{} {}", self.kind, self.name).trim_end().to_owned()
    }
}

impl UmlModel {
    pub fn stereotype_counts(&self) -> IndexMap<&str, usize> {
        let mut counts = IndexMap::new();
        self.elements
            .iter()
            .flat_map(|element| &element.stereotypes)
            .for_each(|name| *counts.entry(name.as_str()).or_default() += 1);
        counts.sorted_unstable_by(|left, _, right, _| left.cmp(right)).collect()
    }
}

/// How likely a file of a project archive is to be the model; the lowest first.
pub fn rank_in_archive(name: &Path) -> Option<usize> {
    let name = name.to_string_lossy().to_lowercase();
    [".xmi", ".uml", "uml_model.model", ".mdxml", ".xml"].iter().position(|ending| name.ends_with(ending))
}

pub fn unpack(reader: &mut Reader, path: &Path) -> Option<FileId> {
    let best = archive::names(path).iter().filter_map(|name| rank_in_archive(Path::new(name))).min();
    let entries = archive::unpack(&mut reader.sources, path, |name| best.is_some() && rank_in_archive(name) == best);
    let file = match reader.or_report(entries)?.into_iter().max_by_key(|entry| entry.bytes.len()) {
        Some(entry) => reader.sources.decode(&entry.path.display().to_string(), &entry.bytes),
        None => Err(Diagnostic::error("no-model", "this archive holds no XMI file")
            .at(Span::start_of(reader.sources.add(&path.display().to_string(), "")))),
    };
    reader.or_report(file)
}

/// The model that is being read, with the XML node of each element.
struct XmiReader<'a, 'input> {
    model: UmlModel,
    /// The definition of each element.
    nodes: Vec<Node<'a, 'input>>,
    files: &'a files::Files,
    documents: &'a [Document<'input>],
    /// An identity counts within its file.
    by_id: FxHashMap<(usize, &'a str), usize>,
    is_url_encoded: bool,
}

pub fn read(reader: &mut Reader, file: FileId) -> Option<UmlModel> {
    let files = files::gather(reader, file)?;
    let documents = files.texts.iter().map(|(file, text)| reader.or_report(xml::parse(*file, text)));
    let documents: Vec<Document> = documents.collect::<Option<_>>()?;
    let mut xmi = XmiReader {
        model: UmlModel::default(),
        nodes: Vec::new(),
        files: &files,
        documents: &documents,
        by_id: FxHashMap::default(),
        is_url_encoded: dialect::is_url_encoded(&documents[0]),
    };
    (0..documents.len()).for_each(|at| xmi.define_elements(at));
    documents.iter().zip(&files.texts).for_each(|(document, file)| annotations::read(&mut xmi, document, file.0));
    relations::read(&mut xmi, reader);
    Some(xmi.model)
}

impl XmiReader<'_, '_> {
    fn define_elements(&mut self, document: usize) {
        let mut pending = vec![(self.documents[document].root_element(), None)];
        while let Some((node, owner)) = pending.pop() {
            let is_new = |id: &&str| !self.by_id.contains_key(&(document, *id)) && !dialect::is_proxy(node);
            let own = dialect::id(node).filter(is_new).map(|id| {
                let (kind, name) =
                    (dialect::kind(node), self.decoded(dialect::value(node, "name").unwrap_or_default()));
                let span = xml::span(self.files.texts[document].0, node);
                self.model.elements.push(Element {
                    kind,
                    name,
                    span,
                    owner,
                    stereotypes: Vec::new(),
                    tags: Vec::new(),
                });
                self.by_id.insert((document, id), self.nodes.len());
                self.nodes.push(node);
                self.nodes.len() - 1
            });
            let children = node.children().rev().filter(|child| child.is_element() && !dialect::is_extension(*child));
            pending.extend(children.map(|child| (child, own.or(owner))));
        }
    }

    fn document_of(&self, node: Node) -> usize {
        self.documents.iter().position(|document| std::ptr::eq(document, node.document())).unwrap_or(0)
    }

    /// The element with this identity in the node's own file, or the one that a reference such as `file.xmi#id` names.
    fn find(&self, node: Node, reference: &str) -> Option<usize> {
        let document = self.document_of(node);
        self.by_id.get(&(document, reference)).copied().or_else(|| {
            let (file, id) = files::split(reference)?;
            self.by_id.get(&(self.files.named(document, file)?, id)).copied()
        })
    }

    fn decoded(&self, text: &str) -> String {
        match self.is_url_encoded {
            true => percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned(),
            false => text.to_owned(),
        }
    }

    /// The elements that a feature of a node refers to.
    fn targets(&self, node: Node, feature: &str) -> Vec<usize> {
        dialect::references(node, feature).into_iter().filter_map(|id| self.find(node, id)).collect()
    }
}
