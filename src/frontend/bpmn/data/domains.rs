//! The values that each slot ranges over: representatives of what it is compared with, and what is written to it.
//!
//! Slots that are copied to or compared with each other share a domain. A slot that has no value yet is *open*: it
//! holds the set of representatives from which one is chosen when it is first read.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::evaluate::{Need, evaluate};
use super::term::{Dialect, Function, Shape, Term};
use super::tree::{Tree, Truth};
use super::value::Value;
use crate::frontend::representatives::{ALL_NUMBERS, Cuts, Interval, Number};
use crate::graph::reachable;
use crate::ir::Op;
use crate::limits;

/// How many assignments with arithmetic a comparison is traced back through.
const TRACED_ASSIGNMENTS: usize = 3;

pub struct Slot {
    pub name: String,
    pub shape: Shape,
    /// For a counter that the engine keeps, its highest value.
    pub counts_to: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Value(usize),
    Open(usize),
}

#[derive(PartialEq)]
pub struct Open {
    pub choices: Vec<usize>,
    /// The model has lost track of a value that is not free in the design.
    pub is_assumed: bool,
}

#[derive(Default)]
pub struct Domain {
    /// The representatives come first.
    pub values: Vec<Value>,
    pub opens: Vec<Open>,
    representatives: usize,
    /// Numbers that are computed stay exact between these.
    exact: Option<(Number, Number)>,
}

pub struct Write {
    pub slot: usize,
    pub source: Source,
}

pub enum Source {
    Copy {
        from: usize,
        is_lazy: bool,
    },
    /// With what it gives if a slot that it needs is still open.
    Computed(Tree<Content>, Content),
}

pub struct Domains {
    pub slots: Vec<Slot>,
    pub of_slot: Vec<usize>,
    pub domains: Vec<Domain>,
}

#[derive(Clone, Default)]
struct Uses {
    cuts: Cuts,
    literals: BTreeSet<Value>,
    /// Strings that JUEL converts if they meet a number or a Boolean.
    converted: BTreeSet<Value>,
    written: BTreeSet<Value>,
    as_flag: bool,
    as_number: bool,
    is_integer: bool,
    /// It is compared with another variable.
    is_paired: bool,
}

/// `scale * slot + offset`.
#[derive(Clone, Copy)]
struct Linear {
    slot: usize,
    scale: f64,
    offset: f64,
}

struct Collector<'a> {
    slots: &'a mut [Slot],
    uses: Vec<Uses>,
    neighbours: Vec<Vec<usize>>,
}

fn linear(term: &Term) -> Option<Linear> {
    let (op, left, right) = match term {
        Term::Slot(slot) => return Some(Linear { slot: *slot, scale: 1.0, offset: 0.0 }),
        Term::Apply(Function::Typed(_) | Function::Derived(_), parts) => return linear(parts.last()?),
        Term::Apply(Function::Binary(op, _), parts) => (*op, &parts[0], &parts[1]),
        _ => return None,
    };
    let (inner, factor, added) = match (op, left.as_exact(), right.as_exact()) {
        (Op::Add, _, Some(constant)) => (left, 1.0, constant),
        (Op::Add, Some(constant), _) => (right, 1.0, constant),
        (Op::Sub, _, Some(constant)) => (left, 1.0, -constant),
        (Op::Sub, Some(constant), _) => (right, -1.0, constant),
        (Op::Mul, _, Some(constant)) => (left, constant, 0.0),
        (Op::Mul, Some(constant), _) => (right, constant, 0.0),
        (Op::Div, _, Some(constant)) => (left, constant.recip(), 0.0),
        _ => return None,
    };
    let Linear { slot, scale, offset } = linear(inner).filter(|_| factor.is_normal())?;
    Some(Linear { slot, scale: scale * factor, offset: offset * factor + added })
}

