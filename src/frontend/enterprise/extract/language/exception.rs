//! Exceptions: which are caught, and which roll the transaction back.

use itertools::Itertools;

use crate::frontend::enterprise::draft::{Act, negate};
use crate::frontend::enterprise::extract::control::{Leave, Mark};
use crate::frontend::enterprise::extract::value::{Target, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::{Annotations, Node, Type};
use crate::ir::Expr;
use crate::source::Fallible;

/// Library exceptions and their superclasses. Any other is taken to extend `RuntimeException` or `Error`.
const PARENTS: &[(&str, &str)] = &[
    ("Throwable", ""),
    ("Exception", "Throwable"),
    ("Error", "Throwable"),
    ("RuntimeException", "Exception"),
    ("IOException", "Exception"),
    ("SQLException", "Exception"),
    ("TimeoutException", "Exception"),
    ("InterruptedException", "Exception"),
    ("RemoteException", "IOException"),
    ("NumberFormatException", "IllegalArgumentException"),
    ("EntityNotFoundException", "PersistenceException"),
    ("IncorrectResultSizeDataAccessException", "DataAccessException"),
];

pub enum Handler<'a> {
    Catch(Vec<&'a str>),
    /// A transactional method. An exception that passes it dooms the transaction, even if it is caught later.
    Boundary(Annotations<'a>),
    /// The environment, if an exception that reaches it may commit.
    Caller,
}

impl<'a> Machine<'a, '_> {
    /// The class of an exception and its superclasses, from the nearest.
    pub fn exception_lineage(&self, name: &'a str) -> Vec<&'a str> {
        let parent = |&name: &&'a str| {
            let declared = self.program.named(name).and_then(|class| self.program[class].node.field("superclass"));
            let declared = declared.and_then(|clause| clause.first().ok()).map(|parent| Type::of(parent).name);
            let known = PARENTS.iter().find(|known| known.0 == name).map(|known| known.1);
            let assumed = if name.ends_with("Error") { "Error" } else { "RuntimeException" };
            Some(declared.or(known).unwrap_or(assumed)).filter(|parent| !parent.is_empty())
        };
        std::iter::successors(Some(name), parent).take(self.program.classes.len() + PARENTS.len()).collect()
    }

    fn is_caught(&self, name: &'a str) -> bool {
        let lineage = self.exception_lineage(name);
        let decisive = self.handlers.iter().rev().find_map(|handler| match handler {
            Handler::Catch(types) => types.iter().any(|ty| lineage.contains(ty)).then_some(true),
            Handler::Boundary(annotations) => rolls_back(annotations, &lineage).then_some(false),
            Handler::Caller => Some(true),
        });
        decisive.unwrap_or(false)
    }

    pub fn raise(&mut self, name: &'a str) -> Fallible<()> {
        self.throw(&Value::of(Target::Exception(name)))
    }

    pub fn raise_if(&mut self, condition: &Expr, name: &'a str) -> Fallible<()> {
        self.when(condition, |this| this.raise(name)).map(drop)
    }

    pub fn throw(&mut self, exception: &Value<'a>) -> Fallible<()> {
        self.each_target(exception, "the exception", |this, target| {
            let name = match target {
                Target::Exception(name) => name,
                Target::Object(object) => this.program[this.objects[*object].class].name,
                _ => return Err(unsupported(this.site, "throwing this")),
            };
            if this.is_caught(name) {
                this.leave(Leave::Throw(name), Value::of(target.clone()));
            } else {
                this.stop(Act::Abort);
            }
            Ok(Value::NULL)
        })?;
        self.path = Expr::FALSE;
        Ok(())
    }

    pub fn try_statement(&mut self, node: Node<'a>) -> Fallible<()> {
        let mark = self.mark();
        for resource in node.field("resources").map_or_else(Vec::new, Node::children) {
            if let Some((ty, value)) = resource.field("type").zip(resource.field("value")) {
                let value = self.evaluate(value)?;
                self.declare(resource.field_text("name"), &Type::of(ty), Some(value))?;
            }
        }
        let mut clauses = Vec::new();
        for clause in node.children().into_iter().filter(|child| child.kind() == "catch_clause") {
            let parameter = clause.first()?;
            let types = parameter.child("catch_type").map_or_else(Vec::new, Node::children);
            let types = types.into_iter().map(|ty| Type::of(ty).name).collect_vec();
            clauses.push((types, parameter.field_text("name"), clause.part("body")?));
        }
        self.handlers.push(Handler::Catch(clauses.iter().flat_map(|clause| clause.0.clone()).collect()));
        self.execute(node.part("body")?)?;
        self.handlers.pop();
        let mut completes = self.is_reachable();
        // All are taken first, so that no clause catches what an earlier one throws.
        let caught = clauses.iter().map(|(types, ..)| self.take_thrown(&mark, types)).collect_vec();
        for (thrown, (_, name, body)) in caught.into_iter().zip(clauses).filter(|(thrown, _)| !thrown.is_empty()) {
            self.path = mark.path.clone().and(self.any_of(&thrown));
            let exception = self.first_of(thrown);
            self.declare(name, &Type::default(), Some(exception))?;
            self.execute(body)?;
            completes |= self.is_reachable();
        }
        if let Some(clause) = node.child("finally_clause").filter(|_| completes || self.exits.len() > mark.exits) {
            completes &= self.finally(clause.first()?, &mark)?;
        }
        if completes {
            self.resume(&mark);
        } else {
            self.path = Expr::FALSE;
        }
        Ok(())
    }

    fn take_thrown(&mut self, mark: &Mark, types: &[&str]) -> Vec<(Expr, Value<'a>)> {
        let names = self.exits[mark.exits..].iter().filter_map(|exit| match exit.leave {
            Leave::Throw(name) => {
                self.exception_lineage(name).iter().any(|ty| types.contains(ty)).then_some(exit.leave)
            }
            _ => None,
        });
        let matching = names.collect_vec();
        self.take_exits(mark, |leave| matching.contains(&leave))
    }

    /// Runs the block on every path that entered the `try`. Its own exits take the place of theirs.
    fn finally(&mut self, block: Node<'a>, mark: &Mark) -> Fallible<bool> {
        let pending = self.exits.len();
        self.path = mark.path.clone();
        self.execute(block)?;
        let overriding = self.compact(Expr::any(self.exits[pending..].iter().map(|exit| exit.when.clone())));
        for exit in &mut self.exits[mark.exits..pending] {
            exit.when = exit.when.clone().and(negate(&overriding));
        }
        Ok(self.is_reachable())
    }
}

/// The rule of Spring and Jakarta: the nearest class that is listed decides, and else whether it is unchecked.
fn rolls_back(annotations: &Annotations, lineage: &[&str]) -> bool {
    let listed =
        |keys: [&str; 2], class| keys.iter().any(|key| annotations.words("Transactional", key).contains(class));
    let stated = lineage.iter().find_map(|class| {
        let keeps = listed(["noRollbackFor", "dontRollbackOn"], class);
        (keeps || listed(["rollbackFor", "rollbackOn"], class)).then_some(!keeps)
    });
    stated.unwrap_or_else(|| lineage.contains(&"RuntimeException") || lineage.contains(&"Error"))
}
