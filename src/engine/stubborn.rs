//! Partial-order reduction with stubborn sets.
//!
//! A set is closed under conflicts for its enabled members, and under one way to be enabled for the others. That
//! keeps every state in which a run ends. A watched condition takes part as a step that never fires, so it is kept
//! too, as are faults and flags, provided that no step is put off for ever. `reduced` checks that.
//!
//! For LTL without `X`, a set also has no enabled step that a formula can see, and every cycle has a state that is
//! expanded in full (Peled's ample sets).

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::code::Value;
use super::expand::{Expander, Steps};
use super::footprint::{Bounds, Footprint, conjuncts, of_condition, visit};
use super::program::Program;
use crate::ir::{Role, State};
use crate::passes::access::Access;

/// How many of a state's steps are tried as the first member.
const MOST_SEEDS: usize = 6;
/// How many new members are looked at to estimate what a choice of enablers costs.
const MOST_COUNTED: usize = 64;

/// An instance, or one alternative of a watched condition. Its lists are indices into `Stubborn::users`.
struct Member {
    /// The watched condition and its alternative.
    watch: Option<(usize, usize)>,
    conflicts: Vec<u32>,
    /// For each conjunct of the guard, the members that can make it true; last, those that can prevent an abort.
    enablers: Vec<Vec<u32>>,
}

pub struct Stubborn {
    members: Vec<Member>,
    /// For each cell and kind of access, the members that have it.
    users: Vec<Vec<u32>>,
    /// States that are expanded in full.
    forced: FxHashSet<State>,
    /// For LTL: whether each instance may change an atom.
    visible: Option<Vec<bool>>,
}

/// Marks that are valid while they equal the present round.
#[derive(Default)]
pub struct Scratch {
    round: u64,
    enabled: Vec<u64>,
    included: Vec<u64>,
    listed: Vec<u64>,
    pending: Vec<u32>,
}

fn alternatives(condition: &Value) -> &[Value] {
    if let Value::Any(parts) = condition { parts } else { std::slice::from_ref(condition) }
}

fn lists(footprint: &Footprint, related: fn(Access) -> &'static [Access]) -> Vec<u32> {
    let lists = footprint.iter().flat_map(|&(cell, access)| {
        related(access).iter().map(move |&other| (cell * Access::COUNT + other as usize) as u32)
    });
    lists.sorted_unstable().dedup().collect()
}

