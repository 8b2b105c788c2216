//! Writes out a group of processes: each call with a copy of its process, and a copy for each instance.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::deployment::{Deployment, NodeId};
use super::events;
use super::graph::Loops;
use super::model::{
    Definitions, Detail, EventType, Firings, Flow, Kind, MessageFlow, Node, Pool, ProcessId, Repetition, Scope,
};
use crate::source::Span;

/// How many instances a pool, an event sub-process or a multi-instance activity has room for, by its origin.
pub type Copies = FxHashMap<Span, usize>;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub roots: &'a [ProcessId],
    pub follows_calls: bool,
    pub most_nodes: usize,
}

struct Expander<'a> {
    deployment: &'a Deployment,
    request: Request<'a>,
    copies: &'a Copies,
    model: Definitions,
    placed: IndexMap<NodeId, Vec<usize>>,
    pools: FxHashMap<ProcessId, usize>,
    /// The latest copy of each flow of a file.
    flows: FxHashMap<(usize, usize), usize>,
    /// The flows that leave their scope, by file.
    crossing: Vec<(usize, usize)>,
    calling: Vec<ProcessId>,
}

/// Nothing if it has too many nodes.
pub fn expand(deployment: &Deployment, request: Request, copies: &Copies) -> Option<Definitions> {
    let (model, placed, pools, flows, crossing, calling) = Default::default();
    let mut own = Expander { deployment, request, copies, model, placed, pools, flows, crossing, calling };
    for file in request.roots.iter().map(|root| root.0).dedup() {
        for (at, pool) in deployment.files[file].model.pools.iter().enumerate() {
            match pool.scope {
                Some(scope) if request.roots.contains(&(file, at)) => own.root((file, at), scope)?,
                Some(_) => {}
                None => _ = own.black_box((file, at)),
            }
        }
    }
    own.cross();
    own.send_messages();
    Some(own.model)
}

