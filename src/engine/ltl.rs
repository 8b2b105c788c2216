//! LTL with fairness: a fair accepting cycle in the product of the state graph and an automaton.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::fairness::Obligations;
use super::labels::Graph;
use super::state_graph::StateGraph;
use crate::answer::{Budget, Trail, Undecided};
use crate::graph::{Paged, Successors, components, reachable, shortest_path};
use crate::ir::Strength;
use crate::passes::buchi::Automaton;
use crate::threads;

/// A fair run that the automaton accepts: the shortest that needs no cycle, or else one with the nearest cycle.
pub fn accepted_run(graph: &StateGraph, automaton: &Automaton, budget: &Budget) -> Result<Option<Trail>, Undecided> {
    if automaton.states.is_empty() {
        return Ok(None);
    }
    let product = Product::new(graph, automaton)?;
    if product.breadth_first(budget)? {
        let is_satisfied = |node| Some(product.split(node).1) == automaton.satisfied;
        let mut path = shortest_path(&product, 0, |_| true, |node, _| is_satisfied(node)).unwrap_or_default();
        // The automaton needed the state before the last edge, but not the edge.
        path.pop();
        return Ok(Some(graph.trail(path.into_iter().map(|edge| edge.1).collect(), None)));
    }
    let Some(Fair { entry, nodes, .. }) = product.nearest_fair_component(budget)? else { return Ok(None) };
    let stem = if entry == 0 { None } else { shortest_path(&product, 0, |_| true, |node, _| node == entry) }
        .unwrap_or_default();
    let cycle = product.fair_cycle(entry, &members(&nodes));
    Ok(Some(graph.trail(stem.iter().chain(&cycle).map(|edge| edge.1).collect(), Some(stem.len()))))
}

fn members(nodes: &[usize]) -> Paged<bool> {
    let mut members = Paged::default();
    nodes.iter().for_each(|&node| members.set(node, true));
    members
}

/// A node pairs a state with the automaton state that is about to read it.
struct Product<'a> {
    graph: &'a StateGraph<'a>,
    automaton: &'a Automaton,
    propositions: Vec<Vec<bool>>,
    obligations: Obligations,
    /// The low bits of a node, which number the state.
    state_bits: u32,
    /// For each node, its distance from the first plus one, or 0 if it is not reached. In pages, since a product
    /// uses few of its numbers.
    depths: Vec<OnceLock<Box<[AtomicU32]>>>,
}

const PAGE: usize = 1 << 12;
/// Added to a node's depth once some thread has judged its whole component.
const JUDGED: u32 = 1 << 31;

/// Nodes, strongly connected, among which a run can stay for ever, accepted and fair.
struct Fair {
    depth: u32,
    entry: usize,
    nodes: Vec<usize>,
}

impl Fair {
    /// A thread may see only a part of a component that another has finished, and then the whole one comes first.
    fn rank(&self) -> (u32, usize, std::cmp::Reverse<usize>) {
        (self.depth, self.entry, std::cmp::Reverse(self.nodes.len()))
    }
}

/// How often an obligation is enabled on a cycle, and whether it is taken there.
#[derive(Clone, Copy, Default)]
struct Usage {
    enabled_in: usize,
    taken: bool,
}

impl Successors for Product<'_> {
    #[inline]
    fn each_successor(&self, node: usize, visit: &mut impl FnMut(usize, u32)) {
        let (state, reader) = self.split(node);
        for edge in &self.automaton.states[reader].edges {
            if edge.literals.iter().all(|&(proposition, value)| self.propositions[proposition][state] == value) {
                self.graph.each_successor(state, &mut |target, instance| {
                    visit(edge.target << self.state_bits | target, instance)
                });
            }
        }
    }
}

impl<'a> Product<'a> {
    fn new(graph: &'a StateGraph<'a>, automaton: &'a Automaton) -> Result<Self, Undecided> {
        let propositions = automaton
            .propositions
            .iter()
            .map(|proposition| graph.nodes_where(proposition))
            .collect::<Result<_, _>>()?;
        let state_bits = usize::BITS - graph.beyond.leading_zeros();
        let depths =
            std::iter::repeat_with(OnceLock::new).take((automaton.states.len() << state_bits) / PAGE + 1).collect();
        Ok(Self { graph, automaton, propositions, obligations: Obligations::of(graph.search), state_bits, depths })
    }

