//! The choices of hand-written models.

use crate::frontend::enterprise::draft::{Source, Values};
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::Value;
use crate::ir::{Expr, Op, Range};
use crate::source::{Diagnostic, Fallible};

impl<'a> Machine<'a, '_> {
    pub fn choice(&mut self, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        match (call.name, call.arguments) {
            ("either", []) => Ok(Value::boolean(self.pick(0, 1).with(Op::Eq, 1))),
            ("between", [low, high]) => match low.expr().as_constant().zip(high.expr().as_constant()) {
                Some((low, high)) if low <= high && (Range { low, high }).within(Range::MACHINE) => {
                    Ok(Value::int(self.pick(low, high)))
                }
                _ => {
                    Err(Diagnostic::error("unsupported", "the ends of this choice must be constants, the lower first")
                        .at(call.node.span())
                        .help("choose between constants, and narrow the choice with `Model.require`"))
                }
            },
            ("oneOf", options @ [_, ..]) => {
                let picked = self.pick(0, options.len() as i64 - 1);
                Ok(self.first_of(
                    options.iter().zip(0..).map(|(it, at)| (picked.clone().with(Op::Eq, at), it.clone())).collect(),
                ))
            }
            _ => Err(call.unsupported()),
        }
    }

    /// All choice lies in an action's arguments, so a choice is one more of them.
    fn pick(&mut self, low: i64, high: i64) -> Expr {
        let name = format!("choice{}", self.choices.len() + 1);
        let input = self.draft.add_temp(name, false, Source::Input(Values::Between(low, high)));
        self.inputs.push(input);
        self.choices.push((Expr::Local(input), Expr::Int(low), self.path.clone()));
        Expr::Local(input)
    }
}
