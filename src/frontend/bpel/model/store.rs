//! The state of each process instance, as trees of cells. A node exists only if the model names it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::field;
use super::value::Value;
use crate::graph::reachable;
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only groups others: a scope, or a variable with its parts. A variable without parts has the part "".
    Record,
    /// The text of a part, element or attribute.
    Data,
    /// The model's own bookkeeping, which is never unknown.
    Control,
}

#[derive(Debug)]
pub struct Entry {
    pub name: Arc<str>,
    pub kind: Kind,
    pub parent: Option<Node>,
    pub children: IndexMap<Arc<str>, Node>,
    pub origin: Span,
    pub initial: Value,
    /// For a counter of the model's own, the highest value that it can have.
    pub most: Option<usize>,
    /// A property reads it, so it keeps its value when its scope ends.
    pub kept: bool,
    /// A variable of the process or a link, or a part of one: its changes are shown.
    pub declared: bool,
}

#[derive(Debug, Default)]
pub struct Store(Vec<Entry>);

impl std::ops::Index<Node> for Store {
    type Output = Entry;

    fn index(&self, node: Node) -> &Entry {
        &self.0[node.0]
    }
}

impl std::ops::IndexMut<Node> for Store {
    fn index_mut(&mut self, node: Node) -> &mut Entry {
        &mut self.0[node.0]
    }
}

impl Store {
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn root(&mut self, name: &str, origin: Span) -> Node {
        self.push(name, Kind::Record, None, origin)
    }

    fn push(&mut self, name: &str, kind: Kind, parent: Option<Node>, origin: Span) -> Node {
        let is_field = kind == Kind::Data && !field::is_group(name);
        let (name, children, initial) = (name.into(), IndexMap::new(), Value::Unset);
        let declared = is_field && parent.is_some_and(|parent| self[parent].declared);
        self.0.push(Entry { name, kind, parent, children, origin, initial, most: None, kept: false, declared });
        Node(self.0.len() - 1)
    }

    pub fn child(&mut self, parent: Node, name: &str, kind: Kind) -> Node {
        if let Some(&known) = self[parent].children.get(name) {
            return known;
        }
        let child = self.push(name, kind, Some(parent), self[parent].origin);
        self[parent].children.insert(name.into(), child);
        child
    }

    /// A new child, even if another has this name.
    pub fn add(&mut self, parent: Node, name: &str, kind: Kind, origin: Span) -> Node {
        let (key, child) = (format!("{name}#{}", self.size()), self.push(name, kind, Some(parent), origin));
        self[parent].children.insert(key.into(), child);
        child
    }

    pub fn counter(&mut self, parent: Node, name: &str, most: usize, origin: Span) -> Node {
        let counter = self.add(parent, name, Kind::Control, origin);
        (self[counter].initial, self[counter].most) = (Value::count(0), Some(most));
        counter
    }

    pub fn descend(&mut self, node: Node, path: &[String]) -> Node {
        path.iter().fold(node, |node, step| self.child(node, step, Kind::Data))
    }

    /// A node and those below it, parents first.
    pub fn subtree(&self, top: Node) -> Vec<Node> {
        reachable([top], |node| self[node].children.values().copied()).into_iter().collect()
    }

    /// A node and those above it, nearest first.
    pub fn lineage(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&node| self[node].parent)
    }

    /// The names on the way down from `top` to a node.
    pub fn path(&self, top: Node, node: Node) -> Vec<String> {
        let mut path: Vec<_> =
            self.lineage(node).take_while(|&it| it != top).map(|it| self[it].name.to_string()).collect();
        path.reverse();
        path
    }

    /// `request.payload/amount`. Records without a name, such as the frame of a scope, are left out.
    pub fn title(&self, node: Node) -> String {
        let entry = &self[node];
        let Some(parent) = entry.parent.filter(|&parent| self[parent].parent.is_some()) else {
            return entry.name.to_string();
        };
        let (above, separator) = (self.title(parent), if self[parent].kind == Kind::Data { "/" } else { "." });
        let name = field::local(&entry.name);
        format!("{above}{}{name}", if above.is_empty() || name.is_empty() { "" } else { separator })
    }
}
