//! A state in words: what the objects hold, which messages wait, and why no rule takes them.

use indexmap::IndexSet;
use itertools::Itertools;

use super::names::Rule;
use super::{LoweredGrammar, MessageInstance, Object};
use crate::ir::{Expr, Interpreter, Move, State, System};
use crate::lift::view::ValueTable;
use crate::property::TermKind;
use crate::replay::{End, Run};

impl LoweredGrammar {
    pub fn name(&self, system: &System, (entity, slot): Object) -> String {
        system.show_value(self.schema.entities[entity].reference, slot)
    }

    pub fn label(&self, system: &System, instance: &MessageInstance) -> String {
        let message = &self.schema.entities[instance.entity].messages[instance.message];
        let values = message.split(&instance.key).map(|(field, cells)| field.shape.show(cells, system));
        format!("{}({})", message.name.text, values.format(", "))
    }

    pub fn has_crashed(&self, system: &System, state: &State, (entity, slot): Object) -> bool {
        self.storage.entities[entity].crashed.is_some_and(|crashed| state.get(system, crashed, &[slot]) != 0)
    }

    pub fn copies(&self, system: &System, state: &State, instance: &MessageInstance) -> i64 {
        let set = &self.storage.entities[instance.entity].mailboxes[instance.message].pending;
        state.get(system, set.counts, &[system[set.slot_of].get(&instance.key)])
    }

    /// Each different message that waits, with its number of copies.
    pub fn pending(&self, system: &System, state: &State) -> impl Iterator<Item = (MessageInstance, i64)> + use<> {
        let mut pending = Vec::new();
        for (entity, objects) in self.storage.entities.iter().enumerate() {
            for (message, mailbox) in objects.mailboxes.iter().enumerate() {
                let contents = mailbox.pending.contents(system, state).into_iter();
                pending.extend(
                    contents.map(|(key, copies)| (MessageInstance { entity, message, key: key.to_vec() }, copies)),
                );
            }
        }
        pending.into_iter().sorted_by_key(|(instance, _)| instance.receiver())
    }

    fn waits(&self, system: &System, instance: &MessageInstance, copies: i64) -> String {
        let times = if copies == 1 { String::new() } else { format!(" ({copies} times)") };
        format!("{} waits at {}{times}", self.label(system, instance), self.name(system, instance.receiver()))
    }

    fn attribute(&self, system: &System, state: &State, object: Object, attribute: usize) -> String {
        self.name_and_value(system, state, object, attribute).join(" = ")
    }

    fn name_and_value(&self, system: &System, state: &State, (entity, slot): Object, attribute: usize) -> [String; 2] {
        let field = &self.schema.entities[entity].attributes[attribute];
        let first = system[self.storage.entities[entity].attributes[attribute]].offset
            + (slot as usize - 1) * field.shape.size();
        let values = (first..first + field.shape.size()).map(|cell| state[cell]).collect_vec();
        [field.name.text.clone(), field.shape.show(&values, system)]
    }

    fn object(&self, system: &System, state: &State, object: Object) -> Option<String> {
        let attributes = 0..self.storage.entities[object.0].attributes.len();
        let crashed = self.has_crashed(system, state, object).then(|| "crashed".to_owned());
        let facts =
            crashed.into_iter().chain(attributes.map(|at| self.attribute(system, state, object, at))).join(", ");
        (!facts.is_empty()).then(|| format!("{}: {facts}", self.name(system, object)))
    }

    /// Each object that exists, with its attributes and the messages that wait for it.
    pub fn value_tables(&self, system: &System, state: &State) -> Vec<ValueTable> {
        let mut waiting = self.pending(system, state).into_group_map_by(|(instance, _)| instance.receiver());
        let objects = self
            .storage
            .entities
            .iter()
            .enumerate()
            .flat_map(|(entity, objects)| (1..=objects.most).map(move |slot| (entity, slot)));
        let is_live = |&(entity, slot): &Object| {
            self.storage.entities[entity].pool.is_none_or(|pool| state.get(system, pool.live, &[slot]) != 0)
        };
        let table = |object: Object| {
            let attributes = (0..self.storage.entities[object.0].attributes.len())
                .map(|at| Vec::from(self.name_and_value(system, state, object, at)));
            let messages = waiting.remove(&object).unwrap_or_default().into_iter().map(|(instance, copies)| {
                vec![
                    format!("✉ {}", self.label(system, &instance)),
                    if copies == 1 { "waits".into() } else { format!("waits {copies} times") },
                ]
            });
            ValueTable::new(
                self.name(system, object),
                attributes
                    .chain(messages)
                    .chain(self.has_crashed(system, state, object).then(|| vec!["crashed".into()])),
            )
        };
        objects.filter(is_live).map(table).collect()
    }

