//! The samples in the manual, run as a reader would.

mod benchmarks;
mod cluster;
mod coverage;
mod guides;
mod operating;

use std::process::Command;

use serde_json::Value;

use crate::support::{Running, Sandbox, available, wait_for};

/// Whether `python3` has these modules, as it has under `make test`.
pub fn python_has(modules: &str) -> bool {
    let import = Command::new("python3").args(["-c", &format!("import {modules}")]).output();
    available(&format!("Python with {modules}"), import.is_ok_and(|it| it.status.success()))
}

/// A page's samples in order, each with what follows its opening fence.
pub fn samples(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A shell that finds `smial`, and stops at the first error.
pub fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let folder = sandbox.program.parent().unwrap().display();
    let mut shell = sandbox.program("bash");
    shell.args(["-ec", script]).env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    shell
}

/// A page's samples, which must be just `N`. Write `let [a, _, c] = take(include_str!(PAGE))`:
/// `coverage` reads from that which of them a test runs.
#[track_caller]
pub fn take<const N: usize>(page: &str) -> [&str; N] {
    let found: Vec<_> = samples(page).map(|(_, sample)| sample).collect();
    found.try_into().expect("a name for each of the page's samples")
}

/// Runs a script that must succeed, and gives its output.
#[track_caller]
pub fn paste(sandbox: &Sandbox, script: &str) -> String {
    Running::start(&mut shell(sandbox, script)).wait().expect_code(0).stdout
}

/// Starts a script whose last command goes on running, as in a terminal of its own.
pub fn leave_running(sandbox: &Sandbox, script: &str) -> Running {
    let script = script.trim().replace("\\\n", "");
    let (before, last) = script.rsplit_once('\n').unwrap_or(("", &script));
    // In the shell's own process, it ends with the test.
    Running::start(&mut shell(sandbox, &format!("{before}\nexec env {last}")))
}

/// Waits until a page holds `words`.
#[track_caller]
pub fn wait_for_page(sandbox: &Sandbox, url: &str, words: &str) {
    let get = format!("curl --silent --noproxy '*' '{url}' || sleep 0.2");
    wait_for(url, || paste(sandbox, &get).contains(words).then_some(()));
}

/// Saves each sample that is marked `file=NAME`, runs each `sh`, and gives their output.
pub fn follow_in(sandbox: &Sandbox, page: &str) -> String {
    let mut said = String::new();
    for (marks, sample) in samples(page) {
        match marks.split_once(" file=") {
            Some((_, name)) => sandbox.write(name, sample),
            None => {
                assert_eq!(marks, "sh", "this sample would not be run:\n{sample}");
                said += &paste(sandbox, sample);
            }
        }
    }
    said
}

/// Follows a page in an empty folder, and gives the experiments.
pub fn follow<const N: usize>(page: &str) -> [Value; N] {
    let sandbox = Sandbox::new();
    follow_in(&sandbox, page);
    std::array::from_fn(|index| sandbox.json(&format!("show {}", index + 1)))
}
