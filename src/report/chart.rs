//! A trace in the terminal: lifelines on the left, and on the right what each step does.
//!
//! The words are beside the chart and not in it, so that lanes can be narrow and twenty of them still fit.

use anstyle::Style;

use super::columns;
use super::page::{ACCENT, BOLD, CAUTION, DIM, PLAIN, Page, change_text, padded, width};
use crate::results::{Message, Step, Trace};

/// With more lifelines than this a chart is harder to read than the list of its steps.
const MOST_LANES: usize = 40;
/// Lines after which the names above the lanes are given again.
const LINES_PER_HEADER: usize = 45;

pub fn draw(page: &mut Page, trace: &Trace) {
    trace.opening.iter().for_each(|line| page.indented(2, PLAIN, line));
    if !trace.steps.is_empty() {
        page.gap();
        if trace.has_columns { columns::draw(page, trace, 2) } else { Chart::new(page, trace).draw() }
    }
    page.gap();
    for line in &trace.ending {
        // A command stays on one line, so that it can be copied.
        match line.strip_prefix("$ ") {
            Some(command) => page.line(&[(PLAIN, "    "), (PLAIN, command)]),
            None => page.indented(2, PLAIN, line),
        }
    }
    trace.conclusion.iter().for_each(|line| page.indented(2, BOLD, line));
    columns::list_repairs(page, trace, 2);
}

/// The step's event, with the name of the participant that acts.
pub fn heading(trace: &Trace, step: &Step) -> String {
    step.actor.map_or_else(|| step.event.clone(), |actor| format!("{}: {}", trace.participants[actor], step.event))
}

/// A step on one line, with what tells it from others of its name.
pub fn describe_step(trace: &Trace, step: &Step) -> String {
    let taken = step.receives.map(|message| format!("takes {}", trace.messages[message].label));
    let details = step.details.iter().filter(|detail| detail.source.is_none()).map(|detail| detail.text.clone());
    let changes = step.changes.iter().map(|(name, change)| change_text(name, change));
    let parts: Vec<String> =
        [heading(trace, step)].into_iter().chain(taken).chain(details.chain(changes).take(3)).collect();
    super::page::printable(&parts.join(", ")).into_owned()
}

/// The values of `--show`.
pub fn shown_values(step: &Step) -> impl Iterator<Item = String> {
    step.values.iter().map(|(expression, value)| format!("shown: {expression} = {value}"))
}

pub fn receipt_text(trace: &Trace, message: &Message) -> String {
    match (message.sent, message.from) {
        (Some(step), Some(from)) => {
            format!("takes {} from {} (step {})", message.label, trace.participants[from], step + 1)
        }
        (Some(step), None) => format!("takes {} (step {})", message.label, step + 1),
        (None, Some(from)) => format!("takes {} from {}", message.label, trace.participants[from]),
        (None, None) => format!("takes {} (there from the start)", message.label),
    }
}

pub fn sending_text(trace: &Trace, message: &Message) -> String {
    let fate = match (message.taken, message.sent.zip(trace.loop_start)) {
        _ if message.taken == message.sent => {
            return format!("sends {} to {}", message.label, trace.participants[message.to]);
        }
        (Some(step), _) => format!("taken in step {}", step + 1),
        (None, Some((sent, start))) if sent >= start => "still waiting when the cycle starts again".into(),
        (None, _) => "not taken".into(),
    };
    format!("sends {} to {} ({fate})", message.label, trace.participants[message.to])
}

struct Chart<'a> {
    page: &'a mut Page,
    trace: &'a Trace,
    /// The column of each lifeline; none if the steps are only listed.
    columns: Vec<usize>,
    /// Whether each name fits above its own lane.
    wide: bool,
    width: usize,
    number_width: usize,
    lines_since_header: usize,
}

impl<'a> Chart<'a> {
    fn new(page: &'a mut Page, trace: &'a Trace) -> Self {
        let names = if trace.participants.len() > MOST_LANES { &[][..] } else { &trace.participants };
        let room = page.style.width.unwrap_or(120) * 2 / 5;
        let wide = names.iter().map(|name| width(name).max(3) + 2).sum::<usize>() <= room;
        let (mut columns, mut used) = (Vec::new(), 0);
        for name in names {
            let lane = if wide { width(name).max(3) + 2 } else { (room / names.len()).clamp(2, 4) };
            columns.push(used + if wide { (lane - 3) / 2 } else { 0 });
            used += lane;
        }
        let width = if wide { used } else { columns.last().map_or(0, |last| last + 4) };
        let number_width = trace.steps.len().to_string().len() + 2;
        Self { page, trace, columns, wide, width, number_width, lines_since_header: usize::MAX }
    }

