//! Tables as arrays: one for whether a row exists, and one for each column that matters, all indexed by the key.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::domains::{Domains, Group};
use crate::frontend::enterprise::config::Start;
use crate::frontend::enterprise::draft::{Act, Draft, Slot};
use crate::frontend::enterprise::sql::{ColumnId, Schema, Term};
use crate::ir::{BOOL, Component, Expr, Op, Range, State, System, TypeId, VarId, Variable};
use crate::source::Span;

/// The IR's types for a group.
#[derive(Clone, Copy)]
pub struct Types {
    pub values: TypeId,
    /// Its lowest value is what an absent row or a null has. For ids that is one more, which symmetry leaves alone.
    pub cells: TypeId,
    pub is_numeric: bool,
}

pub struct Layout {
    pub schema: Schema,
    pub domains: Domains,
    pub types: FxHashMap<usize, Types>,
    /// A slot that is never filled has no variable.
    pub variables: FxHashMap<Slot, VarId>,
    /// The tables whose first rows are not exactly those of the scripts, each with the place to blame.
    pub unknown_rows: Vec<(usize, Span)>,
}

/// The columns of a row that are modelled, each with its value as text; nothing stands for null.
pub type Row = Vec<(usize, Option<String>)>;

impl Layout {
    pub fn new(system: &mut System, draft: &Draft, schema: &Schema, domains: Domains) -> Self {
        let shown = domains.groups.iter().enumerate().filter(|(_, group)| !group.members.is_empty());
        let types = shown.map(|(id, group)| (id, add_types(system, group, domains.start))).collect();
        let (mut own, is_any) = (schema.clone(), domains.start == Start::Any);
        for table in own.tables.iter_mut().filter(|_| domains.start != Start::Seeded) {
            (table.rows, table.unknown_rows) = (Vec::new(), None);
        }
        let mut layout =
            Self { schema: own, domains, types, variables: FxHashMap::default(), unknown_rows: Vec::new() };
        let filled = draft.steps().filter_map(|step| match &step.act {
            Act::Write { slot, value, blank, .. } if *value != Expr::FALSE && *blank != Expr::TRUE => {
                Some(draft.slots[slot.index()])
            }
            _ => None,
        });
        let filled: FxHashSet<Slot> = filled.collect();
        for (id, table) in schema.tables.iter().enumerate() {
            let columns = table.columns.iter().zip(0..).flat_map(|(column, at)| {
                [
                    (Slot::Value((id, at)), column.name.clone(), column.span),
                    (Slot::Null((id, at)), format!("{}_is_null", column.name), column.span),
                ]
            });
            let mut rows = None;
            for (slot, name, span) in [(Slot::Present(id), "exists".into(), table.span)].into_iter().chain(columns) {
                if (filled.contains(&slot) || is_seeded(&layout.schema, slot) || is_any && is_stored(schema, slot))
                    && layout.domains.live.has(slot)
                {
                    let variable =
                        Variable::new(format!("{}_{name}", table.name), layout.dims(id), layout.type_of(slot), span);
                    let rows = *rows.get_or_insert_with(|| {
                        system.add_component(Component::table(&table.name, table.span, layout.dims(id)))
                    });
                    layout.variables.insert(slot, system.add_variable(variable.owned_by(rows)));
                }
            }
        }
        layout
    }

    pub fn group(&self, column: ColumnId) -> Option<&Group> {
        self.domains.of_column.get(&column).map(|&group| &self.domains.groups[group])
    }

    pub fn column_types(&self, column: ColumnId) -> Option<Types> {
        self.types.get(self.domains.of_column.get(&column)?).copied()
    }

    pub fn type_of(&self, slot: Slot) -> TypeId {
        if let Slot::Value(column) = slot { self.column_types(column).map_or(BOOL, |types| types.cells) } else { BOOL }
    }

    /// The types of the key of a table that matters.
    pub fn dims(&self, table: usize) -> Vec<TypeId> {
        self.schema.tables[table]
            .key
            .iter()
            .filter_map(|&column| Some(self.column_types((table, column))?.values))
            .collect()
    }

    pub fn blank(&self, system: &System, slot: Slot) -> Expr {
        let types = if let Slot::Value(column) = slot { self.column_types(column) } else { None };
        let ty = types.filter(|types| types.is_numeric).map_or(self.type_of(slot), |types| types.values);
        system.constant(ty, system[ty].low)
    }

