//! Variables, expressions and assignments.

use super::Extension;
use crate::frontend::bpel::names::{Name, QName, Reference};
use crate::frontend::bpel::xpath::XPath;
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    /// Nothing if it is opaque, or given by a message that a 1.0 container defines in place.
    pub variable_type: Option<VariableType>,
    pub initial: Option<Box<FromSpec>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum VariableType {
    Message(Reference),
    Element(Reference),
    /// A simple or complex type of XML Schema.
    Type(Reference),
}

impl VariableType {
    pub fn name(&self) -> &Reference {
        let (Self::Message(name) | Self::Element(name) | Self::Type(name)) = self;
        name
    }
}

/// An expression or a query.
#[derive(Clone, Debug)]
pub struct Expression {
    pub span: Span,
    /// As written, trimmed.
    pub text: String,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// A duration or date that is written without its quotes, as engines allow, is read as a string literal.
    XPath(XPath),
    /// Left open by an abstract process.
    Opaque,
    /// In another language, such as XQuery, or not XPath 1.0 (which the reader warns of). Its value is unknown.
    Foreign,
}

impl Expression {
    pub fn xpath(&self) -> Option<&XPath> {
        match &self.content {
            Content::XPath(xpath) => Some(xpath),
            Content::Opaque | Content::Foreign => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum AssignStep {
    Copy(Box<CopyStep>),
    /// The content of an `extensionAssignOperation`, or a foreign element such as Oracle's `append`. The model lists
    /// the abstraction.
    Extension {
        extension: Extension,
        /// What the `to` elements inside it name.
        targets: Vec<ToSpec>,
    },
}

#[derive(Clone, Debug)]
pub struct CopyStep {
    pub span: Span,
    pub keep_source_name: bool,
    pub ignore_missing_from_data: bool,
    /// The `insertMissingToData` extension of ODE and Oracle.
    pub insert_missing_to_data: bool,
    pub from: FromSpec,
    pub to: ToSpec,
}

#[derive(Clone, Debug)]
pub enum FromSpec {
    Variable(Selection),
    Property {
        variable: Name,
        property: Reference,
    },
    PartnerLink {
        partner_link: Name,
        my_role: bool,
    },
    Expression(Expression),
    Literal(Literal),
    /// Opaque, empty, or given by an extension: some value.
    Opaque(Span),
}

#[derive(Clone, Debug)]
pub enum ToSpec {
    Variable(Selection),
    Property {
        variable: Name,
        property: Reference,
    },
    PartnerLink(Name),
    Expression(Expression),
    /// Opaque, empty, or given by an extension: nothing that the process can name.
    Opaque,
}

/// A variable, or something inside it.
#[derive(Clone, Debug)]
pub struct Selection {
    pub variable: Name,
    pub part: Option<Name>,
    /// In BPEL4WS mostly an absolute path, whose first step is the part's element or else the part's own name.
    pub query: Option<Expression>,
}

#[derive(Clone, Debug)]
pub struct Literal {
    pub value: LiteralValue,
}

#[derive(Clone, Debug)]
pub enum LiteralValue {
    /// As written, with its white space.
    Text(String),
    Element(XmlElement),
}

#[derive(Clone, Debug)]
pub struct XmlElement {
    pub name: QName,
    pub attributes: Vec<(QName, String)>,
    pub children: Vec<XmlElement>,
    /// The text directly inside it, joined.
    pub text: String,
}
