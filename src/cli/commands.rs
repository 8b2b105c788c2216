//! The commands that load a model, ask the library one thing, and show the answer.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Instant;

use clap::CommandFactory;
use tracelift::{Baseline, Diagnostic, Error, Input, Model, Models, Options, Report, Status, Target, Verdict};

use super::arguments::{Arguments, Check, Crawl, Explore, Export, Lift, Replay, Shown, Source, Translate, Written};
use super::console::{Console, print, remark};
use super::schema::{Checkers, Initialised, Translation};
use super::watchdog::{self, Phase};
use super::{files, swarm};

/// Loads a model, and makes sure that `outputs` can be written without harm.
fn load<'a>(source: &Source, outputs: impl IntoIterator<Item = &'a Path>) -> Result<Model, Error> {
    load_input(source, source.input(), outputs)
}

/// For a command that shows runs.
pub fn load_to_show(source: &Source, input: Input, written: &Written) -> Result<Model, Error> {
    load_input(source, written.show.iter().fold(input, Input::show), written.paths())
}

fn load_input<'a>(source: &Source, input: Input, outputs: impl IntoIterator<Item = &'a Path>) -> Result<Model, Error> {
    let model = Model::load(&input.progress(super::console::show_parts))?;
    refuse_inputs(source, model.files(), outputs)?;
    Ok(model)
}

fn refuse_inputs<'a, 'b>(
    source: &'b Source,
    read: impl Iterator<Item = &'b Path>,
    outputs: impl IntoIterator<Item = &'a Path>,
) -> Result<(), Error> {
    let inputs: Vec<&Path> = read.chain(source.inputs.iter().map(AsRef::as_ref)).collect();
    outputs.into_iter().try_for_each(|output| files::refuse_inputs(output, inputs.iter().copied()))
}

/// `is_watched` says whether the process may be ended at a limit.
pub fn check(arguments: &Check, console: &Console, is_watched: bool) -> Result<Status, Error> {
    let (started, Shown { witness, written, only }) = (Instant::now(), &arguments.shown);
    let configure = |options: Options| {
        let mut options = arguments.configure(options);
        // A page always shows how what can happen does.
        (options.started, options.witness) = (Some(started), *witness || written.report.is_some());
        options
    };
    if is_watched {
        watchdog::start(&configure(Options::default()), console.format);
    }
    let baseline = arguments.baseline.as_deref().map(Baseline::read).transpose()?;
    let models =
        Models::load(&written.show.iter().fold(arguments.input(), Input::show).progress(super::console::show_parts))?;
    refuse_inputs(&arguments.source, models.files().chain(arguments.baseline.as_deref()), written.paths())?;
    watchdog::enter(Phase::Checking);
    let report = match &arguments.place.dir {
        Some(folder) => swarm::run(&models, arguments, folder, console)?,
        None => Some(console.searching(|options| models.check(&configure(options)))?),
    };
    let Some(mut report) = report else { return Ok(Status::Success) };
    baseline.iter().for_each(|baseline| report.accept(baseline, only.is_empty()));
    let mut printed = report.clone();
    printed.results.iter_mut().filter(|it| !witness && it.verdict != Verdict::Violated).for_each(|it| it.trace = None);
    present_with(&models, &printed, &report, written, console)
}

pub fn lift(Lift { source, trail, shown }: &Lift, console: &Console) -> Result<Status, Error> {
    let model = load_to_show(source, source.input(), &shown.written)?;
    shown.written.paths().try_for_each(|output| files::refuse_inputs(output, [trail.as_path()].into_iter()))?;
    let report = console.searching(|options| model.lift(trail, &shown.configure(options)))?;
    present(model, &report, &shown.written, console)
}

pub fn replay(Replay { source, trace, shown }: &Replay, console: &Console) -> Result<Status, Error> {
    let model = load_to_show(source, source.input().formula_of(trace), &shown.written)?;
    shown.written.paths().try_for_each(|output| files::refuse_inputs(output, [trace.as_path()].into_iter()))?;
    let report = console.searching(|options| model.replay(trace, &shown.configure(options)))?;
    present(model, &report, &shown.written, console)
}

pub fn present(model: Model, report: &Report, written: &Written, console: &Console) -> Result<Status, Error> {
    present_with(&model.into(), report, report, written, console)
}

