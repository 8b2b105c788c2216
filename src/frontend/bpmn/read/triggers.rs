//! Event definitions. Errors, escalations, signals and messages are known by their codes and names, in every file.

use itertools::Itertools;
use roxmltree::Node as Xml;

use super::elements::{content, extensions, is_set, label, reference, vendor};
use super::expressions::Context;
use crate::frontend::bpmn::data::Term;
use crate::frontend::bpmn::model::{Detail, EventType, Firings, Message, Trigger};
use crate::frontend::duration::seconds;
use crate::source::xml;

pub fn definitions<'a, 'input>(context: &Context<'a, 'input>, event: Xml<'a, 'input>) -> Vec<Xml<'a, 'input>> {
    let shared = xml::children(event, "eventDefinitionRef")
        .filter_map(|it| context.by_id.get(it.text()?.trim().rsplit(':').next()?).copied());
    event.children().filter(|it| it.tag_name().name().ends_with("EventDefinition")).chain(shared).collect()
}

/// Nothing for a definition that the standard does not have.
pub fn trigger(context: &mut Context, event: Xml, definition: Xml) -> Option<Trigger> {
    let id = |attribute| reference(definition, attribute).unwrap_or_default();
    let named = |attribute, key: &str| {
        let name = context.by_id.get(id(attribute))?.attribute(key)?.trim();
        (!name.is_empty()).then(|| name.to_owned())
    };
    let coded = |attribute, key| match named(attribute, key) {
        Some(code) if code.starts_with('=') || code.starts_with("${") => (String::new(), Detail::None),
        Some(code) => (code, Detail::None),
        None => (named(attribute, "name").unwrap_or(id(attribute).to_owned()), Detail::CatchesAll),
    };
    let or_label = |subject: &str| if subject.is_empty() { label(event) } else { subject.to_owned() };
    let plain = |detail| (String::new(), detail);
    let (event_type, (subject, detail)) = match definition.tag_name().name().trim_end_matches("EventDefinition") {
        "message" => (EventType::Message, plain(Detail::None)),
        "timer" => (EventType::Timer, plain(timer(definition))),
        "conditional" => (EventType::Conditional, plain(condition(context, definition))),
        "signal" => {
            // Without a name it is known only within its file.
            let local = || format!("{}#{}", context.reader.sources.name(context.file), or_label(id("signalRef")));
            (EventType::Signal, (named("signalRef", "name").unwrap_or_else(local), Detail::None))
        }
        "error" => (EventType::Error, coded("errorRef", "errorCode")),
        "escalation" => (EventType::Escalation, coded("escalationRef", "escalationCode")),
        "link" => (EventType::Link, (or_label(&label(definition)), Detail::None)),
        "terminate" if vendor(definition, "terminateAll") == Some("true") => {
            (EventType::Terminate, plain(Detail::TerminatesAll))
        }
        "terminate" => (EventType::Terminate, plain(Detail::None)),
        "cancel" => (EventType::Cancel, plain(Detail::None)),
        "compensate" => {
            let waits = is_set(definition, "waitForCompletion", true) || !context.platform.compensation.may_not_wait;
            (
                EventType::Compensate,
                (id("activityRef").to_owned(), if waits { Detail::None } else { Detail::DoesNotWait }),
            )
        }
        _ => return None,
    };
    Some(Trigger { event_type, subject, detail })
}

fn condition(context: &mut Context, definition: Xml) -> Detail {
    let Some(element) = xml::child(definition, "condition") else { return Detail::Condition(Term::UNKNOWN) };
    let term = context.expression(element);
    Detail::Condition(if context.may_be_prose(element, &term) { Term::UNKNOWN } else { term })
}

fn timer(definition: Xml) -> Detail {
    let text = |name| xml::child(definition, name).map(content).filter(|text| !text.is_empty());
    let literal = |text: String| text.trim_start_matches('=').trim().trim_matches('"').to_owned();
    let length = |text: &str| match text.strip_prefix('P').and_then(|it| it.strip_suffix('W')?.parse::<u32>().ok()) {
        Some(weeks) => seconds(&format!("P{}D", u64::from(weeks) * 7)),
        None => seconds(text),
    };
    match (text("timeCycle").map(literal), text("timeDuration").map(literal)) {
        (Some(cycle), _) => {
            let parts = cycle.split('/').collect_vec();
            let count = parts[0].strip_prefix('R').and_then(|count| count.parse::<u32>().ok());
            let period = if let [_, period] = parts[..] { length(period) } else { None };
            Detail::Timer(period, count.map_or(Firings::Endless, |count| Firings::Exactly(count.max(1).into())))
        }
        (_, Some(duration)) => Detail::Timer(length(&duration), Firings::Exactly(1)),
        _ => Detail::Timer(None, if text("timeDate").is_some() { Firings::Exactly(1) } else { Firings::Unstated }),
    }
}

/// The message of an event or of a send or receive task. Its name is empty if it has none.
pub fn message(context: &Context, element: Xml, definitions: &[Xml]) -> Option<Message> {
    let tag = element.tag_name().name();
    let holder = definitions.iter().copied().find(|it| it.has_tag_name("messageEventDefinition"));
    let holder = holder.or(matches!(tag, "sendTask" | "receiveTask").then_some(element))?;
    let name = reference(holder, "messageRef").and_then(|id| context.by_id.get(id)).map(|message| label(*message));
    let mut publications = extensions(element, "publishMessage").chain(extensions(holder, "publishMessage"));
    Some(Message {
        name: name.unwrap_or_default(),
        is_sent: matches!(tag, "sendTask" | "intermediateThrowEvent" | "endEvent"),
        expires_at_once: publications.any(|it| it.attribute("timeToLive").and_then(seconds) == Some((0.0, 0.0))),
    })
}
