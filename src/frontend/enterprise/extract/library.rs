//! The parts of Java's library that service code leans on, and the choices of hand-written models.

use super::call::Call;
use super::value::{Kind, Target, Value};
use super::{Machine, unsupported};
use crate::frontend::enterprise::draft::{Role, Source, Values, negate};
use crate::frontend::enterprise::java::{ClassId, Node, Type};
use crate::ir::{Expr, Op, Range};
use crate::source::{Diagnostic, Fallible};

/// Classes whose functions and constructors compute a value and touch nothing else.
const PURE: &[&str] = &[
    "String",
    "StringBuilder",
    "StringBuffer",
    "Character",
    "Math",
    "Integer",
    "Long",
    "Short",
    "Double",
    "Boolean",
    "BigDecimal",
    "BigInteger",
    "Objects",
    "UUID",
    "Date",
    "Timestamp",
    "Calendar",
    "LocalDate",
    "LocalDateTime",
    "LocalTime",
    "Instant",
    "OffsetDateTime",
    "ZonedDateTime",
    "Duration",
    "Clock",
    "System",
    "Random",
    "Object",
    "MessageFormat",
    "DateTimeFormatter",
    "SimpleDateFormat",
    "Pattern",
    "HashMap",
    "Map",
    "Logger",
    "LoggerFactory",
];
const ARITHMETIC: &[(&str, &str)] = &[
    ("add", "+"),
    ("sum", "+"),
    ("addExact", "+"),
    ("plusDays", "+"),
    ("subtract", "-"),
    ("subtractExact", "-"),
    ("minusDays", "-"),
    ("multiply", "*"),
    ("multiplyExact", "*"),
    ("isBefore", "<"),
    ("before", "<"),
    ("isAfter", ">"),
    ("after", ">"),
];

fn operator(method: &str) -> Option<&'static str> {
    ARITHMETIC.iter().find(|known| known.0 == method).map(|known| known.1)
}

