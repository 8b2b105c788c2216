//! Expressions in MARIA's language, where two integer types never compare and a constant must fit its context.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::places::{Holding, Places};
use super::term::Term;
use crate::checker::names::Names;
use crate::checker::tables::as_function;
use crate::checker::text::{applied, wrap};
use crate::ir::{
    ActionId, BOOL, ComponentId, DefinitionId, Expr, LocalId, Multiset, Op, System, TableId, TypeId, VarId,
};
use crate::passes::fold::{Write, elements, next_value, next_values};
use crate::passes::ground::Grounder;

/// A definition, its constant arguments, and the components whose tokens it is given.
type Specialisation = (DefinitionId, Vec<Option<i64>>, Vec<ComponentId>);

/// The name and the type of each local. No type stands for MARIA's own `int`.
pub type Scope = FxHashMap<LocalId, (String, Option<TypeId>)>;

/// What a term reads: a variable's token, a column of the row with a key, or the number of the tokens with a key.
pub type Read = (VarId, Vec<Expr>);

/// A function that is declared, with the places that it reads: MARIA's functions see only their arguments.
#[derive(Clone)]
struct Function {
    name: String,
    reads: IndexSet<Read>,
    ty: Option<TypeId>,
    constant: Option<i64>,
}

impl Function {
    fn applied(&self, arguments: &[String]) -> Term {
        match self.constant {
            Some(value) if self.ty == Some(BOOL) => Term::truth(value != 0),
            Some(value) => Term::number(value),
            None => Term::tight(applied(&self.name, arguments), self.ty),
        }
    }
}

pub struct Printer<'a> {
    pub system: &'a System,
    pub grounder: Grounder<'a>,
    pub names: Names,
    pub places: Places,
    pub variables: FxHashMap<Read, String>,
    /// The tables of which the transition at hand takes only the row with this key.
    pub single_rows: Vec<(ComponentId, Vec<Expr>)>,
    /// For an action that takes one token with all its arguments, that place and the rest of its guard.
    pub takers: FxHashMap<ActionId, (VarId, Expr)>,
    /// Whether a proposition is being written, which looks at places and has no arcs.
    pub is_in_proposition: bool,
    /// Types, constants and functions, each after those that it uses.
    pub types: Vec<String>,
    pub functions: Vec<String>,
    /// What was read since this was last emptied.
    pub reads: IndexSet<Read>,
    pub reads_halted: bool,
    type_names: FxHashMap<(Vec<TypeId>, TypeId), String>,
    symbols: FxHashMap<(TypeId, i64), String>,
    tables: FxHashMap<TableId, Function>,
    /// By the constant arguments, which MARIA would otherwise fold even in code that is never reached.
    definitions: FxHashMap<Specialisation, Function>,
    action_params: FxHashSet<LocalId>,
}

impl<'a> Printer<'a> {
    pub fn new(system: &'a System, names: Names, places: Places) -> Self {
        Self {
            system,
            grounder: Grounder::new(system).keeping_calls(),
            names,
            places,
            variables: FxHashMap::default(),
            single_rows: Vec::new(),
            takers: FxHashMap::default(),
            is_in_proposition: false,
            types: Vec::new(),
            functions: Vec::new(),
            reads: IndexSet::new(),
            reads_halted: false,
            type_names: FxHashMap::default(),
            symbols: FxHashMap::default(),
            tables: FxHashMap::default(),
            definitions: FxHashMap::default(),
            action_params: system.actions.iter().flat_map(|action| action.params.clone()).collect(),
        }
    }