/// The verdicts are printed before any file is written, so that they are not lost with it.
fn present_with(
    models: &Models,
    report: &Report,
    for_page: &Report,
    written: &Written,
    console: &Console,
) -> Result<Status, Error> {
    console.show(report, &report.diagnostics, |mut style| {
        style.statements = written.statements;
        report.to_text(&style)
    })?;
    watchdog::enter(Phase::Writing(report.status()));
    let first = report.results.iter().find_map(|result| result.trace.as_ref()).or(report.run.as_ref());
    let export = |(format, path): &(Export, PathBuf)| match (*format, first) {
        (Export::Verdicts(write), _) => files::write(path, &write(report)),
        (Export::Trace(format), Some(trace)) => files::write(path, &models.export_trace_as(format, trace)?),
        (_, None) => {
            remark(&format!("there is no trace, so `{}` was not written\n", path.display()));
            Ok(())
        }
    };
    let page = written.report.iter().map(|path| files::write(path, &models.html_report(for_page)));
    let errors: Vec<Diagnostic> =
        written.export.iter().map(export).chain(page).filter_map(Result::err).flat_map(|it| it.diagnostics).collect();
    console.warn(&errors);
    Ok(if errors.is_empty() { report.status() } else { report.status().max(Status::BadInput) })
}

pub fn man(folder: Option<&Path>) -> Result<(), Error> {
    let Some(folder) = folder else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Arguments::command())
            .render(&mut page)
            .map_err(|error| files::unwritable(Path::new("-"), error))?;
        return print(&String::from_utf8_lossy(&page));
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .map_err(|error| files::unwritable(folder, error))
}

pub fn translate(arguments: &Translate, console: &Console) -> Result<Status, Error> {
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
    console.show(&Translation { diagnostics: warnings.clone(), text: printed.clone() }, warnings, |_| {
        printed.clone().unwrap_or_default()
    })?;
    Ok(Status::Success)
}

/// The name under which the user is likely to save the text, for the commands in its header.
fn file_name(arguments: &Translate, format: &str) -> String {
    let extension = format.parse().map_or(format, |target: Target| target.extension());
    let path = arguments.output.clone().unwrap_or_else(|| arguments.source.inputs[0].with_extension(extension));
    path.file_name().map_or_else(|| format!("model.{extension}"), |name| name.to_string_lossy().into_owned())
}

pub fn explore(Explore { source, search }: &Explore, console: &Console) -> Result<Status, Error> {
    let mut limits = search.configure(Options::default());
    limits.started = Some(Instant::now());
    watchdog::start(&limits, console.format);
    let model = load(source, None)?;
    watchdog::enter(Phase::Checking);
    let counts = console.searching(|mut options| {
        options.started = limits.started;
        model.explore(&search.configure(options))
    })?;
    console.show(&counts, &counts.diagnostics, |style| counts.to_text(&style))?;
    Ok(counts.status())
}

pub fn inspect(source: &Source, console: &Console) -> Result<Status, Error> {
    let inspection = tracelift::inspect(&source.input().progress(super::console::show_parts));
    console.show(&inspection, &inspection.diagnostics, |style| inspection.to_text(&style))?;
    Ok(inspection.status())
}

pub fn crawl(Crawl { url, config, output }: &Crawl, console: &Console) -> Result<Status, Error> {
    output.iter().try_for_each(|output| files::refuse_inputs(output, config.as_deref().into_iter()))?;
    let mut crawl = console.searching(|options| {
        tracelift::crawl(url, config.as_deref(), &|progress| {
            (options.progress)(progress);
            !options.interrupted.load(Ordering::SeqCst)
        })
    })?;
    if let Some(path) = output {
        files::write(path, &crawl.text.take().unwrap_or_default())?;
    }
    console.show(&crawl, &crawl.diagnostics, |_| {
        crawl.gaps.iter().take(10).for_each(|gap| remark(&format!("incomplete: {gap}\n")));
        remark(&format!("pages: {} ({} private), requests: {}\n", crawl.pages, crawl.private_pages, crawl.requests));
        crawl.text.clone().unwrap_or_default()
    })?;
    Ok(crawl.status())
}

pub fn init(folder: &Path, console: &Console) -> Result<Status, Error> {
    let path = folder.join("tracelift.toml");
    if path.exists() {
        return Err(files::unwritable(&path, "it is there already"));
    }
    files::write(&path, &tracelift::init(folder)?)?;
    let file = path.display().to_string();
    console.show(&Initialised { diagnostics: Vec::new(), file: file.clone() }, &[], |_| format!("wrote {file}\n"))?;
    Ok(Status::Success)
}

pub fn doctor(console: &Console) -> Result<Status, Error> {
    let checkers = tracelift::doctor();
    console.show(&Checkers { diagnostics: Vec::new(), checkers: checkers.clone() }, &[], |_| {
        let lines = checkers.iter().map(|checker| match checker.installed {
            true => format!("{:<9}found    {}\n", checker.name, checker.detail),
            false => format!("{:<9}missing  {}\n{:18}install: {}\n", checker.name, checker.detail, "", checker.install),
        });
        [
            "builtin  found    part of tracelift; checks every kind of property\n",
            "symbolic found    part of tracelift; for very large models, and all but LTL\n",
        ]
        .map(String::from)
        .into_iter()
        .chain(lines)
        .collect()
    })?;
    Ok(Status::Success)
}
