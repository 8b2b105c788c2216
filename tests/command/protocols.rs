//! What graph grammars have for protocols: links, timers, choice, sets, functions, restarts and symmetry.

use crate::common::*;

fn check(model: &str) -> Answer {
    on_text("check", "m.obgg", model, &["--engine", "builtin", "--witness"])
}

/// One rule of an object among three, which runs once.
fn with_body(body: &str) -> String {
    format!(
        "enum Colour {{ Red, Green, Blue }} enum Light {{ Red, Off }} type Small = 0..3; def twice(x) = 2 * x;
         entity N {{ attr runs: bool; attr peer: N; attr row: Small[1..3] = [3, 1, 2]; attr nodes: set of N;
           attr colours: set of Colour = {{Red}}; attr grid: set of Small[bool]; def first = row[1];
           rule R when runs {{ runs = false;
             {body} }} }}
         init {{ let a = new N(runs: true); let b = new N(); let c = new N(); a.peer = b; a.nodes = N - {{a}}; }}
         reachable ran: !a.runs;"
    )
}

fn stored(model: &str, reduction: &str) -> u64 {
    on_text("explore", "m.obgg", model, &["--engine", "builtin", "--reduce", reduction]).counts()[0].unwrap()
}

#[test]
fn each_protocol_holds_and_has_a_bug_to_find() {
    for (name, property, size) in
        [("paxos", "agreement", "A=2"), ("raft", "election_safety", "T=1"), ("lease", "fenced", "K=2")]
    {
        let file = format!("fixtures/obgg/{name}.obgg");
        json(["check", &file, "--set", size, "--engine", "builtin"]).assert_holds();
        let broken = json(["check", &file, "--set", size, "--set", "BUG=1", "--engine", "builtin"]);
        assert_eq!(broken.violated(), [property]);
    }
    assert_engines_agree(&["fixtures/obgg/lease.obgg", "--set", "K=2", "--set", "LINK=2"]);
}

#[test]
fn expressions_have_the_values_that_the_manual_gives() {
    for (statements, claim) in [
        ("", "(false ? 1 : true ? 2 : 3) == 2 && min(3, row[2], 2) == 1 && max(row[2], row[3]) == 2"),
        ("", "twice(first) == 6 && self.first == 3 && size(N) == 3 && size(Small) == 4"),
        ("", "nodes == N - {self} && peer in nodes && !(self in nodes) && !(null in nodes) && nodes < N"),
        ("", "{1, 2} * {2, 7} == {2} && {1} <= {1, 2} && !({1} < {1}) && {row[1], 3} == {3} && size({}) == 0"),
        ("colours += {Blue};", "colours == {Red, Blue} && Colour - colours == {Green} && !(Green in colours)"),
        ("row = [row[3], row[1], row[2]];", "row == [2, 3, 1]"),
        ("var x: Small = 1; let old = x; x += 2;", "old == 1 && x == 3"),
        ("var sum: 0..9; for i in {1, 3} { sum += row[i]; }", "sum == 5"),
        (
            "var v: Small[1..3] = 1; v[row[3]] = 0; let w = v; v = [v[2], v[1], 3];",
            "w == [1, 0, 1] && v == [0, 1, 3] && w[row[3]] == 0",
        ),
        ("var n: Small; for p in nodes { nodes = {}; n += 1; }", "n == 2"),
        (
            "grid[true] += {2}; grid[false] = Small - grid[true];",
            "grid[false] == {0, 1, 3} && 2 in grid[true] && true in {true}",
        ),
        ("var s = {self}; s += {peer};", "(count p in s: p in nodes) == 1 && (forall p: N: p in s + nodes)"),
    ] {
        check(&with_body(&format!("{statements} assert {claim};"))).assert_holds();
        assert_eq!(
            check(&with_body(&format!("{statements} assert !({claim});"))).verdict("no_step_fault"),
            "violated",
            "{claim}"
        );
    }
}

#[test]
fn a_value_that_does_not_fit_is_a_fault() {
    for (body, reason) in [
        ("var x: Small = 3; x += 1;", "`x` takes 0..3, but is given 4"),
        ("grid[true] += {row[1] + 1};", "has a member that `grid` cannot hold"),
        ("peer = null; nodes += {peer};", "has a member that `nodes` cannot hold"),
        ("var v: bool[1..2]; v[row[1]] = true;", "`v` has no element 3"),
        ("let v = [1, 2]; row[1] = v[row[1]];", "`v` is indexed by 1..2, but is given 3"),
    ] {
        assert_has(&check(&with_body(body)).result("no_step_fault")["trace"]["conclusion"].to_string(), reason);
    }
}

