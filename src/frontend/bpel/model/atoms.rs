//! What properties can name: events of activities, messages and faults, links, and the values of variables.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::build::{Symbols, Variable};
use super::field;
use super::function::Function;
use super::graph::{EventKind, Graph, Logged};
use super::lower::Encoding;
use super::store::{Node, Store};
use super::term::Term as Condition;
use super::value::Value as Data;
use crate::frontend::bpel::project::Project;
use crate::ir::{self, Expr, Fairness, Strength, System, Trigger};
use crate::property::{Bindings, Declaration, Infix, Name, Prefix, Scope, Term, TermKind, Value};
use crate::source::{Diagnostic, Fallible};

const EVENTS: [(&str, EventKind, &str); 8] = [
    ("started", EventKind::Started, "activity"),
    ("completed", EventKind::Completed, "activity"),
    ("skipped", EventKind::Skipped, "activity"),
    ("compensated", EventKind::Compensated, "activity"),
    ("sent", EventKind::Sent, "operation"),
    ("received", EventKind::Received, "operation"),
    ("replied", EventKind::Replied, "operation"),
    ("fault", EventKind::Fault, "fault"),
];
const ENDS: [(&str, &str); 3] = [("finished", "completed"), ("faulted", "faulted"), ("exited", "exited")];

/// `a.b.c` as its names, after the instances that it starts with: all, if it names no process and no instance.
fn path<'t>(term: &'t Term, symbols: &Symbols) -> Option<(Vec<usize>, Vec<&'t str>)> {
    fn names(term: &Term) -> Option<Vec<&str>> {
        match &term.kind {
            TermKind::Name(name) => Some(vec![&name.text]),
            TermKind::Text(text) => Some(vec![text]),
            TermKind::Field(owner, field) => Some(names(owner)?.into_iter().chain([field.text.as_str()]).collect()),
            _ => None,
        }
    }
    let mut names = names(term).filter(|_| !matches!(&term.kind, TermKind::Text(text) if text.is_empty()))?;
    let named = symbols.instances.iter().positions(|it| it.is_called(names[0]) && names.len() > 1).collect_vec();
    names.drain(..usize::from(!named.is_empty()));
    Some((if named.is_empty() { (0..symbols.instances.len()).collect() } else { named }, names))
}

/// The cell that a term names in each instance, if it starts with a variable.
fn cells(term: &Term, symbols: &Symbols, store: &mut Store) -> Option<Fallible<Vec<Node>>> {
    let (instances, names) = path(term, symbols).filter(|_| !matches!(term.kind, TermKind::Text(_)))?;
    let found = symbols.variables.iter().filter(|it| it.1 == names[0] && instances.contains(&it.0)).collect_vec();
    if !found.iter().map(|it| it.0).all_unique() || !found.iter().map(|it| symbols.instances[it.0].member).all_equal() {
        let error = Diagnostic::error("unknown-name", format!("several variables are named `{}`", names[0]));
        return Some(Err(error
            .at(term.span)
            .help("write `Process.variable`, or copy it to a variable of the process")));
    }
    (!found.is_empty()).then(|| found.iter().map(|it| cell(term, &names, &it.2, store)).collect())
}

fn cell(term: &Term, names: &[&str], variable: &Variable, store: &mut Store) -> Fallible<Node> {
    let has_parts = variable.is_message() || variable.ty.is_none();
    let (mut node, mut shape, mut is_wrong) = (variable.node, variable.shape.clone(), has_parts && names.len() == 1);
    if !has_parts {
        node = store.descend(node, &[String::new()]);
    }
    for &name in &names[1..] {
        // Properties leave out namespaces. Without a schema, the paths of the process give them.
        let used = || store[node].children.keys().find(|step| field::local(step) == name).map(|step| step.to_string());
        let step = shape.step_to(name).or_else(used).unwrap_or_else(|| name.to_owned());
        is_wrong |= shape.is_complex() && !shape.child(&step).is_known();
        (node, shape) = (store.descend(node, std::slice::from_ref(&step)), shape.child(&step));
    }
    if is_wrong {
        let written =
            |leaf: &Vec<String>| format!("`{}.{}`", names[0], leaf.iter().map(|it| field::local(it)).join("."));
        let fields = variable.shape.leaves().iter().map(written).join(", ");
        let error = Diagnostic::error("unknown-name", format!("`{}` is no field with a value", term.text()));
        return Err(error.at(term.span).help(format!("name a part or an element inside it: {fields}")));
    }
    Ok(node)
}

fn literal(term: &Term) -> Option<Data> {
    match &term.kind {
        TermKind::Int(number) => Some(Data::number(*number as f64)),
        TermKind::Bool(truth) => Some(Data::Bool(*truth)),
        TermKind::Text(text) => Some(Data::text(text)),
        TermKind::Prefix(Prefix::Minus, inner) => Some(Data::number(-literal(inner)?.as_number()?)),
        _ => None,
    }
}

