//! The grammar as a whole: what `inspect` lists, its warnings, and who sends what to whom.

use itertools::Itertools;

use super::LoweredGrammar;
use crate::frontend::Reader;
use crate::ir::{Stmt, StmtKind, System};
use crate::lift::dot::{Attributes, Dot, Id};
use crate::source::Diagnostic;

impl LoweredGrammar {
    pub fn describe(&self, system: &System, reader: &mut Reader) {
        reader.summarise("objects", self.created.len());
        let entities = self.schema.entities.iter().zip(&self.storage.entities).enumerate();
        for (index, (entity, objects)) in entities {
            let names = (1..=objects.initial).map(|slot| self.name(system, (index, slot)));
            let rules = self.rules.iter().filter(|rule| rule.entity == index).map(|rule| &rule.name.text);
            let lists = [
                ("objects at the start", names.collect_vec().join(", ")),
                ("attributes", entity.attributes.keys().join(", ")),
                ("messages", entity.messages.keys().join(", ")),
                ("rules", rules.collect_vec().iter().join(", ")),
            ];
            let lines = lists.iter().filter(|list| !list.1.is_empty()).map(|(title, list)| format!("{title}: {list}"));
            reader.section(format!("Entity {}", entity.name.text), lines.collect());
        }
    }

    pub fn warnings(&self, system: &System) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if self.storage.overflows_at_start.is_some() {
            return warnings;
        }
        for rule in self.rules.iter().filter(|rule| system[rule.action].instances.is_empty()) {
            let mailboxes = &self.storage.entities[rule.entity].mailboxes;
            let why = match rule.message.filter(|&message| mailboxes[message].pending.keys(system).next().is_none()) {
                Some(unsent) => {
                    format!("`{}` is never sent", self.schema.entities[rule.entity].messages[unsent].name.text)
                }
                None => "its guard never holds".into(),
            };
            let warning = Diagnostic::warning("dead-rule", format!("`{}` can never be applied: {why}", rule.name.text));
            warnings.push(warning.at(rule.name.span));
        }
        for (index, entity) in self.schema.entities.iter().enumerate() {
            for (at, message) in entity.messages.values().enumerate() {
                if self.rules.iter().all(|rule| (rule.entity, rule.message) != (index, Some(at))) {
                    let name = &message.name.text;
                    let warning = Diagnostic::warning("unread-message", format!("no rule takes `{name}`"));
                    warnings.push(
                        warning
                            .at(message.name.span)
                            .help(format!("once sent, it waits for ever; add a rule `on {name}`")),
                    );
                }
            }
        }
        warnings
    }

    /// An entity is a box of its rules, and an arrow leads from a rule to those that take what it sends.
    pub fn dot(&self, system: &System, marked: &[String]) -> String {
        let mut dot = Dot::new(Some(Id::word("grammar")));
        dot.defaults("node", Attributes::words(&[("shape", "box"), ("style", "rounded")]));
        for (index, entity) in self.schema.entities.iter().enumerate() {
            dot.open_cluster(format_args!("_{index}"));
            dot.set("label", Id::text(&entity.name.text));
            for rule in self.rules.iter().filter(|rule| rule.entity == index) {
                dot.node(Id::text(&rule.name.text), Attributes::default().marked(marked.contains(&rule.name.text)));
            }
            dot.close_cluster();
        }
        for (sender, taker) in self.rules.iter().cartesian_product(&self.rules) {
            let Some(taken) = taker.message else { continue };
            let sent = self.storage.entities[taker.entity].mailboxes[taken].sent;
            if Stmt::any_in(
                &system[sender.action].effect,
                |kind| matches!(kind, StmtKind::Note(note, _) if *note == sent),
            ) {
                let message = &self.schema.entities[taker.entity].messages[taken].name.text;
                dot.edge(Id::text(&sender.name.text), Id::text(&taker.name.text), Attributes::label(message));
            }
        }
        dot.finish()
    }
}
