//! Knows the start of a file again by its content.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

const BLOCK: u64 = 8 << 20;

/// The length of a run of bytes, and the CRC-32 of its first block and of its last two.
///
/// One checksum of everything would make each restart read the whole file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    len: u64,
    /// Of the first whole block, of the last whole block, and of the bytes after that.
    crc: [u32; 3],
}

impl Fingerprint {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn extend(&mut self, mut bytes: &[u8]) {
        let [first, previous, current] = &mut self.crc;
        while !bytes.is_empty() {
            let room = (BLOCK - self.len % BLOCK) as usize;
            let (part, rest) = bytes.split_at(room.min(bytes.len()));
            let mut hasher = crc32fast::Hasher::new_with_initial(*current);
            hasher.update(part);
            *current = hasher.finalize();
            self.len += part.len() as u64;
            if self.len == BLOCK {
                *first = *current;
            }
            if part.len() == room {
                *previous = std::mem::take(current);
            }
            bytes = rest;
        }
    }

    /// Whether `file` starts with these bytes.
    pub(super) fn starts(&self, file: &File) -> io::Result<bool> {
        let [first, previous, current] = self.crc;
        let whole = self.len - self.len % BLOCK;
        Ok(has_crc(file, whole, self.len, current)?
            && (whole < BLOCK || has_crc(file, 0, BLOCK, first)?)
            && (whole <= BLOCK || has_crc(file, whole - BLOCK, whole, previous)?))
    }
}

fn has_crc(file: &File, from: u64, to: u64, crc: u32) -> io::Result<bool> {
    const STEP: u64 = 256 << 10;
    let mut hasher = crc32fast::Hasher::new();
    let mut buffer = vec![0; STEP.min(to - from) as usize];
    for at in (from..to).step_by(STEP as usize) {
        let part = &mut buffer[..STEP.min(to - at) as usize];
        if read_at(file, part, at)? < part.len() {
            return Ok(false);
        }
        hasher.update(part);
    }
    Ok(hasher.finalize() == crc && file.metadata()?.len() >= to)
}

/// Fills `buffer` from `offset`, or as much of it as the file has.
pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read_at(&mut buffer[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_in_the_first_block_or_the_last_two_is_seen() {
        let bytes: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(4 * BLOCK as usize / 251 + 2);
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&bytes, 0).unwrap();
        for len in [BLOCK, BLOCK + 1, 2 * BLOCK, 4 * BLOCK + 100] {
            let mut print = Fingerprint::default();
            bytes[..len as usize].chunks(3_000_001).for_each(|part| print.extend(part));
            assert!(print.starts(&file).unwrap());
            for at in [0, len - BLOCK, len - 1] {
                file.write_all_at(&[255], at).unwrap();
                assert!(!print.starts(&file).unwrap(), "byte {at} of {len}");
                file.write_all_at(&[bytes[at as usize]], at).unwrap();
            }
        }
    }
}
