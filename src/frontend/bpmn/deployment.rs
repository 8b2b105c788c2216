//! Resolves calls and messages across files, and finds the processes that have to be checked together.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::events::catcher;
use super::model::{Definitions, EventType, Node, ProcessId, Trigger};
use super::nearest::{nearest, resolve};
use super::read::File;
use crate::frontend::Reader;
use crate::graph::reachable;
use crate::source::Diagnostic;

/// A file and one of its nodes.
pub type NodeId = (usize, usize);

pub struct Deployment {
    pub files: Vec<File>,
    /// The senders of each message that no message flow draws, by its name and its receivers.
    pub channels: IndexMap<(String, Vec<NodeId>), Vec<NodeId>>,
    /// The identifiers that calls name.
    pub called_names: FxHashSet<String>,
    /// Those that another process calls.
    pub called: FxHashSet<ProcessId>,
    calls: FxHashMap<ProcessId, Vec<ProcessId>>,
    /// Those that exchange messages or signals.
    links: FxHashMap<ProcessId, Vec<ProcessId>>,
}

fn nodes(files: &[File]) -> impl Iterator<Item = (NodeId, &Definitions, &Node)> {
    files.iter().enumerate().flat_map(|(file, File { model, .. })| {
        model.nodes.iter().enumerate().map(move |(at, node)| ((file, at), model, node))
    })
}

fn processes(files: &[File]) -> impl Iterator<Item = (ProcessId, usize)> {
    let pools = files
        .iter()
        .enumerate()
        .flat_map(|(file, it)| it.model.pools.iter().enumerate().map(move |(at, pool)| ((file, at), pool.scope)));
    pools.filter_map(|(id, scope)| Some((id, scope?)))
}

fn resolve_calls(reader: &mut Reader, files: &mut [File]) {
    let by_id = processes(files).map(|(id, scope)| {
        let process = &files[id.0].model.scopes[scope].process;
        (process.id.clone(), (id, process.origin))
    });
    let by_id = by_id.into_group_map();
    for node in files.iter_mut().flat_map(|file| &mut file.model.nodes) {
        let (title, origin) = (node.title(), node.origin);
        let Some(call) = node.activity_mut().and_then(|activity| activity.call.as_mut()) else { continue };
        let candidates = by_id.get(&call.name).filter(|_| !call.name.is_empty()).cloned().unwrap_or_default();
        call.target = resolve(reader, &format!("the process `{}`", call.name), origin, candidates);
        if call.name.is_empty() || call.name.contains(['{', '=']) {
            reader.abstracted(origin, format!("{title} names no fixed process, and is taken as a task"));
        } else if call.target.is_none() {
            let message =
                format!("there is no process `{}` with anything in it, so {title} is taken as a task", call.name);
            reader.report(
                Diagnostic::warning("missing", message).at(origin).help("give its file as well, or the folder"),
            );
        }
    }
}

/// For each process, the codes of the errors that it throws and does not catch.
fn escaping_errors(files: &[File]) -> HashMap<ProcessId, Vec<String>> {
    let escaping = nodes(files).flat_map(|((file, at), model, node)| {
        let own = node.trigger(EventType::Error).filter(|_| node.throws()).map(|it| &it.subject);
        let codes = own.into_iter().chain(node.call().into_iter().flat_map(|call| &call.raises));
        codes
            .filter(move |code| catcher(model, at, &Trigger::error(code)).is_none())
            .map(move |code| ((file, model.pool_of(at)), code.clone()))
    });
    escaping.unique().into_group_map()
}

