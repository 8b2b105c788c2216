//! `--set O=1..3 --set C=1,2,4` as the list of all combinations.

use indexmap::IndexMap;
use itertools::Itertools;
use tracelift::{Diagnostic, Error};

use crate::cli::jobs::Point;

const MOST_POINTS: usize = 10_000;

fn values(list: &str) -> Option<Vec<i32>> {
    let number = |text: &str| {
        text.trim().parse::<i32>().ok().or_else(|| text.trim().to_lowercase().parse::<bool>().ok().map(i32::from))
    };
    let item = |item: &str| {
        let (low, high) = item.split_once("..").unwrap_or((item, item));
        Some(number(low)?..=number(high)?).filter(|range| !range.is_empty())
    };
    Some(
        list.split(',')
            .map(item)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()
            .take(MOST_POINTS + 1)
            .unique()
            .collect(),
    )
}

/// There is at least one. The last parameter changes fastest.
pub fn points(settings: &[String]) -> Result<Vec<Point>, Error> {
    let mut axes = IndexMap::new();
    for setting in settings {
        let parsed = setting.split_once('=').and_then(|(name, list)| Some((name.trim(), values(list)?)));
        let message = || format!("`{setting}` is no setting; write `NAME=2`, `NAME=1..3` or `NAME=1,2,4`");
        axes.extend([parsed.ok_or_else(|| Diagnostic::error("setting", message()))?]);
    }
    if axes.values().fold(1usize, |count, values| count.saturating_mul(values.len())) > MOST_POINTS {
        return Err(Diagnostic::error("too-large", format!("the grid has more than {MOST_POINTS} points")).into());
    }
    let point = |values: Vec<&i32>| axes.keys().map(|name| name.to_string()).zip(values.into_iter().copied()).collect();
    Ok(axes.values().multi_cartesian_product().map(point).collect())
}
