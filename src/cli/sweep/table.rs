//! The results of a sweep as a table.

use askama::Template;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use tracelift::{Diagnostic, Model, Status, Verdict};
use unicode_width::UnicodeWidthStr;

use super::job::Findings;
use crate::cli::arguments::TableFormat;
use crate::cli::jobs::{Plan, Point, settings};

/// From `sweep`.
#[derive(Serialize, JsonSchema)]
pub struct Table {
    pub diagnostics: Vec<Diagnostic>,
    pub rows: Vec<Row>,
    /// Of the points with a violation, the one whose values have the least sum; none while a smaller one is undecided.
    pub smallest_failing: Option<Point>,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    parameters: Point,
    status: Progress,
    #[serde(flatten)]
    findings: Findings,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Progress {
    Done,
    /// Its job was started, and has left no result.
    Lost,
    Pending,
}

#[derive(Template)]
#[template(path = "report/sweep.html")]
struct Page<'a> {
    title: &'a str,
    cells: &'a [Vec<String>],
    remarks: &'a [String],
}

impl Row {
    fn size(&self) -> i64 {
        self.parameters.values().map(|&value| i64::from(value)).sum()
    }

    fn with(&self, verdict: Verdict) -> impl Iterator<Item = &String> {
        self.findings.verdicts.iter().filter(move |it| it.1 == verdict.as_str()).map(|it| it.0)
    }

    fn is_decided(&self) -> bool {
        self.status == Progress::Done && self.with(Verdict::Unknown).next().is_none()
    }
}

impl Table {
    pub fn of(plan: &Plan, model: &Model) -> Self {
        let row = |(job, point): (usize, &Point)| {
            let (status, findings) = match plan.result(job) {
                Some(findings) => (Progress::Done, findings),
                None => (
                    if plan.was_started(job) { Progress::Lost } else { Progress::Pending },
                    Findings { exit_code: Status::Unknown.exit_code(), ..Findings::default() },
                ),
            };
            Row { parameters: point.clone(), status, findings }
        };
        let rows = plan.points.iter().enumerate().map(row).collect_vec();
        let failing = rows.iter().filter(|row| row.with(Verdict::Violated).next().is_some());
        let is_known = |least: &&Row| rows.iter().all(|row| row.size() >= least.size() || row.is_decided());
        let smallest = failing.min_by_key(|row| row.size()).filter(is_known);
        Self {
            diagnostics: model.inspection().diagnostics.clone(),
            smallest_failing: smallest.map(|row| row.parameters.clone()),
            rows,
        }
    }

    pub fn status(&self) -> Status {
        let worst_first = [Status::Failed, Status::BadInput, Status::Violated, Status::Unknown];
        worst_first
            .into_iter()
            .find(|status| self.rows.iter().any(|row| row.findings.exit_code == status.exit_code()))
            .unwrap_or(Status::Success)
    }

    /// With the heads as the first row.
    fn cells(&self, failures_first: bool) -> Vec<Vec<String>> {
        let mut properties = self.rows.iter().flat_map(|row| row.findings.verdicts.keys()).unique().collect_vec();
        if failures_first {
            properties.sort_by_key(|&name| !self.rows.iter().any(|row| row.with(Verdict::Violated).contains(name)));
        }
        let names = self.rows[0].parameters.keys().cloned();
        let heads = names
            .chain(["states", "transitions"].map(String::from))
            .chain(properties.iter().map(|name| name.to_string()))
            .chain(["job".into()]);
        let row = |Row { parameters, status, findings }: &Row| {
            let counts = [findings.states, findings.transitions]
                .map(|count| count.map(|count| count.to_string()).unwrap_or_default());
            let verdicts = properties.iter().map(|name| findings.verdicts.get(*name).cloned().unwrap_or_default());
            let job = ["done", "lost", "pending"][*status as usize].to_owned();
            parameters.values().map(i32::to_string).chain(counts).chain(verdicts).chain([job]).collect()
        };
        [heads.collect()].into_iter().chain(self.rows.iter().map(row)).collect()
    }

    fn remarks(&self) -> Vec<String> {
        let problems = self.rows.iter().filter_map(|row| {
            Some(format!("{}: {}", settings(&row.parameters).join(" "), row.findings.problem.as_ref()?))
        });
        let unfinished = self.rows.iter().filter(|row| row.status != Progress::Done).count();
        let resume = (unfinished > 0)
            .then(|| format!("Jobs without a result: {unfinished}. The same command with the same `--dir` runs them."));
        let smallest = self
            .smallest_failing
            .iter()
            .map(|point| format!("The smallest failing configuration is {}.", settings(point).join(" ")));
        let failing =
            self.rows.iter().flat_map(|row| row.with(Verdict::Violated).map(move |name| (name, row))).into_group_map();
        let failing = failing.into_iter().sorted_by_key(|it| it.0).filter_map(|(name, rows)| {
            let least = settings(&rows.iter().min_by_key(|row| row.size())?.parameters).join(" ");
            Some(format!("{name} is violated at {} of {} points, such as {least}.", rows.len(), self.rows.len()))
        });
        failing.chain(problems).chain(resume).chain(smallest).collect()
    }

    pub fn render(&self, format: TableFormat, model: &Model) -> String {
        let (cells, remarks) = (self.cells(!matches!(format, TableFormat::Csv)), self.remarks());
        match format {
            TableFormat::Html => Page { title: model.name(), cells: &cells, remarks: &remarks }.to_string(),
            TableFormat::Csv => {
                // A spreadsheet would run a name that starts like a formula.
                let inert = |cell: &String| {
                    if cell.starts_with(['=', '+', '-', '@']) && cell.parse::<i64>().is_err() {
                        format!("'{cell}")
                    } else {
                        cell.clone()
                    }
                };
                let mut writer = csv::Writer::from_writer(Vec::new());
                cells.iter().for_each(|row| _ = writer.write_record(row.iter().map(inert)));
                String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
            }
            TableFormat::Text => {
                let widths = (0..cells[0].len())
                    .map(|at| cells.iter().map(|row| row[at].width()).max().unwrap_or(0))
                    .collect_vec();
                let line = |row: &Vec<String>| {
                    row.iter().zip(&widths).map(|(cell, width)| " ".repeat(width - cell.width()) + cell).join("  ")
                };
                cells.iter().map(line).chain(remarks).map(|line| line.replace(char::is_control, " ") + "\n").collect()
            }
        }
    }
}
