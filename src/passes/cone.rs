//! The cone of influence: a system without the variables on which no step and no goal depends.
//!
//! Every step keeps its arguments, its guard and its faults, so a trail of the smaller system is one of the whole.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::ir::{DefinitionId, Expr, Goal, Stmt, StmtKind, System, VarId};

/// Each run of a checker has a fixed cost.
const MOST_GROUPS: usize = 3;

#[derive(Clone)]
struct Cone<'a> {
    system: &'a System,
    variables: FxHashSet<VarId>,
    definitions: FxHashSet<DefinitionId>,
}

impl<'a> Cone<'a> {
    /// What the steps themselves and these goals depend on.
    fn of(system: &'a System, goals: &[Goal]) -> Self {
        let mut cone = Self { system, variables: FxHashSet::default(), definitions: FxHashSet::default() };
        let guards = system.actions.iter().map(|action| &action.guard);
        goals.iter().flat_map(Goal::conditions).chain(guards).for_each(|condition| cone.add(condition));
        let mut known = None;
        while known.replace(cone.variables.len()) != Some(cone.variables.len()) {
            for action in &system.actions {
                let effect = cone.kept(&action.effect);
                Stmt::visit_all(&effect, &mut |it| it.expressions().into_iter().for_each(|expr| cone.add(expr)));
            }
        }
        cone
    }

    fn add(&mut self, expr: &Expr) {
        let system = self.system;
        expr.visit(&mut |part| match *part {
            Expr::Read(variable, _) => {
                self.variables.insert(variable);
                let counted = system[variable].owner.filter(|_| system.is_inbox(variable));
                self.variables.extend(counted.iter().flat_map(|&owner| &system[owner].messages));
            }
            Expr::Call(definition, _) if self.definitions.insert(definition) => self.add(&system[definition].body),
            _ => {}
        });
    }

    fn kept(&self, block: &[Stmt]) -> Vec<Stmt> {
        Stmt::rewrite_all(block, &mut |statement| match statement.kind {
            StmtKind::Assign(variable, ..) if !self.variables.contains(&variable) => Vec::new(),
            StmtKind::Note(..) => Vec::new(),
            _ => vec![statement.clone()],
        })
    }
}

/// Takes a system without event atoms. What is left out keeps its initial value.
pub fn keep_cone(system: &mut System, goals: &[Goal]) {
    let cone = Cone::of(system, goals);
    let effects: Vec<Vec<Stmt>> = system.actions.iter().map(|action| cone.kept(&action.effect)).collect();
    system.actions.iter_mut().zip(effects).for_each(|(action, effect)| action.effect = effect);
}

/// The `chosen` goals in groups, so that a goal shares its group only with those that need all that it needs.
pub fn groups(system: &System, goals: &[Goal], chosen: &[usize]) -> Vec<Vec<usize>> {
    let common = Cone::of(system, &[]);
    let needs = |at: usize| {
        let (mut cone, mut events) = (common.clone(), FxHashSet::default());
        for condition in goals[at].conditions() {
            cone.add(condition);
            condition.visit(&mut |part| events.extend(matches!(part, Expr::Event(_)).then(|| part.clone())));
        }
        cone.variables.difference(&common.variables).map(|&it| Expr::variable(it)).chain(events).collect()
    };
    let mut groups: Vec<(FxHashSet<Expr>, Vec<usize>)> = Vec::new();
    let needed = chosen.iter().map(|&at| (needs(at), at));
    for (needs, at) in needed.sorted_by_key(|it: &(FxHashSet<Expr>, usize)| Reverse(it.0.len())) {
        let is_full = groups.len() == MOST_GROUPS;
        match groups.iter().rposition(|group| needs.is_subset(&group.0)).or(is_full.then_some(0)) {
            Some(group) => groups[group].1.push(at),
            None => groups.push((needs, vec![at])),
        }
    }
    groups.into_iter().rev().map(|group| group.1).collect()
}