    /// The name of a scalar type or of an array of it, which is declared when it is first asked for.
    pub fn type_name(&mut self, dims: &[TypeId], ty: TypeId) -> String {
        if dims.is_empty() && ty == BOOL {
            return "bool".into();
        }
        if let Some(known) = self.type_names.get(&(dims.to_vec(), ty)) {
            return known.clone();
        }
        let scalar = &self.system[ty];
        let (name, definition) = match dims.split_first() {
            None => {
                let (low, high) = (scalar.low, scalar.high);
                let is_anonymous = scalar.name == format!("{low}..{high}");
                let name = if is_anonymous {
                    format!("int{low} {high}").replace('-', "m")
                } else {
                    format!("{} type", scalar.name)
                };
                (name, format!("int ({low}..{high})"))
            }
            Some((&dim, rest)) => {
                let (item, index) = (self.type_name(rest, ty), self.type_name(&[], dim));
                let plain = |name: &str| name.strip_suffix("_type").unwrap_or(name).to_owned();
                (format!("{}_by_{}", plain(&item), plain(&index)), format!("{item}[{index}]"))
            }
        };
        let name = self.names.issue(&name);
        self.types.push(format!("typedef {definition} {name};"));
        self.type_names.insert((dims.to_vec(), ty), name.clone());
        name
    }

    pub fn place_type(&mut self, variable: VarId) -> String {
        self.type_name(&self.system[variable].dims, self.system[variable].ty)
    }

    fn declared_as(&mut self, ty: Option<TypeId>) -> String {
        ty.map_or_else(|| "int".into(), |ty| self.type_name(&[], ty))
    }

    pub fn condition(&mut self, expr: &Expr, scope: &Scope) -> String {
        self.term(&self.grounder.expr(expr), scope).text
    }

    pub fn constant(&mut self, ty: TypeId, value: i64) -> String {
        self.fitted(&self.system.constant(ty, value), Some(ty), &Scope::default())
    }

    /// The token of a place after these writes to it.
    pub fn updated(&mut self, variable: VarId, writes: &[&Write], scope: &Scope) -> String {
        let (system, place) = (self.system, self.read((variable, Vec::new())));
        if writes.iter().all(|write| write.when == Expr::TRUE)
            && (writes.len() == 1 || system[variable].dims.len() == 1)
        {
            let write = |token: String, write: &&Write| {
                let indices = write.indices.iter().map(|index| self.grounder.expr(index)).collect_vec();
                self.with_elements(token, variable, &[(indices, self.grounder.expr(&write.value))], 0, scope)
            };
            return writes.iter().fold(place, write);
        }
        let is_safe = |(index, &dim): (&Expr, &TypeId)| {
            index.children().is_empty() && system.range(index).within(system[dim].range())
        };
        if let Ok(key) = writes.iter().map(|write| &write.indices).all_equal_value()
            && key.iter().zip(&system[variable].dims).all(is_safe)
            && let Some(value) = next_value(writes.iter().copied(), key)
        {
            return self.with_elements(place, variable, &[(key.clone(), self.grounder.expr(&value))], 0, scope);
        }
        // A chain of conditional writes would repeat the whole array at every link.
        let element = |(cell, value): (usize, Expr)| {
            let key = system.cell_owner(cell).1.into_iter().zip(&system[variable].dims);
            (key.map(|(index, &dim)| system.constant(dim, index)).collect_vec(), self.grounder.expr(&value))
        };
        let elements = next_values(system, writes.iter().copied()).into_iter().map(element).collect_vec();
        self.with_elements(place, variable, &elements, 0, scope)
    }

    fn with_elements(
        &mut self,
        array: String,
        variable: VarId,
        elements: &[(Vec<Expr>, Expr)],
        depth: usize,
        scope: &Scope,
    ) -> String {
        let declared = &self.system[variable];
        let Some(&dim) = declared.dims.get(depth) else {
            return elements.last().map_or(array, |(_, value)| self.fitted(value, Some(declared.ty), scope));
        };
        let mut text = array.clone();
        for row in elements.chunk_by(|left, right| left.0[depth] == right.0[depth]) {
            let index = self.fitted(&row[0].0[depth], Some(dim), scope);
            let value = self.with_elements(format!("{array}[{index}]"), variable, row, depth + 1, scope);
            text += &format!(".{{ [{index}] {value} }}");
        }
        text
    }

