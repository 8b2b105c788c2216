//! The steps of a system as the options of proctypes: one proctype for each component, and one for all other steps.

use indexmap::IndexMap;
use itertools::Itertools;

use super::expression::{Macro, Printer};
use super::layout::storage_of;
use crate::checker::text::applied;
use crate::ir::{ComponentId, FlagId, Move, Role};

/// A rule with arguments.
pub struct Instance {
    pub call: Move,
    /// The condition that it is enabled.
    pub enabled: String,
    /// The same and the effect, as a process of its component says them, which knows its instance as `self`.
    pub option: [String; 2],
    pub flags: Vec<(FlagId, String)>,
    /// What it tells the fairness monitor.
    pub meets: Vec<String>,
}

pub struct Proctype {
    pub name: String,
    pub parameter: String,
    /// The argument of each process.
    pub arguments: Vec<String>,
    pub options: Vec<String>,
    /// Whether its one step is independent of all others.
    pub is_independent: bool,
}

impl Proctype {
    pub fn single(name: String, options: Vec<String>) -> Self {
        Self { name, parameter: String::new(), arguments: vec![String::new()], options, is_independent: false }
    }
}

pub fn any_of<'t>(conditions: impl Iterator<Item = &'t String>) -> String {
    match &conditions.collect_vec()[..] {
        [] => "false".into(),
        [only] => (*only).clone(),
        several => format!("({})", several.iter().join(" || ")),
    }
}

/// The proctype that takes a step, unless that is the common one.
pub fn owner(printer: &Printer, step: &Move) -> Option<ComponentId> {
    printer.system[step.action].owner.filter(|owner| printer.layout.proctypes.contains_key(owner))
}

/// Whether its processes are told apart by `self`.
pub fn has_several(printer: &Printer, owner: Option<ComponentId>) -> bool {
    owner.is_some_and(|owner| printer.system.product_size(&printer.system[owner].keys) > 1)
}

/// An option for each step, which the instances of a component share.
pub fn options(printer: &mut Printer, instances: &[&Instance]) -> Vec<String> {
    let mut by_option = IndexMap::<&[String; 2], Vec<&Instance>>::new();
    instances.iter().for_each(|it| by_option.entry(&it.option).or_default().push(it));
    let option = |([guard, effect], sharing): (&[String; 2], Vec<&Instance>)| {
        let mut statements = vec![effect.clone()];
        if let Ok(meets) = sharing.iter().map(|it| &it.meets).all_equal_value() {
            statements.extend(meets.iter().cloned());
        } else {
            let ty = printer.system[printer.system[sharing[0].call.action].params[0]].ty;
            let mut cases = sharing
                .iter()
                .filter(|it| !it.meets.is_empty())
                .map(|it| format!(":: self == {} -> {}", printer.constant(ty, it.call.args[0]), it.meets.join("; ")));
            statements.push(format!("\n            if {} :: else fi", cases.join("\n               ")));
        }
        format!("{guard} -> {}", statements.join("; ").replace(" \n", "\n"))
    };
    by_option.into_iter().map(option).collect()
}

fn arguments(printer: &mut Printer, component: ComponentId) -> Vec<Vec<String>> {
    let (system, keys) = (printer.system, &printer.system[component].keys);
    match has_several(printer, Some(component)) {
        true => system[keys[0]].values().map(|value| vec![printer.constant(keys[0], value)]).collect(),
        false => vec![Vec::new()],
    }
}

pub fn of_components(printer: &mut Printer, instances: &[Instance]) -> Vec<Proctype> {
    let by_owner = instances.iter().into_group_map_by(|instance| owner(printer, &instance.call));
    let names = printer.layout.proctypes.clone();
    let proctype = |(component, name): (ComponentId, String)| {
        let options = options(printer, by_owner.get(&Some(component))?);
        let arguments = arguments(printer, component).iter().map(|it| it.concat()).collect_vec();
        let key = printer.system[component].keys.first().filter(|_| arguments.len() > 1);
        let parameter = key.map_or_else(String::new, |&key| format!("{} self", storage_of(printer.system, key).0));
        Some(Proctype { parameter, arguments, ..Proctype::single(name, options) })
    };
    names.into_iter().filter_map(proctype).collect()
}

/// The macros that say whether an action is enabled and whether a run has ended, as far as they were used.
pub fn status(printer: &mut Printer, instances: &[Instance]) -> Vec<Macro> {
    let (system, mut macros) = (printer.system, Vec::new());
    let by_action = instances.iter().into_group_map_by(|instance| instance.call.action);
    for (action, name) in &printer.enabled {
        macros
            .push(Macro::new(name.clone(), &any_of(by_action.get(action).into_iter().flatten().map(|it| &it.enabled))));
    }
    if !printer.reads_ended {
        return macros;
    }
    let ordinary = instances.iter().filter(|it| system[it.call.action].role == Role::Ordinary);
    let by_owner = ordinary.into_group_map_by(|instance| owner(printer, &instance.call));
    let mut can_move = Vec::new();
    for (owner, own) in by_owner.into_iter().sorted_by_key(|it| it.0) {
        let guards = own.iter().map(|it| &it.option[0]).unique();
        let Some(component) = owner else {
            can_move.extend(guards.cloned());
            continue;
        };
        let name = printer.names.issue(&format!("{} can move", system[component].name));
        let parameter = Vec::from_iter(has_several(printer, owner).then(|| "self".to_owned()));
        macros.push(Macro::new(applied(&name, &parameter), &any_of(guards)));
        can_move.extend(arguments(printer, component).iter().map(|argument| applied(&name, argument)));
    }
    macros.push(Macro::new("run_ended".into(), &format!("(!{})", any_of(can_move.iter()))));
    macros
}
