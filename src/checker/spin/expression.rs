//! Expressions in PROMELA, and the macros that they need.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::checker::names::Names;
use crate::checker::tables::as_function;
use crate::checker::text::{applied, wrap};
use crate::ir::{ActionId, BOOL, DefinitionId, Expr, LocalId, Op, Range, System, TableId, TypeId, VarId};
use crate::passes::ground::Grounder;

/// The names of the locals that may be read.
pub type Scope = FxHashMap<LocalId, String>;

/// `#define head body`.
pub struct Macro {
    pub head: String,
    pub body: String,
}

impl Macro {
    /// Breaks a long body at its spaces.
    pub fn new(head: String, body: &str) -> Self {
        Self { body: wrap(body, head.len() + 9, " \\\n    "), head }
    }
}

/// The narrowest type for a range, and its size in bytes.
pub fn storage(range: Range) -> (&'static str, usize) {
    match range {
        Range { low: 0.., high: ..=255 } => ("byte", 1),
        Range { low: -32768.., high: ..=32767 } => ("short", 2),
        _ => ("int", 4),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Operand,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Function {
    Table(TableId),
    Definition(DefinitionId),
}

/// Only what is printed gets a macro.
pub struct Printer<'a> {
    pub system: &'a System,
    pub grounder: Grounder<'a>,
    pub names: Names,
    pub variables: Vec<String>,
    /// What is added to a variable's values, because a list of initial values cannot have a negative one.
    pub shifts: Vec<i64>,
    pub symbols: IndexMap<(&'a str, i64), (TypeId, String)>,
    pub macros: Vec<Macro>,
    /// The macros that say whether an action is enabled, whose bodies come later.
    pub enabled: IndexMap<ActionId, String>,
    pub reads_ended: bool,
    functions: FxHashMap<Function, String>,
}

impl<'a> Printer<'a> {
    pub fn new(system: &'a System) -> Self {
        let (mut names, initial) = (Names::default(), system.initial_state());
        let shift = |variable| {
            let values = &initial.0[system.cells(variable)];
            if values.iter().all_equal() { 0 } else { -values.iter().copied().fold(0, i64::min) }
        };
        Self {
            system,
            grounder: Grounder::new(system).keeping_calls(),
            variables: system.variables.iter().map(|variable| names.issue("v_", &variable.name)).collect(),
            shifts: system.variable_ids().map(shift).collect(),
            names,
            symbols: IndexMap::new(),
            macros: Vec::new(),
            enabled: IndexMap::new(),
            reads_ended: false,
            functions: FxHashMap::default(),
        }
    }

    /// An expression without quantifiers.
    pub fn text(&mut self, expr: &Expr, scope: &Scope) -> String {
        self.print(expr, scope).0
    }

    /// In parentheses, unless it is one operand.
    pub fn operand(&mut self, expr: &Expr, scope: &Scope) -> String {
        self.bound(expr, Binding::Operand, scope)
    }

    pub fn constant(&mut self, ty: TypeId, value: i64) -> String {
        self.operand(&self.system.constant(ty, value), &Scope::default())
    }

    /// Names for parameters, which are distinct within one macro or inline.
    pub fn parameters(&self, params: &[LocalId]) -> (Vec<String>, Scope) {
        let mut names = Names::default();
        let issued = params.iter().map(|&param| names.issue("x_", &self.system[param].name)).collect_vec();
        (issued.clone(), params.iter().copied().zip(issued).collect())
    }

    /// An element, as it stands on the left of an assignment. PROMELA's arrays have one dimension, from zero.
    pub fn element(&mut self, variable: VarId, indices: &[Expr], scope: &Scope) -> String {
        let (system, name) = (self.system, self.variables[variable.index()].clone());
        let dims = &system[variable].dims;
        if dims.is_empty() {
            return name;
        }
        if system.product_size(dims) == 1 {
            return format!("{name}[0]");
        }
        let mut position = Vec::new();
        for (at, (index, &dim)) in indices.iter().zip(dims).enumerate().filter(|(_, it)| system[*it.1].size() > 1) {
            let (low, stride) = (system[dim].low, system.product_size(&dims[at + 1..]) as i64);
            let (op, amount) = if low < 0 { (Op::Add, -low) } else { (Op::Sub, low) };
            // The variants keep the name of a constant index, which the constructors would fold away.
            let step = |left: Expr, op, right, neutral| match left {
                _ if right == neutral => left,
                Expr::Int(_) => left.with(op, right),
                _ => Expr::Binary(op, [left, Expr::Int(right)].into()),
            };
            position.push(step(step(index.clone(), op, amount, 0), Op::Mul, stride, 1));
        }
        let position = position.into_iter().reduce(|left, right| match (&left, &right) {
            (Expr::Int(a), Expr::Int(b)) => Expr::Int(a + b),
            _ => Expr::Binary(Op::Add, [left, right].into()),
        });
        format!("{name}[{}]", self.text(&position.unwrap_or(Expr::Int(0)), scope))
    }

    fn bound(&mut self, expr: &Expr, least: Binding, scope: &Scope) -> String {
        let (text, binding) = self.print(expr, scope);
        if binding < least { format!("({text})") } else { text }
    }

    fn print(&mut self, expr: &Expr, scope: &Scope) -> (String, Binding) {
        let operand = match expr {
            Expr::Bool(value) => value.to_string(),
            Expr::Int(value) if *value < 0 => return (value.to_string(), Binding::Comparison),
            Expr::Int(value) => value.to_string(),
            Expr::Symbol(ty, value) => match self.system[*ty].symbol(*value) {
                Some(symbol) => self.symbol(*ty, symbol, *value),
                None => return self.print(&Expr::Int(*value), scope),
            },
            Expr::Read(variable, indices) => {
                match (self.element(*variable, indices, scope), self.shifts[variable.index()]) {
                    (element, 0) => element,
                    (element, shift) => return (format!("{element} - {shift}"), Binding::Sum),
                }
            }
            Expr::Local(local) => scope.get(local).cloned().unwrap_or_else(|| "undefined_local".into()),
            Expr::Lookup(table, key) => self.call(Function::Table(*table), key, scope),
            Expr::Call(definition, arguments) => self.call(Function::Definition(*definition), arguments, scope),
            // `!!` is an operator of its own, so a negation is never taken for an operand.
            Expr::Not(inner) => return (format!("!{}", self.operand(inner, scope)), Binding::Comparison),
            Expr::And(items) => {
                return (items.iter().map(|it| self.bound(it, Binding::Comparison, scope)).join(" && "), Binding::And);
            }
            Expr::Or(items) => {
                return (items.iter().map(|it| self.bound(it, Binding::Comparison, scope)).join(" || "), Binding::Or);
            }
            Expr::Binary(op, operands) => {
                let (own, left, right) = match op {
                    Op::Add | Op::Sub => (Binding::Sum, Binding::Sum, Binding::Product),
                    Op::Mul | Op::Div | Op::Rem => (Binding::Product, Binding::Product, Binding::Operand),
                    _ => (Binding::Comparison, Binding::Sum, Binding::Sum),
                };
                let (left, right) = (self.bound(&operands[0], left, scope), self.bound(&operands[1], right, scope));
                return (format!("{left} {} {right}", op.symbol()), own);
            }
            Expr::Ite(parts) => {
                let [condition, then, otherwise] = [0, 1, 2].map(|at| self.text(&parts[at], scope));
                format!("({condition} -> {then} : {otherwise})")
            }
            Expr::Quantified(..) => return self.print(&self.grounder.expr(expr), scope),
            Expr::Enabled(action) => {
                let (names, name) = (&mut self.names, &self.system[*action].name);
                self.enabled.entry(*action).or_insert_with(|| names.issue("enabled_", name)).clone()
            }
            Expr::Ended => {
                self.reads_ended = true;
                "ended".into()
            }
            Expr::Beyond => "halted".into(),
            Expr::Event(_) => "unobserved_event".into(),
        };
        (operand, Binding::Operand)
    }

    fn symbol(&mut self, ty: TypeId, symbol: &'a str, value: i64) -> String {
        let (names, owner) = (&mut self.names, &self.system[ty].name);
        self.symbols.entry((symbol, value)).or_insert_with(|| (ty, names.issue_within("e_", owner, symbol))).1.clone()
    }

    /// Arguments are operands, so that the body of a macro needs no parentheses around its parameters.
    fn call(&mut self, function: Function, arguments: &[Expr], scope: &Scope) -> String {
        if !self.functions.contains_key(&function) {
            let name = self.define(function);
            self.functions.insert(function, name);
        }
        let arguments = arguments.iter().map(|argument| self.operand(argument, scope)).collect_vec();
        applied(&self.functions[&function], &arguments)
    }

    fn define(&mut self, function: Function) -> String {
        let system = self.system;
        let (name, (params, scope), body) = match function {
            Function::Definition(id) => {
                (&system[id].name, self.parameters(&system[id].params), self.grounder.expr(&system[id].body))
            }
            Function::Table(id) => {
                let (params, body) = as_function(system, id, "x_");
                (&system[id].name, (params.iter().map(|it| it.1.clone()).collect(), params.into_iter().collect()), body)
            }
        };
        let (name, body) = (self.names.issue("f_", name), self.operand(&body, &scope));
        self.macros.push(Macro::new(applied(&name, &params), &body));
        name
    }

    /// The type of a variable, and the size of one element in bytes.
    pub fn storage_of(&self, variable: VarId) -> (&'static str, usize) {
        let (ty, shift) = (self.system[variable].ty, self.shifts[variable.index()]);
        if ty == BOOL { ("bool", 1) } else { storage(self.system[ty].range().apply(Op::Add, Range::only(shift))) }
    }
}
