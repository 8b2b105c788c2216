//! `simulate`: a random run, or one that the user chooses on standard input.

use std::path::Path;

use tracelift::{Error, Model, Simulation, Status, TraceFormat};

use super::arguments::Simulate;
use super::commands::{load_to_show, present};
use super::console::{Console, remark};
use super::files;

const HELP: &str =
    "a number takes that step; r [N] takes N at random; u undoes; c shows the chart; s FILE saves; q ends\n";

pub fn run(arguments: &Simulate, console: &Console) -> Result<Status, Error> {
    let model = load_to_show(&arguments.source, arguments.source.input(), &arguments.written)?;
    model.require_one_part()?;
    let (mut simulation, seed) = (model.simulate(), arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)));
    if arguments.interactive {
        interact(&model, &mut simulation, seed, console);
    } else {
        remark(&format!("seed {seed}\n"));
        simulation.wander(seed, arguments.steps as usize);
    }
    let report = simulation.report();
    present(model, &report, &arguments.written, console)
}

/// The dialogue is on standard error, so that standard output holds only the run.
fn interact(model: &Model, simulation: &mut Simulation, seed: u64, console: &Console) {
    let offer = |simulation: &Simulation| {
        simulation.broken_invariants().iter().for_each(|line| remark(&format!("{line}\n")));
        let choices = simulation.choices();
        choices.iter().zip(1..).for_each(|(choice, number)| remark(&format!("{number:>4}  {choice}\n")));
        remark(if choices.is_empty() { "no step is possible\n> " } else { "> " });
    };
    remark(HELP);
    offer(simulation);
    for (line, round) in std::io::stdin().lines().map_while(Result::ok).zip(0..) {
        let (word, rest) = line.trim().split_once(' ').map_or((line.trim(), ""), |(word, rest)| (word, rest.trim()));
        match (word.to_lowercase().as_str(), rest) {
            ("q" | "quit", _) => return,
            ("u" | "undo", _) => remark(if simulation.undo() { "" } else { "this is the start\n" }),
            ("c" | "chart", _) => remark(&simulation.trace().to_text(&console.style())),
            ("r" | "random", count) => {
                simulation.wander(seed.wrapping_add(round), count.parse::<u16>().map_or(1, usize::from))
            }
            ("s" | "save", file) if !file.is_empty() => {
                let text = files::refuse_inputs(Path::new(file), model.files())
                    .and_then(|()| model.export_trace_as(TraceFormat::Saved, &simulation.trace()));
                remark(
                    &text
                        .and_then(|text| files::write(Path::new(file), &text))
                        .map_or_else(|error| format!("{error}\n"), |()| format!("saved {file}\n")),
                );
            }
            (number, _) if number.parse::<usize>().is_ok_and(|number| number > 0 && simulation.take(number - 1)) => {}
            _ => remark(HELP),
        }
        offer(simulation);
    }
}
