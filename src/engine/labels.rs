//! Sets of the nodes of a state graph, for CTL. Each operation takes time linear in the graph.

use std::cell::OnceCell;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::ctl::{Path, Structure};
use crate::answer::{Budget, Trail, Undecided};
use crate::graph::{Successors, components, shortest_path};
use crate::ir::{Defect, Expr, Paths};

/// Some states, numbered from the initial one, and a last node for all that lies beyond them.
pub trait Graph {
    fn beyond(&self) -> usize;
    /// Whether no edge leads beyond.
    fn is_whole(&self) -> bool;
    /// Targets and instances; never none. A target past the last node stands for that.
    fn edges(&self, node: usize) -> &[(u32, u32)];
    fn nodes_where(&self, condition: &Expr) -> Result<Vec<bool>, Defect>;
    fn trail(&self, instances: Vec<u32>, loop_start: Option<usize>) -> Trail;
}

impl<G: Graph> Successors for G {
    #[inline]
    fn each_successor(&self, node: usize, visit: &mut impl FnMut(usize, u32)) {
        self.edges(node).iter().for_each(|&(target, instance)| visit((target as usize).min(self.beyond()), instance));
    }
}

pub struct Labels<'a, G> {
    graph: &'a G,
    budget: &'a Budget,
    /// Offsets and one list of nodes: the predecessors of node `n` start at its offset.
    sources: OnceCell<(Vec<usize>, Vec<u32>)>,
}

impl<'a, G: Graph> Labels<'a, G> {
    pub fn new(graph: &'a G, budget: &'a Budget) -> Self {
        Self { graph, budget, sources: OnceCell::new() }
    }

    fn reversed(&self) -> (Vec<usize>, Vec<u32>) {
        let nodes = 0..=self.graph.beyond();
        let mut starts = vec![0; self.graph.beyond() + 2];
        nodes.clone().for_each(|node| self.graph.each_successor(node, &mut |target, _| starts[target] += 1));
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let mut sources = vec![0; starts[starts.len() - 1]];
        for node in nodes {
            self.graph.each_successor(node, &mut |target, _| {
                starts[target] -= 1;
                sources[starts[target]] = node as u32;
            });
        }
        (starts, sources)
    }

    fn walk(
        &self,
        from: usize,
        allowed: &dyn Fn(usize) -> bool,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Option<Path<usize>> {
        let path = shortest_path(self.graph, from, allowed, |node, _| wanted(node))?;
        Some((path.iter().map(|edge| edge.1).collect(), path.last()?.0))
    }
}

impl<G: Graph> Structure for Labels<'_, G> {
    type Set = Vec<bool>;
    type Point = usize;

    fn proceed(&self) -> Result<(), Undecided> {
        self.budget.proceed()
    }

    fn is_whole(&self) -> bool {
        self.graph.is_whole()
    }

    fn start(&self) -> usize {
        0
    }

    fn is_beyond(&self, node: &usize) -> bool {
        *node == self.graph.beyond()
    }

    fn successors(&mut self, node: &usize) -> Vec<(u32, usize)> {
        self.graph.edges(*node).iter().map(|edge| (edge.1, (edge.0 as usize).min(self.graph.beyond()))).collect()
    }

    fn satisfying(&mut self, condition: &Expr) -> Result<Vec<bool>, Defect> {
        if let Expr::Bool(holds) = *condition {
            return Ok(vec![holds; self.graph.beyond() + 1]);
        }
        let mut holds = self.graph.nodes_where(condition)?;
        holds[self.graph.beyond()] = false;
        Ok(holds)
    }

    fn contains(&self, set: &Vec<bool>, node: &usize) -> bool {
        set[*node]
    }

    fn is_reached(&self, set: &Vec<bool>) -> bool {
        set[..self.graph.beyond() + usize::from(!self.is_whole())].contains(&true)
    }

    fn complement(&mut self, set: &Vec<bool>) -> Vec<bool> {
        set.iter().map(|member| !member).collect()
    }

    fn intersection(&mut self, first: &Vec<bool>, second: &Vec<bool>) -> Vec<bool> {
        (0..first.len()).map(|node| first[node] & second[node]).collect()
    }

    fn union(&mut self, first: &Vec<bool>, second: &Vec<bool>) -> Vec<bool> {
        (0..first.len()).map(|node| first[node] | second[node]).collect()
    }

    fn predecessors(&mut self, set: &Vec<bool>) -> Vec<bool> {
        let leads_there = |edge: &(u32, u32)| set[(edge.0 as usize).min(self.graph.beyond())];
        (0..set.len()).map(|node| self.graph.edges(node).iter().any(leads_there)).collect()
    }

    fn until(&mut self, paths: Paths, meanwhile: &Vec<bool>, reached: &Vec<bool>) -> Vec<bool> {
        let ((starts, sources), mut holds) = (self.sources.get_or_init(|| self.reversed()), reached.clone());
        let needed = |node| if paths == Paths::All { self.graph.edges(node).len() as u32 } else { 1 };
        let mut missing: Vec<u32> = (0..holds.len()).map(needed).collect();
        let mut fresh: Vec<u32> = holds.iter().positions(|&holds| holds).map(|node| node as u32).collect();
        while let Some(node) = fresh.pop() {
            for &source in &sources[starts[node as usize]..starts[node as usize + 1]] {
                if !holds[source as usize] && meanwhile[source as usize] {
                    missing[source as usize] -= 1;
                    if missing[source as usize] == 0 {
                        holds[source as usize] = true;
                        fresh.push(source);
                    }
                }
            }
        }
        holds
    }

    fn path(&mut self, from: &usize, through: &Vec<bool>, to: &Vec<bool>) -> Option<Path<usize>> {
        self.walk(*from, &|node| through[node], &|node| to[node])
    }

    fn lasso(&mut self, from: &usize, inside: &Vec<bool>) -> Option<[Vec<u32>; 2]> {
        let (mut component_of, mut count) = (FxHashMap::default(), 0);
        components(
            self.graph,
            [*from],
            |node| inside[node],
            |component, cyclic| {
                count += 1;
                component_of.extend(component.iter().filter(|_| cyclic).map(|&node| (node, count)));
                true
            },
        );
        let (stem, entry) = match component_of.contains_key(from) {
            true => (Vec::new(), *from),
            false => self.walk(*from, &|node| inside[node], &|node| component_of.contains_key(&node))?,
        };
        let is_inside = |node| component_of.get(&node) == component_of.get(&entry);
        Some([stem, self.walk(entry, &is_inside, &|node| node == entry)?.0])
    }

    fn trail(&self, instances: Vec<u32>, loop_start: Option<usize>) -> Trail {
        self.graph.trail(instances, loop_start)
    }
}
