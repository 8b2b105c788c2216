//! The parts of a system, and how they are added.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    ActionId, BoundId, Component, ComponentId, DefinitionId, EventId, Expr, Fairness, FlagId, Goal, LocalId, NoteId,
    Observation, Property, Range, Stmt, TableId, TypeId, VarId,
};
use crate::source::Span;

pub const BOOL: TypeId = TypeId(0);

/// The values `low..=high`. Arrays over a type are indexed by its values, not from zero.
#[derive(Clone, Debug)]
pub struct Type {
    pub name: String,
    pub low: i64,
    pub high: i64,
    /// For an enumeration, the name of each value from `low` on. They still count as integers in expressions.
    pub symbols: Vec<String>,
    /// The type, often this one, whose values may be permuted throughout the model without changing its
    /// behaviour. Values outside that type, such as a null, stay fixed.
    pub symmetric: Option<TypeId>,
}

impl Type {
    pub fn values(&self) -> RangeInclusive<i64> {
        self.low..=self.high
    }

    pub fn size(&self) -> usize {
        usize::try_from(self.high.saturating_sub(self.low).saturating_add(1)).unwrap_or(0)
    }

    pub fn range(&self) -> Range {
        Range { low: self.low, high: self.high }
    }

    pub fn symbol(&self, value: i64) -> Option<&str> {
        self.symbols.get(usize::try_from(value - self.low).ok()?).map(String::as_str)
    }
}

/// A scalar or a fixed array. Its elements are the cells of the state, last index fastest.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub dims: Vec<TypeId>,
    pub ty: TypeId,
    /// One value for each cell. Missing ones are the lowest of the type.
    pub initial: Vec<i64>,
    pub owner: Option<ComponentId>,
    pub origin: Span,
    pub kind: VariableKind,
    /// The index of its first cell in a [`State`](super::State).
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// A value outside the type is a range fault.
    Plain,
    /// Counts from zero and is usually far below the top of its type, so engines may start it narrow. The front
    /// end never takes it below zero. Passing the top reaches the given bound. If none is given, the front end's own
    /// checks keep it below the top.
    Counter(Option<BoundId>),
}

impl Variable {
    pub fn new(name: impl Into<String>, dims: Vec<TypeId>, ty: TypeId, origin: Span) -> Self {
        let name = name.into();
        Self { name, dims, ty, initial: Vec::new(), owner: None, origin, kind: VariableKind::Plain, offset: 0 }
    }

    pub fn initially(self, initial: Vec<i64>) -> Self {
        Self { initial, ..self }
    }

    pub fn owned_by(self, owner: ComponentId) -> Self {
        Self { owner: Some(owner), ..self }
    }

    pub fn counting(self, bound: Option<BoundId>) -> Self {
        Self { kind: VariableKind::Counter(bound), ..self }
    }

    pub fn is_counter(&self) -> bool {
        self.kind != VariableKind::Plain
    }
}

/// The variable and the tables that encode a multiset. The module `multiset` builds and reads them.
#[derive(Clone, Debug)]
pub struct Multiset {
    pub counts: VarId,
    pub slots: TypeId,
    pub slot_of: TableId,
    /// For each field, its value in each slot.
    pub fields: Vec<TableId>,
    /// The keys that are there at the start, once for each copy.
    pub initial: Vec<Vec<i64>>,
}

/// A constant function, given by the entries that differ from its default.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    pub dims: Vec<TypeId>,
    pub ty: TypeId,
    pub entries: BTreeMap<Vec<i64>, i64>,
    pub default: i64,
}

impl Table {
    pub fn get(&self, key: &[i64]) -> i64 {
        self.entries.get(key).copied().unwrap_or(self.default)
    }
}

/// A parameter, a loop or quantifier variable, or a temporary. It lives for one step and is no part of the state.
#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    pub ty: TypeId,
}

/// A named expression over the state and its parameters. It may use only definitions made before it.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub params: Vec<LocalId>,
    pub body: Expr,
    pub range: Range,
    pub boolean: bool,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub name: String,
    pub origin: Span,
    pub params: Vec<LocalId>,
    pub guard: Expr,
    pub effect: Vec<Stmt>,
    pub role: Role,
    pub owner: Option<ComponentId>,
    /// The arguments with which it may ever be enabled, sorted. Filled in by `finish`.
    pub instances: Vec<Vec<i64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// May happen, but does not keep a run from ending: a crash, a lost message.
    Optional,
    /// The step of a run that has ended. Only a pass adds it.
    Idle,
}

impl Action {
    pub fn new(name: impl Into<String>, origin: Span, params: Vec<LocalId>, guard: Expr, effect: Vec<Stmt>) -> Self {
        let name = name.into();
        Self { name, origin, params, guard, effect, role: Role::Ordinary, owner: None, instances: Vec::new() }
    }

    pub fn owned_by(self, owner: ComponentId) -> Self {
        Self { owner: Some(owner), ..self }
    }

