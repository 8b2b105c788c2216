//! The constants, static functions and constructors of Java's library that service code leans on.

use super::scalar::operator;
use crate::frontend::enterprise::draft::{Role, negate};
use crate::frontend::enterprise::extract::language::call::Call;
use crate::frontend::enterprise::extract::value::{Kind, Target, Value};
use crate::frontend::enterprise::extract::{Machine, unsupported};
use crate::frontend::enterprise::java::{Node, Type};
use crate::ir::Expr;
use crate::source::Fallible;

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
    pub fn harmless(&mut self, call: Call<'a, '_>) -> Fallible<Value<'a>> {
        let inert = |target: &Target| matches!(target, Target::Class(..) | Target::External(_) | Target::Exception(_));
        let only_reads =
            matches!(call.name, "format" | "formatted" | "valueOf" | "append" | "toString" | "hash" | "join");
        if only_reads || call.arguments.iter().flat_map(Value::targets).all(|(_, target)| inert(target)) {
            Ok(self.opaque_at(call.node))
        } else {
            Err(call.unsupported())
        }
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
