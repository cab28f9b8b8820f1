//! What each message does to its order. Each step is a message and its answer: position, open buy, open sell, flags.

use crate::support::{brief, log, run, story};

const NEW: (&str, &str) = ("D 34=1 11=A 38=100", "0 100 0");

#[test]
fn a_cancel_releases_nothing_until_it_is_confirmed() {
    story(&[
        NEW,
        ("F 11=B 41=A", "0 100 0"),
        ("8 11=B 41=A 150=6 39=6 14=0", "0 100 0"),
        ("8 11=A 150=F 39=6 32=30 14=30", "30 70 0"),
        ("8 11=B 41=A 150=4 39=4 14=30 151=70", "30 0 0"),
    ]);
}

#[test]
fn a_raise_counts_at_once_and_a_cut_when_confirmed() {
    story(&[
        NEW,
        ("G 11=B 41=A 38=300", "0 300 0"),
        ("8 11=B 41=A 150=E 39=E 38=100", "0 300 0"),
        ("8 11=B 41=A 150=5 38=300", "0 300 0"),
        ("G 11=C 41=B 38=50", "0 300 0"),
        ("8 11=C 41=B 150=5 38=50", "0 50 0"),
    ]);
}

#[test]
fn a_pending_replace_counts_where_its_request_is_not_in_the_log() {
    story(&[
        NEW,
        ("8 11=B 41=A 150=E 39=E 38=200", "0 200 0"),
        ("9 11=B 41=A", "0 100 0"),
        ("8 8=FIX.4.1 11=C 41=A 150=6 39=6 38=300", "0 300 0"),
        ("8 8=FIX.4.1 11=D 41=C 150=5 38=80", "0 80 0"),
        ("8 8=FIX.4.2 11=E 41=D 150=6 39=6 38=900", "0 80 0"),
        ("8 11=D 150=E 39=E 38=500", "0 500 0"),
    ]);
}

#[test]
fn replaced_settles_its_request_and_the_earlier_ones() {
    story(&[
        NEW,
        ("G 11=B 41=A 38=900", "0 900 0"),
        ("G 11=C 41=B 38=200", "0 900 0"),
        ("G 11=D 41=C 38=300", "0 900 0"),
        ("8 11=C 41=A 150=5 38=200", "0 300 0"),
        ("8 11=D 41=C 150=5", "0 300 0"),
        ("G 11=E 41=D 38=400", "0 400 0"),
        // The venue's own change answers no request, and one with the request's quantity does.
        ("8 11=D 150=5 38=250", "0 400 0"),
        ("8 11=D 150=5 38=400", "0 400 0"),
        ("8 11=D 150=D 38=10", "0 10 0"),
    ]);
}

#[test]
fn a_cut_below_the_fills_closes_and_a_raise_reopens() {
    story(&[
        NEW,
        ("8 11=A 150=F 32=60 14=60", "60 40 0"),
        ("8 11=B 41=A 150=5 38=50 14=60", "60 0 0"),
        ("8 11=C 41=B 150=5 38=75 14=60", "60 15 0"),
    ]);
}

#[test]
fn a_cancel_reject_drops_only_the_request_that_it_names() {
    story(&[
        NEW,
        ("G 11=B 41=A 38=300", "0 300 0"),
        ("G 11=C 41=B 38=200.5", "0 300 0"),
        ("G 11=D 41=C 38=200.25", "0 300 0"),
        ("9 11=B 41=A 39=4", "0 200.5 0"),
        ("9 11=D 41=A", "0 200.5 0"),
        ("9 11=C 41=A", "0 100 0"),
    ]);
}

#[test]
fn a_trade_sets_filled_to_cum_qty_where_that_makes_sense() {
    story(&[
        NEW,
        ("8 11=A 150=1 32=10 14=10", "10 90 0"),
        ("8 11=A 150=F 32=10 14=35", "35 65 0 gap"),
        ("8 11=A 150=F 32=5", "40 60 0"),
        ("8 11=A 150=F 32=5 14=0", "45 55 0"),
        ("8 11=A 150=2 39=2 32=5 14=50", "50 0 0"),
    ]);
}

