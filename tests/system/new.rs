//! Projects that `smial new` writes, built outside the checkout with their own Makefiles.

use std::path::Path;

use crate::manual::{shell, take};
use crate::support::{Image, Imported, Running, Sandbox, assert_all_correct, has_docker};

/// Runs a script whose builds share a lasting target folder, and are not optimised.
fn build(sandbox: &Sandbox, script: &str) {
    let mut shell = shell(sandbox, script);
    shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("new"));
    shell.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env_remove("MAKEFLAGS");
    // A first build may outlast the patience that other tests have.
    let ended = shell.output().unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
}

#[test]
fn the_manual_leads_from_an_empty_folder_to_processes_and_containers() {
    let sandbox = Sandbox::new();
    // The projects' names become those of images, on an engine that others use too.
    let prefix = format!("smial-test-{}-", std::process::id());
    let [processes, containers] = take(include_str!("../../docs/new.md"));
    let [processes, containers] = [processes, containers].map(|it| it.replace("my-", &prefix));
    build(&sandbox, &processes);
    assert_all_correct(&sandbox.json("show 1"), 500);

    let other_way = format!(
        "smial new system rusty --lang rust && smial new benchmark snaky
        cp -r {prefix}sorter/wheels snaky/ && make -C rusty build test && make -C snaky test"
    );
    build(&sandbox, &other_way);
    assert_all_correct(&sandbox.json("run snaky/ rusty/ -p tasks=300"), 300);

    if has_docker() {
        let base = python_image(&sandbox).import(&sandbox);
        let _made =
            ["sorter", "lists"].map(|it| Imported::adopt(&sandbox, &format!("{prefix}{it}")));
        build(&sandbox, &format!("export BASE={}\n{containers}", base.id));
        assert_all_correct(&sandbox.json("show 3"), 500);
    }
}

/// Stands in for `python:slim`, with the distribution's Python.
fn python_image(sandbox: &Sandbox) -> Image {
    let list = r#"stdlib=$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')
        find -L $stdlib /usr/share/python-wheels -type f -not -name '*.a' -not -path '*/test/*'
        find "$PWD"/snaky/.venv -name '_native*.so'"#;
    let files = Running::start(&mut shell(sandbox, list)).wait().expect_code(0).stdout;
    let image = Image::busybox().program("/usr/bin/python3").change("ENV PIP_NO_INDEX=1");
    files.lines().fold(image, |image, path| {
        let image = if path.ends_with(".so") { image.program(path) } else { image };
        image.file(path, std::fs::read(path).unwrap())
    })
}

#[test]
fn nothing_is_overwritten_or_written_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/system.py", "precious");
    assert!(sandbox.run("new system mine").expect_code(2).stderr.contains("exists"));
    assert_eq!(std::fs::read(sandbox.path().join("mine/system.py")).unwrap(), b"precious");
    assert!(sandbox.run("new system mine/../up").expect_code(2).stderr.contains("small letters"));
}
