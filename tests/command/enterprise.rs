use crate::common::*;

fn orders(task: &str, settings: &str, more: &[&str]) -> Answer {
    let settings = settings.split_whitespace().flat_map(|setting| ["--set", setting]);
    Answer::of(command().args([task, "fixtures/orders"]).args(settings).args(more))
}

#[test]
fn every_engine_counts_the_same_committed_states() {
    let ours = orders("explore", "O=2", &[]).counts();
    assert_eq!(ours[0], Some(427));
    for engine in engines() {
        assert_eq!(orders("explore", "O=2", &["--engine", engine]).counts()[..2], ours[..2], "{engine}");
    }
}

#[test]
fn orders_are_processed_only_with_fairness_and_enough_invoices() {
    orders("check", "O=2 N=2", &["--only", "processed"]).assert_holds();
    assert_eq!(orders("check", "O=2 N=1", &["--only", "processed"]).verdict("processed"), "violated");
    let unfair = Folder::copy_of("orders");
    unfair.edit("tracelift.toml", "acceptOrder = \"weak\"", "");
    let answer = json(["check", &unfair.file(""), "--only", "processed"]);
    let events = answer.events("processed").join(" ");
    assert!(events.contains("raiseOrder") && events.contains("lowerOrder"), "{events}");
}

#[test]
fn with_two_customers_one_may_pay_for_the_other() {
    orders("check", "C=1", &["--only", "buyer_pays"]).assert_holds();
    assert_eq!(orders("check", "C=2", &["--only", "buyer_pays"]).violated(), ["buyer_pays"]);
}

#[test]
fn seeded_bugs_are_shown_at_their_java_lines() {
    let shown = |name: &str| text(["check", &format!("fixtures/enterprise/{name}"), "--statements"]).stdout;
    assert_has(&shown("lending"), "LendingService.java:62: book.setAvailable(book.getAvailable() + 1);");
    let bank = shown("bank");
    assert_has(&bank, "Account.java:40: assert balance >= floor();");
    assert_has(&bank, "Savings.java:23");
}

fn run_java(bank: &Folder, class: &str) -> Output {
    let compiled = bank.shell("javac -d classes $(find . -name '*.java')");
    assert_eq!(compiled.code, 0, "{}", compiled.stderr);
    bank.shell(&format!("java -ea -cp classes {class}"))
}

fn bank_with_model_class() -> Folder {
    let bank = Folder::copy_of("enterprise/bank");
    bank.write("test/tracelift/Model.java", text(["translate", &bank.file(""), "--to", "model-class"]).stdout);
    bank
}

#[test]
fn the_generated_test_fails_until_the_bug_is_fixed() {
    if !has_program("javac") {
        return;
    }
    let bank = bank_with_model_class();
    text(["check", &bank.file(""), "--export", &format!("java={}", bank.file("test/CounterExampleTest.java"))]);
    assert_has(&run_java(&bank, "CounterExampleTest").stderr, "the counter-example happens");
    bank.edit("src/bank/Savings.java", "amount <= getBalance()", "charge(amount) <= getBalance()");
    assert_eq!(run_java(&bank, "CounterExampleTest").code, 0);
    json(["check", &bank.file("")]).assert_holds();
}

#[test]
fn the_conformance_test_catches_a_wrong_model() {
    if !has_program("javac") {
        return;
    }
    let bank = bank_with_model_class();
    bank.write("test/ConformanceTest.java", text(["translate", &bank.file(""), "--to", "conformance"]).stdout);
    let right = run_java(&bank, "ConformanceTest");
    assert_eq!(right.code, 0, "{}", right.stderr);
    bank.edit("models/ScreeningModel.java", "amount <= 1 || Model.either()", "amount > 1 && Model.either()");
    assert_has(&run_java(&bank, "ConformanceTest").stderr, "allows");
}

#[test]
fn an_unknown_key_gets_a_suggestion() {
    let orders = Folder::copy_of("orders");
    orders.edit("tracelift.toml", "transactions =", "transctions =");
    json(["check", &orders.file("")]).assert_refused(5, "`transactions`");
}

#[test]
fn init_writes_a_configuration_that_loads() {
    let lending = Folder::copy_of("enterprise/lending");
    std::fs::remove_file(lending.file("tracelift.toml")).unwrap();
    assert_eq!(text(["init", &lending.file("")]).code, 0);
    assert_has(&lending.read("tracelift.toml"), "migration");
    assert_eq!(text(["init", &lending.file("")]).code, 2);
}
