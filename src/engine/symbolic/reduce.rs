//! A smaller system that reaches a condition if and only if the whole one does, and stops if and only if that does.
//!
//! Steps that cannot help are left out, and steps that hand on a token are joined (Berthelot's agglomerations). Each
//! step of the result is a sequence of instances, so its runs are runs of the whole system.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::encoding::{Encoding, Step};
use super::terms::{FALSE, Shape, Term, Terms};
use crate::ir::{ActionId, Role};

/// A step that only needs counters to be high enough, and adds constants to them, as in a Petri net.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Transition {
    /// Above each cell's lowest value.
    needs: BTreeMap<usize, i64>,
    adds: BTreeMap<usize, i64>,
}

type Sequence = (Transition, Vec<u32>);

impl Transition {
    fn of(terms: &Terms, step: &Step) -> Option<Self> {
        let need = |part: Term| match *terms.shape(part) {
            Shape::Within(inner, low, high) if let Shape::Cell(cell) = *terms.shape(inner) => {
                (high == terms.range(inner).high).then(|| (cell, low - terms.range(inner).low))
            }
            _ => None,
        };
        let addition = |&(cell, value): &(usize, Term)| Some((cell, terms.addition(cell, value)?));
        let needs: BTreeMap<usize, i64> =
            terms.conjuncts(step.completes).into_iter().map(need).collect::<Option<_>>()?;
        let adds: BTreeMap<usize, i64> = step.writes.iter().map(addition).collect::<Option<_>>()?;
        let has_enough = adds.iter().all(|(cell, &amount)| needs.get(cell).unwrap_or(&0) + amount >= 0);
        (has_enough && step.stops == FALSE).then_some(Self { needs, adds })
    }

    fn step(&self, terms: &mut Terms, instances: &[u32]) -> Step {
        let need = |(&cell, need): (&usize, &i64)| {
            let own = terms.cell(cell);
            terms.within(own, terms.range_of_cell(cell).low + need, i64::MAX)
        };
        let needs = self.needs.iter().map(need).collect_vec();
        let completes = terms.all(&needs);
        let write = |(&cell, &amount): (&usize, &i64)| {
            let own = terms.cell(cell);
            (cell, terms.sum(amount, &[(own, 1)]))
        };
        let (writes, instances) = (self.adds.iter().map(write).collect(), instances.to_vec());
        // No property asks a reduced system which actions are enabled.
        let (action, role) = (ActionId(0), Role::Ordinary);
        Step {
            instances,
            action,
            role,
            completes,
            enabled: completes,
            stops: FALSE,
            faults: FALSE,
            raises: Vec::new(),
            writes,
        }
    }

    fn then(&self, next: &Self) -> Self {
        let mut both = self.clone();
        for (&cell, need) in &next.needs {
            let own = both.needs.entry(cell).or_default();
            *own = (*own).max(need - self.adds.get(&cell).unwrap_or(&0));
        }
        next.adds.iter().for_each(|(&cell, amount)| *both.adds.entry(cell).or_default() += amount);
        both.needs.retain(|_, need| *need > 0);
        both.adds.retain(|_, amount| *amount != 0);
        both
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    None,
    /// Only transitions read it, and more never does harm.
    Amount,
    Value,
}

struct Reduction<'a> {
    encoding: &'a Encoding,
    transitions: Vec<Sequence>,
    /// The steps that are no transitions, each with its cells.
    others: Vec<(&'a Step, Vec<usize>)>,
    observed: Vec<usize>,
    relevance: Vec<Relevance>,
}

pub fn reduced(encoding: &Encoding, condition: Term) -> Encoding {
    let (mut transitions, mut others) = (Vec::new(), Vec::new());
    for (step, cells) in
        encoding.steps.iter().zip(encoding.supports()).filter(|it| it.0.completes != FALSE || it.0.stops != FALSE)
    {
        match Transition::of(&encoding.terms, step) {
            Some(transition) => transitions.push((transition, step.instances.clone())),
            None => others.push((step, cells)),
        }
    }
    let observed = encoding.terms.support(encoding.steps.iter().map(|step| step.stops).chain([condition]));
    let mut reduction = Reduction { encoding, transitions, others, observed, relevance: Vec::new() };
    reduction.slice();
    while reduction.agglomerate() {
        reduction.slice();
    }
    let mut terms = encoding.terms.clone();
    let joined = reduction.transitions.iter().map(|(transition, instances)| transition.step(&mut terms, instances));
    let mut steps = joined.chain(reduction.others.iter().map(|other| other.0.clone())).collect_vec();
    for step in &mut steps {
        step.writes.retain(|write| reduction.relevance[write.0] > Relevance::None);
        step.raises.clear();
    }
    Encoding { terms, steps, idle: None, initial: encoding.initial.clone() }
}

impl Reduction<'_> {
    /// Keeps the steps that may stop, change a cell whose value matters, or add to one whose amount does.
    fn slice(&mut self) {
        let mut relevance = vec![Relevance::None; self.encoding.initial.len()];
        self.observed.iter().for_each(|&cell| relevance[cell] = Relevance::Value);
        let helps = |relevance: &[Relevance], it: &Transition| {
            it.adds.iter().any(|(&cell, &amount)| {
                relevance[cell] >= if amount > 0 { Relevance::Amount } else { Relevance::Value }
            })
        };
        let matters = |relevance: &[Relevance], step: &Step| {
            step.stops != FALSE || step.writes.iter().any(|it| relevance[it.0] > Relevance::None)
        };
        let mut before = Vec::new();
        while before != relevance {
            before.clone_from(&relevance);
            for (transition, _) in self.transitions.iter().chain(self.transitions.iter().rev()) {
                if helps(&relevance, transition) {
                    transition.needs.keys().for_each(|&cell| relevance[cell] = relevance[cell].max(Relevance::Amount));
                }
            }
            for (step, cells) in &self.others {
                if matters(&relevance, step) {
                    cells.iter().for_each(|&cell| relevance[cell] = Relevance::Value);
                }
            }
        }
        self.others.retain(|other| matters(&relevance, other.0));
        self.transitions.retain(|sequence| helps(&relevance, &sequence.0));
        self.transitions.iter_mut().for_each(|it| it.0.adds.retain(|&cell, _| relevance[cell] > Relevance::None));
        self.transitions = std::mem::take(&mut self.transitions).into_iter().unique_by(|it| it.0.clone()).collect();
        self.relevance = relevance;
    }

