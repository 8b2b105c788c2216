//! A name for what a model does, by which `lift` knows a trail from another model or from a changed one.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use crate::ir::{Expr, Stmt, StmtKind, System};
use crate::source::{Diagnostic, Fallible, FileId, Span};

const PREFIX: &str = "tracelift_";
const DIGITS: usize = 16;

/// `tracelift_` and sixteen hexadecimal digits: an identifier in every target. It covers variables and actions,
/// but not comments, lines or properties, since a run stays a run when those change.
pub fn fingerprint(system: &System) -> String {
    let mut digest = Digest { system, hash: 0xcbf2_9ce4_8422_2325, seen: BTreeSet::new() };
    digest.add(format_args!("State({:?})", system.initial_values()));
    for variable in &system.variables {
        digest.add(format_args!("{} {:?}", variable.name, system[variable.ty].range()));
    }
    for action in &system.actions {
        digest.add(format_args!("{} {:?} {:?}", action.name, action.role, action.instances));
        digest.expr(&action.guard);
        Stmt::visit_all(&action.effect, &mut |statement| digest.statement(statement));
    }
    format!("{PREFIX}{:016x}", digest.hash)
}

/// The fingerprints in a text, each with its offset.
pub fn fingerprints_in(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let candidates =
        text.match_indices(PREFIX).filter_map(|(at, _)| Some((at, text.get(at..at + PREFIX.len() + DIGITS)?)));
    candidates.filter(|(_, word)| word[PREFIX.len()..].bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Refuses a checker's output unless it comes from a translation of this system.
pub fn verify(system: &System, text: &str, file: FileId) -> Fallible<()> {
    let own = fingerprint(system);
    if fingerprints_in(text).next().is_none() {
        return Err(Diagnostic::error("foreign-trail", "this has no fingerprint of a model that tracelift translated")
            .at(Span::start_of(file))
            .help("run the commands in the header of the translated file, and save all that they print"));
    }
    match fingerprints_in(text).find(|found| found.1 != own) {
        None => Ok(()),
        Some((_, other)) => Err(Diagnostic::error(
            "foreign-trail",
            format!("this comes from another model, or from this one before a change: it has the fingerprint {other}, and the model has {own}"),
        )
        .at(Span::start_of(file))
        .help("give the model and the `--set` values that were translated, or translate and check it again")),
    }
}

/// FNV-1a, which unlike the standard hasher stays the same from one release to the next.
struct Digest<'a> {
    system: &'a System,
    hash: u64,
    /// Tables (`true`) and definitions that are in the hash already.
    seen: BTreeSet<(bool, usize)>,
}

impl Write for Digest<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.hash = text.bytes().fold(self.hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Ok(())
    }
}

impl Digest<'_> {
    fn add(&mut self, item: fmt::Arguments) {
        // Writing to a hash cannot fail.
        let _ = write!(self, "{item};");
    }

    fn statement(&mut self, statement: &Stmt) {
        let system = self.system;
        match &statement.kind {
            StmtKind::Assign(variable, ..) => self.add(format_args!("{} =", system[*variable].name)),
            StmtKind::Let(local, _) => self.add(format_args!("let {}", system[*local].name)),
            StmtKind::If(_, then, otherwise) => self.add(format_args!("if {} {}", then.len(), otherwise.len())),
            StmtKind::For(local, body) => {
                self.add(format_args!("for {:?} {}", system[system[*local].ty].range(), body.len()));
            }
            StmtKind::Check(..) => self.add(format_args!("check")),
            StmtKind::Abort => self.add(format_args!("abort")),
            StmtKind::Flag(flag) => self.add(format_args!("flag {}", system[*flag])),
            StmtKind::Note(..) => return,
        }
        statement.expressions().into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &Expr) {
        let system = self.system;
        self.add(format_args!("{}", system.show(expr)));
        expr.visit(&mut |part| match part {
            Expr::Lookup(table, _) if self.seen.insert((true, table.index())) => {
                self.add(format_args!("{:?} {}", system[*table].entries, system[*table].default));
            }
            Expr::Call(definition, _) if self.seen.insert((false, definition.index())) => {
                self.expr(&system[*definition].body);
            }
            _ => {}
        });
    }
}
