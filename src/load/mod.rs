//! From the user's files to a finished system: which front end reads them, and with what.

mod folder;
mod input;
mod properties;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

pub use folder::{Split, split};
pub use input::Input;

use crate::frontend::{Design, FORMALISMS, Formalism, FormalismOption, Part, Probe, Reader};
use crate::ir::{Strength, System};
use crate::loaded::LoadedModel;
use crate::passes::finish;
use crate::results::{self, Abstraction, Crawl, Error, Inspection};
use crate::source::{Diagnostic, Fallible, Sources, Span};

/// The name and the title of every formalism that can be read.
pub fn formalisms() -> impl Iterator<Item = (&'static str, &'static str)> {
    FORMALISMS.iter().map(|formalism| (formalism.name, formalism.title))
}

/// The options that belong to one formalism or another, for [`Input::option`].
pub fn formalism_options() -> impl Iterator<Item = FormalismOption> {
    FORMALISMS.iter().flat_map(|formalism| formalism.options).copied().unique_by(|option| option.name)
}

/// What the input holds, with every error and warning, whether or not it makes a model.
pub fn inspect(input: &Input) -> Inspection {
    crate::on_deep_stack(|| read(input).inspection)
}

/// The text of a first `tracelift.toml` for a project folder.
pub fn init(folder: &Path) -> Result<String, Error> {
    let text = crate::on_deep_stack(|| FORMALISMS.iter().find_map(|formalism| (formalism.init)(folder)));
    text.ok_or_else(|| {
        let message = format!("`{}` holds no project that needs a `{}`", folder.display(), settings::CONFIG_FILE);
        results::Diagnostic::error("usage", message).into()
    })
}

/// Observes the site at `url` with the settings in `config`, a `tracelift.toml`. Nothing else uses the network.
///
/// `watch` gets a line of progress before each request, and ends the crawl by giving `false`.
pub fn crawl(url: &str, config: Option<&Path>, watch: &dyn Fn(&str) -> bool) -> Result<Crawl, Error> {
    let mut reader = Reader::default();
    config.and_then(|path| settings::read_config(path, &mut reader));
    reader.config.into_iter().for_each(|file| reader.sources.withhold(file));
    let crawl = if reader.has_errors() { None } else { crate::frontend::crawl(&mut reader, url, watch) };
    let diagnostics = reader.diagnostics.iter().map(|it| results::Diagnostic::located(it, &reader.sources)).collect();
    match crawl {
        Some(crawl) => Ok(Crawl { diagnostics, ..crawl }),
        None => Err(Error { diagnostics }),
    }
}

/// At least one part.
pub fn load(input: &Input) -> Result<Vec<Arc<LoadedModel>>, Error> {
    let Reading { mut inspection, sources, parts } = read(input);
    match parts {
        Some(parts) => {
            let (sources, inspection) = (Arc::new(sources), Arc::new(inspection));
            let loaded = |Part { design: Design { system, notation }, files, role }| {
                let (sources, inspection) = (Arc::clone(&sources), Arc::clone(&inspection));
                Arc::new(LoadedModel {
                    system,
                    notation,
                    sources,
                    inspection,
                    files,
                    role,
                    identity: fastrand::u64(..),
                })
            };
            Ok(parts.into_iter().map(loaded).collect())
        }
        None if inspection.status() == results::Status::Success => {
            let mut problem = results::Diagnostic::error("no-model", "this input is only a part of a model");
            problem.help = Some("give the whole project, or look at this part with `tracelift inspect`".into());
            inspection.diagnostics.push(problem);
            Err(Error { diagnostics: inspection.diagnostics })
        }
        None => Err(Error { diagnostics: inspection.diagnostics }),
    }
}

struct Reading {
    inspection: Inspection,
    sources: Sources,
    /// Finished, and there only if there were no errors.
    parts: Option<Vec<Part>>,
}

