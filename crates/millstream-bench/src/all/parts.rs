//! What is run, and what is asked of it.

use super::targets::{Rule, Target};
use crate::bound::Bound::{self, AtLeast, AtMost, Under};

pub(super) struct Part {
    pub(super) name: &'static str,
    pub(super) steps: &'static [Step],
    /// Besides those that a step prints a table of.
    pub(super) targets: &'static [Target],
}

impl Part {
    pub(super) fn runs_the_command(&self) -> bool {
        [KAFKA.name, SHARDS.name].contains(&self.name)
    }
}

pub(super) struct Step {
    pub(super) name: &'static str,
    pub(super) runs: usize,
    /// Runs in a new folder. `{a|b}` is `b` in a quick run, and `'a b'` is one word. A path in `KEPT` lasts for the part, and
    /// one in `OUT` for good.
    pub(super) line: &'static str,
}

const fn step(name: &'static str, runs: usize, line: &'static str) -> Step {
    Step { name, runs, line }
}

const fn ratio(work: &'static str, ours: &'static str, other: &'static str, bound: Bound) -> Target {
    Target { work, ours, other: Some(other), rule: Rule::Of(bound) }
}

const fn excess(work: &'static str, ours: &'static str, other: &'static str, bound: Bound) -> Target {
    Target { work, ours, other: Some(other), rule: Rule::Excess(bound) }
}

const fn alone(work: &'static str, ours: &'static str, bound: Bound) -> Target {
    Target { work, ours, other: None, rule: Rule::Of(bound) }
}

const fn shown(work: &'static str, ours: &'static str, other: Option<&'static str>) -> Target {
    Target { work, ours, other, rule: Rule::None }
}

pub(super) const PARTS: &[Part] = &[KAFKA, SHARDS, ENGINE, FORKS, NEXMARK, TIERED, MONITOR, POSTGRES, LEVEL];

#[rustfmt::skip]
const KAFKA: Part = Part {
    name: "kafka",
    steps: &[
        step("tuned", 1, "kafka --plot OUT/latency.svg {--runs 3 --warmup 50000 --idle-s 10 \
            --events rules=100000,at-least-once=150000,restart=120000,idle=10000|--runs 1 --warmup 1000 --peer-warmup 1000 \
            --idle-s 1 --warm-s 1 --burst 1000 --events 20000,restart=80000}"),
        // Flink drains a backlog fastest with checkpoints that are far too rare for latency.
        step("drain", 1, "kafka --rows drain --flink-args '--commit-ms 2000 --buffer-ms 100' \
            {--runs 2 --warm-s 30|--runs 1 --warm-s 0 --warmup 1000 --peer-warmup 1000 --events 20000}"),
        step("stock", 1, "kafka --stock --sides millstream,bare \
            {--runs 3 --warm-s 40 --warmup 20000 --events 200000|--runs 1 --warm-s 0 --warmup 1000 --events 10000}"),
    ],
    targets: &[],
};

#[rustfmt::skip]
const SHARDS: Part = Part {
    name: "shards",
    steps: &[step("shards", 1, "shards {--seconds 10|--seconds 1 --runs 1 --faults 1 --warm-s 0 --rows handover,shuffle}")],
    targets: &[],
};

#[rustfmt::skip]
const ENGINE: Part = Part {
    name: "engine",
    steps: &[
        step("memory", 5, "keyed-sum {|--events 10000}"),
        step("timely", 5, "keyed-sum --peer timely {|--events 10000}"),
        step("metrics", 5, "keyed-sum --metrics {|--events 10000}"),
        step("commits", 5, "keyed-sum --state state {|--events 10000}"),
        step("cached", 3, "keyed-sum --state state --cache 256MiB {|--events 10000}"),
        step("flink", 1, "peers/run keyed-sum flink --keys 100000 {--events 30000000 --runs 3|--events 10000 --warmup-s 0}"),
        step("scaling", 1, "scaling {|--events 100 --runs 1}"),
        step("latency", 3, "commit-latency --events {30000|100}"),
        step("size", 1, "commit-size {|--few 200 --many 1000 --commits 5}"),
    ],
    targets: &[
        ratio("A running sum beside timely, events/s", "memory/events_per_s", "timely/events_per_s", AtLeast(1.0)),
        ratio("With metrics and without", "metrics/events_per_s", "memory/events_per_s", AtLeast(0.97)),
        ratio("With commits and without", "commits/events_per_s", "memory/events_per_s", AtLeast(0.6)),
        ratio("With commits, beside Flink", "commits/events_per_s", "flink/events_per_s", AtLeast(15.0)),
        ratio("All in a cache, and with none", "cached/events_per_s", "commits/events_per_s", AtLeast(0.8)),
        ratio("Two workers and one, events/s", "scaling/two_workers_per_s", "scaling/one_worker_per_s", AtLeast(1.7)),
        ratio("To a committed line, beside two fsyncs and 0.2, ms", "latency/mean_ms", "latency/target_mean_ms", AtMost(1.0)),
        shown("Its median, beside the mean of a bare fsync, ms", "latency/p50_ms", Some("latency/bare_mean_ms")),
        ratio("A commit among 10M keys and 10,000, µs", "size/many_us", "size/few_us", AtMost(1.2)),
    ],
};

