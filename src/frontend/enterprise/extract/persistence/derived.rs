//! Repository methods whose meaning follows from their name.

use super::repository::Request;
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::database::query::Answer;
use crate::frontend::enterprise::extract::database::term::RowScope;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::{Target, Value};
use crate::frontend::enterprise::java::{ClassId, Type};
use crate::frontend::enterprise::mapping::Entity;
use crate::frontend::enterprise::sql::{Aggregate, Query, Term, Verb, plain};
use crate::ir::Expr;
use crate::source::Fallible;
use itertools::Itertools;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Find,
    Exists,
    Count,
    Delete,
    /// Inserts, or overwrites the row that is there.
    Store,
    Insert,
    Update,
}

const VERBS: &[(&[&str], Operation)] = &[
    (&["find", "get", "load", "read", "query", "select", "search", "stream", "list", "fetch"], Operation::Find),
    (&["exists"], Operation::Exists),
    (&["count"], Operation::Count),
    (&["delete", "remove"], Operation::Delete),
    (&["saveOrUpdate", "save", "store", "upsert", "merge"], Operation::Store),
    (&["insert", "create", "add", "persist"], Operation::Insert),
    (&["update"], Operation::Update),
];

/// The parts of a name such as `findFirstByStatus`.
struct Reading<'n> {
    operation: Operation,
    subject: &'n str,
    criteria: Option<&'n str>,
}

fn read_name(name: &str) -> Option<Reading<'_>> {
    let mut verbs = VERBS.iter().flat_map(|(verbs, operation)| verbs.iter().map(move |verb| (verb, *operation)));
    let (rest, operation) = verbs.find_map(|(verb, operation)| Some((name.strip_prefix(verb)?, operation)))?;
    let (subject, criteria) =
        rest.split_once("By").map_or((rest, None), |(subject, criteria)| (subject, Some(criteria)));
    Some(Reading { operation, subject, criteria })
}

