//! The modules of an SMV file: `main`, and one for each component, whose instances share its text.
//!
//! Every element of an array and every counter of a multiset is a variable of its own, so that it has its own place
//! in the order of the BDDs.

use indexmap::IndexMap;
use itertools::Itertools;

use super::identifiers::{Identifiers, is_reserved};
use crate::checker::names::Names;
use crate::ir::{ComponentId, Expr, Multiset, System, TypeId, VarId};
use crate::passes::fold::elements;

pub const MAIN: usize = 0;

/// A variable with its indices or a multiset with a key, without those that choose the instance.
pub type Member = (VarId, Vec<i64>);

#[derive(Default)]
pub struct Module {
    pub component: Option<ComponentId>,
    pub name: String,
    /// Each with its key.
    pub instances: Vec<(String, Vec<i64>)>,
    /// The key of the instance at hand: locals that are parameters of the module, or constants if there is only one.
    pub me: Vec<Expr>,
    /// The members that can change.
    pub variables: IndexMap<Member, String>,
    /// The members that never change, and differ between the instances.
    pub parameters: IndexMap<Member, String>,
    /// The name and the text of each term that is written as a definition.
    pub definitions: IndexMap<Expr, (String, String)>,
}

pub struct Modules(pub Vec<Module>);

impl Modules {
    /// Adds the locals that stand for the keys.
    pub fn new(system: &mut System, identifiers: &Identifiers) -> Self {
        let main = Module { name: "main".into(), instances: vec![Default::default()], ..Module::default() };
        let mut names = Names::avoiding(is_reserved);
        let of_component = |(&id, instances): (&ComponentId, &Vec<(String, Vec<i64>)>)| {
            let keys = system[id].keys.clone();
            let me = match &instances[..] {
                [(_, key)] => system.constants(&keys, key),
                _ => keys.iter().map(|&ty| Expr::Local(system.add_local("me", ty))).collect(),
            };
            let (name, instances) = (names.issue(&system[id].name), instances.clone());
            Module { component: Some(id), name, instances, me, ..Module::default() }
        };
        Self([main].into_iter().chain(identifiers.instances.iter().map(of_component)).collect())
    }

    pub fn of(&self, owner: Option<ComponentId>) -> usize {
        self.0.binary_search_by_key(&owner, |module| module.component).unwrap_or(MAIN)
    }
}

pub fn key_types(system: &System, variable: VarId) -> &[TypeId] {
    Multiset::counted_by(system, variable).map_or(&system[variable].dims, |set| set.field_types(system))
}

/// The keys of the elements that these terms may select.
pub fn possible_keys(system: &System, variable: VarId, key: &[Expr]) -> Vec<Vec<i64>> {
    let Some(set) = Multiset::counted_by(system, variable) else {
        return elements(system, variable, key).into_iter().map(|element| element.0).collect();
    };
    if let Some(key) = Expr::constants(key) {
        return Vec::from_iter(system[set.slot_of].entries.contains_key(&key).then_some(key));
    }
    let ranges = key.iter().map(|part| system.range(part)).collect_vec();
    let fits = |known: &&[i64]| ranges.iter().zip(*known).all(|(range, &value)| range.contains(value));
    set.keys(system).filter(fits).map(<[_]>::to_vec).collect()
}

/// An element that cannot occur has the cell of slot 0, which stays zero.
pub fn cell(system: &System, variable: VarId, key: &[i64]) -> Option<usize> {
    match Multiset::counted_by(system, variable) {
        Some(set) => system.cell(variable, &[system[set.slot_of].get(key)]),
        None => system.cell(variable, key),
    }
}

pub fn read(system: &System, variable: VarId, key: &[Expr]) -> Expr {
    Multiset::counted_by(system, variable).map_or_else(|| Expr::read(variable, key.to_vec()), |set| set.count(key))
}
