//! Output files, written whole or not at all, and never over an input.

use std::io::Write;
use std::path::Path;

use tracelift::{Diagnostic, Error};

/// Call it before a long search, so that no work is lost.
pub fn refuse_inputs<'a>(output: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result<(), Error> {
    if inputs.any(|input| same_file::is_same_file(input, output).unwrap_or(false)) {
        return Err(unwritable(output, "it is an input"));
    }
    let folder = folder_of(output);
    if folder.is_dir() { Ok(()) } else { Err(unwritable(output, format!("there is no folder `{}`", folder.display()))) }
}

pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    replace(path, text).map_err(|error| unwritable(path, error))
}

fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let existing = path.metadata().ok();
    // A device or a pipe, such as /dev/stdout, must stay what it is.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return std::fs::write(path, text);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let create = |temporary: &Path| std::fs::File::create_new(temporary);
    let mut file = tempfile::Builder::new().prefix(".tracelift").make_in(folder_of(&path), create)?;
    file.write_all(text.as_bytes())?;
    existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn unwritable(path: &Path, why: impl std::fmt::Display) -> Error {
    Diagnostic::error("unwritable", format!("cannot write `{}`: {why}", path.display())).into()
}
