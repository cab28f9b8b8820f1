//! How sources move time: partitions, idleness, quiet, outliers and alignment.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use millstream::connect::{Intake, Partition, Source, SourceContext, SourceStatus};
use millstream::testing::{self, TestDriver};
use millstream::window::Window;
use millstream::{BoxError, Config, Job, Stream, Timestamp, sink, source};

use crate::rig::{WAYS, at, secs, tap};
use crate::support::assert_says;

/// Two partitions of seconds, and whether each has more that it cannot give yet.
#[derive(Clone, Default)]
struct Topic(Arc<Mutex<Shelves>>);

#[derive(Default)]
struct Shelves {
    records: [VecDeque<i64>; 2],
    lagging: [bool; 2],
    /// It promises the latest time.
    closed: [bool; 2],
    tags: Vec<Partition>,
    waker: Option<Waker>,
}

impl Topic {
    fn change(&self, driver: &mut TestDriver, change: impl FnOnce(&mut Shelves)) {
        change(&mut self.0.lock().unwrap());
        self.0.lock().unwrap().waker.iter().for_each(Waker::wake_by_ref);
        driver.run().unwrap();
    }

    fn send(&self, driver: &mut TestDriver, partition: usize, seconds: impl IntoIterator<Item = i64>) {
        self.change(driver, |shelves| shelves.records[partition].extend(seconds));
    }
}

impl Source for Topic {
    type Event = i64;
    type Position = ();

    fn open(&mut self, _: Option<()>, context: &SourceContext) -> Result<(), BoxError> {
        self.0.lock().unwrap().waker = Some(context.waker().clone());
        Ok(())
    }

    fn read(&mut self, intake: &mut Intake<i64>) -> Result<SourceStatus, BoxError> {
        let Shelves { records, lagging, closed, tags, .. } = &mut *self.0.lock().unwrap();
        if tags.is_empty() {
            tags.extend(["even", "odd"].map(|name| intake.add_partition(name, "offset")));
        }
        for (((&tag, records), &lagging), &closed) in tags.iter().zip(records).zip(&*lagging).zip(&*closed) {
            intake.select(tag);
            let count = if intake.is_ahead() { 0 } else { intake.room().min(records.len()) };
            records.drain(..count).for_each(|second| intake.push_at(0, at(second), second));
            intake.set_behind(lagging || !records.is_empty());
            if closed {
                intake.advance_watermark(Timestamp::MAX);
            }
        }
        Ok(if intake.room() == 0 { SourceStatus::More } else { SourceStatus::Idle })
    }

    fn position(&mut self) {}
}

/// Counts by ten seconds in the step `tens`, and gives each window's start and count.
fn tens(seconds: Stream<i64>) -> impl Fn() -> Vec<(i64, u64)> {
    let panes = seconds.key_by_value(|_| ()).window("tens", Window::tumbling(secs(10))).count();
    tap(panes.map(|pane| (pane.span().start().unix_secs(), pane.into_value())), "out")
}

#[test]
fn time_goes_by_the_slowest_partition_until_that_is_idle() {
    for way in WAYS {
        let (job, topic) = (Job::new("test"), Topic::default());
        let got = tens(job.read("in", topic.clone()).record_time().idle_after(secs(60)).stream());
        let mut driver = way.drive(job);
        topic.send(&mut driver, 0, [1, 15]);
        driver.advance(secs(59)).unwrap();
        topic.send(&mut driver, 0, [25]);
        assert_eq!(got(), []);
        driver.advance(secs(1)).unwrap();
        assert_eq!(got(), [(0, 1), (10, 1)], "a partition that never had a record");

        topic.send(&mut driver, 1, [26]);
        topic.send(&mut driver, 0, [45]);
        assert_eq!((got(), driver.watermark("tens").unwrap()), (vec![], at(26)), "it counts again");
        topic.change(&mut driver, |shelves| shelves.lagging[1] = true);
        driver.advance(secs(600)).unwrap();
        assert_eq!(got(), [], "one that is behind is not idle");
        topic.send(&mut driver, 1, [31]);
        assert_eq!(got(), [(20, 2)]);
    }
}

#[test]
fn a_source_that_is_held_back_is_not_idle() {
    // A throttle needs its whole stream.
    for way in WAYS.into_iter().filter(|way| way.shards == 1) {
        let (job, (fast_in, fast), (slow_in, slow)) = (Job::new("test"), testing::input(), testing::input());
        let read =
            |name, source| job.read(name, source).event_time(|&second: &i64| at(second)).idle_after(secs(1)).stream();
        let got = tens(read("slow", slow).throttle("pace", 1, secs(100)).union(read("fast", fast)));
        let mut driver = way.drive(job);
        driver.push_all(&slow_in, [1, 2]).unwrap();
        driver.push_all(&slow_in, [3, 4]).unwrap();
        driver.push(&fast_in, 50).unwrap();
        driver.advance(secs(299)).unwrap();
        assert_eq!(got(), []);
        driver.advance(secs(2)).unwrap();
        assert_eq!(got(), [(0, 4)]);
    }
}