    pub fn optional(self) -> Self {
        Self { role: Role::Optional, ..self }
    }
}

/// Holds in the state that a step has just produced, if any trigger matches that step.
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub triggers: Vec<Trigger>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// The step was this action, and the condition holds of its parameters and the state after it.
    Action(ActionId, Expr),
    /// The step passed this note with these values; `None` matches any.
    Note(NoteId, Vec<Option<i64>>),
}

/// A size that the model assumes and the design does not have. The search stops at a step that exceeds it.
#[derive(Clone, Debug)]
pub struct Bound {
    /// What the model allows: "at most 16 messages wait at one object".
    pub assumption: String,
    /// What happened: "more than 16 messages wait at one Echo".
    pub reached: String,
    /// How to widen it: "raise it with `--set BUFFER=32`".
    pub remedy: String,
}

#[derive(Clone, Debug)]
pub struct System {
    pub name: String,
    /// Stands for the model as a whole, and for what passes add to it.
    pub origin: Span,
    pub types: Vec<Type>,
    pub components: Vec<Component>,
    pub variables: Vec<Variable>,
    pub tables: Vec<Table>,
    pub locals: Vec<Local>,
    pub definitions: Vec<Definition>,
    pub actions: Vec<Action>,
    pub events: Vec<Event>,
    pub bounds: Vec<Bound>,
    pub flags: Vec<String>,
    pub notes: Vec<String>,
    /// A step that passes one of these notes rests on an abstraction, so it may be impossible in the design.
    pub assumed_notes: Vec<NoteId>,
    pub multisets: Vec<Multiset>,
    /// A run that ends is `final` if this holds there, and a `deadlock` otherwise.
    pub ends_properly: Expr,
    pub fairness: Vec<Fairness>,
    pub properties: Vec<Property>,
    pub observations: Vec<Observation>,
    integer_types: FxHashMap<(i64, i64), TypeId>,
}

fn push<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    items.len() as u32 - 1
}

impl System {
    pub fn new(name: impl Into<String>, origin: Span) -> Self {
        Self {
            name: name.into(),
            origin,
            types: vec![Type { name: "bool".into(), low: 0, high: 1, symbols: Vec::new(), symmetric: None }],
            components: Vec::new(),
            variables: Vec::new(),
            tables: Vec::new(),
            locals: Vec::new(),
            definitions: Vec::new(),
            actions: Vec::new(),
            events: Vec::new(),
            bounds: Vec::new(),
            flags: Vec::new(),
            notes: Vec::new(),
            assumed_notes: Vec::new(),
            multisets: Vec::new(),
            ends_properly: Expr::TRUE,
            fairness: Vec::new(),
            properties: Vec::new(),
            observations: Vec::new(),
            integer_types: FxHashMap::default(),
        }
    }

    /// A type of its own, which can be marked symmetric or resized.
    pub fn add_type(&mut self, name: impl Into<String>, low: i64, high: i64) -> TypeId {
        TypeId(push(&mut self.types, Type { name: name.into(), low, high, symbols: Vec::new(), symmetric: None }))
    }

    /// The one anonymous type `low..high`.
    pub fn integers(&mut self, low: i64, high: i64) -> TypeId {
        if let Some(&known) = self.integer_types.get(&(low, high)) {
            return known;
        }
        let ty = self.add_type(format!("{low}..{high}"), low, high);
        self.integer_types.insert((low, high), ty);
        ty
    }

    pub fn add_enum(&mut self, name: impl Into<String>, low: i64, symbols: Vec<String>) -> TypeId {
        let ty = self.add_type(name, low, low + symbols.len() as i64 - 1);
        self[ty].symbols = symbols;
        ty
    }

    pub fn add_variable(&mut self, mut variable: Variable) -> VarId {
        variable.offset = self.cell_count();
        VarId(push(&mut self.variables, variable))
    }

    pub fn add_table(&mut self, name: impl Into<String>, dims: Vec<TypeId>, ty: TypeId, default: i64) -> TableId {
        TableId(push(&mut self.tables, Table { name: name.into(), dims, ty, entries: BTreeMap::new(), default }))
    }

    pub fn add_local(&mut self, name: impl Into<String>, ty: TypeId) -> LocalId {
        LocalId(push(&mut self.locals, Local { name: name.into(), ty }))
    }

    /// A local that is wide enough for `value`.
    pub fn local_for(&mut self, name: impl Into<String>, value: &Expr) -> LocalId {
        let Range { low, high } = self.range(value);
        let ty = if self.is_boolean(value) { BOOL } else { self.integers(low, high) };
        self.add_local(name, ty)
    }

    pub fn define(&mut self, name: impl Into<String>, params: Vec<LocalId>, body: Expr) -> DefinitionId {
        let (range, boolean) = (self.range(&body), self.is_boolean(&body));
        DefinitionId(push(&mut self.definitions, Definition { name: name.into(), params, body, range, boolean }))
    }

    pub fn add_action(&mut self, action: Action) -> ActionId {
        ActionId(push(&mut self.actions, action))
    }

