//! Java's statements.

use crate::frontend::enterprise::draft::{Act, Concern, Limit, Role, negate};
use crate::frontend::enterprise::extract::control::Leave;
use crate::frontend::enterprise::extract::value::{Kind, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::{Node, Type, simple};
use crate::ir::Expr;
use crate::limits;
use crate::source::{Diagnostic, Fallible};

impl<'a> Machine<'a, '_> {
    pub fn execute(&mut self, node: Node<'a>) -> Fallible<()> {
        self.labelled(node, "")
    }

    fn labelled(&mut self, node: Node<'a>, label: &'a str) -> Fallible<()> {
        if !self.is_reachable() {
            return Ok(());
        }
        self.spend()?;
        let (outer, scope) = (self.site, self.frame.locals.len());
        if !self.frame.quiet && !matches!(node.kind(), "block" | "constructor_body") {
            self.site = node.span();
            self.note(Role::Statement, node.headline(), Vec::new());
        }
        self.statement(node, label)?;
        // A declaration, and a pattern in a condition, reach to the end of the block.
        if !matches!(node.kind(), "local_variable_declaration" | "if_statement") {
            self.frame.locals.truncate(scope);
        }
        self.site = outer;
        Ok(())
    }

    pub fn spend(&mut self) -> Fallible<()> {
        self.work += 1;
        if self.work + self.steps.len() <= limits::JAVA_STEPS {
            return Ok(());
        }
        let message =
            format!("with its loops and calls written out, this transaction has over {} steps", limits::JAVA_STEPS);
        Err(Diagnostic::error("too-large", message).at(self.site).help("use smaller domains, or a hand-written model"))
    }

    fn statement(&mut self, node: Node<'a>, label: &'a str) -> Fallible<()> {
        let target = || node.child("identifier").map_or("", Node::text);
        match node.kind() {
            "block" | "constructor_body" => node.children().into_iter().try_for_each(|inner| self.execute(inner))?,
            "local_variable_declaration" => self.declaration(node)?,
            "expression_statement" => drop(self.evaluate(node.first()?)?),
            "explicit_constructor_invocation" => self.chained_constructor(node)?,
            "if_statement" => {
                let condition = self.test(node.part("condition")?)?;
                self.result("the condition", &Value::boolean(condition.clone()));
                self.when(&condition, |this| this.execute(node.part("consequence")?))?;
                if let Some(alternative) = node.field("alternative") {
                    self.when(&negate(&condition), |this| this.execute(alternative))?;
                }
            }
            "while_statement" | "for_statement" | "do_statement" => self.repeat(node, label)?,
            "enhanced_for_statement" => self.for_each(node, label)?,
            "switch_expression" => drop(self.switch(node)?),
            "labeled_statement" => {
                let mark = self.mark();
                node.children().into_iter().skip(1).try_for_each(|inner| self.labelled(inner, target()))?;
                self.rejoin(&mark, |leave| leave == Leave::Break(target()));
            }
            "break_statement" => self.leave(Leave::Break(target()), Value::NULL),
            "continue_statement" => self.leave(Leave::Continue(target()), Value::NULL),
            "return_statement" | "yield_statement" => {
                let value = node.first().ok().map(|value| self.evaluate(value)).transpose()?.unwrap_or(Value::NULL);
                self.leave(if node.kind() == "yield_statement" { Leave::Yield } else { Leave::Return }, value);
            }
            "throw_statement" => {
                let exception = self.evaluate(node.first()?)?;
                self.throw(&exception)?;
            }
            "assert_statement" => self.assertion(node)?,
            "try_statement" | "try_with_resources_statement" => self.try_statement(node)?,
            // Transactions run one at a time anyway.
            "synchronized_statement" => self.execute(node.part("body")?)?,
            ";" => {}
            _ => return Err(unsupported(node.span(), "a statement of this kind")),
        }
        Ok(())
    }

    /// Notes a value that the current statement has computed.
    pub fn result(&mut self, label: &str, value: &Value<'a>) {
        if !self.frame.quiet {
            self.note(Role::Result, "", vec![(label.into(), value.clone())]);
        }
    }

    fn declaration(&mut self, node: Node<'a>) -> Fallible<()> {
        let ty = Type::of(node.part("type")?);
        for declarator in node.fields("declarator") {
            let name = declarator.field_text("name");
            let value = declarator.field("value").map(|value| self.evaluate(value)).transpose()?;
            value.iter().for_each(|value| self.result(name, value));
            self.declare(name, &ty, value)?;
        }
        Ok(())
    }

    pub fn declare(&mut self, name: &'a str, ty: &Type<'a>, value: Option<Value<'a>>) -> Fallible<()> {
        let value = value.map(|value| self.coerce(value, ty.name, name)).transpose()?;
        let cell = self.new_cell(value);
        self.frame.locals.push((name, ty.name, cell));
        Ok(())
    }

    fn assertion(&mut self, node: Node<'a>) -> Fallible<()> {
        let claim = node.first()?;
        let text = itertools::join(claim.text().split_whitespace(), " ");
        let concern = Concern::Assertion(self.draft.assertions.insert_full((node.span(), text.clone())).0);
        let condition = self.test(claim)?;
        self.when(&negate(&condition), |this| {
            this.flag(concern, format!("`assert {text}` fails"), Vec::new());
            this.raise("AssertionError")
        })?;
        Ok(())
    }

    fn repeat(&mut self, node: Node<'a>, label: &'a str) -> Fallible<()> {
        for start in node.fields("init") {
            match start.kind() {
                "local_variable_declaration" => self.declaration(start)?,
                _ => drop(self.evaluate(start)?),
            }
        }
        let mark = self.mark();
        let condition = node.field("condition").filter(|condition| !matches!(condition.text(), "true" | "(true)"));
        let (mut open_rounds, mut skip_test) = (0, node.kind() == "do_statement");
        while self.is_reachable() {
            let tested = condition.filter(|_| !std::mem::take(&mut skip_test));
            let goes_on = tested.map(|condition| self.test(condition)).transpose()?.unwrap_or(Expr::TRUE);
            open_rounds += usize::from(condition.is_none() || goes_on.as_constant().is_none());
            self.when(&negate(&goes_on), |this| {
                this.leave(Leave::Break(""), Value::NULL);
                Ok(())
            })?;
            if open_rounds > self.app.iterations {
                self.stop(Act::Bound(Limit::Iterations));
            }
            self.round(node.part("body")?, label)?;
            node.fields("update").into_iter().try_for_each(|update| self.evaluate(update).map(drop))?;
        }
        self.rejoin(&mark, |leave| leave == Leave::Break(""));
        Ok(())
    }

    fn round(&mut self, body: Node<'a>, label: &'a str) -> Fallible<()> {
        let mark = self.mark();
        self.execute(body)?;
        self.rejoin(&mark, |leave| leave == Leave::Continue("") || leave == Leave::Continue(label));
        Ok(())
    }

    fn for_each(&mut self, node: Node<'a>, label: &'a str) -> Fallible<()> {
        let source = node.part("value")?;
        let list = self.evaluate(source)?;
        let (name, ty) = (node.field_text("name"), Type::of(node.part("type")?));
        let mark = self.mark();
        for (present, item) in self.in_order(&list, source.text())? {
            self.when(&present, |this| {
                this.declare(name, &ty, Some(item))?;
                this.round(node.part("body")?, label)
            })?;
        }
        self.rejoin(&mark, |leave| leave == Leave::Break(""));
        Ok(())
    }

    pub fn switch(&mut self, node: Node<'a>) -> Fallible<Value<'a>> {
        let subject = node.part("condition")?;
        let value = self.evaluate(subject)?;
        self.dereference(&value, subject.first()?.text())?;
        self.result(subject.first()?.text(), &value);
        let mut arms = Vec::new();
        for arm in node.part("body")?.children() {
            let (labels, body): (Vec<_>, Vec<_>) =
                arm.children().into_iter().partition(|part| part.kind() == "switch_label");
            let tests = labels.iter().flat_map(|label| label.children()).map(|case| self.matches(&value, case));
            let matches = Expr::any(tests.collect::<Fallible<Vec<_>>>()?);
            arms.push((
                matches,
                labels.iter().any(|label| label.has_token("default")),
                arm.kind() == "switch_rule",
                body,
            ));
        }
        let unmatched = negate(&self.compact(Expr::any(arms.iter().map(|arm| arm.0.clone()))));
        let mark = self.mark();
        let mut fallen = Expr::FALSE;
        for (matches, is_default, is_rule, body) in arms {
            let entered = self.compact(fallen.or(matches).or(if is_default { unmatched.clone() } else { Expr::FALSE }));
            let ran = self.when(&entered, |this| this.arm(&body, is_rule))?;
            fallen = if ran.is_some() { entered } else { Expr::FALSE };
        }
        Ok(self.rejoin(&mark, |leave| leave == Leave::Yield || leave == Leave::Break("")))
    }

    fn arm(&mut self, body: &[Node<'a>], is_rule: bool) -> Fallible<()> {
        let value = match body {
            [only] if is_rule && only.kind() == "expression_statement" => self.evaluate(only.first()?)?,
            _ => body.iter().try_for_each(|inner| self.execute(*inner)).map(|()| Value::NULL)?,
        };
        if is_rule {
            self.leave(Leave::Yield, value);
        }
        Ok(())
    }

    fn matches(&mut self, subject: &Value<'a>, case: Node<'a>) -> Fallible<Expr> {
        let constant = match (subject.kind(), case.kind()) {
            (_, "pattern" | "guard" | "null_literal") => {
                return Err(unsupported(case.span(), "a pattern in a `switch`"));
            }
            (Some(Kind::Enum(_)), _) => self.text(simple(case.text())),
            (Some(Kind::Opaque) | None, "identifier") => self.opaque_at(case).expr(),
            _ => self.evaluate(case)?.expr(),
        };
        Ok(subject.expr().equals(constant))
    }
}
