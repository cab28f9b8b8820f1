//! Messages that hold several orders: lists and multileg orders.

use millstream_limits::{FixOptions, Spreads};

use crate::support::{Setup, log, run, story};

const LIST: &str = "E 34=7 66=L 73=3 11=A 1=ACME 55=IBM 54=1 38=10 11=B 1=ACME 55=IBM 54=8 38=1 11=C 55=SAP 54=2 38=20";
const SPREAD: &str = "AB 11=A 55=CAL 555=2 600=MAR 623=1 624=1 600=JUN 623=2 624=2 38=10";

fn by_legs() -> Setup {
    Setup::with(FixOptions::new().spreads(Spreads::ByLegs))
}

#[test]
fn each_entry_of_a_list_is_an_order() {
    let run = run(log([LIST, "8 11=C 150=F 32=5"]));
    assert_eq!(run.rows(), ["ACME,IBM,0,10,0", "DESK,SAP,-5,0,15"]);
    assert_eq!(run.reasons(), ["1: list entry 2: side 8 has no single direction"]);
    assert!(run.answers.iter().map(|answer| answer.sequence()).eq([0, 2, 3]));
}

#[test]
fn a_session_reject_of_a_list_ends_all_its_orders() {
    assert_eq!(run(log([LIST, "3 45=7 372=E"])).rows(), ["ACME,IBM,0,0,0", "DESK,SAP,0,0,0"]);
}

#[test]
fn before_4_2_a_list_has_one_order_in_each_message() {
    story(&[("E 8=FIX.4.1 66=L 67=1 68=2 11=A 55=IBM 54=1 38=10", "0 10 0")]);
}

#[test]
fn a_spread_is_booked_under_its_own_symbol() {
    let run = story(&[
        (SPREAD, "0 10 0"),
        ("8 11=A 17=1 55=MAR 442=2 150=F 32=4 14=4", "0 10 0 leg"),
        ("8 11=A 17=1 55=CAL 442=3 150=F 32=4 14=4", "4 6 0"),
        ("AC 11=B 41=A 55=CAL 38=20", "4 16 0"),
        ("8 11=Z 55=JUN 442=2 150=F 32=8 14=8", "0 0 0 unknown_order leg"),
    ]);
    assert_eq!(run.rows(), ["ACME,CAL,4,16,0"]);
}

#[test]
fn a_setting_books_a_spread_under_its_legs() {
    let run = by_legs().story(&[
        (SPREAD, "0 10 0, 0 0 20"),
        ("8 11=A 17=1 55=CAL 442=3 150=F 32=4 14=4", "0 10 0, 0 0 20"),
        ("8 11=A 17=2 55=MAR 442=2 150=F 32=4 14=4", "4 6 0"),
        ("8 11=A 17=2 55=JUN 54=2 442=2 150=F 32=8 14=8", "-8 0 12"),
        ("8 11=A 17=2 55=JUN 54=2 442=2 150=F 32=8 14=8", "-8 0 12 repeat"),
        ("AC 11=B 41=A 55=CAL 38=20", "4 16 0, -8 0 32"),
        ("9 11=B 41=A", "4 6 0, -8 0 12"),
        ("8 11=A 17=3 55=CAL 150=4 14=4", "4 0 0, -8 0 0"),
    ]);
    assert_eq!(run.rows(), ["ACME,JUN,-8,0,0", "ACME,MAR,4,0,0"]);
    assert_eq!(run.order_ids()[..2], ["A/1", "A/2"]);
}

#[test]
fn a_duplicate_of_a_spread_counts_on_no_leg() {
    by_legs().story(&[
        (SPREAD, "0 10 0, 0 0 20"),
        ("8 11=A 55=SEP 442=2 150=F 32=4 14=4", "4 0 0 unknown_order"),
        (SPREAD, "0 10 0 duplicate_order, 0 0 20 duplicate_order, 4 0 0 duplicate_order"),
    ]);
}

#[test]
fn selling_a_spread_turns_its_legs_round() {
    for side in ["2", "C"] {
        by_legs().story(&[(&format!("{SPREAD} 54={side}"), "0 0 10, 0 20 0")]);
    }
}

#[test]
fn legs_that_were_not_declared_take_the_fills_and_the_spread_stays_open() {
    let run = by_legs().story(&[
        ("D 11=A 55=CAL 38=10", "0 10 0"),
        ("8 11=A 55=CAL 442=3 150=F 32=4 14=4", "0 6 0"),
        ("8 11=A 55=MAR 442=2 150=F 38=10 32=4 14=4", "4 0 0 unknown_order"),
        ("8 11=A 55=MAR 442=2 150=F 38=10 32=1 14=5", "5 0 0"),
        ("8 11=Z 55=JUN 442=2 150=F 32=3 14=3", "3 0 0 unknown_order"),
        ("8 11=Z 55=CAL 442=3 150=F 32=3 14=3", "3 0 0"),
    ]);
    assert_eq!(run.rows(), ["ACME,CAL,0,6,0", "ACME,JUN,3,0,0", "ACME,MAR,5,0,0"]);
}

#[test]
fn what_cannot_be_booked_is_refused_by_name() {
    let many_legs = format!("AB 11=B 38=1{}", " 600=X 624=1".repeat(65));
    let run = by_legs().run(log([
        "s 548=X 552=2 38=5",
        "AB 11=A 38=1 600=MAR",
        &many_legs,
        "E 73=1",
        "AB 11=C 152=9 600=X 624=1",
    ]));
    assert_eq!(
        run.reasons(),
        [
            "1: NewOrderCross (35=s) is not supported",
            "2: leg \"MAR\" has no LegSide with a single direction",
            "3: multileg order has more than 64 legs",
            "4: list has no ClOrdID",
            "5: multileg order has no OrderQty to size its legs by",
        ]
    );
}
