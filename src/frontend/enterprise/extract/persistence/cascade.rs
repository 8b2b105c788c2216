//! JPA's persist, merge and remove, which cascade along associations.

use super::session::Removal;
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::{Items, Target, Value};
use crate::frontend::enterprise::mapping::{Entity, Mapping, Property};
use crate::ir::Expr;
use crate::source::Fallible;
use itertools::Itertools;

impl<'a> Machine<'a, '_> {
    fn unless_null(&mut self, value: &Value<'a>, run: impl FnOnce(&mut Self) -> Fallible<()>) -> Fallible<()> {
        self.when(&negate(&value.null), |this| this.nested(run)).map(drop)
    }

    /// Makes new entities managed. `given` has the columns that the collection of a parent sets.
    pub fn persist(&mut self, value: &Value<'a>, given: &[(usize, Value<'a>)]) -> Fallible<()> {
        let persisted = self.each_target(value, "the entity", |this, target| {
            let &Target::Object(object) = target else { return Ok(Value::NULL) };
            let (entity, itself) = (this.entity_of(target)?, Value::of(target.clone()));
            let is_new = this.row_of(target).null;
            this.when(&is_new, |this| {
                this.callbacks(entity, &itself, "PrePersist")?;
                for property in entity
                    .properties
                    .iter()
                    .filter(|it| matches!(it.mapping, Mapping::Reference(..)) && it.cascades("PERSIST"))
                {
                    let parent = this.field(&itself, property.field.name, "the entity")?;
                    this.unless_null(&parent, |this| this.persist(&parent, &[]))?;
                }
                // A cascade through its parent may have come back to it.
                let is_new = this.row_of(target).null;
                this.when(&is_new, |this| {
                    let key = this.insert_object(target, given.to_vec(), false)?;
                    this.store(this.objects[object].row, Value::of(Target::Row(entity.class, key)));
                    this.session.persisted.push(object);
                    this.persist_children(object)
                })
            })?;
            Ok(Value::NULL)
        });
        persisted.map(drop)
    }

    fn callbacks(&mut self, entity: &Entity, this: &Value<'a>, event: &str) -> Fallible<()> {
        let methods = self.program.lineage(entity.class).rev().flat_map(|class| &class.methods);
        let mut methods = methods.filter(|method| method.node.annotations().has_any(&[event]));
        methods.try_for_each(|method| self.inline(method, this.clone(), &[]).map(drop))
    }

    /// The entities that an association of an entity holds.
    fn associated(&mut self, entity: &Value<'a>, property: &'a Property<'a>) -> Fallible<Items<'a>> {
        let value = self.field(entity, property.field.name, "the entity")?;
        let set = negate(&value.null);
        if !property.field.ty.is_collection() {
            return Ok(vec![(set, value)]);
        }
        let items =
            self.when(&set, |this| this.contents(&value, property.field.name))?.map_or_else(Vec::new, |it| it.0);
        Ok(items.into_iter().map(|(present, item)| (set.clone().and(present), item)).collect())
    }

    pub fn persist_child(&mut self, property: &Property, parent_key: &[Value<'a>], child: &Value<'a>) -> Fallible<()> {
        let given = match &property.mapping {
            Mapping::Children(_, columns) if !property.is_inverse() => {
                columns.iter().copied().zip(parent_key.to_vec()).collect()
            }
            _ => Vec::new(),
        };
        self.unless_null(child, |this| this.persist(child, &given))
    }

    pub fn persist_children(&mut self, object: usize) -> Fallible<()> {
        let (entity, itself) = (self.entity(self.objects[object].class)?, Value::of(Target::Object(object)));
        for property in
            entity.properties.iter().filter(|it| matches!(it.mapping, Mapping::Children(..)) && it.cascades("PERSIST"))
        {
            let key = self.key_of(&itself)?;
            for (present, child) in self.associated(&itself, property)? {
                self.when(&present, |this| this.persist_child(property, &key, &child))?;
            }
        }
        Ok(())
    }

    /// Spring Data's `save`: persists a new entity, merges a detached one, and gives the managed one.
    pub fn save(&mut self, value: &Value<'a>) -> Fallible<Value<'a>> {
        self.each_target(value, "the entity", |this, target| {
            let (entity, itself) = (this.entity_of(target)?, Value::of(target.clone()));
            let detached = this.row_of(target).null;
            let (found, key) = this.lookup(entity, std::slice::from_ref(&itself))?;
            let generated = entity.properties.iter().any(|it| it.annotations.has_any(&["GeneratedValue"]));
            let found = found.and(Expr::Bool(!generated || key != [Expr::Int(0)]));
            this.either(&detached.and(found), |this, merges| {
                if !merges {
                    return this.persist(&itself, &[]).map(|()| itself.clone());
                }
                for property in &entity.properties {
                    match &property.mapping {
                        Mapping::Column(_) | Mapping::Reference(..) => {
                            let value = this.field(&itself, property.field.name, "the entity")?;
                            this.set_row_field(entity.class, &key, property.field.name, &value)?;
                        }
                        Mapping::Children(..) if property.cascades("MERGE") => {
                            this.merge_children(&itself, property, &key)?
                        }
                        _ => {}
                    }
                }
                Ok(Value::of(Target::Row(entity.class, key.clone())))
            })
        })
    }

    fn merge_children(&mut self, detached: &Value<'a>, property: &'a Property<'a>, key: &[Expr]) -> Fallible<()> {
        let kept = self.associated(detached, property)?;
        if property.removes_orphans() {
            let class = self.entity_of(&detached.targets()[0].1)?.class;
            for (present, old) in self.associated(&Value::of(Target::Row(class, key.to_vec())), property)? {
                let mut orphan = vec![present];
                for (there, child) in &kept {
                    let (own, theirs) = (self.key_of(&old)?, self.key_of(child)?);
                    let same: Vec<Expr> = own.iter().zip(&theirs).map(|(a, b)| self.same(a, b)).try_collect()?;
                    orphan.push(negate(&there.clone().and(Expr::all(same))));
                }
                self.when(&Expr::all(orphan), |this| this.remove(&old))?;
            }
        }
        kept.iter()
            .try_for_each(|(present, child)| self.when(present, |this| this.nested(|this| this.save(child))).map(drop))
    }

    pub fn remove(&mut self, value: &Value<'a>) -> Fallible<()> {
        let removed = self.each_target(value, "the entity", |this, target| {
            let entity = this.entity_of(target)?;
            let (found, key) = this.lookup(entity, &[Value::of(target.clone())])?;
            this.when(&found, |this| this.remove_row(entity, key))?;
            Ok(Value::NULL)
        });
        removed.map(drop)
    }

    /// Children are removed before the entity, and a parent after it.
    fn remove_row(&mut self, entity: &'a Entity<'a>, key: Vec<Expr>) -> Fallible<()> {
        let itself = Value::of(Target::Row(entity.class, key.clone()));
        if self.cascading.iter().filter(|&&table| table == entity.table).count() >= self.keys(entity.table)?.len() {
            return Ok(());
        }
        self.cascading.push(entity.table);
        self.callbacks(entity, &itself, "PreRemove")?;
        let cascading = entity.properties.iter().filter(|property| property.cascades("REMOVE"));
        let (children, parents): (Vec<_>, Vec<_>) =
            cascading.partition(|it| matches!(it.mapping, Mapping::Children(..)));
        children.into_iter().try_for_each(|property| self.remove_associated(&itself, property))?;
        self.session.removals.push(Removal { when: self.path.clone(), entity, key, site: self.site });
        self.changes += 1;
        parents.into_iter().try_for_each(|property| self.remove_associated(&itself, property))?;
        self.cascading.pop();
        Ok(())
    }

    fn remove_associated(&mut self, entity: &Value<'a>, property: &'a Property<'a>) -> Fallible<()> {
        self.associated(entity, property)?
            .iter()
            .try_for_each(|(present, other)| self.when(present, |this| this.remove(other)).map(drop))
    }

    pub fn entity_manager(&mut self, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        self.draft.components.insert(format!("EntityManager.{}: derived from the schema", call.name));
        match (call.name, call.arguments) {
            ("find" | "getReference", [class, id, ..])
                if let [(_, Target::Class(_, Some(class)))] = class.targets() =>
            {
                let entity = self.entity(*class)?;
                let (found, key) = self.lookup(entity, std::slice::from_ref(id))?;
                let missing = if call.name == "find" { negate(&found) } else { Expr::FALSE };
                Ok(self.materialise(entity, &key)?.or_null(missing))
            }
            ("merge", [entity]) => self.save(entity),
            ("persist", [entity]) => self.persist(entity, &[]).map(|()| Value::NULL),
            ("remove", [entity]) => self.remove(entity).map(|()| Value::NULL),
            ("flush", []) => self.flush().map(|()| Value::NULL),
            ("lock", _) => Ok(Value::NULL),
            _ => Err(call.unsupported()),
        }
    }
}