#[rustfmt::skip]
const FORKS: Part = Part {
    name: "forks",
    steps: &[
        step("inline", 3, "fork-join --events {100000000|100}"),
        step("pekko", 1, "peers/run fork-join pekko {--events 20000000 --runs 3|--events 100 --warmup-s 0}"),
        step("fan-in", 3, "fan-in --events {20000000|100}"),
        step("flink", 1, "peers/run fork-join flink {--events 20000000 --runs 3|--events 100 --warmup-s 0}"),
        step("async", 3, "fork-join --async --events {5000000|100}"),
        step("pekko-async", 1, "peers/run fork-join pekko --async {--events 5000000 --runs 3|--events 100 --warmup-s 0}"),
        step("paced", 3, "fork-join --async --rate 5000 --events {15000|100}"),
        step("pekko-paced", 1, "peers/run fork-join pekko --async --rate 5000 {--events 15000 --runs 3|--events 100 --warmup-s 0}"),
        step("waits", 3, "fork-waits --events {15000|10}"),
        step("pooled", 3, "fork-pooled --events {1000|3}"),
        step("calls", 3, "commit-calls {--commits 2000|--few 2 --many 20 --commits 5}"),
    ],
    targets: &[
        ratio("Two inline branches beside Pekko, events/s", "inline/events_per_s", "pekko/events_per_s", AtLeast(5.0)),
        ratio("The same beside Flink", "inline/events_per_s", "flink/events_per_s", AtLeast(5.0)),
        ratio("Fan-in by id beside Flink, events/s", "fan-in/events_per_s", "flink/events_per_s", AtLeast(3.0)),
        ratio("Two async branches beside Pekko, events/s", "async/events_per_s", "pekko-async/events_per_s", AtLeast(2.0)),
        ratio("The same at 5,000/s, p50 in µs", "paced/p50_us", "pekko-paced/p50_us", Under(1.0)),
        excess("Sleeps of 10 and 30 ms beside a bare one, p50 in µs", "waits/p50_us", "waits/bare/p50_us", AtMost(1000.0)),
        alone("Two pooled branches of 1 ms, p50 in µs", "pooled/p50_us", AtMost(1300.0)),
        shown("Their p99", "pooled/p99_us", None),
        ratio("A commit with 100,000 calls in flight and 100, µs", "calls/many_us", "calls/few_us", AtMost(1.2)),
    ],
};

#[rustfmt::skip]
const NEXMARK: Part = Part {
    name: "nexmark",
    steps: &[step("query", 1, "nexmark --flink {|--events 100000 --runs 1 --flink-args '--warmup-s 0'}")],
    targets: &[
        ratio("Query 3 beside Flink, events/s", "query:3/events_per_s", "query:3/flink_events_per_s", AtLeast(2.0)),
        ratio("Query 5", "query:5/events_per_s", "query:5/flink_events_per_s", AtLeast(2.0)),
        ratio("Query 7", "query:7/events_per_s", "query:7/flink_events_per_s", AtLeast(2.0)),
        ratio("Query 8", "query:8/events_per_s", "query:8/flink_events_per_s", AtLeast(2.0)),
        ratio("Query 11", "query:11/events_per_s", "query:11/flink_events_per_s", AtLeast(2.0)),
        alone("The geometric mean of those ratios", "query/geometric_mean", AtLeast(5.0)),
    ],
};

