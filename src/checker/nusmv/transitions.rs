//! The text of each module: its variables, when its actions are enabled or stop, and the next value of each variable.

use indexmap::IndexMap;
use itertools::Itertools;

use super::identifiers::{IDLE, SELECTOR};
use super::modules::{MAIN, Member};
use super::steps::{Step, key_of};
use super::terms::{Printer, any_of, one_of};
use crate::checker::Provenance;
use crate::checker::names::comment;
use crate::ir::{Expr, Range, Role};
use crate::passes::narrow::Narrowing;

/// The definitions that say whether the chosen step faults, reaches a bound, or outgrows a narrow variable.
pub const STOPS: [&str; 3] = ["faults", "reaches_bound", "outgrows"];

#[derive(Default)]
pub struct ModuleText {
    pub head: String,
    pub comment: String,
    pub path_to_main: &'static str,
    /// Each with its declaration.
    pub variables: Vec<(String, String)>,
    pub initial: Vec<(String, String)>,
    pub definitions: Vec<(String, String)>,
    pub actions: Vec<ActionText>,
    pub updates: Vec<Update>,
    /// For each of [`STOPS`], the conditions.
    pub stops: [Vec<String>; 3],
    /// The conditions under which its ordinary actions are enabled.
    pub can_move: Vec<String>,
}

pub struct ActionText {
    pub comment: String,
    pub definitions: Vec<(String, String)>,
    pub constraint: String,
}

pub struct Update {
    pub variable: String,
    /// The name of the next value, if a check needs that too.
    pub next: Option<String>,
    pub cases: Vec<(String, String)>,
    pub otherwise: String,
}

pub struct Transitions<'w, 'a> {
    pub printer: &'w mut Printer<'a>,
    pub provenance: Provenance<'w>,
    pub steps: &'w [Step],
    pub narrowing: &'w Narrowing<'w>,
    pub modules: Vec<ModuleText>,
    /// For each step, the condition in its module that it is chosen.
    pub chosen: Vec<String>,
}

impl Transitions<'_, '_> {
    fn selected(&self, steps: &[&Step]) -> String {
        let names = steps.iter().map(|step| &self.printer.identifiers.actions[step.action.index()].0);
        one_of(&self.printer.global(SELECTOR), &names.collect_vec())
    }

    /// Takes the steps in their order.
    pub fn action(&mut self, step: &Step) {
        (self.printer.scope, self.printer.action) = (step.module, Some(step.action));
        let (mut chosen, mut definitions) = (self.selected(&[step]), Vec::new());
        let (printer, text) = (&mut *self.printer, &mut self.modules[step.module]);
        let (system, action, acting) = (printer.system, &printer.system[step.action], step.acting(&printer.modules));
        let me = printer.modules.0[step.module].me[..usize::from(acting.is_some())].to_vec();
        let mut define = |printer: &mut Printer, prefix: &str, body: String| {
            let name = printer.identifiers.names.issue(&format!("{prefix} {}", action.name));
            definitions.push((name.clone(), body));
            name
        };
        if let Some(input) = acting {
            let is_me = printer.clause(&Expr::Local(input).equals(me[0].clone()));
            chosen = define(printer, "do", format!("{chosen} & {is_me}"));
        }
        let own = |printer: &Printer, term: &Expr| printer.grounder.expr(&step.given(term, &me));
        let (types, enabled) = (&system.param_types(&action.params)[me.len()..], &step.folded.enabled);
        let instances = action.instances.iter().map(|args| &args[me.len()..]).unique();
        let guards = instances.map(|args| step.given(enabled, &[me.clone(), system.constants(types, args)].concat()));
        let guards = printer.condition(&Expr::any(guards.map(|guard| printer.grounder.expr(&guard)).unique()));
        let can = define(printer, "can", guards);
        let has_arguments = step.inputs[me.len()..].iter().any(Option::is_some);
        let guard = if has_arguments { printer.condition(&own(printer, enabled)) } else { can.clone() };
        for (at_bound, stops) in [false, true].into_iter().zip(&mut text.stops) {
            let stop = Some(own(printer, &step.stops(at_bound))).filter(|stop| *stop != Expr::FALSE);
            stops.extend(stop.map(|stop| format!("{chosen} & {}", printer.clause(&stop))));
        }
        let instances = printer.modules.0[step.module].instances.iter();
        let by_instance = instances.map(|it| if step.module == MAIN { can.clone() } else { format!("{}.{can}", it.0) });
        printer.enabled.insert(step.action, by_instance.collect());
        text.can_move.extend((action.role == Role::Ordinary).then_some(can));
        // The template has the idle step, which a stopped run takes too.
        if printer.identifiers.actions[step.action.index()].0 != IDLE {
            let comment = format!("{}, {}", comment(&action.name), self.provenance.place(action.origin));
            text.actions.push(ActionText { comment, definitions, constraint: format!("{chosen} -> {guard}") });
        }
        self.chosen.push(chosen);
    }

