//! PoliS: software architectures as nested tuple spaces with multiset-rewriting rules.
//!
//! `parse` and `resolve` make a `model`. `variants` finds where each rule may run, `storage` allocates the spaces, and
//! `actions` lowers the rules. `atoms` gives PTL its meaning, and `story` lifts the runs.

mod actions;
mod atoms;
mod context;
mod effects;
mod evaluate;
mod guards;
mod model;
mod names;
mod overview;
mod parse;
mod ranges;
mod resolve;
mod resolve_rule;
mod review;
mod space_tree;
mod start;
mod storage;
mod story;
mod syntax;
mod variants;

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;

use self::actions::Firing;
use self::atoms::Atoms;
use self::model::{Form, RuleId, SpaceId, Specification};
use self::start::Start;
use self::storage::{Allocation, Storage};
use self::syntax::File;
use self::variants::{RuleVariant, Variants};
use super::{Design, Formalism, Notation, Part, Reader};
use crate::ir::{Expr, Property, State, System};
use crate::kinds::Target;
use crate::lift::Story;
use crate::lift::view::View;
use crate::property::{Bindings, condition};
use crate::replay::Run;
use crate::source::{Diagnostic, Fallible, Sources, Span};

pub const FORMALISM: Formalism = Formalism {
    name: "polis",
    title: "PoliS architecture",
    recognises: |probe| probe.extension == "polis",
    options: &[],
    read: |reader| Part::only(read(reader)),
    init: |_| None,
};

struct Architecture {
    model: Specification,
    variants: Variants,
    storage: Storage,
    firings: Vec<Firing>,
    /// Each tuple that a property asks for, with its space and every form that it was given.
    asked: IndexMap<Span, (SpaceId, Vec<Form>)>,
}

fn read(reader: &mut Reader) -> Option<Design> {
    let source = reader.only_input()?;
    let file = parse::parse(source, &reader.sources.text(source)).map_err(|it| reader.diagnostics.extend(it)).ok()?;
    reader.summarise("spaces", file.spaces.len());
    reader.summarise("rules", file.rules.len());
    let name = Path::new(reader.sources.name(source)).file_stem().unwrap_or_default().to_string_lossy();
    let mut system = System::new(name, Span::start_of(source));
    let model = resolve::resolve(&file, &mut system, reader)?;
    let built = Architecture::build(model, &mut system, reader);
    let mut architecture = reader.or_report(built)?;
    architecture.describe(reader);
    architecture.declare_properties(&file, &mut system, reader);
    (!reader.has_errors()).then(|| Design { system, notation: Box::new(architecture) })
}

impl Architecture {
    fn build(model: Specification, system: &mut System, reader: &mut Reader) -> Fallible<Self> {
        let start = Start::of(&model);
        let range = start.integers(&model);
        let integers = system.add_type("ints", range.low, range.high);
        let variants = variants::find(&model, integers, system)?;
        reader.diagnostics.extend(review::rules_in_root(&model, &variants));
        // Enough for every instance of a space to leave the same tuple in its parent.
        let usual = model.spaces.values().map(|space| space.limit).fold(16, i64::max);
        let copies = reader.parameter_in(
            "COPIES",
            model.constants.params.get("COPIES").map_or(usual, |&own| own.max(1)),
            1..=1_000_000,
        );
        let storage =
            Allocation { model: &model, start: &start, variants: &variants, integers, copies }.storage(system)?;
        let firings = actions::add(&model, &start, &variants, &storage, system);
        Ok(Self { model, variants, storage, firings, asked: IndexMap::new() })
    }

    fn declare_properties(&mut self, file: &File, system: &mut System, reader: &mut Reader) {
        let mut atoms = Atoms::new(system, self);
        if let [first, again, ..] = &file.final_when[..] {
            reader.report(names::duplicate("`final when`", again.span, first.span));
        }
        if let Some(term) = file.final_when.first() {
            let ends_properly =
                condition(&mut atoms, term, &Bindings::default()).and_then(|it| of_one_state(it, term.span));
            atoms.system.ends_properly = reader.or_report(ends_properly).unwrap_or(Expr::TRUE);
            atoms.system.properties.push(Property::no_deadlock(atoms.system));
        }
        atoms.system.properties.push(Property::no_step_fault(atoms.system));
        reader.declare_properties(&mut atoms, &file.properties);
        for (span, range) in atoms.ranges.describe(&self.model) {
            reader.assumptions.push(format!("at {}, {range}", reader.sources.locate(span).brief()));
        }
        self.asked = atoms.asked;
    }

    fn firings_of(&self, rule: RuleId) -> impl Iterator<Item = (&Firing, &RuleVariant)> {
        let all = self.firings.iter().map(|firing| (firing, &self.variants.all[firing.variant]));
        all.filter(move |(_, variant)| variant.placement.rule == rule)
    }
}

fn of_one_state(condition: Expr, origin: Span) -> Fallible<Expr> {
    if condition.contains(&|part| matches!(part, Expr::Event(_) | Expr::Ended)) {
        let problem = Diagnostic::error("type", "`final when` speaks of tuples, not of rules, `final` or `deadlock`");
        return Err(problem.at(origin).help("let the rule produce a tuple, and ask for that"));
    }
    Ok(condition)
}

impl Notation for Architecture {
    fn lift(&self, system: &System, _sources: &Sources, run: &Run, _property: &Property) -> Story {
        story::lift(self, system, run)
    }

    fn review(&self, system: &System) -> Vec<Diagnostic> {
        self.warnings(system)
    }

    fn export(&self, target: Target, system: &System, marked: &[String]) -> Option<String> {
        (target == Target::Dot).then(|| self.dot(system, marked))
    }

    fn view(&self, system: &System, state: &State) -> View {
        View::of(self.space_tree(system, state).map(|root| root.value_table()))
    }

    fn has_outcomes(&self) -> bool {
        true
    }

    fn outcomes(&self, system: &System, ends: &[State]) -> Vec<(String, serde_json::Value)> {
        let outcome = |state| match self.space_tree(system, state) {
            Some(root) => (root.line(), root.json()),
            None => ("no space is left".into(), serde_json::Value::Null),
        };
        ends.iter().map(outcome).sorted_by(|first, second| first.0.cmp(&second.0)).collect()
    }
}