#[rustfmt::skip]
const TIERED: Part = Part {
    name: "tiered",
    steps: &[
        step("small-load", 1, "tiered load --state KEPT/small --keys {2000000|100000}"),
        step("load", 1, "tiered load --state KEPT/large --keys {20000000|1000}"),
        step("cold", 1, "tiered rate --state KEPT/small --cold --store-latency-ms 10 \
            {--keys 2000000 --events 40000 --warmup 10000 --runs 3|--keys 100000 --events 100 --warmup 10}"),
        step("single", 1, "tiered rate --state KEPT/small --cold --store-latency-ms 10 --one-at-a-time --warmup 10 \
            {--keys 2000000 --events 100 --runs 3|--keys 100000 --events 5}"),
        step("beside", 1, "tiered beside --state KEPT/small --store-latency-ms 10 {--keys 2000000 --runs 5|--keys 100000 --runs 1}"),
        step("zipf", 1, "tiered rate --state KEPT/large \
            {--keys 20000000 --events 400000 --warmup 1000000 --runs 3|--keys 1000 --events 100 --warmup 10}"),
        step("flink", 1, "peers/run tiered flink --memory-mib 435 \
            {--keys 20000000 --events 400000 --warmup 1000000 --runs 3|--keys 1000 --events 100 --warmup 10}"),
        step("small-start", 3, "tiered rate --state KEPT/small --events 10 --warmup 10 --keys {2000000|100000}"),
        step("start", 3, "tiered rate --state KEPT/large --events 10 --warmup 10 --keys {20000000|1000}"),
    ],
    targets: &[
        ratio("Cold keys, and one read at a time, events/s", "cold/events_per_s", "single/events_per_s", AtLeast(100.0)),
        excess("Cached keys beside cold ones and alone, p99 in µs", "beside:cached, beside cold/p99_us", "beside:cached, alone/p99_us", AtMost(1000.0)),
        ratio("Zipf keys among 20M beside Flink, events/s", "zipf/events_per_s", "flink/events_per_s", AtLeast(3.0)),
        alone("Memory in that run, MiB", "zipf/peak_mib", AtMost(512.0)),
        alone("Memory in the load of those keys, MiB", "load/peak_mib", AtMost(512.0)),
        shown("The load of 20M keys and 2M, keys/s", "load/keys_per_s", Some("small-load/keys_per_s")),
        ratio("To the first answer with 20M keys and 2M, ms", "start/first_answer_ms", "small-start/first_answer_ms", AtMost(1.5)),
    ],
};

#[rustfmt::skip]
const MONITOR: Part = Part {
    name: "monitor",
    steps: &[
        step("file", 1, "fix-file {|--events 1000 --runs 1}"),
        step("tenfold", 1, "fix-file --sides job --runs 1 --events {10000000|10000}"),
        step("rules", 1, "rules {--runs 3|--events 1000 --runs 1}"),
        step("account", 1, "large-account {--events 300000 --runs 3|--events 100 --runs 1 --symbols 50 --orders 300}"),
        step("reload", 1, "reload {--rounds 5 --window 12000|--rounds 1 --window 3000 --rows 1000 --rate 2000}"),
    ],
    targets: &[
        ratio("The job beside `hotfix-message`, messages/s", "file/job/messages_per_second", "file/hotfix/messages_per_second", AtLeast(2.0)),
        ratio("Beside a plain loop, s", "file/job/seconds", "file/plain/seconds", AtMost(1.25)),
        alone("Memory, MiB", "file/job/peak_mib", AtMost(256.0)),
        shown("Ten million messages and one, s", "tenfold/job/seconds", Some("file/job/seconds")),
        shown("Their memory, MiB", "tenfold/job/peak_mib", Some("file/job/peak_mib")),
        ratio("Every limit and 100 rules, and one limit, messages/s", "rules/shipped/messages_per_second", "rules/position/messages_per_second", AtLeast(1.0 / 3.0)),
        ratio("10,000 rules and 100, messages/s", "rules/named_10000/messages_per_second", "rules/shipped/messages_per_second", AtLeast(1.0 / 1.5)),
        ratio("A large account and a small one, messages/s", "account/large/messages_per_second", "account/small/messages_per_second", AtLeast(0.5)),
        excess("The slowest answer when one row is reloaded and none, ms", "reload/one_row_differs_slowest_ms", "reload/quiet_slowest_ms", AtMost(50.0)),
        excess("The same when all rows differ", "reload/all_rows_differ_slowest_ms", "reload/quiet_slowest_ms", AtMost(50.0)),
    ],
};

#[rustfmt::skip]
const POSTGRES: Part = Part {
    name: "postgres",
    steps: &[
        step("append", 1, "postgres {|--rows 1000 --runs 1 --events 10}"),
        step("upsert", 1, "postgres --upsert {--runs 2 --events 500|--rows 1000 --runs 1 --events 10}"),
    ],
    targets: &[
        ratio("Appends beside the bare loop, rows/s", "append/rows_per_s", "append/bare_rows_per_s", AtLeast(0.7)),
        shown("Beside a bare `COPY`, which cannot upsert", "append/rows_per_s", Some("append/copy_rows_per_s")),
        ratio("Upserts, rows/s", "upsert/rows_per_s", "upsert/bare_rows_per_s", AtLeast(0.7)),
        shown("From an event to its appended row, p50 in µs", "append/p50_us", Some("append/bare_p50_us")),
        shown("To its upserted row", "upsert/p50_us", Some("upsert/bare_p50_us")),
    ],
};

#[rustfmt::skip]
const LEVEL: Part = Part {
    name: "level",
    steps: &[step("minute", 1, "soak --minutes {10|1}")],
    targets: &[
        shown("Each minute's peak of memory, MiB", "minute/peak_memory_mib", None),
        shown("Of the log, MiB", "minute/peak_log_mib", None),
        shown("Of the store, MiB", "minute/peak_store_mib", None),
        shown("A restart after each minute, ms", "minute/recovery_ms", None),
    ],
};
