//! The IR as readable text.

use std::fmt;

use itertools::Itertools;

use super::{Expr, Failure, Goal, LocalId, Move, Role, Stmt, StmtKind, System, Trigger, TypeId, VariableKind};
use crate::source::Span;

impl System {
    /// The whole system. `place` gives the comment for an origin, if it is to have one.
    pub fn dump(&self, place: &dyn Fn(Span) -> Option<String>) -> String {
        Dump { system: self, place }.to_string()
    }

    pub fn show(&self, expr: &Expr) -> String {
        let list = |items: &[Expr]| items.iter().map(|item| self.show(item)).join(", ");
        let operand = |inner: &Expr| match inner {
            Expr::And(_) | Expr::Or(_) | Expr::Binary(..) | Expr::Ite(_) | Expr::Quantified(..) => {
                format!("({})", self.show(inner))
            }
            _ => self.show(inner),
        };
        let clause = |inner: &Expr| if matches!(inner, Expr::Binary(..)) { self.show(inner) } else { operand(inner) };
        match expr {
            Expr::Bool(value) => value.to_string(),
            Expr::Int(value) => value.to_string(),
            Expr::Symbol(ty, value) => self.show_value(*ty, *value),
            Expr::Read(variable, indices) if indices.is_empty() => self[*variable].name.clone(),
            Expr::Read(variable, indices) => format!("{}[{}]", self[*variable].name, list(indices)),
            Expr::Lookup(table, key) => format!("{}({})", self[*table].name, list(key)),
            Expr::Local(local) => self[*local].name.clone(),
            Expr::Call(definition, arguments) => format!("{}({})", self[*definition].name, list(arguments)),
            Expr::Not(inner) => format!("!{}", operand(inner)),
            Expr::And(items) => items.iter().map(clause).join(" && "),
            Expr::Or(items) => items.iter().map(clause).join(" || "),
            Expr::Binary(op, parts) => format!("{} {} {}", operand(&parts[0]), op.symbol(), operand(&parts[1])),
            Expr::Ite(parts) => {
                format!("if {} then {} else {}", clause(&parts[0]), clause(&parts[1]), clause(&parts[2]))
            }
            Expr::Quantified(quantifier, local, body) => {
                format!(
                    "{} {}: {}",
                    format!("{quantifier:?}").to_lowercase(),
                    self.show_params(&[*local]),
                    self.show(body)
                )
            }
            Expr::Event(event) => format!("event({})", self[*event].name),
            Expr::Enabled(action) => format!("enabled({})", self[*action].name),
            Expr::Ended => "ended".into(),
            Expr::Beyond => "beyond".into(),
        }
    }

    /// `ReqRead(resource, proc[1])`.
    pub fn show_move(&self, step: &Move) -> String {
        let action = &self[step.action];
        if step.args.is_empty() {
            return action.name.clone();
        }
        format!("{}({})", action.name, self.show_values(&self.param_types(&action.params), &step.args))
    }

    pub fn show_values(&self, types: &[TypeId], values: &[i64]) -> String {
        types.iter().zip(values).map(|(&ty, &value)| self.show_value(ty, value)).join(", ")
    }

    /// `nr[resource]`.
    pub fn show_cell(&self, cell: usize) -> String {
        let (variable, indices) = self.cell_owner(cell);
        let variable = &self[variable];
        if indices.is_empty() {
            return variable.name.clone();
        }
        format!("{}[{}]", variable.name, self.show_values(&variable.dims, &indices))
    }

    fn show_params(&self, params: &[LocalId]) -> String {
        params.iter().map(|&param| format!("{}: {}", self[param].name, self[self[param].ty].name)).join(", ")
    }
}

struct Dump<'a> {
    system: &'a System,
    place: &'a dyn Fn(Span) -> Option<String>,
}

impl fmt::Display for Dump<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.data(out)?;
        self.actions(out)?;
        self.properties(out)
    }
}

