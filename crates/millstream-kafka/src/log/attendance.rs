//! Showing that the job runs, as the one member of a group that is named after its log.
//!
//! The folder's lock keeps a second process out of one folder, and the job's id keeps out another folder. This is for
//! a copy of the folder, which would otherwise take the job over.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;

use crate::client::{Admin, Consumer, Role, Settings};

/// The least that brokers allow by default.
const SESSION: Duration = Duration::from_secs(6);
const STEP: Duration = Duration::from_millis(500);

pub(super) struct Attendance {
    leave: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

pub(super) fn attend(settings: &Settings, topic: &str, home: u64) -> Option<Attendance> {
    let (instance, session) = (format!("{home:016x}"), SESSION.as_millis().to_string());
    // A static member takes its own place after a crash, and need not wait for the old one to time out.
    let forced = [
        ("group.id", topic),
        ("group.instance.id", &instance),
        ("group.protocol", "classic"),
        ("partition.assignment.strategy", "range"),
        ("session.timeout.ms", &session),
        ("heartbeat.interval.ms", "1500"),
    ];
    let member: Consumer = settings.client(Role::Consumer, &[], &forced).ok()?;
    member.subscribe(&[topic]).ok()?;
    let (leave, left) = mpsc::channel();
    let thread = thread::Builder::new().name("millstream-attend".into()).spawn(move || {
        while left.recv_timeout(STEP) == Err(RecvTimeoutError::Timeout) {
            member.poll(Duration::from_millis(1));
        }
    });
    Some(Attendance { leave, thread: thread.ok() })
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let _ = self.leave.send(());
        drop(self.thread.take().map(JoinHandle::join));
    }
}

pub(super) fn is_attended(admin: &Admin, topic: &str) -> bool {
    let began = Instant::now();
    loop {
        match admin.has_members(topic) {
            Ok(true) if began.elapsed() < SESSION + 4 * STEP => thread::sleep(STEP),
            Ok(attended) => return attended,
            Err(error) => {
                tracing::warn!("cannot tell whether this job runs elsewhere too ({error}). If it does, that one stops");
                return false;
            }
        }
    }
}
