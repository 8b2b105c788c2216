//! Simplifies expressions by what earlier tests have established.

use rustc_hash::FxHashMap;

use crate::ir::{Expr, Op, Range, System, VarId};

#[derive(Default)]
pub struct Facts {
    known: FxHashMap<Expr, Range>,
    /// What was known before each assumption.
    undo: Vec<(Expr, Option<Range>)>,
}

pub fn reads(expr: &Expr, variable: VarId) -> bool {
    expr.contains(&|part| matches!(part, Expr::Read(read, _) if *read == variable))
}

impl Facts {
    pub fn range(&self, system: &System, expr: &Expr) -> Range {
        system.range_given(expr, &|part| self.known.get(part).copied())
    }

    pub fn learn(&mut self, expr: Expr, range: Range) {
        self.undo.push((expr.clone(), self.known.insert(expr, range)));
    }

    pub fn forget(&mut self, variable: VarId) {
        self.known.retain(|expr, _| !reads(expr, variable));
        self.undo.clear();
    }

    pub fn assume(&mut self, system: &System, condition: &Expr, holds: bool) {
        match condition {
            Expr::Bool(_) => return,
            Expr::Not(inner) => return self.assume(system, inner, !holds),
            Expr::And(parts) if holds => parts.iter().for_each(|part| self.assume(system, part, true)),
            Expr::Or(parts) if !holds => parts.iter().for_each(|part| self.assume(system, part, false)),
            Expr::Binary(op, operands) => {
                self.learn(!condition.clone(), Range::only((!holds).into()));
                if let (Some(op), Some(limit)) =
                    (if holds { Some(*op) } else { op.negated() }, operands[1].as_constant())
                {
                    self.learn(operands[0].clone(), narrowed(self.range(system, &operands[0]), op, limit));
                }
            }
            _ => {}
        }
        self.learn(condition.clone(), Range::only(holds.into()));
    }

    /// Runs code with a further assumption, and whatever it assumes itself, in force.
    pub fn given<T>(&mut self, system: &System, condition: &Expr, holds: bool, run: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.undo.len();
        self.assume(system, condition, holds);
        let result = run(self);
        for (expr, before) in self.undo.drain(mark..).rev() {
            match before {
                Some(range) => self.known.insert(expr, range),
                None => self.known.remove(&expr),
            };
        }
        result
    }

    pub fn simplify(&mut self, system: &System, expr: &Expr) -> Expr {
        let simpler = match expr {
            _ if self.known.get(expr).is_some_and(|range| range.as_constant().is_some()) => expr.clone(),
            Expr::And(parts) => Expr::all(self.in_turn(system, parts, true)),
            Expr::Or(parts) => Expr::any(self.in_turn(system, parts, false)),
            Expr::Ite(parts) => {
                let condition = self.simplify(system, &parts[0]);
                let [then, otherwise] = [(true, &parts[1]), (false, &parts[2])]
                    .map(|(holds, part)| self.given(system, &condition, holds, |facts| facts.simplify(system, part)));
                if then == otherwise { then } else { Expr::ite(condition, then, otherwise) }
            }
            _ => match expr.map_children(|child| self.simplify(system, child)) {
                Expr::Binary(op, same) if op.is_comparison() && same[0] == same[1] => {
                    Expr::Bool(op.apply(0, 0) == Some(1))
                }
                other => other,
            },
        };
        match self.range(system, &simpler).as_constant() {
            Some(value) if system.is_boolean(&simpler) => Expr::Bool(value != 0),
            _ => simpler,
        }
    }

    /// Simplifies each part of a junction, given that those before it did not decide it.
    fn in_turn(&mut self, system: &System, parts: &[Expr], neutral: bool) -> Vec<Expr> {
        self.given(system, &Expr::TRUE, true, |facts| {
            let part = |part| {
                let part = facts.simplify(system, part);
                facts.assume(system, &part, neutral);
                part
            };
            parts.iter().map(part).collect()
        })
    }
}

fn narrowed(range: Range, op: Op, limit: i64) -> Range {
    let Range { low, high } = range;
    range.intersection(match op {
        Op::Eq => Range::only(limit),
        Op::Ne => Range { low: low + i64::from(low == limit), high: high - i64::from(high == limit) },
        Op::Lt => Range { low, high: limit - 1 },
        Op::Le => Range { low, high: limit },
        Op::Gt => Range { low: limit + 1, high },
        Op::Ge => Range { low: limit, high },
        _ => range,
    })
}
