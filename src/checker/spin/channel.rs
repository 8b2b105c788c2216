//! Multisets of messages as channels. Sends are sorted, so equal multisets are equal states.

use itertools::Itertools;

use super::expression::{Printer, Scope};
use super::layout::Place;
use crate::checker::text::applied;
use crate::ir::{ComponentId, Expr, Multiset, Op, Range, VarId};

impl Printer<'_> {
    pub fn channel(&mut self, receiver: ComponentId, instance: &[Expr], scope: &Scope) -> String {
        let position = self.subscript(&self.system[receiver].keys, instance, scope);
        format!("{}{position}", self.layout.channels[&receiver].name)
    }

    /// The receiver and the `mtype` of messages that wait in channels.
    pub fn messages(&self, variable: VarId) -> Option<(ComponentId, String)> {
        match &self.layout.places[variable.index()] {
            Place::Messages(receiver, kind) => Some((*receiver, kind.clone())),
            _ => None,
        }
    }

    /// The message that a counter stands for. If that cannot be told, its receiver has to do without channels.
    pub fn message_at(&mut self, variable: VarId, indices: &[Expr]) -> Option<Vec<Option<Expr>>> {
        let key = Multiset::counted_by(self.system, variable)?.key_at(self.system, &indices[0]);
        self.inexpressible.extend(self.system[variable].owner.filter(|_| key.is_none()));
        Some(key?.into_iter().map(Some).collect())
    }

    /// The channel, the `mtype`, and for each further field of the channel its text, or else `filler`.
    fn parts(
        &mut self,
        variable: VarId,
        pattern: &[Option<Expr>],
        scope: &Scope,
        filler: &str,
    ) -> Option<(String, String, Vec<String>)> {
        let (receiver, kind) = self.messages(variable)?;
        let is_single = self.system.product_size(&self.system[receiver].keys) == 1;
        let channel = self.channel(receiver, &[pattern[0].clone().or(is_single.then_some(Expr::Int(0)))?], scope);
        let width = 0..self.layout.channels[&receiver].fields.len();
        let field = |at: usize| match pattern.get(at + 1) {
            Some(Some(value)) if filler == "0" || value.as_constant() >= Some(0) => self.text(value, scope),
            Some(Some(value)) => format!("eval({})", self.text(value, scope)),
            _ => filler.to_owned(),
        };
        Some((channel, kind, width.map(field).collect()))
    }

    /// Whether a message that matches is waiting.
    pub fn poll(&mut self, variable: VarId, pattern: &[Option<Expr>], scope: &Scope) -> Option<String> {
        let (channel, kind, fields) = self.parts(variable, pattern, scope, "_")?;
        Some(format!("{channel}??[{}]", [kind].iter().chain(&fields).join(", ")))
    }

    pub fn receive(&mut self, variable: VarId, pattern: &[Option<Expr>], scope: &Scope) -> Option<String> {
        let (channel, kind, fields) = self.parts(variable, pattern, scope, "_")?;
        Some(format!("{channel}??{}", applied(&kind, &fields)))
    }

    pub fn send(&mut self, variable: VarId, message: &[Option<Expr>], scope: &Scope) -> Option<String> {
        let (channel, kind, fields) = self.parts(variable, message, scope, "0")?;
        Some(format!("{channel}!!{}", applied(&kind, &fields)))
    }

    /// For a comparison that only asks whether a message is there: the poll, and whether it must succeed.
    pub fn presence(&mut self, op: Op, [count, limit]: &[Expr; 2], scope: &Scope) -> Option<(String, bool)> {
        let (Expr::Read(variable, indices), Some(limit)) = (count, limit.as_constant()) else { return None };
        self.messages(*variable)?;
        let if_none = op.apply(0, limit)? != 0;
        let if_some = Range { low: 1, high: i64::MAX }.apply(op, Range::only(limit)).as_constant()? != 0;
        if if_none == if_some || indices[0].as_constant() == Some(0) || !op.is_comparison() {
            return op.is_comparison().then(|| (if_none.to_string(), true));
        }
        let message = self.message_at(*variable, indices)?;
        Some((self.poll(*variable, &message, scope)?, if_some))
    }

    /// A condition in which "none of any kind of message waits" reads the lengths of the channels.
    pub fn with_lengths(&mut self, condition: &Expr) -> Expr {
        let parts = condition.conjuncts();
        let emptied = parts.iter().filter_map(Multiset::emptied_in).collect_vec();
        let is_whole = |id: &&ComponentId| self.system[**id].messages.iter().all(|it| emptied.contains(it));
        let whole = self.layout.channels.keys().filter(is_whole).copied().collect_vec();
        if whole.is_empty() {
            return match condition {
                Expr::Not(_) | Expr::And(_) | Expr::Or(_) => condition.map_children(|part| self.with_lengths(part)),
                _ => condition.clone(),
            };
        }
        let is_covered = |part: &Expr| {
            Multiset::emptied_in(part)
                .is_some_and(|set| whole.iter().any(|&it| self.system[it].messages.contains(&set)))
        };
        let mut kept = parts.iter().filter(|part| !is_covered(part)).cloned().collect_vec();
        for receiver in whole {
            let keys = &self.system[receiver].keys;
            let instances = self.system.product(keys).map(|key| self.system.constants(keys, &key)).collect_vec();
            let mut channels = instances.iter().map(|key| self.channel(receiver, key, &Scope::default()));
            let body = format!("({})", channels.by_ref().map(|it| format!("len({it}) == 0")).join(" && "));
            kept.push(self.named_condition(&format!("no message at {}", self.system[receiver].name), body));
        }
        Expr::all(kept)
    }
}
