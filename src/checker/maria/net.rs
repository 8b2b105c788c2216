//! The net: places for the variables and collections, and a transition for each action.

use askama::Template;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::arcs::Arcs;
use super::fairness;
use super::identifiers::{EXCEEDS, FAULTS, FINDS, Identifiers, STAYS, TRIES};
use super::markings::structure;
use super::places::{Holding, Places, collections};
use super::printer::{Printer, Scope};
use super::status::Status;
use crate::checker::fingerprint::fingerprint;
use crate::checker::names::comment;
use crate::checker::search::Sought;
use crate::checker::size::Sizes;
use crate::checker::text::wrap;
use crate::checker::{Form, Provenance};
use crate::ir::{
    ActionId, BOOL, Expr, Failure, Formula, Interpreter, Move, Op, Role, Stmt, StmtKind, Strength, System, VarId,
    Variable,
};
use crate::passes::fold::Folded;
use crate::passes::obligations::Obligation;

/// Operations in a net with its functions expanded, past which MARIA takes minutes and gigabytes to load it.
const LARGEST: u64 = 30_000_000;

#[derive(Template, Default)]
#[template(path = "net.pn", escape = "none")]
pub struct Net {
    pub header: Vec<String>,
    /// Comments at its end.
    pub footer: Vec<String>,
    /// For each formula, its text for MARIA's command line.
    pub formulas: Vec<String>,
    /// Whether a step may fault or reach a bound.
    pub can_stop: bool,
    fingerprint: String,
    types: Vec<String>,
    functions: Vec<String>,
    /// The declarations of the places, component by component.
    places: Vec<Vec<String>>,
    transitions: Vec<Transition>,
    fairness: Vec<String>,
    propositions: Vec<String>,
    /// The condition that a place has more tokens than the model allows.
    overfull: String,
    /// What is sought and no gate can see: its name, its comment and its condition.
    rejections: Vec<[String; 3]>,
    inexpressible: FxHashSet<VarId>,
}

struct Transition {
    name: String,
    comment: String,
    /// The preprocessor's line that decides whether it is there.
    switch: Option<String>,
    /// The declaration of the place that holds its arguments.
    arguments: Option<String>,
    arcs: Arcs,
}

/// Something that a search may look for. `-DFIND_name` switches it on.
pub struct Watch {
    pub name: String,
    pub comment: String,
    pub sought: Sought,
}

/// What a net is asked. The system has no event atoms, and for formulas it has an idle step.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub system: &'a System,
    pub watches: &'a [Watch],
    pub formulas: &'a [Formula],
    /// Whether fairness is left to premises of the formulas, also where MARIA's own sets could say it.
    pub only_premises: bool,
}

impl<'a> Job<'a> {
    pub fn new(system: &'a System, watches: &'a [Watch], formulas: &'a [Formula]) -> Self {
        Self { system, watches, formulas, only_premises: false }
    }
}

/// No gate can test that a place has room, so the net overfills it and rejects that marking. Gives those places.
fn drop_capacity_checks(system: &mut System, collections: &FxHashSet<VarId>) -> Vec<VarId> {
    let mut unchecked = Vec::new();
    for id in system.action_ids() {
        system[id].effect = Stmt::rewrite_all(&system[id].effect, &mut |statement| {
            if let StmtKind::Check(Expr::Binary(Op::Le, operands), Failure::Bound(_)) = &statement.kind
                && let [sum @ Expr::Binary(Op::Add, _), Expr::Int(most)] = &**operands
                && let [Expr::Read(counter, _), Expr::Int(_)] = sum.children()
                && collections.contains(counter)
                && *most == system[system[*counter].ty].high
            {
                unchecked.push(*counter);
                return Vec::new();
            }
            vec![statement.clone()]
        });
    }
    unchecked.into_iter().sorted().dedup().collect()
}

/// Nor can a gate test that no token is there to take, so the net may idle anywhere. Gives the condition that it has
/// done so too early, which no counter-example may meet.
fn guess_the_end(system: &mut System) -> Expr {
    let Some(idle) = system.action_ids().find(|&it| system[it].role == Role::Idle) else { return Expr::FALSE };
    let (origin, idled) =
        (system.origin, system.add_variable(Variable::new("has idled", Vec::new(), BOOL, system.origin)));
    system[idle].guard = Expr::TRUE;
    system[idle].effect.push(Stmt::assign(origin, idled, [], Expr::TRUE));
    Expr::variable(idled).and(!Expr::Ended)
}

impl Net {
    /// `original` is the system as loaded. In the structured form, a net is exact only if no step of it stops.
    pub fn new(original: &System, provenance: Provenance, job: Job, form: Form) -> Result<Self, String> {
        let mut collections = collections(job.system, form);
        loop {
            let net = Self::with(provenance, job, form, &collections)?;
            if net.inexpressible.is_empty() {
                return Ok(Self { header: provenance.header(original), fingerprint: fingerprint(original), ..net });
            }
            collections.retain(|variable| !net.inexpressible.contains(variable));
        }
    }

