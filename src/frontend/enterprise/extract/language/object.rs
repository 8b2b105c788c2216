//! Making objects: constructors, initial values, and the objects behind enum constants.

use itertools::Itertools;

use super::call::Call;
use crate::frontend::enterprise::extract::value::{Kind, Object, Target, Value};
use crate::frontend::enterprise::extract::{Frame, Machine, unsupported};
use crate::frontend::enterprise::java::{ClassId, Form, Method, Node, Type};
use crate::ir::Expr;
use crate::source::Fallible;

impl<'a> Machine<'a, '_> {
    pub fn creation(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let name = Type::of(node.part("type")?).name;
        if node.child("class_body").is_some() && name != "Thread" {
            return Err(unsupported(node.span(), "an anonymous class"));
        }
        let arguments = self.evaluate_all(node.part("arguments")?)?;
        self.construct(name, Call { name, arguments: &arguments, node })
    }

    pub fn construct(&mut self, name: &'a str, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let Some(class) = self.program.find(name, self.frame.class) else { return self.library_object(name, call) };
        let this = Value::of(Target::Object(self.allocate(class)));
        self.initialise(class, &this, call)?;
        Ok(this)
    }

    /// An object whose fields are zero, false or null.
    pub fn allocate(&mut self, class: ClassId) -> usize {
        let fields = self.program.instance_fields(class).map(|field| {
            let initial = match self.scalar_kind(field.ty.name, field.owner).filter(|_| field.ty.is_primitive()) {
                Some(Kind::Bool) => Value::boolean(Expr::FALSE),
                Some(kind) => Value::scalar(kind, Expr::Int(0)),
                None => Value::NULL,
            };
            (field.name, self.new_cell(Some(initial)))
        });
        let (fields, row) = (fields.collect(), self.new_cell(Some(Value::NULL)));
        self.objects.push(Object { class, fields, row, lasting: self.initialising });
        self.objects.len() - 1
    }

    /// Runs the constructor of `class` that suits the call, or the one that Java or Lombok implies.
    fn initialise(&mut self, class: ClassId, this: &Value<'a>, call: Call<'a, '_>) -> Fallible<()> {
        let declared = &self.program[class];
        if let Some(constructor) = self.select(class, Call { name: declared.name, ..call }) {
            return self.inline(constructor, this.clone(), call.arguments).map(drop);
        }
        self.prepare(class, this, Call { arguments: &[], ..call })?;
        let all = declared.fields.iter().filter(|field| !field.is_static).collect_vec();
        let required = all.iter().copied().filter(|field| field.node.has_modifier("final") && field.initial.is_none());
        let lists = [Vec::new(), required.collect(), all];
        let fields =
            lists.into_iter().find(|fields| fields.len() == call.arguments.len()).ok_or_else(|| call.unsupported())?;
        fields
            .iter()
            .zip(call.arguments)
            .try_for_each(|(field, value)| self.set_field(this, field.name, value, "this").map(drop))
    }

    /// Calls the constructor of the superclass, and then gives the fields of `class` their initial values.
    fn prepare(&mut self, class: ClassId, this: &Value<'a>, call: Call<'a, '_>) -> Fallible<()> {
        let program = self.program;
        if let Some(parent) = program.superclass(class).filter(|&parent| !program[parent].ancestry.contains(&class)) {
            self.initialise(parent, this, call)?;
        }
        let outer =
            std::mem::replace(&mut self.frame, Frame { class, this: this.clone(), locals: Vec::new(), quiet: true });
        for (field, initial) in
            program[class].fields.iter().filter(|it| !it.is_static).filter_map(|it| Some((it, it.initial?)))
        {
            let value = self.nested(|machine| machine.evaluate(initial))?;
            self.set_field(this, field.name, &value, "this")?;
        }
        let members = program[class].node.field("body").map_or_else(Vec::new, Node::children);
        members.into_iter().filter(|member| member.kind() == "block").try_for_each(|block| self.execute(block))?;
        self.frame = outer;
        Ok(())
    }

    pub fn constructor_body(&mut self, method: &'a Method<'a>) -> Fallible<()> {
        let (this, body) = (self.frame.this.clone(), method.node.part("body")?);
        if body.child("explicit_constructor_invocation").is_none() {
            self.prepare(method.owner, &this, Call { name: method.name, arguments: &[], node: method.node })?;
        }
        self.execute(body)?;
        if self.program[method.owner].form == Form::Record && method.node.field("parameters").is_none() {
            for (name, _, cell) in self.frame.locals.clone() {
                let value = self.load(cell);
                self.set_field(&this, name, &value, "this")?;
            }
        }
        Ok(())
    }

    /// `this(...)` or `super(...)`.
    pub fn chained_constructor(&mut self, node: Node<'a>) -> Fallible<()> {
        let arguments = self.evaluate_all(node.part("arguments")?)?;
        let (class, this, name) = (self.frame.class, self.frame.this.clone(), node.field_text("constructor"));
        let call = Call { name, arguments: &arguments, node };
        if name == "this" { self.initialise(class, &this, call) } else { self.prepare(class, &this, call) }
    }

    /// The object that holds the fields of an enum constant.
    pub fn enum_object(&mut self, class: ClassId, position: usize) -> Fallible<Value<'a>> {
        let node = self.program[class].constants[position].0;
        let name = node.field_text("name");
        self.lasting(class, name, |this| {
            let arguments =
                node.field("arguments").map(|list| this.evaluate_all(list)).transpose()?.unwrap_or_default();
            this.construct(this.program[class].name, Call { name, arguments: &arguments, node })
        })
    }
}
