//! Which place holds each variable, and how: as one token, as many, or as a field of the tokens that are a table's rows.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::identifiers::is_reserved;
use super::printer::Printer;
use crate::checker::Form;
use crate::checker::names::Names;
use crate::checker::text::wrap;
use crate::ir::{ComponentId, Expr, Multiset, State, System, TypeId, VarId};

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

/// `copies` of a token, as a marking or an arc writes them.
pub fn several(copies: i64, token: String) -> String {
    if copies == 1 { token } else { format!("{copies}#{token}") }
}

pub fn structure(fields: impl IntoIterator<Item = String>) -> String {
    let fields = fields.into_iter().join(", ");
    if fields.is_empty() { "{}".into() } else { format!("{{ {fields} }}") }
}

impl Printer<'_> {
    pub fn place(&self, variable: VarId) -> String {
        self.places.holdings[variable.index()].1.clone()
    }

    pub fn holding(&self, variable: VarId) -> Holding {
        self.places.holdings[variable.index()].0
    }

    /// The names and types of the fields of a place's tokens.
    pub fn fields(&mut self, variable: VarId) -> Vec<(String, TypeId)> {
        let system = self.system;
        let (names, types): (Vec<&str>, Vec<TypeId>) =
            match (self.holding(variable), Multiset::counted_by(system, variable)) {
                (Holding::Column(table), _) => {
                    let columns = self.places.tables[&table].iter().map(|&it| (system.member_name(it), system[it].ty));
                    system[table].keys.iter().map(|&key| ("key", key)).chain(columns).unzip()
                }
                (_, Some(set)) => {
                    set.field_types(system).iter().enumerate().map(|(at, &ty)| (set.field_name(system, at), ty)).unzip()
                }
                _ => Default::default(),
            };
        self.names.in_scope("parameter", names).into_iter().zip(types).collect()
    }

    pub fn struct_type(&mut self, name: &str, fields: &[(String, TypeId)]) -> String {
        let fields = fields.iter().map(|(field, ty)| format!(" {} {field};", self.type_name(&[], *ty))).join("");
        let name = self.names.in_scope("type", [if fields.is_empty() { "black token" } else { name }]).remove(0);
        let declaration = |name: &str| format!("typedef struct {{{fields} }} {name};");
        let is_taken =
            self.types.iter().any(|known| known.ends_with(&format!(" {name};")) && *known != declaration(&name));
        let name = if is_taken { self.names.issue(&name) } else { name };
        self.types.extend((!self.types.contains(&declaration(&name))).then(|| declaration(&name)));
        name
    }

    pub fn token(&mut self, types: &[TypeId], values: &[i64]) -> String {
        structure(types.iter().zip(values).map(|(&ty, &value)| self.constant(ty, value)))
    }

    fn array(&mut self, dims: &[TypeId], ty: TypeId, values: &[i64]) -> String {
        let Some((_, rest)) = dims.split_first() else { return self.constant(ty, values[0]) };
        structure(values.chunks(self.system.product_size(rest)).map(|row| self.array(rest, ty, row)))
    }

    /// The declaration of a variable's place, unless that of another column has it.
    pub fn declaration(&mut self, id: VarId, initial: &State) -> Option<String> {
        let (system, place, fields) = (self.system, self.place(id), self.fields(id));
        let types = fields.iter().map(|field| field.1).collect_vec();
        let (ty, tokens) = match self.holding(id) {
            Holding::Value => {
                let token = self.array(&system[id].dims, system[id].ty, &initial.0[system.cells(id)]);
                (format!("(1) {}", self.place_type(id)), vec![token])
            }
            Holding::Column(table) => {
                let columns = Some(self.places.tables[&table].clone()).filter(|columns| columns[0] == id)?;
                let row = |key: Vec<i64>| {
                    [key.clone(), columns.iter().map(|&it| initial.get(system, it, &key)).collect()].concat()
                };
                let rows = system.product(&system[table].keys).map(|key| self.token(&types, &row(key))).collect();
                (self.struct_type(&format!("{place} row"), &fields), rows)
            }
            Holding::Tokens => {
                let counted = Multiset::counted_by(system, id).map(|set| set.contents(system, initial));
                let contents = counted.unwrap_or_else(|| vec![(&[], initial.get(system, id, &[]))]);
                let tokens = contents
                    .into_iter()
                    .filter(|it| it.1 > 0)
                    .map(|it| several(it.1, self.token(&types, it.0)))
                    .collect();
                (self.struct_type(&format!("{place} token"), &fields), tokens)
            }
        };
        let marking = if tokens.is_empty() { "empty".into() } else { tokens.join(", ") };
        Some(wrap(&format!("place {place} {ty}: {marking};"), 0, "\n  "))
    }

    /// The name of the variable that an arc binds to a value, to a column of the row with this key, or to a count.
    pub fn variable(&mut self, variable: VarId, key: &[Expr]) -> String {
        let (system, shown) =
            (self.system, key.iter().filter(|it| it.as_constant().is_some()).map(|it| self.system.show(it)));
        let name = [system[variable].name.clone()].into_iter().chain(shown).join(" ");
        self.variables.entry((variable, key.to_vec())).or_insert_with(|| self.names.issue(&name)).clone()
    }
}
