//! Crawls of sites that the tests serve themselves.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::common::*;
use crate::server::{Request, links, redirect, response, serve};

const PASSWORD: &str = "open sesame&";
const USERS: &str = r#"[web.crawl]
login = "/login"
logout = "/logout"
try_wrong_password = true
users.clerk = { name = "clerk", password = "$PASSWORD" }
users.admin = { name = "admin", password = "$PASSWORD" }
"#;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Unguarded,
    AnyRole,
    LogoutKeepsSession,
    WrongPasswordOpensSession,
    BrokenLink,
    /// Strangers get the login form in place of a redirect, which is no fault.
    FormInPlace,
    GatewayFails,
    LinkEndsSession,
}

/// Anybody may see `/` and `/news`, a clerk the orders too, and an admin also `/payroll`.
struct Office {
    origin: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each session's cookie, with its rank.
    sessions: BTreeMap<String, usize>,
    requests: Vec<String>,
}

fn token(cookie: &str) -> String {
    cookie.chars().rev().filter(char::is_ascii_hexdigit).collect()
}

fn form(cookie: &str, action: &str, fields: &str) -> String {
    format!(
        "<form method=post action={action}><input type=hidden name=csrf value=\"{}\">{fields}</form>",
        token(cookie)
    )
}

impl State {
    fn answer(&mut self, request: &Request, fault: Fault) -> String {
        self.requests.push(format!("{} {}", if request.is_post { "POST" } else { "GET" }, request.target));
        let known = self.sessions.contains_key(&request.cookie);
        let cookie = if known { request.cookie.clone() } else { format!("sid={:032x}", fastrand::u128(..)) };
        let (rank, set) =
            (self.sessions.entry(cookie.clone()).or_default(), format!("Set-Cookie: {cookie}; Path=/\r\n"));
        let login_form = form(&cookie, "/login", "<input name=name><input type=password name=password>");
        let login = response(200, &set, &format!("<title>Sign in</title>{login_form}"));
        let path = request.target.split('?').next().unwrap();
        if request.is_post {
            let fields: BTreeMap<_, _> = url::form_urlencoded::parse(request.body.as_bytes()).collect();
            if fields["csrf"] != token(&cookie) {
                return response(403, &set, "");
            } else if path == "/login" {
                if fields["password"] == PASSWORD || fault == Fault::WrongPasswordOpensSession {
                    *rank = if fields["name"] == "admin" { 2 } else { 1 };
                }
                return if fields["password"] == PASSWORD { redirect("/", &set) } else { login };
            } else if fault != Fault::LogoutKeepsSession {
                *rank = 0;
            }
            return redirect("/", &set);
        }
        let order = format!("/orders/{}", fastrand::u32(..));
        let (needed, offered) = match (path, fault) {
            ("/login", _) => return login,
            ("/bye", _) => {
                *rank = 0;
                return redirect("/", &set);
            }
            ("/", Fault::LinkEndsSession) if *rank > 0 => (0, vec!["/bye", "/orders"]),
            ("/", _) => (0, ["/news", "/login", "/orders", "/payroll"][..2 + *rank].to_vec()),
            ("/news", Fault::BrokenLink) => (0, vec!["/gone"]),
            ("/news", _) => (0, vec!["/"]),
            ("/orders", _) => (1, vec![order.as_str()]),
            ("/payroll", Fault::Unguarded) => (0, vec![]),
            ("/payroll", Fault::AnyRole) => (1, vec![]),
            ("/payroll", _) => (2, vec![]),
            _ if path.starts_with("/orders/") => (1, vec!["/orders"]),
            _ => return response(404, &set, ""),
        };
        let forms = if *rank > 0 { form(&cookie, "/logout", "") + &form(&cookie, "/erase", "") } else { String::new() };
        match (*rank, fault) {
            _ if *rank >= needed => response(200, &set, &(links(offered) + &forms)),
            (0, Fault::FormInPlace) => login,
            (0, Fault::GatewayFails) => response(503, &set, ""),
            (0, _) => redirect(&format!("/login?next={path}"), &set),
            _ => response(403, &set, ""),
        }
    }
}

impl Office {
    fn new(fault: Fault) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        Self { origin: serve(move |request| shared.lock().unwrap().answer(request, fault)), state }
    }
}

