//! Sending the pending changes of a persistence context to the database.

use super::session::{Change, Removal};
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::value::{Target, Value};
use crate::frontend::enterprise::mapping::{Entity, Mapping};
use crate::ir::Expr;
use crate::source::{Fallible, Span};
use itertools::Itertools;

impl<'a> Machine<'a, '_> {
    /// Runs what is pending at a place of its own, where a condition holds.
    fn pending(&mut self, when: &Expr, site: Span, run: impl FnOnce(&mut Self) -> Fallible<()>) -> Fallible<()> {
        let outer = std::mem::replace(&mut self.site, site);
        self.when(when, run)?;
        self.site = outer;
        Ok(())
    }

    /// Sends inserts, updates and deletions to the database, in that order, as Hibernate does.
    pub fn flush(&mut self) -> Fallible<()> {
        for object in self.session.persisted.clone() {
            let managed = negate(&self.row_of(&Target::Object(object)).null).and(self.born(self.objects[object].row));
            self.when(&managed, |this| this.persist_children(object))?;
        }
        for (when, (class, key, name), child, site) in self.session.adoptions.clone() {
            let (property, key) = (self.property(class, name)?.1, key.into_iter().map(Value::int).collect_vec());
            self.pending(&when.and(Expr::Bool(property.cascades("PERSIST"))), site, |this| {
                this.persist_child(property, &key, &child)
            })?;
        }
        let changes = self.session.changes.clone();
        for (at, change) in changes.iter().enumerate() {
            let row = (change.table, &change.key[..]);
            let later = changes[at + 1..].iter().map(|it| {
                let also = it.when.conjuncts().iter().filter(|part| !change.when.conjuncts().contains(part));
                Expr::all(also.cloned()).and(self.same_row(row, (it.table, &it.key)))
            });
            let superseded = Expr::any(later).or(self.is_being_removed(change.table, &change.key));
            let is_last = change.when.clone().and(negate(&self.compact(superseded)));
            self.pending(&is_last, change.site, |this| this.write_changes(&changes[..=at], change))?;
        }
        for Removal { when, entity, key, site } in self.session.removals.clone() {
            self.pending(&when, site, |this| this.write_removal(entity, key))?;
        }
        let unflushed = negate(&self.compact(self.path.clone()));
        let pending = self
            .session
            .changes
            .iter_mut()
            .map(|it| &mut it.when)
            .chain(self.session.removals.iter_mut().map(|it| &mut it.when));
        for when in pending {
            let covered = self.path.conjuncts().iter().all(|part| when.conjuncts().contains(part));
            *when = if covered { Expr::FALSE } else { when.clone().and(unflushed.clone()) };
        }
        self.session.changes.retain(|change| change.when != Expr::FALSE);
        self.session.removals.retain(|removal| removal.when != Expr::FALSE);
        Ok(())
    }

    /// Updates the row of the last change with all the changes that were made to it.
    fn write_changes(&mut self, changes: &[Change<'a>], last: &Change<'a>) -> Fallible<()> {
        let (table, key) = (last.table, &last.key[..]);
        let mut row = self.row(table, key);
        let mut assignments = Vec::new();
        for change in changes {
            let applies =
                self.residual(&change.when.clone().and(self.same_row((table, key), (change.table, &change.key))));
            let frozen = ["Column", "JoinColumn"]
                .iter()
                .any(|it| change.property.annotations.words(it, "updatable") == ["false"]);
            let values = self.when(&applies.clone().and(Expr::Bool(!frozen)), |this| {
                if change.property.cascades("PERSIST") {
                    this.persist_child(change.property, &[], &change.value)?;
                }
                this.column_values(table, change.property, &change.value)
            })?;
            for (column, value) in values.unwrap_or_default() {
                row[column] = self.merge(&applies, value, row[column].clone());
                assignments.push((column, row[column].clone(), change.site));
            }
        }
        let exists = self.present(table, key);
        self.when(&exists, |this| this.update(table, key, assignments)).map(drop)
    }

    fn write_removal(&mut self, entity: &'a Entity<'a>, key: Vec<Expr>) -> Fallible<()> {
        let exists = self.present(entity.table, &key);
        for property in
            entity.properties.iter().filter(|it| matches!(it.mapping, Mapping::Column(_) | Mapping::Reference(..)))
        {
            let value = self.row_field(entity.class, &key, property.field.name)?;
            let (when, table, key) = (self.path.clone(), entity.table, key.clone());
            self.session.remains.push(Change { when, table, key, property, value, site: self.site });
        }
        self.delete(entity.table, vec![(exists, key)])
    }
}
