//! The reader's settings.

/// How a [`FixDecoder`](crate::FixDecoder) reads a log. The default reads every session, and forgives wrong lengths
/// and checksums.
#[derive(Clone, Debug, Default)]
pub struct FixOptions {
    pub(super) strict: bool,
    pub(super) on_behalf_of: bool,
    pub(super) contract_key: bool,
    pub(super) spreads: Spreads,
    picks: Vec<(String, Option<String>)>,
}

/// Where a multileg order is booked. It is never booked in both places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spreads {
    /// Under the spread's own symbol. Reports on single legs change nothing.
    #[default]
    BySymbol,
    /// Under the symbols of its legs. Only reports on single legs move positions.
    ByLegs,
}

impl FixOptions {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses an order message whose BodyLength or CheckSum is wrong, where the default only counts it.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Tells apart the clients behind a hub: by OnBehalfOfCompID (115) on their requests, and by DeliverToCompID
    /// (128) on the reports to them.
    #[must_use]
    pub fn on_behalf_of(self) -> Self {
        Self { on_behalf_of: true, ..self }
    }

    /// Adds maturity, put or call, and strike to the symbol, as in `ES 202603 C 5000`, for contracts that share one.
    #[must_use]
    pub fn contract_key(self) -> Self {
        Self { contract_key: true, ..self }
    }

    /// Says where multileg orders are booked.
    #[must_use]
    pub fn spreads(self, spreads: Spreads) -> Self {
        Self { spreads, ..self }
    }

    /// Reads the sessions that have this CompID at one end. Once any is picked, the others are skipped, so that an
    /// order which the log shows on several hops counts once. It can be called several times.
    #[must_use]
    pub fn comp_id(mut self, comp_id: impl Into<String>) -> Self {
        self.picks.push((comp_id.into(), None));
        self
    }

    /// Like [`comp_id`](Self::comp_id), for the session between these two, in both directions.
    #[must_use]
    pub fn comp_id_pair(mut self, one: impl Into<String>, other: impl Into<String>) -> Self {
        self.picks.push((one.into(), Some(other.into())));
        self
    }

    #[inline]
    pub(super) fn reads(&self, sender: &[u8], target: &[u8]) -> bool {
        self.picks.is_empty()
            || self.picks.iter().any(|(one, other)| {
                let fits = |near: &[u8], far: &[u8]| {
                    one.as_bytes() == near && other.as_ref().is_none_or(|other| other.as_bytes() == far)
                };
                fits(sender, target) || fits(target, sender)
            })
    }
}
