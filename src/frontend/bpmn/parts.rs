//! Divides a deployment into the parts that are checked apart, and makes a system of each.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::analysis::{Analysis, Settings};
use super::build::{build, names_in};
use super::deployment::Deployment;
use super::dmn::{self, Decision};
use super::expand::Request;
use super::model::ProcessId;
use super::options;
use super::tell::{Collaboration, Picture};
use crate::frontend::{Design, Part, Reader};
use crate::ir::System;
use crate::lift::Role;
use crate::limits;
use crate::property::Declaration;
use crate::source::{Diagnostic, Span, file_name};

/// One of the user's declarations, with the names in it and the processes that have them.
struct Naming {
    declaration: Declaration,
    names: Vec<String>,
    processes: Vec<ProcessId>,
}

struct Divider<'a> {
    reader: &'a mut Reader,
    deployment: &'a Deployment,
    settings: &'a Settings,
    namings: Vec<Naming>,
    pictures: Vec<Arc<Picture>>,
    parts: Vec<Part>,
    pieces: IndexMap<Vec<ProcessId>, usize>,
    /// The variables that some condition depends on.
    read: FxHashSet<String>,
}

pub fn divide(reader: &mut Reader, deployment: &Deployment, decisions: &[Decision], settings: &Settings) -> Vec<Part> {
    let naming = |declaration: &Declaration| {
        let names = names_in(declaration);
        Naming { declaration: declaration.clone(), processes: deployment.holding(&names), names }
    };
    let namings = reader.declarations.iter().map(naming).collect_vec();
    let mut groups = deployment.groups(&namings.iter().map(|it| it.processes.clone()).collect_vec());
    let mut decisions = decisions.iter().collect_vec();
    let chosen = options::given(reader, "process");
    for (id, span) in &chosen {
        let known =
            || deployment.processes().map(|it| deployment.id_of(it)).chain(decisions.iter().map(|it| it.id.as_str()));
        if known().all(|known| known != id) {
            reader.report(Diagnostic::unknown("process or decision", id, known()).at(*span));
        }
    }
    if !chosen.is_empty() {
        let is_chosen = |id: &str| chosen.iter().any(|it| it.0 == id);
        let roots = deployment.processes().filter(|&it| is_chosen(deployment.id_of(it))).collect_vec();
        // A process that is only called starts on its own when it is chosen.
        let alone = roots.iter().filter(|it| !groups.iter().flatten().contains(it)).map(|&it| vec![it]).collect_vec();
        groups.retain(|group| group.iter().any(|it| roots.contains(it)));
        groups.extend(alone);
        decisions.retain(|decision| is_chosen(&decision.id));
    }
    let pictures = deployment.files.iter().map(|file| {
        Arc::new(Picture {
            file: file.id,
            name: file_name(reader.sources.name(file.id)).to_owned(),
            diagram: file.drawing.clone(),
        })
    });
    let (pictures, (parts, pieces, read)) = (pictures.collect(), Default::default());
    let mut own = Divider { reader, deployment, settings, namings, pictures, parts, pieces, read };
    for (done, group) in groups.iter().enumerate() {
        own.reader.progress.iter().filter(|_| groups.len() > 1).for_each(|tell| tell(done + 1, groups.len()));
        own.group(group);
    }
    let Divider { mut parts, read, .. } = own;
    for decision in decisions {
        match dmn::design(decision) {
            Some(design) => parts.push(Part { design, files: vec![decision.origin.file], role: Role::default() }),
            None => reader.abstracted(
                decision.origin,
                format!("the {} is no table, so it has no gaps or overlaps to check", decision.title()),
            ),
        }
    }
    for (text, span) in options::given(reader, "data") {
        let name = text.split(['=', '.']).next().unwrap_or_default().trim();
        if !read.contains(name) {
            reader.report(
                Diagnostic::warning("unused", format!("no condition of a process depends on `{name}`")).at(span),
            );
        }
    }
    if let Some(Declaration::Property(_, name, _)) = reader.declarations.first().filter(|_| groups.is_empty()) {
        let problem = Diagnostic::error("usage", "a decision table takes no properties but `no_gap` and `no_overlap`")
            .at(name.span);
        reader.report(problem.help("give the process that calls it as well"));
    }
    parts
}

