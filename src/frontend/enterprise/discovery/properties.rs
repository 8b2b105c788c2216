//! An application's settings under its default profiles, as Spring Boot and Quarkus combine them.

use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::layout::{name_of, text_of};
use super::vendor::Vendor;
use super::yaml::{self, Value, Yaml};
use crate::frontend::enterprise::sql::plain;
use crate::source::{Diagnostic, Fallible, FileId, Location, Sources, Span};

/// Placeholders that are replaced in one value, which ends a circle of them.
const REPLACEMENTS: usize = 32;
const ON_PROFILE: &[&str] = &["spring.config.activate.on-profile", "spring.profiles"];
const URLS: &[&str] = &[
    "spring.datasource.url",
    "spring.datasource.druid.url",
    "spring.datasource.hikari.jdbc-url",
    "quarkus.datasource.jdbc.url",
    "datasources.default.url",
    "jakarta.persistence.jdbc.url",
    "javax.persistence.jdbc.url",
    "hibernate.connection.url",
];
const KINDS: &[&str] = &[
    "quarkus.datasource.db-kind",
    "spring.sql.init.platform",
    "spring.datasource.platform",
    "spring.jpa.database",
    "spring.datasource.driver-class-name",
];

/// Keys are without case and punctuation, as Spring's relaxed binding compares them.
type Document = FxHashMap<String, String>;

#[derive(Default)]
pub struct Properties {
    values: Document,
    /// The active profiles that the settings name.
    pub profiles: Vec<String>,
    /// Of the files that do not parse, and so set nothing.
    pub warnings: Vec<Diagnostic>,
}

/// The profile of `application-NAME.yml`, which is empty for the file that all share.
fn profile_of(path: &Path) -> Option<&str> {
    let (stem, extension) = name_of(path).rsplit_once('.')?;
    let rest = stem.strip_prefix("application").filter(|_| matches!(extension, "properties" | "yml" | "yaml"))?;
    rest.strip_prefix('-').or(rest.is_empty().then_some(rest))
}

pub fn is_settings(path: &Path) -> bool {
    profile_of(path).is_some() || name_of(path) == "persistence.xml"
}

impl Properties {
    /// `built` has what the build puts for `@name@`.
    pub fn read(files: &[&Path], built: &FxHashMap<String, String>) -> Self {
        let precedence = |path: &&&Path| {
            let is_in_config = path.parent().is_some_and(|it| it.ends_with("config"));
            (profile_of(path).is_some(), is_in_config, name_of(path).ends_with(".properties"))
        };
        let (mut properties, mut all) = (Self::default(), Vec::new());
        for path in files.iter().sorted_by_key(precedence) {
            let (profile, mut sources) = (profile_of(path).unwrap_or(""), Sources::default());
            let file = sources.add(&path.display().to_string(), &filtered(text_of(path), built));
            match documents(path, file, &sources.text(file)) {
                Ok(documents) => all.extend(documents.into_iter().map(|it| (profile, it))),
                Err(problem) => properties.warnings.push(unread(&problem, file, &sources)),
            }
        }
        let condition = |document: &Document| ON_PROFILE.iter().find_map(|key| document.get(&plain(key))).cloned();
        let shared = all.iter().filter(|it| it.0.is_empty() && condition(&it.1).is_none());
        properties.values.extend(shared.flat_map(|it| it.1.clone()));
        properties.profiles = properties.active_profiles();
        for profile in [String::new()].into_iter().chain(properties.profiles_or_default()) {
            for (_, document) in all.iter().filter(|it| it.0 == profile) {
                if condition(document).is_none_or(|list| list.split(',').any(|it| properties.accepts(it))) {
                    properties.values.extend(document.clone());
                }
            }
        }
        properties
    }

    fn active_profiles(&self) -> Vec<String> {
        let active = self.list(&["spring.profiles.active"]);
        let active = if active.is_empty() { self.list(&["spring.profiles.default"]) } else { active };
        let mut profiles = [self.list(&["spring.profiles.include"]), active].concat();
        let mut next = 0;
        while let Some(profile) = profiles.get(next) {
            let members = self.list(&[&format!("spring.profiles.group.{profile}")]);
            profiles = profiles.into_iter().chain(members).unique().collect();
            next += 1;
        }
        profiles
    }

    fn profiles_or_default(&self) -> Vec<String> {
        if self.profiles.is_empty() { vec!["default".into()] } else { self.profiles.clone() }
    }

    /// Whether an expression on profiles holds, such as `!test & (a | b)`.
    pub fn accepts(&self, expression: &str) -> bool {
        let active = self.profiles_or_default();
        holds(expression, &|name| active.iter().any(|it| it == name))
    }

    /// The value of the first of these keys that has one. Quarkus runs under the profile `prod`.
    pub fn get(&self, keys: &[&str]) -> Option<String> {
        let value =
            |key: &&str| [format!("%prod.{key}"), key.to_string()].iter().find_map(|it| self.values.get(&plain(it)));
        let mut text = keys.iter().find_map(value)?.clone();
        for _ in 0..REPLACEMENTS {
            let Some(start) = text.rfind("${") else { return Some(text) };
            let end = start + text[start..].find('}')?;
            let inner = &text[start + 2..end];
            let (name, default) = inner.split_once(':').map_or((inner, None), |(name, rest)| (name, Some(rest)));
            // What only the environment gives is not known.
            let replacement = value(&name).map(String::as_str).or(default).unwrap_or("").to_owned();
            text.replace_range(start..=end, &replacement);
        }
        None
    }

