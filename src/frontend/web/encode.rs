//! A site as a system: one variable for the node, constant tables for kinds and labels, and an action for each edge.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::gaps;
use super::guard::LOGGED_IN;
use super::moves::{self, Move, NODE, Variables};
use super::places::Place;
use super::rules::{LINK_RULE, ROLE_RULE, RULES, WITH_SESSIONS};
use super::site::{BROKEN, Kind, Marks, Node, STANDARD_LABELS, Site};
use crate::frontend::Reader;
use crate::ir::{BOOL, Component, Expr, Fairness, Goal, Property, Strength, System, Variable};
use crate::property::{Bindings, Declaration, Logic, Name, Scope, Term, TermKind, Value, declare, parse_formula};
use crate::source::{Diagnostic, Fallible};

/// Atoms that only the standard rules can use.
const HANDLES_ERRORS: &str = "handles_errors";
const OUTCOME: &str = "outcome";

struct Atoms<'a> {
    site: &'a Site,
    system: System,
    places: Vec<Place>,
    variables: Variables<'a>,
    moves: Vec<Move>,
    /// The places of each node, of which the first is its own index.
    nodes: FxHashMap<&'a str, Vec<usize>>,
    /// Kinds and labels.
    words: IndexMap<&'a str, Expr>,
}

/// Also gives what each action stands for.
pub fn system(reader: &mut Reader, site: &Site, declarations: &[Declaration]) -> (System, Vec<Move>) {
    let mut atoms = Atoms::new(site);
    atoms.moves = moves::add(&mut atoms.system, site, &atoms.places, &atoms.variables, &atoms.words["page"]);
    if site.observed.is_some() {
        atoms.add_observed_rules()
    } else {
        atoms.add_design_rules(reader)
    }
    reader.declare_properties(&mut atoms, declarations);
    // A formula that the part which was seen makes trivial would never get to the bound.
    if let Some(gap) = gaps::unseen(site) {
        atoms.system.properties.iter_mut().for_each(|property| property.caveat = Some(gap.clone()));
    }
    (atoms.system, atoms.moves)
}

impl<'a> Atoms<'a> {
    fn new(site: &'a Site) -> Self {
        let (mut system, places) = (System::new(&site.name, site.origin), site.places());
        system.ends_properly = Expr::FALSE;
        let ty = system.add_enum("node", 0, places.iter().map(|&place| site.name_of(place)).collect());
        let visitor = system.add_component(Component::new("visitor", site.origin, Vec::new()));
        let variable = |name: String, ty| Variable::new(name, Vec::new(), ty, site.origin).owned_by(visitor);
        system.add_variable(variable("statename".into(), ty).initially(vec![site.home as i64]));
        let mut flag = |name: String| system.add_variable(variable(name, BOOL));
        let roles = site.roles().into_iter().map(|role| (role, flag(format!("role {role}")))).collect();
        let variables =
            Variables { place_type: ty, roles, logged_in: site.has_sessions().then(|| flag(LOGGED_IN.into())) };
        let (mut nodes, mut labelled) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for (at, &place) in places.iter().enumerate() {
            let Some(node) = place.node().map(|node| &site.nodes[node]) else { continue };
            nodes.entry(node.name.as_str()).or_default().push(at);
            let outcome = if let Place::Outcome(_, edge) = place { Some(&node.edges[edge].marks) } else { None };
            let labels = outcome.into_iter().chain([&node.marks]).flat_map(|marks| &marks.labels).map(String::as_str);
            // An outcome that grants a role is a login, and one that fails is none, whatever its action says.
            let fails = outcome.is_some_and(|marks| marks.has("error"));
            let labels = labels.chain(outcome.filter(|marks| marks.logs_in()).map(|_| "login"));
            labels
                .filter(|&label| !fails || label != "login")
                .unique()
                .for_each(|label| labelled.entry(label).or_default().push(at));
        }
        let mut atoms = Self { site, system, places, variables, moves: Vec::new(), nodes, words: IndexMap::new() };
        for kind in Kind::ALL {
            let atom = atoms.nodes_where(kind.word(), &|node| node.kind == kind);
            atoms.words.insert(kind.word(), atom);
        }
        let standard = STANDARD_LABELS.into_iter().chain(site.observed.as_ref().map(|_| BROKEN));
        for label in standard.chain(labelled.keys().copied().sorted()).unique().collect_vec() {
            let atom = atoms.table(label, labelled.remove(label).unwrap_or_default());
            atoms.words.entry(label).or_insert(atom);
        }
        atoms
    }

