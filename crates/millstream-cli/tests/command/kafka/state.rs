//! A job whose log is in Kafka.

use super::broker::Broker;
use crate::desk::{Desk, flow};

#[test]
#[ignore = "needs a broker"]
fn its_state_is_read_moved_and_dropped_and_its_delivery_can_change() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let (events, kafka) = (broker.events_of(&flow(300).concat()), format!("--kafka {}", broker.address));
    let [orders, out] = ["orders", "out"].map(|topic| broker.make(topic, 1));
    let read = format!("limits run --orders {orders} --until-end");
    let run = format!("{read} --out {out} {}", broker.job("state"));
    desk.run(&format!("{run} --dry-run")).exits(0).prints("a first start");

    // The log begins in the folder, moves to Kafka, and stays there.
    for (part, delivery) in events.chunks(100).zip(["at-least-once", "exactly-once", "at-least-once"]) {
        broker.write("orders", part);
        desk.run(&format!("{run} --delivery {delivery} --book book.csv")).exits(0).says("read 100 records");
    }
    assert!(broker.evaluations("out").iter().map(|answer| answer.sequence).eq(0..300));
    desk.run(&format!("{read} --book whole.csv")).exits(0);
    assert_eq!(desk.read("book.csv"), desk.read("whole.csv"));

    desk.run("state list state").exits(1).says("--kafka HOST:PORT");
    desk.run(&format!("state list state {kafka}")).exits(0).prints("accounts");
    desk.run(&format!("state dump state --only orders {kafka}")).exits(0).prints("300");
    desk.run(&format!("state verify state {kafka}")).exits(0);
    desk.run(&format!("{run} --dry-run")).exits(0).prints("the state fits");
    desk.run(&format!("state export state saved {kafka}")).exits(0);

    desk.run(&format!("{run} --drop-state acounts")).exits(2).says("nothing of that name");
    desk.run(&format!("{run} --drop-state accounts --drop-state orders")).exits(0).says("read 300 records");
    let answers = broker.read("out");
    assert!(answers[..300] == answers[300..]);

    let moved = format!("{read} --from-savepoint saved --book moved.csv {}", broker.job("state"));
    desk.run(&moved.replace("--state state", "--state moved")).exits(0).says("read 0 records");
    assert_eq!(desk.read("moved.csv"), desk.read("whole.csv"));
}
