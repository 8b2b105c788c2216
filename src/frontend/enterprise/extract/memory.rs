//! Temporaries, and variables that remember under which path each value was assigned.

use super::Machine;
use super::value::{CellId, Data, Items, Kind, List, Target, Value};
use crate::frontend::enterprise::draft::{Act, BLANK, Source, Step, TEXT, negate, size};
use crate::frontend::enterprise::java::Node;
use crate::ir::Expr;
use crate::source::Span;
use itertools::Itertools;
use std::rc::Rc;

/// Larger expressions get a name, so that using one twice does not double it.
const SMALL: usize = 12;

pub struct Cell<'a> {
    /// The path on which it was made. Nothing else can reach it.
    born: Expr,
    history: Items<'a>,
}

impl<'a> Machine<'a, '_> {
    pub fn emit(&mut self, when: Expr, act: Act) {
        if when != Expr::FALSE {
            self.changes += usize::from(matches!(act, Act::Write { .. } | Act::Flag(_) | Act::Bound(_)));
            self.steps.push(Step { when, span: self.site, act });
        }
    }

    /// A temporary that holds the value which `expr` has now.
    pub fn name_as(&mut self, name: &str, boolean: bool, expr: Expr) -> Expr {
        if let Some(known) = self.named.get(&expr) {
            return known.clone();
        }
        let local = self.draft.add_temp(name, boolean, Source::Computed);
        self.draft.temps[local.index()].taint = self.draft.taint(&expr);
        self.named.insert(expr.clone(), Expr::Local(local));
        self.emit(Expr::TRUE, Act::Let(local, expr));
        Expr::Local(local)
    }

    /// The same value as a small expression. A choice of values always gets a name, which gives it a domain.
    pub fn compact(&mut self, expr: Expr) -> Expr {
        if size(&expr) <= SMALL && !matches!(expr, Expr::Ite(_)) {
            return expr;
        }
        let boolean = self.draft.is_boolean(&expr);
        self.name_as(if boolean { "holds" } else { "value" }, boolean, expr)
    }

    pub fn choose(&mut self, condition: &Expr, then: Expr, otherwise: Expr) -> Expr {
        if then == otherwise || otherwise == BLANK {
            return then;
        }
        if then == BLANK { otherwise } else { self.compact(Expr::ite(condition.clone(), then, otherwise)) }
    }

    pub fn text(&mut self, text: &str) -> Expr {
        Expr::Symbol(TEXT, self.draft.text_id(text))
    }

    /// A value that is not modelled and not null.
    pub fn opaque(&mut self, span: Span, what: &str) -> Value<'a> {
        Value::scalar(Kind::Opaque, Expr::Local(self.draft.add_temp(what, false, Source::Unknown(span))))
    }

    pub fn opaque_at(&mut self, node: Node) -> Value<'a> {
        self.opaque(node.span(), node.headline())
    }

    pub fn merge(&mut self, condition: &Expr, then: Value<'a>, otherwise: Value<'a>) -> Value<'a> {
        if let Expr::Bool(holds) = condition {
            return if *holds { then } else { otherwise };
        }
        let null = self.choose(condition, then.null.clone(), otherwise.null.clone());
        let data = match (&then.data, &otherwise.data) {
            (Data::Targets(none), data) | (data, Data::Targets(none)) if none.is_empty() => data.clone(),
            (Data::Scalar(Kind::Bool, _), Data::Scalar(..)) | (Data::Scalar(..), Data::Scalar(Kind::Bool, _)) => {
                Data::Scalar(Kind::Bool, self.choose(condition, then.truth(), otherwise.truth()))
            }
            (Data::Scalar(first, a), Data::Scalar(second, b)) => {
                let kind = if matches!(first, Kind::Opaque | Kind::Int) { *second } else { *first };
                Data::Scalar(kind, self.choose(condition, a.clone(), b.clone()))
            }
            _ => Data::Targets(self.merge_targets(condition, &then, &otherwise)),
        };
        Value { null, data }
    }

    fn merge_targets(&mut self, condition: &Expr, then: &Value<'a>, otherwise: &Value<'a>) -> Vec<(Expr, Target<'a>)> {
        let listed = |value: &Value<'a>| match &value.data {
            Data::Targets(targets) => targets.clone(),
            Data::Scalar(..) => vec![(Expr::TRUE, Target::Unmodelled("an object of unknown origin".into()))],
        };
        let (mut merged, mut others) = (Vec::new(), listed(otherwise));
        for (guard, target) in listed(then) {
            let twin = others.iter().position(|(_, other)| match (&target, other) {
                (Target::Object(a), Target::Object(b)) | (Target::List(a), Target::List(b)) => a == b,
                (Target::Row(a, _), Target::Row(b, _)) | (Target::Component(a), Target::Component(b)) => a == b,
                (Target::Optional(_), Target::Optional(_)) => true,
                _ => false,
            });
            let (other_guard, other) = twin.map_or((Expr::FALSE, target.clone()), |twin| others.remove(twin));
            let target = match (target, other) {
                (Target::Row(class, key), Target::Row(_, other)) => {
                    Target::Row(class, key.into_iter().zip(other).map(|(a, b)| self.choose(condition, a, b)).collect())
                }
                (Target::Optional(a), Target::Optional(b)) if twin.is_some() => {
                    Target::Optional(Rc::new(self.merge(condition, Value::clone(&a), Value::clone(&b))))
                }
                (target, _) => target,
            };
            merged.push((self.choose(condition, guard, other_guard), target));
        }
        merged.extend(others.into_iter().map(|(guard, target)| (self.compact(negate(condition).and(guard)), target)));
        merged
    }

    /// The first value whose condition holds, given that one does.
    pub fn first_of(&mut self, mut items: Items<'a>) -> Value<'a> {
        let last = items.pop().map_or(Value::NULL, |(_, value)| value);
        items.into_iter().rev().fold(last, |rest, (condition, value)| self.merge(&condition, value, rest))
    }

    /// The first value whose condition holds, or null.
    pub fn first_or_null(&mut self, items: Items<'a>) -> Value<'a> {
        let any = self.any_of(&items);
        self.first_of(items).or_null(negate(&any))
    }

    pub fn any_of(&mut self, items: &Items<'a>) -> Expr {
        self.compact(Expr::any(items.iter().map(|(condition, _)| condition.clone())))
    }

    pub fn count_of(&mut self, conditions: impl IntoIterator<Item = Expr>) -> Expr {
        let ones =
            conditions.into_iter().map(|condition| self.choose(&condition, Expr::Int(1), Expr::Int(0))).collect_vec();
        self.compact(Expr::sum(ones))
    }

    pub fn new_cell(&mut self, initial: Option<Value<'a>>) -> CellId {
        let history = initial.map(|value| (Expr::TRUE, value)).into_iter().collect();
        self.cells.push(Cell { born: self.path.clone(), history });
        self.cells.len() - 1
    }

    pub fn born(&self, cell: CellId) -> Expr {
        self.cells[cell].born.clone()
    }

    pub fn store(&mut self, cell: CellId, value: Value<'a>) {
        let when = self.path_since(&self.cells[cell].born);
        self.changes += 1;
        let history = &mut self.cells[cell].history;
        history.retain(|(earlier, _)| !when.conjuncts().iter().all(|part| earlier.conjuncts().contains(part)));
        history.push((when, value));
    }

    pub fn load(&mut self, cell: CellId) -> Value<'a> {
        let mut possible = Vec::new();
        for (when, value) in self.cells[cell].history.iter().rev() {
            match self.residual(when) {
                Expr::Bool(false) => {}
                Expr::Bool(true) => {
                    possible.push((Expr::TRUE, value.clone()));
                    break;
                }
                open => possible.push((open, value.clone())),
            }
        }
        let mut value = self.first_of(possible);
        value.null = self.residual(&value.null);
        value
    }

    pub fn new_list(&mut self, items: Items<'a>, tables: Vec<usize>) -> Value<'a> {
        let (born, lasting) = (self.path.clone(), self.initialising);
        self.lists.push(List { items, born, is_set: false, lasting, tables, owner: None });
        Value::of(Target::List(self.lists.len() - 1))
    }

    pub fn list_of(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        self.new_list(values.into_iter().map(|value| (Expr::TRUE, value)).collect(), Vec::new())
    }
}
