//! Results on standard output; diagnostics and progress on standard error; Ctrl-C.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};
use schemars::JsonSchema;
use serde::Serialize;
use tracelift::{Diagnostic, Error, Options, TextStyle};

use super::arguments::Format;

pub const INTERRUPTED: u8 = 130;
/// A search that is over by then shows no progress.
const QUIET: Duration = Duration::from_secs(1);
/// Between lines of progress, where they cannot replace each other.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// The output of tracelift with `--format json`. Later releases only add members.
#[derive(Serialize, JsonSchema)]
pub struct Output<T> {
    /// The version of this format: 1.
    pub schema: u32,
    #[serde(flatten)]
    pub body: T,
}

pub struct Console {
    pub format: Format,
    interrupted: Arc<AtomicBool>,
    /// While a search runs, Ctrl-C lets it stop its checkers and remove their folders.
    searching: Arc<AtomicBool>,
}

/// Set once nobody reads standard output any more.
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

impl Console {
    pub fn new(format: Format) -> Self {
        let console = Self { format, interrupted: Arc::default(), searching: Arc::default() };
        let (interrupted, searching) = (Arc::clone(&console.interrupted), Arc::clone(&console.searching));
        let stop = move || {
            interrupted.store(true, Ordering::SeqCst);
            if !searching.load(Ordering::SeqCst) {
                std::process::exit(INTERRUPTED.into());
            }
        };
        ctrlc::set_handler(stop).ok();
        console
    }

    pub fn is_closed(&self) -> bool {
        IS_CLOSED.load(Ordering::Relaxed)
    }

    pub fn was_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    /// Runs a search with options that report its progress and that Ctrl-C reaches.
    pub fn searching<T>(&self, search: impl FnOnce(Options) -> T) -> T {
        let (spinner, start) = (Arc::new(OnceLock::new()), Instant::now());
        let (shown, last_line) = (Arc::clone(&spinner), std::sync::Mutex::new(start));
        let mut options = Options::default();
        options.interrupted = Arc::clone(&self.interrupted);
        options.progress = Arc::new(move |message| {
            if std::io::stderr().is_terminal() {
                if start.elapsed() > QUIET {
                    shown.get_or_init(|| new_spinner(start)).set_message(message.to_owned());
                }
            } else if let Some(mut last) = last_line.lock().ok().filter(|last| last.elapsed() > LOG_INTERVAL) {
                *last = Instant::now();
                remark(&format!("{} s: {message}\n", start.elapsed().as_secs()));
            }
        });
        self.searching.store(true, Ordering::SeqCst);
        let result = search(options);
        self.searching.store(false, Ordering::SeqCst);
        spinner.get().into_iter().for_each(ProgressBar::finish_and_clear);
        result
    }

    pub fn style(&self) -> TextStyle {
        style_for(AutoStream::choice(&std::io::stdout()))
    }

    /// The one JSON object, or the diagnostics and then the text.
    pub fn show<T: Serialize>(
        &self,
        body: &T,
        diagnostics: &[Diagnostic],
        text: impl FnOnce(TextStyle) -> String,
    ) -> Result<(), Error> {
        if self.format == Format::Json {
            let json = serde_json::to_string_pretty(&Output { schema: 1, body });
            return print(&(json.map_err(|error| Diagnostic::error("unwritable", error.to_string()))? + "\n"));
        }
        self.warn(diagnostics);
        print(&text(self.style()))
    }

    /// On standard error, in either format.
    pub fn warn(&self, diagnostics: &[Diagnostic]) {
        let style = style_for(AutoStream::choice(&std::io::stderr()));
        diagnostics.iter().for_each(|diagnostic| remark(&(diagnostic.to_text(&style) + "\n")));
    }
}

fn style_for(colour: ColorChoice) -> TextStyle {
    let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let mut style = TextStyle::default();
    style.colour = colour != ColorChoice::Never;
    style.width = columns.or_else(|| terminal_size::terminal_size_of(std::io::stdout()).map(|size| size.0.0.into()));
    style
}

/// A bar for input that is read in parts. It is drawn only on a terminal.
pub fn show_parts(done: usize, all: usize) {
    static BAR: OnceLock<ProgressBar> = OnceLock::new();
    let bar = BAR.get_or_init(|| {
        ProgressBar::new(0).with_style(
            ProgressStyle::with_template("{elapsed} {wide_bar} {pos}/{len} entry points")
                .unwrap_or_else(|_| ProgressStyle::default_bar()),
        )
    });
    if done == 1 {
        bar.reset();
    }
    bar.set_length(all as u64);
    if done == all { bar.finish_and_clear() } else { bar.set_position(done as u64) }
}

fn new_spinner(start: Instant) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
    let spinner = ProgressBar::new_spinner().with_elapsed(start.elapsed());
    style.into_iter().for_each(|style| spinner.set_style(style));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Diagnostic::error("unwritable", format!("cannot write the results: {error}")).into())
        }
        result => {
            IS_CLOSED.store(result.is_err(), Ordering::Relaxed);
            Ok(())
        }
    }
}

pub fn remark(text: &str) {
    std::io::stderr().write_all(text.as_bytes()).ok();
}
