//! The HTML report, as a reader meets it in Chromium.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::common::{self, Folder, ONE_OF_EACH, assert_has, has_program};

struct Reader {
    browser: Browser,
    folder: Folder,
    pages: usize,
}

impl Reader {
    fn new() -> Option<Self> {
        let folder = Folder::new();
        let mut reader = Self { browser: has_program("chromium").then(|| Browser::start(&folder))?, folder, pages: 0 };
        reader.resize(1280);
        Some(reader)
    }

    fn resize(&mut self, width: u32) {
        let size = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.browser.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// Gives the page's path.
    fn open(&mut self, task: &[&str]) -> String {
        self.pages += 1;
        let page = self.folder.file(&format!("{}.html", self.pages));
        common::finish(common::command().args(task).args([if task[0] == "sweep" { "-o" } else { "--report" }, &page]));
        self.browser.open(&page);
        page
    }

    #[track_caller]
    fn assert(&mut self, condition: &str) {
        assert_eq!(self.browser.evaluate(condition), true, "{condition}");
    }

    /// The condition holds after each step of the first run.
    #[track_caller]
    fn assert_at_each_step(&mut self, condition: &str) {
        self.browser.evaluate("one('section').scrollIntoView()");
        let last: usize = self.browser.press("End").rsplit(' ').next().unwrap().parse().unwrap();
        self.browser.press("Home");
        for _ in 0..last {
            let step = self.browser.press("ArrowRight");
            assert_eq!(self.browser.evaluate(condition), true, "{step}: {condition}");
        }
    }
}

/// A row of tasks far wider than the window, with a collapsed sub-process, and a last gateway that waits for ever.
fn wide_process() -> String {
    let names: Vec<String> = ["start".into(), "sub".into()]
        .into_iter()
        .chain((0..20).map(|at| format!("t{at}")))
        .chain(["Gateway_0x1y2z".into()])
        .collect();
    let flows = names
        .windows(2)
        .map(|it| format!(r#"<sequenceFlow id="to_{1}" sourceRef="{0}" targetRef="{1}"/>"#, it[0], it[1]));
    let tasks = (0..20).map(|at| format!(r#"<task id="t{at}" name="Task {at}"/>"#));
    let shape = |(at, id): (usize, &String)| {
        let x = 200 * at + 200;
        format!(
            r#"<di:BPMNShape bpmnElement="{id}"><dc:Bounds x="{x}" y="50" width="100" height="60"/></di:BPMNShape>
            <di:BPMNEdge bpmnElement="to_{id}"><dc:waypoint x="{}" y="80"/><dc:waypoint x="{x}" y="80"/></di:BPMNEdge>"#,
            x - 100
        )
    };
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:di="http://www.omg.org/spec/BPMN/20100524/DI"
        xmlns:dc="http://www.omg.org/spec/DD/20100524/DC"><process id="p"><startEvent id="start"/><parallelGateway id="Gateway_0x1y2z"/>
        <subProcess id="sub" name="Prepare"><startEvent id="in"/><task id="inner" name="Inner"/><sequenceFlow id="f" sourceRef="in" targetRef="inner"/></subProcess>
        <task id="never"/><sequenceFlow id="back" sourceRef="Gateway_0x1y2z" targetRef="never"/><sequenceFlow id="late" sourceRef="never" targetRef="Gateway_0x1y2z"/>
        {}</process><di:BPMNDiagram><di:BPMNPlane bpmnElement="p">{}</di:BPMNPlane></di:BPMNDiagram></definitions>"#,
        flows.chain(tasks).collect::<String>(),
        names.iter().enumerate().map(shape).collect::<String>()
    )
}

#[test]
fn each_formalism_has_a_report_that_steps_by_keyboard_and_needs_no_network() {
    let Some(Reader { mut browser, folder, .. }) = Reader::new() else { return };
    let noisy = folder.write("noisy.html", "<script>missing()</script>");
    browser.open(&noisy);
    assert!(!browser.complaints(&noisy).is_empty());

    let odd = folder.write("odd.pnml", crate::hostile_input::net_with_odd_names());
    let long = ["simulate", ONE_OF_EACH[0], "--seed=1", "--steps=2000"];
    let tasks = ONE_OF_EACH.into_iter().chain([odd.as_str()]).map(|model| vec!["check", model]).chain([long.to_vec()]);
    for (at, task) in tasks.enumerate() {
        let report = folder.file(&format!("{at}.html"));
        common::finish(common::command().args(&task).args(["--report", &report]));
        browser.open(&report);
        browser.evaluate("one('section').scrollIntoView()");
        assert_eq!(browser.press("Home"), "the start", "{task:?}");
        assert_has(&browser.press("ArrowRight"), "step 1 of");
        assert!(!browser.text_of(".source .now").is_empty() && !browser.text_of(".state").is_empty());
        let last: usize = browser.text_of("output").rsplit(' ').next().unwrap().parse().unwrap();
        (2..=last.min(60)).for_each(|step| assert_eq!(browser.press("ArrowRight"), format!("step {step} of {last}")));
        assert_eq!(browser.press("End"), format!("step {last} of {last}"));
        assert_eq!(browser.complaints(&report), Vec::<&Value>::new(), "{task:?}");
    }
}

#[test]
fn the_page_says_what_failed_why_and_what_was_assumed() {
    let Some(mut reader) = Reader::new() else { return };
    reader.open(&["check", "fixtures/obgg/workers.obgg"]);
    assert_eq!(
        reader.browser.evaluate("all('h2').map((it) => it.textContent)"),
        json!(["What failed", "Why", "What was assumed"])
    );
    reader.assert("one('.summary').textContent.includes('violated') && one('.verdict').textContent == 'violated'");
    reader.assert("all('#assumed ~ ul li').some((it) => it.textContent.includes('strong fairness'))");
    reader.open(&["check", "fixtures/obgg/workers.obgg", "--only", "must_close_without_fairness"]);
    assert!(!reader.browser.text_of(".why").contains("is fair"));

    reader.open(&["check", "fixtures/obgg/two_locks.obgg", "--only", "both_can_finish,no_deadlock"]);
    assert_eq!(reader.browser.text_of(".holding .verdict"), "can happen");
    reader.assert("const [red, other] = all('.why').map((it) => getComputedStyle(it).borderLeftColor); other == getComputedStyle(document.body).color && red != other");

    let lost: String = (0..1_000)
        .map(|at| {
            format!(
                r#"<task id="t{at}"/><sequenceFlow id="f{at}" sourceRef="t{at}" targetRef="t{}"/>"#,
                (at + 1) % 1_000
            )
        })
        .collect();
    let model = format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p"><startEvent id="s"/>{lost}</process></definitions>"#
    );
    reader.open(&["check", &reader.folder.write("lost.bpmn", model)]);
    reader.assert("one('.holding').getBoundingClientRect().top < innerHeight / 2");
}

#[test]
fn the_view_follows_the_token_and_each_step_lights_something() {
    let Some(mut reader) = Reader::new() else { return };
    reader.open(&["check", &reader.folder.write("wide.bpmn", wide_process()), "--only", "option_to_complete"]);
    reader.assert_at_each_step("all('.stage .now').some(seen) && all('.held').some(seen)");
    reader.assert(
        "all('.stage text').find((it) => it.textContent == 'Task 1').getBoundingClientRect().height > 10 && one('.legend').textContent.includes('token')",
    );
    reader.assert("['.why', '.steps', '.state'].every((it) => !one(it).innerText.includes('Gateway_0x1y2z'))");
    assert_has(&reader.browser.text_of(".why"), "after \"Task 19\"");
    reader.assert("const width = () => one('.picture').getBoundingClientRect().width, before = width(); one('[data-zoom=in]').click(); width() > before");
    reader.assert("one('[data-zoom=fit]').click(); one('.stage').scrollWidth <= one('.stage').clientWidth");

    reader.open(&["simulate", "fixtures/bpel/loan/loan.bpel", "--seed=1"]);
    assert_has(&reader.browser.text_of(".steps"), "is skipped");
    reader.assert_at_each_step("all('.stage:not([hidden]) .now').some(seen)");
}

#[test]
fn the_names_of_lifelines_stay_in_view() {
    let Some(mut reader) = Reader::new() else { return };
    reader.open(&["simulate", ONE_OF_EACH[0], "--seed=1", "--steps=100"]);
    reader.assert(
        "all('[data-tab]').pop().click(); one('.names').closest('.pane').scrollTop > 1000 && seen(one('.names'))",
    );
}

#[test]
fn a_changed_row_leads_to_the_line_that_wrote_it() {
    let Some(mut reader) = Reader::new() else { return };
    reader.open(&["check", "fixtures/orders", "--set", "C=2", "--only", "buyer_pays"]);
    let call = reader.browser.text_of(".source .now");
    reader.browser.evaluate("one('.state [data-place]').click()");
    let line = reader.browser.text_of(".source .now");
    assert!(line != call && reader.browser.text_of(".file").ends_with(".java"), "{line}");
}

#[test]
fn the_keys_move_the_run_in_view_and_the_address_names_its_step() {
    let Some(mut reader) = Reader::new() else { return };
    let page = reader.open(&["check", "fixtures/obgg/two_locks.obgg"]);
    let first = reader.browser.text_of("#run-1 output");
    reader.browser.evaluate("one('#run-1 button').focus(); one('#run-2').scrollIntoView()");
    ["Home", "ArrowRight"].iter().for_each(|key| _ = reader.browser.press(key));
    assert_eq!(
        (reader.browser.text_of("#run-1 output"), reader.browser.evaluate("location.hash")),
        (first, "#run-2-step-1".into())
    );
    reader.open(&["check", "fixtures/obgg/doors.obgg"]);
    reader.browser.open(&format!("{page}#run-2-step-1"));
    assert_has(&reader.browser.text_of("#run-2 output"), "step 1 of");
    reader.assert("Math.abs(one('#run-2').getBoundingClientRect().top) < 2");
}

#[test]
fn it_is_whole_on_paper_and_legible_on_a_phone() {
    let Some(mut reader) = Reader::new() else { return };
    reader.resize(390);
    for model in ONE_OF_EACH {
        reader.open(&["check", model]);
        reader.assert(
            "document.documentElement.scrollWidth <= 390 && one('.verdicts td:nth-child(3)').offsetWidth > 300",
        );
    }
    reader.open(&["check", "fixtures/orders", "--set", "C=2"]);
    reader.browser.call("Emulation.setEmulatedMedia", json!({ "media": "print" }));
    reader.browser.evaluate("dispatchEvent(new Event('beforeprint'))");
    reader
        .assert("all('details').every((it) => it.open) && all('.statement, .code').every((it) => it.offsetHeight > 0)");
}

#[test]
fn a_wide_or_unfinished_sweep_shows_its_failures_and_names_no_smallest() {
    let Some(mut reader) = Reader::new() else { return };
    let many: String = (0..40).map(|at| format!("invariant p{at}: c.n != {};\n", 42 - at)).collect();
    let model = format!(
        "param N = 1; entity C {{ attr n: 0..9; rule Up when n < N {{ n += 1; }} }} init {{ let c = new C(); }} {many}"
    );
    let (model, results) = (reader.folder.write("m.obgg", model), reader.folder.file("results"));
    common::text(["sweep", &model, "--set", "N=4", "--dir", &results]);
    reader.open(&["sweep", &model, "--set", "N=1..4", "--dir", &results, "--collect"]);
    reader.assert("one('td.violated').getBoundingClientRect().right < innerWidth && !document.body.innerText.includes('smallest')");
    reader.open(&["sweep", &model, "--set", "N=1..4", "--dir", &results]);
    assert_has(&reader.browser.text_of("body"), "smallest failing configuration is N=3");
}
