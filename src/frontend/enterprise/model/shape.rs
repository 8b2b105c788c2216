//! The values that a group gets from how it is used, where the user has not said.

use super::domains::Extent;
use super::flows::Use;
use crate::frontend::enterprise::database::KeyCounts;
use crate::frontend::enterprise::draft::Draft;
use crate::frontend::representatives::Cuts;
use crate::ir::{Op, Range};
use crate::limits;
use crate::source::Span;
use itertools::Itertools;

/// How many ids a group has unless the user says otherwise.
const IDS: i64 = 2;

/// In a wider range than this, arguments take only the values next to the code's constants.
const DENSE: i64 = 12;

/// All that decides the values of a group.
pub struct Shape<'a> {
    pub uses: &'a [(Use, Option<Span>)],
    /// The environment may pass any value.
    pub is_open: bool,
    pub is_key: bool,
    pub counts: &'a KeyCounts,
    pub is_generated: bool,
    /// The code goes through the rows of its table, which no call writes, and may lock something for each.
    pub is_listed: bool,
    /// Its values are chosen one at a time, so it costs nothing that they lie far apart.
    pub is_sparse: bool,
    pub bottom: Option<i64>,
    pub top: Option<i64>,
}

impl Shape<'_> {
    fn ids(&self) -> i64 {
        match (self.is_key, self.is_generated) {
            (true, true) => self.counts.generated as i64,
            (true, false) if self.is_listed => self.counts.usual.max(self.counts.listed) as i64,
            (true, false) => self.counts.usual as i64,
            _ => IDS,
        }
    }

    pub fn names(&self, draft: &Draft) -> Extent {
        let texts = self
            .uses
            .iter()
            .filter_map(|used| if let Use::Text { id, stored } = used.0 { Some((id, stored)) } else { None });
        let named = texts.clone().map(|text| text.0).unique().map(|id| (id, draft.text(id).to_owned())).collect_vec();
        let seeds = self.uses.iter().filter_map(|used| match used.0 {
            Use::Seed(value) => Some((value, value.to_string())),
            Use::SeedText(id) => Some((id, draft.text(id).to_owned())),
            _ => None,
        });
        let others = match (self.is_open, texts.clone().any(|text| text.1)) {
            (false, _) if !named.is_empty() && !self.is_generated => 0,
            (true, true) => 1,
            (false, _) if !self.is_key => 1,
            _ => self.ids(),
        };
        Extent::Names(
            named.into_iter().chain(seeds).unique_by(|it| it.1.clone()).collect(),
            self.top.filter(|_| others > 0).unwrap_or(others),
        )
    }

    /// The strings that the code names stand in their order, and before the others.
    pub fn ordered_names(&self, draft: &Draft) -> Extent {
        match self.names(draft) {
            Extent::Names(named, others) => {
                Extent::Names(named.into_iter().sorted_by(|a, b| a.1.cmp(&b.1)).collect(), others)
            }
            numbers => numbers,
        }
    }

    pub fn numbers(&self, listed: Option<Vec<i64>>) -> Extent {
        let constants = |wanted: bool| {
            self.uses.iter().filter_map(move |used| match used.0 {
                Use::Number { value, stored } if stored == wanted => Some(value),
                _ => None,
            })
        };
        // A test is best met by the values on both of its sides.
        let mut cuts = Cuts::default();
        constants(false).for_each(|value| cuts.add(Op::Eq, value as f64));
        let sides = cuts.nearest_integers().into_iter().filter(|&value| Range::MACHINE.contains(value));
        let probes = sides.clone().chain(-1..=2).sorted().dedup().collect_vec();
        let computes = self.uses.iter().any(|used| used.0 == Use::Arithmetic);
        let mut needed = constants(true).chain(listed.iter().flatten().copied()).collect_vec();
        let seeds = self.uses.iter().filter_map(|used| if let Use::Seed(value) = used.0 { Some(value) } else { None });
        needed.extend(seeds.clone().max().filter(|_| self.is_generated).map(|last| last.saturating_add(self.ids())));
        needed.extend(seeds.clone());
        match (self.is_key, self.is_open) {
            (true, _) => needed.extend(constants(false).filter(|&value| value > 0).chain([1, self.ids()])),
            (_, true) if listed.is_none() => needed.extend(&probes),
            _ if computes => needed.extend(sides.chain([0, 3])),
            _ => {}
        }
        let (least, most) = needed.into_iter().minmax().into_option().unwrap_or((0, 0));
        let margin = if computes && !self.is_generated { self.counts.margin } else { 0 };
        let (least, most) = (least.saturating_sub(if self.is_key { 0 } else { margin }), most.saturating_add(margin));
        let range = Range { low: self.bottom.unwrap_or(least), high: self.top.unwrap_or(most) };
        let range = seeds.fold(range, |range, seed| range.union(Range::only(seed)));
        let all = (range.low..=range.high).take(limits::DOMAIN_VALUES as usize);
        let arguments = match listed {
            _ if !self.is_open => Vec::new(),
            Some(listed) if !listed.is_empty() => listed.into_iter().sorted().dedup().collect(),
            _ if self.is_key || self.top.is_some() || range.high - range.low <= DENSE && !self.is_sparse => {
                all.collect()
            }
            _ => probes,
        };
        Extent::Numbers(range, arguments)
    }
}
