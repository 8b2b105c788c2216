//! Java's literals, casts and type tests.

use std::rc::Rc;

use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::value::{Data, Kind, Target, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::{ClassId, Form, Node, Type};
use crate::ir::{Expr, Range};
use crate::source::Fallible;

impl<'a> Machine<'a, '_> {
    pub fn evaluate(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        if !self.is_reachable() {
            return Ok(Value::NULL);
        }
        Ok(match node.kind() {
            "true" | "false" => Value::boolean(Expr::Bool(node.kind() == "true")),
            "null_literal" => Value::NULL,
            "decimal_integer_literal" => self.number(Kind::Int, node.text(), node),
            "decimal_floating_point_literal" => self.number(Kind::Decimal, node.text(), node),
            "string_literal" => Value::scalar(Kind::Text, self.text(&node.string().unwrap_or_default())),
            "character_literal" => Value::scalar(Kind::Text, self.text(node.text().trim_matches('\''))),
            "hex_integer_literal" | "octal_integer_literal" | "binary_integer_literal" => self.opaque_at(node),
            "class_literal" => self.class_named(Type::of(node.first()?).name),
            "this" | "super" => self.frame.this.clone(),
            "identifier" => self.identifier(node)?,
            "field_access" => self.field_access(node)?,
            "parenthesized_expression" => self.evaluate(node.first()?)?,
            "cast_expression" => self.cast(node)?,
            "unary_expression" => self.unary(node)?,
            "binary_expression" => self.binary(node)?,
            "assignment_expression" | "update_expression" => self.assignment(node)?,
            "instanceof_expression" => self.instance_test(node)?,
            "ternary_expression" => {
                let condition = self.test(node.part("condition")?)?;
                self.either(&condition, |this, holds| {
                    this.evaluate(node.part(if holds { "consequence" } else { "alternative" })?)
                })?
            }
            "switch_expression" => self.switch(node)?,
            "method_invocation" => self.invocation(node)?,
            "object_creation_expression" => self.creation(node)?,
            "lambda_expression" | "method_reference" => Value::of(Target::Function(node, Rc::new(self.frame.clone()))),
            "array_creation_expression" if let Some(items) = node.field("value") => self.evaluate(items)?,
            "array_initializer" => {
                let items = self.evaluate_all(node)?;
                self.list_of(items)
            }
            "array_access" => {
                let (array, index) = (self.evaluate(node.part("array")?)?, self.evaluate(node.part("index")?)?);
                self.element(&array, &index.expr(), node.field_text("array"))?
            }
            _ => return Err(unsupported(node.span(), format_args!("`{}`", node.headline()))),
        })
    }

    pub fn evaluate_all(&mut self, list: Node<'a>) -> Fallible<Vec<Value<'a>>> {
        list.children().into_iter().map(|item| self.evaluate(item)).collect()
    }

    pub fn test(&mut self, node: Node<'a>) -> Fallible<Expr> {
        let value = self.evaluate(node)?;
        self.dereference(&value, node.text())?;
        Ok(value.truth())
    }

    /// A whole number that the checkers can hold; any other is not modelled.
    pub fn number(&mut self, kind: Kind, written: &str, node: Node) -> Value<'a> {
        let digits = written.trim_end_matches(['l', 'L', 'd', 'D', 'f', 'F']).replace('_', "");
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        match whole.parse() {
            Ok(value) if Range::MACHINE.contains(value) && fraction.bytes().all(|digit| digit == b'0') => {
                Value::scalar(kind, Expr::Int(value))
            }
            _ => self.opaque_at(node),
        }
    }

    /// The kind of the values of a type, if they are scalars.
    pub fn scalar_kind(&self, ty: &str, within: ClassId) -> Option<Kind> {
        if let Some(class) = self.program.find(ty, within) {
            return (self.program[class].form == Form::Enum).then_some(Kind::Enum(class));
        }
        library_kind(ty)
    }

    /// A value as a variable of the named type holds it. Unboxing a null throws.
    pub fn coerce(&mut self, mut value: Value<'a>, ty: &'a str, what: &str) -> Fallible<Value<'a>> {
        if Type::named(ty).is_primitive() {
            self.dereference(&value, what)?;
            value.null = Expr::FALSE;
        }
        match (self.scalar_kind(ty, self.frame.class), value.kind()) {
            (Some(Kind::Bool), Some(_)) => value.data = Data::Scalar(Kind::Bool, value.truth()),
            (Some(kind), Some(Kind::Opaque | Kind::Int | Kind::Decimal)) => {
                value.data = Data::Scalar(kind, value.expr())
            }
            _ => {}
        }
        Ok(value)
    }

    fn cast(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let (value, ty) = (self.evaluate(node.part("value")?)?, Type::of(node.part("type")?));
        if self.program.find(ty.name, self.frame.class).is_some() && value.kind().is_none() {
            let misfit = negate(&value.null).and(negate(&self.is_instance(&value, ty.name)?));
            self.raise_if(&misfit, "ClassCastException")?;
        }
        self.coerce(value, ty.name, node.field_text("value"))
    }

    fn instance_test(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let ty = Type::of(node.field("right").ok_or_else(|| unsupported(node.span(), "a record pattern"))?);
        let value = self.evaluate(node.part("left")?)?;
        if let Some(name) = node.field("name") {
            self.declare(name.text(), &ty, Some(value.clone()))?;
        }
        if value.kind().is_some() {
            return Ok(self.opaque_at(node));
        }
        let fits = negate(&value.null).and(self.is_instance(&value, ty.name)?);
        Ok(Value::boolean(self.compact(fits)))
    }

    pub fn class_of(&self, target: &Target) -> Option<ClassId> {
        match target {
            Target::Object(object) => Some(self.objects[*object].class),
            Target::Row(class, _) | Target::Component(class) => Some(*class),
            _ => None,
        }
    }

    fn is_instance(&self, value: &Value<'a>, ty: &str) -> Fallible<Expr> {
        let fits = |(guard, target): &(Expr, Target<'a>)| {
            let fits = match (self.class_of(target), target) {
                (Some(class), _) if !self.program.extends(class, "Exception") => self.program.extends(class, ty),
                (Some(class), _) => self.exception_lineage(self.program[class].name).contains(&ty),
                (_, Target::Exception(name)) => self.exception_lineage(name).contains(&ty),
                _ => return Err(unsupported(self.site, format_args!("whether this is a `{ty}`"))),
            };
            Ok(guard.clone().and(Expr::Bool(fits || ty == "Object")))
        };
        Ok(Expr::any(value.targets().iter().map(fits).collect::<Fallible<Vec<_>>>()?))
    }
}

fn library_kind(ty: &str) -> Option<Kind> {
    match ty {
        "boolean" | "Boolean" => Some(Kind::Bool),
        "int" | "long" | "short" | "byte" | "Integer" | "Long" | "Short" | "Byte" | "BigInteger" | "LocalDate"
        | "LocalDateTime" | "Instant" | "Date" | "Timestamp" | "OffsetDateTime" | "ZonedDateTime" => Some(Kind::Int),
        "double" | "float" | "Double" | "Float" | "BigDecimal" => Some(Kind::Decimal),
        "String" | "UUID" | "char" | "Character" => Some(Kind::Text),
        _ => None,
    }
}

/// Whether the values of a type of Java's library are modelled as scalars.
pub fn is_scalar(ty: &str) -> bool {
    library_kind(ty).is_some()
}
