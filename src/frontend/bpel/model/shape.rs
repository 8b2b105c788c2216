//! What WSDL and schemas say about a message, or about a place inside one.

use std::sync::Arc;

use super::value::{Value, parse_number};
use crate::frontend::bpel::names::QName;
use crate::frontend::bpel::syntax::VariableType;
use crate::frontend::bpel::wsdl::{Definitions, Element, Message, TypeUse};

/// The most fields of a message that an outcome shows.
const LEAVES: usize = 12;
const LEAF_DEPTH: usize = 5;

#[derive(Clone, Debug)]
pub struct Shape {
    definitions: Arc<Definitions>,
    form: Form,
    /// The element that it is declared as, if it is one.
    pub element: Option<QName>,
    pub optional: bool,
    pub repeated: bool,
}

#[derive(Clone, Debug)]
enum Form {
    Message(QName),
    Content(Arc<TypeUse>),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simple {
    Integer,
    Decimal,
    Boolean,
    Text,
}

/// The lowest and highest value of each built-in integer type.
fn integer_range(name: &str) -> Option<(f64, f64)> {
    let signed = |bits: i32| (-(2f64.powi(bits - 1)), 2f64.powi(bits - 1) - 1.0);
    Some(match name {
        "byte" => signed(8),
        "short" => signed(16),
        "int" => signed(32),
        "long" | "integer" => (f64::NEG_INFINITY, f64::INFINITY),
        "unsignedByte" => (0.0, u8::MAX.into()),
        "unsignedShort" => (0.0, u16::MAX.into()),
        "unsignedInt" => (0.0, u32::MAX.into()),
        "unsignedLong" | "nonNegativeInteger" => (0.0, f64::INFINITY),
        "positiveInteger" => (1.0, f64::INFINITY),
        "nonPositiveInteger" => (f64::NEG_INFINITY, 0.0),
        "negativeInteger" => (f64::NEG_INFINITY, -1.0),
        _ => return None,
    })
}

impl Shape {
    pub fn of(definitions: &Arc<Definitions>, declared: Option<&VariableType>) -> Self {
        let definitions = Arc::clone(definitions);
        let unknown = Self { definitions, form: Form::Unknown, element: None, optional: false, repeated: false };
        match declared {
            Some(VariableType::Message(name)) => Self { form: Form::Message(name.value.clone()), ..unknown },
            Some(VariableType::Type(name)) => {
                Self { form: Form::Content(Arc::new(TypeUse::Named(name.value.clone()))), ..unknown }
            }
            Some(VariableType::Element(name)) => match unknown.definitions.elements.get(&name.value) {
                Some(element) => unknown.declared_as(element),
                None => Self { element: Some(name.value.clone()), ..unknown },
            },
            None => unknown,
        }
    }

    fn declared_as(&self, element: &Element) -> Self {
        Self {
            definitions: Arc::clone(&self.definitions),
            form: Form::Content(Arc::new(self.definitions.content_of(element).clone())),
            element: Some(element.name.value.clone()),
            optional: element.optional,
            repeated: element.repeated,
        }
    }

    pub fn message(&self) -> Option<&Message> {
        let Form::Message(name) = &self.form else { return None };
        self.definitions.messages.get(name)
    }

    fn content(&self) -> Option<&TypeUse> {
        if let Form::Content(content) = &self.form { Some(content) } else { None }
    }

    /// Whether its element can stand where another is wanted; nothing if it is not declared as an element.
    pub fn substitutes_for(&self, wanted: &QName) -> Option<bool> {
        Some(self.definitions.substitutes_for(self.element.as_ref()?).any(|name| name == wanted))
    }

    /// Whether it is known to have parts or elements inside it.
    pub fn is_complex(&self) -> bool {
        self.simple().is_none() && !self.members().is_empty()
    }

    pub fn is_known(&self) -> bool {
        !matches!(self.form, Form::Unknown)
    }

