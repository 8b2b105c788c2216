//! The graph of a design. A visitor is at one node.

use std::collections::BTreeSet;

use super::guard::{Guard, Session};
use crate::graph;
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Window,
    Page,
    Link,
    Action,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Marks {
    pub labels: BTreeSet<String>,
    /// The roles that a login gives, and those that a page asks for.
    pub grants: BTreeSet<String>,
    pub needs: BTreeSet<String>,
    /// Of each of these sets, a page asks for one role.
    pub needs_one_of: BTreeSet<BTreeSet<String>>,
}

/// What is told of a node or an edge, and changes no verdict: a title, a URL, what the server answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Notes(pub Vec<(&'static str, String)>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Edge {
    pub to: usize,
    pub guard: Guard,
    /// What holds of this outcome of an action, and not of the others.
    pub marks: Marks,
    pub notes: Notes,
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub name: String,
    pub marks: Marks,
    pub edges: Vec<Edge>,
    pub notes: Notes,
    pub origin: Span,
    /// The UML element that it comes from: `«client page» Home`.
    pub element: Option<String>,
}

#[derive(Debug)]
pub struct Site {
    pub name: String,
    pub origin: Span,
    pub nodes: Vec<Node>,
    pub home: usize,
    /// For a site that was observed and not designed, where: its origin, or the name of its folder.
    pub observed: Option<String>,
    /// Why parts of it were not seen.
    pub gaps: Vec<(String, Span)>,
    /// What its observer took for granted.
    pub assumptions: Vec<String>,
}

pub const STANDARD_LABELS: [&str; 4] = ["private", "login", "logout", "error"];
/// A visitor may go there from any page, by its URL or a bookmark.
pub const ADDRESSABLE: &str = "addressable";
/// On an observed site, the page at which a link ends with a 404 or a 5xx.
pub const BROKEN: &str = "broken";

impl Kind {
    pub const ALL: [Self; 4] = [Self::Window, Self::Page, Self::Link, Self::Action];

    pub fn word(self) -> &'static str {
        ["window", "page", "link", "action"][self as usize]
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.word() == word)
    }
}

impl Marks {
    pub fn has(&self, label: &str) -> bool {
        self.labels.contains(label)
    }

    pub fn labelled(label: &str) -> Self {
        Self { labels: [label.to_owned()].into(), ..Self::default() }
    }

    /// A role that a logout or an error leaves behind is no login.
    pub fn logs_in(&self) -> bool {
        self.has("login") || !self.grants.is_empty() && !self.has("logout") && !self.has("error")
    }

    pub fn need_one_of(&mut self, roles: BTreeSet<String>) {
        if roles.len() > 1 { _ = self.needs_one_of.insert(roles) } else { self.needs.extend(roles) }
    }

    /// The sets of which a visitor has to hold one role each.
    pub fn demands(&self) -> impl Iterator<Item = Vec<&str>> {
        let sets = self.needs_one_of.iter().map(|roles| roles.iter().map(String::as_str).collect());
        self.needs.iter().map(|role| vec![role.as_str()]).chain(sets)
    }

    pub fn with(&self, other: &Self) -> Self {
        Self {
            labels: &self.labels | &other.labels,
            grants: &self.grants | &other.grants,
            needs: &self.needs | &other.needs,
            needs_one_of: &self.needs_one_of | &other.needs_one_of,
        }
    }
}

impl Notes {
    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |note| note.0 == key).map(|note| note.1.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|note| note.0 == key).map(|note| note.1.as_str())
    }
}

impl Edge {
    pub fn to(node: usize) -> Self {
        Self { to: node, ..Self::default() }
    }

    pub fn is_marked(&self) -> bool {
        self.marks != Marks::default()
    }
}

impl Node {
    pub fn new(kind: Kind, name: impl Into<String>, origin: Span) -> Self {
        let (marks, notes) = Default::default();
        Self { kind, name: name.into(), marks, edges: Vec::new(), notes, origin, element: None }
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.edges.iter().map(|edge| edge.to)
    }

