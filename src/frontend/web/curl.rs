//! The requests of a click path as commands for a POSIX shell.

use itertools::Itertools;

use super::address::ID;
use super::site::{Edge, Node};

/// Reads the value of an input on the last page.
const FIELD: &str = r#"field() { tr '\n<' ' \n' <page.html | grep -F -e "name=\"$1\"" -e "name='$1'" -e "name=$1 " | sed -nE "s/.*value=(\"([^\"]*)\"|'([^']*)'|([^ >]*)).*/\2\3\4/p" | head -n 1; }"#;

fn quoted(text: &str) -> String {
    let text: String = text.chars().filter(|c| !c.is_control()).collect();
    shlex::try_quote(&text).map(String::from).unwrap_or_default()
}

fn is_variable(text: &str) -> bool {
    text.strip_prefix('$').is_some_and(|name| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn data(key: &str, text: &str) -> Option<String> {
    // Before the first `=`, an `@` would make curl read a file.
    let name = |name: &str| quoted(&format!("{}=", url::form_urlencoded::byte_serialize(name.as_bytes()).join("")));
    let argument = match (key, text.split_once('=')) {
        ("hidden", _) => format!("{}\"$(field {})\"", name(text), quoted(text)),
        ("send", Some((field, value))) if is_variable(value) => format!("{}\"{value}\"", name(field)),
        ("send", Some((field, value))) => name(field) + &quoted(value),
        _ => return None,
    };
    Some(format!(" --data-urlencode {argument}"))
}

pub fn commands(origin: &str, requests: &[(&Node, &Edge)]) -> Vec<String> {
    let get = format!(
        r#"ask() {{ url=$1; shift; curl -sSgL -b jar -c jar -o page.html -w '%{{http_code}} %{{url_effective}}\n' "$@" {}"$url"; }}"#,
        quoted(origin)
    );
    let command = |&(node, edge): &(&Node, &Edge)| {
        let (method, name) = node.request()?;
        let url = edge.notes.get("url").filter(|url| url.starts_with('/')).unwrap_or(name);
        let url = url.split(ID).map(|part| if part.is_empty() { String::new() } else { quoted(part) }).join("\"$ID\"");
        let data: String = node.notes.0.iter().filter_map(|(key, text)| data(key, text)).collect();
        let flags = match (method, data.is_empty()) {
            ("POST", true) => format!(" -e {} -d ''", quoted(&format!("{origin}/"))),
            ("POST", false) => format!(" -e {}", quoted(&format!("{origin}/"))),
            (_, false) => " -G".into(),
            (_, true) => String::new(),
        };
        Some(format!("ask {url}{flags}{data}"))
    };
    let commands = requests.iter().filter_map(command).collect_vec();
    let sent = requests.iter().flat_map(|it| it.0.notes.all("send")).filter_map(|text| Some(text.split_once('=')?.1));
    let id = commands.iter().any(|it| it.contains("\"$ID\"")).then_some("$ID (an identifier from a link)");
    let variables = sent.filter(|value| is_variable(value)).chain(id).unique().join(" and ");
    let setting = if variables.is_empty() { variables } else { format!(", with {variables} set") };
    let field = requests.iter().any(|it| it.0.notes.get("hidden").is_some()).then(|| FIELD.to_owned());
    let lines = [get].into_iter().chain(field).chain(commands).map(|line| format!("$ {line}"));
    [format!("To repeat it in an empty folder{setting}:")].into_iter().chain(lines).collect()
}
