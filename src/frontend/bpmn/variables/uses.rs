//! Each node's conditions and assignments as trees, without those that nothing depends on.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::scopes::{Holder, Terms, resolve};
use crate::frontend::Reader;
use crate::frontend::bpmn::data::{
    Assignment, Content, Dialect, Domains, Function, Shape, Slot, Source, Term, Tree, Truth, Value, Write, show_path,
};
use crate::frontend::bpmn::model::{Definitions, Repetition};
use crate::graph::reachable;
use crate::ir::Op;
use crate::limits;
use crate::source::Diagnostic;

#[derive(Default)]
pub struct Uses {
    /// Of its loop, its completion or its event.
    pub condition: Option<Tree<Truth>>,
    /// The number of its instances, or nothing for any.
    pub count: Option<Tree<Option<usize>>>,
    /// Whether its decision breaks the hit policy.
    pub failure: Option<Tree<bool>>,
    /// For each body, or for the node if it has none.
    pub on_start: Vec<Vec<Write>>,
    pub on_end: Vec<Vec<Write>>,
}

pub struct Variables {
    pub holders: Vec<Holder>,
    pub initial: Vec<Content>,
    /// The slots that the user has fixed.
    pub fixed: BTreeSet<usize>,
    /// The slots that the model depends on.
    pub used: BTreeSet<usize>,
    /// By flow.
    pub guards: FxHashMap<usize, Tree<Truth>>,
    /// By node.
    pub uses: Vec<Uses>,
}

impl Uses {
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.on_start.iter().chain(&self.on_end).flatten()
    }

    pub fn start_reads(&self) -> Vec<usize> {
        self.on_start.iter().flatten().flat_map(Write::reads).chain(self.count.iter().flat_map(Tree::slots)).collect()
    }

    pub fn end_reads(&self) -> Vec<usize> {
        let tests = self.condition.iter().flat_map(Tree::slots).chain(self.failure.iter().flat_map(Tree::slots));
        self.on_end.iter().flatten().flat_map(Write::reads).chain(tests).collect()
    }
}

/// A loop without a maximum is counted just past the largest number that any condition has.
fn counts_to(model: &Definitions, terms: &Terms, holder: Holder) -> Option<usize> {
    let (Holder::Runs(node) | Holder::Total(node)) = holder else { return None };
    Some(match model.nodes[node].repetition()? {
        Repetition::Instances { capacity: most, .. } | Repetition::Loop { most: Some(most), .. } => *most,
        Repetition::Loop { .. } => {
            let mut largest = 0.0;
            terms
                .conditions
                .iter()
                .chain(&terms.guards)
                .for_each(|it| it.1.visit(&mut |part| largest = part.as_exact().unwrap_or(0.0).max(largest)));
            (largest as usize).min(limits::BPMN_REPETITIONS) + 1
        }
    })
}

impl Variables {
    /// An open collection has up to `instances` items.
    pub fn of(reader: &mut Reader, model: &Definitions, fixed: &[Assignment], instances: usize) -> (Self, Domains) {
        let terms = resolve(model, fixed);
        let slots = terms.slots.iter().map(|(holder, steps)| Slot {
            name: show_path(steps),
            shape: Shape::of_step(steps.last()),
            counts_to: counts_to(model, &terms, *holder),
        });
        let counted = terms.counts.iter().cartesian_product(0..=instances).map(|((_, count), number)| {
            Term::apply(Function::Typed(Shape::natural().into()), [count.clone()]).with(
                Op::Eq,
                Dialect::Feel,
                Value::number(number as f64),
            )
        });
        let decided = terms.decisions.iter().map(|it| Term::apply(Function::List, [it.1.clone()]));
        let tests = counted.chain(decided).collect_vec();
        let conditions = terms.guards.iter().chain(&terms.conditions).map(|it| &it.1).chain(&tests).collect_vec();
        let writes = terms
            .writes
            .iter()
            .map(|it| (it.1, &it.2))
            .chain(terms.initial.iter().map(|it| (it.0, &it.1)))
            .collect_vec();
        let mut domains = Domains::new(slots.collect(), &conditions, &writes);

        let open = |slot: usize| domains.open(slot, &domains.slots[slot].shape.clone(), false);
        let bodies = |count: usize| (0..count.max(1)).map(|_| Vec::new()).collect();
        let uses = model.nodes.iter().map(|it| Uses {
            on_start: bodies(it.bodies().len()),
            on_end: bodies(it.bodies().len()),
            ..Uses::default()
        });
        let mut own = Self {
            holders: terms.slots.iter().map(|slot| slot.0).collect(),
            initial: (0..terms.slots.len()).map(open).collect(),
            fixed: terms.initial.iter().filter(|it| it.2).map(|it| it.0).collect(),
            used: BTreeSet::new(),
            guards: FxHashMap::default(),
            uses: uses.collect(),
        };
        for (slot, term, _) in &terms.initial {
            if let Source::Computed(Tree::Leaf(content), _) = domains.write(*slot, term).source {
                own.initial[*slot] = content;
            }
        }
        own.add_tests(reader, model, &terms, &domains, instances);
        let writes = terms.writes.iter().map(|(site, slot, term)| (*site, domains.write(*slot, term))).collect_vec();
        let sources = writes
            .iter()
            .flat_map(|(_, write)| write.reads().into_iter().map(|read| (write.slot, read)))
            .into_group_map();
        let tested = (0..model.nodes.len()).flat_map(|node| own.reads(model, node));
        own.used = reachable(tested, |slot| sources.get(&slot).into_iter().flatten().copied()).into_iter().collect();
        for (site, write) in writes.into_iter().filter(|it| own.used.contains(&it.1.slot)) {
            let uses = &mut own.uses[site.node];
            let lists = if site.is_start { &mut uses.on_start } else { &mut uses.on_end };
            lists[site.body].push(write);
        }
        (own, domains)
    }

