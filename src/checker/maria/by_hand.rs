//! A net for users to check in MARIA themselves, and the way back from what it prints.

use itertools::Itertools;

use super::net::{Net, Watch};
use super::output;
use super::runner::{formula_arguments, search_arguments};
use crate::answer::Trail;
use crate::checker::Provenance;
use crate::checker::fingerprint::verify;
use crate::checker::names::{Names, comment};
use crate::checker::process::{file_argument, shell_word};
use crate::checker::search::{Sought, sought_by};
use crate::ir::{Goal, System};
use crate::passes::observe::observe;
use crate::source::{Diagnostic, Fallible, FileId, Span};

pub fn translate(system: &System, provenance: Provenance, file_name: &str) -> Result<String, String> {
    let (for_nusmv, properties): (Vec<_>, Vec<_>) =
        system.properties.iter().partition(|it| matches!(it.goal, Goal::Ctl(_)));
    let (observed, goals) = observe(system, &properties.iter().map(|property| property.goal.clone()).collect_vec());
    let (mut names, mut watches, mut formulas, mut linear) = (Names::default(), Vec::new(), Vec::new(), Vec::new());
    let file = file_argument(file_name, "net.pn");
    let command = |arguments: Vec<String>, name: &str| {
        let mut words = arguments.iter().map(|word| if *word == file { file.clone() } else { shell_word(word) });
        format!("  $ maria {} 2> {name}.out", words.join(" "))
    };
    let mut lines = vec![
        String::new(),
        "First make sure that no step faults or reaches a bound: this must reject no state.".into(),
        command(search_arguments(&[], &file), &names.issue("", "within_bounds")),
    ];
    for (property, goal) in properties.iter().zip(&goals) {
        let meaning = match goal {
            Goal::Ltl(formula) => {
                formulas.push(formula.beyond(false));
                linear.push(property);
                continue;
            }
            Goal::NoFault => continue,
            Goal::Reachable(_) | Goal::Cover(_) => "holds if the path ends with a transition `found_...`",
            _ => "holds if no state is rejected",
        };
        lines.push(comment(&format!("{} {meaning}:", property.name)));
        for sought in sought_by(goal).into_iter().filter(|sought| *sought != Sought::Fault) {
            let name = names.issue("", &property.name);
            lines.push(command(search_arguments(&[format!("FIND_{name}")], &file), &name));
            watches.push(Watch { name, comment: format!("{}: {}", property.name, property.text), sought });
        }
    }
    let mut net = Net::new([system, &observed], provenance, &watches, &formulas)?;
    for (property, formula) in linear.iter().zip(&net.formulas) {
        lines.push(comment(&format!("{} holds if this prints `property holds`:", property.name)));
        lines.push(command(formula_arguments(formula, &file, "lbt"), &names.issue("", &property.name)));
    }
    lines.extend(for_nusmv.iter().map(|it| comment(&format!("{} is CTL, which MARIA cannot check.", it.name))));
    lines.extend([
        String::new(),
        "Debian's MARIA crashes after it has printed its results; they stand.".into(),
        "`tracelift lift MODEL --trail NAME.out --only NAME` tells a path in the model's own terms.".into(),
    ]);
    net.header.extend(lines);
    Ok(net.to_string())
}

pub fn read_trails(system: &System, provenance: Provenance, file: FileId) -> Fallible<Vec<Trail>> {
    let text = provenance.sources.text(file);
    let paths = output::read(&text).paths;
    if !paths.is_empty() {
        verify(system, &text, file)?;
    }
    let unknown =
        |name| Diagnostic::error("foreign-trail", format!("the model has no step `{name}`")).at(Span::start_of(file));
    paths.iter().map(|path| path.trail(system).map_err(unknown)).collect()
}
