//! From the XML of DMN 1.1 to 1.5 to decisions.

use std::sync::Arc;

use itertools::Itertools;
use roxmltree::Node as Xml;
use rustc_hash::FxHashMap;

use super::decision::{Decision, Logic, Mapping, Rule, Table};
use crate::frontend::Reader;
use crate::frontend::bpmn::data::{
    Aggregator, Function, HitPolicy, Language, Shape, Step, Term, parse_feel, parse_script, parse_template,
    parse_unary_tests, path_of,
};
use crate::source::{Diagnostic, FileId, xml};

/// What a decision holds besides its logic.
const DESCRIPTIVE: [&str; 8] = [
    "description",
    "extensionElements",
    "question",
    "allowedAnswers",
    "variable",
    "informationRequirement",
    "knowledgeRequirement",
    "authorityRequirement",
];

struct DecisionReader<'a, 'input> {
    reader: &'a mut Reader,
    file: FileId,
    root: Xml<'a, 'input>,
    by_id: FxHashMap<&'a str, Xml<'a, 'input>>,
    /// Nothing for one that is still being read.
    read: FxHashMap<roxmltree::NodeId, Option<Decision>>,
}

pub fn read(reader: &mut Reader, file: FileId, root: Xml) -> Vec<Decision> {
    let elements = xml::children(root, "decision").collect_vec();
    if elements.is_empty() {
        let problem = Diagnostic::error("no-model", "this file holds no decision").at(xml::span(file, root));
        reader.report(problem.help("DMN 1.1 and later are read"));
    }
    let by_id = elements.iter().filter_map(|&it| Some((it.attribute("id")?, it))).collect();
    let mut own = DecisionReader { reader, file, root, by_id, read: FxHashMap::default() };
    elements.iter().for_each(|&element| own.decision(element));
    elements.iter().filter_map(|element| own.read.remove(&element.id())?).collect()
}

fn text_of<'a>(element: Xml<'a, '_>) -> &'a str {
    xml::child(element, "text").and_then(|text| text.text()).unwrap_or("").trim()
}

impl<'a, 'input> DecisionReader<'a, 'input> {
    fn warn(&mut self, code: &'static str, element: Xml, message: String) {
        self.reader.report(Diagnostic::warning(code, message).at(xml::span(self.file, element)));
    }

    fn decision(&mut self, element: Xml<'a, 'input>) {
        if self.read.contains_key(&element.id()) {
            return;
        }
        self.read.insert(element.id(), None);
        let id = element.attribute("id").unwrap_or_default();
        let name = element.attribute("name").filter(|name| !name.is_empty()).unwrap_or(id).split_whitespace().join(" ");
        let references =
            xml::children(element, "informationRequirement").filter_map(|it| xml::child(it, "requiredDecision"));
        let required = references.flat_map(|reference| self.requirement(reference)).collect();
        let content = element.children().rfind(|it| it.is_element() && !DESCRIPTIVE.contains(&it.tag_name().name()));
        let logic = match content {
            Some(table) if table.has_tag_name("decisionTable") => Logic::Table(self.table(table)),
            Some(literal) if literal.has_tag_name("literalExpression") => {
                Logic::Literal(self.expression(literal, false))
            }
            other => {
                let message =
                    format!("the decision \"{name}\" is no table or literal expression, so its result is open");
                self.warn("not-modelled", other.unwrap_or(element), message);
                Logic::Literal(Term::UNKNOWN)
            }
        };
        let origin = xml::span(self.file, element);
        self.read.insert(element.id(), Some(Decision { id: id.to_owned(), name, origin, logic, required }));
    }

    /// Engines differ in the name under which they offer a required result, so each is bound.
    fn requirement(&mut self, reference: Xml) -> Vec<(Vec<Step>, Term)> {
        let href = reference.attribute("href").unwrap_or_default();
        let element = self.by_id.get(href.rsplit('#').next().unwrap_or(href)).copied();
        element.into_iter().for_each(|element| self.decision(element));
        let Some((element, decision)) = element.and_then(|it| Some((it, self.read.get(&it.id())?.as_ref()?))) else {
            self.warn(
                "missing",
                reference,
                format!("the required decision `{href}` is missing or circular, so its result is open"),
            );
            return Vec::new();
        };
        let variable = xml::child(element, "variable").and_then(|it| it.attribute("name"));
        let (result, field) = (decision.result(Mapping::Natural), |name: &str| vec![Step::Field(name.into())]);
        let outputs = decision.outputs();
        let by_output = outputs
            .iter()
            .map(|name| (field(name), result.clone().select_all(&field(name)[..usize::from(outputs.len() > 1)])));
        let by_name =
            variable.into_iter().chain([&*decision.id, &*decision.name]).map(|name| (field(name), result.clone()));
        by_output.chain(by_name).collect()
    }

    fn expression(&mut self, element: Xml, is_test: bool) -> Term {
        let language =
            element.ancestors().find_map(|it| it.attribute("expressionLanguage")).unwrap_or("feel").to_lowercase();
        let text = text_of(element);
        let parsed = match () {
            () if text.is_empty() || text == "-" => Some(if is_test { Term::TRUE } else { Term::NULL }),
            () if text.starts_with("${") || text.starts_with("#{") => parse_template(text).map(|it| it.value),
            () if language.contains("feel") && is_test => parse_unary_tests(text),
            // Camunda 7 took JUEL for results before it took FEEL.
            () if language.contains("feel") => {
                parse_feel(text).or_else(|| Some(parse_script(text, Language::Juel, false)?.value))
            }
            () => parse_script(text, Language::named(&language), false).map(|script| script.into_value()),
        };
        let Some(term) = parsed else {
            self.warn("expression", element, format!("`{text}` does not parse, so its value is open"));
            return Term::UNKNOWN;
        };
        if term.contains(&|part| *part == Term::UNKNOWN) {
            self.reader.abstracted(xml::span(self.file, element), format!("`{text}` is not evaluated"));
        }
        term
    }

