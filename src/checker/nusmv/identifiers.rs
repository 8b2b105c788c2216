//! The names in an SMV file that a trace is read by: those of the actions, and of the inputs that hold their arguments.
//!
//! They are issued before all others, so they do not depend on the properties.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::checker::Form;
use crate::checker::names::{Names, identifier, is_among};
use crate::ir::{ActionId, BOOL, ComponentId, Interpreter, Move, Role, System, TypeId};

/// The input that says which action is taken.
pub const SELECTOR: &str = "action";
/// The step of a run that has ended or stopped.
pub const IDLE: &str = "idle";
/// The values of `stop` after a step that faults, reaches a bound or outgrows a narrow variable.
pub const STOPPED: [&str; 3] = ["at_fault", "at_bound", "at_width"];

/// The names that the template uses.
const OWN: &str = "action idle model stop no_stop at_fault at_bound at_width stopped ended fair faults reaches_bound \
    outgrows can_move constant";

/// Reserved in some version of NuSMV or nuXmv.
const RESERVED: &str = "Clock Integer Real Word abs acos array asin atan bool boolean case clock continuous cos count \
    esac exp extend floor in init integer itype ln main max min mod next noncontinuous of pi pow process real resize \
    running self signed sin sizeof sqrt swconst tan time time_since time_until toint typeof union unsigned uwconst \
    word word1 xnor xor";

/// Its temporal operators and sections are words of capitals, and each version adds some.
pub fn is_reserved(word: &str) -> bool {
    is_among(OWN, word) || is_among(RESERVED, word) || word.bytes().all(|letter| letter.is_ascii_uppercase())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    /// Every instance of the action has this one.
    Fixed(i64),
    Input(usize),
}

pub struct Input {
    pub name: String,
    pub ty: TypeId,
    pub values: BTreeSet<i64>,
    pub users: Vec<ActionId>,
}

pub struct Identifiers {
    pub names: Names,
    /// For each component that is a module, its instances with their keys.
    pub instances: IndexMap<ComponentId, Vec<(String, Vec<i64>)>>,
    /// For each action, its value of the selector and its arguments.
    pub actions: Vec<(String, Vec<Argument>)>,
    pub inputs: Vec<Input>,
    symbols: FxHashMap<(String, i64), String>,
}

impl Identifiers {
    pub fn new(system: &System, form: Form) -> Self {
        let mut names = Names::avoiding(is_reserved);
        let owners = system.variables.iter().map(|it| it.owner).chain(system.actions.iter().map(|it| it.owner));
        let instances = owners.flatten().filter(|_| form == Form::Structured).sorted().dedup().map(|id| {
            let keys = system.product(&system[id].keys);
            (id, keys.map(|key| (names.issue(&system.instance_name(id, &key)), key)).collect())
        });
        let (instances, actions, inputs, symbols) = (instances.collect(), Vec::new(), Vec::new(), FxHashMap::default());
        let (mut own, mut known) = (Self { names, instances, actions, inputs, symbols }, FxHashMap::default());
        let idle = system.action_ids().find(|&action| system[action].role == Role::Idle);
        let name = |id| if Some(id) == idle { IDLE.to_owned() } else { own.names.issue(&system[id].name) };
        for (id, name) in system.action_ids().map(name).collect_vec().into_iter().enumerate() {
            let arguments = own.arguments(system, ActionId(id as u32), &mut known);
            own.actions.push((name, arguments));
        }
        own
    }

    /// Actions share an input where their parameters have the same name and type.
    fn arguments(
        &mut self,
        system: &System,
        id: ActionId,
        known: &mut FxHashMap<(String, TypeId), Vec<usize>>,
    ) -> Vec<Argument> {
        let (action, mut arguments) = (&system[id], Vec::new());
        for (at, &param) in action.params.iter().enumerate() {
            let (values, ty) =
                (action.instances.iter().map(|args| args[at]).collect::<BTreeSet<_>>(), system[param].ty);
            if values.len() < 2 {
                arguments.push(Argument::Fixed(values.first().copied().unwrap_or(system[ty].low)));
                continue;
            }
            let acting = action.owner.filter(|_| system.acting_parameter(id) == Some(param));
            let name = acting.map_or_else(|| system[param].name.clone(), |it| format!("which {}", system[it].name));
            let alike = known.entry((identifier(&name), ty)).or_default();
            let input =
                alike.iter().copied().find(|&it| !arguments.contains(&Argument::Input(it))).unwrap_or_else(|| {
                    self.inputs.push(Input {
                        name: self.names.issue(&name),
                        ty,
                        values: BTreeSet::new(),
                        users: Vec::new(),
                    });
                    alike.push(self.inputs.len() - 1);
                    self.inputs.len() - 1
                });
            values
                .iter()
                .filter_map(|&it| Some((system[ty].symbol(it)?, it)))
                .for_each(|it| drop(self.symbol(it.0, it.1)));
            self.inputs[input].values.extend(values);
            self.inputs[input].users.push(id);
            arguments.push(Argument::Input(input));
        }
        arguments
    }

    /// Enumerations share a constant that has the same name and value in both, so that they can be compared.
    pub fn symbol(&mut self, name: &str, value: i64) -> String {
        let issue =
            || self.names.issue(&if self.names.is_issued(name) { format!("{name} value") } else { name.to_owned() });
        self.symbols.entry((name.to_owned(), value)).or_insert_with(issue).clone()
    }

    /// The move that the inputs of a trace choose. `system` may lack the idle step.
    pub fn decode(&self, system: &System, inputs: &FxHashMap<String, String>) -> Option<Move> {
        let selected = inputs.get(SELECTOR)?;
        let Some(action) = self.actions.iter().position(|action| action.0 == *selected) else {
            return (selected == IDLE)
                .then(|| Move { action: ActionId(system.actions.len() as u32), args: Vec::new() });
        };
        let value = |argument: &Argument| match *argument {
            Argument::Fixed(value) => Some(value),
            Argument::Input(at) => {
                let (Input { ty, values, .. }, printed) = (&self.inputs[at], inputs.get(&self.inputs[at].name)?);
                let symbol = |value| self.symbols.get(&(system[*ty].symbol(value)?.to_owned(), value));
                let named = || values.iter().copied().find(|&value| symbol(value) == Some(printed));
                if *ty == BOOL { Some((printed == "TRUE").into()) } else { printed.parse().ok().or_else(named) }
            }
        };
        let args = self.actions[action].1.iter().map(value).collect::<Option<_>>()?;
        Some(Move { action: ActionId(action as u32), args })
    }
}

/// Files of release 0.1 have one input of this name, with a value for each move.
pub const OLD_SELECTOR: &str = "step";
/// Its value for a step that faults or passes a bound.
pub const OLD_HALT: &str = "do_halt";

pub fn old_moves(system: &System) -> FxHashMap<String, Move> {
    let (mut names, idle) =
        (Names::default(), Move { action: ActionId(system.actions.len() as u32), args: Vec::new() });
    let [idling, _] = ["do_idle", OLD_HALT].map(|word| names.issue(word));
    let name = |step: Move| (names.numbered(format!("do_{}", identifier(&system.show_move(&step)))), step);
    Interpreter(system).moves().map(name).chain([(idling, idle)]).collect()
}