/// The answer of `crawl`, and the folder with its `site.wag`.
fn crawl(url: &str, config: &str) -> (Answer, Folder) {
    let folder = Folder::new();
    let arguments = ["crawl", url, "--config", &folder.write("crawl.toml", config), "-o", &folder.file("site.wag")];
    (Answer::of(command().args(arguments).env("PASSWORD", PASSWORD)), folder)
}

fn check(url: &str, config: &str) -> Answer {
    json(["check", &crawl(url, config).1.file("site.wag")])
}

#[track_caller]
fn assert_cut_short(url: &str, config: &str, reason: &str) {
    let (crawled, folder) = crawl(url, config);
    assert_has(&crawled.json["gaps"].to_string(), reason);
    let checked = json(["check", &folder.file("site.wag")]);
    assert_eq!((crawled.code, checked.verdict("home_needs_login")), (3, "unknown"));
    assert!(checked.verdicts().iter().all(|it| it.1 != "holds"), "{:#}", checked.json);
}

#[test]
fn each_fault_breaks_its_rule() {
    let open = ["home_needs_login", "pages_need_their_role", "logout_hides_private", "error_needs_login"];
    for (fault, rules) in [
        (Fault::None, &[][..]),
        (Fault::FormInPlace, &[]),
        (Fault::Unguarded, &open),
        (Fault::AnyRole, &["pages_need_their_role"]),
        (Fault::LogoutKeepsSession, &["logout_hides_private"]),
        (Fault::WrongPasswordOpensSession, &["error_needs_login"]),
        (Fault::BrokenLink, &["no_broken_links"]),
    ] {
        let answer = check(&Office::new(fault).origin, USERS);
        assert_eq!((answer.violated(), answer.verdicts().len()), (rules.to_vec(), 5));
    }
}

#[test]
fn every_engine_checks_a_crawled_site() {
    assert_engines_agree(&[&crawl(&Office::new(Fault::AnyRole).origin, USERS).1.file("site.wag")]);
}

