//! The usual repairs of a race or a deadlock, which are then tried on the model.

use itertools::Itertools;

use super::footprint::Footprint;
use crate::frontend::enterprise::application::Application;
use crate::frontend::enterprise::isolation::{Concurrency, Level, Repair};
use crate::ir::System;
use crate::limits;
use crate::source::Sources;

/// Each with the words for it.
pub fn candidates(
    app: &Application,
    concurrency: &Concurrency,
    calls: &[&Footprint],
    sources: &Sources,
) -> Vec<(Repair, String)> {
    let is_written = |table: &usize| calls.iter().any(|it| it.written.contains(table));
    let queries = calls.iter().flat_map(|it| &it.queries).unique().collect_vec();
    let read =
        queries.iter().map(|it| it.0).unique().sorted_by_key(|table| !is_written(table)).take(limits::REPAIRED_TABLES);
    let mut repairs = Vec::new();
    for table in read {
        let sites = queries.iter().filter(|it| it.0 == table).map(|it| it.1).collect_vec();
        let places = sites.iter().map(|&site| sources.locate(site).brief()).unique().join(" and ");
        let entity = app.entities.values().filter(|it| it.managed && it.table == table).min_by_key(|it| it.class);
        let how = if entity.is_some() { "`@Lock(PESSIMISTIC_WRITE)` or `FOR UPDATE`" } else { "`FOR UPDATE`" };
        let text = format!("lock the rows of {} that are read at {places}, with {how}", app.schema.tables[table].name);
        repairs.push((Repair::LockingReads(table, sites), text));
        if let Some(entity) = entity.filter(|it| is_written(&table) && it.marked(&["Version"]).is_none()) {
            let text =
                format!("give {} a `@Version` field, and try a call again if it fails", app.program[entity.class].name);
            repairs.push((Repair::Version(table), text));
        }
    }
    for level in Level::ALL.into_iter().filter(|&it| it > concurrency.level) {
        let text = format!(
            "run these transactions at {}, and try a call again if it is cancelled",
            level.keywords().to_lowercase()
        );
        repairs.push((Repair::Level(level), text));
    }
    repairs
}

/// A repair is listed as free of deadlock, which the model cannot tell where its locks are approximate.
pub fn described(text: &str, repaired: &System) -> String {
    match super::has_approximate_locks(repaired) {
        true => format!("{text} (MySQL may lock more than the model does, and deadlock)"),
        false => text.to_owned(),
    }
}