impl<'a> Machine<'a, '_> {
    /// Nothing if the name does not say all that the method does.
    pub fn derived(&mut self, name: &str, request: Request<'a, '_>) -> Fallible<Option<Value<'a>>> {
        if name == "flush" {
            return self.flush().map(|()| Some(Value::NULL));
        }
        let (name, flushes) = name.strip_suffix("AndFlush").map_or((name, false), |name| (name, true));
        let (name, skip_nulls) = name.strip_suffix("Selective").map_or((name, false), |name| (name, true));
        let Some((reading, entity)) = read_name(name).zip(self.subject(request)) else { return Ok(None) };
        let limited = ["First", "Top"].iter().find_map(|word| reading.subject.strip_prefix(word));
        let noun =
            plain(limited.map_or(reading.subject, |rest| rest.trim_start_matches(|it: char| it.is_ascii_digit())));
        let noun = ["all", "one", "distinct"].iter().find_map(|word| noun.strip_prefix(word)).unwrap_or(&noun);
        let own = plain(self.program[entity.class].name);
        // Spring Data ignores the words before `By`; elsewhere they may hide a condition.
        let says_nothing =
            ["", "reference", &own, &format!("{own}s"), &plain(&self.schema.tables[entity.table].name)].contains(&noun);
        if !(says_nothing || reading.criteria.is_some() && self.is_spring_data(request.repository)) {
            return Ok(None);
        }
        let by_key = reading.criteria.is_none_or(|criteria| matches!(criteria, "Id" | "PrimaryKey" | "Key"));
        let result = match (reading.operation, request.call.arguments) {
            (Operation::Store | Operation::Insert | Operation::Update, [value]) if by_key => {
                Some(self.each_entity(value, &mut |this, item| {
                    this.write_entity(reading.operation, item, skip_nulls, request)
                })?)
            }
            (Operation::Store | Operation::Insert | Operation::Update, _) => None,
            (_, [_, ..]) if by_key => Some(self.by_key(&reading, entity, request)?),
            _ => {
                let limit = limited.map(|rest| {
                    rest.split(|it: char| !it.is_ascii_digit()).next().and_then(|n| n.parse().ok()).unwrap_or(1)
                });
                self.by_criteria(&reading, limit, entity, request)?
            }
        };
        if flushes {
            self.flush()?;
        }
        Ok(result)
    }

    /// Runs code on a value, or on each of its items if it is a collection.
    fn each_entity(
        &mut self,
        value: &Value<'a>,
        run: &mut dyn FnMut(&mut Self, &Value<'a>) -> Fallible<Value<'a>>,
    ) -> Fallible<Value<'a>> {
        if !matches!(value.targets(), [(_, Target::List(_)), ..]) {
            return run(self, value);
        }
        let mut results = Vec::new();
        for (present, item) in self.in_order(value, "the entities")? {
            results.extend(self.when(&present, |this| run(this, &item))?.map(|result| (present, result)));
        }
        Ok(self.new_list(results, Vec::new()))
    }

    fn write_entity(
        &mut self,
        operation: Operation,
        value: &Value<'a>,
        skip_nulls: bool,
        request: Request<'a, '_>,
    ) -> Fallible<Value<'a>> {
        let returns = request.declared.map_or_else(Type::default, |method| method.returns.clone());
        self.each_target(value, "the entity", |this, target| {
            let (entity, itself) = (this.entity_of(target)?, Value::of(target.clone()));
            let (found, key) = this.lookup(entity, std::slice::from_ref(&itself))?;
            let unset =
                key == [Expr::Int(0)] && this.schema.tables[entity.table].columns.iter().any(|column| column.generated);
            let overwrites = found.and(Expr::Bool(operation != Operation::Insert && !unset));
            let stored = match operation {
                Operation::Insert if entity.managed => this.persist(&itself, &[]).map(|()| itself.clone())?,
                _ if entity.managed => this.save(&itself)?,
                _ => this.either(&overwrites, |this, overwrites| {
                    if overwrites {
                        this.update_object(target, &key, skip_nulls)?;
                    } else if operation != Operation::Update {
                        this.insert_object(target, Vec::new(), skip_nulls)?;
                    }
                    Ok(itself.clone())
                })?,
            };
            let done = if operation == Operation::Update { overwrites } else { Expr::TRUE };
            Ok(match returns.name {
                "int" | "Integer" | "boolean" | "Boolean" => {
                    this.as_declared(Value::boolean(done), &returns, request.repository)
                }
                // A count of rows or the new key: the name does not tell.
                "long" | "Long" => this.opaque_at(request.call.node),
                _ => stored,
            })
        })
    }

    fn by_key(&mut self, reading: &Reading, entity: &'a Entity<'a>, request: Request<'a, '_>) -> Fallible<Value<'a>> {
        let arguments = request.call.arguments;
        if let [list] = arguments
            && matches!(list.targets(), [(_, Target::List(_)), ..])
        {
            if reading.operation != Operation::Delete {
                let key = self.schema.tables[entity.table].sole_key().ok_or_else(|| request.call.unsupported())?;
                let among = Term::Column(self.schema.column((entity.table, key)).name.clone())
                    .one_of([Term::Argument("1".into())]);
                return self.answer(&Query::new(verb(reading.operation), among), entity.table, Some(entity), request);
            }
            return self.each_entity(list, &mut |this, item| {
                this.by_key(
                    reading,
                    entity,
                    Request { call: Call { arguments: std::slice::from_ref(item), ..request.call }, ..request },
                )
            });
        }
        let (found, key) = self.lookup(entity, arguments)?;
        let answer = match reading.operation {
            Operation::Find if reading.subject == "Reference" => Answer::Rows(vec![(Expr::TRUE, key)]),
            Operation::Find => Answer::Rows(vec![(found, key)]),
            Operation::Delete => {
                self.delete_rows(entity, vec![(found.clone(), key)])?;
                Answer::Value(Value::boolean(found))
            }
            _ => Answer::Value(Value::boolean(found)),
        };
        let implied = Type::named(if request.call.name == "findById" { "Optional" } else { "" });
        self.shape(answer, entity.table, Some(entity), request, implied)
    }

    fn delete_rows(&mut self, entity: &'a Entity<'a>, rows: Vec<(Expr, Vec<Expr>)>) -> Fallible<()> {
        if !entity.managed {
            return self.delete(entity.table, rows);
        }
        self.rely_on_order(&[entity.table][..usize::from(rows.len() > 1)]);
        rows.into_iter().try_for_each(|(doomed, key)| {
            let row = self.materialise(entity, &key)?;
            self.when(&doomed, |this| this.remove(&row)).map(drop)
        })
    }

    fn by_criteria(
        &mut self,
        reading: &Reading,
        limit: Option<usize>,
        entity: &'a Entity<'a>,
        request: Request<'a, '_>,
    ) -> Fallible<Option<Value<'a>>> {
        let scope = RowScope { table: entity.table, entity: Some(entity), row: &[], arguments: &[] };
        let is_property = |name: &str| self.column_named(name, &scope).is_some();
        let query = Query::derive(verb(reading.operation), reading.criteria.unwrap_or(""), &is_property);
        let Some(query) = query
            .filter(|query| query.arguments() == request.call.arguments.len())
            .map(|query| Query { limit, ..query })
        else {
            return Ok(None);
        };
        if reading.operation != Operation::Delete {
            return self.answer(&query, entity.table, Some(entity), request).map(Some);
        }
        let arguments = request.call.arguments.iter().map(|argument| (String::new(), argument.clone())).collect_vec();
        self.flush()?;
        let Answer::Rows(rows) = self.run_query(&query, RowScope { arguments: &arguments, ..scope })? else {
            return Ok(None);
        };
        let count = Value::int(self.count_of(rows.iter().map(|row| row.0.clone())));
        self.delete_rows(entity, rows)?;
        self.shape(Answer::Value(count), entity.table, Some(entity), request, Type::default()).map(Some)
    }

    fn is_spring_data(&self, class: ClassId) -> bool {
        let mut parents = self.program.lineage(class).flat_map(|class| &class.supertypes);
        parents.any(|parent| {
            parent.name.ends_with("Repository")
                && self
                    .program
                    .named(parent.name)
                    .is_none_or(|it| self.program[it].qualified.contains("springframework"))
        })
    }
}

/// The query that selects what an operation works on.
fn verb(operation: Operation) -> Verb {
    match operation {
        Operation::Exists => Verb::Exists,
        Operation::Count => Verb::Aggregate(Aggregate::Count, Term::Int(1), Term::Null),
        _ => Verb::Rows,
    }
}
