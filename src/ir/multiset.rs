//! Multisets of messages or tuples: one counter for each element that can occur.
//!
//! An element is a key of field values. `finish` finds the keys that some run may add, gives each a slot, and
//! keeps only the action instances whose [`Multiset::holds`] conditions name such keys. Every other key has slot
//! 0, whose counter stays zero.

use super::{BoundId, Expr, LocalId, Multiset, Op, Quantifier, State, Stmt, StmtKind, System, TypeId, VarId, Variable};
use crate::limits;
use crate::source::Span;

impl Multiset {
    /// A multiset with up to `most` copies of an element; `bound` is as in [`super::VariableKind::Counter`].
    pub fn new(
        system: &mut System,
        name: &str,
        fields: &[(String, TypeId)],
        (most, bound): (i64, Option<BoundId>),
        initial: Vec<Vec<i64>>,
        origin: Span,
    ) -> Self {
        // As wide as it may get, so that ranges computed before the slots are known stay true.
        let slots = system.add_type(format!("{name}_slot"), 0, limits::CELLS as i64);
        let copies = system.integers(0, most);
        let counts = system.add_variable(Variable::new(name, vec![slots], copies, origin).counting(bound));
        let slot_of = system.add_table(format!("{name}_at"), fields.iter().map(|field| field.1).collect(), slots, 0);
        let fields = fields
            .iter()
            .map(|(field, ty)| system.add_table(format!("{name}_{field}"), vec![slots], *ty, system[*ty].low));
        let multiset = Self { counts, slots, slot_of, fields: fields.collect(), initial };
        system.multisets.push(multiset.clone());
        multiset
    }

    /// The multiset that a variable has the counters of.
    pub fn counted_by(system: &System, variable: VarId) -> Option<&Self> {
        system.multisets.iter().find(|set| set.counts == variable)
    }

