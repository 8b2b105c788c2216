//! A site as a system: one variable for the node, constant tables for kinds and labels, and an action for each edge.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::rules::{ROLE_RULE, RULES};
use super::site::{Kind, Marks, STANDARD_LABELS, Site};
use crate::frontend::Reader;
use crate::ir::{Action, BOOL, Expr, Fairness, Goal, Property, Stmt, Strength, System, TypeId, VarId, Variable};
use crate::property::{Bindings, Declaration, Logic, Name, Scope, Term, TermKind, Value, declare, parse_formula};
use crate::source::{Diagnostic, Fallible};

/// The first variable. The others say which roles the visitor has.
pub const NODE: VarId = VarId(0);

struct Atoms<'a> {
    site: &'a Site,
    system: System,
    nodes: (TypeId, FxHashMap<&'a str, usize>),
    /// Kinds and labels.
    words: IndexMap<&'a str, Expr>,
    roles: IndexMap<&'a str, VarId>,
}

pub fn system(reader: &mut Reader, site: &Site, declarations: &[Declaration]) -> System {
    let mut atoms = Atoms::new(site);
    atoms.add_edges();
    let is_strict = reader.parameter_in("STRICT", 0, 0..=1) == 1;
    for rule in RULES {
        let file = reader
            .sources
            .add(rule.name, &if is_strict { rule.formula.replace(" W ", " U ") } else { rule.formula.to_owned() });
        let declared = parse_formula(file, &reader.sources.text(file)).and_then(|body| {
            declare(
                &mut atoms,
                &Declaration::Property(
                    Logic::Ctl,
                    Name { text: rule.name.into(), span: site.origin, literal: true },
                    body,
                ),
            )
        });
        reader.or_report(declared);
        if let Some(property) = atoms.system.properties.last_mut() {
            (property.text, property.origin) = (rule.meaning.into(), site.origin);
        }
    }
    if !atoms.roles.is_empty() {
        let roles = atoms.roles.clone().into_iter();
        let kept = roles.map(|(role, has)| {
            atoms.marked(&format!("needs {role}"), |marks| marks.needs.contains(role)).implies(Expr::variable(has))
        });
        let goal = Goal::Invariant(Expr::all(kept.collect_vec()));
        atoms.system.properties.push(Property::new(
            ROLE_RULE,
            "no page is reached without the role that it needs",
            site.origin,
            goal,
        ));
    }
    reader.declare_properties(&mut atoms, declarations);
    atoms.system
}

impl<'a> Atoms<'a> {
    fn new(site: &'a Site) -> Self {
        let mut system = System::new(&site.name, site.origin);
        system.ends_properly = Expr::FALSE;
        let ty = system.add_enum("node", 0, site.nodes.iter().map(|node| node.name.clone()).collect());
        system.add_variable(Variable::new("statename", Vec::new(), ty, site.origin).initially(vec![site.home as i64]));
        let role = |role: &'a str| {
            (role, system.add_variable(Variable::new(format!("role {role}"), Vec::new(), BOOL, site.origin)))
        };
        let roles = site.roles().into_iter().map(role).collect();
        let nodes = (ty, site.nodes.iter().enumerate().map(|(at, node)| (node.name.as_str(), at)).collect());
        let mut atoms = Self { site, system, nodes, words: IndexMap::new(), roles };
        for kind in Kind::ALL {
            let atom = atoms.table(kind.word(), site.nodes.iter().positions(|node| node.kind == kind));
            atoms.words.insert(kind.word(), atom);
        }
        let labelled = site
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(at, node)| node.marks.labels.iter().map(move |it| (it.as_str(), at)));
        let mut labelled = labelled.into_group_map();
        for label in STANDARD_LABELS.into_iter().chain(labelled.keys().copied().sorted()).unique().collect_vec() {
            let atom = atoms.table(label, labelled.remove(label).unwrap_or_default().into_iter());
            atoms.words.entry(label).or_insert(atom);
        }
        atoms
    }

    fn table(&mut self, name: &str, members: impl Iterator<Item = usize>) -> Expr {
        let table = self.system.add_table(name, vec![self.nodes.0], BOOL, 0);
        self.system[table].entries = members.map(|node| (vec![node as i64], 1)).collect();
        Expr::call(self.system.define(name, Vec::new(), Expr::lookup(table, [Expr::variable(NODE)])), [])
    }

    fn marked(&mut self, name: &str, test: impl Fn(&Marks) -> bool) -> Expr {
        self.table(name, self.site.nodes.iter().positions(|node| test(&node.marks)))
    }

    fn is_at(&self, node: usize) -> Expr {
        Expr::variable(NODE).equals(Expr::Symbol(self.nodes.0, node as i64))
    }

    /// A login that ends on an error page has failed. One that succeeds replaces the roles, and a logout drops them.
    fn add_edges(&mut self) {
        for (from, node) in self.site.nodes.iter().enumerate() {
            for &to in &node.targets {
                let origin = self.site.nodes[to].origin;
                let mut effect = vec![Stmt::assign(origin, NODE, [], Expr::Symbol(self.nodes.0, to as i64))];
                let logs_in = (node.marks.has("login") || !node.marks.grants.is_empty()) && !self.site.shows_error(to);
                for (role, &has) in self.roles.iter().filter(|_| logs_in || node.marks.has("logout")) {
                    effect.push(Stmt::assign(
                        origin,
                        has,
                        [],
                        Expr::Bool(logs_in && node.marks.grants.contains(*role)),
                    ));
                }
                let name = format!("{} to {}", node.name, self.site.nodes[to].name);
                self.system.add_action(Action::new(name, origin, Vec::new(), self.is_at(from), effect));
            }
        }
    }

    fn node(&self, name: &str, term: &Term) -> Fallible<Expr> {
        let known = || self.words.keys().copied().chain(self.site.nodes.iter().map(|node| node.name.as_str()));
        self.nodes
            .1
            .get(name)
            .map(|&node| self.is_at(node))
            .ok_or_else(|| Diagnostic::unknown("node or label", name, known()).at(term.span))
    }
}