    pub fn fitted(&mut self, expr: &Expr, ty: Option<TypeId>, scope: &Scope) -> String {
        let term = self.term(expr, scope);
        self.cast(term, ty)
    }

    /// A constant outside the type stands only in code that is never reached.
    fn cast(&mut self, term: Term, ty: Option<TypeId>) -> String {
        match (ty, term.constant) {
            (None, _) => term.signed(),
            _ if term.ty == ty => term.operand(),
            (Some(ty), Some(value)) => value.clamp(self.system[ty].low, self.system[ty].high).to_string(),
            (Some(ty), None) => format!("is {} {}", self.type_name(&[], ty), term.operand()),
        }
    }

    pub fn term(&mut self, expr: &Expr, scope: &Scope) -> Term {
        let system = self.system;
        match expr {
            Expr::Bool(holds) => Term::truth(*holds),
            Expr::Int(value) => Term::number(*value),
            Expr::Symbol(ty, value) => {
                Term { constant: Some(*value), ..Term::tight(self.symbol(*ty, *value), Some(*ty)) }
            }
            Expr::Local(local) => {
                scope.get(local).map_or_else(unprintable, |(name, ty)| Term::tight(name.clone(), *ty))
            }
            Expr::Read(variable, indices) => self.element(*variable, indices, scope),
            Expr::Lookup(table, key) => {
                let key = key.iter().zip(&system[*table].dims);
                let key = key.map(|(part, &dim)| self.fitted(part, only_bool(dim), scope)).collect_vec();
                self.table(*table).applied(&key)
            }
            Expr::Call(definition, arguments) => self.call(*definition, arguments, scope),
            Expr::Not(inner) => match self.term(inner, scope) {
                Term { constant: Some(value), .. } => Term::truth(value == 0),
                inner => Term::tight(format!("!{}", inner.operand()), Some(BOOL)),
            },
            Expr::And(items) => self.junction(items, false, scope),
            Expr::Or(items) => self.junction(items, true, scope),
            Expr::Binary(op, operands) if op.is_comparison() => self.comparison(*op, operands, scope),
            Expr::Binary(op, operands) => {
                let terms = operands.each_ref().map(|operand| self.term(operand, scope));
                Term::arithmetic(*op, terms, operands.each_ref().map(|operand| system.range(operand)))
            }
            Expr::Ite(parts) => {
                let [test, then, otherwise] = parts.each_ref().map(|part| self.term(part, scope));
                if test.constant.is_some() || then.text == otherwise.text {
                    return if test.constant == Some(0) { otherwise } else { then };
                }
                let ty = then.ty.filter(|_| then.ty == otherwise.ty);
                let [then, otherwise] =
                    [then, otherwise].map(|it| if ty.is_some() { it.operand() } else { it.signed() });
                Term::loose(format!("{} ? {then} : {otherwise}", test.operand()), ty)
            }
            Expr::Beyond => {
                self.reads_halted = true;
                Term::tight("halted".into(), Some(BOOL))
            }
            Expr::Enabled(action) if self.takers.contains_key(action) => {
                Term::loose(self.can_take(*action), Some(BOOL))
            }
            _ if let Some(set) = Multiset::emptied_in(expr) => {
                Term::loose(format!("cardinality (place {}) == 0", self.place(set)), Some(BOOL))
            }
            Expr::Quantified(..) | Expr::Event(_) | Expr::Enabled(_) | Expr::Ended => unprintable(),
        }
    }

    /// The text that stands for what is read.
    fn read(&mut self, read: Read) -> String {
        self.reads.insert(read.clone());
        if self.is_in_proposition { self.looked_at(&read) } else { self.variable(read.0, &read.1) }
    }

