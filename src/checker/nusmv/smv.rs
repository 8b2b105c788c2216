//! A system as SMV: inputs choose an action and its arguments, and each variable has its next value by cases.

use askama::Template;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fairness::{Justice, justice};
use super::identifiers::{IDLE, Identifiers, SELECTOR, STOPPED};
use super::modules::{MAIN, Member, Modules, cell};
use super::spec::{Check, Sought, Spec};
use super::steps::{Step, writers};
use super::terms::{Printer, any_of, one_of, wrapped};
use super::transitions::{ModuleText, STOPS, Transitions};
use crate::checker::names::comment;
use crate::checker::{Form, Provenance};
use crate::ir::{ComponentId, Expr, Multiset, System, TypeId};
use crate::passes::capacity::MessageFlow;
use crate::passes::fold::SymbolicExecutor;
use crate::passes::narrow::Narrowing;
use crate::passes::order::cell_order;

/// NuSMV lists every value of a variable.
const MOST_VALUES: usize = 1 << 17;

#[derive(Template, Default)]
#[template(path = "nusmv/model.smv", escape = "none")]
pub struct SmvFile {
    /// Lines of the opening comment.
    pub header: Vec<String>,
    constants: String,
    /// Each with its declaration.
    inputs: Vec<(String, String)>,
    /// The constraints that give an input one value where the action does not read it.
    unused_inputs: Vec<String>,
    /// `main` first.
    modules: Vec<ModuleText>,
    /// For each way in which a step can stop, its condition and the value of `stop`.
    stops: Vec<(&'static str, &'static str)>,
    /// Whether no variable can change.
    is_constant: bool,
    /// When the idle step is possible.
    may_idle: String,
    fairness: Vec<Justice>,
    /// Whether fairness applies only to runs that start with `fair` set. CTL has to see the unfair runs too.
    fairness_is_optional: bool,
    pub specs: Vec<SpecText>,
}

pub struct SpecText {
    keyword: &'static str,
    name: String,
    comment: String,
    pub formula: String,
}

impl SmvFile {
    /// Takes a system without event atoms. Fails with the reason why NuSMV cannot take it.
    pub fn new(
        mut system: System,
        narrowing: &Narrowing,
        specs: &[Spec],
        provenance: Provenance,
        form: Form,
    ) -> Result<Self, String> {
        narrowing.apply(&mut system);
        narrow_inboxes(&mut system);
        let identifiers = Identifiers::new(&system, form);
        let modules = Modules::new(&mut system, &identifiers);
        let inputs = identifiers.inputs.iter().map(|input| system.add_local(&input.name, input.ty)).collect_vec();
        let is_collection = |&id: &_| system.is_inbox(id) || Multiset::counted_by(&system, id).is_some();
        let mut executor = SymbolicExecutor::new(&system).with_collections(system.variable_ids().filter(is_collection));
        let actions = system.action_ids().filter(|&action| !system[action].instances.is_empty());
        let steps = actions.map(|it| Step::new(it, &mut executor, (&identifiers, &modules), &inputs)).collect_vec();
        let checks = specs.iter().map(|spec| spec.check.map_conditions(&mut |it| executor.expr(it))).collect_vec();
        let writers = writers(executor.system(), &modules, &steps);
        refuse_wide(&system, writers.iter().flat_map(|it| it.keys()))?;

        let mut printer = Printer::new(executor.system(), system.definitions.len(), identifiers, modules);
        for (at, members) in writers.iter().enumerate() {
            let variables = members.keys().map(|it| (it.clone(), printer.member_name(at, it))).collect();
            printer.modules.0[at].variables = variables;
            let me = printer.modules.0[at]
                .me
                .iter()
                .filter_map(|it| if let Expr::Local(me) = it { Some(*me) } else { None });
            let me = me.collect_vec();
            let names = printer.identifiers.names.in_scope("key", me.iter().map(|_| "me"));
            printer.locals.extend(me.into_iter().zip(names.into_iter().map(|name| (name, false))));
        }
        printer.locals.extend(inputs.iter().map(|&input| (input, (system[input].name.clone(), true))));
        let modules = writers.iter().map(|_| ModuleText::default()).collect();
        let mut transitions =
            Transitions { printer: &mut printer, provenance, steps: &steps, narrowing, modules, chosen: Vec::new() };
        steps.iter().for_each(|step| transitions.action(step));
        for (module, members) in writers.iter().enumerate() {
            members.iter().for_each(|(member, steps)| transitions.update(module, member, steps));
        }
        transitions.summarise();
        let model = Self {
            modules: transitions.modules,
            is_constant: writers.iter().all(|it| it.is_empty()),
            ..Self::default()
        };
        (printer.scope, printer.action) = (MAIN, None);
        let mut writer = Writer { printer, provenance, steps: &steps, model, declared: FxHashSet::default() };
        writer.main(&checks);
        specs.iter().zip(&checks).for_each(|(spec, check)| writer.spec(spec, check));
        writer.declarations(&cell_order(&system).into_iter().zip(0..).collect());
        Ok(writer.model)
    }
}

