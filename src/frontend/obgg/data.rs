//! Single values, arrays and sets. The IR has only single values, so each is a list of cells, last index fastest.
//!
//! A set is an array of Booleans over the values that it may hold.

use itertools::Itertools;

use crate::ir::{BOOL, Expr, Observed, Quantifier, Range, Stmt, System, TypeId, VarId};
use crate::limits;
use crate::property::{Sort, Term, Value};
use crate::source::{Diagnostic, Fallible, Span};

/// The indices of an array, or the values that a set may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    pub sort: Sort,
    pub range: Range,
}

/// A declared type. The last axis of a set, or of an array of sets, has its possible members.
#[derive(Clone)]
pub struct Shape {
    /// The type and the sort of a cell.
    pub ty: TypeId,
    pub sort: Sort,
    pub axes: Vec<Axis>,
    pub is_set: bool,
}

/// A value, with the axes of a [`Shape`].
#[derive(Clone)]
pub struct Data {
    pub sort: Sort,
    pub axes: Vec<Axis>,
    pub is_set: bool,
    pub cells: Vec<Expr>,
}

impl Axis {
    /// That of `{}`, which fits every set.
    pub const EMPTY: Self = Self { sort: Sort::Null, range: Range { low: 1, high: 0 } };
    pub const BOOLEAN: Self = Self { sort: Sort::Bool, range: Range::BOOLEAN };

    pub fn size(self) -> usize {
        usize::try_from(self.range.high.saturating_sub(self.range.low).saturating_add(1)).unwrap_or(0)
    }

    pub fn constant(self, value: i64) -> Expr {
        match self.sort {
            Sort::Bool => Expr::Bool(value != 0),
            Sort::Named(ty) => Expr::Symbol(ty, value),
            Sort::Int | Sort::Null => Expr::Int(value),
        }
    }

    pub fn constants(self) -> impl Iterator<Item = Expr> + Clone {
        (self.range.low..=self.range.high).map(move |value| self.constant(value))
    }

    /// The condition that a value is on the axis.
    pub fn has(self, value: &Expr, system: &System) -> Expr {
        value.is_within(system.range(value), self.range)
    }

    /// The one of `cells` that stands at `index`, or the last.
    fn select(self, index: &Expr, cells: impl DoubleEndedIterator<Item = Expr> + ExactSizeIterator) -> Expr {
        let tests =
            cells.enumerate().map(|(at, cell)| (index.clone().equals(self.constant(self.range.low + at as i64)), cell));
        let either = |(first, then): (Expr, Expr), (second, otherwise)| {
            (first.clone().or(second), Expr::ite(first, then, otherwise))
        };
        tests.tree_reduce(either).map_or(Expr::FALSE, |selected| selected.1)
    }

    pub fn up_to(self, high: i64) -> Self {
        Self { range: Range { high, ..self.range }, ..self }
    }

    pub fn refuse_size(self, at: Span) -> Fallible<Self> {
        if self.size() <= limits::CELLS {
            return Ok(self);
        }
        let problem = Diagnostic::error("too-large", format!("this set could hold more than {} values", limits::CELLS));
        Err(problem.at(at).help("use smaller ranges"))
    }
}

fn size(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |size, axis| size.saturating_mul(axis.size()))
}

/// Every tuple of indices, last index fastest.
pub fn tuples(axes: &[Axis]) -> impl Iterator<Item = Vec<Expr>> + use<> {
    axes.iter().map(|axis| axis.constants()).collect_vec().into_iter().multi_cartesian_product()
}

fn describe(sort: Sort, axes: &[Axis], is_set: bool, system: &System) -> String {
    let name = |sort: Sort| match sort {
        Sort::Named(ty) => format!("`{}`", system[ty].name),
        Sort::Int => "integers".into(),
        Sort::Bool | Sort::Null => "Booleans".into(),
    };
    match axes {
        [] => sort.describe(system),
        [Axis::EMPTY] => "the empty set".into(),
        [members] if is_set => format!("a set of {}", name(members.sort)),
        [first, rest @ ..] => {
            let over = if first.sort == Sort::Int {
                format!("{} elements", first.size())
            } else {
                format!("an element for each of {}", name(first.sort))
            };
            format!("an array with {over}, each {}", describe(sort, rest, is_set, system))
        }
    }
}

impl Shape {
    pub fn single(ty: TypeId, sort: Sort) -> Self {
        Self { ty, sort, axes: Vec::new(), is_set: false }
    }

