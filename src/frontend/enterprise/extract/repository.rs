//! Simple components: repository methods whose meaning follows from their name or from the query on them.

use itertools::Itertools;

use super::Machine;
use super::call::Call;
use super::query::{Answer, RowScope};
use super::value::{Target, Value};
use crate::frontend::enterprise::config::Text;
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::java::{ClassId, Method, Type};
use crate::frontend::enterprise::mapping::{Entity, table_named};
use crate::frontend::enterprise::sql::{Aggregate, Query, Term, Verb, plain};
use crate::ir::{Expr, Op};
use crate::source::{Diagnostic, Fallible};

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

/// The method that is being derived.
#[derive(Clone, Copy)]
struct Request<'a, 'c> {
    repository: ClassId,
    declared: Option<&'a Method<'a>>,
    call: Call<'a, 'c>,
}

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
    /// What the configuration says that a method means.
    pub fn mapped(&self, class: ClassId, method: &str) -> Option<&'a Text> {
        self.program
            .lineage(class)
            .find_map(|class| self.app.settings.methods.get(format!("{}.{method}", class.name).as_str()))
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

    /// The entity that a method is about: by its signature, by the repository's type arguments, or by its name.
    fn subject(&self, request: Request<'a, '_>) -> Option<&'a Entity<'a>> {
        let (program, class) = (self.program, request.repository);
        let named =
            |ty: &Type| self.app.entities.get(&program.find(ty.element().name, class).or(program.named(ty.name))?);
        let returned = request.declared.and_then(|method| named(&method.returns));
        let mut arguments =
            program.lineage(class).flat_map(|class| &class.supertypes).flat_map(|parent| &parent.arguments);
        let stem = ["Repository", "Repo", "Dao", "DAO", "Mapper", "Store", "s"]
            .iter()
            .find_map(|it| program[class].name.strip_suffix(it));
        let by_name = stem.and_then(|stem| named(&Type::named(stem)));
        let methods = || program.lineage(class).flat_map(|class| &class.methods);
        let signatures = methods()
            .map(|method| &method.returns)
            .chain(methods().flat_map(|method| &method.params).map(|param| &param.ty));
        returned
            .or_else(|| arguments.find_map(named))
            .or(by_name)
            .or_else(|| signatures.filter_map(named).unique_by(|it| it.table).exactly_one().ok())
    }

    pub fn repository_method(
        &mut self,
        repository: ClassId,
        declared: Option<&'a Method<'a>>,
        call: Call<'a, '_>,
    ) -> Fallible<Value<'a>> {
        let request = Request { repository, declared, call };
        let title = format!("{}.{}", self.program[repository].name, call.name);
        let annotations = declared.map(|method| method.node.annotations()).unwrap_or_default();
        let annotated = ["Query", "Select", "Insert", "Update", "Delete"]
            .iter()
            .find_map(|name| annotations.element(name, "value"));
        let text = match (self.mapped(repository, call.name), annotated) {
            (Some(text), _) => Some((text.get_ref().clone(), self.app.settings.span(text))),
            (None, Some(node)) => Some((
                node.string().ok_or_else(|| super::unsupported(node.span(), "a query that is no literal"))?,
                node.span(),
            )),
            (None, None) => None,
        };
        let (result, how) = match text {
            Some((text, span)) if text.trim().contains(char::is_whitespace) => {
                let help =
                    "only queries on one table are modelled; replace this one with a hand-written model (`models`)";
                let query = Query::parse(&text, span).map_err(|problem| problem.help(help))?;
                (Some(self.written_query(&query, request, span)?), text.split_whitespace().join(" "))
            }
            Some((name, _)) => (self.derived(&name, request)?, format!("derived as {name}")),
            None => (self.derived(call.name, request)?, "derived from its name".into()),
        };
        self.draft.components.insert(format!("{title}: {how}"));
        result.ok_or_else(|| {
            let help = format!(
                "map it under [enterprise.methods] to SQL or a derivable name (`\"{title}\" = \"SELECT ...\"`), give it a \
                 hand-written model (`models`), or list it under `ignore` if it affects nothing"
            );
            Diagnostic::error("unsupported", format!("`{title}` has no code, and its name does not say what it does")).at(call.node.span()).help(help)
        })
    }

    fn written_query(
        &mut self,
        query: &Query,
        request: Request<'a, '_>,
        span: crate::source::Span,
    ) -> Fallible<Value<'a>> {
        let by_class = self.program.named(&query.source).and_then(|class| self.app.entities.get(&class));
        let table = by_class.map(|entity| entity.table).or_else(|| table_named(self.schema, &query.source));
        let known = self.schema.tables.iter().map(|table| &table.name);
        let table = table.ok_or_else(|| Diagnostic::unknown("table", &query.source, known).at(span))?;
        self.answer(query, table, by_class.or(self.subject(request).filter(|entity| entity.table == table)), request)
    }

    fn answer(
        &mut self,
        query: &Query,
        table: usize,
        entity: Option<&'a Entity<'a>>,
        request: Request<'a, '_>,
    ) -> Fallible<Value<'a>> {
        let params = request.declared.iter().flat_map(|method| &method.params);
        let names =
            params.map(|param| param.node.annotations().string("Param", "value").unwrap_or_else(|| param.name.into()));
        let arguments =
            names.chain(std::iter::repeat(String::new())).zip(request.call.arguments.iter().cloned()).collect_vec();
        self.flush()?;
        let answer = self.run_query(query, RowScope { table, entity, row: &[], arguments: &arguments })?;
        self.shape(answer, table, entity, request, Type::named("List"))
    }

    /// An answer in the form that the method declares, or else in that of `implied`.
    fn shape(
        &mut self,
        answer: Answer<'a>,
        table: usize,
        entity: Option<&'a Entity<'a>>,
        request: Request<'a, '_>,
        implied: Type<'a>,
    ) -> Fallible<Value<'a>> {
        let (ty, within) =
            request.declared.map_or((&implied, request.repository), |method| (&method.returns, method.owner));
        let tables = |count: usize| Vec::from_iter((count > 1).then_some(table));
        let entity = || entity.ok_or_else(|| request.call.unsupported());
        let single = match answer {
            Answer::Value(value) => self.as_declared(value, ty.element(), within),
            Answer::Rows(rows) if ty.is_collection() => {
                let items: Vec<_> = rows
                    .iter()
                    .map(|(selected, key)| Ok((selected.clone(), self.materialise(entity()?, key)?)))
                    .collect::<Fallible<_>>()?;
                return Ok(self.new_list(items, tables(rows.len())));
            }
            Answer::Rows(rows) => {
                self.at_most_one(rows.iter().map(|row| row.0.clone()).collect())?;
                let (found, key) = self.first_row(rows);
                self.materialise(entity()?, &key)?.or_null(negate(&found))
            }
            Answer::Values(items) => {
                let items = items
                    .into_iter()
                    .map(|(selected, value)| (selected, self.as_declared(value, ty.element(), within)))
                    .collect_vec();
                if ty.is_collection() {
                    let tables = tables(items.len());
                    return self.collect(items, tables, ty.name, request.call);
                }
                self.at_most_one(items.iter().map(|item| item.0.clone()).collect())?;
                self.first_or_null(items)
            }
        };
        if ty.name == "Optional" {
            Ok(Value::optional(single))
        } else {
            self.coerce(single, ty.name, request.call.node.headline())
        }
    }

    fn at_most_one(&mut self, selected: Vec<Expr>) -> Fallible<()> {
        if selected.len() < 2 {
            return Ok(());
        }
        let count = self.count_of(selected);
        self.raise_if(&count.with(Op::Gt, 1), "IncorrectResultSizeDataAccessException")
    }

    /// Nothing if the name does not say all that the method does.
    fn derived(&mut self, name: &str, request: Request<'a, '_>) -> Fallible<Option<Value<'a>>> {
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
}

/// The query that selects what an operation works on.
fn verb(operation: Operation) -> Verb {
    match operation {
        Operation::Exists => Verb::Exists,
        Operation::Count => Verb::Aggregate(Aggregate::Count, Term::Int(1), Term::Null),
        _ => Verb::Rows,
    }
}