/// A range that is known spares the checks of a bound that cannot be reached.
fn narrow_inboxes(system: &mut System) {
    let flow = MessageFlow::new(system);
    let most = |id: ComponentId| {
        let (inbox, sets) =
            (system[id].inbox?, system[id].messages.iter().filter_map(|&it| Multiset::counted_by(system, it)));
        let room = sets.flat_map(|set| set.keys(system).map(|key| (key[0], system[system[set.counts].ty].high)));
        let most = room.into_grouping_map().sum().into_values().max().unwrap_or(0).min(system[system[inbox].ty].high);
        Some((inbox, flow.most_waiting(id, most).unwrap_or(most)))
    };
    for (inbox, most) in system.component_ids().filter_map(most).collect_vec() {
        system[inbox].ty = system.integers(0, most);
    }
}

fn refuse_wide<'m>(system: &System, members: impl Iterator<Item = &'m Member>) -> Result<(), String> {
    match members.map(|member| &system[member.0]).find(|variable| system[variable.ty].size() > MOST_VALUES) {
        Some(wide) => Err(format!(
            "`{}` takes more than {MOST_VALUES} values, which is too many for NuSMV; use another engine",
            wide.name
        )),
        None => Ok(()),
    }
}

struct Writer<'a> {
    printer: Printer<'a>,
    provenance: Provenance<'a>,
    steps: &'a [Step],
    model: SmvFile,
    /// The constants that some type lists.
    declared: FxHashSet<String>,
}

