//! JUEL, and scripts of assignments and branches in Groovy or JavaScript.

use std::sync::Arc;

use itertools::Itertools;
use pest::iterators::Pair;
use rustc_hash::FxHashSet;

use super::grammar::{Rule, by_precedence, keyword, literal, parse, repeatable};
use super::term::{Assignment, Dialect, Function, Term};
use super::value::{Method, Step, Value, path_of};
use crate::ir::Op;

/// The objects through which a script reaches the variables of its process.
const CONTEXTS: [&str; 4] = ["execution", "task", "delegateTask", "kcontext"];
/// Methods that only convert.
const CONVERSIONS: [&str; 8] =
    ["stringValue", "boolValue", "numberValue", "booleanValue", "intValue", "longValue", "doubleValue", "value"];
/// From the loosest to the tightest.
const LEVELS: [&str; 7] =
    ["?:", "|| or", "&& and", "== != === !== eq ne", "< > <= >= lt gt le ge in", "+ -", "* / % div mod"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Juel,
    JavaScript,
    Groovy,
}

impl Language {
    /// By a script's format, in lower case. Any other language is read as Groovy, as far as that goes.
    pub fn named(format: &str) -> Self {
        match format {
            "juel" => Self::Juel,
            "js" | "graal.js" => Self::JavaScript,
            _ if format.contains("javascript") || format.contains("ecmascript") => Self::JavaScript,
            _ => Self::Groovy,
        }
    }
}

pub struct Script {
    /// The names of the script's own variables end in `'`.
    pub assignments: Vec<Assignment>,
    pub value: Term,
    /// It hands the execution to code that we do not see.
    pub is_opaque: bool,
}

struct Builder {
    language: Language,
    /// Whether an assignment to an undeclared name sets a variable of the process.
    stores_variables: bool,
    locals: FxHashSet<String>,
    /// What must hold for the current statement to run.
    conditions: Vec<Term>,
    script: Script,
}

pub fn parse_script(text: &str, language: Language, stores_variables: bool) -> Option<Script> {
    let script = Script { assignments: Vec::new(), value: Term::NULL, is_opaque: false };
    let mut builder =
        Builder { language, stores_variables, locals: FxHashSet::default(), conditions: Vec::new(), script };
    for statement in parse(Rule::script, text)?.into_inner().filter(|it| it.as_rule() != Rule::EOI) {
        builder.script.value = builder.statement(statement);
    }
    Some(builder.script)
}

/// Plain text, one `${...}`, or a mixture, which gives an unknown string.
pub fn parse_template(text: &str) -> Option<Script> {
    let text = text.trim();
    let starts = text.matches("${").count() + text.matches("#{").count();
    let inner = text.strip_prefix(['$', '#']).and_then(|rest| rest.strip_prefix('{')?.strip_suffix('}'));
    let value = match (inner, starts) {
        (Some(inner), 1) => {
            let statements = parse(Rule::script, inner)?.into_inner().map(|it| it.as_rule());
            let is_one_expression = statements.eq([Rule::expression, Rule::EOI]);
            return parse_script(inner, Language::Juel, false).filter(|_| is_one_expression);
        }
        (None, 1) if !text.contains('}') => return None,
        (_, 0) => Term::Constant(Value::Text(text.into())),
        _ => Term::UNKNOWN,
    };
    Some(Script { assignments: Vec::new(), value, is_opaque: false })
}

impl Script {
    /// For a script that does not parse: the variables that it visibly sets get open values.
    pub fn unread(text: &str) -> Self {
        let arguments = text
            .split("setVariable")
            .skip(1)
            .filter_map(|rest| rest.trim_start_matches("Local").trim_start().strip_prefix('('));
        let names = arguments.filter_map(|rest| rest.trim_start().strip_prefix(['"', '\''])?.split(['"', '\'']).next());
        let assignments =
            names.unique().map(|name| Assignment { target: path_of(name), term: Term::fresh() }).collect();
        let is_passed = |rest: &str| rest.trim_start().starts_with([',', ')']);
        Self { assignments, value: Term::UNKNOWN, is_opaque: text.split("execution").skip(1).any(is_passed) }
    }