    fn element(&mut self, variable: VarId, indices: &[Expr], scope: &Scope) -> Term {
        let (system, ty) = (self.system, self.system[variable].ty);
        let is_single = |table| self.single_rows.iter().any(|it| it.0 == table && it.1 == indices);
        match (self.holding(variable), Expr::constants(indices)) {
            (Holding::Value, _) => {
                let indices = indices.iter().zip(&system[variable].dims);
                let indices: String =
                    indices.map(|(at, &dim)| format!("[{}]", self.fitted(at, Some(dim), scope))).collect();
                Term::tight(self.read((variable, Vec::new())) + &indices, Some(ty))
            }
            (Holding::Column(table), None) if is_single(table) => {
                Term::tight(self.read((variable, indices.to_vec())), Some(ty))
            }
            (Holding::Column(_), Some(key)) if system.cell(variable, &key).is_some() => {
                Term::tight(self.read((variable, system.constants(&system[variable].dims, &key))), Some(ty))
            }
            (Holding::Tokens, Some(_)) => {
                match Multiset::counted_by(system, variable).map(|set| set.key_at(system, &indices[0])) {
                    Some(None) => Term::number(0),
                    key => Term::tight(self.read((variable, key.flatten().unwrap_or_default())), None),
                }
            }
            _ => {
                let keys = elements(system, variable, indices)
                    .into_iter()
                    .map(|it| system.constants(&system[variable].dims, &it.0));
                let choice = keys.rev().fold(None, |rest, key| {
                    let is_it = Expr::all(indices.iter().zip(&key).map(|(index, it)| index.clone().equals(it.clone())));
                    let element = Expr::read(variable, key);
                    Some(rest.map_or(element.clone(), |rest| Expr::ite(is_it, element, rest)))
                });
                self.term(&choice.unwrap_or(system.constant(ty, system[ty].low)), scope)
            }
        }
    }

    /// One item with the `decisive` value decides the whole.
    fn junction(&mut self, items: &[Expr], decisive: bool, scope: &Scope) -> Term {
        let mut open = Vec::new();
        for item in items {
            match self.term(item, scope) {
                Term { constant: Some(value), .. } if (value != 0) == decisive => return Term::truth(decisive),
                Term { constant: Some(_), .. } => {}
                term => open.push(if matches!(item, Expr::Binary(..)) { term.text } else { term.operand() }),
            }
        }
        if open.is_empty() {
            return Term::truth(!decisive);
        }
        Term::loose(open.join(if decisive { " || " } else { " && " }), Some(BOOL))
    }

    fn comparison(&mut self, op: Op, operands: &[Expr; 2], scope: &Scope) -> Term {
        let [left, right] = operands.each_ref().map(|operand| self.term(operand, scope));
        if let Some((left, right)) = left.constant.zip(right.constant).or((left.text == right.text).then_some((0, 0))) {
            return Term::truth(op.apply(left, right) == Some(1));
        }
        let fits = |value| left.ty.is_none_or(|ty| self.system[ty].range().contains(value));
        let is_alike = left.ty == right.ty || (right.ty.is_none() && right.constant.is_some_and(fits));
        let [left, right] = [left, right].map(|it| if is_alike { it.operand() } else { it.signed() });
        Term::loose(format!("{left} {} {right}", op.symbol()), Some(BOOL))
    }

    fn symbol(&mut self, ty: TypeId, value: i64) -> String {
        if let Some(known) = self.symbols.get(&(ty, value)) {
            return known.clone();
        }
        let (owner, type_name) = (&self.system[ty], self.type_name(&[], ty));
        let name = self.names.issue_within(&owner.name, owner.symbol(value).unwrap_or_default());
        self.types.push(format!("{type_name} {name} = {value};"));
        self.symbols.insert((ty, value), name.clone());
        name
    }

