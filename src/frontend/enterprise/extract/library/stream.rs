//! Streams, which are evaluated at once, one stage after the other.

use crate::frontend::enterprise::draft::negate;
use crate::frontend::enterprise::extract::Machine;
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::{Items, Value};
use crate::ir::{Expr, Op};
use crate::source::Fallible;
use itertools::Itertools;

impl<'a> Machine<'a, '_> {
    /// A function's result for each item that is there.
    pub fn map(&mut self, list: usize, function: &Value<'a>) -> Fallible<Items<'a>> {
        let before = self.effects();
        let mut results = Vec::new();
        for (present, item) in self.lists[list].items.clone() {
            let result = self.when(&present, |this| this.apply(function, &[item]))?;
            results.push(result.map_or((Expr::FALSE, Value::NULL), |result| (present, result)));
        }
        if self.effects() != before {
            self.rely_on_order(&self.lists[list].tables.clone());
        }
        Ok(results)
    }

    pub fn satisfying(&mut self, list: usize, predicate: &Value<'a>, wanted: bool) -> Fallible<Vec<Expr>> {
        let answer = |answer: &Value| if wanted { answer.truth() } else { negate(&answer.truth()) };
        let answers = self.map(list, predicate)?;
        Ok(answers.into_iter().map(|(present, result)| self.compact(present.and(answer(&result)))).collect())
    }

    pub fn stream_method(&mut self, list: usize, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let (items, tables) = (self.lists[list].items.clone(), self.lists[list].tables.clone());
        Ok(match (call.name, call.arguments) {
            ("filter", [predicate]) => {
                let kept = self.satisfying(list, predicate, true)?;
                self.new_list(kept.into_iter().zip(items).map(|(kept, item)| (kept, item.1)).collect(), tables)
            }
            ("map" | "mapToInt" | "mapToLong" | "mapToDouble" | "mapToObj", [function]) => {
                let results = self.map(list, function)?;
                self.new_list(results, tables)
            }
            ("anyMatch" | "noneMatch" | "allMatch", [predicate]) => {
                let found = self.satisfying(list, predicate, call.name != "allMatch")?;
                let any = self.compact(Expr::any(found));
                Value::boolean(if call.name == "anyMatch" { any } else { negate(&any) })
            }
            ("findFirst" | "findAny", []) => {
                self.rely_on_order(&tables);
                Value::optional(self.first_or_null(items))
            }
            ("sum", []) => {
                for (present, item) in &items {
                    self.when(present, |this| this.dereference(item, "an item of the sum"))?;
                }
                Value::int(self.total(&items))
            }
            ("min" | "max", []) => {
                Value::optional(self.extreme(items, if call.name == "min" { Op::Lt } else { Op::Gt }))
            }
            ("reduce", [start, function]) => {
                self.rely_on_order(&tables);
                items.into_iter().try_fold(start.clone(), |so_far, (present, item)| {
                    let arguments = [so_far.clone(), item];
                    self.either(
                        &present,
                        |this, there| if there { this.apply(function, &arguments) } else { Ok(so_far.clone()) },
                    )
                })?
            }
            _ => return Err(call.unsupported()),
        })
    }

    pub fn total(&mut self, items: &Items<'a>) -> Expr {
        let terms = items.iter().map(|(present, item)| self.choose(present, item.expr(), Expr::Int(0))).collect_vec();
        self.compact(Expr::sum(terms))
    }

    /// The item that beats all others by a comparison; null if there is none.
    pub fn extreme(&mut self, items: Items<'a>, beats: Op) -> Value<'a> {
        items.into_iter().fold(Value::NULL, |best, (present, item)| {
            let better = present.and(best.null.clone().or(Expr::binary(beats, item.expr(), best.expr())));
            self.merge(&better, item, best)
        })
    }

    /// A number that grows with everything done whose order could matter.
    fn effects(&self) -> usize {
        self.changes + self.exits.len() + self.choices.len()
    }
}
