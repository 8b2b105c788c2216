//! Finds the conditions that may hold in a state without trying them all.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::code::Value;
use super::layout::{Field, Layout};
use crate::ir::Op;

/// Each condition is filed under one thing that it needs: a cell with a given value, or a cell above its lowest.
#[derive(Default)]
pub struct Index {
    always: Vec<u32>,
    by_value: Vec<(Field, FxHashMap<i64, Vec<u32>>)>,
    /// For each word, the bits of the cells that something needs above their lowest value.
    raised_bits: Vec<u64>,
    /// For each of those bits, the bits of its cell and the conditions that need it.
    by_bit: Vec<(u64, std::ops::Range<usize>)>,
    raised: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    Raised(usize),
    Equal(usize, i64),
}

fn needs(condition: &Value, layout: &Layout) -> Vec<Need> {
    let need = |part: &Value| {
        let (cell, op, constant) = match *part {
            Value::Cell(cell) => (cell, Op::Ne, 0),
            Value::CellWith(cell, op, constant) => (cell, op, constant),
            _ => return None,
        };
        let Field { mask, low, .. } = layout.fields[cell];
        match op {
            Op::Eq if mask > 1 && constant != low => Some(Need::Equal(cell, constant)),
            _ if op.apply(low, constant) == Some(0) => Some(Need::Raised(cell)),
            _ => None,
        }
    };
    match condition {
        Value::All(parts) => parts.iter().filter_map(need).collect(),
        _ => need(condition).into_iter().collect(),
    }
}

impl Index {
    pub fn new<'a>(conditions: impl Iterator<Item = &'a Value>, layout: &Layout) -> Self {
        let needs: Vec<Vec<Need>> = conditions.map(|condition| needs(condition, layout)).collect();
        let mut demand: FxHashMap<Need, usize> = FxHashMap::default();
        needs.iter().flatten().for_each(|&need| *demand.entry(need).or_default() += 1);
        let mut index =
            Self { raised_bits: vec![0; layout.words], by_bit: vec![(0, 0..0); layout.words * 64], ..Self::default() };
        let (mut raised, mut equal) =
            (BTreeMap::<usize, Vec<u32>>::new(), BTreeMap::<usize, FxHashMap<i64, Vec<u32>>>::new());
        for (needs, condition) in needs.iter().zip(0..) {
            // What few conditions need tells the most.
            match needs.iter().min_by_key(|need| demand[need]) {
                Some(&Need::Raised(cell)) => raised.entry(cell).or_default().push(condition),
                Some(&Need::Equal(cell, value)) => {
                    equal.entry(cell).or_default().entry(value).or_default().push(condition)
                }
                None => index.always.push(condition),
            }
        }
        index.by_value = equal.into_iter().map(|(cell, lists)| (layout.fields[cell], lists)).collect();
        for (cell, conditions) in raised {
            let Field { word, shift, mask, .. } = layout.fields[cell];
            let (first_bit, start) = ((word * 64 + shift) as usize, index.raised.len());
            index.raised.extend(conditions);
            index.raised_bits[word as usize] |= mask << shift;
            index.by_bit[first_bit..][..mask.count_ones() as usize].fill((mask << shift, start..index.raised.len()));
        }
        index
    }

    /// In increasing order, so that nothing depends on the layout.
    #[inline]
    pub fn candidates(&self, words: &[u64], out: &mut Vec<u32>) {
        out.clear();
        out.extend(&self.always);
        for (field, lists) in &self.by_value {
            out.extend(lists.get(&field.get(words)).into_iter().flatten());
        }
        for (word, (&bits, &wanted)) in words.iter().zip(&self.raised_bits).enumerate() {
            let mut bits = bits & wanted;
            while bits != 0 {
                let (cell_bits, conditions) = &self.by_bit[word * 64 + bits.trailing_zeros() as usize];
                self.raised[conditions.clone()].iter().for_each(|&condition| out.push(condition));
                bits &= !cell_bits;
            }
        }
        out.sort_unstable();
    }
}
