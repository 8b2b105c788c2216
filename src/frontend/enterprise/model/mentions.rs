//! What the user's properties need of the model, which must be known before it is built.

use super::slice::Live;
use crate::frontend::enterprise::draft::{Draft, Slot};
use crate::frontend::enterprise::sql::Schema;
use crate::property::{Declaration, Domain, Infix, Prefix, Term, TermKind};
use crate::source::{Diagnostic, Fallible};
use rustc_hash::FxHashSet;

/// The words of the user's properties. What they name must not be dropped from the model.
#[derive(Default)]
pub struct Mentions {
    pub names: FxHashSet<String>,
    fields: FxHashSet<String>,
    /// Transactions whose arguments are looked at.
    calls: FxHashSet<String>,
}

impl Mentions {
    pub fn of(declarations: &[Declaration]) -> Self {
        let mut mentions = Self::default();
        for declaration in declarations {
            match declaration {
                Declaration::Fair(_, names) => mentions.names.extend(names.iter().map(|name| name.text.clone())),
                Declaration::Property(_, _, body) => body.visit(&mut |term| match &term.kind {
                    TermKind::Name(name) => drop(mentions.names.insert(name.text.clone())),
                    TermKind::Call(name, _) => {
                        mentions.names.insert(name.text.clone());
                        mentions.calls.insert(name.text.clone());
                    }
                    TermKind::Field(_, name) => drop(mentions.fields.insert(name.text.clone())),
                    TermKind::Quantified(binder, _) if let Domain::Named(name) = &binder.domain => {
                        mentions.names.insert(name.text.clone());
                    }
                    _ => {}
                }),
            }
        }
        mentions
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

/// The rows of a table are those of one state, and the first state has none.
pub fn refuse_empty_quantifier(term: &Term, schema: &Schema) -> Fallible<()> {
    match &term.kind {
        TermKind::Quantified(binder, _)
            if let Domain::Named(name) = &binder.domain
                && schema.table(&name.text).is_some()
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
