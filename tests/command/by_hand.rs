//! Translates, runs the commands of the header in the stock checker, and lifts what it leaves.

use crate::common::*;

const MODEL: &str = "fixtures/obgg/readers_writers.obgg";
const DOOR: &str = "entity Door { attr pushes: 0..2; attr broken: bool; message Push();
  rule Pass on Push() when pushes < 2 { pushes = pushes + 1; send Push() to self; } }
init { let door = new Door(); send Push() to door; }
reachable opens: door.pushes == 2;
reachable breaks: door.broken;
invariant whole: !door.broken;
ctl stays_shut: AG (door.pushes == 0 -> AX door.pushes == 0);
";

/// A model that is translated for one checker.
struct Translated {
    folder: Folder,
    model: String,
    engine: &'static str,
    file: &'static str,
}

fn translated(model: &str) -> impl Iterator<Item = Translated> {
    let targets = [("spin", "promela", "m.pml"), ("nusmv", "smv", "m.smv"), ("maria", "maria", "m.pn")];
    targets.into_iter().filter(|it| has_engine(it.0)).map(move |(engine, format, file)| {
        let folder = Folder::new();
        let model = if model.starts_with("fixtures/") { model.to_owned() } else { folder.write("m.obgg", model) };
        assert_eq!(text(["translate", &model, "--to", format, "-o", &folder.file(file)]).code, 0);
        Translated { folder, model, engine, file }
    })
}

impl Translated {
    /// Runs the header's commands for one name, and gives the file that they leave.
    fn check(&self, name: &str) -> String {
        let source = self.folder.read(self.file);
        let commands = source.lines().filter_map(|line| line.split_once("   $ ")).map(|it| it.1.replace("NAME", name));
        // MARIA has one command for formulas, and another for all else.
        let is_formula = source.contains(&format!("// ltl {name}: "));
        let chosen = commands.filter(|line| !line.starts_with("maria") || line.contains("-DLTL") == is_formula);
        let printed = self.folder.shell(&format!("rm -f *.trail\n{}", chosen.collect::<Vec<_>>().join("\n"))).stdout;
        match self.engine {
            "spin" if printed.contains("errors: 0") => self.folder.write("pan.out", printed),
            "spin" => self.folder.file("m.pml.trail"),
            "nusmv" => self.folder.file("m.smv.out"),
            _ => self.folder.file(&format!("{name}.out")),
        }
    }

    fn lift(&self, name: &str) -> Answer {
        json(["lift", &self.model, "--trail", &self.check(name)])
    }
}

#[test]
fn a_cycle_is_lifted_and_a_trail_of_another_model_refused() {
    for translated in translated(MODEL) {
        let trail = translated.check("writer_3_is_served");
        let lift = ["lift", MODEL, "--trail", &trail, "--only", "writer_3_is_served"];
        let answer = json(lift);
        assert_eq!(answer.violated(), ["writer_3_is_served"]);
        assert!(answer.events("writer_3_is_served").iter().any(|event| event.contains("StartWrite")));
        assert_eq!(Answer::of(command().args(lift).args(["--set", "READERS=3"])).code, 2);
    }
}

#[test]
fn a_witness_a_refuted_reachable_and_a_ctl_rule_are_lifted() {
    for translated in translated(DOOR) {
        let witness = translated.lift("opens");
        assert_eq!((witness.verdict("opens"), witness.events("opens").len()), ("holds", 2), "{}", translated.engine);
        assert_eq!(translated.lift("breaks").verdict("breaks"), "violated", "{}", translated.engine);
        assert_eq!(translated.lift("stays_shut").events("stays_shut").len(), 1, "{}", translated.engine);
    }
}

#[test]
fn a_search_that_found_nothing_is_believed_only_if_ours_agrees() {
    for translated in translated(DOOR).filter(|it| it.engine != "nusmv") {
        let output = translated.check("whole");
        assert_eq!(json(["lift", &translated.model, "--trail", &output]).verdict("whole"), "holds");
        let other = translated.folder.write("other.obgg", replaced(DOOR, "pushes + 1;", "pushes + 1; broken = true;"));
        assert_eq!(json(["lift", &other, "--trail", &output]).verdict("whole"), "unknown");
    }
}