    pub fn opening(&self, system: &System, initial: &State, participants: &IndexSet<Object>) -> Vec<String> {
        let absent = self.created.iter().filter(|object| !participants.contains(*object)).collect_vec();
        let mut names = absent.iter().take(8).map(|&&object| self.name(system, object)).join(", ");
        if absent.len() > 8 {
            names += &format!(" and {} more", absent.len() - 8);
        }
        if participants.is_empty() {
            return self
                .pending(system, initial)
                .map(|(instance, copies)| self.waits(system, &instance, copies))
                .collect();
        }
        Vec::from_iter((!absent.is_empty()).then(|| format!("Not drawn, since they take no part: {names}")))
    }

    pub fn ending(&self, system: &System, run: &Run, participants: &IndexSet<Object>) -> Vec<String> {
        let state = match run.end {
            End::Stopped(..) => run.before(run.steps.len() - 1),
            _ => run.last_state(),
        };
        let shown = self
            .created
            .iter()
            .filter(|object| participants.is_empty() || participants.contains(*object))
            .chain(participants)
            .unique();
        let mut lines = shown.filter_map(|&object| self.object(system, state, object)).collect_vec();
        let has_ended = Interpreter(system).holds(&Expr::Ended, state, None).unwrap_or(false);
        for (instance, copies) in self.pending(system, state) {
            let waits = self.waits(system, &instance, copies);
            match run.end {
                _ if has_ended => {
                    lines.push(waits + ":");
                    lines.extend(
                        self.why_disabled(system, state, &instance).into_iter().map(|line| format!("  {line}")),
                    );
                }
                End::Loops(start) => {
                    lines.extend(self.starvation(system, run, start, &instance).map(|why| waits + &why))
                }
                _ if participants.contains(&instance.receiver()) => lines.push(waits),
                _ => {}
            }
        }
        lines
    }

    fn rules_for(&self, instance: &MessageInstance) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| (rule.entity, rule.message) == (instance.entity, Some(instance.message)))
    }

    /// The ways in which a rule may take a message.
    fn calls(&self, system: &System, rule: &Rule, instance: &MessageInstance) -> impl Iterator<Item = Move> {
        let instances = system[rule.action].instances.iter().filter(|args| args.starts_with(&instance.key));
        instances.map(|args| Move { action: rule.action, args: args.clone() })
    }

    fn why_disabled(&self, system: &System, state: &State, instance: &MessageInstance) -> Vec<String> {
        let links = &self.storage.entities[instance.entity].links;
        if links.as_ref().is_some_and(|links| !links.is_next(instance.message, &instance.key, state, system)) {
            return vec!["an earlier message on its link comes first".into()];
        }
        let reason = |rule: &Rule| {
            let mut calls = self.calls(system, rule, instance);
            if calls.any(|call| Interpreter(system).guard_holds(state, &call).unwrap_or(false)) {
                return Some(format!("{} finds nothing to choose", rule.name.text));
            }
            let guard = rule.guard.as_ref()?;
            let mut attributes = IndexSet::new();
            guard.visit(&mut |term| {
                let name = match &term.kind {
                    TermKind::Name(name) if rule.arguments.iter().all(|argument| argument.name != name.text) => name,
                    TermKind::Field(_, name) => name,
                    _ => return,
                };
                attributes.extend(self.schema.attribute(rule.entity, name));
            });
            let values = attributes.iter().map(|&at| self.attribute(system, state, instance.receiver(), at)).join(", ");
            let but = if values.is_empty() { String::new() } else { format!(", but {values}") };
            Some(format!("{} needs `{}`{but}", rule.name.text, guard.text()))
        };
        let why_disabled = self.rules_for(instance).filter_map(reason).collect_vec();
        if why_disabled.is_empty() { vec!["no rule takes this message".into()] } else { why_disabled }
    }

    /// How a message that the cycle never takes is passed over.
    fn starvation(&self, system: &System, run: &Run, start: usize, instance: &MessageInstance) -> Option<String> {
        let cycle = &run.steps[start..];
        let calls = self.rules_for(instance).flat_map(|rule| self.calls(system, rule, instance)).collect_vec();
        if cycle.iter().any(|step| calls.contains(&step.call) || self.copies(system, &step.after, instance) == 0) {
            return None;
        }
        let enabled_in = |call: &Move| {
            cycle.iter().filter(|step| Interpreter(system).is_enabled(&step.after, call).unwrap_or(false)).count()
        };
        Some(match calls.iter().map(|call| (enabled_in(call), &system[call.action].name)).max_by_key(|rule| rule.0) {
            Some((states, rule)) if states == cycle.len() => format!(" for ever, though {rule} could always take it"),
            Some((1.., rule)) => format!(" for ever, though {rule} could take it now and then"),
            _ => format!(" for ever: {}", self.why_disabled(system, run.last_state(), instance).join("; ")),
        })
    }
}