    pub fn set(members: Axis) -> Self {
        Self { axes: vec![members], is_set: true, ..Self::single(BOOL, Sort::Bool) }
    }

    pub fn size(&self) -> usize {
        size(&self.axes)
    }

    /// The axes that take an index.
    pub fn dimensions(&self) -> &[Axis] {
        &self.axes[..self.axes.len() - usize::from(self.is_set)]
    }

    /// What is left after so many indices.
    pub fn indexed(&self, indices: usize) -> Self {
        Self { axes: self.axes[indices..].to_vec(), ..*self }
    }

    /// The sort of the values that are written in a literal of this shape.
    pub fn hint(&self) -> Option<Sort> {
        Some(self.axes.last().filter(|_| self.is_set).map_or(self.sort, |members| members.sort))
    }

    pub fn with_cells(&self, cells: impl IntoIterator<Item = Expr>) -> Data {
        Data { sort: self.sort, axes: self.axes.clone(), is_set: self.is_set, cells: cells.into_iter().collect() }
    }

    /// `3`, `[1, 2]` or `{a, b}`. An array of arrays is one list.
    pub fn show(&self, cells: &[i64], system: &System) -> String {
        let items = match self.axes.last().filter(|_| self.is_set) {
            None => cells.iter().map(|&value| system.show_value(self.ty, value)).join(", "),
            Some(axis) => {
                let members = |set: &[i64]| {
                    axis.constants()
                        .zip(set)
                        .filter(|member| *member.1 != 0)
                        .map(|member| system.show(&member.0))
                        .join(", ")
                };
                cells.chunks(axis.size()).map(|set| format!("{{{}}}", members(set))).join(", ")
            }
        };
        if self.dimensions().is_empty() { items } else { format!("[{items}]") }
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Self { sort: value.sort, axes: Vec::new(), is_set: false, cells: vec![value.expr] }
    }
}

impl Data {
    pub fn set(members: Axis, mut holds: impl FnMut(Expr) -> Expr) -> Self {
        Shape::set(members).with_cells(members.constants().map(&mut holds))
    }

    pub fn observed(&self) -> Observed {
        match self.axes[..] {
            [] => Observed::Single(self.cells[0].clone(), self.sort.ty()),
            [members] if self.is_set => Observed::Set(members.constants().zip(self.cells.iter().cloned()).collect()),
            [_, ref rest @ ..] => {
                let element = |cells: &[Expr]| Self { axes: rest.to_vec(), cells: cells.to_vec(), ..*self }.observed();
                Observed::List(self.cells.chunks(size(rest).max(1)).map(element).collect())
            }
        }
    }

    pub fn is_single(&self) -> bool {
        self.axes.is_empty()
    }

    pub fn single(mut self, term: &Term) -> Fallible<Value> {
        let text = || term.text();
        let (message, help) = match (self.axes.len() - usize::from(self.is_set), self.is_set) {
            (0, false) => return Ok(Value { expr: self.cells.swap_remove(0), sort: self.sort }),
            (0, true) => (
                "is a set, but one value is needed here",
                format!("write `x in {0}`, `size({0})` or `to all {0}`", text()),
            ),
            (missing, _) => {
                ("has the wrong number of indices", format!("write `{}{}`", text(), "[...]".repeat(missing)))
            }
        };
        Err(Diagnostic::error("type", format!("`{}` {message}", text())).at(term.span).help(help))
    }

    /// The possible members, if it is a set.
    pub fn members(&self, term: &Term, system: &System) -> Fallible<Axis> {
        match self.axes[..] {
            [members] if self.is_set => Ok(members),
            _ => Err(self.mismatch("a set", term, system)),
        }
    }

    fn mismatch(&self, wanted: &str, term: &Term, system: &System) -> Diagnostic {
        let found = describe(self.sort, &self.axes, self.is_set, system);
        Diagnostic::error("type", format!("expected {wanted}, but `{}` is {found}", term.text())).at(term.span)
    }

    /// Whether a set has a value of its sort.
    pub fn contains(&self, value: &Expr, system: &System) -> Expr {
        if self.cells.iter().all(|cell| *cell == Expr::TRUE) && matches!(self.axes[0].sort, Sort::Int | Sort::Named(_))
        {
            return self.axes[0].has(value, system);
        }
        Expr::any(
            self.axes[0]
                .constants()
                .zip(&self.cells)
                .map(|(member, cell)| value.clone().equals(member).and(cell.clone())),
        )
    }

