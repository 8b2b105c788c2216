//! Results for people to read. Nothing here knows a formalism or a checker.

mod arrange;
mod chart;
mod columns;
mod diagnostics;
mod drawing;
mod findings;
pub mod html;
pub mod itf;
mod junit;
mod page;
mod parts;
mod sarif;
pub mod sequence;
mod svg;
mod terminal;

pub use chart::describe_step;
pub(crate) use parts::title;

/// How results are laid out as text. Start from [`TextStyle::default`] and change fields.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TextStyle {
    /// Whether to use ANSI colours.
    pub colour: bool,
    /// The number of columns at which lines are wrapped, if they are.
    pub width: Option<usize>,
    /// Whether a trace shows every statement of a step.
    pub statements: bool,
}
