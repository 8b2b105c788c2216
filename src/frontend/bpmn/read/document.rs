//! From the XML to pools, scopes and nodes.

use std::sync::Arc;

use itertools::Itertools;
use roxmltree::Node as Xml;
use rustc_hash::FxHashMap;

use super::elements::{extensions, is_set, label, reference, vendor};
use super::expressions::Context;
use super::mappings::{self, Resources, data_name};
use super::triggers;
use super::wiring::Wiring;
use crate::frontend::bpmn::data::{Step, Term, path_of};
use crate::frontend::bpmn::model::{
    Activity, AdHoc, Call, Definitions, Gateway, Kind, Node, Pool, Process, Repetition, Scope,
};
use crate::limits;
use crate::source::{Diagnostic, Span, xml};

/// What a process may hold that moves no token.
const PASSIVE: &str = "documentation extensionElements laneSet dataObject dataObjectReference dataStoreReference \
    textAnnotation group association sequenceFlow ioSpecification ioBinding property incoming outgoing \
    dataInputAssociation dataOutputAssociation standardLoopCharacteristics multiInstanceLoopCharacteristics \
    completionCondition performer supportedInterfaceRef auditing monitoring humanPerformer potentialOwner resourceRole \
    supports correlationSubscription categoryValueRef";

struct DocumentReader<'r, 'a, 'input> {
    context: &'r mut Context<'a, 'input>,
    resources: &'r mut Resources,
    model: Definitions,
    /// The XML of each node, and of each scope.
    elements: Vec<Xml<'a, 'input>>,
    containers: Vec<Xml<'a, 'input>>,
    instances: usize,
}

/// `userTask` as `user task`.
fn words(tag: &str) -> String {
    tag.chars()
        .flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()))
        .collect::<String>()
        .replace("sub process", "sub-process")
}

pub fn read<'a, 'input>(
    context: &mut Context<'a, 'input>,
    resources: &mut Resources,
    root: Xml<'a, 'input>,
    instances: usize,
) -> Definitions {
    let mut own = DocumentReader {
        context,
        resources,
        model: Definitions::default(),
        elements: Vec::new(),
        containers: Vec::new(),
        instances,
    };
    let (mut by_participant, mut by_process) = (FxHashMap::default(), FxHashMap::default());
    for participant in xml::children(root, "collaboration").flat_map(|it| xml::children(it, "participant")) {
        let id = reference(participant, "processRef");
        let known = id.and_then(|id| by_process.get(id).copied());
        let pool = known.unwrap_or_else(|| own.pool(participant, id.and_then(|id| own.context.by_id.get(id).copied())));
        by_process.extend(id.map(|id| (id, pool)));
        by_participant.extend(participant.attribute("id").map(|id| (id, pool)));
    }
    for process in xml::children(root, "process").filter(|&it| has_flow_nodes(it)) {
        if process.attribute("id").is_none_or(|id| !by_process.contains_key(id)) {
            own.pool(process, Some(process));
        }
    }
    for other in root.children().filter(|it| matches!(it.tag_name().name(), "choreography" | "globalChoreographyTask"))
    {
        own.refuse(other);
    }
    let DocumentReader { context, mut model, elements, containers, .. } = own;
    Wiring { context, model: &mut model, elements: &elements }.wire(root, &containers, &by_participant);
    model
}

fn has_flow_nodes(container: Xml) -> bool {
    container.children().any(|child| {
        child.is_element() && !is_passive(child) && child.tag_name().namespace() == container.tag_name().namespace()
    })
}

fn is_passive(element: Xml) -> bool {
    PASSIVE.split(' ').any(|name| name == element.tag_name().name())
}

