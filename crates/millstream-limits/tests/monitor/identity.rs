//! Which order a message means, and the account, symbol and name that the order has.

use millstream_limits::FixOptions;

use crate::support::{Setup, log, run, story};

#[test]
fn every_id_of_a_chain_leads_to_the_order() {
    let run = story(&[
        ("D 11=A 38=100", "0 100 0"),
        ("8 11=A 37=V1 150=0", "0 100 0"),
        ("8 11=B 41=A 37=V2 150=5 38=90", "0 90 0"),
        ("8 11=A 150=F 32=1", "1 89 0"),
        ("8 11=B 150=F 32=1", "2 88 0"),
        ("8 37=V1 150=F 32=1", "3 87 0"),
        ("8 11=other 37=V2 150=F 32=1", "4 86 0"),
    ]);
    assert_eq!(run.order_ids(), ["A"; 7]);
}

#[test]
fn placeholders_for_an_order_id_join_no_orders() {
    story(&[
        ("8 11=A 37=NONE 150=A 38=1", "0 1 0 unknown_order"),
        ("8 11=B 37=NONE 150=A 38=2", "0 3 0 unknown_order"),
        ("8 11=C 37=0 150=A 38=4", "0 7 0 unknown_order"),
        ("8 11=D 37=0 150=A 38=8", "0 15 0 unknown_order"),
        ("8 11=E 37=na 150=A 38=16", "0 31 0 unknown_order"),
        ("8 11=F 37=na 150=A 38=32", "0 63 0 unknown_order"),
        ("8 11=G 37=PENDING 150=A 38=1", "0 64 0 unknown_order"),
        ("8 11=H 37=PENDING 150=A 38=5 54=2", "0 64 5 unknown_order"),
    ]);
}

#[test]
fn ids_hold_within_one_session_and_names_within_one_account() {
    let run = story(&[
        ("D 11=A 38=1", "0 1 0"),
        ("D 11=A 38=2 56=OTHER", "0 3 0"),
        ("D 11=A 38=4 49=DESK2 1=BIRCH", "0 4 0"),
        ("8 11=A 49=OTHER 150=4", "0 1 0"),
        ("D 11=B 38=8 56=OTHER", "0 9 0"),
        ("D 11=B 38=16", "0 25 0"),
        ("D 11=A#2 38=32", "0 57 0"),
        ("8 37=A 150=0 38=64", "0 121 0 unknown_order"),
    ]);
    assert_eq!(run.order_ids(), ["A", "A#2", "A", "A#2", "B", "B#2", "A#2#2", "A#3"]);
}

#[test]
fn the_id_of_a_finished_order_can_start_a_new_one() {
    let run = story(&[
        ("D 11=A 38=10", "0 10 0"),
        ("8 11=A 37=V1 17=1 150=F 39=2 32=10 14=10", "10 0 0"),
        ("D 11=A 38=20 54=2", "10 0 20"),
        ("8 11=A 37=V2 17=1 150=F 32=5 14=5", "5 0 15"),
        ("8 11=A 37=V1 17=2 150=H 14=0", "-5 10 15"),
        ("8 11=A 37=V2 17=2 150=4", "-5 10 0"),
        ("D 11=A 38=7 1=BIRCH", "0 7 0"),
        ("D 11=B 38=7 1=BIRCH", "0 14 0"),
    ]);
    assert_eq!(run.order_ids(), ["A", "A", "A#2", "A#2", "A", "A#2", "A#2", "B"]);
}

#[test]
fn a_second_day_with_the_same_ids_adds_to_the_first() {
    let day = [
        "D 34=1 11=1 38=100",
        "8 11=1 37=1 17=1 150=0",
        "G 34=2 11=2 41=1 38=200",
        "8 11=2 41=1 37=1 17=2 150=5 38=200",
        "8 11=2 37=1 17=3 150=F 32=50 14=50",
        "F 34=3 11=3 41=2",
        "8 11=3 41=2 37=1 17=4 150=4 14=50",
    ];
    let run = run(log(day.repeat(3)));
    assert_eq!(run.rows(), ["ACME,IBM,150,0,0"]);
    assert_eq!(run.order_ids(), [["1"; 7], ["1#2"; 7], ["1#3"; 7]].concat());
    assert!(run.answers.iter().all(|answer| answer.flags().is_empty()));
}

