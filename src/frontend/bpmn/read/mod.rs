//! From files to one [`Definitions`](super::model::Definitions) for each, with its drawing.

mod document;
mod drawing;
mod elements;
mod expressions;
mod files;
mod forms;
mod mappings;
mod triggers;
mod vocabulary;
mod wiring;

pub use files::{File, Library, read, recognises};
