//! The author's own diagram, from its interchange coordinates. Without those, a report lays the nodes out itself.

use itertools::Itertools;
use roxmltree::{Document, Node as Xml};
use rustc_hash::FxHashMap;

use super::elements::{label, reference};
use crate::frontend::bpmn::model::{Definitions, EventType, Gateway, Kind, Node};
use crate::lift::diagram::{Diagram, Rect, Shape};
use crate::source::xml;

/// Between the drawings of a file that has several, such as one for each collapsed sub-process.
const GAP: f64 = 60.0;

fn look(node: &Node) -> (Shape, &'static str) {
    let symbol = node.triggers.first().map_or("", |trigger| match trigger.event_type {
        EventType::Message => "✉",
        EventType::Timer => "◷",
        EventType::Conditional => "≡",
        EventType::Signal => "△",
        EventType::Error => "↯",
        EventType::Escalation => "⋏",
        EventType::Link => "⇨",
        EventType::Terminate => "⬤",
        EventType::Cancel => "✕",
        EventType::Compensate => "«",
    });
    match node.kind {
        Kind::Activity(_) => (Shape::Rounded, ""),
        Kind::Gateway(Gateway::Exclusive) => (Shape::Diamond, "✕"),
        Kind::Gateway(Gateway::Parallel) => (Shape::Diamond, "+"),
        Kind::Gateway(Gateway::Inclusive | Gateway::Conditional) => (Shape::Diamond, "○"),
        Kind::Gateway(Gateway::EventBased) => (Shape::Diamond, "⬠"),
        Kind::Start { .. } => (Shape::Circle, symbol),
        Kind::End => (Shape::BoldCircle, symbol),
        Kind::Boundary { .. } | Kind::Catch | Kind::Throw => (Shape::DoubleCircle, symbol),
    }
}

fn number(element: Xml, name: &str) -> Option<f64> {
    element.attribute(name)?.trim().parse().ok().filter(|number: &f64| number.abs() < 1e7)
}

fn bounds(owner: Xml, shift: f64) -> Option<Rect> {
    let bounds = xml::child(owner, "Bounds")?;
    Some(Rect {
        x: number(bounds, "x")?,
        y: number(bounds, "y")? + shift,
        width: number(bounds, "width")?,
        height: number(bounds, "height")?,
    })
}

pub fn draw(model: &Definitions, document: &Document) -> Diagram {
    let (mut diagram, mut ends) = (Diagram::default(), FxHashMap::default());
    for node in model.nodes.iter().unique_by(|node| &node.id) {
        let (shape, symbol) = look(node);
        diagram.node(&node.id, &node.label, shape).symbol = symbol.into();
        node.sends.iter().for_each(|&flow| ends.entry(flow).or_insert(["", ""])[0] = node.id.as_str());
        node.receives.iter().for_each(|&flow| ends.entry(flow).or_insert(["", ""])[1] = node.id.as_str());
    }
    for flow in model.flows.iter().filter(|flow| flow.is_drawn()).unique_by(|flow| &flow.id) {
        diagram.edge(&flow.id, flow.from.map_or("", |from| &model.nodes[from].id), &model.nodes[flow.to].id).label =
            flow.label.clone();
    }
    for (at, flow) in model.messages.iter().enumerate() {
        let [from, to] = ends.get(&at).copied().unwrap_or_default();
        let edge = diagram.edge(&flow.id, from, to);
        (edge.label, edge.is_dashed) = (flow.label.clone(), true);
    }
    let placed = place(&diagram, document);
    if placed.nodes.is_empty() { diagram } else { placed }
}

/// What the file gives coordinates for, with its pools and lanes.
fn place(unplaced: &Diagram, document: &Document) -> Diagram {
    let elements: FxHashMap<&str, Xml> =
        document.descendants().filter_map(|node| Some((node.attribute("id")?, node))).collect();
    let nodes: FxHashMap<&str, _> = unplaced.nodes.iter().map(|node| (node.id.as_str(), node)).collect();
    let edges: FxHashMap<&str, _> = unplaced.edges.iter().map(|edge| (edge.id.as_str(), edge)).collect();
    let (mut diagram, mut bottom) = (Diagram::default(), 0.0);
    for plane in document.descendants().filter(|node| node.has_tag_name("BPMNPlane")) {
        let top = plane.children().filter_map(|shape| bounds(shape, 0.0)).map(|it| it.y).fold(f64::INFINITY, f64::min);
        let shift = if top.is_finite() { bottom - top } else { 0.0 };
        for (item, id) in plane.children().filter_map(|item| Some((item, reference(item, "bpmnElement")?))) {
            let label_place =
                xml::child(item, "BPMNLabel").and_then(|label| bounds(label, shift)).filter(|it| it.width > 0.0);
            let is_frame = elements.get(id).filter(|it| matches!(it.tag_name().name(), "participant" | "lane"));
            if let Some(&edge) = edges.get(id) {
                let points = xml::children(item, "waypoint")
                    .filter_map(|point| Some((number(point, "x")?, number(point, "y")? + shift)))
                    .collect();
                diagram.edges.push(crate::lift::diagram::Edge { points, label_place, ..edge.clone() });
            } else if let Some(place) = bounds(item, shift) {
                let node = match (nodes.get(id), is_frame) {
                    (Some(&node), _) => diagram.nodes.push_mut(node.clone()),
                    (_, Some(&frame)) => {
                        let is_upright =
                            item.attribute("isHorizontal").map_or(place.height > place.width, |it| it == "false");
                        diagram.node(id, label(frame), if is_upright { Shape::Frame } else { Shape::Lane })
                    }
                    _ => continue,
                };
                if item.attribute("isExpanded") == Some("true") && node.shape == Shape::Rounded {
                    node.shape = Shape::Frame;
                }
                (node.place, node.label_place, bottom) =
                    (Some(place), label_place, f64::max(bottom, place.y + place.height + GAP));
            }
        }
    }
    diagram
}
