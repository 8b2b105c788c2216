//! Random graph grammars with every construct of the language, some of which tell the nodes apart.

use fastrand::Rng;
use itertools::Itertools;

use crate::answer::{Budget, CountRequest, Engine};
use crate::engine::Builtin;
use crate::ir::System;
use crate::load::{self, Input};
use crate::source::Sources;

/// A case is one with this many states.
const STATES: std::ops::RangeInclusive<u64> = 8..=250;

/// In these, `C` stands for a condition, `N` for a number, `O` for a node, `S` for a set of nodes and `B` for a block.
const CONDITIONS: &[&str] = &[
    "flag",
    "!flag",
    "N < N",
    "N == N",
    "O in S",
    "S == S",
    "S <= S",
    "O == O",
    "is_few(S)",
    "(exists p: Node: p in S && p != O)",
    "(forall p in seen: marks[p] > 0)",
    "(exists p: Node: 1 / marks[p] > 0)",
    "(C && C)",
    "marks == copy",
];
const NUMBERS: &[&str] =
    &["0", "1", "level", "marks[self]", "min(N, 1)", "max(level, marks[self])", "(C ? N : N)", "[1, 0][level + 1]"];
const OBJECTS: &[&str] = &["self", "other", "other", "(peer == null ? self : peer)", "(C ? self : other)"];
const SETS: &[&str] =
    &["seen", "{O}", "Node", "Node - {self}", "(S + S)", "(S * S)", "(seen - {O})", "(C ? seen : {})"];
const STATEMENTS: &[&str] = &[
    "flag = C;",
    "level = N;",
    "peer = O;",
    "seen = S;",
    "seen += {O};",
    "marks[O] = N;",
    "copy = marks;",
    "assert C || C || C;",
    "if C { B } else { B }",
    "either { B } or { }",
    "choose other in S; B",
    "choose n in 0..1 when n != N || C; level = n;",
    "var kept = S; kept -= {O}; seen = kept;",
    "var own = marks[self] > 0; for p in S { own = own || marks[p] > 0; } flag = own;",
    "var row: Level[Node] = marks; row[O] = N; marks = row;",
    "for other in S { B }",
    "for p in S { marks[p] = N; }",
    "for p in S { peer = p; }",
    "for p in S { level = max(level, marks[p]); }",
    "for p in S { either { seen += {p}; } or { } }",
];
const SENDS: &[&str] = &[
    "send Ask(O) to O;",
    "send Ask(other: self) to all S;",
    "send Tell(self, pack(S)) to O;",
    "send Tell(nodes: pack(S), other: O) to all Node - {self};",
    "send Ask(O) to other; send Tell(O, {}) to other;",
    "for p in S { send Note(p) to all Hub; }",
    "send Note(self) to all Hub;",
];
const PROPERTIES: &[&str] = &[
    "invariant $: forall a: Node: a.flag -> !(a in a.seen);",
    "invariant $: (count a: Node: a.level == 1) <= 1;",
    "invariant $: forall a: Node: forall b: Node: a.peer == b -> a.marks[b] <= b.marks[a];",
    "invariant $: !node[2].flag || node[1] in node[2].seen;",
    "invariant $: forall a: Node: pending(a.Ask, other != self) == 0;",
    "reachable $: hub.last == node[2] && node[1].fuel;",
    "reachable $: exists a: Node: size(a.seen) > 1 || pending(a.Tell, a in unpack(nodes)) > 0;",
    "ltl $: [] (Start(self == node[1]) -> <> (OnAsk || OnTell));",
    "ltl $: <> [] (forall a: Node: a.is_done || a.flag);",
    "ltl $: [] (hub.last == node[1] -> <> !node[1].fuel);",
    "ctl $: AG EF (forall a: Node: a.is_done);",
];