#[test]
fn the_same_site_gives_the_same_file_with_no_secret_in_it() {
    let office = Office::new(Fault::None);
    let [first, second] = [(); 2].map(|()| crawl(&office.origin, USERS).1.read("site.wag"));
    assert_eq!(first, second);
    assert_has(&first, r#"page "/orders/{id}" [private, needs = admin || clerk]"#);
    let state = office.state.lock().unwrap();
    let secrets = state.sessions.keys().flat_map(|cookie| [cookie[4..].to_owned(), token(cookie)]);
    assert!(secrets.chain(["sesame".into()]).all(|secret| !first.contains(&secret)));
    let mut forms = state.requests.iter().filter(|it| it.starts_with("POST"));
    assert!(forms.all(|it| it == "POST /login" || it == "POST /logout"));
}

#[test]
fn rules_about_what_was_not_tried_are_left_out() {
    let config = replaced(&replaced(USERS, "try_wrong_password = true", ""), "logout = \"/logout\"", "");
    let answer = check(&Office::new(Fault::LogoutKeepsSession).origin, &config);
    let holding = ["home_needs_login", "pages_need_their_role", "no_broken_links"].map(|rule| (rule, "holds"));
    assert_eq!(answer.verdicts(), holding);
}

#[test]
fn the_curl_commands_repeat_a_leak() {
    let office = Office::new(Fault::LogoutKeepsSession);
    let folder = crawl(&office.origin, USERS).1;
    let report = text(["check", &folder.file("site.wag")]).stdout;
    assert_has(&report, "POST /logout → 302 /, 200");
    assert_has(&report, "The same visitor also gets: /orders/{id}");
    if has_program("curl") {
        let script =
            report.lines().map(str::trim).filter(|line| line.starts_with("ask") || line.starts_with("field()"));
        let script: String = script.map(|line| format!("{line}\n")).collect();
        let output = folder.shell(&format!("export no_proxy='*'; PASSWORD='{PASSWORD}'\n{script}")).stdout;
        assert!(output.lines().all(|line| line.starts_with("200 ")), "{output}");
        assert!(output.ends_with("/orders\n") || output.ends_with("/payroll\n"), "{output}");
    }
}

#[test]
fn a_login_that_fails_is_an_error_that_quotes_no_password() {
    let (origin, config) = (Office::new(Fault::None).origin, replaced(USERS, "$PASSWORD", "hunter2"));
    let (answer, folder) = crawl(&origin, &config);
    answer.assert_refused(2, "/login answered 200 (\"Sign in\") with the login form again");
    assert!(!std::path::Path::new(&folder.file("site.wag")).exists());
    let broken = text(["crawl", &origin, "--config", &folder.write("a.toml", replaced(&config, "2\" }", "2\" "))]);
    assert_has(&broken.stderr, "a.toml:");
    assert!(broken.code == 2 && !broken.stderr.contains("hunter2"), "{}", broken.stderr);
    crawl(&origin, &replaced(USERS, "\"/login\"", "\"/enter\"")).0.assert_refused(2, "the server answered 404");
    crawl(&origin, &USERS.replacen("$PASSWORD", "$NOT_SET", 1)).0.assert_refused(5, "no variable `NOT_SET`");
}

#[test]
fn a_login_that_changes_nothing_is_an_error() {
    let origin = serve(|request| match request.target.as_str() {
        _ if request.is_post => redirect("/", ""),
        "/login" => response(200, "", &form("", "/login", "<input name=name><input type=password name=password>")),
        _ => response(200, "", &links(["/login"])),
    });
    crawl(&origin, USERS).0.assert_refused(2, "only what it shows a stranger");
}

#[test]
fn settings_override_who_may_see_a_page() {
    let origin = Office::new(Fault::Unguarded).origin;
    check(&origin, &format!("[web]\npublic = [\"/pay*\"]\n{USERS}")).assert_holds();
    let strict = check(&Office::new(Fault::None).origin, &format!("[web]\nneeds.admin = [\"/orders/*\"]\n{USERS}"));
    assert_eq!(strict.violated(), ["pages_need_their_role"]);
    // Without users, nobody is offered the page.
    assert_eq!(check(&origin, "[web]\nlabels.private = [\"/payroll\"]").violated(), ["home_needs_login"]);
}

#[test]
fn no_request_goes_to_another_origin_or_to_what_is_avoided() {
    let (other, asked) = (Office::new(Fault::None), Arc::new(Mutex::new(Vec::new())));
    let (elsewhere, log) = (other.origin.clone(), Arc::clone(&asked));
    let origin = serve(move |request| {
        log.lock().unwrap().push(request.target.clone());
        match request.target.as_str() {
            "/" => response(200, "", &links([elsewhere.as_str(), "/out", "/in", "/delete/7", "/logout"])),
            "/out" => redirect(&elsewhere, ""),
            _ => redirect("/delete/8", ""),
        }
    });
    check(&origin, "[web.crawl]\navoid = [\"/delete/*\"]").assert_holds();
    assert_eq!(*asked.lock().unwrap(), ["/", "/out", "/in"]);
    assert!(other.state.lock().unwrap().requests.is_empty());
}

#[test]
fn a_list_is_read_as_long_as_it_leads_to_new_pages() {
    let origin = serve(|request| match request.target.strip_prefix("/?page=").map_or(Ok(0), str::parse::<u32>) {
        _ if request.target == "/post-9" => response(404, "", ""),
        _ if request.target.starts_with("/post") => response(200, "", ""),
        Ok(page) => response(200, "", &links([format!("/?page={}", page + 1), format!("/post-{}", page.min(9))])),
        Err(_) => response(400, "", ""),
    });
    let answer = check(&origin, "");
    assert_eq!(answer.violated(), ["no_broken_links"]);
    assert_has(answer.events("no_broken_links").last().unwrap(), "GET /post-9 → 404");
}

#[test]
fn filters_are_tried_one_by_one_and_routes_in_a_query_all() {
    let origin = serve(|request| match request.target.split_once('?').unwrap_or((&request.target, "")) {
        ("/", _) => response(200, "", &links(["/list", "/app?in=a", "/app?in=b"])),
        ("/list", query) => response(200, "", &links(('a'..='z').map(|filter| format!("/list?{query}&{filter}=on")))),
        (_, "in=b&do=edit") => response(500, "", ""),
        (_, query) => response(200, "", &links([format!("/app?{}&do=edit", &query[..4])])),
    });
    let (crawled, folder) = crawl(&origin, "");
    assert_eq!((crawled.code, crawled.json["pages"].as_u64()), (0, Some(2 + 26 + 3)));
    let report = text(["check", &folder.file("site.wag")]).stdout;
    assert_has(&report, "a query that only joins two");
    assert_has(&report, "GET /app?in=b&do=edit → 500");
}

#[test]
fn the_root_is_public_when_a_crawl_starts_in_an_area() {
    let origin = serve(|request| match request.target.as_str() {
        _ if request.is_post => redirect("/staff", "Set-Cookie: in=1\r\n"),
        "/login" => response(200, "", &form("", "/login", "<input name=name><input type=password name=password>")),
        "/staff" if request.cookie.is_empty() => redirect("/login", ""),
        _ => response(200, "", &links(["/", "/about"])),
    });
    let config = "[web.crawl]\nlogin = \"/login\"\nusers.clerk = { name = \"clerk\", password = \"$PASSWORD\" }";
    let (crawled, folder) = crawl(&format!("{origin}/staff"), config);
    assert_eq!((crawled.json["pages"].as_u64(), crawled.json["private_pages"].as_u64()), (Some(4), Some(1)));
    json(["check", &folder.file("site.wag")]).assert_holds();
}

#[test]
fn a_server_that_is_down_slow_or_endless_leaves_the_verdicts_unknown() {
    let closing = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().for_each(drop));
    assert_cut_short(&origin, USERS, "got no answer");
    assert_cut_short(&serve(|_| String::new()), "[web.crawl]\nrequest_seconds = 1", "within 1 s");
    assert_cut_short(&serve(|_| redirect("/", "")), "", "redirects more than 10 times");
    assert_cut_short(&serve(|_| response(200, "", &" ".repeat(5 << 20))), "", "limit of 4 MiB");
    assert_cut_short(&serve(|_| response(429, "", "")), "", "too many requests");
    let endless = serve(|request| response(200, "", &links([format!("{}x", request.target)])));
    assert_cut_short(&endless, "", "500 clicks");
    assert_cut_short(&endless, "[web.crawl]\nmax_pages = 20", "20 pages");
}