impl Collector<'_> {
    /// The slots that a term may give, but for counters, and the constants.
    fn outcomes(&self, term: &Term) -> (Vec<Linear>, Vec<Value>) {
        let (mut slots, mut constants) = (Vec::new(), Vec::new());
        for alternative in term.alternatives() {
            match (linear(&alternative), alternative) {
                (Some(Linear { slot, scale, offset }), _) if let Some(most) = self.slots[slot].counts_to => {
                    constants.extend((0..=most).map(|count| Value::number(count as f64 * scale + offset)));
                }
                (Some(linear), _) => slots.push(linear),
                (_, Term::Constant(value)) => constants.push(value),
                _ => {}
            }
        }
        (slots, constants)
    }

    fn join(&mut self, a: usize, b: usize) {
        self.neighbours[a].push(b);
        self.neighbours[b].push(a);
    }

    fn mark(&mut self, terms: &[Term], mark: fn(&mut Uses)) {
        let slots = terms.iter().flat_map(|term| self.outcomes(term).0).collect_vec();
        slots.iter().for_each(|it| mark(&mut self.uses[it.slot]));
    }

    fn shape(&mut self, slot: usize, shape: &Shape) {
        self.uses[slot].is_integer |= shape.is_integer;
        shape.allowed.iter().for_each(|allowed| self.term(&allowed.about(&Term::Slot(slot))));
    }

    fn term(&mut self, term: &Term) {
        term.visit(&mut |part| match part {
            Term::Apply(Function::Not(_) | Function::And(_) | Function::Or(_), parts) => {
                self.mark(parts, |uses| uses.as_flag = true)
            }
            Term::Apply(Function::If(_), parts) => self.mark(&parts[..1], |uses| uses.as_flag = true),
            Term::Apply(Function::Binary(op, dialect), parts) if op.is_comparison() => {
                self.comparison(*op, *dialect, &parts[0], &parts[1]);
                self.comparison(op.mirrored(), *dialect, &parts[1], &parts[0]);
            }
            Term::Apply(Function::Binary(..), parts) if parts.iter().all(|part| part.as_text().is_none()) => {
                self.mark(parts, |uses| uses.as_number = true)
            }
            Term::Apply(Function::Typed(shape), parts)
                if let Term::Slot(slot) = parts[0]
                    && self.slots[slot].shape == Shape::default() =>
            {
                self.slots[slot].shape = Shape::clone(shape);
                self.shape(slot, shape);
            }
            _ => {}
        });
    }

    fn comparison(&mut self, op: Op, dialect: Dialect, left: &Term, right: &Term) {
        let ((own, _), (others, constants)) = (self.outcomes(left), self.outcomes(right));
        for Linear { slot, scale, offset } in own {
            let (uses, is_order) = (&mut self.uses[slot], !matches!(op, Op::Eq | Op::Ne));
            for constant in &constants {
                match (constant, constant.as_exact()) {
                    (_, Some(number)) => {
                        uses.cuts.add(if scale < 0.0 { op.mirrored() } else { op }, (number - offset) / scale)
                    }
                    (Value::Bool(_), _) => uses.as_flag = true,
                    (Value::Text(_), _) if dialect == Dialect::Juel => _ = uses.converted.insert(constant.clone()),
                    (Value::Text(_) | Value::Null, _) => _ = uses.literals.insert(constant.clone()),
                    _ => {}
                }
            }
            uses.is_paired |= !others.is_empty();
            uses.as_number |= is_order && !others.is_empty();
            others.iter().for_each(|other| self.join(slot, other.slot));
        }
    }

    /// Gives the slots from which the target is computed by arithmetic.
    fn write(&mut self, target: usize, term: &Term) -> Vec<Linear> {
        self.term(term);
        for alternative in term.alternatives() {
            if let Term::Fresh(shape) = alternative {
                self.shape(target, &shape);
            }
        }
        let (sources, constants) = self.outcomes(term);
        self.uses[target].written.extend(constants);
        let (copied, computed): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|it| it.scale == 1.0 && it.offset == 0.0);
        copied.iter().for_each(|source| self.join(target, source.slot));
        computed
    }
}

impl Uses {
    fn absorb(&mut self, other: &Self) {
        self.cuts.0.extend(&other.cuts.0);
        self.literals.extend(other.literals.iter().cloned());
        self.converted.extend(other.converted.iter().cloned());
        self.written.extend(other.written.iter().cloned());
        self.as_flag |= other.as_flag;
        self.as_number |= other.as_number;
        self.is_integer |= other.is_integer;
        self.is_paired |= other.is_paired;
    }

    fn into_domain(mut self) -> Domain {
        for value in self.written.iter().filter(|_| self.is_paired) {
            match value {
                Value::Number(number) => self.cuts.add(Op::Eq, number.shown.0),
                Value::Bool(_) => self.as_flag = true,
                Value::Text(_) => _ = self.literals.insert(value.clone()),
                _ => {}
            }
        }
        let is_number = self.as_number || self.is_integer || !self.cuts.is_empty();
        for value in self.converted {
            let Value::Text(text) = &value else { continue };
            match text.parse::<f64>() {
                Ok(number) if is_number => self.cuts.add(Op::Eq, number),
                _ if self.as_flag && ["true", "false"].iter().any(|it| text.eq_ignore_ascii_case(it)) => {}
                _ => _ = self.literals.insert(value),
            }
        }
        let flags = [true, false].map(Value::Bool).into_iter().filter(|_| self.as_flag);
        let numbers = self.cuts.intervals(ALL_NUMBERS, self.is_integer).into_iter().filter(|_| is_number);
        self.literals.extend((!self.as_flag && !is_number).then_some(Value::Other));
        let values = flags.chain(numbers.map(Value::Number)).chain(self.literals).collect_vec();
        let written = self.written.iter().filter_map(Value::as_exact).map(Number::new);
        let exact = self.cuts.0.iter().map(|cut| cut.0).chain(written).minmax().into_option();
        Domain { representatives: values.len(), values, opens: Vec::new(), exact }
    }
}

