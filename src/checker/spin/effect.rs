//! The statements of an effect, as the lines of an inline.

use indexmap::{IndexMap, IndexSet};

use super::expression::{Printer, Scope};
use crate::checker::Provenance;
use crate::checker::names::{Names, comment};
use crate::checker::text::wrap;
use crate::ir::{Expr, Failure, LocalId, Op, Range, Stmt, StmtKind};

/// Scratch variables, by name, with the values that they take. Effects share them.
pub type Temporaries = IndexMap<String, Range>;

pub struct EffectWriter<'w, 'a> {
    pub printer: &'w mut Printer<'a>,
    pub provenance: Provenance<'w>,
    pub temporaries: &'w mut Temporaries,
    pub scope: Scope,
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
            ending = format!("done: {}", if ending.is_empty() { "skip;" } else { &ending });
        }
        lines.extend((!ending.is_empty()).then_some(ending));
        (may_stop, lines)
    }

    fn name_temporaries(&mut self, effect: &[Stmt]) -> Vec<String> {
        let (system, mut locals) = (self.printer.system, IndexSet::<LocalId>::new());
        Stmt::visit_all(effect, &mut |statement| {
            if let StmtKind::Let(local, _) | StmtKind::For(local, _) = statement.kind {
                locals.insert(local);
            }
        });
        let mut names = Names::default();
        let name = |local: LocalId| {
            // A loop leaves its variable one past the end.
            let range = system[system[local].ty].range().apply(Op::Add, Range::BOOLEAN);
            let name = names.issue("t_", &system[local].name);
            self.temporaries.entry(name.clone()).and_modify(|known| *known = known.union(range)).or_insert(range);
            self.scope.insert(local, name.clone());
            name
        };
        locals.into_iter().map(name).collect()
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

    fn statement(&mut self, statement: &Stmt) -> Vec<String> {
        let system = self.printer.system;
        match &statement.kind {
            StmtKind::Assign(variable, indices, value) => {
                let mut target = self.printer.element(*variable, indices, &self.scope);
                // SPIN refuses `a[a[0]] = 1`, which it could not undo. A `d_step` is undone as a whole, so it is safe here.
                let may_read_it = |part: &Expr| {
                    matches!(part, Expr::Read(read, _) if read == variable) || matches!(part, Expr::Call(..))
                };
                if indices.iter().any(|index| index.contains(&may_read_it)) {
                    target.insert_str(target.len() - 1, " + 0");
                }
                let changed_by = |op| *value == Expr::read(*variable, indices.clone()).with(op, 1);
                let change = match self.printer.shifts[variable.index()] {
                    _ if changed_by(Op::Add) => "++".into(),
                    _ if changed_by(Op::Sub) => "--".into(),
                    0 => format!(" = {}", self.text(value)),
                    shift => format!(" = {}", self.text(&value.clone().with(Op::Add, shift))),
                };
                vec![format!("{target}{change};")]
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
                let place = self.provenance.place(statement.origin);
                vec![format!("{name}({});  /* {place}: {} */", self.text(condition), comment(&meaning))]
            }
            StmtKind::Abort | StmtKind::Flag(_) | StmtKind::Note(..) => Vec::new(),
        }
    }
}
