//! Symbolic control flow. It knows neither Java nor SQL.
//!
//! Both sides of a branch are run, each under its condition, the path. What they do is written down as the guarded
//! steps of a draft.

mod code;
mod letter_case;
mod spelling;
mod truth;
mod variable;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use code::{Code, Constant, Datum};
pub use spelling::{Piece, Spelling};
pub use variable::{Flag, Variable};

use super::draft::{Act, BLANK, Concern, Draft, Note, Role, Unknown, negate};
use super::isolation::{Ending, Operation};
use crate::ir::Expr;
use crate::limits;
use crate::source::{Diagnostic, Fallible, Span};

pub struct Flow {
    code: Code,
    /// The condition under which the current statement runs, among the calls that have not aborted.
    path: RefCell<Expr>,
    /// Conditions that are false under a path, because they led to an abort.
    refuted: RefCell<FxHashMap<Expr, Vec<Expr>>>,
    exits: RefCell<Vec<Exit>>,
    /// Where the call has had an effect that an abort would wrongly discard.
    pub irrevocable: Flag,
    /// Where a transaction has rolled back.
    pub has_failed: Flag,
    /// Other calls may run at the same time, so that also a call which fails leaves its trace.
    pub is_concurrent: bool,
    depth: Cell<usize>,
    is_muted: Cell<bool>,
    spellings: spelling::Spellings,
    lower_cases: letter_case::LowerCases,
}

impl std::ops::Deref for Flow {
    type Target = Code;

    fn deref(&self) -> &Code {
        &self.code
    }
}

/// A path that has left the normal flow and waits for the construct that takes it up.
pub struct Exit {
    pub when: Expr,
    pub jump: Jump,
    /// Its owner's number for the value that it carries.
    pub payload: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Jump {
    Return,
    Yield,
    /// With its label, which may be empty.
    Break(Rc<str>),
    Continue(Rc<str>),
    /// With the name of the exception's class.
    Throw(Rc<str>),
    /// The database refuses a statement, perhaps for a duplicate key.
    Refused(bool),
}

/// Where a construct began.
pub struct Mark {
    pub path: Expr,
    exits: usize,
}

/// Something that the model cannot follow. Its entry point is not checked.
pub fn unsupported(span: Span, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unsupported", format!("{what} cannot be modelled")).at(span).help(
        "replace this component with a hand-written model (`models`), or list it under `ignore` if it affects nothing",
    )
}

/// The parts of a condition that are not among those of another. Paths mostly begin alike.
fn missing<'a>(condition: &'a Expr, known: &'a Expr) -> impl Iterator<Item = &'a Expr> {
    let (parts, known) = (condition.conjuncts(), known.conjuncts());
    let common = parts.iter().zip(known).take_while(|(one, other)| one == other).count();
    parts[common..].iter().filter(|part| !known.contains(part))
}

/// Whether a condition has every part of another.
pub fn includes(condition: &Expr, other: &Expr) -> bool {
    missing(other, condition).next().is_none()
}

pub fn without(condition: &Expr, known: &Expr) -> Expr {
    Expr::all(missing(condition, known).cloned())
}

impl Flow {
    pub fn new(draft: Draft, site: Span) -> Self {
        Self {
            code: Code::new(draft, site),
            path: RefCell::new(Expr::TRUE),
            refuted: RefCell::default(),
            exits: RefCell::default(),
            irrevocable: Flag::default(),
            has_failed: Flag::default(),
            is_concurrent: false,
            depth: Cell::new(0),
            is_muted: Cell::new(false),
            spellings: RefCell::default(),
            lower_cases: RefCell::default(),
        }
    }

    pub fn concurrent(self, is_concurrent: bool) -> Self {
        Self { is_concurrent, ..self }
    }

    pub fn path(&self) -> Expr {
        self.path.borrow().clone()
    }

    pub fn set_path(&self, path: Expr) -> Expr {
        self.path.replace(if self.truth_table(&path).may_hold() { path } else { Expr::FALSE })
    }

    pub fn is_reachable(&self) -> bool {
        *self.path.borrow() != Expr::FALSE
    }

    pub fn mark(&self) -> Mark {
        Mark { path: self.path(), exits: self.exits.borrow().len() }
    }

    pub fn path_since(&self, earlier: &Expr) -> Expr {
        if self.is_reachable() { without(&self.path.borrow(), earlier) } else { Expr::FALSE }
    }

