//! Events from a publisher other than our own, which gives only some of the fields.

use std::collections::HashMap;

use millstream::{Config, source};
use millstream_limits::{Limits, OrderEvent};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::protobuf::bytes;
use crate::support::{Run, Setup, brief};

const NEW: (&str, &str) = ("NEW symbol=IBM side=SIDE_BUY quantity=100", "0 100 0");

/// An event from its kind and fields: `FILL quantity=5`. Unless it says otherwise, it is about ACME's order A.
pub(crate) fn event(sequence: usize, shorthand: &str) -> OrderEvent {
    let mut words = shorthand.split(' ');
    let usual = format!(r#"kind: KIND_{} account: "ACME" order_id: "A" sequence: {sequence}"#, words.next().unwrap());
    let given = words.map(|field| match field.split_once('=').unwrap() {
        (name @ ("side" | "resent"), value) => format!("{name}: {value} "),
        (name, value) => format!("{name}: \"{value}\" "),
    });
    OrderEvent::decode(&[bytes(&usual), bytes(&given.collect::<String>())].concat()).unwrap()
}

pub(crate) fn events<'a>(shorthands: impl IntoIterator<Item = &'a str>) -> Vec<OrderEvent> {
    shorthands.into_iter().enumerate().map(|(sequence, shorthand)| event(sequence, shorthand)).collect()
}

fn run_harshly(events: Vec<OrderEvent>) -> Run {
    let setup = Setup::default();
    setup.harshly(events, |job, events, rejected| setup.monitor().attach_events(job, events, rejected))
}

#[track_caller]
fn story(steps: &[(&str, &str)]) -> Run {
    let run = run_harshly(events(steps.iter().map(|step| step.0)));
    let expected: Vec<_> = steps.iter().map(|step| step.1).collect();
    assert_eq!(run.answers.iter().map(brief).collect::<Vec<_>>(), expected);
    run
}

#[test]
fn the_first_event_fixes_symbol_and_side() {
    let run = story(&[
        NEW,
        ("FILL quantity=10", "10 90 0"),
        ("FILL quantity=10 symbol=IBM.N side=SIDE_SELL", "20 80 0"),
        ("NEW account=BIRCH symbol=IBM side=SIDE_SELL quantity=7", "0 0 7"),
    ]);
    assert_eq!(run.rows(), ["ACME,IBM,20,80,0", "BIRCH,IBM,0,0,7"]);
}

#[test]
fn each_kind_does_what_its_fix_message_does() {
    story(&[
        NEW,
        ("STATUS", "0 100 0"),
        ("CANCEL_REQUEST request_id=B", "0 100 0"),
        ("REPLACE_REQUEST request_id=C order_quantity=300", "0 300 0"),
        ("REPLACE_REQUEST request_id=D quantity=200", "0 300 0"),
        ("REQUEST_REJECTED request_id=C", "0 200 0"),
        ("REPLACED request_id=D", "0 200 0"),
        ("STATUS order_quantity=150", "0 150 0"),
        ("FILL exec_id=1 quantity=150", "150 0 0"),
        ("FILL exec_id=1 quantity=150", "150 0 0 repeat"),
        ("CORRECT exec_id=2 quantity=120 cum_quantity=120", "120 30 0"),
        ("BUST exec_id=3 cum_quantity=0", "0 150 0"),
        ("STATUS quantity=99 cum_quantity=5", "5 145 0 gap"),
        ("CANCEL", "5 0 0"),
        ("FILL quantity=1", "6 0 0 late_fill"),
    ]);
    story(&[NEW, ("REJECT", "0 0 0")]);
    story(&[("NEW symbol=IBM side=SIDE_BUY cash_quantity=1000 price=4 multiplier=10", "0 25 0")]);
}

#[test]
fn replaces_need_no_ids() {
    story(&[NEW, ("REPLACE_REQUEST quantity=300 resent=true", "0 300 0"), ("REPLACED quantity=30", "0 30 0")]);
}

#[test]
fn a_resent_request_counts_only_if_it_is_new() {
    story(&[
        NEW,
        (&format!("{} resent=true", NEW.0), "0 100 0 repeat"),
        ("REPLACE_REQUEST request_id=B quantity=200 resent=true", "0 200 0"),
        ("REQUEST_REJECTED request_id=B", "0 100 0"),
        ("REPLACE_REQUEST request_id=B quantity=200 resent=true", "0 100 0 repeat"),
        ("FILL exec_id=B quantity=1", "1 99 0"),
    ]);
}

