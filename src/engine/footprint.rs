//! What each instance reads and writes, as finely as is needed to tell that two of them commute.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::code::{Position, Step, Value};
use super::program::Program;
use crate::ir::Op;
use crate::passes::access::Access;

/// How often the searches for bounds may raise a weight, in all and for each cell.
const REPAIRS: usize = 500_000;
const REPAIRS_PER_CELL: usize = 20;
/// The same for one search, if the model has fewer cells.
const ONE_SEARCH: usize = 2_000;

pub type Footprint = BTreeSet<(usize, Access)>;

pub fn conjuncts(condition: &Value) -> &[Value] {
    if let Value::All(parts) = condition { parts } else { std::slice::from_ref(condition) }
}

/// Visits a value and all inside it.
pub fn visit<'a>(value: &'a Value, visitor: &mut impl FnMut(&'a Value)) {
    visitor(value);
    let parts: &[Value] = match value {
        Value::Element(super::code::Element { position, .. }) | Value::Table(_, _, position) => {
            return position.0.iter().for_each(|index| visit(&index.0, visitor));
        }
        Value::Not(inner) => std::slice::from_ref(inner),
        Value::All(items) | Value::Any(items) => items,
        Value::Binary(_, operands) => &operands[..],
        Value::Choose(parts) => &parts[..],
        _ => &[],
    };
    parts.iter().for_each(|part| visit(part, visitor));
}

fn add_reads(value: &Value, footprint: &mut Footprint) {
    visit(value, &mut |part| match part {
        Value::Cell(cell) | Value::CellWith(cell, ..) => _ = footprint.insert((*cell, Access::Reads)),
        Value::Element(element) => footprint.extend(element.cells.clone().map(|cell| (cell, Access::Reads))),
        _ => {}
    });
}

/// The footprint of one conjunct of a guard.
pub fn of_condition(condition: &Value) -> Footprint {
    let mut footprint = Footprint::new();
    match *condition {
        Value::CellWith(cell, Op::Gt | Op::Ge, _) => _ = footprint.insert((cell, Access::NeedsHigh)),
        Value::CellWith(cell, Op::Lt | Op::Le, _) => _ = footprint.insert((cell, Access::NeedsLow)),
        _ => add_reads(condition, &mut footprint),
    }
    footprint
}

/// The cell and the constant, if a step only adds that.
fn increment(step: &Step) -> Option<(usize, i64)> {
    match *step {
        Step::Set(cell, Value::CellWith(read, Op::Add, amount)) if read == cell => Some((cell, amount)),
        Step::Set(cell, Value::CellWith(read, Op::Sub, amount)) if read == cell => Some((cell, -amount)),
        _ => None,
    }
}

fn add_steps<'a>(steps: impl IntoIterator<Item = &'a Step>, footprint: &mut Footprint) {
    for step in steps {
        match step {
            _ if let Some((cell, amount)) = increment(step) => {
                _ = footprint.insert((cell, if amount < 0 { Access::Lowers } else { Access::Raises }))
            }
            Step::Set(cell, value) => {
                footprint.insert((*cell, Access::Sets));
                add_reads(value, footprint);
            }
            Step::SetElement(element, value) => {
                let Position(indices) = &element.position;
                footprint.extend(element.cells.clone().map(|cell| (cell, Access::Sets)));
                indices.iter().map(|index| &index.0).chain([value]).for_each(|value| add_reads(value, footprint));
            }
            Step::Let(_, value) | Step::Check(value, _) => add_reads(value, footprint),
            Step::If(condition, then, otherwise) => {
                add_reads(condition, footprint);
                add_steps(then.iter().chain(otherwise).collect::<Vec<_>>(), footprint);
            }
            Step::Abort | Step::Flag(_) => {}
        }
    }
}

/// Upper bounds of counters, from weighted sums that no step raises. A check that never fails reads nothing.
pub struct Bounds<'a> {
    program: &'a Program,
    initial: &'a [i64],
    /// What each instance adds to the cells that only ever get constants added, outside any `if`.
    deltas: Vec<BTreeMap<usize, i64>>,
    changers: FxHashMap<usize, Vec<usize>>,
    irregular: BTreeSet<usize>,
    known: FxHashMap<usize, Option<i64>>,
    /// What the searches for other cells have shown on the way.
    implied: FxHashMap<usize, i64>,
    repairs_left: usize,
}

