//! Random order flow against a model that knows which order each message means, keeps everything in plain lists, and
//! adds up the book from scratch after every message.

use millstream_limits::Limits;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rust_decimal::Decimal;

use crate::support::{Setup, log};

const LIMIT: i64 = 15;

#[derive(Clone, Copy, Debug)]
enum Action {
    New,
    Duplicate,
    Cancel,
    Replace,
    Replaced,
    RejectReplace,
    Fill,
    FillWithoutCum,
    LastFill,
    Bust,
    Restate,
    Status,
    Canceled,
    DoneForDay,
    Repeat,
}

/// An action, a quantity in halves, and a number that makes every other choice.
type Step = (Action, i64, usize);

#[derive(Default)]
struct Order {
    session: usize,
    pair: (usize, usize),
    buys: bool,
    lasting: bool,
    quantity: Decimal,
    filled: Decimal,
    ended: bool,
    /// The ClOrdIDs that were accepted.
    ids: Vec<String>,
    pending: Vec<(String, Decimal)>,
    reports: Vec<String>,
}

impl Order {
    fn open(&self) -> Decimal {
        let most = self.pending.iter().map(|(_, quantity)| *quantity).fold(self.quantity, Decimal::max);
        if self.ended { Decimal::ZERO } else { (most - self.filled).max(Decimal::ZERO) }
    }
}

#[derive(Default)]
struct Model {
    orders: Vec<Order>,
    /// Each session counts its own ids, so that the two sessions have the same ones.
    last_ids: [usize; 2],
    messages: Vec<String>,
    expected: Vec<(String, String, [Decimal; 3], bool)>,
}

impl Model {
    fn next_id(&mut self, session: usize) -> String {
        self.last_ids[session] += 1;
        self.last_ids[session].to_string()
    }

    fn step(&mut self, (action, halves, choice): Step) {
        let quantity = Decimal::new(halves * 5, 1);
        if matches!(action, Action::New) || self.orders.is_empty() {
            let bit = |place: usize| choice >> place & 1;
            let (session, pair, buys, lasting) = (bit(0), (bit(1), bit(2)), bit(3) == 1, bit(4) == 1);
            let id = self.next_id(session);
            let (side, time_in_force) = (if buys { 1 } else { 2 }, u8::from(lasting));
            let message = format!(
                "D 49=C{session} 11={id} 1=A{} 55=S{} 54={side} 59={time_in_force} 38={quantity}",
                pair.0, pair.1
            );
            self.orders.push(Order { session, pair, buys, lasting, quantity, ids: vec![id], ..Order::default() });
            return self.send(message, self.orders.len() - 1);
        }

        let (index, choice) = (choice % self.orders.len(), choice / self.orders.len());
        let session = self.orders[index].session;
        let fresh = self.next_id(session);
        let order = &mut self.orders[index];
        let known = order.ids[choice % order.ids.len()].clone();
        let pending = choice % order.pending.len().max(1);
        // Once the venue has given its id, a report may have only that.
        let named = if order.reports.is_empty() || choice % 3 > 0 { format!("11={known}") } else { "11=".to_owned() };
        let report = match action {
            Action::Duplicate if order.open() > Decimal::ZERO => {
                return self.send(format!("D 49=C{session} 11={known} 38=99"), index);
            }
            Action::Cancel => return self.send(format!("F 49=C{session} 11={fresh} 41={known}"), index),
            Action::Replace => {
                order.pending.push((fresh.clone(), quantity));
                return self.send(format!("G 49=C{session} 11={fresh} 41={known} 38={quantity}"), index);
            }
            Action::RejectReplace if !order.pending.is_empty() => {
                let (id, _) = order.pending.remove(pending);
                return self.send(format!("9 56=C{session} 11={id} 41={known}"), index);
            }
            Action::Repeat if !order.reports.is_empty() => {
                let report = order.reports[choice % order.reports.len()].clone();
                return self.send(report, index);
            }
            Action::Replaced if !order.pending.is_empty() => {
                let (id, quantity) = order.pending.drain(..=pending).next_back().unwrap();
                order.quantity = quantity;
                order.ids.push(id.clone());
                format!("11={id} 41={known} 150=5 38={quantity} 14={}", order.filled)
            }
            Action::Fill => {
                order.filled += quantity;
                format!("{named} 150=F 39=1 32={quantity} 14={}", order.filled)
            }
            Action::FillWithoutCum => {
                order.filled += quantity;
                format!("{named} 150=1 32={quantity}")
            }
            Action::LastFill => {
                order.filled += quantity;
                order.quantity = order.filled;
                format!("{named} 150=F 39=2 32={quantity} 14={}", order.filled)
            }
            Action::Bust => {
                order.filled = (order.filled - quantity).max(Decimal::ZERO);
                format!("{named} 150=H 32=0 14={}", order.filled)
            }
            Action::Restate => {
                order.quantity = quantity;
                format!("{named} 150=D 38={quantity}")
            }
            Action::Canceled => {
                order.ended = true;
                format!("{named} 150=4 39=4 151=7")
            }
            Action::DoneForDay => {
                order.ended |= !order.lasting;
                format!("{named} 150=3 39=3")
            }
            _ => {
                order.filled = order.filled.max(quantity);
                format!("{named} 150=I 32=9 14={quantity} 151=0")
            }
        };
        // Long ExecIDs soon outgrow what an order holds itself, and every order has the same ones.
        let report = format!("8 56=C{session} 1= 55= 54= 37=V{index} 17=E{:050} {report}", order.reports.len());
        order.reports.push(report.clone());
        self.send(report, index);
    }

