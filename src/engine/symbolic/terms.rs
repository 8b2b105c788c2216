//! Expressions over cells, each stored once and in a normal form.
//!
//! Putting in the values of the upper cells leaves a term over the lower ones. The normal form makes different values
//! leave the same term wherever that is easy to see, and that is what keeps the work on a diagram small.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::ir::{Op, Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

pub const FALSE: Term = Term(0);
pub const TRUE: Term = Term(1);

/// The most values that are listed for a term.
const MOST_VALUES: usize = 4_096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Constant(i64),
    Cell(usize),
    /// A constant, and terms with their factors.
    Sum(i64, Box<[(Term, i64)]>),
    /// Both ends are included.
    Within(Term, i64, i64),
    Not(Term),
    All(Box<[Term]>),
    Choose([Term; 3]),
    Binary(Op, [Term; 2]),
    Lookup(usize, Term),
}

#[derive(Clone, Copy)]
struct Facts {
    range: Range,
    /// The highest level that it reads.
    top: u32,
    size: u32,
}

type Table = (Arc<FxHashMap<i64, i64>>, i64);

#[derive(Clone)]
pub struct Terms {
    shapes: IndexSet<Shape, FxBuildHasher>,
    facts: Vec<Facts>,
    /// For each cell, its values and its level.
    cells: Vec<(Range, u32)>,
    tables: Vec<(Table, Range)>,
    cofactors: FxHashMap<(Term, i64), Term>,
    values: FxHashMap<Term, Option<Arc<[i64]>>>,
    operands: usize,
}

impl Shape {
    fn operands(&self) -> impl Iterator<Item = Term> {
        let (plain, scaled): (&[Term], &[(Term, i64)]) = match self {
            Self::Constant(_) | Self::Cell(_) => (&[], &[]),
            Self::Sum(_, parts) => (&[], parts),
            Self::Within(inner, ..) | Self::Not(inner) | Self::Lookup(_, inner) => (std::slice::from_ref(inner), &[]),
            Self::All(parts) => (parts, &[]),
            Self::Choose(parts) => (parts, &[]),
            Self::Binary(_, parts) => (parts, &[]),
        };
        plain.iter().copied().chain(scaled.iter().map(|part| part.0))
    }
}

impl Terms {
    pub fn new(ranges: &[Range]) -> Self {
        let (shapes, facts, tables, cofactors, values) = Default::default();
        let cells = ranges.iter().map(|&range| (range, 0)).collect();
        let mut terms = Self { shapes, facts, cells, tables, cofactors, values, operands: 0 };
        (0..=1).for_each(|value| _ = terms.constant(value));
        terms
    }

    /// Gives `order[0]` the level 1, and so on. Every other cell keeps its initial value.
    pub fn place(&mut self, order: &[usize], initial: &[i64]) {
        order.iter().zip(1..).for_each(|(&cell, level)| self.cells[cell].1 = level);
        self.cells
            .iter_mut()
            .zip(initial)
            .filter(|it| it.0.1 == 0)
            .for_each(|(cell, &value)| cell.0 = Range::only(value));
        (0..self.facts.len()).for_each(|at| self.facts[at].top = self.top_of(&self.shapes[at]));
    }

    pub fn bytes(&self) -> usize {
        100 * self.facts.len() + 16 * self.operands + 40 * self.cofactors.len()
    }

    #[inline]
    pub fn shape(&self, term: Term) -> &Shape {
        &self.shapes[term.0 as usize]
    }

    #[inline]
    pub fn top(&self, term: Term) -> u32 {
        self.facts[term.0 as usize].top
    }

    #[inline]
    pub fn range(&self, term: Term) -> Range {
        self.facts[term.0 as usize].range
    }

    /// As a tree.
    pub fn size(&self, term: Term) -> u32 {
        self.facts[term.0 as usize].size
    }

    pub fn range_of_cell(&self, cell: usize) -> Range {
        self.cells[cell].0
    }

    pub fn level(&self, cell: usize) -> u32 {
        self.cells[cell].1
    }

    pub fn as_constant(&self, term: Term) -> Option<i64> {
        self.range(term).as_constant()
    }

    /// The constant, if a term is a cell plus that.
    pub fn addition(&self, cell: usize, term: Term) -> Option<i64> {
        match self.shape(term) {
            Shape::Sum(amount, parts) if let [(only, 1)] = parts[..] => {
                (*self.shape(only) == Shape::Cell(cell)).then_some(*amount)
            }
            _ => None,
        }
    }

    /// The parts of a conjunction; any other condition is its only part.
    pub fn conjuncts(&self, term: Term) -> Vec<Term> {
        match self.shape(term) {
            Shape::All(parts) => parts.to_vec(),
            _ => Vec::from_iter((term != TRUE).then_some(term)),
        }
    }

