//! Input files, places in them, and what we say about those places.

pub mod archive;
mod diagnostic;
pub mod recovery;
pub mod text;
pub mod vocabulary;
pub mod xml;

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::Serialize;

pub use diagnostic::{Diagnostic, Fallible, Severity, closest};

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// A range of bytes in the decoded text of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    start: u32,
    end: u32,
}

impl Span {
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        Self { file, start: range.start as u32, end: range.end as u32 }
    }

    /// Stands for a file as a whole.
    pub fn start_of(file: FileId) -> Self {
        Self::new(file, 0..0)
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The smallest span that covers both.
    pub fn to(self, other: Self) -> Self {
        Self { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A place in an input file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Location {
    /// The path as it was given.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted in characters, from 1.
    pub column: usize,
}

impl Location {
    /// `model.obgg:12`, without folders, so that generated files do not depend on where they were made.
    pub(crate) fn brief(&self) -> String {
        format!("{}:{}", file_name(&self.file), self.line)
    }
}

pub fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

/// A path as text that is the same on every system, and so sorts the same.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: Arc<str>,
    line_starts: Vec<usize>,
    /// Each U+FFFD that stands for bytes which were not UTF-8.
    replaced: Vec<Span>,
    is_withheld: bool,
}

/// The decoded text of everything that was read, with `\n` for every line end.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

impl Sources {
    /// Registers text that is already decoded, such as a formula from the command line.
    pub fn add(&mut self, name: &str, text: &str) -> FileId {
        let text: Arc<str> = text.replace("\r\n", "\n").replace('\r', "\n").into();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.push(File { name: name.to_owned(), text, line_starts, replaced: Vec::new(), is_withheld: false });
        FileId(self.files.len() as u32 - 1)
    }

    /// Reads a file once, however often it is asked for.
    pub fn read(&mut self, path: &Path) -> Fallible<FileId> {
        self.read_with(path, Self::decode)
    }

    /// Like [`Self::read`], but bytes that are not UTF-8 become U+FFFD. The caller knows where the comments are, and
    /// must refuse the rest with [`Self::refuse_replaced`].
    pub fn read_lossy(&mut self, path: &Path) -> Fallible<FileId> {
        self.read_with(path, Self::decode_lossy)
    }

    fn read_with(&mut self, path: &Path, decode: fn(&mut Self, &str, &[u8]) -> Fallible<FileId>) -> Fallible<FileId> {
        let name = path.display().to_string();
        if let Some(known) = self.files.iter().position(|file| file.name == name) {
            return Ok(FileId(known as u32));
        }
        match read_bytes(path) {
            Ok(bytes) => decode(self, &name, &bytes),
            Err(problem) => Err(problem.at(Span::start_of(self.add(&name, "")))),
        }
    }

    /// Registers bytes: UTF-8, unless a byte-order mark or an XML declaration says otherwise.
    pub fn decode(&mut self, name: &str, bytes: &[u8]) -> Fallible<FileId> {
        let file = self.decode_lossy(name, bytes)?;
        self.refuse_replaced(file, |_| false).map(|()| file)
    }

    /// Fails only for a malformed file that says it has another encoding than UTF-8.
    pub fn decode_lossy(&mut self, name: &str, bytes: &[u8]) -> Fallible<FileId> {
        let (text, encoding, malformed) = xml::declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
        let file = self.add(name, &text);
        if !malformed {
            return Ok(file);
        }
        let File { text, replaced, .. } = &mut self.files[file.0 as usize];
        let mut marks = text.match_indices('\u{fffd}').map(|(at, mark)| Span::new(file, at..at + mark.len()));
        if encoding != UTF_8 {
            return Err(not_encoded_in(encoding, marks.next().unwrap_or(Span::start_of(file))));
        }
        // Each invalid sequence gave one mark. The others were in the file itself.
        for chunk in bytes.utf8_chunks() {
            let mark = marks.nth(chunk.valid().matches('\u{fffd}').count());
            replaced.extend(mark.filter(|_| !chunk.invalid().is_empty()));
        }
        Ok(file)
    }

    /// Where bytes that were not UTF-8 were replaced, in order.
    pub fn replaced(&self, file: FileId) -> &[Span] {
        &self.files[file.0 as usize].replaced
    }

    /// An error at the first replaced byte that is outside a comment.
    pub fn refuse_replaced(&self, file: FileId, mut is_in_comment: impl FnMut(Span) -> bool) -> Fallible<()> {
        match self.replaced(file).iter().find(|&&span| !is_in_comment(span)) {
            Some(&span) => Err(not_encoded_in(UTF_8, span)),
            None => Ok(()),
        }
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    /// Shared, so that a parsed document can borrow it while more files are read.
    pub fn text(&self, file: FileId) -> Arc<str> {
        Arc::clone(&self.files[file.0 as usize].text)
    }

    /// The file may hold passwords or cookies, so messages and reports give its places, and quote none of its lines.
    pub fn withhold(&mut self, file: FileId) {
        self.files[file.0 as usize].is_withheld = true;
    }

    /// Nothing if it is withheld.
    pub fn text_named(&self, name: &str) -> Option<&str> {
        self.files.iter().find(|file| file.name == name && !file.is_withheld).map(|file| &*file.text)
    }

    /// The line of a place; nothing if the file is withheld.
    pub fn line_at(&self, place: &Location) -> &str {
        let file = self.files.iter().find(|file| file.name == place.file && !file.is_withheld);
        let start = file.and_then(|file| file.text.get(*file.line_starts.get(place.line.checked_sub(1)?)?..));
        start.and_then(|text| text.lines().next()).unwrap_or("")
    }

    pub fn snippet(&self, span: Span) -> &str {
        self.files[span.file.0 as usize].text.get(span.range()).unwrap_or("")
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    pub fn locate(&self, span: Span) -> Location {
        let file = &self.files[span.file.0 as usize];
        let at = file.text.floor_char_boundary(span.start as usize);
        let line = file.line_starts.partition_point(|&start| start <= at);
        let column = file.text[file.line_starts[line - 1]..at].chars().count() + 1;
        Location { file: file.name.clone(), line, column }
    }

    /// The line on which a span starts, and the part of that line which the span covers.
    pub fn line_of(&self, span: Span) -> (&str, Range<usize>) {
        let file = &self.files[span.file.0 as usize];
        if file.is_withheld {
            return ("", 0..0);
        }
        let at = file.text.floor_char_boundary(span.start as usize);
        let start = file.line_starts[file.line_starts.partition_point(|&start| start <= at) - 1];
        let line = file.text[start..].split('\n').next().unwrap_or("");
        let end = line.floor_char_boundary((span.end as usize).max(at) - start);
        (line, at - start..end)
    }
}

fn not_encoded_in(encoding: &'static Encoding, span: Span) -> Diagnostic {
    Diagnostic::error("encoding", format!("this is not valid {} text", encoding.name()))
        .at(Span { end: span.start, ..span })
        .help("save the file as UTF-8")
}

/// The bytes of a file that is within the size limit.
pub fn read_bytes(path: &Path) -> Fallible<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            Diagnostic::error("unreadable", format!("cannot read `{}`: {error}", path.display()))
                .help("check the path and its permissions")
        },
    )?;
    if bytes.len() as u64 > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 20;
        return Err(Diagnostic::error("too-large", format!("`{}` is larger than {limit} MiB", path.display())));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced_at(bytes: &[u8]) -> Vec<(usize, usize)> {
        let mut sources = Sources::default();
        let file = sources.decode_lossy("a.sql", bytes).unwrap();
        sources.replaced(file).iter().map(|&span| sources.locate(span)).map(|at| (at.line, at.column)).collect()
    }

    #[test]
    fn replaced_bytes_are_located_after_a_byte_order_mark_and_any_line_ends() {
        assert_eq!(replaced_at(b"\xef\xbb\xbfa\r\nb\rcaf\xe9\n\xd6\xd0"), [(3, 4), (4, 1), (4, 2)]);
    }

    #[test]
    fn a_replacement_character_in_the_file_is_not_a_replaced_byte() {
        assert_eq!(replaced_at(b"\xef\xbf\xbd"), []);
        assert_eq!(replaced_at(b"\xef\xbf\xbd\n\xe9\n\xef\xbf\xbd"), [(2, 1)]);
    }
}
