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
