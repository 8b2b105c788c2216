//! The models in a folder.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::settings::CONFIG_FILE;
use super::{Input, extension};
use crate::frontend::{FORMALISMS, Formalism, Probe};
use crate::limits;
use crate::results::{self, Error};
use crate::source::{Diagnostic, Fallible, Sources, with_slashes};

/// Of these, all files in a folder are one model.
const PROJECTS: [&str; 3] = ["enterprise", "bpel", "bpmn"];
/// A folder with one of these names, beside such a file, holds copies that a build has made.
const BUILT: [(&str, &str); 4] =
    [("target", "pom.xml"), ("target", "Cargo.toml"), ("build", "build.gradle"), ("build", "build.gradle.kts")];

pub struct Split {
    /// Each with its name.
    pub inputs: Vec<(String, Input)>,
    pub warnings: Vec<results::Diagnostic>,
}

/// Its files without what is hidden, installed or built, and a warning for each folder in it that cannot be listed.
pub fn list(folder: &Path) -> Fallible<(Vec<PathBuf>, Vec<Diagnostic>)> {
    let is_left_out = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_built = BUILT.iter().any(|(own, build)| name == *own && entry.path().with_file_name(build).is_file());
        entry.depth() > 0 && (name.starts_with('.') || name == "node_modules" || is_built)
    };
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_left_out(entry));
    let (files, failures): (Vec<_>, Vec<_>) = entries
        .filter_ok(|entry| !entry.file_type().is_dir())
        .map_ok(DirEntry::into_path)
        .take(limits::PROJECT_FILES + 1)
        .partition_result();
    if files.len() + failures.len() > limits::PROJECT_FILES {
        let message = format!("`{}` holds more than {} files", folder.display(), limits::PROJECT_FILES);
        return Err(Diagnostic::error("too-large", message).help("name the folder that holds the models"));
    }
    let warning = |failure: walkdir::Error| {
        let (path, why) = (failure.path().unwrap_or(folder).display(), failure.io_error().into_iter().join(""));
        Diagnostic::warning("not-checked", format!("`{path}` is left out: {why}"))
    };
    Ok((files, failures.into_iter().map(warning).collect()))
}

pub fn formalism_of(path: &Path) -> Option<&'static Formalism> {
    let probe = Probe::of(path);
    FORMALISMS.iter().find(|formalism| (formalism.recognises)(&probe))
}

/// Whether a file is a model by itself, or a link that should lead to one. A UML profile only serves others.
fn is_model_file(path: &Path) -> bool {
    let is_profile = path.file_stem().is_some_and(|stem| extension(Path::new(stem)) == "profile");
    (path.is_file() || !path.exists())
        && !is_profile
        && formalism_of(path).is_some_and(|it| !PROJECTS.contains(&it.name))
}

fn is_application_settings(path: &Path) -> bool {
    path.ends_with(CONFIG_FILE) && formalism_of(path).is_some_and(|formalism| formalism.name == "enterprise")
}

/// Anything but one folder that holds several models, or one in a file or a folder of its own, stays as it is.
pub fn split(input: &Input) -> Result<Split, Error> {
    let whole = |warnings| Ok(Split { inputs: vec![(input.name(), input.clone())], warnings });
    let located = |problem: &Diagnostic| results::Diagnostic::located(problem, &Sources::default());
    let refusal = |problem: Diagnostic| Error::from(located(&problem));
    let [folder] = &input.paths[..] else { return whole(Vec::new()) };
    if !folder.is_dir() || input.formalism.is_some() {
        return whole(Vec::new());
    }
    let ((files, unlisted), probe) = (list(folder).map_err(refusal)?, Probe::of(folder));
    let mut models = files
        .iter()
        .filter(|file| is_application_settings(file))
        .filter_map(|file| Some((file.parent()?, None)))
        .collect_vec();
    let configured = models.len();
    let projects =
        FORMALISMS.iter().filter(|it| PROJECTS.contains(&it.name) && (it.name != "enterprise" || configured == 0));
    models.extend(projects.filter(|it| (it.recognises)(&probe)).map(|it| (folder.as_path(), Some(it))));
    models.extend(files.iter().filter(|file| is_model_file(file)).map(|file| (file.as_path(), None)));
    let name = |(path, formalism): &(&Path, Option<&Formalism>)| match formalism {
        Some(formalism) => format!("{} ({})", input.name(), formalism.name),
        None => with_slashes(path.strip_prefix(folder).unwrap_or(path)),
    };
    if models.is_empty() || (models.len() == 1 && models[0].0 == folder) {
        return whole(Vec::new());
    } else if models[..configured].iter().any(|model| model.0 == folder) {
        let others = models.iter().filter(|model| model.0 != folder || model.1.is_some()).map(name).collect_vec();
        let message = format!(
            "its `{CONFIG_FILE}` makes this folder one application, so these are not checked: {}",
            results::some_of(&others, ", ")
        );
        let warning =
            Diagnostic::warning("not-checked", message).help("check each by its path, or the folder with `--from`");
        return whole(vec![located(&warning)]);
    } else if models.len() > 1
        && !(input.formulas.is_empty() && input.property_files.is_empty() && input.shown.is_empty())
    {
        let problem = Diagnostic::error(
            "usage",
            format!("`{}` holds {} models, and a formula is about one", folder.display(), models.len()),
        );
        return Err(refusal(problem.help("name that model, or write the formula into a `.props` file beside it")));
    }
    let own = |model: &(&Path, Option<&Formalism>)| {
        let formalism = model.1.or_else(|| formalism_of(model.0));
        let applies = |option: &str| {
            models.len() == 1 || formalism.is_some_and(|it| it.options.iter().any(|it| it.name == option))
        };
        let options = input.options.iter().filter(|option| applies(&option.0)).cloned().collect();
        let (paths, formalism) = (vec![model.0.to_owned()], formalism.map(|it| it.name.to_owned()));
        (name(model), Input { paths, formalism, options, is_one_of_many: models.len() > 1, ..input.clone() })
    };
    Ok(Split { inputs: models.iter().map(own).collect(), warnings: unlisted.iter().map(located).collect() })
}
