//! The tags that the monitor needs, and where their values are in a message.

use std::ops::Range;

use super::frame::{self, Ending};
use super::scan::Header;

macro_rules! tags {
    ($($name:ident = $number:literal,)*) => {
        /// A field, under its name in the FIX dictionary.
        #[allow(clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Tag { $($name,)* }

        const NUMBERS: &[u16] = &[$($number,)*];
    };
}

tags! {
    Account = 1,
    BodyLength = 9,
    ClOrdID = 11,
    CumQty = 14,
    Currency = 15,
    ExecID = 17,
    ExecRefID = 19,
    ExecTransType = 20,
    LastPx = 31,
    LastQty = 32,
    MsgSeqNum = 34,
    MsgType = 35,
    OrderID = 37,
    OrderQty = 38,
    OrdStatus = 39,
    OrigClOrdID = 41,
    PossDupFlag = 43,
    Price = 44,
    RefSeqNum = 45,
    SecurityID = 48,
    SenderCompID = 49,
    SendingTime = 52,
    Side = 54,
    Symbol = 55,
    TargetCompID = 56,
    TimeInForce = 59,
    TransactTime = 60,
    NoOrders = 73,
    PossResend = 97,
    StopPx = 99,
    OrdRejReason = 103,
    OnBehalfOfCompID = 115,
    DeliverToCompID = 128,
    ExecType = 150,
    LeavesQty = 151,
    CashOrderQty = 152,
    MaturityMonthYear = 200,
    PutOrCall = 201,
    StrikePrice = 202,
    MaturityDay = 205,
    ContractMultiplier = 231,
    RefMsgType = 372,
    ExecRestatementReason = 378,
    BusinessRejectRefID = 379,
    DayCumQty = 425,
    MultiLegReportingType = 442,
    MaturityDate = 541,
    LegSymbol = 600,
    LegSecurityID = 602,
    LegMaturityMonthYear = 610,
    LegMaturityDate = 611,
    LegStrikePrice = 612,
    LegRatioQty = 623,
    LegSide = 624,
    LegOrderQty = 685,
    LegQty = 687,
    LegPutOrCall = 1358,
}

/// One for each bit of [`Spans::seen`]. The last takes all the tags that are not needed.
const SLOTS: usize = 64;

static SLOT_OF: [u8; 1360] = {
    assert!(NUMBERS.len() < SLOTS);
    let mut slots = [SLOTS as u8 - 1; 1360];
    let mut slot = 0;
    while slot < NUMBERS.len() {
        slots[NUMBERS[slot] as usize] = slot as u8;
        slot += 1;
    }
    slots
};

impl Tag {
    pub(super) fn number(self) -> u32 {
        NUMBERS[self as usize].into()
    }
}

/// Where each needed value is. Of a repeated tag the first counts, and an empty value is absent.
#[derive(Clone)]
pub(super) struct Spans {
    seen: u64,
    spans: [(u32, u32); SLOTS],
}

impl Spans {
    pub(super) fn new() -> Self {
        Self { seen: 0, spans: [(0, 0); SLOTS] }
    }

    /// Forgets all values, and notes those of the message that `bytes` start with.
    #[inline(never)]
    pub(super) fn fill(&mut self, bytes: &[u8], header: Header, last: bool) -> Ending {
        // A local stays in a register.
        let mut seen = 0;
        let ending = frame::walk(bytes, header, last, |tag, value| note(&mut seen, &mut self.spans, tag, value));
        self.seen = seen;
        ending
    }

    pub(super) fn note(&mut self, tag: u32, value: Range<usize>) {
        note(&mut self.seen, &mut self.spans, tag, value);
    }

    #[inline(always)]
    pub(super) fn get(&self, tag: Tag) -> Option<Range<usize>> {
        let (start, end) = self.spans[tag as usize];
        (self.seen & 1 << tag as usize != 0).then_some(start as usize..end as usize)
    }
}

#[inline(always)]
fn note(seen: &mut u64, spans: &mut [(u32, u32); SLOTS], tag: u32, value: Range<usize>) {
    let Some(&slot) = SLOT_OF.get(tag as usize) else { return };
    let slot = usize::from(slot) % SLOTS;
    let bit = 1 << slot & !(1 << (SLOTS - 1));
    if *seen & bit == 0 && !value.is_empty() {
        *seen |= bit;
        spans[slot] = (value.start as u32, value.end as u32);
    }
}

/// A message's values by tag.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) spans: &'a Spans,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn get(&self, tag: Tag) -> Option<&'a [u8]> {
        self.spans.get(tag).map(|span| &self.bytes[span])
    }

    /// Empty if the field is absent.
    #[inline(always)]
    pub(super) fn text(&self, tag: Tag) -> &'a [u8] {
        self.get(tag).unwrap_or_default()
    }

    /// A value of one character.
    #[inline(always)]
    pub(super) fn code(&self, tag: Tag) -> Option<u8> {
        if let [code] = self.get(tag)? { Some(*code) } else { None }
    }

    #[inline(always)]
    pub(super) fn has_any(&self, tags: &[Tag]) -> bool {
        self.spans.seen & tags.iter().fold(0, |mask, tag| mask | 1 << *tag as usize) != 0
    }
}
