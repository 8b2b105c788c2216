//! Drives headless Chromium through its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::common::Folder;

pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl Browser {
    pub fn start(profile: &Folder) -> Self {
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

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        let answer = std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == 1).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].clone()
    }

    pub fn open(&mut self, file: &str) {
        self.events.clear();
        self.call("Page.navigate", json!({ "url": format!("file://{file}") }));
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            self.receive();
        }
    }

    /// In the script, `one` and `all` find elements, and `seen` tells whether one is within its pane.
    pub fn evaluate(&mut self, script: &str) -> Value {
        let helpers =
            "const one = (it) => document.querySelector(it), all = (it) => [...document.querySelectorAll(it)];
            const seen = (it) => { const [a, b] = [it, it.closest('.pane')].map((e) => e.getBoundingClientRect());
                return a.right > b.left && a.left < b.right && a.bottom > b.top && a.top < b.bottom; };";
        let answer = self.call(
            "Runtime.evaluate",
            json!({ "expression": format!("{{ {helpers} {script} }}"), "returnByValue": true }),
        );
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].clone()
    }

    pub fn text_of(&mut self, selector: &str) -> String {
        self.evaluate(&format!("one('{selector}').textContent")).as_str().unwrap().to_owned()
    }

    pub fn press(&mut self, key: &str) -> String {
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }));
        self.text_of("output")
    }

    /// Errors, console messages, and requests for anything but the page.
    pub fn complaints(&self, file: &str) -> Vec<&Value> {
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