fn word(term: &Term) -> Option<&str> {
    match &term.kind {
        TermKind::Name(name) => Some(&name.text),
        TermKind::Text(text) => Some(text),
        _ => None,
    }
}

impl Scope for Atoms<'_> {
    fn system(&mut self) -> &mut System {
        &mut self.system
    }

    fn operand(&mut self, term: &Term, _: &Bindings) -> Fallible<Value> {
        Ok(Value::boolean(match (&term.kind, word(term)) {
            (TermKind::Name(_), Some(name)) if let Some(atom) = self.words.get(name) => atom.clone(),
            (_, Some(name)) => self.node(name, term)?,
            (TermKind::Call(call, roles), _)
                if call.text == "role"
                    && let [role] = &roles[..] =>
            {
                let name = word(role).unwrap_or_default();
                Expr::variable(
                    *self
                        .roles
                        .get(name)
                        .ok_or_else(|| Diagnostic::unknown("role", name, self.roles.keys()).at(role.span))?,
                )
            }
            _ => {
                return Err(Diagnostic::error(
                    "type",
                    format!("`{}` is no kind, label, node or `role(...)`", term.text()),
                )
                .at(term.span));
            }
        }))
    }

    /// `type = window`, `property = login` and `statename = Home`.
    fn equality(&mut self, left: &Term, right: &Term, _: &Bindings) -> Option<Fallible<Expr>> {
        let (subject, name) = (left.as_name()?.text.as_str(), word(right)?);
        let words = self.words.iter().filter(|known| Kind::named(known.0).is_some() == (subject == "type"));
        let unknown = || {
            Diagnostic::unknown(if subject == "type" { "kind" } else { "label" }, name, words.clone().map(|it| it.0))
                .at(right.span)
        };
        match subject {
            "statename" => Some(self.node(name, right)),
            "type" | "property" => {
                Some(words.clone().find(|known| *known.0 == name).map(|known| known.1.clone()).ok_or_else(unknown))
            }
            _ => None,
        }
    }

    /// Each edge that leads to the node.
    fn fairness(&mut self, strength: Strength, name: &Name) -> Fallible<Vec<Fairness>> {
        let unknown =
            || Diagnostic::unknown("node", &name.text, self.site.nodes.iter().map(|node| &node.name)).at(name.span);
        let node = self.nodes.1.get(name.text.as_str()).ok_or_else(unknown)?;
        let edges = self.site.nodes.iter().flat_map(|from| &from.targets).zip(self.system.action_ids());
        Ok(edges
            .filter(|edge| edge.0 == node)
            .map(|edge| Fairness { strength, actions: vec![edge.1], by_params: 0 })
            .collect())
    }
}
