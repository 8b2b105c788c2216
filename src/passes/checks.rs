//! Puts a check before everything that may leave a range, miss an array or divide by zero.
//!
//! Afterwards no evaluation can go wrong, so no checker's own overflow behaviour decides a verdict.

use crate::ir::{
    Action, EventId, Expr, Failure, FaultKind, LocalId, Op, Quantifier, Range, Stmt, StmtKind, System, Trigger, TypeId,
    VarId, VariableKind,
};

pub fn make_faults_explicit(system: &mut System) {
    for id in system.action_ids() {
        let (guard, effect) = checked_action(system, &system[id]);
        (system[id].guard, system[id].effect) = (guard, effect);
    }
    make_properties_total(system);
}

/// An action whose guard would fault counts as enabled, and its effect is that fault.
fn checked_action(system: &System, action: &Action) -> (Expr, Vec<Stmt>) {
    let conjuncts = action.guard.conjuncts();
    let mut known = KnownRanges { system, facts: Vec::new() };
    let (mut guard, mut effect) = (action.guard.clone(), Vec::new());
    for (at, conjunct) in conjuncts.iter().enumerate() {
        if !known.preconditions(conjunct).is_empty() {
            let rest = Expr::all(conjuncts[at..].iter().cloned());
            let preconditions = known.preconditions(&rest);
            let defined = Expr::all(preconditions.iter().map(|precondition| precondition.0.clone()));
            guard = Expr::all(conjuncts[..at].iter().cloned()).and(defined.implies(rest));
            effect.extend(
                preconditions.into_iter().map(|(condition, failure)| Stmt::check(action.origin, condition, failure)),
            );
            break;
        }
        known.learn(conjunct);
    }
    effect.extend(known.block(&action.effect));
    (guard, effect)
}

/// An atom is false where it has no value, and the property remembers where that is.
fn make_properties_total(system: &mut System) {
    let defined = |system: &System, condition: &Expr| {
        Expr::all(
            KnownRanges { system, facts: Vec::new() }
                .preconditions(condition)
                .into_iter()
                .map(|precondition| precondition.0),
        )
    };
    let mut undefined_events = Vec::new();
    for event in (0..system.events.len() as u32).map(EventId) {
        let (mut total, mut undefined) = (system[event].triggers.clone(), Vec::new());
        for trigger in &mut total {
            if let Trigger::Action(action, condition) = trigger {
                let defined = defined(system, condition);
                undefined.extend((defined != Expr::TRUE).then(|| Trigger::Action(*action, !defined.clone())));
                *condition = defined.and(condition.clone());
            }
        }
        system[event].triggers = total;
        let name = format!("{} undefined", system[event].name);
        undefined_events.push(if undefined.is_empty() { Expr::FALSE } else { system.event(name, undefined) });
    }
    let mut properties = std::mem::take(&mut system.properties);
    for property in &mut properties {
        let mut undefined = vec![property.undefined.clone()];
        for condition in property.goal.conditions() {
            undefined.push(!defined(system, condition));
            condition.visit(&mut |part| {
                if let Expr::Event(event) = part {
                    undefined.push(undefined_events[event.index()].clone());
                }
            });
        }
        property.undefined = Expr::any(undefined);
        let mut total = |condition: &Expr| defined(system, condition).and(condition.clone());
        property.goal = property.goal.map_conditions(&mut total);
        property.vacuous_if = property.vacuous_if.as_ref().map(|goal| goal.map_conditions(&mut total));
    }
    system.properties = properties;
}

/// A condition that must hold, and the failure if it does not. Each may rely on those before it.
type Precondition = (Expr, Failure);

/// Ranges that enclosing conditions give to expressions, which spare checks that cannot fail.
#[derive(Clone)]
struct KnownRanges<'a> {
    system: &'a System,
    facts: Vec<(Expr, Range)>,
}

