//! The states found so far as a graph in which every node has a successor.

use super::code::Compiler;
use super::labels::Graph;
use super::search::Search;
use super::store::STOPPED;
use crate::answer::Trail;
use crate::ir::{Defect, Expr, Role};
use crate::passes::ground::Grounder;

/// The label of the one edge of [`StateGraph::beyond`].
pub const NO_INSTANCE: u32 = u32::MAX;

/// The nodes are the expanded states and one more, which stands for everything else: what lies past a fault or a
/// bound, and the states that are not expanded yet.
pub struct StateGraph<'a> {
    pub search: &'a Search<'a>,
    pub beyond: usize,
    grounder: Grounder<'a>,
}

impl<'a> StateGraph<'a> {
    pub fn new(search: &'a Search<'a>) -> Self {
        Self { search, beyond: search.expanded, grounder: Grounder::new(search.system) }
    }
}

impl Graph for StateGraph<'_> {
    #[inline]
    fn beyond(&self) -> usize {
        self.beyond
    }

    fn is_whole(&self) -> bool {
        self.search.is_complete() && self.search.hits.stop.is_none()
    }

    #[inline]
    fn edges(&self, node: usize) -> &[(u32, u32)] {
        if node == self.beyond {
            return &[(STOPPED, NO_INSTANCE)];
        }
        &self.search.edges[self.search.edge_starts[node]..self.search.edge_starts[node + 1]]
    }

    /// Whether a condition holds at each node. At the node `beyond` that has a meaning only if the condition tests
    /// [`Expr::Beyond`].
    fn nodes_where(&self, condition: &Expr) -> Result<Vec<bool>, Defect> {
        let (search, program) = (self.search, &self.search.program);
        let code = Compiler::new(search.system).value(&self.grounder.expr(condition));
        let needs_status = condition.contains(&|part| matches!(part, Expr::Ended | Expr::Enabled(_) | Expr::Call(..)));
        let mut evaluator = program.evaluator();
        let mut holds = Vec::with_capacity(self.beyond + 1);
        for node in 0..self.beyond {
            if needs_status {
                let instances = self.edges(node).iter().map(|edge| &program.instances[edge.1 as usize]);
                evaluator.set_steps(instances.map(|instance| (instance.call.action, instance.role == Role::Ordinary)));
            }
            holds.push(evaluator.holds(&code, search.store.get(node)));
        }
        evaluator.beyond = true;
        holds.push(evaluator.holds(&code, search.store.get(0)));
        evaluator.check_properties().map(|()| holds)
    }

    fn trail(&self, instances: Vec<u32>, loop_start: Option<usize>) -> Trail {
        let instances: Vec<u32> = instances.into_iter().take_while(|&instance| instance != NO_INSTANCE).collect();
        let loop_start = loop_start.filter(|&start| start < instances.len());
        if let Some(symmetry) = &self.search.reductions.symmetry {
            let targets = instances.iter().scan(0, |node, &instance| {
                let edge = *self.edges(*node).iter().find(|edge| edge.1 == instance)?;
                *node = (edge.0 as usize).min(self.beyond);
                Some(edge)
            });
            return self.search.unfold(symmetry, &targets.collect::<Vec<_>>(), loop_start);
        }
        let moves = instances.into_iter().map(|instance| self.search.call(instance)).collect();
        Trail { moves, loop_starts: loop_start.into_iter().collect() }
    }
}
