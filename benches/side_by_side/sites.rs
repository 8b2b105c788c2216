//! Crawls and checks a site that the benchmark serves itself.

use crate::measure::{median, ours, tracelift};
use crate::models::Folder;
use crate::server::{Request, links, redirect, response, serve};

const CONFIG: &str = r#"[web.crawl]
login = "/login"
logout = "/logout"
try_wrong_password = true
users.clerk = { name = "clerk", password = "right" }
users.admin = { name = "admin", password = "right" }
"#;
const LOGIN: &str = "<form method=post><input name=name><input type=password name=password></form>";

/// A binary tree of pages of 2 kB that all link to the first. A third of its leaves need each role.
fn answer(request: &Request, pages: usize) -> String {
    let rank = request.cookie.strip_prefix("rank=").and_then(|rank| rank.parse().ok()).unwrap_or(0);
    let needed = |page: usize| if page < pages / 2 { 0 } else { page % 3 };
    let session = |rank: usize| redirect("/", &format!("Set-Cookie: rank={rank}\r\n"));
    match request.target.as_str() {
        "/login" if request.is_post && request.body.ends_with("=right") => {
            session(1 + usize::from(request.body.contains("admin")))
        }
        "/login" => response(200, "", LOGIN),
        "/logout" => session(0),
        target => {
            let page = target.trim_start_matches(['/', 'p']).parse().unwrap_or(0);
            let below = [2 * page + 1, 2 * page + 2].into_iter().filter(|&it| it < pages && needed(it) <= rank);
            let menu =
                links(["/", if rank > 0 { "/logout" } else { "/login" }]) + &links(below.map(|it| format!("/p{it}")));
            let text = format!("<title>Page {page}</title>{menu}{}", "<p>Some words of a paragraph.</p>".repeat(60));
            if needed(page) > rank { response(403, "", "") } else { response(200, "", &text) }
        }
    }
}

pub fn crawl(_: &[String]) {
    let folder = Folder::new();
    let (config, file) = (folder.write("crawl.toml", CONFIG), folder.write("site.wag", ""));
    for pages in [500, 1_000, 5_000] {
        let origin = serve(move |request| answer(request, pages));
        let crawled = median(3, tracelift("crawl", &origin).args(["--config", &config, "-o", &file]));
        assert!(
            crawled.code == 0 && crawled.output.contains(&format!("\"pages\": {}", pages + 1)),
            "{}",
            crawled.output
        );
        crawled.row(&format!("{pages} pages"), "crawl");
        ours(3, "check --engine builtin", &file).row(&format!("{pages} pages"), "check --engine builtin");
    }
}
