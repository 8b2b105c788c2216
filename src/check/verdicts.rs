//! The verdicts on one system.

use itertools::Itertools;

use super::decision::Decision;
use super::portfolio::{Choice, Portfolio};
use super::{Options, repairs, shortest, spurious, vacuity, wording};
use crate::answer::Undecided;
use crate::ir::{Expr, Goal, Property};
use crate::kinds::UnknownKind;
use crate::results::{Finding, PropertyResult};
use crate::source::{Diagnostic, Fallible, Span};

pub struct Verdicts {
    pub results: Vec<PropertyResult>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Diagnostic>,
    /// The targets of covers that cannot be reached.
    pub missed: Vec<Span>,
    /// An engine has given up, where one with more room might not.
    pub is_unfinished: bool,
}

pub fn selected<'a>(properties: &'a [Property], only: &[String]) -> Fallible<Vec<&'a Property>> {
    let listed = || properties.iter().filter(|property| !property.advisory);
    if let Some(unknown) = only.iter().find(|&name| listed().all(|property| property.name != *name)) {
        return Err(Diagnostic::unknown("property", unknown, listed().map(|property| &property.name)));
    }
    Ok(listed().filter(|property| only.is_empty() || only.contains(&property.name)).collect())
}

pub fn verdicts(mut portfolio: Portfolio, properties: &[&Property], options: &Options) -> Verdicts {
    let model = portfolio.model;
    let advisory = model.system.properties.iter().filter(|property| property.advisory && options.only.is_empty());
    let advisory = advisory.collect_vec();
    let (mut decisions, advice) = decide(&mut portfolio, properties, &advisory);

    let goals = properties.iter().map(|property| property.goal.clone()).collect_vec();
    shortest::shorten_runs(&portfolio, &goals, &mut decisions, options.witness);
    spurious::reject_spurious_witnesses(&mut portfolio, properties, &mut decisions);
    vacuity::warn_of_vacuity(&mut portfolio, properties, &decisions);
    let findings =
        advisory.iter().zip(&advice).filter_map(|(property, it)| wording::finding(model, property, it)).collect();
    let advice = advisory.iter().zip(&advice).flat_map(|(property, decision)| wording::advice(property, decision));
    portfolio.warnings.extend(advice);

    let missed = goals.iter().zip(&decisions).flat_map(|(goal, decision)| {
        decision
            .missed
            .iter()
            .filter_map(move |&at| if let Goal::Cover(targets) = goal { Some(targets[at].origin) } else { None })
    });
    let missed = missed.collect();
    let is_unfinished = decisions.iter().any(|decision| decision.gave_up().is_some() && !decision.has_failed());
    let results = properties.iter().zip(decisions);
    let mut results =
        results.map(|(property, decision)| wording::result(model, property, decision, options.witness)).collect_vec();
    repairs::add_repairs(&portfolio, &mut results);
    Verdicts { results, findings, warnings: portfolio.warnings, missed, is_unfinished }
}

/// The decisions on the properties and on the advisory ones. The built-in engine gets them all for one search.
fn decide(
    portfolio: &mut Portfolio,
    properties: &[&Property],
    advisory: &[&Property],
) -> (Vec<Decision>, Vec<Decision>) {
    let partial = properties.iter().positions(|property| property.undefined != Expr::FALSE).collect_vec();
    let mut goals = properties.iter().map(|property| property.goal.clone()).collect_vec();
    goals.extend(partial.iter().map(|&at| Goal::Reachable(properties[at].undefined.clone())));
    let (asked, advisory) = (goals.len(), advisory.iter().map(|property| property.goal.clone()).collect_vec());
    let (mut decisions, advice) = if matches!(portfolio.choice, Choice::Builtin) {
        let mut decisions = portfolio.decide(&[goals, advisory].concat());
        let advice = decisions.split_off(asked);
        (decisions, advice)
    } else {
        (portfolio.decide(&goals), portfolio.decide_for_warnings(&advisory))
    };
    for (at, probe) in partial.into_iter().zip(decisions.split_off(properties.len())) {
        match probe.verdict {
            Ok(true) => {
                let why = "in a reachable state the property divides by zero, indexes out of range or reads a value \
                           that is not tracked; guard that part";
                decisions[at] =
                    Decision { verdict: Err(Undecided::Inconclusive(UnknownKind::Undefined, why.into())), ..probe };
            }
            Err(Undecided::Failed(_)) => decisions[at] = probe,
            _ => {}
        }
    }
    (decisions, advice)
}
