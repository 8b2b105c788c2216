//! What an effect adds to multisets and counters, and takes from them.

use itertools::Itertools;

use super::SymbolicExecutor;
use crate::ir::{Expr, Multiset, Op, VarId};

#[derive(Clone, Debug)]
pub struct Change {
    pub variable: VarId,
    /// The fields of a multiset's element, or else the indices. Like the amount, they have values only `when`.
    pub key: Vec<Expr>,
    pub amount: Expr,
    pub when: Expr,
}

impl SymbolicExecutor<'_> {
    /// The indices as terms. A multiset's key stays in sight, which sharing the lookup would hide.
    fn place(&mut self, variable: VarId, indices: &[Expr]) -> Vec<Expr> {
        match Multiset::counted_by(self.original, variable) {
            Some(_) => vec![self.term(&indices[0])],
            None => self.indices(indices),
        }
    }

    fn key(&self, variable: VarId, place: &[Expr]) -> Option<Vec<Expr>> {
        match Multiset::counted_by(self.original, variable) {
            Some(set) => set.key_at(self.original, &place[0]),
            None => Some(place.to_vec()),
        }
    }

    pub(super) fn change(&mut self, variable: VarId, indices: &[Expr], value: &Expr, added: Option<i64>) {
        let place = self.place(variable, indices);
        // An element that cannot occur is changed only by code that cannot be reached, or from zero to zero.
        let Some(key) = self.key(variable, &place) else { return };
        let difference = || Expr::binary(Op::Sub, value.clone(), Expr::read(variable, indices.iter().cloned()));
        let amount = self.term(&added.map_or_else(difference, Expr::Int));
        let when = self.share("test", Expr::all(self.path.iter().cloned()));
        self.changes.push(Change { variable, key, amount, when });
    }

    /// The count before the step, plus the changes so far.
    pub(super) fn count(&mut self, variable: VarId, indices: &[Expr]) -> Expr {
        let (place, set) = (self.place(variable, indices), Multiset::counted_by(self.original, variable));
        if set.is_some() && place[0].as_constant() == Some(0) {
            return Expr::Int(0);
        }
        let key = self.key(variable, &place);
        let changes = self.changes.iter().filter(|change| change.variable == variable).map(|change| {
            let is_same = match &key {
                Some(key) => self.same(&change.key, key),
                None => Expr::all(set.map(|set| set.slot(&change.key).equals(place[0].clone()))),
            };
            Expr::ite(change.when.clone().and(is_same), change.amount.clone(), Expr::Int(0))
        });
        let add = |sum: Expr, amount: Expr| self.binary(Op::Add, sum, amount);
        let count = changes.collect_vec().into_iter().fold(self.read_before(variable, &place), add);
        self.share(&self.original[variable].name, count)
    }
}
