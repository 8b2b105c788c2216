//! The variables that a form sets, each with the values that it offers.

use std::fmt::Display;
use std::sync::Arc;

use itertools::Itertools;
use roxmltree::Node as Xml;
use serde_json::Value as Json;

use super::elements::{extensions, is_set};
use crate::frontend::bpmn::data::{Assignment, Shape, Term, Value, path_of};
use crate::source::{Diagnostic, Fallible, FileId, Span, xml};

/// A choice that is not required may be left empty.
fn field(name: &str, type_name: &str, mut offered: Vec<Value>, is_required: bool) -> Assignment {
    offered.extend((!offered.is_empty() && !is_required).then_some(Value::Null));
    let shape = if offered.is_empty() { Shape::of_type(type_name) } else { Shape::one_of(offered) };
    Assignment { target: path_of(name), term: Term::Fresh(Arc::new(shape)) }
}

/// The `formField`s of Camunda 7 and the `formProperty`s of Flowable.
pub fn declared_fields(element: Xml) -> Vec<Assignment> {
    let fields = extensions(element, "formData").flat_map(|form| xml::children(form, "formField"));
    let declared = |own: Xml| {
        let has = |name: &str| {
            own.descendants().any(|it| it.has_tag_name("constraint") && it.attribute("name") == Some(name))
        };
        let has_default = ["defaultValue", "default"].iter().any(|it| own.has_attribute(*it));
        let offered =
            xml::children(own, "value").filter_map(|it| Some(Value::Text(it.attribute("id")?.into()))).collect();
        let name = own
            .attribute("variable")
            .or(own.attribute("id"))
            .filter(|_| !has("readonly") && is_set(own, "writable", true))?;
        let is_required = has("required") || is_set(own, "required", false) || has_default;
        Some(field(name, own.attribute("type").unwrap_or_default(), offered, is_required))
    };
    fields.chain(extensions(element, "formProperty")).filter_map(declared).collect()
}

/// A file of Camunda's form editor: its id, its place and its fields. Other programs use the ending too, so a failure is a warning.
pub fn read(file: FileId, text: &str) -> Fallible<(String, Span, Vec<Assignment>)> {
    let start = Span::start_of(file);
    let form: Json = serde_json::from_str(text).map_err(|error| unread(error, start))?;
    let id = form["id"].as_str().ok_or_else(|| unread("it has no `id`", start))?;
    Ok((id.to_owned(), start, json_fields(&form)))
}

/// The fields of such a form in a `userTaskForm` of the process.
pub fn embedded_fields(text: &str, place: Span) -> Fallible<Vec<Assignment>> {
    Ok(json_fields(&serde_json::from_str(text).map_err(|error| unread(error, place))?))
}

fn unread(why: impl Display, place: Span) -> Diagnostic {
    Diagnostic::warning("not-read", format!("this form is not read: {why}")).at(place)
}

/// The fields of such a form, or of a group in it.
fn json_fields(form: &Json) -> Vec<Assignment> {
    let own = |component: &Json| {
        let is_written = ["readonly", "disabled"].iter().all(|it| component[it] != true);
        let (name, type_name) = (component["key"].as_str().filter(|_| is_written)?, component["type"].as_str()?);
        let listed = component["values"].as_array().filter(|_| matches!(type_name, "select" | "radio"));
        let offered = listed.into_iter().flatten().map(|it| Value::from_json(&it["value"])).collect();
        Some(field(
            name,
            type_name,
            offered,
            component["validate"]["required"] == true || !component["defaultValue"].is_null(),
        ))
    };
    let inside = |component: &Json| {
        let prefix = component["path"].as_str().filter(|path| !path.is_empty()).map(path_of).unwrap_or_default();
        let fields = json_fields(component).into_iter();
        fields.map(|it| Assignment { target: [prefix.clone(), it.target].concat(), ..it }).collect_vec()
    };
    form["components"].as_array().into_iter().flatten().flat_map(|it| own(it).into_iter().chain(inside(it))).collect()
}
