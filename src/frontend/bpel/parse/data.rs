//! Expressions, timers and assignments.

use itertools::Itertools;
use roxmltree::Node;

use super::dialects::is_decoration;
use super::{Parser, child, is_yes, truth};
use crate::frontend::bpel::markup::{elements, namespace, tag, text, value};
use crate::frontend::bpel::names::{Located, Name, OPAQUE, QName};
use crate::frontend::bpel::syntax::*;
use crate::frontend::bpel::wsdl::Kind;
use crate::frontend::bpel::xpath::{PathStart, XPath};
use crate::source::Span;

/// What a `from` or `to` must have, and what it may have besides.
type Form = (&'static [&'static str], &'static [&'static str]);

const FROM_FORMS: &[Form] = &[
    (&[], &[]),
    (&["variable"], &["part", "query"]),
    (&["variable", "property"], &[]),
    (&["partnerLink", "endpointReference"], &[]),
    (&["expression"], &[]),
    (&["literal"], &[]),
];
const TO_FORMS: &[Form] = &[
    (&[], &[]),
    (&["variable"], &["part", "query"]),
    (&["variable", "property"], &[]),
    (&["partnerLink"], &[]),
    (&["expression"], &[]),
];

fn opaque(span: Span) -> Expression {
    Expression { span, text: OPAQUE.to_owned(), content: Content::Opaque }
}

/// `PT5S` or `2007-04-11`, where XPath wants a string.
fn is_unquoted_time(text: &str) -> bool {
    let is_plain = text.chars().all(|it| it.is_ascii_digit() || "PYMDTHSZ+-:.".contains(it));
    let is_date = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]);
    is_plain && (is_date || text.trim_start_matches('-').starts_with('P') && text.contains(char::is_numeric))
}

fn xml_element(node: Node) -> XmlElement {
    let attribute = |it: roxmltree::Attribute| (QName::new(it.namespace().unwrap_or(""), it.name()), it.value().into());
    XmlElement {
        name: QName::new(namespace(node), tag(node)),
        attributes: node.attributes().map(attribute).collect(),
        children: elements(node).map(xml_element).collect(),
        text: text(node),
    }
}

