//! Reads the command line, runs one command, and gives its exit code.

mod arguments;
mod commands;
mod console;
mod files;
mod jobs;
mod schema;
mod simulate;
mod swarm;
mod sweep;
mod watch;
mod watchdog;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use itertools::Itertools;
use tracelift::{Diagnostic, Error, Status};

use arguments::{Arguments, Format, Task};
use console::{Console, print};

pub fn run() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) if usage.use_stderr() && asks_for_json() => {
            let message = usage.to_string();
            let problem = Diagnostic::error("usage", message.trim_start_matches("error: ").trim_end());
            return refuse(&Console::new(Format::Json), &problem.into(), Status::BadInput);
        }
        Err(usage) => usage.exit(),
    };
    let console = Console::new(arguments.format);
    report_panics(arguments.format);
    match dispatch(&arguments.command, &console) {
        _ if console.was_interrupted() => console::INTERRUPTED.into(),
        Ok(status) => status.exit_code().into(),
        Err(error) => refuse(&console, &error, Status::BadInput),
    }
}

/// A release build does not unwind, so the hook itself has to give the error and the exit code.
fn report_panics(format: Format) {
    let print_message = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_message(panic);
        let error = Diagnostic::error("internal", "tracelift met a bug of its own");
        refuse(&Console::new(format), &error.into(), Status::Failed);
        std::process::exit(Status::Failed.exit_code().into());
    }));
}

fn dispatch(task: &Task, console: &Console) -> Result<Status, Error> {
    match task {
        Task::Check(arguments) if arguments.watch => watch::run(arguments, console),
        Task::Check(arguments) => commands::check(arguments, console, arguments.place.dir.is_none()),
        Task::Translate(arguments) => commands::translate(arguments, console),
        Task::Lift(arguments) => commands::lift(arguments, console),
        Task::Explore(arguments) => commands::explore(arguments, console),
        Task::Inspect(source) => commands::inspect(source, console),
        Task::Init { folder } => commands::init(folder, console),
        Task::Crawl(arguments) => commands::crawl(arguments, console),
        Task::Doctor => commands::doctor(console),
        Task::Simulate(arguments) => simulate::run(arguments, console),
        Task::Replay(arguments) => commands::replay(arguments, console),
        Task::Sweep(arguments) => sweep::run(arguments, console),
        Task::SweepJob { plan, job } => {
            let (plan, task) = jobs::Plan::open(plan, *job)?;
            plan.mark_started(*job)?;
            match &task {
                Task::Sweep(arguments) => sweep::run_job(&plan, *job, arguments, console),
                Task::Check(arguments) => swarm::run_job(&plan, *job, arguments, console),
                _ => Err(Diagnostic::error("sweep", "this plan is neither of a sweep nor of a swarm").into()),
            }
        }
        Task::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "tracelift", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| Status::Success)
        }
        Task::Man { folder } => commands::man(folder.as_deref()).map(|()| Status::Success),
        Task::Schema => print(&schema::text()).map(|()| Status::Success),
    }
}

fn refuse(console: &Console, error: &Error, status: Status) -> ExitCode {
    console.show(error, &error.diagnostics, |_| String::new()).ok();
    status.exit_code().into()
}

/// For a command line that clap refuses.
fn asks_for_json() -> bool {
    let words = std::env::args_os().chain([Default::default()]);
    words.tuple_windows().any(|(word, next)| word == "--format=json" || (word == "--format" && next == "json"))
}