fn read(input: &Input) -> Reading {
    let mut reader =
        Reader { inputs: input.paths.clone(), progress: input.progress, only: input.only.clone(), ..Reader::default() };
    let formalism = choose_formalism(input, &mut reader);
    let formalism = reader.or_report(formalism);
    let parts = formalism.and_then(|formalism| parts(input, formalism, &mut reader));
    let systems = || parts.iter().flatten().map(|part| &part.design.system);
    let sources = reader.sources;
    let diagnostics = reader.diagnostics.iter().unique_by(|problem| (problem.span, problem.code, &problem.message));
    let abstractions = reader.abstractions.iter().unique_by(|abstraction| (abstraction.span, &abstraction.text));
    let properties = systems().flat_map(|system| &system.properties).filter(|property| !property.advisory);
    let bounds = systems().flat_map(|system| &system.bounds);
    let inspection = Inspection {
        diagnostics: (diagnostics.sorted_by_key(|problem| problem.span))
            .map(|problem| results::Diagnostic::located(problem, &sources))
            .collect(),
        formalism: formalism.map(|formalism| formalism.name.to_owned()),
        formalism_title: formalism.map_or("", |formalism| formalism.title),
        files: sources.names().map(PathBuf::from).filter(|path| path.is_file()).collect(),
        summary: reader.summary,
        sections: reader.sections,
        parameters: reader.parameters,
        properties: properties.map(|property| (property.name.clone(), property.text.clone())).collect(),
        assumptions: reader.assumptions.into_iter().chain(systems().flat_map(fairness_assumptions).unique()).collect(),
        coverage: reader.coverage,
        has_unread_files: reader.has_unread_files,
        not_checked: (reader.not_checked.into_iter())
            .map(|it| results::NotChecked {
                source: sources.locate(it.span),
                name: it.name,
                reason: it.reason,
                remedy: it.remedy,
                may_write: it.may_write,
            })
            .collect(),
        bounds: bounds.map(|bound| bound.assumption.clone()).unique().collect(),
        abstractions: abstractions
            .map(|it| Abstraction { text: it.text.clone(), source: sources.locate(it.span) })
            .collect(),
    };
    Reading { inspection, sources, parts }
}

fn parts(input: &Input, formalism: &Formalism, reader: &mut Reader) -> Option<Vec<Part>> {
    settings::read(input, formalism, reader);
    properties::read(input, formalism, reader);
    let mut parts = Some((formalism.read)(reader)).filter(|parts| !parts.is_empty() && !reader.has_errors())?;
    properties::refuse_unshown(&parts, reader);
    settings::pass_to_checkers(reader);
    settings::report_unused(reader, input.is_one_of_many);
    for file in std::mem::take(&mut reader.xml_properties) {
        let message = format!("this kind of model ({}) takes no properties in XML", formalism.title);
        reader
            .report(Diagnostic::error("usage", message).at(Span::start_of(file)).help("write them in a `.props` file"));
    }
    for Part { design, .. } in &mut parts {
        reader.or_report(finish(&mut design.system))?;
        reader.diagnostics.extend(design.notation.review(&design.system));
    }
    (!reader.has_errors()).then_some(parts)
}

fn fairness_assumptions(system: &System) -> Vec<String> {
    let kinds =
        [(Strength::Weak, "weak", "stays possible"), (Strength::Strong, "strong", "is possible again and again")];
    let line = |(strength, word, condition): (Strength, &str, &str)| {
        let actions = system.fairness.iter().filter(|it| it.strength == strength).flat_map(|it| &it.actions);
        let names = actions.map(|&action| &system[action].name).unique().collect_vec();
        (!names.is_empty()).then(|| {
            format!(
                "{word} fairness, for LTL only: a step is taken if it {condition}, for {}",
                results::some_of(&names, ", ")
            )
        })
    };
    kinds.into_iter().filter_map(line).collect()
}

fn choose_formalism(input: &Input, reader: &mut Reader) -> Fallible<&'static Formalism> {
    let names = || FORMALISMS.iter().map(|formalism| formalism.name);
    let Some(first) = input.paths.first() else {
        return Err(Diagnostic::error("usage", "no model was given").help("name its file or its folder"));
    };
    if let Some(missing) = input.paths.iter().find(|path| !path.exists()) {
        reader.sources.read(missing)?;
    }
    for folder in input.paths.iter().filter(|path| path.is_dir() && !input.is_one_of_many) {
        reader.diagnostics.extend(folder::list(folder)?.1);
    }
    if let Some(name) = &input.formalism {
        let named = FORMALISMS.iter().find(|formalism| formalism.name.eq_ignore_ascii_case(name));
        return named.ok_or_else(|| Diagnostic::unknown("formalism", name, names()));
    }
    let recognised = input.paths.iter().find_map(|path| {
        let probe = Probe::of(path);
        FORMALISMS.iter().find(|formalism| (formalism.recognises)(&probe))
    });
    recognised.ok_or_else(|| {
        Diagnostic::error("unknown-format", format!("cannot tell what kind of model `{}` is", first.display()))
            .at(Span::start_of(reader.sources.add(&first.display().to_string(), "")))
            .help(format!("name its formalism with `--from`: {}", names().join(", ")))
    })
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