    /// Its value, with its own variables written out. For a condition, which sets no others.
    pub fn into_value(self) -> Term {
        self.assignments.iter().rfold(self.value, |value, Assignment { target, term }| {
            let term = repeatable(term.clone());
            let replaced = value.replace(&mut |leaf| match leaf {
                Term::Variable(steps) => Some(term.clone().select_all(steps.strip_prefix(&target[..])?)),
                _ => None,
            });
            if replaced.size(100_000) > 100_000 { Term::UNKNOWN } else { replaced }
        })
    }
}

impl Builder {
    fn dialect(&self) -> Dialect {
        if self.language == Language::Juel { Dialect::Juel } else { Dialect::Script }
    }

    fn name(&self, name: &str) -> Term {
        match keyword(name) {
            Some(constant) => constant,
            None if self.locals.contains(name) => Term::variable(&format!("{name}'")),
            None => Term::variable(name),
        }
    }

    fn assign(&mut self, target: Term, term: Term) {
        let Term::Variable(steps) = &target else { return };
        let term = match &self.conditions[..] {
            [] => term,
            conditions => {
                let holds = Term::apply(Function::And(self.dialect()), conditions.iter().cloned());
                Term::apply(Function::If(self.dialect()), [holds, term, target.clone()])
            }
        };
        self.script.assignments.push(Assignment { target: steps.clone(), term });
    }

    fn given<T>(&mut self, condition: Term, build: impl FnOnce(&mut Self) -> T) -> T {
        self.conditions.push(condition);
        let built = build(self);
        self.conditions.pop();
        built
    }

    fn statement(&mut self, pair: Pair<Rule>) -> Term {
        let parts = pair.clone().into_inner().collect_vec();
        match (pair.as_rule(), &parts[..]) {
            (Rule::expression, _) => self.expression(pair),
            (Rule::result, [_, value]) => self.expression(value.clone()),
            (Rule::arm | Rule::block, _) => parts.into_iter().fold(Term::NULL, |_, part| self.statement(part)),
            (Rule::branch, [_, condition, then, rest @ ..]) => {
                // The condition is kept, as the arms may change what it reads.
                let kept = vec![Step::Field(format!("if{}'", pair.as_span().start()).into())];
                let (term, holds) = (self.expression(condition.clone()), Term::Variable(kept.clone()));
                self.script.assignments.push(Assignment { target: kept, term });
                let then = self.given(holds.clone(), |own| own.statement(then.clone()));
                let fails = Term::apply(Function::Not(self.dialect()), [holds.clone()]);
                let otherwise = rest.last().map(|arm| self.given(fails, |own| own.statement(arm.clone())));
                Term::apply(Function::If(self.dialect()), [holds, then, otherwise.unwrap_or(Term::NULL)])
            }
            (Rule::declaration, [declared, value]) => {
                let (name, term) = (declared.as_str().rsplit(' ').next().unwrap_or(""), self.expression(value.clone()));
                self.locals.insert(name.to_owned());
                self.script.assignments.push(Assignment { target: path_of(&format!("{name}'")), term });
                self.name(name)
            }
            (Rule::update, [name, operator, rest @ ..]) => {
                let (before, dialect) = (self.name(name.as_str()), self.dialect());
                let operand = rest.first().map_or(Term::number(1.0), |value| self.expression(value.clone()));
                let term = match &operator.as_str()[..1] {
                    "+" => Term::binary(Op::Add, dialect, before.clone(), operand),
                    "-" => Term::binary(Op::Sub, dialect, before.clone(), operand),
                    _ => operand,
                };
                if !self.stores_variables && self.locals.insert(name.as_str().to_owned()) {
                    let target = path_of(&format!("{}'", name.as_str()));
                    self.script.assignments.push(Assignment { target, term: before });
                }
                self.assign(self.name(name.as_str()), term);
                self.name(name.as_str())
            }
            _ => Term::NULL,
        }
    }

