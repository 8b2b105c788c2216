use super::Formalism;

pub const FORMALISM: Formalism =
    Formalism { name: "obgg", title: "obgg", recognises: |_| false, options: &[], read: |_| None, init: |_| None };
