//! Random components, messages, tables and places of tokens, to add to a random system.

use itertools::Itertools;

use super::code::Generator;
use crate::ir::{Action, BOOL, BoundId, Component, ComponentId, Expr, Multiset, Op, Stmt, TypeId, VarId, Variable};

/// The instances of one component, with their messages.
#[derive(Clone)]
struct Receivers {
    component: ComponentId,
    instances: TypeId,
    sets: Vec<Multiset>,
    inbox: Option<VarId>,
}

impl Generator {
    /// Call it before any code is made, which then reads and writes these variables too.
    pub(super) fn structure(&mut self) {
        if self.chance(2) {
            self.table_of_rows();
        }
        // Without a bound, a step may send no more than it takes.
        let has_bound = self.chance(2);
        let all = (0..self.pick(&[1, 1, 2])).map(|at| self.receivers(has_bound, at == 0)).collect_vec();
        for receivers in &all {
            receivers.sets.iter().for_each(|set| self.rule(receivers, set, &all));
            if self.chance(5) {
                self.crash(receivers);
            }
        }
        if self.chance(2) {
            self.net();
        }
    }

    fn member(&mut self, owner: ComponentId, ty: TypeId) {
        let own = self.name();
        let (keys, name) = (self.system[owner].keys.clone(), format!("{}.{own}", self.system[owner].name));
        let initial = (0..self.system.product_size(&keys)).map(|_| self.value(ty)).collect();
        let variable = Variable::new(name, keys, ty, self.system.origin).initially(initial).owned_by(owner);
        self.variables.push(self.system.add_variable(variable));
    }

    fn table_of_rows(&mut self) {
        let (name, key) = (self.name(), self.any_type());
        let keys = Vec::from_iter((self.system[key].size() < 3).then_some(key));
        let table = self.system.add_component(Component::table(name, self.system.origin, keys));
        (0..self.pick(&[1, 1, 2])).for_each(|_| self.member(table, BOOL));
    }

    fn receivers(&mut self, has_bound: bool, is_first: bool) -> Receivers {
        let (name, origin, count) = (self.name(), self.system.origin, if is_first { self.pick(&[1, 2, 2]) } else { 1 });
        let symbols = (0..count).map(|at| format!("{} {at}", self.name())).collect();
        let instances = self.system.add_enum("instance", 1, symbols);
        let component = self.system.add_component(Component::new(name, origin, vec![instances]));
        let ty = if count == 1 { self.any_type() } else { BOOL };
        self.member(component, ty);
        let (mut sets, mut waiting) = (Vec::new(), vec![0; count]);
        for kind in 0..self.pick(&[1, 2]) {
            let arguments =
                (0..self.pick(&[0, 1, 1, 2])).map(|_| (self.name().to_owned(), self.any_type())).collect_vec();
            let fields = [vec![("to".into(), instances)], arguments].concat();
            let copies = if kind == 0 && is_first { self.pick(&[1, 2]) } else { 0 };
            let initial = (0..copies).map(|_| fields.iter().map(|it| self.value(it.1)).collect_vec()).collect_vec();
            initial.iter().for_each(|key| waiting[key[0] as usize - 1] += 1);
            let name = format!("{name}.{}", self.name());
            sets.push(Multiset::new(&mut self.system, &name, &fields, (2, None), initial, origin));
        }
        let room = self.system.integers(0, 2);
        let inbox = Variable::new("inbox", vec![instances], room, origin).initially(waiting).counting(Some(BoundId(0)));
        let inbox = has_bound.then(|| self.system.add_variable(inbox.owned_by(component)));
        sets.iter().for_each(|set| self.system[set.counts].owner = Some(component));
        (self.system[component].messages, self.system[component].inbox) =
            (sets.iter().map(|it| it.counts).collect(), inbox);
        Receivers { component, instances, sets, inbox }
    }

