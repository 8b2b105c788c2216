//! What the user's properties need of the model, which must be known before it is built.

use super::slice::Live;
use crate::frontend::enterprise::draft::{Draft, Slot};
use crate::frontend::enterprise::sql::Schema;
use crate::ir::Op;
use crate::property::{Declaration, Domain, Infix, Prefix, Term, TermKind};
use crate::source::{Diagnostic, Fallible};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// The words of the user's properties. What they name must not be dropped from the model.
#[derive(Default)]
pub struct Mentions {
    pub names: FxHashSet<String>,
    fields: FxHashSet<String>,
    /// Transactions whose arguments are looked at.
    calls: FxHashSet<String>,
    /// Columns that are computed with or ordered, or else compared with a number, each with the numbers beside it.
    pub numeric: Vec<(String, bool, Vec<i64>)>,
    /// Columns that are compared with a word, each with that word and whether it is in quotes.
    pub texts: Vec<(String, String, bool)>,
    /// The columns of each comparison, by table and name.
    pub compared: Vec<Vec<(String, String)>>,
    /// The table of each quantified row, as last seen.
    rows: FxHashMap<String, String>,
}

impl Mentions {
    pub fn of(declarations: &[Declaration]) -> Self {
        let mut mentions = Self::default();
        for declaration in declarations {
            match declaration {
                Declaration::Fair(_, names) => mentions.names.extend(names.iter().map(|name| name.text.clone())),
                Declaration::Property(_, _, body) | Declaration::Show(body) => {
                    body.visit(&mut |term| match &term.kind {
                        TermKind::Name(name) => drop(mentions.names.insert(name.text.clone())),
                        TermKind::Call(name, _) => {
                            mentions.names.insert(name.text.clone());
                            mentions.calls.insert(name.text.clone());
                        }
                        TermKind::Field(_, name) => drop(mentions.fields.insert(name.text.clone())),
                        TermKind::Quantified(binder, _) if let Domain::Named(name) = &binder.domain => {
                            mentions.names.insert(name.text.clone());
                            mentions
                                .rows
                                .extend(binder.variables.iter().map(|row| (row.text.clone(), name.text.clone())));
                        }
                        TermKind::Infix(Infix::Value(op), _) if op.is_comparison() => mentions.note_numbers(term),
                        _ => {}
                    })
                }
            }
        }
        mentions
    }

    fn note_numbers(&mut self, comparison: &Term) {
        let (mut fields, mut numbers, mut computes) = (Vec::new(), Vec::new(), false);
        let (mut waiting, mut words) = (vec![comparison], Vec::new());
        let mut columns = Vec::new();
        while let Some(term) = waiting.pop() {
            match &term.kind {
                TermKind::Field(row, name) => {
                    fields.push(name.text.clone());
                    let table = if let TermKind::Name(row) = &row.kind { self.rows.get(&row.text) } else { None };
                    columns.extend(table.map(|table| (table.clone(), name.text.clone())));
                }
                TermKind::Int(value) => numbers.push(*value),
                TermKind::Name(name) => words.push((name.text.clone(), false)),
                TermKind::Text(text) => words.push((text.clone(), true)),
                TermKind::Prefix(Prefix::Minus, inner) if let TermKind::Int(value) = inner.kind => numbers.push(-value),
                TermKind::Infix(Infix::Value(op), operands) => {
                    computes |= !matches!(op, Op::Eq | Op::Ne);
                    waiting.extend(operands.iter());
                }
                _ => {}
            }
        }
        self.compared.push(columns);
        self.texts.extend(
            fields.iter().cartesian_product(words).map(|(field, (word, is_quoted))| (field.clone(), word, is_quoted)),
        );
        self.numeric.extend(
            fields.into_iter().filter(|_| computes || !numbers.is_empty()).map(|it| (it, computes, numbers.clone())),
        );
    }

    /// The tables that the properties read, and those that decide what is written there or whether a named call commits.
    pub fn tables_needed(&self, schema: &Schema, draft: &Draft) -> Vec<usize> {
        let mut live = self.live(schema, draft);
        let is_about_runs = ["final", "deadlock"].iter().any(|word| self.names.contains(*word));
        live.close_over(draft, &|live, transaction| {
            let writes = transaction.steps.iter().any(|step| step.written().is_some() && live.needs(draft, step));
            writes || is_about_runs || self.names.contains(&transaction.name)
        });
        (0..schema.tables.len()).filter(|&table| is_about_runs || live.has(Slot::Present(table))).collect()
    }

    pub fn live(&self, schema: &Schema, draft: &Draft) -> Live {
        let mut live = Live::default();
        for table in self.names.iter().filter_map(|name| schema.table(name)) {
            live.keep(Slot::Present(table));
            let columns = self.fields.iter().filter_map(|field| schema.tables[table].column(field));
            columns.for_each(|column| live.keep(Slot::Value((table, column))));
        }
        let called = draft.transactions.iter().filter(|transaction| self.calls.contains(&transaction.name));
        live.temps.extend(called.flat_map(|transaction| &transaction.inputs));
        live
    }
}

/// The rows of a table are those of one state, and the first state may have none.
pub fn refuse_empty_quantifier(term: &Term, schema: &Schema) -> Fallible<()> {
    match &term.kind {
        TermKind::Quantified(binder, _)
            if let Domain::Named(name) = &binder.domain
                && schema.table(&name.text).is_some_and(|table| schema.tables[table].rows.is_empty())
                && term.is_temporal() =>
        {
            let (table, row) = (&name.text, binder.variables.first().map_or("r", |row| &row.text));
            let help = format!(
                "put it under `[]`, as in `[] forall {row}: {table}: ...`, or quantify over the domain of its key"
            );
            Err(Diagnostic::error(
                "type",
                format!("this speaks of the rows of `{table}` at the start, when it is empty"),
            )
            .at(name.span)
            .help(help))
        }
        TermKind::Quantified(..)
        | TermKind::Junction(..)
        | TermKind::Prefix(Prefix::Not, _)
        | TermKind::Infix(Infix::Implies | Infix::Iff, _) => {
            term.kind.children().iter().try_for_each(|child| refuse_empty_quantifier(child, schema))
        }
        _ => Ok(()),
    }
}
