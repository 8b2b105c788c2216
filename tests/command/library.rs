//! The typed interface of the library.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tracelift::{EngineKind, ErrorKind, Input, Model, Options, Target, TraceFormat, UnknownKind};

use crate::common::*;

fn load(fixture: &str) -> Model {
    Model::load(&Input::new([format!("{ROOT}/fixtures/{fixture}")])).unwrap()
}

fn builtin() -> Options {
    Options::default().with_engine(EngineKind::Builtin)
}

#[test]
fn values_and_names_ask_for_the_same() {
    assert_eq!(Vec::from_iter(tracelift::engines()).join(" "), "auto builtin symbolic spin nusmv maria all");
    assert_eq!("nusmv".parse(), Ok(EngineKind::NuSmv));
    assert!("tlc".parse::<EngineKind>().is_err());
    let model = load("obgg/two_locks.obgg");
    assert_has(&model.translate_to(Target::Promela, "m.pml").unwrap(), "proctype");
    assert_eq!(model.translate_to(Target::Smv, "m.smv").unwrap(), model.translate("smv", "m.smv").unwrap());

    let report = model.check(&builtin()).unwrap();
    let result = report.results.iter().find(|result| result.trace.is_some()).unwrap();
    assert_eq!((result.engine_kind(), result.unknown_kind), (Some(EngineKind::Builtin), None));
    let trace = result.trace.as_ref().unwrap();
    for name in tracelift::TRACE_FORMATS {
        assert_eq!(
            model.export_trace_as(name.parse().unwrap(), trace).unwrap(),
            model.export_trace(name, trace).unwrap()
        );
    }
    assert_eq!(model.export_trace_as(TraceFormat::Java, trace).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn an_error_has_a_kind() {
    let (folder, model) = (Folder::new(), load("obgg/two_locks.obgg"));
    let kind_of = |path: String| Model::load(&Input::new([path])).err().unwrap().kind();
    assert_eq!(kind_of(folder.file("absent.obgg")), ErrorKind::Io);
    assert_eq!(kind_of(folder.write("bad.obgg", "entity {")), ErrorKind::InvalidInput);
    assert_eq!(kind_of(folder.write("deep.obgg", "(".repeat(1000))), ErrorKind::TooLarge);
    assert_eq!(kind_of(folder.write("notes.txt", "hello")), ErrorKind::Unsupported);
    let mut options = builtin();
    assert_eq!(model.lift(folder.file("notes.txt").as_ref(), &options).unwrap_err().kind(), ErrorKind::InvalidTrace);
    options.engine = "tlc".into();
    assert_eq!(model.check(&options).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn an_unknown_has_a_kind() {
    let kinds = |model: &Model, options: Options| {
        let report = model.check(&options).unwrap();
        let result = report.results.iter().find(|result| result.name == "no_deadlock").unwrap();
        assert_eq!(model.explore(&options).unwrap().unknown_kind, result.unknown_kind);
        result.unknown_kind
    };
    let with = |change: fn(&mut Options)| {
        let mut options = builtin();
        change(&mut options);
        kinds(&load("obgg/readers_writers.obgg"), options)
    };
    assert_eq!(with(|options| options.timeout = Some(Duration::ZERO)), Some(UnknownKind::Timeout));
    assert_eq!(with(|options| options.memory = Some(1)), Some(UnknownKind::Memory));
    assert_eq!(with(|options| options.interrupted.store(true, Ordering::SeqCst)), Some(UnknownKind::Interrupted));

    let stopped_by = |body: &str| {
        let text = format!(
            "entity A {{ attr n: 0..1; message M(); rule R on M() {{ {body} send M() to self; }} }}
             init {{ let a = new A(); send M() to a; }}"
        );
        let folder = Folder::new();
        kinds(&Model::load(&Input::new([folder.write("a.obgg", text)])).unwrap(), builtin())
    };
    assert_eq!(stopped_by("n = n + 1;"), Some(UnknownKind::Fault));
    assert_eq!(stopped_by("send M() to self;"), Some(UnknownKind::Bound));
}
