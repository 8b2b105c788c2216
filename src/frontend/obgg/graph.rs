//! The initial graph: the objects, their names, and the messages that wait.

use indexmap::IndexMap;
use itertools::Itertools;

use super::schema::{CASCADED, Field, Schema};
use crate::ir::{Expr, Range};
use crate::property::{Name, Term, Value};
use crate::source::{Diagnostic, Fallible, Span};

#[derive(Default)]
pub struct InitialGraph {
    /// For each entity its objects, and for each of those the elements of each attribute.
    pub objects: Vec<Vec<Vec<Vec<i64>>>>,
    /// Entities and slots, in the order of their creation.
    pub created: Vec<(usize, i64)>,
    pub messages: Vec<Pending>,
    /// By name with its indices, such as `proc[3]`.
    bindings: IndexMap<String, Binding>,
    /// The keys of `bindings` for each name without indices.
    families: IndexMap<String, Vec<String>>,
    /// `init` has run to its end.
    pub is_complete: bool,
}

pub struct Pending {
    pub entity: usize,
    pub message: usize,
    /// The receiver, then the arguments.
    pub key: Vec<i64>,
    pub origin: Span,
}

/// An attribute, or the part of it that its first indices select.
pub struct Slot {
    pub entity: usize,
    pub attribute: usize,
    pub object: Expr,
    pub indices: Vec<Expr>,
}

impl Slot {
    /// The indices of a cell of the attribute's variable.
    pub fn followed_by(&self, rest: Vec<Expr>) -> Vec<Expr> {
        [vec![self.object.clone()], self.indices.clone(), rest].concat()
    }
}

struct Binding {
    /// Nothing if its definition had an error.
    value: Option<Value>,
    is_rebound: bool,
}

/// The value of an expression over constants.
pub fn constant_value(expr: &Expr, term: &Term) -> Fallible<i64> {
    let problem = match expr.as_constant() {
        Some(value) if Range::MACHINE.contains(value) => return Ok(value),
        _ if expr.contains(&|part| *part == Expr::Int(0)) => "divides by zero",
        _ => "does not fit in 32 bits",
    };
    Err(Diagnostic::error("range", format!("`{}` {problem}", term.text())).at(term.span))
}

pub fn binding_key(name: &str, indices: &[i64]) -> String {
    format!("{name}{}", indices.iter().map(|index| format!("[{index}]")).join(""))
}

impl InitialGraph {
    pub fn new(entities: usize) -> Self {
        Self { objects: vec![Vec::new(); entities], ..Self::default() }
    }

    /// Gives a name to a value, or to none if its definition had an error.
    pub fn bind(&mut self, name: &str, indices: &[i64], value: Option<Value>) {
        let key = binding_key(name, indices);
        let is_rebound = self.bindings.contains_key(&key);
        if !is_rebound {
            self.families.entry(name.to_owned()).or_default().push(key.clone());
        }
        self.bindings.insert(key, Binding { value, is_rebound });
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.families.keys().map(String::as_str)
    }

    pub fn binding(&self, at: &Name, key: &str) -> Option<Fallible<Value>> {
        let Some(binding) = self.bindings.get(key) else {
            let is_family = self.families.contains_key(key);
            let problem = || Diagnostic::error("type", format!("`{key}` needs an index")).at(at.span);
            return is_family.then(|| Err(problem().help(self.describe_family(key))));
        };
        if self.is_complete && binding.is_rebound {
            let problem = Diagnostic::error("ambiguous", format!("`init` gives the name `{key}` more than once"));
            return Some(Err(problem.at(at.span).help(format!("give each its own, as in `let {key}[i] = ...`"))));
        }
        Some(binding.value.clone().ok_or_else(|| Diagnostic::error(CASCADED, "")))
    }

    pub fn describe_family(&self, name: &str) -> String {
        match self.families.get(name).map_or(&[][..], Vec::as_slice) {
            [first, .., last] => format!("`init` names `{first}` to `{last}`"),
            only => format!("`init` names only `{}`", only.join("")),
        }
    }

    /// The first name that stands for each object of an entity alone.
    pub fn object_names(&self, entity: usize, schema: &Schema) -> Vec<Option<&str>> {
        let mut names = vec![None; self.objects[entity].len()];
        for (key, binding) in self.bindings.iter().rev().filter(|binding| !binding.1.is_rebound) {
            let object = binding.value.as_ref().filter(|value| schema.entity_of(value.sort) == Some(entity));
            if let Some(slot @ 1..) = object.and_then(|object| object.expr.as_constant()) {
                names[slot as usize - 1] = Some(key.as_str());
            }
        }
        names
    }

    /// The object's index, and those of the slot's cells.
    pub fn cells(&self, slot: &Slot, field: &Field, term: &Term) -> Fallible<(usize, std::ops::Range<usize>)> {
        let problem = |what: &str| Diagnostic::error("range", format!("`{}` {what}", term.text())).at(term.span);
        let object =
            usize::try_from(constant_value(&slot.object, term)? - 1).map_err(|_| problem("belongs to null"))?;
        let indices = slot.indices.iter().map(|index| constant_value(index, term)).collect::<Fallible<Vec<i64>>>()?;
        let outside = || problem(&format!("has no element {indices:?}")).related(field.name.span, "declared here");
        let position = field.shape.axes.iter().zip(&indices).try_fold(0, |position, (axis, &index)| {
            axis.range.contains(index).then(|| position * axis.size() + (index - axis.range.low) as usize)
        });
        let (position, size) = (position.ok_or_else(outside)?, field.shape.indexed(indices.len()).size());
        Ok((object, position * size..(position + 1) * size))
    }
}
