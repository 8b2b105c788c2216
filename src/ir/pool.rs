//! A fixed number of slots for things that are made while the model runs.

use super::{BOOL, BoundId, ComponentId, Expr, Failure, LocalId, Op, Stmt, System, TypeId, VarId, Variable};
use crate::source::Span;

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    /// The values of this type are the slots. It must start above zero, which stands for none.
    pub slots: TypeId,
    pub live: VarId,
    pub exhausted: BoundId,
}

impl Pool {
    /// The instances of a component, of which the first `taken` are in use at the start.
    pub fn new(system: &mut System, component: ComponentId, taken: usize, exhausted: BoundId) -> Self {
        let (owner, slots) = (&system[component], system[component].keys[0]);
        let live = Variable::new(format!("{}_live", owner.name), vec![slots], BOOL, owner.origin);
        Self { slots, live: system.add_variable(live.initially(vec![1; taken]).owned_by(component)), exhausted }
    }

    pub fn is_live(&self, slot: Expr) -> Expr {
        Expr::read(self.live, [slot])
    }

    /// Takes the lowest free slot, which the returned local then holds. That choice makes the slots asymmetric.
    pub fn allocate(&self, system: &mut System, name: &str, origin: Span, block: &mut Vec<Stmt>) -> LocalId {
        let slot_or_none = system.integers(0, system[self.slots].high);
        let (free, each) = (system.add_local("free", slot_or_none), system.add_local("slot", self.slots));
        let taken = system.add_local(name, self.slots);
        let is_first_free = Expr::Local(free).with(Op::Eq, 0).and(!self.is_live(Expr::Local(each)));
        let remember = Stmt::when(origin, is_first_free, vec![Stmt::set(origin, free, Expr::Local(each))]);
        let found = Expr::Local(free).with(Op::Ge, system[self.slots].low);
        block.extend([
            Stmt::set(origin, free, Expr::Int(0)),
            Stmt::each(origin, each, vec![remember]),
            Stmt::check(origin, found, Failure::Bound(self.exhausted)),
            Stmt::set(origin, taken, Expr::Local(free)),
            Stmt::assign(origin, self.live, [Expr::Local(taken)], Expr::TRUE),
        ]);
        taken
    }
}
