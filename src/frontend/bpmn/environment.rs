//! What the environment can make happen for ever. The messages and tokens that this leaves behind are not counted
//! without end, since how often the environment repeats something is an assumption.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::data::Tree;
use super::graph::{Loops, successors};
use super::model::{Definitions, Gateway, Kind, Repetition};
use super::variables::Variables;
use crate::graph::reachable;

pub struct Endless {
    /// The nodes that may run any number of times.
    pub nodes: FxHashSet<usize>,
    /// The flows on which each round of a loop puts one more token.
    pub flows: FxHashSet<usize>,
}

impl Endless {
    pub fn of(model: &Definitions, variables: &Variables, loops: &Loops) -> Self {
        let writes = variables.uses.iter().flat_map(|uses| uses.writes());
        let counters: FxHashSet<_> =
            writes.filter(|write| write.reads().contains(&write.slot)).map(|write| write.slot).collect();
        let is_counted =
            |slots: Vec<usize>| slots.iter().any(|slot| counters.contains(slot) || !variables.stored().contains(slot));
        let has_choice = |&node: &usize| {
            let own = &model.nodes[node];
            matches!(own.kind, Kind::Catch | Kind::Boundary { .. })
                || matches!(own.kind, Kind::Gateway(_))
                    && own.outgoing.len() > 1
                    && own.kind != Kind::Gateway(Gateway::Parallel)
        };
        let cycles = (0..model.nodes.len())
            .filter_map(|node| Some((loops.component[node]?, node)))
            .into_group_map()
            .into_values();
        let open = cycles.filter(|nodes| {
            nodes.iter().any(has_choice) && !nodes.iter().any(|&node| is_counted(variables.guard_reads(model, node)))
        });
        let looping = open.flatten().collect_vec();
        let stays = |flow: usize| {
            model.flows[flow].from.is_some_and(|from| loops.component[from] == loops.component[model.flows[flow].to])
        };
        let forks = looping
            .iter()
            .map(|&node| &model.nodes[node])
            .filter(|node| node.forks() && node.outgoing.iter().any(|&flow| stays(flow)));
        let flows: FxHashSet<_> = forks.flat_map(|node| &node.outgoing).copied().filter(|&flow| !stays(flow)).collect();
        let repeating = model.nodes.iter().zip(&variables.uses).positions(|(node, uses)| {
            let is_open = matches!(node.repetition(), Some(Repetition::Loop { most: None, .. }))
                && !is_counted(uses.condition.iter().flat_map(Tree::slots).collect());
            is_open || node.ad_hoc().is_some()
        });
        // With `true`, all that follows the node is repeated as well.
        let seeds = looping
            .iter()
            .copied()
            .chain(repeating)
            .map(|node| (node, false))
            .chain(flows.iter().map(|&flow| (model.flows[flow].to, true)));
        let nodes = reachable(seeds, |(at, spreads)| {
            let node = &model.nodes[at];
            let inside = node.bodies().iter().flat_map(|&body| &model.scopes[body].nodes).map(|&it| (it, false));
            let receivers =
                node.sends.iter().flat_map(|&flow| &model.messages[flow].receivers).chain(&node.boundaries).copied();
            let started = receivers.filter(|&it| {
                model.nodes[it].is_non_interrupting()
                    || model.nodes[it].incoming.is_empty() && model.nodes[it].host().is_none()
            });
            inside.chain(started.chain(successors(model, at).filter(|_| spreads)).map(|it| (it, true))).collect_vec()
        });
        Self { nodes: nodes.into_iter().map(|it| it.0).collect(), flows }
    }
}
