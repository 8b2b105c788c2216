//! Steps that no rule makes: a message is lost or duplicated, an object crashes, `init` overfills a buffer.

use super::rules::parameters;
use super::schema::Schema;
use super::storage::{Objects, Storage};
use crate::ir::{Action, ActionId, Expr, Failure, Op, Stmt, System, VarId};
use crate::source::Span;

/// Each names its entity, and the message if it has one.
#[derive(Clone, Copy)]
pub enum ImplicitStep {
    Loss(usize, usize),
    Duplication(usize, usize),
    Crash(usize),
    Overflow,
}

pub fn add(schema: &Schema, storage: &Storage, system: &mut System) -> Vec<(ActionId, ImplicitStep)> {
    let mut added = Vec::new();
    for (index, (entity, objects)) in schema.entities.iter().zip(&storage.entities).enumerate() {
        for (at, (message, mailbox)) in entity.messages.values().zip(&objects.mailboxes).enumerate() {
            let (name, origin) = (&message.name.text, message.name.span);
            let arguments = || message.arguments.iter().map(|field| (&field.name, field));
            if message.lossy {
                let (params, key) = parameters(objects.slots, arguments(), system);
                let (guard, effect) = (mailbox.pending.holds(&key), objects.take(at, &key, origin));
                let loss =
                    Action::new(format!("lose {name}"), origin, params, guard, effect).owned_by(objects.component);
                added.push((system.add_action(loss.optional()), ImplicitStep::Loss(index, at)));
            }
            if let Some(copies) = &mailbox.copies {
                let (params, key) = parameters(objects.slots, arguments(), system);
                let has_original = Expr::binary(Op::Gt, mailbox.pending.count(&key), copies.count(&key));
                let guard = mailbox.pending.holds(&key).and(has_original);
                let effect = [objects.arrive(at, &key, origin), vec![copies.add(origin, &key, 2)]].concat();
                let duplication =
                    Action::new(format!("duplicate {name}"), origin, params, guard, effect).owned_by(objects.component);
                added.push((system.add_action(duplication.optional()), ImplicitStep::Duplication(index, at)));
            }
        }
        if let Some((crashed, origin)) = objects.crashed.zip(entity.may_crash) {
            let crash = crash(&entity.name.text, objects, crashed, origin, system);
            added.push((system.add_action(crash), ImplicitStep::Crash(index)));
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

fn crash(entity: &str, objects: &Objects, crashed: VarId, origin: Span, system: &mut System) -> Action {
    let param = system.add_local("self", objects.slots);
    let object = Expr::Local(param);
    let mut effect = vec![Stmt::assign(origin, crashed, [object.clone()], Expr::TRUE)];
    effect.extend(objects.inbox.map(|inbox| Stmt::assign(origin, inbox, [object.clone()], Expr::Int(0))));
    for set in objects.mailboxes.iter().flat_map(|mailbox| [&mailbox.pending].into_iter().chain(&mailbox.copies)) {
        effect.push(set.clear(system, origin, &[Some(object.clone())]));
    }
    let guard = objects.is_live(object.clone()).and(!Expr::read(crashed, [object]));
    Action::new(format!("crash {entity}"), origin, vec![param], guard, effect).owned_by(objects.component).optional()
}
