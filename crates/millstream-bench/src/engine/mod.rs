//! Benchmarks of the engine alone. Each prints one line of JSON for each thing that it measures.

pub(crate) mod commit_latency;
pub(crate) mod commit_size;
pub(crate) mod keyed_sum;
pub(crate) mod peers;
pub(crate) mod scaling;
pub(crate) mod soak;

/// The SplitMix64 mixer, which the JVM peers use too.
pub(crate) fn splitmix64(seed: u64) -> u64 {
    let mut z = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// The key and the value of an event of `keyed-sum`.
pub(crate) fn event(index: u64, keys: u64) -> (u64, u64) {
    (splitmix64(index) % keys, index % 100)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
