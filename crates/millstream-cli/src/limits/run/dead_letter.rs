//! A refused message as one line of JSON that says where it came from.

use base64::prelude::{BASE64_STANDARD, Engine};
use millstream::connect::Encoder;
use millstream::{BoxError, Failure};
use millstream_limits::RejectJson;
use serde::Serialize;

use super::Args;

pub(super) struct DeadLetter {
    /// That of `--orders`.
    topic: Option<String>,
    is_fix: bool,
}

#[derive(Serialize)]
struct FromTopic<'a> {
    topic: &'a str,
    partition: Option<i32>,
    offset: u64,
    reason: String,
    #[serde(flatten)]
    content: Content<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Content<'a> {
    Message(&'a str),
    Base64(String),
}

impl DeadLetter {
    pub(super) fn new(args: &Args) -> Self {
        Self { topic: args.orders.topic().map(|topic| topic.name.clone()), is_fix: args.reads_fix() }
    }
}

impl Encoder<Failure> for DeadLetter {
    fn encode(&mut self, failure: &Failure, out: &mut Vec<u8>) -> Result<(), BoxError> {
        let Some(topic) = &self.topic else { return RejectJson::new().encode(failure, out) };
        let content = match str::from_utf8(failure.input()) {
            Ok(text) if self.is_fix => Content::Message(text),
            _ => Content::Base64(BASE64_STANDARD.encode(failure.input())),
        };
        let (origin, reason) = (failure.origin(), failure.causes().join(": "));
        let partition = origin.place().rsplit(' ').next().and_then(|number| number.parse().ok());
        serde_json::to_writer(&mut *out, &FromTopic { topic, partition, offset: origin.offset(), reason, content })?;
        out.push(b'\n');
        Ok(())
    }
}
