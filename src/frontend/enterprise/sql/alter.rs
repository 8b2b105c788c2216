//! `ALTER TABLE`, by which dumps add their keys and migrations change their tables.

use super::SchemaReader;
use super::definition::{Definition, Demand, set_default};
use super::token::Cursor;
use crate::source::{Diagnostic, Fallible};

/// Words that start a clause of `ALTER TABLE`.
const CLAUSES: &[&str] = &["ADD", "DROP", "ALTER", "MODIFY", "CHANGE", "RENAME"];

impl SchemaReader {
    pub(super) fn alter(&mut self, mut rest: Cursor) -> Fallible<()> {
        let optional = rest.eat("IF EXISTS");
        rest.eat("ONLY");
        let (span, name) = (rest.span(), rest.name()?);
        if rest.eat("ATTACH PARTITION") {
            self.tables.shift_remove(&rest.name()?.to_lowercase());
            return Ok(());
        }
        rest.eat_any(&["WITH CHECK", "WITH NOCHECK"]);
        let Some((at, _, mut table)) = self.tables.shift_remove_full(&name.to_lowercase()) else {
            // Dumps drop constraints before they create anything, and alter views, sequences and partitions as tables.
            let adds = rest.at_any(&["ADD"]) && !optional && !self.created.contains(&name.to_lowercase());
            let unknown =
                || Diagnostic::unknown("table", &name, self.tables.values().map(|table| &table.name)).at(span);
            return if adds { Err(unknown()) } else { Ok(()) };
        };
        let mut verb = "";
        let altered = rest.items().try_for_each(|mut clause| {
            verb =
                CLAUSES.iter().copied().find(|word| clause.eat(word)).unwrap_or(if verb == "ADD" { verb } else { "" });
            // Oracle puts several columns or constraints in parentheses.
            clause.group().unwrap_or(clause).items().try_for_each(|item| self.clause(&mut table, verb, item))
        });
        self.tables.shift_insert(at, table.name.to_lowercase(), table);
        altered
    }

    fn clause(&mut self, table: &mut Definition, verb: &str, mut item: Cursor) -> Fallible<()> {
        let span = item.whole();
        let of_column = item.eat("COLUMN");
        item.eat_any(&["IF EXISTS", "IF NOT EXISTS"]);
        match verb {
            "ADD" if let Some(unknown) = table.element(item, &self.types)? => self.skipped(unknown, "this constraint"),
            "DROP" if item.eat("PRIMARY KEY") => {
                table.constraints.retain(|it| !matches!(it.demand, Demand::PrimaryKey))
            }
            "DROP" if !of_column && item.eat_any(&["CONSTRAINT", "FOREIGN KEY", "CHECK", "INDEX", "KEY"]) => {
                item.eat("IF EXISTS");
                let name = item.name()?;
                let owner = table.name.clone();
                table.constraints.retain(|constraint| !constraint.title(&owner).eq_ignore_ascii_case(&name));
            }
            "DROP" => {
                let name = item.name()?;
                table.columns.retain(|column| !column.name.eq_ignore_ascii_case(&name));
                table.constraints.retain(|it| !it.mentioned().iter().any(|column| column.eq_ignore_ascii_case(&name)));
            }
            "RENAME" if !of_column && item.eat_any(&["TO", "AS"]) => {
                let old = std::mem::replace(&mut table.name, item.name()?);
                let new = table.name.clone();
                self.each_reference(table, &old, |target, _| target.clone_from(&new));
            }
            "RENAME" | "CHANGE" if of_column || !item.at_any(&["CONSTRAINT", "INDEX", "KEY"]) => {
                let old = item.name()?;
                item.eat("TO");
                let new = item.name()?;
                table.column(&old).into_iter().for_each(|column| column.name.clone_from(&new));
                table.constraints.iter_mut().for_each(|constraint| constraint.rename_column(&old, &new));
                self.each_reference(table, &table.name.clone(), |_, columns| {
                    columns
                        .iter_mut()
                        .filter(|name| name.eq_ignore_ascii_case(&old))
                        .for_each(|name| name.clone_from(&new));
                });
                if verb == "CHANGE" {
                    table.define_column(new, span, item, &self.types)?;
                }
            }
            "ALTER" | "MODIFY" => alter_column(table, item)?,
            _ => {}
        }
        Ok(())
    }

    /// Visits the target of every foreign key that refers to `name`, also in a table that is being altered.
    fn each_reference(
        &mut self,
        own: &mut Definition,
        name: &str,
        mut visit: impl FnMut(&mut String, &mut Vec<String>),
    ) {
        for constraint in self.tables.values_mut().chain([own]).flat_map(|table| &mut table.constraints) {
            if let Demand::Foreign { table, columns, .. } = &mut constraint.demand
                && table.eq_ignore_ascii_case(name)
            {
                visit(table, columns);
            }
        }
    }
}

fn alter_column(table: &mut Definition, mut item: Cursor) -> Fallible<()> {
    let name = item.name()?;
    let Some(mut column) = table.column(&name).cloned() else { return Ok(()) };
    if item.eat("SET DEFAULT") {
        set_default(&mut column, item.rest);
    } else if item.eat("DROP DEFAULT") {
        column.default = None;
    } else if item.eat("DROP NOT NULL") {
        column.not_null = false;
    } else {
        column.not_null &= !item.has("NULL");
        table.options(&mut column, item)?;
    }
    table.column(&name).into_iter().for_each(|known| *known = column.clone());
    Ok(())
}
