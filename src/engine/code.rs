//! Ground code over cell numbers, and its evaluation on packed states.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::Field;
use crate::ir::{
    ActionId, Defect, Expr, Failure, FlagId, LocalId, Op, Range, Stmt, StmtKind, System, TableId, TypeId, VarId,
};

/// A junction with more parts is not simply evaluated from the left.
const WIDE: usize = 64;

#[derive(Debug)]
pub enum Value {
    Constant(i64),
    Cell(usize),
    /// A cell compared with a constant, or with a constant added: the commonest operation by far.
    CellWith(usize, Op, i64),
    Element(Element),
    Table(Arc<FxHashMap<i64, i64>>, i64, Position),
    Local(usize),
    Not(Box<Value>),
    All(Vec<Value>),
    Any(Vec<Value>),
    Binary(Op, Box<[Value; 2]>),
    Choose(Box<[Value; 3]>),
    Enabled(ActionId),
    Ended,
    Beyond,
}

/// Indices, each with the values that it may have, which give a position in an array.
#[derive(Debug)]
pub struct Position(pub Vec<(Value, Range)>);

/// An element of the array whose cells are `cells`.
#[derive(Debug)]
pub struct Element {
    pub cells: std::ops::Range<usize>,
    pub position: Position,
}

#[derive(Debug)]
pub enum Step {
    Set(usize, Value),
    SetElement(Element, Value),
    Let(usize, Value),
    If(Value, Vec<Step>, Vec<Step>),
    /// With whether its failure is a fault and not a bound.
    Check(Value, bool),
    Abort,
    Flag(FlagId),
}

/// Why an effect did not run to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Abort,
    Stop {
        fault: bool,
    },
    /// The cell needs more bits.
    Overflow(usize),
}

pub struct Compiler<'a> {
    system: &'a System,
    tables: FxHashMap<TableId, Arc<FxHashMap<i64, i64>>>,
    locals: FxHashMap<LocalId, usize>,
    /// How many locals the largest effect has.
    pub most_locals: usize,
    pub is_written: Vec<bool>,
}

impl<'a> Compiler<'a> {
    pub fn new(system: &'a System) -> Self {
        let is_written = vec![false; system.cell_count()];
        Self { system, tables: FxHashMap::default(), locals: FxHashMap::default(), most_locals: 0, is_written }
    }

    pub fn effect(&mut self, ground: &[Stmt]) -> Vec<Step> {
        self.locals.clear();
        self.block(ground)
    }

    fn block(&mut self, block: &[Stmt]) -> Vec<Step> {
        block.iter().filter_map(|statement| self.step(statement)).collect()
    }

    fn step(&mut self, statement: &Stmt) -> Option<Step> {
        Some(match &statement.kind {
            StmtKind::Assign(variable, indices, value) => match self.place(*variable, indices) {
                Ok(cell) => {
                    self.is_written[cell] = true;
                    Step::Set(cell, self.value(value))
                }
                Err(element) => {
                    self.is_written[element.cells.clone()].fill(true);
                    Step::SetElement(element, self.value(value))
                }
            },
            StmtKind::Let(local, value) => Step::Let(self.local(*local), self.value(value)),
            StmtKind::If(condition, then, otherwise) => {
                Step::If(self.value(condition), self.block(then), self.block(otherwise))
            }
            StmtKind::Check(condition, failure) => {
                Step::Check(self.value(condition), matches!(failure, Failure::Fault(..)))
            }
            StmtKind::Abort => Step::Abort,
            StmtKind::Flag(flag) => Step::Flag(*flag),
            // Grounding leaves neither.
            StmtKind::For(..) | StmtKind::Note(..) => return None,
        })
    }

    fn local(&mut self, local: LocalId) -> usize {
        let next = self.locals.len();
        self.most_locals = self.most_locals.max(next + 1);
        *self.locals.entry(local).or_insert(next)
    }

    /// The cell, if it is known now.
    fn place(&mut self, variable: VarId, indices: &[Expr]) -> Result<usize, Element> {
        let system = self.system;
        let cell = Expr::constants(indices).and_then(|indices| system.cell(variable, &indices));
        cell.ok_or_else(|| Element {
            cells: system.cells(variable),
            position: self.position(&system[variable].dims, indices),
        })
    }