    /// Takes out counters that start empty, by joining each step that fills one with each that takes from it.
    /// Gives whether there was any.
    fn agglomerate(&mut self) -> bool {
        let mut users = vec![Vec::new(); self.relevance.len()];
        for (at, (transition, _)) in self.transitions.iter().enumerate() {
            transition.needs.keys().merge(transition.adds.keys()).dedup().for_each(|&cell| users[cell].push(at));
        }
        let (mut is_gone, mut joined) = (vec![false; self.transitions.len()], Vec::new());
        for (cell, users) in users.iter().enumerate().filter(|it| self.relevance[it.0] == Relevance::Amount) {
            let starts_empty = self.encoding.initial[cell] == self.encoding.terms.range_of_cell(cell).low;
            if let Some(pairs) =
                (starts_empty && !users.iter().any(|&at| is_gone[at])).then(|| self.pairs(cell, users)).flatten()
            {
                users.iter().for_each(|&at| is_gone[at] = true);
                joined.extend(pairs);
            }
        }
        let kept = std::mem::take(&mut self.transitions).into_iter().zip(&is_gone).filter(|it| !it.1);
        self.transitions = kept.map(|it| it.0).chain(joined).collect();
        is_gone.contains(&true)
    }

    /// A step that nothing can see may be taken later if it only fills this counter, and at once if it only needs it.
    fn pairs(&self, cell: usize, users: &[usize]) -> Option<Vec<Sequence>> {
        let use_of = |it: &Transition| (it.needs.get(&cell).copied(), it.adds.get(&cell).copied());
        let with =
            |wanted| users.iter().map(|&at| &self.transitions[at]).filter(|it| use_of(&it.0) == wanted).collect_vec();
        let (fillers, takers) = (with((None, Some(1))), with((Some(1), Some(-1))));
        let is_unseen = |it: &Transition| it.adds.keys().all(|&cell| self.relevance[cell] < Relevance::Value);
        let only_fills = |it: &Transition| {
            it.adds.iter().all(|(&other, &amount)| other == cell || amount < 0)
                && it.needs.iter().all(|(other, need)| it.adds.get(other) == Some(&-need))
        };
        let can_wait = fillers.iter().all(|it| is_unseen(&it.0) && only_fills(&it.0));
        let can_hurry = !takers.is_empty() && takers.iter().all(|it| is_unseen(&it.0) && it.0.needs.len() == 1);
        let is_simple = fillers.len() + takers.len() == users.len() && fillers.len() * takers.len() <= users.len();
        let join =
            |(first, second): (&Sequence, &Sequence)| (first.0.then(&second.0), [&first.1[..], &second.1].concat());
        (is_simple && (can_wait || can_hurry))
            .then(|| fillers.into_iter().cartesian_product(takers).map(join).collect())
    }
}
