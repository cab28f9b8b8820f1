//! Billing with three outputs: each charge, the transactions behind it, and each event that failed with its error.
//!
//! `cargo run --example billing`

use millstream::connect::Source;
use millstream::format::JsonLines;
use millstream::state::{List, Value};
use millstream::{Config, Error, Failure, Job, Stream, stdio};
use serde::{Deserialize, Serialize};

pub(crate) const SAMPLE: &str = r#"{"account": "ada", "action": {"buy": {"item": "tea", "cents": 300}}}
{"account": "bob", "action": {"buy": {"item": "jam", "cents": "lots"}}}
{"account": "ada", "action": {"buy": {"item": "pot", "cents": 1250}}}
{"account": "bob", "action": "close"}
{"account": "ada", "action": "close"}
"#;

#[derive(Serialize, Deserialize)]
pub(crate) struct Event {
    account: String,
    action: Action,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Buy(Transaction),
    /// Ends the account's billing period.
    Close,
}

#[derive(Serialize, Deserialize)]
struct Transaction {
    item: String,
    cents: u32,
}

#[derive(Serialize)]
pub(crate) struct Charge {
    account: String,
    invoice: u64,
    cents: u64,
}

#[derive(Serialize)]
pub(crate) struct AuditLine {
    account: String,
    invoice: u64,
    transaction: Transaction,
}

millstream::state! {
    struct Account {
        unbilled: List<Transaction>,
        invoices: Value<u64>,
    }
}

pub(crate) struct Outputs {
    pub(crate) charges: Stream<Charge>,
    pub(crate) audit: Stream<AuditLine>,
    pub(crate) failures: Stream<Failure>,
}

/// The job apart from its sinks, so that a test can give it others.
pub(crate) fn billing(job: &Job, events: impl Source<Event = Event>) -> Outputs {
    let (audited, audit) = job.side_output("audit");
    // The source and the step share one failure output.
    let (failed, failures) = job.side_output("failures");

    let charges = job
        .read("events", events)
        .failed_to(failed)
        .stream()
        .key_by(|event| event.account.as_str())
        .process::<Account, Charge>("bill")
        .emits_to(audited)
        .failed_to(failed)
        .on_event(move |state, event, cx| {
            match event.action {
                Action::Buy(transaction) => state.unbilled.push(transaction),
                // Diverting undoes nothing, so this check comes before the invoice gets a number.
                Action::Close if state.unbilled.is_empty() => cx.divert(&event, "the account has nothing to bill"),
                Action::Close => {
                    let invoice = state.invoices.get().map_or(1, |last| last + 1);
                    state.invoices.set(invoice);
                    let cents = state.unbilled.iter().map(|transaction| u64::from(transaction.cents)).sum();
                    for transaction in state.unbilled.take() {
                        cx.side(audited, AuditLine { account: event.account.clone(), invoice, transaction });
                    }
                    cx.emit(Charge { account: event.account, invoice, cents });
                }
            }
            Ok(())
        })
        .stream();
    Outputs { charges, audit, failures }
}

pub(crate) fn main() -> Result<(), Error> {
    let job = Job::new("billing");
    let outputs = billing(&job, stdio::reader("sample", SAMPLE.as_bytes(), JsonLines::new()));
    outputs.charges.write("charges", stdio::stdout(JsonLines::new()));
    outputs.audit.write("audit", stdio::stdout(JsonLines::new()));
    outputs.failures.write("failures", stdio::stderr(JsonLines::new()));
    job.run(Config::in_memory()).map(drop)
}