    fn holds(&self, condition: &Expr) -> bool {
        let path = self.path.borrow();
        let refuted = |paths: &Vec<Expr>| paths.iter().any(|earlier| includes(&path, earlier));
        path.conjuncts().contains(condition)
            || self.refuted.borrow().get(&negate(condition)).is_some_and(refuted)
            || match condition {
                Expr::Bool(value) => *value,
                Expr::And(parts) => parts.iter().all(|part| self.holds(part)),
                Expr::Or(parts) => parts.iter().any(|part| self.holds(part)),
                _ => false,
            }
    }

    /// What is still open of a condition on the current path.
    pub fn residual(&self, condition: &Expr) -> Expr {
        let path = self.path();
        let (here, truth) = (self.truth_table(&path), self.truth_table(condition));
        if here.may_hold() && !here.and(truth.negated()).may_hold() {
            return Expr::TRUE;
        }
        // Most conditions that fail are paths into another branch, which shows where they part from this one.
        let has_parted = missing(condition, &path).next().is_some_and(|part| self.holds(&negate(part)));
        if has_parted || here.may_hold() && !here.and(truth).may_hold() || self.holds(&negate(condition)) {
            return Expr::FALSE;
        }
        Expr::all(missing(condition, &path).filter(|part| !self.holds(part)).cloned())
    }

    pub fn may_hold(&self, condition: &Expr) -> bool {
        self.is_reachable() && self.residual(condition) != Expr::FALSE
    }

    /// The current path, narrowed to where a condition holds.
    pub fn path_where(&self, condition: &Expr) -> Expr {
        self.path().and(self.residual(condition))
    }

    fn refute(&self, condition: &Expr) {
        if let Expr::Or(parts) = condition {
            parts.iter().for_each(|part| self.refute(part));
        }
        self.refuted.borrow_mut().entry(condition.clone()).or_default().push(self.path());
    }

    /// Runs code where a condition holds. Gives its result, unless it never runs or never gets to its end.
    pub fn when<T>(&self, condition: &Expr, run: impl FnOnce() -> Fallible<T>) -> Fallible<Option<T>> {
        let Some((mark, open)) = self.enter(condition) else { return Ok(None) };
        let result = run()?;
        Ok(self.leave_branch(mark, &open).then_some(result))
    }

    fn enter(&self, condition: &Expr) -> Option<(Mark, Expr)> {
        let open = Some(self.residual(condition)).filter(|open| *open != Expr::FALSE && self.is_reachable())?;
        let mark = self.mark();
        self.set_path(mark.path.clone().and(open.clone()));
        Some((mark, open))
    }

    /// Tells whether the branch got to its end.
    fn leave_branch(&self, mark: Mark, open: &Expr) -> bool {
        let completes = self.is_reachable();
        if completes {
            self.resume(&mark);
        } else if *open == Expr::TRUE || self.has_exits_since(&mark) {
            self.set_path(mark.path.and(negate(open)));
        } else {
            // An abort discards its whole path, so later steps need not exclude it.
            self.set_path(mark.path);
            self.refute(open);
        }
        completes
    }

    /// Like [`Self::when`], for code without a result.
    pub fn only_if(&self, condition: &Expr, run: impl FnOnce() -> Fallible<()>) -> Fallible<()> {
        self.when(condition, run).map(drop)
    }

    /// Runs code that may lead back to itself.
    pub fn nested<T>(&self, run: impl FnOnce() -> Fallible<T>) -> Fallible<T> {
        self.spend()?;
        if self.depth.get() == limits::NESTING {
            return Err(unsupported(self.site(), "recursion without a bound"));
        }
        self.depth.update(|depth| depth + 1);
        let result = run();
        self.depth.update(|depth| depth - 1);
        result
    }

    pub fn act(&self, act: Act) {
        self.emit(self.path(), act);
    }

    pub fn flag(&self, concern: Concern, text: String, values: Vec<(String, Datum)>) {
        self.note(Role::Problem(concern), text, values);
        self.emit(self.path().and(Expr::Bool(!self.is_muted.get())), Act::Flag(concern));
    }

    /// Runs code that is no part of the call, so that nothing of it is flagged or told.
    pub fn muted<T>(&self, run: impl FnOnce() -> T) -> T {
        let outer = self.is_muted.replace(true);
        let result = run();
        self.is_muted.set(outer);
        result
    }

    pub fn note(&self, role: Role, text: impl Into<String>, values: Vec<(String, Datum)>) {
        let values = values.into_iter().filter(|(_, value)| value.expr != BLANK || value.null != Expr::FALSE);
        let values = values.map(|(label, value)| (label, value.null, value.expr)).collect();
        self.emit(
            self.path().and(Expr::Bool(!self.is_muted.get())),
            Act::Note(Note { role, text: text.into(), values }),
        );
    }

