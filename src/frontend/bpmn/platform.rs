//! Where engines differ. The manual has the same table, with the reference for each entry.

use roxmltree::Node as Xml;

use crate::source::xml;

pub struct Platform {
    pub name: &'static str,
    /// Values of `modeler:executionPlatform`, and parts of the namespaces of its extensions.
    marks: &'static [&'static str],
    pub loses_early_messages: bool,
    /// A parallel join fires on the number of tokens, on whichever flows they came.
    pub counts_tokens: bool,
    /// A terminate event in an event sub-process ends the scope around that too.
    pub terminates_parent: bool,
    pub uncaught_error: Uncaught,
    pub compensation: Compensation,
    pub first_loop_counter: usize,
    /// A condition on a flow out of an event counts.
    pub has_event_conditions: bool,
    /// A flow without a condition keeps an activity from taking its default flow.
    pub skips_default_beside_plain: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Uncaught {
    EndsProcess,
    EndsToken,
    Halts,
}

pub struct Compensation {
    pub order: Order,
    pub is_for_each_instance: bool,
    pub enters_calls: bool,
    pub may_not_wait: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Each handler waits for those of later activities.
    Reverse,
    /// It waits only until they have started, or have reached a wait state.
    ReverseStart,
    Any,
}

pub const STANDARD: Platform = Platform {
    name: "standard",
    marks: &[],
    loses_early_messages: false,
    counts_tokens: false,
    terminates_parent: true,
    uncaught_error: Uncaught::EndsProcess,
    compensation: Compensation {
        order: Order::Reverse,
        is_for_each_instance: true,
        enters_calls: true,
        may_not_wait: true,
    },
    first_loop_counter: 1,
    has_event_conditions: false,
    skips_default_beside_plain: false,
};

const CAMUNDA_7: Platform = Platform {
    name: "camunda7",
    marks: &["Camunda Platform", "camunda.org/schema/1.0/bpmn", "operaton.org/schema/1.0", "cibseven.org/schema/1.0"],
    loses_early_messages: true,
    counts_tokens: true,
    terminates_parent: false,
    uncaught_error: Uncaught::EndsToken,
    compensation: Compensation {
        order: Order::ReverseStart,
        is_for_each_instance: true,
        enters_calls: false,
        may_not_wait: false,
    },
    first_loop_counter: 0,
    has_event_conditions: true,
    skips_default_beside_plain: true,
};

pub const CAMUNDA_8: Platform = Platform {
    name: "camunda8",
    marks: &["Camunda Cloud", "camunda.org/schema/zeebe"],
    terminates_parent: false,
    uncaught_error: Uncaught::Halts,
    compensation: Compensation {
        order: Order::Any,
        is_for_each_instance: false,
        enters_calls: false,
        may_not_wait: false,
    },
    ..STANDARD
};

const FLOWABLE: Platform = Platform {
    name: "flowable",
    marks: &["flowable.org/bpmn", "activiti.org/bpmn"],
    uncaught_error: Uncaught::Halts,
    ..CAMUNDA_7
};

pub static PLATFORMS: [Platform; 4] = [STANDARD, CAMUNDA_8, CAMUNDA_7, FLOWABLE];

/// The engine whose extensions are in this namespace.
pub fn owner(namespace: Option<&str>) -> Option<&'static Platform> {
    PLATFORMS.iter().find(|platform| platform.marks.iter().any(|mark| namespace.is_some_and(|it| it.contains(mark))))
}

/// A namespace that is only declared says nothing: editors declare theirs in every file.
pub fn detect(root: Xml) -> &'static Platform {
    let stated = root.attributes().find(|it| it.name() == "executionPlatform").and_then(|it| owner(Some(it.value())));
    let mut elements = xml::children(root, "process").flat_map(|process| process.descendants());
    let used = |element: Xml| {
        owner(element.tag_name().namespace()).or(element.attributes().find_map(|it| owner(it.namespace())))
    };
    stated.or_else(|| elements.find_map(used)).unwrap_or(&PLATFORMS[0])
}
