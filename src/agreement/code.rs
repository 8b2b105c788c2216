//! Random expressions and statements.

use fastrand::Rng;

use crate::ir::{
    BOOL, BoundId, DefinitionId, Expr, Failure, FaultKind, FlagId, LocalId, Multiset, NoteId, Op, Quantifier, Stmt,
    System, TableId, TypeId, VarId,
};

pub struct Generator {
    pub rng: Rng,
    pub system: System,
    /// Whether code may leave a range, miss an array, divide by zero or reach a bound.
    pub is_careless: bool,
    /// Booleans, integers and an enumeration.
    pub types: Vec<TypeId>,
    pub variables: Vec<VarId>,
    pub counter: Option<VarId>,
    pub bag: Option<Multiset>,
    /// Counters that only the transitions of a net change.
    pub places: Vec<VarId>,
    pub table: Option<TableId>,
    pub definitions: Vec<DefinitionId>,
    pub scope: Vec<LocalId>,
}

impl Generator {
    pub fn new(rng: Rng, system: System, is_careless: bool) -> Self {
        let (types, variables, definitions, scope) = Default::default();
        Self {
            rng,
            system,
            is_careless,
            types,
            variables,
            counter: None,
            bag: None,
            places: Vec::new(),
            table: None,
            definitions,
            scope,
        }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// True once in so many times.
    pub fn chance(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn any_type(&mut self) -> TypeId {
        self.types[self.rng.usize(..self.types.len())]
    }

    pub fn value(&mut self, ty: TypeId) -> i64 {
        self.rng.i64(self.system[ty].values())
    }

    pub fn carefully<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let was_careless = std::mem::replace(&mut self.is_careless, false);
        let written = write(self);
        self.is_careless = was_careless;
        written
    }

    fn injects_fault(&mut self) -> bool {
        self.is_careless && self.chance(6)
    }

    pub fn expr(&mut self, ty: TypeId, depth: u32) -> Expr {
        if ty == BOOL {
            return self.condition(depth);
        }
        let (number, range, fallback) = (self.number(depth), self.system[ty].range(), self.value(ty));
        if self.system.range(&number).within(range) || self.injects_fault() {
            return number;
        }
        let fits = number.clone().with(Op::Ge, range.low).and(number.clone().with(Op::Le, range.high));
        Expr::ite(fits, number, self.system.constant(ty, fallback))
    }

    pub fn indices(&mut self, dims: &[TypeId], depth: u32) -> Vec<Expr> {
        let index = |&dim: &TypeId| {
            let locals: Vec<LocalId> = self.scope.iter().copied().filter(|&it| self.system[it].ty == dim).collect();
            match self.value(dim) {
                _ if !locals.is_empty() && !self.chance(3) => Expr::Local(self.pick(&locals)),
                _ if depth > 0 => self.expr(dim, depth - 1),
                value => self.system.constant(dim, value),
            }
        };
        dims.iter().map(index).collect()
    }

    /// A variable or a local that is Boolean, or one that is not.
    fn leaf(&mut self, boolean: bool, depth: u32) -> Option<Expr> {
        let system = &self.system;
        let variables = self.variables.iter().chain(&self.counter).filter(|&&it| (system[it].ty == BOOL) == boolean);
        let locals = self.scope.iter().filter(|&&local| (system[local].ty == BOOL) == boolean);
        let leaves: Vec<Expr> =
            variables.map(|&it| Expr::variable(it)).chain(locals.map(|&it| Expr::Local(it))).collect();
        Some(match self.rng.choice(leaves)? {
            Expr::Read(variable, _) => Expr::read(variable, self.indices(&self.system[variable].dims.clone(), depth)),
            local => local,
        })
    }

    fn call(&mut self, boolean: bool, depth: u32) -> Option<Expr> {
        let definition = *self.definitions.iter().find(|&&it| self.system[it].boolean == boolean)?;
        let types = self.system.param_types(&self.system[definition].params);
        Some(Expr::call(definition, self.indices(&types, depth)))
    }

    fn with_local<T>(&mut self, write: impl FnOnce(&mut Self, LocalId) -> T) -> T {
        let (name, ty, outer) = (self.name(), self.any_type(), self.scope.len());
        let local = self.system.add_local(name, ty);
        self.scope.push(local);
        let written = write(self, local);
        self.scope.truncate(outer);
        written
    }

    fn number(&mut self, depth: u32) -> Expr {
        let less = depth.saturating_sub(1);
        let number = match self.rng.u32(0..if depth == 0 { 4 } else { 12 }) {
            0 => None,
            1..=4 => self.leaf(false, depth),
            5 => self.table.map(|table| Expr::lookup(table, self.indices(&self.system[table].dims.clone(), less))),
            6 => self.call(false, less),
            7 => Some(Expr::ite(self.condition(less), self.number(less), self.number(less))),
            8 => Some(self.with_local(|generator, local| match generator.rng.bool() {
                true => Expr::quantified(Quantifier::Count, local, generator.condition(less)),
                false => Expr::quantified(Quantifier::Sum, local, generator.number(less)),
            })),
            9 => {
                let divisor = if self.injects_fault() { self.number(less) } else { Expr::Int(self.pick(&[2, 3, -2])) };
                Some(Expr::binary(self.pick(&[Op::Div, Op::Rem]), self.number(less), divisor))
            }
            _ => Some(Expr::binary(self.pick(&[Op::Add, Op::Sub, Op::Mul]), self.number(less), self.number(less))),
        };
        number.unwrap_or_else(|| {
            let ty = self.types[self.rng.usize(1..3)];
            let value = self.value(ty);
            self.system.constant(ty, value)
        })
    }

    pub fn condition(&mut self, depth: u32) -> Expr {
        let less = depth.saturating_sub(1);
        let condition = match self.rng.u32(0..if depth == 0 { 4 } else { 11 }) {
            0 => self.leaf(true, depth),
            1 => self.leaf(true, depth).map(|leaf| !leaf),
            2..=5 => None,
            6 => Some(self.condition(less).and(self.condition(less))),
            7 => Some(self.condition(less).or(self.condition(less))),
            8 => Some(Expr::binary(self.pick(&[Op::Eq, Op::Ne]), self.condition(less), self.condition(less))),
            9 => self.call(true, less),
            _ => Some(self.with_local(|generator, local| {
                Expr::quantified(
                    generator.pick(&[Quantifier::Forall, Quantifier::Exists]),
                    local,
                    generator.condition(less),
                )
            })),
        };
        let condition = condition.or_else(|| {
            let op = self.pick(&[Op::Eq, Op::Eq, Op::Ne, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge]);
            Some(Expr::binary(op, self.leaf(false, depth)?, self.number(depth)))
        });
        condition.or_else(|| self.leaf(true, depth)).unwrap_or(Expr::TRUE)
    }

    pub fn block(&mut self, depth: u32) -> Vec<Stmt> {
        let outer = self.scope.len();
        let block = (0..self.rng.u32(0..=depth.max(1))).map(|_| self.statement(depth)).collect();
        self.scope.truncate(outer);
        block
    }

    /// Adds to a counter or takes from it, and stays within its type unless `is_careless` is set.
    fn count(&mut self, counter: VarId, indices: Vec<Expr>, amount: i64) -> Stmt {
        let (origin, most) = (self.system.origin, self.system[self.system[counter].ty].high);
        let now = Expr::read(counter, indices.clone());
        let change = Stmt::add(origin, counter, indices, amount);
        match amount {
            ..0 => Stmt::when(origin, now.with(Op::Gt, 0), vec![change]),
            _ if self.is_careless && self.rng.bool() => change,
            _ => Stmt::when(origin, now.with(Op::Lt, most), vec![change]),
        }
    }

    fn statement(&mut self, depth: u32) -> Stmt {
        let origin = self.system.origin;
        match (self.rng.u32(0..if depth == 0 { 13 } else { 18 }), self.counter, self.bag.clone()) {
            (0..=2, Some(counter), _) => {
                let amount = self.pick(&[1, 1, -1]);
                self.count(counter, Vec::new(), amount)
            }
            (3..=5, _, Some(bag)) => {
                let key = self.carefully(|generator| generator.expr(generator.types[1], 0));
                self.count(bag.counts, vec![Expr::lookup(bag.slot_of, [key])], 1)
            }
            (6, ..) => {
                let (name, ty) = (self.name(), self.any_type());
                let (local, value) = (self.system.add_local(name, ty), self.expr(ty, 1));
                self.scope.push(local);
                Stmt::set(origin, local, value)
            }
            (7, ..) => Stmt::note(origin, NoteId(0), [self.expr(self.types[1], 0)]),
            (8, ..) => Stmt::when(origin, self.condition(1), vec![Stmt::flag(origin, FlagId(0))]),
            (9, ..) => Stmt::when(origin, self.condition(1), vec![Stmt::abort(origin)]),
            (10, ..) if self.is_careless => {
                let failure =
                    self.pick(&[Failure::Bound(BoundId(0)), Failure::fault(FaultKind::Assertion, "*/ fails")]);
                Stmt::check(origin, self.condition(0).or(self.condition(1)), failure)
            }
            (13 | 14, ..) => self.with_local(|generator, local| Stmt::each(origin, local, generator.block(depth - 1))),
            (15.., ..) => Stmt::branch(origin, self.condition(1), self.block(depth - 1), self.block(depth - 1)),
            _ => {
                let variable = self.pick(&self.variables.clone());
                let indices = self.indices(&self.system[variable].dims.clone(), 1);
                Stmt::assign(origin, variable, indices, self.expr(self.system[variable].ty, 2))
            }
        }
    }
}
