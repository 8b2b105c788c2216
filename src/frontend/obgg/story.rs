//! A run as objects that apply rules and send messages. Equal messages are taken in the order they were sent.

use std::collections::VecDeque;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::data::Shape;
use super::implicit_steps::ImplicitStep;
use super::{LoweredGrammar, MessageInstance, Object};
use crate::ir::{Effect, NoteId, State, System, VarId};
use crate::lift::{Change, Message, Scene, Story};
use crate::replay::{Run, Step};

pub fn lift(model: &LoweredGrammar, system: &System, run: &Run) -> Story {
    let mut builder = StoryBuilder {
        model,
        system,
        story: Story::default(),
        participants: IndexSet::new(),
        waiting: IndexMap::new(),
    };
    for (index, step) in run.steps.iter().enumerate() {
        let scene = builder.scene(index, step, run.before(index));
        builder.story.scenes.push(scene);
    }
    builder.story.opening = model.opening(system, &run.initial, &builder.participants);
    builder.story.ending = model.ending(system, run, &builder.participants);
    builder.in_order_of_creation()
}

struct StoryBuilder<'a> {
    model: &'a LoweredGrammar,
    system: &'a System,
    story: Story,
    /// The objects that take part, in the order of their first appearance.
    participants: IndexSet<Object>,
    /// For the messages that were sent or copied on the way: how many equal ones from the start are still ahead of
    /// them, and their identities.
    waiting: IndexMap<MessageInstance, (i64, VecDeque<usize>)>,
}

