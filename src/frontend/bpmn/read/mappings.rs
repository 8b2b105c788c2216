//! What a node is declared to write: mappings, forms, results, scripts, listeners, data associations and decisions.

use std::sync::Arc;

use itertools::Itertools;
use roxmltree::Node as Xml;
use rustc_hash::FxHashSet;

use super::elements::{content, extensions, is_set, label, reference, vendor};
use super::expressions::Context;
use super::forms::{declared_fields, embedded_fields};
use crate::frontend::bpmn::data::{Assignment, Function, Script, Shape, Step, Term, Value, path_of};
use crate::frontend::bpmn::dmn::{Decision, Mapping};
use crate::frontend::bpmn::model::{Code, Mappings};
use crate::frontend::bpmn::nearest::resolve;
use crate::frontend::bpmn::platform::CAMUNDA_8;
use crate::source::{Span, xml};

/// The files beside the processes.
#[derive(Default)]
pub struct Resources {
    pub decisions: Vec<Decision>,
    /// Those that a process calls.
    pub used: FxHashSet<usize>,
    /// The identifier, the place and the fields of each.
    pub forms: Vec<(String, Span, Vec<Assignment>)>,
}

struct MappingReader<'r, 'a, 'input> {
    context: &'r mut Context<'a, 'input>,
    resources: &'r mut Resources,
    element: Xml<'a, 'input>,
    mappings: Mappings,
}

fn assign(name: &str, term: Term) -> Assignment {
    Assignment { target: path_of(name), term }
}

fn all_variables() -> Assignment {
    Assignment { target: Vec::new(), term: Term::Variable(Vec::new()) }
}

fn root_name(assignment: &Assignment) -> Option<String> {
    if let Some(Step::Field(name)) = assignment.target.first() { Some(name.to_string()) } else { None }
}

pub fn read<'a, 'input>(
    context: &mut Context<'a, 'input>,
    resources: &mut Resources,
    element: Xml<'a, 'input>,
    definitions: &[Xml],
) -> Mappings {
    let tag = element.tag_name().name();
    let has_worker =
        tag.ends_with("ask") && !matches!(tag, "scriptTask" | "businessRuleTask") || !definitions.is_empty();
    let mut own =
        MappingReader { context, resources, element, mappings: Mappings { has_worker, ..Mappings::default() } };
    own.forms();
    [element].iter().chain(definitions).for_each(|&holder| own.implementation(holder));
    for signal in definitions.iter().filter(|it| it.has_tag_name("signalEventDefinition")) {
        let payload = own.passed(*signal, "in");
        own.mappings.passed_in.extend(payload);
    }
    own.decision();
    own.call();
    own.parameters();
    own.listeners();
    own.associations();
    let mut mappings = own.mappings;
    // On Camunda 8 only the mapped results leave a node that has output mappings.
    if context.platform.name == CAMUNDA_8.name && !mappings.outputs.is_empty() {
        mappings.locals.extend(mappings.results.iter().filter_map(root_name));
    }
    let instances = xml::child(element, "multiInstanceLoopCharacteristics");
    mappings.locals.extend(instances.and_then(|it| {
        let item = xml::child(it, "inputDataItem").and_then(|item| item.attribute("name"));
        let element = extensions(it, "loopCharacteristics").find_map(|it| it.attribute("inputElement"));
        vendor(it, "elementVariable").or(element).or(item).map(str::to_owned)
    }));
    mappings.locals.extend(mappings.inputs.iter().filter_map(root_name));
    mappings
}

/// What the start listeners and the data objects of a process set.
pub fn initial<'a, 'input>(context: &mut Context<'a, 'input>, process: Xml<'a, 'input>) -> Vec<Assignment> {
    let value = |object: Xml| {
        let text = content(extensions(object, "value").next()?);
        let is_text = object.attribute("itemSubjectRef").is_some_and(|it| it.ends_with("string"));
        let value = serde_json::from_str(&text)
            .ok()
            .filter(|_| !is_text)
            .map_or(Value::Text(text.into()), |it| Value::from_json(&it));
        Some(assign(object.attribute("name")?, Term::Constant(value)))
    };
    let mut own = MappingReader {
        context,
        resources: &mut Resources::default(),
        element: process,
        mappings: Mappings::default(),
    };
    own.listeners();
    xml::children(process, "dataObject").filter_map(value).chain(own.mappings.before).collect()
}

