//! The atoms of properties: that a rule was applied, what waits, and what has crashed.

use super::names::{Local, Names, Place, PropertyNames, Rule};
use super::storage::Storage;
use crate::ir::{Expr, Trigger};
use crate::property::{Bindings, Name, Sort, Term, TermKind, Value};
use crate::source::{Diagnostic, Fallible};

impl Names<'_> {
    /// `Rule` or `Rule(condition)`; nothing if there is no such rule.
    pub fn event(&mut self, name: &Name, condition: Option<&Term>, bound: &Bindings) -> Option<Fallible<Value>> {
        let Place::Property(property_names) = self.place else { return None };
        let rule = property_names.rules.iter().find(|rule| rule.name.text == name.text && self.receiver.is_none())?;
        let holds = condition.map_or(Ok(Expr::TRUE), |condition| self.condition_on(rule, condition, bound));
        Some(holds.map(|holds| {
            let title = match holds {
                Expr::Bool(true) => name.text.clone(),
                _ => format!("{}({})", name.text, self.system.show(&holds)),
            };
            Value::boolean(self.system.event(title, vec![Trigger::Action(rule.action, holds)]))
        }))
    }

    /// An argument goes by the rule's name for it, and by the message's where that hides nothing.
    fn condition_on(&mut self, rule: &Rule, condition: &Term, bound: &Bindings) -> Fallible<Expr> {
        let entity = &self.schema.entities[rule.entity];
        let declared = rule.message.iter().flat_map(|&message| entity.messages[message].names()).zip(&rule.arguments);
        let declared = declared.map(|(name, argument)| Local { name: name.text.clone(), ..argument.clone() });
        let locals =
            declared.filter(|local| !entity.attributes.contains_key(&local.name)).chain(rule.arguments.clone());
        let receiver = (rule.entity, Expr::Local(self.system[rule.action].params[0]));
        let holds = self.inside(Some(receiver), locals.collect()).typed(condition, Sort::Bool, bound)?;
        if holds.contains(&|part| *part == Expr::Ended) {
            let problem = Diagnostic::error("type", "`final` and `deadlock` cannot stand inside a rule's condition");
            return Err(problem.at(condition.span).help(format!("write `{} && ...`", rule.name.text)));
        }
        Ok(holds)
    }

    pub fn atom(
        &mut self,
        words: &PropertyNames,
        name: &Name,
        arguments: &[Term],
        bound: &Bindings,
    ) -> Fallible<Value> {
        if let Some(extra) = arguments.get(1 + usize::from(name.is_word("pending"))) {
            let most = if name.is_word("pending") { "at most two arguments" } else { "one argument" };
            let problem = Diagnostic::error("arity", format!("`{}` takes {most} here", name.text));
            return Err(problem.at(extra.span).help("join conditions with `&&`, as in `Rule(a == 1 && b)`"));
        }
        match arguments.first() {
            Some(what) if name.is_word("pending") => self.pending(words.storage, what, arguments.get(1), bound),
            condition if let Some(event) = self.event(name, condition, bound) => event,
            Some(object) if name.is_word("crashed") => {
                let (entity, slot) = self.object(object, bound)?;
                let never = || {
                    let entity = &self.schema.entities[entity].name.text;
                    Diagnostic::error("type", format!("a `{entity}` never crashes"))
                        .at(object.span)
                        .help(format!("declare it as `entity {entity} may crash`"))
                };
                Ok(Value::boolean(Expr::read(words.storage.entities[entity].crashed.ok_or_else(never)?, [slot])))
            }
            _ if self.receiver.is_some() => {
                Err(Diagnostic::error("type", "a rule's condition cannot name another event").at(name.span))
            }
            _ => {
                let rules = words.rules.iter().map(|rule| rule.name.text.as_str());
                Err(self.schema.unknown("rule", name, rules.chain(["pending", "crashed"]).chain(self.function_names())))
            }
        }
    }

    /// `pending(object.Message)` with or without a condition, or `pending(object)` for all its messages.
    fn pending(
        &mut self,
        storage: &Storage,
        what: &Term,
        condition: Option<&Term>,
        bound: &Bindings,
    ) -> Fallible<Value> {
        if let TermKind::Field(owner, name) = &what.kind {
            let (entity, object) = self.object(owner, bound)?;
            let message = self.schema.message(entity, name);
            if message.is_ok() || self.schema.attribute(entity, name).is_err() {
                let (schema, message) = (self.schema, message?);
                let waiting = &storage.entities[entity].mailboxes[message].pending;
                let Some(condition) = condition else {
                    return Ok(Value::integer(waiting.total(self.system, &[Some(object)])));
                };
                let (slot, key) = waiting.any_key(self.system);
                let arguments = schema.entities[entity].messages[message].split(&key);
                let locals =
                    arguments.map(|(field, cells)| Local::new(&field.name, field.shape.with_cells(cells.to_vec())));
                let holds = self.inside(Some((entity, object.clone())), locals.collect()).typed(
                    condition,
                    Sort::Bool,
                    bound,
                )?;
                if holds.is_about_steps() {
                    return Err(Diagnostic::error("type", "this must be a condition on the message").at(condition.span));
                }
                return Ok(Value::integer(waiting.total_where(slot, key[0].clone().equals(object), holds)));
            }
        }
        if let Some(condition) = condition {
            let problem = Diagnostic::error("type", "a condition needs one kind of message").at(condition.span);
            return Err(problem.help(format!("write `pending({}.Message, ...)`", what.text())));
        }
        let (entity, object) = self.object(what, bound)?;
        Ok(Value::integer(storage.entities[entity].waiting(object, self.system)))
    }
}
