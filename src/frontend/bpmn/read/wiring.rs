//! Sequence flows, message flows, boundary events, links and compensation handlers, and how each scope starts.

use itertools::Itertools;
use roxmltree::Node as Xml;
use rustc_hash::FxHashMap;

use super::elements::{content, extensions, label, reference};
use super::expressions::Context;
use crate::frontend::bpmn::data::Term;
use crate::frontend::bpmn::model::{Definitions, EventType, Flow, Gateway, Guard, Kind, Mappings, MessageFlow, Node};
use crate::source::{Diagnostic, xml};

pub struct Wiring<'r, 'a, 'input> {
    pub context: &'r mut Context<'a, 'input>,
    pub model: &'r mut Definitions,
    /// The XML of each node.
    pub elements: &'r [Xml<'a, 'input>],
}

impl<'a, 'input> Wiring<'_, 'a, 'input> {
    /// `containers` has the XML of each scope, and `pools` the pool of each participant.
    pub fn wire(&mut self, root: Xml<'a, 'input>, containers: &[Xml], pools: &FxHashMap<&str, usize>) {
        containers.iter().enumerate().for_each(|(scope, &container)| self.wire_scope(scope, container));
        (0..containers.len()).for_each(|scope| self.find_start(scope));
        self.wire_messages(xml::children(root, "collaboration").flat_map(|it| xml::children(it, "messageFlow")), pools);
        (0..self.elements.len()).for_each(|node| self.settle_conditions(node));
    }

    fn warn(&mut self, code: &'static str, element: Xml, message: String) {
        self.context.warn(code, element, message);
    }

    fn wire_scope(&mut self, scope: usize, container: Xml) {
        let nodes = self.model.scopes[scope].nodes.clone();
        let own: FxHashMap<String, usize> =
            nodes.iter().map(|&node| (self.model.nodes[node].id.clone(), node)).collect();
        for element in xml::children(container, "sequenceFlow") {
            self.sequence_flow(element, &own);
        }
        for &node in &nodes {
            let element = self.elements[node];
            match self.model.nodes[node].kind {
                Kind::Boundary { interrupts, .. } => {
                    let host = reference(element, "attachedToRef")
                        .and_then(|id| own.get(id).copied())
                        .filter(|&it| self.model.nodes[it].activity().is_some());
                    self.model.nodes[node].kind = Kind::Boundary { host, interrupts };
                    match host {
                        Some(host) => self.attach(node, host, &own),
                        None => self.warn(
                            "dangling",
                            element,
                            format!("{} is attached to no activity, and never fires", self.model.nodes[node].title()),
                        ),
                    }
                }
                Kind::Throw if let Some(link) = self.model.nodes[node].trigger(EventType::Link) => {
                    let fits = |&it: &usize| {
                        self.model.nodes[it].kind == Kind::Catch
                            && self.model.nodes[it]
                                .trigger(EventType::Link)
                                .is_some_and(|it| it.subject == link.subject)
                    };
                    match nodes.iter().copied().find(fits) {
                        Some(target) => _ = self.model.add_hidden_flow(Some(node), target),
                        None => self.warn(
                            "dangling",
                            element,
                            format!("nothing catches {}, so its token ends there", self.model.nodes[node].title()),
                        ),
                    }
                }
                _ => {}
            }
        }
    }

    fn sequence_flow(&mut self, element: Xml, own: &FxHashMap<String, usize>) {
        let id = element.attribute("id").unwrap_or("without an id");
        let ends = ["sourceRef", "targetRef"].map(|end| reference(element, end));
        let found = ends.map(|end| {
            own.get(end?).copied().or_else(|| self.model.nodes.iter().position(|node| Some(node.id.as_str()) == end))
        });
        let [Some(from), Some(to)] = found else {
            let end = if found[0].is_none() { "source" } else { "target" };
            return self.warn("dangling", element, format!("the sequence flow `{id}` has no {end}, and is left out"));
        };
        if self.model.nodes[from].scope != self.model.nodes[to].scope {
            self.warn(
                "crossing",
                element,
                format!("the sequence flow `{id}` leaves its pool or sub-process; its token does so too"),
            );
        }
        if extensions(element, "executionListener").next().is_some() {
            self.warn("not-modelled", element, format!("the listener on the sequence flow `{id}` is ignored"));
        }
        let (source, condition) = (&self.model.nodes[from], xml::child(element, "conditionExpression"));
        let chooses = match source.kind {
            Kind::Gateway(gateway) => matches!(gateway, Gateway::Exclusive | Gateway::Inclusive),
            Kind::Activity(_) => true,
            _ => self.context.platform.has_event_conditions && condition.is_some_and(|it| !content(it).is_empty()),
        };
        let guard = match condition {
            _ if reference(self.elements[from], "default") == Some(id) => Guard::Default,
            Some(condition) if chooses => Guard::Condition(self.context.expression(condition)),
            Some(condition) if !matches!(content(condition).as_str(), "" | "true") => {
                let message = format!("the condition of `{id}` is ignored, as it leaves {}", source.title());
                self.warn("not-modelled", element, message);
                Guard::Always
            }
            _ => Guard::Always,
        };
        self.model.add_flow(Flow {
            id: id.to_owned(),
            label: label(element),
            origin: self.context.span(element),
            from: Some(from),
            to,
            guard,
        });
    }

    /// Conditions that are all mere words are labels. Those after a node that does more than choose get a gateway of
    /// their own, so that they see what it has written.
    fn settle_conditions(&mut self, at: usize) {
        let node = &self.model.nodes[at];
        let written =
            |flow: usize| xml::child(*self.context.by_id.get(&*self.model.flows[flow].id)?, "conditionExpression");
        let conditions = node.outgoing.iter().filter_map(|&flow| match &self.model.flows[flow].guard {
            Guard::Condition(term) => Some((flow, written(flow)?, term)),
            _ => None,
        });
        let (empty, conditions): (Vec<_>, Vec<_>) = conditions.partition(|it| content(it.1).is_empty());
        let is_prose = conditions.iter().all(|it| self.context.may_be_prose(it.1, it.2));
        // An editor's empty condition says something only where it draws a diamond on the flow.
        let is_gateway = matches!(node.kind, Kind::Gateway(_));
        let plain = empty.iter().filter(|_| is_gateway && conditions.is_empty()).map(|it| (it.0, Guard::Always));
        let prose = conditions.iter().filter(|_| is_prose).map(|it| (it.0, Guard::Condition(Term::UNKNOWN)));
        if is_prose && !conditions.is_empty() {
            self.context.reader.abstracted(
                node.origin,
                format!("the conditions after {} are taken as labels of a free choice", node.title()),
            );
        }
        plain.chain(prose).collect_vec().into_iter().for_each(|(flow, guard)| self.model.flows[flow].guard = guard);

        let node = &self.model.nodes[at];
        let has = |test: fn(&Guard) -> bool| node.outgoing.iter().any(|&flow| test(&self.model.flows[flow].guard));
        let Mappings { before, results, outputs, .. } = &*node.mappings;
        let gateway = match node.kind {
            Kind::Gateway(_) if [before, results, outputs].iter().all(|it| it.is_empty()) => return,
            Kind::Gateway(own) if has(|guard| matches!(guard, Guard::Condition(_))) => own,
            Kind::Gateway(_) => return,
            _ if has(|guard| matches!(guard, Guard::Condition(_))) => Gateway::Conditional,
            _ if has(|guard| *guard == Guard::Default) && self.context.platform.skips_default_beside_plain => {
                Gateway::Conditional
            }
            _ => return,
        };
        let (incoming, receives, sends, boundaries, triggers, mappings) = Default::default();
        let (kind, message, instantiates, is_implicit) = (Kind::Gateway(gateway), None, false, true);
        let split = Node {
            kind,
            incoming,
            receives,
            sends,
            boundaries,
            triggers,
            mappings,
            message,
            instantiates,
            is_implicit,
            ..node.clone()
        };
        let split = self.model.add_node(split);
        std::mem::take(&mut self.model.nodes[at].outgoing)
            .into_iter()
            .for_each(|flow| self.model.flows[flow].from = Some(split));
        self.model.add_hidden_flow(Some(at), split);
    }

    fn attach(&mut self, boundary: usize, host: usize, own: &FxHashMap<String, usize>) {
        if self.model.nodes[boundary].trigger(EventType::Compensate).is_none() {
            return self.model.nodes[host].boundaries.push(boundary);
        }
        let (element, id) = (self.elements[boundary], self.model.nodes[boundary].id.as_str());
        let associations = element.document().descendants().filter(|it| it.has_tag_name("association"));
        let ends = associations.filter_map(|it| reference(it, "sourceRef").zip(reference(it, "targetRef")));
        let associated = ends
            .flat_map(|(a, b)| [(a, b), (b, a)])
            .filter(|ends| ends.0 == id)
            .filter_map(|ends| own.get(ends.1).copied());
        let mut handlers =
            associated.chain(self.model.nodes[boundary].outgoing.iter().map(|&flow| self.model.flows[flow].to));
        match handlers.find(|&node| self.model.nodes[node].activity().is_some()) {
            Some(handler) => self.compensate_by(host, handler),
            None => self.warn("dangling", element, format!("{} has no handler", self.model.nodes[boundary].title())),
        }
    }

    fn compensate_by(&mut self, host: usize, handler: usize) {
        let flow = self.model.add_hidden_flow(None, handler);
        if let Some(activity) = self.model.nodes[host].activity_mut() {
            activity.compensation = Some(flow);
        }
    }

    /// Without a start event, every node that nothing leads to starts with the scope.
    fn find_start(&mut self, scope: usize) {
        let (model, owner) = (&self.model, self.model.scopes[scope].owner);
        let has_no_incoming = |&node: &usize| {
            let node = &model.nodes[node];
            let is_called = node.activity().is_some_and(|it| it.is_event_handler || it.is_for_compensation)
                || node.trigger(EventType::Link).is_some();
            node.incoming.is_empty()
                && !is_called
                && !node.instantiates
                && !matches!(node.kind, Kind::Start { .. } | Kind::Boundary { .. })
        };
        let (sources, starts) = (
            model.scopes[scope].nodes.iter().copied().filter(has_no_incoming).collect_vec(),
            model.start_events(scope).collect_vec(),
        );
        if let Some(handler) =
            owner.filter(|_| starts.iter().any(|&it| model.nodes[it].trigger(EventType::Compensate).is_some()))
            && let Some(host) = model.scopes[model.nodes[handler].scope].owner
        {
            self.compensate_by(host, handler);
        }
        if !starts.is_empty() || self.model.scopes[scope].nodes.iter().any(|&node| self.model.nodes[node].instantiates)
        {
            for node in sources {
                self.warn(
                    "unreachable",
                    self.elements[node],
                    format!("no flow leads to {}, so it never gets a token", self.model.nodes[node].title()),
                );
            }
            return;
        }
        let pool = &self.model.pools[self.model.scopes[scope].pool];
        let name = owner.map_or_else(|| format!("the pool \"{}\"", pool.name), |owner| self.model.nodes[owner].title());
        let (origin, help) = (owner.map_or(pool.origin, |owner| self.model.nodes[owner].origin), "add a start event");
        if sources.is_empty() {
            self.context.reader.report(
                Diagnostic::warning("no-start", format!("{name} has no start, so nothing in it runs"))
                    .at(origin)
                    .help(help),
            );
        } else if owner.is_none() {
            let message = format!("{name} has no start event, so it starts wherever no flow leads");
            self.context.reader.report(Diagnostic::warning("no-start", message).at(origin).help(help));
        }
        self.model.scopes[scope].initial_flows =
            sources.into_iter().map(|node| self.model.add_hidden_flow(None, node)).collect();
    }

    fn wire_messages(&mut self, flows: impl Iterator<Item = Xml<'a, 'input>>, pools: &FxHashMap<&str, usize>) {
        let copies = self.model.nodes.iter().enumerate().map(|(at, node)| (node.id.clone(), at)).into_group_map();
        for element in flows {
            let id = element.attribute("id").unwrap_or("without an id");
            let ends = ["sourceRef", "targetRef"].map(|end| reference(element, end).unwrap_or_default());
            let [senders, mut receivers] = ends.map(|end| copies.get(end).cloned().unwrap_or_default());
            let pools = [(ends[0], &senders), (ends[1], &receivers)]
                .map(|(end, nodes)| nodes.first().map(|&it| self.model.pool_of(it)).or(pools.get(end).copied()));
            if let Some(end) = pools.iter().position(Option::is_none) {
                let what = ["source, so its message is always there", "target, so its message goes nowhere"][end];
                self.warn("dangling", element, format!("the message flow `{id}` has no {what}"));
            }
            if let Some(cannot_receive) = receivers
                .first()
                .map(|&it| &self.model.nodes[it])
                .filter(|it| it.throws() || matches!(it.kind, Kind::Gateway(_)))
            {
                self.warn(
                    "dangling",
                    element,
                    format!("{} cannot receive, so the message of `{id}` goes nowhere", cannot_receive.title()),
                );
                receivers.clear();
            }
            let named = reference(element, "messageRef")
                .and_then(|id| self.context.by_id.get(id))
                .map(|message| label(*message));
            let label = [label(element)].into_iter().chain(named).find(|name| !name.is_empty()).unwrap_or_default();
            self.model.add_message(MessageFlow {
                id: id.to_owned(),
                label,
                origin: self.context.span(element),
                pools,
                senders,
                receivers,
            });
        }
    }
}
