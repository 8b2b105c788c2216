//! The steps that leave a packed state.

use super::code::{Evaluator, Exit};
use super::decision_trees::{Code, DecisionTrees, Leaf};
use super::layout::width;
use super::program::Program;
use crate::ir::Role;

/// The steps from some states. Each has its instance and, unless it stopped, its target in a list of words.
pub type Steps = Vec<(u32, Option<Exit>)>;

/// A cell that needs more bits.
pub struct Overflow(pub usize);

pub struct Expander<'a> {
    pub program: &'a Program,
    /// It holds the status of the last state: what is enabled there, and the flags that were raised.
    pub evaluator: Evaluator<'a>,
    /// None in a short search, which would not repay building them.
    pub trees: Option<&'a mut DecisionTrees>,
}

impl Program {
    pub fn decision_trees(&self) -> DecisionTrees {
        DecisionTrees::new(self.instances.len() + 2 * self.watched.len())
    }
}

impl<'a> Expander<'a> {
    pub fn new(program: &'a Program, trees: Option<&'a mut DecisionTrees>) -> Self {
        Self { program, evaluator: program.evaluator(), trees }
    }

    #[inline(always)]
    pub fn expand<const W: usize>(
        &mut self,
        state: &[u64],
        steps: &mut Steps,
        targets: &mut Vec<u64>,
    ) -> Result<(), Overflow> {
        let (program, first) = (self.program, steps.len());
        let state = &state[..width::<W>(state.len())];
        self.evaluator.raised.clear();
        program.guard_index.try_each(state, |instance| self.fire::<W>(instance, state, steps, targets))?;
        self.evaluator.ended =
            !steps[first..].iter().any(|step| program.instances[step.0 as usize].role == Role::Ordinary);
        program.idle.filter(|_| self.evaluator.ended).map_or(Ok(()), |idle| self.interpret(idle, state, steps, targets))
    }

    #[inline(always)]
    fn fire<const W: usize>(
        &mut self,
        instance: u32,
        state: &[u64],
        steps: &mut Steps,
        targets: &mut Vec<u64>,
    ) -> Result<(), Overflow> {
        let program = self.program;
        let code = || {
            let instance = &program.instances[instance as usize];
            Code { condition: &instance.guard, effect: &instance.effect, fields: &program.layout.fields, ended: false }
        };
        match self.trees.as_mut().map_or(Leaf::Interpret, |trees| trees.find::<W>(instance as usize, state, code)) {
            Leaf::Refused => {}
            Leaf::Interpret => return self.interpret(instance, state, steps, targets),
            Leaf::Effect(effect) => {
                effect.apply::<W>(state, targets);
                steps.push((instance, None));
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub fn interpret(
        &mut self,
        instance: u32,
        state: &[u64],
        steps: &mut Steps,
        targets: &mut Vec<u64>,
    ) -> Result<(), Overflow> {
        let (code, start) = (&self.program.instances[instance as usize], targets.len());
        if !self.evaluator.holds(&code.guard, state) {
            return Ok(());
        }
        targets.extend_from_slice(state);
        let exit = self.evaluator.run(&code.effect, &mut targets[start..]).err();
        match exit {
            None => {}
            Some(Exit::Overflow(cell)) => return Err(Overflow(cell)),
            Some(_) => targets.truncate(start),
        }
        if exit != Some(Exit::Abort) {
            steps.push((instance, exit));
        }
        Ok(())
    }

    /// Whether a watched condition holds in the state that was just expanded with these steps.
    #[inline]
    pub fn watch_holds(&mut self, watch: usize, state: &[u64], steps: &[(u32, Option<Exit>)]) -> bool {
        let (program, ended) = (self.program, self.evaluator.ended);
        let code = || Code { condition: &program.watched[watch], effect: &[], fields: &program.layout.fields, ended };
        let tree = program.instances.len() + 2 * watch + usize::from(ended);
        match self.trees.as_mut().map_or(Leaf::Interpret, |trees| trees.find::<0>(tree, state, code)) {
            Leaf::Interpret => {
                self.evaluator.enabled.clear();
                self.evaluator.enabled.extend(steps.iter().map(|step| program.instances[step.0 as usize].call.action));
                self.evaluator.holds(&program.watched[watch], state)
            }
            found => matches!(found, Leaf::Effect(_)),
        }
    }
}
