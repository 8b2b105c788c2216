//! Lambdas and method references.

use super::call::Call;
use crate::frontend::enterprise::extract::control::Leave;
use crate::frontend::enterprise::extract::value::{Target, Value};
use crate::frontend::enterprise::extract::{Frame, Machine, unsupported};
use crate::frontend::enterprise::java::{Node, Type};
use crate::limits;
use crate::source::Fallible;

impl<'a> Machine<'a, '_> {
    /// Runs code that may lead back to itself without calling a method.
    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        self.spend()?;
        if self.depth == limits::NESTING {
            return Err(unsupported(self.site, "recursion without a bound"));
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    /// Calls a lambda or a method reference.
    pub fn apply(&mut self, function: &Value<'a>, arguments: &[Value<'a>]) -> Fallible<Value<'a>> {
        self.each_target(function, "the function", |this, target| {
            let Target::Function(node, frame) = target else { return Err(unsupported(this.site, "this function")) };
            let outer = std::mem::replace(&mut this.frame, Frame::clone(frame));
            let result = this.nested(|this| match node.kind() {
                "lambda_expression" => this.lambda(*node, arguments),
                _ => this.reference(*node, arguments),
            });
            this.frame = outer;
            result
        })
    }

    fn lambda(&mut self, node: Node<'a>, arguments: &[Value<'a>]) -> Fallible<Value<'a>> {
        let (params, body) = (node.part("parameters")?, node.part("body")?);
        let params = if params.kind() == "identifier" { vec![params] } else { params.children() };
        for (param, argument) in params.into_iter().zip(arguments) {
            self.declare(param.field("name").unwrap_or(param).text(), &Type::default(), Some(argument.clone()))?;
        }
        if body.kind() != "block" {
            return self.evaluate(body);
        }
        let mark = self.mark();
        self.execute(body)?;
        Ok(self.rejoin(&mark, |leave| leave == Leave::Return))
    }

    fn reference(&mut self, node: Node<'a>, arguments: &[Value<'a>]) -> Fallible<Value<'a>> {
        let (owner, name) = (node.first()?, node.text().rsplit("::").next().unwrap_or("").trim());
        let call = Call { name, arguments, node };
        if name == "new" {
            return self.construct(Type::of(owner).name, call);
        }
        if self.is_logger(owner) {
            return Ok(self.opaque_at(node));
        }
        let receiver = self.evaluate(owner)?;
        let is_static = match receiver.targets() {
            [(_, Target::Class(_, Some(class)))] => self.select(*class, call).is_some_and(|method| method.is_static),
            [(_, Target::Class(class, None))] => {
                matches!(*class, "Objects" | "Math") || matches!(name, "sum" | "valueOf")
            }
            _ => true,
        };
        match arguments.split_first() {
            Some((first, rest)) if !is_static => self.invoke(first, Call { arguments: rest, ..call }),
            _ => self.invoke(&receiver, call),
        }
    }
}
