//! Slots as variables of the IR, and trees as guards and statements.
//!
//! A slot that parallel branches write has a *shadow*: the value that it would have if they had come in the other order.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::domains::{Content, Domains, Source, Write};
use super::tree::{Tree, Truth};
use super::value::Value;
use crate::ir::{ComponentId, Expr, LocalId, NoteId, Op, State, Stmt, System, TypeId, VarId, Variable};
use crate::source::Span;

/// What a shadow holds while the order has made no difference.
const NO_SHADOW: i64 = -1;

pub struct Store {
    pub domains: Domains,
    variables: FxHashMap<usize, VarId>,
    shadows: FxHashMap<usize, VarId>,
    types: FxHashMap<usize, TypeId>,
    /// Logs a slot and the value that is chosen for it.
    pub choice: NoteId,
    /// Logs a slot whose choice may be impossible.
    pub assumed_choice: NoteId,
}

/// The parameter, guard and effect of the step that gives an open slot a value.
pub struct Choice(pub LocalId, pub Expr, pub Vec<Stmt>);

impl Store {
    pub fn new(domains: Domains, system: &mut System) -> Self {
        let (choice, assumed_choice) = (system.add_note("choice"), system.add_note("assumed choice"));
        if domains.domains.iter().flat_map(|domain| &domain.opens).any(|open| open.is_assumed) {
            system.assumed_notes.push(assumed_choice);
        }
        let (variables, shadows, types) = Default::default();
        Self { domains, variables, shadows, types, choice, assumed_choice }
    }

    pub fn add(
        &mut self,
        system: &mut System,
        slot: usize,
        initial: Content,
        owner: Option<ComponentId>,
        origin: Span,
    ) {
        let (domain, name) = (self.domains.domain(slot), &self.domains.slots[slot].name);
        let ty = *self.types.entry(self.domains.of_slot[slot]).or_insert_with(|| {
            let symbol = |value: &Value| match value {
                Value::Number(interval) if value.is_interval() => format!("like {}", interval.shown),
                Value::Unmatched => "no result".to_owned(),
                _ => value.to_string(),
            };
            let opens =
                (1..=domain.opens.len()).map(|at| if at == 1 { "open".to_owned() } else { format!("open {at}") });
            system.add_enum(name, 0, domain.values.iter().map(symbol).chain(opens).collect())
        });
        let variable = Variable::new(name, Vec::new(), ty, origin).initially(vec![domain.code(initial)]);
        self.variables.insert(slot, system.add_variable(Variable { owner, ..variable }));
    }

    /// For a slot whose values are the numbers from 0.
    pub fn add_counter(&mut self, slot: usize, variable: VarId) {
        self.variables.insert(slot, variable);
    }

    pub fn add_shadow(&mut self, system: &mut System, slot: usize) {
        let own = system[self.variables[&slot]].clone();
        let (name, ty) = (format!("{} in the other order", own.name), system.integers(NO_SHADOW, system[own.ty].high));
        self.shadows.insert(slot, system.add_variable(Variable { name, ty, initial: vec![NO_SHADOW], ..own }));
    }

    fn read(&self, slot: usize) -> Expr {
        Expr::variable(self.variables[&slot])
    }

    fn read_shadow(&self, slot: usize) -> Expr {
        match self.shadows.get(&slot) {
            Some(&shadow) => Expr::ite(self.has_shadow(&[slot]), Expr::variable(shadow), self.read(slot)),
            None => self.read(slot),
        }
    }

    fn has_shadow(&self, slots: &[usize]) -> Expr {
        Expr::any(
            slots
                .iter()
                .filter_map(|slot| self.shadows.get(slot))
                .map(|&it| Expr::variable(it).with(Op::Ne, NO_SHADOW)),
        )
    }

    fn constant(&self, slot: usize, content: Content) -> Expr {
        let code = self.domains.domain(slot).code(content);
        self.types.get(&self.domains.of_slot[slot]).map_or(Expr::Int(code), |&ty| Expr::Symbol(ty, code))
    }

