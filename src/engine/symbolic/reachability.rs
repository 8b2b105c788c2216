//! The reachable states. Several orders of the cells are tried against each other, and those that lag are dropped.

use std::time::Duration;

use itertools::Itertools;
use num_bigint::BigUint;

use super::encoding::Encoding;
use super::forest::{Forest, Halt};
use super::images::Images;
use super::order::{Matrix, ORDERS};
use super::relations::Relations;
use super::saturation::{Diagrams, FORWARDS};
use super::settings::Settings;
use super::space::Space;
use super::tables::{EMPTY, Node};
use crate::answer::{Budget, Undecided};
use crate::threads;

/// With less effort, how far an order has got says too little to drop it.
const TELLING_EFFORT: u64 = 40_000;

struct Attempt {
    images: Images,
    initial: Vec<u32>,
    /// The initial state, or all that had been found when the memory was last full.
    start: Node,
    was_collected: bool,
    /// The states found so far, and the nodes of their diagram.
    found: (BigUint, usize),
}

pub struct Reachability {
    encoding: Encoding,
    matrix: Matrix,
    attempts: Vec<Attempt>,
    tried: Vec<Vec<usize>>,
    spent: u64,
}

impl Attempt {
    fn new(encoding: &Encoding, order: Vec<usize>, budget: &Budget) -> Self {
        let state = order
            .iter()
            .map(|&cell| (encoding.initial[cell] - encoding.terms.range_of_cell(cell).low) as u32)
            .collect_vec();
        let relations = Relations::new(encoding.terms.clone(), order, &encoding.initial);
        let mut diagrams = Diagrams::new(Forest::new(budget), relations, &encoding.steps);
        let start = diagrams.forest.with_state(EMPTY, &state);
        Self { images: Images::new(diagrams), initial: state, start, was_collected: false, found: Default::default() }
    }

    /// The saturated set, once it is complete.
    fn advance(&mut self, effort: u64, budget: &Budget) -> Result<Option<Node>, Undecided> {
        self.images.diagrams.forest.allow(effort, budget);
        let states = self.images.diagrams.saturate::<FORWARDS>(self.start, EMPTY);
        let forest = &self.images.diagrams.forest;
        let is_full = match &forest.halt {
            None => return Ok(Some(states)),
            Some(Halt::Stopped(why)) => return Err(why.clone()),
            Some(halt) => matches!(halt, Halt::Full),
        };
        let found = forest.count(states);
        let has_gained = found.0 > self.found.0;
        if has_gained {
            self.found = found;
        }
        if is_full {
            (self.start, self.was_collected) = (states, true);
            self.images.collect(&mut [&mut self.start]);
            // A union that was cut short may have lost even the initial state.
            let forest = &mut self.images.diagrams.forest;
            self.start = forest.with_state(self.start, &self.initial);
            if !has_gained || self.images.diagrams.forest.bytes() as u64 > budget.memory / 3 {
                return Err(budget.out_of_memory());
            }
        }
        Ok(None)
    }
}

impl Reachability {
    pub fn new(encoding: Encoding) -> Self {
        Self { matrix: Matrix::new(&encoding), encoding, attempts: Vec::new(), tried: Vec::new(), spent: 0 }
    }

    pub fn cells(&self) -> usize {
        self.matrix.len()
    }

    /// The most states that any order has found, and the nodes of their diagram.
    pub fn found(&self) -> (BigUint, usize) {
        self.attempts.iter().map(|attempt| attempt.found.clone()).max().unwrap_or_default()
    }

    /// Spends about so much effort on each thread. The caller doubles that each time.
    pub fn advance(&mut self, effort: u64, settings: &Settings, budget: &Budget) -> Result<Option<Space>, Undecided> {
        let threads = threads::count(settings.threads);
        if self.tried.is_empty() {
            let [first, _] = self.matrix.order(0);
            self.add(vec![first], budget);
        } else if self.tried.len() == 1 && self.spent >= settings.race_from {
            let orders =
                threads::map(threads, (0..ORDERS).collect(), |it| budget.proceed().map(|()| self.matrix.order(it)));
            self.add(orders.into_iter().flatten_ok().try_collect()?, budget);
        }
        self.spent += effort;
        let count = self.attempts.len();
        let (effort, shared) = (
            effort * threads.min(count) as u64 / count as u64,
            Budget { memory: budget.memory / count as u64, ..budget.part() },
        );
        let results = threads::map_deep(threads, self.attempts.iter_mut().collect(), |attempt| {
            let result = attempt.advance(effort.max(1), &shared);
            if let Ok(Some(_)) = result {
                shared.cancellation.cancel_after(Duration::ZERO);
            }
            result
        });
        if let Some((at, states)) =
            results.iter().enumerate().find_map(|(at, it)| Some((at, *it.as_ref().ok()?.as_ref()?)))
        {
            let Attempt { images, was_collected, .. } = self.attempts.swap_remove(at);
            self.attempts.clear();
            return Ok(Some(Space::new(images, &self.encoding, states, was_collected)));
        }
        budget.proceed()?;
        // The best order is kept even if its share of the memory was too small, since that grows as others go.
        let ranked = self.attempts.drain(..).zip(results).sorted_by(|a, b| b.0.found.0.cmp(&a.0.found.0));
        let is_kept = |(at, (_, result)): &(usize, (Attempt, Result<_, _>))| result.is_ok() || (*at == 0 && count > 1);
        self.attempts = ranked.enumerate().filter(is_kept).map(|it| it.1.0).collect();
        if self.attempts.len() < count {
            self.attempts.truncate(count.div_ceil(2));
        } else if effort >= TELLING_EFFORT {
            self.attempts.truncate((count * 3 / 5).max(threads).max(2));
        }
        if self.attempts.is_empty() { Err(budget.out_of_memory()) } else { Ok(None) }
    }

    fn add(&mut self, orders: Vec<Vec<usize>>, budget: &Budget) {
        // Each has its own copy of the terms.
        let most = (budget.memory as usize / 4 / self.encoding.terms.bytes()).max(1);
        for order in orders {
            if !self.tried.contains(&order) && self.attempts.len() < most {
                self.tried.push(order.clone());
                self.attempts.push(Attempt::new(&self.encoding, order, budget));
            }
        }
    }
}
