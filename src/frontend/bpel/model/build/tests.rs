//! The parts of the builder, each without the others.

use std::rc::Rc;
use std::sync::Arc;

use super::context::{Context, Frame};
use super::emitter::Emitter;
use super::faults::{Fault, Faults};
use super::isolation::Isolation;
use super::threads::Threads;
use crate::frontend::bpel::findings::Findings;
use crate::frontend::bpel::markup::Markup;
use crate::frontend::bpel::model::graph::{Op, Source};
use crate::frontend::bpel::model::store::{Kind, Node};
use crate::frontend::bpel::model::term::Term;
use crate::frontend::bpel::names::{BPEL, QName};
use crate::frontend::bpel::parse;
use crate::frontend::bpel::project::Member;
use crate::source::{Sources, xml};

/// Runs a test in the context of a process that holds `content`.
fn in_process(content: &str, test: impl FnOnce(&mut Emitter, &Context)) {
    let text =
        format!(r#"<process name="P" targetNamespace="urn:p" xmlns:p="urn:p" xmlns="{BPEL}">{content}</process>"#);
    let (file, mut findings) = (Sources::default().add("p.bpel", &text), Findings::default());
    let document = xml::parse(file, &text).unwrap();
    let process = parse::process(Markup::new(file, &mut findings), document.root_element(), &mut 0).unwrap().process;
    let member = Member { process, definitions: Arc::default(), documents: Vec::new(), is_complete: true };
    let mut out = Emitter::new(member.process.span);
    out.declare_instance(&member.process, 0, None);
    let frame = Rc::new(Frame::new(out.symbols.instances[0].frame, None));
    test(&mut out, &Context::new(0, &member, frame));
}

fn cleared(ops: &[Op]) -> Vec<Node> {
    ops.iter().filter_map(|op| if let Op::Copy(node, Source::Nothing) = op { Some(*node) } else { None }).collect()
}

#[test]
fn points_of_one_name_differ_and_a_step_that_cannot_run_is_left_out() {
    in_process("<empty/>", |out, context| {
        let [first, second] = [out.point(context, "empty"), out.point(context, "empty")];
        assert_ne!(first, second);
        out.step(context, &first, "never", Term::FALSE, Vec::new());
        out.step(context, &second, "always", Term::TRUE, Vec::new());
        assert_eq!(Vec::from_iter(out.graph.steps.iter().map(|step| &step.from)), [&second]);
    });
}

#[test]
fn stopping_a_group_stops_those_nested_in_it_and_no_other() {
    in_process("<empty/>", |out, context| {
        let mut threads = Threads::default();
        let groups = [(); 3].map(|()| threads.open_group(context));
        let [outer, inner, _] = groups.each_ref().map(|group| threads.fork(out, group, "branch"));
        threads.nest(inner.group, outer.group);
        assert_eq!(cleared(&threads.stop_then(out, &outer, Vec::new())), [outer.thread, inner.thread]);
        assert_eq!(cleared(&threads.stop_then(out, &inner, Vec::new())), [inner.thread]);
    });
}

#[test]
fn a_fault_without_data_goes_to_the_catch_of_its_name_that_has_no_variable() {
    let handlers = r#"<faultHandlers>
        <catch faultName="p:late" faultVariable="v" faultMessageType="p:m"><empty/></catch>
        <catch faultName="p:late"><empty/></catch>
    </faultHandlers><empty/>"#;
    in_process(handlers, |out, context| {
        let mut faults = Faults::default();
        let region = faults.open_region(out, context);
        for name in ["late", "lost"] {
            faults.raise(out, &region, Fault { name: QName::new("urn:p", name), data: None }, Source::Nothing);
        }
        let catches = &context.member.process.scope.handlers.catches;
        assert_eq!([0, 1].map(|fault| faults.select(&region, catches, fault).map(|it| it.0)), [Some(1), None]);
    });
}

#[test]
fn only_isolated_scopes_that_share_a_variable_block_each_other() {
    in_process("<empty/>", |out, context| {
        let mut isolation = Isolation::default();
        let [x, y] = ["x", "y"].map(|name| out.cell(context, name, Kind::Record));
        let scopes = [x, x, y].map(|variable| {
            let (frame, thread) = (out.cell(context, "", Kind::Record), out.cell(context, "thread", Kind::Control));
            let scope = isolation.add(&mut out.graph, 0, frame, thread);
            scope.note_use(variable);
            (scope, thread)
        });
        isolation.exclude_each_other(&mut out.graph);
        let may_enter = scopes.each_ref().map(|it| it.0.may_enter().with_deferred(&out.graph.deferred));
        assert_eq!(may_enter, [!scopes[1].1.is_set(), !scopes[0].1.is_set(), Term::TRUE]);
    });
}
