//! What WSDL and schemas say about a message, or about a place inside one.

use std::sync::Arc;

use super::field;
use super::value::{Value, parse_number};
use crate::frontend::bpel::names::QName;
use crate::frontend::bpel::syntax::VariableType;
use crate::frontend::bpel::wsdl::{Branch, Definitions, Element, Message, TypeUse};

/// The most fields of a message that an outcome shows.
const LEAVES: usize = 12;
const LEAF_DEPTH: usize = 5;
/// Any element may have the attributes of this namespace.
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

#[derive(Clone, Debug)]
pub struct Shape {
    definitions: Arc<Definitions>,
    form: Form,
    /// The element that it is declared as, if it is one.
    pub element: Option<QName>,
    pub presence: Presence,
    /// Those that the groups around it must take.
    pub branches: Vec<Branch>,
    pub repeated: bool,
}

/// Whether the schema lets something be absent from the element around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    Never,
    Undeclared,
}

#[derive(Clone, Debug)]
enum Form {
    Message(QName),
    Content(Arc<TypeUse>),
    /// Which of so many branches a group takes.
    Group(usize),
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
        let (presence, branches) = (Presence::Required, Vec::new());
        let unknown = Self { definitions, form: Form::Unknown, element: None, presence, branches, repeated: false };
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
            presence: if element.occurrence.least == 0 { Presence::Optional } else { Presence::Required },
            branches: element.occurrence.branches.clone(),
            repeated: element.occurrence.most > 1,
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
            let attributes = attributes.map(|attribute| (field::attribute(&attribute.name), attribute));
            children.map(|child| (field::element(&child.name), child)).chain(attributes)
        })
    }

    /// The part "" of what is not a message is the thing itself.
    pub fn child(&self, name: &str) -> Self {
        let found = match self.message() {
            Some(message) => message.part(name).map(|part| Self::of(&self.definitions, part.part_type.as_ref())),
            None if name.is_empty() && !matches!(self.form, Form::Message(_)) => Some(self.clone()),
            None => self.declared_child(name),
        };
        let presence = || if self.rules_out(field::position(name).0) { Presence::Never } else { Presence::Undeclared };
        found.unwrap_or_else(|| Self { presence: presence(), ..Self::of(&self.definitions, None) })
    }

    fn declared_child(&self, step: &str) -> Option<Self> {
        if field::is_group(step) {
            let mut branches = self.declarations().flat_map(|(_, element)| &element.occurrence.branches);
            let form = Form::Group(branches.find(|branch| field::group(branch.group) == step)?.count);
            return Some(Self { form, ..Self::of(&self.definitions, None) });
        }
        let (name, position) = field::position(step);
        let mut declarations = self.declarations().filter(|(known, _)| known == name);
        let (_, element) = declarations.next()?;
        let shape = self.declared_as(element);
        // Several declarations of one name do not add up to one count.
        if declarations.next().is_some() {
            return Some(Self { presence: Presence::Undeclared, branches: Vec::new(), ..shape });
        }
        let presence = match position {
            _ if position > element.occurrence.most => Presence::Never,
            _ if position > element.occurrence.least => Presence::Optional,
            _ => Presence::Required,
        };
        Some(Self { presence, ..shape })
    }

    /// Whether no valid document has a child or an attribute here that is not declared.
    fn rules_out(&self, name: &str) -> bool {
        let (definitions, Some(content)) = (&self.definitions, self.content()) else { return false };
        let is_derived = definitions.derived_from(content).any(|derived| {
            let children = derived.children.iter().map(|it| field::element(&it.name));
            derived.open
                || children.chain(derived.attributes.iter().map(|it| field::attribute(&it.name))).any(|it| it == name)
        });
        let global = definitions.elements.keys().find(|global| field::element(global) == name);
        let is_substitute = (global.into_iter().flat_map(|global| definitions.substitutes_for(global)))
            .any(|head| self.declarations().any(|(_, declared)| declared.name.value == *head));
        let is_anywhere = field::is_group(name) || name.starts_with(&format!("@{{{SCHEMA_INSTANCE}}}"));
        definitions.is_closed(content) && !is_derived && !is_substitute && !is_anywhere
    }

    pub fn rules_out_path(&self, path: &[String]) -> bool {
        (1..=path.len()).any(|depth| self.descend(&path[..depth]).presence == Presence::Never)
    }

    /// Whether a valid document may have nothing at a path.
    pub fn may_lack(&self, path: &[String]) -> bool {
        let mut steps = (1..=path.len()).map(|depth| self.descend(&path[..depth]));
        steps.any(|it| matches!(it.presence, Presence::Optional | Presence::Never) || !it.branches.is_empty())
    }

    /// The step to the member that users write as `local`.
    pub fn step_to(&self, local: &str) -> Option<String> {
        self.members().into_iter().map(|member| member.0).find(|step| field::local(step) == local)
    }

    /// How many branches it has, if it stands for a group.
    pub fn branch_count(&self) -> Option<usize> {
        if let Form::Group(count) = self.form { Some(count) } else { None }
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

    pub fn is_number(&self) -> bool {
        matches!(self.simple(), Some(Simple::Integer | Simple::Decimal))
    }

    pub fn allows_empty_text(&self) -> bool {
        let demands_text = |(facet, value): &(String, String)| match facet.as_str() {
            "length" | "minLength" => value != "0",
            other => other == "pattern",
        };
        matches!(self.built_in(), Some("string" | "normalizedString" | "token" | "anyURI"))
            && !self.facets().any(demands_text)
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
