//! The `billing` example.

use millstream::format::JsonLines;
use millstream::testing::TestDriver;
use millstream::{Job, file, sink};
use serde_json::json;

use crate::support::{Folder, assert_says, child};

#[path = "../../examples/billing.rs"]
mod example;

#[test]
fn each_output_gets_its_own_events() {
    let (job, folder) = (Job::new("billing"), Folder::new());
    folder.write("events", &example::SAMPLE.repeat(2));
    let outputs = example::billing(&job, file::read(folder.path("events"), JsonLines::new()));
    let ((charged, charges), (audited, audit), (failed, failures)) =
        (sink::collect(), sink::collect(), sink::collect());
    outputs.charges.write("charges", charged);
    outputs.audit.write("audit", audited);
    outputs.failures.write("failures", failed);
    TestDriver::builder().harsh().build(job).unwrap().finish().unwrap();

    let charge = |invoice| json!({"account": "ada", "invoice": invoice, "cents": 1550});
    assert_eq!(json!(charges.take()), json!([charge(1), charge(2)]));
    let line = |invoice, item, cents| json!({"account": "ada", "invoice": invoice, "transaction": {"item": item, "cents": cents}});
    let lines = json!([line(1, "tea", 300), line(1, "pot", 1250), line(2, "tea", 300), line(2, "pot", 1250)]);
    assert_eq!(json!(audit.take()), lines);
    let failures = failures.take();
    let places: Vec<_> = failures.iter().map(|failure| (failure.step(), failure.origin().offset())).collect();
    assert_eq!(places, [("events", 2), ("bill", 4), ("events", 7), ("bill", 9)]);
    assert_says(&failures[0], &["\"lots\""]);
    assert_says(&failures[1], &["nothing to bill"]);
}

#[test]
fn it_prints_to_the_standard_streams() {
    if child::argument().is_some() {
        return example::main().unwrap();
    }
    let output = child::command("billing::it_prints_to_the_standard_streams", "child").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_says(String::from_utf8_lossy(&output.stdout), &["\"invoice\":1,\"cents\":1550}\n", "\"item\":\"pot\""]);
    assert_says(String::from_utf8_lossy(&output.stderr), &["nothing to bill"]);
}
