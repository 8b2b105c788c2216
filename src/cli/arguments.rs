//! The command line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, Parser, Subcommand, ValueEnum};
use itertools::Itertools;
use tracelift::{Input, Options, Reduction, Report, TraceFormat};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

const EXAMPLES: &str = "\
Examples:
  tracelift check design.obgg
  tracelift check process.bpel --ltl '[] (order -> <> ship)' --report report.html
  tracelift explore net.pnml --engine builtin
  tracelift translate design.obgg --to promela -o design.pml
  tracelift lift design.obgg --trail design.pml.trail

Exit codes:
  0 everything holds   1 a property is violated   2 bad usage or input
  3 something is unknown or incomplete   4 a checker failed or engines disagree";

/// Model-checks a design in its own notation, and shows counter-examples in that notation's terms
#[derive(Parser)]
#[command(name = "tracelift", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Task,
    /// How to write the results
    #[arg(long, global = true, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Reduce {
    Symmetry,
    PartialOrder,
    None,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Task {
    /// Decide the standard properties and your own, and show counter-examples
    #[command(after_help = "Examples:\n  tracelift check design.obgg --set N=3 --only served\n  \
        tracelift check net.pnml --invariant 'buffer <= 2' --engine all")]
    Check(Check),
    /// Write the model for a checker, or as a drawing
    #[command(after_help = "Examples:\n  tracelift translate design.obgg --to smv -o design.smv\n  \
        tracelift translate site.wag --to dot --mark private_needs_login")]
    Translate(Translate),
    /// Show a trail from a checker that you ran by hand
    #[command(after_help = "Example:\n  tracelift lift design.obgg --trail design.pml.trail")]
    Lift(Lift),
    /// Count the states and transitions
    #[command(after_help = "Example:\n  tracelift explore design.obgg --set N=4")]
    Explore(Explore),
    /// Show a random run, or choose one step by step
    #[command(
        after_help = "Examples:\n  tracelift simulate design.obgg --seed 7 --steps 30\n  tracelift simulate process.bpmn --interactive --report run.html"
    )]
    Simulate(Simulate),
    /// Tell whether a saved trace still fails on the model as it is now
    #[command(
        after_help = "Example:\n  tracelift check design.obgg --export trace=bug.json\n  tracelift replay design.obgg --trace bug.json"
    )]
    Replay(Replay),
    /// Check every combination of some parameters, here or on a Slurm cluster
    #[command(
        after_help = "Examples:\n  tracelift sweep shop --set O=1..3 --set C=1,2,4\n  tracelift sweep shop --set O=1..5 --dir results --slurm --sbatch=--mem=8G"
    )]
    Sweep(Sweep),
    /// One job of a sweep or a swarm
    #[command(hide = true)]
    SweepJob { plan: PathBuf, job: usize },
    /// Show what was read, what was abstracted, and every error and warning
    #[command(after_help = "Example:\n  tracelift inspect schema.sql")]
    Inspect(Source),
    /// Observe a running site of yours, as a stranger and as each user, and write its graph for check
    #[command(
        after_help = "Example:\n  tracelift crawl http://localhost:8000/ --config tracelift.toml -o site.wag\n  tracelift check site.wag"
    )]
    Crawl(Crawl),
    /// Write a first tracelift.toml for a project folder
    Init {
        /// The project
        folder: PathBuf,
    },
    /// Show which checkers were found, and how to get the others
    Doctor,
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  tracelift completions bash > ~/.local/share/bash-completion/completions/tracelift"
    )]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages
    #[command(after_help = "Example:\n  tracelift man ~/.local/share/man/man1")]
    Man {
        /// Gets a page for each command; without it, the main page is printed
        folder: Option<PathBuf>,
    },
    /// Print the JSON Schema of what --format json prints
    Schema,
}

#[derive(Args)]
#[command(mut_arg("dir", |dir| dir.requires("swarm").conflicts_with("watch")))]
pub struct Check {
    /// Check again whenever an input changes
    #[arg(long)]
    pub watch: bool,
    /// Accept the findings that this file lists, so that only new ones fail
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Only look for counter-examples, with so many differently seeded searches that need little memory
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub swarm: Option<u16>,
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub shown: Shown,
    #[command(flatten)]
    pub place: Jobs,
}

#[derive(Args)]
pub struct Translate {
    #[command(flatten)]
    pub source: Source,
    /// promela, smv, maria, ir, dot or wag
    #[arg(long, value_name = "FORMAT")]
    pub to: String,
    /// Write to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// In a drawing, mark the counter-example or witness of this property
    #[arg(long, value_name = "PROPERTY")]
    pub mark: Option<String>,
    #[command(flatten)]
    pub search: Search,
}

