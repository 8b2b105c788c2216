//! Decides which definitions the actions become, and works out when each is enabled.

use itertools::Itertools;

use crate::checker::size::Sizes;
use crate::ir::{ActionId, Expr, FlagId, Interpreter, Move, Stmt, StmtKind, System};
use crate::passes::fold::SymbolicExecutor;
use crate::passes::ground::Grounder;

/// SPIN expands an inline for each instance. Up to this many operations, that takes no noticeable time.
const ALWAYS_SHARED: u64 = 20_000;
/// Operations in a whole model, past which the C compiler takes minutes and gigabytes.
const LARGEST: u64 = 3_000_000;

/// One macro for a guard and one inline for an effect.
pub struct Rule {
    pub action: ActionId,
    /// The arguments, if the rule is for one instance and has no parameters.
    pub fixed: Option<Vec<i64>>,
    /// The guard holds and the effect does not abort.
    pub enabled: Expr,
    /// When each flag that is watched is raised.
    pub flags: Vec<(FlagId, Expr)>,
    pub effect: Vec<Stmt>,
}

/// The rules, and the system with the definitions that they call. Each of the `independent` steps gets its own, which
/// has no check that only other instances need.
pub fn plan(system: &System, watched: &[FlagId], independent: &[Move]) -> Result<(System, Vec<Rule>), String> {
    let mut planner = Planner {
        system,
        watched,
        executor: SymbolicExecutor::new(system),
        grounder: Grounder::new(system).keeping_calls(),
    };
    let actions = system.action_ids().filter(|&action| !system[action].instances.is_empty());
    let samples = actions.map(|action| [None, system[action].instances.first()].map(|it| planner.rule(action, it)));
    let (samples, mut rules, mut total) = (samples.collect_vec(), Vec::new(), 0u64);
    let extended = planner.executor.system().clone();
    let mut sizes = Sizes::new(&extended);
    for [shared, single] in samples {
        let (id, action) = (shared.action, &system[shared.action]);
        let [shared_size, single_size] =
            [&shared, &single].map(|rule| size(rule, &mut sizes).saturating_mul(action.instances.len() as u64));
        let is_shared = shared_size <= ALWAYS_SHARED.max(single_size.saturating_mul(3))
            && independent.iter().all(|step| step.action != id);
        total = total.saturating_add(if is_shared { shared_size } else { single_size });
        if total > LARGEST {
            return Err(too_large(&action.name));
        }
        if is_shared {
            rules.push(shared);
        } else {
            rules.extend(Interpreter(system).moves_of(id).map(|step| planner.rule(id, Some(&step.args))));
        }
    }
    // The first instance of an action may be far smaller than the others.
    let mut sizes = Sizes::new(planner.executor.system());
    match rules.iter().find(|rule| size(rule, &mut sizes) > LARGEST) {
        Some(rule) => Err(too_large(&system[rule.action].name)),
        None => Ok((planner.executor.system().clone(), rules)),
    }
}

fn too_large(action: &str) -> String {
    format!(
        "with `{action}` written out, the model is too large for SPIN to compile; make it smaller with `--set`, or \
         use `--engine builtin`"
    )
}

fn size(rule: &Rule, sizes: &mut Sizes) -> u64 {
    let mut exprs = rule.flags.iter().map(|flag| &flag.1).chain([&rule.enabled]).collect_vec();
    Stmt::visit_all(&rule.effect, &mut |statement| exprs.extend(statement.expressions()));
    exprs.into_iter().map(|expr| sizes.of(expr)).fold(10, u64::saturating_add)
}

struct Planner<'a> {
    system: &'a System,
    watched: &'a [FlagId],
    executor: SymbolicExecutor<'a>,
    grounder: Grounder<'a>,
}

impl Planner<'_> {
    fn rule(&mut self, id: ActionId, fixed: Option<&Vec<i64>>) -> Rule {
        let action = &self.system[id];
        let args = fixed.map_or(&[][..], Vec::as_slice);
        let simplify = |expr: &Expr| self.grounder.with_arguments(expr, &action.params, args);
        let is_decided_in_effect = Stmt::any_in(&action.effect, |kind| match kind {
            StmtKind::Flag(flag) => self.watched.contains(flag),
            other => *other == StmtKind::Abort,
        });
        let (mut enabled, mut flags) = (simplify(&action.guard), Vec::new());
        if is_decided_in_effect {
            let folded = match fixed {
                Some(args) => self.executor.instance(&Move { action: id, args: args.clone() }),
                None => self.executor.action(id),
            };
            // These are simplified already, and call definitions that only the executor's system has.
            flags = folded.flags.iter().filter(|flag| self.watched.contains(&flag.0)).cloned().collect();
            enabled = folded.enabled.clone();
        }
        Rule { action: id, fixed: fixed.cloned(), enabled, flags, effect: executable_part(&action.effect, &simplify) }
    }
}

/// What an enabled step does, without what only lifting or a property reads. Loops stay loops.
fn executable_part(block: &[Stmt], simplify: &impl Fn(&Expr) -> Expr) -> Vec<Stmt> {
    let mut kept = Vec::new();
    for Stmt { origin, kind } in block {
        match kind {
            StmtKind::Assign(variable, indices, value) => {
                kept.push(Stmt::assign(*origin, *variable, indices.iter().map(simplify), simplify(value)));
            }
            StmtKind::Let(local, value) => kept.push(Stmt::set(*origin, *local, simplify(value))),
            StmtKind::If(condition, then, otherwise) => match simplify(condition) {
                Expr::Bool(holds) => kept.extend(executable_part(if holds { then } else { otherwise }, simplify)),
                condition => match (executable_part(then, simplify), executable_part(otherwise, simplify)) {
                    (then, otherwise) if then.is_empty() && otherwise.is_empty() => {}
                    (then, otherwise) if then.is_empty() => kept.push(Stmt::when(*origin, !condition, otherwise)),
                    (then, otherwise) => kept.push(Stmt::branch(*origin, condition, then, otherwise)),
                },
            },
            StmtKind::For(local, body) => {
                let body = executable_part(body, simplify);
                kept.extend((!body.is_empty()).then(|| Stmt::each(*origin, *local, body)));
            }
            StmtKind::Check(condition, failure) => {
                let condition = simplify(condition);
                let always_fails = condition == Expr::FALSE;
                kept.extend((condition != Expr::TRUE).then(|| Stmt::check(*origin, condition, failure.clone())));
                if always_fails {
                    break;
                }
            }
            StmtKind::Abort => break,
            StmtKind::Flag(_) | StmtKind::Note(..) => {}
        }
    }
    kept
}