    fn deliver(&self, to: &Receivers, set: &Multiset, key: &[Expr], copies: i64) -> Vec<Stmt> {
        let origin = self.system.origin;
        let (counted, changed) =
            (to.inbox.map(|it| Stmt::add(origin, it, [key[0].clone()], copies)), set.add(origin, key, copies));
        if copies > 0 {
            counted.into_iter().chain([changed]).collect()
        } else {
            [changed].into_iter().chain(counted).collect()
        }
    }

    fn rule(&mut self, own: &Receivers, set: &Multiset, all: &[Receivers]) {
        let (origin, name, types) = (self.system.origin, self.name(), set.field_types(&self.system).to_vec());
        let names = types.iter().map(|_| self.name()).collect_vec();
        let params = names.into_iter().zip(types).map(|(name, ty)| self.system.add_local(name, ty)).collect_vec();
        let key = params.iter().copied().map(Expr::Local).collect_vec();
        self.scope.clone_from(&params);
        let guard = set.holds(&key).and(if self.chance(3) { self.condition(1) } else { Expr::TRUE });
        let mut effect = [self.deliver(own, set, &key, -1), self.block(1)].concat();
        for _ in 0..if own.inbox.is_some() && self.is_careless { self.pick(&[1, 2]) } else { 1 } {
            let to = self.pick(all);
            let set = self.pick(&to.sets);
            let fields = set.field_types(&self.system).to_vec();
            let key = self.carefully(|generator| generator.indices(&fields, 1));
            let when = if self.chance(3) { self.condition(0) } else { Expr::TRUE };
            effect.extend(Stmt::if_any(origin, when, self.deliver(&to, &set, &key, 1)));
        }
        self.system.add_action(Action::new(name, origin, params, guard, effect).owned_by(own.component));
    }

    fn crash(&mut self, own: &Receivers) {
        let (origin, param) = (self.system.origin, self.system.add_local("self", own.instances));
        let emptied = own.inbox.map(|inbox| Stmt::assign(origin, inbox, [Expr::Local(param)], Expr::Int(0)));
        let cleared = own.sets.iter().map(|set| set.clear(&mut self.system, origin, &[Some(Expr::Local(param))]));
        let action =
            Action::new("crash", origin, vec![param], Expr::TRUE, emptied.into_iter().chain(cleared).collect());
        self.system.add_action(action.owned_by(own.component).optional());
    }

    /// Two places and a transition each way, with weights. Without a bound, its steps commute with all others.
    fn net(&mut self) {
        let (origin, weight, ty) = (self.system.origin, self.pick(&[1, 2]), self.system.integers(0, 2));
        let bound = self.chance(2).then_some(BoundId(0));
        let places = [2, 0].map(|tokens| {
            let place = Variable::new(self.name(), Vec::new(), ty, origin).initially(vec![tokens]);
            self.system.add_variable(place.counting(bound))
        });
        self.places = places.into();
        let back = if bound.is_some() && self.is_careless { 2 } else { weight };
        for (from, taken, put) in [(0, weight, 1), (1, 1, back)].into_iter().take(self.pick(&[1, 2])) {
            let effect =
                vec![Stmt::add(origin, places[from], [], -taken), Stmt::add(origin, places[1 - from], [], put)];
            let action =
                Action::new(self.name(), origin, Vec::new(), Expr::variable(places[from]).with(Op::Ge, taken), effect);
            self.system.add_action(action);
        }
    }

    /// A condition on a collection, as only a property has it.
    pub(super) fn about_collections(&mut self) -> Option<Expr> {
        let place = self.rng.choice(self.places.clone()).filter(|_| self.rng.bool());
        if let Some(place) = place {
            return Some(Expr::variable(place).with(self.pick(&[Op::Eq, Op::Gt]), 1));
        }
        let sets = self.system.multisets.iter().filter(|set| self.system[set.counts].owner.is_some());
        let set = self.rng.choice(sets.cloned().collect_vec())?;
        let fields = set.field_types(&self.system).to_vec();
        let key = self.indices(&fields, 0);
        Some(match self.rng.u32(0..6) {
            0 => set.count(&key).with(Op::Gt, 1),
            1 | 2 => set.is_empty(&mut self.system),
            _ => set.holds(&key),
        })
    }
}
