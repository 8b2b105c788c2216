//! Opens reports in headless Chromium, through its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::common::{self, Folder, ONE_OF_EACH, assert_has, has_program};

struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl Browser {
    fn start(profile: &Folder) -> Self {
        let script = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
        let flags = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync";
        let mut command = Command::new("sh");
        command
            .args(["-c", script, "sh", &format!("--user-data-dir={}", profile.file("profile"))])
            .args(flags.split(' '));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, answers, session: None, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }));
        browser.session = Some(attached["sessionId"].clone());
        ["Page", "Runtime", "Log", "Network"]
            .iter()
            .for_each(|domain| _ = browser.call(&format!("{domain}.enable"), json!({})));
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.answers.read_until(0, &mut message).unwrap();
        self.events.push(serde_json::from_slice(message.strip_suffix(&[0]).expect("Chromium has ended")).unwrap());
        self.events.last().unwrap().clone()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        let answer = std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == 1).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].clone()
    }

    fn open(&mut self, file: &str) {
        self.events.clear();
        self.call("Page.navigate", json!({ "url": format!("file://{file}") }));
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            self.receive();
        }
    }

    fn text_of(&mut self, selector: &str) -> String {
        let expression = format!("document.querySelector('{selector}').textContent");
        let answer = self.call("Runtime.evaluate", json!({ "expression": expression }));
        answer["result"]["value"].as_str().unwrap_or_else(|| panic!("{selector}: {answer}")).to_owned()
    }

    fn press(&mut self, key: &str) -> String {
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }));
        self.text_of("output")
    }

    /// Errors, console messages, and requests for anything but the page.
    fn complaints(&self, file: &str) -> Vec<&Value> {
        let is_complaint = |event: &&Value| match event["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded") => true,
            Some("Network.requestWillBeSent") => event["params"]["request"]["url"]
                .as_str()
                .is_none_or(|url| !url.ends_with(file) && !url.starts_with("data:")),
            _ => false,
        };
        self.events.iter().filter(is_complaint).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its pipe closes.
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}

#[test]
fn each_formalism_has_a_report_that_steps_by_keyboard_and_needs_no_network() {
    if !has_program("chromium") {
        return;
    }
    let folder = Folder::new();
    let mut browser = Browser::start(&folder);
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
        assert_eq!(browser.press("Home"), "the start", "{task:?}");
        assert_has(&browser.press("ArrowRight"), "step 1 of");
        assert!(!browser.text_of(".source .now").is_empty() && !browser.text_of(".state").is_empty());
        let last: usize = browser.text_of("output").rsplit(' ').next().unwrap().parse().unwrap();
        (2..=last.min(60)).for_each(|step| assert_eq!(browser.press("ArrowRight"), format!("step {step} of {last}")));
        assert_eq!(browser.press("End"), format!("step {last} of {last}"));
        assert_eq!(browser.complaints(&report), Vec::<&Value>::new(), "{task:?}");
    }
}
