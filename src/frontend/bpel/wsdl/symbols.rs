//! Definitions by kind and name: which are there, and which they need in turn.

use super::{Definitions, Element, SchemaType, TypeUse};
use crate::frontend::bpel::names::{Located, QName, Reference};
use crate::frontend::bpel::syntax::VariableType;
use crate::source::Span;

/// Each kind has names of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Message,
    PortType,
    LinkType,
    Property,
    Element,
    Type,
    Binding,
    Service,
    Group,
    AttributeGroup,
    Attribute,
}

pub type Symbol = (Kind, QName);

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::PortType => "port type",
            Self::LinkType => "partner link type",
            Self::Property => "property",
            Self::Element => "element",
            Self::Type => "type",
            Self::Binding => "binding",
            Self::Service => "service",
            Self::Group => "group",
            Self::AttributeGroup => "attribute group",
            Self::Attribute => "attribute",
        }
    }
}

fn symbol(kind: Kind, name: &Reference) -> Located<Symbol> {
    Located { value: (kind, name.value.clone()), span: name.span }
}

fn type_symbol(of: &VariableType) -> Located<Symbol> {
    match of {
        VariableType::Message(name) => symbol(Kind::Message, name),
        VariableType::Element(name) => symbol(Kind::Element, name),
        VariableType::Type(name) => symbol(Kind::Type, name),
    }
}

fn element_needs(element: &Element, needs: &mut Vec<Located<Symbol>>) {
    let span = element.name.span;
    match &element.content {
        TypeUse::Named(name) => needs.push(Located { value: (Kind::Type, name.clone()), span }),
        TypeUse::Inline(inline) => type_needs(inline, span, needs),
        TypeUse::Global => needs.push(symbol(Kind::Element, &element.name)),
        TypeUse::Any => {}
    }
}

fn type_needs(schema_type: &SchemaType, span: Span, needs: &mut Vec<Located<Symbol>>) {
    needs.extend(schema_type.base.iter().map(|base| Located { value: (Kind::Type, base.clone()), span }));
    schema_type.children.iter().for_each(|child| element_needs(child, needs));
}

impl Definitions {
    /// The definitions that one refers to, or nothing if it is not defined itself.
    pub fn needs(&self, used: &Located<Symbol>) -> Option<Vec<Located<Symbol>>> {
        let ((kind, name), mut needs) = (&used.value, Vec::new());
        match kind {
            // The standards' own types, such as `xsd:int` and `sref:service-ref`, need no import.
            _ if name.is_built_in()
                || name.namespace.starts_with("http://docs.oasis-open.org/wsbpel/2.0/serviceref") => {}
            Kind::Message => {
                needs.extend(self.messages.get(name)?.parts.iter().flat_map(|part| &part.part_type).map(type_symbol));
            }
            Kind::PortType => {
                for operation in &self.port_types.get(name)?.operations {
                    let faults = operation.faults.iter().flat_map(|fault| &fault.message);
                    let messages = operation.input.iter().chain(&operation.output).chain(faults);
                    needs.extend(messages.map(|message| symbol(Kind::Message, message)));
                }
            }
            Kind::LinkType => {
                let port_types = self.link_types.get(name)?.roles.iter().flat_map(|role| &role.port_types);
                needs.extend(port_types.map(|port_type| symbol(Kind::PortType, port_type)));
            }
            Kind::Property => needs.extend(self.properties.get(name)?.property_type.iter().map(type_symbol)),
            Kind::Element => element_needs(self.elements.get(name)?, &mut needs),
            Kind::Type => type_needs(self.types.get(name)?, used.span, &mut needs),
            _ => {}
        }
        Some(needs)
    }

    /// Adds what `other` defines and this does not.
    pub fn merge(&mut self, other: &Self) {
        fn merge<T: Clone>(into: &mut indexmap::IndexMap<QName, T>, from: &indexmap::IndexMap<QName, T>) {
            for (name, definition) in from {
                into.entry(name.clone()).or_insert_with(|| definition.clone());
            }
        }
        merge(&mut self.messages, &other.messages);
        merge(&mut self.port_types, &other.port_types);
        merge(&mut self.link_types, &other.link_types);
        merge(&mut self.properties, &other.properties);
        merge(&mut self.elements, &other.elements);
        merge(&mut self.types, &other.types);
        self.aliases.extend_from_slice(&other.aliases);
    }
}