impl<'a> Bounds<'a> {
    pub fn new(program: &'a Program, initial: &'a [i64]) -> Self {
        let mut others = Footprint::new();
        add_steps(
            program.instances.iter().flat_map(|it| &it.effect).filter(|step| increment(step).is_none()),
            &mut others,
        );
        let irregular: BTreeSet<usize> =
            others.into_iter().filter(|access| access.1 >= Access::Raises).map(|access| access.0).collect();
        let (mut deltas, mut changers) = (Vec::new(), FxHashMap::<usize, Vec<usize>>::default());
        for (at, instance) in program.instances.iter().enumerate() {
            let mut delta = BTreeMap::new();
            instance
                .effect
                .iter()
                .filter_map(increment)
                .for_each(|(cell, amount)| *delta.entry(cell).or_default() += amount);
            delta.retain(|cell, amount| *amount != 0 && !irregular.contains(cell));
            delta.keys().for_each(|&cell| changers.entry(cell).or_default().push(at));
            deltas.push(delta);
        }
        Self {
            program,
            initial,
            deltas,
            changers,
            irregular,
            known: FxHashMap::default(),
            implied: FxHashMap::default(),
            repairs_left: REPAIRS + REPAIRS_PER_CELL * initial.len(),
        }
    }

    /// Looks for a place invariant that bounds the cell. While some step raises the weighted sum, a cell that this
    /// step lowers gets more weight.
    fn prove(&mut self, cell: usize) -> Option<i64> {
        let changers = |cell: usize| self.changers.get(&cell).cloned().unwrap_or_default();
        let (mut weights, mut pending, mut repairs) = (FxHashMap::from_iter([(cell, 1i64)]), changers(cell), 0);
        while let Some(instance) = pending.pop() {
            let delta = &self.deltas[instance];
            let gain = delta.iter().try_fold(0i64, |sum, (cell, amount)| {
                sum.checked_add(weights.get(cell).unwrap_or(&0).checked_mul(*amount)?)
            })?;
            if gain > 0 {
                let (&used, &amount) =
                    delta.iter().filter(|it| *it.1 < 0).min_by_key(|it| self.changers[it.0].len())?;
                let weight = weights.entry(used).or_default();
                (*weight, repairs) = (weight.checked_add((gain - 1) / -amount + 1)?, repairs + 1);
                self.repairs_left = self.repairs_left.checked_sub(1)?;
                (repairs < ONE_SEARCH.max(2 * self.initial.len()) && *weight < 1 << 20)
                    .then(|| pending.extend(changers(used)))?;
            }
        }
        let low = |cell: usize| self.program.layout.fields[cell].low;
        let total = weights.iter().try_fold(0i64, |sum, (&cell, weight)| {
            sum.checked_add(weight.checked_mul(self.initial[cell] - low(cell))?)
        })?;
        for (&other, weight) in &weights {
            let most = total / weight + low(other);
            self.implied.entry(other).and_modify(|known| *known = most.min(*known)).or_insert(most);
        }
        self.implied.get(&cell).copied()
    }

    fn never_fails(&mut self, step: &Step, added: &BTreeMap<usize, i64>) -> bool {
        let Step::Check(Value::Binary(Op::Le, operands), _) = step else { return false };
        let [Value::CellWith(cell, Op::Add, more), Value::Constant(limit)] = **operands else { return false };
        let fits = |most: i64| most + added.get(&cell).unwrap_or(&0) + more <= limit;
        self.implied.get(&cell).copied().is_some_and(fits) || self.most(cell).is_some_and(fits)
    }

    pub fn most(&mut self, cell: usize) -> Option<i64> {
        if !self.known.contains_key(&cell) {
            let most = if self.irregular.contains(&cell) { None } else { self.prove(cell) };
            self.known.insert(cell, most);
        }
        self.known[&cell].or(self.implied.get(&cell).copied())
    }

    pub fn effect_footprint(&mut self, effect: &[Step]) -> Footprint {
        let (mut footprint, mut added) = (Footprint::new(), BTreeMap::new());
        for step in effect {
            add_steps((!self.never_fails(step, &added)).then_some(step), &mut footprint);
            increment(step).into_iter().for_each(|(cell, amount)| *added.entry(cell).or_default() += amount);
        }
        footprint
    }
}
