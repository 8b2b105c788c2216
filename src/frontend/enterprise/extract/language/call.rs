//! Calls, which are dispatched on the class of their receiver and inlined.

use itertools::Itertools;

use crate::frontend::enterprise::draft::{Act, Limit};
use crate::frontend::enterprise::extract::control::Leave;
use crate::frontend::enterprise::extract::value::{Kind, Target, Value};
use crate::frontend::enterprise::extract::{Frame, Machine, unsupported};
use crate::frontend::enterprise::java::{ClassId, Form, Method, Node, simple};
use crate::ir::Expr;
use crate::limits;
use crate::source::{Diagnostic, Fallible};

/// How deep a method may call itself before it is taken to have no bound.
const RECURSION: usize = 12;

/// A call with its arguments evaluated.
#[derive(Clone, Copy)]
pub struct Call<'a, 'c> {
    pub name: &'a str,
    pub arguments: &'c [Value<'a>],
    pub node: Node<'a>,
}

impl Call<'_, '_> {
    pub fn unsupported(&self) -> Diagnostic {
        unsupported(self.node.span(), format_args!("the call `{}`", self.node.headline()))
    }

    /// How the receiver is written.
    pub fn receiver(&self) -> &str {
        self.node.field("object").map_or("the receiver", Node::text)
    }
}

