//! Scopes, with their declarations and handlers.

use roxmltree::Node;

use super::{Parser, child, children, flag, is_yes, listed};
use crate::frontend::bpel::markup::{elements, tag, value};
use crate::frontend::bpel::names::Version;
use crate::frontend::bpel::syntax::*;
use crate::frontend::bpel::wsdl::Kind;

impl Parser<'_> {
    /// A `scope` or the `process`.
    pub(super) fn scope(&mut self, node: Node) -> Scope {
        let around = self.exit_on_standard_fault;
        self.exit_on_standard_fault = flag(node, "exitOnStandardFault").unwrap_or(around);
        // In 1.1 a partner only groups partner links.
        let partners = listed(node, "partner").filter(|partner| child(*partner, "partnerLink").is_none());
        let variables = listed(node, "variable").chain(listed(node, "container"));
        let events = child(node, "eventHandlers");
        let events_of = |name| events.into_iter().flat_map(move |events| children(events, name));
        self.check_not_empty(child(node, "faultHandlers"), "SA00080", "a <catch> or <catchAll>");
        self.check_not_empty(events, "SA00083", "a handler for a message or an alarm");
        let isolation = ["isolated", "variableAccessSerializable", "containerAccessSerializable"];
        let scope = Scope {
            isolated: tag(node) == "scope" && isolation.iter().any(|name| is_yes(node, name)),
            exit_on_standard_fault: self.exit_on_standard_fault,
            partner_links: listed(node, "partnerLink").chain(partners).map(|it| self.partner_link(it)).collect(),
            message_exchanges: listed(node, "messageExchange").map(|it| self.required(it, &["name"])).collect(),
            variables: variables.map(|it| self.variable(it)).collect(),
            correlation_sets: listed(node, "correlationSet").map(|it| self.correlation_set(it)).collect(),
            handlers: self.handlers(node, child(node, "faultHandlers")),
            on_events: events_of("onEvent").chain(events_of("onMessage")).map(|it| self.on_event(it)).collect(),
            on_alarms: events_of("onAlarm").map(|it| self.on_alarm(it, true)).collect(),
            body: Box::new(self.body(node)),
        };
        self.exit_on_standard_fault = around;
        scope
    }

    fn check_not_empty(&mut self, handlers: Option<Node>, rule: &'static str, what: &str) {
        let is_handler = |inner: Node| self.is_own(inner) && tag(inner) != "documentation";
        if let Some(node) = handlers.filter(|node| !self.is_abstract && !elements(*node).any(is_handler)) {
            let (span, message) = (self.xml.span(node), format!("<{}> holds no handler", tag(node)));
            self.xml.findings.warning(rule, span, message).help(format!("add {what}, or remove the element"));
        }
    }

    fn partner_link(&mut self, node: Node) -> PartnerLink {
        let attribute = if tag(node) == "partner" { "serviceLinkType" } else { "partnerLinkType" };
        self.required(node, &[attribute]);
        PartnerLink {
            name: self.required(node, &["name"]),
            link_type: self.definition(node, attribute, Kind::LinkType),
            my_role: self.xml.name(node, "myRole"),
            partner_role: self.xml.name(node, "partnerRole"),
            initialize_partner_role: flag(node, "initializePartnerRole"),
        }
    }

    fn variable(&mut self, node: Node) -> Variable {
        let name = self.required(node, &["name"]);
        let types = self.types(node, "messageType", "element", "type");
        let may_lack_type = self.is_abstract || tag(node) == "container" && elements(node).next().is_some();
        if types.len() > 1 || types.is_empty() && !may_lack_type {
            let count = if types.is_empty() { "no type" } else { "more than one type" };
            self.xml
                .findings
                .error("SA00025", name.span, format!("the variable `{name}` has {count}"))
                .help("give exactly one of `messageType`, `type` and `element`");
        }
        let initial = child(node, "from").or(child(node, "opaqueFrom")).map(|from| Box::new(self.source_spec(from)));
        Variable { name, variable_type: types.into_iter().next(), initial }
    }

    /// The types that the attributes with these names give.
    fn types(&mut self, node: Node, message: &str, element: &str, schema_type: &str) -> Vec<VariableType> {
        let message = self.definition(node, message, Kind::Message).map(VariableType::Message);
        let element = self.definition(node, element, Kind::Element).map(VariableType::Element);
        let schema_type = self.definition(node, schema_type, Kind::Type).map(VariableType::Type);
        [message, element, schema_type].into_iter().flatten().collect()
    }

    fn correlation_set(&mut self, node: Node) -> CorrelationSet {
        let properties: Vec<_> = self.names(node, "properties").iter().map(|it| self.xml.resolve(node, it)).collect();
        properties.iter().for_each(|property| self.note_use(Kind::Property, property));
        CorrelationSet { name: self.required(node, &["name"]), properties }
    }

    /// The handlers of a scope or an `invoke`, whose catches stand in `catches`.
    pub(super) fn handlers(&mut self, node: Node, catches: Option<Node>) -> Handlers {
        let (bare, named): (Vec<Node>, Vec<Node>) =
            catches.into_iter().flat_map(|it| children(it, "catch")).partition(|it| self.is_bare(*it));
        let written = catches.and_then(|catches| child(catches, "catchAll"));
        for (index, &catch) in bare.iter().enumerate() {
            let is_clear = index == 0 && written.is_none();
            let reading = if is_clear { ", and is read as <catchAll>" } else { "" };
            let message = format!("this <catch> has neither `faultName` nor `faultVariable`{reading}");
            let span = self.xml.span(catch);
            let finding = self.xml.findings.error("missing-attribute", span, message);
            finding.help("name the fault, or use <catchAll>").tolerated_if(is_clear);
        }
        Handlers {
            catches: named.into_iter().map(|it| self.catch(it)).collect(),
            catch_all: written.or(bare.first().copied()).map(|it| self.handler(it)),
            compensation: child(node, "compensationHandler").map(|it| self.handler(it)),
            termination: child(node, "terminationHandler").map(|it| self.handler(it)),
        }
    }

    /// Whether a `catch` does not say what it takes. ODE gives such a one every fault.
    fn is_bare(&self, catch: Node) -> bool {
        let selectors = ["faultName", "faultVariable", "faultContainer", "faultMessageType", "faultElement"];
        !self.is_abstract && selectors.iter().all(|name| value(catch, name).is_none())
    }

    fn handler(&mut self, node: Node) -> Handler {
        Handler { span: self.xml.span(node), body: Box::new(self.body(node)) }
    }

    fn catch(&mut self, node: Node) -> Catch {
        let span = self.xml.span(node);
        let variable = self.optional(node, &["faultVariable", "faultContainer"]);
        let types = self.types(node, "faultMessageType", "faultElement", "");
        let problem = match (&variable, types.len()) {
            (_, 2) => Some("has both `faultMessageType` and `faultElement`"),
            (None, 1) if !self.is_abstract => Some("has a type for the fault's data but no `faultVariable`"),
            (Some(_), 0) if self.version == Version::Bpel20 && !self.is_abstract => {
                Some("has a `faultVariable` without a type")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            self.xml
                .findings
                .error("SA00081", span, format!("this <catch> {problem}"))
                .help("give `faultVariable` together with one of `faultMessageType` and `faultElement`")
                .tolerated_if(types.is_empty());
        }
        let fault = self.xml.reference(node, "faultName");
        Catch { span, fault, variable, variable_type: types.into_iter().next(), body: self.body(node) }
    }

    fn on_event(&mut self, node: Node) -> OnEvent {
        let message = self.message(node, &["variable"], "fromPart");
        let types = self.types(node, "messageType", "element", "");
        let declares_variables = tag(node) == "onEvent";
        if !message.parts.is_empty() && (message.variable.is_some() || !types.is_empty()) {
            self.xml
                .findings
                .error("SA00085", message.span, "this <onEvent> has <fromParts> and also a variable or its type")
                .help("remove `variable`, `messageType` and `element`, or remove <fromParts>")
                .tolerated_if(message.variable.is_none());
        }
        if let Some(variable) = &message.variable
            && declares_variables
            && (types.len() > 1 || types.is_empty() && !self.is_abstract)
        {
            let count = if types.is_empty() { "no type" } else { "two types" };
            self.xml
                .findings
                .error("SA00090", variable.span, format!("the variable `{variable}` of this <onEvent> has {count}"))
                .help("give exactly one of `messageType` and `element`")
                .tolerated_if(types.is_empty());
        }
        OnEvent { message, variable_type: types.into_iter().next(), declares_variables, body: self.event_body(node) }
    }

    pub(super) fn on_alarm(&mut self, node: Node, is_event: bool) -> OnAlarm {
        let span = self.xml.span(node);
        let repeat_every = self.optional_expression(node, "repeatEvery");
        if let Some(repeat) = repeat_every.as_ref().filter(|_| !is_event) {
            let message = "the alarm of a <pick> cannot repeat";
            self.xml.findings.error("misplaced-element", repeat.span, message).help("move it to <eventHandlers>");
        }
        let timer = if repeat_every.is_some() { self.optional_timer(node) } else { Some(self.timer(node)) };
        OnAlarm { span, timer, repeat_every, body: if is_event { self.event_body(node) } else { self.body(node) } }
    }

    fn event_body(&mut self, node: Node) -> Activity {
        let body = self.body(node);
        if self.version == Version::Bpel20 && !matches!(body.kind, ActivityKind::Scope(_) | ActivityKind::Opaque) {
            let message = format!("the activity of an <{}> must be a <scope>", tag(node));
            self.xml.findings.warning("misplaced-element", body.span, message).help("put a <scope> around it");
        }
        body
    }
}
