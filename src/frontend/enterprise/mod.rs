//! Enterprise applications: an SQL schema, and Java transactions on it.
//!
//! `discovery` finds the files, and `sql` and `java` read them. `container` runs each entry point symbolically into a `draft`, through
//! `persistence`, `library`, `interpreter`, `database` and `flow`, each of which knows only those after it. `model`
//! gives the draft's values their domains and lowers it to the IR, and `concurrent` lets calls run at once. `story` and `java_test` tell the runs.

mod any;
mod application;
mod concurrent;
mod config;
mod container;
mod coverage;
mod database;
mod design;
mod discovery;
mod draft;
mod entry_points;
mod flow;
mod init;
mod inspect;
mod interpreter;
mod invocation;
mod isolation;
mod java;
mod java_test;
mod jdbc;
mod library;
mod mapper;
mod mapping;
mod model;
mod mybatis;
mod names;
mod narration;
mod options;
mod pairs;
mod persistence;
mod project;
mod reach;
mod request;
mod schema;
mod sequences;
mod settle;
mod single_calls;
mod sql;
mod story;
mod support;
mod validation;
mod wiring;
mod workers;

use std::path::{Path, PathBuf};

use itertools::Itertools;

use self::application::{Application, Platform};
use self::config::{Config, Settings};
use self::design::design;
use self::interpreter::Options;
use self::java::Program;
use self::project::{files_under, has_extension};
use self::schema::{Plan, read_schema};
use super::{Design, Formalism, Part, Probe, Reader};
use crate::property::{Declaration, parse_file};
use crate::source::{Diagnostic, Span};

pub const FORMALISM: Formalism = Formalism {
    name: "enterprise",
    title: "SQL schemas and Java transactions",
    recognises,
    options: options::OPTIONS,
    read: |reader| Part::only(read(reader)),
    init: |folder| init::init(folder, read),
};

fn recognises(probe: &Probe) -> bool {
    let has_table =
        |path: &Path| std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("[enterprise"));
    match probe.extension.as_str() {
        _ if probe.path.is_dir() => {
            has_table(&probe.path.join("tracelift.toml")) || discovery::is_application(probe.path)
        }
        "toml" => has_table(probe.path),
        extension => matches!(extension, "sql" | "ddl"),
    }
}

fn read(reader: &mut Reader) -> Option<Design> {
    let inputs = reader.inputs.clone();
    if inputs.iter().all(|input| !input.is_dir() && !has_extension(input, "toml")) {
        schema::read_scripts(reader, &inputs);
        return None;
    }
    let config: Config = reader.config_table("enterprise")?;
    let home = reader.config.and_then(|file| Path::new(reader.sources.name(file)).parent().map(Path::to_path_buf));
    let root = home.unwrap_or_else(|| inputs[0].clone());
    let mut platform = Platform::of(&root, reader.config.is_some());
    reader.diagnostics.extend(platform.project.applications().flat_map(|it| it.warnings.clone()));
    let plan = Plan::of(reader, &platform.project, &config);
    let mut listed = |list: &[config::Text], extension| project::listed(reader, &root, list, extension, reader.config);
    let (models, properties) = (listed(&config.models, "java"), listed(&config.properties, "props"));
    let mut sources = listed(&config.sources, "java");
    if config.sources.is_empty() {
        sources.extend(platform.project.layout.sources().map(Path::to_path_buf));
        sources.extend(
            inputs
                .iter()
                .filter(|it| it.is_dir() && !it.starts_with(&root) && reader.config.is_none())
                .flat_map(|it| files_under(it, "java")),
        );
        let missing = discovery::missing_modules(&platform.project.layout, &mut reader.sources);
        reader.diagnostics.extend(missing);
    }
    let java = sources.iter().filter(|path| !models.contains(path)).map(|path| (&**path, false));
    let java = java.chain(models.iter().map(|path| (&**path, true))).collect_vec();
    let units = project::parse_java(reader, &java, !config.sources.is_empty());
    let program = Program::new(&units);
    let vendor = plan.choice.vendor;
    let (mut schema, first_script) = read_schema(reader, plan, &program, &mut platform, &config);
    let declarations = read_properties(reader, &properties);
    reader.summarise("classes", program.classes.len());
    if schema.tables.is_empty() && !reader.has_errors() {
        let help =
            "name the script that creates them in tracelift.toml: `schema = [\"schema.sql\"]` under [enterprise]";
        let problem = Diagnostic::error("config", "the application has no tables").help(help);
        reader.report(Diagnostic { span: reader.config.or(first_script).map(Span::start_of), ..problem });
    }
    let settings = Settings::new(
        config,
        reader.config.or(first_script).filter(|_| !reader.has_errors())?,
        reader.config.is_some(),
    );
    let isolation = reader.or_report(options::isolation(reader, &settings, vendor, schema.dialect))?;
    // MySQL's scripts can be told by their text, and so can its statements.
    if let Some((server, _)) = isolation.filter(|_| schema.dialect != sql::Dialect::MySql) {
        schema.dialect = server.dialect();
    }
    let name = std::path::absolute(root.join("."))
        .ok()
        .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    let mut entities = mapping::entities(&program, &schema, &settings);
    // What the user writes may find a row by its key.
    if !settings.is_written && reader.declarations.is_empty() {
        let is_mapped =
            |table| entities.values().any(|it| it.managed && it.properties.iter().any(|it| it.table == table));
        if schema.hide_wide_keys(&is_mapped) {
            entities = mapping::entities(&program, &schema, &settings);
        }
    }
    let mappers = mapper::Mappers::read(&platform.project, &program, &mut reader.sources);
    let advice = Default::default();
    let mut setting = |name, default, allowed| reader.parameter_in(name, default, allowed) as usize;
    let mut app = Application {
        schema: &schema,
        program: &program,
        entities: &entities,
        mappers: &mappers,
        settings: &settings,
        platform: &platform,
        options: Options {
            ignored: settings.ignore.iter().map(|name| name.get_ref().as_str()).collect(),
            iterations: setting("ITERATIONS", 4, 1..=1_000),
            recursion: setting("RECURSION", 0, 0..=100),
        },
        elements: setting("ELEMENTS", 2, 0..=8),
        key_counts: Default::default(),
        concurrency: None,
        arguments: Vec::new(),
        advice: &advice,
    };
    reader.assumptions.extend(app.assumption_on_conditions());
    design(reader, &mut app, name.unwrap_or_else(|| "application".into()), &declarations, isolation)
}

fn read_properties(reader: &mut Reader, paths: &[PathBuf]) -> Vec<Declaration> {
    let mut declarations = Vec::new();
    // A file that was also given with `-p` is read already.
    for path in paths.iter().filter(|path| !reader.sources.names().any(|name| Path::new(name) == *path)).collect_vec() {
        let file = reader.sources.read(path);
        let Some(file) = reader.or_report(file) else { continue };
        declarations.extend(parse_file(file, &reader.sources.text(file), &mut reader.diagnostics));
    }
    declarations
}
