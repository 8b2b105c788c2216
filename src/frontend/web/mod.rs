use super::Formalism;

pub const FORMALISM: Formalism =
    Formalism { name: "web", title: "web", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