    pub fn field_types<'a>(&self, system: &'a System) -> &'a [TypeId] {
        &system[self.slot_of].dims
    }

    pub fn field_name<'a>(&self, system: &'a System, at: usize) -> &'a str {
        &system[self.fields[at]].name[system[self.counts].name.len() + 1..]
    }

    /// The key that an index of the counters stands for, if it is a lookup or a constant other than 0.
    pub fn key_at(&self, system: &System, slot: &Expr) -> Option<Vec<Expr>> {
        match (slot, slot.as_constant()) {
            (Expr::Lookup(table, key), _) if *table == self.slot_of => Some(key.to_vec()),
            (_, Some(slot @ 1..)) => {
                Some(self.fields.iter().map(|&it| system.constant(system[it].ty, system[it].get(&[slot]))).collect())
            }
            _ => None,
        }
    }

    /// The counters and the pattern, if the statement was made by [`Self::clear`].
    pub fn cleared_by(system: &System, statement: &Stmt) -> Option<(VarId, Vec<Option<Expr>>)> {
        let StmtKind::For(slot, body) = &statement.kind else { return None };
        let (test, then) = match &body[..] {
            [Stmt { kind: StmtKind::If(test, then, otherwise), .. }] if otherwise.is_empty() => {
                (test.conjuncts(), then)
            }
            _ => (&[][..], body),
        };
        let [Stmt { kind: StmtKind::Assign(counts, index, Expr::Int(0)), .. }] = &then[..] else { return None };
        let set = Self::counted_by(system, *counts).filter(|_| *index == [Expr::Local(*slot)])?;
        let mut pattern = vec![None; set.fields.len()];
        for conjunct in test {
            let Expr::Binary(Op::Eq, operands) = conjunct else { return None };
            let field = set.fields.iter().position(|&it| operands[0] == Expr::lookup(it, [Expr::Local(*slot)]))?;
            pattern[field] = Some(operands[1].clone());
        }
        Some((*counts, pattern))
    }

    /// The counters, if the condition was made by [`Self::is_empty`].
    pub fn emptied_in(condition: &Expr) -> Option<VarId> {
        let Expr::Quantified(Quantifier::Forall, slot, body) = condition else { return None };
        let Expr::Read(counts, _) = body.children().first()? else { return None };
        (**body == Expr::read(*counts, [Expr::Local(*slot)]).with(Op::Eq, 0)).then_some(*counts)
    }

    pub fn slot(&self, key: &[Expr]) -> Expr {
        Expr::lookup(self.slot_of, key.iter().cloned())
    }

    pub fn count(&self, key: &[Expr]) -> Expr {
        Expr::read(self.counts, [self.slot(key)])
    }

    /// At least one copy is there. As a conjunct of a guard, it binds the parameters that stand as fields.
    pub fn holds(&self, key: &[Expr]) -> Expr {
        self.count(key).with(Op::Gt, 0)
    }

    /// The multiset and key, if `condition` was made by [`Self::holds`].
    pub fn required_by<'a>(system: &System, condition: &'a Expr) -> Option<(usize, &'a [Expr])> {
        let Expr::Binary(Op::Gt, operands) = condition else { return None };
        let [Expr::Read(counts, slot), Expr::Int(0..)] = &**operands else { return None };
        let [Expr::Lookup(table, key)] = &**slot else { return None };
        let index = system.multisets.iter().position(|set| set.counts == *counts && set.slot_of == *table)?;
        Some((index, key))
    }

    /// Adds copies, or with a negative number removes copies that are known to be there.
    pub fn add(&self, origin: Span, key: &[Expr], copies: i64) -> Stmt {
        Stmt::add(origin, self.counts, [self.slot(key)], copies)
    }

    pub fn is_empty(&self, system: &mut System) -> Expr {
        let slot = system.add_local("slot", self.slots);
        Expr::quantified(Quantifier::Forall, slot, Expr::read(self.counts, [Expr::Local(slot)]).with(Op::Eq, 0))
    }

    /// How many elements match; `None` matches any value of its field.
    pub fn total(&self, system: &mut System, pattern: &[Option<Expr>]) -> Expr {
        let slot = system.add_local("slot", self.slots);
        let count = Expr::read(self.counts, [Expr::Local(slot)]);
        Expr::quantified(
            Quantifier::Sum,
            slot,
            Expr::ite(self.matches(&Expr::Local(slot), pattern), count, Expr::Int(0)),
        )
    }

    /// A local that stands for a slot, and the fields of its key.
    pub fn any_key(&self, system: &mut System) -> (LocalId, Vec<Expr>) {
        let slot = system.add_local("slot", self.slots);
        (slot, self.fields.iter().map(|&field| Expr::lookup(field, [Expr::Local(slot)])).collect())
    }

    /// How many elements meet two conditions on [`Self::any_key`]. The second is asked only of those that are there.
    pub fn total_where(&self, slot: LocalId, first: Expr, second: Expr) -> Expr {
        let count = Expr::read(self.counts, [Expr::Local(slot)]);
        let counts = Expr::all([first, count.clone().with(Op::Gt, 0), second]);
        Expr::quantified(Quantifier::Sum, slot, Expr::ite(counts, count, Expr::Int(0)))
    }

    /// Removes every element that matches.
    pub fn clear(&self, system: &mut System, origin: Span, pattern: &[Option<Expr>]) -> Stmt {
        let slot = system.add_local("slot", self.slots);
        let remove = Stmt::assign(origin, self.counts, [Expr::Local(slot)], Expr::Int(0));
        Stmt::each(origin, slot, vec![Stmt::when(origin, self.matches(&Expr::Local(slot), pattern), vec![remove])])
    }

    fn matches(&self, slot: &Expr, pattern: &[Option<Expr>]) -> Expr {
        let fields = self.fields.iter().zip(pattern);
        Expr::all(
            fields.filter_map(|(&field, wanted)| Some(Expr::lookup(field, [slot.clone()]).equals(wanted.clone()?))),
        )
    }

    /// The keys that can occur, in a finished system.
    pub fn keys<'a>(&self, system: &'a System) -> impl Iterator<Item = &'a [i64]> + use<'a> {
        system[self.slot_of].entries.keys().map(Vec::as_slice)
    }

    /// The keys that are there in a state, each with its number of copies.
    pub fn contents<'a>(&self, system: &'a System, state: &State) -> Vec<(&'a [i64], i64)> {
        let entries = system[self.slot_of].entries.iter();
        let counted = entries.map(|(key, &slot)| (key.as_slice(), state.get(system, self.counts, &[slot])));
        counted.filter(|&(_, copies)| copies > 0).collect()
    }
}
