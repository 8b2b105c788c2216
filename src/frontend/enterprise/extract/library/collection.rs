//! Lists and sets. A collection is its possible items, each with whether it is there.

use itertools::Itertools;

use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::language::name::outlives;
use crate::frontend::enterprise::extract::value::{Items, Target, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::Type;
use crate::ir::Expr;
use crate::source::Fallible;

impl<'a> Machine<'a, '_> {
    /// The items of a collection, and the tables in whose order they stand.
    pub fn contents(&mut self, collection: &Value<'a>, what: &str) -> Fallible<(Items<'a>, Vec<usize>)> {
        let (mut items, mut tables) = (Vec::new(), Vec::new());
        let since = self.path.clone();
        self.each_target(collection, what, |this, target| {
            let Target::List(list) = target else {
                return Err(unsupported(this.site, format_args!("the items of `{what}`")));
            };
            let (list, chosen) = (this.lists[*list].clone(), this.path_since(&since));
            items.extend(
                list.items.into_iter().map(|(present, item)| (this.compact(chosen.clone().and(present)), item)),
            );
            tables.extend(list.tables);
            Ok(Value::NULL)
        })?;
        Ok((items, tables))
    }

    /// The items, for code to which their order may matter.
    pub fn in_order(&mut self, collection: &Value<'a>, what: &str) -> Fallible<Items<'a>> {
        let (items, tables) = self.contents(collection, what)?;
        self.rely_on_order(&tables);
        Ok(items)
    }

    pub fn rely_on_order(&mut self, tables: &[usize]) {
        for &table in tables {
            self.draft.ordered.insert((table, "its rows are taken in order"));
            self.draft.assumptions.insert("a query without ORDER BY gives its rows in the order of their keys".into());
        }
    }

    pub fn element(&mut self, collection: &Value<'a>, index: &Expr, what: &str) -> Fallible<Value<'a>> {
        let items = self.in_order(collection, what)?;
        let mut candidates = Vec::new();
        for (at, (present, item)) in items.iter().enumerate() {
            let position = self.count_of(items[..at].iter().map(|earlier| earlier.0.clone()));
            candidates.push((self.compact(present.clone().and(position.equals(index.clone()))), item.clone()));
        }
        candidates.retain(|candidate| candidate.0 != Expr::FALSE);
        let found = self.any_of(&candidates);
        self.raise_if(&negate(&found), "IndexOutOfBoundsException")?;
        Ok(self.first_of(candidates))
    }

    /// A new collection of the named class.
    pub fn collect(
        &mut self,
        items: Items<'a>,
        tables: Vec<usize>,
        class: &str,
        call: Call<'a, '_>,
    ) -> Fallible<Value<'a>> {
        let collection = self.new_list(Vec::new(), tables);
        let list = self.lists.len() - 1;
        self.lists[list].is_set = Type::named(class).is_set();
        items.into_iter().try_for_each(|(present, item)| self.add(list, &present, item, call).map(drop))?;
        Ok(collection)
    }

    pub fn copy(&mut self, source: &Value<'a>, class: &str, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let (items, tables) = self.contents(source, "the collection")?;
        self.collect(items, tables, class, call)
    }

    pub fn collection_function(&mut self, class: &'a str, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        match (call.name, call.arguments) {
            (
                "copyOf" | "asList" | "stream" | "unmodifiableList" | "unmodifiableSet" | "unmodifiableCollection",
                [source],
            ) if matches!(source.targets(), [(_, Target::List(_)), ..]) => self.copy(source, class, call),
            ("of" | "asList" | "singletonList" | "singleton" | "emptyList" | "emptySet" | "empty", values) => {
                self.collect(values.iter().map(|value| (Expr::TRUE, value.clone())).collect(), Vec::new(), class, call)
            }
            _ => Err(call.unsupported()),
        }
    }

    /// For each item, whether it is there and equal to a value.
    fn occurrences(&mut self, items: &Items<'a>, value: &Value<'a>, call: Call<'a, '_>) -> Fallible<Vec<Expr>> {
        let test = |(present, item): &(Expr, Value<'a>)| {
            let equal = self.when(present, |this| this.equal_values(value, item, call))?;
            Ok(present.clone().and(equal.unwrap_or(Expr::FALSE)))
        };
        items.iter().map(test).collect()
    }

    fn changeable(&mut self, list: usize, call: Call) -> Fallible<()> {
        self.changes += 1;
        if self.lists[list].lasting && !self.initialising { Err(outlives(self, call.receiver())) } else { Ok(()) }
    }

    /// Adds an item where a condition holds, and tells whether it was added.
    fn add(&mut self, list: usize, condition: &Expr, item: Value<'a>, call: Call<'a, '_>) -> Fallible<Expr> {
        self.changeable(list, call)?;
        let items = if self.lists[list].is_set { self.lists[list].items.clone() } else { Vec::new() };
        let known = self.when(condition, |this| this.occurrences(&items, &item, call))?.unwrap_or_default();
        let added = self.compact(condition.clone().and(negate(&Expr::any(known))));
        let present = self.compact(self.path_since(&self.lists[list].born).and(added.clone()));
        if let Some(owner) = self.lists[list].owner.clone() {
            self.when(&added, |this| this.adopt(owner, &item))?;
        }
        self.lists[list].items.push((present, item));
        Ok(added)
    }

    /// Removes each item whose condition holds, and tells whether there was one.
    fn remove_where(&mut self, list: usize, doomed: Vec<Expr>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        self.changeable(list, call)?;
        let here = self.path_since(&self.lists[list].born);
        for (at, condition) in doomed.iter().enumerate() {
            let (present, item) = self.lists[list].items[at].clone();
            if let Some(owner) = self.lists[list].owner.clone() {
                self.when(condition, |this| this.disown(owner, &item))?;
            }
            self.lists[list].items[at].0 = self.compact(present.and(negate(&here.clone().and(condition.clone()))));
        }
        Ok(Value::boolean(self.compact(Expr::any(doomed))))
    }

    pub fn list_method(&mut self, list: usize, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let (items, tables) = (self.lists[list].items.clone(), self.lists[list].tables.clone());
        let this = Value::of(Target::List(list));
        let present = items.iter().map(|item| item.0.clone()).collect_vec();
        Ok(match (call.name, call.arguments) {
            ("size" | "count", []) => Value::int(self.count_of(present)),
            ("isEmpty", []) => Value::boolean(negate(&self.any_of(&items))),
            ("contains", [value]) => {
                let found = self.occurrences(&items, value, call)?;
                Value::boolean(self.compact(Expr::any(found)))
            }
            ("get", [index]) => self.element(&this, &index.expr(), call.receiver())?,
            ("getFirst", []) => self.element(&this, &Expr::Int(0), call.receiver())?,
            ("add", [item]) => Value::boolean(self.add(list, &Expr::TRUE, item.clone(), call)?),
            ("addAll", [source]) => {
                let (more, tables) = self.contents(source, "the collection")?;
                self.lists[list].tables.extend(tables);
                let added: Vec<Expr> =
                    more.into_iter().map(|(present, item)| self.add(list, &present, item, call)).try_collect()?;
                Value::boolean(self.compact(Expr::any(added)))
            }
            ("remove", [value]) if value.kind().is_none() || self.lists[list].is_set => {
                let found = self.occurrences(&items, value, call)?;
                let first = (0..found.len()).map(|at| found[at].clone().and(negate(&Expr::any(found[..at].to_vec()))));
                self.remove_where(list, first.collect(), call)?
            }
            ("removeIf", [predicate]) => {
                let doomed = self.satisfying(list, predicate, true)?;
                self.remove_where(list, doomed, call)?
            }
            ("clear", []) => self.remove_where(list, present, call)?,
            ("forEach", [action]) => {
                self.rely_on_order(&tables);
                self.map(list, action).map(|_| Value::NULL)?
            }
            ("stream" | "toList" | "boxed", []) => self.new_list(items, tables),
            ("distinct", []) => self.collect(items, tables, "Set", call)?,
            ("collect", [collector]) if let [(_, Target::Class(class, _))] = collector.targets() => {
                self.collect(items, tables, class, call)?
            }
            _ => self.stream_method(list, call)?,
        })
    }
}
