//! Verdicts and findings for code scanners, as SARIF 2.1.0.

use std::path::Path;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::chart::heading;
use super::junit::summary;
use super::svg::shortened;
use crate::results::{
    Diagnostic, Finding, Identity, NotChecked, PropertyResult, Report, Trace, Verdict, path_in_repository,
};
use crate::source::Location;

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// GitHub takes no longer description, and shows no more steps of a result.
const LONGEST_DESCRIPTION: usize = 1_000;
const MOST_STEPS: usize = 1_000;

/// In SARIF's messages, braces stand around placeholders and brackets around links.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") })
}

fn location(place: &Location) -> Value {
    let path = path_in_repository(Path::new(&place.file));
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = match url::Url::from_file_path(&path) {
        // A drive or a share has its own form in an address.
        Ok(address) if cfg!(windows) => address.into(),
        _ => format!("{scheme}{}", utf8_percent_encode(&path, NOT_IN_A_PATH)),
    };
    let region = json!({ "startLine": place.line, "startColumn": place.column, "endLine": place.line, "endColumn": place.column + 1 });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// A formula's own name is only its number, which another command line may change.
fn rule_id(result: &PropertyResult, is_stable: bool) -> String {
    if is_stable { shortened(&result.identity.key.property, 200) } else { result.name.clone() }
}

fn entry(rule: String, text: &str, identity: &Identity, trace: Option<&Trace>, accepted: &Option<String>) -> Value {
    let mut entry = json!({
        "ruleId": rule, "kind": "fail", "level": "error", "message": message(text),
        "locations": identity.place.iter().map(location).collect_vec(),
        "partialFingerprints": { "primaryLocationLineHash": format!("{}:1", identity.key.fingerprint()) },
    });
    if let Some(trace) = trace.filter(|trace| !trace.steps.is_empty()) {
        let steps =
            trace.steps.iter().zip(1..).skip(trace.steps.len().saturating_sub(MOST_STEPS)).map(|(step, number)| {
                let mut place = location(&step.source);
                place["message"] = message(&heading(trace, step));
                json!({ "location": place, "executionOrder": number })
            });
        let flows = json!([{ "locations": steps.collect_vec() }]);
        entry["codeFlows"] = json!([{ "message": message(&trace.conclusion.join(" ")), "threadFlows": flows }]);
    }
    accepted.iter().for_each(|reason| entry["suppressions"] = json!([{ "kind": "external", "justification": reason }]));
    entry
}

fn verdict(result: &PropertyResult, is_stable: bool) -> Value {
    let mut entry =
        entry(rule_id(result, is_stable), &summary(result), &result.identity, result.trace.as_ref(), &result.accepted);
    if result.verdict != Verdict::Violated {
        (entry["kind"], entry["level"]) =
            (if result.verdict == Verdict::Holds { "pass" } else { "open" }.into(), "none".into());
    }
    entry
}

fn log<'a>(results: impl Iterator<Item = &'a PropertyResult>, entries: Vec<Value>, is_stable: bool) -> String {
    let rule = |result: &PropertyResult| {
        let text = message(&shortened(&result.text, LONGEST_DESCRIPTION / 2));
        let help = message("Run `tracelift check` on this model with `--report FILE.html` to step through the run.");
        json!({ "id": rule_id(result, is_stable), "shortDescription": text, "fullDescription": text, "help": help })
    };
    let rules = results.unique_by(|result| rule_id(result, is_stable)).map(rule).collect_vec();
    let driver = json!({ "name": "tracelift", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let run = json!({ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": entries });
    format!(
        "{:#}\n",
        json!({ "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run] })
    )
}

impl Report {
    /// A result for each property and each warning, with a code flow for each trace.
    pub fn to_sarif(&self) -> String {
        let remark = |rule: &str, level: Value, text: &str, place: Option<&Location>| json!({ "ruleId": rule, "level": level, "message": message(text), "locations": place.into_iter().map(location).collect_vec() });
        let warning = |it: &Diagnostic| remark(&it.code, json!(it.severity), &it.message, it.source.as_ref());
        let left_out = |it: &NotChecked| remark("not-checked", "warning".into(), &it.describe(), Some(&it.source));
        let warnings = self.diagnostics.iter().map(warning).chain(self.not_checked.iter().map(left_out));
        log(
            self.results.iter(),
            self.results.iter().map(|result| verdict(result, false)).chain(warnings).collect(),
            false,
        )
    }

    /// SARIF for GitHub, which makes an alert of every result: only violations that are not accepted, one for each place.
    pub fn to_code_scanning(&self) -> String {
        let alerts = |result: &PropertyResult| {
            let alert = |it: &Finding| {
                let text =
                    [it.cause.as_str()].into_iter().chain(it.trace.ending.first().map(String::as_str)).join(". ");
                entry(rule_id(result, true), &text, &it.identity, Some(&it.trace), &None)
            };
            match self.findings_of(result).collect_vec() {
                places if places.is_empty() && result.urgency() == 0 => vec![verdict(result, true)],
                places => places.into_iter().filter(|it| it.accepted.is_none()).map(alert).collect(),
            }
        };
        let (failing, alerts): (Vec<_>, Vec<_>) =
            self.results.iter().map(|it| (it, alerts(it))).filter(|it| !it.1.is_empty()).unzip();
        log(failing.into_iter(), alerts.concat(), true)
    }
}
