//! A system as PROMELA, in which each step of the system is one step for SPIN.

use askama::Template;
use indexmap::IndexMap;
use itertools::Itertools;

use super::claim::{self, ClaimAutomaton};
use super::declarations::{Declarations, declarations};
use super::effect::{EffectWriter, Temporaries};
use super::expression::{Macro, Printer};
use super::layout::{Layout, MOST, capacities, storage};
use super::monitor::Monitor;
use super::plan::{Rule, plan};
use super::proctype::{self, Instance, Proctype, any_of};
use super::reserved::{for_c, is_reserved};
use crate::checker::names::{Names, comment, step_names};
use crate::checker::search::{AtStop, Sought};
use crate::checker::text::{applied, wrap};
use crate::checker::{Form, Provenance};
use crate::ir::{Formula, Move, Role, System};
use crate::passes::independent::independent_steps;

/// A `d_step` holds some 2,000 statements.
const LONGEST_SET_UP: usize = 1_000;

/// What a model is for.
pub enum Job<'a> {
    Count,
    /// One search that reports each of these once, and then the first fault and the first bound.
    Find(&'a [Sought]),
    Claims(&'a [Claim], AtStop),
}

pub struct Claim {
    pub name: String,
    pub comment: Vec<String>,
    pub watches: Watched,
}

pub enum Watched {
    Reached(Sought),
    /// The runs that violate the formula.
    Run(Formula, ClaimAutomaton),
}

#[derive(Template, Default)]
#[template(path = "model.pml", escape = "none")]
pub struct PromelaFile {
    pub header: Vec<String>,
    /// The name of a variable, which SPIN then prints with every trail.
    pub fingerprint: String,
    /// Bytes in a state, at most.
    pub vector: usize,
    /// Whether the first step only fills channels and starts processes.
    pub has_set_up: bool,
    /// Whether SPIN's partial-order reduction is sound for it, and can gain something.
    pub is_reducible: bool,
    symbols: Vec<Vec<Macro>>,
    declarations: Vec<Vec<String>>,
    temporaries: Vec<String>,
    functions: Vec<Macro>,
    may_stop: bool,
    asserts_at_stop: bool,
    inlines: Vec<Inline>,
    status: Vec<Macro>,
    proctypes: Vec<Proctype>,
    set_up: Vec<Vec<String>>,
    monitor: Option<Monitor>,
    /// For [`Job::Find`], how many things are sought.
    targets: Option<usize>,
    is_counted: bool,
    conditions: Vec<Macro>,
    /// The comment of each, and its lines.
    claims: Vec<(Vec<String>, Vec<String>)>,
}

struct Inline {
    comment: String,
    macros: Vec<Macro>,
    head: String,
    lines: Vec<String>,
}

impl PromelaFile {
    /// Fails if the model is too large for SPIN.
    pub fn new(system: &System, provenance: Provenance, job: &Job, form: Form) -> Result<Self, String> {
        let (claims, mut sought) = match job {
            Job::Count => (&[][..], Vec::new()),
            Job::Find(sought) => (&[][..], sought.iter().collect()),
            Job::Claims(claims, _) => (*claims, Vec::new()),
        };
        sought.extend(
            claims.iter().filter_map(|it| if let Watched::Reached(sought) = &it.watches { Some(sought) } else { None }),
        );
        let flags = sought.iter().filter_map(|it| if let Sought::Flag(flag) = it { Some(*flag) } else { None });
        let states = sought.iter().filter_map(|it| if let Sought::State(state) = it { Some(state) } else { None });
        let is_reducible = matches!(job, Job::Find(_)) && form == Form::Lowered;
        let independent =
            if is_reducible { independent_steps(system, &states.collect_vec(), MOST) } else { Vec::new() };
        let mut channels = if form == Form::Structured { capacities(system) } else { IndexMap::new() };
        let (system, rules) = plan(system, &flags.collect_vec(), &independent)?;
        loop {
            let mut names = Names::avoiding(is_reserved);
            claims.iter().for_each(|claim| _ = names.numbered(claim.name.clone()));
            names.in_scope("parameter", ["self"]);
            let layout = Layout::new(&system, form, &channels, &mut names);
            let mut writer = Writer {
                steps: step_names(&system),
                printer: Printer::new(&system, layout, names),
                provenance,
                form,
                temporaries: Temporaries::new(),
                instances: Vec::new(),
                file: Self::default(),
            };
            writer.write(&rules, job, &independent);
            if writer.printer.inexpressible.is_empty() {
                return Ok(writer.file);
            }
            channels.retain(|receiver, _| !writer.printer.inexpressible.contains(receiver));
        }
    }
}

struct Writer<'a> {
    printer: Printer<'a>,
    provenance: Provenance<'a>,
    form: Form,
    steps: Vec<String>,
    temporaries: Temporaries,
    instances: Vec<Instance>,
    file: PromelaFile,
}

