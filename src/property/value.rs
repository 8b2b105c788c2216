//! Types a term without temporal operators and turns it into an IR expression.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Binder, Domain, HowMany, Infix, Logic, Name, Prefix, Term, TermKind};
use crate::ir::{
    ActionId, Expr, Fairness, Formula, Observed, Op, Part, PartKind, Quantifier, Strength, System, TypeId,
};
use crate::limits;
use crate::source::{Diagnostic, Fallible, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Bool,
    Int,
    /// Values that can only be compared for equality: an enumeration, references of one kind.
    Named(TypeId),
    /// Fits every named sort whose type has a value named `null`. Its expression is the value of that null.
    Null,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub expr: Expr,
    pub sort: Sort,
}

/// One of the values that a quantifier runs over.
pub struct Member {
    pub value: Value,
    /// The condition under which it exists, for things that are created or removed during a run.
    pub live: Expr,
}

/// What names mean. A front end implements this for its properties, and for its own expressions.
pub trait Scope {
    fn system(&mut self) -> &mut System;

    /// A name that no quantifier binds, a field, an index, a call, a text or a tuple.
    fn operand(&mut self, term: &Term, bound: &Bindings) -> Fallible<Value>;

    /// `left == right`, where it is not a comparison of two values, as in `type = window`.
    fn equality(&mut self, _left: &Term, _right: &Term, _bound: &Bindings) -> Option<Fallible<Expr>> {
        None
    }

    /// Any comparison that is not one of two values. `!=` is asked as `==`.
    fn comparison(&mut self, op: Op, [left, right]: [&Term; 2], bound: &Bindings) -> Option<Fallible<Expr>> {
        if op == Op::Eq { self.equality(left, right, bound) } else { None }
    }

    /// What `variable` runs over in `body`: the named domain, or an implied one.
    fn members(&mut self, variable: &Name, _domain: Option<&Name>, _body: &Term) -> Fallible<Vec<Member>> {
        let help = format!("write `{} in LOW..HIGH`", variable.text);
        Err(Diagnostic::error("type", format!("`{}` needs a range", variable.text)).at(variable.span).help(help))
    }

    /// `body in how_many context`. The result is an atom unless `body` is temporal.
    fn within(
        &mut self,
        _body: &Term,
        _how_many: HowMany,
        context: &Name,
        _logic: Logic,
        _bound: &Bindings,
    ) -> Fallible<Formula> {
        Err(Diagnostic::error("type", "this kind of model has no contexts for `in`").at(context.span))
    }

    /// What `--show` asks for.
    fn observed(&mut self, _term: &Term) -> Option<Fallible<Observed>> {
        None
    }

    /// The obligations of `fair strength name`: by default, one for each instance of each action of that name.
    fn fairness(&mut self, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
        fairness_of_actions(self.system(), strength, name)
    }
}

pub fn fairness_of_actions(system: &System, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
    let obligation =
        |action: ActionId| Fairness { strength, actions: vec![action], by_params: system[action].params.len() };
    let found: Vec<Fairness> =
        system.action_ids().filter(|&action| system[action].name == name.text).map(obligation).collect();
    if found.is_empty() {
        return Err(Diagnostic::unknown(
            "rule or action",
            &name.text,
            system.actions.iter().map(|action| &action.name),
        )
        .at(name.span));
    }
    Ok(found)
}

/// The variables of the enclosing quantifiers, which are written out value by value.
#[derive(Clone, Default)]
pub struct Bindings {
    values: Vec<(String, Value)>,
    written_out: Rc<Cell<usize>>,
    /// The parts that have been typed and belong to no larger one yet, if parts are recorded.
    recorded: Option<Rc<RefCell<Vec<Part>>>>,
}