    fn with(provenance: Provenance, job: Job, form: Form, collections: &FxHashSet<VarId>) -> Result<Self, String> {
        let mut system = job.system.clone();
        let (obligations, premises) =
            if job.formulas.is_empty() { Default::default() } else { fairness::split(&mut system, job.only_premises)? };
        let unchecked = drop_capacity_checks(&mut system, collections);
        let idles_early = if collections.is_empty() { Expr::FALSE } else { guess_the_end(&mut system) };
        let system = &system;
        let mut status = Status::new(system, collections);
        let actions = system.action_ids().filter(|&action| !system[action].instances.is_empty());
        let mut steps = actions.map(|action| (action, status.executor.action(action))).collect_vec();
        for (_, folded) in steps.iter_mut().filter(|(action, _)| system[*action].role == Role::Idle) {
            folded.completes = status.written_out(&folded.completes);
        }
        let idles_early = status.written_out(&idles_early);
        let sought =
            job.watches.iter().map(|watch| status.sought(&watch.sought).and(!idles_early.clone())).collect_vec();
        let enabled = |status: &mut Status, moves: &[Move]| {
            Expr::any(moves.iter().map(|step| status.executor.instance(step).enabled))
        };
        let is_fair = Formula::all(premises.iter().map(|it| it.formula(enabled(&mut status, &it.moves))));
        let is_run =
            (idles_early != Expr::FALSE).then(|| Formula::atom(!idles_early, "it idles only at an end").always());
        let premise = is_fair.and(Formula::all(is_run));
        let formulas =
            job.formulas.iter().map(|it| premise.clone().implies(it.map_atoms(&mut |atom| status.written_out(atom))));
        let formulas = formulas.collect_vec();

        let (Identifiers { names, transitions, parameters }, system) =
            (Identifiers::new(system), status.executor.system());
        let net = Self { can_stop: steps.iter().any(|step| !step.1.stops.is_empty()), ..Self::default() };
        let mut printer = Printer::new(system, names, Places::new(system, form, collections));
        printer.takers.clone_from(&status.takers);
        let mut builder = Builder { system, provenance, printer, names: transitions, parameters, net };
        builder.refuse_size(&steps)?;
        builder.places();
        for (action, folded) in &steps {
            let is_fair = obligations.iter().any(|obligation| obligation.moves[0].action == *action);
            builder.action(*action, folded, is_fair && form == Form::Lowered);
        }
        job.watches.iter().zip(&sought).for_each(|(watch, condition)| builder.watch(watch, condition));
        let fairness = obligations.iter().filter_map(|it| builder.fairness(it)).collect();
        let Builder { mut printer, mut net, .. } = builder;
        // MARIA refuses a tautology and a formula without a temporal operator, so each gets an extra part.
        // That comes first, or MARIA would stop at a condition that is false at the start.
        let formulas = formulas
            .iter()
            .map(|it| format!("(() alive) && ({})", printer.formula(it, &mut net.propositions)))
            .collect();
        let overfull = wrap(&unchecked.iter().map(|&it| printer.is_overfull(it)).join(" || "), 8, "\n  ");
        let can_stop = net.can_stop || !overfull.is_empty();
        Ok(Self { formulas, can_stop, types: printer.types, functions: printer.functions, fairness, overfull, ..net })
    }
}

struct Builder<'a> {
    system: &'a System,
    provenance: Provenance<'a>,
    printer: Printer<'a>,
    /// For each action, the name of its transition and those of its parameters.
    names: Vec<String>,
    parameters: Vec<Vec<String>>,
    net: Net,
}

