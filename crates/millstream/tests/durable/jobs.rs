//! Small jobs that several tests run. Each reads the words of a text, and a later run gives a longer text.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use millstream::sink::Collected;
use millstream::stored::StoredState;
use millstream::{Config, Error, ErrorKind, Job, KeyedStream, Stream, sink, source};

use crate::support::{Folder, assert_says, sorted};

pub(crate) fn config(folder: &Folder) -> Config {
    Config::durable(folder.path("state"))
}

pub(crate) fn by_word(words: Stream<String>) -> KeyedStream<str, String> {
    words.key_by(String::as_str)
}

/// Turns the second `a` into `a2`.
pub(crate) fn count(words: Stream<String>) -> Stream<String> {
    by_word(words).fold("count", |count: &mut u32, word| {
        *count += 1;
        format!("{word}{count}")
    })
}

pub(crate) fn job(text: &str, steps: impl FnOnce(Stream<String>) -> Stream<String>) -> (Job, Collected<String>) {
    let (job, (out, got)) = (Job::new("words"), sink::collect());
    let words: Vec<String> = text.split_whitespace().map(String::from).collect();
    steps(job.read("in", source::iter(words)).stream()).write("out", out);
    (job, got)
}

/// The output of one run, sorted.
pub(crate) fn run(
    text: &str,
    config: Config,
    steps: impl FnOnce(Stream<String>) -> Stream<String>,
) -> Result<String, Error> {
    let (job, got) = job(text, steps);
    job.run(config).map(|_| sorted(got.take()).join(" "))
}

/// A folder whose job has counted `a b a`.
pub(crate) fn counted() -> Folder {
    let folder = Folder::new();
    assert_eq!(run("a b a", config(&folder), count).unwrap(), "a1 a2 b1");
    folder
}

pub(crate) fn dump(state: &Path, step: Option<&str>) -> String {
    let mut out = Vec::new();
    StoredState::open(state).unwrap().dump(step, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Every file below `path`, with its bytes.
pub(crate) fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    if path.is_file() {
        return BTreeMap::from([(path.to_owned(), fs::read(path).unwrap())]);
    }
    fs::read_dir(path).unwrap().flat_map(|entry| contents(&entry.unwrap().path())).collect()
}

/// Checks that `start` is refused with these words, and changes no byte in `folder`.
#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(
    folder: &Folder,
    start: impl FnOnce() -> Result<T, Error>,
    kind: ErrorKind,
    parts: &[&str],
) {
    let before = contents(&folder.path(""));
    let error = start().unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_says(error, parts);
    assert!(contents(&folder.path("")) == before, "the refused start changed the folder");
}