#[test]
fn mistakes_are_refused_at_their_line() {
    for (body, message) in [
        ("var x = 1;", "`x` needs a type"),
        ("nodes = colours;", "expected a set of `N`, but `colours` is a set of `Colour`"),
        ("row = [1, 2];", "expected an array with 3 elements"),
        ("peer = nodes;", "`nodes` is a set, but one value is needed"),
        ("assert nodes[self];", "wrong number of indices"),
        ("assert twice(1, 2) > 0;", "`twice` has the wrong number of arguments"),
        ("assert twise(1) > 0;", "no function named `twise`"),
        ("let x = 1; x = 2;", "`x` is not an attribute"),
        ("assert peer.first > 0;", "only the attributes of its own object"),
        ("for i in 1..40 { either { } or { } }", "more than 32 choices"),
        ("assert 1 in {0, 2000000000};", "could hold more than"),
    ] {
        check(&with_body(body)).assert_refused(5, message);
    }
    check("def f(x) = g(x);\ndef g(x) = f(x);\ninit { assert f(true); }").assert_refused(2, "`f` calls itself");
    let doubling: String = (1..19).map(|at| format!("def f{at}(x) = f{0}(f{0}(x));", at - 1)).collect();
    check(&format!(
        "def f0(x) = x + x; {doubling} entity E {{ attr n: 0..1; rule R when f18(n) > 0 {{ }} }} init {{ }}"
    ))
    .assert_refused(1, "operators");
    check("init {\nchoose x in 1..2; }").assert_refused(2, "`init` cannot choose");
}

#[test]
fn new_keywords_are_still_names() {
    check(
        "enum set { of, either } entity type { attr var: set; attr choose: 0..1; attr or: bool; attr all: type[1..1];
           attr def: bool; attr size: 0..1; attr durable: bool; message ordered(restart: bool);
           rule min on ordered(restart) { var = either; choose = 1; if def { } or = restart; size = choose;
             if restart { send ordered(false) to all[1]; } } }
         init { let all = new type(); all.all[1] = all; send ordered(true) to all; }
         reachable r: min(restart) && all.or && all.var == either;",
    )
    .assert_holds();
}

#[test]
fn a_link_keeps_the_order_of_one_sender_only() {
    let model = |delivery: &str, second: &str| {
        format!(
            "entity R {{ attr seen: 0..99; {delivery} message A(n: 1..2); {delivery} message B();
               rule OnA on A {{ seen = 10 * (seen % 10) + n; }} rule OnB on B {{ seen = 10 * (seen % 10) + 3; }} }}
             entity S {{ attr part: 0..2; rule First when part == 1 {{ part = 0; send A(1) to all R; {second} }}
               rule Second when part == 2 {{ part = 0; send A(2) to all R; }} }}
             init {{ let r = new R(); let s = new S(part: 1); let t = new S(part: {}); }}
             reachable overtaken: r.seen == 21 || r.seen == 31; reachable gap: final && r.seen < 10;",
            if second.is_empty() { 2 } else { 0 }
        )
    };
    for (delivery, second, impossible) in [
        ("", "send A(2) to all R;", vec!["gap"]),
        ("ordered", "send A(2) to all R;", vec!["overtaken", "gap"]),
        ("ordered", "send B() to all R;", vec!["overtaken", "gap"]),
        ("lossy ordered", "send B() to all R;", vec!["overtaken"]),
        ("ordered", "", vec!["gap"]),
    ] {
        assert_eq!(check(&model(delivery, second)).violated(), impossible, "{delivery} {second}");
    }
    let full = on_text("check", "m.obgg", &model("ordered", "send B() to all R;"), &["--set", "LINK=1"]);
    assert_has(full.result("no_deadlock")["reason"].as_str().unwrap(), "LINK=2");
}

#[test]
fn a_message_behind_another_is_explained_and_drawn_from_its_own_sender() {
    let blocked = check(
        "entity R { ordered message A(n: 1..2); rule On on A when n == 2 { } }
         init { let r = new R(); send A(1) to r; send A(2) to r; }",
    );
    assert_has(
        &blocked.result("no_deadlock")["trace"]["ending"].to_string(),
        "an earlier message on its link comes first",
    );
    let answer = check(
        "entity R { attr got: bool; ordered message Same(); ordered message Then(); rule A on Same { } rule B on Then { got = true; } }
         entity S { attr step: 0..2; message Go(next: S);
           rule Start on Go { send Same() to all R; if next != null { send Go(null) to next; } else { send Then() to all R; } } }
         init { let r = new R(); let s = new S(); let t = new S(); send Go(t) to s; }
         reachable seen: r.got;",
    );
    let trace = &answer.result("seen")["trace"];
    let taken =
        trace["messages"].as_array().unwrap().iter().filter(|it| it["label"] == "Same()" && !it["taken"].is_null());
    assert_eq!(
        taken.map(|it| &trace["participants"][it["from"].as_u64().unwrap() as usize]).collect::<Vec<_>>(),
        ["t"]
    );
}

#[test]
fn a_choice_gives_each_allowed_value_and_shows_in_the_chart() {
    for (body, outcomes) in [
        ("choose n in 0..3 when n != 1; row[1] = n;", 3),
        ("choose n in 0..row[2]; row[1] = n;", 2),
        ("choose p in nodes; peer = p;", 2),
        ("choose c in Colour - colours; colours = {c};", 2),
        ("either { row[1] = 0; } or { row[2] = 0; } or { }", 3),
        ("for i in 1..3 { choose b in bool; if b { row[i] = 0; } }", 8),
        ("choose p in nodes * {self};", 0),
    ] {
        assert_eq!(stored(&with_body(body), "none"), 1 + outcomes, "{body}");
    }
    let answer = check(&with_body("choose p in nodes when p != peer; either { assert true; } or { assert false; }"));
    let details = answer.result("no_step_fault")["trace"]["steps"][0]["details"].to_string();
    ["chooses p = c", "takes branch 2"].iter().for_each(|part| assert_has(&details, part));
}

