//! Random XPath expressions have the same values in libxml2 and in the model of a BPEL process.
//!
//! `xmllint` evaluates each expression on a random document. A process then tests for that value, and the branch for
//! a different value must be the one that never runs. `XPATH_CASES` is the number of expressions, and `XPATH_SEED`
//! the seed of the first document; the others count up from it.
//!
//! libxml2 reads and writes numbers with exponents, and writes only 15 digits, which XPath 1.0 does not allow. So the
//! numbers here stay small, and have few binary places.

use std::process::Command;

use fastrand::Rng;
use itertools::Itertools;

use crate::common::*;

const EXPRESSIONS_PER_DOCUMENT: u64 = 50;
const SEPARATOR: char = '~';

const TEXTS: &[&str] = &[
    "", "x", "y", "xyz", " x  y ", "0", "1", "2", "007", "-0", "-1.5", " 2 ", "2.", ".5", "+1", "true", "false", "NaN",
    "Infinity", "ü", "\u{a0}1",
];
const NUMBERS: &[&str] =
    &["0", "-0", "1", "2", "3", "-1", "0.5", "-0.5", "1.5", "2.5", "-0.25", "7", "(0 div 0)", "(1 div 0)"];
const DIVISORS: &[&str] = &["0", "-0", "2", "-2", "0.5", "(1 div 0)", "round(-0.25)", "ceiling(-0.5)", "(0 * -1)"];
const COMPARISONS: &[&str] = &["=", "=", "!=", "<", "<=", ">", ">="];

/// Those with `t:` are in a namespace. The schema has no `z`, and has `u` in none.
const CHILDREN: &[&str] = &["t:a", "t:a", "t:b", "t:item", "t:item", "t:box", "u", "t:u", "a", "t:z"];
const FURTHER_STEPS: &[&str] =
    &["text()", "text()", "@k", "@t:k", "t:a", ".", "self::t:a", "self::t:item", "self::a", "self::node()", "..", "*"];
const PREDICATES: &[&str] = &["[1]", "[1]", "[2]", "[3]", "[0]", "[1.5]", "[2][1]", "[1][2]", "[last()]", "[@k]"];

const WSDL: &str = r#"<definitions targetNamespace="urn:t" xmlns:t="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
<types><x:schema targetNamespace="urn:t" elementFormDefault="qualified">
  <x:element name="root"><x:complexType><x:sequence>
    <x:element name="a" type="x:string"/>
    <x:element name="b" type="x:string" minOccurs="0"/>
    <x:element name="u" type="x:string" form="unqualified"/>
    <x:element name="item" minOccurs="0" maxOccurs="unbounded"><x:complexType><x:simpleContent>
      <x:extension base="x:string"><x:attribute name="k" type="x:string"/></x:extension>
    </x:simpleContent></x:complexType></x:element>
    <x:element name="box"><x:complexType><x:sequence><x:element name="a" type="x:string"/></x:sequence></x:complexType></x:element>
  </x:sequence></x:complexType></x:element>
</x:schema></types>
<message name="nothing"/>
<portType name="port"><operation name="start"><input message="t:nothing"/></operation></portType>
<l:partnerLinkType name="link"><l:role name="role" portType="t:port"/></l:partnerLinkType>
</definitions>"#;

struct Grammar(Rng);

impl Grammar {
    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }

    fn document(&mut self) -> String {
        let counts = [("t:a", 1), ("t:b", self.0.usize(..2)), ("u", 1), ("t:item", self.0.usize(..4))];
        let mut element = |name: &str| {
            let key =
                if name == "t:item" && self.0.bool() { format!(" k='{}'", self.one_of(TEXTS)) } else { String::new() };
            format!("<{name}{key}>{}</{name}>", if self.0.u8(..5) == 0 { "" } else { self.one_of(TEXTS) })
        };
        let children = counts.into_iter().flat_map(|(name, count)| vec![name; count]).map(&mut element).join("");
        format!("<t:root xmlns:t='urn:t' xmlns=''>{children}<t:box>{}</t:box></t:root>", element("t:a"))
    }

    fn nodes(&mut self) -> String {
        let mut path = format!("$v/{}", self.one_of(CHILDREN));
        while self.0.u8(..5) < 2 {
            path = match self.0.u8(..6) {
                0 => format!("({path}){}", self.one_of(PREDICATES)),
                // A predicate cannot follow an abbreviated step.
                1 | 2 if !path.ends_with('.') => path + self.one_of(PREDICATES),
                // Above the root, libxml2 has a document and a variable has nothing.
                _ if path.contains("..") => path,
                _ => format!("{path}/{}", self.one_of(FURTHER_STEPS)),
            };
        }
        path
    }

    /// Of any type, since every operator converts its operands.
    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 || self.0.u8(..6) == 0 {
            return match self.0.u8(..9) {
                0 | 1 => self.one_of(NUMBERS).to_owned(),
                2 | 3 => format!("'{}'", self.one_of(TEXTS)),
                4 => self.one_of(&["true()", "false()"]).to_owned(),
                5 => format!("count({})", self.nodes()),
                _ => self.nodes(),
            };
        }
        let [a, b, c] = [(); 3].map(|()| self.expression(depth - 1));
        match self.0.u8(..14) {
            0..4 => format!("({a} {} {b})", self.one_of(COMPARISONS)),
            4 => format!("({a} {} {b})", self.one_of(&["and", "or"])),
            5 => format!("({a} {} {b})", self.one_of(&["+", "-", "*", "mod"])),
            6 => format!("({a} div {})", self.one_of(DIVISORS)),
            7 => format!("({a} div {b} {} {c})", self.one_of(COMPARISONS)),
            8 => format!("{}({a})", self.one_of(&["-", "number", "floor", "ceiling", "round"])),
            9 => format!("{}({a})", self.one_of(&["not", "boolean", "string", "string-length", "normalize-space"])),
            10 => format!("{}({a}, {b})", self.one_of(&["concat", "contains", "starts-with"])),
            11 => without_signs(&format!(
                "{}({a}, {b})",
                self.one_of(&["substring", "substring-before", "substring-after"])
            )),
            12 => without_signs(&format!("{}({a}, {b}, {c})", self.one_of(&["substring", "translate"]))),
            // Operators without brackets, for their precedence.
            _ => format!(
                "({a} {} {b} {} {c})",
                self.one_of(&["or", "=", "<", "-"]),
                self.one_of(&["and", "!=", ">", "*"])
            ),
        }
    }
}

