//! Representative numbers. The constants that an open value is compared with cut the number line into intervals, and
//! no comparison can tell two members of one interval apart.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use crate::ir::Op;

/// A double with a total order.
#[derive(Clone, Copy, Debug)]
pub struct Number(pub f64);

/// A number, or with -1 or 1 the place just below or above it.
pub type Edge = (Number, i8);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    pub low: Edge,
    pub high: Edge,
    /// The member that stands for all of them.
    pub shown: Number,
}

/// Places between numbers at which some comparison changes its answer.
#[derive(Clone, Default)]
pub struct Cuts(pub BTreeSet<Edge>);

pub const ALL_NUMBERS: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

impl Number {
    /// With one zero and one NaN.
    pub fn new(value: f64) -> Self {
        Self(if value.is_nan() { f64::NAN } else { value + 0.0 })
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl std::hash::Hash for Number {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.to_bits().hash(hasher);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            f64::INFINITY => out.write_str("Infinity"),
            f64::NEG_INFINITY => out.write_str("-Infinity"),
            value => (value + 0.0).fmt(out),
        }
    }
}

impl Interval {
    pub fn only(number: f64) -> Self {
        let number = Number::new(number);
        Self { low: (number, 0), high: (number, 0), shown: number }
    }

    pub fn as_exact(self) -> Option<f64> {
        (self.low == self.high).then_some(self.shown.0)
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    /// Nothing if the answer differs between their members.
    pub fn compare(self, op: Op, other: Self) -> Option<bool> {
        if self.shown.0.is_nan() || other.shown.0.is_nan() {
            return Some(op == Op::Ne);
        }
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        match op {
            Op::Lt => decide(self.high < other.low, self.low >= other.high),
            Op::Gt => other.compare(Op::Lt, self),
            Op::Eq => decide(self.low == other.high && self.high == other.low, !self.overlaps(other)),
            _ => self.compare(op.negated()?, other).map(|holds| !holds),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let add = |a: Edge, b: Edge| (Number::new(a.0.0 + b.0.0), (a.1 + b.1).signum());
        let shown = Number::new(self.shown.0 + other.shown.0);
        Self { low: add(self.low, other.low), high: add(self.high, other.high), shown }
    }

    pub fn times(self, factor: f64) -> Self {
        let scale = |(number, side): Edge| (Number::new(number.0 * factor), side * factor.signum() as i8);
        let (a, b) = (scale(self.low), scale(self.high));
        let scaled = Self { low: a.min(b), high: a.max(b), shown: Number::new(self.shown.0 * factor) };
        if factor == 0.0 { Self::only(0.0) } else { scaled }
    }
}

impl Cuts {
    /// For `value op constant`.
    pub fn add(&mut self, op: Op, constant: f64) {
        let sides: &[i8] = match op {
            _ if !constant.is_finite() => &[],
            Op::Lt | Op::Ge => &[-1],
            Op::Le | Op::Gt => &[1],
            _ => &[-1, 1],
        };
        self.0.extend(sides.iter().map(|&side| (Number::new(constant), side)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The intervals within a range, each shown by a member as near to a cut as possible.
    pub fn intervals(&self, (least, most): (f64, f64), is_integer: bool) -> Vec<Interval> {
        let inside = self.0.iter().filter(|&&cut| (Number::new(least), 0) < cut && cut < (Number::new(most), 0));
        let ends = [(Number::new(least), -1)].into_iter().chain(inside.copied()).chain([(Number::new(most), 1)]);
        let between = |(at, ((low, below), (high, above))): (usize, (Edge, Edge))| {
            let first = if below < 0 { low.0.ceil() } else { low.0.floor() + 1.0 };
            let last = if above > 0 { high.0.floor() } else { high.0.ceil() - 1.0 };
            let (low, high) = match is_integer {
                true => ((Number::new(first), 0), (Number::new(last), 0)),
                false => ((low, below.max(0)), (high, above.min(0))),
            };
            let shown = match at {
                _ if first > last => low.0.0.midpoint(high.0.0),
                0 => last,
                _ => first,
            };
            (low <= high).then(|| Interval {
                low,
                high,
                shown: Number::new(if shown.is_finite() { shown } else { 0.0 }),
            })
        };
        ends.tuple_windows().enumerate().filter_map(between).collect()
    }

    /// The integers on both sides of each cut, in order.
    pub fn nearest_integers(&self) -> Vec<i64> {
        let ends = self.intervals(ALL_NUMBERS, true).into_iter().flat_map(|it| [it.low.0.0, it.high.0.0]);
        ends.filter(|end| end.is_finite()).map(|end| end as i64).dedup().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMPARISONS: [Op; 6] = [Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge];

    #[test]
    fn every_number_lies_in_one_interval_that_answers_each_comparison_as_it_does() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..300 {
            let tests = (0..random.usize(1..5)).map(|_| (COMPARISONS[random.usize(..6)], random.i64(-8..8)));
            let (tests, mut cuts) = (tests.collect_vec(), Cuts::default());
            tests.iter().for_each(|&(op, halves)| cuts.add(op, halves as f64 / 2.0));
            for (is_integer, step) in [(true, 4), (false, 1)] {
                let intervals = cuts.intervals(ALL_NUMBERS, is_integer);
                assert!(intervals.iter().all(|it| it.contains(Interval::only(it.shown.0))));
                for quarters in (-24..24).step_by(step) {
                    let number = Interval::only(quarters as f64 / 4.0);
                    let own = intervals.iter().filter(|it| it.contains(number)).exactly_one().unwrap();
                    for &(op, halves) in &tests {
                        let expected = op.apply(quarters, 2 * halves).map(|it| it == 1);
                        assert_eq!(own.compare(op, Interval::only(halves as f64 / 2.0)), expected);
                    }
                }
            }
        }
    }

    #[test]
    fn a_test_for_equality_is_met_by_its_constant_and_both_neighbours() {
        let mut cuts = Cuts::default();
        [5.0, 6.0, 100.0].into_iter().for_each(|constant| cuts.add(Op::Eq, constant));
        assert_eq!(cuts.nearest_integers(), [4, 5, 6, 7, 99, 100, 101]);
    }
}
