//! Stereotypes and tagged values, wherever a tool puts them.

use roxmltree::{Document, Node};

use super::dialect::{self, features, last_word, value, xmi_attribute};
use super::{Element, XmiReader};
use crate::source::{FileId, xml};

const UNNAMED: &str = "(unnamed)";

pub fn read(xmi: &mut XmiReader, document: &Document, file: FileId) {
    let mut pending = vec![(document.root_element(), None)];
    while let Some((node, owner)) = pending.pop() {
        let own = dialect::id(node).and_then(|id| xmi.find(node, id));
        match last_word(node) {
            "TaggedValue" => xmi.tagged_value(node, owner),
            _ => xmi.application(node, file),
        }
        own.into_iter().for_each(|element| xmi.own_stereotypes(node, element));
        pending.extend(
            node.children()
                .rev()
                .filter(|it| it.is_element() && !dialect::is_extension(*it))
                .map(|it| (it, own.or(owner))),
        );
    }
    for (id, description) in dialect::descriptions(document) {
        let Some(element) = xmi.find(description, id) else { continue };
        let named = description.children().filter(|it| matches!(it.tag_name().name(), "properties" | "stereotype"));
        named.filter_map(|it| it.attribute("stereotype")).for_each(|name| xmi.apply(element, name));
        let tags = xml::children(description, "tags").flat_map(|tags| tags.children());
        let tags = tags.filter_map(|tag| {
            Some((tag.attribute("name")?.to_owned(), tag.attribute("value").unwrap_or_default().to_owned()))
        });
        xmi.model.elements[element].tags.extend(tags);
    }
}

impl XmiReader<'_, '_> {
    fn apply(&mut self, element: usize, name: &str) {
        let stereotypes = &mut self.model.elements[element].stereotypes;
        if !name.is_empty() && stereotypes.iter().all(|known| super::normalised(known) != super::normalised(name)) {
            stereotypes.push(name.to_owned());
        }
    }

    /// The name of the stereotype with this identity; or the text itself, for a tool that gives names.
    fn stereotype(&self, node: Node, id: &str) -> String {
        self.find(node, id).map_or(id, |it| self.model.elements[it].name_or(UNNAMED)).to_owned()
    }

    /// What XMI 1.x and some extensions say inside an element, and what a stereotype says of its users.
    fn own_stereotypes(&mut self, node: Node, element: usize) {
        let mut names: Vec<String> = self
            .targets(node, "stereotype")
            .into_iter()
            .map(|it| self.model.elements[it].name_or(UNNAMED).to_owned())
            .collect();
        for reference in features(node, "stereotype").flat_map(|it| it.children()).filter(Node::is_element) {
            let external = || {
                reference
                    .attribute("href")
                    .map(|href| format!("external#{}", href.rsplit(['#', '|']).next().unwrap_or(href)))
            };
            names.extend(
                reference
                    .attribute("name")
                    .or(dialect::referent_name(reference))
                    .map(|name| self.decoded(name))
                    .or_else(external),
            );
        }
        let extras =
            node.children().flat_map(|it| if dialect::is_extension(it) { it.children().collect() } else { vec![it] });
        for extra in extras.filter(|it| it.is_element() && dialect::id(*it).is_none()) {
            match (extra.tag_name().name(), xmi_attribute(extra, "value").or(extra.attribute("value"))) {
                ("stereotype" | "appliedStereotype", Some(id)) => names.push(self.stereotype(node, id)),
                ("tag", _) => self.model.elements[element]
                    .tags
                    .extend(extra.attributes().map(|it| (it.name().to_owned(), it.value().to_owned()))),
                _ => {}
            }
        }
        names.iter().for_each(|name| self.apply(element, name));
        if self.model.elements[element].kind == "Stereotype" {
            let name = self.model.elements[element].name_or(UNNAMED).to_owned();
            self.targets(node, "extendedElement").into_iter().for_each(|user| self.apply(user, &name));
        }
    }

    fn tagged_value(&mut self, node: Node, owner: Option<usize>) {
        let definition = self.targets(node, "type").first().map(|&it| self.model.elements[it].name.clone());
        let external = || features(node, "type").find_map(dialect::referent_name).map(String::from);
        let tag =
            value(node, "tag").or(value(node, "name")).map(|name| self.decoded(name)).or(definition).or_else(external);
        let content = self.decoded(value(node, "value").or(value(node, "dataValue")).unwrap_or_default());
        let subject = if dialect::references(node, "modelElement").is_empty() {
            owner
        } else {
            self.targets(node, "modelElement").pop()
        };
        if let Some((tag, subject)) = tag.zip(subject) {
            self.model.elements[subject].tags.push((tag, content));
        }
    }

    /// In XMI 2.x an application is an element of its own, which points at its base and has the tags.
    fn application(&mut self, node: Node, file: FileId) {
        let names = node.attributes().map(|it| it.name()).chain(node.children().map(|it| it.tag_name().name()));
        let Some(base) = names.into_iter().find(|name| name.starts_with("base_")) else { return };
        let element = self.targets(node, base).pop().unwrap_or_else(|| {
            // Its base is in another file, but it still counts among the model's stereotypes.
            let (kind, span) = ("External".to_owned(), xml::span(file, node));
            self.model.elements.push(Element {
                kind,
                name: String::new(),
                span,
                owner: None,
                stereotypes: Vec::new(),
                tags: Vec::new(),
            });
            self.model.elements.len() - 1
        });
        if !dialect::is_loose_tag(node) {
            self.apply(element, node.tag_name().name());
        }
        let attributes = node.attributes().filter(|it| it.namespace().is_none()).map(|it| (it.name(), it.value()));
        let tags = attributes
            .chain(node.children().filter(Node::is_element).filter_map(|it| Some((it.tag_name().name(), it.text()?))));
        self.model.elements[element]
            .tags
            .extend(tags.filter(|tag| tag.0 != base).map(|(tag, value)| (tag.to_owned(), value.to_owned())));
    }
}
