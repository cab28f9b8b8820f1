//! Steps with several inputs, and inputs that wait for others.

use millstream::state::{List, Map, Value};
use millstream::testing::{self, TestDriver};
use millstream::window::Window;
use millstream::{Config, ErrorKind, Job, KeyedStream, Process, SideInput, file, sink, source};

use crate::rig::{Event, WAYS, at, by_hand, secs, tap};
use crate::support::{Folder, assert_says, sorted};

/// A step that emits each event's id with how many events the side input has had.
fn counting(
    events: KeyedStream<u8, Event>,
    side: SideInput<List<Event>>,
) -> Process<u8, Event, Value<()>, (u32, usize)> {
    events.process("look").on_event(move |_, (_, _, id), cx| {
        cx.emit((id, cx.get(side).len()));
        Ok(())
    })
}

#[test]
fn a_value_a_list_and_a_map_change_while_the_job_runs() {
    for way in WAYS {
        let (job, (changes_in, changes), (keys_in, keys)) =
            (Job::new("test"), testing::input::<(u8, Option<u32>)>(), testing::input::<u8>());
        let [a, b, c] = job.read("changes", changes).stream().tee();
        let (value, list, map) = (a.side_value("value"), b.side_list("list"), c.side_map("map", |change| change));
        let [first, second] = job.read("keys", keys).stream().tee().map(|keys| keys.key_by(|key| key));
        let all =
            first.process::<Value<()>, _>("all").reads(value).reads(list).reads(map).on_event(move |_, key, cx| {
                cx.emit((
                    key,
                    cx.get(value).get().map(|change| change.0),
                    cx.get(list).len(),
                    cx.get(map).get(&key).copied(),
                ));
                Ok(())
            });
        let sizes = second.process::<Value<()>, _>("sizes").reads(map).on_event(move |_, _, cx| {
            cx.emit(cx.get(map).len());
            Ok(())
        });
        let (all, sizes) = (tap(all.stream(), "out"), tap(sizes.stream(), "sizes out"));
        let mut driver = way.drive(job);
        driver.push(&keys_in, 1).unwrap();
        assert_eq!((all(), sizes()), (vec![(1, None, 0, None)], vec![0]));
        driver.push_all(&changes_in, (0..8).map(|key| (key, Some(u32::from(key) * 10))).chain([(3, None)])).unwrap();
        driver.push_all(&keys_in, 0..8).unwrap();
        let expected = (0..8).map(|key| (key, Some(3), 9, (key != 3).then_some(u32::from(key) * 10)));
        assert_eq!((sorted(all()), sizes()), (expected.collect(), vec![7; 8]));
    }
}

#[test]
fn events_wait_until_the_side_input_is_loaded_and_commits_go_on() {
    // With shards, the shuffle takes what the step does not.
    for way in WAYS.into_iter().filter(|way| way.shards == 1) {
        let job = Job::new("test");
        let ((main_in, main), (side_in, side)) = (by_hand(&job, "main"), by_hand(&job, "side"));
        let ([main, copy], side) = (main.stream().tee(), side.stream().side_list("rows"));
        let step = counting(main.key_by(|(key, ..)| key), side).reads_when_loaded(side).wait_capacity(3);
        let (got, read) = (tap(step.stream(), "out"), tap(copy, "read"));
        let mut driver = way.drive(job);
        driver.push_all(&main_in, (0..2000).map(|id| (0, 0, id))).unwrap();
        assert!(
            (3..1500).contains(&read().len()) && got().is_empty(),
            "what was read is committed, and the rest is held back"
        );
        driver.push_all(&side_in, [(0, 0, 0); 5]).unwrap();
        assert_eq!(got(), Vec::from_iter((0..2000).map(|id| (id, 5))));
    }
}

