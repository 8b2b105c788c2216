//! The pairing of requests with replies.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::frontend::bpel::findings::Findings;
use crate::frontend::bpel::syntax::{Activity, ActivityKind, MessageUse, Process, Scope};
use crate::source::Span;

/// An inbound activity or a reply, with the declarations of its partner link and message exchange.
pub struct Use<'a> {
    pub message: &'a MessageUse,
    pub is_reply: bool,
    pub link: Span,
    pub exchange: Option<Span>,
}

/// A reply must share its message exchange with some request of its operation.
pub fn check_pairs(uses: &[Use], findings: &mut Findings) {
    let mut requests: FxHashMap<_, (Span, FxHashSet<_>)> = FxHashMap::default();
    for Use { message, link, exchange, .. } in uses.iter().filter(|it| !it.is_reply) {
        requests
            .entry((link, &message.operation.value))
            .or_insert((message.span, FxHashSet::default()))
            .1
            .insert(exchange);
    }
    for Use { message, link, exchange, .. } in uses.iter().filter(|it| it.is_reply) {
        let Some((request, exchanges)) = requests.get(&(link, &message.operation.value)) else { continue };
        if !exchanges.contains(exchange) {
            let problem =
                format!("no request for `{}` is received in the message exchange of this reply", message.operation);
            findings
                .warning("SA00061", message.span, problem)
                .related(*request, "a request in another exchange")
                .help("give both the same `messageExchange`, declared in a scope around both");
        }
    }
}

/// The partner link and the operation.
type Channel<'a> = (&'a str, &'a str);

/// Requests, by channel and by the name of their exchange.
type Requests<'a> = BTreeMap<(Channel<'a>, Option<&'a str>), Span>;

fn key(message: &MessageUse) -> (Channel<'_>, Option<&str>) {
    ((&message.partner_link, &message.operation), message.message_exchange.as_ref().map(|name| name.as_str()))
}

/// Requests for one operation that are open together need named exchanges. To raise no false alarm, this follows the
/// requests that are open on every path; the model finds the other cases, as `conflictingRequest`.
pub fn check_overlap(process: &Process, findings: &mut Findings) {
    let replies = process.scope.activities().filter_map(|activity| match &activity.kind {
        ActivityKind::Reply { message, .. } => Some(key(message).0),
        _ => None,
    });
    let mut overlap = Overlap { answered: replies.collect(), findings, reported: FxHashSet::default() };
    overlap.scope(&process.scope, &mut Requests::new());
}

struct Overlap<'a, 'f> {
    /// The operations that have a reply, and so are not one-way.
    answered: FxHashSet<Channel<'a>>,
    findings: &'f mut Findings,
    reported: FxHashSet<Span>,
}

impl<'a> Overlap<'a, '_> {
    /// Brings `open` up to date, and gives the requests that the activity may receive.
    fn activity(&mut self, activity: &'a Activity, open: &mut Requests<'a>) -> Requests<'a> {
        match &activity.kind {
            ActivityKind::Receive { message, .. } => self.receive(message, open),
            ActivityKind::Reply { message, .. } => {
                open.remove(&key(message));
                Requests::new()
            }
            ActivityKind::Sequence(steps) => steps.iter().flat_map(|step| self.activity(step, open)).collect(),
            ActivityKind::Flow { links, activities } => self.flow(activities, links.is_empty(), open),
            ActivityKind::Scope(scope) => self.scope(scope, open),
            ActivityKind::Pick { on_messages, on_alarms, .. } => {
                let messages = on_messages.iter().map(|on| (Some(&on.message), &on.body));
                self.choice(messages.chain(on_alarms.iter().map(|on| (None, &on.body))), false, open)
            }
            ActivityKind::If { otherwise: Some(_), .. } | ActivityKind::RepeatUntil { .. } => {
                self.choice(activity.children().into_iter().map(|child| (None, child)), false, open)
            }
            _ => self.choice(activity.children().into_iter().map(|child| (None, child)), true, open),
        }
    }

    fn receive(&mut self, message: &'a MessageUse, open: &mut Requests<'a>) -> Requests<'a> {
        let is_two_way = self.answered.contains(&key(message).0);
        let new = Requests::from_iter(is_two_way.then(|| (key(message), message.span)));
        self.compare(open, &new);
        open.extend(&new);
        new
    }

    /// One of the `arms` runs, each perhaps after a message.
    fn choice(
        &mut self,
        arms: impl Iterator<Item = (Option<&'a MessageUse>, &'a Activity)>,
        may_skip: bool,
        open: &mut Requests<'a>,
    ) -> Requests<'a> {
        let (mut received, mut after) = (Requests::new(), None::<Requests>);
        for (message, body) in arms {
            let mut inner = open.clone();
            received.extend(message.map(|message| self.receive(message, &mut inner)).unwrap_or_default());
            received.extend(self.activity(body, &mut inner));
            inner.retain(|key, _| after.as_ref().is_none_or(|it| it.contains_key(key)));
            after = Some(inner);
        }
        if let Some(mut after) = after {
            after.retain(|key, _| !may_skip || open.contains_key(key));
            *open = after;
        }
        received
    }

    /// Links may put the branches in any order, so nothing is claimed across branches that have them.
    fn flow(&mut self, branches: &'a [Activity], is_unlinked: bool, open: &mut Requests<'a>) -> Requests<'a> {
        let before = if is_unlinked { open.clone() } else { Requests::new() };
        let (mut received, mut after) = (Requests::new(), before.clone());
        for branch in branches {
            let mut inner = before.clone();
            let new = self.activity(branch, &mut inner);
            if is_unlinked {
                self.compare(&received, &new);
                after.retain(|key, _| inner.contains_key(key) || !before.contains_key(key));
                after.extend(inner.into_iter().filter(|(key, _)| !before.contains_key(key)));
            }
            received.extend(new);
        }
        *open = after;
        received
    }

    fn scope(&mut self, scope: &'a Scope, open: &mut Requests<'a>) -> Requests<'a> {
        let mut beside = open.clone();
        let received = self.activity(&scope.body, open);
        beside.extend(&received);
        for event in &scope.on_events {
            let mut own = self.receive(&event.message, &mut beside.clone());
            self.activity(&event.body, &mut own);
        }
        for handler in scope.handlers.bodies().chain(scope.on_alarms.iter().map(|alarm| &alarm.body)) {
            self.activity(handler, &mut Requests::new());
        }
        received
    }

    fn compare(&mut self, open: &Requests<'a>, new: &Requests<'a>) {
        for (&(channel, exchange), &span) in new {
            let mut rivals = open.range((channel, None)..).take_while(|(key, _)| key.0 == channel);
            let clash = rivals.find(|(key, _)| key.1.is_none() || exchange.is_none() || key.1 == exchange);
            if let Some((_, &first)) = clash.filter(|_| self.reported.insert(span)) {
                self.findings
                    .warning("SA00060", span, format!("two requests for `{}` can be open at once here", channel.1))
                    .related(first, "the other one")
                    .help("answer one before the other is received, or give each pair its own `messageExchange`");
            }
        }
    }
}
