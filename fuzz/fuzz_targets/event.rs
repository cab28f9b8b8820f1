//! Any bytes as a `limits.v1.OrderEvent`.
//!
//! ```sh
//! cargo +nightly fuzz run event
//! ```

#![no_main]

use millstream_limits::OrderEvent;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(event) = OrderEvent::decode(bytes) else { return };
    let (mut once, mut twice) = (Vec::new(), Vec::new());
    event.encode(&mut once);
    OrderEvent::decode(&once).unwrap().encode(&mut twice);
    assert_eq!(once, twice);
});
