//! Which place holds each variable, and how: as one token, as many, or as a field of the tokens that are a table's rows.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::identifiers::is_reserved;
use crate::checker::Form;
use crate::checker::names::Names;
use crate::ir::{ComponentId, System, VarId};

/// A transition may have to take every row, so a larger table is one token.
const MOST_ROWS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Value,
    /// A token for each element of a multiset, or as many black ones as a counter says.
    Tokens,
    Column(ComponentId),
}

pub struct Places {
    pub names: Names,
    /// For each variable.
    pub holdings: Vec<(Holding, String)>,
    /// The columns of each table.
    pub tables: IndexMap<ComponentId, Vec<VarId>>,
}

/// The variables that might be places with any number of tokens.
pub fn collections(system: &System, form: Form) -> FxHashSet<VarId> {
    let counts = |&id: &VarId| system[id].is_counter() && system[id].dims.is_empty() && system[system[id].ty].low == 0;
    let all = system.variable_ids().filter(counts).chain(system.multisets.iter().map(|set| set.counts));
    all.filter(|_| form == Form::Structured).collect()
}

impl Places {
    pub fn new(system: &System, form: Form, collections: &FxHashSet<VarId>) -> Self {
        let (mut names, mut tables) = (Names::avoiding(is_reserved), IndexMap::<ComponentId, Vec<VarId>>::new());
        let is_table = |id: &ComponentId| system[*id].is_table && system.product_size(&system[*id].keys) <= MOST_ROWS;
        let holding = |id: VarId| match system[id].owner.filter(|it| form == Form::Structured && is_table(it)) {
            _ if collections.contains(&id) => (Holding::Tokens, names.issue(&system[id].name)),
            Some(table) if system[id].dims == system[table].keys => {
                tables.entry(table).or_default().push(id);
                (Holding::Column(table), String::new())
            }
            _ => (Holding::Value, names.issue(&system[id].name)),
        };
        let mut holdings = system.variable_ids().map(holding).collect_vec();
        for (&table, columns) in &tables {
            let name = names.issue(&system[table].name);
            columns.iter().for_each(|column| holdings[column.index()].1.clone_from(&name));
        }
        Self { names, holdings, tables }
    }
}
