//! Reads FIX that comes one message at a time, as from a Kafka topic.

use super::decoder::{FixDecoder, Output};
use super::mask::masked;
use super::message::{Address, FixMessage, Rare, Refusal};
use super::options::FixOptions;
use super::scan::SOH;

impl FixMessage {
    /// The order messages in one record: none for a heartbeat, mostly one, and one for each entry of a list.
    ///
    /// It reads as a [`FixDecoder`] does, and cannot fail. What that would refuse, and a record with no FIX in it,
    /// becomes a message that the [`Monitor`](crate::Monitor) refuses, with its passwords masked. The monitor also
    /// numbers these messages, in the order in which it gets them.
    ///
    /// ```
    /// use millstream_limits::{FixMessage, FixOptions};
    ///
    /// let read = |record: &str| FixMessage::from_record(record.as_bytes(), &FixOptions::new());
    /// assert_eq!(read("8=FIX.4.4|35=D|49=DESK|56=VENUE|11=A|55=IBM|54=1|38=800|10=000|").len(), 1);
    /// assert_eq!(read("8=FIX.4.4|35=0|49=DESK|56=VENUE|10=000|").len(), 0);
    /// ```
    pub fn from_record(record: &[u8], options: &FixOptions) -> Vec<Self> {
        let (mut decoder, mut messages) = (FixDecoder::new(options.clone()), Record(Vec::with_capacity(1)));
        if decoder.read(record, true, &mut messages).is_err() || decoder.counts().messages() == 0 {
            messages.0.clear();
            messages.refuse(0, masked(record, &[SOH]), "no FIX message in this record".to_owned());
        }
        messages.0
    }
}

struct Record(Vec<FixMessage>);

impl Output for Record {
    fn has_room(&self) -> bool {
        true
    }

    fn message(&mut self, _: u64, message: FixMessage) {
        self.0.push(FixMessage { unnumbered: true, ..message });
    }

    fn refuse(&mut self, line: u64, raw: Vec<u8>, cause: String) {
        let rare = Some(Box::new(Rare { refusal: Some(Refusal { cause, raw }), ..Rare::default() }));
        self.message(line, FixMessage { address: Address::Unreadable, rare, ..FixMessage::default() });
    }
}
