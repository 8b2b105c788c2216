//! Verdicts for build servers, as JUnit XML.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::TextStyle;
use crate::results::{PropertyResult, Report, Verdict};

pub fn summary(result: &PropertyResult) -> String {
    let verdict =
        if result.verdict == Verdict::Holds { "holds".into() } else { format!("is {}", result.verdict.as_str()) };
    format!("{} {verdict}: {}", result.name, result.reason.as_ref().unwrap_or(&result.text))
}

impl Report {
    /// A test case for each property. One that is unknown is an error, so that no build passes on it.
    pub fn to_junit(&self) -> String {
        let case = |result: &PropertyResult| {
            let mut status = match result.verdict {
                _ if result.accepted.is_some() => TestCaseStatus::skipped(),
                Verdict::Holds => TestCaseStatus::success(),
                Verdict::Violated => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Verdict::Unknown => TestCaseStatus::non_success(NonSuccessKind::Error),
            };
            status.set_message(summary(result));
            result.trace.iter().for_each(|trace| _ = status.set_description(trace.to_text(&TextStyle::default())));
            let mut case = TestCase::new(&result.name, status);
            case.set_classname(result.model.as_ref().unwrap_or(&self.model));
            case
        };
        let (mut report, mut suite) = (quick_junit::Report::new("tracelift"), TestSuite::new(&self.model));
        suite.add_test_cases(self.results.iter().map(case));
        report.add_test_suite(suite);
        report.to_string().unwrap_or_default()
    }
}
