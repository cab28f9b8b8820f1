//! Whole logs against their final books. The books in `cases/` are model-labelled from the rules in `docs/fix.md`.

use millstream_limits::{Generator, Limits};

use crate::support::Setup;

fn check(log: &[u8], book: &str) {
    for (workers, through_protobuf) in [(1, false), (4, false), (1, true), (4, true)] {
        let setup = Setup { workers, through_protobuf, ..Setup::default() };
        let (run, harsh) = (setup.run(log), setup.run_harshly(log));
        assert_eq!(run.book(), book, "{workers} workers");
        assert_eq!(harsh.book(), book, "{workers} workers, harsh");
        assert_eq!(harsh.answers, run.answers);
        let counts = run.counts();
        assert_eq!((counts.wrong_lengths(), counts.wrong_checksums(), run.rejects.len()), (0, 0, 0));
        assert!(run.answers.iter().map(|answer| answer.sequence()).eq(0..counts.messages()));
    }
}

macro_rules! cases {
    ($($test:ident: $name:literal,)*) => {$(
        #[test]
        fn $test() {
            check(
                include_bytes!(concat!("cases/", $name, ".fix")),
                include_str!(concat!("cases/", $name, ".expected.csv")),
            );
        }
    )*};
}

cases! {
    cancel_pending: "cancel-pending",
    cancel_reject: "cancel-reject",
    drop_copy: "drop-copy",
    fix40_no_exectype: "fix40-no-exectype",
    fix44_bust_correct: "fix44-bust-correct",
    order_endings: "order-endings",
    replace_chain: "replace-chain",
    resends: "resends",
    restated: "restated",
    sides_and_fractions: "sides-and-fractions",
    sparse_reports: "sparse-reports",
}

#[test]
fn generated_flow_gets_the_same_unflagged_answers_from_one_worker_and_from_four() {
    let (mut generator, mut log) = (Generator::new(1), Vec::new());
    (0..20_000).for_each(|_| generator.write_next(&mut log));
    let setup = Setup { limits: Limits::uniform(1000.into()), ..Setup::default() };
    let one = setup.run(&log);
    assert_eq!(one.answers.len(), 20_000);
    assert_eq!(one.answers.iter().find(|answer| !answer.flags().is_empty()), None);
    assert!(one.answers.iter().any(|answer| answer.breached()));
    for through_protobuf in [false, true] {
        assert!(Setup { workers: 4, through_protobuf, ..setup.clone() }.run(&log).answers == one.answers);
    }
}
