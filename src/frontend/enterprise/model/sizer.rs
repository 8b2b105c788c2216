//! From the flows of a draft and the configuration to named groups with their sizes.

use super::domains::{Domains, Extent, Group};
use super::flows::{Flows, Use};
use super::mentions::Mentions;
use super::shape::Shape;
use super::slice::Live;
use crate::frontend::enterprise::config::{Amount, Domain, Settings, Start};
use crate::frontend::enterprise::database::KeyCounts;
use crate::frontend::enterprise::draft::{Act, Draft, Slot, Source, Step, Values};
use crate::frontend::enterprise::sql::{ColumnId, Schema, Sort, Term};
use crate::ir::{LocalId, Range};
use crate::limits;
use crate::source::{Diagnostic, Fallible, Span};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use toml::Spanned;

/// What is known of a group before it has values.
#[derive(Default)]
struct Cluster<'a> {
    name: String,
    columns: Vec<ColumnId>,
    inputs: Vec<(String, LocalId)>,
    uses: Vec<(Use, Option<Span>)>,
    stated: Option<(&'a Spanned<String>, &'a Domain)>,
}

/// What every group asks of the steps, found once.
struct StepFacts {
    /// The tables whose keys are generated.
    generated: FxHashSet<usize>,
    /// A call goes on after a commit.
    pauses: bool,
    is_concurrent: bool,
}

impl StepFacts {
    fn of(draft: &Draft, live: &Live) -> Self {
        let table = |step: &Step| if let Act::Exhausted(table) = step.act { Some(table) } else { None };
        Self {
            generated: draft.steps().filter_map(table).collect(),
            pauses: draft.steps().any(|step| matches!(step.act, Act::Pause(_)) && live.needs(draft, step)),
            is_concurrent: draft.is_concurrent(),
        }
    }
}

pub struct Sizer<'a> {
    pub draft: &'a Draft,
    pub schema: &'a Schema,
    pub settings: &'a Settings,
    /// The values of `[enterprise.parameters]`.
    pub parameters: &'a IndexMap<String, i64>,
    /// From `--set` and `[set]`.
    pub overrides: &'a IndexMap<String, (i64, Span)>,
    /// The entry points that are switched off or not checked.
    pub absent: &'a [String],
    pub start: Start,
    pub counts: &'a KeyCounts,
    /// Every column of every table is shown in the outcomes.
    pub keeps_all: bool,
}

impl<'a> Sizer<'a> {
    pub fn domains(&self, mentions: &Mentions) -> Fallible<Domains> {
        let (draft, schema) = (self.draft, self.schema);
        let mut live = mentions.live(schema, draft);
        let mut flows = Flows::of(draft, schema);
        if draft.is_concurrent() {
            // A race may show in any column that is written.
            let (clocks, written) = (draft.clock_columns(), draft.steps().filter_map(Step::written));
            let written = written.map(|slot| draft.slots[slot.index()]).collect_vec();
            let is_used =
                |id: &ColumnId| !schema.tables[id.0].rows.is_empty() || written.iter().any(|slot| slot.table() == id.0);
            let shown = schema.column_ids().filter(|id| self.keeps_all && is_used(id));
            let shown = shown.map(|id| if self.is_key(id) { Slot::Present(id.0) } else { Slot::Value(id) });
            let counts = |slot: &Slot| !matches!(slot, Slot::Value(id) | Slot::Null(id) if clocks.contains(id));
            shown.chain(written.iter().copied()).filter(counts).for_each(|slot| live.keep(slot));
        }
        // One call alone seldom mixes all the columns that a property compares.
        for columns in mentions.compared.iter().filter(|_| self.start == Start::Any) {
            let nodes = columns.iter().filter_map(|(table, name)| self.column(table, name)).map(|it| flows.column(it));
            nodes.collect_vec().into_iter().tuple_windows().for_each(|(first, second)| flows.join(first, second));
        }
        let mut clusters = self.clusters(&mut flows)?;
        for cluster in clusters.values().filter(|cluster| self.is_sized(cluster)) {
            let stored = cluster.columns.iter().filter(|column| !self.is_key(**column));
            stored.for_each(|&column| live.keep(Slot::Value(column)));
        }
        live.close(draft);
        for &(node, what, place) in &flows.uses {
            if place.map_or_else(|input| live.temps.contains(&input), |step| live.needs(draft, step)) {
                clusters.entry(flows.root(node)).or_default().uses.push((what, place.ok().map(|step| step.span)));
            }
        }
        for cluster in clusters.values_mut() {
            let uses = cluster
                .columns
                .iter()
                .flat_map(|&column| self.uses_outside_code(cluster, column, mentions, &live))
                .collect_vec();
            cluster.uses.extend(uses.into_iter().map(|what| (what, None)));
        }
        let steps = StepFacts::of(draft, &live);
        let mut domains = Domains { live, start: self.start, ..Domains::default() };
        for cluster in clusters.values() {
            domains.groups.push(self.group(cluster, &domains.live, &steps)?);
            domains.of_column.extend(cluster.columns.iter().map(|&column| (column, domains.groups.len() - 1)));
        }
        let temps = (0..draft.temps.len()).filter(|&temp| !draft.temps[temp].boolean);
        domains.of_temp =
            temps.filter_map(|temp| Some((LocalId(temp as u32), clusters.get_index_of(&flows.root(temp))?))).collect();
        Ok(domains)
    }

