//! What a user asks us to read.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::property::Logic;
use crate::trace_file::saved_formula;

/// The files of a model, with the properties and settings that go with them.
#[derive(Clone, Default)]
pub struct Input {
    pub(super) paths: Vec<PathBuf>,
    pub(super) formalism: Option<String>,
    pub(super) config: Option<PathBuf>,
    pub(super) property_files: Vec<PathBuf>,
    pub(super) formulas: Vec<(Logic, String)>,
    pub(super) shown: Vec<String>,
    pub(super) settings: Vec<String>,
    pub(super) options: Vec<(String, String)>,
    pub(super) only: Vec<String>,
    pub(super) progress: Option<fn(usize, usize)>,
    /// It is one of the models of a folder, and shares the settings with the others.
    pub(super) is_one_of_many: bool,
}

/// Sweep folders are stamped with this text, so a field that came later is written only where it is set.
impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = out.debug_struct("Input");
        fields.field("paths", &self.paths).field("formalism", &self.formalism).field("config", &self.config);
        fields.field("property_files", &self.property_files).field("formulas", &self.formulas);
        fields.field("settings", &self.settings).field("options", &self.options);
        for (name, list) in [("shown", &self.shown), ("only", &self.only)].into_iter().filter(|it| !it.1.is_empty()) {
            fields.field(name, list);
        }
        fields.finish()
    }
}

impl Input {
    pub(crate) fn first_path(&self) -> &Path {
        self.paths.first().map_or(Path::new(""), PathBuf::as_path)
    }

    /// The names of the parameters that it sets.
    pub(crate) fn set_names(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().filter_map(|setting| Some(setting.split_once('=')?.0.trim()))
    }

    /// The name of its first file or folder.
    pub(crate) fn name(&self) -> String {
        let first =
            self.paths.first().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone())).unwrap_or_default();
        if first.is_dir() { first.file_name() } else { first.file_stem() }
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Files, folders or archives. A `.props` file among them holds properties.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let is_properties = |path: &PathBuf| super::extension(path) == "props";
        let (property_files, paths) = paths.into_iter().map(Into::into).partition(is_properties);
        Self { paths, property_files, ..Self::default() }
    }

    /// Reads the files as one of [`formalisms`](crate::formalisms), whatever they look like.
    #[must_use]
    pub fn formalism(mut self, name: impl Into<String>) -> Self {
        self.formalism = Some(name.into());
        self
    }

    /// Uses this file in place of the `tracelift.toml` beside the model.
    #[must_use]
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// Where the input is read in many parts, tells after each how many are done and how many there are.
    #[must_use]
    pub fn progress(mut self, tell: fn(usize, usize)) -> Self {
        self.progress = Some(tell);
        self
    }

    /// Says that only these properties will be checked. Loading may then be faster, and the others `unknown`.
    #[must_use]
    pub fn only(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only = names.into_iter().map(Into::into).collect();
        self
    }

    /// Adds the properties of a file.
    #[must_use]
    pub fn properties(mut self, path: impl Into<PathBuf>) -> Self {
        self.property_files.push(path.into());
        self
    }

    /// Adds an invariant, named `invariant_1` and so on.
    #[must_use]
    pub fn invariant(self, condition: impl Into<String>) -> Self {
        self.formula(Logic::Invariant, condition.into())
    }

    /// Adds an LTL property, named `ltl_1` and so on.
    #[must_use]
    pub fn ltl(self, formula: impl Into<String>) -> Self {
        self.formula(Logic::Ltl, formula.into())
    }

    /// Adds a CTL property, named `ctl_1` and so on.
    #[must_use]
    pub fn ctl(self, formula: impl Into<String>) -> Self {
        self.formula(Logic::Ctl, formula.into())
    }

    /// Has every trace give the value of an expression at each step.
    #[must_use]
    pub fn show(mut self, expression: impl Into<String>) -> Self {
        self.shown.push(expression.into());
        self
    }

    /// Adds the formula that a saved trace was found for, if that was given as text and is not there yet. Call it
    /// after the other formulas. A file that is no trace is left for [`Model::replay`](crate::Model::replay) to refuse.
    #[must_use]
    pub fn formula_of(mut self, trace: &Path) -> Self {
        self.formulas.extend(saved_formula(trace).filter(|formula| !self.formulas.contains(formula)));
        self
    }

    /// Overrides a parameter, written `NAME=VALUE`. A later setting of the same name wins.
    #[must_use]
    pub fn set(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// Adds a value to one of [`formalism_options`](crate::formalism_options).
    #[must_use]
    pub fn option(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    fn formula(mut self, logic: Logic, text: String) -> Self {
        self.formulas.push((logic, text));
        self
    }
}