impl Bindings {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.iter().rev().find(|(bound, _)| bound == name).map(|(_, value)| value)
    }

    pub fn with(&self, name: &str, value: Value) -> Self {
        let mut inner = self.clone();
        inner.values.push((name.to_owned(), value));
        inner
    }

    /// Types a term and, if it has one value, records it with the parts that were typed on the way.
    pub fn record<T>(
        &self,
        span: Span,
        kind: PartKind,
        work: impl FnOnce() -> Fallible<T>,
        value: impl FnOnce(&T) -> Option<Value>,
    ) -> Fallible<T> {
        let Some(recorded) = &self.recorded else { return work() };
        let first = recorded.borrow().len();
        let result = work();
        let mut parts = recorded.borrow_mut().split_off(first);
        match kind {
            PartKind::Atom => parts.clear(),
            PartKind::Quantified(_) => parts.retain(|part| matches!(part.kind, PartKind::Instance(_))),
            _ => {}
        }
        let part = |value: Value| Part { span, kind, ty: value.sort.ty(), value: value.expr, parts };
        recorded.borrow_mut().extend(result.as_ref().ok().and_then(value).map(part));
        result
    }

    /// With no variable, and the same count of what has been written out.
    pub fn emptied(&self) -> Self {
        Self { values: Vec::new(), written_out: Rc::clone(&self.written_out), recorded: None }
    }

    pub fn count_size(&self, size: usize, span: Span) -> Fallible<()> {
        self.written_out.set(self.written_out.get().saturating_add(size));
        if self.written_out.get() <= limits::FORMULA_SIZE {
            return Ok(());
        }
        let message = format!("written out, this has more than {} operators", limits::FORMULA_SIZE);
        Err(Diagnostic::error("too-large", message).at(span).help("use smaller ranges, or split it"))
    }
}

impl Value {
    pub fn boolean(expr: Expr) -> Self {
        Self { expr, sort: Sort::Bool }
    }

    pub fn integer(expr: Expr) -> Self {
        Self { expr, sort: Sort::Int }
    }

    pub fn named(ty: TypeId, expr: Expr) -> Self {
        Self { expr, sort: Sort::Named(ty) }
    }

    /// The expression, if it is of the wanted sort.
    pub fn expect(self, wanted: Sort, term: &Term, system: &System) -> Fallible<Expr> {
        match (self.sort, wanted) {
            (Sort::Null, Sort::Named(ty))
                if let Some(null) = self.expr.as_constant().filter(|&null| system[ty].symbol(null) == Some("null")) =>
            {
                Ok(Expr::Symbol(ty, null))
            }
            (found, _) if found == wanted => Ok(self.expr),
            (found, _) => {
                let message = format!(
                    "expected {}, but `{}` is {}",
                    wanted.describe(system),
                    term.text(),
                    found.describe(system)
                );
                let problem = Diagnostic::error("type", message).at(term.span);
                Err(match (found, wanted, &term.kind) {
                    (_, _, TermKind::Quantified(..)) => {
                        problem.help("a quantifier reaches as far right as it can; put it in parentheses")
                    }
                    (Sort::Int, Sort::Bool, _) => problem.help(format!("compare it, as in `{} > 0`", term.text())),
                    _ => problem,
                })
            }
        }
    }
}

impl Sort {
    /// The type that has the names of its values.
    pub fn ty(self) -> Option<TypeId> {
        if let Self::Named(ty) = self { Some(ty) } else { None }
    }

    pub fn describe(self, system: &System) -> String {
        match self {
            Self::Bool => "a condition".into(),
            Self::Int => "an integer".into(),
            Self::Named(ty) => format!("a value of `{}`", system[ty].name),
            Self::Null => "null".into(),
        }
    }
}

pub fn typed(scope: &mut dyn Scope, term: &Term, wanted: Sort, bound: &Bindings) -> Fallible<Expr> {
    value(scope, term, bound)?.expect(wanted, term, scope.system())
}

pub fn condition(scope: &mut dyn Scope, term: &Term, bound: &Bindings) -> Fallible<Expr> {
    typed(scope, term, Sort::Bool, bound)
}

