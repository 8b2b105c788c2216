//! `Optional`, which is a value that may be null.

use crate::frontend::enterprise::draft::{Concern, negate};
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::Value;
use crate::ir::Expr;
use crate::source::Fallible;

impl<'a> Machine<'a, '_> {
    pub fn optional_method(&mut self, inner: &Value<'a>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let (empty, held) = (&inner.null, Value { null: Expr::FALSE, ..inner.clone() });
        let argument = std::slice::from_ref(&held);
        match (call.name, call.arguments) {
            ("isPresent", []) => Ok(Value::boolean(negate(empty))),
            ("isEmpty", []) => Ok(Value::boolean(empty.clone())),
            ("orElse", [other]) => Ok(self.merge(empty, other.clone(), held)),
            ("stream", []) => Ok(self.new_list(vec![(negate(empty), held)], Vec::new())),
            ("get" | "getAsInt" | "getAsLong" | "orElseThrow", supplier) => {
                self.when(empty, |this| {
                    if call.name != "orElseThrow" {
                        this.flag(Concern::NullDereference, format!("`{}` is empty", call.receiver()), Vec::new());
                    }
                    let [supplier] = supplier else { return this.raise("NoSuchElementException") };
                    let exception = this.apply(supplier, &[])?;
                    this.throw(&exception)
                })?;
                Ok(held)
            }
            (name, [function, rest @ ..]) => self.either(empty, |this, is_empty| match (name, is_empty, rest) {
                ("orElseGet" | "or", true, _) => this.apply(function, &[]),
                ("orElseGet", false, _) => Ok(held.clone()),
                ("or", false, _) => Ok(Value::optional(held.clone())),
                ("ifPresentOrElse", true, [otherwise]) => this.apply(otherwise, &[]),
                ("ifPresent" | "map" | "flatMap" | "filter", true, _) => Ok(Value::optional(Value::NULL)),
                ("ifPresent" | "ifPresentOrElse", false, _) => this.apply(function, argument).map(|_| Value::NULL),
                ("flatMap", false, _) => this.apply(function, argument),
                ("map", false, _) => this.apply(function, argument).map(Value::optional),
                ("filter", false, _) => {
                    let refused = negate(&this.apply(function, argument)?.truth());
                    Ok(Value::optional(held.clone().or_null(refused)))
                }
                _ => Err(call.unsupported()),
            }),
            _ => Err(call.unsupported()),
        }
    }
}
