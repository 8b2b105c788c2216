//! Odd names, odd encodings, and input past the limits.

use std::process::Stdio;

use crate::common::*;

/// A net with a dead end, whose names are meant to leave whatever they are written into.
pub fn net_with_odd_names() -> String {
    let name = "<name><text>名前\"'; */ &lt;/script&gt;&lt;img src=x&gt; {{ \\ $x **b** ]]&gt; --&#10;@enduml&#10; #1</text></name>";
    let net = replaced(
        &fixture("pnml/tools.pnml"),
        r#"<place id="has_left"/>"#,
        &format!(r#"<place id="has_left">{name}</place>"#),
    );
    replaced(
        &net,
        r#"<transition id="a_takes_left"/>"#,
        &format!(r#"<transition id="a_takes_left">{name}</transition>"#),
    )
}

#[test]
fn names_stay_text_in_every_output() {
    let folder = Folder::new();
    let net = folder.write("odd *name.pnml", net_with_odd_names());
    assert_engines_agree(&[&net]);
    let exports =
        ["svg", "junit", "mermaid", "plantuml"].map(|format| format!("--export={format}={}", folder.file(format)));
    assert_eq!(finish(command().args(["check", &net, "--report", &folder.file("html")]).args(exports)).code, 1);
    for xml in [folder.read("svg"), folder.read("junit")] {
        let document = roxmltree::Document::parse(&xml).unwrap();
        assert!(xml.contains("名前") && !document.descendants().any(|node| node.has_tag_name("img")));
    }
    assert!(!folder.read("html").contains("<img src=x"));
    assert_eq!(folder.read("plantuml").lines().filter(|line| line.trim_start().starts_with("@enduml")).count(), 1);
    if has_program("plantuml") {
        let picture = folder.shell("plantuml -charset UTF-8 -tsvg -pipe < plantuml").stdout;
        let picture = roxmltree::Document::parse(&picture).unwrap();
        let mut texts = picture.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text());
        assert!(texts.any(|text| text.contains(r"*/ </script><img src=x> {{ \ $x **b** ]]> --")), "{picture:?}");
    }
    assert!(!folder.read("mermaid").contains("<img"));
    folder.write("dot", text(["translate", &net, "--to", "dot"]).stdout);
    if has_program("dot") {
        assert_has(&folder.shell("dot -Tplain dot").stdout, "名前");
    }
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let folder = Folder::new();
    for name in [
        "obgg/two_locks.obgg",
        "polis/pipeline.polis",
        "web/roles.wag",
        "web/fixed_uml1.xmi",
        "bpmn/claim.bpmn",
        "bpmn/shipping/carrier.dmn",
        "pnml/tools.pnml",
        "bpel/broken/missing_reply.bpel",
    ] {
        let (clean, extension) = (fixture(name), name.rsplit('.').next().unwrap());
        let counts =
            |extension: &str, bytes: &[u8]| json(["explore", &folder.write(&format!("m.{extension}"), bytes)]).counts();
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.replace("UTF-8", "UTF-16").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = counts(extension, clean.as_bytes());
        assert_eq!(counts(&extension.to_uppercase(), windows.as_bytes()), expected, "{name}");
        assert_eq!(counts(extension, &wide), expected, "{name}");
    }
    let legacy = fixture("bpmn/claim.bpmn").replace("UTF-8", "ISO-8859-1").replace("Assess", "Prüfe");
    let file = folder.write("legacy.bpmn", legacy.chars().map(|it| it as u8).collect::<Vec<_>>());
    assert_has(&text(["check", &file]).stdout, "Prüfe claim");
}

/// Latin-1, and GBK with a character whose second byte is a backslash.
const NOT_UTF8: [&[u8]; 2] = [b"r\xe9serv\xe9", b"\xd7\xf9\xce\xbb\x95\x5c "];

/// Explores a small application with one more line at the end of a file. `@` in the line stands for `bytes`.
fn explore_with_line(name: &str, line: &str, bytes: &[u8]) -> Answer {
    let folder = Folder::copy_of("enterprise/seats");
    let (before, after) = line.split_once('@').unwrap();
    folder.write(name, [folder.read(name).as_bytes(), before.as_bytes(), bytes, after.as_bytes()].concat());
    json(["explore", &folder.file("")])
}

#[test]
fn java_may_have_any_bytes_in_comments_only() {
    let expected = json(["explore", "fixtures/enterprise/seats"]).counts();
    let explore = |line, bytes| explore_with_line("src/Trips.java", line, bytes);
    for bytes in NOT_UTF8 {
        for comment in ["// @", "/** @*/"] {
            assert_eq!(explore(comment, bytes).counts(), expected);
        }
        for code in ["class A { String s = \"// @\"; }", "class A {\n/* */ int @; }"] {
            explore(code, bytes).assert_refused(3 + code.lines().count(), "not valid UTF-8");
        }
    }
    assert_eq!(explore("class A { String s = \"@\"; }", "\u{fffd}".as_bytes()).counts(), expected);
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = format!("param N = {}1{};", "(".repeat(50_000), ")".repeat(50_000));
    on_text("check", "a.obgg", &deep, &[]).assert_refused(1, "250");
    on_text("check", "a.pnml", &format!("{}{}", "<pnml>".repeat(50_000), "</pnml>".repeat(50_000)), &[])
        .assert_refused(1, "500");
    let entities: String =
        (1..12).map(|at| format!("<!ENTITY e{at} \"{}\">", format!("&e{};", at - 1).repeat(10))).collect();
    let bomb = format!("<!DOCTYPE pnml [<!ENTITY e0 \"boom\">{entities}]><pnml>&e11;</pnml>");
    assert_eq!(on_text("check", "a.pnml", &bomb, &[]).code, 2);
}

#[test]
fn an_external_entity_is_never_loaded() {
    let folder = Folder::new();
    let doctype = format!("<!DOCTYPE pnml [<!ENTITY e SYSTEM \"{}\">]><pnml ", folder.write("secret", "hidden-words"));
    let net = net_with_odd_names().replace("<pnml ", &doctype).replace("名前", "&e;");
    assert!(!on_text("check", "a.pnml", &net, &[]).json.to_string().contains("hidden-words"));
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = Folder::copy_of("bpel/loan");
    let (model, wsdl) = (folder.file("loan.bpel"), folder.file("loan.wsdl"));
    assert_eq!(text(["translate", &model, "--to", "smv", "-o", &model]).code, 2);
    assert_eq!(text(["check", &model, "--report", &wsdl]).code, 2);
    assert_eq!(
        [folder.read("loan.bpel"), folder.read("loan.wsdl")],
        ["bpel", "wsdl"].map(|it| fixture(&format!("bpel/loan/loan.{it}")))
    );
}

#[test]
fn a_closed_pipe_is_no_panic() {
    for args in [&["check", ONE_OF_EACH[0]][..], &["completions", "bash"], &["man"], &["schema"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(finish(command().args(args).stdout(writer).stderr(Stdio::piped())).stderr, "");
    }
}