pub fn constant(scope: &mut dyn Scope, term: &Term, bound: &Bindings) -> Fallible<i64> {
    let expr = typed(scope, term, Sort::Int, bound)?;
    let problem = match expr.as_constant() {
        Some(value) if crate::ir::Range::MACHINE.contains(value) => return Ok(value),
        Some(_) => Diagnostic::error("too-large", format!("`{}` does not fit in 32 bits", term.text())),
        None if expr.contains(
            &|part| matches!(part, Expr::Binary(Op::Div | Op::Rem, operands) if operands[1] == Expr::Int(0)),
        ) =>
        {
            Diagnostic::error("type", format!("`{}` divides by zero", term.text()))
        }
        None => Diagnostic::error("type", format!("`{}` is not a constant", term.text()))
            .help("use numbers and parameters here"),
    };
    Err(problem.at(term.span))
}

/// A condition, and the parts that explain its value.
pub fn condition_in_parts(scope: &mut dyn Scope, term: &Term) -> Fallible<(Expr, Option<Part>)> {
    let recorded = Rc::new(RefCell::default());
    let whole = condition(scope, term, &Bindings { recorded: Some(Rc::clone(&recorded)), ..Bindings::default() })?;
    Ok((whole, recorded.take().pop()))
}

pub fn value(scope: &mut dyn Scope, term: &Term, bound: &Bindings) -> Fallible<Value> {
    let kind = match &term.kind {
        TermKind::Prefix(Prefix::Not, _) => PartKind::Not,
        TermKind::Junction(infix, _) => PartKind::Junction(*infix == Infix::Or),
        TermKind::Infix(Infix::Implies, _) => PartKind::Implication,
        TermKind::Infix(..) | TermKind::Prefix(..) => PartKind::Operation,
        TermKind::Quantified(binder, _) => PartKind::Quantified(binder.quantifier),
        _ => PartKind::Atom,
    };
    bound.record(term.span, kind, || typed_value(scope, term, bound), |value| Some(value.clone()))
}

fn typed_value(scope: &mut dyn Scope, term: &Term, bound: &Bindings) -> Fallible<Value> {
    bound.count_size(1, term.span)?;
    if term.is_temporal() {
        let problem = Diagnostic::error(
            "type",
            format!("`{}` is about time, but a value of one state is needed here", term.text()),
        );
        return Err(problem.at(term.span).help("temporal operators and patterns belong in an `ltl` or `ctl` property"));
    }
    Ok(match &term.kind {
        TermKind::Int(value) => Value::integer(Expr::Int(*value)),
        TermKind::Bool(value) => Value::boolean(Expr::Bool(*value)),
        TermKind::Name(name) if let Some(value) = bound.get(&name.text) => value.clone(),
        TermKind::Name(name) if name.is_word("final") => Value::boolean(scope.system().is_final()),
        TermKind::Name(name) if name.is_word("deadlock") => Value::boolean(scope.system().is_deadlock()),
        TermKind::Prefix(Prefix::Minus, inner) => {
            Value::integer(Expr::binary(Op::Sub, Expr::Int(0), typed(scope, inner, Sort::Int, bound)?))
        }
        TermKind::Prefix(_, inner) => Value::boolean(!condition(scope, inner, bound)?),
        TermKind::Junction(infix, parts) => {
            let parts = parts.iter().map(|part| condition(scope, part, bound)).collect::<Fallible<Vec<Expr>>>()?;
            Value::boolean(if *infix == Infix::And { Expr::all(parts) } else { Expr::any(parts) })
        }
        TermKind::Infix(Infix::Value(op @ (Op::Eq | Op::Ne)), operands) => {
            let equal = equality(scope, operands, bound)?;
            Value::boolean(if *op == Op::Eq { equal } else { !equal })
        }
        TermKind::Infix(Infix::Value(op), operands)
            if op.is_comparison()
                && let Some(special) = scope.comparison(*op, operands.each_ref(), bound) =>
        {
            Value::boolean(special?)
        }
        TermKind::Infix(Infix::Value(op), operands) => {
            let (left, right) =
                (typed(scope, &operands[0], Sort::Int, bound)?, typed(scope, &operands[1], Sort::Int, bound)?);
            Value {
                expr: Expr::binary(*op, left, right),
                sort: if op.is_comparison() { Sort::Bool } else { Sort::Int },
            }
        }
        TermKind::Infix(infix @ (Infix::Iff | Infix::Implies), operands) => {
            let (left, right) = (condition(scope, &operands[0], bound)?, condition(scope, &operands[1], bound)?);
            Value::boolean(if *infix == Infix::Iff { left.equals(right) } else { left.implies(right) })
        }
        TermKind::Quantified(binder, body) => quantified(scope, binder, body, bound)?,
        TermKind::Within(body, how_many, context) => {
            let atom = scope.within(body, *how_many, context, Logic::Invariant, bound)?;
            let temporal =
                || Diagnostic::error("type", "this context does not give a condition on one state").at(term.span);
            Value::boolean(atom.as_condition().ok_or_else(temporal)?.clone())
        }
        _ => scope.operand(term, bound)?,
    })
}

