//! A value comes back from a commit as it went in, for each shape that serde gives a type.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;

use millstream::state::Value;
use millstream::testing::TestDriver;
use millstream::{Data, Job, sink, source};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[track_caller]
fn survives<T: Data + Clone + Debug + PartialEq>(value: T) {
    let (job, (out, got)) = (Job::new("types"), sink::collect());
    let step = job.read("in", source::iter([value.clone(), value.clone()])).stream().key_by_value(|_| ());
    let step = step.process::<Value<T>, T>("keep").on_event(|kept, value, cx| {
        kept.take().into_iter().for_each(|before| cx.emit(before));
        kept.set(value);
        Ok(())
    });
    step.stream().write("out", out);
    TestDriver::builder().harsh().build(job).unwrap().finish().unwrap();
    assert_eq!(got.take(), [value]);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Side {
    Buy,
    Sell(()),
    Swap(u8, ()),
    Cross { with: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Details {
    side: Side,
    note: Option<String>,
    marker: PhantomData<u8>,
    unit: (),
}

fn details() -> Details {
    Details { side: Side::Buy, note: None, marker: PhantomData, unit: () }
}

#[test]
fn plain_types() {
    survives((u64::MAX, i64::MIN, 0.1f32, 'é', f64::NEG_INFINITY, String::from("é\0")));
    survives(vec![Side::Buy, Side::Sell(()), Side::Swap(1, ()), Side::Cross { with: "x".into() }]);
    survives(BTreeMap::from([((1, true), details())]));
    survives((std::time::SystemTime::now(), std::net::Ipv4Addr::LOCALHOST, Ok::<u8, ()>(1)));
    survives(());
}

#[test]
fn wide_integers() {
    survives([0, 1, u64::MAX.into(), u128::MAX]);
    survives([0, -1, i64::MIN.into(), i128::MIN, i128::MAX]);
}

#[test]
fn any_json() {
    survives(json!({"none": null, "empty": [], "object": {}, "numbers": [1, -1, 1.5, 1.0], "text": "x"}));
}

#[test]
fn tagged_untagged_and_flattened_types() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        Empty,
        Full(Details),
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Nothing,
        Number(u8),
        Full(Details),
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        id: u8,
        #[serde(flatten)]
        details: Details,
    }

    survives([Tagged::Empty, Tagged::Full(details())]);
    survives([Untagged::Nothing, Untagged::Number(1), Untagged::Full(details())]);
    survives(Flat { id: 1, details: details() });
}