#[test]
fn without_exec_type_a_trade_needs_last_shares() {
    story(&[
        NEW,
        ("8 8=FIX.4.0 11=A 20=0 39=0 32=100 14=0", "0 100 0"),
        ("8 8=FIX.4.0 11=A 20=0 39=1 32=10 14=10", "10 90 0"),
        ("8 8=FIX.4.0 11=A 20=0 39=6 32=10 14=20", "20 80 0"),
        ("8 8=FIX.4.0 11=A 20=0 39=1 32=0 14=20", "20 80 0"),
    ]);
}

#[test]
fn busts_and_corrections_go_by_cum_qty() {
    story(&[
        NEW,
        ("8 11=A 150=2 39=2 32=100 14=100", "100 0 0"),
        ("8 11=A 20=2 150=1 39=1 32=80 14=80", "80 20 0"),
        ("8 11=A 20=1 150=1 39=0 32=80 14=0", "0 100 0"),
        ("8 11=A 150=F 32=40 14=40", "40 60 0"),
        ("8 11=A 150=H 32=40", "40 60 0 gap"),
        ("8 11=A 150=4 14=40", "40 0 0"),
        ("8 11=A 150=G 32=30 14=30", "30 0 0"),
        ("8 11=A 150=H 32=0 14=0", "0 0 0"),
    ]);
}

#[test]
fn canceled_or_expired_in_either_tag_ends_the_order() {
    for ending in ["150=4", "150=C", "39=4", "150=I 39=C", "20=3 150=4", "150=D 39=4"] {
        story(&[NEW, ("G 11=B 41=A 38=500", "0 500 0"), (&format!("8 11=A {ending} 151=100"), "0 0 0")]);
    }
    story(&[NEW, ("8 11=A 150=F 39=4 32=5 14=5", "5 0 0")]);
}

#[test]
fn a_reject_ends_the_order_or_drops_only_its_request() {
    story(&[
        NEW,
        ("G 11=B 41=A 38=300", "0 300 0"),
        ("8 11=B 41=A 150=8 39=8 14=50", "0 100 0"),
        ("8 11=B 150=8 39=8", "0 100 0"),
        ("F 11=C 41=A", "0 100 0"),
        ("8 11=C 150=8 39=8", "0 100 0"),
        ("8 11=unseen 41=A 150=8 39=8", "0 100 0"),
        ("8 11=A 150=8 39=8 14=50", "0 0 0"),
    ]);
    let run = story(&[
        ("8 11=Z 150=8 39=8 38=100 14=10", "0 0 0 unknown_order"),
        ("8 11=Y 150=I 39=8 38=5", "0 0 0 unknown_order"),
    ]);
    assert_eq!(run.rows(), [""; 0]);
}

#[test]
fn session_and_business_rejects_go_by_sequence_number() {
    story(&[
        NEW,
        ("G 34=2 11=B 41=A 38=300", "0 300 0"),
        ("F 34=3 11=C 41=A", "0 300 0"),
        ("D 34=4 11=A 38=7", "0 300 0 duplicate_order"),
        ("3 45=4", "0 300 0"),
        ("3 45=3 372=F", "0 300 0"),
        ("j 45=2 372=G", "0 100 0"),
        ("3 45=1", "0 0 0"),
        ("D 34=5 11=D 38=5", "0 5 0"),
        ("j 372=D 379=D", "0 0 0"),
        ("3 45=99 372=D", "0 0 0 unknown_order"),
    ]);
}

#[test]
fn rejects_of_other_messages_get_no_answer_and_no_number() {
    let run = run(log([
        NEW.0,
        "3 45=1 372=0",
        "3 49=DESK 56=VENUE 45=1",
        "8 11=A 150=0",
        // After a reset, 1 is the number of something else.
        "3 45=1",
        "8 11=A 150=I",
    ]));
    let answers: Vec<_> =
        run.answers.iter().map(|answer| format!("{}: {}", answer.sequence(), brief(answer))).collect();
    assert_eq!(answers, ["0: 0 100 0", "1: 0 100 0", "2: 0 100 0"]);
    assert_eq!(run.counts().order_messages(), 3);
}

