use crate::common::*;

fn check(name: &str, more: &[&str]) -> Answer {
    Answer::of(command().args(["check", &format!("fixtures/web/{name}")]).args(more))
}

#[test]
fn both_xmi_dialects_give_the_verdicts_of_the_text_form() {
    for engine in ["builtin", "nusmv"].into_iter().filter(|engine| has_engine(engine)) {
        for (site, violated) in [("draft", &["login_reaches_private", "login_allows_logout"][..]), ("fixed", &[])] {
            for file in [format!("site_{site}.wag"), format!("{site}_uml1.xmi"), format!("{site}_uml2.xmi")] {
                assert_eq!(check(&file, &["--engine", engine]).violated(), violated, "{file} by {engine}");
            }
        }
    }
}

#[test]
fn a_leak_is_told_as_a_click_path() {
    let path = "Path: page HomepageP, submit Login, private page page1, submit Logout, private window new1.";
    assert_has(&text(["check", "fixtures/web/site_leaky.wag", "--only", "logout_hides_private"]).stdout, path);
}

#[test]
fn a_clerk_reaches_the_payroll() {
    let answer = check("roles.wag", &[]);
    assert_eq!(answer.violated(), ["pages_need_their_role"]);
    assert_has(&answer.events("pages_need_their_role").join(", "), "click Salaries, private window PayrollW");
}

#[test]
fn strict_rules_fail_a_site_where_one_may_browse_for_ever() {
    let site = replaced(
        &fixture("web/site_fixed.wag"),
        "page HomepageP -> Login;",
        "page HomepageP -> Login, Again; link Again -> HomepageW;",
    );
    on_text("check", "a.wag", &site, &[]).assert_holds();
    assert!(on_text("check", "a.wag", &site, &["--set", "STRICT=1"]).violated().contains(&"home_needs_login"));
}

#[test]
fn what_was_read_from_xmi_reads_back_as_text() {
    let graph = text(["translate", "fixtures/web/fixed_uml2.xmi", "--to", "wag"]).stdout;
    assert_eq!(
        on_text("explore", "a.wag", &graph, &[]).counts(),
        json(["explore", "fixtures/web/site_fixed.wag"]).counts()
    );
}

#[test]
fn a_model_without_web_stereotypes_lists_those_that_it_has() {
    let other = [
        ("client page", "screen"),
        ("server page", "handler"),
        ("\"form\"", "\"mask\""),
        ("\"link\"", "\"jump\""),
        ("\"submit\"", "\"post\""),
        ("\"build\"", "\"make\""),
    ];
    let model = other.iter().fold(fixture("web/draft_uml1.xmi"), |model, (old, new)| replaced(&model, old, new));
    assert_has(&on_text("check", "a.xmi", &model, &[]).diagnostics("error").join("\n"), "screen");
}

fn sessions_with(old: &str, new: &str) -> Answer {
    let guarded = replaced(&fixture("web/sessions.wag"), "Accounts [if logged_in]", "Accounts [if admin]");
    on_text("check", "a.wag", &replaced(&guarded, old, new), &[])
}

#[test]
fn a_guard_keeps_out_those_who_type_an_address() {
    let answer = check("sessions.wag", &[]);
    assert_eq!(answer.violated(), ["pages_need_their_role"]);
    assert_has(&answer.events("pages_need_their_role").join(", "), "type the address of the link ShowPayroll");
    sessions_with("if admin]", "if logged_in && !clerk]").assert_holds();
    let open = sessions_with("Office [if logged_in], Entrance [else]", "Office");
    assert_eq!(open.violated(), ["logout_hides_private", "home_needs_login", "error_needs_login"]);
    assert_engines_agree(&["fixtures/web/sessions.wag"]);
}

#[test]
fn only_the_outcome_that_succeeds_logs_in() {
    let old = "SignIn -> Office [login, grants = clerk], Office [login, grants = admin], Retry;";
    sessions_with(old, "SignIn [login, grants = clerk] -> Office, Entrance [error];").assert_holds();
    for leak in ["SignIn [login] -> Office, Office [error];", "SignIn -> Office [login], Office, Retry;"] {
        assert_eq!(
            sessions_with(old, &format!("{leak} action Unused [grants = admin] -> Retry;")).verdict("home_needs_login"),
            "violated"
        );
    }
    let unmarked = sessions_with(old, "SignIn [login, grants = clerk] -> Office, Entrance, Retry;");
    assert_has(&unmarked.diagnostics("warning").join("\n"), "public-after-login:6:");
}

#[test]
fn a_misplaced_guard_or_outcome_is_refused() {
    sessions_with("ShowPayroll [if admin]", "ShowPayroll [if admn]").assert_refused(12, "admin");
    sessions_with("ShowPayroll [if admin]", "ShowPayroll [login]").assert_refused(12, "only an action has outcomes");
    sessions_with("admin], Retry", "admin], Retry [private]").assert_refused(6, "not for an edge");
    sessions_with("admin], Retry", "admin], Retry [login, error]").assert_refused(6, "no error and no logout");
}

#[test]
fn sessions_read_back_as_text() {
    let graph = text(["translate", "fixtures/web/sessions.wag", "--to", "wag"]).stdout;
    assert_eq!(
        on_text("explore", "a.wag", &graph, &[]).counts(),
        json(["explore", "fixtures/web/sessions.wag"]).counts()
    );
}

#[test]
fn a_report_says_when_visitors_only_follow_links() {
    let says_so = |file: &str| text(["check", &format!("fixtures/web/{file}")]).stdout.contains("only follow links");
    assert_eq!([says_so("site_fixed.wag"), says_so("sessions.wag")], [true, false]);
}

#[test]
fn a_link_into_another_file_is_read_or_reported() {
    let (folder, model) = (Folder::new(), fixture("cases/web/href-with-file/m.xmi"));
    let first = folder.write("first.xmi", replaced(&model, "m.xmi#Secret", "more%20pages.xmi#Secret"));
    assert_has(&json(["check", &first]).diagnostics("warning").join("\n"), "dangling:5: the `type` of");
    folder.write("more pages.xmi", replaced(&replaced(&model, " home=\"true\"", ""), "m.xmi#Secret", "first.xmi#Home"));
    let answer = json(["check", &first]);
    let last = answer.result("home_needs_login")["trace"]["steps"].as_array().unwrap().last().unwrap();
    assert_has(last["source"]["file"].as_str().unwrap(), "more pages.xmi");
}
