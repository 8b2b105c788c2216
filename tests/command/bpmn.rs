use crate::common::*;

/// Elements as `kind:id`, and flows as `from>to`. `inner` is more XML for the process.
fn diagram(words: &str, inner: &str) -> Answer {
    let element = |word: &str| match (word.split_once(':'), word.split_once('>')) {
        (Some((kind, id)), _) => format!(r#"<{kind} id="{id}"/>"#),
        (_, Some((from, to))) => format!(r#"<sequenceFlow id="{from}_{to}" sourceRef="{from}" targetRef="{to}"/>"#),
        _ => panic!("{word}"),
    };
    let elements: String = words.split_whitespace().map(element).collect();
    let model = format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p">{elements}{inner}</process></definitions>"#
    );
    on_text("check", "a.bpmn", &model, &[])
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