/// A comparison of a variable with a literal, either way round.
fn comparison(
    op: ir::Op,
    operands: [&Term; 2],
    symbols: &Symbols,
    store: &mut Store,
) -> Option<Fallible<Vec<(Node, Condition)>>> {
    let (op, subject, constant) = match operands.map(literal) {
        [_, Some(constant)] => (op, operands[0], constant),
        [Some(constant), _] => (op.mirrored(), operands[1], constant),
        _ => return None,
    };
    let test = |cell: Node| match constant {
        Data::Number(_) => cell.read().numeric(op, Condition::Const(constant.clone())),
        _ => Condition::apply(Function::TextEqual, [cell.read(), Condition::Const(constant.clone())]),
    };
    Some(cells(subject, symbols, store)?.map(|cells| cells.into_iter().map(|cell| (cell, test(cell))).collect()))
}

/// The cells that the user's properties read and the comparisons that they make, which the model must keep exact.
pub fn mentions(declarations: &[Declaration], symbols: &Symbols, store: &mut Store) -> (Vec<Node>, Vec<Condition>) {
    let (mut read, mut tests) = (Vec::new(), Vec::new());
    let mut pending = declarations.iter().filter_map(Declaration::body).collect_vec();
    while let Some(term) = pending.pop() {
        match (&term.kind, cells(term, symbols, store)) {
            (_, Some(found)) => read.extend(found.into_iter().flatten()),
            (TermKind::Infix(Infix::Value(op), operands), _) if op.is_comparison() => {
                let made = comparison(*op, operands.each_ref(), symbols, store).and_then(Result::ok);
                tests.extend(made.into_iter().flatten().map(|it| it.1));
                pending.extend(&**operands);
            }
            (kind, _) => pending.extend(kind.children()),
        }
    }
    for &cell in &read {
        // Below the root: the instance, the process's scope, and the variable.
        let records = store.lineage(cell).filter(|&it| store[it].kind == super::store::Kind::Record).count();
        store[cell].kept = records == 4;
    }
    (read, tests)
}

pub struct Atoms<'a> {
    pub system: &'a mut System,
    pub project: &'a Project,
    pub graph: &'a mut Graph,
    pub symbols: &'a Symbols,
    pub encoding: &'a Encoding,
    /// The conditions under which the current property reads a value that is not tracked.
    pub untracked: Vec<Expr>,
}

impl Atoms<'_> {
    fn event(&mut self, (word, event_kind, kind): (&str, EventKind, &str), subject: Option<&Term>) -> Fallible<Expr> {
        let all = || ((0..self.symbols.instances.len()).collect(), Vec::new());
        let (instances, names) = subject.and_then(|term| path(term, self.symbols)).unwrap_or_else(all);
        let (name, entries) = (names.join("."), self.graph.log.iter().enumerate());
        let entries = entries.filter(|(_, entry)| instances.contains(&entry.process));
        let events = entries
            .filter_map(
                |(at, entry)| if let Logged::Event(what, name) = &entry.what { Some((at, *what, name)) } else { None },
            )
            .collect_vec();
        let is_kind = |what: EventKind| EVENTS.iter().any(|event| event.1 == what && event.2 == kind);
        let mut known = events.iter().filter(|event| is_kind(event.1)).map(|event| event.2.as_str()).collect_vec();
        if event_kind == EventKind::Fault {
            known.extend(super::RAISED_FAULTS);
            let ports = self.project.members.iter().flat_map(|member| member.definitions.port_types.values());
            known.extend(
                ports
                    .flat_map(|port| &port.operations)
                    .flat_map(|it| &it.faults)
                    .map(|fault| fault.name.local.as_str()),
            );
        }
        if let Some(term) = subject.filter(|_| !known.contains(&name.as_str())) {
            return Err(Diagnostic::unknown(kind, &term.text(), known.into_iter().sorted().dedup()).at(term.span));
        }
        let matching = events.iter().filter(|event| event.1 == event_kind && (subject.is_none() || *event.2 == name));
        let triggers =
            matching.map(|event| Trigger::Note(self.encoding.log_note, vec![Some(event.0 as i64)])).collect_vec();
        Ok(if triggers.is_empty() { Expr::FALSE } else { self.system.event(format!("{word} {name}"), triggers) })
    }

    fn link(&self, subject: &Term, status: &Data) -> Fallible<Expr> {
        let (instances, names) = path(subject, self.symbols).unwrap_or_default();
        let links = self.symbols.links.iter().filter(|link| instances.is_empty() || instances.contains(&link.0));
        let cells = links.clone().filter(|link| link.1 == names.join(".")).collect_vec();
        if cells.is_empty() {
            return Err(
                Diagnostic::unknown("link", &subject.text(), links.map(|link| &link.1).unique()).at(subject.span)
            );
        }
        Ok(Expr::any(cells.iter().map(|link| self.encoding.is(self.system, link.2, status))))
    }

    fn end(&self, how: &str, subject: Option<&Term>) -> Fallible<Expr> {
        let instances = &self.symbols.instances;
        let named = instances
            .iter()
            .filter(|it| subject.is_none_or(|term| it.is_called(term.text().trim_matches('`'))))
            .collect_vec();
        if let (Some(term), []) = (subject, &named[..]) {
            return Err(Diagnostic::unknown("process", &term.text(), instances.iter().map(|it| &it.name)).at(term.span));
        }
        Ok(Expr::any(named.iter().map(|instance| self.encoding.is(self.system, instance.end, &Data::text(how)))))
    }

    /// A variable without a value passes no test.
    fn passes(&mut self, cell: Node, test: &Condition) -> Expr {
        let answer = |value: &Data| if *value == Data::Unset { Data::FALSE } else { test.evaluate(&|_| value.clone()) };
        self.untracked.push(self.encoding.is_among(self.system, cell, |value| answer(value) == Data::Unknown));
        self.encoding.is_among(self.system, cell, |value| answer(value) == Data::TRUE)
    }

    /// The cell as an integer; 0 while it holds no number.
    fn value_of(&mut self, cell: Node) -> Value {
        let values = &self.encoding.analysis.domains[&cell].values;
        if values.iter().any(|value| matches!(value, Data::Bool(_))) {
            return Value::boolean(self.passes(cell, &cell.read().through(Function::Flag)));
        }
        let number = |value: &Data| match value {
            Data::Unset | Data::Absent => Some(0),
            _ => value.as_integer(),
        };
        self.untracked.push(self.encoding.is_among(self.system, cell, |value| number(value).is_none()));
        let case = |rest: Expr, value: &Data| {
            Expr::ite(self.encoding.is(self.system, cell, value), Expr::Int(number(value).unwrap_or(0)), rest)
        };
        Value::integer(values.iter().filter(|value| number(value).is_some_and(|it| it != 0)).fold(Expr::Int(0), case))
    }
}

