//! Whether a condition treats all values of a symmetric type alike, as far as its text shows.

use indexmap::IndexSet;

use crate::ir::{Expr, LocalId, Multiset, Op, System, TableId, Trigger, TypeId};

/// If so, the condition holds in all images of a state or in none. It must have a value in every state.
pub fn is_invariant(system: &System, condition: &Expr, ty: TypeId) -> bool {
    exchangeable(system, condition, ty).all(|is_so| is_so)
}

/// For each value but the last, whether exchanging it with the next leaves the condition as it is.
pub fn exchangeable<'a>(system: &'a System, condition: &'a Expr, ty: TypeId) -> impl Iterator<Item = bool> + 'a {
    let mut forms = NormalForms { system, ty, exchanged: None, bound: Vec::new(), known: IndexSet::new() };
    let own = forms.number(condition, false);
    (system[ty].low..system[ty].high).map(move |value| {
        forms.exchanged = Some(value);
        own.is_some() && forms.number(condition, false) == own
    })
}

/// Gives one number to expressions that differ only in the order of operands and the names of quantified variables.
struct NormalForms<'a> {
    system: &'a System,
    ty: TypeId,
    /// This value and the next take each other's place.
    exchanged: Option<i64>,
    bound: Vec<LocalId>,
    known: IndexSet<(String, Vec<usize>)>,
}

impl NormalForms<'_> {
    fn is_permuted(&self, ty: TypeId) -> bool {
        self.system[ty].symmetric == Some(self.ty)
    }

    fn has_permuted_value(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Symbol(ty, _) => self.is_permuted(*ty),
            Expr::Read(variable, _) => self.is_permuted(self.system[*variable].ty),
            Expr::Lookup(table, _) => self.is_permuted(self.system[*table].ty),
            Expr::Local(local) => self.is_permuted(self.system[*local].ty),
            Expr::Ite(parts) => parts[1..].iter().any(|part| self.has_permuted_value(part)),
            _ => false,
        }
    }

    /// The tables of a multiset commute with every permutation, unless a slot is named by its number.
    fn commutes(&self, table: TableId, key: &[Expr]) -> bool {
        let sets = || self.system.multisets.iter();
        sets().any(|set| set.slot_of == table)
            || (sets().any(|set| set.fields.contains(&table)) && matches!(key, [Expr::Local(_)]))
            || (sets().all(|set| !set.fields.contains(&table))
                && self.system[table].dims.iter().chain([&self.system[table].ty]).all(|&ty| !self.is_permuted(ty)))
    }

    /// The values of a note have no types, so there is no telling whether they are permuted.
    fn trigger(&mut self, trigger: &Trigger) -> Option<usize> {
        let Trigger::Action(action, condition) = trigger else { return None };
        let outer = std::mem::replace(&mut self.bound, self.system[*action].params.clone());
        let number = self.number(condition, false);
        self.bound = outer;
        number
    }

    /// Nothing if a permuted value is used as more than a name. `is_permuted` says that the place takes such a value.
    fn number(&mut self, expr: &Expr, is_permuted: bool) -> Option<usize> {
        let system = self.system;
        let (mut operands, mut is_commutative) =
            (expr.children().iter().map(|child| (child, false)).collect::<Vec<_>>(), false);
        let indexed =
            |dims: &[TypeId]| expr.children().iter().zip(dims.iter().map(|&dim| self.is_permuted(dim))).collect();
        let label = match expr {
            _ if let Some(value) = expr.as_constant() => match self.exchanged.filter(|_| is_permuted) {
                Some(first) if value == first || value == first + 1 => (2 * first + 1 - value).to_string(),
                _ => value.to_string(),
            },
            Expr::Call(it, arguments) => {
                return self.number(&system[*it].body.substitute(&system[*it].params, arguments), is_permuted);
            }
            Expr::Ite(_) => {
                (operands[1].1, operands[2].1) = (is_permuted, is_permuted);
                "if".into()
            }
            _ if self.has_permuted_value(expr) != is_permuted => return None,
            Expr::Read(variable, indices) => {
                if Multiset::counted_by(system, *variable).is_some()
                    && !matches!(indices[..], [Expr::Local(_) | Expr::Lookup(..)])
                {
                    return None;
                }
                operands = indexed(&system[*variable].dims);
                format!("{variable:?}")
            }
            Expr::Lookup(table, key) if self.commutes(*table, key) => {
                operands = indexed(&system[*table].dims);
                format!("{table:?}")
            }
            Expr::Local(local) => format!("local {}", self.bound.iter().rposition(|it| it == local)?),
            Expr::Quantified(quantifier, local, _) => {
                self.bound.push(*local);
                format!("{quantifier:?} {:?}", system[*local].ty)
            }
            Expr::Binary(op @ (Op::Eq | Op::Ne), both) => {
                let compares_names = both.iter().any(|it| self.has_permuted_value(it));
                (operands[0].1, operands[1].1, is_commutative) = (compares_names, compares_names, true);
                op.symbol().into()
            }
            Expr::Binary(Op::Add, _) => {
                while let Some(at) = operands.iter().position(|it| matches!(it.0, Expr::Binary(Op::Add, _))) {
                    let inner = operands.swap_remove(at).0.children();
                    operands.extend(inner.iter().map(|child| (child, false)));
                }
                is_commutative = true;
                "+".into()
            }
            Expr::Binary(op, _) => op.symbol().into(),
            Expr::And(_) | Expr::Or(_) => {
                is_commutative = true;
                if matches!(expr, Expr::And(_)) { "&&" } else { "||" }.into()
            }
            Expr::Not(_) => "!".into(),
            Expr::Event(event) => {
                let triggers = system[*event].triggers.iter().map(|trigger| self.trigger(trigger));
                format!("{event:?} {:?}", triggers.collect::<Option<Vec<_>>>()?)
            }
            Expr::Ended | Expr::Enabled(_) => format!("{expr:?}"),
            _ => return None,
        };
        let mut numbers: Vec<usize> =
            operands.into_iter().map(|(it, is_permuted)| self.number(it, is_permuted)).collect::<Option<_>>()?;
        if matches!(expr, Expr::Quantified(..)) {
            self.bound.pop();
        }
        if is_commutative {
            numbers.sort_unstable();
        }
        Some(self.known.insert_full((label, numbers)).0)
    }
}