/// The variable that a data object, a reference to one, a property or a data input stands for.
pub fn data_name(context: &Context, id: &str) -> Option<String> {
    let element = *context.by_id.get(id.trim())?;
    let object = reference(element, "dataObjectRef").and_then(|id| context.by_id.get(id).copied());
    object.into_iter().chain([element]).map(label).chain([id.trim().to_owned()]).find(|name| !name.is_empty())
}

impl MappingReader<'_, '_, '_> {
    fn runs(&mut self, code: Code) {
        self.mappings.code = self.mappings.code.max(code);
    }

    /// Gives the assignments of a script, and last that of its value.
    fn run(&mut self, script: Script, result: Option<&str>) -> Vec<Assignment> {
        let is_external = script.value.contains(&|part| *part == Term::UNKNOWN);
        self.runs(if script.is_opaque {
            Code::Script
        } else if is_external {
            Code::External
        } else {
            Code::None
        });
        script.assignments.into_iter().chain(result.map(|name| assign(name, script.value))).collect()
    }

    /// Code that is named in an attribute is a delegate, even if an expression calls it.
    fn run_expression(&mut self, holder: Xml, text: &str, result: Option<&str>) -> Vec<Assignment> {
        let script = self.context.template(holder, text);
        self.runs(if script.is_opaque { Code::External } else { Code::None });
        self.run(Script { is_opaque: false, ..script }, result)
    }

    fn forms(&mut self) {
        let (element, definition) = (self.element, extensions(self.element, "formDefinition").next());
        self.mappings.results.extend(declared_fields(element));
        let key = definition.and_then(|it| it.attribute("formKey")).or(vendor(element, "formKey"));
        let embedded = key.and_then(|key| self.context.by_id.get(key.rsplit(':').next()?));
        let embedded = embedded.copied().filter(|form| form.tag_name().name() == "userTaskForm").and_then(|form| {
            let fields = embedded_fields(form.text().unwrap_or_default(), self.context.span(form));
            self.context.reader.or_report(fields)
        });
        let id = definition.and_then(|it| it.attribute("formId")).or(vendor(element, "formRef"));
        let forms =
            self.resources.forms.iter().filter(|form| Some(&*form.0) == id).map(|form| (&form.2, form.1)).collect();
        let origin = self.context.span(element);
        let linked =
            resolve(self.context.reader, &format!("the form `{}`", id.unwrap_or_default()), origin, forms).cloned();
        match embedded.or(linked) {
            Some(fields) => self.mappings.results.extend(fields),
            None if key.or(id).is_some() => self.runs(Code::External),
            None => {}
        }
    }

    fn implementation(&mut self, holder: Xml) {
        let result = vendor(holder, "resultVariable").or(vendor(holder, "resultVariableName"));
        let is_delegated =
            ["class", "delegateExpression", "type", "resource"].iter().any(|it| vendor(holder, it).is_some());
        if is_delegated || ["taskDefinition", "connector"].iter().any(|it| extensions(holder, it).next().is_some()) {
            self.runs(Code::External);
        }
        let results = if let Some(script) = xml::child(holder, "script") {
            let stores = vendor(holder, "autoStoreVariables") == Some("true");
            let script = self.context.script(script, holder.attribute("scriptFormat").unwrap_or_default(), stores);
            self.run(script, result)
        } else if let Some(script) = extensions(holder, "script").next() {
            let value = self.context.feel(script, script.attribute("expression").unwrap_or_default());
            Vec::from_iter(script.attribute("resultVariable").map(|name| assign(name, value)))
        } else if let Some(text) = vendor(holder, "expression") {
            self.run_expression(holder, text, result)
        } else {
            Vec::from_iter(
                result.filter(|_| vendor(holder, "decisionRef").is_none()).map(|name| assign(name, Term::fresh())),
            )
        };
        self.mappings.results.extend(results);
        let payloads = ["errorCodeVariable", "errorMessageVariable", "escalationCodeVariable"];
        self.mappings
            .results
            .extend(payloads.iter().filter_map(|it| vendor(holder, it)).map(|name| assign(name, Term::fresh())));
    }

    fn decision(&mut self) {
        let (element, called) = (self.element, extensions(self.element, "calledDecision").next());
        let field = extensions(element, "field").find(|it| it.attribute("name") == Some("decisionTableReferenceKey"));
        let key = field.and_then(|it| it.attribute("stringValue").or(xml::child(it, "string")?.text()));
        let Some(id) = vendor(element, "decisionRef").or(called.and_then(|it| it.attribute("decisionId"))).or(key)
        else {
            return;
        };
        let candidates =
            self.resources.decisions.iter().enumerate().filter(|it| it.1.id == id.trim()).map(|it| (it.0, it.1.origin));
        let origin = self.context.span(element);
        let found = resolve(self.context.reader, &format!("the decision `{id}`"), origin, candidates.collect());
        let variable = called.and_then(|it| it.attribute("resultVariable")).or(vendor(element, "resultVariable"));
        let Some(found) = found else {
            self.context.warn(
                "missing",
                element,
                format!("the decision `{id}` is not among the files, so its result is open"),
            );
            self.mappings.has_worker = true;
            return self.mappings.results.extend(variable.map(|name| assign(name, Term::fresh())));
        };
        self.resources.used.insert(found);
        let decision = &self.resources.decisions[found];
        let mapping = match (called, key) {
            (Some(_), _) => Mapping::Natural,
            (_, Some(_)) => Mapping::named("singleResult"),
            _ => Mapping::named(vendor(element, "mapDecisionResult").unwrap_or("resultList")),
        };
        let result = decision.result(mapping);
        match key {
            // Flowable sets a variable for each output.
            Some(_) => self
                .mappings
                .results
                .extend(decision.outputs().iter().map(|name| assign(name, result.clone().select_all(&path_of(name))))),
            None => self.mappings.results.extend(variable.map(|name| assign(name, result.clone()))),
        }
        self.mappings.locals.push("decisionResult".into());
        self.mappings.results.push(assign("decisionResult", decision.result(Mapping::named("resultList"))));
        self.mappings.decision = Some(if key.is_some() { decision.result(Mapping::Natural) } else { result });
    }

    fn passed(&mut self, holder: Xml, direction: &str) -> Vec<Assignment> {
        let passed = |it: Xml| match (it.attribute("target"), it.attribute("source"), it.attribute("sourceExpression"))
        {
            _ if it.attribute("variables") == Some("all") => Some(all_variables()),
            (Some(target), _, Some(text)) if !text.is_empty() => {
                Some(assign(target, self.context.template(it, text).value))
            }
            (Some(target), Some(source), _) => Some(assign(target, Term::Variable(path_of(source)))),
            _ => None,
        };
        extensions(holder, direction).filter_map(passed).collect()
    }

    fn call(&mut self) {
        if !self.element.has_tag_name("callActivity") {
            return;
        }
        let (mut passed_in, mut passed_out) = (self.passed(self.element, "in"), self.passed(self.element, "out"));
        if vendor(self.element, "inheritVariables") == Some("true") {
            passed_in.insert(0, all_variables());
        }
        if let Some(called) = extensions(self.element, "calledElement").next() {
            let mapped = |name| extensions(self.element, "ioMapping").flat_map(move |it| xml::children(it, name));
            match is_set(called, "propagateAllParentVariables", true) {
                true => passed_in.push(all_variables()),
                false => passed_in.extend(
                    mapped("input")
                        .filter_map(|it| it.attribute("target"))
                        .map(|it| assign(it, Term::Variable(path_of(it)))),
                ),
            }
            // Output mappings read the variables of the called process.
            for output in mapped("output") {
                let source = self.context.feel(output, output.attribute("source").unwrap_or_default());
                passed_out.extend(output.attribute("target").map(|target| assign(target, source)));
            }
            if passed_out.is_empty() && is_set(called, "propagateAllChildVariables", true) {
                passed_out.push(all_variables());
            }
        }
        let own = &mut self.mappings;
        own.shares_variables = passed_in == [all_variables()] && passed_out == [all_variables()];
        if !own.shares_variables {
            (own.passed_in, own.passed_out) = (passed_in, passed_out);
        }
    }

    fn parameter(&mut self, element: Xml) -> Term {
        let entries =
            || element.first_element_child().into_iter().flat_map(|list| list.children()).filter(Xml::is_element);
        match element.first_element_child() {
            Some(script) if script.has_tag_name("script") => {
                self.context.script(script, script.attribute("scriptFormat").unwrap_or_default(), false).into_value()
            }
            Some(list) if list.has_tag_name("list") => {
                Term::apply(Function::List, entries().map(|it| self.parameter(it)))
            }
            Some(map) if map.has_tag_name("map") => {
                let keys = entries().map(|it| it.attribute("key").unwrap_or_default().into()).collect();
                Term::apply(Function::Context(keys), entries().map(|it| self.parameter(it)))
            }
            Some(_) => Term::UNKNOWN,
            None if content(element).is_empty() => Term::NULL,
            None => self.context.template(element, &content(element)).value,
        }
    }

    fn parameters(&mut self) {
        let connectors = extensions(self.element, "connector").flat_map(|it| xml::children(it, "inputOutput"));
        let connector_outputs = connectors.flat_map(|it| xml::children(it, "outputParameter"));
        let own = ["inputOutput", "ioMapping"]
            .into_iter()
            .flat_map(|name| extensions(self.element, name))
            .flat_map(|it| it.children());
        for parameter in connector_outputs.chain(own).collect_vec() {
            let Some(name) = parameter.attribute("target").or(parameter.attribute("name")) else { continue };
            let term = match parameter.tag_name().name() {
                "output" if self.element.has_tag_name("callActivity") => continue,
                "input" | "output" => self.context.feel(parameter, parameter.attribute("source").unwrap_or_default()),
                _ => self.parameter(parameter),
            };
            let is_input = parameter.tag_name().name().starts_with("input");
            if is_input { &mut self.mappings.inputs } else { &mut self.mappings.outputs }.push(assign(name, term));
        }
    }

    fn listeners(&mut self) {
        let element = self.element;
        if ["executionListeners", "taskListeners"].iter().any(|name| extensions(element, name).next().is_some()) {
            self.runs(Code::External);
        }
        for listener in extensions(element, "executionListener").chain(extensions(element, "taskListener")) {
            let assignments = match (xml::child(listener, "script"), listener.attribute("expression")) {
                (Some(script), _) => {
                    let script =
                        self.context.script(script, script.attribute("scriptFormat").unwrap_or_default(), false);
                    self.run(script, None)
                }
                (_, Some(text)) => self.run_expression(listener, text, None),
                _ => {
                    self.runs(Code::External);
                    Vec::new()
                }
            };
            match listener.attribute("event") {
                Some("start" | "create") => self.mappings.before.extend(assignments),
                Some("end" | "complete") => self.mappings.results.extend(assignments),
                // Whether it runs is not followed.
                _ => self
                    .mappings
                    .results
                    .extend(assignments.into_iter().map(|it| Assignment { term: Term::fresh(), ..it })),
            }
        }
    }

    fn associations(&mut self) {
        let is_call = self.element.has_tag_name("callActivity");
        for association in self.element.children().filter(|it| it.tag_name().name().ends_with("putAssociation")) {
            let name = |end| data_name(self.context, reference(association, end)?);
            let (Some(target), source) = (name("targetRef"), name("sourceRef")) else { continue };
            if association.has_tag_name("dataInputAssociation") {
                self.mappings
                    .passed_in
                    .extend(source.filter(|_| is_call).map(|it| assign(&target, Term::Variable(path_of(&it)))));
                continue;
            }
            let from = xml::child(association, "transformation")
                .or(xml::child(association, "assignment").and_then(|it| xml::child(it, "from")));
            let term = from.map(|from| self.context.expression(from)).filter(|term| matches!(term, Term::Constant(_)));
            let term = term.unwrap_or_else(|| Term::Fresh(Arc::new(self.shape(reference(association, "targetRef")))));
            self.mappings.results.push(assign(&target, term));
        }
    }

    fn shape(&self, id: Option<&str>) -> Shape {
        let follow = |id: &str, name| reference(*self.context.by_id.get(id)?, name);
        let object = id.map(|id| follow(id, "dataObjectRef").unwrap_or(id));
        let item = object.and_then(|id| follow(id, "itemSubjectRef"));
        item.map(|id| Shape::of_type(follow(id, "structureRef").unwrap_or(id))).unwrap_or_default()
    }
}
