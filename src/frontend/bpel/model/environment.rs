//! What surrounds the processes: the user's options, and who is at the other end of each partner link.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::value::Value;
use crate::frontend::Reader;
use crate::frontend::bpel::names::QName;
use crate::frontend::bpel::project::{Member, Project};
use crate::frontend::bpel::syntax::{Activity, ActivityKind, MessageUse, PartnerLink, Scope};
use crate::frontend::bpel::wsdl::Side;
use crate::source::{Diagnostic, Fallible, Span};

/// The values that the user gives to a message.
#[derive(Clone, Debug)]
pub enum Payload {
    /// For every field.
    One(Value),
    /// Each for the fields whose path ends in these steps. Other fields stay open.
    Fields(Arc<[(Vec<String>, Value)]>),
}

pub struct Scripted {
    pub operation: String,
    pub payload: Payload,
}

#[derive(Clone)]
pub enum Behaviour {
    Any,
    Reply,
    Echo,
    Value(Payload),
    Fault(String),
}

/// With which faults an open partner may answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PartnerFaults {
    None,
    Declared,
    Undeclared,
}

pub struct Settings {
    /// Nothing if the user has not set it.
    pub messages: Option<usize>,
    pub loops: usize,
    pub branches: usize,
    pub snapshots: usize,
    pub buffer: usize,
    pub values: usize,
    pub partner_faults: PartnerFaults,
    pub strict: bool,
    pub instances: usize,
}

pub const DEFAULT_MESSAGES: usize = 2;
const MOST_INSTANCES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use<'a> {
    Receive { starts: bool },
    Event,
    Reply { fault: Option<&'a QName> },
    Invoke,
}

/// A place where a process sends or receives.
pub struct Site<'a> {
    pub message: &'a MessageUse,
    pub role: Use<'a>,
    /// It stands in a loop or an event handler.
    pub repeats: bool,
}

/// A process, by its index, and one of its partner links.
pub type End<'a> = (usize, &'a str);

pub struct Environment<'a> {
    pub settings: Settings,
    /// The process of each instance. The first instance of a process has the index of the process.
    pub instances: Vec<usize>,
    pub script: Vec<Scripted>,
    pub partners: IndexMap<String, Behaviour>,
    /// By partner link and operation.
    sites: BTreeMap<(End<'a>, &'a str), Vec<Site<'a>>>,
    /// From the end that invokes to the end that receives.
    pub wires: BTreeMap<End<'a>, End<'a>>,
}

impl Payload {
    fn parse(text: &str, span: Span) -> Fallible<Self> {
        if !text.starts_with('{') {
            return Ok(Self::One(Value::text(text)));
        }
        let object: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|error| {
            let help = r#"name the fields as in `{"amount": 5000, "name": "Kim"}`"#;
            Diagnostic::error("usage", format!("this is not a JSON object: {error}")).at(span).help(help)
        })?;
        let mut fields = Vec::new();
        collect_fields(&object.into(), &[], &mut fields);
        Ok(Self::Fields(fields.into()))
    }

    pub fn at(&self, path: &[String]) -> Option<Value> {
        match self {
            Self::One(value) => Some(value.clone()),
            Self::Fields(fields) => {
                let matching = fields.iter().filter(|(steps, _)| path.ends_with(steps));
                matching.max_by_key(|(steps, _)| steps.len()).map(|(_, value)| value.clone())
            }
        }
    }
}

fn collect_fields(json: &serde_json::Value, path: &[String], fields: &mut Vec<(Vec<String>, Value)>) {
    match json {
        serde_json::Value::Object(members) => members.iter().for_each(|(key, inner)| {
            collect_fields(inner, &[path.to_vec(), key.split('/').map(str::to_owned).collect()].concat(), fields);
        }),
        serde_json::Value::Null => fields.push((path.to_vec(), Value::Absent)),
        serde_json::Value::Array(_) => fields.push((path.to_vec(), Value::Unknown)),
        serde_json::Value::String(text) => fields.push((path.to_vec(), Value::text(text))),
        other => fields.push((path.to_vec(), Value::text(&other.to_string()))),
    }
}

