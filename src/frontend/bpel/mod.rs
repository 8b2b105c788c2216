use super::Formalism;

pub const FORMALISM: Formalism =
    Formalism { name: "bpel", title: "bpel", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