#[test]
fn a_claim_that_the_user_added_is_lifted() {
    for translated in translated(DOOR) {
        let claim = match translated.engine {
            "spin" => "ltl mine { [] (Door_state.pushes < 1) }\n",
            "nusmv" => "MODULE main\nINVARSPEC NAME mine := door.pushes < 1\n",
            _ => {
                "#ifdef FIND_mine\ntrans found__mine in { place Door_pushes: n; place halted: false; } \
                  out { place Door_pushes: n; place halted: true; } gate n[1] == 1;\n#endif\n"
            }
        };
        let source = translated.folder.read(translated.file);
        let edited =
            if translated.engine == "nusmv" { replaced(&source, "MODULE main\n", claim) } else { source + claim };
        translated.folder.write(translated.file, edited);
        let answer = translated.lift("mine");
        assert_eq!((answer.verdict("mine"), answer.events("mine").len()), ("violated", 1), "{}", translated.engine);
    }
}

#[test]
fn an_edited_model_is_told_which_step_no_longer_fits() {
    for translated in translated(DOOR).filter(|it| it.engine == "spin") {
        translated.folder.edit("m.pml", "Door_state.pushes < 2", "Door_state.pushes < 3");
        translated.folder.write("m.pml", translated.folder.read("m.pml") + "ltl mine { [] (Door_state.pushes < 3) }\n");
        assert_has(&translated.lift("mine").diagnostics("error").join(""), "step 3 (Pass(door)) is not possible there");
    }
}

#[test]
fn what_a_spin_user_types_first_finds_a_deadlock() {
    for translated in translated(DOOR).filter(|it| it.engine == "spin") {
        assert_has(&translated.folder.shell("spin -run m.pml").stdout, "errors: 1");
        let answer = json(["lift", &translated.model, "--trail", &translated.folder.file("m.pml.trail")]);
        assert_eq!(answer.verdict("no_deadlock"), "violated");
    }
}

#[test]
fn an_automaton_larger_than_a_pipe_does_not_hang_the_commands_for_maria() {
    let responses = (1..=5).map(|it| format!("<> [] door.pushes == {}", it % 3) + &" || door.broken".repeat(it / 3));
    let model = format!("{DOOR}ltl large: {};", responses.map(|it| format!("({it})")).collect::<Vec<_>>().join(" || "));
    for translated in translated(&model).filter(|it| it.engine == "maria") {
        translated
            .folder
            .program("lbt", &format!("{} | sed \"1s/$/$(printf %70000s)/\"", which::which("lbt").unwrap().display()));
        let source = translated.folder.read("m.pn");
        translated
            .folder
            .write("m.pn", replaced(&source, "   $ maria -w -DLTL", "   $ PATH=.:$PATH timeout 100 maria -w -DLTL"));
        assert_has(&std::fs::read_to_string(translated.check("large")).unwrap(), "property holds");
    }
}

#[test]
fn what_release_0_1_translated_still_lifts() {
    let saved = [
        ("obgg/workers.obgg", "workers.pml.trail", "never_fails"),
        ("obgg/workers.obgg", "never_fails.out", "never_fails"),
        ("polis/pipeline_broken.polis", "pipeline_broken.smv.out", "in_order"),
        ("web/site_leaky.wag", "site_leaky.smv.out", "logout_hides_private"),
        ("pnml/tools.pnml", "tools.pml.trail", "no_deadlock"),
        ("pnml/tools.pnml", "no_deadlock.out", "no_deadlock"),
    ];
    for (model, trail, property) in saved.into_iter().filter(|it| !it.1.ends_with(".trail") || has_engine("spin")) {
        let lift = ["lift", &format!("fixtures/{model}"), "--trail", &format!("fixtures/released/{trail}")];
        assert_eq!(json(lift).verdict(property), "violated", "{trail}");
    }
    let changed = json(["lift", "fixtures/web/site_fixed.wag", "--trail", "fixtures/released/site_leaky.smv.out"]);
    assert_eq!(changed.code, 2);
    assert_has(&changed.diagnostics("error").join(""), "translate and check it again");
}
