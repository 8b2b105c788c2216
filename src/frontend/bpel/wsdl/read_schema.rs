//! Reads the elements and types of a schema.

use roxmltree::Node;

use super::read::DocumentReader;
use super::{Element, Kind, SchemaType, TypeUse};
use crate::frontend::bpel::markup::{elements, tag, value};

/// How often the groups around a declaration let it occur.
#[derive(Clone, Copy, Default)]
struct Occurrence {
    optional: bool,
    repeated: bool,
}

impl Occurrence {
    fn within(self, node: Node) -> Self {
        let is_optional_attribute = tag(node) == "attribute" && value(node, "use") != Some("required");
        Self {
            optional: self.optional || value(node, "minOccurs") == Some("0") || is_optional_attribute,
            repeated: self.repeated || value(node, "maxOccurs").is_some_and(|most| !matches!(most, "0" | "1")),
        }
    }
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
                let element = self.element(node, Occurrence::default())?;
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
    fn element(&mut self, node: Node, around: Occurrence) -> Option<Element> {
        let Occurrence { optional, repeated } = around.within(node);
        if let Some(name) = self.reference(node, "ref") {
            let content = if tag(node) == "element" { TypeUse::Global } else { TypeUse::Any };
            return Some(Element { name, content, substitution_group: None, optional, repeated });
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
        Some(Element { name, content, substitution_group, optional, repeated })
    }

    fn schema_type(&mut self, node: Node) -> SchemaType {
        let mut schema_type = SchemaType { simple: tag(node) == "simpleType", ..SchemaType::default() };
        self.fill(&mut schema_type, node, Occurrence::default());
        schema_type
    }

    fn fill(&mut self, into: &mut SchemaType, node: Node, around: Occurrence) {
        for inner in elements(node) {
            match tag(inner) {
                "element" => into.children.extend(self.element(inner, around)),
                "attribute" => into.attributes.extend(self.element(inner, around)),
                "sequence" | "all" | "simpleContent" | "complexContent" | "simpleType" => {
                    self.fill(into, inner, around.within(inner));
                }
                "choice" => self.fill(into, inner, Occurrence { optional: true, ..around.within(inner) }),
                "restriction" | "extension" => {
                    into.base = self.reference(inner, "base").map(|base| base.value);
                    into.extends = tag(inner) == "extension";
                    self.fill(into, inner, around);
                }
                "any" | "anyAttribute" | "group" | "attributeGroup" => into.open = true,
                facet => into.facets.extend(inner.attribute("value").map(|it| (facet.to_owned(), it.to_owned()))),
            }
        }
    }
}

/// Whether a declaration is in the schema's namespace.
fn is_qualified(node: Node) -> bool {
    let schema = node.ancestors().find(|outer| tag(*outer) == "schema");
    let default = if tag(node) == "element" { "elementFormDefault" } else { "attributeFormDefault" };
    node.parent() == schema || value(node, "form").or(schema.and_then(|it| value(it, default))) == Some("qualified")
}