    fn expression(&mut self, pair: Pair<Rule>) -> Term {
        let parts = pair.into_inner().collect_vec();
        if let [only] = &parts[..] {
            return self.operand(only.clone());
        }
        // An operand may be skipped, and with it any variable that it sets.
        self.given(Term::UNKNOWN, |own| {
            let (chain, arms) = parts.split_at(parts.partition_point(|it| it.as_rule() != Rule::expression));
            let first = own.operand(chain[0].clone());
            let rest = chain[1..].iter().tuples().map(|(op, operand)| (op.as_str(), own.operand(operand.clone())));
            let rest = rest.collect();
            let level = |op: &str| LEVELS.iter().position(|level| level.split(' ').any(|it| it == op)).unwrap_or(0);
            let value = by_precedence(first, rest, level, &|op, left, right| own.join(op, left, right));
            let arms = arms.iter().map(|arm| own.expression(arm.clone())).collect_vec();
            if arms.is_empty() {
                value
            } else {
                Term::apply(Function::If(own.dialect()), [value].into_iter().chain(arms))
            }
        })
    }

    fn join(&self, operator: &str, left: Term, right: Term) -> Term {
        let dialect = self.dialect();
        let op = match operator {
            "||" | "or" => return Term::apply(Function::Or(dialect), [left, right]),
            "&&" | "and" => return Term::apply(Function::And(dialect), [left, right]),
            "in" => return contains(right, left),
            "?:" => {
                let left = repeatable(left);
                return Term::apply(Function::If(dialect), [left.clone(), left, right]);
            }
            "==" | "===" | "eq" => Op::Eq,
            "!=" | "!==" | "ne" => Op::Ne,
            "<" | "lt" => Op::Lt,
            "<=" | "le" => Op::Le,
            ">" | "gt" => Op::Gt,
            ">=" | "ge" => Op::Ge,
            "+" => Op::Add,
            "-" => Op::Sub,
            "*" => Op::Mul,
            "/" | "div" => Op::Div,
            _ => Op::Rem,
        };
        // JavaScript's `==` converts between strings and numbers, as JUEL's does.
        let has_boolean = [&left, &right].iter().any(|it| matches!(it, Term::Constant(Value::Bool(_))));
        let converts = self.language == Language::JavaScript && matches!(operator, "==" | "!=") && !has_boolean;
        Term::binary(op, if converts { Dialect::Juel } else { dialect }, left, right)
    }

    fn operand(&mut self, pair: Pair<Rule>) -> Term {
        let (prefixes, parts): (Vec<_>, Vec<_>) = pair.into_inner().partition(|it| it.as_rule() == Rule::prefix);
        let (first, mut suffixes) = (&parts[0], parts[1..].iter().peekable());
        let mut is_context = first.as_rule() == Rule::name && CONTEXTS.contains(&first.as_str());
        let mut term = match first.as_rule() {
            Rule::text
                if self.language == Language::Groovy
                    && first.as_str().starts_with('"')
                    && first.as_str().contains('$') =>
            {
                Term::UNKNOWN
            }
            Rule::number | Rule::text => literal(first),
            Rule::name => self.name(first.as_str()),
            Rule::list => Term::apply(Function::List, self.expressions(first)),
            Rule::expression => self.expression(first.clone()),
            _ => Term::UNKNOWN,
        };
        while let Some(suffix) = suffixes.next() {
            let member = suffix.clone().into_inner().next().map_or("", |it| it.as_str());
            let call = suffixes.next_if(|it| suffix.as_rule() == Rule::member && it.as_rule() == Rule::arguments);
            let arguments = self.expressions(call.unwrap_or(suffix));
            if is_context && matches!(member, "execution" | "getExecution") {
                continue;
            }
            term = match (suffix.as_rule(), call) {
                (Rule::member, Some(_)) if is_context => self.on_context(member, arguments),
                (Rule::member, Some(_)) => method(term, member, &arguments),
                (Rule::member, None) if member == "length" => term.select(&Step::Size),
                (Rule::member, None) if !is_context => term.select(&Step::Field(member.into())),
                (Rule::index, _) => method(term, "get", &arguments),
                _ => Term::UNKNOWN,
            };
            is_context = false;
        }
        self.script.is_opaque |= is_context;
        let (term, dialect) = (if is_context { Term::UNKNOWN } else { term }, self.dialect());
        prefixes.iter().rfold(term, |term, prefix| match prefix.as_str() {
            "-" => term.negative(dialect),
            "empty" => is_empty(repeatable(term)),
            _ => Term::apply(Function::Not(dialect), [term]),
        })
    }

