//! Declarations, and the variables that event handlers and `forEach` declare for their scopes.

use rustc_hash::FxHashMap;

use super::{Checker, Frame};
use crate::frontend::bpel::findings::repeated_names;
use crate::frontend::bpel::names::{Located, Name, QName, Version, XML_SCHEMA};
use crate::frontend::bpel::syntax::*;
use crate::frontend::bpel::wsdl::TypeUse;
use crate::source::Span;

/// The variables that `onEvent` handlers declare.
pub fn event_variables(process: &Process) -> FxHashMap<&str, Span> {
    let events = process.scopes().flat_map(|scope| &scope.on_events).filter(|event| event.declares_variables);
    events.flat_map(received).map(|name| (name.as_str(), name.span)).collect()
}

fn received(event: &OnEvent) -> impl Iterator<Item = &Name> {
    event.message.variable.iter().chain(event.message.parts.iter().map(|copy| &copy.variable))
}

impl<'a> Frame<'a> {
    fn of(scope: &'a Scope) -> Self {
        Self {
            variables: scope.variables.iter().map(|it| (it.name.as_str(), it.variable_type.clone())).collect(),
            partner_links: scope.partner_links.iter().map(|it| (it.name.as_str(), it)).collect(),
            correlation_sets: scope.correlation_sets.iter().map(|it| (it.name.as_str(), it)).collect(),
            message_exchanges: scope.message_exchanges.iter().map(|it| (it.as_str(), it.span)).collect(),
        }
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn scope_activity(&mut self, activity: &Activity, scope: &'a Scope) {
        let around = self.isolated;
        if scope.isolated
            && let Some(outer) = self.isolated.replace(activity.span)
        {
            self.findings
                .error(
                    "SA00091",
                    activity.span,
                    format!("{} is isolated inside another isolated scope", activity.describe()),
                )
                .related(outer, "the outer one")
                .help("isolate only the outer scope, which covers the inner one");
        }
        self.scope(scope);
        self.isolated = around;
    }

    pub(super) fn scope(&mut self, scope: &'a Scope) {
        self.frames.push(Frame::of(scope));
        let exits_around = std::mem::replace(&mut self.exits, scope.exit_on_standard_fault);
        self.check_unique(scope.partner_links.iter().map(|it| &it.name), "SA00018", "partner links");
        self.check_unique(scope.variables.iter().map(|it| &it.name), "SA00023", "variables");
        self.check_unique(scope.correlation_sets.iter().map(|it| &it.name), "SA00044", "correlation sets");
        self.check_unique(&scope.message_exchanges, "duplicate-name", "message exchanges");
        scope.partner_links.iter().for_each(|link| self.partner_link(link));
        scope.correlation_sets.iter().for_each(|set| self.correlation_set(set));
        for variable in &scope.variables {
            self.check_variable_name(&variable.name);
            variable.initial.iter().for_each(|from| self.initial_value(variable, from));
        }
        self.handlers(&scope.handlers, Some(scope));
        scope.on_events.iter().for_each(|event| self.on_event(event));
        for alarm in &scope.on_alarms {
            alarm.timer.iter().for_each(|timer| self.timer(timer));
            alarm.repeat_every.iter().for_each(|period| self.expression(period));
            self.activity(&alarm.body);
        }
        self.activity(&scope.body);
        self.exits = exits_around;
        self.frames.pop();
    }

    fn check_unique(&mut self, names: impl IntoIterator<Item = &'a Name>, rule: &'static str, kind: &str) {
        for (first, again) in repeated_names(names) {
            let message = format!("two {kind} of one scope are named `{again}`");
            self.findings
                .error(rule, again.span, message)
                .related(first.span, "the first")
                .help("rename or remove one");
        }
    }

    pub(super) fn check_variable_name(&mut self, name: &Name) {
        if name.contains('.') && self.process.version == Version::Bpel20 {
            self.findings
                .warning("SA00024", name.span, format!("the name of the variable `{name}` has a dot"))
                .help("rename it: in an expression, a dot starts the name of a part");
        }
    }

    fn partner_link(&mut self, link: &PartnerLink) {
        let name = &link.name;
        if link.my_role.is_none() && link.partner_role.is_none() && !self.process.is_abstract {
            let message = format!("the partner link `{name}` has no role");
            self.findings.warning("SA00016", name.span, message).help("give `myRole`, `partnerRole` or both");
        }
        if link.initialize_partner_role.is_some() && link.partner_role.is_none() {
            self.findings
                .warning("SA00017", name.span, format!("`{name}` has `initializePartnerRole` but no `partnerRole`"))
                .help("remove `initializePartnerRole`");
        }
        let Some(link_type) = link.link_type.as_ref().and_then(|it| self.definitions.link_types.get(&it.value)) else {
            return;
        };
        let roles = || link_type.roles.iter().map(|role| role.name.as_str());
        for role in link.my_role.iter().chain(&link.partner_role).filter(|role| !role.is_opaque()) {
            if roles().all(|known| known != role.value) {
                let finding = self.findings.unknown("SA00010", "role", role, roles());
                finding.related(link_type.name.span, "the roles are defined here").tolerated_if(true);
            }
        }
    }

    fn correlation_set(&mut self, set: &CorrelationSet) {
        let definitions = self.definitions;
        for name in &set.properties {
            let Some(property) = definitions.properties.get(&name.value) else { continue };
            let is_complex = |content: &TypeUse| definitions.derivation(content).next().is_some_and(|it| !it.simple);
            let is_unfit = match &property.property_type {
                Some(VariableType::Element(element)) => {
                    definitions.elements.get(&element.value).is_some_and(|it| is_complex(definitions.content_of(it)))
                }
                Some(other) => {
                    other.name().local == "anyType" || is_complex(&TypeUse::Named(other.name().value.clone()))
                }
                None => true,
            };
            if is_unfit {
                self.findings
                    .warning("SA00045", name.span, format!("the property `{name}` does not have a simple type"))
                    .related(property.name.span, "defined here")
                    .help("a correlation set compares simple values: give the property a type such as `xsd:string`");
            }
        }
    }

    fn on_event(&mut self, event: &'a OnEvent) {
        if !event.declares_variables {
            self.inbound(&event.message, "SA00063");
            return self.activity(&event.body);
        }
        let associated = event.body.scope();
        self.frames.push(associated.map(Frame::of).unwrap_or_default());
        let message = self.event_message(event, associated);
        self.frames.pop();
        let part_type = |copy: &PartCopy| message?.part(&copy.part)?.part_type.clone();
        let parts = event.message.parts.iter().map(|copy| (&copy.variable, part_type(copy)));
        let whole = event.message.variable.iter().map(|name| (name, event.variable_type.clone()));
        self.with_implicit(&event.body, whole.chain(parts).collect(), "SA00086", "<onEvent>");
    }

    pub(super) fn for_each(&mut self, each: &'a ForEach) {
        self.counter_values(each);
        let counter_type = Located { value: QName::new(XML_SCHEMA, "unsignedInt"), span: each.counter.span };
        let variables = vec![(&each.counter, Some(VariableType::Type(counter_type)))];
        self.with_implicit(&each.body, variables, "SA00076", "<forEach>");
    }

    /// Checks `body`, for which its `owner` declares `variables`.
    fn with_implicit(
        &mut self,
        body: &'a Activity,
        variables: Vec<(&'a Name, Option<VariableType>)>,
        rule: &'static str,
        owner: &str,
    ) {
        let mut frame = Frame::default();
        for (name, variable_type) in variables {
            self.check_variable_name(name);
            let mut explicit = body.scope().into_iter().flat_map(|scope| &scope.variables);
            if let Some(clash) = explicit.find(|variable| variable.name == *name) {
                self.findings
                    .error(rule, clash.name.span, format!("the {owner} has already declared `{name}` for this scope"))
                    .related(name.span, "declared here")
                    .help("remove this declaration, or rename it");
            }
            frame.variables.insert(name, variable_type);
        }
        self.frames.push(frame);
        self.activity(body);
        self.frames.pop();
    }
}
