//! Refuses a system that is past a limit, or that a front end got wrong.

use rustc_hash::FxHashSet;

use crate::ir::{BOOL, Expr, LocalId, Multiset, Op, Quantifier, Range, Stmt, StmtKind, System};
use crate::limits;
use crate::source::{Diagnostic, Fallible, Span};

/// Types, arities and the use of locals. A failure here is a bug in a front end.
pub fn well_formed(system: &System) -> Fallible<()> {
    let defect =
        |origin: Span, what: String| Diagnostic::error("internal", format!("internal error: {what}")).at(origin);
    for variable in &system.variables {
        let range = system[variable.ty].range();
        if range.low > range.high || variable.initial.iter().any(|&value| !range.contains(value)) {
            return Err(defect(variable.origin, format!("`{}` starts outside its type", variable.name)));
        }
    }
    for id in system.variable_ids() {
        let (variable, set) = (&system[id], Multiset::counted_by(system, id));
        let indices = set.map_or(&variable.dims[..], |set| set.field_types(system));
        if variable.owner.is_some_and(|owner| !indices.starts_with(&system[owner].keys)) {
            return Err(defect(variable.origin, format!("`{}` lacks the key of its owner", variable.name)));
        }
    }
    for (id, action) in system.action_ids().zip(&system.actions) {
        let has_several = action.owner.is_some_and(|owner| system.product_size(&system[owner].keys) > 1);
        if has_several && system.acting_parameter(id).is_none() {
            return Err(defect(action.origin, format!("`{}` does not say which instance acts", action.name)));
        }
        let mut set = action.params.iter().copied().collect();
        expect(system, &action.guard, true, &mut set).map_err(|what| defect(action.origin, what))?;
        block(system, &action.effect, &mut set).map_err(|(origin, what)| defect(origin, what))?;
    }
    for property in &system.properties {
        for condition in property.goal.conditions() {
            expect(system, condition, true, &mut FxHashSet::default()).map_err(|what| defect(property.origin, what))?;
        }
    }
    Ok(())
}

/// Gives whether the block can run to its end. `set` holds the locals that have a value on every such path.
fn block(system: &System, statements: &[Stmt], set: &mut FxHashSet<LocalId>) -> Result<bool, (Span, String)> {
    for statement in statements {
        let at = |what| (statement.origin, what);
        match &statement.kind {
            StmtKind::Assign(variable, indices, value) => {
                let boolean = system[*variable].ty == BOOL;
                expect(system, &Expr::read(*variable, indices.clone()), boolean, set).map_err(at)?;
                expect(system, value, boolean, set).map_err(at)?;
            }
            StmtKind::Let(local, value) => {
                expect(system, value, system[*local].ty == BOOL, set).map_err(at)?;
                set.insert(*local);
            }
            StmtKind::If(condition, then, otherwise) => {
                expect(system, condition, true, set).map_err(at)?;
                let mut other_set = set.clone();
                match (block(system, then, set)?, block(system, otherwise, &mut other_set)?) {
                    (true, true) => set.retain(|local| other_set.contains(local)),
                    (true, false) => {}
                    (false, true) => *set = other_set,
                    (false, false) => return Ok(false),
                }
            }
            StmtKind::For(local, body) => {
                let mut inner = set.clone();
                inner.insert(*local);
                block(system, body, &mut inner)?;
            }
            StmtKind::Check(Expr::Bool(false), _) | StmtKind::Abort => return Ok(false),
            StmtKind::Check(condition, _) => expect(system, condition, true, set).map_err(at)?,
            StmtKind::Note(_, values) => {
                values.iter().try_for_each(|value| expect(system, value, system.is_boolean(value), set)).map_err(at)?;
            }
            StmtKind::Flag(_) => {}
        }
    }
    Ok(true)
}

