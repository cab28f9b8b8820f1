//! Showing that the job runs, as the one member of a group that is named after its log.
//!
//! The folder's lock keeps a second process out of one folder, and the job's id keeps out another folder. This is for
//! a copy of the folder, which would otherwise take the job over.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;

use crate::client::{Admin, Consumer, Role, Settings};

/// The least that brokers allow by default.
const SESSION: Duration = Duration::from_secs(6);
const STEP: Duration = Duration::from_millis(500);
const LEAVING: Duration = Duration::from_secs(2);

pub(super) struct Attendance {
    leave: mpsc::Sender<()>,
    /// Disconnects when the member is closed.
    closed: mpsc::Receiver<()>,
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
    let ((leave, left), (open, closed)) = (mpsc::channel(), mpsc::channel());
    let thread = thread::Builder::new().name("millstream-attend".into()).spawn(move || {
        while left.recv_timeout(STEP) == Err(RecvTimeoutError::Timeout) {
            member.poll(Duration::from_millis(1));
        }
        // An assignment that is still unanswered at the close can be answered just as librdkafka ends the group. It
        // then drops the request, and the call never returns.
        member.poll(Duration::from_millis(5));
        drop(member);
        drop(open);
    });
    thread.ok().map(|_| Attendance { leave, closed })
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let _ = self.leave.send(());
        // One may yet arrive after that last poll, and the job's end must not hang on it.
        if self.closed.recv_timeout(LEAVING) == Err(RecvTimeoutError::Timeout) {
            tracing::warn!("the job's group member did not close in {LEAVING:?}, and is left behind");
        }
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