/// A call that computes its process may be the caller of any that no call names. An error that it catches is then no
/// incident, which only the user can tell.
fn find_possible_callers(reader: &mut Reader, files: &mut [File]) {
    let named: FxHashSet<ProcessId> = nodes(files).filter_map(|it| it.2.call()?.target).collect();
    let computed = nodes(files).filter(|it| it.2.call().is_some_and(|call| call.name.contains(['{', '='])));
    let computed = computed.map(|it| it.0).collect_vec();
    for ((file, pool), codes) in escaping_errors(files).into_iter().filter(|it| !named.contains(&it.0)).sorted() {
        let model = &files[file].model;
        let has_plain_start = |scope| model.start_events(scope).any(|start| model.nodes[start].triggers.is_empty());
        let can_be_called = model.pools[pool].scope.is_some_and(has_plain_start);
        for code in codes.into_iter().filter(|_| can_be_called) {
            let catches = |&&(other, at): &&NodeId| {
                let model = &files[other].model;
                (other, model.pool_of(at)) != (file, pool) && catcher(model, at, &Trigger::error(&code)).is_some()
            };
            let Some(&(other, call)) = computed.iter().find(catches) else { continue };
            let (call, own) = (&files[other].model.nodes[call], &files[file].model.pools[pool]);
            let error = if code.is_empty() { "an error".into() } else { format!("the error `{code}`") };
            let warning =
                Diagnostic::warning("may-be-caught", format!("{error} leaves `{}`, which no call names", own.name));
            let caller = format!("the {} chooses its process at run time, and would catch it", call.title());
            reader.report(
                warning
                    .at(own.origin)
                    .related(call.origin, caller)
                    .help("if it is started on its own, check its file alone"),
            );
            let assumption = "a process whose error a call with a computed name would catch is started by such a call";
            reader
                .assumptions
                .extend((!reader.assumptions.iter().any(|it| it == assumption)).then(|| assumption.into()));
            files[file].model.pools[pool].caught_outside.push(code);
        }
    }
}

/// Gives each call the errors that its process throws and does not catch.
fn propagate_errors(files: &mut [File]) {
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        let escaping = escaping_errors(files);
        for call in files
            .iter_mut()
            .flat_map(|file| &mut file.model.nodes)
            .filter_map(|node| node.activity_mut()?.call.as_mut())
        {
            let raises = call.target.and_then(|target| escaping.get(&target)).cloned().unwrap_or_default();
            has_grown |= raises.len() > call.raises.len();
            call.raises = raises;
        }
    }
}

/// Where several processes wait for a name, a message goes to the nearest.
fn channels(reader: &Reader, files: &[File]) -> IndexMap<(String, Vec<NodeId>), Vec<NodeId>> {
    let named = nodes(files).filter_map(|(id, model, node)| {
        let is_drawn = node.sends.iter().chain(&node.receives).any(|&flow| model.messages[flow].is_internal());
        let message = node.message.as_ref().filter(|it| !it.name.is_empty() && !is_drawn)?;
        Some((id, model.pool_of(id.1), message, node.origin))
    });
    let (senders, receivers): (Vec<_>, Vec<_>) = named.partition(|it| it.2.is_sent);
    let (receivers, mut channels) =
        (receivers.into_iter().into_group_map_by(|it| &it.2.name), IndexMap::<_, Vec<_>>::new());
    for (sender, pool, message, origin) in senders {
        let others = receivers.get(&message.name).into_iter().flatten().filter(|it| (it.0.0, it.1) != (sender.0, pool));
        let chosen = nearest(&reader.sources, origin.file, others.map(|it| (it.0, it.3)))
            .into_iter()
            .map(|it| it.0)
            .collect_vec();
        if !chosen.is_empty() {
            channels.entry((message.name.clone(), chosen)).or_default().push(sender);
        }
    }
    channels
}

fn join(edges: &mut FxHashMap<ProcessId, Vec<ProcessId>>, members: impl IntoIterator<Item = ProcessId>) {
    for (a, b) in members.into_iter().unique().tuple_windows() {
        edges.entry(a).or_default().push(b);
        edges.entry(b).or_default().push(a);
    }
}

/// The members, divided into those that the edges connect.
fn connected(edges: &FxHashMap<ProcessId, Vec<ProcessId>>, members: &[ProcessId]) -> Vec<Vec<ProcessId>> {
    let (mut left, mut groups) = (members.iter().copied().collect::<FxHashSet<_>>(), Vec::new());
    for &first in members {
        if left.contains(&first) {
            let group = reachable([first], |it| edges.get(&it).into_iter().flatten().copied());
            groups.push(group.into_iter().filter(|it| left.remove(it)).sorted().collect());
        }
    }
    groups
}

