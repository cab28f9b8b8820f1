//! Picks a message's texts: its session, account, symbol and ids.

use wide::u8x16;

use super::fields::{Fields, Tag};
use super::message::{Address, FixMessage};
use super::options::FixOptions;
use super::scan::SOH;
use super::value;
use crate::event::Kind;
use crate::number;

/// The most bytes in an id, a name or a part of a contract's key.
const MAX_NAME: usize = 256;

/// What the message turned out to have.
#[derive(Clone, Copy)]
pub(super) struct Present {
    pub(super) account: bool,
    pub(super) symbol: bool,
    pub(super) any_id: bool,
}

/// The tags that name an instrument, or a leg.
pub(super) struct Instrument {
    symbol: Tag,
    security_id: Tag,
    maturity_date: Tag,
    maturity_month: Tag,
    put_or_call: Tag,
    strike: Tag,
}

const INSTRUMENT: Instrument = Instrument {
    symbol: Tag::Symbol,
    security_id: Tag::SecurityID,
    maturity_date: Tag::MaturityDate,
    maturity_month: Tag::MaturityMonthYear,
    put_or_call: Tag::PutOrCall,
    strike: Tag::StrikePrice,
};

pub(super) const LEG: Instrument = Instrument {
    symbol: Tag::LegSymbol,
    security_id: Tag::LegSecurityID,
    maturity_date: Tag::LegMaturityDate,
    maturity_month: Tag::LegMaturityMonthYear,
    put_or_call: Tag::LegPutOrCall,
    strike: Tag::LegStrikePrice,
};

/// Values up to this long are copied as one block of this size, which is faster than a copy of the exact length.
const BLOCK: usize = 16;

/// Room for all the texts of a message: thirteen values, whose bytes may each become two.
pub(super) struct Text(Box<[u8; 16 * 2 * MAX_NAME]>);

impl Default for Text {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

/// Puts values end to end as UTF-8.
pub(super) struct Writer<'a> {
    fields: Fields<'a>,
    text: &'a mut [u8; 16 * 2 * MAX_NAME],
    end: usize,
}

/// Fills in the texts of `message`, whose kind and address are set.
#[inline]
pub(super) fn write(
    fields: Fields<'_>,
    message: &mut FixMessage,
    options: &FixOptions,
    text: &mut Text,
) -> Result<Present, String> {
    let (mut client, venue, behind_hub) = match message.kind.is_request() {
        true => (Tag::SenderCompID, Tag::TargetCompID, Tag::OnBehalfOfCompID),
        false => (Tag::TargetCompID, Tag::SenderCompID, Tag::DeliverToCompID),
    };
    let mut out = Writer::new(fields, text);
    out.field(client)?;
    out.push(&[SOH]);
    out.field(venue)?;
    if options.on_behalf_of && fields.has_any(&[behind_hub]) {
        out.push(&[SOH]);
        out.field(behind_hub)?;
        client = behind_hub;
    }
    let session = out.end();
    let account = out.field(if fields.has_any(&[Tag::Account]) { Tag::Account } else { client })?;
    let symbol = out.symbol(&INSTRUMENT, options)?;
    let cl_ord_id = out.field(if message.address == Address::Ids { Tag::ClOrdID } else { Tag::BusinessRejectRefID })?;
    // Some engines put these two on a new order, where they mean nothing.
    let new = message.kind == Kind::New;
    let orig_cl_ord_id = out.id(Tag::OrigClOrdID, !new && !is_placeholder(fields.text(Tag::OrigClOrdID)))?;
    let order_id = fields.text(Tag::OrderID);
    let order_id = out.id(Tag::OrderID, !new && !is_placeholder(order_id) && order_id != b"0")?;
    let exec_id = out.id(Tag::ExecID, fields.text(Tag::ExecID) != b"0")?;
    let (exec_ref_id, currency) = (out.field(Tag::ExecRefID)?, out.field(Tag::Currency)?);
    message.texts.utf8.extend_from_slice(out.written());
    message.texts.ends =
        [session, account, symbol, cl_ord_id, orig_cl_ord_id, order_id, exec_id, exec_ref_id, currency];
    Ok(Present { account: account > session, symbol: symbol > account, any_id: order_id > symbol })
}