    /// The cells that some terms read.
    pub fn support(&self, roots: impl IntoIterator<Item = Term>) -> Vec<usize> {
        let (mut pending, mut seen, mut cells) = (roots.into_iter().collect_vec(), FxHashSet::default(), Vec::new());
        while let Some(term) = pending.pop() {
            match self.shape(term) {
                _ if !seen.insert(term) => {}
                Shape::Cell(cell) => cells.push(*cell),
                shape => pending.extend(shape.operands()),
            }
        }
        cells
    }

    fn top_of(&self, shape: &Shape) -> u32 {
        if let Shape::Cell(cell) = shape {
            self.level(*cell)
        } else {
            shape.operands().map(|it| self.top(it)).max().unwrap_or(0)
        }
    }

    fn intern(&mut self, shape: Shape, range: Range) -> Term {
        if let Some(value) = range.as_constant().filter(|_| !matches!(shape, Shape::Constant(_))) {
            return self.constant(value);
        }
        let (at, is_new) = self.shapes.insert_full(shape);
        if is_new {
            let shape = &self.shapes[at];
            let size = shape.operands().map(|it| self.size(it)).fold(1, u32::saturating_add);
            self.operands += shape.operands().count();
            self.facts.push(Facts { range, top: self.top_of(shape), size });
        }
        Term(at as u32)
    }

    fn is_condition(&self, term: Term) -> bool {
        term <= TRUE || matches!(self.shape(term), Shape::Within(..) | Shape::Not(_) | Shape::All(_))
    }

    pub fn constant(&mut self, value: i64) -> Term {
        self.intern(Shape::Constant(value), Range::only(value))
    }

    pub fn cell(&mut self, cell: usize) -> Term {
        self.intern(Shape::Cell(cell), self.range_of_cell(cell))
    }