impl KnownRanges<'_> {
    /// Older facts are dropped, which only costs a spare check, so that long effects take linear time.
    const MOST_FACTS: usize = 32;

    fn range(&self, expr: &Expr) -> Range {
        self.system.range_given(expr, &|part| self.facts.iter().rev().find(|fact| fact.0 == *part).map(|fact| fact.1))
    }

    fn learn(&mut self, condition: &Expr) {
        for conjunct in condition.conjuncts() {
            let Expr::Binary(op, operands) = conjunct else { continue };
            let (Range { low, high }, other) = (self.range(&operands[0]), self.range(&operands[1]));
            let narrower = match op {
                Op::Eq => other,
                Op::Ne if other == Range::only(low) => Range { low: low + 1, high },
                Op::Ne if other == Range::only(high) => Range { low, high: high - 1 },
                Op::Lt => Range { low, high: other.high.saturating_sub(1) },
                Op::Le => Range { low, high: other.high },
                Op::Gt => Range { low: other.low.saturating_add(1), high },
                Op::Ge => Range { low: other.low, high },
                _ => continue,
            };
            let narrower = narrower.intersection(Range { low, high });
            if narrower.low <= narrower.high {
                self.facts.drain(..self.facts.len().saturating_sub(Self::MOST_FACTS));
                self.facts.push((operands[0].clone(), narrower));
            }
        }
    }

    fn given(&self, condition: &Expr) -> Self {
        let mut inner = self.clone();
        inner.learn(condition);
        inner
    }

    fn forget_what_changes(&mut self, block: &[Stmt]) {
        let (mut variables, mut locals): (Vec<VarId>, Vec<LocalId>) = Default::default();
        Stmt::visit_all(block, &mut |statement| match statement.kind {
            StmtKind::Assign(variable, ..) => variables.push(variable),
            StmtKind::Let(local, _) | StmtKind::For(local, _) => locals.push(local),
            _ => {}
        });
        let changes = |part: &Expr| match part {
            Expr::Read(variable, _) => variables.contains(variable),
            Expr::Local(local) => locals.contains(local),
            Expr::Call(..) => true,
            _ => false,
        };
        self.facts.retain(|fact| !fact.0.contains(&changes));
    }

    fn block(&mut self, block: &[Stmt]) -> Vec<Stmt> {
        let mut checked = Vec::new();
        for statement in block {
            let preconditions = self.statement_demands(statement).into_iter();
            checked.extend(preconditions.map(|(condition, failure)| Stmt::check(statement.origin, condition, failure)));
            let before = self.clone();
            self.forget_what_changes(std::slice::from_ref(statement));
            checked.push(match &statement.kind {
                StmtKind::If(condition, then, otherwise) => {
                    let (then, otherwise) =
                        (before.given(condition).block(then), before.given(&!condition.clone()).block(otherwise));
                    Stmt::branch(statement.origin, condition.clone(), then, otherwise)
                }
                StmtKind::For(local, body) => Stmt::each(statement.origin, *local, self.clone().block(body)),
                StmtKind::Check(Expr::Bool(true), _) => continue,
                StmtKind::Check(condition, _) => {
                    self.learn(condition);
                    statement.clone()
                }
                _ => statement.clone(),
            });
        }
        checked
    }

    fn statement_demands(&self, statement: &Stmt) -> Vec<Precondition> {
        let system = self.system;
        let (name, ty, value, mut preconditions) = match &statement.kind {
            StmtKind::Assign(variable, indices, value) => {
                let mut preconditions = self.preconditions(&Expr::read(*variable, indices.clone()));
                for precondition in self.preconditions(value) {
                    if !preconditions.contains(&precondition) {
                        preconditions.push(precondition);
                    }
                }
                let variable = &system[*variable];
                if let VariableKind::Counter(bound) = variable.kind {
                    let below_top = self.within(value, Range { low: i64::MIN, high: system[variable.ty].high });
                    preconditions.extend(below_top.zip(bound.map(Failure::Bound)));
                    return preconditions;
                }
                (&variable.name, variable.ty, value, preconditions)
            }
            StmtKind::Let(local, value) => (&system[*local].name, system[*local].ty, value, self.preconditions(value)),
            _ => return statement.expressions().into_iter().flat_map(|expr| self.preconditions(expr)).collect(),
        };
        let message = || format!("`{name}` takes {}..{}, but is given", system[ty].low, system[ty].high);
        let fault = |condition| (condition, Failure::Fault(FaultKind::Range, message().into(), Some(value.clone())));
        preconditions.extend(self.within(value, system[ty].range()).map(fault));
        preconditions
    }

    /// The condition that `value` is in `allowed`, unless that is certain.
    fn within(&self, value: &Expr, allowed: Range) -> Option<Expr> {
        Some(value.is_within(self.range(value), allowed)).filter(|condition| *condition != Expr::TRUE)
    }

    /// The preconditions for an expression to have a value.
    fn preconditions(&self, expr: &Expr) -> Vec<Precondition> {
        let system = self.system;
        let under = |condition: Expr, inner: &Expr| -> Vec<Precondition> {
            let preconditions = self.given(&condition).preconditions(inner).into_iter();
            preconditions.map(|(precondition, failure)| (condition.clone().implies(precondition), failure)).collect()
        };
        match expr {
            Expr::And(items) | Expr::Or(items) => {
                let (mut known, mut passed, mut preconditions) = (self.clone(), Vec::new(), Vec::new());
                for item in items.iter() {
                    let reached = |(precondition, failure): Precondition| {
                        (Expr::all(passed.iter().cloned()).implies(precondition), failure)
                    };
                    preconditions.extend(known.preconditions(item).into_iter().map(reached));
                    let goes_on = if matches!(expr, Expr::And(_)) { item.clone() } else { !item.clone() };
                    known.learn(&goes_on);
                    passed.push(goes_on);
                }
                preconditions
            }
            Expr::Ite(parts) => {
                [self.preconditions(&parts[0]), under(parts[0].clone(), &parts[1]), under(!parts[0].clone(), &parts[2])]
                    .concat()
            }
            Expr::Quantified(_, local, body) => {
                let mut inner = self.clone();
                inner.facts.retain(|fact| !fact.0.contains(&|part| *part == Expr::Local(*local)));
                let for_all = |(precondition, failure): Precondition| {
                    let failure = match failure {
                        Failure::Fault(kind, message, Some(_)) => {
                            Failure::fault(kind, format!("{message} another value"))
                        }
                        other => other,
                    };
                    (Expr::quantified(Quantifier::Forall, *local, precondition), failure)
                };
                inner.preconditions(body).into_iter().map(for_all).collect()
            }
            _ => {
                let mut preconditions: Vec<Precondition> =
                    expr.children().iter().flat_map(|child| self.preconditions(child)).collect();
                match expr {
                    Expr::Read(variable, indices) => preconditions.extend(self.index_demands(
                        &system[*variable].name,
                        &system[*variable].dims,
                        indices,
                    )),
                    Expr::Lookup(table, key) => {
                        preconditions.extend(self.index_demands(&system[*table].name, &system[*table].dims, key))
                    }
                    Expr::Call(definition, arguments) => {
                        let definition = &system[*definition];
                        preconditions.extend(self.index_demands(
                            &definition.name,
                            &system.param_types(&definition.params),
                            arguments,
                        ));
                        preconditions
                            .extend(self.preconditions(&definition.body.substitute(&definition.params, arguments)));
                    }
                    Expr::Binary(Op::Div | Op::Rem, operands) if self.range(&operands[1]).contains(0) => {
                        preconditions.push((
                            operands[1].clone().with(Op::Ne, 0),
                            Failure::fault(FaultKind::Division, "this divides by zero"),
                        ));
                    }
                    _ => {}
                }
                preconditions
            }
        }
    }

    fn index_demands(&self, name: &str, dims: &[TypeId], indices: &[Expr]) -> Vec<Precondition> {
        let precondition = |(&dim, index): (&TypeId, &Expr)| {
            let range = self.system[dim].range();
            let condition = self.within(index, range)?;
            let message = format!("`{name}` is indexed by {}..{}, but is given", range.low, range.high);
            Some((condition, Failure::Fault(FaultKind::Index, message.into(), Some(index.clone()))))
        };
        dims.iter().zip(indices).filter_map(precondition).collect()
    }
}