    /// The atom for an event. Equal events are one, since each costs a checker a bit of state.
    pub fn event(&mut self, name: impl Into<String>, triggers: Vec<Trigger>) -> Expr {
        let known = self.events.iter().position(|event| event.triggers == triggers).map(|index| index as u32);
        Expr::Event(EventId(known.unwrap_or_else(|| push(&mut self.events, Event { name: name.into(), triggers }))))
    }

    pub fn add_bound(&mut self, bound: Bound) -> BoundId {
        BoundId(push(&mut self.bounds, bound))
    }

    pub fn add_flag(&mut self, name: impl Into<String>) -> FlagId {
        FlagId(push(&mut self.flags, name.into()))
    }

    pub fn add_note(&mut self, name: impl Into<String>) -> NoteId {
        NoteId(push(&mut self.notes, name.into()))
    }

    pub fn variable_ids(&self) -> impl Iterator<Item = VarId> + use<> {
        (0..self.variables.len() as u32).map(VarId)
    }

    pub fn action_ids(&self) -> impl Iterator<Item = ActionId> + use<> {
        (0..self.actions.len() as u32).map(ActionId)
    }

    /// The atom `final`.
    pub fn is_final(&self) -> Expr {
        Expr::Ended.and(self.ends_properly.clone())
    }

    /// The atom `deadlock`.
    pub fn is_deadlock(&self) -> Expr {
        Expr::Ended.and(!self.ends_properly.clone())
    }

    pub fn constant(&self, ty: TypeId, value: i64) -> Expr {
        match ty {
            BOOL => Expr::Bool(value != 0),
            _ if self[ty].symbol(value).is_some() => Expr::Symbol(ty, value),
            _ => Expr::Int(value),
        }
    }

    pub fn show_value(&self, ty: TypeId, value: i64) -> String {
        match ty {
            BOOL => (value != 0).to_string(),
            _ => self[ty].symbol(value).map_or_else(|| value.to_string(), str::to_owned),
        }
    }

    /// How many index tuples these types have.
    pub fn product_size(&self, dims: &[TypeId]) -> usize {
        dims.iter().fold(1, |size, &dim| size.saturating_mul(self[dim].size()))
    }

    /// Every index tuple, last index fastest.
    pub fn product(&self, dims: &[TypeId]) -> impl Iterator<Item = Vec<i64>> + use<> {
        dims.iter().map(|&dim| self[dim].values()).collect_vec().into_iter().multi_cartesian_product()
    }

    /// The position of an index tuple in [`Self::product`], if it is in range.
    pub fn position(&self, dims: &[TypeId], indices: &[i64]) -> Option<usize> {
        dims.iter().zip(indices).try_fold(0, |position, (&dim, &index)| {
            let dim = &self[dim];
            dim.values().contains(&index).then(|| position * dim.size() + (index - dim.low) as usize)
        })
    }

    pub fn cell_count(&self) -> usize {
        self.variables.last().map_or(0, |last| last.offset.saturating_add(self.product_size(&last.dims)))
    }

    pub fn cells(&self, variable: VarId) -> std::ops::Range<usize> {
        let variable = &self[variable];
        variable.offset..variable.offset + self.product_size(&variable.dims)
    }

    pub fn cell(&self, variable: VarId, indices: &[i64]) -> Option<usize> {
        Some(self[variable].offset + self.position(&self[variable].dims, indices)?)
    }

    /// The variable that a cell belongs to, and its indices there.
    pub fn cell_owner(&self, cell: usize) -> (VarId, Vec<i64>) {
        let variable = VarId(self.variables.partition_point(|variable| variable.offset <= cell) as u32 - 1);
        let mut rest = cell - self[variable].offset;
        let mut indices = vec![0; self[variable].dims.len()];
        for (index, &dim) in indices.iter_mut().zip(&self[variable].dims).rev() {
            *index = self[dim].low + (rest % self[dim].size()) as i64;
            rest /= self[dim].size();
        }
        (variable, indices)
    }

    /// Computes the offsets again, after a type that indexes a variable was resized.
    pub fn place_variables(&mut self) {
        let mut offset = 0usize;
        for variable in self.variable_ids() {
            self[variable].offset = offset;
            offset = offset.saturating_add(self.product_size(&self[variable].dims));
        }
    }

    pub fn param_types(&self, params: &[LocalId]) -> Vec<TypeId> {
        params.iter().map(|&param| self[param].ty).collect()
    }
}

/// The standard properties that every formalism may have.
impl Property {
    /// Call it once `ends_properly` is set.
    pub fn no_deadlock(system: &System) -> Self {
        Self::new("no_deadlock", "no run gets stuck", system.origin, Goal::Invariant(!system.is_deadlock()))
    }

    pub fn no_step_fault(system: &System) -> Self {
        let text = "no step breaks an assertion, leaves a range or divides by zero";
        Self::new("no_step_fault", text, system.origin, Goal::NoFault)
    }
}