#[test]
fn a_request_with_the_id_of_another_open_order_leaves_that_order_alone() {
    story(&[
        ("D 11=A 38=10", "0 10 0"),
        ("D 11=B 38=20 54=2", "0 10 20"),
        ("G 11=B 41=A 38=50", "0 50 20"),
        ("9 11=B 41=A", "0 10 20"),
        ("8 11=B 150=4", "0 10 0"),
    ]);
}

#[test]
fn an_acknowledgement_under_the_order_id_of_a_finished_order_is_a_new_order() {
    story(&[("8 11=A 37=1 150=4 38=10", "0 0 0 unknown_order"), ("8 11=B 37=1 150=0 38=20", "0 20 0 unknown_order")]);
}

#[test]
fn the_first_message_fixes_account_symbol_and_side() {
    let run = story(&[
        ("D 11=A 38=10", "0 10 0"),
        ("8 11=A 1=HOUSE 55=IBM.N 54=8 150=F 32=1", "1 9 0"),
        ("8 11=A 1= 55= 54= 150=F 32=1", "2 8 0"),
        ("D 11=B 1= 55= 48=US459 38=1", "0 1 0"),
        ("8 11=C 1= 55=[N/A] 48=US459 150=0 38=1", "0 2 0 unknown_order"),
    ]);
    assert_eq!(run.rows(), ["ACME,IBM,2,8,0", "DESK,US459,0,2,0"]);
}

#[test]
fn a_setting_tells_apart_the_clients_of_a_hub() {
    let log = log(["D 115=ASH 1= 11=A 38=10", "D 115=ELM 1= 11=A 38=20", "8 128=ELM 11=A 150=F 32=5"]);
    assert_eq!(run(&log).rows(), ["DESK,IBM,5,5,0"]);
    assert_eq!(Setup::with(FixOptions::new().on_behalf_of()).run(&log).rows(), ["ASH,IBM,0,10,0", "ELM,IBM,5,15,0"]);
}

#[test]
fn picked_comp_ids_count_an_order_on_one_hop() {
    let log = log([
        "D 49=A 56=B 11=1 38=1",
        "D 49=B 56=C 11=1 38=10",
        "D 49=C 56=D 11=1 38=100",
        "8 49=C 56=B 11=1 150=F 32=4",
    ]);
    let rows = |options| Setup::with(options).run(&log).rows();
    assert_eq!(rows(FixOptions::new()), ["ACME,IBM,4,107,0"]);
    assert_eq!(rows(FixOptions::new().comp_id("A").comp_id("D")), ["ACME,IBM,0,101,0"]);
    let run = Setup::with(FixOptions::new().comp_id_pair("C", "B")).run(&log);
    assert_eq!((run.rows(), run.counts().other_sessions()), (vec!["ACME,IBM,4,6,0".to_owned()], 2));

    let error = Setup::with(FixOptions::new().comp_id("a")).try_run(std::io::Cursor::new(log)).err().unwrap();
    assert!(error.to_string().contains("none of the 4 order messages has the CompIDs that were picked"), "{error}");
}

#[test]
fn a_setting_keys_contracts_by_maturity_right_and_strike() {
    let log = log([
        "D 11=A 55=ES 200=202603 202=0 38=1",
        "D 11=B 55=ES 200=202603 201=1 202=5000.00 38=2",
        "D 11=C 55=ES 200=202603 201=1 202=5000 38=4",
        "D 11=D 55=ES 200=202603 205=6 201=0 202=5000 38=8",
        "D 11=E 55=ES 200=202603 541=20260306 201=0 202=5000 38=16",
    ]);
    assert_eq!(run(&log).rows(), ["ACME,ES,0,31,0"]);
    assert_eq!(
        Setup::with(FixOptions::new().contract_key()).run(&log).rows(),
        ["ACME,ES 202603,0,1,0", "ACME,ES 202603 C 5000,0,6,0", "ACME,ES 20260306 P 5000,0,24,0"]
    );
}
