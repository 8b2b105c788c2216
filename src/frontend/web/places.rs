//! Where a visitor can be: at a node, at one outcome of an action, or at the browser's address bar.
//!
//! An outcome with marks is chosen on the way into its action, so that `login` holds only where the login succeeds.

use std::borrow::Cow;

use super::site::{ADDRESSABLE, Marks, Site};

pub const ADDRESS_BAR: &str = "address bar";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Node(usize),
    /// An action, and one of its edges.
    Outcome(usize, usize),
    AddressBar,
}

impl Place {
    pub fn node(self) -> Option<usize> {
        match self {
            Self::Node(node) | Self::Outcome(node, _) => Some(node),
            Self::AddressBar => None,
        }
    }
}

impl Site {
    /// The nodes come first, so that each has its own index.
    pub fn places(&self) -> Vec<Place> {
        let outcomes = self.nodes.iter().enumerate().flat_map(|(at, node)| {
            let marked = node.edges.iter().enumerate().filter(|edge| edge.1.is_marked());
            marked.map(move |edge| Place::Outcome(at, edge.0))
        });
        let address_bar = self.nodes.iter().any(|node| node.marks.has(ADDRESSABLE)).then_some(Place::AddressBar);
        (0..self.nodes.len()).map(Place::Node).chain(outcomes).chain(address_bar).collect()
    }

    pub fn name_of(&self, place: Place) -> String {
        match place {
            Place::Node(node) => self.nodes[node].name.clone(),
            Place::Outcome(node, edge) => format!("{} (outcome {})", self.nodes[node].name, edge + 1),
            Place::AddressBar => format!("({ADDRESS_BAR})"),
        }
    }

    pub fn marks_at(&self, place: Place) -> Cow<'_, Marks> {
        match place {
            Place::Node(node) => Cow::Borrowed(&self.nodes[node].marks),
            Place::Outcome(node, edge) => Cow::Owned(self.nodes[node].marks.with(&self.nodes[node].edges[edge].marks)),
            Place::AddressBar => Cow::Owned(Marks::default()),
        }
    }

    /// The edges of its node by which a visitor leaves it.
    pub fn exits(&self, place: Place) -> Vec<usize> {
        match place {
            Place::Node(node) => {
                let edges = &self.nodes[node].edges;
                (0..edges.len()).filter(|&edge| !edges[edge].is_marked()).collect()
            }
            Place::Outcome(_, edge) => vec![edge],
            Place::AddressBar => Vec::new(),
        }
    }
}
