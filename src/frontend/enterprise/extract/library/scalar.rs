//! The methods of numbers, strings, dates and enums.

use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::{Kind, Value};
use crate::frontend::enterprise::java::ClassId;
use crate::ir::{Expr, Op};
use crate::source::Fallible;

const ARITHMETIC: &[(&str, &str)] = &[
    ("add", "+"),
    ("sum", "+"),
    ("addExact", "+"),
    ("plusDays", "+"),
    ("subtract", "-"),
    ("subtractExact", "-"),
    ("minusDays", "-"),
    ("multiply", "*"),
    ("multiplyExact", "*"),
    ("isBefore", "<"),
    ("before", "<"),
    ("isAfter", ">"),
    ("after", ">"),
];

pub fn operator(method: &str) -> Option<&'static str> {
    ARITHMETIC.iter().find(|known| known.0 == method).map(|known| known.1)
}

impl<'a> Machine<'a, '_> {
    pub fn numeric(
        &mut self,
        method: &str,
        left: &Value<'a>,
        right: &Value<'a>,
        call: Call<'a, '_>,
    ) -> Fallible<Value<'a>> {
        self.dereference(left, "the argument")?;
        self.dereference(right, "the argument")?;
        let (a, b) = (left.expr(), right.expr());
        let less = Expr::binary(Op::Lt, a.clone(), b.clone());
        Ok(match method {
            "min" => self.merge(&less, left.clone(), right.clone()),
            "max" => self.merge(&less, right.clone(), left.clone()),
            "compare" | "compareTo" => {
                let rest = self.choose(&a.equals(b), Expr::Int(0), Expr::Int(1));
                Value::int(self.choose(&less, Expr::Int(-1), rest))
            }
            _ => return self.operate(operator(method).unwrap_or(""), left, right, call.node),
        })
    }

    /// A method of a number, a string, a date or an enum that is not null.
    pub fn scalar_method(&mut self, this: &Value<'a>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let this = Value { null: Expr::FALSE, ..this.clone() };
        let zero = Value::int(Expr::Int(0));
        let kind = this.kind().unwrap_or(Kind::Opaque);
        let is_number = matches!(kind, Kind::Int | Kind::Decimal);
        match (call.name, call.arguments) {
            ("equals" | "isEqual", [other]) => self.same(&this, other).map(Value::boolean),
            _ if let Kind::Enum(class) = kind => self.enum_method(&this, class, call),
            ("isEmpty" | "isBlank", []) if kind == Kind::Text => Ok(Value::boolean(this.expr().equals(self.text("")))),
            ("trim" | "strip" | "toString", []) if kind == Kind::Text => Ok(this),
            ("booleanValue" | "doubleValue", []) | ("setScale", _) => Ok(this),
            ("intValue" | "longValue" | "intValueExact" | "longValueExact", []) => Ok(Value::int(this.expr())),
            ("signum", []) if is_number => self.numeric("compare", &this, &zero, call),
            ("negate", []) if is_number => self.numeric("subtract", &zero, &this, call),
            ("abs", []) if is_number => {
                let negated = self.numeric("subtract", &zero, &this, call)?;
                self.numeric("max", &this, &negated, call)
            }
            (name, [other])
                if is_number && (operator(name).is_some() || matches!(name, "min" | "max" | "compareTo")) =>
            {
                self.numeric(name, &this, other, call)
            }
            _ => self.harmless(call),
        }
    }

    fn enum_method(&mut self, this: &Value<'a>, class: ClassId, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        match (call.name, call.arguments) {
            ("name" | "toString", []) if self.select(class, call).is_none() => {
                Ok(Value::scalar(Kind::Text, this.expr()))
            }
            ("ordinal", []) => self.ordinal(this, class),
            ("compareTo", [other]) => {
                self.dereference(other, "the argument")?;
                let (own, theirs) = (self.ordinal(this, class)?, self.ordinal(other, class)?);
                self.numeric("subtract", &own, &theirs, call)
            }
            _ if self.program[class].constants.iter().all(|(_, body)| body.is_none()) => {
                self.instance_method(class, this.clone(), call)
            }
            _ => self.each_constant(this, class, |machine, position| {
                machine.instance_method(
                    machine.program[class].constants[position].1.unwrap_or(class),
                    this.clone(),
                    call,
                )
            }),
        }
    }

    pub fn ordinal(&mut self, value: &Value<'a>, class: ClassId) -> Fallible<Value<'a>> {
        self.each_constant(value, class, |_, position| Ok(Value::int(Expr::Int(position as i64))))
    }
}
