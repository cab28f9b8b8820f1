//! Trying a request again, and saying in the log that the bucket is awaited.

use std::error::Error as StdError;
use std::hash::{BuildHasher, RandomState};
use std::iter;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use slatedb::object_store::{Error, Result};
use tokio::time::{Instant, sleep, timeout};

use super::Bucket;
use crate::schedule::lock;

/// How long a start, a stop or a look at the state waits for a bucket that fails. A job that runs never gives up.
const SHORT_WHILE: Duration = Duration::from_secs(10);
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));
/// For a first try, with a second more for so many bytes. Later tries get up to six times that.
const TIMEOUT: (Duration, u64) = (Duration::from_secs(5), 1 << 20);
/// Trouble is logged no more often than this.
const REMINDER: Duration = Duration::from_secs(10);
const MAX_MESSAGE_CHARS: usize = 200;

impl Bucket {
    /// Makes a request of about `bytes`, until it has an answer. An error is such an answer, or else is `Generic`.
    pub(super) async fn ask<T, F: Future<Output = Result<T>>>(&self, bytes: u64, request: impl Fn() -> F) -> Result<T> {
        let (client, mut first_failure, mut tries) = (&self.client, None, 0);
        loop {
            tries = (tries + 1).min(8);
            let limit = (TIMEOUT.0 + Duration::from_secs(bytes / TIMEOUT.1)) * tries.min(6);
            let turn = client.requests.acquire().await;
            let asked = Instant::now();
            let (why, may_pass) = match timeout(limit, request()).await {
                Ok(Err(error)) if !is_answer(&error) => (gist(&error), may_pass(&error)),
                Ok(answer) => {
                    if client.outage.ends() {
                        tracing::warn!("{} answers again", self.address.display());
                    }
                    return answer;
                }
                Err(_) => (format!("no answer in {} s", limit.as_secs()), true),
            };
            drop(turn);
            // A server may close an idle connection at any time, and the next try makes a new one.
            let is_slip = tries == 1 && asked.elapsed() < limit;
            let (since, is_news) = client.outage.goes_on(is_slip);
            let since = since.min(*first_failure.get_or_insert_with(Instant::now));
            if !self.is_patient.load(Relaxed) && (!may_pass || since.elapsed() >= SHORT_WHILE) {
                return Err(Error::Generic { store: "S3", source: format!("{why} ({})", client.route).into() });
            }
            if is_news {
                let (address, seconds) = (self.address.display(), since.elapsed().as_secs());
                tracing::warn!("waiting for {address}, for {seconds} s so far: {why}");
            }
            // Requests that failed together must not come back together.
            let share = 0.5 + f64::from(RandomState::new().hash_one(()) as u8) / 512.0;
            sleep((PAUSES.0 * (1 << (tries - 1))).min(PAUSES.1).mul_f64(share)).await;
        }
    }
}

/// How the bucket has fared of late, over all requests.
#[derive(Default)]
pub(super) struct Outage(Mutex<Fared>);

#[derive(Default)]
struct Fared {
    /// The first failure after the last answer.
    since: Option<Instant>,
    logged: Option<Instant>,
    owes_all_clear: bool,
}

impl Outage {
    /// When it began, and whether to log it.
    fn goes_on(&self, is_slip: bool) -> (Instant, bool) {
        let (mut fared, now) = (lock(&self.0), Instant::now());
        let is_news = !is_slip && fared.logged.is_none_or(|logged| now >= logged + REMINDER);
        if is_news {
            (fared.logged, fared.owes_all_clear) = (Some(now), true);
        }
        (*fared.since.get_or_insert(now), is_news)
    }

    /// Whether to log that.
    fn ends(&self) -> bool {
        let mut fared = lock(&self.0);
        fared.since = None;
        std::mem::take(&mut fared.owes_all_clear)
    }
}

/// Whether it says something of the object. A missing bucket or a proxy's page must not pass for a missing object.
fn is_answer(error: &Error) -> bool {
    match error {
        Error::NotFound { source, .. } => {
            let text = source.to_string();
            // The answer to a HEAD has no body.
            element(&text, "Code").map_or(text.trim_end().ends_with("Not Found:"), |code| code == "NoSuchKey")
        }
        _ => matches!(error, Error::AlreadyExists { .. } | Error::Precondition { .. } | Error::NotModified { .. }),
    }
}

fn may_pass(error: &Error) -> bool {
    let text = error.to_string();
    match status(&text) {
        Some(status) if status.starts_with("501") => false,
        // It is not S3 that says so, but something on the way there.
        Some(status) if status.starts_with("404") => element(&text, "Code").is_none(),
        Some(status) => {
            ["5", "408", "429"].iter().any(|code| status.starts_with(code)) || text.contains("RequestTimeout")
        }
        None => matches!(error, Error::Generic { .. }) && !text.contains("Received redirect"),
    }
}

/// An error in one line. S3's whole answer may repeat the request, with its session token.
pub(super) fn gist(error: &(dyn StdError + 'static)) -> String {
    let root = iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string();
    match (element(&root, "Code"), status(&root)) {
        (Some(code), _) => {
            let both = format!("{code}: {}", element(&root, "Message").unwrap_or_default().trim_end_matches('.'));
            both.chars().filter(|sign| !sign.is_control()).take(MAX_MESSAGE_CHARS).collect()
        }
        (None, Some(status)) => format!("the server says {status}"),
        (None, None) => root,
    }
}

/// Such as `503 Service Unavailable`. The client keeps its own error's type private.
fn status(text: &str) -> Option<&str> {
    text.split_once("status code: ")?.1.split(':').next()
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{name}>"))?.1.split('<').next()
}
