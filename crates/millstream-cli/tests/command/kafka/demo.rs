//! `limits demo --kafka`.

use super::broker::Broker;
use crate::desk::{Desk, wait_until};

#[test]
#[ignore = "needs a broker"]
fn the_demo_times_every_committed_answer() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let ran = desk.run(&format!("limits demo --kafka {} --events 5000 --report report.html", broker.address));
    ran.exits(0).prints("breach: ").prints("5,000 answers").prints("to Kafka").prints("under 20 ms");
    assert!(desk.read("report.html").contains("read_committed"));
    assert_eq!(Vec::from_iter(desk.files(".").into_keys()), [desk.path("./report.html")]);
}

#[test]
#[ignore = "needs a broker"]
fn an_interrupted_demo_deletes_its_topics() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let mut demo = desk.start(&format!("limits demo --kafka {} --events 1000000000 --rate 2000", broker.address));
    wait_until("a breach", || demo.stdout().contains("breach: ") || demo.has_ended());
    let listed = desk.shell(&format!("\"$M\" state list millstream-demo-*/state --kafka {}", broker.address)).exits(0);
    let job = listed.stdout.split(' ').nth(1).unwrap();
    let topics = ["orders", "answers", "log"].map(|role| format!("kafka://{}/millstream-{job}-{role}", broker.address));
    let look = |topic: &String| desk.run(&format!("limits run --orders {topic} --start-at latest --until-end"));
    topics.iter().for_each(|topic| _ = look(topic).exits(0));

    demo.signal("INT").exits(0).prints("under 20 ms");
    topics.iter().for_each(|topic| wait_until("the topic to go", || look(topic).stderr.contains("has no topic")));
    assert!(desk.files(".").is_empty());
}
