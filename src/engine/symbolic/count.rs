//! The counts of states, transitions and ends, from the diagram of the reachable states.

use rustc_hash::FxHashMap;

use super::saturation::FORWARDS;
use super::space::Space;
use super::tables::{EMPTY, Node, Nodes, UNIT};
use super::terms::FALSE;
use crate::engine::code::Value;
use crate::engine::walk::Problem;

/// The deadlocks and the proper ends, each if 64 bits hold it.
pub fn ends(space: &mut Space, problem: &Problem) -> [Option<u64>; 2] {
    let ended = space.select(space.saturated, &Value::Ended);
    let finals = space.select(ended, &problem.program.ends_properly);
    [space.forest().difference(ended, finals), finals].map(|set| space.forest().count(set).0.try_into().ok())
}

/// The enabled instances, summed over the states. The states must fit in 64 bits.
pub fn transitions(space: &mut Space) -> Option<u64> {
    let (diagrams, mut sizes) = (&mut space.images.diagrams, FxHashMap::from_iter([(EMPTY, 0), (UNIT, 1)]));
    let mut by_level = vec![Vec::new(); diagrams.relations.order.len() + 1];
    for step in space.steps.iter().filter(|step| step.enabled != FALSE) {
        let relation = diagrams.relations.of(step.enabled, &[]);
        by_level[diagrams.relations.top(relation) as usize].push(relation);
    }
    let (mut paths, mut sum) = (FxHashMap::from_iter([(space.saturated, 1u64)]), 0u64);
    for relations in by_level.into_iter().rev() {
        let mut below = FxHashMap::default();
        for (node, count) in paths {
            for &relation in &relations {
                let enabled = diagrams.fire::<FORWARDS, false>(node, EMPTY, relation);
                sum = sum.checked_add(count * size(&diagrams.forest.nodes, enabled, &mut sizes))?;
            }
            diagrams.forest.spend(4 * relations.len()).then_some(())?;
            diagrams.forest.nodes.edges(node).iter().for_each(|edge| *below.entry(edge.child).or_default() += count);
        }
        paths = below;
    }
    Some(sum)
}

fn size(nodes: &Nodes, set: Node, known: &mut FxHashMap<Node, u64>) -> u64 {
    known.get(&set).copied().unwrap_or_else(|| {
        let sum = nodes.edges(set).iter().map(|edge| size(nodes, edge.child, known)).sum();
        *known.entry(set).or_insert(sum)
    })
}
