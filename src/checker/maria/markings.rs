//! The types of places, their tokens and their first markings.

use itertools::Itertools;

use super::places::Holding;
use super::printer::Printer;
use crate::checker::text::wrap;
use crate::ir::{Expr, Multiset, State, TypeId, VarId};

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
                let token = self.array(&system[id].dims, system[id].ty, &initial.elements(system, id));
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
        // A transition takes at most one row whose key is its parameters.
        let (system, key) = (self.system, if Expr::constants(key).is_some() { key } else { &[] });
        let name = [system[variable].name.clone()].into_iter().chain(key.iter().map(|it| system.show(it))).join(" ");
        self.variables.entry((variable, key.to_vec())).or_insert_with(|| self.names.issue(&name)).clone()
    }
}