impl Expander<'_> {
    fn copies_of(&self, origin: Span) -> usize {
        self.copies.get(&origin).copied().unwrap_or(1)
    }

    fn black_box(&mut self, id: ProcessId) -> usize {
        *self.pools.entry(id).or_insert_with(|| {
            self.model.pools.push(Pool { scope: None, ..self.deployment.files[id.0].model.pools[id.1].clone() });
            self.model.pools.len() - 1
        })
    }

    fn root(&mut self, id: ProcessId, scope: usize) -> Option<()> {
        let (deployment, source) = (self.deployment, &self.deployment.files[id.0].model.pools[id.1]);
        let is_inlined = self.request.follows_calls && deployment.called.contains(&id);
        let starts_by_trigger = is_inlined && deployment.has_own_trigger(id);
        let is_called = deployment.called_names.contains(deployment.id_of(id)) && !starts_by_trigger;
        self.pools.insert(id, self.model.pools.len());
        self.calling = vec![id];
        for number in 1..=self.copies_of(source.origin) {
            let name = if number == 1 { source.name.clone() } else { format!("{} ({number})", source.name) };
            let pool = self.model.pools.len();
            self.model.pools.push(Pool { name, origin: source.origin, scope: None, is_called, starts_by_trigger });
            self.model.pools[pool].scope = Some(self.scope(id.0, scope, pool, None)?);
        }
        Some(())
    }

    fn scope(&mut self, file: usize, source: usize, pool: usize, owner: Option<usize>) -> Option<usize> {
        let (from, scope) = (&self.deployment.files[file].model, self.model.scopes.len());
        let (source, mut own) = (&from.scopes[source], FxHashMap::default());
        let (nodes, flows, initial_flows) = Default::default();
        self.model.scopes.push(Scope { pool, owner, nodes, flows, initial_flows, process: source.process.clone() });
        for &node in &source.nodes {
            let copies = if from.nodes[node].is_event_handler() { self.copies_of(from.nodes[node].origin) } else { 1 };
            for _ in 0..copies {
                let copy = self.node((file, node), scope)?;
                own.entry(node).or_insert(copy);
            }
        }
        for &flow in &source.flows {
            let Flow { from: start, to, .. } = from.flows[flow];
            match start.map(|it| own.get(&it).copied()) {
                Some(None) => self.crossing.push((file, flow)),
                start => {
                    _ = self.flows.insert(
                        (file, flow),
                        self.model.add_flow(Flow { from: start.flatten(), to: own[&to], ..from.flows[flow].clone() }),
                    )
                }
            }
        }
        self.model.scopes[scope].initial_flows =
            source.initial_flows.iter().map(|&flow| self.flows[&(file, flow)]).collect();
        for (&node, &copy) in &own {
            let copy = &mut self.model.nodes[copy];
            copy.boundaries = from.nodes[node].boundaries.iter().map(|it| own[it]).collect();
            match &mut copy.kind {
                Kind::Boundary { host, .. } => *host = host.map(|it| own[&it]),
                Kind::Activity(activity) => {
                    activity.compensation =
                        from.nodes[node].activity().and_then(|it| self.flows.get(&(file, it.compensation?)).copied());
                }
                _ => {}
            }
        }
        Some(scope)
    }

    fn node(&mut self, (file, source): NodeId, scope: usize) -> Option<usize> {
        let node = &self.deployment.files[file].model.nodes[source];
        let (incoming, outgoing, receives, sends, boundaries) = Default::default();
        let at = self.model.add_node(Node { scope, incoming, outgoing, receives, sends, boundaries, ..node.clone() });
        self.placed.entry((file, source)).or_default().push(at);
        let Some(mut activity) = node.activity().cloned() else { return Some(at) };
        if at > self.request.most_nodes {
            return None;
        }
        let mut instances = 1;
        if let Some(Repetition::Instances { capacity, is_parallel, .. }) = &mut activity.repetition {
            *capacity = self.copies.get(&node.origin).copied().unwrap_or(*capacity);
            instances = if *is_parallel { (*capacity).max(1) } else { 1 };
        }
        let called = node
            .call()
            .and_then(|call| call.target)
            .filter(|it| self.request.follows_calls && !self.calling.contains(it));
        let body = match called {
            Some((file, pool)) => self.deployment.files[file].model.pools[pool].scope.map(|scope| (file, scope)),
            None => activity.bodies.first().map(|&body| (file, body)),
        };
        activity.call.iter_mut().filter(|_| called.is_some()).for_each(|call| call.raises.clear());
        let (depth, pool) = (self.calling.len(), self.model.scopes[scope].pool);
        self.calling.extend(called);
        let bodies =
            body.into_iter().cycle().take(instances).map(|(file, body)| self.scope(file, body, pool, Some(at)));
        (activity.bodies, activity.compensation) = (bodies.collect::<Option<_>>()?, None);
        self.calling.truncate(depth);
        self.model.nodes[at].kind = Kind::Activity(Box::new(activity));
        Some(at)
    }

    fn cross(&mut self) {
        for (file, flow) in std::mem::take(&mut self.crossing).into_iter().unique() {
            let flow = &self.deployment.files[file].model.flows[flow];
            let first = |node: usize| self.placed.get(&(file, node)).map(|copies| copies[0]);
            if let Some((from, to)) = flow.from.and_then(first).zip(first(flow.to)) {
                self.model.add_flow(Flow { from: Some(from), to, ..flow.clone() });
            }
        }
    }

    fn all_copies(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<usize> {
        nodes.into_iter().filter_map(|node| self.placed.get(&node)).flatten().copied().collect()
    }

    fn send_messages(&mut self) {
        let deployment = self.deployment;
        for file in self.placed.keys().map(|node| node.0).unique().collect_vec() {
            for flow in &deployment.files[file].model.messages {
                let ends = [&flow.senders, &flow.receivers]
                    .map(|nodes| self.all_copies(nodes.iter().map(|&node| (file, node))));
                let pools = [0, 1].map(|end| match ends[end].first() {
                    Some(&node) => Some(self.model.pool_of(node)),
                    None => flow.pools[end].map(|pool| self.black_box((file, pool))),
                });
                let [senders, receivers] = ends;
                self.model.add_message(MessageFlow { pools, senders, receivers, ..flow.clone() });
            }
        }
        for ((name, receivers), senders) in &deployment.channels {
            let [senders, receivers] = [senders, receivers].map(|nodes| self.all_copies(nodes.iter().copied()));
            if let Some((&from, &to)) = senders.first().zip(receivers.first()) {
                let (origin, pools) =
                    (self.model.nodes[from].origin, [from, to].map(|node| Some(self.model.pool_of(node))));
                self.model.add_message(MessageFlow {
                    id: String::new(),
                    label: name.clone(),
                    origin,
                    pools,
                    senders,
                    receivers,
                });
            }
        }
    }
}

/// The pools and event sub-processes that may be started again while they run, each with up to `most` instances.
pub fn restarted(model: &Definitions, most: usize, repeats: usize) -> Copies {
    let (loops, throwers, mut starts) =
        (Loops::of(model), events::throwers(model), FxHashMap::<(Span, usize), usize>::default());
    let mut opened = FxHashSet::default();
    for (at, node) in model.nodes.iter().enumerate() {
        let senders = node.receives.iter().flat_map(|&flow| &model.messages[flow].senders);
        let causes = senders.chain(throwers[at].iter().map(|it| &it.0));
        let own: usize = causes.map(|&cause| if loops.may_repeat(model, cause) { most } else { 1 }).sum();
        let is_first = matches!(node.kind, Kind::Start { .. }) && model.owner_of(at).is_none() || node.instantiates;
        match model.handler_of(at) {
            Some(handler) if node.is_non_interrupting() => {
                let open = match node.trigger(EventType::Timer).map(|it| &it.detail) {
                    Some(Detail::Timer(_, Firings::Exactly(times))) => *times as usize,
                    Some(Detail::Timer(_, Firings::Endless)) => most,
                    _ => repeats,
                };
                *starts.entry((model.nodes[handler].origin, handler)).or_default() += if own > 0 { own } else { open };
            }
            None if is_first => {
                let pool = &model.pools[model.pool_of(at)];
                let by_environment = own == 0 && !(pool.starts_by_trigger && node.triggers.is_empty());
                *starts.entry((pool.origin, 0)).or_default() +=
                    own + usize::from(by_environment && opened.insert(pool.origin));
            }
            _ => {}
        }
    }
    starts
        .into_iter()
        .filter(|it| it.1 > 1)
        .map(|((origin, _), count)| (origin, count.min(most)))
        .into_grouping_map()
        .max()
        .into_iter()
        .collect()
}
