//! JPA's persistence context: changes to managed entities wait here until the next query or the commit.

use itertools::Itertools;

use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::value::{Items, Target, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::ClassId;
use crate::frontend::enterprise::mapping::{Entity, Mapping, Property};
use crate::ir::Expr;
use crate::source::{Fallible, Span};

/// A managed entity and one of its collections.
type Owner<'a> = (ClassId, Vec<Expr>, &'a str);

#[derive(Default)]
pub struct Session<'a> {
    pub(super) changes: Vec<Change<'a>>,
    pub(super) removals: Vec<Removal<'a>>,
    /// The last values of entities whose rows are gone, which their getters still give.
    pub(super) remains: Vec<Change<'a>>,
    /// Entities that were added to a collection of a managed one.
    pub(super) adoptions: Vec<(Expr, Owner<'a>, Value<'a>, Span)>,
    /// Objects that were persisted.
    pub(super) persisted: Vec<usize>,
    /// Keys that are known to be unused.
    pub generated: Vec<Expr>,
}

#[derive(Clone)]
pub struct Change<'a> {
    pub(super) when: Expr,
    pub(super) table: usize,
    pub(super) key: Vec<Expr>,
    pub(super) property: &'a Property<'a>,
    pub(super) value: Value<'a>,
    pub(super) site: Span,
}

#[derive(Clone)]
pub struct Removal<'a> {
    pub(super) when: Expr,
    pub(super) entity: &'a Entity<'a>,
    pub(super) key: Vec<Expr>,
    pub(super) site: Span,
}

impl<'a> Machine<'a, '_> {
    pub fn property(&self, class: ClassId, name: &str) -> Fallible<(&'a Entity<'a>, &'a Property<'a>)> {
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
    pub fn row_of(&mut self, target: &Target<'a>) -> Value<'a> {
        match target {
            Target::Object(object) => self.load(self.objects[*object].row),
            _ => Value::of(target.clone()),
        }
    }
}
