//! The keys of entities, and finding a row by one.

use crate::frontend::enterprise::draft::{BLANK, negate};
use crate::frontend::enterprise::extract::value::{Target, Value, same_key};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::mapping::Entity;
use crate::ir::Expr;
use crate::source::Fallible;
use itertools::Itertools;

impl<'a> Machine<'a, '_> {
    /// The key of an entity, column by column. It is null for a null, and for an entity that has no id yet.
    pub fn key_of(&mut self, value: &Value<'a>) -> Fallible<Vec<Value<'a>>> {
        let mut alternatives: Vec<(Expr, Vec<Value>)> = Vec::new();
        for (guard, target) in value.targets() {
            let key = match target {
                Target::Row(_, key) => key.iter().cloned().map(Value::int).collect(),
                Target::Unmodelled(subject) => vec![self.opaque(self.site, subject)],
                _ => {
                    let columns = self.nested(|this| this.columns_of(target, true))?;
                    let key = self.schema.tables[self.entity_of(target)?.table].key.iter();
                    key.map(|&column| columns[column].clone().unwrap_or(Value::NULL)).collect()
                }
            };
            alternatives.push((guard.clone(), key));
        }
        if value.kind().is_some() {
            return Ok(vec![value.clone()]);
        }
        let width = alternatives.iter().map(|it| it.1.len()).min().unwrap_or(0);
        let part = |at: usize| alternatives.iter().map(|(guard, key)| (guard.clone(), key[at].clone())).collect();
        Ok((0..width).map(|at| self.first_of(part(at)).or_null(value.null.clone())).collect())
    }

    /// A key for a table from a method's arguments, and whether a part of it is null.
    pub fn key_from(&mut self, entity: &Entity, arguments: &[Value<'a>]) -> Fallible<(Vec<Expr>, Expr)> {
        let table = &self.schema.tables[entity.table];
        let class = arguments.first().and_then(|first| self.class_of(&first.targets().first()?.1));
        let mut parts = match (arguments, class) {
            ([only], Some(class)) if self.app.entities.contains_key(&class) => self.key_of(only)?,
            // An id class has a field for each column of the key.
            ([only], Some(class)) => {
                let column_of = |name: &str| entity.column(name).or_else(|| table.column(name));
                let fields = table.key.iter().filter_map(|&part| {
                    self.program.instance_fields(class).find(|it| column_of(it.name) == Some(part))
                });
                fields.collect_vec().into_iter().map(|field| self.field(only, field.name, "the id")).try_collect()?
            }
            _ => arguments.to_vec(),
        };
        if parts.len() != table.key.len() {
            return Err(unsupported(
                self.site,
                format_args!("this key of `{}` ({})", table.name, table.names(&table.key)),
            ));
        }
        for (part, &column) in parts.iter_mut().zip(&table.key) {
            *part = self.column_value(part, (entity.table, column))?;
        }
        Ok((parts.iter().map(Value::expr).collect(), Expr::any(parts.into_iter().map(|part| part.null))))
    }

    /// Whether the entity's row is there, and its key.
    pub fn lookup(&mut self, entity: &'a Entity<'a>, arguments: &[Value<'a>]) -> Fallible<(Expr, Vec<Expr>)> {
        let (key, null) = self.key_from(entity, arguments)?;
        if key.contains(&BLANK) {
            return Ok((Expr::FALSE, key));
        }
        let found = self.is_instance_row(Some(entity), entity.table, &key);
        Ok((Expr::all([negate(&null), found, negate(&self.is_being_removed(entity.table, &key))]), key))
    }

    pub fn same_row(&self, (table, key): (usize, &[Expr]), (other_table, other): (usize, &[Expr])) -> Expr {
        if table == other_table { same_key(key, other) } else { Expr::FALSE }
    }
}
