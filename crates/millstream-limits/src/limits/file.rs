//! The limits file: its columns, and what its cells mean.

use super::{Limit, Limits, Row};
use crate::table::{self, Layout, Table, TableError};

const ACCOUNT: &str = "account";
const SYMBOL: &str = "symbol";
const MAX_POSITION: &str = "max_position";

const LAYOUT: Layout = Layout {
    required: &[ACCOUNT, SYMBOL, MAX_POSITION],
    unsupported: &[
        "max_long",
        "max_short",
        "max_order_size",
        "max_order_value",
        "max_price_deviation",
        "max_position_value",
        "max_gross_exposure",
        "max_net_exposure",
        "max_daily_loss",
        "max_open_orders",
        "max_messages_per_second",
        "trading",
    ],
};

pub(super) fn parse(bytes: &[u8]) -> Result<Limits, TableError> {
    let no_limits = || TableError::new("no limits in this file");
    if bytes.trim_ascii().is_empty() {
        return Err(no_limits());
    }
    let table = Table::parse(bytes, &LAYOUT)?;

    // Sorting a sheet together with its header leaves rows of limits where titles may stand.
    if let Some(title) = table.titles().find(|title| entry(title).is_ok_and(|(.., row)| row.max_position.is_some())) {
        let cause = "this looks like a limit but stands above the header; move it below, or begin it with #";
        return Err(TableError::new(cause).in_row(title.number()));
    }

    let mut limits = Limits::default();
    let mut sets_any = false;
    for cells in table.rows() {
        let cells = cells?;
        let (account, symbol, row) = entry(&cells)?;
        sets_any |= row.max_position.is_some();
        if let Some(earlier) = limits.rows.slot(account).slot(symbol).replace(row) {
            let (earlier, later) = (earlier.number, cells.number());
            return Err(TableError::new(format!("rows {earlier} and {later} both set {account}, {symbol}")));
        }
    }
    if sets_any { Ok(limits) } else { Err(no_limits()) }
}

pub(super) fn is_unlimited(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("unlimited")
}

fn entry<'a>(cells: &'a table::Row<'_>) -> Result<(&'a str, &'a str, Row), TableError> {
    let (account, symbol) = (name(cells, ACCOUNT)?, name(cells, SYMBOL)?);
    Ok((account, symbol, Row { number: cells.number(), max_position: limit(cells, MAX_POSITION)? }))
}

fn name<'a>(cells: &'a table::Row<'_>, column: &str) -> Result<&'a str, TableError> {
    let name = cells.id(column)?;
    // Some exchanges' symbols do end in a star, so only a name of nothing but stars is surely a slip.
    if name.len() > 1 && name.bytes().all(|byte| byte == b'*') {
        return Err(cells.error(column, format!("{} is no name; write * for all", table::quoted(name))));
    }
    Ok(name)
}

fn limit(cells: &table::Row<'_>, column: &str) -> Result<Option<Limit>, TableError> {
    match cells.cell(column) {
        "" => cells.check_not_pushed(column).map(|()| None),
        cell if is_unlimited(cell) => Ok(Some(Limit::Unlimited)),
        _ => cells.decimal(column).map(|max| Some(Limit::At(max))),
    }
}
