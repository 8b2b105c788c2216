//! Entry points: the environment's arguments, the call, and the commit.

use itertools::Itertools;

use super::control::Leave;
use super::value::{Kind, Target, Value};
use super::{Application, Frame, Machine};
use crate::frontend::enterprise::config::{Rollback, lists};
use crate::frontend::enterprise::draft::{Argument, Draft, Source, Transaction, Values, negate};
use crate::frontend::enterprise::java::{ClassId, Form, Method, Type};
use crate::ir::{Expr, LocalId, Op};
use crate::source::{Diagnostic, Fallible};

/// How deep the objects in an argument may be nested.
const DEPTH: usize = 3;

/// A method that the environment may call.
pub struct Entry<'a> {
    pub name: String,
    /// The type by which callers know the component, and the class that stands behind it.
    pub known_as: ClassId,
    pub class: ClassId,
    pub method: &'a Method<'a>,
}

/// The draft of all the transactions, or why some have none.
pub fn extract<'a>(app: &'a Application<'a>, entries: &[Entry<'a>]) -> Result<Draft, Vec<Diagnostic>> {
    let mut draft = Draft::default();
    let mut problems = Vec::new();
    for entry in entries {
        match Machine::new(app, &mut draft, entry).transaction(entry) {
            Ok(transaction) => draft.transactions.push(transaction),
            Err(problem) if problems.contains(&problem) => {}
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { Ok(draft) } else { Err(problems) }
}

impl<'a, 'd> Machine<'a, 'd> {
    fn new(app: &'a Application<'a>, draft: &'d mut Draft, entry: &Entry<'a>) -> Self {
        let this = Value::of(Target::Component(entry.class));
        Self {
            app,
            schema: app.schema,
            program: app.program,
            draft,
            steps: Vec::new(),
            inputs: Vec::new(),
            choices: Vec::new(),
            path: Expr::TRUE,
            refuted: Default::default(),
            exits: Vec::new(),
            handlers: Vec::new(),
            frame: Frame { class: entry.method.owner, this, locals: Vec::new(), quiet: false },
            calls: Vec::new(),
            site: entry.method.node.field("name").unwrap_or(entry.method.node).span(),
            named: Default::default(),
            members: Default::default(),
            cells: Vec::new(),
            objects: Vec::new(),
            lists: Vec::new(),
            constants: Default::default(),
            initialising: false,
            session: Default::default(),
            cascading: Vec::new(),
            work: 0,
            changes: 0,
            depth: 0,
        }
    }

    fn transaction(mut self, entry: &Entry<'a>) -> Fallible<Transaction> {
        let (method, span) = (entry.method, self.site);
        let (mut values, mut arguments) = (Vec::new(), Vec::new());
        for param in &method.params {
            let marked = param.node.annotations().has_any(&["Nullable"]);
            let (value, argument) = self.argument(&entry.name, param.name, &param.ty, method.owner, marked)?;
            values.push(value);
            arguments.push((param.name.to_owned(), argument));
        }
        self.enter(self.program.transactional(entry.class, method));
        let mark = self.mark();
        let result = self.inline(method, self.frame.this.clone(), &values)?;
        if self.app.settings.rollback == Rollback::Always && matches!(method.returns.name, "boolean" | "Boolean") {
            self.abort_if(&negate(&result.is_true()))?;
        }
        self.rejoin(&mark, |leave| matches!(leave, Leave::Throw(_)));
        self.flush()?;
        self.enforce_at_commit()?;
        // A choice that is not made takes one value, so that it does not multiply the call.
        for (choice, unmade, when) in std::mem::take(&mut self.choices) {
            self.abort_if(&negate(&when).and(choice.differs(unmade)))?;
        }
        let callee = (self.program[entry.known_as].qualified.clone(), method.name.into());
        Ok(Transaction { name: entry.name.clone(), span, callee, arguments, inputs: self.inputs, steps: self.steps })
    }

    fn input(&mut self, name: &str, boolean: bool, values: Values) -> LocalId {
        let input = self.draft.add_temp(name, boolean, Source::Input(values));
        self.inputs.push(input);
        input
    }

    /// Any value of a type. `path` names it, as in `order.customerId`.
    fn argument(
        &mut self,
        transaction: &str,
        path: &str,
        ty: &Type<'a>,
        within: ClassId,
        nullable: bool,
    ) -> Fallible<(Value<'a>, Argument)> {
        let (value, argument) = match (self.scalar_kind(ty.name, within), self.program.find(ty.name, within)) {
            (Some(kind), _) => self.scalar_argument(path, kind, ty),
            _ if path.matches(['.', '[']).count() >= DEPTH => (unmodelled(path), Argument::Null),
            _ if ty.is_collection() && !ty.arguments.is_empty() => self.list_argument(transaction, path, ty, within)?,
            (_, Some(class)) if matches!(self.program[class].form, Form::Class | Form::Record) => {
                self.object_argument(transaction, path, class)?
            }
            _ => (unmodelled(path), Argument::Null),
        };
        if ty.is_primitive() || !(nullable || lists(&self.app.settings.nullable, &format!("{transaction}.{path}"))) {
            return Ok((value, argument));
        }
        let null = self.input(&format!("{path} is null"), true, Values::Any);
        Ok((value.or_null(Expr::Local(null)), Argument::Nullable(null, Box::new(argument))))
    }

    fn scalar_argument(&mut self, path: &str, kind: Kind, ty: &Type) -> (Value<'a>, Argument) {
        let (values, java) = match kind {
            Kind::Enum(class) => {
                let constants = self.constants_of(class).into_iter().map(|name| self.draft.text_id(name));
                (Values::Texts(constants.collect()), self.program[class].qualified.clone())
            }
            _ => (Values::Any, ty.name.into()),
        };
        if kind == Kind::Decimal {
            self.draft.assumptions.insert("decimal arguments are whole numbers".into());
        }
        let input = self.input(path, kind == Kind::Bool, values);
        (Value::scalar(kind, Expr::Local(input)), Argument::Scalar(input, java))
    }

    fn list_argument(
        &mut self,
        transaction: &str,
        path: &str,
        ty: &Type<'a>,
        within: ClassId,
    ) -> Fallible<(Value<'a>, Argument)> {
        let most = self.app.elements;
        self.draft.assumptions.insert(format!("a collection that is passed in has at most {most} items (ELEMENTS)"));
        let length = self.input(&format!("{path}.size"), false, Values::Between(0, most as i64));
        let (mut items, mut arguments) = (Vec::new(), Vec::new());
        for at in 0..most {
            let (item, argument) = self.argument(transaction, &format!("{path}[{at}]"), ty.element(), within, false)?;
            items.push((Expr::Local(length).with(Op::Gt, at as i64), item));
            arguments.push(argument);
        }
        if ty.is_set() {
            for [(_, earlier), (present, later)] in items.clone().iter().array_combinations() {
                let repeated = present.clone().and(self.same(earlier, later)?);
                self.abort_if(&repeated)?;
            }
        }
        let element = self
            .program
            .find(ty.element().name, within)
            .map_or(ty.element().name, |class| &self.program[class].qualified);
        let brackets = match ty.name {
            "[]" => (format!("new {element}[] {{"), "}"),
            _ => (
                format!(
                    "new java.util.{}<>(java.util.Arrays.asList(",
                    if ty.is_set() { "LinkedHashSet" } else { "ArrayList" }
                ),
                "))",
            ),
        };
        Ok((self.new_list(items, Vec::new()), Argument::List(length, arguments, brackets)))
    }

    fn object_argument(&mut self, transaction: &str, path: &str, class: ClassId) -> Fallible<(Value<'a>, Argument)> {
        let (program, object) = (self.program, self.allocate(class));
        let mut fields = Vec::new();
        for (at, field) in program.instance_fields(class).enumerate() {
            let annotations = field.node.annotations();
            if !annotations.has_any(&["GeneratedValue"]) {
                let (path, nullable) = (format!("{path}.{}", field.name), annotations.has_any(&["Nullable"]));
                let (value, argument) = self.argument(transaction, &path, &field.ty, field.owner, nullable)?;
                self.store(self.objects[object].fields[at].1, value);
                fields.push((field.name.to_owned(), argument));
            }
        }
        let (class, is_record) = (program[class].qualified.clone(), program[class].form == Form::Record);
        Ok((Value::of(Target::Object(object)), Argument::Object { class, is_record, fields }))
    }
}

fn unmodelled<'a>(path: &str) -> Value<'a> {
    Value::of(Target::Unmodelled(format!("the argument `{path}`, whose values cannot be listed,").into()))
}
