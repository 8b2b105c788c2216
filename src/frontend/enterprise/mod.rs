use super::Formalism;

pub const FORMALISM: Formalism = Formalism {
    name: "enterprise",
    title: "enterprise",
    recognises: |_| false,
    options: &[],
    read: |_| None,
    init: |_| None,
};
