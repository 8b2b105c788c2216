use std::process::Command;

use serde_json::Value;

use crate::common::*;

fn exported(model: &str, format: &str) -> String {
    let folder = Folder::new();
    let output = text(["check", model, "--export", &format!("{format}={}", folder.file("out"))]);
    assert_eq!(output.code, 1, "{}", output.stderr);
    folder.read("out")
}

fn validator(schema: &str) -> impl Fn(&Value) -> Result<(), String> + use<> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", serde_json::from_str(schema).unwrap()).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |value| schemas.validate(value, index).map_err(|error| format!("{error:#}"))
}

#[test]
fn itf_is_read_back_with_a_state_for_each_step() {
    for model in ONE_OF_EACH {
        let trace = itf::trace_from_str::<itf::Value>(&exported(model, "itf")).unwrap();
        assert!(trace.states.len() > 2 && !trace.vars.is_empty(), "{model}");
    }
    let starving = itf::trace_from_str::<itf::Value>(&exported(ONE_OF_EACH[0], "itf")).unwrap();
    assert_eq!((starving.states.len(), starving.loop_index), (6, Some(1)));
}

#[test]
fn sarif_is_valid_and_has_code_flows() {
    let metadata =
        finish(Command::new(env!("CARGO")).args(["metadata", "--format-version=1", "--locked"]).current_dir(ROOT));
    let metadata: Value = serde_json::from_str(&metadata.stdout).expect(&metadata.stderr);
    let package = metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "serde-sarif").unwrap();
    let schema = package["manifest_path"].as_str().unwrap().replace("Cargo.toml", "src/schema.json");
    let validate = validator(&std::fs::read_to_string(schema).unwrap());
    assert!(validate(&serde_json::json!({ "version": "2.1.0", "runs": [{}] })).is_err());
    for model in ONE_OF_EACH {
        let log = exported(model, "sarif");
        validate(&serde_json::from_str(&log).unwrap()).unwrap();
        assert_has(&log, "threadFlows");
    }
}

#[test]
fn our_json_follows_our_schema() {
    let validate = validator(&text(["schema"]).stdout);
    assert!(validate(&serde_json::json!({ "schema": 1, "results": 3 })).is_err());
    for model in ONE_OF_EACH.into_iter().chain(["absent.obgg"]) {
        ["check", "explore", "inspect", "simulate"]
            .iter()
            .for_each(|task| validate(&json([task, model]).json).unwrap());
    }
    validate(&json(["doctor"]).json).unwrap();
    validate(&json(["sweep", "fixtures/orders", "--set", "C=1..2"]).json).unwrap();
}

#[test]
fn junit_has_a_case_for_each_property() {
    let xml = exported(ONE_OF_EACH[0], "junit");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag: &str| document.descendants().filter(|node| node.has_tag_name(tag)).count();
    assert_eq!((count("testcase"), count("failure")), (6, 1));
}

#[test]
fn charts_show_the_loop() {
    assert_has(&exported(ONE_OF_EACH[0], "mermaid"), "loop");
    assert_has(&exported(ONE_OF_EACH[0], "plantuml"), "loop");
    for model in ONE_OF_EACH {
        assert!(roxmltree::Document::parse(&exported(model, "svg")).unwrap().root_element().has_tag_name("svg"));
    }
}
