//! What only properties and the idle step can ask: which steps are enabled, and which raise a flag.

use itertools::Itertools;

use crate::checker::search::Sought;
use crate::ir::{ActionId, Expr, Interpreter, Role, System};
use crate::passes::fold::{Folded, SymbolicExecutor};

pub struct Status<'a> {
    system: &'a System,
    pub executor: SymbolicExecutor<'a>,
    ended: Option<Expr>,
}

impl<'a> Status<'a> {
    pub fn new(system: &'a System, executor: SymbolicExecutor<'a>) -> Self {
        Self { system, executor, ended: None }
    }

    fn any_instance(&mut self, actions: &[ActionId], part: impl Fn(Folded) -> Expr) -> Expr {
        let (interpreter, name) = (Interpreter(self.system), "can move");
        let steps = actions.iter().flat_map(|&action| interpreter.moves_of(action));
        let cases = steps.map(|step| part(self.executor.instance(&step))).collect_vec();
        self.executor.share(name, Expr::any(cases))
    }

    pub fn written_out(&mut self, expr: &Expr) -> Expr {
        let system = self.system;
        expr.replace(&mut |part| match part {
            Expr::Enabled(action) => Some(self.any_instance(&[*action], |folded| folded.enabled)),
            Expr::Ended => {
                let ordinary = system.action_ids().filter(|&it| system[it].role == Role::Ordinary).collect_vec();
                let ended = self.ended.take().unwrap_or_else(|| !self.any_instance(&ordinary, |folded| folded.enabled));
                Some(self.ended.insert(ended).clone())
            }
            _ => None,
        })
    }

    pub fn sought(&mut self, sought: &Sought) -> Expr {
        match sought {
            Sought::State(condition) => self.written_out(condition),
            Sought::Flag(flag) => self.any_instance(&self.system.action_ids().collect_vec(), |folded| {
                Expr::any(folded.flags.into_iter().filter(|raised| raised.0 == *flag).map(|raised| raised.1))
            }),
            Sought::Fault => Expr::FALSE,
        }
    }
}