    pub fn edges_for(&self, session: &Session) -> impl Iterator<Item = &Edge> {
        let takes_else = !self.edges.iter().any(|edge| session.passes(&edge.guard));
        self.edges.iter().filter(move |edge| match edge.guard {
            Guard::Always => true,
            Guard::If(_) => session.passes(&edge.guard),
            Guard::Else => takes_else,
        })
    }

    pub fn is_barred_to(&self, session: &Session) -> bool {
        match session.is_logged_in {
            true => self.marks.demands().any(|roles| roles.iter().all(|&role| !session.roles.contains(role))),
            false => self.marks.has("private"),
        }
    }

    /// The method and the URL with which the name of an observed link or action starts.
    pub fn request(&self) -> Option<(&str, &str)> {
        let mut words = self.name.split(' ');
        words.next().zip(words.next()).filter(|(method, url)| matches!(*method, "GET" | "POST") && url.starts_with('/'))
    }

    /// `private page Orders`.
    pub fn title(&self) -> String {
        let labels = STANDARD_LABELS.iter().filter(|label| self.marks.has(label)).map(|label| format!("{label} "));
        format!("{}{} {}", labels.collect::<String>(), self.kind.word(), self.name)
    }
}

impl Site {
    /// The name is that of the file, without its folders and extensions.
    pub fn new(path: &str, origin: Span, nodes: Vec<Node>, home: usize) -> Self {
        let name = crate::source::file_name(path).split('.').next().unwrap_or(path).to_owned();
        Self { name, origin, nodes, home, observed: None, gaps: Vec::new(), assumptions: Vec::new() }
    }

    /// Whether it was observed through a server, and not as files.
    pub fn is_served(&self) -> bool {
        self.observed.as_ref().is_some_and(|place| place.starts_with("http://") || place.starts_with("https://"))
    }

    pub fn reachable(&self) -> Vec<bool> {
        let addressable = (0..self.nodes.len()).filter(|&node| self.nodes[node].marks.has(ADDRESSABLE));
        let reached = graph::reachable(addressable.chain([self.home]), |node| self.nodes[node].targets());
        (0..self.nodes.len()).map(|node| reached.contains(&node)).collect()
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.nodes.iter().flat_map(|node| &node.edges)
    }

    /// Those of the nodes and of the outcomes.
    pub fn marks(&self) -> impl Iterator<Item = &Marks> {
        self.nodes.iter().map(|node| &node.marks).chain(self.edges().map(|edge| &edge.marks))
    }

    pub fn roles(&self) -> BTreeSet<&str> {
        self.marks()
            .flat_map(|marks| marks.grants.iter().map(String::as_str).chain(marks.demands().flatten()))
            .collect()
    }

    /// Whether a state has to know who is logged in.
    pub fn has_sessions(&self) -> bool {
        self.observed.is_some()
            || self.edges().any(|edge| edge.guard != Guard::Always || edge.is_marked())
            || self.nodes.iter().any(|node| node.marks.has(ADDRESSABLE))
    }

    /// The pages that come next after a page, by way of the nodes that `passes` admits. The node itself need be no page.
    pub fn pages_after(&self, node: usize, passes: impl Fn(&Node) -> bool) -> Vec<usize> {
        let is_page = |node: usize| self.nodes[node].kind == Kind::Page;
        let reached = graph::reachable(self.nodes[node].targets(), |at| {
            self.nodes[at].targets().take(if !is_page(at) && passes(&self.nodes[at]) { usize::MAX } else { 0 })
        });
        reached.into_iter().filter(|&node| is_page(node)).collect()
    }

    /// The pages that a visitor sees first.
    pub fn first_pages(&self) -> Vec<usize> {
        if self.nodes[self.home].kind == Kind::Page { vec![self.home] } else { self.pages_after(self.home, |_| true) }
    }

    /// Whether an outcome is marked as an error, or leads to an error page or to a window that shows one.
    pub fn fails(&self, edge: &Edge) -> bool {
        let node = &self.nodes[edge.to];
        edge.marks.has("error")
            || node.marks.has("error")
            || node.kind == Kind::Window && node.targets().any(|page| self.nodes[page].marks.has("error"))
    }
}