#[test]
fn an_event_waits_until_the_side_input_is_complete_up_to_its_time() {
    for way in WAYS {
        let job = Job::new("test");
        let ((main_in, main), (side_in, side)) = (by_hand(&job, "main"), by_hand(&job, "side"));
        let side = side.stream().side_list("rows");
        let got = tap(counting(main, side).reads_when_complete(side).stream(), "out");
        let mut driver = way.drive(job);
        driver.push_all(&main_in, [(1, 5, 1), (1, 10, 2), (1, 7, 3), (1, 30, 4)]).unwrap();
        driver.advance_watermark(&main_in, at(100)).unwrap();
        driver.push(&side_in, (0, 4, 0)).unwrap();
        driver.advance_watermark(&side_in, at(10)).unwrap();
        assert_eq!(got(), [(1, 1)], "more may come for the second, and the third keeps its place behind it");
        driver.push(&side_in, (0, 10, 0)).unwrap();
        driver.advance_watermark(&side_in, at(11)).unwrap();
        assert_eq!(got(), [(2, 2), (3, 2)]);
        driver.finish().unwrap();
        assert_eq!(got(), [(4, 2)]);
    }
}

#[test]
fn a_wait_that_starves_its_own_side_input_fails_and_names_the_step() {
    for (workers, capacity) in [(1, 1000), (4, 1000), (1, 50_000)] {
        let job = Job::new("test");
        let events = job.read("both", source::iter((0..20_000).map(|id| (0, 0, id)))).stream();
        let [main, side] = events.partition(|&(_, _, id): &Event| (id % 2) as usize);
        let side = side.side_list("rows");
        let got = tap(
            counting(main.key_by(|(key, ..)| key), side).reads_when_loaded(side).wait_capacity(capacity).stream(),
            "out",
        );
        match job.run(Config::in_memory().workers(workers)) {
            Ok(_) => assert!(capacity > 10_000 && got().iter().filter(|(_, rows)| *rows == 10_000).count() == 10_000),
            Err(error) => {
                assert_eq!((error.kind(), capacity), (ErrorKind::Graph, 1000));
                assert_says(error, &["step \"look\"", "can never move again", "`wait_capacity`"]);
            }
        }
    }
}

#[test]
fn a_flood_on_one_input_starves_no_other() {
    for workers in [1, 4] {
        let (job, (out, got)) = (Job::new("test"), sink::channel(16));
        let flood = |name| job.read(name, source::iter(std::iter::repeat(0u8))).stream();
        let (few, side) = (
            job.read("few", source::iter(0..1000u32)).stream().key_by_value(|_| 0u8),
            flood("side").side_value("latest"),
        );
        let step =
            flood("keyed").key_by(|key| key).process::<Value<()>, u32>("all").reads(side).on_event(|_, _, _| Ok(()));
        let step = step.on_input(few, |_, number, cx| {
            cx.emit(number);
            Ok(())
        });
        step.stream().write("out", out);
        let _running = job.start(Config::in_memory().workers(workers)).unwrap();
        assert!(std::iter::from_fn(|| got.recv()).take(1000).eq(0..1000));
    }
}

#[test]
fn a_change_wakes_only_the_keys_that_watch_it() {
    for way in WAYS {
        let (job, (holds_in, holds), (ticks_in, ticks)) =
            (Job::new("test"), testing::input::<(u8, char, bool)>(), testing::input::<(u8, u32)>());
        let prices = job.read("ticks", ticks).stream().side_input(
            "prices",
            |prices: &mut Map<String, u32>, (symbol, price), change| {
                change.wake(&char::from(symbol).to_string());
                prices.insert(char::from(symbol).into(), price);
                Ok(())
            },
        );
        let step = job
            .read("holds", holds)
            .stream()
            .key_by(|(account, ..)| account)
            .process::<Value<()>, _>("value")
            .reads(prices);
        let step = step.on_event(|state, (account, symbol, holds), cx| {
            if holds {
                cx.watch(&symbol.to_string())
            } else {
                cx.unwatch(&symbol.to_string())
            }
            (account != 9).then(|| state.set(()));
            Ok(())
        });
        let step = step.on_wake(move |_, symbol, cx| {
            cx.emit((*cx.key(), *cx.get(prices).get(symbol).unwrap()));
            Ok(())
        });
        let got = tap(step.stream(), "out");
        let mut driver = way.drive(job);
        driver
            .push_all(
                &holds_in,
                [(1, 'a', true), (1, 'a', true), (2, 'a', true), (3, 'b', true), (9, 'a', true), (2, 'a', false)],
            )
            .unwrap();
        [(b'a', 10), (b'c', 11), (b'a', 12)].into_iter().for_each(|tick| driver.push(&ticks_in, tick).unwrap());
        assert_eq!(sorted(got()), [(1, 10), (1, 12), (9, 10)], "a key with no state is woken once");
    }
}

