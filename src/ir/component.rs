//! The structure of a design: which of its parts own which variables, collections and actions.
//!
//! It changes no behaviour. An engine that ignores it sees the lowered form, which has only arrays.

use itertools::Itertools;

use super::{ActionId, ComponentId, Expr, LocalId, System, TypeId, VarId};
use crate::source::Span;

/// An entity, a process, a pool, a space or a table.
#[derive(Clone, Debug)]
pub struct Component {
    pub name: String,
    pub origin: Span,
    /// It has one instance for each tuple of their values. Such a tuple starts the indices of each of its variables,
    /// and the key of each of its multisets. Only a table has several types here.
    pub keys: Vec<TypeId>,
    /// Its instances are rows, which have no actions.
    pub is_table: bool,
    /// The counters of those of its multisets that hold messages.
    pub messages: Vec<VarId>,
    /// A variable that, between steps and at each check, has the number of those messages for each instance.
    pub inbox: Option<VarId>,
}

impl Component {
    pub fn new(name: impl Into<String>, origin: Span, keys: Vec<TypeId>) -> Self {
        Self { name: name.into(), origin, keys, is_table: false, messages: Vec::new(), inbox: None }
    }

    pub fn table(name: impl Into<String>, origin: Span, keys: Vec<TypeId>) -> Self {
        Self { is_table: true, ..Self::new(name, origin, keys) }
    }
}

impl System {
    pub fn add_component(&mut self, component: Component) -> ComponentId {
        self.components.push(component);
        ComponentId(self.components.len() as u32 - 1)
    }

    pub fn component_ids(&self) -> impl Iterator<Item = ComponentId> + use<> {
        (0..self.components.len() as u32).map(ComponentId)
    }

    /// A variable's name without its owner's: `promised` for `Acceptor.promised`.
    pub fn member_name(&self, variable: VarId) -> &str {
        let variable = &self[variable];
        let rest = variable.owner.and_then(|owner| variable.name.strip_prefix(&self[owner].name));
        rest.and_then(|rest| rest.strip_prefix(['.', '_', ' '])).unwrap_or(&variable.name)
    }

    /// An instance by its own name if it has one, and otherwise by its component's and its key.
    pub fn instance_name(&self, component: ComponentId, key: &[i64]) -> String {
        match (&self[component], key) {
            (Component { is_table: false, keys, .. }, &[only]) if let Some(name) = self[keys[0]].symbol(only) => {
                name.to_owned()
            }
            (Component { name, keys, .. }, _) => format!("{name} {}", self.show_values(keys, key)),
        }
    }

    /// The parameter that says which instance acts. An action needs it if its owner has several.
    pub fn acting_parameter(&self, action: ActionId) -> Option<LocalId> {
        let key = *self[self[action].owner?].keys.first()?;
        self[action].params.first().copied().filter(|&param| self[param].ty == key)
    }

    pub fn is_inbox(&self, variable: VarId) -> bool {
        self[variable].owner.is_some_and(|owner| self[owner].inbox == Some(variable))
    }

    pub fn constants(&self, types: &[TypeId], values: &[i64]) -> Vec<Expr> {
        types.iter().zip(values).map(|(&ty, &value)| self.constant(ty, value)).collect_vec()
    }
}