fn expand(rng: &mut Rng, pattern: &str, depth: u32) -> String {
    let words = pattern.chars().chunk_by(|letter| letter.is_alphanumeric() || *letter == '_');
    let words = words.into_iter().map(|(_, word)| word.collect::<String>()).collect_vec();
    let word = |word: String| {
        let choices = match word.as_str() {
            "C" => CONDITIONS,
            "N" => NUMBERS,
            "O" => OBJECTS,
            "S" => SETS,
            "B" => STATEMENTS,
            _ => return word,
        };
        let chosen = choices[rng.usize(..if depth > 2 { 2 } else { choices.len() })];
        let text = expand(rng, chosen, depth + 1);
        if word == "S" { format!("({text})") } else { text }
    };
    words.into_iter().map(word).collect()
}

fn text(rng: &mut Rng) -> String {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let (failure, durable) = (pick(&["", "", "", "may crash", "may restart"]), pick(&["", "durable"]));
    let [ask, tell, note] =
        [(); 3].map(|()| pick(&["", "", "ordered", "ordered", "lossy", "lossy ordered", "duplicating"]));
    let (nodes, guard, start) =
        (pick(&["2", "2", "3"]), pick(&["", "", "when C"]), pick(&["", "", "send Ask(node[1]) to all Node;"]));
    let (fuel, first, reply) =
        (pick(&["true", "true", "i == 1"]), pick(SENDS), pick(&["", "", "send Note(other) to all Hub;"]));
    let [members, pack, unpack] = match rng.u32(..4) {
        0 => ["Node", "nodes", "packed"],
        _ => ["Level", "{min(size(nodes), 1)}", "1 in packed ? Node : {self}"],
    };
    let rules = format!(
        "rule Start when fuel {{ fuel = false; let other = self; {first} B }}
         rule OnAsk on Ask {guard} {{ B {reply} }}
         rule OnTell on Tell {{ seen += unpack(nodes); B }}"
    );
    let properties = rng
        .choose_multiple(PROPERTIES, 3)
        .into_iter()
        .enumerate()
        .map(|(at, it)| it.replace('$', &format!("p{at}")))
        .join("\n");
    format!(
        "param BUFFER = 4; param LINK = 2;
         type Level = 0..1;
         def is_few(nodes) = size(nodes) <= 1;
         entity Node {failure} {{
           durable attr fuel: bool; attr flag: bool; {durable} attr level: Level; attr peer: Node; attr seen: set of Node;
           attr marks: Level[Node]; attr copy: Level[Node];
           {ask} message Ask(other: Node); {tell} message Tell(other: Node, nodes: set of {members});
           def pack(nodes) = {pack}; def unpack(packed) = {unpack};
           def is_done = !fuel;
           {}
         }}
         entity Hub {{ attr last: Node; {note} message Note(other: Node); rule OnNote on Note {{ last = other; }} }}
         init {{ let hub = new Hub(); for i in 1..{nodes} {{ let node[i] = new Node(fuel: {fuel}); }} {start} }}
         fair weak Start;
         {properties}",
        expand(rng, &rules, 0)
    )
}

pub fn system(seed: u64) -> (Sources, System) {
    let (mut rng, file) = (Rng::with_seed(seed), tempfile::Builder::new().suffix(".obgg").tempfile().unwrap());
    loop {
        let text = text(&mut rng);
        std::fs::write(file.path(), &text).unwrap();
        let model = match load::load(&Input::new([file.path()])) {
            Ok(mut models) => models.remove(0),
            // Choices in nested loops can multiply past the limit on a model's size.
            Err(error) if error.diagnostics.iter().any(|it| it.code == "too-large") => continue,
            Err(error) => panic!("seed {seed}: {error}\n{text}"),
        };
        let budget = Budget { states: *STATES.end() as usize, ..Budget::for_seconds(600) };
        if Builtin::new(1)
            .count(&model.system, &CountRequest::default(), &budget)
            .states
            .is_some_and(|it| STATES.contains(&it))
        {
            return (Sources::clone(&model.sources), model.system.clone());
        }
    }
}