#[derive(Args)]
pub struct Crawl {
    /// The first page; no request leaves its origin
    pub url: String,
    /// The login, the users and the limits, under [web.crawl]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Write to this file and not to standard output
    #[arg(short, long, value_name = "FILE.wag")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Lift {
    #[command(flatten)]
    pub source: Source,
    /// SPIN's trail file, or the saved output of SPIN, NuSMV or MARIA
    #[arg(long, value_name = "FILE")]
    pub trail: PathBuf,
    #[command(flatten)]
    pub shown: Shown,
}

#[derive(Args)]
pub struct Replay {
    /// A file from --export trace=FILE
    #[arg(long, value_name = "FILE")]
    pub trace: PathBuf,
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub shown: Shown,
}

#[derive(Args)]
pub struct Simulate {
    /// The same seed gives the same run [default: a new one]
    #[arg(long)]
    pub seed: Option<u64>,
    /// The most steps of a random run
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(..=100_000))]
    pub steps: u32,
    /// Choose each step on standard input
    #[arg(short, long)]
    pub interactive: bool,
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub written: Written,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TableFormat {
    Text,
    Csv,
    Html,
}

#[derive(Args)]
pub struct Sweep {
    /// How many jobs run at once on this machine [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The form of the table; --format json gives JSON [default: by the ending of --output, or text]
    #[arg(long, value_enum, ignore_case = true)]
    table: Option<TableFormat>,
    /// Write the table to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Only these properties
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub only: Vec<String>,
    #[command(flatten)]
    pub place: Jobs,
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub search: Search,
}

#[derive(Args)]
#[command(next_help_heading = "Jobs")]
pub struct Jobs {
    /// Keep each result here, and run only the jobs that have none yet
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Submit the jobs as a Slurm job array, and wait for it; the nodes must share --dir, the model and tracelift
    #[arg(long, requires = "dir", group = "how")]
    pub slurm: bool,
    /// An option for sbatch, such as --sbatch=--mem=8G
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
    /// Print a command for each job that has no result, for GNU parallel
    #[arg(long, requires = "dir", group = "how")]
    pub print_jobs: bool,
    /// Run nothing, and show the results that are there
    #[arg(long, requires = "dir", group = "how")]
    pub collect: bool,
}

#[derive(Args)]
pub struct Explore {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub search: Search,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct Source {
    /// The model's files, folder or archive
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Read the input as this formalism
    #[arg(long, value_name = "FORMALISM", ignore_case = true,
        value_parser = PossibleValuesParser::new(tracelift::formalisms().map(|formalism| formalism.0)))]
    from: Option<String>,
    /// Override a parameter of the model; for sweep also with 1..3 or 1,2,4
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Use this file in place of the tracelift.toml beside the model
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Add the properties of a file
    #[arg(short, long, value_name = "FILE")]
    properties: Vec<PathBuf>,
    /// Add a condition that must hold in every state
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    invariant: Vec<String>,
    /// Add an LTL property
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    ltl: Vec<String>,
    /// Add a CTL property
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    ctl: Vec<String>,
    #[command(flatten)]
    own: FormalismOptions,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Search")]