    pub fn list(&self, keys: &[&str]) -> Vec<String> {
        let text = self.get(keys).unwrap_or_default();
        text.split(',').map(str::trim).filter(|it| !it.is_empty() && !it.contains('@')).map(String::from).collect()
    }

    pub fn says(&self, keys: &[&str], value: &str) -> bool {
        self.get(keys).is_some_and(|it| it.trim().eq_ignore_ascii_case(value))
    }

    pub fn vendor(&self) -> Option<Vendor> {
        let schemes = URLS.iter().filter_map(|key| Some(self.get(&[key])?.split('/').next()?.to_owned()));
        schemes.chain(KINDS.iter().filter_map(|key| self.get(&[key]))).find_map(|it| Vendor::mentioned(&it))
    }
}

/// Evaluates names joined by `!`, `&`, `|` and parentheses.
pub fn holds(expression: &str, is_set: &dyn Fn(&str) -> bool) -> bool {
    // For each open parenthesis: an alternative held, the current one holds so far, and the next operand is negated.
    const START: (bool, bool, bool) = (false, true, false);
    let (mut open, mut current) = (Vec::new(), START);
    let spaced: String =
        expression.chars().map(|it| if "!&|()".contains(it) { format!(" {it} ") } else { it.into() }).collect();
    let and = |(any, all, negated): (bool, bool, bool), value: bool| (any, all && value != negated, false);
    for token in spaced.split_whitespace() {
        current = match token {
            "!" => (current.0, current.1, !current.2),
            "&" => current,
            "|" => (current.0 || current.1, true, false),
            "(" => {
                open.push(current);
                START
            }
            ")" => and(open.pop().unwrap_or(START), current.0 || current.1),
            name => and(current, is_set(name)),
        };
    }
    current.0 || current.1
}

fn filtered(text: String, built: &FxHashMap<String, String>) -> String {
    let mut parts = text.split('@').peekable();
    let mut result = parts.next().unwrap_or("").to_owned();
    while let Some(part) = parts.next() {
        match built.get(part).filter(|_| parts.peek().is_some() && !part.is_empty()) {
            Some(value) => result.extend([value, parts.next().unwrap_or("")]),
            None => result.extend(["@", part]),
        }
    }
    result
}

fn documents(path: &Path, file: FileId, text: &str) -> Fallible<Vec<Document>> {
    Ok(match name_of(path).rsplit('.').next() {
        Some("properties") => text.replace("\\\n", "").split("\n#---").map(assignments).collect(),
        Some("xml") => {
            let pair = |it: roxmltree::Node| Some((plain(it.attribute("name")?), it.attribute("value")?.into()));
            vec![crate::source::xml::parse(file, text)?.descendants().filter_map(pair).collect()]
        }
        // A value that the build has yet to fill in starts with `@`, which YAML reserves.
        _ => {
            let documents = yaml::parse(file, &text.replace(" @", " _@"))?;
            documents.iter().map(|it| flatten("", it).into_iter().collect()).collect()
        }
    })
}

/// The line is named and not quoted, since settings hold passwords.
fn unread(problem: &Diagnostic, file: FileId, sources: &Sources) -> Diagnostic {
    let Location { file, line, .. } = sources.locate(problem.span.unwrap_or(Span::start_of(file)));
    Diagnostic::warning("not-read", format!("the settings in {file}:{line} are not read: {}", problem.message))
}

fn assignments(text: &str) -> Document {
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
    let pairs = lines.filter_map(|line| line.split_once(['=', ':']));
    pairs.map(|(key, value)| (plain(key), value.trim().replace("\\:", ":"))).collect()
}

fn flatten(key: &str, yaml: &Yaml) -> Vec<(String, String)> {
    match &yaml.value {
        Value::Scalar(text) => vec![(key.into(), text.clone())],
        Value::List(items) => vec![(key.into(), items.iter().filter_map(Yaml::scalar).join(","))],
        Value::Map(entries) => {
            let inner =
                |(name, value): &(Yaml, Yaml)| flatten(&format!("{key}{}", plain(name.scalar().unwrap_or(""))), value);
            entries.iter().flat_map(inner).collect()
        }
        Value::Alias => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_on_profiles_nest() {
        let holds = |expression| holds(expression, &|name| name == "a");
        assert!(holds("a") && holds("!b") && holds("b | a") && holds("a & !(b | c)") && holds("!(a & b)"));
        assert!(!holds("b") && !holds("!a") && !holds("a & b") && !holds("!(b | a)"));
    }

    #[test]
    fn placeholders_have_defaults_and_a_circle_has_no_value() {
        let values = assignments("a=${b}/${c:${b}}\nb: x\nloop=${loop}");
        let properties = Properties { values, profiles: Vec::new(), warnings: Vec::new() };
        assert_eq!(properties.get(&["a"]).as_deref(), Some("x/x"));
        assert_eq!(properties.get(&["loop"]), None);
    }
}
