//! All syntax errors of a text at once, each with a remedy.

use crate::common::*;

/// Each error has its line, and a part of its message and help.
fn assert_errors(answer: &Answer, expected: &[(u64, &str)]) {
    let found = answer
        .list("diagnostics")
        .iter()
        .map(|it| (it["source"]["line"].as_u64().unwrap(), format!("{} {}", it["message"], it["help"])));
    let found: Vec<_> = found.collect();
    assert_eq!((answer.code, found.len()), (2, expected.len()), "{found:#?}");
    for ((line, text), (expected_line, part)) in found.iter().zip(expected) {
        assert_eq!(line, expected_line, "{found:#?}");
        assert_has(text, part);
    }
}

#[test]
fn a_grammar_gets_all_its_errors() {
    let model = "param N = 2
        enum Mode { Idle Busy }
        entity W {
          atr n: 0..N;
          attr to: W;
          message Job(size 0..9);
          rule Take on Job(size) {
            n := 1;
            if n = 1 { n = 0; } else { n = 2; }
            if n > 0 and size > 0 { }
            seen = {self} + ;
            send Job(1) self;
            while true { }
            n = 2
          }
        }
        init { let w = new W(); }
        invariant small: w.n <;
        ltl live <> Take;";
    assert_errors(
        &on_text("check", "m.obgg", model, &[]),
        &[
            (1, "expected `;` after this parameter"),
            (2, "write `enum Name { A, B }`"),
            (4, "did you mean `attr`?"),
            (5, "`to` is a word of the language"),
            (6, "in this message, expected `:`"),
            (8, "to assign, write `=`"),
            (9, "to compare, write `==`"),
            (10, "write `&&`"),
            (11, "expected a value"),
            (12, "to OBJECT"),
            (13, "there is no `while`"),
            (14, "expected `;` after this statement"),
            (18, "in this invariant, expected a value"),
            (19, "write `ltl name:"),
        ],
    );
}

#[test]
fn a_call_as_a_statement_gets_a_remedy() {
    let model = "entity E { rule A {\n finish();\n peer.Ask(1);\n asert(true);\n let f(x) = 1;\n } } init { }";
    assert_errors(
        &on_text("check", "m.obgg", model, &[]),
        &[(2, "a call is no statement"), (3, "a call is no statement"), (4, "`assert`?"), (5, "`let name = VALUE;`")],
    );
}

#[test]
fn a_missing_brace_is_one_error() {
    let model = "entity E { message M();\n rule A on M { if true {\n}\n rule B on M { }\n rule C on M { } }\n init { }";
    assert_errors(&on_text("check", "m.obgg", model, &[]), &[(4, "a `}` may be missing above")]);
}

#[test]
fn polis_and_property_files_get_all_their_errors() {
    let model = "param N = 2\nspace StartContext = { ('a') };\nrul R = { (\"a\") } -> { };\nrule S = { (\"a\") } { };";
    assert_errors(
        &on_text("check", "m.polis", model, &[]),
        &[
            (1, "expected `;` after this parameter"),
            (2, "double quotes"),
            (3, "did you mean `rule`?"),
            (4, "in this rule, expected"),
        ],
    );
    let folder = Folder::new();
    folder.write("m.props", "invarient a: true;\nltl b: true /\\ true;\nassert c: true;\nfair Rule;");
    assert_errors(
        &json(["check", &folder.write("m.obgg", "init { }")]),
        &[(1, "did you mean `invariant`?"), (2, "write `&&`"), (3, "expected `invariant`"), (4, "`weak` or `strong`")],
    );
}

#[test]
fn the_errors_of_a_file_are_limited() {
    let answer = on_text("check", "m.obgg", &"param = é;\n".repeat(500), &[]);
    assert_eq!((answer.code, answer.list("diagnostics").len()), (2, 20));
}
