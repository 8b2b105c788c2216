//! From the text of an expression to its tree.

use pest::Parser;
use pest::error::InputLocation;
use pest::iterators::{Pair, Pairs};

use super::{Axis, NodeTest, Operator, PathStart, Step, XPath};
use crate::frontend::bpel::names::{BPEL, QName};
use crate::limits;

#[derive(pest_derive::Parser)]
#[grammar = "../grammars/xpath.pest"]
struct Grammar;

/// Engines know these under any prefix or none.
const BPEL_FUNCTIONS: [&str; 6] = [
    "getVariableData",
    "getContainerData",
    "getVariableProperty",
    "getContainerProperty",
    "getLinkStatus",
    "doXslTransform",
];

/// From the loosest to the tightest.
const LEVELS: [&[(&str, Operator)]; 6] = [
    &[("or", Operator::Or)],
    &[("and", Operator::And)],
    &[("=", Operator::Equal), ("!=", Operator::NotEqual)],
    &[("<", Operator::Less), ("<=", Operator::LessOrEqual), (">", Operator::Greater), (">=", Operator::GreaterOrEqual)],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("div", Operator::Divide), ("mod", Operator::Modulo)],
];

#[derive(Debug, PartialEq)]
pub enum ParseError {
    /// The byte from which the text cannot be read.
    Syntax(usize),
    TooDeep,
}

type Built<T = XPath> = Result<T, ParseError>;

/// `namespace` resolves a prefix. In a join condition a dot belongs to the name of a variable.
pub fn parse(text: &str, is_join: bool, namespace: &mut dyn FnMut(&str) -> String) -> Built {
    if bracket_depth(text) > limits::NESTING {
        return Err(ParseError::TooDeep);
    }
    let mut pairs = Grammar::parse(Rule::whole, text).map_err(|error| {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        ParseError::Syntax(at)
    })?;
    let tree = Builder { is_join, namespace }.expression(next(&mut pairs)?)?;
    if depth(&tree) > limits::NESTING { Err(ParseError::TooDeep) } else { Ok(tree) }
}

fn bracket_depth(text: &str) -> usize {
    let (mut quote, mut open, mut most) = (None, 0usize, 0);
    for character in text.chars() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (None, '(' | '[') => open += 1,
            (None, ')' | ']') => open = open.saturating_sub(1),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
        most = most.max(open);
    }
    most
}

fn depth(tree: &XPath) -> usize {
    let level = |nodes: &Vec<_>| Some(nodes.iter().copied().flat_map(XPath::operands).collect::<Vec<_>>());
    std::iter::successors(Some(tree.operands()), level).take_while(|nodes| !nodes.is_empty()).count()
}

fn next<'a>(pairs: &mut Pairs<'a, Rule>) -> Built<Pair<'a, Rule>> {
    pairs.next().ok_or(ParseError::Syntax(0))
}

/// Joins operands from the left. Long runs of `and`, `or` and `|`, which are associative, make a balanced tree.
fn join(mut operands: Vec<XPath>, operators: &[Operator]) -> Built {
    let at = match operators.last() {
        None => return operands.pop().ok_or(ParseError::Syntax(0)),
        Some(Operator::And | Operator::Or | Operator::Union) => operators.len() / 2,
        Some(_) if operators.len() > limits::NESTING => return Err(ParseError::TooDeep),
        Some(_) => operators.len() - 1,
    };
    let right = join(operands.split_off(at + 1), &operators[at + 1..])?;
    Ok(XPath::Binary(Box::new(join(operands, &operators[..at])?), operators[at], Box::new(right)))
}

fn step(axis: Axis) -> Step {
    Step { axis, test: NodeTest::Node, predicates: Vec::new() }
}

struct Builder<'a> {
    is_join: bool,
    namespace: &'a mut dyn FnMut(&str) -> String,
}

