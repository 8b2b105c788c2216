//! The weighted sums of cells that no step changes, as far as an order needs them.
//!
//! A diagram has to remember the partial sum of each invariant that spans a level. In a basis with distinct first and
//! distinct last cells, the spans are as short as they can be (Amparore, Donatelli, Ciardo and Miner's iRank).
//! Only which cells occur matters, so the arithmetic is modulo a prime.

use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxHashMap;

const PRIME: u64 = (1 << 31) - 1;
/// Entries that one elimination may compute. Past that, it leaves out the rows that are not done.
const EFFORT: usize = 10_000_000;

/// Sorted by column, with no zero.
type Row = Vec<(usize, u64)>;

pub struct Invariants(Vec<Row>);

/// The combination of two rows that cancels the entries with these factors.
fn cancel(row: &Row, own: u64, pivot: &Row, theirs: u64) -> Row {
    let merged = row.iter().merge_join_by(pivot, |left, right| left.0.cmp(&right.0));
    let entry = |both: EitherOrBoth<&(usize, u64), &(usize, u64)>| {
        let column = both.reduce(|left, _| left).0;
        let (left, right) = both.map_any(|it| it.1, |it| it.1).or_default();
        (column, (left * theirs + right * (PRIME - own)) % PRIME)
    };
    merged.map(entry).filter(|entry| entry.1 != 0).collect()
}

/// Rows that span the same space and whose `end` entries are in distinct columns. Earlier rows stay as they are.
fn echelon(rows: impl IntoIterator<Item = Row>, end: fn(&Row) -> Option<&(usize, u64)>) -> Vec<Row> {
    let (mut pivots, mut effort) = (FxHashMap::<usize, Row>::default(), 0);
    for mut row in rows {
        while let Some(&(column, own)) = end(&row).filter(|_| effort < EFFORT) {
            let Some(pivot) = pivots.get(&column) else {
                pivots.insert(column, row);
                break;
            };
            effort += row.len() + pivot.len();
            row = cancel(&row, own, pivot, end(pivot).map_or(1, |entry| entry.1));
        }
    }
    pivots.into_iter().sorted_unstable_by_key(|pivot| pivot.0).map(|pivot| pivot.1).collect()
}

impl Invariants {
    /// For each cell, the steps that change it and what they add; nothing if some step does more than add a constant.
    pub fn of(additions: Vec<Option<Vec<(usize, i64)>>>, steps: usize) -> Self {
        let rows = additions.into_iter().enumerate().filter_map(|(cell, added)| {
            let entries = added?.into_iter().map(|(step, amount)| (step, amount.rem_euclid(PRIME as i64) as u64));
            Some(entries.filter(|entry| entry.1 != 0).chain([(steps + cell, 1)]).collect_vec())
        });
        let unchanged = echelon(rows, |row| row.first()).into_iter().filter(|row| row[0].0 >= steps && row.len() > 1);
        Self(unchanged.map(|row| row.into_iter().map(|(column, factor)| (column - steps, factor)).collect()).collect())
    }

    /// The cells of each invariant, in the basis that suits an order best.
    pub fn supports(&self, order: &[usize]) -> Vec<Vec<usize>> {
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &cell)| places[cell] = place);
        let placed =
            self.0.iter().map(|row| row.iter().map(|entry| (places[entry.0], entry.1)).sorted_unstable().collect());
        let shortest = echelon(echelon(placed, |row| row.first()).into_iter().rev(), |row| row.last());
        shortest
            .into_iter()
            .filter(|row| row.len() > 1)
            .map(|row| row.iter().map(|entry| order[entry.0]).collect())
            .collect()
    }
}
