//! The actions of a site's system: one for each edge, and those that lead through the address bar.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::gaps;
use super::guard::{Guard, LOGGED_IN, STRANGER, Session, Test};
use super::places::Place;
use super::site::{ADDRESSABLE, Edge, Kind, Node, Site};
use crate::ir::{Action, Bound, Expr, Failure, Stmt, System, TypeId, VarId};

/// The first variable. Those after it say which roles the visitor has, and the last whether they are logged in.
pub const NODE: VarId = VarId(0);

pub struct Variables<'a> {
    pub place_type: TypeId,
    pub roles: IndexMap<&'a str, VarId>,
    /// A design without sessions has no need of it.
    pub logged_in: Option<VarId>,
}

/// What an action stands for.
#[derive(Clone, Copy)]
pub struct Move {
    /// The edge that it takes, as its node and its index there.
    pub edge: Option<(usize, usize)>,
    /// The node at which it arrives.
    pub to: Option<usize>,
}

impl Variables<'_> {
    fn symbol(&self, place: usize) -> Expr {
        Expr::Symbol(self.place_type, place as i64)
    }

    pub fn is_at(&self, place: usize) -> Expr {
        Expr::variable(NODE).equals(self.symbol(place))
    }

    /// A role, `logged_in` or `stranger`.
    pub fn atom(&self, name: &str) -> Option<Expr> {
        match name {
            LOGGED_IN => self.logged_in.map(Expr::variable),
            STRANGER => Some(self.is_in(&Session::default())),
            role => self.roles.get(role).copied().map(Expr::variable),
        }
    }

    pub fn is_in(&self, session: &Session) -> Expr {
        let roles = self.roles.iter().map(|(&role, &has)| (has, session.roles.contains(role)));
        let values = roles.chain(self.logged_in.map(|variable| (variable, session.is_logged_in)));
        Expr::all(
            values.map(|(variable, holds)| if holds { Expr::variable(variable) } else { !Expr::variable(variable) }),
        )
    }

    fn guard(&self, node: &Node, edge: &Edge) -> Expr {
        let test = |test: &Test| {
            let atom = self.atom(&test.name).unwrap_or(Expr::FALSE);
            if test.is_negated { !atom } else { atom }
        };
        let holds =
            |edge: &Edge| Expr::any(edge.guard.alternatives().iter().map(|all| Expr::all(all.iter().map(test))));
        match edge.guard {
            Guard::Always => Expr::TRUE,
            Guard::If(_) => holds(edge),
            Guard::Else => !Expr::any(node.edges.iter().map(holds)),
        }
    }

    /// A login replaces the roles, and a logout drops them. One that is written on the action does not count for an
    /// outcome that fails.
    fn change_of_session(&self, site: &Site, node: &Node, edge: &Edge) -> Vec<Stmt> {
        let succeeds = (node.marks.has("login") || !node.marks.grants.is_empty()) && !site.fails(edge);
        let (logs_in, logs_out) =
            (succeeds || edge.marks.logs_in(), node.marks.has("logout") || edge.marks.has("logout"));
        if !logs_in && !logs_out && edge.marks.grants.is_empty() {
            return Vec::new();
        }
        let is_granted = |role: &str| edge.marks.grants.contains(role) || succeeds && node.marks.grants.contains(role);
        let values = self.roles.iter().map(|(role, &has)| (has, is_granted(role)));
        let set = |(variable, value)| Stmt::assign(site.nodes[edge.to].origin, variable, [], Expr::Bool(value));
        values.chain(self.logged_in.map(|variable| (variable, logs_in))).map(set).collect()
    }
}

/// For each node, its places, each with the condition under which one gets there.
fn entrances(site: &Site, places: &[Place], variables: &Variables) -> Vec<Vec<(usize, Expr)>> {
    let mut entrances = vec![Vec::new(); site.nodes.len()];
    for (at, &place) in places.iter().enumerate() {
        let Some(index) = place.node() else { continue };
        let node = &site.nodes[index];
        // On a running site, nothing is known of a request that this visitor did not make.
        let needs_exit = node.edges.iter().any(Edge::is_marked) || site.observed.is_some() && node.kind != Kind::Page;
        let condition = match needs_exit {
            true => Expr::any(site.exits(place).into_iter().map(|edge| variables.guard(node, &node.edges[edge]))),
            false => Expr::TRUE,
        };
        entrances[index].extend((condition != Expr::FALSE).then_some((at, condition)));
    }
    entrances
}

/// Gives a move for each action. `is_at_page` is the atom `page`.
pub fn add(system: &mut System, site: &Site, places: &[Place], variables: &Variables, is_at_page: &Expr) -> Vec<Move> {
    let (entrances, mut moves, mut uses) = (entrances(site, places, variables), Vec::new(), FxHashMap::default());
    let mut add = |name: String, origin, guard, effect, meaning| {
        // Two edges with different guards may join the same nodes, and a saved trace tells actions by their names.
        let count = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let name = if count == 1 { name } else { format!("{name} ({count})") };
        system.add_action(Action { owner: system[NODE].owner, ..Action::new(name, origin, Vec::new(), guard, effect) });
        moves.push(meaning);
    };
    let go = |origin, place| Stmt::assign(origin, NODE, [], variables.symbol(place));
    for (from, &place) in places.iter().enumerate() {
        let name = |to: usize| format!("{} to {}", site.name_of(place), site.name_of(places[to]));
        let Some(index) = place.node() else {
            let meaning = Move { edge: None, to: None };
            add(site.name_of(place), site.origin, is_at_page.clone(), vec![go(site.origin, from)], meaning);
            for (at, node) in site.nodes.iter().enumerate().filter(|node| node.1.marks.has(ADDRESSABLE)) {
                for (to, condition) in &entrances[at] {
                    let guard = variables.is_at(from).and(condition.clone());
                    add(name(*to), node.origin, guard, vec![go(node.origin, *to)], Move { edge: None, to: Some(at) });
                }
            }
            continue;
        };
        let node = &site.nodes[index];
        for exit in site.exits(place) {
            let (edge, origin) = (&node.edges[exit], site.nodes[node.edges[exit].to].origin);
            for (to, condition) in &entrances[edge.to] {
                let guard = Expr::all([variables.is_at(from), variables.guard(node, edge), condition.clone()]);
                let effect = [go(origin, *to)].into_iter().chain(variables.change_of_session(site, node, edge));
                add(name(*to), origin, guard, effect.collect(), Move { edge: Some((index, exit)), to: Some(edge.to) });
            }
        }
    }
    if let Some(((_, origin), reached)) = site.gaps.first().zip(gaps::unseen(site)) {
        let bound = system.add_bound(Bound {
            assumption: "only a part of the site was seen".into(),
            reached,
            remedy: "observe the site again, with a higher limit or with that page under `avoid`".into(),
        });
        let effect = vec![Stmt::check(*origin, Expr::FALSE, Failure::Bound(bound))];
        system.add_action(Action::new("beyond what was seen", *origin, Vec::new(), Expr::TRUE, effect));
        moves.push(Move { edge: None, to: None });
    }
    moves
}