impl Writer<'_> {
    fn write(&mut self, rules: &[Rule], job: &Job, independent: &[Move]) {
        let system = self.printer.system;
        let titles = rules.iter().map(|rule| match &rule.fixed {
            Some(args) => system.show_move(&Move { action: rule.action, args: args.clone() }),
            None => system[rule.action].name.clone(),
        });
        let titled = titles.map(|title| (self.printer.names.issue(&title), title)).collect_vec();
        self.file.inlines =
            rules.iter().zip(titled).map(|(rule, (name, title))| self.inline(rule, &name, &title)).collect();
        let (mut watchers, mut bodies, mut named) = (Vec::new(), Vec::new(), IndexMap::new());
        match job {
            Job::Count => {
                let properly = self.printer.condition(&system.ends_properly);
                let counts = format!(
                    "if :: {properly} -> c_code {{ proper_ends_++; }} :: else -> c_code {{ dead_ends_++; }} fi"
                );
                watchers.push(format!("run_ended -> {counts}; skip"));
                (self.printer.reads_ended, self.file.is_counted) = (true, true);
            }
            Job::Find(sought) => {
                let mut watcher = |(at, it)| Some(format!("is_new({at}) && {} -> sight({at})", self.sought(it)?));
                watchers.extend(sought.iter().enumerate().filter_map(&mut watcher));
                // A process whose options are all local would count as independent.
                watchers.extend((!independent.is_empty()).then(|| "not_reduced -> skip".to_owned()));
                self.file.targets = Some(sought.len());
            }
            Job::Claims(claims, _) => {
                bodies.extend(
                    claims.iter().enumerate().map(|(at, claim)| (claim, self.claim(claim, at == 0, &mut named))),
                );
                let is_fair = |claim: &Claim| matches!(&claim.watches, Watched::Run(_, run) if run.needs_monitor);
                self.file.monitor = claims.iter().any(is_fair).then(|| Monitor::new(system, &mut self.instances));
            }
        }
        self.file.proctypes = self.proctypes(watchers, independent);
        self.file.status = proctype::status(&mut self.printer, &self.instances);
        self.file.is_reducible = !independent.is_empty();
        let Declarations { blocks, set_up, bytes } = declarations(&mut self.printer, self.file.is_reducible);
        let (file, prefix) = (&mut self.file, if independent.is_empty() { "" } else { "local " });
        let processes: usize = file.proctypes.iter().map(|it| it.arguments.len()).sum();
        file.has_set_up = !set_up.is_empty() || processes > file.proctypes.len();
        file.set_up = set_up.chunks(LONGEST_SET_UP).map(<[_]>::to_vec).collect();
        file.claims = bodies
            .into_iter()
            .map(|(claim, body)| (claim.comment.clone(), body.lines(claim, file.has_set_up)))
            .collect();
        let owed = file.monitor.as_ref().map_or(0, |monitor| monitor.strong.len());
        file.vector = (bytes + 4 * self.temporaries.len() + 16 * processes + owed + 128).next_multiple_of(1024);
        file.declarations = blocks;
        file.temporaries =
            self.temporaries.iter().map(|(name, &it)| format!("{prefix}{} {name};", storage(it).0)).collect();
        file.asserts_at_stop = !matches!(job, Job::Find(_) | Job::Claims(_, AtStop::Halt));
        file.conditions = named.into_iter().map(|(body, name)| Macro::new(name, &body)).collect();
        file.functions = std::mem::take(&mut self.printer.macros);
        self.file.symbols = self.symbols();
    }

    fn inline(&mut self, rule: &Rule, name: &str, title: &str) -> Inline {
        let (system, printer) = (self.printer.system, &mut self.printer);
        let action = &system[rule.action];
        let (params, instances) = match &rule.fixed {
            Some(args) => (&[][..], std::slice::from_ref(args)),
            None => (&action.params[..], &action.instances[..]),
        };
        let ((names, scope), mut macros) = (printer.parameters(params), Vec::new());
        let mut define = |prefix: &str, condition| {
            let name = printer.names.issue(&format!("{prefix} {title}"));
            macros.push(Macro::new(applied(&name, &names), &printer.operand(condition, &scope)));
            name
        };
        let guard = define("can", &rule.enabled);
        let flags = rule.flags.iter().map(|(flag, raised)| (*flag, define("flags", raised))).collect_vec();
        for args in instances {
            let call = Move { action: rule.action, args: args.clone() };
            let mut values =
                params.iter().zip(args).map(|(&it, &arg)| printer.constant(system[it].ty, arg)).collect_vec();
            let flags = flags.iter().map(|(flag, name)| (*flag, applied(name, &values))).collect();
            let (enabled, is_shared) =
                (applied(&guard, &values), proctype::has_several(printer, proctype::owner(printer, &call)));
            let own_guard = match values.first_mut() {
                _ if !is_shared => enabled.clone(),
                None => format!("(self == {} && {guard})", printer.constant(system[action.params[0]].ty, args[0])),
                Some(acting) => {
                    "self".clone_into(acting);
                    applied(&guard, &values)
                }
            };
            let option = [own_guard, format!("{name}({})", values.join(", "))];
            self.instances.push(Instance { call, enabled, option, flags, meets: Vec::new() });
        }
        let (provenance, temporaries, origin) = (self.provenance, &mut self.temporaries, action.origin);
        let (may_stop, lines) = EffectWriter { printer, provenance, temporaries, scope, origin }.lines(&rule.effect);
        self.file.may_stop |= may_stop;
        let comment = match action.role {
            Role::Idle => "A run that has ended idles for ever.".into(),
            _ => format!("{}, {}", comment(title), self.provenance.place(action.origin)),
        };
        let lines = [step_printf(rule, &self.steps[rule.action.index()], &names)].into_iter().chain(lines).collect();
        Inline { comment, macros, head: format!("{name}({})", names.join(", ")), lines }
    }

    /// SPIN's reduction takes the step of a process alone if all that the process can do is local.
    fn proctypes(&mut self, watchers: Vec<String>, independent: &[Move]) -> Vec<Proctype> {
        let (name, printer) = (for_c(&self.printer.system.name), &mut self.printer);
        let mut proctypes = proctype::of_components(printer, &self.instances);
        let others = self.instances.iter().filter(|it| proctype::owner(printer, &it.call).is_none());
        let (alone, mut common): (Vec<&Instance>, Vec<&Instance>) =
            others.partition(|it| independent.contains(&it.call));
        if self.form == Form::Lowered {
            // With the steps about one object together, a depth-first search meets its states again while they are cached.
            common.sort_by_key(|it| it.call.args.last());
        }
        let options = [watchers, proctype::options(printer, &common)].concat();
        if !options.is_empty() || proctypes.is_empty() {
            proctypes.push(Proctype::single(printer.names.issue_within("rest of", &name), options));
        }
        for instance in alone {
            let name = printer.names.issue(&format!("{} alone", printer.system.show_move(&instance.call)));
            proctypes.push(Proctype {
                is_independent: true,
                ..Proctype::single(name, proctype::options(printer, &[instance]))
            });
        }
        proctypes
    }

    /// A fault is reported by the step itself, and has no condition.
    fn sought(&mut self, sought: &Sought) -> Option<String> {
        let flags = self.instances.iter().flat_map(|instance| &instance.flags);
        let condition = match sought {
            Sought::State(condition) => self.printer.condition(condition),
            Sought::Flag(flag) => any_of(flags.filter(|it| it.0 == *flag).map(|it| &it.1)),
            Sought::Fault => return None,
        };
        Some(wrap(&condition, 16, "\n       "))
    }

    /// SPIN puts its `ltl` blocks after all never claims, so the claim that it is to use by default cannot be one.
    fn claim(&mut self, claim: &Claim, is_first: bool, named: &mut IndexMap<String, String>) -> Body {
        let stated = match &claim.watches {
            Watched::Run(formula, _) => Some(formula.clone()),
            Watched::Reached(Sought::State(state)) => Some(Formula::atom(!state.clone(), "").always()),
            Watched::Reached(_) => None,
        };
        let stated = stated.filter(|_| self.form == Form::Structured && !is_first);
        let is_fair = matches!(&claim.watches, Watched::Run(_, run) if run.needs_monitor);
        match (stated.and_then(|formula| claim::ltl(&formula, is_fair, &mut self.printer)), &claim.watches) {
            (Some(formula), _) => Body::Ltl(formula),
            (None, Watched::Run(_, automaton)) => Body::Never(automaton.lines(&mut self.printer, named)),
            (None, Watched::Reached(sought)) => {
                let option = self.sought(sought).map_or("true".into(), |condition| format!("assert(!{condition})"));
                Body::Never(vec!["  do".into(), format!("  :: {option}"), "  od".into()])
            }
        }
    }

    /// The constants that were printed, type by type.
    fn symbols(&self) -> Vec<Vec<Macro>> {
        let sorted = self.printer.symbols.iter().sorted_by_key(|((_, value, _), (ty, _))| (*ty, *value));
        let define = |(&(_, value, _), (_, name)): (&(&str, i64, _), &(_, String))| Macro {
            head: name.clone(),
            body: if value < 0 { format!("({value})") } else { value.to_string() },
        };
        sorted.chunk_by(|(_, (ty, _))| *ty).into_iter().map(|(_, symbols)| symbols.map(define).collect()).collect()
    }
}

enum Body {
    /// Without a set-up step, and with one.
    Ltl([String; 2]),
    Never(Vec<String>),
}

impl Body {
    /// A claim is judged from the state after the set-up step.
    fn lines(self, Claim { name, .. }: &Claim, has_set_up: bool) -> Vec<String> {
        match self {
            Self::Ltl(texts) => {
                vec![wrap(&format!("ltl {name} {{ {} }}", texts[usize::from(has_set_up)]), 0, "\n    ")]
            }
            Self::Never(lines) => {
                let skipped = has_set_up.then(|| "  !set_up;".to_owned());
                [format!("never {name} {{")].into_iter().chain(skipped).chain(lines).chain(["}".into()]).collect()
            }
        }
    }
}

/// The line by which a replayed trail names a step: `@@ ReqRead(1, 3)`.
fn step_printf(rule: &Rule, name: &str, params: &[String]) -> String {
    let shown = match &rule.fixed {
        Some(args) => args.iter().map(i64::to_string).collect_vec(),
        None => vec!["%d".to_owned(); params.len()],
    };
    let values = params.iter().map(|param| format!(", {param}")).join("");
    format!("printf(\"@@ {}\\n\"{values});", applied(name, &shown))
}