impl<'a> Machine<'a, '_> {
    pub fn invocation(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let (object, name) = (node.field("object"), node.field_text("name"));
        if object.is_some_and(|object| self.is_logger(object)) {
            self.draft.abstractions.insert((node.span(), "logging is left out".into()));
            return Ok(self.opaque_at(node));
        }
        if name == "setRollbackOnly" {
            self.stop(Act::Abort);
            return Ok(Value::NULL);
        }
        let receiver = object.map(|object| self.evaluate(object)).transpose()?;
        let arguments = self.evaluate_all(node.part("arguments")?)?;
        let call = Call { name, arguments: &arguments, node };
        match (receiver, object.map(Node::kind)) {
            _ if !self.is_reachable() => Ok(Value::NULL),
            (Some(this), Some("super")) => {
                match self.program.superclass(self.frame.class).and_then(|it| self.select(it, call)) {
                    Some(method) => self.inline(method, this, &arguments),
                    None => Ok(self.opaque_at(node)),
                }
            }
            (Some(receiver), _) => self.invoke(&receiver, call),
            (None, _) => self.unqualified(call),
        }
    }

    pub fn is_logger(&self, object: Node) -> bool {
        let name = simple(object.text());
        let field = self.program.enclosing(self.frame.class).find_map(|class| self.program.field(class, name));
        matches!(object.text(), "System.out" | "System.err")
            || match field {
                Some(field) => matches!(field.ty.name, "Logger" | "Log"),
                None => {
                    matches!(name, "log" | "logger" | "LOG" | "LOGGER")
                        && self.frame.locals.iter().all(|it| it.0 != name)
                }
            }
    }

    fn unqualified(&mut self, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let (program, class) = (self.program, self.frame.class);
        if let Some(method) = program.enclosing(class).find_map(|class| self.select(class, call))
            && (method.is_static || method.node.has_modifier("private"))
        {
            let this = if method.is_static { Value::NULL } else { self.frame.this.clone() };
            return self
                .ignored(program[method.owner].name, call)
                .map_or_else(|| self.inline(method, this, call.arguments), Ok);
        }
        let imported = program.static_sources(call.name, class).into_iter().find(|owner| {
            self.select(class, call).is_none()
                && program.named(owner).is_none_or(|owner| self.select(owner, call).is_some())
        });
        let receiver = imported.map_or_else(|| self.frame.this.clone(), |owner| self.class_named(owner));
        self.invoke(&receiver, call)
    }

    pub fn invoke(&mut self, receiver: &Value<'a>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        if receiver.kind().is_some() {
            self.dereference(receiver, call.receiver())?;
            return self.scalar_method(receiver, call);
        }
        self.each_target(receiver, call.receiver(), |this, target| match target {
            Target::Component(class) => this.component_method(*class, call),
            Target::External(ty) => this.external_method(ty, call),
            Target::Class(name, class) => this.static_method(name, *class, call),
            Target::Function(..) => this.apply(&Value::of(target.clone()), call.arguments),
            Target::List(list) => this.list_method(*list, call),
            Target::Optional(inner) => this.optional_method(inner, call),
            Target::Builder(object) => {
                let built = Value::of(Target::Object(*object));
                let [value] = call.arguments else { return Ok(built) };
                this.set_field(&built, call.name, value, "the builder")?;
                Ok(Value::of(target.clone()))
            }
            _ => match this.class_of(target) {
                Some(class) => this.instance_method(class, Value::of(target.clone()), call),
                None => Ok(this.opaque_at(call.node)),
            },
        })
    }

    /// A method of an object whose class is known, also one that Lombok or a record implies.
    pub fn instance_method(&mut self, class: ClassId, this: Value<'a>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let program = self.program;
        if let Some(result) = program.lineage(class).find_map(|class| self.ignored(class.name, call)) {
            return Ok(result);
        }
        if let Some(method) = self.select(class, call).filter(|method| method.body.is_some()) {
            return self.inline(method, this, call.arguments);
        }
        let accessed = |prefixes: &[&str]| {
            let stems = prefixes.iter().filter_map(|prefix| call.name.strip_prefix(prefix)).collect_vec();
            program.instance_fields(class).find(|field| stems.iter().any(|stem| stem.eq_ignore_ascii_case(field.name)))
        };
        match (call.name, call.arguments) {
            (_, []) if let Some(field) = accessed(&["get", "is", ""]) => self.field(&this, field.name, "this"),
            (_, [value]) if let Some(field) = accessed(&["set"]) => {
                self.set_field(&this, field.name, value, "this").map(|_| this)
            }
            ("getClass", []) => Ok(Value::of(Target::Class(program[class].name, Some(class)))),
            ("equals", [other]) => self.equal_objects(class, &this, other).map(Value::boolean),
            ("toString" | "hashCode" | "getMessage" | "getCause" | "printStackTrace", []) => {
                Ok(self.opaque_at(call.node))
            }
            _ => Err(call.unsupported()),
        }
    }

    /// Records and Lombok's classes compare their fields; other objects their identity.
    fn equal_objects(&mut self, class: ClassId, this: &Value<'a>, other: &Value<'a>) -> Fallible<Expr> {
        let declared = &self.program[class];
        if declared.form != Form::Record && !declared.annotations.has_any(&["Data", "Value", "EqualsAndHashCode"]) {
            return self.same(this, other);
        }
        let mut alike = Vec::new();
        for (guard, target) in other.targets().iter().filter(|it| self.class_of(&it.1) == Some(class)).collect_vec() {
            let mut parts = vec![guard.clone(), !other.null.clone()];
            for field in self.program.instance_fields(class) {
                let (own, theirs) =
                    (self.field(this, field.name, "this")?, self.field(&Value::of(target.clone()), field.name, "it")?);
                parts.push(self.same(&own, &theirs)?);
            }
            alike.push(Expr::all(parts));
        }
        Ok(self.compact(Expr::any(alike)))
    }

    fn static_method(&mut self, name: &'a str, class: Option<ClassId>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        if let Some(result) = self.ignored(name, call) {
            return Ok(result);
        }
        let Some(class) = class.filter(|&class| self.program[class].qualified != "tracelift.Model") else {
            return self.library_function(name, call);
        };
        let constants = self
            .constants_of(class)
            .into_iter()
            .map(|name| Value::scalar(Kind::Enum(class), self.text(name)))
            .collect_vec();
        match (self.select(class, call), call.name, call.arguments) {
            (Some(method), ..) if method.body.is_some() => self.inline(method, Value::NULL, call.arguments),
            (_, "builder", []) => Ok(Value::of(Target::Builder(self.allocate(class)))),
            (_, "values", []) => Ok(self.list_of(constants)),
            (_, "valueOf", [text]) => {
                let unknown = Expr::all(constants.iter().map(|constant| text.expr().differs(constant.expr())));
                self.dereference(text, "the name")?;
                self.raise_if(&unknown, "IllegalArgumentException")?;
                Ok(Value::scalar(Kind::Enum(class), text.expr()))
            }
            (_, "getName" | "getSimpleName", []) => Ok(self.opaque_at(call.node)),
            _ => Err(call.unsupported()),
        }
    }

    pub fn inline(&mut self, method: &'a Method<'a>, this: Value<'a>, arguments: &[Value<'a>]) -> Fallible<Value<'a>> {
        let depth = self.calls.iter().filter(|open| std::ptr::eq(**open, method)).count();
        if self.app.recursion > 0 && depth > self.app.recursion {
            self.stop(Act::Bound(Limit::Recursion));
        } else if self.app.recursion == 0 && depth > RECURSION || self.calls.len() > limits::NESTING {
            return Err(Diagnostic::error("unsupported", format!("`{}` calls itself without a bound", method.name))
                .at(self.site)
                .help("bound the depth with `--set RECURSION=3`, or replace it with a hand-written model (`models`)"));
        }
        let quiet = self.initialising || method.is_trivial();
        let outer = std::mem::replace(&mut self.frame, Frame { class: method.owner, this, locals: Vec::new(), quiet });
        self.calls.push(method);
        let mark = self.mark();
        for (at, param) in method.params.iter().enumerate() {
            let rest = arguments.get(at..).unwrap_or_default();
            let spread = method.variadic
                && at + 1 == method.params.len()
                && !matches!(rest, [only] if matches!(only.targets(), [(_, Target::List(_))]));
            let value = if spread { self.list_of(rest.to_vec()) } else { rest.first().cloned().unwrap_or(Value::NULL) };
            self.declare(param.name, &param.ty, Some(value))?;
        }
        if method.is_constructor() {
            self.constructor_body(method)?;
        } else {
            method.body.into_iter().try_for_each(|body| self.execute(body))?;
        }
        let result = self.rejoin(&mark, |leave| leave == Leave::Return);
        let result = self.coerce(result, method.returns.name, &format!("the result of {}", method.name))?;
        self.calls.pop();
        self.frame = outer;
        Ok(result)
    }
}
