//! Runs one test again in a process of its own, which can be killed.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const VARIABLE: &str = "MILLSTREAM_TEST_CHILD";

/// What the parent gave to [`command`], if this process is the child.
pub(crate) fn argument() -> Option<PathBuf> {
    std::env::var_os(VARIABLE).map(PathBuf::from)
}

pub(crate) fn command(test: &str, argument: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env(VARIABLE, argument);
    command
}

#[track_caller]
pub(crate) fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

/// Starts a child that runs for ever, and sends it SIGKILL once `due` says so.
#[track_caller]
pub(crate) fn kill_when(command: &mut Command, mut due: impl FnMut() -> bool) {
    /// Ends the child even if the test fails.
    struct Running(std::process::Child);

    impl Drop for Running {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }

    let mut child = Running(command.stdout(Stdio::null()).spawn().unwrap());
    super::wait_until(|| due() || child.0.try_wait().unwrap().is_some());
    child.0.kill().unwrap();
    assert_eq!(child.0.wait().unwrap().signal(), Some(9), "the child ended by itself");
}