    fn draw(&mut self) {
        for (at, step) in self.trace.steps.iter().enumerate() {
            if self.lines_since_header >= LINES_PER_HEADER {
                self.header();
            }
            if self.trace.loop_start == Some(at) {
                self.rule("the cycle starts here");
            }
            self.step(at + 1, step);
        }
        if let Some(start) = self.trace.loop_start.filter(|&start| start < self.trace.steps.len()) {
            self.rule(&format!("back to step {}", start + 1));
        }
    }

    fn header(&mut self) {
        let (margin, names) = (" ".repeat(self.number_width + 2), &self.trace.participants);
        if self.wide && !self.columns.is_empty() {
            let line: String = names.iter().map(|name| padded(name, width(name).max(3) + 2)).collect();
            self.page.line(&[(PLAIN, &margin), (BOLD, &line)]);
        } else {
            for (name, &column) in names.iter().zip(&self.columns) {
                let passing: String = self.lifelines()[..column].iter().collect();
                self.page.line(&[(PLAIN, &margin), (DIM, &passing), (BOLD, name)]);
            }
        }
        self.lines_since_header = 0;
    }

    fn step(&mut self, number: usize, step: &Step) {
        let trace = self.trace;
        let mut lanes = self.lifelines();
        if let Some(&column) = step.actor.and_then(|actor| self.columns.get(actor)) {
            lanes[column] = '●';
        }
        self.row(&number.to_string(), lanes, BOLD, &format!("{}  [{}]", heading(trace, step), step.source.brief()));
        if let Some(message) = step.receives.map(|message| &trace.messages[message]) {
            // A message that no step of the run sent is drawn where it is taken.
            let lanes = if message.sent.is_none() { self.arrow(message) } else { self.lifelines() };
            self.row("", lanes, PLAIN, &format!("  {}", receipt_text(trace, message)));
        }
        step.assumed.iter().for_each(|assumed| self.remark(CAUTION, &format!("assumed: {assumed}")));
        for detail in &step.details {
            match &detail.source {
                None => self.remark(PLAIN, &detail.text),
                Some(place) if self.page.style.statements => {
                    self.remark(DIM, &format!("{}  {}", place.brief(), detail.text))
                }
                Some(_) => {}
            }
        }
        step.changes.iter().for_each(|(name, change)| self.remark(ACCENT, &change_text(name, change)));
        for message in step.sends.iter().map(|&message| &trace.messages[message]) {
            self.row("", self.arrow(message), PLAIN, &format!("  {}", sending_text(trace, message)));
        }
        shown_values(step).for_each(|line| self.remark(PLAIN, &line));
    }

    fn lifelines(&self) -> Vec<char> {
        let mut lanes = vec![' '; self.width];
        self.columns.iter().for_each(|&column| lanes[column] = '│');
        lanes
    }

    fn arrow(&self, message: &Message) -> Vec<char> {
        let mut lanes = self.lifelines();
        let column = |participant: usize| self.columns.get(participant).copied();
        let Some((from, to)) = message.from.and_then(column).zip(column(message.to)) else { return lanes };
        for cell in &mut lanes[from.min(to)..from.max(to)] {
            *cell = if *cell == '│' { '┼' } else { '─' };
        }
        lanes[to] = '│';
        match from.cmp(&to) {
            std::cmp::Ordering::Less => (lanes[from], lanes[to - 1]) = ('├', '►'),
            std::cmp::Ordering::Greater => (lanes[from], lanes[to + 1]) = ('┤', '◄'),
            std::cmp::Ordering::Equal => (lanes[from], lanes[from + 1]) = ('├', '↺'),
        }
        lanes
    }

    fn rule(&mut self, text: &str) {
        let lanes = self.lifelines().into_iter().map(|cell| if cell == '│' { '╪' } else { '═' }).collect();
        self.row("", lanes, CAUTION, &format!("══ {text} ══"));
    }

    fn remark(&mut self, style: Style, text: &str) {
        self.row("", self.lifelines(), style, &format!("  {text}"));
    }

    fn row(&mut self, number: &str, lanes: Vec<char>, style: Style, text: &str) {
        let (columns, later) = (self.number_width, String::from_iter(self.lifelines()));
        let (number, blank) = (format!("{number:>columns$}  "), " ".repeat(columns + 2));
        let lanes = String::from_iter(lanes);
        let drawn = if lanes == later { DIM } else { PLAIN };
        self.page.hanging(&[(BOLD, &number), (drawn, &lanes)], &[(PLAIN, &blank), (DIM, &later)], style, text);
        self.lines_since_header += 1;
    }
}
