//! Any bytes as a limits file. It loads or is refused, and the way in which the same text is saved changes nothing.
//!
//! ```sh
//! cargo +nightly fuzz run limits -- -dict=fuzz/limits.dict
//! ```

#![no_main]

use millstream_limits::{Limit, Limits};

/// Its rows, and the limits of the names in the dictionary.
fn load(bytes: &[u8]) -> Option<(Vec<String>, Vec<Option<Limit>>)> {
    let loaded = Limits::parse(bytes).inspect_err(|error| assert!(!error.to_string().contains(char::is_control)));
    let limits = loaded.ok()?;
    let rows: Vec<_> = limits.unmatched_rows::<&str, &str>([]).iter().map(ToString::to_string).collect();
    assert!(!rows.is_empty());
    let pairs = [("ACME", "IBM"), ("ACME", "?"), ("?", "IBM"), ("?", "?")];
    let found: Vec<_> = pairs.iter().map(|(account, symbol)| limits.max_position(account, symbol)).collect();
    assert!(!found.iter().any(|limit| matches!(limit, Some(Limit::At(max)) if max.is_sign_negative())));
    Some((rows, found))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let loaded = load(bytes);
    let Ok(text) = std::str::from_utf8(bytes) else { return };
    // A mark or line ends of its own would be doubled, and a workbook is known by its first bytes.
    if !text.contains(['\r', '\u{FEFF}']) && !text.starts_with("PK") {
        let from_windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        assert_eq!(load(from_windows.as_bytes()), loaded);
        assert_eq!(load(&from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), loaded);
    }
});
