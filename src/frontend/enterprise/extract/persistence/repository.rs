//! Simple components: repository methods that have no code, but a query or a telling name.

use itertools::Itertools;

use crate::frontend::enterprise::config::Text;
use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::database::query::Answer;
use crate::frontend::enterprise::extract::database::term::RowScope;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::Value;
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::{ClassId, Method, Type};
use crate::frontend::enterprise::mapping::{Entity, table_named};
use crate::frontend::enterprise::sql::Query;
use crate::ir::{Expr, Op};
use crate::source::{Diagnostic, Fallible};

/// The method that is being derived.
#[derive(Clone, Copy)]
pub struct Request<'a, 'c> {
    pub repository: ClassId,
    pub declared: Option<&'a Method<'a>>,
    pub call: Call<'a, 'c>,
}

impl<'a> Machine<'a, '_> {
    /// What the configuration says that a method means.
    pub fn mapped(&self, class: ClassId, method: &str) -> Option<&'a Text> {
        self.program
            .lineage(class)
            .find_map(|class| self.app.settings.methods.get(format!("{}.{method}", class.name).as_str()))
    }

    /// The entity that a method is about: by its signature, by the repository's type arguments, or by its name.
    pub fn subject(&self, request: Request<'a, '_>) -> Option<&'a Entity<'a>> {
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
                node.string().ok_or_else(|| unsupported(node.span(), "a query that is no literal"))?,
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

    pub fn answer(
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
    pub fn shape(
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
}