#[test]
fn a_followed_file_is_loaded_at_its_end_and_keeps_no_job_alive() {
    for (is_also_written, rows) in [(false, 3000), (true, 3000), (false, 0)] {
        let (job, folder) = (Job::new("test"), Folder::new());
        folder.write("rows", &"[0, 0, 0]\n".repeat(rows));
        let side = job.read("side", file::read_json_lines(folder.path("rows")).follow());
        let side = if is_also_written {
            side.secondary().stream().also_write("copy", sink::for_each(drop::<Event>))
        } else {
            side.stream()
        };
        let (main, side) =
            (job.read("main", source::iter([(0, 0, 1)])).stream().key_by(|(key, ..)| key), side.side_list("rows"));
        let got = tap(counting(main, side).reads_when_loaded(side).stream(), "out");
        job.run(Config::in_memory().workers(2)).unwrap();
        assert_eq!(got(), [(1, rows)]);
    }
}

#[test]
fn an_input_without_event_time_holds_no_time_back() {
    let (job, (untimed_in, untimed)) = (Job::new("test"), testing::input::<u8>());
    let (input, events) = by_hand(&job, "in");
    let step = events.process::<Value<()>, ()>("both").expire_after_event_time(secs(1)).on_event(|_, _, _| Ok(()));
    let untimed = job.read("untimed", untimed).stream().throttle("pace", 1, secs(100));
    step.on_input(untimed.key_by(|key| key), |_, _, _| Ok(())).stream().discard();
    let mut driver = TestDriver::new(job).unwrap();
    driver.advance_watermark(&input, at(7)).unwrap();
    assert_eq!(driver.watermark("both").unwrap(), at(7));
    driver.push_all(&untimed_in, [1, 2, 3]).unwrap();
    driver.advance_watermark(&input, at(9)).unwrap();
    assert_eq!(driver.watermark("both").unwrap(), at(9), "nor while a step holds its events");
}

#[test]
fn a_job_finishes_after_a_side_input_was_left_for_having_no_more_readers() {
    for way in WAYS {
        let job = Job::new("test");
        let ((_side_in, side), (_other_in, other)) = (by_hand(&job, "side"), by_hand(&job, "other"));
        let (main, side) = (job.read("main", source::iter([(0, 0, 1)])).stream(), side.stream().side_list("rows"));
        let got = tap(counting(main.key_by(|(key, ..)| key), side).reads(side).stream(), "out");
        other.stream().discard();
        way.drive(job).finish().unwrap();
        assert_eq!(got(), [(1, 0)]);
    }
}

