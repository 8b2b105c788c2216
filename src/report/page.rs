//! Lines of text for a terminal, in which a model's own text can never act as a control sequence.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::TextStyle;
use crate::results::{Change, PropertyResult, Verdict};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

pub struct Page {
    pub style: TextStyle,
    pub text: String,
}

/// Control characters are written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars().map(|c| if c.is_control() { c.escape_debug().collect() } else { c.to_string() }).collect()
}

pub fn width(text: &str) -> usize {
    printable(text).width()
}

pub fn padded(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(text))))
}

/// `4048866` as `4,048,866`.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `count: 1 → 2`, or what is new or gone.
pub fn change_text(name: &str, change: &Change) -> String {
    match (&change.before, &change.after) {
        (Some(before), Some(after)) => format!("{name}: {before} → {after}"),
        (None, after) => format!("+ {name}: {}", after.as_deref().unwrap_or("")),
        (Some(before), None) => format!("- {name}: {before}"),
    }
}

impl Page {
    pub fn new(style: &TextStyle) -> Self {
        Self { style: *style, text: String::new() }
    }

    pub fn line(&mut self, parts: &[(Style, &str)]) {
        for &(style, text) in parts.iter().filter(|part| !part.1.is_empty()) {
            let style = if self.style.colour { style } else { PLAIN };
            self.text.push_str(&format!("{style}{}{style:#}", printable(text)));
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// An empty line, unless the page is empty or ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// `text` after the first margin, and what does not fit on further lines after `later`, which is as wide.
    pub fn hanging(&mut self, first: &[(Style, &str)], later: &[(Style, &str)], style: Style, text: &str) {
        let (text, margin) = (printable(text), first.iter().map(|part| width(part.1)).sum::<usize>());
        let room = self.style.width.map(|columns| columns.saturating_sub(margin).max(24));
        let lines = match room.filter(|&room| text.width() > room) {
            Some(room) => {
                textwrap::wrap(&text, textwrap::Options::new(room).subsequent_indent("  ").break_words(false))
            }
            None => vec![Cow::from(&*text)],
        };
        for (at, line) in lines.iter().enumerate() {
            self.line(&[if at == 0 { first } else { later }, &[(style, &**line)]].concat());
        }
    }

    pub fn indented(&mut self, columns: usize, style: Style, text: &str) {
        let margin = " ".repeat(columns);
        self.hanging(&[(PLAIN, &margin)], &[(PLAIN, &margin)], style, text);
    }

    /// A titled list, or nothing if it is empty.
    pub fn list(&mut self, title: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        for (at, line) in lines.into_iter().enumerate() {
            if at == 0 {
                self.gap();
                self.line(&[(BOLD, title)]);
            }
            self.indented(2, PLAIN, line.as_ref());
        }
    }
}

impl PropertyResult {
    pub(super) fn style(&self) -> Style {
        match self.verdict {
            _ if self.accepted.is_some() => DIM,
            Verdict::Holds => GOOD,
            Verdict::Violated => BAD,
            Verdict::Unknown => CAUTION,
        }
    }
}
