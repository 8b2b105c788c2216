//! Variables, objects and collections, and how values from different paths are merged.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use itertools::Itertools;

use super::value::{Data, Items, Kind, Scalar, Target, Value};
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::flow::{Constant, Flow, Variable, includes};
use crate::frontend::enterprise::java::ClassId;
use crate::ir::{Expr, Op};
use crate::source::Span;

pub struct Heap<'a> {
    flow: Rc<Flow>,
    variables: RefCell<Vec<Rc<Variable<Value<'a>>>>>,
    objects: RefCell<Vec<Object<'a>>>,
    lists: RefCell<Vec<List<'a>>>,
    boxes: Cell<i64>,
}

struct Object<'a> {
    class: ClassId,
    /// Each with its variable.
    fields: Vec<(&'a str, usize)>,
    changes: Vec<Change<'a>>,
    lasting: bool,
    /// The path on which it was made.
    born: Expr,
}

/// An assignment to a field.
#[derive(Clone)]
pub struct Change<'a> {
    pub field: &'a str,
    pub when: Expr,
    pub site: Span,
}

/// A collection is its possible items, each with whether it is there.
#[derive(Clone)]
pub struct List<'a> {
    pub items: Items<'a>,
    pub shape: Shape<'a>,
    pub mutability: Mutability,
    /// The tables in the order of whose keys the items stand.
    pub tables: Vec<usize>,
    /// It belongs to an entity, and the host has to fill it.
    pub is_lazy: bool,
    /// Adding to it does not fill it.
    pub defers_additions: bool,
    /// The path on which it was made.
    pub born: Expr,
    /// When items were added or removed.
    pub modifications: Vec<Expr>,
    /// Where that was last done.
    pub last_change: Option<Span>,
    /// It gives the constants of an enum, or the entries that have them as keys, in the order of their declaration.
    pub is_by_ordinal: bool,
    /// It keeps its items, or the keys of its entries, in their natural order.
    pub is_sorted: bool,
    /// It outlasts the call, which may change it, since each call takes it to be unknown.
    pub is_state: bool,
    /// How often the items were given other places.
    pub rearrangements: usize,
    /// It shows another collection: its items, or this part of each entry.
    pub viewed: Option<(usize, Option<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape<'a> {
    /// With the type of its elements.
    Array(&'a str),
    List,
    Set,
    /// Its items are entries.
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutability {
    Mutable,
    FixedSize,
    Unmodifiable,
    /// As from `List.of`, which also refuses to look for a null.
    Immutable,
    /// A change is not modelled: it outlives the call, or has to show in another collection.
    Shared,
}

impl<'a> Heap<'a> {
    pub fn new(flow: Rc<Flow>) -> Self {
        let (variables, objects, lists, boxes) = Default::default();
        Self { flow, variables, objects, lists, boxes }
    }

    pub fn variable(&self, initial: Value<'a>) -> usize {
        let mut variables = self.variables.borrow_mut();
        variables.push(Variable::new(&self.flow, initial).into());
        variables.len() - 1
    }

    pub fn store(&self, variable: usize, value: Value<'a>) {
        self.flow.count_change();
        self.remember(variable, value);
    }

    /// Stores what the code cannot see, which counts as no change.
    pub fn remember(&self, variable: usize, value: Value<'a>) {
        self.variables.borrow()[variable].set(&self.flow, value);
    }

    pub fn load(&self, variable: usize) -> Value<'a> {
        let value = self.first_of(self.variables.borrow()[variable].possible(&self.flow));
        Value { null: self.flow.residual(&value.null), ..value }
    }

    pub fn allocate(&self, class: ClassId, fields: Vec<(&'a str, Value<'a>)>, lasting: bool) -> usize {
        let fields = fields.into_iter().map(|(name, initial)| (name, self.variable(initial))).collect();
        let mut objects = self.objects.borrow_mut();
        objects.push(Object { class, fields, changes: Vec::new(), lasting, born: self.flow.path() });
        objects.len() - 1
    }

    pub fn class_of(&self, object: usize) -> ClassId {
        self.objects.borrow()[object].class
    }

    pub fn born(&self, object: usize) -> Expr {
        self.objects.borrow()[object].born.clone()
    }

    pub fn is_lasting(&self, object: usize) -> bool {
        self.objects.borrow()[object].lasting
    }

    /// Of fields that hide one another, the name in a declaration means that one, and an equal string the last.
    fn slot(&self, object: usize, name: &str) -> Option<usize> {
        let fields = &self.objects.borrow()[object].fields;
        let declared = fields.iter().find(|field| std::ptr::eq(field.0, name));
        declared.or_else(|| fields.iter().rfind(|field| field.0 == name)).map(|field| field.1)
    }

    pub fn field(&self, object: usize, name: &str) -> Value<'a> {
        self.slot(object, name).map_or(Value::NULL, |variable| self.load(variable))
    }

    /// Sets a field as a framework does, which counts as no change.
    pub fn fill(&self, object: usize, name: &str, value: Value<'a>) {
        if let Some(variable) = self.slot(object, name) {
            self.variables.borrow()[variable].set(&self.flow, value);
        }
    }

    pub fn set_field(&self, object: usize, field: &'a str, value: Value<'a>) {
        self.flow.count_change();
        self.fill(object, field, value);
        self.objects.borrow_mut()[object].changes.push(Change {
            field,
            when: self.flow.path(),
            site: self.flow.site(),
        });
    }

    /// The assignments that may have been made since the changes of an object were last forgotten.
    pub fn changes(&self, object: usize) -> Vec<Change<'a>> {
        let all = self.objects.borrow()[object].changes.clone().into_iter();
        all.map(|it| Change { when: self.flow.residual(&it.when), ..it }).filter(|it| it.when != Expr::FALSE).collect()
    }

    pub fn forget_changes(&self, object: usize) {
        let path = self.flow.path();
        let mut changes = std::mem::take(&mut self.objects.borrow_mut()[object].changes);
        changes.retain(|change| !includes(&change.when, &path));
        for change in &mut changes {
            change.when = change.when.clone().and(negate(&self.flow.compact(self.flow.path_since(&change.when))));
        }
        self.objects.borrow_mut()[object].changes = changes;
    }

    pub fn new_list(&self, shape: Shape<'a>, mutability: Mutability, items: Items<'a>) -> usize {
        let (born, mut lists) = (self.flow.path(), self.lists.borrow_mut());
        lists.push(List {
            items,
            shape,
            mutability,
            tables: Vec::new(),
            is_lazy: false,
            defers_additions: false,
            born,
            modifications: Vec::new(),
            last_change: None,
            is_by_ordinal: false,
            is_sorted: false,
            is_state: false,
            rearrangements: 0,
            viewed: None,
        });
        lists.len() - 1
    }

    pub fn list(&self, list: usize) -> Ref<'_, List<'a>> {
        Ref::map(self.lists.borrow(), |lists| &lists[list])
    }

    pub fn list_mut(&self, list: usize) -> RefMut<'_, List<'a>> {
        RefMut::map(self.lists.borrow_mut(), |lists| &mut lists[list])
    }

    /// Runs code, and marks the collections that it makes as shared.
    pub fn sharing<T>(&self, run: impl FnOnce() -> T) -> T {
        let first = self.lists.borrow().len();
        let result = run();
        for list in &mut self.lists.borrow_mut()[first..] {
            if matches!(list.mutability, Mutability::Mutable | Mutability::FixedSize) && !list.is_state {
                list.mutability = Mutability::Shared;
            }
        }
        result
    }

    /// A primitive in a new box. Any other value stays as it is.
    pub fn boxed(&self, value: Value<'a>) -> Value<'a> {
        match value.scalar().filter(|_| value.is_primitive()) {
            Some(scalar) => {
                self.boxes.update(|boxes| boxes + 1);
                let boxed = Scalar { tag: Some(Expr::Int(self.boxes.get())), ..scalar.clone() };
                Value { data: Data::Scalar(boxed), ..value }
            }
            None => value,
        }
    }

    /// A number of decimal units in smaller ones.
    pub fn widen(&self, units: &Expr, places: u32) -> Expr {
        let factor = 10i64.saturating_pow(places);
        let exact = |units: &[Constant]| {
            if let Constant::Int(it) = units[0] { it.checked_mul(factor).map(Constant::Int) } else { None }
        };
        if places == 0 {
            units.clone()
        } else {
            self.flow.compute(&[units], &exact).unwrap_or_else(|| units.clone().with(Op::Mul, factor))
        }
    }

    pub fn merge(&self, condition: &Expr, then: Value<'a>, otherwise: Value<'a>) -> Value<'a> {
        if let Expr::Bool(holds) = condition {
            return if *holds { then } else { otherwise };
        }
        let null = self.flow.choose_null(condition, [then.null.clone(), otherwise.null.clone()]);
        let data = match (&then.data, &otherwise.data) {
            (Data::Targets(none), data) | (data, Data::Targets(none)) if none.is_empty() => data.clone(),
            (Data::Scalar(a), Data::Scalar(b)) if let Some(merged) = self.merge_scalars(condition, a, b) => {
                Data::Scalar(merged)
            }
            _ => Data::Targets(self.merge_targets(condition, &then, &otherwise)),
        };
        Value { null, data }
    }

    /// Nothing if they are of different classes.
    fn merge_scalars(&self, condition: &Expr, a: &Scalar, b: &Scalar) -> Option<Scalar> {
        let (kind, first, second) = match (a.kind, b.kind) {
            (Kind::Decimal(own), Kind::Decimal(other)) => {
                let places = own.max(other);
                (Kind::Decimal(places), self.widen(&a.expr, places - own), self.widen(&b.expr, places - other))
            }
            (own, other) if own == other => (own, a.expr.clone(), b.expr.clone()),
            (Kind::Whole(_) | Kind::Float, Kind::Whole(_) | Kind::Float) if a.tag.is_none() && b.tag.is_none() => {
                (a.kind.promoted(b.kind), a.expr.clone(), b.expr.clone())
            }
            (Kind::Opaque, kind @ (Kind::Whole(_) | Kind::Text | Kind::Time))
            | (kind @ (Kind::Whole(_) | Kind::Text | Kind::Time), Kind::Opaque) => {
                (kind, a.expr.clone(), b.expr.clone())
            }
            _ => return None,
        };
        let tag = match (&a.tag, &b.tag) {
            (Some(own), Some(other)) => Some(self.flow.choose(condition, own.clone(), other.clone())),
            (own, other) => own.clone().or(other.clone()),
        };
        Some(Scalar { kind, expr: self.flow.choose(condition, first, second), tag })
    }

    fn merge_targets(&self, condition: &Expr, then: &Value<'a>, otherwise: &Value<'a>) -> Vec<(Expr, Target<'a>)> {
        let listed = |value: &Value<'a>| match self.boxed(value.clone()).data {
            Data::Targets(targets) => targets,
            Data::Scalar(scalar) => vec![(Expr::TRUE, Target::Boxed(scalar))],
        };
        let (mut merged, mut others) = (Vec::new(), listed(otherwise));
        for (guard, target) in listed(then) {
            let twin = others.iter().position(|(_, other)| match (&target, other) {
                (Target::Object(a), Target::Object(b))
                | (Target::List(a), Target::List(b))
                | (Target::Proxy(a), Target::Proxy(b)) => a == b,
                (Target::Bean(a, one), Target::Bean(b, other)) => (a, one) == (b, other),
                (Target::Exception(a), Target::Exception(b)) => a == b,
                (Target::Library(a @ ("Optional" | "Entry"), _), Target::Library(b, _)) => a == b,
                (Target::Library(_, a), Target::Library(_, b)) => Rc::ptr_eq(a, b),
                _ => false,
            });
            let (other_guard, other) = twin.map_or((Expr::FALSE, target.clone()), |twin| others.remove(twin));
            let target = match (target, other) {
                (Target::Library(class, a), Target::Library(_, b)) if !Rc::ptr_eq(&a, &b) => {
                    let parts = a.iter().zip(b.iter()).map(|(a, b)| self.merge(condition, a.clone(), b.clone()));
                    Target::Library(class, parts.collect())
                }
                (target, _) => target,
            };
            merged.push((self.flow.choose(condition, guard, other_guard), target));
        }
        let rest = others.into_iter().map(|(guard, target)| (self.flow.compact(negate(condition).and(guard)), target));
        merged.into_iter().chain(rest).collect_vec()
    }

    /// The first value whose condition holds, given that one does.
    pub fn first_of(&self, mut items: Items<'a>) -> Value<'a> {
        items.retain(|item| item.0 != Expr::FALSE);
        let last = items.pop().map_or(Value::NULL, |(_, value)| value);
        items.into_iter().rfold(last, |rest, (condition, value)| self.merge(&condition, value, rest))
    }

    /// The first value whose condition holds, or null.
    pub fn first_or_null(&self, items: Items<'a>) -> Value<'a> {
        let any = self.flow.any(items.iter().map(|item| item.0.clone()));
        self.first_of(items).or_null(negate(&any))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frontend::enterprise::flow::tests::{condition, flow};

    #[test]
    fn a_field_has_the_value_of_the_path_that_reads_it() {
        let flow = Rc::new(flow());
        let (heap, branch) = (Heap::new(flow.clone()), condition(&flow));
        let object = heap.allocate(0, vec![("a", Value::int(Expr::Int(1)))], false);
        flow.only_if(&branch, || {
            heap.set_field(object, "a", Value::int(Expr::Int(2)));
            Ok(())
        })
        .unwrap();
        let read = |side: &Expr| flow.when(side, || Ok(heap.field(object, "a").expr())).unwrap();
        assert_eq!([read(&branch), read(&negate(&branch))], [Some(Expr::Int(2)), Some(Expr::Int(1))]);
        assert_eq!(heap.changes(object)[0].when, branch);
        heap.forget_changes(object);
        assert!(heap.changes(object).is_empty());
    }
}