impl Divider<'_> {
    fn group(&mut self, roots: &[ProcessId]) {
        let (deployment, members) = (self.deployment, self.deployment.with_called(roots));
        let is_named = self.namings.iter().flat_map(|it| &it.processes).any(|it| members.contains(it));
        let spans_files = !members.iter().map(|it| it.0).all_equal() && members.len() > roots.len();
        let pieces = if spans_files && !is_named { deployment.pieces(roots) } else { Vec::new() };
        let most_nodes = if pieces.is_empty() { limits::BPMN_NODES } else { limits::BPMN_LINKED_NODES };
        let whole = self.part(Request { roots, follows_calls: true, most_nodes }, &members);
        let pieces = pieces.into_iter().filter_map(|piece| self.piece(piece)).collect_vec();
        match whole {
            Some(part) => self.parts.push(Part { role: Role { pieces, is_piece: false, is_needed: true }, ..part }),
            None if pieces.is_empty() => self.refuse(roots),
            None => pieces.into_iter().for_each(|piece| self.parts[piece].role.is_needed = true),
        }
    }

    fn refuse(&mut self, roots: &[ProcessId]) {
        let message = format!("with calls and instances written out, this has more than {} nodes", limits::BPMN_NODES);
        self.reader
            .report(Diagnostic::error("too-large", message).at(Span::start_of(self.deployment.files[roots[0].0].id)));
    }

    fn piece(&mut self, roots: Vec<ProcessId>) -> Option<usize> {
        if let Some(&known) = self.pieces.get(&roots) {
            return Some(known);
        }
        let Some(part) =
            self.part(Request { roots: &roots, follows_calls: false, most_nodes: limits::BPMN_NODES }, &[])
        else {
            self.refuse(&roots);
            return None;
        };
        self.parts.push(Part { role: Role { pieces: Vec::new(), is_piece: true, is_needed: false }, ..part });
        self.pieces.insert(roots, self.parts.len() - 1);
        Some(self.parts.len() - 1)
    }

    /// It gets the declarations that name something in `members`, and those that name nothing.
    fn part(&mut self, request: Request, members: &[ProcessId]) -> Option<Part> {
        let namings = self
            .namings
            .iter()
            .filter(|it| it.processes.first().is_none_or(|first| members.contains(first)))
            .collect_vec();
        let names = namings.iter().flat_map(|it| it.names.clone()).collect_vec();
        let (analysis, domains) = Analysis::of(self.reader, self.deployment, request, self.settings, &names)?;
        self.read.extend(
            analysis
                .variables
                .used
                .iter()
                .filter_map(|&slot| Some(domains.slots[slot].name.split('.').next()?.to_owned())),
        );
        let first = &self.pictures[request.roots[0].0];
        let mut system =
            System::new(first.name.rsplit_once('.').map_or("diagram", |(stem, _)| stem), Span::start_of(first.file));
        let declarations = namings.iter().map(|it| &it.declaration).collect_vec();
        let encoding = build(self.reader, &analysis, domains, self.settings, &declarations, &mut system);
        let files = [first.file]
            .into_iter()
            .chain(analysis.model.scopes.iter().map(|scope| scope.process.origin.file))
            .unique()
            .collect_vec();
        let pictures =
            files.iter().filter_map(|&file| self.pictures.iter().find(|it| it.file == file).cloned()).collect();
        let design = Design { system, notation: Box::new(Collaboration { analysis, encoding, pictures }) };
        Some(Part { design, files, role: Role::default() })
    }
}
