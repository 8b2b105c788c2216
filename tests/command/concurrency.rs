//! Calls that run at once: what is shown, and that a real PostgreSQL does the same.

use itertools::Itertools;

use crate::common::*;
use crate::postgres::Server;

const CINEMA: &str = "fixtures/enterprise/cinema";
const BANK: &str = "fixtures/cases/concurrency";

fn bank<'a>(calls: [&'a str; 2], level: &'a str) -> Vec<&'a str> {
    vec![BANK, "--call", calls[0], "--call", calls[1], "--isolation", level]
}

fn check(args: &[&str]) -> Answer {
    Answer::of(command().arg("check").args(args))
}

fn export(args: &[&str], format: &str) -> String {
    let folder = Folder::new();
    assert_eq!(check(&[args, &["--export", &format!("{format}={}", folder.file("out"))]].concat()).code, 1);
    folder.read("out")
}

fn repairs(answer: &Answer) -> Vec<&str> {
    let found = answer.result("no_race")["trace"]["repairs"].as_array().unwrap();
    found.iter().map(|it| it.as_str().unwrap()).collect()
}

/// The rows of the tables that `isolationtester` prints last, each as SQL writes it.
fn final_rows(output: &str) -> Vec<String> {
    let tables = output.rsplit_once("step rows:").unwrap().1.split("\n\n").filter(|it| it.contains("\n--"));
    let row = |line: &str| format!("({})", line.split('|').map(str::trim).format(", "));
    let rows = |table: &str| {
        let lines = table.lines().skip_while(|it| !it.starts_with("--")).skip(1);
        lines.take_while(|it| !it.starts_with('(')).map(row).join(" ")
    };
    tables.map(rows).collect()
}

fn predicted_rows(script: &str) -> Vec<String> {
    let rows = script.lines().filter_map(|line| line.split_once("predicted in ")?.1.split_once(':'));
    rows.map(|it| it.1.trim().replace('\'', "")).collect()
}

#[test]
fn the_race_is_told_in_two_columns_with_its_name_and_each_serial_order() {
    let output = text(["check", CINEMA, "--isolation", "default"]);
    assert_eq!(output.code, 1);
    let reads = output.stdout.lines().filter(|it| it.contains("SELECT * FROM screening"));
    let sides = reads.map(|line| line.find("SELECT") < line.find('│')).sorted().collect_vec();
    assert_eq!(sides, [false, true], "{}", output.stdout);
    for part in ["Desk.java:16", "reads: id = ", "Lost update: ", "at once  1 then 2  2 then 1", "on PostgreSQL"] {
        assert_has(&output.stdout, part);
    }
}

#[test]
fn the_html_report_has_the_columns_and_the_repairs() {
    let folder = Folder::new();
    assert_eq!(text(["check", CINEMA, "--isolation", "default", "--report", &folder.file("r.html")]).code, 1);
    for part in [r#"<th scope="col">client 2</th>"#, "<b>COMMIT</b>", "Lost update", "<li>give Screening a"] {
        assert_has(&folder.read("r.html"), part);
    }
}

#[test]
fn a_report_without_isolation_says_how_to_try_it() {
    let output = text(["check", CINEMA]);
    assert_eq!(output.code, 0);
    assert_has(&output.stdout, "calls run one at a time; `--isolation default` tries them at once");
}

#[test]
fn each_anomaly_has_its_name() {
    for (calls, name) in [
        (["plain()", "plain()"], "Lost update: "),
        (["overdraw(1)", "overdraw(2)"], "Write skew: "),
        (["join(1, \"ann\")", "join(2, \"ann\")"], "Phantom: "),
        (["transfer(1, 2)", "transfer(2, 1)"], "waits for client 1, which has locked account["),
    ] {
        let output = finish(command().arg("check").args(bank(calls, "default")));
        assert_has(&output.stdout, name);
        assert_has(&output.stdout, calls[1]);
    }
}

#[test]
fn a_race_behind_a_lock_that_is_not_followed_is_assumed() {
    let answer = check(&bank(["behindRedis()", "behindRedis()"], "default"));
    let steps = &answer.result("no_race")["trace"]["steps"];
    assert_eq!(steps[0]["assumed"], "`shared.lock()` does not keep the other call out");
}

#[test]
fn outcomes_list_each_way_in_which_the_calls_end() {
    let outcomes = |level| {
        let answer = Answer::of(command().arg("explore").args(bank(["plain()", "plain()"], level)));
        let brief = |it: &serde_json::Value| {
            let ends = it["calls"].as_array().unwrap().iter().map(|call| call["end"].as_str().unwrap());
            format!("{} {}", ends.format(" "), it["tables"]["account"][0][1])
        };
        answer.list("outcomes").iter().map(brief).collect_vec()
    };
    assert_eq!(outcomes("postgres/read-committed"), ["committed committed 1", "committed committed 2"]);
    assert_eq!(
        outcomes("postgres/repeatable-read"),
        ["committed committed 2", "committed serialization 1", "serialization committed 1"]
    );
}

