use super::Formalism;

pub const FORMALISM: Formalism =
    Formalism { name: "pnml", title: "pnml", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
