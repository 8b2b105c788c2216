//! From where each variable may still be read. One that no token can read any more is reset, which merges states.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::uses::Variables;
use crate::frontend::bpmn::data::Source;
use crate::frontend::bpmn::graph::{Place, downstream, predecessors, successors};
use crate::frontend::bpmn::model::Definitions;
use crate::graph::{NodeSet, reachable};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Moment {
    Before(usize),
    /// An activity stays in this one while tokens move inside it.
    During(usize),
    /// As long as the pool runs.
    Always,
}

#[derive(Default)]
pub struct Liveness {
    /// For each slot that may die, the places from which it can be read.
    pub readable_from: FxHashMap<usize, Vec<Place>>,
    /// The slots that may die when a token is put on a flow, or ends in a node.
    pub dying: FxHashMap<Place, Vec<usize>>,
}

fn earlier(model: &Definitions, moment: Moment) -> Vec<Moment> {
    let at = match moment {
        Moment::Always => return Vec::new(),
        Moment::During(node) => return vec![Moment::Before(node)],
        Moment::Before(node) => node,
    };
    let (node, owner) = (&model.nodes[at], model.owner_of(at));
    let is_compensation = node.activity().is_some()
        && node
            .incoming
            .iter()
            .any(|&it| model.flows[it].from.is_none() && !model.scopes[node.scope].initial_flows.contains(&it));
    let entered_from = match owner {
        _ if is_compensation => Some(Moment::Always),
        None => node.is_event_handler().then_some(Moment::Always),
        Some(owner)
            if node.is_event_handler()
                || model.nodes[owner].repetition().is_some()
                || model.nodes[owner].ad_hoc().is_some() =>
        {
            Some(Moment::During(owner))
        }
        Some(owner) => Some(Moment::Before(owner)),
    };
    predecessors(model, at).map(Moment::During).chain(entered_from).collect()
}

impl Liveness {
    /// Also marks the copies that leave their source open, since nothing else reads it.
    pub fn of(model: &Definitions, variables: &mut Variables, is_concurrent: &[bool]) -> Self {
        let (mut readers, mut accessors) =
            (FxHashMap::<usize, Vec<Moment>>::default(), FxHashMap::<usize, Vec<usize>>::default());
        for (node, uses) in variables.uses.iter().enumerate() {
            let start =
                if model.nodes[node].repetition().is_some() { Moment::During(node) } else { Moment::Before(node) };
            uses.start_reads().into_iter().for_each(|slot| readers.entry(slot).or_default().push(start));
            let late = [uses.end_reads(), variables.guard_reads(model, node)].concat();
            late.into_iter().for_each(|slot| readers.entry(slot).or_default().push(Moment::During(node)));
            let accessed = variables.reads(model, node).into_iter().chain(uses.writes().map(|write| write.slot));
            accessed.unique().for_each(|slot| accessors.entry(slot).or_default().push(node));
        }
        let mut own = Self::default();
        for slot in variables.stored().collect_vec() {
            let (readers, accessors) =
                (readers.remove(&slot).unwrap_or_default(), accessors.remove(&slot).unwrap_or_default());
            let live = reachable(readers.iter().copied(), |moment| earlier(model, moment));
            let owner = variables.owner(model, slot);
            if !live.contains(&Moment::Always) {
                own.add(model, slot, owner, &live, &accessors);
            }
            for &node in &accessors {
                let is_only_read_here = readers
                    .iter()
                    .filter(|it| matches!(it, Moment::Before(own) | Moment::During(own) if *own == node))
                    .count()
                    == 1;
                let is_alone =
                    readers.len() == 1 || !is_concurrent[model.pool_of(node)] && !live.contains(&Moment::Always);
                let is_read_around = model
                    .enclosing(node)
                    .skip(1)
                    .take_while(|&it| Some(it) != owner)
                    .any(|it| live.contains(&Moment::During(it)));
                let is_read_after = is_read_around
                    || !is_alone
                    || successors(model, node).any(|next| live.contains(&Moment::Before(next)));
                let is_read_inside = live.contains(&Moment::During(node))
                    || accessors.iter().any(|&it| it != node && model.enclosing(it).contains(&node));
                let (uses, repeats) = (&mut variables.uses[node], model.nodes[node].repetition().is_some());
                let starts = uses.on_start.iter_mut().flatten().map(|write| (write, is_read_after || is_read_inside));
                let ends = uses
                    .on_end
                    .iter_mut()
                    .flatten()
                    .map(|write| (write, owner != Some(node) && (is_read_after || repeats)));
                for (write, is_read_again) in starts.chain(ends) {
                    if let Source::Copy { from, is_lazy } = &mut write.source
                        && *from == slot
                    {
                        *is_lazy = is_only_read_here && !is_read_again;
                    }
                }
            }
        }
        own
    }

    fn add(
        &mut self,
        model: &Definitions,
        slot: usize,
        owner: Option<usize>,
        live: &NodeSet<Moment>,
        accessors: &[usize],
    ) {
        let within = |node: usize| model.enclosing(node).take_while(move |&it| Some(it) != owner);
        let touched = downstream(model, accessors.iter().flat_map(|&node| within(node)));
        let may_be_set: FxHashSet<usize> = model.with_contents(touched).into_iter().collect();
        let mut may_die = false;
        for &at in may_be_set.iter().sorted() {
            let node = &model.nodes[at];
            let is_live = live.contains(&Moment::Before(node.host().unwrap_or(at))) || accessors.contains(&at);
            if !is_live || model.enclosing(at).skip(1).any(|it| live.contains(&Moment::During(it))) {
                continue;
            }
            let dead = node.outgoing.iter().filter(|&&flow| !live.contains(&Moment::Before(model.flows[flow].to)));
            for place in dead.map(|&flow| Place::Flow(flow)).chain(node.outgoing.is_empty().then_some(Place::Node(at)))
            {
                self.dying.entry(place).or_default().push(slot);
                may_die = true;
            }
        }
        let places = live.iter().flat_map(|moment| match *moment {
            Moment::Before(node) => model.nodes[node].incoming.iter().map(|&flow| Place::Flow(flow)).collect(),
            Moment::During(node) => vec![Place::Node(node)],
            Moment::Always => Vec::new(),
        });
        self.readable_from.extend(may_die.then(|| (slot, places.sorted().collect())));
    }
}