#[test]
fn after_each_suggested_repair_the_race_is_gone() {
    let answer = check(&[CINEMA, "--isolation", "default"]);
    let (desk, screening) = ("src/main/java/cinema/Desk.java", "src/main/java/cinema/Screening.java");
    let level = |name: &str| format!("@Transactional(isolation = Isolation.{name})\n");
    let lock = "{\n@Lock(LockModeType.PESSIMISTIC_WRITE) java.util.Optional<Screening> findById(Long id);\n}";
    let changes = [
        ("@Lock(PESSIMISTIC_WRITE)", vec![("src/main/java/cinema/Screenings.java", "{}", lock.to_owned())]),
        (
            "@Version",
            vec![
                (screening, "private int", "@Version private int version;\nprivate int".into()),
                (
                    "src/main/resources/db/migration/V1__tables.sql",
                    "free_seats INT",
                    "version INT NOT NULL, free_seats INT".into(),
                ),
            ],
        ),
        ("repeatable read", vec![(desk, "@Transactional\n", level("REPEATABLE_READ"))]),
        ("serializable", vec![(desk, "@Transactional\n", level("SERIALIZABLE"))]),
    ];
    for (repair, (words, edits)) in repairs(&answer).into_iter().zip_eq(changes) {
        assert_has(repair, words);
        let folder = Folder::copy_of("enterprise/cinema");
        edits.iter().for_each(|(file, old, new)| _ = folder.edit(file, old, new));
        let repaired = check(&[&folder.file(""), "--isolation", "default"]);
        repaired.assert_holds();
        assert_eq!(repaired.verdict("no_race"), "holds");
    }
}

#[test]
fn a_repair_that_fails_or_adds_a_deadlock_is_not_named() {
    let answer = check(&[CINEMA, "--isolation", "mysql/read-committed"]);
    assert!(repairs(&answer).iter().all(|it| !it.contains("run these transactions")), "{:?}", repairs(&answer));
    assert_has(repairs(&answer)[0], "FOR UPDATE");
}

#[test]
fn postgresql_ends_an_exported_run_with_the_predicted_rows() {
    let Some(server) = Server::start() else { return };
    for (args, sign) in [
        (vec![CINEMA, "--isolation", "default"], "COMMIT"),
        (bank(["plain()", "plain()"], "default"), "COMMIT"),
        (bank(["takeJob(1)", "takeJob(2)"], "default"), "COMMIT"),
        (bank(["overdraw(1)", "overdraw(2)"], "postgres/repeatable-read"), "REPEATABLE READ"),
        (bank(["transfer(1, 2)", "transfer(2, 1)"], "default"), "deadlock detected"),
    ] {
        let spec = export(&args, "isolation-spec");
        let output = server.play(&spec);
        assert_eq!(final_rows(&output), predicted_rows(&spec), "{spec}\n{output}");
        assert_has(&output, sign);
        assert_eq!(output.contains("ERROR"), sign == "deadlock detected", "{output}");
    }
}

#[test]
fn values_stay_values_in_an_exported_run() {
    let Some(server) = Server::start() else { return };
    let name = r"a'); DROP TABLE member; -- } \ é";
    let calls = [1, 2].map(|id| format!("join({id}, {})", serde_json::json!(name)));
    let output = server.play(&export(&bank([&calls[0], &calls[1]], "default"), "isolation-spec"));
    assert!(final_rows(&output).contains(&format!("(1, {name}) (2, {name})")), "{output}");
}

#[test]
fn two_consoles_end_with_the_predicted_rows() {
    let Some(server) = Server::start() else { return };
    let script = export(&[CINEMA, "--isolation", "default"], "sql");
    let mut consoles = ["any console", "client1", "client2"].map(|name| (name, server.connect()));
    let mut found = Vec::new();
    for part in script.split("\n\n-- ").skip(1) {
        let (name, statements) = part.split_once('\n').unwrap();
        let console = &mut consoles.iter_mut().find(|it| it.0 == name).unwrap().1;
        for statement in statements.lines() {
            let rows = console.rows(statement);
            if statement.contains("-- predicted") {
                found.push(rows.iter().map(|row| format!("({})", row.join(", "))).join(" "));
            }
        }
    }
    assert_eq!((found.len(), found), (2, predicted_rows(&script)));
}

#[test]
fn every_engine_gives_the_same_verdicts() {
    assert_engines_agree(&bank(["plain()", "plain()"], "mysql/repeatable-read"));
    assert_engines_agree(&bank(["transfer(1, 2)", "transfer(2, 1)"], "postgres/read-committed"));
}

#[test]
fn a_repair_with_approximate_locks_says_that_it_may_deadlock() {
    let folder = Folder::new();
    folder.write(
        "schema.sql",
        "create table shift (id int primary key, hours int not null);\ninsert into shift values (1, 8), (2, 8);",
    );
    folder.write(
        "Rota.java",
        r#"@Service public class Rota {
            JdbcTemplate db;
            @Transactional public void leave(int id) {
                if (db.queryForObject("select count(*) from shift where hours > 0", Integer.class) > 1) {
                    db.update("update shift set hours = 0 where id = ?", id);
                }
            }
        }"#,
    );
    let at = |level| check(&[&folder.file(""), "--call", "leave(1)", "--call", "leave(2)", "--isolation", level]);
    let is_doubted = |level| repairs(&at(level)).iter().any(|it| it.contains("MySQL may lock more"));
    assert!(is_doubted("mysql/repeatable-read"));
    assert!(!is_doubted("postgres/repeatable-read"));
}