impl Behaviour {
    fn parse(text: &str, span: Span) -> Fallible<Self> {
        match text.split_once(':').unwrap_or((text, "")) {
            ("any", "") => Ok(Self::Any),
            ("reply", "") => Ok(Self::Reply),
            ("echo", "") => Ok(Self::Echo),
            ("value", value) if text != "value" => Payload::parse(value, span).map(Self::Value),
            ("fault", name) if !name.is_empty() => Ok(Self::Fault(name.rsplit(':').next().unwrap_or(name).to_owned())),
            _ => Err(Diagnostic::error("usage", format!("a partner cannot answer with `{text}`"))
                .at(span)
                .help("write `echo`, `any`, `reply`, `value:V` or `fault:NAME`")),
        }
    }
}

impl Settings {
    fn read(reader: &mut Reader) -> Self {
        let messages_are_set = reader.settings.contains_key("MESSAGES");
        let mut read = |name, default: usize, allowed| reader.parameter_in(name, default as i64, allowed) as usize;
        let messages = Some(read("MESSAGES", DEFAULT_MESSAGES, 1..=64)).filter(|_| messages_are_set);
        let loops = read("LOOPS", 2, 0..=63);
        Self {
            messages,
            loops,
            branches: read("BRANCHES", (loops + 1).max(4), 1..=64),
            snapshots: read("SNAPSHOTS", (loops + 1).max(4), 1..=64),
            buffer: read("BUFFER", 2, 1..=64),
            values: read("VALUES", 64, 1..=4096),
            partner_faults: [PartnerFaults::None, PartnerFaults::Declared, PartnerFaults::Undeclared]
                [read("FAULTS", 1, 0..=2)],
            strict: read("STRICT", 0, 0..=1) == 1,
            instances: read("INSTANCES", 1, 1..=MOST_INSTANCES as i64),
        }
    }
}