impl Parser<'_> {
    /// The expression in the child or, as in BPEL4WS, the attribute with this name.
    pub(super) fn optional_expression(&mut self, node: Node, name: &str) -> Option<Expression> {
        let Some(holder) = child(node, name) else {
            return self.xml.name(node, name).map(|written| self.written(node, written, name));
        };
        let span = self.xml.span(holder);
        match self.xml.content(holder) {
            Some(written) if !is_yes(holder, "opaque") => return Some(self.written(holder, written, name)),
            _ if self.is_abstract => {}
            _ if is_yes(holder, "opaque") => self.report_opaque(span),
            _ => return self.empty_expression(span, name),
        }
        Some(opaque(span))
    }

    /// Editors leave the optional ones empty for their default. Any other faults when it is evaluated.
    fn empty_expression(&mut self, span: Span, role: &str) -> Option<Expression> {
        let is_optional = matches!(role, "joinCondition" | "transitionCondition" | "branches" | "repeatEvery");
        let reading = if is_optional { "is read as absent" } else { "faults when it is evaluated" };
        let message = format!("this <{role}> holds no expression, and {reading}");
        self.xml.findings.warning("empty-expression", span, message).help("fill it in");
        let nothing = XPath::Path { start: PathStart::Context, steps: Vec::new() };
        (!is_optional).then_some(Expression { span, text: String::new(), content: Content::XPath(nothing) })
    }

    pub(super) fn expression(&mut self, node: Node, name: &str) -> Expression {
        self.optional_expression(node, name).unwrap_or_else(|| {
            match self.version.is_bpel4ws() {
                true => drop(self.required(node, &[name])),
                false => self.report_missing(node, &format!("a <{name}>")),
            }
            opaque(self.xml.span(node))
        })
    }

    /// `role` is the name of the attribute or element that holds the text.
    pub(super) fn written(&mut self, node: Node, written: Name, role: &str) -> Expression {
        if matches!(role, "for" | "until" | "repeatEvery") && is_unquoted_time(&written.to_uppercase()) {
            let (span, text) = (written.span, written.to_uppercase());
            let message = "this time lacks the quotes of an XPath string";
            self.xml.findings.warning("unquoted-time", span, message).help(format!("write `'{text}'`"));
            return Expression { span, content: Content::XPath(XPath::Text(text.clone())), text };
        }
        let language = self.xml.language(node, "expressionLanguage").unwrap_or(self.expression_language);
        let expression = self.xml.expression(node, written, language, role == "joinCondition");
        for inner in expression.xpath().into_iter().flat_map(XPath::descendants) {
            if let XPath::QName(property) = inner {
                self.note_use(Kind::Property, &Located { value: property.clone(), span: expression.span });
            }
        }
        expression
    }

    pub(super) fn optional_timer(&mut self, node: Node) -> Option<Timer> {
        match (self.optional_expression(node, "for"), self.optional_expression(node, "until")) {
            (Some(duration), Some(deadline)) if value(node, "for").or(value(node, "until")).is_some() => {
                let message = "a timer has either `for` or `until`";
                self.xml.findings.error("bad-value", deadline.span, message).help("remove one of them");
                Some(Timer::For(duration))
            }
            (duration, deadline) => duration.map(Timer::For).or(deadline.map(Timer::Until)),
        }
    }

    pub(super) fn timer(&mut self, node: Node) -> Timer {
        self.optional_timer(node).unwrap_or_else(|| {
            self.report_missing(node, "a `for` or an `until`");
            Timer::For(opaque(self.xml.span(node)))
        })
    }

    pub(super) fn assign_steps(&mut self, node: Node) -> Vec<AssignStep> {
        let mut steps = Vec::new();
        for step in elements(node).filter(|step| !is_decoration(*step)) {
            match tag(step) {
                _ if !self.is_own(step) => steps.push(self.foreign_step(step)),
                "copy" => steps.push(AssignStep::Copy(Box::new(self.copy(step)))),
                "extensionAssignOperation" => {
                    steps.extend(elements(step).filter(|it| !is_decoration(*it)).map(|it| self.foreign_step(it)));
                }
                _ => {}
            }
        }
        if steps.is_empty() && !self.is_abstract {
            let (span, message) = (self.xml.span(node), "this <assign> copies nothing");
            self.xml.findings.warning("missing-element", span, message).help("add a <copy>, or use <empty>");
        }
        steps
    }

    /// Oracle's `remove` and `rename` call what they change `target`.
    fn foreign_step(&mut self, node: Node) -> AssignStep {
        let targets = elements(node).filter(|inner| matches!(tag(*inner), "to" | "target"));
        AssignStep::Extension { targets: targets.map(|to| self.target_spec(to)).collect(), extension: self.place(node) }
    }

    fn copy(&mut self, node: Node) -> CopyStep {
        let span = self.xml.span(node);
        let (from, to) = (child(node, "from").or(child(node, "opaqueFrom")), child(node, "to"));
        if from.is_none() || to.is_none() {
            self.report_missing(node, if from.is_none() { "a <from>" } else { "a <to>" });
        }
        // Vendors have these flags in their own namespaces too.
        let is_set = |name: &str| node.attributes().any(|it| it.name() == name && truth(it.value()) == Some(true));
        CopyStep {
            span,
            keep_source_name: is_yes(node, "keepSrcElementName"),
            ignore_missing_from_data: is_set("ignoreMissingFromData"),
            insert_missing_to_data: is_set("insertMissingToData"),
            from: from.map_or(FromSpec::Opaque(span), |from| self.source_spec(from)),
            to: to.map_or(ToSpec::Opaque, |to| self.target_spec(to)),
        }
    }

    pub(super) fn source_spec(&mut self, node: Node) -> FromSpec {
        let span = self.xml.span(node);
        if !self.check_form(node) {
            return FromSpec::Opaque(span);
        }
        if let Some(partner_link) = self.optional(node, &["partnerLink", "partner"]) {
            let role = self.required(node, &["endpointReference", "serviceReference"]);
            return FromSpec::PartnerLink { partner_link, my_role: role.value == "myRole" };
        }
        if let Some(variable) = self.optional(node, &["variable", "container"]) {
            return match self.definition(node, "property", Kind::Property) {
                Some(property) => FromSpec::Property { variable, property },
                None => FromSpec::Variable(self.selection(node, variable)),
            };
        }
        if let Some(expression) = self.xml.name(node, "expression") {
            return FromSpec::Expression(self.written(node, expression, "from"));
        }
        match (child(node, "literal"), self.xml.content(node)) {
            (Some(literal), _) => self.literal(literal),
            (None, _) if self.version.is_bpel4ws() => self.literal(node),
            (None, Some(written)) => FromSpec::Expression(self.written(node, written, "from")),
            (None, None) => FromSpec::Opaque(span),
        }
    }

    fn target_spec(&mut self, node: Node) -> ToSpec {
        if !self.check_form(node) {
            return ToSpec::Opaque;
        }
        if let Some(partner_link) = self.optional(node, &["partnerLink", "partner"]) {
            return ToSpec::PartnerLink(partner_link);
        }
        let Some(variable) = self.optional(node, &["variable", "container"]) else {
            let written = self.xml.content(node);
            return written.map_or(ToSpec::Opaque, |it| ToSpec::Expression(self.written(node, it, "to")));
        };
        match self.definition(node, "property", Kind::Property) {
            Some(property) => ToSpec::Property { variable, property },
            None => ToSpec::Variable(self.selection(node, variable)),
        }
    }

    fn selection(&mut self, node: Node, variable: Name) -> Selection {
        Selection { variable, part: self.optional(node, &["part"]), query: self.xml.query(node, self.query_language) }
    }

    /// Whether a `from` or `to` is in one of the standard's forms, and not opaque.
    fn check_form(&mut self, node: Node) -> bool {
        let has = |names: &[&str]| names.iter().any(|name| value(node, name).is_some());
        let has_text = self.xml.content(node).is_some();
        let text_is_literal = self.version.is_bpel4ws() && tag(node) == "from";
        let features = [
            ("variable", has(&["variable", "container"])),
            ("part", has(&["part"])),
            ("query", has(&["query"]) || child(node, "query").is_some()),
            ("property", has(&["property"])),
            ("partnerLink", has(&["partnerLink", "partner"])),
            ("endpointReference", has(&["endpointReference", "serviceReference"])),
            ("expression", has(&["expression"]) || has_text && !text_is_literal),
            ("literal", child(node, "literal").is_some() || has_text && text_is_literal),
        ];
        let present: Vec<&str> = features.into_iter().filter(|feature| feature.1).map(|feature| feature.0).collect();
        let fits = |(needed, optional): &Form| {
            needed.iter().all(|it| present.contains(it))
                && present.iter().all(|it| needed.contains(it) || optional.contains(it))
        };
        let (span, element) = (self.xml.span(node), tag(node));
        let is_opaque = node.attributes().any(|it| it.value() == OPAQUE) || is_yes(node, "opaque");
        if is_opaque || element == "opaqueFrom" {
            if !self.is_abstract {
                self.report_opaque(span);
            }
            return false;
        }
        let forms = if element == "from" { FROM_FORMS } else { TO_FORMS };
        if !forms.iter().any(fits) {
            let message = format!("no form of <{element}> has just `{}`", present.iter().join("` with `"));
            let known = forms.iter().skip(1).map(|form| format!("`{}`", form.0.join("` with `"))).join("; ");
            let help = format!("give one of: {known}; `part` and `query` go with `variable` alone");
            self.xml.findings.error("SA00032", span, message).help(help);
            return false;
        }
        if has(&["expressionLanguage"]) && !present.is_empty() && present != ["expression"] {
            let message = format!("this <{element}> names an expression language but holds no expression");
            self.xml.findings.warning("SA00032", span, message).help("remove `expressionLanguage`");
        }
        if present.is_empty() && !text_is_literal && !self.is_abstract && elements(node).next().is_none() {
            let reading = if element == "from" { "its value is unknown" } else { "nothing is written" };
            let message = format!("this <{element}> is empty, so {reading}");
            self.xml.findings.warning("empty-expression", span, message).help("fill it in, or remove the <copy>");
        }
        // ODE's `header` selects a SOAP header, which lies outside the parts of the variable.
        !has(&["header"])
    }

    fn literal(&mut self, node: Node) -> FromSpec {
        let span = self.xml.span(node);
        let value = match elements(node).at_most_one() {
            Ok(None) => LiteralValue::Text(text(node)),
            Ok(Some(only)) if self.xml.content(node).is_none() => LiteralValue::Element(xml_element(only)),
            _ => {
                if !self.version.is_bpel4ws() {
                    let message = "a literal is either text or one element, so the value of this one is unknown";
                    self.xml.findings.warning("SA00038", span, message).help("put one element around its content");
                }
                return FromSpec::Opaque(span);
            }
        };
        FromSpec::Literal(Literal { value })
    }
}