impl Writer<'_> {
    fn main(&mut self, checks: &[Check]) {
        let (model, actions) = (&mut self.model, &self.printer.identifiers.actions);
        let main = &mut model.modules[MAIN];
        main.definitions.push(("ended".into(), format!("!({})", any_of(&main.can_move))));
        for (conditions, name, value) in itertools::izip!(&main.stops, STOPS, STOPPED) {
            main.definitions.extend((!conditions.is_empty()).then(|| (name.to_owned(), any_of(conditions))));
            model.stops.extend((!conditions.is_empty()).then_some((name, value)));
        }
        let names = self.steps.iter().map(|step| actions[step.action.index()].0.as_str()).collect_vec();
        let may_idle = [(!model.stops.is_empty(), "stopped"), (names.contains(&IDLE), "ended")];
        model.may_idle = any_of(&may_idle.iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect_vec());
        // NuSMV takes an input with one value for a constant, and leaves it out of its traces.
        let values = names.iter().copied().chain([IDLE]).unique().collect_vec();
        let spare = (values.len() < 2).then_some("no_stop");
        model.unused_inputs.extend(spare.map(|spare| format!("{SELECTOR} != {spare}")));
        model.inputs.push((SELECTOR.into(), format!("{{{}}}", wrapped(values.into_iter().chain(spare), ", "))));
        if checks.iter().any(|check| matches!(check, Check::Ltl(_))) {
            model.fairness = justice(&mut self.printer, self.steps);
            model.fairness_is_optional =
                !model.fairness.is_empty() && checks.iter().any(|it| matches!(it, Check::Ctl(_)));
        }
        for at in 0..self.printer.identifiers.inputs.len() {
            let (identifiers, input) = (&self.printer.identifiers, &self.printer.identifiers.inputs[at]);
            let users =
                one_of(SELECTOR, &input.users.iter().map(|it| &identifiers.actions[it.index()].0).collect_vec());
            let (name, ty, values) = (input.name.clone(), input.ty, input.values.iter().copied().collect_vec());
            let first = self.printer.constant(values[0], self.printer.sort_of(ty));
            self.model.unused_inputs.push(format!("{users} | {name} = {first}"));
            let declaration = self.declaration(ty, &values);
            self.model.inputs.push((name, declaration));
        }
    }

    fn declaration(&mut self, ty: TypeId, values: &[i64]) -> String {
        let declaration = self.printer.declaration(ty, values);
        self.declared.extend(declaration.split([' ', ',', '{', '}', '\n']).map(String::from));
        declaration
    }

    /// `rank` has the place of each cell in the order of the BDDs.
    fn declarations(&mut self, rank: &FxHashMap<usize, usize>) {
        let system = self.printer.system;
        for at in 0..self.model.modules.len() {
            let module = &self.printer.modules.0[at];
            let (instances, mut variables) = (module.instances.clone(), module.variables.clone());
            if instances.len() == 1 {
                let rank = |(variable, rest): &Member| {
                    rank.get(&cell(system, *variable, &[&instances[0].1[..], rest].concat())?)
                };
                variables.sort_by_cached_key(|member, _| rank(member).copied());
            }
            for ((variable, rest), name) in variables {
                let (ty, sort) = (system[variable].ty, self.printer.sort_of(system[variable].ty));
                let declaration = self.declaration(ty, &system[ty].values().collect_vec());
                let values = instances.iter().map(|it| self.printer.initial(variable, &it.1, &rest)).collect_vec();
                let (mut printed, modules) =
                    (values.iter().map(|&it| self.printer.constant(it, sort)), &mut self.model.modules);
                if values.iter().all_equal() {
                    modules[at].initial.extend(printed.next().map(|value| (name.clone(), value)));
                } else {
                    modules[MAIN].initial.extend(instances.iter().map(|it| format!("{}.{name}", it.0)).zip(printed));
                }
                modules[at].variables.push((name, declaration));
            }
            self.instantiate(at);
        }
        let undeclared = self.printer.symbols.iter().filter(|symbol| !self.declared.contains(*symbol));
        self.model.constants = wrapped(undeclared, ", ");
    }

    fn instantiate(&mut self, at: usize) {
        let (system, module) = (self.printer.system, std::mem::take(&mut self.printer.modules.0[at]));
        let text = &mut self.model.modules[at];
        text.definitions.splice(..0, module.definitions.into_values());
        let Some(component) = module.component.map(|it| &system[it]) else { return text.head = module.name };
        let me = module
            .me
            .iter()
            .filter_map(|it| if let Expr::Local(me) = it { Some(&self.printer.locals[me].0) } else { None });
        let keys = me.clone().count();
        let parameters = me.chain(module.parameters.values()).map(|name| format!(", {name}")).join("");
        (text.head, text.path_to_main) = (format!("{}(model{parameters})", module.name), "model.");
        text.comment = format!("{}, {}", comment(&component.name), self.provenance.place(component.origin));
        for (name, key) in module.instances {
            let constants =
                module.parameters.keys().map(|it| (system[it.0].ty, self.printer.initial(it.0, &key, &it.1)));
            let values =
                component.keys.iter().copied().zip(key.iter().copied()).take(keys).chain(constants).collect_vec();
            let mut values =
                values.into_iter().map(|it| format!(", {}", self.printer.constant(it.1, self.printer.sort_of(it.0))));
            self.model.modules[MAIN].variables.push((name, format!("{}(self{})", module.name, values.join(""))));
        }
    }

    fn spec(&mut self, spec: &Spec, check: &Check) {
        let (optional, can_stop) = (self.model.fairness_is_optional, !self.model.stops.is_empty());
        let never_stopped =
            &mut |it: &Expr| it.replace(&mut |part| (!can_stop && *part == Expr::Beyond).then_some(Expr::FALSE));
        let (keyword, formula) = match &check.map_conditions(never_stopped) {
            Check::Never(sought) => {
                let parts = sought.iter().filter_map(|sought| self.absent(sought)).join(" & ");
                ("INVARSPEC", if parts.is_empty() { "TRUE".into() } else { parts })
            }
            Check::Mentions(name) => {
                self.model.modules[MAIN].definitions.push((name.clone(), "TRUE".into()));
                ("INVARSPEC", name.clone())
            }
            Check::Ltl(formula) if optional => ("LTLSPEC", format!("fair -> {}", self.printer.subformula(formula))),
            Check::Ctl(formula) if optional => ("CTLSPEC", format!("!fair -> {}", self.printer.subformula(formula))),
            Check::Ltl(formula) => ("LTLSPEC", self.printer.formula(formula)),
            Check::Ctl(formula) => ("CTLSPEC", self.printer.formula(formula)),
        };
        self.model.specs.push(SpecText { keyword, name: spec.name.clone(), comment: comment(&spec.comment), formula });
    }

    /// The variables of a stopped run have any values, so nothing is sought there.
    fn absent(&mut self, sought: &Sought) -> Option<String> {
        let (system, stops) = (self.printer.system, &self.model.stops);
        let stop = |name: &str| stops.iter().find(|stop| stop.0 == name).map(|stop| format!("stop != {}", stop.1));
        let condition = match sought {
            Sought::Fault => return stop(STOPS[0]),
            Sought::Bound => return stop(STOPS[1]),
            Sought::Outgrown => return stop(STOPS[2]),
            Sought::State(Expr::Beyond) => return Some("!stopped".into()),
            Sought::State(condition) => condition.clone(),
            Sought::Flag(flag) => Expr::any(self.steps.iter().flat_map(|step| {
                let (action, raised) = (&system[step.action], step.folded.flags.iter().filter(|it| it.0 == *flag));
                let arguments =
                    action.instances.iter().map(|it| system.constants(&system.param_types(&action.params), it));
                raised
                    .cartesian_product(arguments)
                    .map(|(raised, it)| self.printer.grounder.expr(&step.given(&raised.1, &it)))
            })),
        };
        let kept = Expr::any((!stops.is_empty()).then_some(Expr::Beyond)).or(!condition);
        (kept != Expr::TRUE).then(|| self.printer.clause(&kept))
    }
}