impl Domain {
    pub fn code(&self, content: Content) -> i64 {
        match content {
            Content::Value(at) => at as i64,
            Content::Open(at) => (self.values.len() + at) as i64,
        }
    }

    fn stored(value: Value, is_unnamed: bool) -> Value {
        match value {
            Value::Null if is_unnamed => Value::Unmatched,
            Value::List(_) | Value::Context(_) => Value::Other,
            Value::Fails => Value::Null,
            _ => value,
        }
    }

    /// Gives whether it is new.
    fn admit(&mut self, value: Value) -> bool {
        let is_tracked = match &value {
            Value::Number(number) => {
                !value.is_interval() && self.exact.is_some_and(|(low, high)| (low..=high).contains(&number.shown))
            }
            _ => value != Value::Unknown,
        };
        let has_room = self.values.len() < self.representatives + limits::COMPUTED_VALUES;
        let is_new = is_tracked && has_room && !self.values.contains(&value);
        self.values.extend(is_new.then_some(value));
        is_new
    }

    fn open(&mut self, is_assumed: bool, test: &dyn Fn(&Value) -> bool) -> Content {
        let all = 0..self.representatives;
        let fitting = all.clone().filter(|&at| test(&self.values[at])).collect_vec();
        let open = Open { choices: if fitting.is_empty() { all.collect() } else { fitting }, is_assumed };
        let known = self.opens.iter().position(|known| *known == open);
        self.opens.extend(known.is_none().then_some(open));
        Content::Open(known.unwrap_or(self.opens.len() - 1))
    }

    fn content(&mut self, value: &Value, is_assumed: bool) -> Content {
        let interval = |value: &Value| if let Value::Number(interval) = value { Some(*interval) } else { None };
        let among = |test: fn(Interval, Interval) -> bool| {
            move |known: &Value| interval(known).zip(interval(value)).is_some_and(|(known, own)| test(known, own))
        };
        let found = self.values.iter().position(|known| known == value);
        match found.or_else(|| self.values.iter().position(among(Interval::contains))) {
            Some(at) => Content::Value(at),
            None if interval(value).is_some() => self.open(true, &among(Interval::overlaps)),
            None => self.open(is_assumed, &|_| true),
        }
    }
}

impl Domains {
    pub fn new(mut slots: Vec<Slot>, conditions: &[&Term], writes: &[(usize, &Term)]) -> Self {
        let count = slots.len();
        let mut collector =
            Collector { slots: &mut slots, uses: vec![Uses::default(); count], neighbours: vec![Vec::new(); count] };
        (0..count).for_each(|slot| collector.shape(slot, &collector.slots[slot].shape.clone()));
        for &condition in conditions {
            collector.term(condition);
            collector.mark(std::slice::from_ref(condition), |uses| uses.as_flag = true);
        }
        let computed = writes
            .iter()
            .flat_map(|&(target, term)| collector.write(target, term).into_iter().map(move |it| (target, it)));
        let computed = computed.collect_vec();
        let (mut of_slot, mut groups) = (vec![usize::MAX; count], Vec::<Uses>::new());
        for first in 0..count {
            if of_slot[first] == usize::MAX {
                let mut uses = Uses::default();
                for member in reachable([first], |slot| collector.neighbours[slot].iter().copied()) {
                    uses.absorb(&collector.uses[member]);
                    of_slot[member] = groups.len();
                }
                groups.push(uses);
            }
        }
        let across = computed.iter().filter(|(target, source)| of_slot[*target] != of_slot[source.slot]);
        for &(target, Linear { slot, scale, offset }) in (0..TRACED_ASSIGNMENTS).flat_map(|_| across.clone()) {
            let cuts = groups[of_slot[target]].cuts.0.iter();
            let cuts = cuts.map(|&(at, side)| (Number::new((at.0 - offset) / scale), side * scale.signum() as i8));
            let cuts = cuts.collect_vec();
            groups[of_slot[slot]].cuts.0.extend(cuts);
        }
        let mut domains = Self { slots, of_slot, domains: groups.into_iter().map(Uses::into_domain).collect() };
        for (slot, &domain) in domains.slots.iter().zip(&domains.of_slot) {
            if let Some(most) = slot.counts_to {
                domains.domains[domain].values = (0..=most).map(|count| Value::number(count as f64)).collect();
            }
        }
        domains.admit_written(writes);
        domains
    }

