//! Front ends. Each reads one formalism into the IR and tells its runs in that formalism's words.
//!
//! They know no checker. A new one is a folder here and a line in [`FORMALISMS`].

mod bpel;
mod bpmn;
mod duration;
mod enterprise;
mod obgg;
mod pnml;
mod polis;
mod reader;
mod representatives;
mod web;

use std::io::Read;
use std::path::Path;

pub use reader::{NotChecked, Reader, Remarks};
pub use web::crawl;

use crate::ir::System;
use crate::lift::{Notation, Role};
use crate::source::FileId;

/// In the order in which they are asked whether they recognise an input.
pub const FORMALISMS: &[Formalism] = &[
    obgg::FORMALISM,
    polis::FORMALISM,
    pnml::FORMALISM,
    web::FORMALISM,
    enterprise::FORMALISM,
    bpel::FORMALISM,
    // Last, since a folder that another formalism reads may hold diagrams too.
    bpmn::FORMALISM,
];

pub struct Formalism {
    /// For `--from`, and its table in `tracelift.toml`.
    pub name: &'static str,
    pub title: &'static str,
    pub recognises: fn(&Probe) -> bool,
    /// Command-line options of its own. Each takes a value and may be repeated.
    pub options: &'static [FormalismOption],
    /// Gives no part if there were errors, or if the input is sound but no whole model.
    pub read: fn(&mut Reader) -> Vec<Part>,
    /// A first `tracelift.toml` for a folder, if the folder holds this formalism and needs one.
    pub init: fn(&Path) -> Option<String>,
}

/// A command-line option that belongs to one formalism.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FormalismOption {
    /// Without the leading dashes.
    pub name: &'static str,
    /// How its value is written in the help.
    pub value: &'static str,
    /// One line of help.
    pub help: &'static str,
}

/// A first look at an input, which may be a folder.
pub struct Probe<'a> {
    pub path: &'a Path,
    /// In lower case; empty if there is none.
    pub extension: String,
    /// The first few kilobytes, as text.
    pub head: String,
}

impl<'a> Probe<'a> {
    /// What cannot be read has an empty head; the front end reports why. A pipe is left for the front end to drain.
    pub fn of(path: &'a Path) -> Self {
        let mut bytes = Vec::new();
        if path.is_file() {
            std::fs::File::open(path).and_then(|file| file.take(8 << 10).read_to_end(&mut bytes)).ok();
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Self { path, extension, head: encoding_rs::UTF_8.decode(&bytes).0.into_owned() }
    }
}

/// A system that `finish` has yet to see, with its properties declared.
pub struct Design {
    pub system: System,
    pub notation: Box<dyn Notation>,
}

/// A design that is checked apart from the others of its model.
pub struct Part {
    pub design: Design,
    pub files: Vec<FileId>,
    pub role: Role,
}

impl Part {
    /// For a formalism whose model is one design.
    pub fn only(design: Option<Design>) -> Vec<Self> {
        Vec::from_iter(design.map(|design| Self {
            files: vec![design.system.origin.file],
            design,
            role: Role::default(),
        }))
    }
}