impl Builder<'_> {
    fn expression(&mut self, pair: Pair<Rule>) -> Built {
        self.level(&pair.into_inner().collect::<Vec<_>>(), &LEVELS)
    }

    fn level(&mut self, items: &[Pair<Rule>], levels: &[&[(&str, Operator)]]) -> Built {
        let ([loosest, tighter @ ..], [_, _, ..]) = (levels, items) else {
            return self.unary(items.first().ok_or(ParseError::Syntax(0))?.clone());
        };
        let operator = |item: &Pair<Rule>| {
            loosest.iter().find(|known| item.as_rule() == Rule::operator && known.0 == item.as_str()).map(|it| it.1)
        };
        let operands = items.split(|item| operator(item).is_some()).map(|part| self.level(part, tighter));
        join(operands.collect::<Built<_>>()?, &items.iter().filter_map(operator).collect::<Vec<_>>())
    }

    fn unary(&mut self, pair: Pair<Rule>) -> Built {
        let (signs, paths): (Vec<_>, Vec<_>) = pair.into_inner().partition(|item| item.as_rule() == Rule::minus);
        if signs.len() > limits::NESTING {
            return Err(ParseError::TooDeep);
        }
        let unions = vec![Operator::Union; paths.len().saturating_sub(1)];
        let union = join(paths.into_iter().map(|path| self.path(path)).collect::<Built<_>>()?, &unions)?;
        Ok(signs.iter().fold(union, |operand, _| XPath::Negate(Box::new(operand))))
    }

    fn path(&mut self, pair: Pair<Rule>) -> Built {
        let (mut start, mut steps) = (PathStart::Context, Vec::new());
        for (index, item) in pair.into_inner().enumerate() {
            match item.as_rule() {
                Rule::filter => start = PathStart::From(Box::new(self.filter(item)?)),
                Rule::root => start = PathStart::Root,
                Rule::descend => {
                    if index == 0 {
                        start = PathStart::Root;
                    }
                    steps.push(step(Axis::DescendantOrSelf));
                }
                _ => steps.push(self.step(item)?),
            }
        }
        Ok(match start {
            PathStart::From(primary) if steps.is_empty() => *primary,
            start => XPath::Path { start, steps },
        })
    }

    fn step(&mut self, pair: Pair<Rule>) -> Built<Step> {
        let mut step = step(Axis::Child);
        for item in pair.into_inner() {
            match (item.as_rule(), item.as_str()) {
                (Rule::parent, _) | (Rule::axis, "parent") => step.axis = Axis::Parent,
                (Rule::itself, _) | (Rule::axis, "self") => step.axis = Axis::Itself,
                (Rule::attribute, _) | (Rule::axis, "attribute") => step.axis = Axis::Attribute,
                (Rule::axis, "descendant") => step.axis = Axis::Descendant,
                (Rule::axis, "descendant-or-self") => step.axis = Axis::DescendantOrSelf,
                (Rule::axis, "child") | (Rule::node_type, "node") | (Rule::literal, _) => {}
                (Rule::axis, _) => step.axis = Axis::Other,
                (Rule::node_type, "text") => step.test = NodeTest::Text,
                (Rule::node_type, _) => step.test = NodeTest::Other,
                (Rule::any_name, _) => step.test = NodeTest::AnyName,
                (Rule::name, name) => step.test = NodeTest::Name(self.name(name)),
                _ => step.predicates.push(self.expression(item)?),
            }
        }
        Ok(step)
    }

    fn filter(&mut self, pair: Pair<Rule>) -> Built {
        let mut items = pair.into_inner();
        let first = next(&mut items)?;
        let text = first.as_str();
        let primary = match first.as_rule() {
            Rule::variable => match text[1..].split_once('.').filter(|_| !self.is_join) {
                Some((name, part)) => XPath::Variable { name: name.to_owned(), part: Some(part.to_owned()) },
                None => XPath::Variable { name: text[1..].to_owned(), part: None },
            },
            Rule::literal => XPath::Text(text[1..text.len() - 1].to_owned()),
            Rule::number => XPath::Number(text.parse().unwrap_or(f64::NAN)),
            Rule::call => self.call(first)?,
            _ => self.expression(first)?,
        };
        let predicates = items.map(|item| self.expression(item)).collect::<Built<Vec<_>>>()?;
        Ok(if predicates.is_empty() { primary } else { XPath::Filter { primary: Box::new(primary), predicates } })
    }

    fn call(&mut self, pair: Pair<Rule>) -> Built {
        let mut items = pair.into_inner();
        let mut function = self.name(next(&mut items)?.as_str());
        if function.namespace.is_empty() && BPEL_FUNCTIONS.contains(&function.local.as_str()) {
            function.namespace = BPEL.to_owned();
        }
        let mut arguments = items.map(|item| self.expression(item)).collect::<Built<Vec<_>>>()?;
        if let [_, property] = &mut arguments[..]
            && let XPath::Text(name) = property
            && function.is_bpel()
            && function.local.ends_with("Property")
            && is_qualified_name(name)
        {
            *property = XPath::QName(self.name(name));
        }
        let has_part = arguments.len() > 2;
        if let [_, .., query] = &mut arguments[..]
            && let XPath::Text(text) = query
            && matches!(function.local.as_str(), "getVariableData" | "getContainerData")
            && (has_part || text.starts_with('/'))
            && let Ok(path) = parse(text, false, self.namespace)
        {
            *query = XPath::Query(Box::new(path));
        }
        Ok(XPath::Call { function, arguments })
    }

    fn name(&mut self, written: &str) -> QName {
        match written.split_once(':') {
            Some((prefix, local)) => QName::new(&(self.namespace)(prefix), local),
            None => QName::new("", written),
        }
    }
}

