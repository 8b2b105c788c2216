//! Grounding: an action's code for given arguments, with loops, quantifiers and constants worked out.

use rustc_hash::FxHashMap;

use crate::ir::{Expr, Failure, LocalId, Move, Stmt, StmtKind, System};

type Known = FxHashMap<LocalId, Expr>;

pub struct Grounder<'a> {
    system: &'a System,
    /// For each cell of a variable that no action assigns, its value.
    constants: Vec<Option<i64>>,
    inline_calls: bool,
}

impl<'a> Grounder<'a> {
    pub fn new(system: &'a System) -> Self {
        let mut constants: Vec<Option<i64>> = system.initial_values().into_iter().map(Some).collect();
        let mut assigned = vec![false; system.variables.len()];
        for action in &system.actions {
            Stmt::visit_all(&action.effect, &mut |statement| {
                if let StmtKind::Assign(variable, ..) = statement.kind
                    && !std::mem::replace(&mut assigned[variable.index()], true)
                {
                    constants[system.cells(variable)].fill(None);
                }
            });
        }
        Self { system, constants, inline_calls: true }
    }

    /// Leaves calls in place, for a target that can share a definition between its uses.
    pub fn keeping_calls(self) -> Self {
        Self { inline_calls: false, ..self }
    }

    /// Whether no action assigns this cell's variable.
    pub fn is_constant(&self, cell: usize) -> bool {
        self.constants[cell].is_some()
    }

    pub fn expr(&self, expr: &Expr) -> Expr {
        self.simplify(expr, &mut Known::default())
    }

    pub fn with_arguments(&self, expr: &Expr, params: &[LocalId], args: &[i64]) -> Expr {
        self.simplify(expr, &mut self.arguments(params, args))
    }

    pub fn guard(&self, step: &Move) -> Expr {
        let action = &self.system[step.action];
        self.with_arguments(&action.guard, &action.params, &step.args)
    }

    /// The effect, without loops or notes. A constant index may be out of range where the code cannot be reached.
    pub fn effect(&self, step: &Move) -> Vec<Stmt> {
        let action = &self.system[step.action];
        let mut effect = Vec::new();
        self.block(&action.effect, &mut self.arguments(&action.params, &step.args), &mut effect);
        effect
    }

    fn arguments(&self, params: &[LocalId], args: &[i64]) -> Known {
        params
            .iter()
            .zip(args)
            .map(|(&param, &value)| (param, self.system.constant(self.system[param].ty, value)))
            .collect()
    }

    /// Gives whether the block can run to its end.
    fn block(&self, block: &[Stmt], known: &mut Known, out: &mut Vec<Stmt>) -> bool {
        block.iter().all(|statement| self.statement(statement, known, out))
    }

    fn statement(&self, statement: &Stmt, known: &mut Known, out: &mut Vec<Stmt>) -> bool {
        let origin = statement.origin;
        match &statement.kind {
            StmtKind::Assign(variable, indices, value) => {
                let indices: Vec<Expr> = indices.iter().map(|index| self.simplify(index, known)).collect();
                out.push(Stmt::assign(origin, *variable, indices, self.simplify(value, known)));
            }
            StmtKind::Let(local, value) => {
                let value = self.simplify(value, known);
                match value.as_constant() {
                    Some(_) => known.insert(*local, value.clone()),
                    None => known.remove(local),
                };
                out.push(Stmt::set(origin, *local, value));
            }
            StmtKind::If(condition, then, otherwise) => match self.simplify(condition, known) {
                Expr::Bool(holds) => return self.block(if holds { then } else { otherwise }, known, out),
                condition => {
                    let (mut other_known, mut then_out, mut other_out) = (known.clone(), Vec::new(), Vec::new());
                    let ends = (
                        self.block(then, known, &mut then_out),
                        self.block(otherwise, &mut other_known, &mut other_out),
                    );
                    match ends {
                        (true, true) => known.retain(|local, value| other_known.get(local) == Some(value)),
                        (false, true) => *known = other_known,
                        (_, false) => {}
                    }
                    if !(then_out.is_empty() && other_out.is_empty()) {
                        out.push(Stmt::branch(origin, condition, then_out, other_out));
                    }
                    return ends.0 || ends.1;
                }
            },
            StmtKind::For(local, body) => {
                let ty = self.system[*local].ty;
                return self.system[ty].values().all(|value| {
                    known.insert(*local, self.system.constant(ty, value));
                    self.block(body, known, out)
                });
            }
            StmtKind::Check(condition, failure) => {
                let condition = self.simplify(condition, known);
                let failure = match failure {
                    Failure::Fault(kind, message, _) => Failure::fault(*kind, message.clone()),
                    Failure::Bound(_) => failure.clone(),
                };
                let may_pass = condition != Expr::FALSE;
                if condition != Expr::TRUE {
                    out.push(Stmt::check(origin, condition, failure));
                }
                return may_pass;
            }
            StmtKind::Abort | StmtKind::Flag(_) => out.push(statement.clone()),
            StmtKind::Note(..) => {}
        }
        statement.kind != StmtKind::Abort
    }

    fn simplify(&self, expr: &Expr, known: &mut Known) -> Expr {
        let system = self.system;
        let simpler = match expr {
            Expr::Local(local) => return known.get(local).unwrap_or(expr).clone(),
            Expr::Quantified(quantifier, local, body) => {
                let ty = system[*local].ty;
                return quantifier.combine(system[ty].values().map(|value| {
                    known.insert(*local, system.constant(ty, value));
                    self.simplify(body, known)
                }));
            }
            _ => expr.map_children(|child| self.simplify(child, known)),
        };
        let folded = match (expr, &simpler) {
            (Expr::Read(..), Expr::Read(variable, indices)) => {
                let cell = Expr::constants(indices).and_then(|indices| system.cell(*variable, &indices));
                cell.and_then(|cell| self.constants[cell]).map(|value| system.constant(system[*variable].ty, value))
            }
            (Expr::Lookup(..), Expr::Lookup(table, key)) => {
                Expr::constants(key).map(|key| system.constant(system[*table].ty, system[*table].get(&key)))
            }
            (Expr::Call(..), Expr::Call(definition, arguments)) if self.inline_calls => {
                let definition = &system[*definition];
                Some(self.simplify(
                    &definition.body,
                    &mut definition.params.iter().copied().zip(arguments.iter().cloned()).collect(),
                ))
            }
            (Expr::Binary(..), Expr::Binary(op, _)) if op.is_comparison() => {
                system.range(&simpler).as_constant().map(|holds| Expr::Bool(holds != 0))
            }
            _ => None,
        };
        folded.unwrap_or(simpler)
    }
}
