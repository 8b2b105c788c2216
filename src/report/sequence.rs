//! A trace as a sequence chart in SVG, Mermaid and PlantUML.

use std::fmt::Write;

use super::page::printable;
use super::svg::{STYLE, Svg, shortened, text_width};
use crate::results::{Message, Trace};

const ROW: f64 = 28.0;
const MARGIN: f64 = 44.0;
const LONGEST_LABEL: usize = 46;

/// One line of a chart.
enum Row<'a> {
    Step(usize),
    /// With the step that it is drawn beside.
    Message(usize, &'a Message),
    LoopStart,
    LoopEnd,
}

fn lanes(trace: &Trace) -> Vec<&str> {
    if trace.participants.is_empty() { vec!["run"] } else { trace.participants.iter().map(String::as_str).collect() }
}

/// A message that no step sent is drawn where it is taken.
fn rows(trace: &Trace) -> Vec<Row<'_>> {
    let (mut rows, loops) = (Vec::new(), trace.loop_start.filter(|&start| start < trace.steps.len()));
    for (at, step) in trace.steps.iter().enumerate() {
        let message = |index: &usize| Row::Message(at, &trace.messages[*index]);
        rows.extend((loops == Some(at)).then_some(Row::LoopStart));
        rows.extend(step.receives.iter().filter(|&&it| trace.messages[it].sent.is_none()).map(message));
        rows.push(Row::Step(at));
        rows.extend(step.sends.iter().map(message));
    }
    rows.extend(loops.map(|_| Row::LoopEnd));
    rows
}

/// With `styled` it carries its own style sheet, for use outside a report.
pub fn svg(trace: &Trace, styled: bool) -> String {
    let (lanes, rows) = (lanes(trace), rows(trace));
    let events: Vec<String> = trace.steps.iter().map(|step| shortened(&step.event, LONGEST_LABEL)).collect();
    let mut widths: Vec<f64> =
        lanes.iter().map(|name| text_width(&shortened(name, LONGEST_LABEL)).max(110.0) + 30.0).collect();
    for (step, event) in trace.steps.iter().zip(&events) {
        let lane = step.actor.unwrap_or(0);
        widths[lane] = widths[lane].max(text_width(event) + 30.0);
    }
    for message in &trace.messages {
        let lane = message.from.map_or(message.to, |from| from.min(message.to));
        widths[lane] = widths[lane].max(
            text_width(&shortened(&message.label, LONGEST_LABEL))
                * if message.from.is_some_and(|it| it != message.to) { 1.0 } else { 2.0 }
                + 44.0,
        );
    }
    let centres: Vec<f64> =
        widths.iter().scan(MARGIN, |left, width| Some(std::mem::replace(left, *left + width) + width / 2.0)).collect();
    let (right, y) = (MARGIN + widths.iter().sum::<f64>() + 10.0, |row: usize| 62.0 + ROW * row as f64);
    let mut svg = Svg::new([0.0, 0.0, right, y(rows.len())], "sequence chart");
    if styled {
        svg.content("style", &[], &STYLE.replace('\n', " "));
    }
    if let Some(start) = rows.iter().position(|row| matches!(row, Row::LoopStart)) {
        svg.rect([4.0, y(start) - 10.0, right - 8.0, y(rows.len() - 1) - y(start) + 20.0], 6.0, "loop");
    }
    centres.iter().for_each(|&x| svg.line(&[(x, 36.0), (x, y(rows.len()) - 8.0)], "lifeline"));
    let step_rows: Vec<usize> =
        rows.iter().enumerate().filter(|row| matches!(row.1, Row::Step(_))).map(|row| row.0).collect();
    for (at, row) in rows.iter().enumerate() {
        match *row {
            Row::LoopStart => svg.text((12.0, y(at) + 6.0), "looping", "repeats for ever"),
            Row::LoopEnd => svg.text(
                (12.0, y(at) + 2.0),
                "looping",
                &format!("↑ back to step {}", trace.loop_start.unwrap_or(0) + 1),
            ),
            Row::Step(step) => {
                let (x, half) = (centres[trace.steps[step].actor.unwrap_or(0)], text_width(&events[step]) / 2.0 + 9.0);
                svg.open("g", &[("data-step", &(step + 1))]);
                svg.text((MARGIN - 8.0, y(at) + 4.0), "end faint", &(step + 1).to_string());
                svg.rect(
                    [x - half, y(at) - 11.0, 2.0 * half, 22.0],
                    6.0,
                    if trace.steps[step].assumed.is_some() { "node dashed" } else { "node" },
                );
                svg.text((x, y(at) + 4.0), "middle", &events[step]);
                svg.close("g");
            }
            Row::Message(step, message) => {
                let (to, level, label) = (centres[message.to], y(at) + 6.0, shortened(&message.label, LONGEST_LABEL));
                let from = message.from.map(|from| centres[from]).filter(|&from| from != to);
                svg.open("g", &[("data-step", &(step + 1))]);
                match from {
                    Some(from) => svg.arrow(&[(from, level), (to, level)], "edge"),
                    None if message.from.is_some() => svg.arrow(
                        &[(to, level - 12.0), (to + 16.0, level - 12.0), (to + 16.0, level), (to, level)],
                        "edge",
                    ),
                    None => svg.arrow(&[(to + 18.0, level), (to, level)], "edge"),
                }
                svg.text(from.map_or((to + 22.0, level), |from| (from.min(to) + 14.0, level - 5.0)), "halo", &label);
                // The message waits on the lifeline until the step that takes it.
                let waits_until = message.taken.map(|taken| step_rows[taken]).filter(|&row| row > at);
                waits_until.into_iter().for_each(|row| svg.line(&[(to, level), (to, y(row) - 11.0)], "waiting"));
                svg.close("g");
            }
        }
    }
    // Last, so that the names lie above the rest when a page moves them along.
    svg.open("g", &[("class", &"names")]);
    svg.rect([0.0, 0.0, right, 38.0], 0.0, "backing");
    for (name, (&x, width)) in lanes.iter().zip(centres.iter().zip(&widths)) {
        svg.rect([x - width / 2.0 + 8.0, 8.0, width - 16.0, 28.0], 3.0, "node");
        svg.text((x, 26.0), "middle bold", &shortened(name, LONGEST_LABEL));
    }
    svg.close("g");
    svg.finish()
}

