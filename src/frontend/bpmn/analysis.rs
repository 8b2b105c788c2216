//! A group of processes written out, with all that is worked out about it before it becomes a system.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::data::{Assignment, Domains};
use super::deployment::Deployment;
use super::environment::Endless;
use super::events;
use super::expand::{Copies, Request, expand, restarted};
use super::graph::{self, Loops, concurrent_pools};
use super::model::{Definitions, Node, Repetition};
use super::variables::{Liveness, Reopening, Variables};
use crate::frontend::Reader;
use crate::graph::NodeSet;

pub struct Settings {
    pub instances: usize,
    pub repeats: i64,
    pub tokens: i64,
    /// From `--data`.
    pub fixed: Vec<Assignment>,
}

pub struct Analysis {
    pub model: Definitions,
    pub variables: Variables,
    pub liveness: Liveness,
    pub reopening: Reopening,
    pub endless: Endless,
    /// As [`events::throwers`] and [`Variables::rivals`] give them.
    pub throwers: Vec<Vec<(usize, usize)>>,
    pub rivals: IndexMap<usize, Vec<usize>>,
    /// The nodes that a property names.
    pub named: FxHashSet<usize>,
    /// As the functions of these names in [`graph`] give them.
    pub heights: Vec<usize>,
    pub after_multiplying: NodeSet<usize>,
}

/// The multi-instance activities that have too much room or too little.
fn resized(model: &Definitions, variables: &Variables, instances: usize) -> Copies {
    let mut needed = Copies::default();
    for (node, uses) in model.nodes.iter().zip(&variables.uses) {
        for count in uses.count.iter().flat_map(|tree| tree.leaves()) {
            let most = needed.entry(node.origin).or_default();
            *most = count.unwrap_or(instances).max(*most);
        }
    }
    let fits = |node: &&Node| matches!(node.repetition(), Some(Repetition::Instances { capacity, .. }) if needed.get(&node.origin) == Some(capacity));
    let fitting: Vec<_> = model.nodes.iter().filter(fits).map(|node| node.origin).collect();
    needed.retain(|origin, _| !fitting.contains(origin));
    needed
}

impl Analysis {
    /// Nothing if the processes have too many nodes.
    pub fn of(
        reader: &mut Reader,
        deployment: &Deployment,
        request: Request,
        settings: &Settings,
        names: &[String],
    ) -> Option<(Self, Domains)> {
        let mut model = expand(deployment, request, &Copies::default())?;
        let (mut variables, mut domains) = Variables::of(reader, &model, &settings.fixed, settings.instances);
        // How many copies are needed shows only once the processes are written out.
        let mut copies = restarted(&model, settings.instances, settings.repeats as usize);
        copies.extend(resized(&model, &variables, settings.instances));
        if !copies.is_empty() {
            model = expand(deployment, request, &copies)?;
            (variables, domains) = Variables::of(reader, &model, &settings.fixed, settings.instances);
        }
        let (loops, is_concurrent) = (Loops::of(&model), concurrent_pools(&model));
        let named = model
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| names.iter().any(|name| *name == node.id || *name == node.label));
        let own = Self {
            liveness: Liveness::of(&model, &mut variables, &is_concurrent),
            reopening: Reopening::of(&model, &variables, &loops, &mut domains),
            endless: Endless::of(&model, &variables, &loops),
            throwers: events::throwers(&model),
            rivals: variables.rivals(&model, &is_concurrent),
            named: named.map(|it| it.0).collect(),
            heights: graph::heights(&model),
            after_multiplying: graph::after_multiplying(&model),
            variables,
            model,
        };
        Some((own, domains))
    }
}