    fn send(&mut self, message: String, index: usize) {
        let pair = self.orders[index].pair;
        let sum = |buys: bool, of: fn(&Order) -> Decimal| -> Decimal {
            self.orders.iter().filter(|order| order.pair == pair && order.buys == buys).map(of).sum()
        };
        let position = sum(true, |order| order.filled) - sum(false, |order| order.filled);
        let (open_buy, open_sell) = (sum(true, Order::open), sum(false, Order::open));
        let breached = position + open_buy > LIMIT.into() || open_sell - position > LIMIT.into();
        self.expected.push((format!("A{}", pair.0), format!("S{}", pair.1), [position, open_buy, open_sell], breached));
        self.messages.push(message);
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    use Action::*;
    let actions = vec![
        New,
        Duplicate,
        Cancel,
        Replace,
        Replace,
        Replace,
        Replace,
        Replaced,
        RejectReplace,
        RejectReplace,
        Fill,
        FillWithoutCum,
        LastFill,
        Bust,
        Restate,
        Status,
        Canceled,
        DoneForDay,
        Repeat,
        Repeat,
    ];
    prop::collection::vec((prop::sample::select(actions), 0..40i64, 0..100_000usize), 1..120)
}

fn check(steps: Vec<Step>, workers: usize, through_protobuf: bool, harsh: bool) -> Result<(), TestCaseError> {
    let mut model = Model::default();
    steps.into_iter().for_each(|step| model.step(step));
    let setup = Setup { workers, through_protobuf, limits: Limits::uniform(LIMIT.into()), ..Setup::default() };
    let run = if harsh { setup.run_harshly(log(&model.messages)) } else { setup.run(log(&model.messages)) };
    prop_assert_eq!(run.answers.len(), model.expected.len());
    for (at, (answer, expected)) in run.answers.iter().zip(model.expected).enumerate() {
        let numbers = [answer.position(), answer.open_buy(), answer.open_sell()];
        let got = (answer.account().to_owned(), answer.symbol().to_owned(), numbers, answer.breached());
        prop_assert_eq!(got, expected, "after {:#?}", &model.messages[..=at]);
    }
    Ok(())
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(config(300))]
    #[test]
    fn every_answer_is_the_models(steps in steps(), workers in 1..=4usize, through_protobuf: bool) {
        check(steps, workers, through_protobuf, false)?;
    }
}

proptest! {
    #![proptest_config(config(12))]
    #[test]
    fn every_answer_is_the_models_through_restores(steps in steps(), workers in 1..=4usize, through_protobuf: bool) {
        check(steps, workers, through_protobuf, true)?;
    }
}
