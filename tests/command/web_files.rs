//! Sites that are read from files: a browser's recording, and a folder of HTML.
//!
//! `chromium.har` is an export from the network panel of Chromium 156, with content and cookies. A stranger is refused
//! `/maps`, logs in as a clerk, follows the link there, logs out, and gets it again.

use serde_json::Value;

use crate::common::*;

const RECORDING: &str = "fixtures/web/chromium.har";

/// Without the links that nobody followed.
fn check_recording(change: impl FnOnce(&mut Vec<Value>)) -> Answer {
    let unfollowed = ["stock", "forms", "notes", "team"].iter();
    let har = unfollowed.fold(fixture("web/chromium.har"), |har, page| replaced(&har, &format!("\"/{page}"), "\"#"));
    let mut har: Value = serde_json::from_str(&har).unwrap();
    change(har["log"]["entries"].as_array_mut().unwrap());
    on_text("check", "a.har", &har.to_string(), &[])
}

#[test]
fn a_recording_shows_a_page_that_outlives_the_logout() {
    let answer = json(["check", RECORDING]);
    assert_eq!(answer.verdict("logout_hides_private"), "violated");
    assert_has(answer.events("logout_hides_private").last().unwrap(), "GET /maps → 200");
    assert_has(answer.result("home_needs_login")["reason"].as_str().unwrap(), "/forms was not asked for as stranger");
    assert_has(answer.result("no_broken_links")["reason"].as_str().unwrap(), "nobody followed the link");
    let refused = check_recording(|entries| entries.last_mut().unwrap()["response"]["status"] = 403.into());
    refused.assert_holds();
}

#[test]
fn what_a_recording_lacks_is_unknown() {
    assert_eq!(check_recording(|entries| _ = entries.remove(2)).verdict("home_needs_login"), "unknown");
    let empty = check_recording(|entries| entries[6]["response"]["content"]["text"] = Value::Null);
    assert_has(empty.result("home_needs_login")["reason"].as_str().unwrap(), "save it with content");
    let foreign = check_recording(|entries| entries[3]["request"]["url"] = "https://other.test/".into());
    assert_has(&foreign.diagnostics("warning").join("\n"), "https://other.test are left out");
}

#[test]
fn no_secret_of_a_recording_is_written_out() {
    let (folder, har) = (Folder::new(), fixture("web/chromium.har"));
    let after = |start: &str| har.split_once(start).unwrap().1[..16].to_owned();
    let secrets = [after("sid="), after("token="), "secret".into()];
    // Short lines, so that whatever is quoted around an entry has them.
    let marked = har.replace("\"_initiator\":", "\"comment\": \"secret\", \"_initiator\":");
    let report = text(["check", &folder.write("a.har", &marked), "--report", &folder.file("report.html")]);
    let graph = text(["translate", RECORDING, "--to", "wag"]);
    let cut = text(["check", &folder.write("cut.har", &har[..har.find("password=secret").unwrap() + 15])]);
    assert_eq!([report.code, graph.code, cut.code], [1, 0, 2]);
    assert_has(&cut.stderr, "this is no HAR recording");
    for output in [report.stdout, report.stderr, folder.read("report.html"), graph.stdout, cut.stderr] {
        assert!(secrets.iter().all(|secret| !output.contains(secret)), "{output}");
    }
}

#[test]
fn a_folder_of_html_has_a_leak_and_a_broken_link() {
    let answer = json(["check", "fixtures/web/pages"]);
    assert_eq!(answer.violated(), ["home_needs_login", "no_broken_links"]);
    let click = &answer.result("no_broken_links")["trace"]["steps"][2];
    assert_eq!(
        (&click["source"]["file"], &click["source"]["line"]),
        (&"fixtures/web/pages/news/index.html".into(), &4.into())
    );

    let folder = Folder::copy_of("web/pages");
    folder.edit("orders.html", "\"/\"", "lost.html");
    assert_has(&text(["check", &folder.file("")]).stdout, "Also broken: /lost.html\n");
    folder.write("lost.html", "");
    folder.write("news/index.html", b"<META CHARSET=windows-1252>\r\n<A HREF='caf\xe9.HTM'>");
    folder.write("news/café.HTM", "");
    json(["check", &folder.file("")]).assert_holds();
}

#[test]
fn html_beside_another_model_is_no_site() {
    let folder = Folder::copy_of("enterprise/seats");
    folder.write("index.html", "<a href=gone.html>");
    assert_eq!(json(["check", &folder.file("")]).verdicts(), json(["check", "fixtures/enterprise/seats"]).verdicts());
}

#[test]
fn a_site_and_its_design_are_compared_both_ways() {
    let answer = json(["check", "fixtures/web/pages", "--against", "fixtures/web/pages_design.wag"]);
    let messages = answer.list("diagnostics").iter().map(|it| it["message"].as_str().unwrap());
    assert_eq!(
        messages.collect::<Vec<_>>(),
        [
            "the site has the page `/news/index.html`, which the design lacks",
            "the design has the page `Help`, which the site lacks",
            "the design has the link from `Login` to `Welcome`, which the site lacks",
        ]
    );

    let folder = Folder::new();
    folder.write("index.html", "<a href=vault.html>");
    folder.write("vault.html", "<a href=index.html>");
    folder.write("tracelift.toml", "[web]\nurls = { Secret = \"/vault.html\" }");
    let warnings = json(["check", &folder.file(""), "--against", "fixtures/cases/web/href-with-file/m.xmi"])
        .diagnostics("warning");
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_has(&warnings[0], "the site has the link from `/vault.html` to `/index.html`");
}
