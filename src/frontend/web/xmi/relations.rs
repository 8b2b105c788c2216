//! Associations, dependencies and transitions, each with its two ends and its direction, and generalizations.

use itertools::Itertools;
use roxmltree::Node;
use rustc_hash::FxHashMap;

use super::dialect::{self, features, last_word, references, value};
use super::{Direction, Element, Relation, XmiReader};
use crate::frontend::Reader;
use crate::source::{Diagnostic, xml};

pub fn read(xmi: &mut XmiReader, reader: &mut Reader) {
    let connectors: FxHashMap<&str, Node> = xmi.documents.iter().flat_map(dialect::descriptions).collect();
    for (element, &node) in xmi.nodes.iter().enumerate() {
        let generals = ["general", "parent", "supertype"].into_iter().flat_map(|feature| xmi.targets(node, feature));
        let generals = generals.collect_vec();
        let model = &mut xmi.model;
        match model.elements[element].kind.as_str() {
            "Generalization" | "generalization" => {
                model.generalizations.extend(generals.iter().map(|&it| (element, it)))
            }
            "Transition" if !references(node, "guard").is_empty() => model.guarded.push(element),
            "Pseudostate" => model.vertex_kinds.extend(value(node, "kind").map(|kind| (element, kind.to_owned()))),
            _ if !references(node, "submachine").is_empty() => model.vertex_kinds.push((element, "submachine".into())),
            _ => {}
        }
        let members = references(node, "memberEnd");
        if xmi.targets(node, "memberEnd").len() < 2
            && let Some(lost) = members.iter().find(|it| it.contains(['#', '|']) && xmi.find(node, it).is_none())
        {
            reader.report(dangling(&xmi.model.elements[element], "memberEnd", Some(lost)));
        }
        let ends = match xmi.model.elements[element].kind.as_str() {
            "Dependency" | "Usage" => {
                [(node, "client"), (node, "supplier")].map(|(node, feature)| (node, feature, feature == "supplier"))
            }
            "Transition" => {
                [(node, "source"), (node, "target")].map(|(node, feature)| (node, feature, feature == "target"))
            }
            "Association" | "AssociationClass"
                if let Some(ends) = xmi.association_ends(node, dialect::id(node).and_then(|id| connectors.get(id))) =>
            {
                ends
            }
            _ => continue,
        };
        let found = ends.map(|(node, feature, _)| xmi.targets(node, feature));
        if let Some(&(node, feature, _)) = ends.iter().zip(&found).find(|end| end.1.is_empty()).map(|end| end.0) {
            reader.report(dangling(&xmi.model.elements[element], feature, references(node, feature).first().copied()));
        }
        let trigger = xmi.trigger(node);
        for (&first, &second) in found[0].iter().cartesian_product(&found[1]) {
            let (ends, direction) = match ends.map(|end| end.2) {
                [false, true] => ([first, second], Direction::Forward),
                [true, false] => ([second, first], Direction::Forward),
                [both, _] => ([first, second], if both { Direction::Both } else { Direction::Unknown }),
            };
            xmi.model.relations.push(Relation { element, ends, direction, trigger: trigger.clone() });
        }
    }
}

fn dangling(element: &Element, feature: &str, reference: Option<&str>) -> Diagnostic {
    let problem = match reference.filter(|it| it.contains(['#', '|'])) {
        Some(reference) => format!("is `{reference}`, which leads nowhere"),
        None => "is not in this file".to_owned(),
    };
    let message = format!("the `{feature}` of {} {problem}, so it is left out", element.title());
    Diagnostic::warning("dangling", message).at(element.span)
}

/// A node, its feature that names the class, and whether one can navigate to it.
type End<'a, 'input> = (Node<'a, 'input>, &'static str, bool);

impl<'a, 'input> XmiReader<'a, 'input> {
    fn association_ends(
        &self,
        node: Node<'a, 'input>,
        connector: Option<&Node<'a, 'input>>,
    ) -> Option<[End<'a, 'input>; 2]> {
        if let Some(&connector) = connector
            && let Some(direction) = xml::child(connector, "properties").and_then(|it| it.attribute("direction"))
            && direction != "Unspecified"
        {
            let ways =
                [("source", !direction.starts_with("Source")), ("target", !direction.starts_with("Destination"))];
            return Some(ways.map(|(feature, is_navigable)| (connector, feature, is_navigable)));
        }
        let members = self.targets(node, "memberEnd").into_iter().map(|end| self.nodes[end]);
        let connected =
            features(node, "connection").flat_map(|it| it.children()).filter(|it| last_word(*it) == "AssociationEnd");
        let ends = members
            .chain(features(node, "ownedEnd").filter(|end| !end.has_attribute("href")))
            .chain(connected)
            .unique_by(|end| (self.document_of(*end), end.id()))
            .collect_array::<2>()?;
        let navigable = self.targets(node, "navigableOwnedEnd");
        Some(ends.map(|end| {
            let by_owner = end.parent() != Some(node) && last_word(end) != "AssociationEnd";
            let is_listed = navigable.iter().any(|&it| self.nodes[it] == end);
            let feature = if references(end, "participant").is_empty() { "type" } else { "participant" };
            (end, feature, value(end, "isNavigable").map_or(by_owner || is_listed, |flag| flag == "true"))
        }))
    }

    fn trigger(&self, transition: Node) -> String {
        let events = self
            .targets(transition, "trigger")
            .into_iter()
            .flat_map(|it| [vec![it], self.targets(self.nodes[it], "event")].concat());
        let mut names = events.chain(self.targets(transition, "effect")).map(|it| &self.model.elements[it].name);
        names.find(|name| !name.is_empty()).cloned().unwrap_or_default()
    }
}
