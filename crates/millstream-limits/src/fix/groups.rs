//! Repeating groups: the entries of a list, and the legs of a multileg order.

use std::ops::Range;

use compact_str::CompactString;
use rust_decimal::Decimal;

use super::fields::{Fields, Spans, Tag};
use super::frame;
use super::mask::shown;
use super::message::Leg;
use super::names::{LEG, Text, Writer};
use super::options::FixOptions;
use super::translate::{self, Input};

pub(crate) const MAX_LEGS: usize = 64;

/// Splits a group at each field with the tag `first`. Each entry gets the fields that stand before the group too, and
/// comes with the range of its own bytes.
pub(super) fn each_entry(input: Input<'_>, first: Tag, mut visit: impl FnMut(Fields<'_>, Range<usize>)) {
    let bytes = input.fields.bytes;
    let mut shared = Spans::new();
    let mut entry: Option<(Spans, Range<usize>)> = None;
    let mut field_start = 0;
    frame::walk(bytes, input.header, true, |tag, value| {
        if tag == first.number()
            && let Some((spans, range)) = entry.replace((shared.clone(), field_start..field_start))
        {
            visit(Fields { bytes, spans: &spans }, range);
        }
        field_start = value.end + input.header.separator.len();
        match &mut entry {
            Some((spans, range)) => {
                range.end = value.end;
                spans.note(tag, value);
            }
            None => shared.note(tag, value),
        }
    });
    if let Some((spans, range)) = entry {
        visit(Fields { bytes, spans: &spans }, range);
    }
}

/// The legs that a new multileg order declares, which may be none.
pub(super) fn legs(input: Input<'_>, quantity: Option<Decimal>, options: &FixOptions) -> Result<Vec<Leg>, String> {
    let first = if input.fields.has_any(&[Tag::LegSymbol]) { Tag::LegSymbol } else { Tag::LegSecurityID };
    // B is "as defined" and C is "opposite". Selling a spread is taken to mean the latter.
    let opposite = matches!(input.fields.code(Tag::Side), Some(b'C' | b'2' | b'4' | b'5' | b'6' | b'H'));
    let mut legs = Vec::new();
    each_entry(input, first, |fields, _| {
        if legs.len() <= MAX_LEGS {
            legs.push(leg(fields, quantity, opposite, options));
        }
    });
    if legs.len() > MAX_LEGS {
        return Err(format!("multileg order has more than {MAX_LEGS} legs"));
    }
    legs.into_iter().collect()
}

fn leg(fields: Fields<'_>, quantity: Option<Decimal>, opposite: bool, options: &FixOptions) -> Result<Leg, String> {
    let mut text = Text::default();
    let mut writer = Writer::new(fields, &mut text);
    if writer.symbol(&LEG, options)? == 0 {
        return Err("a leg has no LegSymbol".to_owned());
    }
    let symbol = writer.written();
    let Some(side) = fields.code(Tag::LegSide).and_then(translate::side) else {
        return Err(format!("leg {} has no LegSide with a single direction", shown(symbol)));
    };
    let own_quantity = translate::quantity(fields, Tag::LegOrderQty)?.or(translate::quantity(fields, Tag::LegQty)?);
    let ratio = translate::quantity(fields, Tag::LegRatioQty)?.or_else(|| own_quantity?.checked_div(quantity?));
    Ok(Leg {
        symbol: CompactString::from_utf8_lossy(symbol),
        side: if opposite { side.opposite() } else { side },
        ratio: ratio.unwrap_or(Decimal::ONE),
    })
}
