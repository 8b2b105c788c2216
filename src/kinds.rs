//! The closed sets of the public interface: engines, formats, and the kinds of an error and of an `unknown`.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// A word that names no engine or format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} named `{name}`")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
}

/// An enumeration whose values are written as words on the command line.
macro_rules! named {
    ($(#[$doc:meta])* $kind:literal: $type:ident { $($(#[$about:meta])* $value:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$about])* $value,)*
        }

        impl $type {
            /// Every value.
            pub const VALUES: &[Self] = &[$(Self::$value),*];

            /// As on the command line.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$value => $name,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.pad(self.name())
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(name: &str) -> Result<Self, UnknownName> {
                let found = Self::VALUES.iter().copied().find(|value| value.name() == name);
                found.ok_or_else(|| UnknownName { kind: $kind, name: name.to_owned() })
            }
        }
    };
}

named! {
    /// Who searches: see [`Options::with_engine`](crate::Options::with_engine).
    "engine": EngineKind {
        /// Our own engines and the installed checkers that suit the properties, side by side.
        Auto = "auto",
        /// Our explicit search.
        Builtin = "builtin",
        /// Our engine for very large models: decision diagrams, after random walks and reductions.
        Symbolic = "symbolic",
        /// SPIN.
        Spin = "spin",
        /// NuSMV.
        NuSmv = "nusmv",
        /// MARIA.
        Maria = "maria",
        /// Every installed engine. They must agree.
        All = "all",
    }
}

named! {
    /// The technique that gave a verdict.
    "method": Method {
        /// A search that stores each state.
        ExplicitSearch = "explicit-search",
        /// The same, with symmetry or partial-order reduction.
        ReducedSearch = "reduced-search",
        /// Sets of states as decision diagrams.
        DecisionDiagrams = "decision-diagrams",
        /// The same, on a smaller system that has the same verdict.
        StructuralReduction = "structural-reduction",
        /// The bounds that the variables are known to keep, with no search.
        Bounds = "bounds",
        /// For CTL, a search of only the states that the formula asks about.
        LocalSearch = "local-search",
        /// A run whose steps were chosen at random.
        RandomWalk = "random-walk",
        /// A run whose steps were chosen to get nearer to what is sought.
        DirectedWalk = "directed-walk",
    }
}

named! {
    /// What [`Model::translate_to`](crate::Model::translate_to) writes. Every model has the first four forms.
    "target": Target {
        /// For SPIN.
        Promela = "promela",
        /// For NuSMV.
        Smv = "smv",
        /// A high-level net for MARIA.
        Maria = "maria",
        /// The intermediate representation.
        Ir = "ir",
        /// A drawing for Graphviz.
        Dot = "dot",
        /// A web design as text.
        Wag = "wag",
        /// A Java test that compares an application with its model.
        Conformance = "conformance",
        /// The Java class that an application imports to make free choices.
        ModelClass = "model-class",
    }
}

impl Target {
    /// The usual ending of such a file's name, without the dot.
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Promela => "pml",
            Self::Maria => "pn",
            Self::Conformance | Self::ModelClass => "java",
            Self::Smv | Self::Ir | Self::Dot | Self::Wag => self.name(),
        }
    }
}

named! {
    /// What [`Model::export_trace_as`](crate::Model::export_trace_as) writes.
    "trace format": TraceFormat {
        /// A test that takes the same steps, for an SQL + Java application only.
        Java = "java",
        /// A sequence chart as a picture.
        Svg = "svg",
        /// A sequence chart for Mermaid.
        Mermaid = "mermaid",
        /// A sequence chart for PlantUML.
        PlantUml = "plantuml",
        /// The Informal Trace Format of Quint and Apalache.
        Itf = "itf",
        /// What [`Model::replay`](crate::Model::replay) reads.
        Saved = "trace",
        /// The schedule of calls that run at once, for PostgreSQL's `isolationtester`.
        IsolationSpec = "isolation-spec",
        /// The same for two consoles of PostgreSQL or MySQL.
        Sql = "sql",
    }
}

/// Why a property is unknown, or a count is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UnknownKind {
    /// The time-out was reached.
    Timeout,
    /// The memory limit was reached.
    Memory,
    /// A number is too large for the engine.
    EngineLimit,
    /// The verdict depends on what follows a step that reaches one of the model's bounds.
    Bound,
    /// The verdict depends on what follows a step that faults.
    Fault,
    /// The engine cannot express the property or the model.
    Unsupported,
    /// Every run that shows it rests on an abstraction.
    Abstraction,
    /// It depends on a part of the input that is not checked, or the model can do nothing.
    NotChecked,
    /// The property has no value in some reachable state, for instance because it divides by zero.
    Undefined,
    /// A saved trace no longer shows it.
    OutdatedTrace,
    /// A checker failed, a trail did not replay, or engines disagree.
    Failed,
    /// The search was stopped through [`Options::interrupted`](crate::Options::interrupted).
    Interrupted,
    /// A [swarm](crate::Options::swarm) has found no counter-example, which proves nothing.
    NotFound,
}

/// What an [`Error`](crate::Error) is about. A diagnostic's `code` says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong: an option, a setting, or the name of an engine, a property or a format.
    Usage,
    /// A file cannot be read or written.
    Io,
    /// The model, its properties or its configuration are not valid.
    InvalidInput,
    /// The input uses something that tracelift does not handle.
    Unsupported,
    /// The input is beyond a limit on size or nesting.
    TooLarge,
    /// The checker that was asked for is not installed.
    MissingChecker,
    /// A trail or a saved trace is malformed, or belongs to another model.
    InvalidTrace,
    /// A bug in tracelift.
    Internal,
}