    /// `writers` are the steps that may change it.
    pub fn update(&mut self, module: usize, member: &Member, writers: &[usize]) {
        let (system, me) = (self.printer.system, self.printer.modules.0[module].me.clone());
        let (key, sort) = (key_of(system, &me, member), self.printer.sort_of(system[member.0].ty));
        let (mut always, mut cases) = (IndexMap::<String, Vec<&Step>>::new(), Vec::new());
        for &at in writers {
            let step = &self.steps[at];
            (self.printer.scope, self.printer.action) = (module, Some(step.action));
            let (condition, value) = step.update(system, member.0, &key);
            let acting = step.acting(&self.printer.modules).filter(|_| step.module == module);
            let is_me = acting
                .map(|input| Expr::Local(input).equals(me[0].clone()))
                .filter(|it| condition.conjuncts().contains(it));
            let own = |term: &Expr| self.printer.grounder.expr(&step.given(term, &me[..usize::from(is_me.is_some())]));
            let rest = condition.conjuncts().iter().filter(|&part| Some(part) != is_me.as_ref());
            let (condition, value) = (own(&Expr::all(rest.cloned())), own(&value));
            if condition == Expr::FALSE {
                continue;
            }
            let value = self.printer.term(&value, sort);
            if condition == Expr::TRUE && is_me.is_none() {
                always.entry(value).or_default().push(step);
                continue;
            }
            let chosen = if is_me.is_some() { self.chosen[at].clone() } else { self.selected(&[step]) };
            let tests = condition.conjuncts().iter().map(|test| self.printer.clause(test));
            cases.push(([chosen].into_iter().chain(tests).join(" & "), value));
        }
        // A record of the last event is cleared by nearly every step, and those need not be listed.
        let common =
            always.iter().position(|it| writers.len() == self.steps.len() && 2 * it.1.len() > self.steps.len().max(4));
        let is_total = always.values().map(Vec::len).sum::<usize>() == self.steps.len();
        let common = common.filter(|_| is_total).and_then(|at| always.shift_remove_index(at));
        let listed = always.into_iter().map(|(value, steps)| (self.selected(&steps), value));
        let (cases, variable) =
            (listed.chain(cases).collect(), self.printer.modules.0[module].variables[member].clone());
        let next = self.narrowing.range_of(member.0).map(|room| self.outgrowing(module, member, &variable, room));
        let otherwise = common.map_or_else(|| variable.clone(), |common| common.0);
        self.modules[module].updates.push(Update { variable, next, cases, otherwise });
    }

    /// Gives the name of the next value of a narrow variable, which must have room.
    fn outgrowing(&mut self, module: usize, member: &Member, name: &str, room: Range) -> String {
        let next = self.printer.identifiers.names.in_scope("next", [format!("next {name}")]).remove(0);
        let (declared, outgrows) = (self.narrowing.declared(member.0), &mut self.modules[module].stops[2]);
        outgrows.extend((room.low > declared.low).then(|| format!("{next} < {}", room.low)));
        outgrows.extend((room.high < declared.high).then(|| format!("{next} > {}", room.high)));
        next
    }

    /// Sums up the conditions of each module in a definition, and those of all instances in `main`.
    pub fn summarise(&mut self) {
        let (main, others) = self.modules.split_at_mut(1);
        for (text, module) in others.iter_mut().zip(&self.printer.modules.0[1..]) {
            let own = text.stops.iter().chain([&text.can_move]).zip(STOPS.iter().chain(&["can_move"]));
            let main = &mut main[0];
            for ((conditions, name), all) in own.zip(main.stops.iter_mut().chain([&mut main.can_move])) {
                if !conditions.is_empty() {
                    text.definitions.push(((*name).to_owned(), any_of(conditions)));
                    all.extend(module.instances.iter().map(|instance| format!("{}.{name}", instance.0)));
                }
            }
        }
    }
}
