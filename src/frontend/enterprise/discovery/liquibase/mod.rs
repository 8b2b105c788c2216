//! The SQL that Liquibase runs for a changelog on an empty database.

mod change;
mod element;

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use self::change::Changes;
use self::element::Element;
use super::layout::name_of;
use super::properties::holds;
use super::script::{is_script, tables_created};
use super::{Project, Sql, Vendor};
use crate::frontend::enterprise::project::has_extension;
use crate::limits;
use crate::source::{Diagnostic, Fallible, FileId, Sources, Span, with_slashes};

/// Bytes at the start of a file that tell whether it is a changelog.
const HEAD: u64 = 4_096;
/// What a change set may hold beside its changes.
const REMARKS: &[&str] = &["comment", "rollback", "validCheckSum", "preConditions", "tagDatabase", "empty", "output"];

pub fn is_changelog(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_tree = ["xml", "yaml", "yml", "json"].iter().any(|it| has_extension(path, it));
    if is_tree || is_script(path) {
        _ = std::fs::File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head));
    }
    let head = String::from_utf8_lossy(&head);
    let marks = ["<databaseChangeLog", "databaseChangeLog:", "\"databaseChangeLog\""];
    if is_tree { marks.iter().any(|mark| head.contains(mark)) } else { is_formatted(&head) }
}

fn is_formatted(script: &str) -> bool {
    script.trim_start().lines().next().is_some_and(|line| line.to_lowercase().contains("liquibase formatted sql"))
}

/// The statements, and an error for each part that cannot be read.
pub fn read(project: &Project, sources: &mut Sources, path: &Path) -> (Vec<Sql>, Vec<Diagnostic>) {
    let settings = project.properties(path);
    let mut run = Run {
        project,
        sources,
        vendor: project.vendor(path).unwrap_or(Vendor::PREFERRED),
        contexts: settings.list(&["spring.liquibase.contexts", "quarkus.liquibase.contexts"]),
        labels: settings.get(&["spring.liquibase.label-filter", "spring.liquibase.labels"]),
        properties: FxHashMap::default(),
        seen: FxHashSet::default(),
        depth: 0,
        changes: Changes::default(),
        problems: Vec::new(),
    };
    run.changelog(path);
    (run.changes.statements, run.problems)
}

struct Run<'a> {
    project: &'a Project,
    sources: &'a mut Sources,
    vendor: Vendor,
    contexts: Vec<String>,
    labels: Option<String>,
    properties: FxHashMap<String, String>,
    seen: FxHashSet<PathBuf>,
    depth: usize,
    changes: Changes,
    problems: Vec<Diagnostic>,
}

/// Liquibase's `and`, `or`, `not` and commas, as symbols.
fn in_symbols(expression: &str) -> String {
    let spaced = expression.to_lowercase().replace(',', " | ").replace('(', " ( ").replace(')', " ) ");
    let symbol =
        |word| [("and", "&"), ("or", "|"), ("not", "!")].iter().find(|it| it.0 == word).map_or(word, |it| it.1);
    spaced.split_whitespace().map(symbol).join(" ")
}