fn expect(system: &System, expr: &Expr, boolean: bool, set: &mut FxHashSet<LocalId>) -> Result<(), String> {
    let are_boolean = |types: &[_]| types.iter().map(|&ty| ty == BOOL).collect();
    let wanted: Vec<bool> = match expr {
        Expr::Local(local) if !set.contains(local) => {
            return Err(format!("`{}` may have no value", system[*local].name));
        }
        Expr::Quantified(quantifier, local, body) => {
            let added = set.insert(*local);
            expect(system, body, *quantifier != Quantifier::Sum, set)?;
            if added {
                set.remove(local);
            }
            Vec::new()
        }
        Expr::Read(variable, _) => are_boolean(&system[*variable].dims),
        Expr::Lookup(table, _) => are_boolean(&system[*table].dims),
        Expr::Call(definition, _) => are_boolean(&system.param_types(&system[*definition].params)),
        Expr::Binary(Op::Eq | Op::Ne, operands) => vec![system.is_boolean(&operands[0]); 2],
        Expr::Binary(..) => vec![false; 2],
        Expr::Ite(_) => vec![true, boolean, boolean],
        _ => vec![true; expr.children().len()],
    };
    let right_arity = matches!(expr, Expr::Quantified(..)) || wanted.len() == expr.children().len();
    if system.is_boolean(expr) != boolean || !right_arity {
        return Err(format!("`{}` is ill-typed", system.show(expr)));
    }
    expr.children().iter().zip(wanted).try_for_each(|(child, boolean)| expect(system, child, boolean, set))
}

pub fn within_limits(system: &System) -> Fallible<()> {
    refuse_many_cells(system)?;
    let mut total = 0u64;
    for action in &system.actions {
        fits_machine(system, &action.guard, action.origin)?;
        let mut statements = Vec::new();
        Stmt::visit_all(&action.effect, &mut |statement| statements.push(statement));
        for statement in statements {
            statement.expressions().into_iter().try_for_each(|expr| fits_machine(system, expr, statement.origin))?;
        }
        total = total.saturating_add(
            ground_size(system, &action.guard, &action.effect).saturating_mul(action.instances.len() as u64),
        );
        if total > limits::GROUND_SIZE {
            return Err(too_large(
                format!("written out, the model has more than {} operations", limits::GROUND_SIZE),
                action.origin,
            ));
        }
    }
    for property in &system.properties {
        property
            .goal
            .conditions()
            .into_iter()
            .try_for_each(|condition| fits_machine(system, condition, property.origin))?;
    }
    Ok(())
}

pub fn too_large(message: String, origin: Span) -> Diagnostic {
    Diagnostic::error("too-large", message).at(origin).help("use smaller ranges or fewer objects")
}

/// A multiset counts only once its slots are known, so this is called before and after they are.
pub fn refuse_many_cells(system: &System) -> Fallible<()> {
    let mut total = 0usize;
    for variable in &system.variables {
        total = total.saturating_add(system.product_size(&variable.dims));
        if total > limits::CELLS {
            return Err(too_large(format!("a state would hold more than {} values", limits::CELLS), variable.origin));
        }
    }
    Ok(())
}

/// The checkers compute in 32 bits, so anything wider could be decided by an overflow.
fn fits_machine(system: &System, expr: &Expr, origin: Span) -> Fallible<()> {
    let is_wide = |part: &Expr| !system.is_boolean(part) && !system.range(part).within(Range::MACHINE);
    if expr.contains(&is_wide) {
        return Err(too_large("a value computed here may not fit in 32 bits".into(), origin));
    }
    Ok(())
}

/// How many operations one instance has once its loops and quantifiers are written out.
pub fn ground_size(system: &System, guard: &Expr, effect: &[Stmt]) -> u64 {
    let repeated = |local: LocalId, size: u64| size.saturating_mul(system[system[local].ty].size() as u64);
    let total = |sizes: &mut dyn Iterator<Item = u64>| sizes.fold(1, u64::saturating_add);
    let inside = total(&mut guard.children().iter().map(|child| ground_size(system, child, &[])));
    let own = match guard {
        Expr::Quantified(_, local, _) => repeated(*local, inside),
        Expr::Call(definition, _) => inside.saturating_add(ground_size(system, &system[*definition].body, &[])),
        _ => inside,
    };
    let statements = effect.iter().map(|statement| match &statement.kind {
        StmtKind::If(condition, then, otherwise) => {
            ground_size(system, condition, then).saturating_add(ground_size(system, &Expr::TRUE, otherwise))
        }
        StmtKind::For(local, body) => repeated(*local, ground_size(system, &Expr::TRUE, body)),
        _ => total(&mut statement.expressions().into_iter().map(|expr| ground_size(system, expr, &[]))),
    });
    statements.fold(own, u64::saturating_add)
}
