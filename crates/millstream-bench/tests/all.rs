//! The command that runs everything finds the figures that its targets name.

use std::process::Command;

#[test]
fn only_the_targets_of_peers_that_were_left_out_go_unmeasured() {
    let folder = tempfile::tempdir().expect("a folder");
    let mut command = Command::new(env!("CARGO_BIN_EXE_millstream-bench"));
    let output = command.args(["all", "--quick", "--no-jvm", "--parts", "forks", "--out"]).arg(folder.path());
    let output = output.output().expect("it starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = std::fs::read_to_string(folder.path().join("forks.md")).expect("the part's table");
    let rows = Vec::from_iter(table.lines().skip(2));
    assert!(rows.len() > 5, "{table}");
    for row in rows {
        let needs_jvm = ["Pekko", "Flink", "5,000/s"].iter().any(|word| row.contains(word));
        assert_eq!(row.ends_with("| not measured |"), needs_jvm, "{row}");
    }
}