    /// A value that is not modelled. `what` is how the source writes it.
    pub fn unknown(&self, what: &str, kind: Unknown) -> Expr {
        let local = self.add_unknown(what, kind);
        self.act(Act::Assume(local));
        Expr::Local(local)
    }

    /// Marks an unknown value as the time.
    pub fn as_clock(&self, value: Expr) -> Expr {
        self.draft().clocks.extend(if let Expr::Local(local) = value { Some(local) } else { None });
        value
    }

    /// What ends a call of which nothing is kept.
    pub fn failure(&self, ending: Ending) -> Act {
        if self.is_concurrent { Act::Operate(Operation::Abort(ending), Vec::new()) } else { Act::Abort }
    }

    /// The unknown result of a function that gives the same for the same arguments.
    pub fn pure(&self, function: &str, arguments: Vec<Expr>, what: &str, kind: Unknown) -> Expr {
        if !matches!(kind, Unknown::Value | Unknown::Condition) {
            return self.memoised(function, arguments, what, kind);
        }
        let result = |suffix: &str| {
            self.memoised(&format!("{function}{suffix}"), arguments.clone(), &format!("{what}{suffix}"), kind)
        };
        self.by_operands(function, &arguments, what, &result)
    }

    /// An unknown value that may depend on some others, and differ each time.
    pub fn unknown_from(&self, arguments: &[Expr], what: &str) -> Expr {
        self.by_operands(what, arguments, what, &|suffix| self.unknown(&format!("{what}{suffix}"), Unknown::Value))
    }

    /// A call and its serial orders have the same unknown values, but may read other rows. With one result a function
    /// of those would hide a lost update, so it has one for some operands and another for the rest.
    fn by_operands(&self, function: &str, operands: &[Expr], what: &str, result: &dyn Fn(&str) -> Expr) -> Expr {
        let is_chosen =
            Expr::all(operands.iter().enumerate().filter(|it| self.is_shared(it.1)).map(|(at, operand)| {
                let kind = if self.is_boolean(operand) { Unknown::Condition } else { Unknown::Value };
                let chosen =
                    self.memoised(&format!("{function} {at}"), Vec::new(), &format!("an operand of {what}"), kind);
                self.equal(operand, &chosen)
            }));
        if is_chosen == Expr::TRUE {
            return result("");
        }
        self.choose(&is_chosen, result(""), result(" for other operands"))
    }

    fn memoised(&self, function: &str, arguments: Vec<Expr>, what: &str, kind: Unknown) -> Expr {
        let earlier = self.calls_of(function, &arguments, kind);
        let own = match earlier.iter().find(|(same, _)| *same == Expr::TRUE) {
            Some(&(_, known)) => {
                self.act(Act::Assume(known));
                known
            }
            None => {
                let fresh = self.add_unknown(what, kind);
                self.act(Act::Assume(fresh));
                self.remember_call(function, arguments, kind, fresh);
                fresh
            }
        };
        let before = earlier.into_iter().take_while(|(_, result)| *result != own).collect_vec();
        before.into_iter().rfold(Expr::Local(own), |rest, (same, result)| self.choose(&same, Expr::Local(result), rest))
    }

    /// Ends the current path with an abort or at a bound.
    pub fn stop(&self, act: Act) {
        self.emit(self.set_path(Expr::FALSE), act);
    }

    pub fn stop_if(&self, condition: &Expr, act: Act) {
        if let Some((mark, open)) = self.enter(condition) {
            self.stop(act);
            self.leave_branch(mark, &open);
        }
    }

    pub fn jump(&self, jump: Jump, payload: usize) {
        let when = self.set_path(Expr::FALSE);
        if when != Expr::FALSE {
            self.exits.borrow_mut().push(Exit { when, jump, payload });
        }
    }

    pub fn has_exits_since(&self, mark: &Mark) -> bool {
        self.exits.borrow().len() > mark.exits
    }

    /// Goes on with the path of the mark, less the exits that are still on their way.
    pub fn resume(&self, mark: &Mark) {
        let left = self.exits.borrow()[mark.exits..].iter().map(|exit| without(&exit.when, &mark.path)).collect_vec();
        let stayed = left.into_iter().map(|condition| negate(&self.compact(condition))).collect_vec();
        self.set_path(Expr::all(mark.path.conjuncts().iter().cloned().chain(stayed).unique()));
    }

