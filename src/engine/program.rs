//! A system compiled for the engine: every instance's guard and effect, and the successors of a packed state.

use super::code::{Compiler, Exit, Machine, Step, Value};
use super::index::Index;
use super::layout::Layout;
use crate::answer::{Budget, Undecided};
use crate::ir::{Expr, Interpreter, Move, Role, System};
use crate::passes::ground::Grounder;

pub struct Instance {
    pub call: Move,
    pub role: Role,
    pub guard: Value,
    pub effect: Vec<Step>,
}

pub struct Program {
    pub instances: Vec<Instance>,
    /// Conditions that the search looks out for.
    pub watched: Vec<Value>,
    pub ends_properly: Value,
    pub layout: Layout,
    pub watch_index: Index,
    guard_index: Index,
    idle: Option<u32>,
    locals: usize,
}

/// The steps from some states. Each has its instance and, unless it stopped, its target in `words`.
#[derive(Default)]
pub struct Successors {
    pub steps: Vec<(u32, Option<Exit>)>,
    pub words: Vec<u64>,
    candidates: Vec<u32>,
}

impl Program {
    pub fn new(system: &System, watched: &[Expr], budget: &Budget) -> Result<Self, Undecided> {
        let (grounder, mut compiler, mut instances) = (Grounder::new(system), Compiler::new(system), Vec::new());
        for call in Interpreter(system).moves() {
            budget.proceed()?;
            let (guard, effect) = (compiler.value(&grounder.guard(&call)), compiler.effect(&grounder.effect(&call)));
            instances.push(Instance { role: system[call.action].role, call, guard, effect });
        }
        let mut program = Self {
            idle: instances.iter().position(|instance| instance.role == Role::Idle).map(|at| at as u32),
            instances,
            watched: watched.iter().map(|condition| compiler.value(&grounder.expr(condition))).collect(),
            ends_properly: compiler.value(&grounder.expr(&system.ends_properly)),
            layout: Layout::new(system, &compiler.is_written),
            watch_index: Index::default(),
            guard_index: Index::default(),
            locals: compiler.most_locals,
        };
        program.lay_out(program.layout.clone());
        Ok(program)
    }

    pub fn lay_out(&mut self, layout: Layout) {
        let guards =
            self.instances.iter().take_while(|instance| instance.role != Role::Idle).map(|instance| &instance.guard);
        self.guard_index = Index::new(guards, &layout);
        self.watch_index = Index::new(self.watched.iter(), &layout);
        self.layout = layout;
    }

    pub fn machine(&self) -> Machine<'_> {
        Machine { fields: &self.layout.fields, locals: vec![0; self.locals], ..Machine::default() }
    }

    /// Appends the steps from a state and leaves its status in `machine`. Fails with a cell that needs more bits.
    #[inline]
    pub fn expand(&self, state: &[u64], machine: &mut Machine, out: &mut Successors) -> Result<(), usize> {
        let mut candidates = std::mem::take(&mut out.candidates);
        self.guard_index.candidates(state, &mut candidates);
        machine.enabled.clear();
        machine.raised.clear();
        machine.ended = true;
        for &candidate in &candidates {
            let instance = &self.instances[candidate as usize];
            if machine.holds(&instance.guard, state) && self.fire(candidate, state, machine, out)? {
                machine.enabled.push(instance.call.action);
                machine.ended &= instance.role != Role::Ordinary;
            }
        }
        out.candidates = candidates;
        if let Some(idle) = self.idle.filter(|_| machine.ended) {
            self.fire(idle, state, machine, out)?;
        }
        Ok(())
    }

    /// Gives whether the instance is enabled.
    #[inline]
    fn fire(&self, instance: u32, state: &[u64], machine: &mut Machine, out: &mut Successors) -> Result<bool, usize> {
        let start = out.words.len();
        out.words.extend_from_slice(state);
        let exit = machine.run(&self.instances[instance as usize].effect, &mut out.words[start..]).err();
        match exit {
            None => {}
            Some(Exit::Overflow(cell)) => return Err(cell),
            Some(_) => out.words.truncate(start),
        }
        out.steps.extend((exit != Some(Exit::Abort)).then_some((instance, exit)));
        Ok(exit != Some(Exit::Abort))
    }
}
