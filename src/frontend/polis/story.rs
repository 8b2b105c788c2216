//! A run as rules that fire in spaces: their bindings, the tuples taken and made, and the spaces created or ended.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Architecture;
use super::actions::Firing;
use super::model::{GroundTuple, Instance, Kind};
use super::space_tree::{SpaceTree, with_copies};
use crate::ir::{Effect, Expr, Interpreter, State, System};
use crate::lift::{Change, Scene, Story};
use crate::property::Sort;
use crate::replay::{End, Run, Step};

pub fn lift(architecture: &Architecture, system: &System, run: &Run) -> Story {
    let stopped = matches!(run.end, End::Stopped(..));
    let mut story = Story::default();
    story
        .opening
        .extend(architecture.space_tree(system, &run.initial).map(|root| format!("At the start: {}", root.line())));
    for (index, step) in run.steps.iter().enumerate() {
        let action = &system[step.call.action];
        let mut scene = Scene::new(index, &action.name, action.origin);
        if let Some(firing) = architecture.firings.iter().find(|firing| firing.action == step.call.action) {
            let builder = StoryBuilder { architecture, system, firing, step, before: run.before(index) };
            builder.name(&mut scene);
            builder.reads(&mut scene);
            if !stopped || index + 1 < run.steps.len() {
                builder.changes(&mut scene);
            }
        }
        story.scenes.push(scene);
    }
    let last = run.before(run.steps.len().saturating_sub(stopped.into()));
    story.ending = architecture.space_tree(system, last).map_or_else(
        || vec!["No space is left.".into()],
        |root| ["The spaces at the end:".into()].into_iter().chain(root.boxes()).collect(),
    );
    story
}

struct StoryBuilder<'a> {
    architecture: &'a Architecture,
    system: &'a System,
    firing: &'a Firing,
    step: &'a Step,
    before: &'a State,
}

impl StoryBuilder<'_> {
    fn value(&self, expr: &Expr) -> i64 {
        Interpreter(self.system).value_for(expr, self.before, &self.step.call).unwrap_or_default()
    }

    fn instance(&self, up: bool) -> Instance {
        let placement = self.architecture.variants.all[self.firing.variant].placement;
        Instance { space: placement.side(up), slot: self.value(&self.firing.site[usize::from(up)]) }
    }

    /// `GET in Client#1 with i = 0, j = 1`
    fn name(&self, scene: &mut Scene) {
        let (model, variant) = (&self.architecture.model, &self.architecture.variants.all[self.firing.variant]);
        let rule = &model.rules[variant.placement.rule];
        let matched = rule.variables.iter().zip(&variant.variables).filter_map(|(name, &(local, kind))| {
            Some(format!("{} = {}", name.as_ref()?, model.show_value(kind, self.value(&Expr::Local(local)))))
        });
        let noted = self
            .step
            .log
            .iter()
            .find_map(|record| if let Effect::Noted(_, values) = &record.effect { Some(values) } else { None });
        let computed = itertools::izip!(&rule.computation, &variant.computed, noted.into_iter().flatten());
        let computed = computed.map(|((name, _), value, &number)| {
            let shown = match value.sort {
                Sort::Bool => (number != 0).to_string(),
                Sort::Int => model.show_value(Kind::Int, number),
                _ => model.show_value(Kind::Text, number),
            };
            format!("{} = {shown}", name.text)
        });
        let bindings = matched.chain(computed).join(", ");
        let with = if bindings.is_empty() { "" } else { " with " };
        scene.event = format!("{} in {}{with}{bindings}", rule.name.text, model.show_instance(self.instance(false)));
        scene.elements = vec![rule.name.text.clone(), model.space_name(variant.placement.space).to_owned()];
    }

    fn reads(&self, scene: &mut Scene) {
        let (model, variant) = (&self.architecture.model, &self.architecture.variants.all[self.firing.variant]);
        for (pattern, formal) in
            model.rules[variant.placement.rule].patterns.iter().zip(&variant.matched).filter(|it| it.0.read)
        {
            let fact = GroundTuple {
                shape: formal.shape.clone(),
                values: formal.values.iter().map(|it| self.value(it)).collect(),
            };
            let place = model.show_instance(self.instance(pattern.up));
            scene.details.push((format!("reads {} in {place}", model.show_fact(&fact)), None));
        }
    }

    /// For each space that stays, the tuples taken and those made.
    fn changes(&self, scene: &mut Scene) {
        let (architecture, system, model) = (self.architecture, self.system, &self.architecture.model);
        let [old, new] = [self.before, &self.step.after].map(|state| architecture.storage.tree(system, state));
        let mut moved: IndexMap<Instance, [IndexMap<String, i64>; 2]> = IndexMap::new();
        for record in &self.step.log {
            if let Effect::Wrote { variable, indices, before, after } = &record.effect
                && let Some((instance, fact)) = architecture.storage.tuple_at(system, *variable, indices)
                && [&old, &new].iter().all(|tree| tree.iter().any(|node| node.0 == instance))
            {
                let side = &mut moved.entry(instance).or_default()[usize::from(after > before)];
                *side.entry(model.show_fact(&fact)).or_default() += 1;
            }
        }
        for (instance, sides) in moved {
            let list = |side: IndexMap<String, i64>| {
                side.into_iter().map(|(tuple, copies)| with_copies(tuple, copies)).join(", ")
            };
            let [before, after] = sides.map(|side| Some(list(side)).filter(|list| !list.is_empty()));
            scene.changes.push(Change::between(model.show_instance(instance), before, after));
        }
        for (verb, (tree, state), other) in
            [("creates", (&new, &self.step.after), &old), ("ends", (&old, self.before), &new)]
        {
            let is_only_here = |instance: Instance| other.iter().all(|node| node.0 != instance);
            let outermost =
                tree.iter().filter(|(instance, parent)| is_only_here(*instance) && !parent.is_some_and(is_only_here));
            let pictures = outermost.map(|&(instance, _)| architecture.picture_of(instance, tree, system, state));
            scene.details.extend(pictures.map(|space_tree: SpaceTree| (format!("{verb} {}", space_tree.line()), None)));
        }
    }
}
