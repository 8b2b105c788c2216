use super::Formalism;

mod dot;
mod names;
mod project;
mod syntax;
mod wsdl;
mod xpath;

pub const FORMALISM: Formalism =
    Formalism { name: "bpel", title: "bpel", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