    fn add_tests(
        &mut self,
        reader: &mut Reader,
        model: &Definitions,
        terms: &Terms,
        domains: &Domains,
        instances: usize,
    ) {
        for (flow, term) in &terms.guards {
            let tree = domains.condition(term);
            if tree.has(|it| *it == Truth::Unknown) && !term.contains(&|part| *part == Term::UNKNOWN) {
                reader.abstracted(
                    model.flows[*flow].origin,
                    "the values that are tracked do not always decide this condition",
                );
            }
            self.guards.insert(*flow, tree);
        }
        terms.conditions.iter().for_each(|(node, term)| self.uses[*node].condition = Some(domains.condition(term)));
        for (node, term) in &terms.decisions {
            let tree = domains.tree(term, &mut |value, _| value == Value::Fails);
            if tree.is_none() {
                let message =
                    format!("the decision of {} has too many cases, so its result is open", model.nodes[*node].title());
                reader.report(Diagnostic::warning("not-modelled", message).at(model.nodes[*node].origin));
            }
            self.uses[*node].failure = tree.filter(|tree| tree.has(|fails| *fails));
        }
        for (at, term) in &terms.counts {
            let node = &model.nodes[*at];
            let has_copies = node.has_parallel_instances() && !node.bodies().is_empty();
            let most = if has_copies { limits::BPMN_COPIES } else { limits::BPMN_REPETITIONS };
            let mut count = |value: Value, _| match (&value, value.as_exact()) {
                (_, Some(exact)) if exact > most as f64 => {
                    let message =
                        format!("{} has {exact} instances, but is checked with `INSTANCES={instances}`", node.title());
                    reader.report(Diagnostic::warning("not-modelled", message).at(node.origin));
                    Some(instances)
                }
                (_, Some(exact)) => Some(exact as usize),
                (Value::Number(interval), _) => Some((interval.shown.0 as usize).min(instances)),
                _ => None,
            };
            self.uses[*at].count = Some(domains.tree(term, &mut count).unwrap_or(Tree::Leaf(None)));
        }
    }

    pub fn guard_reads(&self, model: &Definitions, node: usize) -> Vec<usize> {
        model.nodes[node].outgoing.iter().filter_map(|flow| self.guards.get(flow)).flat_map(Tree::slots).collect()
    }

    pub fn reads(&self, model: &Definitions, node: usize) -> Vec<usize> {
        [self.uses[node].start_reads(), self.uses[node].end_reads(), self.guard_reads(model, node)].concat()
    }

    /// The used slots that are variables of the design, and not counters.
    pub fn stored(&self) -> impl Iterator<Item = usize> {
        self.used.iter().copied().filter(|&slot| matches!(self.holders[slot], Holder::Process(_) | Holder::Local(..)))
    }

    /// The activity whose run a slot ends with.
    pub fn owner(&self, model: &Definitions, slot: usize) -> Option<usize> {
        match self.holders[slot] {
            Holder::Process(scope) => model.scopes[scope].owner,
            Holder::Local(node, _) | Holder::Runs(node) | Holder::Total(node) => Some(node),
        }
    }

    /// For each slot that nodes of a concurrent pool may write in either order, those nodes. What is computed from the
    /// slot's own value, as a count is, comes to the same in any order.
    pub fn rivals(&self, model: &Definitions, is_concurrent: &[bool]) -> IndexMap<usize, Vec<usize>> {
        let mut writers = IndexMap::<usize, Vec<usize>>::new();
        for (node, uses) in self.uses.iter().enumerate().filter(|it| is_concurrent[model.pool_of(it.0)]) {
            let written = uses.on_end.iter().flatten().filter(|write| !write.reads().contains(&write.slot));
            written.map(|write| write.slot).unique().for_each(|slot| writers.entry(slot).or_default().push(node));
        }
        writers.retain(|&slot, nodes| {
            nodes.len() > 1
                || model.nodes[nodes[0]].has_parallel_instances() && self.owner(model, slot) != Some(nodes[0])
        });
        writers
    }
}
