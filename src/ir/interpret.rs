//! The reference interpreter: simple and slow. Every trail is replayed on it before it is shown.

use rustc_hash::FxHashMap;

use super::{
    ActionId, BoundId, EventId, Expr, Failure, FaultKind, FlagId, LocalId, NoteId, Quantifier, Role, State, Stmt,
    StmtKind, System, Trigger, VarId,
};
use crate::source::Span;

/// An action with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Move {
    pub action: ActionId,
    pub args: Vec<i64>,
}

/// The IR broke one of its own rules. That is a bug of ours, and never a verdict.
#[derive(Clone, Debug, thiserror::Error)]
#[error("internal error: {0}")]
pub struct Defect(pub String);

/// What happened when a move was tried.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub outcome: Outcome,
    /// As far as the effect got, also if it then aborted or stopped.
    pub state: State,
    pub log: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Refused,
    Aborted,
    Done,
    Stopped(Span, Stop),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Fault(FaultKind, String),
    Bound(BoundId),
}

#[derive(Clone, Debug)]
pub struct Record {
    pub origin: Span,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Wrote { variable: VarId, indices: Vec<i64>, before: i64, after: i64 },
    Noted(NoteId, Vec<i64>),
    Flagged(FlagId),
}

impl Attempt {
    /// A step that faults or reaches a bound counts as enabled.
    pub fn is_enabled(&self) -> bool {
        matches!(self.outcome, Outcome::Done | Outcome::Stopped(..))
    }

    pub fn raises(&self, flag: FlagId) -> bool {
        self.log.iter().any(|record| record.effect == Effect::Flagged(flag))
    }
}

type Locals = FxHashMap<LocalId, i64>;

#[derive(Clone, Copy)]
pub struct Interpreter<'a>(pub &'a System);

/// What an expression is evaluated against.
#[derive(Clone, Copy)]
struct Context<'a> {
    state: &'a State,
    /// The step that produced the state, for event atoms.
    last: Option<(&'a Move, &'a [Record])>,
}

