//! Expressions, queries and BPEL's XPath functions.

use super::Checker;
use crate::frontend::bpel::names::{Located, Name};
use crate::frontend::bpel::syntax::{Expression, ForEach, Timer};
use crate::frontend::bpel::xpath::{PathStart, XPath, is_qualified_name};
use crate::source::Span;

/// Whether it has a path that starts from the context node, which only predicates and queries have.
fn needs_context(xpath: &XPath) -> bool {
    match xpath {
        XPath::Path { start: PathStart::From(first), .. } | XPath::Filter { primary: first, .. } => {
            needs_context(first)
        }
        XPath::Path { .. } => true,
        other => other.operands().into_iter().any(needs_context),
    }
}

/// The number that a constant stands for; NaN for other text.
fn constant(xpath: &XPath) -> Option<f64> {
    match xpath {
        XPath::Number(number) => Some(*number),
        XPath::Text(text) => Some(text.trim().parse().unwrap_or(f64::NAN)),
        XPath::Negate(operand) => constant(operand).map(|number| -number),
        _ => None,
    }
}

fn name(text: &str, span: Span) -> Name {
    Located { value: text.to_owned(), span }
}

impl Checker<'_, '_> {
    pub(super) fn timer(&mut self, timer: &Timer) {
        let (Timer::For(expression) | Timer::Until(expression)) = timer;
        self.expression(expression);
    }

    pub(super) fn expression(&mut self, expression: &Expression) {
        if !expression.text.is_empty() && expression.xpath().is_some_and(needs_context) {
            let start =
                if self.process.version.is_bpel4ws() { "a function that reads a variable" } else { "`$variable`" };
            self.findings
                .warning("SA00027", expression.span, "this expression has a path with nothing to start from")
                .help(format!("start the path with {start}; put a text in quotes, and write `true()` or `false()`"));
        }
        self.query(expression);
    }

    pub(super) fn query(&mut self, query: &Expression) {
        let span = query.span;
        for inner in query.xpath().into_iter().flat_map(XPath::descendants) {
            match inner {
                XPath::Variable { name: variable, part } => {
                    self.variable_or_part(&name(variable, span), part.as_ref().map(|part| name(part, span)).as_ref());
                }
                XPath::Call { function, arguments } if function.is_bpel() => {
                    self.call(&function.local, arguments, span)
                }
                _ => {}
            }
        }
    }

    fn call(&mut self, function: &str, arguments: &[XPath], span: Span) {
        let (rule, problem) = match (function, arguments) {
            ("getVariableData" | "getContainerData", [XPath::Text(variable), rest @ ..]) => {
                // For a variable that is no message, engines take the second argument as the query.
                let part = match rest {
                    [XPath::Text(part), ..] if is_qualified_name(part) => Some(name(part, span)),
                    _ => None,
                };
                self.variable_or_part(&name(variable, span), part.as_ref());
                return;
            }
            ("getVariableProperty" | "getContainerProperty", _) => match arguments {
                [XPath::Text(variable), XPath::QName(property)] => {
                    return self.property(&name(variable, span), &Located { value: property.clone(), span });
                }
                [XPath::Text(_), XPath::Text(_)] => {
                    ("SA00031", "the qualified name of a property as its second argument")
                }
                _ => ("SA00030", "two arguments, each a string in quotes"),
            },
            ("doXslTransform", [XPath::Text(_), _, parameters @ ..]) => {
                let is_name = |it: &XPath| matches!(it, XPath::Text(text) if is_qualified_name(text));
                match (parameters.len() % 2, parameters.iter().step_by(2).all(is_name)) {
                    (0, true) => return,
                    (0, false) => ("SA00041", "the name of each parameter as a qualified name in quotes"),
                    _ => ("SA00040", "its parameters in pairs of a name and a value"),
                }
            }
            ("doXslTransform", _) => ("SA00039", "the style sheet as a string in quotes, and then the source"),
            ("getLinkStatus", _) => {
                let message = "the status of a link is known only in a join condition";
                self.findings.error("link-status", span, message).help("record the outcome in a variable");
                return;
            }
            _ => return,
        };
        self.findings.warning(rule, span, format!("`{function}` takes {problem}")).help("correct its arguments");
    }

    pub(super) fn counter_values(&mut self, each: &ForEach) {
        let [first, last, branches] = [Some(&each.first), Some(&each.last), each.branches.as_ref()].map(|expression| {
            self.expression(expression?);
            let value = constant(expression?.xpath()?)?;
            if value.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&value) {
                return Some(value);
            }
            self.findings
                .warning("SA00074", expression?.span, format!("`{}` is not an unsigned integer", expression?.text))
                .help(format!("give a whole number from 0 to {}", u32::MAX));
            None
        });
        if let (Some(first), Some(last), Some(wanted), Some(written)) = (first, last, branches, &each.branches) {
            let count = (last - first + 1.0).max(0.0);
            if wanted > count {
                let message = format!("this waits for {wanted} branches, but the <forEach> has {count}");
                self.findings.warning("SA00075", written.span, message).help(format!("ask for at most {count}"));
            }
        }
    }
}
