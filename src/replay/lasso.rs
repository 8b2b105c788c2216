//! The truth of an LTL formula on one run, straight from the definitions and with no automaton.

use crate::ir::{Defect, Expr, Formula};

/// The positions `0..length`, after the last of which comes `back_to`.
pub struct Lasso<'a> {
    pub length: usize,
    pub back_to: usize,
    pub atom_holds: &'a dyn Fn(&Expr, usize) -> Result<bool, Defect>,
}

impl Lasso<'_> {
    pub fn satisfies(&self, formula: &Formula) -> Result<bool, Defect> {
        Ok(self.truth(formula)?[0])
    }

    fn after(&self, position: usize) -> usize {
        if position + 1 < self.length { position + 1 } else { self.back_to }
    }

    fn truth(&self, formula: &Formula) -> Result<Vec<bool>, Defect> {
        let parts = formula.children().iter().map(|part| self.truth(part)).collect::<Result<Vec<_>, _>>()?;
        let positions = 0..self.length;
        Ok(match formula {
            Formula::Atom(atom) => {
                positions.map(|at| (self.atom_holds)(&atom.condition, at)).collect::<Result<_, _>>()?
            }
            Formula::And(_) | Formula::On(..) => positions.map(|at| parts.iter().all(|part| part[at])).collect(),
            Formula::Or(_) => positions.map(|at| parts.iter().any(|part| part[at])).collect(),
            Formula::Next(_) => positions.map(|at| parts[0][self.after(at)]).collect(),
            Formula::Until(_) => self.fixed_point(false, |at, later| parts[1][at] || (parts[0][at] && later)),
            Formula::Release(_) => self.fixed_point(true, |at, later| parts[1][at] && (parts[0][at] || later)),
        })
    }

    /// Two sweeps suffice: the first settles the start of the cycle.
    fn fixed_point(&self, start: bool, step: impl Fn(usize, bool) -> bool) -> Vec<bool> {
        let mut truth = vec![start; self.length];
        for at in (0..self.length).rev().chain((0..self.length).rev()) {
            truth[at] = step(at, truth[self.after(at)]);
        }
        truth
    }
}