    fn matters(&self, column: ColumnId, live: &Live) -> bool {
        live.has(if self.is_key(column) { Slot::Present(column.0) } else { Slot::Value(column) })
    }

    /// What the inserted rows and the user's properties do with a column.
    fn uses_outside_code(&self, cluster: &Cluster, column: ColumnId, mentions: &Mentions, live: &Live) -> Vec<Use> {
        let table = &self.schema.tables[column.0];
        if !self.matters(column, live) {
            return Vec::new();
        }
        let seeds = table.rows.iter().filter(|_| self.start == Start::Seeded).filter_map(|row| match &row[column.1] {
            Term::Int(value) => Range::MACHINE.contains(*value).then_some(Use::Seed(*value)),
            Term::Bool(value) => Some(Use::Seed((*value).into())),
            Term::Text(text) => self.draft.find_text(text).map(Use::SeedText),
            _ => None,
        });
        let mut uses = seeds.collect_vec();
        let is_id = cluster.columns.iter().any(|&it| self.is_key(it));
        let is_number = matches!(self.schema.column(column).sort, Sort::Whole | Sort::Decimal)
            && !cluster.uses.iter().any(|it| matches!(it.0, Use::Text { .. }));
        let is_meant = |name: &str| {
            mentions.names.iter().any(|it| self.schema.table(it) == Some(column.0))
                && table.column(name) == Some(column.1)
        };
        for (_, computes, numbers) in mentions.numeric.iter().filter(|it| is_number && is_meant(&it.0)) {
            let probes = numbers.iter().filter(|value| !is_id && value.abs() < limits::DOMAIN_VALUES / 2);
            uses.extend(
                probes.map(|&value| Use::Number { value, stored: false }).chain(computes.then_some(Use::Ordering)),
            );
        }
        // Where any value may be stored, so may those that a property names.
        let is_open = self.start == Start::Any
            || cluster.inputs.iter().any(|input| {
                matches!(self.draft.temp(input.1).source, Source::Input(Values::Any) | Source::Unknown(_))
            });
        let words = mentions
            .texts
            .iter()
            .filter(|it| is_open && self.schema.column(column).sort == Sort::Other && is_meant(&it.0));
        uses.extend(words.filter_map(|it| self.draft.find_text(&it.1)).map(|id| Use::Text { id, stored: false }));
        uses
    }

    fn column(&self, table: &str, name: &str) -> Option<ColumnId> {
        let table = self.schema.table(table)?;
        Some((table, self.schema.tables[table].column(name)?))
    }

    fn is_key(&self, column: ColumnId) -> bool {
        self.schema.tables[column.0].key.contains(&column.1)
    }