    /// Adds what assignments give, until none gives more. A counter thus gets each value up to its limit.
    fn admit_written(&mut self, writes: &[(usize, &Term)]) {
        let mut pending = writes.iter().filter(|(target, term)| self.copied(*target, term).is_none()).collect_vec();
        let all = pending.clone();
        while !pending.is_empty() {
            let mut grown = BTreeSet::new();
            for &(target, term) in pending {
                let (tree, domain) = (self.tree(term, &mut Domain::stored), self.of_slot[target]);
                for value in tree.iter().flat_map(Tree::leaves) {
                    grown.extend(self.domains[domain].admit(value.clone()).then_some(domain));
                }
            }
            let reads_grown = |part: &Term| matches!(part, Term::Slot(slot) if grown.contains(&self.of_slot[*slot]));
            pending = all.iter().copied().filter(|write| write.1.contains(&reads_grown)).collect();
        }
    }

    fn copied(&self, target: usize, term: &Term) -> Option<usize> {
        let slot = linear(term).filter(|it| it.scale == 1.0 && it.offset == 0.0)?.slot;
        (self.of_slot[slot] == self.of_slot[target]).then_some(slot)
    }

    pub fn domain(&self, slot: usize) -> &Domain {
        &self.domains[self.of_slot[slot]]
    }

    /// Nothing if the term has too many cases.
    pub fn tree<T: PartialEq>(&self, term: &Term, leaf: &mut dyn FnMut(Value, bool) -> T) -> Option<Tree<T>> {
        let values_of = |slot: usize| {
            let Domain { values, representatives, .. } = self.domain(slot);
            (&values[..], values.iter().take(*representatives).any(|value| matches!(value, Value::Text(_))))
        };
        Tree::of(term, &values_of, leaf)
    }

    pub fn condition(&self, term: &Term) -> Tree<Truth> {
        self.tree(term, &mut Truth::of).unwrap_or(Tree::Leaf(Truth::Unknown))
    }

    /// What a slot holds while it is open, with any value of a shape to choose from.
    pub fn open(&mut self, slot: usize, shape: &Shape, is_assumed: bool) -> Content {
        let allows = |value: &Value| {
            let outcome = shape
                .allowed
                .as_ref()
                .map(|it| evaluate(&it.about(&Term::Constant(value.clone())), &mut |slot| Err(Need(slot))));
            !matches!(outcome, Some(Ok(Value::Bool(false) | Value::Null)))
        };
        self.domains[self.of_slot[slot]].open(is_assumed, &allows)
    }

    pub fn write(&mut self, slot: usize, term: &Term) -> Write {
        if let Some(from) = self.copied(slot, term) {
            return Write { slot, source: Source::Copy { from, is_lazy: false } };
        }
        let shape = if let Term::Fresh(shape) = term { Shape::clone(shape) } else { self.slots[slot].shape.clone() };
        let is_assumed = term.contains(&|part| matches!(part, Term::Slot(_)));
        let open = self.open(slot, &shape, is_assumed);
        let values = self.tree(term, &mut Domain::stored).unwrap_or(Tree::Leaf(Value::Unknown));
        let domain = &mut self.domains[self.of_slot[slot]];
        let tree = convert(&values, &mut |value| {
            if *value == Value::Unknown { open } else { domain.content(value, is_assumed) }
        });
        Write { slot, source: Source::Computed(tree, open) }
    }
}

/// Branches that differed only in what is not tracked are merged.
fn convert(tree: &Tree<Value>, content: &mut dyn FnMut(&Value) -> Content) -> Tree<Content> {
    let (slot, branches) = match tree {
        Tree::Leaf(value) => return Tree::Leaf(content(value)),
        Tree::Test(slot, branches) => (*slot, branches),
    };
    Tree::merging(slot, branches.iter().map(|(values, subtree)| (values.clone(), convert(subtree, content))).collect())
}

impl Write {
    pub fn reads(&self) -> Vec<usize> {
        match &self.source {
            Source::Copy { from, .. } => vec![*from],
            Source::Computed(tree, _) => tree.slots(),
        }
    }
}