    /// A slot of a row. A key outside its domain finds nothing.
    pub fn read(&self, system: &System, slot: Slot, key: Vec<Expr>) -> Expr {
        let Some(&variable) = self.variables.get(&slot) else { return self.blank(system, slot) };
        let valid =
            key.iter().zip(&system[variable].dims).map(|(part, &dim)| within(system, part, system[dim].range()));
        Expr::ite(Expr::all(valid), Expr::read(variable, key), self.blank(system, slot))
    }

    pub fn show(&self, column: ColumnId, value: i64) -> String {
        self.group(column).map_or_else(|| (value != 0).to_string(), |group| group.show(value))
    }

    /// `orders[1]`
    pub fn row_name(&self, table: usize, key: &[i64]) -> String {
        let parts =
            self.schema.tables[table].key.iter().zip(key).map(|(&column, &value)| self.show((table, column), value));
        format!("{}[{}]", self.schema.tables[table].name, parts.format(", "))
    }

    /// The tables that can have rows, each with every key.
    pub fn keys(&self, system: &System) -> Vec<(usize, Vec<Vec<i64>>)> {
        let tables = (0..self.schema.tables.len()).filter(|&table| self.variables.contains_key(&Slot::Present(table)));
        tables.map(|table| (table, system.product(&self.dims(table)).collect())).collect()
    }

    /// The row with a key, without that key, if the state has it.
    pub fn row(&self, system: &System, state: &State, table: usize, key: &[i64]) -> Option<Row> {
        let get =
            |slot| self.variables.get(&slot).map_or(system[self.type_of(slot)].low, |&it| state.get(system, it, key));
        let definition = &self.schema.tables[table];
        let columns = (0..definition.columns.len()).filter(|at| !definition.key.contains(at)).map(|at| (table, at));
        let value = |column| match (get(Slot::Null(column)), self.domains.live.has(Slot::Value(column))) {
            (0, true) => Some(self.show(column, get(Slot::Value(column)))),
            (0, false) => Some(SET.into()),
            _ => None,
        };
        let modelled = columns.filter(|&column| self.domains.live.has(Slot::Null(column)));
        (get(Slot::Present(table)) != 0).then(|| modelled.map(|column| (column.1, value(column))).collect())
    }
}

/// A key is an index, and what cannot be null needs no flag.
fn is_stored(schema: &Schema, slot: Slot) -> bool {
    match slot {
        Slot::Present(_) => true,
        Slot::Value(id) => !schema.tables[id.0].key.contains(&id.1),
        Slot::Null(id) => !schema.tables[id.0].key.contains(&id.1) && !schema.column(id).not_null,
    }
}

/// Whether a slot is filled in some row that a run starts with.
fn is_seeded(schema: &Schema, slot: Slot) -> bool {
    let table = &schema.tables[slot.table()];
    match slot {
        Slot::Present(_) => !table.rows.is_empty(),
        Slot::Value((_, at)) => !table.key.contains(&at) && table.rows.iter().any(|row| row[at] != Term::Null),
        Slot::Null((_, at)) => table.rows.iter().any(|row| row[at] == Term::Null),
    }
}

/// Stands for a value of which the model knows only that it is not null.
pub const SET: &str = "(set)";

/// Whether a value lies in a range, without the tests that its type makes needless.
pub fn within(system: &System, value: &Expr, range: Range) -> Expr {
    let own = system.range(value);
    let above = if own.low < range.low { value.clone().with(Op::Ge, range.low) } else { Expr::TRUE };
    above.and(if own.high > range.high { value.clone().with(Op::Le, range.high) } else { Expr::TRUE })
}

fn add_types(system: &mut System, group: &Group, start: Start) -> Types {
    let Range { low, high } = group.range();
    let values = system.add_type(&group.name, low, high);
    if group.is_numeric() {
        // What one call leaves is no state that anything is searched from, so it may be any number.
        let cells = if start == Start::Any { system.integers(i64::MIN / 4, i64::MAX / 4) } else { values };
        return Types { values, cells, is_numeric: true };
    }
    let cells = system.add_type(format!("{}_or_none", group.name), 0, high);
    if !group.named().is_empty() {
        let symbols =
            (low..=high).map(|value| group.show(value)).map(|text| if text.is_empty() { "empty".into() } else { text });
        system[values].symbols = symbols.collect_vec();
        system[cells].symbols = ["null".into()].into_iter().chain(system[values].symbols.clone()).collect();
    }
    if group.asymmetry.is_none() {
        system[values].symmetric = Some(values);
        system[cells].symmetric = Some(values);
    }
    Types { values, cells, is_numeric: false }
}