impl Stubborn {
    /// Fails with the reason why the reduction would be unsound for this program.
    pub fn new(program: &Program, initial: &[i64], forced: FxHashSet<State>) -> Result<Self, &'static str> {
        if program.instances.iter().any(|instance| instance.role == Role::Optional) {
            return Err("some steps may or may not happen when a run has ended");
        }
        let mut stubborn =
            Self { members: Vec::new(), users: vec![Vec::new(); initial.len() * Access::COUNT], forced, visible: None };
        let mut bounds = Bounds::new(program, initial);
        program
            .instances
            .iter()
            .for_each(|instance| stubborn.add(None, &instance.guard, bounds.effect_footprint(&instance.effect)));
        for (watch, condition) in program.watched.iter().enumerate() {
            for (at, alternative) in alternatives(condition).iter().enumerate() {
                let is_kept_anyway = matches!(alternative, Value::Enabled(_))
                    || conjuncts(alternative).iter().any(|it| matches!(it, Value::Ended));
                let mut needs_status = false;
                visit(alternative, &mut |part| needs_status |= matches!(part, Value::Ended | Value::Enabled(_)));
                match (is_kept_anyway, needs_status) {
                    (true, _) => {}
                    (_, true) => return Err("a property asks which steps are enabled"),
                    _ => stubborn.add(Some((watch, at)), alternative, Footprint::new()),
                }
            }
        }
        Ok(stubborn)
    }

    /// Makes the sets keep every run, up to steps that change none of these cells.
    pub fn observing(self, cells: impl IntoIterator<Item = usize>) -> Self {
        let (mut visible, reads) = (vec![false; self.members.len()], cells.into_iter().map(|it| (it, Access::Reads)));
        for list in lists(&reads.collect(), Access::conflicts) {
            self.users[list as usize].iter().for_each(|&writer| visible[writer as usize] = true);
        }
        Self { visible: Some(visible), ..self }
    }

    pub fn keeps_runs(&self) -> bool {
        self.visible.is_some()
    }

    fn is_visible(&self, instance: u32) -> bool {
        self.visible.as_ref().is_some_and(|visible| visible[instance as usize])
    }

    pub fn protects_conditions(&self) -> bool {
        self.members.iter().any(|member| member.watch.is_some())
    }

    fn add(&mut self, watch: Option<(usize, usize)>, guard: &Value, effect: Footprint) {
        let parts = conjuncts(guard).iter().map(of_condition).collect_vec();
        let reads = effect.iter().copied().filter(|access| access.1 == Access::Reads).collect();
        let enablers = parts.iter().chain([&reads]).map(|part| lists(part, Access::enablers)).collect();
        let whole: Footprint = parts.into_iter().flatten().chain(effect).collect();
        whole.iter().for_each(|&(cell, access)| {
            self.users[cell * Access::COUNT + access as usize].push(self.members.len() as u32)
        });
        self.members.push(Member { watch, conflicts: lists(&whole, Access::conflicts), enablers });
    }

    /// Keeps the steps of the smallest set that it finds, with their targets, and gives how many it left out.
    pub fn reduce(
        &self,
        expander: &Expander,
        state: &[u64],
        (steps, first): (&mut Steps, usize),
        targets: &mut Vec<u64>,
        scratch: &mut Scratch,
    ) -> usize {
        let enabled = steps[first..].iter().map(|step| step.0).sorted_unstable().collect_vec();
        if enabled.len() < 2
            || (!self.forced.is_empty() && self.forced.contains(&expander.program.layout.unpack(state)))
        {
            return 0;
        }
        scratch.enabled.resize(self.members.len(), 0);
        scratch.included.resize(self.members.len(), 0);
        scratch.listed.resize(self.users.len(), 0);
        let (stamp, mut best) = (scratch.round + 1, enabled.clone());
        enabled.iter().for_each(|&instance| scratch.enabled[instance as usize] = stamp);
        let seeds = enabled.iter().filter(|&&it| !self.is_visible(it));
        for &seed in seeds.sorted_by_key(|&&it| self.weight(&self.members[it as usize].conflicts)).take(MOST_SEEDS) {
            if best.len() > 1
                && let Some(smaller) = self.closure(seed, best.len(), stamp, expander, state, scratch)
            {
                best = smaller;
            }
        }
        let (words, mut kept) = (state.len(), 0);
        let base = targets.len() - enabled.len() * words;
        for at in (0..enabled.len()).filter(|_| best.len() < enabled.len()) {
            if best.contains(&steps[first + at].0) {
                steps[first + kept] = steps[first + at];
                targets.copy_within(base + at * words..base + (at + 1) * words, base + kept * words);
                kept += 1;
            }
        }
        steps.truncate(first + best.len());
        targets.truncate(base + best.len() * words);
        enabled.len() - best.len()
    }

    fn weight(&self, lists: &[u32]) -> usize {
        lists.iter().map(|&list| self.users[list as usize].len()).sum()
    }

    /// The enabled members of a set around `seed`, if there are fewer than `limit`.
    fn closure(
        &self,
        seed: u32,
        limit: usize,
        stamp: u64,
        expander: &Expander,
        state: &[u64],
        scratch: &mut Scratch,
    ) -> Option<Vec<u32>> {
        scratch.round += 1;
        let (round, mut enabled) = (scratch.round, vec![seed]);
        scratch.included[seed as usize] = round;
        scratch.pending.clear();
        scratch.pending.push(seed);
        while let Some(at) = scratch.pending.pop() {
            let member = &self.members[at as usize];
            let lists = if scratch.enabled[at as usize] == stamp {
                &member.conflicts
            } else {
                self.cheapest_enablers(at, stamp, expander, state, scratch)
            };
            for &list in lists {
                if std::mem::replace(&mut scratch.listed[list as usize], round) == round {
                    continue;
                }
                for &user in &self.users[list as usize] {
                    if std::mem::replace(&mut scratch.included[user as usize], round) != round {
                        scratch.pending.push(user);
                        if scratch.enabled[user as usize] == stamp {
                            (!self.is_visible(user)).then(|| enabled.push(user))?;
                        }
                    }
                }
                (enabled.len() < limit).then_some(())?;
            }
        }
        Some(enabled)
    }

    /// The enablers of that false conjunct of a guard which adds the least to the set. A watched condition that
    /// holds needs none, since the search has recorded it.
    fn cheapest_enablers(&self, at: u32, stamp: u64, expander: &Expander, state: &[u64], scratch: &Scratch) -> &[u32] {
        let (member, program) = (&self.members[at as usize], expander.program);
        let guard = member.watch.map_or_else(
            || &program.instances[at as usize].guard,
            |(watch, at)| &alternatives(&program.watched[watch])[at],
        );
        let cost = |lists: &[u32]| {
            let (mut cost, mut counted) = (0, 0);
            for &list in lists {
                for &user in &self.users[list as usize] {
                    if scratch.included[user as usize] != scratch.round {
                        cost += if scratch.enabled[user as usize] == stamp { 20 } else { 1 };
                        counted += 1;
                        if counted == MOST_COUNTED {
                            return cost;
                        }
                    }
                }
            }
            cost
        };
        // A later part may have a value only where the earlier ones hold, unless it is a plain comparison.
        let (mut best, mut is_safe) = (None::<(usize, &Vec<u32>)>, true);
        for (part, lists) in conjuncts(guard).iter().zip(&member.enablers) {
            let is_plain =
                matches!(part, Value::Cell(_)) || matches!(part, Value::CellWith(_, op, _) if op.is_comparison());
            if (is_safe || is_plain) && !expander.evaluator.holds(part, state) {
                (best, is_safe) = (best.into_iter().chain([(cost(lists), lists)]).min_by_key(|it| it.0), false);
            }
            if best.is_some_and(|best| best.0 == 0) {
                break;
            }
        }
        best.map(|best| best.1).or(member.enablers.last()).map_or(&[], Vec::as_slice)
    }
}
