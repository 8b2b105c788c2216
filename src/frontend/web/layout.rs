//! From a design as its profile draws it to the graph: a window for each page, and one action for a chain of servers.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::config::HOME;
use super::site::{ADDRESSABLE, Edge, Kind, Marks, Node, STANDARD_LABELS, Site};
use super::xmi::{Element, normalised};
use crate::frontend::Reader;
use crate::source::{Diagnostic, FileId, Span};

/// The ways through one chain of server pages that differ in their labels.
const MOST_VARIANTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    ClientPage,
    ServerPage,
    /// A class that is stereotyped as a window, page, link or action, and becomes that node.
    Direct(Kind),
}

pub struct NavigationNode {
    pub role: Role,
    pub name: String,
    pub marks: Marks,
    pub origin: Span,
    pub element: String,
    pub next: Vec<usize>,
    /// For a client page, the frameset that holds it.
    pub frame: Option<usize>,
}

#[derive(Default)]
pub struct Navigation {
    pub parts: Vec<NavigationNode>,
    /// The elements that a profile has taken into the design.
    pub used: BTreeSet<usize>,
    /// Those of them that are vertices of a state machine.
    pub vertices: BTreeSet<usize>,
    /// The stereotypes that the profiles know, normalised.
    pub stereotypes: BTreeSet<String>,
}

/// The labels and roles that an element's stereotypes and tagged values give it.
pub fn marks_of(element: &Element) -> Marks {
    let mut marks = Marks::default();
    let tags = element.tags.iter().map(|(tag, value)| (normalised(tag), value.as_str()));
    for (key, value) in element.stereotypes.iter().map(|name| (normalised(name), "")).chain(tags) {
        let words = value.split([',', ';']).map(str::trim).filter(|word| !word.is_empty()).map(String::from);
        match key.as_str() {
            "grants" => marks.grants.extend(words),
            "needs" => marks.needs.extend(words),
            "labels" => marks.labels.extend(words),
            _ if matches!(normalised(value).as_str(), "false" | "no" | "0") => {}
            label if label == HOME || label == ADDRESSABLE || STANDARD_LABELS.contains(&label) => {
                _ = marks.labels.insert(key)
            }
            _ => {}
        }
    }
    marks
}

impl Navigation {
    pub fn add(&mut self, role: Role, name: &str, element: &Element) -> usize {
        let (name, marks, origin) = (name.split_whitespace().join(" "), marks_of(element), element.span);
        self.parts.push(NavigationNode {
            role,
            name,
            marks,
            origin,
            element: element.title(),
            next: Vec::new(),
            frame: None,
        });
        self.parts.len() - 1
    }
}

struct Builder<'a> {
    parts: &'a [NavigationNode],
    reader: &'a mut Reader,
    nodes: Vec<Node>,
    names: FxHashMap<String, usize>,
    /// For each part but a server page, its node and the node at which a visitor arrives.
    own: Vec<Option<(usize, usize)>>,
    actions: FxHashMap<usize, Vec<usize>>,
}

pub fn site(reader: &mut Reader, Navigation { parts, .. }: Navigation, file: FileId) -> Option<Site> {
    let mut builder = Builder {
        parts: &parts,
        reader,
        nodes: Vec::new(),
        names: FxHashMap::default(),
        own: Vec::new(),
        actions: FxHashMap::default(),
    };
    builder.own = parts.iter().map(|part| builder.place(part)).collect();
    for (at, part) in parts.iter().enumerate() {
        let Some((node, _)) = builder.own[at] else { continue };
        if let Some((frame, _)) = part.frame.and_then(|frame| builder.own[frame]) {
            builder.nodes[frame].edges.push(Edge::to(node));
        }
        for &next in &part.next {
            let is_shown = part.role == Role::Direct(Kind::Window) && parts[next].role == Role::ClientPage;
            let targets =
                if is_shown { builder.own[next].iter().map(|it| it.0).collect() } else { builder.arrivals(next) };
            builder.nodes[node].edges.extend(targets.into_iter().map(Edge::to));
        }
    }
    builder.nodes.iter_mut().for_each(|node| node.edges = node.edges.drain(..).unique().collect());
    builder.reader.summarise("pages", builder.nodes.iter().filter(|node| node.kind == Kind::Page).count());
    let home = builder.home(file)?;
    let nodes = builder.nodes;
    Some(Site::new(reader.sources.name(file), Span::start_of(file), nodes, home))
}