impl Interpreter<'_> {
    /// Every action instance, in a fixed order.
    pub fn moves(&self) -> impl Iterator<Item = Move> + use<'_> {
        self.0.action_ids().flat_map(|action| self.moves_of(action))
    }

    pub fn moves_of(&self, action: ActionId) -> impl Iterator<Item = Move> + use<'_> {
        self.0[action].instances.iter().map(move |args| Move { action, args: args.clone() })
    }

    pub fn attempt(&self, state: &State, step: &Move) -> Result<Attempt, Defect> {
        let mut attempt = Attempt { outcome: Outcome::Refused, state: state.clone(), log: Vec::new() };
        let mut locals = self.arguments(step);
        if self.guard_holds(state, step)? {
            attempt.outcome = self.run(&self.0[step.action].effect, &mut attempt, &mut locals)?;
        }
        Ok(attempt)
    }

    pub fn guard_holds(&self, state: &State, step: &Move) -> Result<bool, Defect> {
        Ok(self.evaluate(&self.0[step.action].guard, Context { state, last: None }, &mut self.arguments(step))? != 0)
    }

    pub fn is_enabled(&self, state: &State, step: &Move) -> Result<bool, Defect> {
        Ok(self.guard_holds(state, step)? && self.attempt(state, step)?.is_enabled())
    }

    /// The value of an expression over the parameters of a move.
    pub fn value_for(&self, expr: &Expr, state: &State, step: &Move) -> Result<i64, Defect> {
        self.evaluate(expr, Context { state, last: None }, &mut self.arguments(step))
    }

    /// Whether a condition holds in a state that `last` has just produced.
    pub fn holds(&self, condition: &Expr, state: &State, last: Option<(&Move, &[Record])>) -> Result<bool, Defect> {
        Ok(self.value(condition, state, last)? != 0)
    }

    pub fn value(&self, expr: &Expr, state: &State, last: Option<(&Move, &[Record])>) -> Result<i64, Defect> {
        self.evaluate(expr, Context { state, last }, &mut Locals::default())
    }

    fn arguments(&self, step: &Move) -> Locals {
        self.0[step.action].params.iter().copied().zip(step.args.iter().copied()).collect()
    }

    fn run(&self, block: &[Stmt], attempt: &mut Attempt, locals: &mut Locals) -> Result<Outcome, Defect> {
        for statement in block {
            let outcome = self.execute(statement, attempt, locals)?;
            if outcome != Outcome::Done {
                return Ok(outcome);
            }
        }
        Ok(Outcome::Done)
    }

    fn execute(&self, statement: &Stmt, attempt: &mut Attempt, locals: &mut Locals) -> Result<Outcome, Defect> {
        let system = self.0;
        let now = Context { state: &attempt.state, last: None };
        let effect = match &statement.kind {
            StmtKind::Assign(variable, indices, value) => {
                let (indices, after) = (self.evaluate_all(indices, now, locals)?, self.evaluate(value, now, locals)?);
                let cell = self.cell(*variable, &indices)?;
                let in_spare_slot =
                    after != 0 && indices == [0] && system.multisets.iter().any(|set| set.counts == *variable);
                if in_spare_slot || !system[system[*variable].ty].range().contains(after) {
                    return Err(Defect(format!("`{}`{indices:?} cannot hold {after}", system[*variable].name)));
                }
                let before = std::mem::replace(&mut attempt.state[cell], after);
                Effect::Wrote { variable: *variable, indices, before, after }
            }
            StmtKind::Let(local, value) => {
                let value = self.evaluate(value, now, locals)?;
                locals.insert(*local, value);
                return Ok(Outcome::Done);
            }
            StmtKind::If(condition, then, otherwise) => {
                let branch = if self.evaluate(condition, now, locals)? != 0 { then } else { otherwise };
                return self.run(branch, attempt, locals);
            }
            StmtKind::For(local, body) => {
                for value in system[system[*local].ty].values() {
                    locals.insert(*local, value);
                    let outcome = self.run(body, attempt, locals)?;
                    if outcome != Outcome::Done {
                        return Ok(outcome);
                    }
                }
                return Ok(Outcome::Done);
            }
            StmtKind::Check(condition, _) if self.evaluate(condition, now, locals)? != 0 => return Ok(Outcome::Done),
            StmtKind::Check(_, failure) => {
                return Ok(Outcome::Stopped(statement.origin, self.stop(failure, now, locals)?));
            }
            StmtKind::Abort => return Ok(Outcome::Aborted),
            StmtKind::Flag(flag) => Effect::Flagged(*flag),
            StmtKind::Note(note, values) => Effect::Noted(*note, self.evaluate_all(values, now, locals)?),
        };
        attempt.log.push(Record { origin: statement.origin, effect });
        Ok(Outcome::Done)
    }

    fn stop(&self, failure: &Failure, now: Context, locals: &mut Locals) -> Result<Stop, Defect> {
        Ok(match failure {
            Failure::Bound(bound) => Stop::Bound(*bound),
            Failure::Fault(kind, message, None) => Stop::Fault(*kind, message.to_string()),
            Failure::Fault(kind, message, Some(value)) => {
                Stop::Fault(*kind, format!("{message} {}", self.evaluate(value, now, locals)?))
            }
        })
    }

    fn cell(&self, variable: VarId, indices: &[i64]) -> Result<usize, Defect> {
        self.0
            .cell(variable, indices)
            .ok_or_else(|| Defect(format!("`{}` has no element {indices:?}", self.0[variable].name)))
    }

    fn evaluate_all(&self, items: &[Expr], now: Context, locals: &mut Locals) -> Result<Vec<i64>, Defect> {
        items.iter().map(|item| self.evaluate(item, now, locals)).collect()
    }

    fn evaluate(&self, expr: &Expr, now: Context, locals: &mut Locals) -> Result<i64, Defect> {
        let system = self.0;
        Ok(match expr {
            Expr::Bool(value) => (*value).into(),
            Expr::Int(value) | Expr::Symbol(_, value) => *value,
            Expr::Read(variable, indices) => {
                now.state[self.cell(*variable, &self.evaluate_all(indices, now, locals)?)?]
            }
            Expr::Lookup(table, key) => system[*table].get(&self.evaluate_all(key, now, locals)?),
            Expr::Local(local) => {
                *locals.get(local).ok_or_else(|| Defect(format!("`{}` is not set", system[*local].name)))?
            }
            Expr::Call(definition, arguments) => {
                let values = self.evaluate_all(arguments, now, locals)?;
                let definition = &system[*definition];
                self.evaluate(&definition.body, now, &mut definition.params.iter().copied().zip(values).collect())?
            }
            Expr::Not(inner) => (self.evaluate(inner, now, locals)? == 0).into(),
            Expr::And(items) => (!any(items.iter(), |item| Ok(self.evaluate(item, now, locals)? == 0))?).into(),
            Expr::Or(items) => any(items.iter(), |item| Ok(self.evaluate(item, now, locals)? != 0))?.into(),
            Expr::Binary(op, operands) => {
                let (left, right) =
                    (self.evaluate(&operands[0], now, locals)?, self.evaluate(&operands[1], now, locals)?);
                op.apply(left, right).ok_or_else(|| Defect(format!("{left} {} {right} has no value", op.symbol())))?
            }
            Expr::Ite(parts) => {
                let chosen = if self.evaluate(&parts[0], now, locals)? != 0 { 1 } else { 2 };
                self.evaluate(&parts[chosen], now, locals)?
            }
            Expr::Quantified(quantifier, local, body) => {
                let values = system[system[*local].ty].values();
                let mut body_at = |value| {
                    locals.insert(*local, value);
                    self.evaluate(body, now, locals)
                };
                match quantifier {
                    Quantifier::Forall => (!any(values, |value| Ok(body_at(value)? == 0))?).into(),
                    Quantifier::Exists => any(values, |value| Ok(body_at(value)? != 0))?.into(),
                    Quantifier::Count | Quantifier::Sum => values.map(body_at).sum::<Result<i64, Defect>>()?,
                }
            }
            Expr::Event(event) => self.has_happened(*event, now)?.into(),
            Expr::Enabled(action) => any(self.moves_of(*action), |step| self.is_enabled(now.state, &step))?.into(),
            Expr::Ended => {
                let ordinary = self.moves().filter(|step| system[step.action].role == Role::Ordinary);
                (!any(ordinary, |step| self.is_enabled(now.state, &step))?).into()
            }
            Expr::Beyond => 0,
        })
    }

    fn has_happened(&self, event: EventId, now: Context) -> Result<bool, Defect> {
        let Some((step, log)) = now.last else { return Ok(false) };
        any(self.0[event].triggers.iter(), |trigger| match trigger {
            Trigger::Action(action, condition) => {
                Ok(*action == step.action && self.value_for(condition, now.state, step)? != 0)
            }
            Trigger::Note(wanted, pattern) => Ok(log.iter().any(|record| {
                matches!(&record.effect, Effect::Noted(note, values) if note == wanted
                    && pattern.iter().zip(values).all(|(wanted, value)| wanted.is_none_or(|wanted| wanted == *value)))
            })),
        })
    }
}

fn any<T>(items: impl Iterator<Item = T>, mut test: impl FnMut(T) -> Result<bool, Defect>) -> Result<bool, Defect> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}