#[test]
fn an_outage_or_a_lost_session_passes_for_no_refusal() {
    assert_cut_short(&Office::new(Fault::GatewayFails).origin, USERS, "answered 503 to stranger");
    assert_cut_short(&Office::new(Fault::LinkEndsSession).origin, USERS, "the session of admin ended");
}

#[test]
fn titles_and_urls_stay_text() {
    let odd = "/a'$(touch${IFS}made)`;]";
    let origin = serve(move |request| match request.target.as_str() {
        "/" => {
            response(200, "", &format!("<title>\\\"]; &lt;/script>&lt;img src=x>\u{1b}[2J\n</title>{}", links([odd])))
        }
        _ => response(404, "", ""),
    });
    let folder = crawl(&origin, "").1;
    let report = text(["check", &folder.file("site.wag"), "--report", &folder.file("report.html")]);
    assert_has(&report.stdout, "\\\"]; </script><img src=x>[2J");
    assert!(!folder.read("report.html").contains("<img src=x>"));
    if has_program("curl") {
        let script = report.stdout.lines().map(str::trim).filter(|line| line.starts_with("ask"));
        let script: String = script.map(|line| format!("{line}\n")).collect();
        assert_has(
            &folder.shell(&format!("export no_proxy='*'\n{script}")).stdout,
            &format!("404 {origin}/a'$(touch$"),
        );
        assert!(!std::path::Path::new(&folder.file("made")).exists());
    }
}

#[test]
fn the_map_of_a_large_site_has_few_boxes_and_counts_the_rest() {
    let origin = serve(|request| match request.target.trim_start_matches(['/', 'p']).parse().unwrap_or(0) {
        499 => response(404, "", ""),
        page => response(
            200,
            "",
            &links((1..=8).map(|it| 8 * page + it).filter(|&it| it < 500).map(|it| format!("/p{it}"))),
        ),
    });
    let folder = crawl(&origin, "").1;
    text(["check", &folder.file("site.wag"), "--report", &folder.file("report.html")]);
    let report = folder.read("report.html");
    let picture = &report[report.find("<svg").unwrap()..report.find("</svg>").unwrap()];
    let words = picture.split(['<', '>']).collect::<Vec<_>>();
    let boxes = words
        .iter()
        .filter(|word| **word == "/" || word.strip_prefix("/p").is_some_and(|it| it.parse::<u32>().is_ok()))
        .count();
    let folded: usize =
        words.iter().filter_map(|word| word.strip_prefix("+ ")?.split(' ').next()?.parse::<usize>().ok()).sum();
    assert!(boxes <= 40 && words.contains(&"/p62"), "{picture}");
    assert_eq!(boxes + folded, 499);
}
