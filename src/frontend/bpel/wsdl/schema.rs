//! XML Schema, as far as the tracking of data and the matching of faults need it.

use super::Definitions;
use crate::frontend::bpel::names::{QName, Reference};

/// The declaration of an element or attribute, global or local.
#[derive(Clone, Debug)]
pub struct Element {
    pub name: Reference,
    pub content: TypeUse,
    pub substitution_group: Option<QName>,
    pub occurrence: Occurrence,
}

/// How often a declaration occurs, with the groups around it.
#[derive(Clone, Debug)]
pub struct Occurrence {
    /// If its groups take these `branches`.
    pub least: usize,
    pub most: usize,
    pub branches: Vec<Branch>,
}

/// One of the `count` branches of a choice. An optional group has one more, which is empty.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub group: usize,
    pub index: usize,
    pub count: usize,
}

impl Occurrence {
    pub const ONCE: Self = Self { least: 1, most: 1, branches: Vec::new() };
}

#[derive(Clone, Debug)]
pub enum TypeUse {
    /// A built-in type, or one of [`Definitions::types`].
    Named(QName),
    Inline(Box<SchemaType>),
    /// `ref`: that of the global element with this declaration's name.
    Global,
    Any,
}

#[derive(Clone, Debug, Default)]
pub struct SchemaType {
    /// What it restricts or extends.
    pub base: Option<QName>,
    /// It has the children of `base` before its own.
    pub extends: bool,
    /// A `simpleType`. One without a base is a list or a union.
    pub simple: bool,
    /// `enumeration`, `minInclusive`, `pattern` and the rest, each with its value.
    pub facets: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub attributes: Vec<Element>,
    /// It may have more than is listed: it has a wildcard or refers to a group.
    pub open: bool,
}

impl Definitions {
    /// A type and then those that it derives from, as far as they are known. Built-in types are not among them.
    pub fn derivation<'a>(&'a self, content: &'a TypeUse) -> impl Iterator<Item = &'a SchemaType> {
        let first = match content {
            TypeUse::Named(name) => self.types.get(name),
            TypeUse::Inline(inline) => Some(&**inline),
            TypeUse::Global | TypeUse::Any => None,
        };
        // The limit on its length ends a circular derivation.
        std::iter::successors(first, |derived| self.types.get(derived.base.as_ref()?)).take(self.types.len() + 1)
    }

    /// The type of an element, through `ref` and through its substitution group.
    pub fn content_of<'a>(&'a self, element: &'a Element) -> &'a TypeUse {
        if !matches!(element.content, TypeUse::Global) && element.substitution_group.is_none() {
            return &element.content;
        }
        let heads = self.substitutes_for(&element.name).filter_map(|name| self.elements.get(name));
        heads.map(|head| &head.content).find(|content| !matches!(content, TypeUse::Any)).unwrap_or(&TypeUse::Any)
    }

    /// The local name of the built-in type that a type derives from: `int`, `string`, `boolean`.
    pub fn built_in<'a>(&'a self, content: &'a TypeUse) -> Option<&'a str> {
        let root = match content {
            TypeUse::Named(name) if name.is_built_in() => name,
            _ => self.derivation(content).last()?.base.as_ref()?,
        };
        root.is_built_in().then_some(&root.local)
    }

    /// The child elements of a type, with those that it inherits.
    pub fn children_of<'a>(&'a self, content: &'a TypeUse) -> Vec<&'a Element> {
        let mut children = Vec::new();
        for step in self.derivation(content) {
            children.splice(0..0, &step.children);
            if !step.extends {
                break;
            }
        }
        children
    }

    /// Whether an element of a type can have no children and attributes but those that it lists.
    pub fn is_closed(&self, content: &TypeUse) -> bool {
        let is_simple = |name: &QName| name.is_built_in() && name.local != "anyType";
        let is_whole = match self.derivation(content).last() {
            Some(root) => root.base.as_ref().is_none_or(|base| is_simple(base) || base.is_built_in() && !root.extends),
            None => matches!(content, TypeUse::Named(name) if is_simple(name)),
        };
        is_whole && self.derivation(content).all(|step| !step.open)
    }

    /// The types that `xsi:type` can put in the place of a type.
    pub fn derived_from<'a>(&'a self, content: &'a TypeUse) -> impl Iterator<Item = &'a SchemaType> {
        let name = if let TypeUse::Named(name) = content { Some(name) } else { None };
        self.types.values().filter(move |derived| {
            let bases = std::iter::successors(derived.base.as_ref(), |base| self.types.get(*base)?.base.as_ref());
            bases.take(self.types.len()).any(|base| Some(base) == name)
        })
    }

    /// An element's name, and then the heads of its substitution groups, nearest first.
    pub fn substitutes_for<'a>(&'a self, element: &'a QName) -> impl Iterator<Item = &'a QName> {
        std::iter::successors(Some(element), |name| self.elements.get(*name)?.substitution_group.as_ref())
            .take(self.elements.len() + 1)
    }
}
