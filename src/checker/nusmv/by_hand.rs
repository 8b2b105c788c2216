//! A file for users to check in NuSMV themselves, and the way back from what it prints.

use std::path::Path;

use itertools::Itertools;

use super::identifiers::{Identifiers, is_reserved};
use super::output::{self, Report};
use super::session::{OPTIONS, PROGRAM};
use super::smv::SmvFile;
use super::spec::{Check, Sought, Spec, checks};
use super::{COUNTERS, narrowing};
use crate::checker::fingerprint::{fingerprint, verify};
use crate::checker::header::name_list;
use crate::checker::names::{Names, comment, identifier};
use crate::checker::process::shell_word;
use crate::checker::{ClaimedTrail, Form, Provenance, WITHIN_BOUNDS};
use crate::ir::{Expr, Formula, Goal, Paths, Property, System};
use crate::passes::observe::observe;
use crate::replay::{confirm, confirm_stop};
use crate::source::{Diagnostic, Fallible, FileId, Span};

/// Makes the commands that check each specification under its name, which NuSMV itself does not print.
const SCRIPT: &str =
    r#"BEGIN {print "go"} /^[A-Z]*SPEC/ {print "echo checking", $3 "\ncheck_property -P", $3} END {print "quit"}"#;

struct Translation<'a> {
    model: SmvFile,
    specs: Vec<Spec>,
    /// For each specification, the property that it is about.
    properties: Vec<Option<&'a Property>>,
    /// The largest value that a narrow variable has room for.
    narrowed_to: Option<i64>,
}

fn translation<'a>(system: &'a System, provenance: Provenance) -> Result<Translation<'a>, String> {
    let narrowing = narrowing(system, provenance).map_err(|defect| defect.to_string())?;
    let (observed, goals) = observe(system, &system.properties.iter().map(|it| stated(&it.goal)).collect_vec());
    let mut names = Names::avoiding(is_reserved);
    let mut spec = |name: &str, comment: String, check| Spec { name: names.issue(name), comment, check };
    let bounds = Check::Never(vec![Sought::Fault, Sought::Bound, Sought::Outgrown]);
    let mut specs = vec![
        spec(WITHIN_BOUNDS, "No step faults, reaches a bound or outgrows a variable.".into(), bounds),
        spec(
            "fingerprint",
            "Tells `tracelift lift` which model was checked.".into(),
            Check::Mentions(fingerprint(system)),
        ),
    ];
    let mut properties = vec![None, None];
    for (property, goal) in system.properties.iter().zip(&goals) {
        for mut check in checks(goal, false) {
            if let Check::Never(sought) = &mut check {
                sought.push(Sought::State(Expr::Beyond));
            }
            let text = format!("{}: {}", provenance.place(property.origin), property.text);
            specs.push(spec(&property.name, text, check));
            properties.push(Some(property));
        }
        if let (Goal::Reachable(_), Goal::Ctl(formula)) = (&property.goal, goal) {
            let target = formula.atoms().last().map_or(Expr::FALSE, |&target| target.clone());
            let text = format!("Denies `{}`, so that NuSMV prints a witness.", property.name);
            specs.push(spec(&format!("never {}", property.name), text, Check::Never(vec![Sought::State(target)])));
            properties.push(Some(property));
        }
    }
    let narrowed_to = narrowing.narrowed().map(|(_, range)| range.high.max(-range.low)).max();
    let model = SmvFile::new(observed, &narrowing, &specs, provenance, Form::Structured)?;
    Ok(Translation { model, specs, properties, narrowed_to })
}

/// A goal in a form that NuSMV calls true if it holds.
fn stated(goal: &Goal) -> Goal {
    let can_reach = |state: Expr| Formula::atom(state, "").eventually().on(Paths::Some);
    match goal {
        Goal::Reachable(_) | Goal::Cover(_) => Goal::Ctl(Formula::all(goal.sought().into_iter().map(can_reach))),
        _ => goal.clone(),
    }
}