impl Builder<'_> {
    fn refuse_size(&self, steps: &[(ActionId, Folded)]) -> Result<(), String> {
        let (mut sizes, mut total) = (Sizes::new(self.system), 0u64);
        for (action, folded) in steps {
            let writes = folded.writes.iter().flat_map(|write| write.indices.iter().chain([&write.value, &write.when]));
            let parts = writes.chain([&folded.completes]).chain(folded.stops.iter().map(|stop| &stop.1));
            total = parts.map(|part| sizes.of(&self.printer.grounder.expr(part))).fold(total, u64::saturating_add);
            if total > LARGEST {
                return Err(format!(
                    "with `{}` written out, the net is too large for MARIA to load; make it smaller with `--set`, or \
                     use `--engine builtin`",
                    self.system[*action].name
                ));
            }
        }
        Ok(())
    }

    fn places(&mut self) {
        let (system, initial) = (self.system, self.system.initial_state());
        let by_owner = system.variable_ids().sorted_by_key(|&it| system[it].owner.map_or(usize::MAX, |it| it.index()));
        for (_, variables) in &by_owner.chunk_by(|&it| system[it].owner) {
            self.net.places.push(variables.filter_map(|it| self.printer.declaration(it, &initial)).collect());
        }
    }

    /// A step that stops counts as enabled, and a fairness set can name only one transition. So `with_tries` adds one
    /// that does both.
    fn action(&mut self, id: ActionId, folded: &Folded, with_tries: bool) {
        let (system, action, stem) = (self.system, &self.system[id], self.names[id.index()].clone());
        let stops =
            |bound: bool| Expr::any(folded.stops.iter().filter(|it| it.0.is_some() == bound).map(|it| it.1.clone()));
        let tries = if with_tries && !folded.stops.is_empty() { folded.enabled.clone() } else { Expr::FALSE };
        let kinds = [
            ("", folded.completes.clone(), Some(&Expr::TRUE), "", (tries != Expr::FALSE).then_some("#ifndef LTL")),
            (FAULTS, stops(false), None, " faults", Some("#ifndef IGNORE_FAULTS")),
            (EXCEEDS, stops(true), None, " reaches a bound", Some("#ifndef IGNORE_BOUNDS")),
            (TRIES, tries, Some(&folded.completes), ", whether or not it stops", Some("#ifdef LTL")),
        ];
        let names = self.parameters[id.index()].clone();
        let scope: Scope =
            action.params.iter().zip(&names).map(|(&it, name)| (it, (name.clone(), Some(system[it].ty)))).collect();
        let mut arguments = None;
        for (kind, gate, completes, how, switch) in kinds.into_iter().filter(|kind| kind.1 != Expr::FALSE) {
            let mut arcs = Arcs::new(&mut self.printer, &scope, &gate, completes.map(|completes| (folded, completes)));
            let mut declaration = None;
            if action.params.iter().any(|param| !arcs.bound.contains(param)) {
                let place = arguments.get_or_insert_with(|| {
                    let (place, text) = self.arguments(id);
                    declaration = Some(text);
                    place
                });
                arcs.add(place, [structure(names.clone())], [structure(names.clone())]);
                arcs.taken.move_index(arcs.taken.len() - 1, 0);
            }
            if self.net.can_stop {
                let completes = self.printer.condition(completes.unwrap_or(&Expr::FALSE), &scope);
                let halts = completes.parse().map_or_else(|_| format!("!({completes})"), |it: bool| (!it).to_string());
                arcs.add("halted", ["false".into()], [halts]);
            }
            let comment = if action.role == Role::Idle {
                arcs.add("tick", ["tick".into()], ["!tick".into()]);
                "A run that has ended idles for ever.".into()
            } else {
                format!("{}{how}, {}", comment(&action.name), self.provenance.place(action.origin))
            };
            self.net.inexpressible.extend(&arcs.inexpressible);
            let (name, switch) = (format!("{stem}{kind}"), switch.map(String::from));
            self.net.transitions.push(Transition { name, comment, switch, arguments: declaration, arcs });
        }
    }

    /// The constant place that lists the arguments with which an action can ever be enabled, and its declaration.
    fn arguments(&mut self, id: ActionId) -> (String, String) {
        let (action, name) = (&self.system[id], format!("{} arguments", self.names[id.index()]));
        let types = self.system.param_types(&action.params);
        let ty = self
            .printer
            .struct_type(&name, &self.parameters[id.index()].iter().cloned().zip(types.clone()).collect_vec());
        let (place, mut tuples) =
            (self.printer.places.names.issue(&name), action.instances.iter().map(|it| self.printer.token(&types, it)));
        (place.clone(), wrap(&format!("place {place} {ty} const: {};", tuples.join(", ")), 0, "\n  "))
    }

    /// MARIA does not load a net whose first marking it rejects, so what is true there gets a transition.
    fn watch(&mut self, Watch { name, comment: text, .. }: &Watch, condition: &Expr) {
        let is_found = Interpreter(self.system).holds(condition, &self.system.initial_state(), None).is_ok_and(|it| it);
        let has_tokens = self.printer.places.holdings.iter().any(|place| place.0 == Holding::Tokens);
        if has_tokens && !is_found {
            let condition = self.printer.about_marking(condition);
            return self.net.rejections.push([name.clone(), comment(text), condition]);
        }
        let mut arcs =
            Arcs::new(&mut self.printer, &Scope::default(), if is_found { &Expr::TRUE } else { condition }, None);
        arcs.add("halted", ["false".into()], ["true".into()]);
        let (name, switch) = (format!("{FINDS}{name}"), Some(format!("#ifdef FIND_{name}")));
        self.net.transitions.push(Transition { name, comment: comment(text), switch, arguments: None, arcs });
    }

    /// The obligation is about one action.
    fn fairness(&mut self, Obligation { strength, moves }: &Obligation) -> Option<String> {
        let (system, id, first) = (self.system, moves[0].action, &moves[0].args);
        let names = [TRIES, ""].map(|kind| format!("{}{kind}", self.names[id.index()]));
        let name = names.into_iter().find(|name| self.net.transitions.iter().any(|it| it.name == *name))?;
        let shared = (0..first.len()).take_while(|&at| moves.iter().all(|step| step.args[at] == first[at]));
        let (types, names) = (system.param_types(&system[id].params), &self.parameters[id.index()]);
        let test =
            shared.map(|at| format!("{} == {}", names[at], self.printer.constant(types[at], first[at]))).join(" && ");
        let keyword = if *strength == Strength::Weak { "weakly_fair" } else { "strongly_fair" };
        Some(format!("{keyword} trans {name}{}{test};", if test.is_empty() { "" } else { ": " }))
    }
}
