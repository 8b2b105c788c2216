//! Java's operators.

use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::value::{Kind, Target, Value, equal, same_key};
use crate::frontend::enterprise::java::{Node, Type};
use crate::ir::{Expr, Op};
use crate::source::Fallible;

const OPERATORS: [Op; 9] = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Rem, Op::Lt, Op::Le, Op::Gt, Op::Ge];

impl<'a> Machine<'a, '_> {
    pub fn unary(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let operand = node.part("operand")?;
        if node.field_text("operator") == "!" {
            return Ok(Value::boolean(negate(&self.test(operand)?)));
        }
        let value = self.evaluate(operand)?;
        self.dereference(&value, operand.text())?;
        self.operate(node.field_text("operator"), &Value::int(Expr::Int(0)), &value, node)
    }

    pub fn binary(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let (left, right, operator) = (node.part("left")?, node.part("right")?, node.field_text("operator"));
        if let "&&" | "||" = operator {
            let first = self.test(left)?;
            let needed = if operator == "&&" { first.clone() } else { negate(&first) };
            let second = self.when(&needed, |this| this.test(right))?.unwrap_or(Expr::Bool(operator == "&&"));
            return Ok(Value::boolean(self.compact(if operator == "&&" {
                first.and(second)
            } else {
                first.or(second)
            })));
        }
        let (first, second) = (self.evaluate(left)?, self.evaluate(right)?);
        if let "==" | "!=" = operator {
            // Comparing with a primitive unboxes the other side.
            for (primitive, other, text) in [(left, &second, right.text()), (right, &first, left.text())] {
                if self.is_primitive(primitive) {
                    self.dereference(other, text)?;
                }
            }
            let same = self.same(&first, &second)?;
            return Ok(Value::boolean(if operator == "==" { same } else { negate(&same) }));
        }
        if !joins_text(operator, &first, &second) {
            self.dereference(&first, left.text())?;
            self.dereference(&second, right.text())?;
        }
        self.operate(operator, &first, &second, node)
    }

    fn is_primitive(&self, node: Node) -> bool {
        let local = self.frame.locals.iter().rev().find(|local| local.0 == node.text());
        matches!(node.kind(), "decimal_integer_literal" | "true" | "false")
            || local.is_some_and(|local| Type::named(local.1).is_primitive())
    }

    /// An operator on two values that are not null.
    pub fn operate(&mut self, operator: &str, left: &Value<'a>, right: &Value<'a>, node: Node) -> Fallible<Value<'a>> {
        let is = |kind| left.kind() == Some(kind) || right.kind() == Some(kind);
        let op = OPERATORS.into_iter().find(|op| op.symbol() == operator);
        let (kind, expr) = match (op, operator) {
            (_, "&") if is(Kind::Bool) => (Kind::Bool, left.truth().and(right.truth())),
            (_, "|") if is(Kind::Bool) => (Kind::Bool, left.truth().or(right.truth())),
            (_, "^") if is(Kind::Bool) => (Kind::Bool, left.truth().differs(right.truth())),
            _ if is(Kind::Text) => return Ok(Value::scalar(Kind::Text, self.opaque_at(node).expr())),
            (Some(Op::Div | Op::Rem), _) if is(Kind::Decimal) => return Ok(self.opaque_at(node)),
            (Some(op @ (Op::Div | Op::Rem)), _) => {
                let by_zero = right.expr().with(Op::Eq, 0);
                if self.draft.taint(&by_zero).is_none() {
                    self.raise_if(&by_zero, "ArithmeticException")?;
                }
                (Kind::Int, Expr::ite(by_zero, Expr::Int(0), Expr::binary(op, left.expr(), right.expr())))
            }
            (Some(op), _) if op.is_comparison() => (Kind::Bool, Expr::binary(op, left.expr(), right.expr())),
            (Some(op), _) => {
                (if is(Kind::Decimal) { Kind::Decimal } else { Kind::Int }, Expr::binary(op, left.expr(), right.expr()))
            }
            (None, _) => return Ok(self.opaque_at(node)),
        };
        Ok(Value::scalar(kind, self.compact(expr)))
    }

    /// `==`, by which scalars compare their values.
    pub fn same(&mut self, first: &Value<'a>, second: &Value<'a>) -> Fallible<Expr> {
        if first.null == Expr::TRUE || second.null == Expr::TRUE {
            return Ok(first.null.clone().and(second.null.clone()));
        }
        let agree = match (first.kind(), second.kind()) {
            (Some(Kind::Bool), Some(_)) | (Some(_), Some(Kind::Bool)) => equal(first.truth(), second.truth()),
            (Some(_), Some(_)) => equal(first.expr(), second.expr()),
            (None, None) => {
                let mut pairs = Vec::new();
                for ((one, a), (other, b)) in itertools::iproduct!(first.targets(), second.targets()) {
                    pairs.push(Expr::all([one.clone(), other.clone(), self.identical(a, b)?]));
                }
                Expr::any(pairs)
            }
            (Some(Kind::Opaque), None) | (None, Some(Kind::Opaque)) => {
                self.opaque(self.site, "this comparison").truth()
            }
            _ => Expr::FALSE,
        };
        let both_set = Expr::all([negate(&first.null), negate(&second.null), agree]);
        Ok(self.compact(first.null.clone().and(second.null.clone()).or(both_set)))
    }

    fn identical(&mut self, first: &Target<'a>, second: &Target<'a>) -> Fallible<Expr> {
        Ok(match (first, second) {
            (Target::Object(a), Target::Object(b))
            | (Target::List(a), Target::List(b))
            | (Target::Component(a), Target::Component(b)) => Expr::Bool(a == b),
            (Target::Class(a, _), Target::Class(b, _)) => Expr::Bool(a == b),
            (Target::Row(a, one), Target::Row(b, other)) => Expr::Bool(a == b).and(same_key(one, other)),
            (Target::Object(object), row @ Target::Row(..)) | (row @ Target::Row(..), Target::Object(object)) => {
                let persisted = self.load(self.objects[*object].row);
                self.same(&persisted, &Value::of(row.clone()))?
            }
            (Target::Optional(a), Target::Optional(b)) => self.same(a, b)?,
            (Target::Unmodelled(subject), _) | (_, Target::Unmodelled(subject)) => {
                self.opaque(self.site, subject).truth()
            }
            _ => Expr::FALSE,
        })
    }
}

pub fn joins_text(operator: &str, first: &Value, second: &Value) -> bool {
    operator == "+" && [first.kind(), second.kind()].iter().any(|kind| matches!(kind, Some(Kind::Text | Kind::Opaque)))
}
