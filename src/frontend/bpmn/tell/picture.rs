//! The diagrams of several files as one, each below the one before.

use std::sync::Arc;

use itertools::Itertools;

use crate::lift::diagram::{Diagram, Edge, Node, Rect, Shape};
use crate::source::{FileId, Span};

/// The height of a file's name above its diagram.
const HEADING: f64 = 70.0;

pub struct Picture {
    pub file: FileId,
    pub name: String,
    pub diagram: Diagram,
}

/// Files share identifiers, so in all but the first they get the file's number.
pub fn element(pictures: &[Arc<Picture>], origin: Span, id: &str) -> String {
    qualified(pictures.iter().position(|picture| picture.file == origin.file).unwrap_or(0), id)
}

fn qualified(position: usize, id: &str) -> String {
    if position == 0 || id.is_empty() { id.to_owned() } else { format!("{}#{id}", position + 1) }
}

/// With `elements`, only the files that hold one, in the order in which they are met.
pub fn stack(pictures: &[Arc<Picture>], elements: Option<&[&str]>) -> Diagram {
    let position = |id: &&str| {
        id.split_once('#')
            .and_then(|it| it.0.parse::<usize>().ok()?.checked_sub(1))
            .filter(|&it| it < pictures.len())
            .unwrap_or(0)
    };
    let shown = match elements.filter(|it| !it.is_empty()) {
        Some(elements) => elements.iter().map(position).unique().collect_vec(),
        None => (0..pictures.len()).collect(),
    };
    let (mut all, mut bottom) = (Diagram::default(), 0.0);
    for &at in &shown {
        let Picture { name, diagram, .. } = &*pictures[at];
        let places = || diagram.nodes.iter().flat_map(|node| node.place.into_iter().chain(node.label_place));
        let (left, top) =
            places().fold((f64::INFINITY, f64::INFINITY), |(left, top), it| (left.min(it.x), top.min(it.y)));
        let is_headed = shown.len() > 1 && top.is_finite();
        let (dx, dy) = if is_headed { (-left, bottom + HEADING - top) } else { (0.0, 0.0) };
        if is_headed {
            all.node("", name, Shape::Text).place =
                Some(Rect { x: 0.0, y: bottom + HEADING / 2.0, width: 8.0 * name.len() as f64 + 20.0, height: 24.0 });
        }
        let (moved, id) = (
            |place: Option<Rect>| place.map(|it| Rect { x: it.x + dx, y: it.y + dy, ..it }),
            |id: &str| qualified(at, id),
        );
        all.nodes.extend(diagram.nodes.iter().map(|it| Node {
            id: id(&it.id),
            place: moved(it.place),
            label_place: moved(it.label_place),
            ..it.clone()
        }));
        all.edges.extend(diagram.edges.iter().map(|it| {
            let points = it.points.iter().map(|point| (point.0 + dx, point.1 + dy)).collect();
            Edge {
                id: id(&it.id),
                from: id(&it.from),
                to: id(&it.to),
                label_place: moved(it.label_place),
                points,
                ..it.clone()
            }
        }));
        bottom = places().map(|it| it.y + it.height + dy).fold(bottom, f64::max);
    }
    // One file without coordinates has all laid out anew, and then names would stand anywhere.
    if all.nodes.iter().any(|node| node.place.is_none()) {
        all.nodes.retain(|node| node.shape != Shape::Text);
    }
    all
}