    fn shape(&mut self, input: Xml, type_name: &str) -> Shape {
        let definition = xml::children(self.root, "itemDefinition").find(|it| it.attribute("name") == Some(type_name));
        let base = definition.and_then(|it| xml::child(it, "typeRef")?.text());
        let listed = xml::child(input, "inputValues").or(definition.and_then(|it| xml::child(it, "allowedValues")));
        let shape = Shape::of_type(base.unwrap_or(type_name).trim());
        let allowed = listed.filter(|&it| !text_of(it).is_empty()).map(|it| self.expression(it, true));
        Shape { allowed: allowed.or(shape.allowed), ..shape }
    }

    fn table(&mut self, element: Xml) -> Table {
        let written = element.attribute("hitPolicy").unwrap_or("UNIQUE");
        let aggregators = [
            ("SUM", Aggregator::Sum),
            ("MIN", Aggregator::Min),
            ("MAX", Aggregator::Max),
            ("COUNT", Aggregator::Count),
        ];
        let policy = match written {
            "UNIQUE" => HitPolicy::Unique,
            "ANY" => HitPolicy::Any,
            "FIRST" | "PRIORITY" => HitPolicy::First,
            "RULE ORDER" | "OUTPUT ORDER" => HitPolicy::Collect(None),
            "COLLECT" => HitPolicy::Collect(
                aggregators.into_iter().find(|it| element.attribute("aggregation") == Some(it.0)).map(|it| it.1),
            ),
            _ => {
                let known = ["UNIQUE", "ANY", "FIRST", "PRIORITY", "COLLECT", "RULE ORDER", "OUTPUT ORDER"];
                self.reader.report(Diagnostic::unknown("hit policy", written, known).at(xml::attribute_span(
                    self.file,
                    element,
                    "hitPolicy",
                )));
                HitPolicy::First
            }
        };
        let (columns, outputs) =
            (xml::children(element, "input").collect_vec(), xml::children(element, "output").collect_vec());
        let inputs = columns.iter().map(|&column| self.input(column)).collect();
        let mut rules = xml::children(element, "rule")
            .zip(1..)
            .map(|(rule, number)| self.rule(rule, number, &columns, outputs.len()))
            .collect_vec();
        if matches!(written, "PRIORITY" | "OUTPUT ORDER") {
            let listed = |output: &Xml| parse_feel(&format!("[{}]", text_of(xml::child(*output, "outputValues")?)));
            let priorities = outputs.iter().map(listed).collect_vec();
            let rank = |(result, listed): (&Term, &Option<Term>)| {
                listed
                    .as_ref()
                    .and_then(|it| it.arguments().iter().position(|value| value == result))
                    .unwrap_or(usize::MAX)
            };
            rules.sort_by_cached_key(|rule| rule.results.iter().zip(&priorities).map(rank).collect_vec());
        }
        let default = |&output: &Xml| {
            xml::child(output, "defaultOutputEntry").map_or(Term::NULL, |it| self.expression(it, false))
        };
        let defaults = outputs.iter().map(default).collect();
        let outputs = outputs.iter().map(|output| output.attribute("name").unwrap_or_default().into()).collect();
        Table { policy, inputs, outputs, rules, defaults }
    }

    fn input(&mut self, column: Xml) -> (Term, String) {
        let expression = xml::child(column, "inputExpression").unwrap_or(column);
        let shape = self.shape(column, expression.attribute("typeRef").unwrap_or_default());
        let (term, text) = match text_of(expression) {
            "" => (Term::UNKNOWN, column.attribute("label").or(column.attribute("id")).unwrap_or("input")),
            text => (self.expression(expression, false), text),
        };
        (Term::apply(Function::Typed(Arc::new(shape)), [term]), text.to_owned())
    }

    fn rule(&mut self, element: Xml, number: usize, columns: &[Xml], outputs: usize) -> Rule {
        let test = |(entry, column): (Xml, &Xml)| {
            let alias = path_of(
                column.attributes().find(|it| it.name() == "inputVariable").map_or("cellInput", |it| it.value()),
            );
            self.expression(entry, true).replace(&mut |leaf| match leaf {
                Term::Variable(steps) => Some(Term::Input.select_all(steps.strip_prefix(&alias[..])?)),
                _ => None,
            })
        };
        let tests = xml::children(element, "inputEntry").zip(columns).map(test).collect();
        let results = xml::children(element, "outputEntry").map(|entry| self.expression(entry, false)).collect_vec();
        let (origin, entries) = (xml::span(self.file, element), xml::children(element, "inputEntry").count());
        if entries != columns.len() || results.len() != outputs {
            let message = format!(
                "rule {number} has {entries} input and {} output entries, but its table has {} and {outputs}",
                results.len(),
                columns.len()
            );
            self.reader.report(Diagnostic::error("decision", message).at(origin));
        }
        Rule { number, origin, tests, results }
    }
}