fn equality(scope: &mut dyn Scope, [left, right]: &[Term; 2], bound: &Bindings) -> Fallible<Expr> {
    if let Some(special) = scope.comparison(Op::Eq, [left, right], bound) {
        return special;
    }
    let (first, second) = (value(scope, left, bound)?, value(scope, right, bound)?);
    let sort = if first.sort == Sort::Null { second.sort } else { first.sort };
    Ok(first.expect(sort, left, scope.system())?.equals(second.expect(sort, right, scope.system())?))
}

fn quantified(scope: &mut dyn Scope, binder: &Binder, body: &Term, bound: &Bindings) -> Fallible<Value> {
    let mut bodies = Vec::new();
    for (inner, live) in instances(scope, binder, body, bound)? {
        let values = inner.values[bound.values.len()..].iter().map(|(name, value)| (name.clone(), value.expr.clone()));
        let instance = || match binder.quantifier {
            Quantifier::Forall => Ok(live.implies(condition(scope, body, &inner)?)),
            Quantifier::Exists | Quantifier::Count => Ok(live.and(condition(scope, body, &inner)?)),
            Quantifier::Sum => Ok(Expr::ite(live, typed(scope, body, Sort::Int, &inner)?, Expr::Int(0))),
        };
        let kind = PartKind::Instance(values.collect());
        bodies.push(bound.record(body.span, kind, instance, |expr| Some(Value::integer(expr.clone())))?);
    }
    let sort = if matches!(binder.quantifier, Quantifier::Count | Quantifier::Sum) { Sort::Int } else { Sort::Bool };
    Ok(Value { expr: binder.quantifier.combine(bodies), sort })
}

/// Each way to bind a quantifier's variables, with the condition under which it counts.
pub(super) fn instances(
    scope: &mut dyn Scope,
    binder: &Binder,
    body: &Term,
    bound: &Bindings,
) -> Fallible<Vec<(Bindings, Expr)>> {
    let mut instances = vec![(bound.clone(), Expr::TRUE)];
    for variable in &binder.variables {
        let members = match &binder.domain {
            Domain::Named(domain) => scope.members(variable, Some(domain), body)?,
            Domain::Implied => scope.members(variable, None, body)?,
            Domain::Range(ends) => {
                let (low, high) = (constant(scope, &ends[0], bound)?, constant(scope, &ends[1], bound)?);
                bound.count_size(usize::try_from(high - low).unwrap_or(0), variable.span)?;
                (low..=high).map(|value| Member { value: Value::integer(Expr::Int(value)), live: Expr::TRUE }).collect()
            }
        };
        bound.count_size(instances.len() * members.len(), variable.span)?;
        let extended = itertools::iproduct!(&instances, &members);
        instances = extended
            .map(|((outer, live), member)| {
                (outer.with(&variable.text, member.value.clone()), live.clone().and(member.live.clone()))
            })
            .collect();
    }
    Ok(instances)
}