    /// The parts of a message, or the elements and `@attributes` of an element.
    fn members(&self) -> Vec<(String, Self)> {
        if let Some(message) = self.message() {
            let parts = message.parts.iter();
            return parts
                .map(|part| (part.name.to_string(), Self::of(&self.definitions, part.part_type.as_ref())))
                .collect();
        }
        self.declarations().map(|(name, element)| (name, self.declared_as(element))).collect()
    }

    fn declarations(&self) -> impl Iterator<Item = (String, &Element)> {
        self.content().into_iter().flat_map(|content| {
            let children = self.definitions.children_of(content).into_iter();
            let attributes = self.definitions.derivation(content).flat_map(|step| &step.attributes);
            let attributes = attributes.map(|attribute| (format!("@{}", attribute.name), attribute));
            children.map(|child| (child.name.to_string(), child)).chain(attributes)
        })
    }

    /// The part "" of what is not a message is the thing itself.
    pub fn child(&self, name: &str) -> Self {
        let found = match self.message() {
            Some(message) => message.part(name).map(|part| Self::of(&self.definitions, part.part_type.as_ref())),
            None if name.is_empty() && !matches!(self.form, Form::Message(_)) => Some(self.clone()),
            None => self.declarations().find(|(known, _)| known == name).map(|(_, element)| self.declared_as(element)),
        };
        found.unwrap_or_else(|| Self { optional: true, ..Self::of(&self.definitions, None) })
    }

    pub fn descend(&self, path: &[String]) -> Self {
        path.iter().fold(self.clone(), |shape, step| shape.child(step))
    }

    fn built_in(&self) -> Option<&str> {
        self.definitions.built_in(self.content()?)
    }

    pub fn simple(&self) -> Option<Simple> {
        Some(match self.built_in()? {
            "anyType" => return None,
            "boolean" => Simple::Boolean,
            "decimal" | "float" | "double" => Simple::Decimal,
            name if integer_range(name).is_some() => Simple::Integer,
            _ => Simple::Text,
        })
    }

    /// The facets of the type and of those that it restricts, nearest first.
    pub fn facets(&self) -> impl Iterator<Item = &(String, String)> {
        self.content()
            .into_iter()
            .flat_map(|content| self.definitions.derivation(content))
            .flat_map(|step| &step.facets)
    }

    /// The lowest and highest number allowed. The exclusive limits of a decimal count as allowed.
    pub fn range(&self) -> (f64, f64) {
        let integers = self.built_in().and_then(integer_range);
        let gap = if integers.is_some() { 1.0 } else { 0.0 };
        self.facets().fold(
            integers.unwrap_or((f64::NEG_INFINITY, f64::INFINITY)),
            |(low, high), (facet, limit)| match (facet.as_str(), parse_number(limit)) {
                ("minInclusive", limit) => (low.max(limit), high),
                ("minExclusive", limit) => (low.max(limit + gap), high),
                ("maxInclusive", limit) => (low, high.min(limit)),
                ("maxExclusive", limit) => (low, high.min(limit - gap)),
                _ => (low, high),
            },
        )
    }

    /// Empty if the type is no enumeration.
    pub fn enumeration(&self) -> Vec<Value> {
        let steps = self.content().into_iter().flat_map(|content| self.definitions.derivation(content));
        let mut lists = steps.map(|step| {
            let listed = step.facets.iter().filter(|(facet, _)| facet == "enumeration");
            listed.map(|(_, value)| Value::text(value)).collect::<Vec<_>>()
        });
        lists.find(|listed| !listed.is_empty()).unwrap_or_default()
    }

    /// The paths to the first few fields that have no fields of their own.
    pub fn leaves(&self) -> Vec<Vec<String>> {
        let mut found = Vec::new();
        self.collect_leaves(&mut Vec::new(), &mut found);
        found
    }

    fn collect_leaves(&self, path: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
        let members = if path.len() < LEAF_DEPTH && !self.repeated { self.members() } else { Vec::new() };
        if !path.is_empty() && (members.is_empty() || self.simple().is_some()) {
            found.push(path.clone());
        }
        for (name, member) in members {
            if found.len() < LEAVES {
                path.push(name);
                member.collect_leaves(path, found);
                path.pop();
            }
        }
    }
}
