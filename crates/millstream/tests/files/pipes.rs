//! Readers, pipes, devices and paths that are no file.

use std::io::{self, Read, Write};

use millstream::format::Lines;
use millstream::{Config, Error, Job, Outcome, file, sink, source, stdio};

use crate::support::{Folder, assert_says, make_pipe, run};

fn write_to(path: impl Into<std::path::PathBuf>, config: Config) -> Result<Outcome, Error> {
    let job = Job::new("write");
    job.read("in", source::iter([1, 2])).stream().write("out", file::write_lines(path));
    job.run(config)
}

#[test]
fn a_blocked_reader_does_not_hold_up_the_stop() {
    let (reader, mut writer) = io::pipe().unwrap();
    let job = Job::new("blocked");
    let (out, lines) = sink::channel(4);
    job.read("in", stdio::reader("pipe", reader, Lines::new())).stream().write("out", out);
    let handle = job.start(Config::in_memory()).unwrap();
    writer.write_all(b"at once\n").unwrap();
    assert_eq!(lines.recv().unwrap(), "at once");
    handle.stop();
    assert!(handle.wait().unwrap().was_stopped());
}

#[test]
fn a_reader_that_fails_or_panics_fails_the_job() {
    struct Broken(fn() -> io::Error);
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(self.0())
        }
    }
    let error = |broken| run(stdio::reader("wire", broken, Lines::new()), Config::in_memory()).unwrap_err();
    assert_says(error(Broken(|| io::Error::other("unplugged"))), &["cannot read wire: unplugged"]);
    assert_says(error(Broken(|| panic!("on purpose"))), &["the reader panicked"]);
}

#[test]
fn a_named_pipe_is_read() {
    let folder = Folder::new();
    make_pipe(&folder.path("pipe"));
    std::thread::scope(|scope| {
        scope.spawn(|| folder.write("pipe", "one\ntwo"));
        assert_eq!(run(file::read_lines(folder.path("pipe")), Config::in_memory()).unwrap().0, ["one", "two"]);
    });
}

#[test]
fn a_pipe_is_written_if_something_reads_it() {
    use std::os::fd::AsRawFd;
    let (reader, writer) = io::pipe().unwrap();
    write_to(format!("/dev/fd/{}", writer.as_raw_fd()), Config::in_memory()).unwrap();
    drop(writer);
    assert_eq!(io::read_to_string(reader).unwrap(), "1\n2\n");

    let folder = Folder::new();
    make_pipe(&folder.path("pipe"));
    assert_says(write_to(folder.path("pipe"), Config::in_memory()).err().unwrap(), &["start its reader first"]);
}

#[test]
fn a_file_that_the_shell_opened_is_appended_to() {
    use std::os::fd::AsRawFd;
    let folder = Folder::new();
    folder.write("out", "kept\n");
    let opened = std::fs::File::options().append(true).open(folder.path("out")).unwrap();
    write_to(format!("/dev/fd/{}", opened.as_raw_fd()), Config::in_memory()).unwrap();
    assert_eq!(folder.text("out"), "kept\n1\n2\n");
}

#[cfg(feature = "store")]
#[test]
fn a_durable_job_writes_to_no_device_but_null() {
    let folder = Folder::new();
    make_pipe(&folder.path("pipe"));
    assert_says(write_to(folder.path("pipe"), Config::durable(folder.path("a"))).err().unwrap(), &["exactly once"]);
    for _ in 0..2 {
        write_to("/dev/null", Config::durable(folder.path("b"))).unwrap();
    }
}

#[test]
fn a_missing_file_or_a_folder_is_named() {
    let folder = Folder::new();
    let error = |name| run(file::read_lines(folder.path(name)), Config::in_memory()).unwrap_err();
    assert_says(error("typo.log"), &["cannot open", "typo.log", "No such file"]);
    assert_says(error(""), &["is a folder"]);
    assert_says(write_to(folder.path(""), Config::in_memory()).err().unwrap(), &["is a folder"]);
    assert_says(write_to(folder.path("no/out"), Config::in_memory()).err().unwrap(), &["cannot open", "no/out"]);
}
