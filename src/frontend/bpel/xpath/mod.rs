//! XPath 1.0, with prefixes resolved and abbreviations written out.

mod parse;

pub use parse::{ParseError, is_qualified_name, parse};

use super::names::QName;

#[derive(Clone, Debug, PartialEq)]
pub enum XPath {
    Number(f64),
    Text(String),
    /// `$name` or `$name.part`. In a join condition, `name` is the whole name of a link.
    Variable {
        name: String,
        part: Option<String>,
    },
    /// XPath's own functions have no namespace. Those of BPEL answer to `is_bpel`, however their prefix was written,
    /// and the property that `getVariableProperty` or `getContainerProperty` names is a [`XPath::QName`].
    Call {
        function: QName,
        arguments: Vec<XPath>,
    },
    /// A string literal that holds a qualified name.
    QName(QName),
    /// A string literal that holds the query of `getVariableData` or `getContainerData`.
    Query(Box<XPath>),
    Negate(Box<XPath>),
    Binary(Box<XPath>, Operator, Box<XPath>),
    /// `primary[a][b]`; there is at least one predicate.
    Filter {
        primary: Box<XPath>,
        predicates: Vec<XPath>,
    },
    /// `//` is a `descendant-or-self::node()` step, `.` is `self::node()` and `..` is `parent::node()`.
    Path {
        start: PathStart,
        steps: Vec<Step>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Union,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PathStart {
    Root,
    Context,
    From(Box<XPath>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub axis: Axis,
    pub test: NodeTest,
    pub predicates: Vec<XPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Child,
    Attribute,
    Itself,
    Parent,
    Descendant,
    DescendantOrSelf,
    /// Ancestors, siblings, `following`, `preceding` and `namespace`.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeTest {
    Name(QName),
    /// `*` or `prefix:*`.
    AnyName,
    Text,
    Node,
    /// A comment or processing instruction.
    Other,
}

impl XPath {
    /// The expressions directly inside it, with predicates.
    pub fn operands(&self) -> Vec<&XPath> {
        match self {
            Self::Number(_) | Self::Text(_) | Self::Variable { .. } | Self::QName(_) | Self::Query(_) => Vec::new(),
            Self::Call { arguments, .. } => arguments.iter().collect(),
            Self::Negate(operand) => vec![operand],
            Self::Binary(left, _, right) => vec![left, right],
            Self::Filter { primary, predicates } => [&**primary].into_iter().chain(predicates).collect(),
            Self::Path { start, steps } => {
                let start = if let PathStart::From(start) = start { Some(&**start) } else { None };
                start.into_iter().chain(steps.iter().flat_map(|step| &step.predicates)).collect()
            }
        }
    }

    /// Itself and everything inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &XPath> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.operands().into_iter().rev());
            Some(next)
        })
    }
}
