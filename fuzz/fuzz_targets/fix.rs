//! Any bytes as a FIX log. The first byte picks the settings and the size of the pieces.
//!
//! ```sh
//! cargo +nightly fuzz run fix fuzz/corpus/fix crates/millstream-limits/tests/monitor/cases -- -dict=fuzz/fix.dict
//! ```

#![no_main]

use millstream_limits::internals::{PlainLoop, answers_through_protobuf, read_in_pieces};
use millstream_limits::{FixOptions, Limits, Spreads};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let choice = log.first().copied().unwrap_or(0);
    let bit = |place: u8| choice >> place & 1 == 1;
    let spreads = if bit(0) { Spreads::ByLegs } else { Spreads::BySymbol };
    let options = FixOptions::new().spreads(spreads);
    let options = if bit(1) { options.on_behalf_of() } else { options };
    let options = if bit(2) { options.contract_key() } else { options };
    let options = if bit(7) { options.strict() } else { options };

    let whole = read_in_pieces(log, [], &options).unwrap();
    let pieces = std::iter::repeat(1 + usize::from(choice >> 3 & 15).pow(2));
    assert_eq!(whole, read_in_pieces(log, pieces, &options).unwrap());

    let limits = Limits::uniform(100.into());
    let published = answers_through_protobuf(log, &options, &limits.clone().into()).unwrap();
    let mut monitor = PlainLoop::new(options, limits);
    let (used, answers) = monitor.answer(log, true).unwrap();
    assert_eq!(used, log.len());
    assert_eq!(String::from_utf8_lossy(answers), String::from_utf8_lossy(&published));
    for line in std::str::from_utf8(answers).unwrap().lines() {
        let answer: serde_json::Value = serde_json::from_str(line).unwrap();
        // Only rounding can take what is open below zero, and it takes numbers of many digits.
        let negative = |name: &str| answer[name].as_str().unwrap().starts_with('-');
        let rounded = || answers.windows(9).any(|window| window == b"\"rounded\"");
        assert!(!(negative("open_buy") || negative("open_sell")) || rounded(), "{line}");
    }
});