#[test]
fn the_last_window_of_a_quiet_stream_closes_by_the_wall_clock() {
    for way in WAYS {
        let (job, (input, source)) = (Job::new("test"), testing::input());
        let got = tens(
            job.read("in", source)
                .event_time(|&second| at(second))
                .disorder(secs(2))
                .advance_when_quiet(secs(3))
                .stream(),
        );
        let mut driver = way.drive(job);
        driver.push(&input, 1004).unwrap();
        driver.advance(secs(7)).unwrap();
        assert_eq!((got(), driver.watermark("tens").unwrap()), (vec![], at(1009)));
        driver.advance(secs(1)).unwrap();
        assert_eq!(got(), [(1000, 1)]);
    }
}

#[test]
fn a_time_far_ahead_is_set_aside_and_makes_nothing_late() {
    for (way, by_clock) in WAYS.into_iter().zip([true, false, false, true].into_iter().cycle()) {
        let job = Job::new("test");
        let (ahead, outliers) = job.side_output("ahead");
        let timed =
            job.read("in", source::iter([1, 99_999_999, 2, 88_888_888, 11, 3])).event_time(|&second| at(second));
        let timed = if by_clock { timed.max_ahead(secs(3600), ahead) } else { timed.max_jump(secs(3600), ahead) };
        let (got, outliers) = (tens(timed.stream()), tap(outliers, "outliers"));
        way.drive(job).finish().unwrap();
        assert_eq!((got(), outliers()), (vec![(0, 2), (10, 1)], vec![99_999_999, 88_888_888]));
    }
}

#[test]
fn a_fast_source_waits_for_a_slow_one_that_it_is_aligned_with() {
    for workers in [1, 4] {
        let (job, latest) = (Job::new("test"), [(); 2].map(|()| Arc::new(AtomicI64::new(0))));
        let read = |name, step: usize, own: usize| {
            let latest = latest.clone();
            let timed = job.read(name, source::iter((0..200_000).step_by(step))).event_time(move |&second| {
                latest[own].store(second, Relaxed);
                // Besides the span, each may be a read ahead.
                assert!(own == 1 || second - latest[1].load(Relaxed) <= 1000 + 257 * 20);
                at(second)
            });
            timed.aligned(secs(1000)).stream()
        };
        let got = tens(read("fast", 20, 0).union(read("slow", 1, 1)));
        job.run(Config::in_memory().workers(workers)).unwrap();
        assert_eq!(got().iter().map(|(_, count)| count).sum::<u64>(), 210_000);
    }
}

#[test]
fn a_zip_or_a_concat_of_different_aligned_sources_is_refused() {
    type Meet = fn(Stream<i64>, Stream<i64>);
    let meetings: [Meet; 2] =
        [|one, other| one.zip("meet").and(other).stream().discard(), |one, other| one.concat("meet", other).discard()];
    let read = |job: &Job, name| job.read(name, source::iter(0..9)).event_time(|&second| at(second));
    for meet in meetings {
        let job = Job::new("test");
        let [one, other] = ["a", "b"].map(|name| read(&job, name).aligned(secs(1)).stream());
        meet(one.map(|second| second), other);
        assert_says(job.run(Config::in_memory()).unwrap_err(), &["\"meet\"", "[\"a\", \"b\"]", "`aligned`"]);

        let job = Job::new("test");
        let [one, other] = read(&job, "a").aligned(secs(1)).stream().tee();
        meet(one, other.union(read(&job, "b").stream()));
        job.run(Config::in_memory()).unwrap();
    }
}

#[test]
fn a_partition_that_is_ahead_is_passed_over_until_the_other_catches_up() {
    let (job, topic) = (Job::new("test"), Topic::default());
    let got = tap(job.read("in", topic.clone()).record_time().aligned(secs(100)).stream(), "out");
    let mut driver = TestDriver::new(job).unwrap();
    topic.send(&mut driver, 1, [0]);
    topic.send(&mut driver, 0, [500]);
    topic.send(&mut driver, 0, [501]);
    assert_eq!(got(), [0, 500]);
    topic.send(&mut driver, 1, [400]);
    assert_eq!(got(), [400, 501]);
}

#[test]
fn a_source_without_times_of_its_own_says_so() {
    let job = Job::new("test");
    job.read("in", source::iter([1])).record_time().stream().discard();
    assert_says(job.run(Config::in_memory()).unwrap_err(), &["source \"in\", at in record 1", "Use `event_time`"]);
}

