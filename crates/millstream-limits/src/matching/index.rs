//! The table from ids to orders.
//!
//! It is the largest and the busiest state of the monitor. An id of up to 16 bytes is therefore packed into integers,
//! which need no allocation and are compared without following a pointer.

use serde::{Deserialize, Serialize};

use super::rejects::Sent;
use super::{Orders, Slot};
use crate::order::is_false;

/// What a ClOrdID or an OrderID stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Id {
    pub(super) order: Slot,
    /// Whether it names only a cancel, or a replace that has not been accepted. To reject it leaves the order live.
    #[serde(skip_serializing_if = "is_false")]
    pub(super) request: bool,
    /// How it was sent, until the venue answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sent: Option<Sent>,
}

/// Who gave an id.
#[derive(Clone, Copy)]
pub(super) enum Issuer {
    Client = 0,
    Venue = 1,
}

/// Session, issuer and length in one number, then the bytes in two, little-endian and padded with zeros.
pub(super) type ShortKey = (u64, u64, u64);

#[inline(always)]
fn short_key(session: u32, issuer: Issuer, id: &str) -> Option<ShortKey> {
    let id = id.as_bytes();
    let (low, high) = match (id.first_chunk(), id.last_chunk()) {
        _ if id.len() > 16 => return None,
        (Some(first), Some(last)) => {
            let overlap = 8 * (16 - id.len() as u32);
            (u64::from_le_bytes(*first), u64::from_le_bytes(*last).checked_shr(overlap).unwrap_or(0))
        }
        _ => (short_word(id), 0),
    };
    Some((u64::from(session) << 16 | (issuer as u64) << 8 | id.len() as u64, low, high))
}

#[inline(always)]
fn short_word(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (bytes.len() - 4))
        }
        _ => bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// As in `3:ClOrdID` and `3@OrderID`.
fn with_long_key<T>(session: u32, issuer: Issuer, id: &str, use_key: impl FnOnce(&str) -> T) -> T {
    let mut key = smallvec::SmallVec::<[u8; 64]>::from_slice(itoa::Buffer::new().format(session).as_bytes());
    key.push(b":@"[issuer as usize]);
    key.extend_from_slice(id.as_bytes());
    use_key(std::str::from_utf8(&key).unwrap_or_default())
}

impl Orders {
    #[inline(always)]
    pub(super) fn id(&self, session: u32, issuer: Issuer, id: &str) -> Option<Id> {
        if id.is_empty() {
            return None;
        }
        match short_key(session, issuer, id) {
            Some(key) => self.short_ids.get(&key).copied(),
            None => with_long_key(session, issuer, id, |key| self.long_ids.get(key).copied()),
        }
    }

    #[inline]
    pub(super) fn set_id(&mut self, session: u32, issuer: Issuer, id: &str, value: Id) {
        match short_key(session, issuer, id) {
            Some(key) => self.short_ids.insert(key, value),
            None => with_long_key(session, issuer, id, |key| self.long_ids.insert(key.into(), value)),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_key_holds_the_ids_bytes_padded_with_zeros() {
        for length in 1..=16 {
            let id = &"abcdefghijklmnop"[..length];
            let (scope, low, high) = short_key(3, Issuer::Venue, id).unwrap();
            assert_eq!(scope, 0x3_01_00 + length as u64);
            assert_eq!([low.to_le_bytes(), high.to_le_bytes()].concat(), format!("{id:\0<16}").into_bytes());
        }
        assert_eq!(short_key(3, Issuer::Venue, "abcdefghijklmnopq"), None);
    }
}
