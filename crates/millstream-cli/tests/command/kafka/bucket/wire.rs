//! Three requests of Kafka's protocol, because no client puts a record at a chosen offset.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::desk::wait_until;

/// A request's key and version.
type Api = [i16; 2];

const PRODUCE: Api = [0, 9];
const CREATE_TOPICS: Api = [19, 7];
const WRITE_TXN_MARKERS: Api = [27, 1];

/// The length of an array with one element.
const ONE: &[u8] = &[2];
const TIMEOUT_MS: &[u8] = &30_000_i32.to_be_bytes();

pub(super) struct Wire(TcpStream);

impl Wire {
    pub(super) fn connect(address: &str) -> Self {
        Self(TcpStream::connect(address).unwrap())
    }

    /// Makes a topic that keeps its records for ever, as a job demands of its own. Returns its id as a job stores it.
    pub(super) fn create(&mut self, topic: &str, partitions: i32) -> String {
        let (name, setting) = (compact(topic), [compact("retention.ms"), compact("-1")].concat());
        let topic = [&name[..], &partitions.to_be_bytes(), &[0, 1, 1], ONE, &setting, &[0, 0]].concat();
        let answer = self.ask(CREATE_TOPICS, &[ONE, &topic, TIMEOUT_MS, &[0, 0]]);
        let (id, rest) = answer[5 + name.len()..].split_at(16);
        assert_eq!(rest[..2], [0, 0], "{}", String::from_utf8_lossy(rest));
        STANDARD_NO_PAD.encode(id)
    }

    /// Appends a record with no key, and returns its offset.
    pub(super) fn produce(&mut self, topic: &str, partition: i32, value: &[u8]) -> i64 {
        let record = [&[0, 0, 0, 1], &varint(2 * value.len())[..], value, &[0]].concat();
        let (time, no_producer) = (1_700_000_000_000_i64.to_be_bytes(), [0xff; 14]);
        let checked =
            [&[0; 6][..], &time, &time, &no_producer, &[0, 0, 0, 1], &varint(2 * record.len()), &record].concat();
        let length = (checked.len() as u32 + 9).to_be_bytes();
        let batch = [&[0; 8][..], &length, &[0, 0, 0, 0, 2], &crc32c(&checked).to_be_bytes(), &checked].concat();
        let (name, partition) = (compact(topic), partition.to_be_bytes());
        let request = [&[0, 0xff, 0xff], TIMEOUT_MS, ONE, &name, ONE, &partition, &compact(batch), &[0, 0, 0]];
        let answer = self.append(PRODUCE, &request, 6 + name.len());
        i64::from_be_bytes(answer[..8].try_into().unwrap())
    }

    /// Appends the marker of a committed transaction, which takes an offset and which no reader sees.
    pub(super) fn mark(&mut self, topic: &str, partition: i32) {
        let (name, producer) = (compact(topic), i64::MAX.to_be_bytes());
        let request = [ONE, &producer, &[0, 0, 1], ONE, &name, ONE, &partition.to_be_bytes(), &[0; 7]];
        self.append(WRITE_TXN_MARKERS, &request, 15 + name.len());
    }

    /// Returns what follows the error code at `code_at`.
    fn append(&mut self, api: Api, request: &[&[u8]], code_at: usize) -> Vec<u8> {
        let mut answer = Vec::new();
        // A new partition is at first unknown, or has no leader.
        wait_until("a leader", || {
            answer = self.ask(api, request).split_off(code_at);
            !matches!(answer[..2], [0, 3 | 6])
        });
        assert_eq!(answer[..2], [0, 0], "the broker refused request {api:?}");
        answer.split_off(2)
    }

    fn ask(&mut self, [key, version]: Api, request: &[&[u8]]) -> Vec<u8> {
        let message = [&key.to_be_bytes()[..], &version.to_be_bytes(), &[0; 7], &request.concat()].concat();
        self.0.write_all(&[&(message.len() as u32).to_be_bytes(), &message[..]].concat()).unwrap();
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut answer = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut answer).unwrap();
        answer.split_off(5)
    }
}

fn varint(number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encode_length_delimiter(number, &mut bytes).unwrap();
    bytes
}

fn compact(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(bytes.as_ref().len() + 1), bytes.as_ref()].concat()
}

fn crc32c(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82f6_3b78);
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
}
