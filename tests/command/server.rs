//! A web server on loopback, for the crawls of tests and benchmarks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    pub is_post: bool,
    /// The path and the query.
    pub target: String,
    pub cookie: String,
    pub body: String,
}

/// `headers` has whole lines.
pub fn response(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} \r\nContent-Type: text/html\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len())
}

pub fn redirect(to: &str, headers: &str) -> String {
    response(302, &format!("Location: {to}\r\n{headers}"), "")
}

pub fn links<T: std::fmt::Display>(targets: impl IntoIterator<Item = T>) -> String {
    targets.into_iter().map(|target| format!("<a href=\"{target}\">link</a>")).collect()
}

fn next_request(input: &mut BufReader<&TcpStream>) -> Option<Request> {
    let head: Vec<String> = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (method, rest) = head.first()?.split_once(' ')?;
    let header = |name: &str| {
        let mut all = head.iter().filter_map(|line| line.split_once(": "));
        all.find(|it| it.0.eq_ignore_ascii_case(name)).map_or("", |it| it.1).to_owned()
    };
    let mut body = String::new();
    input.take(header("content-length").parse().unwrap_or(0)).read_to_string(&mut body).ok()?;
    Some(Request {
        is_post: method == "POST",
        target: rest.split(' ').next()?.to_owned(),
        cookie: header("cookie"),
        body,
    })
}

/// Gives its origin. It runs until the program ends.
pub fn serve(answer: impl Fn(&Request) -> String + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").expect("a free port"), Arc::new(answer));
    let origin = format!("http://{}", listener.local_addr().expect("an address"));
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            std::thread::spawn(move || {
                let mut input = BufReader::new(&stream);
                while next_request(&mut input).is_some_and(|it| (&stream).write_all(answer(&it).as_bytes()).is_ok()) {}
            });
        }
    });
    origin
}
