//! `limits demo`.

use crate::desk::{Desk, wait_until};

#[test]
fn the_demo_times_every_answer_and_leaves_only_its_report() {
    let desk = Desk::new();
    let ran = desk.run("limits demo --events 5000 --rate 50000 --workers 2 --report report.html").exits(0);
    let ran = ran.prints("breach: ").prints("5,000 answers").prints("mean").prints("p99.5").prints("under 20 ms");
    let bins = ran.stdout.lines().filter(|line| line.contains(" to ") && line.contains(" ms "));
    let counted: u64 =
        bins.map(|bin| bin.split_whitespace().nth(4).unwrap().replace(',', "").parse::<u64>().unwrap()).sum();
    assert_eq!(counted, 5000);

    let page = desk.read("report.html");
    assert!(page.contains("5,000 answers") && page.contains("<svg") && page.contains("<rect"));
    assert!(!page.contains("src=") && !page.contains("href=\"http"));
    assert_eq!(Vec::from_iter(desk.files(".").into_keys()), [desk.path("./report.html")]);
}

#[test]
fn an_interrupted_demo_shows_what_it_has_and_cleans_up() {
    let desk = Desk::new();
    let demo = desk.start("limits demo --events 1000000000 --rate 5000");
    wait_until("a breach", || demo.stdout().contains("breach: "));
    demo.signal("INT").exits(0).prints("under 20 ms");
    assert!(desk.files(".").is_empty());
}
