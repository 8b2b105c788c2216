//! Where tokens can go: what lies before and after a node, and the loops.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::model::{Definitions, Gateway, Kind, Node};
use crate::graph::{NodeSet, Successors, components, reachable};

/// Where a token can be: on a flow, or in a node that is running.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Flow(usize),
    Node(usize),
}

pub struct Loops {
    /// For each node on a cycle, the number of its strongly connected component.
    pub component: Vec<Option<usize>>,
    /// Each flow that closes a loop, with the nodes of that loop.
    pub back_flows: Vec<(usize, Vec<usize>)>,
}

/// The targets of its flows, and its boundary events.
pub fn successors(model: &Definitions, node: usize) -> impl Iterator<Item = usize> {
    let node = &model.nodes[node];
    node.outgoing.iter().map(|&flow| model.flows[flow].to).chain(node.boundaries.iter().copied())
}

pub fn predecessors(model: &Definitions, node: usize) -> impl Iterator<Item = usize> {
    let node = &model.nodes[node];
    node.incoming.iter().filter_map(|&flow| model.flows[flow].from).chain(node.host())
}

/// These nodes and all that follow them in their scopes, the nearest first.
pub fn downstream(model: &Definitions, nodes: impl IntoIterator<Item = usize>) -> NodeSet<usize> {
    reachable(nodes, |node| successors(model, node))
}

fn places_before(model: &Definitions, place: Place, avoided: usize) -> impl Iterator<Item = Place> {
    let places = match place {
        Place::Flow(flow) => Vec::from_iter(model.flows[flow].from.map(Place::Node)),
        Place::Node(node) if let Kind::Boundary { host, .. } = model.nodes[node].kind => {
            Vec::from_iter(host.map(Place::Node))
        }
        Place::Node(node) => model.nodes[node].incoming.iter().map(|&flow| Place::Flow(flow)).collect(),
    };
    places.into_iter().filter(move |&it| it != Place::Node(avoided))
}

/// The places from which a token can get to a flow without passing `avoided`.
pub fn upstream(model: &Definitions, flow: usize, avoided: usize) -> BTreeSet<Place> {
    reachable([Place::Flow(flow)], |place| places_before(model, place, avoided)).into_iter().collect()
}

/// For each node, a number that is no lower than those of the nodes after it, and the same only on a common cycle.
pub fn heights(model: &Definitions) -> Vec<usize> {
    let (mut heights, mut height) = (vec![0; model.nodes.len()], 0);
    let number = |members: &[usize], _| {
        height += 1;
        members.iter().for_each(|&member| heights[member] = height);
        true
    };
    components(model, 0..model.nodes.len(), |_| true, number);
    heights
}

/// The places from which a token can get to some of the flows into a join but not to all, each with those flows.
pub fn before_some_flows(model: &Definitions, heights: &[usize], join: usize) -> BTreeMap<Place, BTreeSet<usize>> {
    let incoming = &model.nodes[join].incoming;
    let with_height = |place| match place {
        Place::Flow(flow) => (heights[model.flows[flow].to], place),
        Place::Node(node) => (heights[node], place),
    };
    let mut reaches: BTreeMap<_, _> = incoming.iter().map(|&it| (Place::Flow(it), BTreeSet::from([it]))).collect();
    let mut pending: BTreeSet<_> = reaches.keys().copied().map(with_height).collect();
    while let Some((height, place)) = pending.pop_first() {
        let flows = reaches[&place].clone();
        for earlier in places_before(model, place, join) {
            let known = reaches.entry(earlier).or_default();
            if !flows.is_subset(known) {
                known.extend(&flows);
                pending.insert(with_height(earlier));
            }
        }
        // Whatever lies before these leads to every flow, and to nothing that has been looked at.
        if pending.iter().all(|(next, place)| *next > height && reaches[place].len() == incoming.len()) {
            break;
        }
    }
    let is_incoming = |place: &Place| matches!(*place, Place::Flow(flow) if model.flows[flow].to == join);
    reaches.retain(|place, flows| flows.len() < incoming.len() && !is_incoming(place));
    reaches
}

/// The nodes at which a second token can arrive on one flow: only a merge, a loop or a non-interrupting event sends one.
pub fn after_multiplying(model: &Definitions) -> NodeSet<usize> {
    let multiplies = |node: &Node| {
        let merges = node.incoming.len() > 1 && node.kind != Kind::Gateway(Gateway::Parallel);
        merges || node.is_non_interrupting() || node.activity().is_some_and(|it| it.quantities.1 > 1)
    };
    downstream(model, model.nodes.iter().positions(multiplies))
}

/// For each pool, whether it can have two tokens that move on their own.
pub fn concurrent_pools(model: &Definitions) -> Vec<bool> {
    let mut is_concurrent = vec![false; model.pools.len()];
    for (at, node) in model.nodes.iter().enumerate() {
        let undoes = node.activity().is_some_and(|it| it.compensation.is_some());
        let has_several_starts = model.scopes[node.scope].initial_flows.len() > 1;
        is_concurrent[model.pool_of(at)] |=
            node.forks() || node.is_non_interrupting() || node.has_parallel_instances() || undoes || has_several_starts;
    }
    is_concurrent
}

impl Successors for Definitions {
    fn each_successor(&self, node: usize, visit: &mut impl FnMut(usize, u32)) {
        successors(self, node).for_each(|next| visit(next, 0));
    }
}

impl Loops {
    pub fn of(model: &Definitions) -> Self {
        let (nodes, mut component) = (0..model.nodes.len(), vec![None; model.nodes.len()]);
        let label = |members: &[usize], has_cycle: bool| {
            members.iter().for_each(|&member| component[member] = has_cycle.then_some(members[0]));
            true
        };
        components(model, nodes.clone(), |_| true, label);
        let (mut is_open, mut back_flows) = (vec![None; model.nodes.len()], Vec::new());
        let entries_first = nodes.sorted_by_key(|&node| predecessors(model, node).next().is_some());
        entries_first.for_each(|node| find_back_flows(model, node, &mut is_open, &mut back_flows));
        let with_body = |flow: usize| {
            let (head, tail) = (model.flows[flow].to, model.flows[flow].from);
            let before = |node| predecessors(model, node).filter(|&it| component[it] == component[head]).collect_vec();
            (flow, reachable(tail, |node| if node == head { Vec::new() } else { before(node) }).into_iter().collect())
        };
        Self { back_flows: back_flows.into_iter().map(with_body).collect(), component }
    }

    /// It lies in a loop, or in an activity that runs more than once.
    pub fn may_repeat(&self, model: &Definitions, node: usize) -> bool {
        model.enclosing(node).any(|at| {
            let node = &model.nodes[at];
            let restarts =
                node.is_event_handler() && model.handler_starts(at).any(|it| model.nodes[it].is_non_interrupting());
            self.component[at].is_some() || node.repetition().is_some() || node.ad_hoc().is_some() || restarts
        })
    }
}

/// A depth-first search. `is_open` says of each node that it has met whether it is still on the path.
fn find_back_flows(model: &Definitions, node: usize, is_open: &mut [Option<bool>], found: &mut Vec<usize>) {
    if is_open[node].is_some() {
        return;
    }
    is_open[node] = Some(true);
    found.extend(model.nodes[node].outgoing.iter().filter(|&&flow| is_open[model.flows[flow].to] == Some(true)));
    successors(model, node).for_each(|next| find_back_flows(model, next, is_open, found));
    is_open[node] = Some(false);
}
