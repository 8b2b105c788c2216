//! Who may take an edge.

use std::collections::BTreeSet;

/// In a guard, these stand beside the roles. A stranger is not logged in, and has no role.
pub const LOGGED_IN: &str = "logged_in";
pub const STRANGER: &str = "stranger";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub name: String,
    pub is_negated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Guard {
    #[default]
    Always,
    /// All the tests of one of these lists pass.
    If(Vec<Vec<Test>>),
    /// No `if` of the same node holds.
    Else,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Session {
    pub is_logged_in: bool,
    pub roles: BTreeSet<String>,
}

impl Guard {
    pub fn one_of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::If(names.into_iter().map(|name| vec![Test { name: name.to_owned(), is_negated: false }]).collect())
    }

    pub fn alternatives(&self) -> &[Vec<Test>] {
        if let Self::If(alternatives) = self { alternatives } else { &[] }
    }
}

impl Session {
    /// Whether the guard is an `if` that holds.
    pub fn passes(&self, guard: &Guard) -> bool {
        let has = |name: &str| match name {
            LOGGED_IN => self.is_logged_in,
            STRANGER => *self == Self::default(),
            role => self.roles.contains(role),
        };
        guard.alternatives().iter().any(|tests| tests.iter().all(|test| has(&test.name) != test.is_negated))
    }
}
