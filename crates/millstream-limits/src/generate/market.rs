//! Accounts that send orders, and a venue that answers them.

use std::collections::VecDeque;

const ACCOUNTS: u64 = 200;
const SYMBOLS: u64 = 500;
const SYMBOLS_PER_ACCOUNT: u64 = 25;
/// Orders rest in the market up to this number, and fewer on average.
const MAX_RESTING: u64 = 4000;
/// Requests wait for the venue's answer up to this number.
const MAX_WAITING: u64 = 6;
const LOT: u64 = 100;
/// An account that is this long or short in a symbol only trades back.
const MAX_LEAN: i64 = 3000;

#[derive(Clone, Copy)]
pub(super) struct Order {
    pub(super) account: u64,
    pub(super) symbol: u64,
    pub(super) buys: bool,
    /// The first ClOrdID of its chain, from which the venue makes its OrderID.
    pub(super) first_id: u64,
    /// The last ClOrdID that the venue accepted.
    pub(super) id: u64,
    pub(super) quantity: u64,
    pub(super) filled: u64,
    pub(super) cents: u64,
    /// Its index in `Market::positions`.
    pair: usize,
}

impl Order {
    pub(super) fn with_quantity(self, quantity: u64) -> Self {
        Self { quantity, ..self }
    }
}

/// What a message says. An `id` is the ClOrdID of a request to cancel or replace.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    New,
    CancelRequest { id: u64 },
    ReplaceRequest { id: u64, quantity: u64 },
    Accepted,
    Rejected,
    Fill { quantity: u64 },
    Canceled { id: u64 },
    Replaced { id: u64 },
    RequestRejected { id: u64, was_replace: bool },
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) kind: Kind,
    /// With the event's fill or new quantity in it.
    pub(super) order: Order,
    /// Since the first message.
    pub(super) micros: u64,
}

pub(super) struct Market {
    random: u64,
    micros: u64,
    last_id: u64,
    waiting: VecDeque<Event>,
    resting: Vec<Order>,
    positions: Vec<i64>,
}

impl Market {
    pub(super) fn new(seed: u64) -> Self {
        let positions = vec![0; (ACCOUNTS * SYMBOLS_PER_ACCOUNT) as usize];
        Self { random: seed, micros: 0, last_id: 0, waiting: VecDeque::new(), resting: Vec::new(), positions }
    }

    pub(super) fn next_event(&mut self) -> Event {
        self.micros += self.below(2000);
        let due = self.below(MAX_WAITING) < self.waiting.len() as u64;
        let (kind, order) = if let Some(request) = self.waiting.pop_front_if(|_| due) {
            self.answer(request)
        } else if self.sends_new_order() {
            (Kind::New, self.new_order())
        } else {
            self.touch_resting_order()
        };
        let event = Event { kind, order, micros: self.micros };
        if matches!(kind, Kind::New | Kind::CancelRequest { .. } | Kind::ReplaceRequest { .. }) {
            self.waiting.push_back(event);
        }
        event
    }

    /// Less likely the more orders rest, and never so likely that a short log would hold nothing else.
    fn sends_new_order(&mut self) -> bool {
        self.resting.is_empty() || self.below(MAX_RESTING * 3 / 2) + (self.resting.len() as u64) < MAX_RESTING
    }

    fn new_order(&mut self) -> Order {
        // The lower of two draws makes some accounts and symbols busier than others.
        let account = self.below(ACCOUNTS).min(self.below(ACCOUNTS));
        let choice = self.below(SYMBOLS_PER_ACCOUNT).min(self.below(SYMBOLS_PER_ACCOUNT));
        let symbol = (account * 7 + choice * 19) % SYMBOLS;
        let pair = (account * SYMBOLS_PER_ACCOUNT + choice) as usize;
        let buys = self.below(2 * MAX_LEAN as u64) as i64 - MAX_LEAN >= self.positions[pair];
        let lots = if self.below(100) == 0 { 20 + self.below(60) } else { 1 + self.below(10) };
        let cents = 1000 + symbol * 7919 % 40_000 + self.below(50);
        let id = self.next_id();
        Order { account, symbol, buys, first_id: id, id, quantity: lots * LOT, filled: 0, cents, pair }
    }

    fn touch_resting_order(&mut self) -> (Kind, Order) {
        let index = self.below(self.resting.len() as u64) as usize;
        let mut order = self.resting.swap_remove(index);
        let kind = match self.below(100) {
            0..18 => Kind::CancelRequest { id: self.next_id() },
            18..32 => Kind::ReplaceRequest { id: self.next_id(), quantity: order.filled + (1 + self.below(10)) * LOT },
            _ => {
                let leaves = order.quantity - order.filled;
                let quantity = if self.below(3) == 0 { leaves } else { (1 + self.below(leaves / LOT)) * LOT };
                order.filled += quantity;
                self.positions[order.pair] += if order.buys { quantity as i64 } else { -(quantity as i64) };
                if quantity < leaves {
                    self.resting.push(order);
                }
                Kind::Fill { quantity }
            }
        };
        (kind, order)
    }

    fn answer(&mut self, Event { kind, mut order, .. }: Event) -> (Kind, Order) {
        let refuses = self.below(40) == 0;
        let answer = match kind {
            Kind::CancelRequest { id } if refuses => Kind::RequestRejected { id, was_replace: false },
            Kind::CancelRequest { id } => Kind::Canceled { id },
            Kind::ReplaceRequest { id, .. } if refuses => Kind::RequestRejected { id, was_replace: true },
            Kind::ReplaceRequest { id, quantity } => {
                order.quantity = quantity;
                Kind::Replaced { id }
            }
            _ if refuses => Kind::Rejected,
            _ => Kind::Accepted,
        };
        match answer {
            Kind::Rejected | Kind::Canceled { .. } => {}
            Kind::Replaced { id } => self.resting.push(Order { id, ..order }),
            _ => self.resting.push(order),
        }
        (answer, order)
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// SplitMix64, written out so that no library's upgrade changes what a seed gives.
    fn below(&mut self, bound: u64) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((u128::from(mixed ^ (mixed >> 31)) * u128::from(bound)) >> 64) as u64
    }
}