impl Deployment {
    pub fn link(reader: &mut Reader, mut files: Vec<File>) -> Self {
        resolve_calls(reader, &mut files);
        propagate_errors(&mut files);
        find_possible_callers(reader, &mut files);
        let (channels, mut links) = (channels(reader, &files), FxHashMap::default());
        let process = |(file, node): NodeId| (file, files[file].model.pool_of(node));
        for ((_, receivers), senders) in &channels {
            join(&mut links, senders.iter().chain(receivers).copied().map(process));
        }
        for (at, file) in files.iter().enumerate() {
            for flow in file.model.messages.iter().filter(|flow| flow.is_internal()) {
                join(&mut links, flow.senders.iter().chain(&flow.receivers).map(|&node| process((at, node))));
            }
        }
        let signals = nodes(&files).flat_map(|(id, _, node)| {
            node.triggers
                .iter()
                .filter(|it| it.event_type == EventType::Signal)
                .map(move |it| (&it.subject, (id, node.throws())))
        });
        for events in signals.into_group_map().into_values().filter(|events| !events.iter().map(|it| it.1).all_equal())
        {
            join(&mut links, events.iter().map(|it| process(it.0)));
        }
        let calls =
            nodes(&files).filter_map(|(id, _, node)| Some((process(id), node.call()?.target?, &node.call()?.name)));
        let calls = calls.filter(|call| call.0 != call.1).collect_vec();
        let (called, called_names) = calls.iter().map(|call| (call.1, call.2.clone())).unzip();
        let calls = calls.into_iter().map(|call| (call.0, call.1)).unique().into_group_map().into_iter().collect();
        Self { files, channels, called_names, called, calls, links }
    }

    pub fn processes(&self) -> impl Iterator<Item = ProcessId> {
        processes(&self.files).map(|it| it.0)
    }

    pub fn id_of(&self, (file, pool): ProcessId) -> &str {
        let model = &self.files[file].model;
        model.pools[pool].scope.map_or("", |scope| &model.scopes[scope].process.id)
    }

    /// These and all that they call.
    pub fn with_called(&self, roots: &[ProcessId]) -> Vec<ProcessId> {
        reachable(roots.iter().copied(), |it| self.calls.get(&it).into_iter().flatten().copied()).into_iter().collect()
    }

    /// A start event with a trigger, beside the plain one by which it is called.
    pub fn has_own_trigger(&self, (file, pool): ProcessId) -> bool {
        let model = &self.files[file].model;
        let starts = model.pools[pool].scope.into_iter().flat_map(|scope| model.start_events(scope));
        !starts.map(|start| model.nodes[start].triggers.is_empty()).all_equal()
    }

    /// The processes that hold an element with one of these identifiers or labels.
    pub fn holding(&self, names: &[String]) -> Vec<ProcessId> {
        let is_named = |id: &String, label: &String| names.iter().any(|name| name == id || name == label);
        let in_file = |(file, File { model, .. }): (usize, &File)| {
            let nodes = model.nodes.iter().positions(|it| is_named(&it.id, &it.label));
            let flows = model.flows.iter().filter(|it| is_named(&it.id, &it.label)).map(|flow| flow.to);
            let messages = model
                .messages
                .iter()
                .filter(|it| is_named(&it.id, &it.label))
                .flat_map(|it| it.senders.iter().chain(&it.receivers));
            let by_name =
                model.nodes.iter().positions(|it| it.message.as_ref().is_some_and(|it| names.contains(&it.name)));
            nodes
                .chain(flows)
                .chain(messages.copied())
                .chain(by_name)
                .map(|node| (file, model.pool_of(node)))
                .collect_vec()
        };
        self.files.iter().enumerate().flat_map(in_file).unique().collect()
    }

    /// The processes that start on their own, in groups that share no file, message, signal or set of `named` ones.
    pub fn groups(&self, named: &[Vec<ProcessId>]) -> Vec<Vec<ProcessId>> {
        let mut roots = self.processes().filter(|it| !self.called.contains(it)).collect_vec();
        let mut reached: IndexSet<_> = self.with_called(&roots).into_iter().collect();
        // Of processes that only call each other, the first counts as started.
        for process in self.processes() {
            if !reached.contains(&process) || self.called.contains(&process) && self.has_own_trigger(process) {
                roots.push(process);
                reached.extend(self.with_called(&[process]));
            }
        }
        roots.sort();
        let mut edges = self.links.clone();
        named.iter().for_each(|members| join(&mut edges, members.iter().copied()));
        let is_shared: FxHashSet<_> = edges.keys().chain(named.iter().flatten()).copied().collect();
        for &root in &roots {
            join(&mut edges, self.with_called(&[root]).into_iter().filter(|it| *it == root || is_shared.contains(it)));
        }
        roots.chunk_by(|a, b| a.0 == b.0).for_each(|of_file| join(&mut edges, of_file.iter().copied()));
        connected(&edges, &roots)
    }

    /// The processes of a group with all that they call, joined only by messages and signals.
    pub fn pieces(&self, group: &[ProcessId]) -> Vec<Vec<ProcessId>> {
        connected(&self.links, &self.with_called(group))
    }
}