    #[inline]
    fn split(&self, node: usize) -> (usize, usize) {
        (node & ((1 << self.state_bits) - 1), node >> self.state_bits)
    }

    #[inline]
    fn depth(&self, node: usize) -> &AtomicU32 {
        &self.depths[node / PAGE].get_or_init(|| (0..PAGE).map(|_| AtomicU32::new(0)).collect())[node % PAGE]
    }

    fn threads(&self, nodes: usize, budget: &Budget) -> usize {
        if nodes >= self.graph.search.tuning.parallel_from { self.graph.search.threads(budget) } else { 1 }
    }

    fn is_accepting(&self, node: usize) -> bool {
        self.automaton.states[self.split(node).1].accepting
    }

    fn obligations(&self, instance: u32) -> &[usize] {
        self.obligations.served_by(instance)
    }

    fn enabled(&self, node: usize) -> Vec<usize> {
        let mut enabled: Vec<usize> =
            self.graph.edges(self.split(node).0).iter().flat_map(|edge| self.obligations(edge.1)).copied().collect();
        enabled.sort_unstable();
        enabled.dedup();
        enabled
    }

    /// Fills in the depths. It ends early, and gives true, if the automaton needs no more of some run.
    fn breadth_first(&self, budget: &Budget) -> Result<bool, Undecided> {
        let (mut level, mut depth, mut count) = (vec![0], 1, 0);
        self.depth(0).store(depth, Relaxed);
        while !level.is_empty() {
            (depth, count) = (depth + 1, count + level.len() as u64);
            if count * 24 > budget.memory || count > u64::from(JUDGED) {
                return Err(budget.out_of_memory());
            }
            let expand = |block: &[usize]| {
                let mut found = Vec::new();
                for &node in block {
                    self.each_successor(node, &mut |target, _| {
                        let own = self.depth(target);
                        if own.load(Relaxed) == 0 && own.compare_exchange(0, depth, Relaxed, Relaxed).is_ok() {
                            found.push(target);
                        }
                    });
                }
                found
            };
            let blocks = level.chunks(4 * self.graph.search.tuning.block).collect();
            let found =
                threads::map(self.threads(level.len(), budget), blocks, |it| budget.proceed().map(|()| expand(it)));
            level = found.into_iter().flatten_ok().try_collect()?;
            if level.iter().any(|&node| Some(self.split(node).1) == self.automaton.satisfied) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each state of the automaton, whether it lies on a cycle with an accepting one.
    fn may_recur(&self) -> Vec<bool> {
        let states = &self.automaton.states;
        let (successors, mut sources) =
            (|state: usize| states[state].edges.iter().map(|edge| edge.target), vec![Vec::new(); states.len()]);
        (0..states.len()).for_each(|state| successors(state).for_each(|target| sources[target].push(state)));
        let accepting = || states.iter().positions(|state| state.accepting);
        let (after, before) = (reachable(accepting(), successors), reachable(accepting(), |it| sources[it].clone()));
        (0..states.len()).map(|state| after.contains(&state) && before.contains(&state)).collect()
    }

    /// Each thread runs Tarjan's algorithm from its own roots, and keeps out of the components that any has finished.
    fn nearest_fair_component(&self, budget: &Budget) -> Result<Option<Fair>, Undecided> {
        let (may_recur, threads) = (self.may_recur(), self.threads(self.graph.beyond, budget));
        let is_open =
            |node: usize| may_recur[self.split(node).1] && (1..JUDGED).contains(&self.depth(node).load(Relaxed));
        let search = |thread: usize| {
            let (mut nearest, mut judged, states) = (None, 0, self.graph.beyond + 1);
            // Later states lie nearer to the end of a run, so their components are finished soonest.
            let order = (0..states).map(|at| (2 * states - 1 - at - thread * states / threads) % states);
            let readers = self.automaton.states.iter().positions(|state| state.accepting);
            let roots = readers.flat_map(|reader| order.clone().map(move |state| reader << self.state_bits | state));
            let roots = roots.filter(|&node| self.depths[node / PAGE].get().is_some() && is_open(node));
            components(self, roots, is_open, |component, cyclic| {
                if cyclic && is_open(component[0]) {
                    self.judge(component, &mut nearest);
                }
                component.iter().for_each(|&node| _ = self.depth(node).fetch_or(JUDGED, Relaxed));
                judged += 1;
                judged % 4096 != 0 || budget.proceed().is_ok()
            });
            nearest
        };
        let found = threads::map(threads, (0..threads).collect(), search);
        budget.proceed().map(|()| found.into_iter().flatten().min_by_key(Fair::rank))
    }

    /// Keeps the nearest fair part of a component that has a cycle, unless `nearest` is nearer.
    fn judge(&self, component: &[usize], nearest: &mut Option<Fair>) {
        let mut open = vec![component.to_vec()];
        while let Some(nodes) = open.pop() {
            let (depth, entry) =
                nodes.iter().map(|&node| (self.depth(node).load(Relaxed) & !JUDGED, node)).min().unwrap_or_default();
            let part = Fair { depth, entry, nodes };
            if nearest.as_ref().is_some_and(|best| best.rank() < part.rank())
                || !part.nodes.iter().any(|&node| self.is_accepting(node))
            {
                continue;
            }
            let starved = self.starved_in(&part.nodes);
            if starved.is_empty() {
                *nearest = Some(part);
            } else if starved.iter().all(|&obligation| self.obligations.strengths[obligation] == Strength::Strong) {
                // A fair run may still stay where none of them is enabled.
                let mut rest = part.nodes;
                rest.retain(|&node| !self.enabled(node).iter().any(|enabled| starved.contains(enabled)));
                let allowed = members(&rest);
                components(
                    self,
                    rest,
                    |node| allowed.get(node),
                    |component, cyclic| {
                        open.extend(cyclic.then(|| component.to_vec()));
                        true
                    },
                );
            }
        }
    }

    fn starved_in(&self, component: &[usize]) -> Vec<usize> {
        if self.obligations.strengths.is_empty() {
            return Vec::new();
        }
        let (inside, mut labels) = (members(component), Vec::new());
        for &node in component {
            self.each_successor(node, &mut |target, instance| labels.extend(inside.get(target).then_some(instance)));
        }
        self.starved(component, &labels)
    }

    /// The obligations that a run violates if it passes these nodes and takes these instances for ever.
    fn starved(&self, nodes: &[usize], instances: &[u32]) -> Vec<usize> {
        let mut usages: FxHashMap<usize, Usage> = FxHashMap::default();
        for obligation in nodes.iter().flat_map(|&node| self.enabled(node)) {
            usages.entry(obligation).or_default().enabled_in += 1;
        }
        for &obligation in instances.iter().flat_map(|&instance| self.obligations(instance)) {
            usages.entry(obligation).or_default().taken = true;
        }
        let is_violated = |obligation: usize, usage: Usage| {
            !usage.taken
                && (self.obligations.strengths[obligation] == Strength::Strong || usage.enabled_in == nodes.len())
        };
        usages.into_iter().filter(|&(obligation, usage)| is_violated(obligation, usage)).map(|entry| entry.0).collect()
    }

    /// A cycle from `entry`. It goes to the nearest accepting node or unmet obligation until none is left.
    fn fair_cycle(&self, entry: usize, inside: &Paged<bool>) -> Vec<(usize, u32)> {
        let (mut nodes, mut instances) = (vec![entry], Vec::new());
        loop {
            let (at, starved) = (nodes[nodes.len() - 1], self.starved(&nodes, &instances));
            let accepted = nodes.iter().any(|&node| self.is_accepting(node));
            let settled = accepted && starved.is_empty();
            let helps = |node: usize, instance: u32| {
                let disables = |&obligation: &usize| {
                    self.obligations.strengths[obligation] == Strength::Weak
                        && !self.enabled(node).contains(&obligation)
                };
                (settled && node == entry)
                    || (!accepted && self.is_accepting(node))
                    || starved
                        .iter()
                        .any(|obligation| self.obligations(instance).contains(obligation) || disables(obligation))
            };
            if settled && at == entry && !instances.is_empty() {
                break;
            }
            let is_inside = |node| inside.get(node);
            let Some(path) = shortest_path(self, at, is_inside, |node, step| is_inside(node) && helps(node, step))
            else {
                break;
            };
            nodes.extend(path.iter().map(|edge| edge.0));
            instances.extend(path.iter().map(|edge| edge.1));
        }
        nodes.into_iter().skip(1).zip(instances).collect()
    }
}