pub struct Search {
    /// Who searches; auto runs our own engines beside an installed checker that suits each property
    #[arg(long, env = "TRACELIFT_ENGINE", default_value = "auto", ignore_case = true,
        value_parser = PossibleValuesParser::new(tracelift::engines()))]
    pub engine: String,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Give up past this size, such as 2GB [default: most of what is free]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// For our own engines [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// For the built-in engine [default: each where it is sound for check, none for explore]
    #[arg(long, value_name = "REDUCTION,...", value_delimiter = ',', value_enum, ignore_case = true)]
    reduce: Option<Vec<Reduce>>,
    /// Keep the generated files and the checkers' raw output here
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct Shown {
    /// Only these properties
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Also show a run to what is reachable, or to the fault or bound that leaves a verdict unknown
    #[arg(long)]
    pub witness: bool,
    #[command(flatten)]
    pub written: Written,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct Written {
    /// Show every statement of a step, with its line and values
    #[arg(long)]
    pub statements: bool,
    /// Show the value of this expression at each step
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub show: Vec<String>,
    /// Write an HTML report that needs no other file
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Write the verdicts as junit, sarif, code-scanning or baseline, or the first trace as svg, mermaid, plantuml, itf, trace or java
    #[arg(long, value_name = "FORMAT=FILE", value_parser = format_and_file)]
    pub export: Vec<(Export, PathBuf)>,
}

#[derive(Clone, Copy)]
pub enum Export {
    Verdicts(fn(&Report) -> String),
    Trace(TraceFormat),
}

/// The options that front ends declare, by name and value.
struct FormalismOptions(Vec<(&'static str, String)>);

impl Args for FormalismOptions {
    fn augment_args(command: Command) -> Command {
        command.args(tracelift::formalism_options().map(|option| {
            Arg::new(option.name).long(option.name).value_name(option.value).help(option.help).action(ArgAction::Append)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for FormalismOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = tracelift::formalism_options().flat_map(|option| {
            matches.get_many::<String>(option.name).into_iter().flatten().map(move |value| (option.name, value.clone()))
        });
        Ok(Self(values.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Source {
    pub fn named_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().chain(&self.config).chain(&self.properties)
    }

    pub fn input(&self) -> Input {
        self.input_with(&self.set)
    }

    pub fn input_with(&self, settings: &[String]) -> Input {
        let input = self.from.iter().fold(Input::new(&self.inputs), Input::formalism);
        let input = self.config.iter().fold(input, Input::config);
        let input = settings.iter().fold(input, Input::set);
        let input = self.properties.iter().fold(input, Input::properties);
        let input = self.invariant.iter().fold(input, Input::invariant);
        let input = self.ltl.iter().fold(input, Input::ltl);
        let input = self.ctl.iter().fold(input, Input::ctl);
        self.own.0.iter().fold(input, |input, (name, value)| input.option(*name, value))
    }
}

impl Search {
    pub fn configure(&self, mut options: Options) -> Options {
        options.engine = self.engine.to_lowercase();
        options.timeout = self.timeout;
        options.memory = self.memory.map(|size| size.0);
        options.threads = self.threads.map(usize::from);
        options.keep.clone_from(&self.keep);
        let reduction = |name: &Reduce| match name {
            Reduce::Symmetry => Some(Reduction::Symmetry),
            Reduce::PartialOrder => Some(Reduction::PartialOrder),
            Reduce::None => None,
        };
        options.reductions = self.reduce.as_ref().map(|names| names.iter().filter_map(reduction).collect());
        options
    }
}

impl Check {
    pub fn input(&self) -> Input {
        self.source.input().only(&self.shown.only)
    }

    pub fn configure(&self, options: Options) -> Options {
        let mut options = self.shown.configure(self.search.configure(options));
        options.swarm = self.swarm.map(|searches| 1..u64::from(searches) + 1);
        options
    }
}

impl Sweep {
    pub fn table_format(&self) -> TableFormat {
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let by_name = extension
            .and_then(|it| TableFormat::from_str(if it.eq_ignore_ascii_case("htm") { "html" } else { it }, true).ok());
        self.table.or(by_name).unwrap_or(TableFormat::Text)
    }

    pub fn jobs(&self) -> usize {
        self.jobs.map_or_else(cores, usize::from)
    }

    /// Jobs on one machine share its cores and its memory.
    pub fn configure(&self, options: Options) -> Options {
        let mut options = self.search.configure(options);
        options.only.clone_from(&self.only);
        if !self.place.slurm && self.jobs() > 1 {
            options.threads.get_or_insert(1);
            options.memory =
                Some(options.memory.unwrap_or_else(|| Options::default().memory_limit() / self.jobs() as u64));
        }
        options
    }
}

impl Written {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.export.iter().map(|export| &export.1).chain(&self.report).map(PathBuf::as_path)
    }
}

impl Shown {
    pub fn configure(&self, mut options: Options) -> Options {
        options.only.clone_from(&self.only);
        options.witness = self.witness;
        options
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above zero")
}

fn format_and_file(text: &str) -> Result<(Export, PathBuf), String> {
    let traces = TraceFormat::VALUES.iter().map(|&format| (format.name(), Export::Trace(format)));
    let verdicts = [
        ("junit", Export::Verdicts(Report::to_junit)),
        ("sarif", Export::Verdicts(Report::to_sarif)),
        ("code-scanning", Export::Verdicts(Report::to_code_scanning)),
        ("baseline", Export::Verdicts(Report::to_baseline)),
    ];
    let formats = verdicts.into_iter().chain(traces);
    let parts = text.split_once('=').filter(|(_, file)| !file.is_empty()).and_then(|(name, file)| {
        formats.clone().find(|format| format.0.eq_ignore_ascii_case(name)).map(|format| (format.1, file.into()))
    });
    parts.ok_or_else(|| format!("write FORMAT=FILE with one of {}", formats.map(|format| format.0).join(", ")))
}
