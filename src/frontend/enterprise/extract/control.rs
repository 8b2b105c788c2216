//! Paths: running code under a condition, leaving it early, and going on where the ways meet again.

use itertools::Itertools;

use super::value::{Data, Items, Target, Value};
use super::{Machine, unsupported};
use crate::frontend::enterprise::draft::{Act, Concern, Note, Role, negate};
use crate::ir::Expr;
use crate::source::Fallible;

/// A path that has left the normal flow and waits for the construct that takes it up.
pub struct Exit<'a> {
    pub when: Expr,
    pub leave: Leave<'a>,
    pub value: Value<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leave<'a> {
    Return,
    Yield,
    /// With its label, which may be empty.
    Break(&'a str),
    Continue(&'a str),
    /// With the name of the exception's class.
    Throw(&'a str),
}

/// Where a construct began.
pub struct Mark {
    pub path: Expr,
    pub exits: usize,
}

fn without(condition: &Expr, known: &Expr) -> Expr {
    Expr::all(condition.conjuncts().iter().filter(|part| !known.conjuncts().contains(part)).cloned())
}

impl<'a> Machine<'a, '_> {
    pub fn is_reachable(&self) -> bool {
        self.path != Expr::FALSE
    }

    pub fn mark(&self) -> Mark {
        Mark { path: self.path.clone(), exits: self.exits.len() }
    }

    pub fn path_since(&self, earlier: &Expr) -> Expr {
        if self.is_reachable() { without(&self.path, earlier) } else { Expr::FALSE }
    }

    fn holds(&self, condition: &Expr) -> bool {
        let on_path = |part: &Expr| self.path.conjuncts().contains(part);
        let refuted = |paths: &Vec<Expr>| paths.iter().any(|path| path.conjuncts().iter().all(on_path));
        on_path(condition)
            || self.refuted.get(&negate(condition)).is_some_and(refuted)
            || match condition {
                Expr::Bool(value) => *value,
                Expr::And(parts) => parts.iter().all(|part| self.holds(part)),
                Expr::Or(parts) => parts.iter().any(|part| self.holds(part)),
                _ => false,
            }
    }

    /// What is still open of a condition on the current path.
    pub fn residual(&self, condition: &Expr) -> Expr {
        if self.holds(&negate(condition)) {
            return Expr::FALSE;
        }
        Expr::all(condition.conjuncts().iter().filter(|part| !self.holds(part)).cloned())
    }

    /// The current path, narrowed to where a condition holds.
    pub fn path_where(&self, condition: &Expr) -> Expr {
        self.path.clone().and(self.residual(condition))
    }

    fn refute(&mut self, condition: &Expr) {
        if let Expr::Or(parts) = condition {
            parts.iter().for_each(|part| self.refute(part));
        }
        self.refuted.entry(condition.clone()).or_default().push(self.path.clone());
    }

    /// Runs code where a condition holds. Gives its result, unless it never runs or never gets to its end.
    pub fn when<T>(&mut self, condition: &Expr, run: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<Option<T>> {
        let open = self.residual(condition);
        if open == Expr::FALSE || !self.is_reachable() {
            return Ok(None);
        }
        let mark = self.mark();
        self.path = mark.path.clone().and(open.clone());
        let result = run(self)?;
        if self.is_reachable() {
            self.resume(&mark);
            return Ok(Some(result));
        }
        if self.exits.len() == mark.exits && open != Expr::TRUE {
            // A rollback discards its whole path, so later steps need not exclude it.
            self.path = mark.path;
            self.refute(&open);
        } else {
            self.path = mark.path.and(negate(&open));
        }
        Ok(None)
    }

    /// The value of whichever alternative applies; their conditions exclude one another.
    pub fn cases<T>(
        &mut self,
        alternatives: impl IntoIterator<Item = (Expr, T)>,
        mut run: impl FnMut(&mut Self, T) -> Fallible<Value<'a>>,
    ) -> Fallible<Value<'a>> {
        let mut results = Vec::new();
        for (condition, alternative) in alternatives {
            let open = self.residual(&condition);
            results.extend(self.when(&condition, |this| run(this, alternative))?.map(|value| (open, value)));
        }
        Ok(self.first_of(results))
    }

    /// The value of `run(true)` where the condition holds, and of `run(false)` elsewhere.
    pub fn either(
        &mut self,
        condition: &Expr,
        run: impl FnMut(&mut Self, bool) -> Fallible<Value<'a>>,
    ) -> Fallible<Value<'a>> {
        self.cases([(condition.clone(), true), (negate(condition), false)], run)
    }

    /// Dereferences a value, and runs code on each thing that it may refer to.
    pub fn each_target(
        &mut self,
        value: &Value<'a>,
        what: &str,
        mut run: impl FnMut(&mut Self, &Target<'a>) -> Fallible<Value<'a>>,
    ) -> Fallible<Value<'a>> {
        self.dereference(value, what)?;
        if matches!(value.data, Data::Scalar(..)) && self.is_reachable() {
            return Err(unsupported(self.site, format_args!("`{what}`, whose origin is not known,")));
        }
        self.cases(value.targets().iter().map(|(guard, target)| (guard.clone(), target)), |this, target| match target {
            Target::Unmodelled(subject) => Err(unsupported(this.site, subject)),
            _ => run(this, target),
        })
    }

    pub fn dereference(&mut self, value: &Value<'a>, what: &str) -> Fallible<()> {
        if self.draft.taint(&value.null).is_some() && value.targets().is_empty() {
            return Ok(());
        }
        let thrown = self.when(&value.null, |this| {
            this.flag(Concern::NullDereference, format!("`{what}` is null"), Vec::new());
            this.raise("NullPointerException")
        });
        thrown.map(drop)
    }

    pub fn flag(&mut self, concern: Concern, text: String, values: Vec<(String, Value<'a>)>) {
        self.note(Role::Problem(concern), text, values);
        self.emit(self.path.clone(), Act::Flag(concern));
    }

    pub fn note(&mut self, role: Role, text: impl Into<String>, values: Vec<(String, Value<'a>)>) {
        let shown = |(label, value): (String, Value)| match value.data {
            Data::Scalar(_, expr) => Some((label, value.null, expr)),
            Data::Targets(_) => {
                (value.null != Expr::FALSE).then_some((label, value.null, crate::frontend::enterprise::draft::BLANK))
            }
        };
        let values = values.into_iter().filter_map(shown).collect();
        self.emit(self.path.clone(), Act::Note(Note { role, text: text.into(), values }));
    }

    /// Ends the current path with a rollback or at a bound.
    pub fn stop(&mut self, act: Act) {
        let when = std::mem::replace(&mut self.path, Expr::FALSE);
        self.emit(when, act);
    }

    pub fn abort_if(&mut self, condition: &Expr) -> Fallible<()> {
        let aborted = self.when(condition, |this| {
            this.stop(Act::Abort);
            Ok(())
        });
        aborted.map(drop)
    }

    pub fn leave(&mut self, leave: Leave<'a>, value: Value<'a>) {
        let when = std::mem::replace(&mut self.path, Expr::FALSE);
        if when != Expr::FALSE {
            self.exits.push(Exit { when, leave, value });
        }
    }

    /// Goes on with the path of the mark, less the exits that are still on their way.
    pub fn resume(&mut self, mark: &Mark) {
        let left = self.exits[mark.exits..].iter().map(|exit| without(&exit.when, &mark.path)).collect_vec();
        let stayed = left.into_iter().map(|condition| negate(&self.compact(condition))).collect_vec();
        self.path = Expr::all(mark.path.conjuncts().iter().cloned().chain(stayed).unique());
    }

    /// Takes the exits since the mark that end here, and gives their values.
    pub fn take_exits(&mut self, mark: &Mark, ends_here: impl Fn(Leave<'a>) -> bool) -> Items<'a> {
        let taken = self.exits.extract_if(mark.exits.., |exit| ends_here(exit.leave)).collect_vec();
        taken.into_iter().map(|exit| (self.compact(without(&exit.when, &mark.path)), exit.value)).collect()
    }

    /// Lets the exits that end here rejoin the normal flow, and gives their value.
    pub fn rejoin(&mut self, mark: &Mark, ends_here: impl Fn(Leave<'a>) -> bool) -> Value<'a> {
        let taken = self.take_exits(mark, ends_here);
        if self.is_reachable() || !taken.is_empty() {
            self.resume(mark);
        }
        self.first_of(taken)
    }
}