    pub fn count(&self) -> Expr {
        Quantifier::Count.combine(self.cells.iter().cloned())
    }

    /// An element of an array. The index must be on the first axis.
    pub fn element(&self, index: &Expr) -> Self {
        let (axes, stride) = (self.axes[1..].to_vec(), size(&self.axes[1..]));
        let cell = |at: usize| self.axes[0].select(index, self.cells[at..].iter().step_by(stride).cloned());
        Self { cells: (0..stride).map(cell).collect(), axes, ..*self }
    }

    /// The cells as those of `shape`, and the condition that no member of a set is lost by that.
    pub fn fit(self, shape: &Shape, term: &Term, system: &System) -> Fallible<(Vec<Expr>, Expr)> {
        if shape.axes.is_empty() {
            return Ok((vec![self.single(term)?.expect(shape.sort, term, system)?], Expr::TRUE));
        }
        let matches = |(own, other): (&Axis, &Axis)| own.sort == other.sort && own.size() == other.size();
        let is_alike = (self.axes.len(), self.is_set) == (shape.axes.len(), shape.is_set)
            && self.axes.iter().zip(shape.dimensions()).all(matches);
        let fits = |own: Sort, wanted: Sort| own == wanted || own == Sort::Null;
        let mismatch = || self.mismatch(&describe(shape.sort, &shape.axes, shape.is_set, system), term, system);
        match self.axes.last().zip(shape.axes.last()).filter(|_| is_alike) {
            Some(_) if !shape.is_set && fits(self.sort, shape.sort) => {
                let cell = |expr: &Expr| Value { expr: expr.clone(), sort: self.sort }.expect(shape.sort, term, system);
                Ok((self.cells.iter().map(cell).try_collect()?, Expr::TRUE))
            }
            Some((own, wanted)) if shape.is_set && fits(own.sort, wanted.sort) => {
                let (mut cells, mut lost) = (vec![Expr::FALSE; shape.size()], Vec::new());
                for (at, cell) in self.cells.iter().enumerate() {
                    let (set, member) = (at / own.size(), own.range.low + (at % own.size()) as i64);
                    match wanted.range.contains(member) {
                        true => cells[set * wanted.size() + (member - wanted.range.low) as usize] = cell.clone(),
                        false => lost.push(cell.clone()),
                    }
                }
                Ok((cells, !Expr::any(lost)))
            }
            _ => Err(mismatch()),
        }
    }

    /// Values of one kind, with the same axes. There is at least one.
    pub fn alike(items: Vec<(Self, &Term)>, system: &System) -> Fallible<Vec<Self>> {
        let (first, at) = &items[0];
        let sort = items.iter().map(|item| item.0.sort).find(|&sort| sort != Sort::Null).unwrap_or(Sort::Null);
        let mut shape = Shape { ty: BOOL, sort, axes: first.axes.clone(), is_set: first.is_set };
        if let Some(members) = shape.axes.last_mut().filter(|_| first.is_set) {
            let all = items.iter().filter(|item| item.0.is_set).filter_map(|item| item.0.axes.last().copied());
            let hull = |wide: Axis, other: Axis| Axis { range: wide.range.union(other.range), ..wide };
            *members = all.filter(|axis| axis.size() > 0).reduce(hull).unwrap_or(*members).refuse_size(at.span)?;
        }
        items.into_iter().map(|(item, term)| Ok(shape.with_cells(item.fit(&shape, term, system)?.0))).collect()
    }

    /// Cell by cell, for two values that are [`Self::alike`].
    pub fn zip(self, other: Self, mut combine: impl FnMut(Expr, Expr) -> Expr) -> Self {
        let cells = self.cells.into_iter().zip(other.cells).map(|(left, right)| combine(left, right));
        Self { cells: cells.collect(), ..self }
    }
}

/// Gives one value to every cell that an object has in a variable.
pub fn fill(variable: VarId, object: &Expr, value: Expr, origin: Span, system: &mut System) -> Stmt {
    let dimensions = system[variable].dims[1..].to_vec();
    let elements = dimensions.into_iter().map(|ty| system.add_local("element", ty)).collect_vec();
    let indices = [object.clone()].into_iter().chain(elements.iter().copied().map(Expr::Local));
    let assignment = Stmt::assign(origin, variable, indices, value);
    elements.iter().rfold(assignment, |body, &element| Stmt::each(origin, element, vec![body]))
}