impl<'a> Environment<'a> {
    pub fn read(project: &'a Project, reader: &mut Reader) -> Self {
        let mut sites: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, member) in project.members.iter().enumerate() {
            let mut found = Vec::new();
            sites_in_scope(&member.process.scope, false, &mut found);
            for site in found {
                let key = ((index, site.message.partner_link.as_str()), site.message.operation.as_str());
                sites.entry(key).or_default().push(site);
            }
        }
        let settings = Settings::read(reader);
        let (instances, script, partners, wires) = Default::default();
        let mut environment = Self { settings, instances, script, partners, sites, wires };
        environment.wire(project, reader);
        for (option, text, span) in reader.options.clone() {
            if let Err(problem) = environment.take_option(&option, &text, span) {
                reader.report(problem);
            }
        }
        let members = 0..project.members.len();
        let further = members.clone().flat_map(|member| vec![member; environment.instance_count(member) - 1]);
        environment.instances = members.chain(further).collect();
        environment
    }

    /// Each scripted message that can start an instance has one, and so has each instance that it may call.
    fn instance_count(&self, member: usize) -> usize {
        let starts = self.operations().filter(|it| it.2.iter().any(|site| site.role == Use::Receive { starts: true }));
        let starts = starts.map(|(end, operation, _)| (end, operation)).collect_vec();
        let scripted = |member: usize| {
            let is_start =
                |name: &str| starts.iter().any(|&(end, it)| end.0 == member && it == name && !self.is_wired(end));
            self.script.iter().filter(|line| is_start(&line.operation)).count()
        };
        let needed = |end: End| match self.is_wired(end) {
            true => starts.iter().map(|start| scripted(start.0.0)).max().unwrap_or(0),
            false => scripted(member),
        };
        let most = starts.iter().filter(|start| start.0.0 == member).map(|start| needed(start.0)).max();
        most.map_or(1, |most| most.clamp(self.settings.instances, MOST_INSTANCES))
    }

    pub fn instances_of(&self, member: usize) -> impl Iterator<Item = usize> {
        self.instances.iter().positions(move |&it| it == member)
    }

    fn take_option(&mut self, option: &str, text: &str, span: Span) -> Fallible<()> {
        let Some((operation, value)) = text.split_once('=') else {
            let help = format!("write `--{option} OPERATION={}`", if option == "send" { "VALUE" } else { "echo" });
            return Err(Diagnostic::error("usage", format!("`{text}` has no `=`")).at(span).help(help));
        };
        let invoked = option != "send";
        let open = self.sites.iter().filter(|((end, _), sites)| match invoked {
            true => !self.wires.contains_key(end) && sites.iter().any(|site| site.role == Use::Invoke),
            false => !self.is_wired(*end) && sites.iter().any(Site::receives),
        });
        let known = open.map(|((_, operation), _)| *operation).unique().collect_vec();
        if invoked {
            self.partners.insert(operation.to_owned(), Behaviour::parse(value, span)?);
        } else {
            self.script.push(Scripted { operation: operation.to_owned(), payload: Payload::parse(value, span)? });
        }
        if known.contains(&operation) {
            return Ok(());
        }
        let unknown = Diagnostic::unknown("operation", operation, known).at(span);
        Err(match invoked {
            true => {
                let message = format!("no process invokes `{operation}` on an open partner");
                Diagnostic { span: unknown.span, help: unknown.help, ..Diagnostic::warning("unused-partner", message) }
            }
            false => Diagnostic { message: format!("no process receives `{operation}` from outside"), ..unknown },
        })
    }

    pub fn sites(&self, end: End<'a>, operation: &'a str) -> &[Site<'a>] {
        self.sites.get(&(end, operation)).map_or(&[], Vec::as_slice)
    }

    fn sites_on(&self, end: End<'a>) -> impl Iterator<Item = &Site<'a>> {
        self.sites.range((end, "")..).take_while(move |((found, _), _)| *found == end).flat_map(|(_, sites)| sites)
    }

    /// Whether what arrives here comes from another process.
    pub fn is_wired(&self, end: End) -> bool {
        self.wires.values().any(|provider| *provider == end)
    }

    /// Whether the script plays this partner: it starts the process, or the script has one of its operations.
    pub fn is_scripted(&self, end: End<'a>) -> bool {
        let named = |site: &Site| self.script.iter().any(|line| line.operation == site.message.operation.value);
        let is_clients = |site: &Site| site.role == Use::Receive { starts: true } || site.receives() && named(site);
        !self.script.is_empty() && self.sites_on(end).any(is_clients)
    }

    /// Every operation that a process names, with the places where it does.
    pub fn operations(&self) -> impl Iterator<Item = (End<'a>, &'a str, &[Site<'a>])> {
        self.sites.iter().map(|(&(end, operation), sites)| (end, operation, &sites[..]))
    }

    /// The invokes of other processes that reach an operation, each with its process.
    pub fn callers(&self, provider: End<'a>, operation: &'a str) -> impl Iterator<Item = (usize, &Site<'a>)> {
        let callers = self.wires.iter().filter(move |(_, target)| **target == provider);
        let sites =
            callers.flat_map(move |(caller, _)| self.sites(*caller, operation).iter().map(|site| (caller.0, site)));
        sites.filter(|(_, site)| site.role == Use::Invoke)
    }

    fn wire(&mut self, project: &'a Project, reader: &mut Reader) {
        let links = project
            .members
            .iter()
            .enumerate()
            .flat_map(|(index, member)| partner_links(member).map(move |link| ((index, link.name.as_str()), link)));
        let links = links.collect_vec();
        for &(caller, link) in links.iter().filter(|(_, link)| link.partner_role.is_some()) {
            let mut deployed = project.wires.iter();
            if let Some(wire) = deployed.find(|wire| (wire.caller.member, &*wire.caller.partner_link) == caller) {
                let provider = wire.provider.iter().filter(|provider| provider.member != caller.0);
                self.wires.extend(provider.map(|provider| (caller, (provider.member, &*provider.partner_link))));
                continue;
            }
            let wanted = self.port_types(project, caller, link, Side::Partner);
            let fits = links.iter().filter(|(end, _)| end.0 != caller.0).filter_map(|&(end, other)| {
                let same_role = link.link_type.is_some()
                    && (&link.link_type, &link.partner_role) == (&other.link_type, &other.my_role);
                let offered = self.port_types(project, end, other, Side::Mine);
                let serves = self
                    .sites_on(caller)
                    .filter(|site| site.role == Use::Invoke)
                    .any(|site| self.sites(end, &site.message.operation).iter().any(Site::receives));
                let same_port = other.my_role.is_some() && wanted.iter().any(|name| offered.contains(name));
                (same_role || same_port).then_some(((serves, same_role), end, other))
            });
            let best = fits.max_set_by_key(|fit| fit.0);
            if let [(_, first, chosen), (_, _, other), ..] = best[..] {
                let message = format!(
                    "several partner links offer what `{}` invokes; it is wired to `{}` of `{}`",
                    link.name, chosen.name, project.members[first.0].process.name
                );
                let warning = Diagnostic::warning("ambiguous-wiring", message).at(link.name.span);
                reader.report(warning.related(other.name.span, "this fits too").help("choose one in a `deploy.xml`"));
            }
            self.wires.extend(best.first().map(|fit| (caller, fit.1)));
        }
    }

    /// Those of the role, or without WSDL those that the activities name.
    fn port_types(&self, project: &'a Project, end: End<'a>, link: &PartnerLink, side: Side) -> Vec<&'a QName> {
        let declared = project.members[end.0].definitions.role(link, side).iter();
        let sites = self.sites_on(end).filter(|site| (site.role == Use::Invoke) == (side == Side::Partner));
        declared
            .chain(sites.filter_map(|site| site.message.port_type.as_ref()))
            .map(|name| &name.value)
            .unique()
            .collect()
    }
}

