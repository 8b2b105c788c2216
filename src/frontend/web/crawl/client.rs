//! Requests within the limits of a crawl. Redirects are followed here, so that none leaves the origin.

use std::io::Read;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use cookie_store::CookieStore;
use itertools::Itertools;
use ureq::http::{Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::plan::Plan;
use crate::frontend::web::address::{Address, Names};
use crate::frontend::web::html::{self, Html};
use crate::frontend::web::observation::Reply;
use crate::limits;

/// After so many requests in a row without an answer, the server counts as down.
const MOST_FAILURES: usize = 3;

/// The encoded fields of a form, and its page.
pub struct Post<'a> {
    pub body: String,
    pub page: &'a Address,
}

pub struct Client<'a> {
    plan: &'a Plan,
    agent: Agent,
    pub names: Names,
    /// It hears of the progress, and says whether to go on.
    watch: &'a dyn Fn(&str) -> bool,
    started: Instant,
    failures: usize,
    pub requests: usize,
    /// What is being done, for the progress.
    pub task: String,
    /// Why parts of the site were not seen.
    pub gaps: Vec<String>,
    pub has_stopped: bool,
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<std::borrow::Cow<'a, str>> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

impl<'a> Client<'a> {
    pub fn new(plan: &'a Plan, names: Names, watch: &'a dyn Fn(&str) -> bool) -> Self {
        let roots = if plan.roots.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&plan.roots) };
        #[allow(deprecated, reason = "the provider with post-quantum key exchange takes far longer to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().root_certs(roots);
        let config = Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .timeout_global(Some(plan.request_time))
            .user_agent(concat!("tracelift/", env!("CARGO_PKG_VERSION")))
            .accept("text/html,*/*;q=0.8");
        let (agent, started, task, gaps) = (config.build().new_agent(), Instant::now(), String::new(), Vec::new());
        Self { plan, agent, names, watch, started, failures: 0, requests: 0, task, gaps, has_stopped: false }
    }

    fn stop(&mut self, why: String) {
        self.gaps.push(why);
        self.has_stopped = true;
    }

    /// Nothing if there is no answer; a gap then says why. Only a request that `may_log_out` follows a redirect there.
    pub fn ask(
        &mut self,
        jar: &mut CookieStore,
        asked: &Rc<Address>,
        mut post: Option<Post>,
        may_log_out: bool,
    ) -> Option<Reply> {
        let (mut address, mut redirects) = (Rc::clone(asked), Vec::new());
        while redirects.len() <= limits::REDIRECTS {
            let (status, location, html) = self.exchange(jar, &address, post.as_ref())?;
            let Some(location) = location.filter(|_| matches!(status, 301..=303 | 307 | 308)) else {
                return Some(Reply { redirects, status: Some(status), address, html });
            };
            let next = address.url.join(&location).ok().and_then(|url| self.names.address(url));
            redirects.push((status, next.clone()));
            let is_barred = |it: &Address| {
                self.plan.avoids([it.target(), &it.name]) || !may_log_out && self.plan.is_logout(&it.url)
            };
            match next.filter(|next| !is_barred(next)) {
                Some(next) => address = next,
                None => return Some(Reply { redirects, status: None, address, html }),
            }
            post = post.filter(|_| status >= 307);
        }
        self.gaps.push(format!("{} redirects more than {} times", asked.name, limits::REDIRECTS));
        None
    }

    /// One request: its status, its `Location` and its page.
    fn exchange(
        &mut self,
        jar: &mut CookieStore,
        address: &Address,
        post: Option<&Post>,
    ) -> Option<(u16, Option<String>, Html)> {
        if self.has_stopped {
            return None;
        } else if !(self.watch)(&format!("{}, {} requests", self.task, self.requests)) {
            self.stop("the crawl was interrupted".into());
            return None;
        } else if self.started.elapsed() > self.plan.time {
            self.stop(format!("the crawl reached its limit of {} seconds (`max_seconds`)", self.plan.time.as_secs()));
            return None;
        }
        self.requests += 1;
        let answer = match self.send(jar, address, post) {
            // The server may have closed a connection that was kept open.
            Err(ureq::Error::Io(_)) if post.is_none() => self.send(jar, address, post),
            other => other,
        };
        let problem = match answer {
            Ok((429, ..)) => "was answered with 429, too many requests".into(),
            Ok(answer) => {
                self.failures = 0;
                return Some(answer);
            }
            Err(ureq::Error::Timeout(_)) => {
                format!("got no whole answer within {} s (`request_seconds`)", self.plan.request_time.as_secs())
            }
            Err(ureq::Error::Io(error)) => format!("got no answer: {}", html::one_line(&error.to_string())),
            Err(ureq::Error::Rustls(error)) => format!("got no answer: {error}"),
            // The other errors may quote the URL or a header.
            Err(ureq::Error::HostNotFound) => "got no answer: the host is unknown".into(),
            Err(_) => "got no answer in valid HTTP".into(),
        };
        self.gaps.push(format!("the request for {} {problem}", address.name));
        self.failures += 1;
        if self.failures == MOST_FAILURES {
            self.stop(format!("the crawl ended after {MOST_FAILURES} requests in a row without an answer"));
        }
        None
    }

    fn send(
        &mut self,
        jar: &mut CookieStore,
        address: &Address,
        post: Option<&Post>,
    ) -> Result<(u16, Option<String>, Html), ureq::Error> {
        let cookies =
            jar.get_request_values(&address.url).sorted().map(|(name, value)| format!("{name}={value}")).join("; ");
        let request = Request::builder().uri(address.url.as_str());
        let request = if cookies.is_empty() { request } else { request.header("cookie", cookies) };
        let mut response = match post {
            Some(Post { body, page }) => {
                let request = (request.method("POST").header("content-type", "application/x-www-form-urlencoded"))
                    .header("origin", page.url.origin().ascii_serialization())
                    .header("referer", page.url.as_str());
                self.agent.run(request.body(body.as_str())?)?
            }
            None => self.agent.run(request.body(())?)?,
        };
        for cookie in response.headers().get_all("set-cookie") {
            let cookie = String::from_utf8_lossy(cookie.as_bytes());
            self.names.hide_token(cookie.split(';').next().and_then(|it| it.split_once('=')).map_or("", |it| it.1));
            // A browser also drops a cookie that it cannot read.
            _ = jar.parse(&cookie, &address.url);
        }
        let (status, location) = (response.status().as_u16(), header(&response, "location").map(String::from));
        let kind = header(&response, "content-type").map(String::from);
        if kind.as_ref().is_some_and(|kind| !kind.to_lowercase().contains("html")) {
            return Ok((status, location, Html::default()));
        }
        let mut bytes = Vec::new();
        response.body_mut().as_reader().take(limits::PAGE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limits::PAGE_BYTES {
            self.gaps.push(format!(
                "{} was read only up to the limit of {} MiB",
                address.name,
                limits::PAGE_BYTES >> 20
            ));
        }
        Ok((status, location, html::parse(&html::decode(&bytes, kind.as_deref()))))
    }
}
