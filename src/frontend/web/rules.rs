//! The standard rules, each with its description and the message for a violation.

pub struct Rule {
    pub name: &'static str,
    pub meaning: &'static str,
    pub formula: &'static str,
    /// `{}` stands for the node at which the run ends.
    pub breach: &'static str,
}

pub const ROLE_RULE: &str = "pages_need_their_role";
pub const LINK_RULE: &str = "no_broken_links";

/// Formulas that take the place of those in [`RULES`] where a design has sessions. One may leave a page by the address
/// bar, an action's outcome is chosen on the way in, and an error page logs nobody out.
pub const WITH_SESSIONS: [(&str, &str); 4] = [
    (
        "kinds_alternate",
        "AG ((window -> AX page) && (page && !deadlock -> AX !(window || page)) && (link || action -> AX window))",
    ),
    ("labels_fit", "AG ((private -> window || page) && (login || logout -> action) && (error -> page || outcome))"),
    ("actions_handle_errors", "AG (action && !logout -> handles_errors)"),
    ("error_needs_login", "AG (error && !logged_in -> A[!private W login])"),
];

pub const RULES: [Rule; 10] = [
    Rule {
        name: "kinds_alternate",
        meaning: "windows show pages, pages offer links and actions, and those lead to windows",
        formula: "AG ((window -> AX page) && (page && !deadlock -> AX (link || action)) && (link || action -> AX window))",
        breach: "Windows, pages and links or actions do not follow each other in that order at the {}.",
    },
    Rule {
        name: "labels_fit",
        meaning: "only windows and pages are private, only actions log in or out, and only pages show errors",
        formula: "AG ((private -> window || page) && (login || logout -> action) && (error -> page))",
        breach: "The {} has a label that is not meant for its kind.",
    },
    Rule {
        name: "private_window_has_private_page",
        meaning: "a private window shows a private page",
        formula: "AG (window && private -> EX private)",
        breach: "The {} shows no private page.",
    },
    Rule {
        name: "public_window_has_no_private_page",
        meaning: "a public window shows no private page",
        formula: "AG (window && !private -> AX !private)",
        breach: "The {} is shown in a window that is not private.",
    },
    Rule {
        name: "login_reaches_private",
        meaning: "after a login, something private can be reached",
        formula: "AG (login -> EF private)",
        breach: "After the {}, nothing private can ever be reached.",
    },
    Rule {
        name: "login_allows_logout",
        meaning: "after a login, one can always log out or log in again",
        formula: "AG (login -> AG (window -> EX (EX logout || error) || EF login))",
        breach: "The visitor has logged in, but no page of the {} offers a logout, and no login can be reached from there.",
    },
    Rule {
        name: "logout_hides_private",
        meaning: "after a logout, nothing private is shown before a new login",
        formula: "AG (logout -> A[!private W login])",
        breach: "After the logout the visitor gets to the {}, with no new login on the way.",
    },
    Rule {
        name: "home_needs_login",
        meaning: "nothing private is shown before a login",
        formula: "A[!private W login]",
        breach: "The visitor gets to the {}, with no login on the way.",
    },
    Rule {
        name: "actions_handle_errors",
        meaning: "every action but a logout can lead to an error page",
        formula: "AG (action && !logout -> EX EX error)",
        breach: "The {} leads to no error page.",
    },
    Rule {
        name: "error_needs_login",
        meaning: "after an error page, nothing private is shown before a login",
        formula: "AG (error -> A[!private W login])",
        breach: "From an error page the visitor gets to the {}, with no login on the way.",
    },
];