    fn position(&mut self, dims: &[TypeId], indices: &[Expr]) -> Position {
        Position(indices.iter().zip(dims).map(|(index, &dim)| (self.value(index), self.system[dim].range())).collect())
    }

    pub fn value(&mut self, ground: &Expr) -> Value {
        let system = self.system;
        match ground {
            Expr::Bool(value) => Value::Constant((*value).into()),
            Expr::Int(value) | Expr::Symbol(_, value) => Value::Constant(*value),
            Expr::Read(variable, indices) => self.place(*variable, indices).map_or_else(Value::Element, Value::Cell),
            Expr::Lookup(id, key) => {
                let table = &system[*id];
                let entries = table
                    .entries
                    .iter()
                    .filter_map(|(key, &value)| Some((system.position(&table.dims, key)? as i64, value)));
                let entries = Arc::clone(self.tables.entry(*id).or_insert_with(|| Arc::new(entries.collect())));
                Value::Table(entries, table.default, self.position(&table.dims, key))
            }
            Expr::Local(local) => Value::Local(self.local(*local)),
            Expr::Not(inner) => match self.value(inner) {
                Value::Cell(cell) => Value::CellWith(cell, Op::Eq, 0),
                inner => Value::Not(Box::new(inner)),
            },
            Expr::And(items) => Value::All(items.iter().map(|item| self.value(item)).collect()),
            Expr::Or(items) => Value::Any(items.iter().map(|item| self.value(item)).collect()),
            Expr::Binary(op, operands) => match operands.each_ref().map(|operand| self.value(operand)) {
                [Value::Cell(cell), Value::Constant(constant)] => Value::CellWith(cell, *op, constant),
                operands => Value::Binary(*op, Box::new(operands)),
            },
            Expr::Ite(parts) => Value::Choose(Box::new(parts.each_ref().map(|part| self.value(part)))),
            Expr::Enabled(action) => Value::Enabled(*action),
            Expr::Ended => Value::Ended,
            Expr::Beyond => Value::Beyond,
            // `observe` and grounding leave none of these; a division by zero reports that as our defect.
            Expr::Event(_) | Expr::Call(..) | Expr::Quantified(..) => {
                Value::Binary(Op::Div, Box::new([Value::Constant(0), Value::Constant(0)]))
            }
        }
    }
}

/// What evaluation needs beside the state.
#[derive(Default)]
pub struct Evaluator<'a> {
    pub fields: &'a [Field],
    pub locals: Vec<i64>,
    /// For properties: the actions that are enabled in the state.
    pub enabled: Vec<ActionId>,
    pub ended: bool,
    pub beyond: bool,
    pub raised: Vec<FlagId>,
    /// Set if the code did what its checks should have prevented.
    pub broken: std::cell::Cell<bool>,
    /// Which part decided the last wide junction.
    pub decisive: std::cell::Cell<usize>,
}