impl Builder<'_> {
    fn node(&mut self, kind: Kind, name: String, mut marks: Marks, part: &NavigationNode) -> usize {
        marks.labels.remove(HOME);
        let mut unique = name.clone();
        while let Some(uses) = self.names.get(&unique).and(self.names.get(&name).copied()) {
            self.names.insert(name.clone(), uses + 1);
            unique = format!("{name} ({})", uses + 1);
        }
        self.names.insert(unique.clone(), 1);
        self.nodes.push(Node { marks, element: Some(part.element.clone()), ..Node::new(kind, unique, part.origin) });
        self.nodes.len() - 1
    }

    fn place(&mut self, part: &NavigationNode) -> Option<(usize, usize)> {
        let window = (part.role == Role::ClientPage && part.frame.is_none()).then(|| {
            let labels = part.marks.labels.iter().filter(|label| *label == "private").cloned().collect();
            self.node(Kind::Window, format!("{} window", part.name), Marks { labels, ..Marks::default() }, part)
        });
        let kind = match part.role {
            Role::ServerPage => return None,
            Role::ClientPage => Kind::Page,
            Role::Direct(kind) => kind,
        };
        let node = self.node(kind, part.name.clone(), part.marks.clone(), part);
        window.into_iter().for_each(|window| self.nodes[window].edges.push(Edge::to(node)));
        Some((node, window.unwrap_or(node)))
    }

    /// The nodes that a visitor gets to on the way to a part.
    fn arrivals(&mut self, part: usize) -> Vec<usize> {
        if let Some((_, entrance)) = self.own[self.parts[part].frame.unwrap_or(part)] {
            return vec![entrance];
        }
        if let Some(known) = self.actions.get(&part) {
            return known.clone();
        }
        let (entry, mut actions) = (&self.parts[part], Vec::new());
        let chains = self.chains(part);
        for (marks, targets) in &chains {
            let more = marks
                .labels
                .difference(&entry.marks.labels)
                .chain(marks.grants.difference(&entry.marks.grants))
                .join(", ");
            let name = if chains.len() == 1 || more.is_empty() {
                entry.name.clone()
            } else {
                format!("{} with {more}", entry.name)
            };
            let action = self.node(Kind::Action, name, marks.clone(), entry);
            self.nodes[action].edges = targets.iter().flat_map(|&target| self.arrivals(target)).map(Edge::to).collect();
            actions.push(action);
        }
        self.actions.insert(part, actions.clone());
        actions
    }

    /// Where a chain of server pages ends, for each set of marks that it can collect. Ways that differ stay apart,
    /// or one that passes no login would count as a login.
    fn chains(&mut self, entry: usize) -> IndexMap<Marks, Vec<usize>> {
        let (parts, mut ends) = (self.parts, BTreeMap::<Marks, Vec<usize>>::new());
        let (mut seen, mut pending) = (BTreeSet::new(), vec![(entry, Marks::default())]);
        while let Some((at, before)) = pending.pop() {
            let marks = before.with(&parts[at].marks);
            if ends.len() > MOST_VARIANTS || seen.len() > MOST_VARIANTS * parts.len() {
                let message =
                    format!("the ways on from `{}` have more than {MOST_VARIANTS} sets of labels", parts[entry].name);
                self.reader.report(Diagnostic::error("too-large", message).at(parts[entry].origin));
                break;
            } else if !seen.insert((at, marks.clone())) {
                continue;
            }
            let (servers, pages): (Vec<usize>, Vec<usize>) =
                parts[at].next.iter().partition(|&&it| parts[it].role == Role::ServerPage);
            if parts[at].next.is_empty() {
                self.reader.report(
                    Diagnostic::warning("dead-end", format!("`{}` leads to no page", parts[at].name))
                        .at(parts[at].origin),
                );
            }
            if servers.is_empty() || !pages.is_empty() {
                ends.entry(marks.clone()).or_default().extend(pages);
            }
            pending.extend(servers.into_iter().rev().map(|server| (server, marks.clone())));
        }
        if ends.is_empty() {
            ends.insert(parts[entry].marks.clone(), Vec::new());
        }
        ends.into_iter().map(|(marks, pages)| (marks, pages.into_iter().sorted().dedup().collect())).collect()
    }

    fn home(&mut self, file: FileId) -> Option<usize> {
        let marked = self.parts.iter().positions(|part| part.marks.has(HOME)).collect_vec();
        let mut starts = marked.iter().flat_map(|&part| self.start_at(part)).unique().collect_vec();
        if marked.is_empty() {
            let entered: BTreeSet<usize> = self.nodes.iter().flat_map(Node::targets).collect();
            starts = (0..self.nodes.len())
                .filter(|at| self.nodes[*at].kind == Kind::Window && !entered.contains(at))
                .collect();
        }
        if let [home] = starts[..] {
            return Some(home);
        }
        starts.extend(
            (0..self.nodes.len())
                .filter(|&at| marked.is_empty() && self.nodes[at].kind == Kind::Window)
                .take(if starts.is_empty() { usize::MAX } else { 0 }),
        );
        let names = starts
            .iter()
            .take(20)
            .map(|&at| format!("`{}`", self.nodes[at].name.trim_end_matches(" window")))
            .join(", ");
        let message = format!(
            "this design has no single start; the candidates are {names}{}",
            if starts.len() > 20 { ", ..." } else { "" }
        );
        let help =
            "give one the stereotype or tag `home`, or write `home = \"NAME\"` under `[web]` in `tracelift.toml`";
        self.reader.report(Diagnostic::error("no-start", message).at(Span::start_of(file)).help(help));
        None
    }

    /// Server pages before the first client page are skipped, since the visitor has done nothing yet.
    fn start_at(&mut self, part: usize) -> Vec<usize> {
        if self.parts[part].role == Role::ServerPage
            && let Ok((marks, pages)) = self.chains(part).into_iter().exactly_one()
            && let ([page], 1) = (&pages[..], marks.labels.len() + marks.grants.len())
        {
            return self.arrivals(*page);
        }
        self.arrivals(part)
    }
}
