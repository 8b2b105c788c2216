use crate::common::*;

const LOAN: &str = "fixtures/bpel/loan/loan.bpel";

#[test]
fn a_trade_settles_before_it_confirms() {
    json(["check", "fixtures/bpel/trade"]).assert_holds();
    assert_engines_agree(&["fixtures/bpel/trade"]);
}

#[test]
fn a_target_that_names_an_activity_gets_the_link_suggested() {
    let folder = Folder::copy_of("bpel/trade");
    let file = folder.edit("trade.bpel", r#"<target linkName="buyToSettle"/>"#, r#"<target linkName="getBuyerInfo"/>"#);
    json(["check", &file]).assert_refused(35, "buyToSettle");
}

#[test]
fn a_loan_request_goes_unanswered_only_if_the_approver_faults() {
    assert_eq!(json(["check", LOAN]).violated(), ["always_replies", "no_uncaught_fault"]);
    json(["check", LOAN, "--set", "FAULTS=0"]).assert_holds();
    assert_engines_agree(&[LOAN]);
    assert_engines_agree(&[LOAN, "--set", "FAULTS=0"]);
}

#[test]
fn scripted_partners_give_one_outcome() {
    let reply = |amount: &str, assessor: &str| {
        let (send, check) = (format!("request={amount}"), format!("check={assessor}"));
        let answer = json(["explore", LOAN, "--send", &send, "--partner", &check, "--partner", "approve=value:no"]);
        let [outcome] = answer.list("outcomes") else { panic!("{answer:?}") };
        outcome["replies"][0].to_string()
    };
    assert_has(&reply("9999", "value:low"), r#""value":"yes""#);
    assert_has(&reply("10000", "value:low"), r#""value":"no""#);
    assert_has(&reply("5", "value:high"), r#""value":"no""#);
    assert_has(&reply("5", "fault:unavailable"), r#""fault":"refused""#);
}

#[test]
fn broken_processes_show_their_standard_fault() {
    for (name, fault) in [("join_failure", "joinFailure"), ("missing_reply", "missingReply")] {
        let file = format!("fixtures/bpel/broken/{name}.bpel");
        let answer = json(["check", &file]);
        assert_eq!(answer.violated(), ["always_replies", "no_uncaught_fault", "no_standard_fault"]);
        assert_has(&answer.result("no_standard_fault")["trace"].to_string(), fault);
        assert_engines_agree(&[&file]);
    }
}

#[test]
fn two_processes_wait_for_each_other() {
    let output = text(["check", "fixtures/bpel/deadlock", "--only", "no_deadlock"]).stdout;
    assert_has(&output, "receive awaitGoods waits for `deliver`");
    assert_has(&output, "receive awaitPayment waits for `pay`");
    assert_engines_agree(&["fixtures/bpel/deadlock"]);
}

/// What a process replies that runs this between its receive and its reply. `@n` appends the digit n to the reply.
fn digits(activity: &str) -> Vec<String> {
    let append = |digit| {
        format!(r#"<assign><copy><from>$order.value * 10 + {digit}</from><to>$order.value</to></copy></assign>"#)
    };
    let activity = (1..10).fold(activity.to_owned(), |text, digit| text.replace(&format!("@{digit}"), &append(digit)));
    let folder = Folder::copy_of("bpel/broken");
    folder.edit("missing_reply.bpel", "$order.value &gt; 0", "true()");
    let file = folder.edit("missing_reply.bpel", "<if ", &format!("{activity}<if "));
    let answer = json(["explore", &file, "--send", "quote=0"]);
    let told = |outcome: &serde_json::Value| {
        let reply = &outcome["replies"][0];
        reply["fault"].as_str().map_or(reply["value"].to_string(), str::to_owned)
    };
    let mut replies: Vec<String> = answer.list("outcomes").iter().map(told).collect();
    assert!(!replies.is_empty(), "{answer:?}");
    replies.sort();
    replies
}

#[test]
fn structured_activities_and_handlers_run_in_the_order_of_the_standard() {
    assert_eq!(digits("<flow>@1@2</flow>"), ["12", "21"]);
    assert_eq!(digits("<while><condition>$order.value &lt; 20</condition>@1</while>"), ["111"]);
    assert_eq!(digits("<repeatUntil>@1<condition>true()</condition></repeatUntil>"), ["1"]);
    let each = r#"<forEach counterName="i" parallel="no"><startCounterValue>1</startCounterValue>
        <finalCounterValue>2</finalCounterValue><scope>@3</scope></forEach>"#;
    assert_eq!(digits(each), ["33"]);
    let undone = r#"<scope><faultHandlers><catchAll><compensate/></catchAll></faultHandlers><sequence>
        <scope><compensationHandler>@1</compensationHandler><empty/></scope>
        <scope><compensationHandler>@2</compensationHandler><empty/></scope>
        <throw faultName="t:stop"/>@3</sequence></scope>"#;
    assert_eq!(digits(undone), ["21"]);
    let rethrown =
        r#"<scope><faultHandlers><catchAll><rethrow/></catchAll></faultHandlers><throw faultName="t:stop"/></scope>"#;
    assert_eq!(digits(rethrown), ["stop"]);
    let dead_path = r#"<flow suppressJoinFailure="yes"><links><link name="l"/></links>
        <if><condition>false()</condition><empty><sources><source linkName="l"/></sources></empty></if>
        <sequence><targets><target linkName="l"/></targets>@1</sequence></flow>@2"#;
    assert_eq!(digits(dead_path), ["2"]);
}

#[test]
fn a_run_of_two_instances_shows_which_one_takes_each_message() {
    let sends = ["start=1", "start=2", "poke=2"].into_iter().flat_map(|message| ["--send", message]);
    let args: Vec<&str> = ["fixtures/cases/bpel/instances-mixed-up/p.bpel"].into_iter().chain(sends).collect();
    let output = text([&["check", "--only", "no_uncaught_fault"], &args[..]].concat()).stdout;
    assert_has(&output, "p#2: receive begin");
    assert_has(&output, "p#1: receive confirm");
    assert_engines_agree(&args);
}

#[test]
fn all_findings_come_in_one_run_with_their_rule() {
    let folder = Folder::copy_of("bpel/loan");
    folder.edit("loan.bpel", r#"<link name="small"/>"#, r#"<link name="small"/><link name="small"/>"#);
    folder.edit(
        "loan.bpel",
        r#"<source linkName="decided"/>"#,
        r#"<source linkName="decided"/><source linkName="safe"/>"#,
    );
    let file = folder.edit(
        "loan.bpel",
        r#"inputVariable="application" outputVariable="decision""#,
        r#"inputVariable="aplication""#,
    );
    let answer = json(["inspect", &file]);
    let findings = [answer.diagnostics("error"), answer.diagnostics("warning")].concat().join("\n");
    ["SA00064:24:", "SA00066:", "`application`"].iter().for_each(|part| assert_has(&findings, part));
    assert_eq!(answer.code, 2);
}

#[test]
fn a_missing_wsdl_is_a_warning() {
    let answer = on_text("check", "a.bpel", &fixture("bpel/broken/missing_reply.bpel"), &[]);
    assert_has(&answer.diagnostics("warning").join("\n"), "quote.wsdl");
    assert_eq!(answer.verdict("always_replies"), "violated");
}

#[test]
fn a_correlation_whose_alias_names_no_part_is_found() {
    let folder = Folder::copy_of("bpel/trade");
    folder.edit("trade.wsdl", r#"part="number"/>"#, r#"part="figure"/>"#);
    assert_has(&json(["inspect", &folder.file("trade.bpel")]).json["diagnostics"].to_string(), "SA00021");
}

#[test]
fn scopes_are_undone_in_reverse_also_after_one_that_did_not_complete() {
    let scope = |digit| format!("<scope><compensationHandler>@{digit}</compensationHandler><empty/></scope>");
    let skipped = format!("<if><condition>false()</condition>{}</if>", scope(2));
    let recovered = r#"<scope><faultHandlers><catchAll><empty/></catchAll></faultHandlers>
        <compensationHandler>@2</compensationHandler><throw faultName="t:stop"/></scope>"#;
    for between in [&skipped, recovered] {
        let undone = format!(
            r#"<scope><faultHandlers><catchAll><compensate/></catchAll></faultHandlers>
            <sequence>{}{between}{}<throw faultName="t:stop"/></sequence></scope>"#,
            scope(1),
            scope(3)
        );
        assert_eq!(digits(&undone), ["31"]);
    }
}

/// From some size on, the values of cells are no longer found by a search.
#[test]
fn a_long_row_of_compensable_scopes_has_a_model_of_its_size_and_the_same_verdicts() {
    let scope = "<scope><compensationHandler><empty/></compensationHandler>\
        <if><condition>$order.value = 7</condition><throw faultName='t:stop'/></if></scope>";
    let run = |scopes: usize, words: &[&str]| {
        let folder = Folder::copy_of("bpel/broken");
        let file = folder.edit("missing_reply.bpel", "<if ", &format!("{}<if ", scope.repeat(scopes)));
        text([words, &[&file]].concat())
    };
    let size = |scopes: usize| run(scopes, &["translate", "--to", "ir"]).stdout.len();
    assert!(size(800) < size(400) * 21 / 10);
    let violated = |scopes: usize| run(scopes, &["check"]).stdout.matches("\n  violated").count();
    assert_eq!([violated(2), violated(400)], [3, 3]);
}