impl<'a, 'input> DocumentReader<'_, 'a, 'input> {
    fn abstracted(&mut self, element: Xml, text: String) {
        self.context.reader.abstracted(self.context.span(element), text);
    }

    fn refuse(&mut self, element: Xml) {
        let message = format!(
            "<{}> `{}` cannot be modelled",
            element.tag_name().name(),
            element.attribute("id").unwrap_or_default()
        );
        let problem = Diagnostic::error("unsupported", message).at(self.context.span(element));
        self.context.reader.report(problem.help("draw it as a process, or remove it"));
    }

    fn pool(&mut self, shown: Xml, process: Option<Xml<'a, 'input>>) -> usize {
        let names = [
            label(shown),
            process.map(label).unwrap_or_default(),
            shown.attribute("id").unwrap_or("process").to_owned(),
        ];
        let (name, pool) =
            (names.into_iter().find(|name| !name.is_empty()).unwrap_or_default(), self.model.pools.len());
        if xml::child(shown, "participantMultiplicity").is_some_and(|it| it.attribute("maximum") != Some("1")) {
            self.abstracted(shown, format!("the pool \"{name}\" has only the instances that messages start, or one"));
        }
        let origin = self.context.span(shown);
        self.model.pools.push(Pool { name, origin, scope: None, is_called: false, starts_by_trigger: false });
        if let Some(element) = process.filter(|&it| has_flow_nodes(it)) {
            let process = Process {
                id: element.attribute("id").unwrap_or_default().to_owned(),
                origin: self.context.span(element),
                platform: self.context.platform,
                is_executable: is_set(element, "isExecutable", true),
                initial: mappings::initial(self.context, element),
            };
            self.model.pools[pool].scope = Some(self.scope(element, pool, Arc::new(process), None));
        }
        pool
    }

    fn scope(&mut self, container: Xml<'a, 'input>, pool: usize, process: Arc<Process>, owner: Option<usize>) -> usize {
        let scope = self.model.scopes.len();
        self.model.scopes.push(Scope {
            pool,
            process,
            owner,
            nodes: Vec::new(),
            flows: Vec::new(),
            initial_flows: Vec::new(),
        });
        self.containers.push(container);
        for element in container.children().filter(|it| it.is_element() && !is_passive(*it)) {
            if self.model.nodes.len() > limits::BPMN_NODES {
                let problem =
                    Diagnostic::error("too-large", format!("this has more than {} nodes", limits::BPMN_NODES));
                self.context.reader.report(problem.at(Span::start_of(self.context.file)));
                break;
            } else if element.tag_name().namespace() == container.tag_name().namespace() {
                self.node(element, scope);
            } else {
                self.abstracted(
                    element,
                    format!("the extension <{}> is taken to have no effect", element.tag_name().name()),
                );
            }
        }
        scope
    }

    fn node(&mut self, element: Xml<'a, 'input>, scope: usize) {
        let tag = element.tag_name().name();
        let kind = match tag {
            "startEvent" => Kind::Start { interrupts: is_set(element, "isInterrupting", true) },
            "boundaryEvent" => Kind::Boundary { host: None, interrupts: is_set(element, "cancelActivity", true) },
            "intermediateCatchEvent" => Kind::Catch,
            "intermediateThrowEvent" => Kind::Throw,
            "endEvent" => Kind::End,
            "exclusiveGateway" => Kind::Gateway(Gateway::Exclusive),
            "parallelGateway" => Kind::Gateway(Gateway::Parallel),
            "inclusiveGateway" | "complexGateway" => Kind::Gateway(Gateway::Inclusive),
            "eventBasedGateway" => Kind::Gateway(Gateway::EventBased),
            "task" | "subProcess" | "adHocSubProcess" | "transaction" | "callActivity" => {
                Kind::Activity(Box::default())
            }
            _ if tag.ends_with("Task") && !tag.contains("horeography") => Kind::Activity(Box::default()),
            _ => return self.refuse(element),
        };
        let (definitions, mut triggers) = (triggers::definitions(self.context, element), Vec::new());
        for &definition in &definitions {
            match triggers::trigger(self.context, element, definition) {
                Some(trigger) => triggers.push(trigger),
                None => self.refuse(definition),
            }
        }
        let event_type = triggers.iter().map(|trigger| format!("{:?} ", trigger.event_type).to_lowercase()).join("");
        let at = self.model.add_node(Node {
            id: element.attribute("id").unwrap_or_default().to_owned(),
            label: label(element),
            type_name: event_type + &words(tag).replace("intermediate ", ""),
            origin: self.context.span(element),
            kind,
            scope,
            needs_all_triggers: is_set(element, "parallelMultiple", false) && triggers.len() > 1,
            triggers,
            incoming: Vec::new(),
            outgoing: Vec::new(),
            receives: Vec::new(),
            sends: Vec::new(),
            boundaries: Vec::new(),
            instantiates: is_set(element, "instantiate", false) && self.model.scopes[scope].owner.is_none(),
            is_implicit: false,
            message: triggers::message(self.context, element, &definitions),
            mappings: Arc::new(mappings::read(self.context, self.resources, element, &definitions)),
        });
        self.elements.push(element);
        let simplification = match tag {
            "complexGateway" => Some("is taken as an inclusive one"),
            _ if element.attribute("eventGatewayType") == Some("Parallel") => Some("lets only the first event through"),
            _ => None,
        };
        simplification
            .into_iter()
            .for_each(|how| self.abstracted(element, format!("{} {how}", self.model.nodes[at].title())));
        if self.model.nodes[at].activity().is_some() {
            self.model.nodes[at].kind = Kind::Activity(Box::new(self.activity(element, at)));
        }
    }

    /// A positive number in an attribute.
    fn amount(&mut self, element: Xml, attribute: &str) -> Option<usize> {
        let written = element.attribute(attribute)?.trim();
        let amount = written.parse().ok().filter(|amount| (1..=limits::BPMN_REPETITIONS).contains(amount));
        // Editors write 0 for what was left empty.
        if amount.is_none() && !matches!(written, "" | "0") {
            let message =
                format!("`{attribute}=\"{written}\"` is no number up to {}, and is ignored", limits::BPMN_REPETITIONS);
            self.context.warn("not-modelled", element, message);
        }
        amount
    }

    fn condition(&mut self, parent: Xml, name: &str) -> Option<Term> {
        let element = xml::child(parent, name).filter(|it| it.text().is_some_and(|text| !text.trim().is_empty()))?;
        let term = self.context.expression(element);
        Some(if self.context.may_be_prose(element, &term) { Term::UNKNOWN } else { term })
    }

    fn activity(&mut self, element: Xml<'a, 'input>, node: usize) -> Activity {
        let (tag, Scope { pool, process, .. }) =
            (element.tag_name().name(), &self.model.scopes[self.model.nodes[node].scope]);
        let (pool, process) = (*pool, Arc::clone(process));
        let has_body = !tag.ends_with("ask") && tag != "callActivity" && has_flow_nodes(element);
        let called = extensions(element, "calledElement").find_map(|it| it.attribute("processId"));
        let called = called
            .or(element.attribute("calledElement").filter(|it| it.contains('{')))
            .or(reference(element, "calledElement"));
        let is_deferred = ["async", "asyncBefore"].iter().any(|it| vendor(element, it) == Some("true"))
            || vendor(element, "type") == Some("external");
        let mut quantity = |attribute| self.amount(element, attribute).unwrap_or(1) as i64;
        Activity {
            quantities: (quantity("startQuantity"), quantity("completionQuantity")),
            bodies: Vec::from_iter(has_body.then(|| self.scope(element, pool, process, Some(node)))),
            repetition: self.repetition(element, node),
            call: (tag == "callActivity" && !called.is_some_and(|id| is_global_task(element, id)))
                .then(|| Call { name: called.unwrap_or_default().trim().to_owned(), ..Call::default() }),
            ad_hoc: (tag == "adHocSubProcess" && has_body).then(|| AdHoc {
                completion: self.condition(element, "completionCondition"),
                is_sequential: element.attribute("ordering") == Some("Sequential"),
                cancels_remaining: is_set(element, "cancelRemainingInstances", true),
            }),
            is_event_handler: is_set(element, "triggeredByEvent", false),
            is_for_compensation: is_set(element, "isForCompensation", false),
            receives_first: tag == "receiveTask",
            is_synchronous: tag.ends_with("ask") && !matches!(tag, "userTask" | "receiveTask") && !is_deferred,
            compensation: None,
        }
    }

    fn repetition(&mut self, element: Xml, node: usize) -> Option<Repetition> {
        if let Some(looping) = xml::child(element, "standardLoopCharacteristics") {
            let condition = self.condition(looping, "loopCondition").unwrap_or(Term::UNKNOWN);
            return Some(Repetition::Loop {
                tests_before: is_set(looping, "testBefore", false),
                condition,
                most: self.amount(looping, "loopMaximum"),
            });
        }
        let instances = xml::child(element, "multiInstanceLoopCharacteristics")?;
        let collection = match (vendor(instances, "collection"), extensions(instances, "loopCharacteristics").next()) {
            (Some(text), _) if text.contains('{') => Some(self.context.template(instances, text).value),
            (Some(name), _) => Some(Term::Variable(path_of(name))),
            (_, Some(own)) => Some(self.context.feel(own, own.attribute("inputCollection").unwrap_or_default())),
            _ => reference(instances, "loopDataInputRef")
                .map(|id| Term::variable(&data_name(self.context, id).unwrap_or(id.to_owned()))),
        };
        let cardinality =
            xml::child(instances, "loopCardinality").filter(|it| it.text().is_some_and(|text| !text.trim().is_empty()));
        let count = cardinality.map(|it| self.context.expression(it)).or(collection.map(|it| it.select(&Step::Size)));
        if count.is_none() {
            let title = self.model.nodes[node].title();
            self.abstracted(
                instances,
                format!("{title} names no collection, and has INSTANCES={} instances", self.instances),
            );
        }
        Some(Repetition::Instances {
            count: count.unwrap_or(Term::number(self.instances as f64)),
            capacity: self.instances,
            is_parallel: !is_set(instances, "isSequential", false),
            completion: self.condition(instances, "completionCondition"),
        })
    }
}

fn is_global_task(call: Xml, id: &str) -> bool {
    let mut definitions = call.document().root_element().children();
    definitions.any(|it| it.tag_name().name().starts_with("global") && it.attribute("id") == Some(id))
}