#[test]
fn done_for_day_ends_only_a_day_order() {
    story(&[NEW, ("8 11=A 150=3", "0 0 0")]);
    story(&[NEW, ("8 11=A 150=B", "0 0 0")]);
    story(&[("D 11=A 38=100 59=6", "0 100 0"), ("8 11=A 150=3", "0 100 0")]);
    story(&[
        NEW,
        ("G 11=B 41=A 38=100 59=1", "0 100 0"),
        ("8 11=B 150=5 38=100", "0 100 0"),
        ("8 11=B 39=3", "0 100 0"),
    ]);
}

#[test]
fn a_restatement_sets_the_quantity_and_a_corporate_action_leaves_the_position() {
    story(&[
        NEW,
        ("8 11=A 150=F 32=20 14=20", "20 80 0"),
        ("8 11=A 150=D 38=90 14=20", "20 70 0"),
        ("8 11=A 150=D 14=20 151=40", "20 40 0"),
        ("8 11=A 150=D 14=20 151=0", "20 40 0"),
        ("8 11=A 150=D 378=0 38=120 14=40", "20 80 0"),
        ("8 11=A 150=F 32=10 14=50", "30 70 0"),
    ]);
}

#[test]
fn other_reports_only_raise_filled_to_a_higher_cum_qty() {
    story(&[
        NEW,
        ("8 11=A 150=A 32=100 14=0 151=0", "0 100 0"),
        ("8 11=A 20=3 150=1 32=99 14=10", "10 90 0 gap"),
        ("8 11=A 150=I 14=5", "10 90 0"),
        ("8 11=A 150=4 14=25", "25 0 0 gap"),
    ]);
}

#[test]
fn an_exec_id_counts_once_for_each_order() {
    story(&[
        NEW,
        ("D 11=B 38=100", "0 200 0"),
        ("8 11=A 17=X 150=F 32=10", "10 190 0"),
        ("8 11=A 17=X 150=F 32=10", "10 190 0 repeat"),
        ("8 11=B 17=X 150=F 32=10", "20 180 0"),
        ("8 11=B 17=0 150=F 32=1", "21 179 0"),
        ("8 11=B 17=0 150=F 32=1", "22 178 0"),
    ]);
}

#[test]
fn a_resend_counts_only_if_it_is_new_and_never_lowers_filled() {
    story(&[
        ("D 97=Y 11=A 38=100", "0 100 0"),
        ("D 43=Y 11=A 38=100", "0 100 0 repeat"),
        ("G 43=Y 11=B 41=A 38=200", "0 200 0"),
        ("9 11=B 41=A", "0 100 0"),
        ("G 43=Y 11=B 41=A 38=200", "0 100 0 repeat"),
        ("8 11=A 17=2 150=F 32=20 14=30", "30 70 0 gap"),
        ("8 43=Y 11=A 17=1 150=F 32=10 14=10", "30 70 0"),
        ("8 97=Y 11=A 17=3 150=F 39=2 32=70 14=100", "100 0 0"),
        ("D 43=Y 11=A 38=100", "100 0 0 repeat"),
    ]);
}

#[test]
fn a_duplicate_order_counts_nothing_and_its_reject_spares_the_first() {
    story(&[NEW, ("D 11=A 38=900 1=OTHER", "0 100 0 duplicate_order"), ("8 11=A 150=8 39=8 103=6", "0 100 0")]);
    story(&[NEW, ("8 11=A 150=0", "0 100 0"), ("D 11=A 38=9", "0 100 0 duplicate_order"), ("8 11=A 150=8", "0 100 0")]);
    // Here the first order with this id came before the log, and the one that was counted is the duplicate.
    story(&[NEW, ("8 11=A 150=8 39=8 103=6", "0 0 0")]);
}

