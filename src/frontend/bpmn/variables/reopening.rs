//! When a variable becomes open again, because something that the model does not show may have set it.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::scopes::Holder;
use super::uses::Variables;
use crate::frontend::bpmn::data::{Content, Domains, Source, Tree};
use crate::frontend::bpmn::graph::Loops;
use crate::frontend::bpmn::model::{Code, Definitions};
use crate::graph::reachable;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Occasion {
    /// A token takes a flow that closes a loop.
    Flow(usize),
    /// An activity has ended a run, before its condition is tested.
    Run(usize),
    /// An activity runs again.
    Repeat(usize),
    /// A script that is not understood has run.
    Script(usize),
}

#[derive(Default)]
pub struct Reopening(FxHashMap<Occasion, Vec<(usize, Content)>>);

/// The slots that a write makes true of, and those to which they are copied.
fn closure(variables: &Variables, test: &dyn Fn(&Tree<Content>) -> bool) -> FxHashSet<usize> {
    let writes = || variables.uses.iter().flat_map(|uses| uses.writes());
    let copies = writes()
        .filter_map(|it| if let Source::Copy { from, .. } = it.source { Some((from, it.slot)) } else { None })
        .into_group_map();
    let written = writes().filter(|it| matches!(&it.source, Source::Computed(tree, _) if test(tree))).map(|it| it.slot);
    let initial = variables.stored().filter(|&slot| matches!(variables.initial[slot], Content::Value(_)));
    reachable(written.chain(initial), |slot| copies.get(&slot).into_iter().flatten().copied()).into_iter().collect()
}

impl Reopening {
    pub fn of(model: &Definitions, variables: &Variables, loops: &Loops, domains: &mut Domains) -> Self {
        let (declared, mut own) = (closure(variables, &|_| true), Self::default());
        let mut assumed = |slot: usize| (slot, domains.open(slot, &domains.slots[slot].shape.clone(), true));
        let mut in_loop = |nodes: &[usize], read: Vec<usize>| {
            let written: BTreeSet<_> =
                nodes.iter().flat_map(|&node| variables.uses[node].writes()).map(|write| write.slot).collect();
            let runs_code = nodes.iter().any(|&node| model.nodes[node].mappings.code != Code::None);
            let is_outside = |slot: usize| variables.owner(model, slot).is_none_or(|owner| !nodes.contains(&owner));
            let stored = read
                .into_iter()
                .unique()
                .filter(|&slot| matches!(variables.holders[slot], Holder::Process(_) | Holder::Local(..)));
            let unwritten =
                stored.filter(|&slot| is_outside(slot) && !written.contains(&slot) && !variables.fixed.contains(&slot));
            let reopened = unwritten.filter(|slot| runs_code || !declared.contains(slot));
            reopened
                .map(|slot| if declared.contains(&slot) { assumed(slot) } else { (slot, variables.initial[slot]) })
                .collect_vec()
        };
        let reads = |nodes: &[usize]| nodes.iter().flat_map(|&node| variables.reads(model, node)).collect_vec();
        for (flow, body) in loops.back_flows.iter().filter(|_| !variables.used.is_empty()) {
            let nodes = model.with_contents(body.iter().copied());
            own.0.insert(Occasion::Flow(*flow), in_loop(&nodes, reads(&nodes)));
        }
        for at in model.nodes.iter().positions(|node| node.repetition().is_some() || node.ad_hoc().is_some()) {
            let (nodes, uses) = (model.with_contents([at]), &variables.uses[at]);
            let tested = uses.condition.iter().flat_map(Tree::slots).collect_vec();
            let counted = uses.count.iter().flat_map(Tree::slots).collect_vec();
            let others =
                reads(&nodes).into_iter().filter(|slot| !tested.contains(slot) && !counted.contains(slot)).collect();
            own.0.extend([
                (Occasion::Repeat(at), in_loop(&nodes, others)),
                (Occasion::Run(at), in_loop(&nodes, tested)),
            ]);
        }
        // Such a script may set any variable, so the constants that the model has given to one no longer count.
        let known = closure(variables, &|tree| tree.has(|content| matches!(content, Content::Value(_))));
        for at in model.nodes.iter().positions(|node| node.mappings.code == Code::Script) {
            let scopes = model.enclosing(at).map(|node| model.nodes[node].scope);
            let mut processes =
                scopes.filter(|&it| model.scopes[it].owner.is_none_or(|owner| model.nodes[owner].call().is_some()));
            let process = processes.next().map(Holder::Process);
            let is_own = |slot: usize| {
                Some(variables.holders[slot]) == process && variables.uses[at].writes().all(|write| write.slot != slot)
            };
            let forgotten = variables
                .stored()
                .filter(|slot| known.contains(slot) && is_own(*slot) && !variables.fixed.contains(slot));
            own.0.insert(Occasion::Script(at), forgotten.map(&mut assumed).collect());
        }
        own
    }

    pub fn at(&self, occasion: Occasion) -> &[(usize, Content)] {
        self.0.get(&occasion).map_or(&[], Vec::as_slice)
    }
}
