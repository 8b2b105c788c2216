//! The distinct ways in which runs end, as the client sees them.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::build::{Slot, status};
use super::value::Value;
use super::{Composition, fault_name, field};
use crate::ir::{State, System};

fn as_json(value: &Value) -> Json {
    match value {
        Value::Bool(truth) => json!(truth),
        Value::Text(text) => json!(**text),
        Value::Number(number) => value.as_integer().map_or_else(|| json!(number.0), Json::from),
        Value::Among(_) => as_json(&value.representative()),
        _ => Json::Null,
    }
}

pub fn outcomes(model: &Composition, system: &System, ends: &[State]) -> Vec<(String, Json)> {
    let mut found: BTreeMap<String, (Json, bool)> = BTreeMap::new();
    for state in ends {
        let value = |cell| model.encoding.value(system, state, cell);
        let reply = |(slot, answer): &(Slot, Vec<super::store::Node>)| {
            let instance = &model.symbols.instances[model.taker(system, state, slot)];
            let (key, content) = match value(slot.status).as_text()?.as_str() {
                status::OPEN if value(instance.uncaught).is_known() => {
                    ("fault", json!(fault_name(value(instance.uncaught))))
                }
                status::OPEN | status::LOST => return None,
                status::ANSWERED if answer.len() <= 1 => {
                    ("value", answer.first().map_or(Json::Null, |&cell| as_json(value(cell))))
                }
                status::ANSWERED => {
                    let fields = slot.shown.iter().zip(answer).map(|(path, &cell)| {
                        (path.iter().map(|step| field::local(step)).join("/"), as_json(value(cell)))
                    });
                    ("value", fields.collect::<Map<_, _>>().into())
                }
                fault => ("fault", json!(fault)),
            };
            Some(json!({ "operation": slot.operation, key: content }))
        };
        let replies = model.answers.iter().filter_map(reply).collect_vec();
        let started = model.symbols.instances.iter().filter(|instance| value(instance.created).is_known());
        let ends =
            started.map(|instance| value(instance.end).as_text().unwrap_or_else(|| "stuck".into())).collect_vec();
        let end = ["stuck", "faulted", "exited", "completed"]
            .into_iter()
            .find(|end| ends.iter().any(|it| it == end))
            .unwrap_or("stuck");
        let answers = replies.iter().map(|reply| match reply["fault"].as_str() {
            Some(fault) => format!("; {} → fault {fault}", reply["operation"].as_str().unwrap_or("")),
            None => format!("; {} → {}", reply["operation"].as_str().unwrap_or(""), reply["value"]),
        });
        let lost = model.answers.iter().filter(|(slot, _)| *value(slot.status) == Value::text(status::LOST));
        let lost = lost.map(|(slot, _)| &slot.operation).collect_vec();
        let losses = lost.iter().map(|operation| format!("; nobody takes {operation}"));
        let line = format!("{end}{}", answers.chain(losses).collect::<String>());
        let is_assumed = model.symbols.assumed.is_some_and(|cell| value(cell).is_known());
        found.entry(line).or_insert((json!({ "replies": replies, "end": end, "not_taken": lost }), true)).1 &=
            is_assumed;
    }
    let outcome = |(line, (mut outcome, assumed)): (String, (Json, bool))| {
        outcome["assumed"] = assumed.into();
        (if assumed { line + " (assumed)" } else { line }, outcome)
    };
    found.into_iter().map(outcome).collect()
}
