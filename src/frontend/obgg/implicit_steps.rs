//! Steps that no rule makes: a message is lost or duplicated, an object crashes or restarts, `init` overfills a buffer.

use itertools::Itertools;

use super::data::fill;
use super::schema::{Entity, Schema};
use super::storage::{Objects, Receipt, Storage};
use crate::ir::{Action, ActionId, Expr, Failure, Op, Stmt, StmtKind, System, VarId};
use crate::source::Span;

/// Each names its entity, and the message if it has one.
#[derive(Clone, Copy)]
pub enum ImplicitStep {
    Loss(usize, usize),
    Duplication(usize, usize),
    Crash(usize),
    Restart(usize),
    Overflow,
}

pub fn add(schema: &Schema, storage: &Storage, system: &mut System) -> Vec<(ActionId, ImplicitStep)> {
    let mut added = Vec::new();
    for (index, (entity, objects)) in schema.entities.iter().zip(&storage.entities).enumerate() {
        for (at, (message, mailbox)) in entity.messages.values().zip(&objects.mailboxes).enumerate() {
            let (name, origin) = (&message.name.text, message.name.span);
            let receipt = |system: &mut System| objects.receipt(at, message.cells(message.names()), origin, system);
            if message.lossy {
                let Receipt { params, guard, effect, .. } = receipt(system);
                let loss =
                    Action::new(format!("lose {name}"), origin, params, guard, effect).owned_by(objects.component);
                added.push((system.add_action(loss.optional()), ImplicitStep::Loss(index, at)));
            }
            if let Some(copies) = &mailbox.copies {
                let Receipt { params, key, guard, .. } = receipt(system);
                let has_original = Expr::binary(Op::Gt, mailbox.pending.count(&key), copies.count(&key));
                let guard = guard.and(has_original);
                let effect = [objects.arrive(at, &key, origin), vec![copies.add(origin, &key, 2)]].concat();
                let duplication =
                    Action::new(format!("duplicate {name}"), origin, params, guard, effect).owned_by(objects.component);
                added.push((system.add_action(duplication.optional()), ImplicitStep::Duplication(index, at)));
            }
        }
        if let Some((crashed, origin)) = objects.crashed.zip(entity.may_crash) {
            let crash = crash(entity, objects, crashed, origin, system);
            added.push((system.add_action(crash), ImplicitStep::Crash(index)));
            if entity.may_restart {
                let param = system.add_local("self", objects.slots);
                let (name, guard) =
                    (format!("restart {}", entity.name.text), Expr::read(crashed, [Expr::Local(param)]));
                let effect = vec![Stmt::assign(origin, crashed, [Expr::Local(param)], Expr::FALSE)];
                let restart = Action::new(name, origin, vec![param], guard, effect).owned_by(objects.component);
                added.push((system.add_action(restart.optional()), ImplicitStep::Restart(index)));
            }
        }
    }
    if let Some((origin, buffer)) = storage.overflows_at_start {
        // The bound is reached before any rule applies, so that is the only step.
        system.actions.iter_mut().for_each(|action| action.guard = action.guard.clone().and(Expr::FALSE));
        let effect = vec![Stmt::check(origin, Expr::FALSE, Failure::Bound(buffer))];
        added.push((
            system.add_action(Action::new("init", origin, Vec::new(), Expr::TRUE, effect)),
            ImplicitStep::Overflow,
        ));
    }
    added
}

fn crash(entity: &Entity, objects: &Objects, crashed: VarId, origin: Span, system: &mut System) -> Action {
    let param = system.add_local("self", objects.slots);
    let object = Expr::Local(param);
    let mut effect = vec![Stmt::assign(origin, crashed, [object.clone()], Expr::TRUE)];
    effect.extend(objects.inbox.map(|inbox| Stmt::assign(origin, inbox, [object.clone()], Expr::Int(0))));
    for set in objects.mailboxes.iter().flat_map(|mailbox| [&mailbox.pending].into_iter().chain(&mailbox.copies)) {
        effect.push(set.clear(system, origin, &[Some(object.clone())]));
    }
    effect.extend(objects.links.iter().flat_map(|links| links.clear(&object, origin, system)));
    for (field, &variable) in entity.attributes.values().zip(&objects.attributes) {
        if entity.may_restart && !field.is_durable && is_changed_by_its_owner(variable, system) {
            effect.extend(reset(variable, &object, origin, system));
        }
    }
    let (name, guard) = (format!("crash {}", entity.name.text), objects.is_running(&object));
    Action::new(name, origin, vec![param], guard, effect).owned_by(objects.component).optional()
}

/// Any other attribute keeps what `init` or `new` gave it.
fn is_changed_by_its_owner(variable: VarId, system: &System) -> bool {
    system.actions.iter().filter(|action| action.owner == system[variable].owner).any(|action| {
        let own = Expr::Local(action.params[0]);
        Stmt::any_in(
            &action.effect,
            |kind| matches!(kind, StmtKind::Assign(it, at, _) if *it == variable && at[0] == own),
        )
    })
}

/// Gives an object's attribute the value that it has in the initial state.
fn reset(variable: VarId, object: &Expr, origin: Span, system: &mut System) -> Vec<Stmt> {
    let declared = system[variable].clone();
    if let Ok(&each) = declared.initial.iter().all_equal_value() {
        return vec![fill(variable, object, system.constant(declared.ty, each), origin, system)];
    }
    let cells = system.product(&declared.dims).zip(&declared.initial).map(|(indices, &value)| {
        let indices = system.constants(&declared.dims, &indices);
        let own = [object.clone()].into_iter().chain(indices[1..].iter().cloned());
        let assignment = Stmt::assign(origin, variable, own, system.constant(declared.ty, value));
        Stmt::when(origin, object.clone().equals(indices[0].clone()), vec![assignment])
    });
    cells.collect()
}