impl StoryBuilder<'_> {
    fn participant(&mut self, object: Object) -> usize {
        self.participants.insert_full(object).0
    }

    fn identify(&mut self, instance: &MessageInstance, from: Option<usize>) -> usize {
        let (label, to) = (self.model.label(self.system, instance), self.participant(instance.receiver()));
        self.story.messages.push(Message { label, from, to });
        self.story.messages.len() - 1
    }

    fn queue(&mut self, instance: &MessageInstance, before: &State) -> &mut (i64, VecDeque<usize>) {
        let from_the_start = self.model.copies(self.system, before, instance);
        self.waiting.entry(instance.clone()).or_insert((from_the_start, VecDeque::new()))
    }

    /// The message that a step takes. If it is ordered, the step says from which sender.
    fn receive(&mut self, entity: usize, message: usize, step: &Step, before: &State) -> usize {
        let instance = &self.taken(entity, message, step);
        let links = self.model.storage.entities[entity].links.as_ref().filter(|links| links.carry(message));
        let sender = links.map(|links| links.sender(step.call.args[instance.key.len()]));
        let from = sender.map(|sender| sender.and_then(|sender| self.participants.get_index_of(&sender)));
        let (from_the_start, sent) = self.queue(instance, before).clone();
        let place = match from {
            Some(from) => {
                sent.iter().position(|&identity| from.is_some() && self.story.messages[identity].from == from)
            }
            None => (from_the_start == 0).then_some(0),
        };
        let (from_the_start, sent) = self.queue(instance, before);
        match place.and_then(|place| sent.remove(place)) {
            Some(identity) => identity,
            None => {
                *from_the_start -= 1;
                self.identify(instance, None)
            }
        }
    }

    fn taken(&self, entity: usize, message: usize, step: &Step) -> MessageInstance {
        let fields = self.model.storage.entities[entity].mailboxes[message].pending.fields.len();
        MessageInstance { entity, message, key: step.call.args[..fields].to_vec() }
    }

    fn send(&mut self, instance: &MessageInstance, scene: &mut Scene, before: &State) {
        let identity = self.identify(instance, scene.actor);
        self.queue(instance, before).1.push_back(identity);
        scene.sends.push(identity);
    }

    fn scene(&mut self, index: usize, step: &Step, before: &State) -> Scene {
        let (model, system, action) = (self.model, self.system, &self.system[step.call.action]);
        let mut scene = Scene::new(index, &action.name, action.origin);
        if let Some(rule) = model.rules.iter().find(|rule| rule.action == step.call.action) {
            let actor = (rule.entity, step.call.args[0]);
            scene.elements.push(action.name.clone());
            scene.actor = Some(self.participant(actor));
            scene.receives = rule.message.map(|message| self.receive(rule.entity, message, step, before));
            for record in &step.log {
                let Effect::Noted(note, values) = &record.effect else { continue };
                let choice = rule.choices.iter().find(|choice| choice.0 == *note);
                scene.details.extend(
                    choice.map(|(_, words, ty)| (format!("{words} {}", system.show_value(*ty, values[0])), None)),
                );
            }
            self.follow_effect(step, actor, &mut scene, before);
            return scene;
        }
        match model.implicit_steps.iter().find(|implicit| implicit.0 == step.call.action).map(|implicit| implicit.1) {
            Some(ImplicitStep::Loss(entity, message)) => {
                scene.event = "loses a message".into();
                scene.actor = Some(self.participant((entity, step.call.args[0])));
                scene.receives = Some(self.receive(entity, message, step, before));
            }
            Some(ImplicitStep::Duplication(entity, message)) => {
                let copy = self.taken(entity, message, step);
                scene.event = format!("gets a second copy of {}", model.label(system, &copy));
                scene.actor = Some(self.participant(copy.receiver()));
                self.send(&copy, &mut scene, before);
            }
            Some(ImplicitStep::Crash(entity)) => {
                let object = (entity, step.call.args[0]);
                scene.event = "crashes".into();
                scene.actor = Some(self.participant(object));
                let discarded = model.pending(system, before).filter(|waiting| waiting.0.receiver() == object);
                scene
                    .details
                    .extend(discarded.map(|(it, _)| (format!("{} is discarded", model.label(system, &it)), None)));
                // After a restart, an equal message is a new one.
                self.waiting.retain(|instance, _| instance.receiver() != object);
                self.follow_effect(step, object, &mut scene, before);
            }
            Some(ImplicitStep::Restart(entity)) => {
                scene.event = "restarts".into();
                scene.actor = Some(self.participant((entity, step.call.args[0])));
            }
            Some(ImplicitStep::Overflow) | None => {}
        }
        scene
    }

    fn follow_effect(&mut self, step: &Step, actor: Object, scene: &mut Scene, before: &State) {
        let (model, system) = (self.model, self.system);
        let mut written: IndexMap<(VarId, &[i64]), (i64, i64)> = IndexMap::new();
        for record in &step.log {
            match &record.effect {
                Effect::Wrote { variable, indices, before, after } => {
                    written.entry((*variable, indices)).or_insert((*before, *after)).1 = *after;
                }
                Effect::Noted(note, key) if let Some(instance) = self.instance(*note, key) => {
                    self.send(&instance, scene, before);
                    if model.has_crashed(system, before, instance.receiver()) {
                        self.waiting.swap_remove(&instance);
                        let receiver = model.name(system, instance.receiver());
                        let label = model.label(system, &instance);
                        scene.details.push((format!("{label} is discarded, since {receiver} has crashed"), None));
                    }
                }
                _ => {}
            }
        }
        for ((variable, indices), (old, new)) in written.into_iter().filter(|change| change.1.0 != change.1.1) {
            for (entity, objects) in model.storage.entities.iter().enumerate() {
                if objects.pool.is_some_and(|pool| pool.live == variable) {
                    self.participant((entity, indices[0]));
                    scene.details.push((format!("creates {}", model.name(system, (entity, indices[0]))), None));
                } else if let Some(attribute) = objects.attributes.iter().position(|&known| known == variable) {
                    let (object, field) = ((entity, indices[0]), &model.schema.entities[entity].attributes[attribute]);
                    let dimensions = field.shape.dimensions().iter().zip(&indices[1..]);
                    let element =
                        dimensions.map(|(axis, &index)| format!("[{}]", system.show(&axis.constant(index)))).join("");
                    let name = format!("{}.{}{element}", model.name(system, object), field.name.text);
                    // A set changes as a whole.
                    let shown = |state: &State, value: i64| match field.shape.axes.last().filter(|_| field.shape.is_set)
                    {
                        None => system.show_value(field.shape.ty, value),
                        Some(members) => {
                            let cell = |member| {
                                state.get(system, variable, &[&indices[..indices.len() - 1], &[member]].concat())
                            };
                            let cells = (members.range.low..=members.range.high).map(cell).collect_vec();
                            Shape::set(*members).show(&cells, system)
                        }
                    };
                    if scene.changes.iter().all(|change| !field.shape.is_set || change.name != name) {
                        let before = (object == actor).then(|| shown(before, old));
                        scene.changes.push(Change::between(name, before, Some(shown(&step.after, new))));
                    }
                }
            }
        }
    }

    fn instance(&self, note: NoteId, key: &[i64]) -> Option<MessageInstance> {
        self.model.storage.entities.iter().enumerate().find_map(|(entity, objects)| {
            let message = objects.mailboxes.iter().position(|mailbox| mailbox.sent == note)?;
            Some(MessageInstance { entity, message, key: key.to_vec() })
        })
    }

    fn in_order_of_creation(mut self) -> Story {
        let mut ordered: IndexSet<Object> =
            self.model.created.iter().copied().filter(|object| self.participants.contains(object)).collect();
        ordered.extend(&self.participants);
        let lane = |participant: usize| ordered.get_index_of(&self.participants[participant]).unwrap_or(participant);
        for message in &mut self.story.messages {
            (message.from, message.to) = (message.from.map(lane), lane(message.to));
        }
        self.story.scenes.iter_mut().for_each(|scene| scene.actor = scene.actor.map(lane));
        self.story.participants = ordered.iter().map(|&object| self.model.name(self.system, object)).collect();
        self.story
    }
}