    fn expressions(&mut self, pair: &Pair<Rule>) -> Vec<Term> {
        pair.clone().into_inner().filter(|it| it.as_rule() == Rule::expression).map(|it| self.expression(it)).collect()
    }

    fn on_context(&mut self, method: &str, arguments: Vec<Term>) -> Term {
        let variable = arguments.first().and_then(Term::as_text).map(|name| Term::variable(name));
        match (method.trim_end_matches("Local"), variable, arguments.get(1)) {
            ("getVariable", Some(variable), _) => return variable,
            ("hasVariable", Some(variable), _) => return variable.with(Op::Ne, Dialect::Script, Value::Null),
            ("setVariable", Some(variable), Some(value)) => self.assign(variable, value.clone()),
            ("removeVariable", Some(variable), _) => self.assign(variable, Term::NULL),
            (other, ..) => {
                self.script.is_opaque |= other.starts_with("setVariable") || other.starts_with("removeVariable")
            }
        }
        Term::UNKNOWN
    }
}

/// JUEL's `empty` is true of null too.
fn is_empty(term: Term) -> Term {
    let has_no_items = term.clone().select(&Step::Size).with(Op::Eq, Dialect::Juel, Value::number(0.0));
    Term::apply(Function::Or(Dialect::Juel), [term.with(Op::Eq, Dialect::Juel, Value::Null), has_no_items])
}

fn contains(whole: Term, part: Term) -> Term {
    match (whole, repeatable(part)) {
        (Term::Apply(Function::List, items), part) => {
            let tests = items.iter().map(|item| Term::binary(Op::Eq, Dialect::Script, part.clone(), item.clone()));
            Term::apply(Function::Or(Dialect::Script), tests)
        }
        (whole, Term::Constant(part)) if part != Value::Unknown => whole.select(&Step::Test(Method::Contains, part)),
        _ => Term::UNKNOWN,
    }
}

fn method(receiver: Term, name: &str, arguments: &[Term]) -> Term {
    let property = ["get", "is"].iter().find_map(|prefix| name.strip_prefix(prefix)?.split_at_checked(1));
    let tested =
        |receiver: Term, method, text: &Arc<str>| receiver.select(&Step::Test(method, Value::Text(text.clone())));
    match (name, arguments) {
        ("size" | "length", []) => receiver.select(&Step::Size),
        ("isEmpty", []) => receiver.select(&Step::Size).with(Op::Eq, Dialect::Script, Value::number(0.0)),
        ("equals", [other]) => Term::binary(Op::Eq, Dialect::Script, receiver, other.clone()),
        ("contains" | "includes", [part]) => contains(receiver, part.clone()),
        ("startsWith", [Term::Constant(Value::Text(text))]) => tested(receiver, Method::StartsWith, text),
        ("endsWith", [Term::Constant(Value::Text(text))]) => tested(receiver, Method::EndsWith, text),
        ("equalsIgnoreCase", [other]) => match (other.as_text(), receiver.as_text()) {
            (Some(text), _) => tested(receiver.clone(), Method::EqualsIgnoreCase, text),
            (_, Some(text)) => tested(other.clone(), Method::EqualsIgnoreCase, text),
            _ => Term::UNKNOWN,
        },
        ("get" | "prop" | "getEntry", [Term::Constant(Value::Text(key))]) => receiver.select(&Step::Field(key.clone())),
        ("get", [index]) if let Some(at) = index.as_exact() => receiver.select(&Step::Field(at.to_string().into())),
        (_, []) if CONVERSIONS.contains(&name) => receiver,
        ("name", []) => receiver.select(&Step::Field("name()".into())),
        (_, []) if let Some((initial, rest)) = property.filter(|it| it.0.starts_with(char::is_uppercase)) => {
            receiver.select(&Step::Field((initial.to_lowercase() + rest).into()))
        }
        _ => Term::UNKNOWN,
    }
}