impl Run<'_> {
    /// A change set runs once, however often its file is included.
    fn changelog(&mut self, path: &Path) {
        if self.depth < limits::NESTING && self.seen.insert(path.into()) {
            self.depth += 1;
            let outcome = self.file(path);
            self.problems.extend(outcome.err());
            self.depth -= 1;
        }
    }

    fn file(&mut self, path: &Path) -> Fallible<()> {
        let file = self.sources.read_lossy(path)?;
        let text = self.sources.text(file);
        let root = match () {
            _ if is_script(path) => {
                self.script(path, file, &text);
                return Ok(());
            }
            _ if has_extension(path, "xml") => Element::from_xml(file, &text)?,
            _ => Element::from_yaml(file, &text)?,
        };
        if !self.applies(&|name| root.get(name)) {
            return Ok(());
        }
        for mut element in root.children {
            element.rewrite(&|text| self.expand(text));
            if self.applies(&|name| element.get(name)) {
                let outcome = self.entry(path, &element);
                self.problems.extend(outcome.err());
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path, element: &Element) -> Fallible<()> {
        match (&*element.name, element.get("name").zip(element.get("value"))) {
            // The first value stays.
            ("property", Some((name, value))) => _ = self.properties.entry(name.into()).or_insert(value.into()),
            ("include", _) => {
                let included = self.files(path, element, "file")?;
                self.changelog(&included[0]);
            }
            ("includeAll", _) => {
                let found = self.files(path, element, "path")?.into_iter();
                let found = found.filter(|it| is_script(it) || is_changelog(it));
                found.sorted_by_cached_key(|it| with_slashes(it)).for_each(|it| self.changelog(&it));
            }
            ("changeSet", _) => self.change_set(path, element)?,
            ("preConditions", _) => {}
            _ => self.changes.unknown(element),
        }
        Ok(())
    }

    fn change_set(&mut self, path: &Path, set: &Element) -> Fallible<()> {
        // A precondition that fails stops the application, unless it is told to go on.
        let skips = |it: &&Element| matches!(it.get("onFail"), Some("MARK_RAN" | "CONTINUE"));
        for guard in set.all("preConditions").filter(skips) {
            match self.is_met(guard) {
                Some(true) => {}
                Some(false) => return Ok(()),
                None => self.assume_met(guard.span),
            }
        }
        for change in set.children.iter().filter(|it| !REMARKS.contains(&&*it.name)) {
            match &*change.name {
                _ if !self.applies(&|name| change.get(name)) => {}
                "sqlFile" => {
                    let script = self.files(path, change, "path")?.remove(0);
                    let file = self.sources.read_lossy(&script)?;
                    self.script(&script, file, &self.sources.text(file));
                }
                "loadData" | "loadUpdateData" => {
                    let file = self.sources.read_lossy(&self.files(path, change, "file")?[0])?;
                    self.changes.load(change, &self.sources.text(file));
                }
                _ => self.changes.apply(change, self.vendor),
            }
        }
        Ok(())
    }

    fn assume_met(&mut self, span: Span) {
        let message = "this precondition is not modelled, and is taken as met";
        self.problems.push(Diagnostic::warning("sql-skipped", message).at(span));
    }

    fn is_met(&self, condition: &Element) -> Option<bool> {
        let parts = || condition.children.iter().map(|it| self.is_met(it)).collect::<Option<Vec<_>>>();
        let so_far = || self.changes.statements.iter().flat_map(Sql::words).collect_vec();
        match &*condition.name {
            "preConditions" | "and" => Some(!parts()?.contains(&false)),
            "or" => Some(parts()?.contains(&true)),
            "not" => Some(!parts()?.contains(&true)),
            "dbms" => Some(self.is_for(condition.get("type")?)),
            "tableExists" => {
                let (words, table) = (so_far(), condition.get("tableName")?.to_lowercase());
                let may_be_gone = words
                    .iter()
                    .tuple_windows()
                    .any(|(verb, what)| verb == "drop" && what == "table" || verb == "rename" && what == "to");
                (!may_be_gone).then(|| tables_created(&words).contains(&table))
            }
            // What no statement has named yet does not exist.
            _ => {
                let keys = ["columnName", "indexName", "foreignKeyName", "sequenceName", "viewName", "constraintName"];
                let name =
                    keys.iter().find_map(|key| condition.get(key)).filter(|_| condition.name.ends_with("Exists"));
                (!so_far().contains(&name?.to_lowercase())).then_some(false)
            }
        }
    }

    /// Plain or formatted SQL.
    fn script(&mut self, path: &Path, file: FileId, text: &str) {
        if !is_formatted(text) && !text.contains("${") {
            return self.changes.statements.push(Sql::File(path.into()));
        }
        let (mut kept, mut is_on, mut is_rollback) = (String::new(), true, false);
        for line in text.split_inclusive('\n') {
            let remark = line.trim_start().strip_prefix("--").unwrap_or("").split_whitespace().collect_vec();
            let attribute = |name: &str| {
                let mut pairs = remark.iter().filter_map(|it| it.split_once(':'));
                pairs.find(|it| it.0 == name).map(|it| it.1.trim_matches('"'))
            };
            match remark.first().map(|word| word.to_lowercase()).as_deref() {
                Some("changeset") => {
                    is_on = self.applies(&attribute);
                    // The last statement of a change set needs no semicolon.
                    kept.push(';');
                    kept.extend(std::iter::repeat_n(' ', line.len() - 1));
                    continue;
                }
                Some("preconditions") if is_on && matches!(attribute("onFail"), Some("MARK_RAN" | "CONTINUE")) => {
                    self.assume_met(Span::new(file, kept.len()..kept.len() + line.trim_end().len()));
                }
                Some("property") if self.applies(&attribute) => {
                    if let Some((name, value)) = attribute("name").zip(attribute("value")) {
                        self.properties.entry(name.into()).or_insert(value.into());
                    }
                }
                _ => {}
            }
            is_rollback |= line.trim_start().starts_with("/* liquibase rollback");
            match is_on && !is_rollback {
                true => kept.push_str(line),
                false => kept.extend(std::iter::repeat_n(' ', line.len())),
            }
            is_rollback &= !line.contains("*/");
        }
        self.changes.statements.push(match self.expand(&kept) {
            expanded if expanded == kept => Sql::Excerpt(file, kept),
            expanded => Sql::Generated(Span::start_of(file), expanded),
        });
    }

    fn expand(&self, text: &str) -> String {
        let settings = self.project.properties(&self.project.layout.root);
        let mut parts = text.split("${");
        let first = parts.next().unwrap_or("").to_owned();
        parts.fold(first, |done, part| {
            let known = part.split_once('}').and_then(|(name, rest)| {
                let given = settings.get(&[&format!("spring.liquibase.parameters.{name}")]);
                Some(given.or_else(|| self.properties.get(name).cloned())? + rest)
            });
            done + &known.unwrap_or_else(|| format!("${{{part}"))
        })
    }

    fn is_for(&self, databases: &str) -> bool {
        let (excluded, listed): (Vec<_>, Vec<_>) =
            databases.split(',').map(str::trim).partition(|it| it.starts_with('!'));
        let is_own = |name: &str| name == "all" || Vendor::named(name) == Some(self.vendor);
        !excluded.iter().any(|it| is_own(&it[1..])) && (listed.is_empty() || listed.into_iter().any(is_own))
    }

    /// With no contexts in the settings, all run but those that are marked `@`.
    fn applies<'t>(&self, attribute: &dyn Fn(&str) -> Option<&'t str>) -> bool {
        let is_active =
            |name: &str| self.contexts.iter().any(|it| it.eq_ignore_ascii_case(name.trim_start_matches('@')));
        let is_in_context =
            |it: &str| self.contexts.is_empty() && !it.contains('@') || holds(&in_symbols(it), &is_active);
        let is_selected = |(own, filter): (&str, &String)| {
            holds(&in_symbols(filter), &|name| own.split(',').any(|it| it.trim().eq_ignore_ascii_case(name)))
        };
        attribute("ignore") != Some("true")
            && attribute("dbms").is_none_or(|it| self.is_for(it))
            && attribute("contextFilter").or_else(|| attribute("context")).is_none_or(is_in_context)
            && attribute("labels").zip(self.labels.as_ref()).is_none_or(is_selected)
    }

    /// The file that an attribute names, or those in its folder. Never empty.
    fn files(&self, changelog: &Path, element: &Element, key: &str) -> Fallible<Vec<PathBuf>> {
        let (layout, written) = (&self.project.layout, element.get(key).unwrap_or(""));
        let found: Vec<PathBuf> = if element.is("relativeToChangelogFile") {
            let mut place = changelog.with_file_name("");
            for part in Path::new(written).components() {
                match part {
                    Component::ParentDir if !name_of(&place).is_empty() => _ = place.pop(),
                    Component::ParentDir | Component::Normal(_) => place.push(part),
                    _ => {}
                }
            }
            let inside = layout.all().filter(|it| it.starts_with(&place)).map(Path::to_path_buf).collect_vec();
            if place.is_file() { vec![place] } else { inside }
        } else {
            layout.locate(written, changelog).into_iter().map(Path::to_path_buf).collect()
        };
        match found.is_empty() {
            true => Err(Diagnostic::error("unreadable", format!("there is no file at `{written}`")).at(element.span)),
            false => Ok(found),
        }
    }
}