/// Both languages read marks in a label, and both take a character by its number. Some are marks only at the start
/// or in pairs.
fn by_number(text: &str, numbered: fn(u32) -> String) -> String {
    let is_plain = |before: Option<char>, letter: char| {
        let is_alone = before.is_some_and(|before| before != letter);
        letter.is_alphanumeric() || " ,()?".contains(letter) || (is_alone && ".=!'+-_[]".contains(letter))
    };
    let text = printable(text);
    let letters = [None].into_iter().chain(text.chars().map(Some)).zip(text.chars());
    letters
        .map(|(before, letter)| if is_plain(before, letter) { letter.into() } else { numbered(letter.into()) })
        .collect()
}

struct Language {
    head: &'static str,
    foot: &'static str,
    numbered: fn(u32) -> String,
    participant: fn(usize, &str) -> String,
    arrow: &'static str,
}

fn script(trace: &Trace, language: &Language) -> String {
    let (mut text, escaped) = (format!("{}\n", language.head), |label: &str| by_number(label, language.numbered));
    lanes(trace)
        .iter()
        .enumerate()
        .for_each(|(at, name)| _ = writeln!(text, "  participant {}", (language.participant)(at, &escaped(name))));
    for row in rows(trace) {
        _ = match row {
            Row::LoopStart => writeln!(text, "  loop for ever"),
            Row::LoopEnd => writeln!(text, "  end"),
            Row::Step(at) => writeln!(
                text,
                "  note over p{}: {}. {}",
                trace.steps[at].actor.unwrap_or(0),
                at + 1,
                escaped(&trace.steps[at].event)
            ),
            Row::Message(_, Message { from, to, label, .. }) => {
                writeln!(text, "  p{} {} p{to}: {}", from.unwrap_or(*to), language.arrow, escaped(label))
            }
        };
    }
    text + language.foot
}

pub fn mermaid(trace: &Trace) -> String {
    script(
        trace,
        &Language {
            head: "sequenceDiagram",
            foot: "",
            numbered: |code| format!("#{code};"),
            participant: |at, name| format!("p{at} as {name}"),
            arrow: "->>",
        },
    )
}

pub fn plantuml(trace: &Trace) -> String {
    script(
        trace,
        &Language {
            head: "@startuml",
            foot: "@enduml\n",
            // PlantUML also has `&#36;`, but crashes on that for `$` and `\`.
            numbered: |code| format!("<U+{code:04X}>"),
            participant: |at, name| format!("\"{name}\" as p{at}"),
            arrow: "->",
        },
    )
}
