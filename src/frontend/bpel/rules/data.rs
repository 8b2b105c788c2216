//! Assignments.

use super::Checker;
use crate::frontend::bpel::names::{Name, QName, Reference};
use crate::frontend::bpel::syntax::*;
use crate::frontend::bpel::wsdl::{Message, Part, PropertyAlias, TypeUse};
use crate::frontend::bpel::xpath::{PathStart, XPath};
use crate::source::Span;

/// What one side of a copy is, as far as declarations tell.
#[derive(PartialEq)]
enum Shape {
    Message(QName),
    /// The whole of an element with this name.
    Element(QName),
    /// Neither a message nor an element.
    Value,
    /// Not a whole message.
    Content,
    Unknown,
}

impl Shape {
    fn of(variable_type: Option<&VariableType>) -> Self {
        match variable_type {
            Some(VariableType::Message(name)) => Self::Message(name.value.clone()),
            Some(VariableType::Element(name)) => Self::Element(name.value.clone()),
            Some(VariableType::Type(name)) if name.is_built_in() && name.local != "anyType" => Self::Value,
            Some(VariableType::Type(_)) => Self::Content,
            None => Self::Unknown,
        }
    }
}

fn starts_with_variable(xpath: &XPath) -> bool {
    match xpath {
        XPath::Filter { primary: first, .. }
        | XPath::Path { start: PathStart::From(first), .. }
        | XPath::Binary(first, ..) => starts_with_variable(first),
        other => matches!(other, XPath::Variable { .. }),
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn assign_step(&mut self, step: &AssignStep) {
        let copy = match step {
            AssignStep::Copy(copy) => copy,
            AssignStep::Extension { targets, .. } => return targets.iter().for_each(|to| _ = self.target(to)),
        };
        let (from, to) = (self.source(&copy.from), self.target(&copy.to));
        self.check_compatible(&from, &to, copy.span);
        match (&from, &to) {
            _ if !copy.keep_source_name => {}
            (Shape::Value | Shape::Message(_), _) | (_, Shape::Value | Shape::Message(_)) => {
                self.findings
                    .warning("SA00042", copy.span, "`keepSrcElementName` needs an element on both sides")
                    .help("remove `keepSrcElementName`");
            }
            (Shape::Element(from), Shape::Element(to))
                if self.is_complete && self.definitions.substitutes_for(from).all(|head| head != to) =>
            {
                self.findings
                    .warning("SA00094", copy.span, format!("the element `{from}` cannot stand in for `{to}`"))
                    .help("remove `keepSrcElementName`, or put the first into the substitution group of the second");
            }
            _ => {}
        }
    }

    pub(super) fn initial_value(&mut self, variable: &Variable, from: &FromSpec) {
        let from = self.source(from);
        self.check_compatible(&from, &Shape::of(variable.variable_type.as_ref()), variable.name.span);
    }

    fn check_compatible(&mut self, from: &Shape, to: &Shape, span: Span) {
        let problem = match (from, to) {
            (Shape::Unknown, _) | (_, Shape::Unknown) => return,
            (Shape::Message(from), Shape::Message(to)) if from == to => return,
            (Shape::Message(from), Shape::Message(to)) => {
                format!("a message `{from}` is copied to one of another type, `{to}`")
            }
            (Shape::Message(from), _) => format!("a whole message `{from}` is copied to something that is no message"),
            (_, Shape::Message(to)) => format!("something that is no message is copied to a whole message `{to}`"),
            _ => return,
        };
        self.findings.warning("SA00043", span, problem).help("copy part by part, with `part`");
    }

    fn source(&mut self, from: &FromSpec) -> Shape {
        match from {
            FromSpec::Variable(selection) => return self.selection(selection),
            FromSpec::Property { variable, property } => self.property(variable, property),
            FromSpec::PartnerLink { partner_link, my_role: true } => self.endpoint(partner_link, "myRole", "SA00035"),
            FromSpec::PartnerLink { partner_link, .. } => self.endpoint(partner_link, "partnerRole", "SA00036"),
            FromSpec::Expression(expression) => {
                self.expression(expression);
                if matches!(expression.xpath(), Some(XPath::Number(_) | XPath::Text(_))) {
                    return Shape::Value;
                }
            }
            FromSpec::Literal(Literal { value: LiteralValue::Text(_), .. }) => return Shape::Value,
            // Engines take an element for a whole message, with a child for each part.
            FromSpec::Literal(_) | FromSpec::Opaque(_) => {}
        }
        Shape::Unknown
    }

    fn target(&mut self, to: &ToSpec) -> Shape {
        match to {
            ToSpec::Variable(selection) => return self.selection(selection),
            ToSpec::Property { variable, property } => self.property(variable, property),
            ToSpec::PartnerLink(partner_link) => self.endpoint(partner_link, "partnerRole", "SA00037"),
            ToSpec::Expression(expression) => {
                self.expression(expression);
                if expression.xpath().is_some_and(|xpath| !starts_with_variable(xpath)) {
                    self.findings
                        .warning("SA00033", expression.span, "the expression of a <to> must start with a variable")
                        .help("write it as `$variable.part/path`");
                }
            }
            ToSpec::Opaque => {}
        }
        Shape::Unknown
    }

    fn selection(&mut self, selection: &Selection) -> Shape {
        let whole = self.variable_or_part(&selection.variable, selection.part.as_ref());
        let Some(query) = &selection.query else {
            return match Shape::of(whole.as_ref()) {
                Shape::Unknown if selection.part.is_some() => Shape::Content,
                shape => shape,
            };
        };
        self.query(query);
        Shape::Content
    }

    /// The type of a variable or of one of its parts.
    pub(super) fn variable_or_part(&mut self, variable: &Name, part: Option<&Name>) -> Option<VariableType> {
        let (variable_type, Some(part)) = (self.variable(variable)?, part) else {
            return self.find(|frame| &frame.variables, variable).flatten();
        };
        if let VariableType::Message(name) = &variable_type {
            return self.part(self.definitions.messages.get(&name.value)?, part, "SA00010")?.part_type.clone();
        }
        self.findings
            .error("SA00034", part.span, format!("`{variable}` is not a message, so it has no part `{part}`"))
            .related(variable_type.name().span, "its type")
            .help("leave out the part; a query or a path selects inside an element");
        None
    }

    pub(super) fn part(&mut self, message: &'a Message, name: &Name, rule: &'static str) -> Option<&'a Part> {
        let part = message.part(name);
        if part.is_none() && !name.is_empty() {
            let finding = self.findings.unknown(rule, "part", name, message.parts.iter().map(|it| it.name.as_str()));
            finding.related(message.name.span, "in this message").tolerated_if(true);
        }
        part
    }

    pub(super) fn property(&mut self, variable: &Name, property: &Reference) {
        if let Some(on) = self.variable(variable) {
            self.check_alias(property, &on, property.span, "SA00021");
        }
    }

    pub(super) fn check_alias(&mut self, property: &Reference, on: &VariableType, span: Span, rule: &'static str) {
        let Some(defined) = self.definitions.properties.get(&property.value) else { return };
        let Some(alias) = self.definitions.alias(property, on) else {
            if self.is_complete {
                let problem = format!("no alias says where `{}` keeps the property `{property}`", on.name());
                let finding = self.findings.warning(rule, span, problem);
                finding.related(defined.name.span, "the property").help("add a <propertyAlias> for it to the WSDL");
            }
            return;
        };
        if let (VariableType::Message(name), Some(part)) = (on, &alias.part)
            && self.definitions.messages.get(&name.value).is_some_and(|message| message.part(part).is_none())
        {
            let problem = format!("the alias for `{property}` names a part `{part}`, which `{name}` does not have");
            self.findings.warning(rule, span, problem).related(part.span, "the alias").help("correct its `part`");
        }
        if let (Some(VariableType::Type(wanted)), Some(given)) = (&defined.property_type, self.aliased_type(alias))
            && *given != wanted.value
        {
            let problem = format!(
                "the alias for `{property}` selects a value of type `{given}`, and the property has `{wanted}`"
            );
            self.findings
                .warning(rule, span, problem)
                .related(alias.span, "the alias")
                .help("select a value of the property's type");
        }
    }

    /// The named type of a part that an alias selects as a whole.
    fn aliased_type(&self, alias: &PropertyAlias) -> Option<&'a QName> {
        let message = self.definitions.messages.get(&alias.on.name().value).filter(|_| alias.query.is_none())?;
        match message.part(alias.part.as_ref()?)?.part_type.as_ref()? {
            VariableType::Element(name) => {
                match self.definitions.content_of(self.definitions.elements.get(&name.value)?) {
                    TypeUse::Named(name) => Some(name),
                    _ => None,
                }
            }
            other => Some(&other.name().value),
        }
    }

    fn endpoint(&mut self, name: &Name, role: &str, rule: &'static str) {
        let Some(link) = self.resolve(|frame| &frame.partner_links, "partner link", name, &["SA00010"]) else { return };
        if if role == "myRole" { &link.my_role } else { &link.partner_role }.is_none() {
            self.findings
                .warning(rule, name.span, format!("the partner link `{name}` has no `{role}`, and so no such endpoint"))
                .related(link.name.span, "declared here")
                .help(format!("add `{role}` to it"));
        }
    }
}