/// What stands in a required field that has no value to give.
#[inline]
fn is_placeholder(text: &[u8]) -> bool {
    let placeholders: [&[u8]; 6] = [b"NONE", b"NULL", b"NA", b"N/A", b"[N/A]", b"UNKNOWN"];
    matches!(text.first(), Some(b'N' | b'n' | b'U' | b'u' | b'['))
        && placeholders.iter().any(|placeholder| text.eq_ignore_ascii_case(placeholder))
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub(super) fn new(fields: Fields<'a>, text: &'a mut Text) -> Self {
        Self { fields, text: &mut text.0, end: 0 }
    }

    #[inline(always)]
    pub(super) fn written(&self) -> &[u8] {
        &self.text[..self.end]
    }

    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) {
        self.text[self.end..self.end + bytes.len()].copy_from_slice(bytes);
        self.end += bytes.len();
    }

    #[inline(always)]
    fn end(&self) -> u16 {
        self.end as u16
    }

    #[inline(always)]
    fn id(&mut self, tag: Tag, wanted: bool) -> Result<u16, String> {
        if wanted { self.field(tag) } else { Ok(self.end()) }
    }

    #[inline(always)]
    fn field(&mut self, tag: Tag) -> Result<u16, String> {
        let Some(span) = self.fields.spans.get(tag) else { return Ok(self.end()) };
        match self.fields.bytes[span.start..].first_chunk::<BLOCK>() {
            Some(block) if span.len() <= BLOCK && u8x16::from_array(*block).to_bitmask() == 0 => {
                self.text[self.end..self.end + BLOCK].copy_from_slice(block);
                self.end += span.len();
            }
            _ => self.any_value(tag, &self.fields.bytes[span])?,
        }
        Ok(self.end())
    }

    #[inline(never)]
    fn any_value(&mut self, tag: Tag, text: &[u8]) -> Result<(), String> {
        if text.len() > MAX_NAME {
            return Err(format!("{tag:?} is longer than {MAX_NAME} bytes"));
        }
        // FIX's own character set is Latin-1, but many engines send UTF-8.
        let text = std::str::from_utf8(text).map_or_else(|_| encoding_rs::mem::decode_latin1(text), Into::into);
        self.push(text.as_bytes());
        Ok(())
    }

    #[inline(always)]
    pub(super) fn symbol(&mut self, tags: &Instrument, options: &FixOptions) -> Result<u16, String> {
        let start = self.end();
        let named = !matches!(self.fields.text(tags.symbol), b"" | b"[N/A]");
        if self.field(if named { tags.symbol } else { tags.security_id })? > start && options.contract_key {
            self.contract(tags)?;
        }
        Ok(self.end())
    }

    fn contract(&mut self, tags: &Instrument) -> Result<(), String> {
        let fields = self.fields;
        if fields.has_any(&[tags.maturity_date]) {
            self.push(b" ");
            self.field(tags.maturity_date)?;
        } else if let Some(month) = fields.get(tags.maturity_month) {
            self.push(b" ");
            self.field(tags.maturity_month)?;
            if let (6, Some(day @ 1..=31)) = (month.len(), value::count(fields.text(Tag::MaturityDay))) {
                self.push(format!("{day:02}").as_bytes());
            }
        }
        match fields.code(tags.put_or_call) {
            Some(b'0') => self.push(b" P"),
            Some(b'1') => self.push(b" C"),
            _ => {}
        }
        // `5000` and `5000.00` are one strike, and a future may carry a strike of 0.
        match fields.get(tags.strike).map(number::decimal) {
            Some(Ok(strike)) if !strike.is_zero() => self.push(format!(" {strike}").as_bytes()),
            Some(Err(_)) => {
                self.push(b" ");
                self.field(tags.strike)?;
            }
            _ => {}
        }
        Ok(())
    }
}
