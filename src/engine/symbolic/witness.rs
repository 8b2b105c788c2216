//! The steps behind one state of a saturated set.
//!
//! The work on each node is done again, from the cache, with a log of what each step added. The first addition that
//! has the state names the step that led to it, and the state before that step is in an earlier one.

use super::relations::{IDENTITY, Relation};
use super::saturation::{Addition, Diagrams, Draft};
use super::tables::{Node, UNIT};

pub struct Witness<'a, const BACK: bool> {
    diagrams: &'a mut Diagrams,
    state: Vec<u32>,
    /// Against the direction of the search.
    steps: Vec<u32>,
    most_steps: usize,
}

impl<'a, const BACK: bool> Witness<'a, BACK> {
    /// The steps between a state of `set` and a `state` of its saturation, in the order in which they are taken.
    /// Nothing if there are too many, or a limit is met.
    pub fn find(
        diagrams: &'a mut Diagrams,
        set: Node,
        within: Node,
        state: Vec<u32>,
        most_steps: usize,
    ) -> Option<Vec<u32>> {
        let mut witness = Self { diagrams, state, steps: Vec::new(), most_steps };
        witness.undo_saturate(set, within)?;
        if !BACK {
            witness.steps.reverse();
        }
        Some(witness.steps)
    }

    fn undo_saturate(&mut self, set: Node, within: Node) -> Option<()> {
        if self.diagrams.forest.contains(set, &self.state) {
            return Some(());
        }
        let (level, draft) =
            (self.diagrams.forest.nodes.level(set), self.diagrams.saturate_children::<BACK>(set, within));
        (set > UNIT).then(|| self.undo_close(level, within, draft))??;
        let (nodes, value) = (&self.diagrams.forest.nodes, self.state[level as usize - 1]);
        self.undo_saturate(nodes.child(set, value), nodes.child(within, value))
    }

    fn undo_fire(&mut self, set: Node, within: Node, relation: Relation) -> Option<()> {
        if relation == IDENTITY {
            let common = self.diagrams.forest.intersection(set, within);
            return if BACK { self.undo_saturate(common, within) } else { Some(()) };
        }
        let (level, mut draft, mut links) = (self.diagrams.forest.nodes.level(set), Draft::default(), Vec::new());
        self.diagrams.each_link::<BACK>(set, within, relation, |diagrams, link, source| {
            let added = diagrams.fire::<BACK, true>(source, link.within, link.rest);
            draft.add(&mut diagrams.forest, link.to, added);
            links.push(Addition { step: 0, link, source, added });
        });
        self.undo_close(level, within, draft)?;
        let first = links.iter().find(|it| self.has_state(level, it))?;
        self.undo(level, first)
    }

    /// Moves the state to one of the draft.
    fn undo_close(&mut self, level: u32, within: Node, mut draft: Draft) -> Option<()> {
        let (before, mut log) = (self.diagrams.forest.nodes.make(level, &draft.edges), Vec::new());
        if !self.diagrams.forest.contains(before, &self.state) {
            self.diagrams.close::<BACK>(level, within, &mut draft, &mut |addition| log.push(addition));
        }
        while !self.diagrams.forest.contains(before, &self.state) {
            let at = log.iter().position(|it| self.has_state(level, it))?;
            (self.diagrams.forest.spend(at) && self.steps.len() < self.most_steps).then_some(())?;
            self.undo(level, &log[at])?;
            self.steps.push(log[at].step);
            log.truncate(at);
        }
        Some(())
    }

    fn has_state(&self, level: u32, addition: &Addition) -> bool {
        addition.link.to == self.state[level as usize - 1] && self.diagrams.forest.contains(addition.added, &self.state)
    }

    fn undo(&mut self, level: u32, addition: &Addition) -> Option<()> {
        self.state[level as usize - 1] = addition.link.from;
        self.undo_fire(addition.source, addition.link.within, addition.link.rest)
    }
}
