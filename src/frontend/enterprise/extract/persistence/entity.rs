//! From rows to entities and back.

use itertools::Itertools;

use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::value::{Data, Kind, Target, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::{ClassId, Type};
use crate::frontend::enterprise::mapping::{Entity, Mapping, Property};
use crate::frontend::enterprise::sql::Sort;
use crate::ir::{Expr, Op};
use crate::source::{Diagnostic, Fallible};

impl<'a> Machine<'a, '_> {
    pub fn entity(&self, class: ClassId) -> Fallible<&'a Entity<'a>> {
        let name = self.program[class].name;
        self.app.entities.get(&class).ok_or_else(|| {
            Diagnostic::error("unmapped", format!("`{name}` is not stored in one table of the schema"))
                .at(self.site)
                .help(format!("name its table under [enterprise.tables]: `{name} = \"...\"`"))
        })
    }

    pub fn entity_of(&self, target: &Target) -> Fallible<&'a Entity<'a>> {
        self.entity(self.class_of(target).ok_or_else(|| unsupported(self.site, "storing this value"))?)
    }

    /// The classes that a row of an entity may have, each with whether it has it.
    fn subclasses(&mut self, entity: &'a Entity<'a>, key: &[Expr]) -> Vec<(Expr, &'a Entity<'a>)> {
        let classes =
            self.program.concrete(entity.class).filter_map(|class| self.app.entities.get(&class)).collect_vec();
        let marked = classes.into_iter().filter_map(|it| Some((it, it.discriminator.as_ref()?)));
        let tested = marked
            .map(|(it, (column, value))| (self.column((it.table, *column), key).expr().equals(self.text(value)), it));
        Some(tested.collect_vec()).filter(|tested| !tested.is_empty()).unwrap_or_else(|| vec![(Expr::TRUE, entity)])
    }

    /// Whether the row exists and, if a subclass is asked for, belongs to it.
    pub fn is_instance_row(&mut self, entity: Option<&'a Entity<'a>>, table: usize, key: &[Expr]) -> Expr {
        let is_subclass = |entity: &&Entity| {
            self.program.superclass(entity.class).is_some_and(|it| self.app.entities.contains_key(&it))
        };
        let fits =
            entity.filter(is_subclass).map(|entity| Expr::any(self.subclasses(entity, key).into_iter().map(|it| it.0)));
        self.present(table, key).and(fits.unwrap_or(Expr::TRUE))
    }

    /// The entity for a row that exists.
    pub fn materialise(&mut self, entity: &'a Entity<'a>, key: &[Expr]) -> Fallible<Value<'a>> {
        let mut alternatives = Vec::new();
        for (fits, entity) in self.subclasses(entity, key) {
            if entity.managed {
                alternatives.push((fits, Value::of(Target::Row(entity.class, key.to_vec()))));
                continue;
            }
            let object = self.allocate(entity.class);
            for (at, property) in entity.properties.iter().enumerate() {
                let value = match property.mapping {
                    Mapping::Column(_) => self.stored(entity, property, key)?,
                    _ => self.unmapped(entity, property, "has no column"),
                };
                self.objects[object].fields[at].1 = self.new_cell(Some(value));
            }
            alternatives.push((fits, Value::of(Target::Object(object))));
        }
        Ok(self.first_of(alternatives))
    }

    fn unmapped(&mut self, entity: &Entity, property: &Property, why: &str) -> Value<'a> {
        let field = property.field;
        let subject = format!("`{}.{}`, which {why},", self.program[entity.class].name, field.name);
        if self.scalar_kind(field.ty.name, field.owner).is_none() {
            return Value::of(Target::Unmodelled(subject.into()));
        }
        let [null, value] = [(); 2].map(|()| self.opaque(field.node.span(), field.name));
        value.or_null(null.truth())
    }

    /// A column's value as a field or a result of this type.
    pub fn as_declared(&mut self, value: Value<'a>, ty: &Type, within: ClassId) -> Value<'a> {
        let data = match (self.scalar_kind(ty.name, within), value.kind()) {
            (Some(Kind::Bool), Some(_)) => Data::Scalar(Kind::Bool, value.truth()),
            (Some(kind), Some(Kind::Bool)) => {
                Data::Scalar(kind, self.choose(&value.truth(), Expr::Int(1), Expr::Int(0)))
            }
            (Some(Kind::Enum(class)), Some(Kind::Int)) => {
                let constants = self.constants_of(class).into_iter().zip(0..);
                let named = constants.map(|(name, at)| {
                    (value.expr().with(Op::Eq, at), Value::scalar(Kind::Enum(class), self.text(name)))
                });
                let named = named.collect();
                self.first_of(named).data
            }
            (Some(kind), Some(_)) => Data::Scalar(kind, value.expr()),
            _ => value.data.clone(),
        };
        Value { null: value.null, data }
    }

    /// A field of an entity as the database has it.
    pub fn stored(&mut self, entity: &'a Entity<'a>, property: &'a Property<'a>, key: &[Expr]) -> Fallible<Value<'a>> {
        let field = property.field;
        match &property.mapping {
            Mapping::Column(column) => {
                let value = self.column((entity.table, *column), key);
                let value = self.as_declared(value, &field.ty, field.owner);
                if !field.ty.is_primitive() || value.null == Expr::FALSE {
                    return Ok(value);
                }
                // JDBC reads a null into a primitive as zero.
                let zero = self.as_declared(Value::int(Expr::Int(0)), &field.ty, field.owner);
                Ok(self.merge(&value.null.clone(), zero, Value { null: Expr::FALSE, ..value }))
            }
            Mapping::Reference(class, columns) => {
                let values = columns.iter().map(|&column| self.column((entity.table, column), key)).collect_vec();
                let parent = self.materialise(self.entity(*class)?, &values.iter().map(Value::expr).collect_vec())?;
                Ok(parent.or_null(Expr::any(values.into_iter().map(|value| value.null))))
            }
            Mapping::Children(class, columns) => self.children(entity, property, (self.entity(*class)?, columns), key),
            Mapping::Unmapped(why) => Ok(self.unmapped(entity, property, why)),
        }
    }

    fn children(
        &mut self,
        parent: &Entity,
        property: &Property<'a>,
        (child, columns): (&'a Entity<'a>, &[usize]),
        key: &[Expr],
    ) -> Fallible<Value<'a>> {
        let mut items = Vec::new();
        for (belongs, row) in
            self.referring(child.table, columns, &key.iter().cloned().map(Value::int).collect_vec())?
        {
            let stays = belongs.and(negate(&self.is_being_removed(child.table, &row)));
            items.push((self.compact(stays), self.materialise(child, &row)?));
        }
        let owner = (parent.class, key.to_vec(), property.field.name);
        items.extend(self.adopted(&owner));
        if !property.field.ty.is_collection() {
            return Ok(self.first_or_null(items));
        }
        let list = self.new_list(items, vec![child.table]);
        self.lists.last_mut().into_iter().for_each(|list| list.owner = Some(owner.clone()));
        Ok(list)
    }

    /// The values that a field gives to its columns.
    pub fn column_values(
        &mut self,
        table: usize,
        property: &Property,
        value: &Value<'a>,
    ) -> Fallible<Vec<(usize, Value<'a>)>> {
        Ok(match &property.mapping {
            Mapping::Column(column) => vec![(*column, self.column_value(value, (table, *column))?)],
            Mapping::Reference(_, columns) => {
                let key = self.key_of(value)?.into_iter().chain(std::iter::repeat(Value::NULL));
                columns.iter().copied().zip(key).collect()
            }
            _ => Vec::new(),
        })
    }

    /// What an entity gives to each column of its table, or only to those of its key.
    pub fn columns_of(&mut self, target: &Target<'a>, only_key: bool) -> Fallible<Vec<Option<Value<'a>>>> {
        let entity = self.entity_of(target)?;
        let table = &self.schema.tables[entity.table];
        let mut values = vec![None; table.columns.len()];
        for property in &entity.properties {
            let (name, annotations) = (property.field.name, &property.annotations);
            let wanted = match &property.mapping {
                Mapping::Column(column) => !only_key || table.key.contains(column),
                Mapping::Reference(_, columns) => !only_key || columns.iter().any(|column| table.key.contains(column)),
                Mapping::Unmapped(why) if !only_key && !annotations.has_any(&["Transient"]) => {
                    let text = format!("`{}.{name}` {why}, so it is not saved", self.program[entity.class].name);
                    self.draft.abstractions.insert((property.field.node.span(), text));
                    false
                }
                _ => false,
            };
            if !wanted || ["Column", "JoinColumn"].iter().any(|it| annotations.words(it, "insertable") == ["false"]) {
                continue;
            }
            let value = match annotations.has_any(&[
                "Version",
                "CreationTimestamp",
                "UpdateTimestamp",
                "CreatedDate",
                "LastModifiedDate",
            ]) {
                true => self.opaque(property.field.node.span(), name),
                false => self.field(&Value::of(target.clone()), name, "the entity")?,
            };
            for (column, value) in self.column_values(entity.table, property, &value)? {
                values[column] = Some(value);
            }
        }
        if let Some((column, value)) = &entity.discriminator {
            values[*column] = Some(match value.parse().ok().filter(|_| table.columns[*column].sort == Sort::Whole) {
                Some(_) => return Err(unsupported(self.site, "a numeric discriminator")),
                None::<i64> => Value::scalar(Kind::Text, self.text(value)),
            });
        }
        Ok(values)
    }

    /// Inserts an object, and gives it the key that the database generates.
    pub fn insert_object(
        &mut self,
        target: &Target<'a>,
        given: Vec<(usize, Value<'a>)>,
        skip_nulls: bool,
    ) -> Fallible<Vec<Expr>> {
        let entity = self.entity_of(target)?;
        let mut values = self.columns_of(target, false)?;
        given.into_iter().for_each(|(column, value)| values[column] = Some(value));
        values.iter_mut().for_each(|value| drop(value.take_if(|value| skip_nulls && value.null == Expr::TRUE)));
        let ids = entity.properties.iter().filter_map(|property| match property.mapping {
            Mapping::Column(column) => {
                Some((property, column, self.schema.tables[entity.table].key.iter().position(|&it| it == column)?))
            }
            _ => None,
        });
        let ids = ids.collect_vec();
        for (_, column, _) in ids.iter().filter(|(property, ..)| property.annotations.has_any(&["GeneratedValue"])) {
            values[*column] = Some(self.fresh_key((entity.table, *column))?);
        }
        let key = self.insert(entity.table, values)?;
        for (property, column, at) in ids {
            if self.schema.column((entity.table, column)).generated || property.annotations.has_any(&["GeneratedValue"])
            {
                let id = self.as_declared(Value::int(key[at].clone()), &property.field.ty, property.field.owner);
                self.set_field(&Value::of(target.clone()), property.field.name, &id, "the entity")?;
            }
        }
        Ok(key)
    }

    /// Writes a plain object over its row, which exists.
    pub fn update_object(&mut self, target: &Target<'a>, key: &[Expr], skip_nulls: bool) -> Fallible<()> {
        let table = self.entity_of(target)?.table;
        let mut assignments = Vec::new();
        for (column, value) in self.columns_of(target, false)?.into_iter().enumerate() {
            let Some(mut value) = value.filter(|_| !self.schema.tables[table].key.contains(&column)) else { continue };
            if skip_nulls {
                let kept = self.column((table, column), key);
                value = self.merge(&value.null.clone(), kept, Value { null: Expr::FALSE, ..value });
            }
            assignments.push((column, value, self.site));
        }
        self.update(table, key, assignments)
    }
}
