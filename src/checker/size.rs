//! How large code is for a checker that expands every definition and table wherever it is used.

use rustc_hash::FxHashMap;

use crate::ir::{DefinitionId, Expr, System};
use crate::passes::ground::Grounder;

pub struct Sizes<'a> {
    system: &'a System,
    grounder: Grounder<'a>,
    definitions: FxHashMap<DefinitionId, u64>,
}

impl<'a> Sizes<'a> {
    pub fn new(system: &'a System) -> Self {
        Self { system, grounder: Grounder::new(system).keeping_calls(), definitions: FxHashMap::default() }
    }

    /// About how many operations there are in an expression that has no quantifier.
    pub fn of(&mut self, expr: &Expr) -> u64 {
        let children: Vec<u64> = expr.children().iter().map(|child| self.of(child)).collect();
        let largest = children.iter().copied().max().unwrap_or(1);
        match expr {
            Expr::Call(definition, _) => self.of_definition(*definition).saturating_mul(largest),
            Expr::Lookup(table, _) => (4 * self.system[*table].entries.len() as u64 + 1).saturating_mul(largest),
            _ => children.into_iter().fold(1, u64::saturating_add),
        }
    }

    fn of_definition(&mut self, definition: DefinitionId) -> u64 {
        if let Some(&size) = self.definitions.get(&definition) {
            return size;
        }
        let size = self.of(&self.grounder.expr(&self.system[definition].body));
        self.definitions.insert(definition, size);
        size
    }
}