impl Evaluator<'_> {
    /// Takes the action of each step that is enabled, with whether that is an ordinary one.
    pub fn set_steps(&mut self, steps: impl Iterator<Item = (ActionId, bool)>) {
        self.enabled.clear();
        self.enabled.extend(steps.filter(|step| step.1).map(|step| step.0));
        self.ended = self.enabled.is_empty();
    }

    pub fn check_properties(&self) -> Result<(), Defect> {
        if self.broken.get() {
            Err(Defect("a property divided by zero or missed an array without a check".into()))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn holds(&self, value: &Value, words: &[u64]) -> bool {
        self.evaluate(value, words) != 0
    }

    #[inline]
    pub fn evaluate(&self, value: &Value, words: &[u64]) -> i64 {
        match value {
            Value::Constant(value) => *value,
            Value::CellWith(cell, op, constant) => self.apply(*op, self.fields[*cell].get(words), *constant),
            _ => self.evaluate_compound(value, words),
        }
    }

    #[inline]
    fn apply(&self, op: Op, left: i64, right: i64) -> i64 {
        op.apply(left, right).unwrap_or_else(|| self.defect())
    }

    #[cold]
    fn defect(&self) -> i64 {
        self.broken.set(true);
        0
    }

    fn evaluate_compound(&self, value: &Value, words: &[u64]) -> i64 {
        match value {
            Value::Constant(_) | Value::CellWith(..) => self.evaluate(value, words),
            Value::Cell(cell) => self.fields[*cell].get(words),
            Value::Element(element) => self.cell(element, words).map_or(0, |cell| self.fields[cell].get(words)),
            Value::Table(entries, default, position) => {
                *self.position(position, words).and_then(|at| entries.get(&at)).unwrap_or(default)
            }
            Value::Local(local) => self.locals[*local],
            Value::Not(inner) => (!self.holds(inner, words)).into(),
            Value::All(items) if items.len() > WIDE => (!self.has_part(false, items, words)).into(),
            Value::Any(items) if items.len() > WIDE => self.has_part(true, items, words).into(),
            Value::All(items) => items.iter().all(|item| self.holds(item, words)).into(),
            Value::Any(items) => items.iter().any(|item| self.holds(item, words)).into(),
            Value::Binary(op, operands) => {
                self.apply(*op, self.evaluate(&operands[0], words), self.evaluate(&operands[1], words))
            }
            Value::Choose(parts) => self.evaluate(&parts[if self.holds(&parts[0], words) { 1 } else { 2 }], words),
            Value::Enabled(action) => self.enabled.contains(action).into(),
            Value::Ended => self.ended.into(),
            Value::Beyond => self.beyond.into(),
        }
    }

    /// States that are looked at in turn differ little, so a part near the one that decided last mostly does so now.
    /// Only the test of a cell can be taken out of its order, since any other may rely on those before it.
    fn has_part(&self, wanted: bool, items: &[Value], words: &[u64]) -> bool {
        let decides = |&at: &usize| self.holds(&items[at], words) == wanted;
        let near = self.decisive.get().saturating_sub(WIDE / 8)..items.len().min(self.decisive.get() + WIDE / 8);
        let is_test = |&at: &usize| matches!(items[at], Value::CellWith(_, op, _) if op.is_comparison());
        near.filter(is_test).chain(0..items.len()).find(decides).map(|at| self.decisive.set(at)).is_some()
    }

    fn position(&self, position: &Position, words: &[u64]) -> Option<i64> {
        position.0.iter().try_fold(0, |at, (index, range)| {
            let index = self.evaluate(index, words);
            self.broken.set(self.broken.get() || !range.contains(index));
            range.contains(index).then(|| at * (range.high - range.low + 1) + index - range.low)
        })
    }

    fn cell(&self, element: &Element, words: &[u64]) -> Option<usize> {
        Some(element.cells.start + self.position(&element.position, words)? as usize)
    }

    pub fn run(&mut self, steps: &[Step], words: &mut [u64]) -> Result<(), Exit> {
        for step in steps {
            match step {
                Step::Set(cell, value) => self.assign(*cell, value, words)?,
                Step::SetElement(element, value) => {
                    self.cell(element, words).map_or(Ok(()), |cell| self.assign(cell, value, words))?
                }
                Step::Let(local, value) => self.locals[*local] = self.evaluate(value, words),
                Step::If(condition, then, otherwise) => {
                    self.run(if self.holds(condition, words) { then } else { otherwise }, words)?
                }
                Step::Check(condition, _) if self.holds(condition, words) => {}
                Step::Check(_, fault) => return Err(Exit::Stop { fault: *fault }),
                Step::Abort => return Err(Exit::Abort),
                Step::Flag(flag) => self.raised.push(*flag),
            }
        }
        Ok(())
    }

    #[inline]
    fn assign(&self, cell: usize, value: &Value, words: &mut [u64]) -> Result<(), Exit> {
        let value = self.evaluate(value, words);
        if self.fields[cell].set(words, value) { Ok(()) } else { Err(Exit::Overflow(cell)) }
    }
}