    fn is_among(&self, slot: usize, value: &Expr, values: &[usize]) -> Expr {
        let sorted = values.iter().copied().sorted().collect_vec();
        let constant = |at: usize| self.constant(slot, Content::Value(at));
        Expr::any(sorted.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, _, .., last] => Expr::binary(Op::Ge, value.clone(), constant(*first)).and(Expr::binary(
                Op::Le,
                value.clone(),
                constant(*last),
            )),
            _ => Expr::any(run.iter().map(|&at| value.clone().equals(constant(at)))),
        }))
    }

    pub fn is_open(&self, slot: usize) -> Expr {
        match self.domains.slots[slot].counts_to {
            Some(_) => Expr::FALSE,
            None => Expr::binary(Op::Ge, self.read(slot), self.constant(slot, Content::Open(0))),
        }
    }

    fn paths<T>(&self, tree: &Tree<T>, read: &dyn Fn(usize) -> Expr, end: &dyn Fn(&Tree<T>) -> Option<Expr>) -> Expr {
        match (end(tree), tree) {
            (Some(outcome), _) => outcome,
            (None, Tree::Leaf(_)) => Expr::FALSE,
            (None, Tree::Test(slot, branches)) => {
                // Branches with one outcome are tested together.
                let outcomes = branches.iter().map(|(values, subtree)| (self.paths(subtree, read, end), values));
                let mut groups = indexmap::IndexMap::<Expr, Vec<usize>>::new();
                outcomes.for_each(|(outcome, values)| groups.entry(outcome).or_default().extend(values));
                Expr::any(
                    groups.into_iter().map(|(rest, values)| self.is_among(*slot, &read(*slot), &values).and(rest)),
                )
            }
        }
    }

    fn leads_to<T>(&self, tree: &Tree<T>, read: &dyn Fn(usize) -> Expr, test: &dyn Fn(&T) -> bool) -> Expr {
        self.paths(tree, read, &|tree| if let Tree::Leaf(leaf) = tree { Some(Expr::Bool(test(leaf))) } else { None })
    }

    /// The slots that are needed have values, and lead to a leaf that passes the test.
    pub fn holds<T>(&self, tree: &Tree<T>, test: &dyn Fn(&T) -> bool) -> Expr {
        self.leads_to(tree, &|slot| self.read(slot), test)
    }

    /// For each slot, when it is the open one at which the tree stops.
    pub fn needs<T: PartialEq>(&self, tree: &Tree<T>) -> Vec<(usize, Expr)> {
        let need = |wanted: usize| {
            let end =
                |tree: &Tree<T>| matches!(tree, Tree::Test(slot, _) if *slot == wanted).then(|| self.is_open(wanted));
            (wanted, self.paths(tree, &|slot| self.read(slot), &end))
        };
        tree.slots().into_iter().map(need).collect()
    }

    /// The condition is decided, and the other order of parallel writes may have decided it otherwise.
    pub fn depends_on_order(&self, tree: &Tree<Truth>) -> Expr {
        let changes = |test: &dyn Fn(&Truth) -> bool| {
            self.holds(tree, test).and(!self.leads_to(tree, &|slot| self.read_shadow(slot), test))
        };
        match self.has_shadow(&tree.slots()) {
            Expr::Bool(false) => Expr::FALSE,
            has_shadow => {
                has_shadow.and(changes(&|it| *it == Truth::True).or(changes(&|it| matches!(it, Truth::False(_)))))
            }
        }
    }

    pub fn choose(&self, system: &mut System, slot: usize, origin: Span) -> Choice {
        let (variable, domain) = (self.variables[&slot], self.domains.domain(slot));
        let param = system.add_local(&self.domains.slots[slot].name, system[variable].ty);
        let (value, subject) = (Expr::Local(param), Expr::Int(slot as i64));
        let holds = |at: usize| self.read(slot).equals(self.constant(slot, Content::Open(at)));
        let opens = || domain.opens.iter().enumerate();
        let guard = Expr::any(opens().map(|(at, open)| holds(at).and(self.is_among(slot, &value, &open.choices))));
        let is_assumed = Expr::any(opens().filter(|it| it.1.is_assumed).map(|it| holds(it.0)));
        let mut effect =
            Stmt::if_any(origin, is_assumed, vec![Stmt::note(origin, self.assumed_choice, [subject.clone()])]);
        effect.extend([
            Stmt::note(origin, self.choice, [subject, value.clone()]),
            Stmt::assign(origin, variable, [], value),
        ]);
        Choice(param, guard, effect)
    }

    pub fn set(&self, slot: usize, content: Content, origin: Span) -> Vec<Stmt> {
        let shadow = self.shadows.get(&slot).map(|&shadow| Stmt::assign(origin, shadow, [], Expr::Int(NO_SHADOW)));
        [Stmt::assign(origin, self.variables[&slot], [], self.constant(slot, content))]
            .into_iter()
            .chain(shadow)
            .collect()
    }

    fn value_of(&self, Write { slot, source }: &Write, read: &dyn Fn(usize) -> Expr) -> Expr {
        match source {
            Source::Copy { from, .. } => read(*from),
            Source::Computed(tree, open) => self.leaf_of(tree, read, &|content| self.constant(*slot, content), *open),
        }
    }

    fn leaf_of(
        &self,
        tree: &Tree<Content>,
        read: &dyn Fn(usize) -> Expr,
        code: &dyn Fn(Content) -> Expr,
        open: Content,
    ) -> Expr {
        match tree {
            Tree::Leaf(content) => code(*content),
            Tree::Test(slot, branches) => branches.iter().rfold(code(open), |rest, (values, subtree)| {
                Expr::ite(self.is_among(*slot, &read(*slot), values), self.leaf_of(subtree, read, code, open), rest)
            }),
        }
    }

    /// All at once. `follows_rival` says of a slot when its last write could have come after this one.
    pub fn assign(
        &self,
        system: &mut System,
        writes: &[Write],
        follows_rival: &dyn Fn(usize) -> Expr,
        origin: Span,
    ) -> Vec<Stmt> {
        let mut assignments = Vec::new();
        for write in writes {
            if let Some(&shadow) = self.shadows.get(&write.slot) {
                let inherited = self.value_of(write, &|slot| self.read_shadow(slot));
                let inherited = Expr::ite(self.has_shadow(&write.reads()), inherited, Expr::Int(NO_SHADOW));
                assignments.push((shadow, Expr::ite(follows_rival(write.slot), self.read(write.slot), inherited)));
            }
            assignments.push((self.variables[&write.slot], self.value_of(write, &|slot| self.read(slot))));
        }
        let (mut first, mut then, mut written) = (Vec::new(), Vec::new(), Vec::new());
        for (variable, mut value) in assignments {
            if value.contains(&|part| matches!(part, Expr::Read(read, _) if written.contains(read))) {
                let local = system.add_local(system[variable].name.clone(), system[variable].ty);
                first.push(Stmt::set(origin, local, std::mem::replace(&mut value, Expr::Local(local))));
            }
            then.push(Stmt::assign(origin, variable, [], value));
            written.push(variable);
        }
        [first, then].concat()
    }

    pub fn code_in(&self, system: &System, state: &State, slot: usize) -> usize {
        state.get(system, self.variables[&slot], &[]) as usize
    }

    /// Nothing while it is open.
    pub fn value_in(&self, system: &System, state: &State, slot: usize) -> Option<&Value> {
        self.domains.domain(slot).values.get(self.code_in(system, state, slot))
    }

    pub fn has_shadow_in(&self, system: &System, state: &State, slot: usize) -> bool {
        self.shadows.get(&slot).is_some_and(|&shadow| state.get(system, shadow, &[]) != NO_SHADOW)
    }

    /// The slots that have a variable, in order.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.variables.keys().copied().sorted()
    }

    pub fn variable(&self, slot: usize) -> VarId {
        self.variables[&slot]
    }

    /// `amount is 1000`.
    pub fn describe(&self, slot: usize, value: &Value) -> String {
        let has_literals = self.domains.domain(slot).values.iter().any(|it| matches!(it, Value::Text(_)));
        let shown = if *value == Value::Other && !has_literals { "set".to_owned() } else { value.to_string() };
        format!("{} is {shown}", self.domains.slots[slot].name)
    }
}
