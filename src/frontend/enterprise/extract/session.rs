//! JPA's persistence context: changes to managed entities wait here until the next query or the commit.

use itertools::Itertools;

use super::call::Call;
use super::value::{Items, Target, Value};
use super::{Machine, unsupported};
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::java::ClassId;
use crate::frontend::enterprise::mapping::{Entity, Mapping, Property};
use crate::ir::Expr;
use crate::source::{Fallible, Span};

/// A managed entity and one of its collections.
type Owner<'a> = (ClassId, Vec<Expr>, &'a str);

#[derive(Default)]
pub struct Session<'a> {
    changes: Vec<Change<'a>>,
    removals: Vec<Removal<'a>>,
    /// The last values of entities whose rows are gone, which their getters still give.
    remains: Vec<Change<'a>>,
    /// Entities that were added to a collection of a managed one.
    adoptions: Vec<(Expr, Owner<'a>, Value<'a>, Span)>,
    /// Objects that were persisted.
    persisted: Vec<usize>,
    /// Keys that are known to be unused.
    pub generated: Vec<Expr>,
}

#[derive(Clone)]
struct Change<'a> {
    when: Expr,
    table: usize,
    key: Vec<Expr>,
    property: &'a Property<'a>,
    value: Value<'a>,
    site: Span,
}

#[derive(Clone)]
struct Removal<'a> {
    when: Expr,
    entity: &'a Entity<'a>,
    key: Vec<Expr>,
    site: Span,
}

impl<'a> Machine<'a, '_> {
    fn property(&self, class: ClassId, name: &str) -> Fallible<(&'a Entity<'a>, &'a Property<'a>)> {
        let entity = self.entity(class)?;
        Ok((entity, entity.property(name).ok_or_else(|| unsupported(self.site, format_args!("the field `{name}`")))?))
    }

    pub fn row_field(&mut self, class: ClassId, key: &[Expr], name: &str) -> Fallible<Value<'a>> {
        let (entity, property) = self.property(class, name)?;
        let stored = self.stored(entity, property, key)?;
        let changes =
            self.session.remains.iter().chain(&self.session.changes).filter(|it| it.property.field.name == name);
        Ok(changes.cloned().collect_vec().into_iter().fold(stored, |earlier, change| {
            let applies =
                self.residual(&change.when.and(self.same_row((entity.table, key), (change.table, &change.key))));
            self.merge(&applies, change.value, earlier)
        }))
    }

    pub fn set_row_field(&mut self, class: ClassId, key: &[Expr], name: &str, value: &Value<'a>) -> Fallible<()> {
        let (entity, property) = self.property(class, name)?;
        match &property.mapping {
            Mapping::Children(..) if !property.field.ty.is_collection() => {
                self.adopt((class, key.to_vec(), property.field.name), value)?
            }
            Mapping::Children(..) => {
                return Err(unsupported(self.site, format_args!("replacing the collection `{name}`")));
            }
            Mapping::Unmapped(why) if !property.annotations.has_any(&["Transient"]) => {
                return Err(unsupported(self.site, format_args!("setting `{name}`, which {why},")));
            }
            _ => {
                let (when, table, key, value) = (self.path.clone(), entity.table, key.to_vec(), value.clone());
                self.session.changes.push(Change { when, table, key, property, value, site: self.site });
            }
        }
        self.changes += 1;
        Ok(())
    }

    pub fn is_being_removed(&self, table: usize, key: &[Expr]) -> Expr {
        Expr::any(
            self.session
                .removals
                .iter()
                .map(|it| it.when.clone().and(self.same_row((table, key), (it.entity.table, &it.key)))),
        )
    }

    pub fn was_removed(&self, table: usize, key: &[Expr]) -> Expr {
        Expr::any(
            self.session
                .remains
                .iter()
                .map(|it| it.when.clone().and(self.same_row((table, key), (it.table, &it.key))))
                .unique(),
        )
    }

    pub fn adopt(&mut self, owner: Owner<'a>, child: &Value<'a>) -> Fallible<()> {
        let property = self.property(owner.0, owner.2)?.1;
        if !property.is_inverse() && child.targets().iter().any(|(_, target)| matches!(target, Target::Row(..))) {
            return Err(unsupported(self.site, format_args!("moving a saved entity into `{}`", owner.2)));
        }
        self.session.adoptions.push((self.path.clone(), owner, child.clone(), self.site));
        Ok(())
    }

    pub fn disown(&mut self, owner: Owner<'a>, child: &Value<'a>) -> Fallible<()> {
        for at in 0..self.session.adoptions.len() {
            let (when, _, adopted, _) = self.session.adoptions[at].clone();
            let undone = self.path.clone().and(self.same(&adopted, child)?);
            self.session.adoptions[at].0 = self.compact(when.and(negate(&undone)));
        }
        match self.property(owner.0, owner.2)?.1 {
            property if property.removes_orphans() => self.remove(child),
            property if property.is_inverse() => Ok(()),
            _ => Err(unsupported(
                self.site,
                format_args!("taking an entity out of `{}` without `orphanRemoval`", owner.2),
            )),
        }
    }

    /// What was added to a collection and has no row yet.
    pub fn adopted(&mut self, (class, key, name): &Owner<'a>) -> Items<'a> {
        let mut items = Vec::new();
        for (when, owner, child, _) in
            self.session.adoptions.clone().into_iter().filter(|it| it.1.0 == *class && it.1.2 == *name)
        {
            let unsaved =
                child.targets().iter().map(|(guard, target)| guard.clone().and(self.row_of(target).null)).collect_vec();
            let here =
                Expr::all([when, self.same_row((0, key), (0, &owner.1)), negate(&child.null), Expr::any(unsaved)]);
            items.push((self.compact(here), child));
        }
        items
    }

    /// The managed entity that a target is, or null.
    fn row_of(&mut self, target: &Target<'a>) -> Value<'a> {
        match target {
            Target::Object(object) => self.load(self.objects[*object].row),
            _ => Value::of(target.clone()),
        }
    }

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

    fn persist_child(&mut self, property: &Property, parent_key: &[Value<'a>], child: &Value<'a>) -> Fallible<()> {
        let given = match &property.mapping {
            Mapping::Children(_, columns) if !property.is_inverse() => {
                columns.iter().copied().zip(parent_key.to_vec()).collect()
            }
            _ => Vec::new(),
        };
        self.unless_null(child, |this| this.persist(child, &given))
    }

    fn persist_children(&mut self, object: usize) -> Fallible<()> {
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
