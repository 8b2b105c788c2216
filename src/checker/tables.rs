//! Tables as expressions, for targets that have no constant functions.

use itertools::Itertools;

use super::names::Names;
use crate::ir::{Expr, LocalId, Op, System, TableId};

/// Up to this many cases are tried one after another; more are halved.
const MOST_IN_A_ROW: usize = 6;

/// A table as a tree of conditions on its parameters, which are named after their types. They are no locals of the
/// system, so the tree is fit only for printing.
pub fn as_function(system: &System, table: TableId, names: &mut Names) -> (Vec<(LocalId, String)>, Expr) {
    let names = names.in_scope("parameter", system[table].dims.iter().map(|&dim| format!("a {}", system[dim].name)));
    let params = (0..).map(LocalId).zip(names).collect_vec();
    let key = params.iter().map(|param| Expr::Local(param.0)).collect_vec();
    let entries = system[table].entries.iter().map(|(key, &value)| (key.as_slice(), value)).collect_vec();
    (params, Tree { system, table, key: &key }.field(&entries, 0))
}

struct Tree<'a> {
    system: &'a System,
    table: TableId,
    key: &'a [Expr],
}

impl Tree<'_> {
    fn value(&self, value: Option<i64>) -> Expr {
        let table = &self.system[self.table];
        self.system.constant(table.ty, value.unwrap_or(table.default))
    }

    /// The entries agree in the fields before `at`.
    fn field(&self, entries: &[(&[i64], i64)], at: usize) -> Expr {
        let Some(&dim) = self.system[self.table].dims.get(at) else {
            return self.value(entries.first().map(|entry| entry.1));
        };
        let groups = entries.chunk_by(|left, right| left.0[at] == right.0[at]);
        let mut cases =
            groups.map(|group| (self.system.constant(dim, group[0].0[at]), self.field(group, at + 1))).collect_vec();
        let is_exhaustive = cases.len() == self.system[dim].size();
        let otherwise = cases.pop_if(|_| is_exhaustive).map_or_else(|| self.value(None), |last| last.1);
        if cases.len() > MOST_IN_A_ROW && is_exhaustive {
            cases.push((self.system.constant(dim, self.system[dim].high), otherwise));
            return choose(&self.key[at], &cases, &self.value(None));
        }
        choose(&self.key[at], &cases, &otherwise)
    }
}

fn choose(field: &Expr, cases: &[(Expr, Expr)], otherwise: &Expr) -> Expr {
    if cases.len() > MOST_IN_A_ROW {
        let (low, high) = cases.split_at(cases.len() / 2);
        let is_low = Expr::binary(Op::Lt, field.clone(), high[0].0.clone());
        return Expr::ite(is_low, choose(field, low, otherwise), choose(field, high, otherwise));
    }
    let cases = cases.iter().filter(|case| case.1 != *otherwise);
    cases.rfold(otherwise.clone(), |rest, (at, value)| Expr::ite(field.clone().equals(at.clone()), value.clone(), rest))
}
