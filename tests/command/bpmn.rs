use crate::common::*;

/// Elements as `kind:id`, and flows as `from>to`. `inner` is more XML for the process.
fn process(words: &str, inner: &str) -> String {
    let element = |word: &str| match (word.split_once(':'), word.split_once('>')) {
        (Some((kind, id)), _) => format!(r#"<{kind} id="{id}"/>"#),
        (_, Some((from, to))) => format!(r#"<sequenceFlow id="{from}_{to}" sourceRef="{from}" targetRef="{to}"/>"#),
        _ => panic!("{word}"),
    };
    let elements: String = words.split_whitespace().map(element).collect();
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p">{elements}{inner}</process></definitions>"#
    )
}

fn diagram(words: &str, inner: &str) -> Answer {
    on_text("check", "a.bpmn", &process(words, inner), &[])
}

#[test]
fn an_inclusive_join_waits_for_branches_of_any_length_also_in_a_loop() {
    let nodes = "startEvent:s exclusiveGateway:m task:t inclusiveGateway:g task:a task:b task:c inclusiveGateway:j \
        exclusiveGateway:x endEvent:e";
    let flows = "s>m m>t t>g g>j g>a a>b b>c c>j j>x x>e";
    diagram(&format!("{nodes} {flows}"), "").assert_holds();
    diagram(&format!("{nodes} {flows} x>m"), "").assert_holds();
}

#[test]
fn the_model_of_inclusive_gateways_in_a_row_grows_with_their_number() {
    let size = |pairs: usize| {
        let pair = |at: usize| {
            let nodes = format!("inclusiveGateway:g{at} task:a{at} task:b{at} inclusiveGateway:j{at}");
            format!("{nodes} j{}>g{at} g{at}>a{at} g{at}>b{at} a{at}>j{at} b{at}>j{at} ", at - 1)
        };
        let (folder, words) = (Folder::new(), String::from_iter((1..=pairs).map(pair)));
        let file = folder.write("a.bpmn", process(&format!("startEvent:j0 {words}"), ""));
        text(["translate", &file, "--to", "ir"]).stdout.len()
    };
    assert!(size(100) < 12 * size(10));
}

#[test]
fn a_join_must_fit_its_split() {
    let between = |split: &str, join: &str| {
        let nodes = format!("startEvent:s {split}Gateway:g task:a task:b {join}Gateway:j endEvent:e");
        diagram(&format!("{nodes} s>g g>a g>b a>j b>j j>e"), "")
    };
    [("parallel", "parallel"), ("exclusive", "exclusive"), ("inclusive", "inclusive"), ("exclusive", "inclusive")]
        .iter()
        .for_each(|(split, join)| between(split, join).assert_holds());
    assert_eq!(between("parallel", "exclusive").violated(), ["safe", "proper_completion"]);
    assert_eq!(between("exclusive", "parallel").violated(), ["option_to_complete", "no_deadlock"]);
    assert_engines_agree(&["fixtures/bpmn/claim.bpmn"]);
}

#[test]
fn only_a_boundary_event_that_does_not_interrupt_makes_a_second_token() {
    let timer = |interrupts: bool| {
        let event = format!(
            r#"<boundaryEvent id="t" attachedToRef="a" cancelActivity="{interrupts}"><timerEventDefinition/></boundaryEvent>"#
        );
        diagram("startEvent:s task:a endEvent:e s>a a>e t>e", &event)
    };
    timer(true).assert_holds();
    assert_eq!(timer(false).violated(), ["proper_completion"]);
}

#[test]
fn a_loop_without_an_exit_is_no_deadlock_but_cannot_complete() {
    let answer = diagram("startEvent:s exclusiveGateway:g task:a task:b endEvent:e s>g g>e g>a a>b b>a", "");
    assert_eq!(answer.violated(), ["option_to_complete"]);
}

#[test]
fn tokens_that_pile_up_still_violate_safe() {
    let answer = diagram("startEvent:s task:a parallelGateway:g task:b endEvent:e s>a a>g g>a g>b b>e", "");
    assert_eq!(answer.verdict("safe"), "violated");
}

#[test]
fn a_flow_to_nowhere_is_named() {
    let answer = diagram("startEvent:s task:a s>a a>missing", "");
    assert_has(&[answer.diagnostics("error"), answer.diagnostics("warning")].concat().join("\n"), "missing");
}

#[test]
fn a_sub_process_waits_for_a_message_that_is_drawn_to_its_start() {
    let model = r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">
        <collaboration id="c"><participant id="P" processRef="p"/><participant id="Q" processRef="q"/>
          <messageFlow id="m" sourceRef="tell" targetRef="told"/></collaboration>
        <process id="p"><subProcess id="inner"><startEvent id="told"><messageEventDefinition/></startEvent>
          <task id="act"/><sequenceFlow id="f" sourceRef="told" targetRef="act"/></subProcess></process>
        <process id="q"><sendTask id="tell"/></process></definitions>"#;
    on_text("check", "a.bpmn", model, &["--ltl", "sent(m) precedes completed(act)"]).assert_holds();
}

const SHIPPING: &str = "fixtures/bpmn/shipping";

fn ending(answer: &Answer, property: &str) -> String {
    let lines = answer.result(property)["trace"]["ending"].as_array().unwrap();
    lines.iter().map(|line| line.as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_finding_names_the_split_the_join_and_the_repair() {
    let between = |split: &str, join: &str| {
        let nodes = format!("startEvent:s {split}Gateway:g task:a task:b {join}Gateway:j task:c endEvent:e");
        diagram(&format!("{nodes} s>g g>a g>b a>j b>j j>c c>e"), "")
    };
    let merged = ending(&between("parallel", "exclusive"), "proper_completion");
    assert_has(&merged, "parallel gateway g starts several branches, but the exclusive gateway j lets each through");
    assert_has(&merged, "Usual repair: make the exclusive gateway j a parallel gateway.");
    let joined = ending(&between("inclusive", "parallel"), "no_deadlock");
    assert_has(&joined, "parallel gateway j waits for a token that the inclusive gateway g sent the other way");
    assert_has(&joined, "Usual repair: make the parallel gateway j an inclusive gateway.");
    let looped = diagram("startEvent:s parallelGateway:j task:a exclusiveGateway:g endEvent:e s>j j>a a>g g>j g>e", "");
    assert_has(&ending(&looped, "no_deadlock"), "enter the loop through an exclusive gateway");
}

#[test]
fn one_run_that_breaks_three_properties_is_shown_once() {
    let model = "fixtures/cases/bpmn/escalation-twice/m.bpmn";
    let shown = text(["check", model]).stdout;
    assert_eq!(shown.matches("Counter-example to").count(), 1);
    assert_has(&shown, "Counter-example to option_to_complete, safe and no_deadlock");
    assert_has(&shown, "After step 5 there are 2 tokens");
    assert_eq!(json(["check", model]).events("safe").len(), 5);
}

#[test]
fn a_run_crosses_into_the_called_diagram_with_its_data() {
    let folder = Folder::new();
    let answer = json(["check", SHIPPING, "--report", &folder.file("report.html")]);
    assert_eq!(answer.violated(), ["no_incident"]);
    assert_has(
        &ending(&answer, "no_incident"),
        "the decision of the business rule task \"Choose carrier\" has no result",
    );
    assert_has(&ending(&answer, "no_incident"), "The data that leads there: weight is 30.");
    let page = folder.read("report.html");
    // Both files have a node with the id `start`.
    ["data-id=\"start\" class=\"visited\"", "data-id=\"2#start\" class=\"visited\"", ">shipment.bpmn<"]
        .iter()
        .for_each(|part| assert_has(&page, part));
}

#[test]
fn the_checkers_agree_on_models_with_data() {
    assert_engines_agree(&[SHIPPING]);
    for model in ["var-race/m.bpmn", "dmn-overlap/table.dmn", "mi-completion/m.bpmn", "reminders-for-ever/m.bpmn"] {
        assert_engines_agree(&[&format!("fixtures/cases/bpmn/{model}")]);
    }
}

#[test]
fn a_trace_of_one_part_replays_on_its_folder() {
    let (folder, deployment) = (Folder::new(), "fixtures/cases/bpmn/folder-has-the-worst-verdict");
    let trace = folder.file("bug.json");
    assert_eq!(text(["check", deployment, "--export", &format!("trace={trace}")]).code, 1);
    assert_eq!(text(["replay", deployment, "--trace", &trace]).code, 1);
}

#[test]
fn a_trace_that_was_saved_without_data_and_with_one_step_for_a_task_still_replays() {
    let replay = |model: &str, trace: &str, more: &[&str]| {
        let (model, trace) = (format!("fixtures/cases/bpmn/{model}"), format!("fixtures/traces/{trace}"));
        Answer::of(command().args(["replay", &model, "--trace", &trace]).args(more))
    };
    let named = replay(
        "task-exclusive-conditions/m.bpmn",
        "bpmn_task_with_conditions.json",
        &["--ltl", "[] !completed(Finish)"],
    );
    assert_eq!(named.violated(), ["ltl_1"]);
    assert_has(&named.events("ltl_1").join("\n"), "more is false");
    assert_eq!(
        replay("call-across-files/child.bpmn", "bpmn_gateway_with_conditions.json", &[]).violated(),
        ["no_deadlock"]
    );
}

#[test]
fn a_call_graph_that_is_too_large_is_checked_one_process_at_a_time() {
    let folder = Folder::new();
    // Each process calls the next twice, so written out there are 2^12 copies of the last, which throws an error.
    for level in 0..=12 {
        let nodes = match level {
            12 => r#"<task id="a"/><exclusiveGateway id="b"/><endEvent id="fail"><errorEventDefinition/></endEvent>
                <sequenceFlow id="f" sourceRef="b" targetRef="fail"/>"#
                .to_owned(),
            _ => ["a", "b"].map(|id| format!(r#"<callActivity id="{id}" calledElement="p{}"/>"#, level + 1)).concat(),
        };
        let flows = [("s", "a"), ("a", "b"), ("b", "e")]
            .map(|(from, to)| format!(r#"<sequenceFlow id="{from}{to}" sourceRef="{from}" targetRef="{to}"/>"#));
        let process = format!(
            r#"<process id="p{level}"><startEvent id="s"/>{nodes}<endEvent id="e"/>{}</process>"#,
            flows.concat()
        );
        folder.write(
            &format!("p{level}.bpmn"),
            format!(r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">{process}</definitions>"#),
        );
    }
    let answer = json(["check", &folder.file("")]);
    assert_eq!(answer.violated(), ["no_incident"]);
    assert_eq!(answer.list("parts").len(), 13);
    assert!(answer.list("parts").iter().all(|part| part["has_open_calls"] == true));
    let findings = answer.list("findings");
    assert!(
        findings.len() == 1 && findings[0]["source"]["file"].as_str().unwrap().ends_with("p0.bpmn"),
        "{findings:?}"
    );
    assert_has(&answer.json["assumptions"].to_string(), "too large to search whole");
}

#[test]
fn a_fault_at_the_far_end_of_a_long_process_is_found() {
    let tasks: String = (1..=200).map(|at| format!("task:t{at} t{}>t{at} ", at - 1)).collect();
    let ending = |split: &str, join: &str| {
        let nodes = format!("startEvent:t0 {tasks} {split}Gateway:g task:a task:b {join}Gateway:j task:c endEvent:e");
        diagram(&format!("{nodes} t200>g g>a g>b a>j b>j j>c c>e"), "")
    };
    ending("exclusive", "exclusive").assert_holds();
    assert_eq!(ending("parallel", "exclusive").violated(), ["safe", "proper_completion"]);
    assert_eq!(ending("exclusive", "parallel").violated(), ["option_to_complete", "no_dead_activities", "no_deadlock"]);
}

#[test]
fn a_form_that_does_not_parse_gets_a_warning() {
    let folder = Folder::copy_of("cases/bpmn/form-is-required");
    folder.write("review.form", "{\"id\": \"review\",\n}");
    assert_has(&json(["check", &folder.file("")]).diagnostics("warning").concat(), "trailing comma at line 2");

    let process = std::fs::read_to_string(folder.file("m.bpmn")).unwrap();
    let process = process.replace(r#"formId="review""#, r#"formKey="camunda-forms:bpmn:own""#).replace(
        "<startEvent",
        r#"<extensionElements><zeebe:userTaskForm id="own">{"components": [</zeebe:userTaskForm></extensionElements>
        <startEvent"#,
    );
    let warnings = json(["check", &folder.write("m.bpmn", &process)]).diagnostics("warning");
    assert_has(&warnings.concat(), "this form is not read: EOF while parsing a list");
}
