//! The statements of an effect, as the lines of an inline.

use indexmap::{IndexMap, IndexSet};

use super::expression::{Printer, Scope};
use super::layout::Place;
use super::reserved::for_c;
use crate::checker::Provenance;
use crate::checker::names::comment;
use crate::checker::text::wrap;
use crate::ir::{Expr, Failure, LocalId, Multiset, Op, Range, Stmt, StmtKind, VarId};
use crate::source::Span;

/// Scratch variables, by name, with the values that they take. Effects share them.
pub type Temporaries = IndexMap<String, Range>;

pub struct EffectWriter<'w, 'a> {
    pub printer: &'w mut Printer<'a>,
    pub provenance: Provenance<'w>,
    pub temporaries: &'w mut Temporaries,
    pub scope: Scope,
    /// That of the action.
    pub origin: Span,
}

impl EffectWriter<'_, '_> {
    /// Whether the effect can stop at a check, and its lines.
    pub fn lines(mut self, effect: &[Stmt]) -> (bool, Vec<String>) {
        let own = self.name_temporaries(effect);
        let mut lines = self.block(effect);
        // A breadth-first search allows no hidden variables, so temporaries are cleared to keep them out of states.
        let mut ending = own.iter().map(|name| format!("{name} = 0;")).collect::<Vec<_>>().join(" ");
        let may_stop = Stmt::any_in(effect, |kind| matches!(kind, StmtKind::Check(..)));
        if may_stop {
            ending = format!("step_end: {}", if ending.is_empty() { "skip;" } else { &ending });
        }
        lines.extend((!ending.is_empty()).then_some(ending));
        (may_stop, lines)
    }

    fn name_temporaries(&mut self, effect: &[Stmt]) -> Vec<String> {
        let (system, mut locals) = (self.printer.system, IndexSet::<LocalId>::new());
        Stmt::visit_all(effect, &mut |statement| {
            if let StmtKind::Let(local, _) | StmtKind::For(local, _) = statement.kind
                && Multiset::cleared_by(system, statement).is_none_or(|it| self.printer.messages(it.0).is_none())
            {
                locals.insert(local);
            }
        });
        let names = self.printer.names.in_scope("temporary", locals.iter().map(|&it| for_c(&system[it].name)));
        let name = |(local, name): (LocalId, String)| {
            // A loop leaves its variable one past the end.
            let range = system[system[local].ty].range().apply(Op::Add, Range::BOOLEAN);
            self.temporaries.entry(name.clone()).and_modify(|known| *known = known.union(range)).or_insert(range);
            self.scope.insert(local, name.clone());
            name
        };
        locals.into_iter().zip(names).map(name).collect()
    }

    fn text(&mut self, expr: &Expr) -> String {
        wrap(&self.printer.text(expr, &self.scope), 16, "\n        ")
    }

    fn block(&mut self, block: &[Stmt]) -> Vec<String> {
        block.iter().flat_map(|statement| self.statement(statement)).collect()
    }

    fn nested(&mut self, block: &[Stmt], indent: &str) -> Vec<String> {
        self.block(block).into_iter().map(|line| format!("{indent}{line}")).collect()
    }

    fn option(&mut self, guard: String, block: &[Stmt]) -> Vec<String> {
        match &self.nested(block, "   ")[..] {
            [] => vec![format!(":: {guard}")],
            [line] if guard.len() + line.len() < 80 => {
                vec![format!(":: {guard} -> {}", line.trim().trim_end_matches(';'))]
            }
            lines => [&[format!(":: {guard} ->")], lines].concat(),
        }
    }

    fn assignment(&mut self, statement: &Stmt, variable: VarId, indices: &[Expr], value: &Expr) -> Option<Vec<String>> {
        let (system, added) = (self.printer.system, statement.as_addition().map(|it| it.2));
        match self.printer.layout.places[variable.index()] {
            Place::Length(_) => return None,
            Place::Messages(..) if indices[0].as_constant() == Some(0) => return None,
            Place::Messages(receiver, _) => {
                self.printer.inexpressible.extend(added.is_none().then_some(receiver));
                let (copies, message) = (added?, self.printer.message_at(variable, indices)?);
                let operation = if copies < 0 { Printer::receive } else { Printer::send };
                let line = operation(self.printer, variable, &message, &self.scope)? + ";";
                return Some(vec![line; copies.unsigned_abs() as usize]);
            }
            _ => {}
        }
        let mut target = self.printer.element(variable, indices, &self.scope);
        // SPIN refuses `a[a[0]] = 1`, which it could not undo. A `d_step` is undone as a whole, so it is safe here.
        let may_read_it = |part: &Expr| match part {
            Expr::Read(read, _) => {
                *read == variable || system[*read].owner.is_some_and(|it| Some(it) == system[variable].owner)
            }
            _ => matches!(part, Expr::Call(..)),
        };
        if indices.iter().any(|index| index.contains(&may_read_it)) {
            target = target.replace(']', " + 0]");
        }
        Some(vec![match added {
            Some(1) => format!("{target}++;"),
            Some(-1) => format!("{target}--;"),
            _ => format!("{target} = {};", self.text(value)),
        }])
    }

    /// A loop that takes every matching message out of a channel.
    fn clearing(&mut self, statement: &Stmt) -> Option<String> {
        let (variable, pattern) = Multiset::cleared_by(self.printer.system, statement)?;
        let poll = self.printer.poll(variable, &pattern, &self.scope)?;
        let receive = self.printer.receive(variable, &pattern, &self.scope)?;
        Some(format!("do :: {poll} -> {receive} :: else -> break od; skip;"))
    }

    fn statement(&mut self, statement: &Stmt) -> Vec<String> {
        let system = self.printer.system;
        match &statement.kind {
            _ if let Some(line) = self.clearing(statement) => vec![line],
            StmtKind::Assign(variable, indices, value) => {
                self.assignment(statement, *variable, indices, value).unwrap_or_default()
            }
            StmtKind::Let(local, value) => vec![format!("{} = {};", self.text(&Expr::Local(*local)), self.text(value))],
            StmtKind::If(condition, then, otherwise) => {
                let condition = self.text(condition);
                let (then, otherwise) = (self.option(condition, then), self.option("else".into(), otherwise));
                [vec!["if".into()], then, otherwise, vec!["fi;".into()]].concat()
            }
            StmtKind::For(local, body) => {
                let ty = &system[system[*local].ty];
                let head = format!("for ({} : {} .. {}) {{", self.text(&Expr::Local(*local)), ty.low, ty.high);
                match &self.nested(body, "  ")[..] {
                    [] => Vec::new(),
                    [line] if line.ends_with(';') => vec![format!("{head} {} }};", line.trim().trim_end_matches(';'))],
                    lines => [&[head], lines, &["};".into()]].concat(),
                }
            }
            StmtKind::Check(condition, failure) => {
                let (name, meaning) = match failure {
                    Failure::Fault(_, message, None) => ("fault_unless", message.to_string()),
                    Failure::Fault(_, message, Some(_)) => ("fault_unless", format!("{message} another value")),
                    Failure::Bound(bound) => ("bound_unless", system[*bound].reached.clone()),
                };
                let is_elsewhere = statement.origin.file != self.origin.file;
                let place = if is_elsewhere { self.provenance.place(statement.origin) + ": " } else { String::new() };
                vec![format!("{name}({});  /* {place}{} */", self.text(condition), comment(&meaning))]
            }
            StmtKind::Abort | StmtKind::Flag(_) | StmtKind::Note(..) => Vec::new(),
        }
    }
}
