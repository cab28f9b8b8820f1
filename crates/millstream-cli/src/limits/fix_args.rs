//! The flags for reading FIX, which `run` and `publish` share.

use clap::ValueEnum;
use clap::builder::NonEmptyStringValueParser;
use millstream_limits::{FixOptions, Spreads};

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct FixArgs {
    /// Refuse messages whose BodyLength or CheckSum is wrong, where they are otherwise only counted
    #[arg(long)]
    strict: bool,
    /// Read only sessions with this CompID at one end, for a log that shows an order on several hops; repeatable
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    comp_id: Vec<String>,
    /// Like --comp-id, for the one session between these two; repeatable
    #[arg(long, num_args = 2, value_names = ["ID", "ID"], value_parser = NonEmptyStringValueParser::new())]
    comp_id_pair: Vec<String>,
    /// Tell the clients behind a hub apart, by OnBehalfOfCompID and DeliverToCompID
    #[arg(long)]
    on_behalf_of: bool,
    /// Add maturity, put or call, and strike to the symbol, for contracts that share one
    #[arg(long)]
    contract_key: bool,
    /// Where multileg orders are booked
    #[arg(long, value_enum, value_name = "BY", default_value_t = SpreadsBy::Symbol)]
    spreads: SpreadsBy,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum SpreadsBy {
    /// Under the spread's own symbol
    #[default]
    Symbol,
    /// Under the symbols of its legs
    Legs,
}

impl FixArgs {
    pub(super) fn options(&self) -> FixOptions {
        let spreads = match self.spreads {
            SpreadsBy::Symbol => Spreads::BySymbol,
            SpreadsBy::Legs => Spreads::ByLegs,
        };
        let options = FixOptions::new().spreads(spreads);
        let options = if self.strict { options.strict() } else { options };
        let options = if self.on_behalf_of { options.on_behalf_of() } else { options };
        let options = if self.contract_key { options.contract_key() } else { options };
        let options = self.comp_id.iter().fold(options, FixOptions::comp_id);
        self.comp_id_pair.as_chunks().0.iter().fold(options, |options, [one, other]| options.comp_id_pair(one, other))
    }
}