#[test]
fn fairness_is_owed_to_a_rule_and_not_to_its_choices() {
    let answer = check(
        "entity E { attr n: 0..1; attr moved: bool; rule Idle { } rule Pick { moved = true; choose m in 0..1; n = m; } }
         init { let e = new E(); } fair strong Pick; ltl moves: <> e.moved; ltl picks_one: <> (e.n == 1);",
    );
    assert_eq!(answer.violated(), ["picks_one"]);
}

#[test]
fn a_restart_keeps_only_what_is_durable_or_constant() {
    let answer = check(
        "entity E may restart { attr id: 1..2; attr cache: 0..3; durable attr log: 0..2; ordered message Late();
           rule Work when log < 2 && cache < 3 { log += 1; cache = 3; send Late() to self; } rule Drop on Late { } }
         init { let a = new E(id: 1, cache: 1); let b = new E(id: 2, cache: 2); }
         reachable again: b.log == 2; reachable works_while_down: Work(crashed(self));
         invariant kept: a.id == 1 && b.id == 2;
         invariant lost: crashed(b) -> b.cache == 2 && pending(b) == 0;",
    );
    assert_eq!(answer.violated(), ["works_while_down"]);
    assert_eq!(answer.events("again"), ["Work", "crashes", "restarts", "Work"]);
}

#[test]
fn messages_carry_sets_and_arrays_by_name() {
    let model = |send: &str| {
        format!(
            "entity E {{ attr got: set of E; message M(nodes: set of E, clock: 0..2[E], last: bool);
               rule R on M when clock[self] == 2 {{ got = nodes; }} attr clock: 0..2[E]; }}
             init {{ let a = new E(); let b = new E(); a.clock[b] = 2;
               {send} }}
             reachable taken: b.got == {{a}} && a in (b.got + {{b}}) && !(b in {{a}});
             reachable seen: pending(b.M, a in nodes && clock[b] == 2 && last) == 1;
             invariant no_other: pending(b.M, b in nodes || !last) == 0;"
        )
    };
    let answer = check(&model("send M(last: true, clock: a.clock, nodes: {a}) to b;"));
    answer.assert_holds();
    assert_eq!(answer.result("taken")["trace"]["messages"][0]["label"], "M({a}, [0, 2], true)");
    check(&model("send M({a}, a.clock, nodes: {a}) to b;")).assert_refused(4, "`nodes` is given twice");
    check(&model("send M({a}, a.clock, lats: true) to b;")).assert_refused(4, "no argument of `M` named `lats`");
    check(&model("send M({a}, last: true) to b;")).assert_refused(4, "has 3 arguments, not 2");
}

#[test]
fn objects_are_symmetric_unless_something_tells_them_apart() {
    let model = |body: &str, third: &str| {
        format!(
            "entity N {{ attr done: bool; attr peer: N; attr marks: 0..1[N]; attr most: 0..1; rule R when !done {{ done = true; {body} }} }}
             init {{ let a = new N(); let b = new N(); let c = new N({third}); }}"
        )
    };
    // The functions from three objects to themselves, some of them partial, up to renaming.
    assert_eq!(["none", "symmetry"].map(|it| stored(&model("choose p in N; peer = p;", ""), it)), [64, 16]);
    for (body, third, is_symmetric) in [
        ("for p in N { marks[p] = 1; }", "", true),
        ("marks[self] = 1; for p in N { most = max(most, marks[p]); }", "", true),
        ("", "most: 1", false),
        ("for p in N { peer = p; }", "", false),
        ("for p in N { marks[p] = 1 - marks[self]; }", "", false),
        ("assert exists p: N: 2 / (marks[p] + 1) > 0;", "", true),
        ("assert exists p: N: 2 / (1 - marks[p]) > 0;", "", false),
    ] {
        let model = model(body, third);
        assert_eq!(stored(&model, "symmetry") < stored(&model, "none"), is_symmetric, "{body}");
    }
}

#[test]
fn fairness_for_each_link_is_not_judged_on_a_symmetric_graph() {
    // With messages from `init` too, a link's sender has a type of its own. The nodes can take turns and never meet.
    let model = "entity Node {
          attr turn: 0..5;
          ordered message Boot(); ordered message Ping();
          rule OnBoot on Boot { send Ping() to self; }
          rule OnPing on Ping { turn = (turn + 1) % 6; send Ping() to self; }
        }
        init { for i in 1..5 { let node[i] = new Node(); } send Boot() to all Node; }
        fair weak OnBoot; fair weak OnPing;
        ltl meet: <> (forall a: Node: a.turn == 5);";
    let answer = on_text("check", "m.obgg", model, &["--engine", "builtin", "--reduce", "symmetry"]);
    assert_eq!(answer.violated(), ["meet"]);
}
