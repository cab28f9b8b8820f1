//! The check before a job runs, and its drawing.

use millstream::state::{Value, Versions};
use millstream::{Config, ErrorKind, Job, Stream, sink, source};

use crate::support::assert_says;
use crate::support::probe::Probe;

fn numbers(job: &Job, name: &str) -> Stream<u64> {
    job.read(name, source::iter([1])).stream()
}

#[track_caller]
fn assert_refused(build: impl FnOnce(&Job), parts: &[&str]) {
    let job = Job::new("wrong");
    build(&job);
    let error = job.run(Config::in_memory()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Graph);
    assert_says(error, parts);
}

#[test]
fn one_error_lists_every_mistake_and_nothing_is_opened() {
    let build = |job: &Job| {
        numbers(job, "twice").write("twice", Probe::new(|call| panic!("{call} was called")).sink(1));
        drop(numbers(job, "loose"));
        drop(job.side_output::<u8>("unread"));
        numbers(job, "line\nbreak").named("no step").discard();
    };
    let parts =
        ["named \"twice\"", "stream of \"loose\"", "side output \"unread\"", "\"line\\nbreak\"", "named(\"no step\")"];
    assert_refused(build, &parts);
    assert_refused(|_| {}, &["it reads no source"]);
}

#[test]
fn a_keyed_step_must_be_whole() {
    let step = |job: &Job| numbers(job, "in").key_by(|n| n).process::<Value<u8>, ()>("step");
    assert_refused(|job| step(job).stream().discard(), &["\"step\" has no `on_event`"]);
    assert_refused(|job| drop(step(job).on_event(|_, _, _| Ok(()))), &["nothing reads the stream of \"in\""]);
    let wrong_type = |job: &Job| step(job).versions(Versions::first::<String>()).on_event(|_, _, _| Ok(()));
    assert_refused(|job| wrong_type(job).stream().discard(), &["versions of alloc::string::String"]);
}

#[test]
fn a_loop_is_refused() {
    let build = |job: &Job| {
        let (again, retries) = job.side_output::<u64>("again");
        let step = numbers(job, "in").union(retries).key_by(|n| n).process::<Value<u8>, ()>("retry");
        step.emits_to(again).on_event(|_, _, _| Ok(())).stream().discard();
    };
    assert_refused(build, &["\"retry\" is on a loop"]);
}

#[test]
fn parts_of_another_job_are_refused() {
    let other = Job::new("other");
    assert_refused(|job| numbers(job, "in").union(numbers(&other, "in")).discard(), &["a stream of another job"]);
    let (foreign, _) = other.side_output("foreign");
    let build = |job: &Job| job.read("in", source::iter([1])).failed_to(foreign).stream().discard();
    assert_refused(build, &["a side output of another job"]);
}

#[test]
fn the_number_of_steps_and_of_workers_is_bounded() {
    let build = |job: &Job| (0..4096).fold(numbers(job, "in"), |stream, _| stream.map(|n| n)).discard();
    assert_refused(build, &["the limit is 4096"]);
    for workers in [0, 257] {
        let job = Job::new("test");
        numbers(&job, "in").discard();
        assert_says(job.run(Config::in_memory().workers(workers)).unwrap_err(), &["1 to 256 workers"]);
    }
}

#[test]
fn a_job_at_those_bounds_runs() {
    for (steps, workers) in [(4093, 1), (1, 256)] {
        let (job, (out, got)) = (Job::new("large"), sink::collect());
        let keyed = numbers(&job, "in").key_by(|n| n).fold("pass", |(): &mut (), n| n);
        (0..steps).fold(keyed, |stream, _| stream.map(|n| n + 1)).write("out", out);
        job.run(Config::in_memory().workers(workers)).unwrap();
        assert_eq!(got.take(), [1 + steps]);
    }
}

#[test]
fn the_drawing_shows_every_step_and_keeps_names_from_being_markup() {
    let job = Job::new("drawn");
    let (failed, failures) = job.side_output("failed");
    let checked = numbers(&job, "a").union(numbers(&job, "b")).try_map(|&n| u8::try_from(n));
    let checked = checked.named("\"]<b>").failed_to(failed).stream();
    checked.key_by(|n| n).fold("count", |_: &mut u8, n| n).write("out", sink::for_each(drop));
    failures.discard();
    let expected = r##"flowchart LR
    n0(["a"])
    n1(["b"])
    n2["#34;#93;#60;b#62;"]
    n3[("count")]
    n4[["out"]]
    n5["discard"]
    n0 --> n2
    n1 --> n2
    n2 --> n3
    n3 --> n4
    n2 -.->|"failed"| n5
"##;
    assert_eq!(job.to_mermaid(), expected);
}