impl<'a> Machine<'a, '_> {
    pub fn library_constant(&mut self, class: &str, name: &str, node: Node) -> Value<'a> {
        let kind = if class == "BigDecimal" { Kind::Decimal } else { Kind::Int };
        match (class, name) {
            ("Boolean", "TRUE" | "FALSE") => Value::boolean(Expr::Bool(name == "TRUE")),
            ("BigDecimal" | "BigInteger", "ZERO") => Value::scalar(kind, Expr::Int(0)),
            ("BigDecimal" | "BigInteger", "ONE") => Value::scalar(kind, Expr::Int(1)),
            ("BigDecimal" | "BigInteger", "TEN") => Value::scalar(kind, Expr::Int(10)),
            _ => self.opaque_at(node),
        }
    }

    /// A result that is not modelled, of a call that can change nothing.
    fn harmless(&mut self, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let inert = |target: &Target| matches!(target, Target::Class(..) | Target::External(_) | Target::Exception(_));
        let only_reads =
            matches!(call.name, "format" | "formatted" | "valueOf" | "append" | "toString" | "hash" | "join");
        if only_reads || call.arguments.iter().flat_map(Value::targets).all(|(_, target)| inert(target)) {
            Ok(self.opaque_at(call.node))
        } else {
            Err(call.unsupported())
        }
    }

    fn numeric(
        &mut self,
        method: &str,
        left: &Value<'a>,
        right: &Value<'a>,
        call: Call<'a, '_>,
    ) -> Fallible<Value<'a>> {
        self.dereference(left, "the argument")?;
        self.dereference(right, "the argument")?;
        let (a, b) = (left.expr(), right.expr());
        let less = Expr::binary(Op::Lt, a.clone(), b.clone());
        Ok(match method {
            "min" => self.merge(&less, left.clone(), right.clone()),
            "max" => self.merge(&less, right.clone(), left.clone()),
            "compare" | "compareTo" => {
                let rest = self.choose(&a.equals(b), Expr::Int(0), Expr::Int(1));
                Value::int(self.choose(&less, Expr::Int(-1), rest))
            }
            _ => return self.operate(operator(method).unwrap_or(""), left, right, call.node),
        })
    }

    /// A method of a number, a string, a date or an enum that is not null.
    pub fn scalar_method(&mut self, this: &Value<'a>, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let this = Value { null: Expr::FALSE, ..this.clone() };
        let zero = Value::int(Expr::Int(0));
        let kind = this.kind().unwrap_or(Kind::Opaque);
        let is_number = matches!(kind, Kind::Int | Kind::Decimal);
        match (call.name, call.arguments) {
            ("equals" | "isEqual", [other]) => self.same(&this, other).map(Value::boolean),
            _ if let Kind::Enum(class) = kind => self.enum_method(&this, class, call),
            ("isEmpty" | "isBlank", []) if kind == Kind::Text => Ok(Value::boolean(this.expr().equals(self.text("")))),
            ("trim" | "strip" | "toString", []) if kind == Kind::Text => Ok(this),
            ("booleanValue" | "doubleValue", []) | ("setScale", _) => Ok(this),
            ("intValue" | "longValue" | "intValueExact" | "longValueExact", []) => Ok(Value::int(this.expr())),
            ("signum", []) if is_number => self.numeric("compare", &this, &zero, call),
            ("negate", []) if is_number => self.numeric("subtract", &zero, &this, call),
            ("abs", []) if is_number => {
                let negated = self.numeric("subtract", &zero, &this, call)?;
                self.numeric("max", &this, &negated, call)
            }
            (name, [other])
                if is_number && (operator(name).is_some() || matches!(name, "min" | "max" | "compareTo")) =>
            {
                self.numeric(name, &this, other, call)
            }
            _ => self.harmless(call),
        }
    }

    fn enum_method(&mut self, this: &Value<'a>, class: ClassId, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        match (call.name, call.arguments) {
            ("name" | "toString", []) if self.select(class, call).is_none() => {
                Ok(Value::scalar(Kind::Text, this.expr()))
            }
            ("ordinal", []) => self.ordinal(this, class),
            ("compareTo", [other]) => {
                self.dereference(other, "the argument")?;
                let (own, theirs) = (self.ordinal(this, class)?, self.ordinal(other, class)?);
                self.numeric("subtract", &own, &theirs, call)
            }
            _ if self.program[class].constants.iter().all(|(_, body)| body.is_none()) => {
                self.instance_method(class, this.clone(), call)
            }
            _ => self.each_constant(this, class, |machine, position| {
                machine.instance_method(
                    machine.program[class].constants[position].1.unwrap_or(class),
                    this.clone(),
                    call,
                )
            }),
        }
    }

    pub fn ordinal(&mut self, value: &Value<'a>, class: ClassId) -> Fallible<Value<'a>> {
        self.each_constant(value, class, |_, position| Ok(Value::int(Expr::Int(position as i64))))
    }

    pub fn library_function(&mut self, class: &'a str, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let is_number =
            matches!(self.scalar_kind(class, self.frame.class), Some(Kind::Int | Kind::Decimal)) || class == "Math";
        match (class, call.name, call.arguments) {
            ("Model", "require", [condition]) => self.abort_if(&negate(&condition.truth())).map(|()| Value::NULL),
            ("Model", ..) => {
                let chosen = self.choice(call)?;
                let text = format!("the model {} chooses", self.program[self.frame.class].name);
                self.note(Role::Choice, text, vec![(call.node.headline().into(), chosen.clone())]);
                Ok(chosen)
            }
            ("Optional", "empty", []) => Ok(Value::optional(Value::NULL)),
            ("Optional", "ofNullable", [value]) => Ok(Value::optional(value.clone())),
            ("Optional", "of", [value]) => {
                self.dereference(value, "the argument").map(|()| Value::optional(value.clone()))
            }
            ("Objects", "equals", [a, b]) => self.equal_values(a, b, call).map(Value::boolean),
            ("Objects", "isNull", [value]) => Ok(Value::boolean(value.null.clone())),
            ("Objects", "nonNull", [value]) => Ok(Value::boolean(negate(&value.null))),
            ("Objects", "requireNonNullElse", [value, other]) => {
                Ok(self.merge(&value.null, other.clone(), Value { null: Expr::FALSE, ..value.clone() }))
            }
            ("Objects" | "Assert" | "Validate" | "Preconditions", name, [value, ..])
                if let Some((refused, exception)) = precondition(name, value) =>
            {
                self.raise_if(&refused, exception)?;
                Ok(Value { null: Expr::FALSE, ..value.clone() })
            }
            ("List" | "Set" | "Stream" | "EnumSet" | "Arrays" | "Collections", ..) => {
                self.collection_function(class, call)
            }
            ("Collectors", "toList" | "toUnmodifiableList", []) => Ok(self.class_named("List")),
            ("Collectors", "toSet" | "toUnmodifiableSet", []) => Ok(self.class_named("Set")),
            (_, "valueOf" | "toIntExact", [value]) if is_number && value.kind() != Some(Kind::Text) => {
                self.coerce(value.clone(), class, "the argument")
            }
            ("Boolean", "valueOf", [value]) if value.kind() == Some(Kind::Bool) => Ok(value.clone()),
            (_, "abs", [value]) if is_number => self.invoke(value, Call { arguments: &[], ..call }),
            (_, name, [a, b])
                if is_number && (operator(name).is_some() || matches!(name, "min" | "max" | "compare")) =>
            {
                self.numeric(name, a, b, call)
            }
            ("Thread" | "CompletableFuture" | "Executors", ..) => {
                Err(unsupported(call.node.span(), "work on another thread"))
            }
            _ if PURE.contains(&class) => self.harmless(call),
            _ => Err(call.unsupported()),
        }
    }

    /// `Objects.equals`
    pub fn equal_values(&mut self, first: &Value<'a>, second: &Value<'a>, call: Call<'a, '_>) -> Fallible<Expr> {
        if first.kind().is_some() {
            return self.same(first, second);
        }
        let call = Call { name: "equals", arguments: std::slice::from_ref(second), ..call };
        let equal = self.either(&first.null, |this, null| match null {
            true => Ok(Value::boolean(second.null.clone())),
            false => this.invoke(first, call),
        });
        Ok(equal?.truth())
    }

    pub fn library_object(&mut self, class: &'a str, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let written = call.node.field("arguments").and_then(|list| list.first().ok()).and_then(Node::string);
        match (class, call.arguments) {
            _ if class.ends_with("Exception") || class.ends_with("Error") => Ok(Value::of(Target::Exception(class))),
            ("BigDecimal", [_]) if let Some(digits) = written => Ok(self.number(Kind::Decimal, &digits, call.node)),
            ("BigDecimal", [value]) if value.kind() != Some(Kind::Text) => {
                self.coerce(value.clone(), class, "the argument")
            }
            (_, [source]) if Type::named(class).is_collection() && source.kind().is_none() => {
                self.copy(source, class, call)
            }
            _ if Type::named(class).is_collection() => self.collect(Vec::new(), Vec::new(), class, call),
            ("Thread" | "Timer", _) => Err(unsupported(call.node.span(), "a thread")),
            _ if PURE.contains(&class) => self.harmless(call),
            _ => self.ignored(class, call).ok_or_else(|| call.unsupported()),
        }
    }

    fn choice(&mut self, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        match (call.name, call.arguments) {
            ("either", []) => Ok(Value::boolean(self.pick(0, 1).with(Op::Eq, 1))),
            ("between", [low, high]) => match low.expr().as_constant().zip(high.expr().as_constant()) {
                Some((low, high)) if low <= high && (Range { low, high }).within(Range::MACHINE) => {
                    Ok(Value::int(self.pick(low, high)))
                }
                _ => {
                    Err(Diagnostic::error("unsupported", "the ends of this choice must be constants, the lower first")
                        .at(call.node.span())
                        .help("choose between constants, and narrow the choice with `Model.require`"))
                }
            },
            ("oneOf", options @ [_, ..]) => {
                let picked = self.pick(0, options.len() as i64 - 1);
                Ok(self.first_of(
                    options.iter().zip(0..).map(|(it, at)| (picked.clone().with(Op::Eq, at), it.clone())).collect(),
                ))
            }
            _ => Err(call.unsupported()),
        }
    }

    /// All choice lies in an action's arguments, so a choice is one more of them.
    fn pick(&mut self, low: i64, high: i64) -> Expr {
        let name = format!("choice{}", self.choices.len() + 1);
        let input = self.draft.add_temp(name, false, Source::Input(Values::Between(low, high)));
        self.inputs.push(input);
        self.choices.push((Expr::Local(input), Expr::Int(low), self.path.clone()));
        Expr::Local(input)
    }
}

/// When a checking function of the JDK, Spring, Guava or Commons refuses its argument, and with what.
fn precondition(function: &str, value: &Value) -> Option<(Expr, &'static str)> {
    Some(match function {
        "requireNonNull" | "checkNotNull" => (value.null.clone(), "NullPointerException"),
        "notNull" => (value.null.clone(), "IllegalArgumentException"),
        "isTrue" | "checkArgument" => (negate(&value.truth()), "IllegalArgumentException"),
        "state" | "checkState" => (negate(&value.truth()), "IllegalStateException"),
        _ => return None,
    })
}