    pub fn sum(&mut self, mut constant: i64, parts: &[(Term, i64)]) -> Term {
        let mut flat: Vec<(Term, i64)> = Vec::with_capacity(parts.len());
        for &(part, factor) in parts {
            let (own, inner): (i64, &[(Term, i64)]) = match self.shape(part) {
                Shape::Constant(value) => (*value, &[]),
                Shape::Sum(value, inner) => (*value, inner),
                _ => (0, &[(part, 1)]),
            };
            constant = constant.saturating_add(own.saturating_mul(factor));
            flat.extend(inner.iter().map(|&(term, own)| (term, own.saturating_mul(factor))));
        }
        flat.sort_unstable();
        flat.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 = kept.1.saturating_add(next.1)).is_some());
        flat.retain(|part| part.1 != 0);
        if let (0, [(only, 1)]) = (constant, &flat[..]) {
            return *only;
        }
        let scaled = flat.iter().map(|&(term, factor)| self.range(term).apply(Op::Mul, Range::only(factor)));
        let range = scaled.fold(Range::only(constant), |sum, part| sum.apply(Op::Add, part));
        self.intern(Shape::Sum(constant, flat.into()), range)
    }

    pub fn within(&mut self, term: Term, low: i64, high: i64) -> Term {
        let range = self.range(term);
        let Range { low, high } = range.intersection(Range { low, high });
        match *self.shape(term) {
            _ if low > high => FALSE,
            _ if (Range { low, high }) == range => TRUE,
            _ if self.is_condition(term) => {
                if low == 1 {
                    term
                } else {
                    self.not(term)
                }
            }
            Shape::Sum(constant, ref parts) if constant != 0 || parts[0].1 < 0 => {
                let (low, high, sign) =
                    (low.saturating_sub(constant), high.saturating_sub(constant), parts[0].1.signum());
                let bare = self.sum(constant.saturating_mul(-sign), &[(term, sign)]);
                if sign > 0 {
                    self.within(bare, low, high)
                } else {
                    self.within(bare, high.saturating_neg(), low.saturating_neg())
                }
            }
            Shape::Sum(_, ref parts) if let [(inner, factor)] = parts[..] => {
                self.within(inner, low.saturating_add(factor - 1).div_euclid(factor), high.div_euclid(factor))
            }
            Shape::Choose([condition, then, otherwise])
                if self.as_constant(then).or(self.as_constant(otherwise)).is_some() =>
            {
                let (then, otherwise) = (self.within(then, low, high), self.within(otherwise, low, high));
                self.choose(condition, then, otherwise)
            }
            _ => self.intern(Shape::Within(term, low, high), Range::BOOLEAN),
        }
    }

    /// The condition that a term is not 0.
    pub fn truth(&mut self, term: Term) -> Term {
        if self.is_condition(term) {
            return term;
        }
        let is_zero = self.not(term);
        self.not(is_zero)
    }

    pub fn not(&mut self, term: Term) -> Term {
        match *self.shape(term) {
            Shape::Not(inner) => inner,
            Shape::Within(inner, low, high) if low == self.range(inner).low => self.within(inner, high + 1, i64::MAX),
            Shape::Within(inner, low, high) if high == self.range(inner).high => self.within(inner, i64::MIN, low - 1),
            Shape::Within(..) | Shape::All(_) => self.intern(Shape::Not(term), Range::BOOLEAN),
            _ => self.within(term, 0, 0),
        }
    }

    /// The parts are conditions.
    pub fn all(&mut self, parts: &[Term]) -> Term {
        let mut flat = Vec::with_capacity(parts.len());
        for &part in parts.iter().filter(|&&part| part != TRUE) {
            match self.shape(part) {
                _ if part == FALSE => return FALSE,
                Shape::All(inner) => flat.extend_from_slice(inner),
                _ => flat.push(part),
            }
        }
        // What is said about one term comes together, and its ranges first.
        let subject = |part: Term| match *self.shape(part) {
            Shape::Within(inner, ..) => (inner, false, part),
            Shape::Not(negated) if let Shape::Within(inner, ..) = *self.shape(negated) => (inner, true, part),
            _ => (part, true, part),
        };
        let mut sorted = flat.into_iter().map(subject).collect_vec();
        sorted.sort_unstable();
        sorted.dedup();
        let mut kept = Vec::with_capacity(sorted.len());
        for alike in sorted.chunk_by(|a, b| a.0 == b.0) {
            match alike {
                [only] => kept.push(only.2),
                _ => kept.extend(self.merged(alike[0].0, alike.iter().map(|part| part.2).collect())),
            }
        }
        let is_refuted = |part: &Term| match *self.shape(*part) {
            Shape::Not(negated) if let Shape::All(inner) = self.shape(negated) => {
                inner.len() < kept.len() && inner.iter().all(|it| kept.contains(it))
            }
            _ => *part == FALSE,
        };
        match kept[..] {
            _ if kept.contains(&FALSE) || (kept.len() < 32 && kept.iter().any(is_refuted)) => FALSE,
            [] => TRUE,
            [only] => only,
            _ => self.intern(Shape::All(kept.into()), Range::BOOLEAN),
        }
    }

    /// Joins conditions that keep one term inside ranges, and then some that keep it outside.
    fn merged(&mut self, subject: Term, parts: Vec<Term>) -> Vec<Term> {
        let (mut inside, mut kept) = (self.range(subject), Vec::new());
        for part in parts {
            match *self.shape(part) {
                Shape::Within(_, low, high) => inside = inside.intersection(Range { low, high }),
                Shape::Not(negated) if let Shape::Within(_, low, high) = *self.shape(negated) => {
                    if inside.within(Range { low, high }) {
                        return vec![FALSE];
                    }
                    kept.extend((low <= inside.high && inside.low <= high).then_some(part));
                }
                _ => kept.push(part),
            }
        }
        let range = self.within(subject, inside.low, inside.high);
        [range].into_iter().filter(|&it| it != TRUE).chain(kept).collect()
    }

    pub fn any(&mut self, parts: &[Term]) -> Term {
        let negated = parts.iter().map(|&part| self.not(part)).collect_vec();
        let none = self.all(&negated);
        self.not(none)
    }

    pub fn choose(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        if condition == TRUE || then == otherwise {
            return then;
        } else if condition == FALSE {
            return otherwise;
        } else if !self.is_condition(then) || !self.is_condition(otherwise) {
            return self
                .intern(Shape::Choose([condition, then, otherwise]), self.range(then).union(self.range(otherwise)));
        }
        let opposite = self.not(condition);
        match (then, otherwise) {
            (FALSE, _) => self.all(&[opposite, otherwise]),
            (_, FALSE) => self.all(&[condition, then]),
            _ => {
                let parts = [self.any(&[opposite, then]), self.any(&[condition, otherwise])];
                self.all(&parts)
            }
        }
    }

    /// What has no value gives 0. Checks keep that from mattering.
    pub fn binary(&mut self, op: Op, left: Term, right: Term) -> Term {
        let (low, high) = match (op, self.as_constant(left), self.as_constant(right)) {
            (_, Some(left), Some(right)) => return self.constant(op.apply(left, right).unwrap_or(0)),
            (Op::Add, ..) => return self.sum(0, &[(left, 1), (right, 1)]),
            (Op::Sub, ..) => return self.sum(0, &[(left, 1), (right, -1)]),
            (Op::Mul, Some(factor), _) => return self.sum(0, &[(right, factor)]),
            (Op::Mul, _, Some(factor)) => return self.sum(0, &[(left, factor)]),
            (Op::Mul | Op::Div | Op::Rem, ..) => {
                let range = self.range(left).apply(op, self.range(right)).union(Range::only(0));
                return self.intern(Shape::Binary(op, [left, right]), range);
            }
            (Op::Eq | Op::Ne, ..) => (0, 0),
            (Op::Lt, ..) => (i64::MIN, -1),
            (Op::Le, ..) => (i64::MIN, 0),
            (Op::Gt, ..) => (1, i64::MAX),
            (Op::Ge, ..) => (0, i64::MAX),
        };
        let difference = self.sum(0, &[(left, 1), (right, -1)]);
        let holds = self.within(difference, low, high);
        if op == Op::Ne { self.not(holds) } else { holds }
    }

    pub fn lookup(&mut self, entries: &Arc<FxHashMap<i64, i64>>, default: i64, key: Term) -> Term {
        let table = self.tables.iter().position(|table| Arc::ptr_eq(&table.0.0, entries)).unwrap_or_else(|| {
            let range = entries.values().fold(Range::only(default), |range, &value| range.union(Range::only(value)));
            self.tables.push(((Arc::clone(entries), default), range));
            self.tables.len() - 1
        });
        self.entry(table, key)
    }

    fn entry(&mut self, table: usize, key: Term) -> Term {
        let ((entries, default), range) = &self.tables[table];
        match self.as_constant(key) {
            Some(key) => self.constant(*entries.get(&key).unwrap_or(default)),
            None => self.intern(Shape::Lookup(table, key), *range),
        }
    }

    /// The term with a value for the cell at a level. It reads no higher one.
    pub fn cofactor(&mut self, term: Term, level: u32, value: i64) -> Term {
        if self.top(term) < level {
            return term;
        } else if let Some(&known) = self.cofactors.get(&(term, value)) {
            return known;
        }
        let shape = self.shape(term).clone();
        let parts = shape.operands().map(|part| self.cofactor(part, level, value)).collect_vec();
        let rest = match shape {
            Shape::Constant(_) | Shape::Cell(_) => self.constant(value),
            Shape::Sum(constant, old) => {
                self.sum(constant, &parts.into_iter().zip(old.iter().map(|it| it.1)).collect_vec())
            }
            Shape::Within(_, low, high) => self.within(parts[0], low, high),
            Shape::Not(_) => self.not(parts[0]),
            Shape::All(_) => self.all(&parts),
            Shape::Choose(_) => self.choose(parts[0], parts[1], parts[2]),
            Shape::Binary(op, _) => self.binary(op, parts[0], parts[1]),
            Shape::Lookup(table, _) => self.entry(table, parts[0]),
        };
        self.cofactors.insert((term, value), rest);
        rest
    }

    /// All values that a term may have, and perhaps more. Nothing if there are very many.
    pub fn values(&mut self, term: Term) -> Option<Arc<[i64]>> {
        if let Some(known) = self.values.get(&term) {
            return known.clone();
        }
        let listed = self.list_values(term).map(|values| values.into_iter().sorted_unstable().dedup().collect_vec());
        let Range { low, high } = self.range(term);
        let all = || (high.saturating_sub(low) < MOST_VALUES as i64).then(|| (low..=high).collect());
        let values: Option<Arc<[i64]>> = listed.filter(|it| it.len() <= MOST_VALUES).or_else(all).map(Into::into);
        self.values.insert(term, values.clone());
        values
    }

    fn list_values(&mut self, term: Term) -> Option<Vec<i64>> {
        match self.shape(term).clone() {
            Shape::Choose([_, then, otherwise]) => Some([&self.values(then)?[..], &self.values(otherwise)?].concat()),
            Shape::Lookup(table, key) => {
                let (keys, (entries, default)) = (self.values(key), &self.tables[table].0);
                Some(match keys {
                    Some(keys) => keys.iter().map(|key| *entries.get(key).unwrap_or(default)).collect(),
                    None => entries.values().chain([default]).copied().collect(),
                })
            }
            Shape::Sum(constant, parts) => parts.iter().try_fold(vec![constant], |sums, &(part, factor)| {
                let values = self.values(part).filter(|values| values.len() * sums.len() <= 4 * MOST_VALUES)?;
                let add = |(sum, value): (&i64, &i64)| sum.saturating_add(value.saturating_mul(factor));
                Some(sums.iter().cartesian_product(values.iter()).map(add).sorted_unstable().dedup().collect())
            }),
            _ => None,
        }
    }
}
