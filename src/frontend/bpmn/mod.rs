use super::Formalism;

pub const FORMALISM: Formalism =
    Formalism { name: "bpmn", title: "bpmn", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
