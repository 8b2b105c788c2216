//! Expressions in PROMELA, and the macros that they need.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{Layout, Place};
use crate::checker::names::Names;
use crate::checker::tables::as_function;
use crate::checker::text::{applied, wrap};
use crate::ir::{ActionId, BOOL, ComponentId, DefinitionId, Expr, LocalId, Op, System, TableId, TypeId, VarId};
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
    pub layout: Layout,
    /// The receivers whose messages something counts, which a channel cannot.
    pub inexpressible: FxHashSet<ComponentId>,
    /// The variables that were printed.
    pub used: FxHashSet<VarId>,
    /// The names that stand for the last locals, which the system does not have.
    conditions: Vec<String>,
    /// By their name and value, and by their type if that is part of the identifier.
    pub symbols: IndexMap<(&'a str, i64, Option<TypeId>), (TypeId, String)>,
    pub macros: Vec<Macro>,
    /// The macros that say whether an action is enabled, whose bodies come later.
    pub enabled: IndexMap<ActionId, String>,
    pub reads_ended: bool,
    functions: FxHashMap<Function, String>,
}

impl<'a> Printer<'a> {
    pub fn new(system: &'a System, layout: Layout, names: Names) -> Self {
        Self {
            system,
            grounder: Grounder::new(system).keeping_calls(),
            names,
            layout,
            inexpressible: FxHashSet::default(),
            used: FxHashSet::default(),
            conditions: Vec::new(),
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

    /// A condition of a property, as one operand.
    pub fn condition(&mut self, condition: &Expr) -> String {
        let condition = self.with_lengths(condition);
        self.operand(&self.grounder.expr(&condition), &Scope::default())
    }

    /// An atom that is printed as the name of a macro with this body.
    pub fn named_condition(&mut self, name: &str, body: String) -> Expr {
        let defined = Macro::new(self.names.in_scope("condition", [name]).remove(0), &body);
        let known = self.macros.iter().find(|it| it.head == defined.head).map(|it| it.body == defined.body);
        let head = if known == Some(false) { self.names.issue(name) } else { defined.head };
        self.macros.extend((known != Some(true)).then(|| Macro::new(head.clone(), &body)));
        self.atom(head)
    }

    /// An atom that is printed as this word.
    pub fn atom(&mut self, word: String) -> Expr {
        self.conditions.push(word);
        Expr::Local(LocalId(u32::MAX - self.conditions.len() as u32))
    }

    /// Names for parameters, which are distinct within one macro or inline.
    pub fn parameters(&mut self, params: &[LocalId]) -> (Vec<String>, Scope) {
        // SPIN refuses an argument that is the name of another parameter, and a process passes `self` first.
        let names = params.iter().enumerate().map(|(at, &it)| (at, self.system[it].name.as_str()));
        let issued =
            self.names.in_scope("parameter", names.map(|it| if it.0 > 0 && it.1 == "self" { "other" } else { it.1 }));
        (issued.clone(), params.iter().copied().zip(issued).collect())
    }

    /// An element, as it stands on the left of an assignment.
    pub fn element(&mut self, variable: VarId, indices: &[Expr], scope: &Scope) -> String {
        let (system, dims) = (self.system, &self.system[variable].dims);
        self.used.insert(variable);
        match &self.layout.places[variable.index()] {
            Place::Global(name) => name.clone() + &self.subscript(dims, indices, scope),
            &Place::Field(owner, ref field) => {
                let (record, field, keys) =
                    (self.layout.records[&owner].name.clone(), field.clone(), system[owner].keys.len());
                let instance = self.subscript(&dims[..keys], &indices[..keys], scope);
                format!("{record}{instance}.{field}{}", self.subscript(&dims[keys..], &indices[keys..], scope))
            }
            &Place::Length(owner) => format!("len({})", self.channel(owner, indices, scope)),
            &Place::Messages(owner, _) => {
                self.inexpressible.extend(Some(owner).filter(|_| indices[0].as_constant() != Some(0)));
                "0".into()
            }
        }
    }

    /// `[position]`, or nothing for a single element. PROMELA's arrays have one dimension, from zero.
    pub fn subscript(&mut self, dims: &[TypeId], indices: &[Expr], scope: &Scope) -> String {
        let system = self.system;
        if system.product_size(dims) <= 1 {
            return String::new();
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
        format!("[{}]", self.text(&position.unwrap_or(Expr::Int(0)), scope))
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
            Expr::Read(variable, indices) => self.element(*variable, indices, scope),
            Expr::Local(local) => {
                let atom = || self.conditions.get((u32::MAX - local.0) as usize - 1);
                scope.get(local).or_else(atom).cloned().unwrap_or_else(|| "undefined_local".into())
            }
            Expr::Binary(op, operands) if let Some((poll, is_there)) = self.presence(*op, operands, scope) => {
                return if is_there { (poll, Binding::Operand) } else { (format!("!({poll})"), Binding::Comparison) };
            }
            // A condition counts as 0 or 1.
            Expr::Ite(parts) if parts[1..] == [Expr::Int(1), Expr::Int(0)] => self.operand(&parts[0], scope),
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
                self.enabled.entry(*action).or_insert_with(|| names.issue(&format!("{name} enabled"))).clone()
            }
            Expr::Ended => {
                self.reads_ended = true;
                "run_ended".into()
            }
            Expr::Beyond => "model_halted".into(),
            Expr::Event(_) => "unobserved_event".into(),
        };
        (operand, Binding::Operand)
    }

    fn symbol(&mut self, ty: TypeId, symbol: &'a str, value: i64) -> String {
        let can_be_plain = !self.names.is_issued(symbol) && !symbol.starts_with(|it: char| !it.is_ascii_alphabetic());
        let owner = (!can_be_plain && !self.symbols.contains_key(&(symbol, value, None))).then_some(ty);
        let name = owner.map_or_else(|| symbol.to_owned(), |ty| format!("{} {symbol}", self.system[ty].name));
        self.symbols.entry((symbol, value, owner)).or_insert_with(|| (ty, self.names.issue(&name))).1.clone()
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
                (system[id].name.clone(), self.parameters(&system[id].params), self.grounder.expr(&system[id].body))
            }
            Function::Table(id) => {
                let (params, body) = as_function(system, id, &mut self.names);
                (
                    format!("{}{}", if system[id].ty == BOOL { "is " } else { "" }, system[id].name),
                    (params.iter().map(|it| it.1.clone()).collect(), params.into_iter().collect()),
                    body,
                )
            }
        };
        let (name, body) = (self.names.issue(&name), self.operand(&body, &scope));
        self.macros.push(Macro::new(applied(&name, &params), &body));
        name
    }
}