#[test]
fn orders_of_one_account_keep_their_replaces_apart() {
    story(&[
        NEW,
        ("NEW order_id=Z symbol=IBM side=SIDE_SELL quantity=10", "0 100 10"),
        ("REPLACE_REQUEST request_id=R quantity=200", "0 200 10"),
        ("REPLACE_REQUEST order_id=Z request_id=R quantity=20", "0 200 20"),
        ("REPLACED order_id=Z request_id=R", "0 200 20"),
        ("REQUEST_REJECTED request_id=R", "0 100 20"),
    ]);
}

#[test]
fn an_id_starts_a_new_order_only_once_its_order_is_finished() {
    let exec_id = "x".repeat(200);
    let fill = format!("FILL exec_id={exec_id} quantity=100");
    story(&[
        NEW,
        (NEW.0, "0 100 0 duplicate_order"),
        (&fill, "100 0 0"),
        ("NEW symbol=SAP side=SIDE_SELL quantity=500", "0 0 500"),
        (&fill, "-100 0 400"),
    ]);
}

#[test]
fn a_topic_that_starts_late_opens_orders_from_complete_reports() {
    let run = run_harshly(events([
        "FILL quantity=5 symbol=IBM",
        "CANCEL side=SIDE_BUY",
        "CANCEL_REQUEST",
        "FILL quantity=5 symbol=IBM side=SIDE_SELL",
        "FILL quantity=2",
    ]));
    let reasons = ["1: event for an unknown order has no side", "2: event for an unknown order has no symbol"];
    assert_eq!(run.reasons(), reasons);
    assert_eq!(OrderEvent::decode(run.rejects[0].input()), Ok(event(0, "FILL quantity=5 symbol=IBM")));
    assert!(run.answers.iter().map(brief).eq(["0 0 0 unknown_order", "-5 0 0 unknown_order", "-7 0 0"]));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]
    #[test]
    fn bare_orders_fills_and_cancels_add_up(
        choices in prop::collection::vec((0..4, 1..30i64, 0..1000usize), 1..150),
        workers in 1..=4usize,
    ) {
        let (mut live, mut totals) = (Vec::new(), HashMap::<_, [i64; 3]>::new());
        let (mut sent, mut expected) = (Vec::new(), Vec::new());
        for (sequence, (action, quantity, choice)) in choices.into_iter().enumerate() {
            let (kind, order, quantity, left) = if action < 2 || live.is_empty() {
                ("NEW", (sequence, choice % 3, choice / 3 % 2, choice / 6 % 2 == 0), quantity, 0)
            } else {
                let (order, left): (_, i64) = live.swap_remove(choice % live.len());
                if action == 2 { ("FILL", order, quantity.min(left), left) } else { ("CANCEL", order, left, left) }
            };
            let (id, account, symbol, buys) = order;
            let opened = if kind == "NEW" { quantity } else { -quantity };
            live.extend((left + opened > 0).then_some((order, left + opened)));
            let [position, open_buy, open_sell] = totals.entry((account, symbol)).or_default();
            *(if buys { &mut *open_buy } else { &mut *open_sell }) += opened;
            *position += if kind != "FILL" { 0 } else if buys { quantity } else { -quantity };
            let breached = *position + *open_buy > 60 || *open_sell - *position > 60;
            expected.push((format!("{position} {open_buy} {open_sell}"), breached));
            let side = if buys { "SIDE_BUY" } else { "SIDE_SELL" };
            let quantity = if kind == "CANCEL" { String::new() } else { quantity.to_string() };
            let fields = format!("order_id=O{id} account=A{account} symbol=S{symbol} side={side} quantity={quantity}");
            sent.push(event(sequence, &format!("{kind} {fields}")));
        }

        let setup = Setup { limits: Limits::uniform(60.into()), ..Setup::default() };
        let (job, finish) =
            setup.job(source::iter(sent), |job, events, rejected| setup.monitor().attach_events(job, events, rejected));
        let run = finish(job.run(Config::in_memory().workers(workers)).unwrap());
        let answers: Vec<_> = run.answers.iter().map(|answer| (brief(answer), answer.breached())).collect();
        prop_assert_eq!(answers, expected);
    }
}
