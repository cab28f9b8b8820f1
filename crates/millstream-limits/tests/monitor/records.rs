//! FIX that comes one message to a record.

use millstream_limits::{FixMessage, RejectText};

use crate::support::{Run, Setup, encoded, fix, log, run};

fn run_records(records: Vec<String>) -> Run {
    let setup = Setup::default();
    setup.harshly(records, |job, records, rejected| {
        let options = setup.options.clone();
        setup.attach(
            job,
            records.flat_map(move |record| FixMessage::from_record(record.as_bytes(), &options)),
            rejected,
        )
    })
}

#[test]
fn records_get_the_answers_and_numbers_of_a_file() {
    let messages = [
        "D 11=A 38=100",
        "0",
        "D 11=B 38=-5",
        "3 45=77",
        "E 73=3 11=C 55=SAP 54=1 38=1 11=D 55=SAP 54=8 38=1 11=E 55=SAP 54=2 38=2",
        "8 11=A 150=F 32=30",
    ];
    let (records, file) = (run_records(messages.map(fix).into()), run(log(messages)));
    assert!(records.answers.iter().map(|answer| answer.sequence()).eq([0, 2, 4, 5]));
    assert_eq!((records.reasons(), records.answers), (file.reasons(), file.answers));
}

#[test]
fn a_bad_record_is_refused_with_its_passwords_masked() {
    let run = run_records(["", "user=me 554=hunter2", "8=FIX.4.4|35=D|554=hunter2|11=A"].map(String::from).into());
    assert_eq!(
        run.reasons(),
        ["1: no FIX message in this record", "2: no FIX message in this record", "3: message ends before tag 10"]
    );
    let shown = encoded(RejectText::new(), &run.rejects);
    assert!(!shown.contains("hunter") && shown.contains("|554=***|11=A"), "{shown}");
}