    /// Takes the exits since the mark that end here. Their conditions are relative to the mark.
    pub fn take_exits(&self, mark: &Mark, ends_here: &dyn Fn(&Jump) -> bool) -> Vec<Exit> {
        let taken = self.exits.borrow_mut().extract_if(mark.exits.., |exit| ends_here(&exit.jump)).collect_vec();
        taken.into_iter().map(|exit| Exit { when: self.compact(without(&exit.when, &mark.path)), ..exit }).collect()
    }

    /// Lets the exits that end here rejoin the normal flow.
    pub fn rejoin(&self, mark: &Mark, ends_here: &dyn Fn(&Jump) -> bool) -> Vec<Exit> {
        let taken = self.take_exits(mark, ends_here);
        if self.is_reachable() || !taken.is_empty() {
            self.resume(mark);
        }
        taken
    }

    /// Runs code on every path that has passed the mark, and is told of the exits that some have taken. Those go on
    /// afterwards, unless the code leaves by an exit of its own.
    pub fn finally(&self, mark: &Mark, run: impl FnOnce(&[Exit]) -> Fallible<()>) -> Fallible<()> {
        let completes = self.is_reachable();
        let pending = self.rejoin(mark, &|_| true);
        if self.is_reachable() {
            run(&pending)?;
        }
        self.repeat_exits(pending, completes);
        Ok(())
    }

    fn repeat_exits(&self, pending: Vec<Exit>, completes: bool) {
        let path = self.path();
        let stayed = pending.iter().map(|exit| negate(&exit.when)).collect_vec();
        for Exit { when, jump, payload } in pending {
            self.set_path(path.clone().and(when));
            self.jump(jump, payload);
        }
        self.set_path(Expr::all([Expr::Bool(completes), path].into_iter().chain(stayed)));
    }

    /// A number that grows with everything done whose order could matter.
    pub fn effects(&self) -> usize {
        self.changes() + self.exits.borrow().len()
    }

    pub fn assume(&self, assumption: impl Into<String>) {
        self.draft().assumptions.insert(assumption.into());
    }

    pub fn abstracted(&self, span: Span, text: impl Into<String>) {
        self.draft().abstractions.insert((span, text.into()));
    }

    /// A lock that keeps no other call out in the model, so that a race behind it is only assumed.
    pub fn unfollowed_lock(&self, what: &str) {
        if self.is_concurrent && self.is_reachable() {
            self.abstracted(self.site(), format!("the lock `{what}` is not followed"));
            self.note(Role::Unfollowed, format!("`{what}` does not keep the other call out"), Vec::new());
        }
    }

    /// Records that the outcome may depend on the order in which the rows of these tables come.
    pub fn rely_on_order(&self, tables: &[usize]) {
        for &table in tables {
            self.draft().ordered.insert((table, "its rows are taken in order"));
            self.assume("a query without ORDER BY gives its rows in the order of their keys");
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::frontend::enterprise::draft::Values;
    use crate::source::Sources;

    pub fn flow() -> Flow {
        Flow::new(Draft::default(), Span::start_of(Sources::default().add("test", "")))
    }

    pub fn condition(flow: &Flow) -> Expr {
        Expr::Local(flow.input("condition", true, Values::Any))
    }

    #[test]
    fn an_abort_refutes_its_condition_and_leaves_the_path() {
        let flow = flow();
        let bad = condition(&flow);
        flow.stop_if(&bad, Act::Abort);
        assert_eq!((flow.path(), flow.residual(&bad)), (Expr::TRUE, Expr::FALSE));
    }

    #[test]
    fn finally_runs_on_every_path_and_keeps_the_exits() {
        let flow = flow();
        let (early, mark) = (condition(&flow), flow.mark());
        flow.only_if(&early, || {
            flow.jump(Jump::Return, 7);
            Ok(())
        })
        .unwrap();
        flow.finally(&mark, |exits| {
            assert_eq!((flow.path(), exits.len()), (Expr::TRUE, 1));
            Ok(())
        })
        .unwrap();
        assert_eq!(flow.path(), negate(&early));
        let exits = flow.rejoin(&mark, &|jump| *jump == Jump::Return);
        assert_eq!((&exits[0].when, exits[0].payload, flow.path()), (&early, 7, Expr::TRUE));
    }

    #[test]
    fn a_pure_function_gives_one_result_for_one_argument() {
        let flow = flow();
        let hash = |argument| flow.pure("hash", vec![Expr::Int(argument)], "hash", Unknown::Value);
        assert_eq!(hash(1), hash(1));
        assert_ne!(hash(1), hash(2));
    }
}