pub fn is_qualified_name(text: &str) -> bool {
    Grammar::parse(Rule::name, text).is_ok_and(|name| name.as_str() == text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Built {
        parse(text, false, &mut |prefix| format!("urn:{prefix}"))
    }

    #[test]
    fn short_forms_read_like_long_ones() {
        for (short, long) in [
            ("1 + 2 * 3 = 7 or 1 and 0", "((1 + (2 * 3)) = 7) or (1 and 0)"),
            ("8 - 2 - 1", "(8 - 2) - 1"),
            ("- $a | $b", "-($a | $b)"),
            ("div div div", "child::div div child::div"),
            ("* * *", "child::* * child::*"),
            ("$v.p//a/@b", "$v.p/descendant-or-self::node()/child::a/attribute::b"),
            ("//a/../.", "/descendant-or-self::node()/a/parent::node()/self::node()"),
            ("textual(.5)", "textual(0.50)"),
        ] {
            assert_eq!(read(short).unwrap(), read(long).unwrap(), "{short}");
        }
    }

    #[test]
    fn names_are_resolved_and_split() {
        let variable =
            |name: &str, part: Option<&str>| XPath::Variable { name: name.into(), part: part.map(Into::into) };
        assert_eq!(read("$a-1.b.c"), Ok(variable("a-1", Some("b.c"))));
        assert_eq!(parse("$a.b", true, &mut |_| String::new()), Ok(variable("a.b", None)));
        let arguments = vec![XPath::Text("v".into()), XPath::QName(QName::new("urn:p", "id"))];
        let call = XPath::Call { function: QName::new(BPEL, "getVariableProperty"), arguments };
        assert_eq!(read("getVariableProperty('v', \"p:id\")"), Ok(call));
    }

    #[test]
    fn depth_is_limited_but_length_is_not() {
        assert_eq!(read(&"(".repeat(100_000)), Err(ParseError::TooDeep));
        assert_eq!(read(&format!("1{}", " + 1".repeat(1_000))), Err(ParseError::TooDeep));
        assert!(read(&format!("$a{}", " or $a".repeat(1_000))).is_ok());
        assert!(read(&format!("'{}'", "(".repeat(1_000))).is_ok());
        assert_eq!(read("1 + + 2"), Err(ParseError::Syntax(4)));
    }
}
