//! `--platform`, `--data`, `--process` and the parameters.

use super::analysis::Settings;
use super::data::{Assignment, Term, Value, path_of};
use super::platform::{PLATFORMS, Platform};
use crate::frontend::{FormalismOption, Reader};
use crate::limits;
use crate::source::{Diagnostic, Span};

pub const OPTIONS: &[FormalismOption] = &[
    FormalismOption {
        name: "platform",
        value: "NAME",
        help: "BPMN: the engine whose rules apply: standard, camunda7, camunda8 or flowable [default: as each file says]",
    },
    FormalismOption {
        name: "data",
        value: "NAME=VALUE",
        help: "BPMN: fix a variable at the start; the value is JSON, or else a string",
    },
    FormalismOption {
        name: "process",
        value: "ID",
        help: "BPMN: take only this process or decision, with those that it touches",
    },
];

pub fn given(reader: &Reader, option: &str) -> Vec<(String, Span)> {
    reader.options.iter().filter(|it| it.0 == option).map(|it| (it.1.clone(), it.2)).collect()
}

pub fn platform(reader: &mut Reader) -> Option<&'static Platform> {
    let (name, span) = given(reader, "platform").pop()?;
    let found = PLATFORMS.iter().find(|platform| platform.name.eq_ignore_ascii_case(name.trim()));
    reader.or_report(
        found.ok_or_else(|| Diagnostic::unknown("platform", &name, PLATFORMS.iter().map(|it| it.name)).at(span)),
    )
}

pub fn settings(reader: &mut Reader) -> Settings {
    let given_data = given(reader, "data");
    let fix = |(text, span): (String, Span)| {
        let parts = text.split_once('=').filter(|parts| !parts.0.trim().is_empty());
        let malformed = || {
            Diagnostic::error("usage", format!("`{text}` fixes no variable")).at(span).help("write `--data NAME=VALUE`")
        };
        let (name, value) = reader.or_report(parts.ok_or_else(malformed))?;
        let value = serde_json::from_str(value).map_or(Value::Text(value.into()), |json| Value::from_json(&json));
        Some(Assignment { target: path_of(name), term: Term::Constant(value) })
    };
    let fixed = given_data.into_iter().filter_map(fix).collect();
    Settings {
        fixed,
        instances: reader.parameter_in("INSTANCES", 2, 1..=limits::BPMN_COPIES as i64) as usize,
        repeats: reader.parameter_in("REPEATS", 1, 1..=16),
        tokens: reader.parameter_in("TOKENS", 4, 2..=1000),
    }
}
