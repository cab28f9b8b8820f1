//! Writes the market's events as FIX 4.4 messages.

use jiff::Timestamp;

use super::market::{Event, Kind, Order};

const SOH: u8 = 1;
const DESKS: usize = 8;
/// 2026-03-03 14:30:00 UTC, when New York opens.
const FIRST_SECOND: i64 = 1_772_548_200;

pub(super) struct Wire {
    body: Vec<u8>,
    /// The last MsgSeqNum from each desk, and to it.
    sequences: [[u64; 2]; DESKS],
    last_exec_id: u64,
    /// The second that `time` was made for.
    second: Option<u64>,
    time: Vec<u8>,
}

impl Wire {
    pub(super) fn new() -> Self {
        Self { body: Vec::new(), sequences: [[0; 2]; DESKS], last_exec_id: 0, second: None, time: Vec::new() }
    }

    pub(super) fn write(&mut self, event: &Event, out: &mut Vec<u8>) {
        self.set_time(event.micros);
        self.body.clear();
        self.write_body(event.kind, &event.order);

        let start = out.len();
        out.extend_from_slice(b"8=FIX.4.4\x019=");
        out.extend_from_slice(itoa::Buffer::new().format(self.body.len()).as_bytes());
        out.push(SOH);
        out.extend_from_slice(&self.body);
        let checksum = out[start..].iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte));
        out.extend_from_slice(b"10=");
        out.extend_from_slice(&three_digits(checksum.into()));
        out.extend_from_slice(b"\x01\n");
    }

    fn write_body(&mut self, kind: Kind, order: &Order) {
        let leaves = order.quantity - order.filled;
        let working = if order.filled == 0 { "39=0" } else { "39=1" };
        match kind {
            Kind::New => self.header("35=D", order, None).terms(order).text("21=1").text("59=0"),
            Kind::CancelRequest { id } => self.header("35=F", order, Some(id)).instrument(order),
            Kind::ReplaceRequest { id, quantity } => {
                self.header("35=G", order, Some(id)).terms(&order.with_quantity(quantity)).text("21=1")
            }
            Kind::Accepted => self.report(order, None, leaves).text("150=0").text(working),
            Kind::Rejected => self.report(order, None, 0).text("150=8").text("39=8").text("103=0"),
            Kind::Fill { quantity } => {
                let status = if leaves == 0 { "39=2" } else { working };
                self.report(order, None, leaves).text("150=F").text(status);
                self.number("32=", quantity).price("31=", order.cents)
            }
            Kind::Canceled { id } => self.report(order, Some(id), 0).text("150=4").text("39=4"),
            Kind::Replaced { id } => self.report(order, Some(id), leaves).text("150=5").text(working),
            Kind::RequestRejected { id, was_replace } => {
                self.header("35=9", order, Some(id)).number("37=V", order.first_id).text(working);
                self.text(if was_replace { "434=2" } else { "434=1" }).text("102=2")
            }
        };
    }

    /// The standard header, and the ids and account that every message has.
    fn header(&mut self, message_type: &str, order: &Order, request_id: Option<u64>) -> &mut Self {
        let desk = order.account as usize % DESKS;
        let from_venue = matches!(message_type, "35=8" | "35=9");
        let sequence = &mut self.sequences[desk][usize::from(from_venue)];
        *sequence += 1;
        let sequence = *sequence;
        self.text(message_type);
        if from_venue {
            self.text("49=VENUE").number("56=DESK", desk as u64 + 1);
        } else {
            self.number("49=DESK", desk as u64 + 1).text("56=VENUE");
        }
        self.number("34=", sequence).time("52=").number("11=C", request_id.unwrap_or(order.id));
        if request_id.is_some() {
            self.number("41=C", order.id);
        }
        self.field("1=ACCT", &three_digits(order.account + 1)).time("60=")
    }

    fn report(&mut self, order: &Order, request_id: Option<u64>, leaves: u64) -> &mut Self {
        self.last_exec_id += 1;
        let exec_id = self.last_exec_id;
        self.header("35=8", order, request_id).number("37=V", order.first_id).number("17=E", exec_id).terms(order);
        let average = if order.filled == 0 { 0 } else { order.cents };
        self.number("14=", order.filled).number("151=", leaves).price("6=", average)
    }

    fn instrument(&mut self, order: &Order) -> &mut Self {
        // 7919 shares no factor with 26, so no two symbols get the same letters.
        let code = (order.symbol + 1) * 7919;
        let ticker = [1, 26, 26 * 26, 26 * 26 * 26].map(|place| b'A' + (code / place % 26) as u8);
        self.field("55=", &ticker).text(if order.buys { "54=1" } else { "54=2" }).number("38=", order.quantity)
    }

    fn terms(&mut self, order: &Order) -> &mut Self {
        self.instrument(order).text("40=2").price("44=", order.cents)
    }

    fn set_time(&mut self, micros: u64) {
        let second = micros / 1_000_000;
        if self.second.replace(second) != Some(second) {
            let time = Timestamp::from_second(FIRST_SECOND + second as i64).unwrap_or(Timestamp::MAX);
            self.time = time.strftime("%Y%m%d-%H:%M:%S.000").to_string().into_bytes();
        }
        self.time.truncate(self.time.len() - 3);
        self.time.extend_from_slice(&three_digits(micros / 1000));
    }

    fn time(&mut self, tag: &str) -> &mut Self {
        self.body.extend_from_slice(tag.as_bytes());
        self.body.extend_from_slice(&self.time);
        self.text("")
    }

    fn price(&mut self, tag: &str, cents: u64) -> &mut Self {
        self.body.extend_from_slice(tag.as_bytes());
        self.body.extend_from_slice(itoa::Buffer::new().format(cents / 100).as_bytes());
        self.field(".", &three_digits(cents)[1..])
    }

    fn number(&mut self, prefix: &str, number: u64) -> &mut Self {
        self.field(prefix, itoa::Buffer::new().format(number).as_bytes())
    }

    fn text(&mut self, field: &str) -> &mut Self {
        self.field(field, &[])
    }

    #[inline]
    fn field(&mut self, prefix: &str, value: &[u8]) -> &mut Self {
        self.body.extend_from_slice(prefix.as_bytes());
        self.body.extend_from_slice(value);
        self.body.push(SOH);
        self
    }
}

/// The last three digits.
fn three_digits(number: u64) -> [u8; 3] {
    [100, 10, 1].map(|place| b'0' + (number / place % 10) as u8)
}
