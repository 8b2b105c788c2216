//! Reads the elements and types of a schema.

use roxmltree::Node;

use super::read::DocumentReader;
use super::{Branch, Element, Kind, Occurrence, SchemaType, TypeUse};
use crate::frontend::bpel::markup::{elements, tag, value};

/// How often a declaration or a group occurs in the groups around it.
fn within(around: &Occurrence, node: Node) -> Occurrence {
    let count = |name| value(node, name).map_or(1, |count| count.parse().unwrap_or(usize::MAX));
    let is_optional_attribute = tag(node) == "attribute" && value(node, "use") != Some("required");
    Occurrence {
        least: if is_optional_attribute { 0 } else { around.least.saturating_mul(count("minOccurs")) },
        most: around.most.saturating_mul(count("maxOccurs")),
        branches: around.branches.clone(),
    }
}

/// The members of a sequence or a choice, each with how often it is reached.
fn members<'a, 'i>(around: &Occurrence, group: Node<'a, 'i>) -> Vec<(Node<'a, 'i>, Occurrence)> {
    let (whole, is_optional) = (within(around, group), value(group, "minOccurs") == Some("0"));
    let members: Vec<_> = elements(group).filter(|member| tag(*member) != "annotation").collect();
    let ways = if tag(group) == "choice" { members.len() } else { 1 };
    let member = |(at, member)| {
        let mut own = whole.clone();
        if ways > 1 && whole.most > 1 {
            // Each round may take another branch.
            own.least = 0;
        } else if ways > 1 || is_optional {
            let count = ways + usize::from(is_optional);
            own.least = own.least.max(around.least);
            own.branches.push(Branch { group: group.id().get_usize(), index: at % ways, count });
        }
        (member, own)
    };
    members.into_iter().enumerate().map(member).collect()
}

impl DocumentReader<'_> {
    pub(super) fn schema(&mut self, node: Node, includer: &str) {
        let own = value(node, "targetNamespace").unwrap_or(includer).to_owned();
        let around = std::mem::replace(&mut self.namespace, own);
        elements(node).for_each(|inner| _ = self.component(inner));
        self.namespace = around;
    }

    fn component(&mut self, node: Node) -> Option<()> {
        match tag(node) {
            "import" => self.import(node, "schemaLocation", value(node, "namespace").map(str::to_owned)),
            "include" => self.import(node, "schemaLocation", Some(self.namespace.clone())),
            "redefine" => {
                self.import(node, "schemaLocation", Some(self.namespace.clone()));
                if let Some(first) = elements(node).find_map(|inner| self.xml.name(inner, "name")) {
                    self.xml
                        .findings
                        .warning("SA00014", first.span, format!("`{first}` is redefined, which BPEL does not allow"))
                        .help("the original definition is used; derive a type with a name of its own");
                }
            }
            "element" => {
                let name = self.declare(node, Kind::Element)?;
                let element = self.element(node, &Occurrence::ONCE)?;
                self.document.definitions.elements.entry(name.value).or_insert(element);
            }
            "simpleType" | "complexType" => {
                let (name, schema_type) = (self.declare(node, Kind::Type)?, self.schema_type(node));
                self.document.definitions.types.entry(name.value).or_insert(schema_type);
            }
            "group" => drop(self.declare(node, Kind::Group)),
            "attributeGroup" => drop(self.declare(node, Kind::AttributeGroup)),
            "attribute" => drop(self.declare(node, Kind::Attribute)),
            _ => {}
        }
        Some(())
    }

    /// An element or an attribute.
    fn element(&mut self, node: Node, around: &Occurrence) -> Option<Element> {
        let occurrence = within(around, node);
        if let Some(name) = self.reference(node, "ref") {
            let content = if tag(node) == "element" { TypeUse::Global } else { TypeUse::Any };
            return Some(Element { name, content, substitution_group: None, occurrence });
        }
        let mut name = self.own_name(node)?;
        if !is_qualified(node) {
            name.value.namespace.clear();
        }
        let inline = elements(node).find(|inner| matches!(tag(*inner), "simpleType" | "complexType"));
        let content = match (self.reference(node, "type"), inline) {
            (Some(named), _) => TypeUse::Named(named.value),
            (None, Some(inline)) => TypeUse::Inline(Box::new(self.schema_type(inline))),
            (None, None) => TypeUse::Any,
        };
        let substitution_group = self.reference(node, "substitutionGroup").map(|head| head.value);
        Some(Element { name, content, substitution_group, occurrence })
    }

    fn schema_type(&mut self, node: Node) -> SchemaType {
        let mut schema_type = SchemaType { simple: tag(node) == "simpleType", ..SchemaType::default() };
        elements(node).for_each(|inner| self.fill(&mut schema_type, inner, &Occurrence::ONCE));
        schema_type
    }

    fn fill(&mut self, into: &mut SchemaType, node: Node, around: &Occurrence) {
        match tag(node) {
            "element" => into.children.extend(self.element(node, around)),
            "attribute" => into.attributes.extend(self.element(node, around)),
            "sequence" | "all" | "choice" => {
                members(around, node).into_iter().for_each(|(member, own)| self.fill(into, member, &own));
            }
            "simpleContent" | "complexContent" | "simpleType" => {
                elements(node).for_each(|inner| self.fill(into, inner, around));
            }
            "restriction" | "extension" => {
                into.base = self.reference(node, "base").map(|base| base.value);
                into.extends = tag(node) == "extension";
                elements(node).for_each(|inner| self.fill(into, inner, around));
            }
            "any" | "anyAttribute" | "group" | "attributeGroup" => into.open = true,
            facet => into.facets.extend(node.attribute("value").map(|it| (facet.to_owned(), it.to_owned()))),
        }
    }
}

/// Whether a declaration is in the schema's namespace.
fn is_qualified(node: Node) -> bool {
    let schema = node.ancestors().find(|outer| tag(*outer) == "schema");
    let default = if tag(node) == "element" { "elementFormDefault" } else { "attributeFormDefault" };
    node.parent() == schema || value(node, "form").or(schema.and_then(|it| value(it, default))) == Some("qualified")
}
