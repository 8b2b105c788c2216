//! Place/transition nets in PNML, with properties in our language or in the Model Checking Contest's XML.

mod contest;
mod dialect;
mod document;
mod encode;
mod growth;
mod net;
mod notation;
mod scope;
mod vocabulary;

use itertools::Itertools;

use super::{Design, Formalism, Part, Probe, Reader};
use crate::source::xml;
use net::Net;
use scope::NetScope;

pub const FORMALISM: Formalism = Formalism {
    name: "pnml",
    title: "Petri net (PNML)",
    recognises,
    options: &[],
    read: |reader| Part::only(read(reader)),
    init: |_| None,
};

fn recognises(probe: &Probe) -> bool {
    probe.extension == "pnml" || xml::root_element(&probe.head).is_some_and(|(name, _)| name == "pnml")
}

fn read(reader: &mut Reader) -> Option<Design> {
    let file = reader.only_input()?;
    let net = document::read(reader, file)?;
    describe(reader, &net);
    let mut system = encode::system(reader, &net)?;

    let mut scope = NetScope::new(&net, &mut system);
    reader.declare_properties(&mut scope, &[]);
    reader.diagnostics.extend(scope.warnings.into_iter().unique_by(|warning| warning.span));
    for file in std::mem::take(&mut reader.xml_properties) {
        contest::declare(reader, file, &net, &mut system);
    }
    if reader.has_errors() {
        return None;
    }
    encode::limit_growth(reader, &net, &mut system);
    (!reader.has_errors()).then(|| Design { system, notation: Box::new(net) })
}

fn describe(reader: &mut Reader, net: &Net) {
    reader.summarise("places", net.places.len());
    reader.summarise("transitions", net.transitions.len());
    reader.summarise("arcs", net.transitions.iter().map(|transition| transition.arcs.len()).sum::<usize>());
    reader.summarise("final_markings", net.final_markings.len());
    reader.section("places", net.places.iter().map(|place| place.node.label.clone()).collect());
    reader.section("transitions", net.transitions.iter().map(|transition| net.show_transition(transition)).collect());
    reader.section("initial marking", vec![net.show_marking(&net.initial_marking())]);
    if !net.final_markings.is_empty() {
        reader.section("final markings", net.final_markings.iter().map(|marking| net.show_marking(marking)).collect());
    }
}