/// A piece of a text could be `-` or `1e`, which libxml2 takes for numbers and XPath does not.
fn without_signs(piece: &str) -> String {
    format!("translate({piece}, '-e', '_é')")
}

/// `xmllint --xpath` binds neither variables nor prefixes.
fn for_xmllint(expression: &str) -> String {
    let names = ["item", "box", "a", "b", "u", "z", "k"].into_iter();
    names.fold(expression.replace("$v", "/*"), |text, name| {
        text.replace(&format!("t:{name}"), &format!("*[local-name() = '{name}' and namespace-uri() = 'urn:t']"))
    })
}

/// For each expression, a condition that says what its value is as a string and as a Boolean.
fn claims_of_libxml2(document: &str, expressions: &[String]) -> Vec<String> {
    let file = Folder::new();
    let parts = expressions
        .iter()
        .map(|it| format!("string({0}), '{SEPARATOR}', boolean({0}), '{SEPARATOR}'", for_xmllint(it)));
    let all = format!("concat({})", parts.format(", "));
    let output = finish(Command::new("xmllint").args(["--xpath", &all, &file.write("d.xml", document)]));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let claim = |(it, (text, truth))| format!("string({it}) = '{text}' and boolean({it}) = {truth}()");
    expressions.iter().zip_eq(output.stdout.split(SEPARATOR).tuples::<(_, _)>()).map(claim).collect()
}

/// For each condition its value in the model, if it has only one.
fn values_in_model(document: &str, conditions: &[String], has_schema: bool) -> Vec<Option<bool>> {
    let test = |(at, condition)| {
        format!(
            "<if><condition><![CDATA[{condition}]]></condition><empty name='true{at}'/><else><empty name='false{at}'/></else></if>\n"
        )
    };
    let (folder, tests) = (Folder::new(), conditions.iter().enumerate().map(test).join(""));
    if has_schema {
        folder.write("p/t.wsdl", WSDL);
    }
    let process = format!(
        "<process name='p' targetNamespace='urn:p' xmlns:t='urn:t' xmlns='http://docs.oasis-open.org/wsbpel/2.0/process/executable'>
         <import namespace='urn:t' location='t.wsdl' importType='http://schemas.xmlsoap.org/wsdl/'/>
         <partnerLinks><partnerLink name='client' partnerLinkType='t:link' myRole='role'/></partnerLinks>
         <variables><variable name='v' element='t:root'/></variables>
         <sequence><receive partnerLink='client' operation='start' createInstance='yes'/>
         <assign><copy><from><literal>{document}</literal></from><to variable='v'/></copy></assign>
         {tests}</sequence></process>"
    );
    let answer = json(["check", &folder.write("p/p.bpel", process)]);
    assert_eq!(answer.verdict("no_standard_fault"), "holds", "{:#}", answer.json);
    let warnings = answer.diagnostics("warning").join("\n");
    assert!(!warnings.contains("not XPath"), "{warnings}");
    let value =
        |at| [true, false].into_iter().find(|value| warnings.contains(&format!("{}{at} can never run", !value)));
    (0..conditions.len()).map(value).collect()
}

#[test]
fn random_xpath_has_the_values_that_libxml2_gives() {
    if !has_program("xmllint") {
        return;
    }
    let (first, count) = (setting("XPATH_SEED", 0), setting("XPATH_CASES", 400).div_ceil(EXPRESSIONS_PER_DOCUMENT));
    let (mut wrong, mut values) = (Vec::new(), Vec::new());
    for seed in first..first + count {
        let mut grammar = Grammar(Rng::with_seed(seed));
        let document = grammar.document();
        let expressions = (0..EXPRESSIONS_PER_DOCUMENT).map(|at| grammar.expression(at as usize % 4)).collect_vec();
        let claims = claims_of_libxml2(&document, &expressions);
        let found = values_in_model(&document, &claims, seed % 4 != 3);
        let denied = claims.iter().zip(&found).filter(|(_, value)| **value == Some(false));
        wrong.extend(denied.map(|(claim, _)| format!("seed {seed}: {claim}\n    on {document}")));
        values.extend(found);
    }
    let known = values.iter().flatten().count();
    eprintln!(
        "{} expressions: {} differ, {} are unknown to the model",
        values.len(),
        wrong.len(),
        values.len() - known
    );
    assert!(wrong.is_empty(), "the model denies:\n{}", wrong.join("\n"));
    assert!(known * 3 >= values.len() * 2, "the model knows only {known} values of {}", values.len());
}
