use std::collections::{BTreeSet, HashMap};

use super::Generator;

fn flow(seed: u64, messages: usize) -> String {
    let (mut generator, mut out) = (Generator::new(seed), Vec::new());
    (0..messages).for_each(|_| generator.write_next(&mut out));
    String::from_utf8(out).unwrap()
}

fn field<'a>(message: &'a str, tag: &str) -> &'a str {
    message.split('\x01').find_map(|field| field.strip_prefix(tag)?.strip_prefix('=')).unwrap_or("")
}

#[test]
fn a_seed_decides_the_flow() {
    assert_eq!(flow(1, 500), flow(1, 500));
    assert_ne!(flow(1, 500), flow(2, 500));
}

#[test]
fn lengths_checksums_and_sequence_numbers_are_right() {
    let (flow, mut sequences) = (flow(3, 5000), HashMap::new());
    assert_eq!(flow.lines().count(), 5000);
    for message in flow.lines() {
        let (body, trailer) = (message.find("35=").unwrap(), message.rfind("10=").unwrap());
        assert_eq!(field(message, "9"), (trailer - body).to_string(), "{message}");
        let sum: u32 = message[..trailer].bytes().map(u32::from).sum();
        assert_eq!(field(message, "10"), format!("{:03}", sum % 256), "{message}");
        let sequence = sequences.entry((field(message, "49"), field(message, "56"))).or_insert(0);
        *sequence += 1;
        assert_eq!(field(message, "34"), sequence.to_string());
    }
    assert!(flow.lines().map(|message| field(message, "52")).is_sorted());
}

#[test]
fn every_kind_of_message_appears_and_follows_its_order() {
    let (flow, mut kinds, mut ids) = (flow(4, 5000), BTreeSet::new(), BTreeSet::new());
    for message in flow.lines() {
        let (message_type, id, earlier) = (field(message, "35"), field(message, "11"), field(message, "41"));
        kinds.insert(format!("{message_type}{}", field(message, "150")));
        assert_eq!(ids.insert(id), matches!(message_type, "D" | "F" | "G"), "{message}");
        assert!(earlier.is_empty() || ids.contains(earlier), "{message}");
    }
    assert_eq!(Vec::from_iter(kinds), ["80", "84", "85", "88", "8F", "9", "D", "F", "G"]);
}

#[test]
fn positions_and_live_orders_stay_bounded() {
    use super::market::{Kind, Market};
    let (mut market, mut positions, mut live) = (Market::new(5), HashMap::new(), 0);
    for _ in 0..2_000_000 {
        let event = market.next_event();
        let order = event.order;
        match event.kind {
            Kind::New => live += 1,
            Kind::Rejected | Kind::Canceled { .. } => live -= 1,
            Kind::Fill { quantity } => {
                live -= i32::from(order.filled == order.quantity);
                let position = positions.entry((order.account, order.symbol)).or_insert(0);
                *position += if order.buys { quantity as i64 } else { -(quantity as i64) };
                assert!(position.abs() < 20_000);
            }
            _ => {}
        }
        assert!(live < 4100);
    }
}
