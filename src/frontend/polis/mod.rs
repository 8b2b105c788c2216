use super::Formalism;

pub const FORMALISM: Formalism =
    Formalism { name: "polis", title: "polis", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
