//! What only properties and the idle step can ask: which steps are enabled, and which raise a flag.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checker::search::Sought;
use crate::ir::{ActionId, Expr, Interpreter, Multiset, Role, System, VarId};
use crate::passes::fold::{Folded, SymbolicExecutor};

pub struct Status<'a> {
    system: &'a System,
    pub executor: SymbolicExecutor<'a>,
    ended: Option<Expr>,
    /// The actions of which a proposition can ask itself whether they are enabled: each takes one token that has all
    /// its arguments. With that place and the rest of the guard.
    pub takers: FxHashMap<ActionId, (VarId, Expr)>,
    has_tokens: bool,
}

impl<'a> Status<'a> {
    pub fn new(system: &'a System, collections: &FxHashSet<VarId>) -> Self {
        let mut executor = SymbolicExecutor::new(system).with_collections(collections.iter().copied());
        let taker = |action: ActionId| {
            let (index, key) = Multiset::required_by(system, system[action].guard.conjuncts().first()?)?;
            let (set, params) = (&system.multisets[index], &system[action].params);
            let has_all = params.iter().map(|&it| Expr::Local(it)).eq(key.iter().cloned());
            if !(has_all && collections.contains(&set.counts) && system.param_types(params) == set.field_types(system))
            {
                return None;
            }
            let enabled = executor.action(action).enabled;
            let (first, rest) = enabled.conjuncts().split_first()?;
            (*first == set.holds(key)).then(|| (action, (set.counts, Expr::all(rest.iter().cloned()))))
        };
        let takers = system.action_ids().filter_map(taker).collect();
        Self { system, executor, ended: None, takers, has_tokens: !collections.is_empty() }
    }

    /// A function cannot look at a place, so where there are many tokens it would need each count as an argument.
    fn share(&mut self, condition: Expr) -> Expr {
        if self.has_tokens { condition } else { self.executor.share("can move", condition) }
    }

    fn any_enabled(&mut self, actions: &[ActionId]) -> Expr {
        let (takers, others): (Vec<ActionId>, Vec<ActionId>) =
            actions.iter().partition(|it| self.takers.contains_key(it));
        Expr::any(takers.into_iter().map(Expr::Enabled)).or(self.any_instance(&others, |folded| folded.enabled))
    }

    fn any_instance(&mut self, actions: &[ActionId], part: impl Fn(Folded) -> Expr) -> Expr {
        let interpreter = Interpreter(self.system);
        let steps = actions.iter().flat_map(|&action| interpreter.moves_of(action));
        let cases = steps.map(|step| part(self.executor.instance(&step))).collect_vec();
        self.share(Expr::any(cases))
    }

    pub fn written_out(&mut self, expr: &Expr) -> Expr {
        let system = self.system;
        expr.replace(&mut |part| match part {
            Expr::Enabled(action) => Some(self.any_enabled(&[*action])),
            Expr::Ended => {
                let ordinary = system.action_ids().filter(|&it| system[it].role == Role::Ordinary).collect_vec();
                let ended = self.ended.take().unwrap_or_else(|| !self.any_enabled(&ordinary));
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