#[test]
fn no_watermark_overtakes_a_call_in_flight() {
    for way in WAYS {
        let (job, (input, source)) = (Job::new("test"), testing::input());
        let seconds = job.read("in", source).event_time(|&second: &i64| at(second)).stream();
        let slow = seconds.map_async("slow", async |&second, call| {
            call.sleep(secs(if second == 1 { 60 } else { 0 })).await;
            Ok(second)
        });
        let got = tens(slow.unordered().stream());
        let mut driver = way.drive(job);
        driver.push_all(&input, [1, 2, 35]).unwrap();
        assert_eq!((got(), driver.watermark("tens").unwrap()), (vec![], Timestamp::MIN));
        driver.advance(secs(60)).unwrap();
        assert_eq!(got(), [(0, 2)]);
    }
}

#[test]
fn an_idle_partition_counts_again_as_soon_as_it_has_a_backlog() {
    let (job, topic) = (Job::new("test"), Topic::default());
    let _got = tens(job.read("in", topic.clone()).record_time().idle_after(secs(60)).stream());
    let mut driver = TestDriver::new(job).unwrap();
    topic.send(&mut driver, 0, [20]);
    topic.send(&mut driver, 1, [5]);
    driver.advance(secs(60)).unwrap();
    assert_eq!(driver.watermark("tens").unwrap(), at(20), "when all are idle, the latest counts");
    topic.change(&mut driver, |shelves| shelves.lagging[1] = true);
    topic.send(&mut driver, 0, [90]);
    assert_eq!(driver.watermark("tens").unwrap(), at(20), "it neither goes on nor back");
}

#[test]
fn a_partition_is_not_idle_for_the_time_that_a_full_sink_held_up_one_read() {
    let (job, topic, (slow, shown)) = (Job::new("test"), Topic::default(), sink::channel(1));
    let seconds = job.read("in", topic.clone()).record_time().idle_after(secs(60)).stream();
    let got = tens(seconds.also_write("slow", slow));
    let mut driver = TestDriver::new(job).unwrap();
    topic.send(&mut driver, 1, [500]);
    // Each second record is behind the watermark, so the read is sent in many parts.
    topic.send(&mut driver, 0, (0..20).flat_map(|ten| [ten * 10 + 5, ten * 10]).chain([1000]));
    topic.send(&mut driver, 1, [600]);
    driver.advance(secs(600)).unwrap();
    while shown.try_recv().is_some() {
        driver.run().unwrap();
    }
    driver.finish().unwrap();
    assert!(got().contains(&(600, 1)));
}

#[test]
fn a_source_is_loaded_once_each_partition_has_caught_up() {
    let (job, topic) = (Job::new("test"), Topic::default());
    topic.0.lock().unwrap().lagging = [true; 2];
    let rows = job.read("rows", topic.clone()).stream().key_by_value(|_| ());
    let events = job.read("in", source::iter([()])).stream().key_by(|key| key);
    let got = tap(events.join_table("join", rows, Some).when_loaded().left(), "out");
    let mut driver = TestDriver::new(job).unwrap();
    for (lagging, count) in [([true, true], 0), ([false, true], 0), ([true, false], 1)] {
        topic.change(&mut driver, |shelves| shelves.lagging = lagging);
        assert_eq!(got().len(), count);
    }
}

#[test]
fn panes_are_in_time_for_a_window_after_them() {
    for workers in 1..=4 {
        let job = Job::new("test");
        let seconds = job.read("in", source::iter((0..30_000).map(|n| n ^ 3))).event_time(|&second| at(second));
        let keyed = seconds.disorder(secs(3)).stream().key_by_value(|second| second % 7);
        let panes = keyed.window("fives", Window::tumbling(secs(5))).count();
        let got = tens(panes.flat_map(|pane| 0..pane.into_value() as i64));
        job.run(Config::in_memory().workers(workers)).unwrap();
        assert_eq!(got(), Vec::from_iter((0..3000).map(|ten| (ten * 10, 10))));
    }
}

#[test]
fn a_closed_partition_counts_as_idle_until_all_are_closed() {
    let (job, topic) = (Job::new("test"), Topic::default());
    let got = tens(job.read("in", topic.clone()).record_time().idle_after(secs(60)).stream());
    let mut driver = TestDriver::new(job).unwrap();
    topic.send(&mut driver, 0, [5, 25]);
    topic.change(&mut driver, |shelves| shelves.closed[0] = true);
    assert_eq!(got(), []);
    driver.advance(secs(60)).unwrap();
    assert_eq!((got(), driver.watermark("tens").unwrap()), (vec![(0, 1)], at(25)));
    topic.change(&mut driver, |shelves| shelves.closed[1] = true);
    assert_eq!(got(), [(20, 1)]);
}
