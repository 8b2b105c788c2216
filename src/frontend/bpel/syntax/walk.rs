//! Traversals of the syntax tree.

use super::{
    Activity, ActivityKind, AssignStep, FromSpec, Handlers, Literal, LiteralValue, MessageUse, Process, Scope,
    XmlElement,
};

impl Process {
    /// Its own scope, and then all inside it.
    pub fn scopes(&self) -> impl Iterator<Item = &Scope> {
        [&self.scope].into_iter().chain(self.scope.activities().filter_map(Activity::scope))
    }

    /// The elements in its literals, at any depth.
    pub fn literal_elements(&self) -> impl Iterator<Item = &XmlElement> {
        let steps = self.scope.activities().flat_map(|activity| match &activity.kind {
            ActivityKind::Assign { steps, .. } => &steps[..],
            _ => &[],
        });
        let copied = steps.filter_map(|step| if let AssignStep::Copy(copy) = step { Some(&copy.from) } else { None });
        let initial = self.scopes().flat_map(|scope| &scope.variables).filter_map(|it| it.initial.as_deref());
        let roots = copied.chain(initial).filter_map(|from| match from {
            FromSpec::Literal(Literal { value: LiteralValue::Element(element) }) => Some(element),
            _ => None,
        });
        let mut pending: Vec<_> = roots.collect();
        std::iter::from_fn(move || pending.pop().inspect(|element| pending.extend(&element.children)))
    }
}

impl Activity {
    pub fn scope(&self) -> Option<&Scope> {
        if let ActivityKind::Scope(scope) = &self.kind { Some(scope) } else { None }
    }

    /// The handlers of a scope or an `invoke`.
    pub fn handlers(&self) -> Option<&Handlers> {
        match &self.kind {
            ActivityKind::Scope(scope) => Some(&scope.handlers),
            ActivityKind::Invoke(invoke) => Some(&invoke.handlers),
            _ => None,
        }
    }

    /// The messages with which it creates an instance, if it is a start activity.
    pub fn start_messages(&self) -> Option<Vec<&MessageUse>> {
        match &self.kind {
            ActivityKind::Receive { message, create_instance: true } => Some(vec![message]),
            ActivityKind::Pick { create_instance: true, on_messages, .. } => {
                Some(on_messages.iter().map(|on| &on.message).collect())
            }
            _ => None,
        }
    }

    /// The activities directly inside it, with those of its handlers.
    pub fn children(&self) -> Vec<&Activity> {
        match &self.kind {
            ActivityKind::Invoke(invoke) => invoke.handlers.bodies().collect(),
            ActivityKind::Sequence(activities) | ActivityKind::Flow { activities, .. } => activities.iter().collect(),
            ActivityKind::If { branches, otherwise } => {
                branches.iter().map(|branch| &branch.body).chain(otherwise.as_deref()).collect()
            }
            ActivityKind::While { body, .. } | ActivityKind::RepeatUntil { body, .. } => vec![body],
            ActivityKind::Pick { on_messages, on_alarms, .. } => {
                on_messages.iter().map(|on| &on.body).chain(on_alarms.iter().map(|on| &on.body)).collect()
            }
            ActivityKind::ForEach(each) => vec![&each.body],
            ActivityKind::Scope(scope) => scope.children(),
            _ => Vec::new(),
        }
    }

    /// Itself and everything inside it, each before its children.
    pub fn descendants(&self) -> impl Iterator<Item = &Activity> {
        preorder(vec![self])
    }

    /// For a message: its kind, and its name if it has one.
    pub fn describe(&self) -> String {
        match &self.name {
            Some(name) => format!("<{}> `{name}`", self.tag),
            None => format!("this <{}>", self.tag),
        }
    }
}

impl Scope {
    /// The activities of its handlers, and last its own.
    pub fn children(&self) -> Vec<&Activity> {
        let events = self.on_events.iter().map(|on| &on.body).chain(self.on_alarms.iter().map(|on| &on.body));
        self.handlers.bodies().chain(events).chain([&*self.body]).collect()
    }

    /// Every activity in it, each before its children.
    pub fn activities(&self) -> impl Iterator<Item = &Activity> {
        preorder(self.children())
    }
}

impl Handlers {
    pub fn bodies(&self) -> impl Iterator<Item = &Activity> {
        let others = [&self.catch_all, &self.compensation, &self.termination].into_iter().flatten();
        self.catches.iter().map(|catch| &catch.body).chain(others.map(|handler| &*handler.body))
    }
}

fn preorder(mut pending: Vec<&Activity>) -> impl Iterator<Item = &Activity> {
    pending.reverse();
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(next.children().into_iter().rev());
        Some(next)
    })
}
