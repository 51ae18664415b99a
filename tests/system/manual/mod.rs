//! The samples in the manual, run as a reader would.

mod benchmarks;
mod guides;

use std::process::Command;

use serde_json::Value;

use crate::support::{Running, Sandbox, available};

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

/// Saves each sample that is marked `file=NAME`, runs each `sh`, and gives the experiments.
pub fn follow<const N: usize>(page: &str) -> [Value; N] {
    let sandbox = Sandbox::new();
    for (marks, sample) in samples(page) {
        match marks.split_once(" file=") {
            Some((_, name)) => sandbox.write(name, sample),
            None => {
                assert_eq!(marks, "sh", "this sample would not be run:\n{sample}");
                Running::start(&mut shell(&sandbox, sample)).wait().expect_code(0);
            }
        }
    }
    std::array::from_fn(|index| sandbox.json(&format!("show {}", index + 1)))
}
