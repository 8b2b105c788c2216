//! INSERT, UPDATE and DELETE, as the database runs them.

use super::reference::Obligation;
use super::term::RowScope;
use crate::frontend::enterprise::draft::{Act, BLANK, IN_DOMAIN, Role, Slot, negate};
use crate::frontend::enterprise::extract::value::Value;
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::sql::{ColumnId, Timing};
use crate::ir::Expr;
use crate::source::{Fallible, Span};
use itertools::Itertools;

/// A new value for a column, and the statement that set it.
pub type Assignment<'a> = (usize, Value<'a>, Span);

impl<'a> Machine<'a, '_> {
    fn write(&mut self, slot: Slot, key: &[Expr], value: Expr, blank: Expr) {
        let slot = self.draft.slot(slot);
        self.named.retain(|known, _| !matches!(known, Expr::Read(read, _) if *read == slot));
        self.emit(self.path.clone(), Act::Write { slot, key: key.to_vec(), value, blank });
    }

    fn write_column(&mut self, id: ColumnId, key: &[Expr], value: &Value<'a>) {
        if self.schema.tables[id.0].key.contains(&id.1) {
            return;
        }
        let null = self.residual(&value.null);
        if !self.schema.column(id).not_null {
            self.write(Slot::Null(id), key, null.clone(), Expr::FALSE);
        }
        self.write(Slot::Value(id), key, value.expr(), null);
    }

    fn note_statement(&mut self, verb: &str, table: usize, row: &[Value<'a>], columns: &[usize]) {
        let shown = self.schema.tables[table].key.iter().chain(columns).copied().unique().collect_vec();
        self.note(
            Role::Result,
            format!("{verb} {}", self.schema.tables[table].name),
            self.labelled_row(table, row, &shown),
        );
    }

    fn compute_columns(&mut self, table: usize, row: &mut [Value<'a>]) -> Fallible<()> {
        for (at, column) in self.schema.tables[table].columns.iter().enumerate() {
            if let Some(term) = &column.computed {
                let value = self.term(term, &RowScope::plain(table, row))?;
                row[at] = self.column_value(&value, (table, at))?;
            }
        }
        Ok(())
    }

    pub fn default_of(&mut self, id: ColumnId) -> Fallible<Value<'a>> {
        let Some(term) = &self.schema.column(id).default else { return Ok(Value::NULL) };
        let value = self.term(term, &RowScope::plain(id.0, &[]))?;
        self.column_value(&value, id)
    }

    /// The lowest value of a key column that no row has.
    pub fn fresh_key(&mut self, id: ColumnId) -> Fallible<Value<'a>> {
        let (table, schema) = (id.0, self.schema);
        let Some(part) = schema.tables[table].key.iter().position(|&part| part == id.1) else {
            return Ok(self.opaque(schema.column(id).span, &format!("the generated value of {}", schema.qualified(id))));
        };
        let keys = self.keys(table)?;
        let mut free = Vec::new();
        for candidate in keys.iter().map(|key| &key[part]).unique() {
            let mut uses =
                keys.iter().filter(|key| key[part] == *candidate).map(|key| self.present(table, key)).collect_vec();
            uses.push(self.was_removed(table, std::slice::from_ref(candidate)));
            // A generator never repeats itself, so an id that an unguarded reference still holds is not free.
            for (rule, ..) in
                schema.foreign_keys().filter(|(_, rule, to)| to.table == table && rule.timing == Timing::Stated)
            {
                uses.push(self.is_referred_to(rule, &[Value::int(candidate.clone())])?);
            }
            let exists = self.name_as("exists", true, Expr::Call(IN_DOMAIN, [candidate.clone()].into()));
            free.push((self.compact(exists.and(negate(&Expr::any(uses)))), Value::int(candidate.clone())));
        }
        let exhausted = negate(&self.any_of(&free));
        self.emit(self.path_where(&exhausted), Act::Exhausted(table));
        self.draft.ordered.insert((table, "its keys are generated"));
        let fresh = self.first_of(free);
        self.session.generated.push(fresh.expr());
        Ok(fresh)
    }

    /// Inserts a row, in which columns without a value take their default. Gives its key.
    pub fn insert(&mut self, table: usize, values: Vec<Option<Value<'a>>>) -> Fallible<Vec<Expr>> {
        let definition = &self.schema.tables[table];
        let mut row = Vec::new();
        for (at, (value, column)) in values.into_iter().zip(&definition.columns).enumerate() {
            row.push(match value {
                _ if column.generated => {
                    let value = value.unwrap_or(Value::NULL);
                    let unset = value.null.clone().or(Expr::Bool(value.expr() == Expr::Int(0)));
                    let given = Value { null: Expr::FALSE, ..value };
                    self.either(
                        &unset,
                        |this, unset| if unset { this.fresh_key((table, at)) } else { Ok(given.clone()) },
                    )?
                }
                Some(value) => value,
                None => self.default_of((table, at))?,
            });
        }
        self.compute_columns(table, &mut row)?;
        let key = definition.key.iter().map(|&column| row[column].expr()).collect_vec();
        let all = (0..row.len()).collect_vec();
        self.note_statement("INSERT", table, &row, &all);
        self.enforce(table, &key, &row, None)?;
        self.write(Slot::Present(table), &key, Expr::TRUE, Expr::FALSE);
        all.into_iter().for_each(|column| self.write_column((table, column), &key, &row[column]));
        Ok(key)
    }

    /// Updates a row that exists.
    pub fn update(&mut self, table: usize, key: &[Expr], assignments: Vec<Assignment<'a>>) -> Fallible<()> {
        let old = self.row(table, key);
        let mut row = old.clone();
        assignments.iter().for_each(|(column, value, _)| row[*column] = value.clone());
        self.compute_columns(table, &mut row)?;
        let differs = |at: &usize| {
            row[*at].expr() != old[*at].expr() || self.residual(&row[*at].null) != self.residual(&old[*at].null)
        };
        let changed = (0..row.len()).filter(differs).collect_vec();
        if changed.is_empty() {
            return Ok(());
        }
        if changed.iter().any(|column| self.schema.tables[table].key.contains(column)) {
            return Err(unsupported(self.site, "changing the key of a row"));
        }
        let site_of = |column| assignments.iter().rev().find(|it| it.0 == column).map_or(self.site, |it| it.2);
        let sites = changed.iter().map(|&column| (column, site_of(column))).collect_vec();
        self.note_statement("UPDATE", table, &row, &changed);
        self.enforce(table, key, &row, Some(&sites))?;
        changed.iter().for_each(|&column| self.write_column((table, column), key, &row[column]));
        let mut obligations = Vec::new();
        for (id, rule, reference) in self.references_to(table) {
            if reference.columns.iter().any(|column| changed.contains(column)) {
                let [before, after] =
                    [&old, &row].map(|row| reference.columns.iter().map(|&at| row[at].clone()).collect_vec());
                let moved = negate(&self.match_all(&before, &after));
                self.when(&moved, |this| {
                    this.react((id, rule), reference.on_update, &before, Some(&after), &mut obligations)
                })?;
            }
        }
        self.discharge(obligations)
    }

    /// Deletes the rows whose conditions hold, in one statement.
    pub fn delete(&mut self, table: usize, rows: Vec<(Expr, Vec<Expr>)>) -> Fallible<()> {
        let mut obligations = Vec::new();
        for (doomed, key) in rows {
            self.when(&doomed, |this| this.delete_row(table, &key, &mut obligations))?;
        }
        self.discharge(obligations)
    }

    pub fn delete_row(&mut self, table: usize, key: &[Expr], obligations: &mut Vec<Obligation<'a>>) -> Fallible<()> {
        let row = self.row(table, key);
        self.note_statement("DELETE", table, &row, &[]);
        self.write(Slot::Present(table), key, Expr::FALSE, Expr::FALSE);
        let emptied = |at: &usize| !self.schema.tables[table].key.contains(at);
        for id in (0..row.len()).filter(emptied).map(|column| (table, column)).collect_vec() {
            if !self.schema.column(id).not_null {
                self.write(Slot::Null(id), key, Expr::FALSE, Expr::FALSE);
            }
            self.write(Slot::Value(id), key, BLANK, Expr::TRUE);
        }
        self.cascading.push(table);
        for (id, rule, reference) in self.references_to(table) {
            let values = reference.columns.iter().map(|&column| row[column].clone()).collect_vec();
            self.react((id, rule), reference.on_delete, &values, None, obligations)?;
        }
        self.cascading.pop();
        Ok(())
    }
}
