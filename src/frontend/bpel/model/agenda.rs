//! The worklist of the value analysis: which steps to look at again when a cell gets a new value.

use std::collections::{BTreeMap, BTreeSet};

use super::store::Node;
use super::value::Value;

#[derive(Default)]
pub struct Agenda {
    /// Steps with their costs. The cheap ones come first, so that one which reads many cells is not looked at for each.
    pending: BTreeSet<(usize, usize)>,
    /// For each step, the work of the last look at it.
    costs: Vec<usize>,
    current: usize,
    /// The steps that wait for a cell to get one value, or any new one.
    waiting: BTreeMap<(Node, Option<Value>), Vec<usize>>,
}

impl Agenda {
    pub fn new(steps: usize) -> Self {
        Self { pending: (0..steps).map(|step| (0, step)).collect(), costs: vec![0; steps], ..Self::default() }
    }

    pub fn next_step(&mut self) -> Option<usize> {
        self.current = self.pending.pop_first()?.1;
        self.costs[self.current] = 0;
        Some(self.current)
    }

    pub fn spend(&mut self, work: usize) {
        self.costs[self.current] += work;
    }

    pub fn wait(&mut self, cell: Node, value: Option<&Value>) {
        self.waiting.entry((cell, value.cloned())).or_default().push(self.current);
    }

    pub fn wake(&mut self, cell: Node, value: &Value) {
        let steps = [None, Some(value.clone())].into_iter().filter_map(|it| self.waiting.remove(&(cell, it))).flatten();
        self.pending.extend(steps.map(|step| (self.costs[step], step)));
    }
}