    fn add_design_rules(&mut self, reader: &mut Reader) {
        let (site, own_words) = (self.site, self.words.clone());
        let replaced = if let Some(logged_in) = self.variables.atom(LOGGED_IN) {
            let can_fail = self.nodes_where(HANDLES_ERRORS, &|node| {
                node.edges.iter().any(|edge| site.fails(edge) || edge.marks.has("logout"))
            });
            let outcomes = self.places.iter().positions(|place| matches!(place, Place::Outcome(..))).collect();
            let is_outcome = self.table(OUTCOME, outcomes);
            self.words.extend([(HANDLES_ERRORS, can_fail), (OUTCOME, is_outcome), (LOGGED_IN, logged_in)]);
            &WITH_SESSIONS[..]
        } else {
            &[]
        };
        let is_strict = reader.parameter_in("STRICT", 0, 0..=1) == 1;
        for rule in RULES {
            let formula = replaced.iter().find(|it| it.0 == rule.name).map_or(rule.formula, |it| it.1);
            let file = reader.sources.add(rule.name, &formula.replace(" W ", if is_strict { " U " } else { " W " }));
            let name = Name { text: rule.name.into(), span: site.origin, literal: true };
            let declared = parse_formula(file, &reader.sources.text(file))
                .and_then(|body| declare(self, &Declaration::Property(Logic::Ctl, name, body)));
            reader.or_report(declared);
            if let Some(property) = self.system.properties.last_mut() {
                (property.text, property.origin) = (rule.meaning.into(), site.origin);
            }
        }
        self.words = own_words;
        if !self.variables.roles.is_empty() {
            let has_roles = self.has_needed_roles();
            self.add_invariant(ROLE_RULE, "no page is reached without the role that it needs", has_roles);
        }
    }

    /// Each is about the visitors of one kind, and is left out if the site was not asked by any.
    fn add_observed_rules(&mut self) {
        let (site, private) = (self.site, self.words["private"].clone());
        let sessions = gaps::sessions(site);
        let has_login = site.marks().any(|marks| marks.logs_in() || marks.has("private"));
        for name in ["home_needs_login", ROLE_RULE, "logout_hides_private", "error_needs_login"] {
            let own = sessions.iter().filter(|it| it.0 == name).map(|it| &it.1).collect_vec();
            if site.gaps.is_empty() && (own.is_empty() || !has_login) {
                continue;
            }
            let (meaning, kept) = match RULES.iter().find(|rule| rule.name == name) {
                Some(rule) => (rule.meaning, !private.clone()),
                None => ("no user gets a page that needs another role", self.has_needed_roles()),
            };
            let is_one = Expr::any(own.iter().map(|session| self.variables.is_in(session)));
            self.add_invariant(name, meaning, is_one.implies(kept)).caveat = gaps::unasked(site, &own);
        }
        self.system.ends_properly = self.words[BROKEN].clone();
        let is_whole = !self.words[BROKEN].clone();
        self.add_invariant(LINK_RULE, "no link leads to a 404 or a 5xx", is_whole).caveat = gaps::unfollowed(site);
    }

    fn add_invariant(&mut self, name: &str, meaning: &str, condition: Expr) -> &mut Property {
        self.system.properties.push_mut(Property::new(name, meaning, self.site.origin, Goal::Invariant(condition)))
    }

    fn has_needed_roles(&mut self) -> Expr {
        let (site, roles) = (self.site, self.variables.roles.clone());
        let sets = site.nodes.iter().flat_map(|node| node.marks.demands()).filter(|set| set.len() > 1).unique();
        let kept = roles.keys().map(|&role| vec![role]).chain(sets).map(|set| {
            let demands = |marks: &Marks| marks.demands().contains(&set);
            let is_needed = self.nodes_where(&format!("needs {}", set.join(" or ")), &|node| demands(&node.marks));
            is_needed.implies(Expr::any(set.iter().map(|role| Expr::variable(roles[role]))))
        });
        Expr::all(kept.collect_vec())
    }

    fn table(&mut self, name: &str, members: Vec<usize>) -> Expr {
        let table = self.system.add_table(name, vec![self.variables.place_type], BOOL, 0);
        self.system[table].entries = members.into_iter().map(|place| (vec![place as i64], 1)).collect();
        Expr::call(self.system.define(name, Vec::new(), Expr::lookup(table, [Expr::variable(NODE)])), [])
    }

    fn nodes_where(&mut self, name: &str, test: &dyn Fn(&Node) -> bool) -> Expr {
        let passes = |place: &Place| place.node().is_some_and(|node| test(&self.site.nodes[node]));
        self.table(name, self.places.iter().positions(passes).collect())
    }

    fn node(&self, name: &str, term: &Term) -> Fallible<Expr> {
        let known = || self.words.keys().copied().chain(self.site.nodes.iter().map(|node| node.name.as_str()));
        (self.nodes.get(name).map(|places| Expr::any(places.iter().map(|&place| self.variables.is_at(place)))))
            .or_else(|| self.variables.atom(name).filter(|_| name == LOGGED_IN))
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
                        .variables
                        .roles
                        .get(name)
                        .ok_or_else(|| Diagnostic::unknown("role", name, self.variables.roles.keys()).at(role.span))?,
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
        let node = self.nodes.get(name.text.as_str()).ok_or_else(unknown)?[0];
        let edges = self.moves.iter().zip(self.system.action_ids());
        Ok(edges
            .filter(|edge| edge.0.to == Some(node))
            .map(|edge| Fairness { strength, actions: vec![edge.1], by_params: 0 })
            .collect())
    }
}