    fn inputs(&self) -> impl Iterator<Item = (String, LocalId)> + use<'a> {
        let draft = self.draft;
        let all = draft.transactions.iter().flat_map(|it| it.inputs.iter().map(move |&input| (&it.name, input)));
        all.filter(|it| !draft.temp(it.1).boolean)
            .map(|(name, input)| (format!("{name}.{}", draft.temp(input).name), input))
    }

    fn clusters(&self, flows: &mut Flows) -> Fallible<IndexMap<usize, Cluster<'a>>> {
        let mut stated = Vec::new();
        for (name, domain) in &self.settings.domains {
            let nodes =
                domain.of.iter().map(|member| self.node(member, flows)).flatten_ok().collect::<Fallible<Vec<_>>>()?;
            nodes.iter().tuple_windows().for_each(|(&first, &second)| flows.join(first, second));
            stated.extend(nodes.first().map(|&node| (node, name, domain)));
        }
        let mut clusters: IndexMap<usize, Cluster> = IndexMap::new();
        for column in
            self.schema.column_ids().filter(|&column| self.is_key(column) || !self.schema.column(column).is_boolean())
        {
            clusters.entry(flows.root(flows.column(column))).or_default().columns.push(column);
        }
        for (name, input) in self.inputs() {
            clusters.entry(flows.root(input.index())).or_default().inputs.push((name, input));
        }
        for (node, name, domain) in stated {
            if let Some((first, _)) = clusters.entry(flows.root(node)).or_default().stated.replace((name, domain)) {
                let message = format!("`{name}` and `{first}` are one domain, because the code mixes their values");
                let problem = Diagnostic::error("config", message).at(self.settings.span(name));
                return Err(problem.related(self.settings.span(first), "the other").help("describe it once"));
            }
        }
        let rules = self.schema.foreign_keys().map(|(_, rule, _)| rule);
        let referring = rules.flat_map(|rule| rule.columns.iter().map(|&column| (rule.table, column))).collect();
        clusters.values_mut().for_each(|cluster| cluster.name = self.name(cluster, &referring));
        Ok(clusters)
    }

    /// Nothing for an argument of a transaction that is not in the model.
    fn node(&self, member: &Spanned<String>, flows: &Flows) -> Fallible<Option<usize>> {
        let (owner, name) = member.get_ref().split_once('.').unwrap_or(("", ""));
        let input = || self.inputs().find(|input| input.0 == *member.get_ref()).map(|input| input.1.index());
        let found = self.column(owner, name).map(|column| flows.column(column)).or_else(input);
        if found.is_some() || self.absent.iter().any(|name| name == owner) {
            return Ok(found);
        }
        let known =
            self.schema.column_ids().map(|column| self.schema.qualified(column)).chain(self.inputs().map(|it| it.0));
        Err(Diagnostic::unknown("column or argument", member.get_ref(), known).at(self.settings.span(member)))
    }

    /// The user's name for it, or that of the key to which the rest refers.
    fn name(&self, cluster: &Cluster, referring: &FxHashSet<ColumnId>) -> String {
        let rank = |&&column: &&ColumnId| (referring.contains(&column), !self.is_key(column));
        let first = cluster.columns.iter().min_by_key(rank).map(|&column| self.schema.qualified(column));
        let implied = first.or_else(|| cluster.inputs.first().map(|input| input.0.clone())).unwrap_or_default();
        cluster.stated.map_or_else(|| super::identifier(&implied), |(name, _)| name.get_ref().clone())
    }

    fn is_sized(&self, cluster: &Cluster) -> bool {
        cluster.stated.is_some_and(|(_, domain)| domain.size.is_some() || domain.range.is_some())
            || self.overrides.contains_key(&cluster.name)
    }

    /// A number, with the parameter that gives it and its place.
    fn amount(&self, amount: &Spanned<Amount>) -> Fallible<(i64, Option<String>, Span)> {
        let span = self.settings.span(amount);
        match amount.get_ref() {
            Amount::Number(value) => Ok(((*value).into(), None, span)),
            Amount::Parameter(name) => {
                let value = self
                    .parameters
                    .get(name)
                    .ok_or_else(|| Diagnostic::unknown("parameter", name, self.parameters.keys()).at(span))?;
                Ok((*value, Some(name.clone()), self.overrides.get(name).map_or(span, |setting| setting.1)))
            }
        }
    }

    fn group(&self, cluster: &Cluster, live: &Live, steps: &StepFacts) -> Fallible<Group> {
        let name = cluster.name.clone();
        let domain = cluster.stated.map(|stated| stated.1);
        let range = domain.and_then(|domain| domain.range.as_ref());
        let stated = range.map(|range| &range[1]).or(domain.and_then(|domain| domain.size.as_ref()));
        let top = self
            .overrides
            .get(&name)
            .map(|&(value, span)| Ok((value, None, span)))
            .or(stated.map(|it| self.amount(it)))
            .transpose()?;
        let bottom = range.map(|range| self.amount(&range[0])).transpose()?.map(|bottom| bottom.0);
        let columns = cluster.columns.iter().copied().filter(|&column| self.matters(column, live)).collect_vec();
        let inputs = cluster.inputs.iter().filter(|input| live.temps.contains(&input.1)).collect_vec();
        let is_open = inputs
            .iter()
            .any(|input| matches!(self.draft.temp(input.1).source, Source::Input(Values::Any) | Source::Unknown(_)));
        let is_open = is_open || self.start == Start::Any && !columns.is_empty();
        let keys = columns.iter().filter(|&&column| self.is_key(column)).map(|column| column.0).collect_vec();
        let numeric =
            cluster.uses.iter().find(|used| !matches!(used.0, Use::Text { .. } | Use::Seed(_) | Use::SeedText(_)));
        let shape = Shape {
            uses: &cluster.uses,
            is_open,
            counts: self.counts,
            is_key: !keys.is_empty(),
            is_sparse: self.start == Start::Any,
            is_generated: keys.iter().any(|table| steps.generated.contains(table)),
            is_listed: keys.iter().all(|table| self.draft.is_list_of_locks(*table)),
            bottom,
            top: top.as_ref().map(|top| top.0),
        };
        let listed = domain
            .and_then(|domain| domain.arguments.as_ref())
            .map(|list| list.iter().map(|&it| it.into()).collect_vec());
        let values = match (numeric, cluster.uses.iter().find(|used| matches!(used.0, Use::Text { .. }))) {
            (Some(_), Some(_))
                if cluster.uses.iter().all(|used| !matches!(used.0, Use::Number { .. } | Use::Arithmetic)) =>
            {
                shape.ordered_names(self.draft)
            }
            (Some(number), Some(text)) => return Err(mixed(&name, number.1.or(text.1))),
            (None, None) if range.is_some() || listed.is_some() => shape.numbers(listed),
            (None, _) => shape.names(self.draft),
            (Some(_), None) => shape.numbers(listed),
        };
        let ordered = self.draft.ordered.iter().find(|(table, _)| keys.contains(table));
        let asymmetry = match &values {
            Extent::Numbers(..) => Some("they are numbers".into()),
            Extent::Names(named, _) if !named.is_empty() => Some("the code names them".into()),
            _ if steps.is_concurrent => Some("rows are locked in their order".into()),
            _ if steps.pauses => Some("a call keeps them from one commit to the next".into()),
            Extent::Names(..) => {
                ordered.map(|(table, reason)| format!("in {}, {reason}", self.schema.tables[*table].name))
            }
        };
        let size = match &values {
            Extent::Names(_, others) => *others,
            Extent::Numbers(range, _) => range.high,
        };
        let setting = (top.as_ref().and_then(|top| top.1.clone()).unwrap_or_else(|| name.clone()), size);
        let members = columns
            .iter()
            .map(|&column| self.schema.qualified(column))
            .chain(inputs.iter().map(|it| it.0.clone()))
            .collect();
        let group = Group {
            name,
            members,
            values,
            asymmetry,
            has_stated_range: range.is_some(),
            clip: domain.is_some_and(|domain| domain.clip),
            setting,
        };
        let place = top.map(|top| top.2).or(cluster.stated.map(|stated| self.settings.span(stated.0)));
        // Where the user has said nothing, the code's largest constant has made the domain what it is.
        let constants = cluster.uses.iter().filter_map(|used| {
            if let Use::Number { value, .. } = used.0 { Some((value.unsigned_abs(), used.1?)) } else { None }
        });
        let place = place.or(constants.max().map(|it| it.1));
        verify(&group, shape.is_key || is_open && shape.top.is_some(), shape.is_sparse)
            .map_err(|problem| problem.at(place.unwrap_or(Span::start_of(self.settings.file))))?;
        Ok(group)
    }
}