impl Dump<'_> {
    fn comment(&self, origin: Span) -> String {
        (self.place)(origin).map_or_else(String::new, |place| format!("  // {place}"))
    }

    fn data(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let system = self.system;
        let names = |dims: &[TypeId]| dims.iter().map(|&dim| &system[dim].name).join(", ");
        for ty in system.types.iter().skip(1).filter(|ty| ty.name != format!("{}..{}", ty.low, ty.high)) {
            let symbols =
                if ty.symbols.is_empty() { String::new() } else { format!(" {{ {} }}", ty.symbols.join(", ")) };
            let symmetry = ty.symmetric.map_or_else(String::new, |base| format!(" symmetric as {}", system[base].name));
            writeln!(out, "type {} = {}..{}{symbols}{symmetry}", ty.name, ty.low, ty.high)?;
        }
        for (id, component) in system.component_ids().zip(&system.components) {
            let variables = system.variables.iter().filter(|it| it.owner == Some(id)).map(|it| &it.name);
            let actions = system.actions.iter().filter(|it| it.owner == Some(id)).map(|it| &it.name);
            let (kind, members) = (if component.is_table { "rows" } else { "component" }, variables.chain(actions));
            writeln!(out, "{kind} {}[{}] {{ {} }}", component.name, names(&component.keys), members.format(", "))?;
        }
        for bound in &system.bounds {
            writeln!(out, "bound {:?}", bound.assumption)?;
        }
        writeln!(out)?;
        let initial = system.initial_values();
        for id in system.variable_ids() {
            let variable = &system[id];
            let kind = if variable.kind == VariableKind::Plain { "var" } else { "counter" };
            let dims = if variable.dims.is_empty() { String::new() } else { format!("[{}]", names(&variable.dims)) };
            let values =
                initial[system.cells(id)].iter().map(|&value| system.show_value(variable.ty, value)).join(", ");
            let (ty, comment) = (&system[variable.ty].name, self.comment(variable.origin));
            writeln!(out, "{kind} {}{dims}: {ty} = {values}{comment}", variable.name)?;
        }
        for table in &system.tables {
            let entry = |(key, value): (&Vec<i64>, &i64)| {
                format!("({}) -> {}, ", system.show_values(&table.dims, key), system.show_value(table.ty, *value))
            };
            let (entries, default) =
                (table.entries.iter().map(entry).join(""), system.show_value(table.ty, table.default));
            writeln!(out, "table {}({}) = {entries}else {default}", table.name, names(&table.dims))?;
        }
        for definition in &system.definitions {
            writeln!(
                out,
                "define {}({}) = {}",
                definition.name,
                system.show_params(&definition.params),
                system.show(&definition.body)
            )?;
        }
        Ok(())
    }

    fn actions(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let system = self.system;
        for action in &system.actions {
            let role = if action.role == Role::Optional { "optional " } else { "" };
            writeln!(
                out,
                "\n{role}action {}({}){}",
                action.name,
                system.show_params(&action.params),
                self.comment(action.origin)
            )?;
            if !action.params.is_empty() {
                let types = system.param_types(&action.params);
                let instances = action.instances.iter().map(|args| format!("({})", system.show_values(&types, args)));
                writeln!(out, "  for {}", instances.format(" "))?;
            }
            writeln!(out, "  when {}", system.show(&action.guard))?;
            self.block(out, &action.effect, 1)?;
        }
        Ok(())
    }

    fn block(&self, out: &mut fmt::Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        let (system, indent) = (self.system, "  ".repeat(depth));
        for statement in block {
            out.write_str(&indent)?;
            match &statement.kind {
                StmtKind::Assign(variable, indices, value) => {
                    writeln!(out, "{} = {}", system.show(&Expr::read(*variable, indices.clone())), system.show(value))?;
                }
                StmtKind::Let(local, value) => writeln!(out, "let {} = {}", system[*local].name, system.show(value))?,
                StmtKind::If(condition, then, otherwise) => {
                    writeln!(out, "if {}", system.show(condition))?;
                    self.block(out, then, depth + 1)?;
                    if !otherwise.is_empty() {
                        writeln!(out, "{indent}else")?;
                        self.block(out, otherwise, depth + 1)?;
                    }
                }
                StmtKind::For(local, body) => {
                    writeln!(out, "for {}", system.show_params(&[*local]))?;
                    self.block(out, body, depth + 1)?;
                }
                StmtKind::Check(condition, failure) => {
                    let failure = match failure {
                        Failure::Fault(kind, ..) => format!("{kind:?} fault").to_lowercase(),
                        Failure::Bound(bound) => format!("bound {:?}", system[*bound].reached),
                    };
                    writeln!(out, "check {} else {failure}{}", system.show(condition), self.comment(statement.origin))?;
                }
                StmtKind::Abort => writeln!(out, "abort")?,
                StmtKind::Flag(flag) => writeln!(out, "flag {}", system[*flag])?,
                StmtKind::Note(note, values) => {
                    writeln!(
                        out,
                        "note {}({})",
                        system[*note],
                        values.iter().map(|value| system.show(value)).format(", ")
                    )?;
                }
            }
        }
        Ok(())
    }

    fn properties(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let system = self.system;
        writeln!(out, "\nfinal when {}", system.show(&system.ends_properly))?;
        for event in &system.events {
            let triggers = event.triggers.iter().map(|trigger| match trigger {
                Trigger::Action(action, condition) => format!("{} if {}", system[*action].name, system.show(condition)),
                Trigger::Note(note, pattern) => format!("note {} {pattern:?}", system[*note]),
            });
            writeln!(out, "event {} = {}", event.name, triggers.format(" or "))?;
        }
        for fairness in &system.fairness {
            let actions = fairness.actions.iter().map(|&action| &system[action].name).format(", ");
            let strength = format!("{:?}", fairness.strength).to_lowercase();
            writeln!(out, "fair {strength} {actions} by {} parameters", fairness.by_params)?;
        }
        for property in &system.properties {
            let (kind, body) = match &property.goal {
                Goal::Invariant(condition) => ("invariant", system.show(condition)),
                Goal::Reachable(condition) => ("reachable", system.show(condition)),
                Goal::Cover(targets) => {
                    ("each reachable", targets.iter().map(|target| system.show(&target.condition)).join("; "))
                }
                Goal::Ltl(formula) => ("ltl", formula.to_string()),
                Goal::Ctl(formula) => ("ctl", formula.to_string()),
                Goal::NoFault => ("never", "a fault".into()),
                Goal::NeverFlagged(flag) => ("never", format!("flag {}", system[*flag])),
            };
            writeln!(out, "{kind} {}: {body}{}", property.name, self.comment(property.origin))?;
            if matches!(property.goal, Goal::Ltl(_) | Goal::Ctl(_)) {
                for atom in property.goal.conditions().into_iter().filter(|atom| atom.as_constant().is_none()).unique()
                {
                    writeln!(out, "  atom {}", system.show(atom))?;
                }
            }
        }
        Ok(())
    }
}