#[test]
fn mistakes_with_side_inputs_are_named() {
    let rows = |job: &Job, name| job.read(name, source::iter([(0, 0, 0)])).stream().side_list(name);
    let (job, other) = (Job::new("test"), Job::new("other"));
    let (twice, _unread) = (rows(&job, "twice"), rows(&job, "unread"));
    counting(by_hand(&job, "in").1, twice)
        .reads(twice)
        .reads_when_complete(twice)
        .reads(rows(&other, "foreign"))
        .stream()
        .discard();
    let expected = [
        "no step reads the side input \"unread\"",
        "one side input twice",
        "of another job",
        "give the source \"twice\"",
    ];
    assert_says(job.run(Config::in_memory()).unwrap_err(), &expected);

    let job = Job::new("test");
    let side = rows(&job, "rows");
    let (input, events) = by_hand(&job, "in");
    by_hand(&job, "other")
        .1
        .process::<Value<()>, ()>("reader")
        .reads(side)
        .on_event(|_, _, _| Ok(()))
        .stream()
        .discard();
    counting(events, side).stream().discard();
    assert_says(
        TestDriver::new(job).unwrap().push(&input, (0, 0, 0)).unwrap_err(),
        &["\"look\", at in record 1", "declare with `reads`"],
    );
}

#[test]
fn no_event_waits_for_a_side_input_that_is_idle_and_has_never_had_a_record() {
    for way in WAYS {
        let (job, (_side_in, side)) = (Job::new("test"), testing::input::<Event>());
        let side = job.read("side", side).event_time(|event| at(event.1)).idle_after(secs(60));
        let ((main_in, main), side) = (by_hand(&job, "main"), side.stream().side_list("rows"));
        let got = tap(counting(main, side).reads_when_complete(side).stream(), "out");
        let mut driver = way.drive(job);
        driver.push(&main_in, (0, 5, 1)).unwrap();
        driver.advance(secs(59)).unwrap();
        assert_eq!(got(), []);
        driver.advance(secs(1)).unwrap();
        assert_eq!(got(), [(1, 0)]);
    }
}

#[test]
fn an_event_sees_its_windows_total_in_a_replay_that_is_longer_than_may_wait() {
    for (workers, capacity, count) in [(1, 1000, 20_000), (4, 40_000, 100_000)] {
        let job = Job::new("test");
        let seconds = job.read("both", source::iter(0..count)).event_time(|&second| at(second)).stream();
        let [main, side] = seconds.tee().map(|seconds| seconds.key_by_value(|_| ()));
        let totals = side.window("sums", Window::tumbling(secs(50))).sum(|&second| second);
        let totals = totals.side_map("totals", |pane| (pane.span().start().unix_secs(), Some(pane.into_value())));
        let main = main.window("events", Window::tumbling(secs(50))).events().flat_map(|pane| pane.into_value());
        let step = main.key_by_value(|_| ()).process::<Value<()>, _>("look").reads_when_complete(totals);
        let step = step.wait_capacity(capacity).on_event(move |_, second, cx| {
            cx.emit(cx.get(totals).get(&(second / 50 * 50)).copied());
            Ok(())
        });
        let got = tap(step.stream(), "out");
        job.run(Config::in_memory().workers(workers)).unwrap();
        assert!(got().into_iter().eq((0..count).map(|second| Some(second / 50 * 2500 + 1225))));
    }
}

#[test]
fn aligned_sources_do_not_wait_for_a_step_that_waits_for_them() {
    for (workers, is_loaded) in [(1, false), (1, true), (4, false), (4, true)] {
        let job = Job::new("test");
        let read = |name| {
            let events = job.read(name, source::iter((0..5000).map(|id| (0, id.into(), id))));
            events.event_time(|event: &Event| at(event.1)).aligned(secs(10)).stream()
        };
        let (main, side) = (read("main").key_by(|(key, ..)| key), read("side").buffer("between", 10).side_list("rows"));
        let step = counting(main, side).wait_capacity(100);
        let step = if is_loaded { step.reads_when_loaded(side) } else { step.reads_when_complete(side) };
        let got = tap(step.stream(), "out");
        TestDriver::builder().workers(workers).build(job).unwrap().run().unwrap();
        let got = got();
        assert_eq!(got.len(), 5000);
        for (id, rows) in got {
            let expected = if is_loaded { 5000..=5000 } else { id as usize + 1..=id as usize + 2500 };
            assert!(expected.contains(&rows), "{rows} rows at {id}");
        }
    }
}