fn verify(group: &Group, is_listed: bool, is_sparse: bool) -> Fallible<()> {
    let (range, name) = (group.range(), &group.name);
    let count = match &group.values {
        Extent::Names(_, others) if *others < 0 => 0,
        Extent::Numbers(_, arguments) if arguments.iter().any(|&value| !range.contains(value)) => {
            return Err(Diagnostic::error("config", format!("an argument of `{name}` is outside its range")));
        }
        _ => range.high.saturating_sub(range.low).saturating_add(1),
    };
    let passed = match &group.values {
        Extent::Numbers(_, arguments) => {
            arguments.first().zip(arguments.last()).map_or(0, |(low, high)| high - low + 1)
        }
        Extent::Names(..) => 0,
    };
    let most = if is_listed || !group.is_numeric() { limits::DOMAIN_VALUES } else { Range::MACHINE.high };
    match count {
        _ if group.members.is_empty() => Ok(()),
        ..1 => {
            Err(Diagnostic::error("setting", format!("the domain `{name}` has no values")).help("give it at least one"))
        }
        _ if count > most || passed > limits::DOMAIN_VALUES && !is_sparse || !range.within(Range::MACHINE) => {
            let most = if count > most { most } else { limits::DOMAIN_VALUES };
            Err(Diagnostic::error("too-large", format!("the domain `{name}` has more than {most} values"))
                .help("give it a smaller `size` or `range` under [enterprise.domains]"))
        }
        _ => Ok(()),
    }
}

fn mixed(name: &str, span: Option<Span>) -> Diagnostic {
    let message = format!("the values of `{name}` are strings, but here they are ordered or taken as numbers");
    let problem = Diagnostic::error("unsupported", message)
        .help("move this into a component with a hand-written model (`models`)");
    Diagnostic { span, ..problem }
}
