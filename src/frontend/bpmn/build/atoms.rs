//! What properties can name: nodes and flows, by identifier or by label.

use itertools::Itertools;

use super::builder::{Log, Verb};
use super::notes::{Lifecycle, Notes};
use super::tokens::Tokens;
use crate::frontend::bpmn::model::Definitions;
use crate::ir::{Expr, Fairness, Strength, System, Trigger};
use crate::property::{Bindings, Declaration, Name, Scope, Term, TermKind, Value};
use crate::source::{Diagnostic, Fallible, Span};

const CALLS: [&str; 8] = ["started", "completed", "interrupted", "active", "tokens", "sent", "received", "pending"];

pub struct Atoms<'a> {
    pub model: &'a Definitions,
    pub tokens: &'a Tokens,
    pub notes: &'a Notes,
    pub log: &'a Log,
    pub system: &'a mut System,
}

/// The identifiers and labels that a declaration may mean.
pub fn names_in(declaration: &Declaration) -> Vec<String> {
    let mut names = Vec::new();
    match declaration {
        Declaration::Fair(_, listed) => names.extend(listed.iter().map(|name| name.text.clone())),
        Declaration::Property(_, _, body) | Declaration::Show(body) => {
            body.visit(&mut |term| names.extend(name_in(term).ok().map(|it| it.0.to_owned())))
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The items with this identifier or, if there is none, with this label.
fn find<'a>(
    kind: &str,
    (name, span): (&str, Span),
    items: impl Iterator<Item = [&'a String; 2]> + Clone,
) -> Fallible<Vec<usize>> {
    let found = [0, 1]
        .into_iter()
        .map(|key| items.clone().positions(|item| item[key] == name).collect_vec())
        .find(|it| !it.is_empty() && !name.is_empty());
    found.ok_or_else(|| {
        Diagnostic::unknown(kind, name, items.flat_map(|[id, label]| [label, id]).filter(|it| !it.is_empty()).unique())
            .at(span)
    })
}

fn name_in(term: &Term) -> Fallible<(&str, Span)> {
    match &term.kind {
        TermKind::Name(Name { text, .. }) | TermKind::Text(text) => Ok((text, term.span)),
        _ => Err(Diagnostic::error("type", format!("`{}` is no identifier or label", term.text()))
            .at(term.span)
            .help("put a label in double quotes")),
    }
}

impl Atoms<'_> {
    fn nodes(&self, name: (&str, Span)) -> Fallible<Vec<usize>> {
        find("activity, event or gateway", name, self.model.nodes.iter().map(|node| [&node.id, &node.label]))
    }

    fn event(&mut self, title: String, lifecycle: Lifecycle, subjects: Vec<usize>) -> Value {
        let triggers = subjects
            .into_iter()
            .map(|subject| Trigger::Note(self.notes.lifecycle, vec![Some(lifecycle as i64), Some(subject as i64)]));
        Value::boolean(self.system.event(title, triggers.collect()))
    }
}

impl Scope for Atoms<'_> {
    fn system(&mut self) -> &mut System {
        self.system
    }

    fn operand(&mut self, term: &Term, _: &Bindings) -> Fallible<Value> {
        let (word, name) = match &term.kind {
            TermKind::Call(word, arguments) if let [subject] = &arguments[..] => {
                (word.text.as_str(), name_in(subject)?)
            }
            _ => ("completed", name_in(term)?),
        };
        let (model, tokens, title) = (self.model, self.tokens, format!("{word} {}", name.0));
        let messages = || find("message flow", name, model.messages.iter().map(|flow| [&flow.id, &flow.label]));
        Ok(match word {
            "started" => self.event(title, Lifecycle::Starts, self.nodes(name)?),
            "completed" => self.event(title, Lifecycle::Completes, self.nodes(name)?),
            "interrupted" => self.event(title, Lifecycle::IsInterrupted, self.nodes(name)?),
            "sent" => self.event(title, Lifecycle::Sends, messages()?),
            "received" => self.event(title, Lifecycle::Receives, messages()?),
            "active" => {
                let has_token = |node: usize| {
                    let is_passed = model.nodes[node].activity().is_none() && !model.nodes[node].is_implicit;
                    let flows = model.nodes[node].incoming.iter().filter(move |_| is_passed);
                    flows.map(|&flow| tokens.has_token(flow)).chain([tokens.is_active(node)])
                };
                Value::boolean(Expr::any(self.nodes(name)?.into_iter().flat_map(has_token)))
            }
            "pending" => Value::integer(Expr::sum(
                messages()?.iter().filter_map(|flow| tokens.messages.get(flow)).map(|&it| Expr::variable(it)),
            )),
            "tokens" => {
                let flows = find("sequence flow", name, model.flows.iter().map(|flow| [&flow.id, &flow.label]))?;
                Value::integer(Expr::sum(flows.into_iter().map(|flow| Expr::variable(tokens.flows[flow]))))
            }
            _ => return Err(Diagnostic::unknown("kind of atom", word, CALLS).at(term.span)),
        })
    }

    /// Each way in which the node can go on: for a gateway, each of its flows.
    fn fairness(&mut self, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
        let origins =
            self.nodes((&name.text, name.span))?.into_iter().map(|node| self.model.nodes[node].origin).collect_vec();
        let actions = self.system.action_ids().filter(|&action| {
            origins.contains(&self.system[action].origin) && self.log.steps[action.index()].verb != Verb::Overflows
        });
        Ok(actions
            .map(|action| Fairness { strength, actions: vec![action], by_params: self.system[action].params.len() })
            .collect())
    }
}