#[test]
fn a_log_that_starts_late_opens_orders_from_reports() {
    story(&[
        ("8 11=A 150=F 38=100 32=10 14=40", "40 60 0 unknown_order"),
        ("8 11=B 150=0 14=5 151=20", "45 80 0 unknown_order"),
        ("8 11=C 150=F 38=1000 32=1 14=900 425=3", "48 180 0 unknown_order"),
        ("8 11=C 150=F 32=2 14=902 425=5", "50 178 0"),
        ("G 11=E 41=D 38=7", "50 185 0 unknown_order"),
        ("F 11=G 41=F 38=7", "50 185 0 unknown_order"),
        ("9 11=G 41=F", "0 0 0 unknown_order"),
    ]);
}

#[test]
fn late_fills_and_overfills_move_the_position_and_no_other_order() {
    story(&[
        NEW,
        ("D 11=B 38=50", "0 150 0"),
        ("8 11=A 150=F 32=130 14=130", "130 50 0 overfill"),
        ("D 11=C 38=10", "130 60 0"),
        ("8 11=C 150=4", "130 50 0"),
        ("8 11=C 150=F 32=4 14=4", "134 50 0 late_fill"),
    ]);
}

#[test]
fn sides_buy_or_sell() {
    let run = run(log(["1", "3", "2", "4", "5", "6", "H"].map(|side| format!("D 11={side} 54={side} 38=1"))));
    assert_eq!(run.rows(), ["ACME,IBM,0,2,5"]);
}

#[test]
fn a_cash_order_is_sized_by_its_price_until_a_report_gives_its_quantity() {
    story(&[
        ("D 11=A 152=1000 44=4 231=10", "0 25 0"),
        ("8 11=A 150=0 38=24", "0 24 0"),
        ("8 11=A 150=I 38=9", "0 24 0"),
    ]);
    story(&[("D 11=A 38=0 152=100 99=3", "0 33.33333334 0"), ("G 11=B 41=A 152=300 44=3", "0 100 0")]);
    story(&[
        ("D 11=A 152=1000", "0 0 0 unpriced"),
        ("D 11=A 38=5", "0 0 0 duplicate_order"),
        ("8 11=A 150=F 32=10 31=20 14=10", "10 40 0"),
        ("8 11=A 150=F 39=2 32=41 31=19 14=51", "51 0 0"),
    ]);
}

#[test]
fn prices_multipliers_and_currencies_never_scale_a_quantity() {
    story(&[("D 11=A 38=100 40=1", "0 100 0"), ("D 11=B 38=10 44=n/a 231=50 15=GBp", "0 110 0")]);
}

#[test]
fn a_total_too_long_to_be_exact_says_so() {
    story(&[
        ("D 11=A 38=999999999999999999", "0 999999999999999999 0"),
        ("D 11=B 38=0.000000000000000001", "0 999999999999999999 0 rounded"),
    ]);
}

/// A walk over an order's fills or requests at each message would take this test minutes.
#[test]
fn one_order_can_have_very_many_fills_and_pending_replaces() {
    let many = 1..=20_000;
    let replaces = many.clone().map(|n| format!("G 11=R{n} 41=A 38={}", 100_000 - n));
    let fills = many.clone().chain([1, 20_000]).map(|n| format!("8 11=A 17=E{n} 150=F 32=1"));
    let rejects = many.take(19_999).map(|n| format!("9 11=R{n} 41=A"));
    let run = run(log([NEW.0.to_owned()].into_iter().chain(replaces).chain(fills).chain(rejects)));
    assert_eq!(run.rows(), ["ACME,IBM,20000,60000,0"]);
}

#[test]
fn a_business_reject_of_a_request_leaves_the_order_that_it_names() {
    story(&[("D 11=A 38=100", "0 100 0"), ("j 45=9 372=F 379=A", "0 100 0"), ("j 45=9 372=D 379=A", "0 0 0")]);
}

#[test]
fn a_resend_excuses_only_the_reject_of_a_duplicate() {
    story(&[
        ("D 11=A 38=100", "0 100 0"),
        ("D 43=Y 11=A 38=100", "0 100 0 repeat"),
        ("8 11=A 17=1 150=8 39=8 103=6", "0 100 0"),
        ("8 11=A 17=2 150=A", "0 100 0"),
        ("8 11=A 17=3 150=8 39=8 103=3", "0 0 0"),
    ]);
}