    fn table(&mut self, table: TableId) -> Function {
        if let Some(known) = self.tables.get(&table) {
            return known.clone();
        }
        let (declared, (params, body)) = (&self.system[table], as_function(self.system, table, &mut self.names));
        let params =
            params.into_iter().zip(&declared.dims).map(|((local, name), &dim)| (local, (name, only_bool(dim))));
        let function = self.declare(&declared.name, params.collect(), &body, only_bool(declared.ty));
        self.tables.insert(table, function.clone());
        function
    }

    fn call(&mut self, id: DefinitionId, arguments: &[Expr], scope: &Scope) -> Term {
        let (system, definition) = (self.system, &self.system[id]);
        let constants = arguments.iter().map(Expr::as_constant).collect_vec();
        let key = (id, constants, self.single_rows.iter().map(|row| row.0).collect_vec());
        let (fixed, open): (Vec<_>, Vec<_>) =
            definition.params.iter().zip(arguments).partition(|(_, argument)| argument.as_constant().is_some());
        let param_type = |printer: &Self, param: LocalId| {
            Some(system[param].ty).filter(|&ty| ty == BOOL || printer.action_params.contains(&param))
        };
        if !self.definitions.contains_key(&key) {
            let (locals, values): (Vec<LocalId>, Vec<Expr>) = fixed.iter().map(|it| (*it.0, it.1.clone())).unzip();
            let body = self.grounder.expr(&definition.body.substitute(&locals, &values));
            let names = self.names.in_scope("parameter", open.iter().map(|it| &system[*it.0].name));
            let params = open.iter().zip(names).map(|(&(&it, _), name)| (it, (name, param_type(self, it))));
            let name = [definition.name.clone()]
                .into_iter()
                .chain(values.iter().map(|it| system.show(it).to_string()))
                .join(" ");
            let function = self.declare(&name, params.collect(), &body, definition.boolean.then_some(BOOL));
            self.definitions.insert(key.clone(), function);
        }
        let function = self.definitions[&key].clone();
        let mut words = open.iter().map(|&(&it, value)| self.fitted(value, param_type(self, it), scope)).collect_vec();
        words.extend(function.reads.iter().map(|read| self.read(read.clone())));
        function.applied(&words)
    }

    fn declare(
        &mut self,
        name: &str,
        params: IndexMap<LocalId, (String, Option<TypeId>)>,
        body: &Expr,
        ty: Option<TypeId>,
    ) -> Function {
        let (outer, is_in_proposition) = (std::mem::take(&mut self.reads), std::mem::take(&mut self.is_in_proposition));
        let body = self.term(body, &params.clone().into_iter().collect());
        let reads = std::mem::replace(&mut self.reads, outer);
        self.is_in_proposition = is_in_proposition;
        if body.constant.is_some() {
            return Function { name: String::new(), reads: IndexSet::new(), ty, constant: body.constant };
        }
        let body = self.cast(body, ty);
        let mut params =
            params.into_values().map(|(name, ty)| format!("{} {name}", self.declared_as(ty))).collect_vec();
        for (variable, key) in &reads {
            let ty = match self.holding(*variable) {
                Holding::Value => self.place_type(*variable),
                Holding::Tokens => "int".into(),
                Holding::Column(_) => self.type_name(&[], self.system[*variable].ty),
            };
            params.push(format!("{ty} {}", self.variable(*variable, key)));
        }
        let name = self.names.issue(name);
        let head = format!(
            "{} {}{}",
            self.declared_as(ty),
            applied(&name, &params),
            if params.is_empty() { " =" } else { "" }
        );
        self.functions.push(format!("{}\n  {};", wrap(&head, 0, "\n    "), wrap(&body, 2, "\n  ")));
        Function { name, reads, ty, constant: None }
    }
}

fn only_bool(ty: TypeId) -> Option<TypeId> {
    (ty == BOOL).then_some(BOOL)
}

/// The passes leave none of these. MARIA reports the word as an error, which is never taken for a verdict.
fn unprintable() -> Term {
    Term::tight("undefined".into(), None)
}