pub fn translate(system: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
    let Translation { mut model, specs, narrowed_to, .. } = translation(system, provenance)?;
    let file = Path::new(".").join(file_name);
    let [smv, cmd, out] = [file.clone(), file.with_added_extension("cmd"), file.with_added_extension("out")]
        .map(|it| comment(&shell_word(&it.to_string_lossy())));
    model.header = provenance.header(system);
    if let Some(most) = narrowed_to {
        model.header.extend([
            String::new(),
            "NuSMV is slow on wide ranges, so counters have only the values that a short search met (see VAR).".into(),
            format!("If they need more, translate again with `--set {COUNTERS}={}`.", 2 * most + 1),
        ]);
    }
    model.header.extend([
        String::new(),
        "To check every property, and to see the counter-examples in the model's own terms:".into(),
        format!("  $ awk '{SCRIPT}' {smv} > {cmd}"),
        format!("  $ {PROGRAM} {} -source {cmd} {smv} > {out}", OPTIONS.join(" ")),
        format!("  tracelift lift MODEL --trail {out}"),
        format!("If `{WITHIN_BOUNDS}` is false, any other \"is false\" may only mean that nothing is known."),
        String::new(),
    ]);
    model.header.extend(name_list("Properties", specs[2..].iter().map(|spec| &spec.name)));
    Ok(model.to_string() + "\n")
}

pub fn read_trails(system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<ClaimedTrail>> {
    let text = provenance.sources.text(file);
    verify(system, &text, file)?;
    let problem = |code, message: String| Diagnostic::error(code, message).at(Span::start_of(file));
    let translation = translation(system, provenance).map_err(|why| problem("foreign-trail", why))?;
    let (identifiers, reports, mut claims) =
        (Identifiers::new(system, Form::Structured), output::reports(&text), Vec::new());
    let within_bounds = reports.iter().find(|report| translation.spec_of(report) == Some(0)).map(|report| report.holds);
    for (report, trace) in reports.iter().filter_map(|report| Some((report, report.trace.as_ref()?))) {
        let unknown_step = |step| problem("foreign-trail", format!("the model has no step `{step}`"));
        let (trail, spec) = (trace.decode(system, &identifiers).map_err(unknown_step)?, translation.spec_of(report));
        // Past a bound every atom counts as false, and a path cannot show that a CTL verdict does not rest on that.
        let is_exact = within_bounds != Some(false) && !trace.stops;
        let Some(spec) = spec else {
            let added = report.name.clone().or_else(|| translation.is_added(report).then(|| report.formula.clone()));
            claims.extend(is_exact.then_some(ClaimedTrail { property: added, trail: Some(trail) }));
            continue;
        };
        let Some(property) = translation.properties[spec] else { continue };
        let trail = match (&property.goal, &translation.specs[spec].check) {
            (Goal::Reachable(_) | Goal::Cover(_), Check::Ctl(_)) if is_exact => None,
            (Goal::Ctl(_), _) if is_exact => Some(trail),
            (_, Check::Ctl(_)) => continue,
            (goal, _)
                if !trace.stops || confirm(system, goal, &trail).is_ok() || confirm_stop(system, &trail).is_ok() =>
            {
                Some(trail)
            }
            _ => continue,
        };
        claims.push(ClaimedTrail { property: Some(property.name.clone()), trail });
    }
    if claims.is_empty() && within_bounds == Some(false) {
        let message = format!("`{WITHIN_BOUNDS}` is false, and no run here shows more than that");
        return Err(problem("trail", message).help("widen the bounds as the header of the translated file says"));
    } else if claims.is_empty() {
        let proved =
            reports.iter().filter(|it| it.holds).filter_map(|it| translation.properties[translation.spec_of(it)?]);
        let others = proved.filter(|property| !matches!(property.goal, Goal::Reachable(_) | Goal::Cover(_)));
        claims.extend(others.map(|property| ClaimedTrail { property: Some(property.name.clone()), trail: None }));
    }
    Ok(claims)
}

impl Translation<'_> {
    /// By the name that the script echoes or else, for a plain `NuSMV FILE`, by the formula if only one has it.
    fn spec_of(&self, report: &Report) -> Option<usize> {
        let Some(name) = &report.name else { return self.with_formula(report).exactly_one().ok() };
        // Release 0.1 put `p_` before a name that NuSMV might reserve.
        let is_old = |at: usize| self.properties[at].is_some_and(|it| *name == format!("p_{}", identifier(&it.name)));
        self.specs.iter().position(|spec| spec.name == *name).or_else(|| (0..self.specs.len()).find(|&at| is_old(at)))
    }

    fn is_added(&self, report: &Report) -> bool {
        self.with_formula(report).next().is_none()
    }

    fn with_formula(&self, report: &Report) -> impl Iterator<Item = usize> {
        let normalised =
            |formula: &str| formula.replace(" union ", "").replace(['(', ')', '{', '}', ',', ' ', '\n'], "");
        let printed = normalised(&report.formula);
        self.model.specs.iter().positions(move |spec| normalised(&spec.formula) == printed)
    }
}