impl Scope for Atoms<'_> {
    fn system(&mut self) -> &mut System {
        self.system
    }

    fn operand(&mut self, term: &Term, _: &Bindings) -> Fallible<Value> {
        if let Some(cells) = cells(term, self.symbols, &mut self.graph.store) {
            return match cells?[..] {
                [cell] => Ok(self.value_of(cell)),
                _ => Err(Diagnostic::error("unknown-name", format!("each instance has its own `{}`", term.text()))
                    .at(term.span)
                    .help("compare it with a literal, or name the instance as in `` `Process#1`.variable ``")),
            };
        }
        let (word, subject) = match &term.kind {
            TermKind::Call(word, arguments) if let [subject] = &arguments[..] => (word, Some(subject)),
            TermKind::Name(word) if word.is_word("fault") || ENDS.iter().any(|end| word.is_word(end.0)) => (word, None),
            TermKind::Name(_) | TermKind::Field(..) => return self.event(EVENTS[1], Some(term)).map(Value::boolean),
            _ => {
                return Err(Diagnostic::error("type", format!("`{}` means nothing here", term.text()))
                    .at(term.span)
                    .help("compare a variable with it"));
            }
        };
        let (event, end) =
            (EVENTS.iter().find(|event| event.0 == word.text), ENDS.iter().find(|end| end.0 == word.text));
        let condition = match (word.text.as_str(), subject) {
            _ if let Some(&event) = event => self.event(event, subject),
            _ if let Some(end) = end => self.end(end.1, subject),
            ("link", Some(subject)) => self.link(subject, &Data::TRUE),
            ("dead_link", Some(subject)) => self.link(subject, &Data::FALSE),
            _ => {
                let known =
                    EVENTS.iter().map(|event| event.0).chain(ENDS.map(|end| end.0)).chain(["link", "dead_link"]);
                Err(Diagnostic::unknown("kind of atom", &word.text, known).at(word.span))
            }
        };
        condition.map(Value::boolean)
    }

    fn comparison(&mut self, op: ir::Op, operands: [&Term; 2], _: &Bindings) -> Option<Fallible<Expr>> {
        let tests = comparison(op, operands, self.symbols, &mut self.graph.store)?;
        Some(tests.map(|tests| Expr::any(tests.iter().map(|(cell, test)| self.passes(*cell, test)).collect_vec())))
    }

    /// The steps of the activities with this name.
    fn fairness(&mut self, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
        let activities = self.project.members.iter().flat_map(|member| member.process.scope.activities());
        let named: FxHashMap<_, _> =
            activities.filter_map(|it| Some((it.name.as_ref()?.as_str(), it))).into_group_map().into_iter().collect();
        let found = named
            .get(name.text.as_str())
            .ok_or_else(|| Diagnostic::unknown("activity", &name.text, named.keys().sorted()).at(name.span))?;
        let obligation = |title: String| {
            let is_own = |step: &str| {
                step.strip_prefix(&title).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ':']))
            };
            Fairness {
                strength,
                actions: self.system.action_ids().filter(|&it| is_own(&self.system[it].name)).collect(),
                by_params: 0,
            }
        };
        Ok(found
            .iter()
            .map(|it| format!("{} {}", it.tag, name.text))
            .unique()
            .map(obligation)
            .filter(|it| !it.actions.is_empty())
            .collect())
    }
}
