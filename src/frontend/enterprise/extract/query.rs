//! Running queries and SQL expressions, in SQL's logic of three values.

use itertools::Itertools;

use super::value::{Items, Kind, Value, equal};
use super::{Machine, unsupported};
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::java::simple;
use crate::frontend::enterprise::mapping::Entity;
use crate::frontend::enterprise::sql::{Aggregate, Query, Term, Verb};
use crate::ir::{Expr, Op};
use crate::source::{Diagnostic, Fallible};

/// What the names in a term mean.
#[derive(Clone, Copy)]
pub struct RowScope<'a, 's> {
    pub table: usize,
    pub entity: Option<&'a Entity<'a>>,
    pub row: &'s [Value<'a>],
    /// The arguments of the query's method, by name.
    pub arguments: &'s [(String, Value<'a>)],
}

/// What a query gives.
pub enum Answer<'a> {
    Rows(Vec<(Expr, Vec<Expr>)>),
    Values(Items<'a>),
    Value(Value<'a>),
}

impl<'a, 's> RowScope<'a, 's> {
    pub fn plain(table: usize, row: &'s [Value<'a>]) -> Self {
        Self { table, entity: None, row, arguments: &[] }
    }
}

impl<'a> Machine<'a, '_> {
    pub fn column_named(&self, name: &str, scope: &RowScope) -> Option<usize> {
        scope.entity.and_then(|entity| entity.column(name)).or_else(|| self.schema.tables[scope.table].column(name))
    }

    pub fn term(&mut self, term: &Term, scope: &RowScope<'a, '_>) -> Fallible<Value<'a>> {
        Ok(match term {
            Term::Null => Value::NULL,
            Term::Bool(value) => Value::boolean(Expr::Bool(*value)),
            Term::Int(value) => Value::int(Expr::Int(*value)),
            Term::Text(text) => Value::scalar(Kind::Text, self.text(text)),
            Term::Column(name) if let Some(value) = self.column_named(name, scope).and_then(|at| scope.row.get(at)) => {
                value.clone()
            }
            Term::Column(name) if let Some(constant) = self.enum_literal(name) => constant,
            Term::Column(text) | Term::Unknown(text) => self.opaque(self.site, text),
            Term::Argument(name) => self.argument_named(name, scope)?,
            Term::Not(inner) => {
                let inner = self.term(inner, scope)?;
                Value::boolean(negate(&inner.truth())).or_null(inner.null)
            }
            Term::All(parts) | Term::Any(parts) => {
                let parts = parts.iter().map(|part| self.term(part, scope)).try_collect()?;
                self.junction(parts, matches!(term, Term::All(_)))
            }
            Term::IsNull(inner) => Value::boolean(self.term(inner, scope)?.null),
            Term::Binary(op, operands) => {
                let (left, right) = (self.term(&operands[0], scope)?, self.term(&operands[1], scope)?);
                let (left, right) =
                    (self.beside(&left, &operands[1], scope)?, self.beside(&right, &operands[0], scope)?);
                self.sql_operator(*op, &left, &right)
            }
            Term::Among(operands) => {
                let (left, right) = (self.term(&operands[0], scope)?, self.term(&operands[1], scope)?);
                let items = if right.kind().is_some() {
                    vec![(Expr::TRUE, right)]
                } else {
                    self.contents(&right, "the list")?.0
                };
                let mut tests = Vec::new();
                for (present, item) in items {
                    let item = self.beside(&item, &operands[0], scope)?;
                    tests.push(present.and(self.sql_operator(Op::Eq, &left, &item).is_true()));
                }
                Value::boolean(self.compact(Expr::any(tests))).or_null(left.null)
            }
            Term::Case(parts) => {
                let condition = self.term(&parts[0], scope)?.is_true();
                self.either(&condition, |this, holds| this.term(&parts[if holds { 1 } else { 2 }], scope))?
            }
        })
    }

    /// JPQL's `com.example.Status.OPEN`.
    fn enum_literal(&mut self, path: &str) -> Option<Value<'a>> {
        let (owner, constant) = path.rsplit_once('.')?;
        let class = self.program.named(simple(owner)).filter(|&class| self.constants_of(class).contains(&constant))?;
        Some(Value::scalar(Kind::Enum(class), self.text(constant)))
    }

    /// A value in the form of the column that it is compared with, if it is compared with one.
    fn beside(&mut self, value: &Value<'a>, other: &Term, scope: &RowScope<'a, '_>) -> Fallible<Value<'a>> {
        match other {
            Term::Column(name) if let Some(column) = self.column_named(name, scope) => {
                self.to_column(value, (scope.table, column))
            }
            _ => Ok(value.clone()),
        }
    }

    fn sql_operator(&mut self, op: Op, left: &Value<'a>, right: &Value<'a>) -> Value<'a> {
        let boolean = [left.kind(), right.kind()].contains(&Some(Kind::Bool));
        let (a, b) = if boolean { (left.truth(), right.truth()) } else { (left.expr(), right.expr()) };
        let expr = match op {
            Op::Eq => equal(a, b),
            Op::Ne => negate(&equal(a, b)),
            _ if boolean => return self.opaque(self.site, "arithmetic on truth values"),
            _ => Expr::binary(op, a, b),
        };
        let kind = if op.is_comparison() { Kind::Bool } else { Kind::Int };
        Value::scalar(kind, self.compact(expr)).or_null(left.null.clone().or(right.null.clone()))
    }

    fn junction(&mut self, parts: Vec<Value<'a>>, all: bool) -> Value<'a> {
        let decides = |part: &Value| negate(&part.null).and(if all { negate(&part.truth()) } else { part.truth() });
        let decided = self.compact(Expr::any(parts.iter().map(decides)));
        let null = self.compact(Expr::any(parts.iter().map(|part| part.null.clone()).unique()).and(negate(&decided)));
        Value::boolean(if all { negate(&decided) } else { decided }).or_null(null)
    }

    fn argument_named(&mut self, path: &str, scope: &RowScope<'a, '_>) -> Fallible<Value<'a>> {
        let mut parts = path.split('.').peekable();
        let first = parts.peek().copied().unwrap_or("");
        let by_position = first.parse().ok().and_then(|position: usize| scope.arguments.get(position.checked_sub(1)?));
        let mut value =
            match (scope.arguments.iter().find(|argument| argument.0 == first).or(by_position), scope.arguments) {
                // MyBatis lets a lone argument go by any name, and its fields by theirs.
                (None, [(_, only)]) if only.kind().is_none() => only.clone(),
                (Some((_, value)), _) | (None, [(_, value)]) => parts.next().map_or(Value::NULL, |_| value.clone()),
                (None, all) => {
                    return Err(Diagnostic::unknown("parameter", first, all.iter().map(|it| &it.0)).at(self.site));
                }
            };
        for part in parts {
            let class = value.targets().first().and_then(|(_, target)| self.class_of(target));
            let field = class.and_then(|class| self.program.field(class, part));
            let field = field.ok_or_else(|| unsupported(self.site, format_args!("the parameter `{path}`")))?;
            value = self.field(&value, field.name, first)?;
        }
        Ok(value)
    }

    /// The one key that a filter admits, if it equates every key column with an argument.
    fn pinned_key(&mut self, filter: &Term, scope: &RowScope<'a, '_>) -> Fallible<Option<Vec<Expr>>> {
        let mut key = Vec::new();
        for &column in &self.schema.tables[scope.table].key {
            let Some(argument) = pinning(filter, &|name| self.column_named(name, scope) == Some(column)) else {
                return Ok(None);
            };
            let value = self.term(argument, scope)?;
            key.push((self.to_column(&value, (scope.table, column))?, value.null));
        }
        Ok(key
            .iter()
            .all(|(_, null)| self.residual(null) == Expr::FALSE)
            .then(|| key.iter().map(|it| it.0.expr()).collect()))
    }

    fn assignments(&mut self, terms: &[(String, Term)], scope: &RowScope<'a, '_>) -> Fallible<Vec<(usize, Value<'a>)>> {
        let assignment = |(name, term): &(String, Term)| {
            let known = self.schema.tables[scope.table].columns.iter().map(|column| &column.name);
            let column = self
                .column_named(name, scope)
                .ok_or_else(|| Diagnostic::unknown("column", name, known).at(self.site))?;
            let value = self.term(term, scope)?;
            Ok((column, self.to_column(&value, (scope.table, column))?))
        };
        terms.iter().map(assignment).collect()
    }

    pub fn run_query(&mut self, query: &Query, scope: RowScope<'a, '_>) -> Fallible<Answer<'a>> {
        let table = scope.table;
        if let Verb::Insert(terms) = &query.verb {
            let mut values = vec![None; self.schema.tables[table].columns.len()];
            self.assignments(terms, &scope)?.into_iter().for_each(|(column, value)| values[column] = Some(value));
            self.insert(table, values)?;
            return Ok(Answer::Value(Value::int(Expr::Int(1))));
        }
        let keys = self.pinned_key(&query.filter, &scope)?.map_or_else(|| self.keys(table), |key| Ok(vec![key]))?;
        let mut rows = Vec::new();
        for key in keys {
            let row = self.row(table, &key);
            let selected = self
                .is_instance_row(scope.entity, table, &key)
                .and(self.term(&query.filter, &RowScope { row: &row, ..scope })?.is_true());
            rows.push((self.compact(selected), key));
        }
        let rows = self.arrange(rows, query, &scope)?;
        let count = self.count_of(rows.iter().map(|row| row.0.clone()));
        Ok(Answer::Value(match &query.verb {
            Verb::Rows | Verb::Insert(_) => return Ok(Answer::Rows(rows)),
            Verb::Values(term) => return Ok(Answer::Values(self.project(&rows, term, &scope)?)),
            Verb::Exists => Value::boolean(self.compact(Expr::any(rows.into_iter().map(|row| row.0)))),
            Verb::Aggregate(aggregate, term, otherwise) => {
                let values = self.project(&rows, term, &scope)?;
                let (result, otherwise) = (self.aggregate(*aggregate, values), self.term(otherwise, &scope)?);
                self.merge(&result.null.clone(), otherwise, Value { null: Expr::FALSE, ..result })
            }
            Verb::Delete => self.delete(table, rows).map(|()| Value::int(count))?,
            Verb::Update(terms) => {
                self.rely_on_order(&[table][..usize::from(rows.len() > 1)]);
                for (selected, key) in rows {
                    self.when(&selected, |this| {
                        let row = this.row(table, &key);
                        let values = this.assignments(terms, &RowScope { row: &row, ..scope })?;
                        this.update(
                            table,
                            &key,
                            values.into_iter().map(|(column, value)| (column, value, this.site)).collect(),
                        )
                    })?;
                }
                Value::int(count)
            }
        }))
    }

    fn project(&mut self, rows: &[(Expr, Vec<Expr>)], term: &Term, scope: &RowScope<'a, '_>) -> Fallible<Items<'a>> {
        let value = |(selected, key): &(Expr, Vec<Expr>)| {
            let row = self.row(scope.table, key);
            Ok((selected.clone(), self.term(term, &RowScope { row: &row, ..*scope })?))
        };
        rows.iter().map(value).collect()
    }

    fn aggregate(&mut self, aggregate: Aggregate, values: Items<'a>) -> Value<'a> {
        let set = |(selected, value): (Expr, Value<'a>)| {
            (selected.and(negate(&value.null)), Value { null: Expr::FALSE, ..value })
        };
        let values = values.into_iter().map(set).collect_vec();
        match aggregate {
            Aggregate::Count => Value::int(self.count_of(values.into_iter().map(|value| value.0))),
            Aggregate::Sum => Value::int(self.total(&values)).or_null(negate(&self.any_of(&values))),
            Aggregate::Min => self.extreme(values, Op::Lt),
            Aggregate::Max => self.extreme(values, Op::Gt),
        }
    }

    /// The selected rows in the query's order, as many as its limit allows. Nulls come last, and ties by key.
    fn arrange(
        &mut self,
        rows: Vec<(Expr, Vec<Expr>)>,
        query: &Query,
        scope: &RowScope<'a, '_>,
    ) -> Fallible<Vec<(Expr, Vec<Expr>)>> {
        if query.order.is_empty() && query.limit.is_none() || rows.len() < 2 {
            return Ok(rows);
        }
        self.rely_on_order(&[scope.table]);
        let criteria: Vec<Items> =
            query.order.iter().map(|(term, _)| self.project(&rows, term, scope)).try_collect()?;
        let mut ranks = Vec::new();
        for own in 0..rows.len() {
            let mut ahead = Vec::new();
            for other in (0..rows.len()).filter(|&other| other != own) {
                self.spend()?;
                let precedes = criteria.iter().zip(&query.order).rev().fold(
                    Expr::Bool(other < own),
                    |tie, (values, (_, down))| {
                        let (a, b) =
                            if *down { (&values[own].1, &values[other].1) } else { (&values[other].1, &values[own].1) };
                        let [first, second] = [(a, b), (b, a)].map(|(a, b)| {
                            negate(&a.null).and(b.null.clone().or(self.sql_operator(Op::Lt, a, b).truth()))
                        });
                        self.compact(first.or(negate(&second).and(tie)))
                    },
                );
                ahead.push(rows[other].0.clone().and(precedes));
            }
            ranks.push(self.count_of(ahead));
        }
        let places = (0..rows.len().min(query.limit.unwrap_or(usize::MAX))).map(|place| {
            let here = rows
                .iter()
                .zip(&ranks)
                .map(|(row, rank)| (row.0.clone().and(rank.clone().with(Op::Eq, place as i64)), row.1.clone()));
            self.first_row(here.collect())
        });
        Ok(places.collect())
    }

    /// Whether any of the rows is selected, and the key of the first that is.
    pub fn first_row(&mut self, rows: Vec<(Expr, Vec<Expr>)>) -> (Expr, Vec<Expr>) {
        let width = rows.first().map_or(0, |row| row.1.len());
        let part =
            |at: usize| rows.iter().map(|(selected, key)| (selected.clone(), Value::int(key[at].clone()))).collect();
        let key = (0..width).map(|at| self.first_of(part(at)).expr()).collect();
        (self.compact(Expr::any(rows.iter().map(|row| row.0.clone()))), key)
    }
}

/// The argument that a filter requires a column to equal.
fn pinning<'t>(filter: &'t Term, is_column: &dyn Fn(&str) -> bool) -> Option<&'t Term> {
    match filter {
        Term::All(parts) => parts.iter().find_map(|part| pinning(part, is_column)),
        Term::Any(parts) if let [only] = &parts[..] => pinning(only, is_column),
        Term::Case(parts) if let Term::IsNull(tested) = &parts[0] => {
            pinning(&parts[2], is_column).filter(|it| *it == &**tested)
        }
        Term::Binary(Op::Eq, operands) => match &**operands {
            [Term::Column(name), argument @ Term::Argument(_)] if is_column(name) => Some(argument),
            _ => None,
        },
        _ => None,
    }
}
