//! What WSDL 1.1 documents and schemas define, by qualified name.

mod read;
mod read_schema;
mod schema;
mod symbols;

use indexmap::IndexMap;

pub use read::{Document, document};
pub use schema::*;
pub use symbols::{Kind, Symbol};

use super::names::{Name, QName, Reference};
use super::syntax::{Expression, MessageUse, PartnerLink, VariableType};
use crate::source::Span;

/// Everything that one process can see. Of two definitions with one name, the first is kept.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    pub messages: IndexMap<QName, Message>,
    pub port_types: IndexMap<QName, PortType>,
    /// Partner link types and service link types.
    pub link_types: IndexMap<QName, LinkType>,
    pub properties: IndexMap<QName, Property>,
    pub aliases: Vec<PropertyAlias>,
    pub elements: IndexMap<QName, Element>,
    pub types: IndexMap<QName, SchemaType>,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub name: Reference,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: Name,
    /// An element or a type.
    pub part_type: Option<VariableType>,
}

#[derive(Clone, Debug)]
pub struct PortType {
    pub name: Reference,
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub name: Name,
    /// Messages, by name. A one-way operation has no output.
    pub input: Option<Reference>,
    pub output: Option<Reference>,
    /// A notification or solicit-response operation, which BPEL does not allow.
    pub output_first: bool,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// In the namespace of the port type, as BPEL names it.
    pub name: Reference,
    pub message: Option<Reference>,
}

#[derive(Clone, Debug)]
pub struct LinkType {
    pub name: Reference,
    pub roles: Vec<Role>,
}

#[derive(Clone, Debug)]
pub struct Role {
    pub name: Name,
    /// One, except in BPEL4WS 1.0.
    pub port_types: Vec<Reference>,
}

#[derive(Clone, Debug)]
pub struct Property {
    pub name: Reference,
    /// An element or a type.
    pub property_type: Option<VariableType>,
}

#[derive(Clone, Debug)]
pub struct PropertyAlias {
    pub span: Span,
    pub property: Reference,
    /// The type of the variables that it applies to.
    pub on: VariableType,
    pub part: Option<Name>,
    pub query: Option<Expression>,
}

/// Which end of a partner link offers an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// For `receive`, `reply`, `onMessage` and `onEvent`.
    Mine,
    /// For `invoke`.
    Partner,
}

impl Definitions {
    /// The port types that one end of a partner link offers; none if they are not known.
    pub fn role(&self, link: &PartnerLink, side: Side) -> &[Reference] {
        let name = if side == Side::Mine { &link.my_role } else { &link.partner_role };
        let link_type = link.link_type.as_ref().and_then(|name| self.link_types.get(&name.value));
        let role = link_type.and_then(|found| found.roles.iter().find(|role| Some(&role.name) == name.as_ref()));
        role.map_or(&[], |role| &role.port_types)
    }

    /// The port type of a message activity on `link`: that of the role, or else the one that the activity names.
    pub fn port_type_of<'a>(&'a self, message: &'a MessageUse, link: &PartnerLink, side: Side) -> Option<&'a QName> {
        let port_type = match self.role(link, side) {
            [only] => Some(only),
            several => message.port_type.as_ref().or(several.first()),
        };
        port_type.map(|name| &name.value)
    }

    pub fn operation_of(&self, message: &MessageUse, link: &PartnerLink, side: Side) -> Option<&Operation> {
        let port_type = self.port_types.get(self.port_type_of(message, link, side)?)?;
        port_type.operations.iter().find(|operation| operation.name == message.operation)
    }

    /// Where variables of a type keep a property.
    pub fn alias(&self, property: &QName, on: &VariableType) -> Option<&PropertyAlias> {
        self.aliases.iter().find(|alias| alias.property.value == *property && alias.on == *on)
    }
}

impl Message {
    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.name.value == name)
    }
}