impl Site<'_> {
    pub fn receives(&self) -> bool {
        matches!(self.role, Use::Receive { .. } | Use::Event)
    }
}

pub fn partner_links(member: &Member) -> impl Iterator<Item = &PartnerLink> {
    member.process.scopes().flat_map(|scope| &scope.partner_links)
}

fn sites_in_scope<'a>(scope: &'a Scope, repeats: bool, found: &mut Vec<Site<'a>>) {
    sites_in(&scope.body, repeats, found);
    scope.handlers.bodies().for_each(|body| sites_in(body, repeats, found));
    scope.on_alarms.iter().for_each(|alarm| sites_in(&alarm.body, repeats || alarm.repeat_every.is_some(), found));
    for event in &scope.on_events {
        found.push(Site { message: &event.message, role: Use::Event, repeats: true });
        sites_in(&event.body, true, found);
    }
}

fn sites_in<'a>(activity: &'a Activity, mut repeats: bool, found: &mut Vec<Site<'a>>) {
    let mut add = |message, role| found.push(Site { message, role, repeats });
    match &activity.kind {
        ActivityKind::Scope(scope) => return sites_in_scope(scope, repeats, found),
        ActivityKind::Receive { message, create_instance } => add(message, Use::Receive { starts: *create_instance }),
        ActivityKind::Reply { message, fault } => add(message, Use::Reply { fault: fault.as_deref() }),
        ActivityKind::Invoke(invoke) => add(&invoke.message, Use::Invoke),
        ActivityKind::Pick { create_instance, on_messages, .. } => {
            on_messages.iter().for_each(|on| add(&on.message, Use::Receive { starts: *create_instance }));
        }
        ActivityKind::While { .. } | ActivityKind::RepeatUntil { .. } | ActivityKind::ForEach(_) => repeats = true,
        _ => {}
    }
    activity.children().into_iter().for_each(|child| sites_in(child, repeats, found));
}
