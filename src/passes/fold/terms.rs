//! Turns an expression in the middle of an effect into a term over the state before it, simplified and shared.

use itertools::Itertools;

use super::SymbolicExecutor;
use crate::ir::{DefinitionId, Expr, LocalId, Op, Quantifier, System, VarId};

/// A term with more operations than this is given a name rather than repeated.
const MOST_REPEATED: usize = 4;

pub fn definition_reads(system: &System) -> Vec<Vec<VarId>> {
    let mut reads: Vec<Vec<VarId>> = Vec::new();
    for definition in &system.definitions {
        let mut own = Vec::new();
        definition.body.visit(&mut |part| match part {
            Expr::Read(variable, _) => own.push(*variable),
            Expr::Call(called, _) => own.extend(&reads[called.index()]),
            _ => {}
        });
        reads.push(own.into_iter().unique().collect());
    }
    reads
}

pub fn choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    if then == otherwise { then } else { Expr::ite(condition, then, otherwise) }
}

fn operations(term: &Expr) -> usize {
    let own = match term {
        Expr::Read(..) | Expr::Call(..) => 0,
        // A quantifier that is substituted into another over the same local would capture that local.
        Expr::Quantified(..) => MOST_REPEATED + 1,
        _ => term.children().len().div_ceil(2),
    };
    own + term.children().iter().map(operations).sum::<usize>()
}

/// A term as another one plus a constant.
fn offset(term: &Expr) -> (&Expr, i64) {
    match term {
        Expr::Binary(Op::Add, operands) if let Some(amount) = operands[1].as_constant() => (&operands[0], amount),
        Expr::Binary(Op::Sub, operands) if let Some(amount) = operands[1].as_constant() => (&operands[0], -amount),
        _ => (term, 0),
    }
}

fn free_locals(term: &Expr, bound: &mut Vec<LocalId>, free: &mut Vec<LocalId>) {
    let depth = bound.len();
    match term {
        Expr::Local(local) if !bound.contains(local) && !free.contains(local) => free.push(*local),
        Expr::Quantified(_, local, _) => bound.push(*local),
        _ => {}
    }
    term.children().iter().for_each(|child| free_locals(child, bound, free));
    bound.truncate(depth);
}

impl SymbolicExecutor<'_> {
    /// A small term that stands for this one: itself, or the call of a definition with this name.
    pub fn share(&mut self, name: &str, term: Expr) -> Expr {
        if operations(&term) <= MOST_REPEATED { term } else { self.define(name, term) }
    }

    fn define(&mut self, name: &str, term: Expr) -> Expr {
        let mut params = Vec::new();
        free_locals(&term, &mut Vec::new(), &mut params);
        let arguments = params.iter().copied().map(Expr::Local).collect_vec();
        let system = &mut self.system;
        let definition = self.shared.entry(term).or_insert_with_key(|term| system.define(name, params, term.clone()));
        Expr::call(*definition, arguments)
    }

    pub(super) fn indices(&mut self, indices: &[Expr]) -> Vec<Expr> {
        let index = |index| {
            let term = self.term(index);
            self.share("index", term)
        };
        indices.iter().map(index).collect()
    }

    pub(super) fn term(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Local(local) => self.local(*local).unwrap_or_else(|| expr.clone()),
            Expr::Read(variable, indices) if self.collections.contains(variable) => self.count(*variable, indices),
            Expr::Read(variable, indices) => {
                let indices = self.indices(indices);
                self.read(*variable, &indices)
            }
            Expr::Lookup(table, key) => {
                let (key, entries) = (self.indices(key), &self.original[*table]);
                match Expr::constants(&key) {
                    Some(key) => self.original.constant(entries.ty, entries.get(&key)),
                    None => Expr::lookup(*table, key),
                }
            }
            Expr::Call(definition, arguments) => {
                let arguments = self.indices(arguments);
                self.call(*definition, arguments)
            }
            Expr::Quantified(quantifier, local, body) => self.quantified(*quantifier, *local, body),
            Expr::Binary(op, operands) => {
                let (left, right) = (self.term(&operands[0]), self.term(&operands[1]));
                self.binary(*op, left, right)
            }
            _ => expr.map_children(|child| self.term(child)),
        }
    }

    pub(super) fn binary(&self, op: Op, left: Expr, right: Expr) -> Expr {
        if op.is_comparison() && left == right {
            return Expr::Bool(matches!(op, Op::Eq | Op::Le | Op::Ge));
        }
        let term = match (op, right.as_constant()) {
            // Only code that cannot be reached divides by zero.
            (Op::Div | Op::Rem, Some(0)) => return Expr::Int(0),
            (Op::Add | Op::Sub, Some(amount)) if left.as_constant().is_none() => {
                let (base, earlier) = offset(&left);
                let total = if op == Op::Add { earlier.saturating_add(amount) } else { earlier.saturating_sub(amount) };
                base.clone().with(if total < 0 { Op::Sub } else { Op::Add }, total.saturating_abs())
            }
            _ => Expr::binary(op, left, right),
        };
        let decided = op.is_comparison().then(|| self.system.range(&term).as_constant()).flatten();
        decided.map_or(term, |holds| Expr::Bool(holds != 0))
    }

    fn reads_written(&self, expr: &Expr) -> bool {
        expr.contains(&|part| match part {
            Expr::Read(variable, _) => self.is_written(*variable),
            Expr::Call(called, _) => self.definition_reads[called.index()].iter().any(|&read| self.is_written(read)),
            _ => false,
        })
    }

    fn quantified(&mut self, quantifier: Quantifier, local: LocalId, body: &Expr) -> Expr {
        if self.open && !self.reads_written(body) {
            return Expr::quantified(quantifier, local, self.term_with([(local, Expr::Local(local))], body));
        }
        let (system, ty) = (self.original, self.original[local].ty);
        quantifier.combine(system[ty].values().map(|value| self.term_with([(local, system.constant(ty, value))], body)))
    }

    fn call(&mut self, id: DefinitionId, arguments: Vec<Expr>) -> Expr {
        let definition = &self.original[id];
        let is_unchanged = !self.reads_written(&Expr::call(id, []));
        if is_unchanged && self.open {
            return Expr::call(id, arguments);
        }
        let constants = Expr::constants(&arguments).filter(|_| is_unchanged);
        let params = definition.params.iter().copied().zip(arguments);
        let Some(constants) = constants else {
            let body = self.term_with(params, &definition.body);
            return self.share(&definition.name, body);
        };
        let key = (id, constants);
        if let Some(known) = self.expanded.get(&key) {
            return known.clone();
        }
        // Other actions use the result too, so it must not rest on this one's guard.
        let guarded = std::mem::take(&mut self.guarded);
        let mut term = self.term_with(params, &definition.body);
        self.guarded = guarded;
        if term.as_constant().is_none() {
            let types = self.original.param_types(&definition.params);
            let name = format!("{} {}", definition.name, self.original.show_values(&types, &key.1));
            term = Expr::call(self.system.define(name.trim_end(), Vec::new(), term), []);
        }
        self.expanded.insert(key, term.clone());
        term
    }
}
