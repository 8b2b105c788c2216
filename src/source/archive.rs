//! Zip archives, read into memory and never onto the disk.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::{Diagnostic, Fallible, Sources, Span};
use crate::limits;

/// A file of an archive, for [`Sources::decode`].
pub struct Entry {
    /// The archive's path and then the name inside it, as messages show it: `loan.zip/wsdl/loan.wsdl`.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// The names in an archive, for a first look. A file that is no archive has none.
pub fn names(path: &Path) -> Vec<String> {
    let Ok(archive) = open(path) else { return Vec::new() };
    archive.file_names().flatten().map(String::from).collect()
}

/// Unpacks the files whose names are `wanted`. Only they count towards the limit on unpacked bytes.
pub fn unpack(sources: &mut Sources, path: &Path, wanted: impl Fn(&Path) -> bool) -> Fallible<Vec<Entry>> {
    entries(path, wanted).map_err(|problem| problem.at(Span::start_of(sources.add(&path.display().to_string(), ""))))
}

fn entries(path: &Path, wanted: impl Fn(&Path) -> bool) -> Fallible<Vec<Entry>> {
    let mut archive = open(path)?;
    let (mut entries, mut room) = (Vec::new(), limits::UNPACKED_BYTES);
    for index in 0..archive.len() {
        let listed = archive.by_index_raw(index).map_err(|error| unreadable(path, error))?;
        let name = listed.enclosed_name().filter(|name| listed.is_file() && wanted(name));
        // macOS puts a resource fork beside each file, under the same extension.
        let Some(name) = name.filter(|name| !name.starts_with("__MACOSX")) else { continue };
        let allowed = room.min(limits::FILE_BYTES);
        if listed.size() > allowed {
            return Err(too_large(path));
        }
        drop(listed);
        let (inside, mut bytes) = (path.join(name), Vec::new());
        let file = archive.by_index(index).map_err(|error| unreadable(&inside, error))?;
        // The listed size may be false.
        file.take(allowed + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&inside, error))?;
        if bytes.len() as u64 > allowed {
            return Err(too_large(path));
        }
        room -= bytes.len() as u64;
        entries.push(Entry { path: inside, bytes });
    }
    Ok(entries)
}

fn open(path: &Path) -> Fallible<ZipArchive<BufReader<File>>> {
    let file = File::open(path).map_err(|error| unreadable(path, error))?;
    ZipArchive::new(BufReader::new(file)).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, error: impl Display) -> Diagnostic {
    Diagnostic::error("unreadable", format!("cannot unpack `{}`: {error}", path.display()))
        .help("unpack it with another tool, and give the files")
}

fn too_large(path: &Path) -> Diagnostic {
    let (all, one) = (limits::UNPACKED_BYTES >> 20, limits::FILE_BYTES >> 20);
    let message = format!("`{}` unpacks to more than {all} MiB, or {one} MiB in one file", path.display());
    Diagnostic::error("too-large", message).help("unpack it, and give the files that belong to the model")
}
