//! What each command does.

use std::path::Path;

use serde_json::json;
use tracelift::{Diagnostic, Error, Model, Report, Status};

use super::arguments::{Check, Explore, Lift, Shown, Source, Task, Translate};
use super::console::Console;
use super::files;

pub fn run(task: &Task, console: &Console) -> Result<Status, Error> {
    match task {
        Task::Check(arguments) => check(arguments, console),
        Task::Translate(arguments) => translate(arguments, console),
        Task::Lift(arguments) => lift(arguments, console),
        Task::Explore(arguments) => explore(arguments, console),
        Task::Inspect(source) => inspect(source, console),
        Task::Init { folder } => init(folder, console),
        Task::Doctor => doctor(console),
    }
}

/// Loads a model, and makes sure that `outputs` can be written without harm.
fn load<'a>(source: &Source, outputs: impl IntoIterator<Item = &'a Path>) -> Result<Model, Error> {
    let model = Model::load(&source.input())?;
    for output in outputs {
        files::refuse_inputs(output, model.files().chain(source.inputs.iter().map(AsRef::as_ref)))?;
    }
    Ok(model)
}

fn outputs(shown: &Shown) -> impl Iterator<Item = &Path> {
    shown.export_trace.iter().map(|export| export.1.as_path())
}

fn check(Check { source, search, shown }: &Check, console: &Console) -> Result<Status, Error> {
    let model = load(source, outputs(shown))?;
    let report = console.searching(|options| model.check(&shown.configure(search.configure(options))))?;
    present(&model, &report, shown, console)
}

fn lift(Lift { source, trail, shown }: &Lift, console: &Console) -> Result<Status, Error> {
    let model = load(source, outputs(shown))?;
    outputs(shown).try_for_each(|output| files::refuse_inputs(output, [trail.as_path()].into_iter()))?;
    let report = console.searching(|options| model.lift(trail, &shown.configure(options)))?;
    present(&model, &report, shown, console)
}

fn present(model: &Model, report: &Report, shown: &Shown, console: &Console) -> Result<Status, Error> {
    if let Some(result) = report.results.iter().find(|result| result.trace.is_some()) {
        for (format, path) in &shown.export_trace {
            files::write(path, &model.export_trace(format, result)?)?;
        }
    }
    console.show(report, &report.diagnostics, |mut style| {
        style.statements = shown.statements;
        report.to_text(&style)
    })?;
    Ok(report.status())
}

fn translate(arguments: &Translate, console: &Console) -> Result<Status, Error> {
    let (format, output) = (arguments.to.to_lowercase(), arguments.output.as_deref());
    let model = load(&arguments.source, output)?;
    let text = match &arguments.mark {
        None => model.translate(&format, &file_name(arguments, &format))?,
        Some(name) => {
            let report = console.searching(|options| {
                let mut options = arguments.search.configure(options);
                (options.only, options.witness) = (vec![name.clone()], true);
                model.check(&options)
            })?;
            let trace = report.results.iter().find_map(|result| result.trace.as_ref());
            model.draw(
                &format,
                trace.ok_or_else(|| Diagnostic::error("usage", format!("`{name}` has no run to mark")))?,
            )?
        }
    };
    output.map_or(Ok(()), |path| files::write(path, &text))?;
    let (warnings, printed) = (&model.inspection().diagnostics, output.is_none().then_some(text));
    console.show(&json!({ "diagnostics": warnings, "text": printed }), warnings, |_| {
        printed.clone().unwrap_or_default()
    })?;
    Ok(Status::Success)
}

/// The name under which the user is likely to save the text, for the commands in its header.
fn file_name(arguments: &Translate, format: &str) -> String {
    let extension = match format {
        "promela" => "pml",
        "maria" => "pn",
        other => other,
    };
    let path = arguments.output.clone().unwrap_or_else(|| arguments.source.inputs[0].with_extension(extension));
    path.file_name().map_or_else(|| format!("model.{extension}"), |name| name.to_string_lossy().into_owned())
}

fn explore(Explore { source, search }: &Explore, console: &Console) -> Result<Status, Error> {
    let model = load(source, None)?;
    let counts = console.searching(|options| model.explore(&search.configure(options)))?;
    console.show(&counts, &counts.diagnostics, |style| counts.to_text(&style))?;
    Ok(counts.status())
}

fn inspect(source: &Source, console: &Console) -> Result<Status, Error> {
    let inspection = tracelift::inspect(&source.input());
    console.show(&inspection, &inspection.diagnostics, |style| inspection.to_text(&style))?;
    Ok(inspection.status())
}

fn init(folder: &Path, console: &Console) -> Result<Status, Error> {
    let path = folder.join("tracelift.toml");
    if path.exists() {
        return Err(files::unwritable(&path, "it is there already"));
    }
    files::write(&path, &tracelift::init(folder)?)?;
    let file = path.display().to_string();
    console.show(&json!({ "diagnostics": [], "file": file }), &[], |_| format!("wrote {file}\n"))?;
    Ok(Status::Success)
}

fn doctor(console: &Console) -> Result<Status, Error> {
    let checkers = tracelift::doctor();
    console.show(&json!({ "diagnostics": [], "checkers": checkers }), &[], |_| {
        let lines = checkers.iter().map(|checker| match checker.installed {
            true => format!("{:<9}found    {}\n", checker.name, checker.detail),
            false => format!("{:<9}missing  {}\n{:18}install: {}\n", checker.name, checker.detail, "", checker.install),
        });
        ["builtin  found    part of tracelift; checks every kind of property\n".to_owned()]
            .into_iter()
            .chain(lines)
            .collect()
    })?;
    Ok(Status::Success)
}
