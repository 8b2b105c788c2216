//! Finds the conditions that may hold in a state without trying them all.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::code::Value;
use super::layout::{Field, Layout};
use crate::ir::{ActionId, Op};

/// Higher values of a cell get no list of their own.
const MOST_VALUES: i64 = 1 << 20;

/// Each condition is filed under one thing that it needs: a cell with a given value, a cell above its lowest, or an
/// enabled action. One that no state of the layout can meet is left out.
#[derive(Default)]
pub struct Index {
    always: Vec<u32>,
    /// For a cell, the conditions that need each of its values, from the lowest.
    by_value: Vec<(Field, Vec<Vec<u32>>)>,
    /// For each word, the bits of the cells that something needs above their lowest value.
    raised_bits: Vec<u64>,
    /// For each of those bits, the bits of its cell and the conditions that need it.
    by_bit: Vec<(u64, std::ops::Range<usize>)>,
    raised: Vec<u32>,
    by_action: FxHashMap<ActionId, Vec<u32>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    Raised(usize),
    Equal(usize, i64),
    Enabled(ActionId),
}

fn needs(condition: &Value, layout: &Layout) -> Vec<Need> {
    let need = |part: &Value| {
        let (cell, op, constant) = match *part {
            Value::Cell(cell) => (cell, Op::Ne, 0),
            Value::CellWith(cell, op, constant) => (cell, op, constant),
            Value::Enabled(action) => return Some(Need::Enabled(action)),
            _ => return None,
        };
        let Field { mask, low, .. } = layout.fields[cell];
        match op {
            Op::Eq if mask > 1 && (1..=MOST_VALUES).contains(&(constant - low)) => Some(Need::Equal(cell, constant)),
            _ if op.apply(low, constant) == Some(0) => Some(Need::Raised(cell)),
            _ => None,
        }
    };
    match condition {
        Value::All(parts) => parts.iter().filter_map(need).collect(),
        _ => need(condition).into_iter().collect(),
    }
}

/// Whether a condition may have a truth value in some state that fits the layout.
fn may_be(wanted: bool, condition: &Value, layout: &Layout) -> bool {
    match *condition {
        Value::CellWith(cell, op @ (Op::Lt | Op::Le | Op::Gt | Op::Ge), constant) => {
            let Field { mask, low, .. } = layout.fields[cell];
            [low, low.saturating_add_unsigned(mask)].iter().any(|&end| op.apply(end, constant) == Some(wanted.into()))
        }
        Value::Not(ref inner) => may_be(!wanted, inner, layout),
        Value::Any(ref parts) if wanted => parts.iter().any(|part| may_be(wanted, part, layout)),
        Value::All(ref parts) if !wanted => parts.iter().any(|part| may_be(wanted, part, layout)),
        _ => true,
    }
}

impl Index {
    pub fn new<'a>(conditions: impl Iterator<Item = &'a Value>, layout: &Layout) -> Self {
        let possible = conditions.zip(0..).filter(|(condition, _)| may_be(true, condition, layout));
        let needs: Vec<(Vec<Need>, u32)> = possible.map(|(condition, at)| (needs(condition, layout), at)).collect();
        let mut demand: FxHashMap<Need, usize> = FxHashMap::default();
        needs.iter().flat_map(|it| &it.0).for_each(|&need| *demand.entry(need).or_default() += 1);
        let mut index =
            Self { raised_bits: vec![0; layout.words], by_bit: vec![(0, 0..0); layout.words * 64], ..Self::default() };
        let (mut raised, mut equal) = (BTreeMap::<usize, Vec<u32>>::new(), BTreeMap::<usize, Vec<Vec<u32>>>::new());
        for (needs, condition) in needs {
            // The rarest need is the most selective.
            match needs.iter().min_by_key(|need| demand[need]) {
                Some(&Need::Raised(cell)) => raised.entry(cell).or_default().push(condition),
                Some(&Need::Equal(cell, value)) => {
                    let (lists, at) = (equal.entry(cell).or_default(), (value - layout.fields[cell].low) as usize);
                    lists.resize(lists.len().max(at + 1), Vec::new());
                    lists[at].push(condition);
                }
                Some(&Need::Enabled(action)) => index.by_action.entry(action).or_default().push(condition),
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

    /// Only properties ask what is enabled. `try_each` leaves these out.
    #[inline]
    pub fn needing(&self, actions: impl Iterator<Item = ActionId>) -> impl Iterator<Item = u32> {
        let actions = actions.take(if self.by_action.is_empty() { 0 } else { usize::MAX });
        actions.filter_map(|action| self.by_action.get(&action)).flatten().copied()
    }

    #[inline(always)]
    pub fn try_each<E>(&self, words: &[u64], mut visit: impl FnMut(u32) -> Result<(), E>) -> Result<(), E> {
        let (mut bits, mut next_word, mut by_value) = (0, 0, self.by_value.iter());
        let mut conditions = &self.always[..];
        // One loop with one call, so that the visitor is inlined once.
        loop {
            conditions.iter().try_for_each(|&condition| visit(condition))?;
            while bits == 0 && next_word < words.len() {
                (bits, next_word) = (words[next_word] & self.raised_bits[next_word], next_word + 1);
            }
            conditions = if bits != 0 {
                let (cell_bits, range) = &self.by_bit[(next_word - 1) * 64 + bits.trailing_zeros() as usize];
                bits &= !cell_bits;
                &self.raised[range.clone()]
            } else if let Some((field, lists)) = by_value.next() {
                lists.get((field.get(words) - field.low) as usize).map_or(&[], Vec::as_slice)
            } else {
                return Ok(());
            };
        }
    }
}
