//! The bytes of a segment's header and of its frames. Numbers are little-endian, and checksums are CRC-32.

use std::path::Path;

use uuid::Uuid;

use crate::model::Result;
use crate::storage::{check_format, damaged};

const MAGIC: &[u8; 8] = b"MILL-LOG";
const FORMAT: u32 = 1;

pub(super) const HEADER_BYTES: usize = 40;
pub(super) const FRAME_HEAD_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) job: Uuid,
    /// The number of the segment's first commit.
    pub(super) first: u64,
}

/// The start of a frame. One with no payload is a seal, which says that the next segment exists.
pub(super) struct FrameHead {
    pub(super) number: u64,
    pub(super) length: u64,
    pub(super) checksum: u32,
}

impl Header {
    pub(super) fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &FORMAT.to_le_bytes(), self.job.as_bytes(), &self.first.to_le_bytes()].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.get(..HEADER_BYTES).filter(|bytes| bytes.starts_with(MAGIC));
        let bytes = bytes.ok_or_else(|| damaged(path, "it does not begin as a segment of a log does"))?;
        check_format(path, u32::from_le_bytes(field(bytes, 8)), FORMAT)?;
        if crc32fast::hash(&bytes[..36]) != u32::from_le_bytes(field(bytes, 36)) {
            return Err(damaged(path, "its header fails its checksum"));
        }
        Ok(Self { job: Uuid::from_bytes(field(bytes, 12)), first: u64::from_le_bytes(field(bytes, 28)) })
    }

    /// Fills in the head of `frame`, which is to stand at `offset`.
    pub(super) fn finish_frame(self, frame: &mut [u8], offset: u64, number: u64) {
        let (head, payload) = frame.split_at_mut(FRAME_HEAD_BYTES);
        head[..8].copy_from_slice(&number.to_le_bytes());
        head[8..16].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        head[16..20].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let checksum = self.head_checksum(&head[..20], offset);
        head[20..].copy_from_slice(&checksum.to_le_bytes());
    }

    /// The head of a frame at `offset`, if a sound one is there.
    pub(super) fn frame_head(self, segment: &[u8], offset: usize) -> Option<FrameHead> {
        let head = segment.get(offset..offset + FRAME_HEAD_BYTES)?;
        let number = u64::from_le_bytes(field(head, 0));
        // The cheap test comes first, because the search for frames after a torn one tries every offset.
        let sound = number.wrapping_sub(self.first) < segment.len() as u64
            && self.head_checksum(&head[..20], offset as u64) == u32::from_le_bytes(field(head, 20));
        let (length, checksum) = (u64::from_le_bytes(field(head, 8)), u32::from_le_bytes(field(head, 16)));
        sound.then_some(FrameHead { number, length, checksum })
    }

    /// It covers the job and the place too, so that a frame inside somebody's data is never taken for one.
    fn head_checksum(self, head: &[u8], offset: u64) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        [self.job.as_bytes(), &offset.to_le_bytes()[..], head].iter().for_each(|part| hasher.update(part));
        hasher.finalize()
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}
