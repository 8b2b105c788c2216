//! BPEL4WS 1.0 and 1.1 and WS-BPEL 2.0: processes are read into one syntax tree, validated, and then modelled.

mod dot;
mod findings;
mod markup;
mod model;
mod names;
mod overview;
mod parse;
mod picture;
mod project;
mod rules;
mod syntax;
mod vocabulary;
mod wsdl;
mod xpath;

use findings::Findings;
use project::Project;

use super::{Design, Formalism, Part, Reader};

pub const FORMALISM: Formalism = Formalism {
    name: "bpel",
    title: "BPEL processes",
    recognises: project::recognises,
    options: model::OPTIONS,
    read: |reader| Part::only(read(reader)),
    init: |_| None,
};

fn read(reader: &mut Reader) -> Option<Design> {
    let mut findings = Findings::default();
    let project: Project = project::load(&reader.inputs, &mut reader.sources, &mut findings);
    project.members.iter().for_each(|member| rules::check(member, &mut findings));
    findings.abstractions.drain(..).for_each(|(text, span)| reader.abstracted(span, text));
    reader.diagnostics.extend(findings.into_sorted());
    overview::describe(&project, reader);
    if reader.has_errors() { None } else { model::lower(&project, reader) }
}
