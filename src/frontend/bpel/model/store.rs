//! Everything that an instance remembers, as trees. A node exists only if the model names it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::value::Value;
use crate::source::Span;

/// Rising in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only groups others.
    Record,
    /// A variable or message. It has a data node and a flag for each part; a variable without parts has the part "".
    Message,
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
    pub process: Option<usize>,
    pub initial: Value,
    /// Read by a property or an outcome, so it always holds its true value.
    pub observed: bool,
    /// A variable of the process, or a part of one.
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

    /// Later than every node that there is.
    pub fn next(&self) -> Node {
        Node(self.0.len())
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.0.len()).map(Node)
    }

    pub fn root(&mut self, name: &str, kind: Kind, process: Option<usize>, origin: Span) -> Node {
        let (name, children, initial) = (name.into(), IndexMap::new(), Value::Unset);
        self.0.push(Entry { name, kind, parent: None, children, origin, process, initial, observed: false, declared: false });
        Node(self.0.len() - 1)
    }

    pub fn child(&mut self, parent: Node, name: &str, kind: Kind) -> Node {
        if let Some(&known) = self[parent].children.get(name) {
            return known;
        }
        let child = self.root(name, kind, self[parent].process, self[parent].origin);
        (self[child].parent, self[child].declared) = (Some(parent), self[parent].declared);
        self[parent].children.insert(name.into(), child);
        if self[parent].kind == Kind::Message && kind == Kind::Data {
            self.flag(child);
        }
        child
    }

    /// A new child, even if another has this name.
    pub fn distinct_child(&mut self, parent: Node, name: &str, kind: Kind) -> Node {
        let key = format!("{name}#{}", self[parent].children.len());
        let child = self.child(parent, &key, kind);
        self[child].name = name.into();
        child
    }

    pub fn descend(&mut self, node: Node, path: &[String]) -> Node {
        path.iter().fold(node, |node, step| self.child(node, step, Kind::Data))
    }

    /// The cell that is set once a part has a value.
    pub fn flag(&mut self, part: Node) -> Node {
        let name = format!("{} set", self[part].name);
        self.child(self[part].parent.unwrap_or(part), &name, Kind::Control)
    }

    pub fn children_of_kind(&self, node: Node, kind: Kind) -> impl Iterator<Item = Node> {
        self[node].children.values().copied().filter(move |&child| self[child].kind == kind)
    }

    /// A node and those below it, parents first, each with its path from there.
    pub fn subtree(&self, top: Node) -> Vec<(Node, Vec<String>)> {
        let mut found = vec![(top, Vec::new())];
        let mut next = 0;
        while let Some((node, path)) = found.get(next).cloned() {
            let below = self[node].children.iter();
            found.extend(below.map(|(key, &child)| (child, [path.clone(), vec![key.to_string()]].concat())));
            next += 1;
        }
        found
    }

    /// The elements around a data node, up to its part.
    pub fn data_above(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(self[node].parent, |&above| self[above].parent)
            .take_while(|&above| self[above].kind == Kind::Data)
    }

    /// `request.payload/amount`. Records without a name, such as the frame of a scope, are left out.
    pub fn title(&self, node: Node) -> String {
        let entry = &self[node];
        let Some(parent) = entry.parent else { return entry.name.to_string() };
        let above = self.title(parent);
        let below_part = self[parent].kind == Kind::Data;
        let separator = if above.is_empty() || entry.name.is_empty() { "" } else if below_part { "/" } else { "." };
        format!("{above}{separator}{}", entry.name.trim_start())
    }
}
