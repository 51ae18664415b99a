//! Systems made of programs that have no SDK.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, assert_all_correct, assert_counts, assert_failed, kpi};

/// Describes a system that `loadtest` can use with `result=task`.
fn adapted(words: &[&str], further_keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let command = json!([&[sandbox.program.to_str().unwrap(), "adapt"], words].concat());
    let keys = format!("name = 'adapted'\napis = ['echo']\ncommand = {command}\n{further_keys}");
    sandbox.write("system.toml", format!("[system]\n{keys}"));
    sandbox
}

fn run(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&format!("run loadtest system.toml -p result=task --json {arguments}")).object()
}

#[track_caller]
fn assert_all_failed(sandbox: &Sandbox, reason: &str, words: &str) {
    assert_counts(&run(sandbox, "-p tasks=2"), &[("sent", 2), ("failed", 2)]);
    for record in sandbox.records(1) {
        assert!(record["reason"] == reason && record["detail"].contains(words), "{record:?}");
    }
}

#[test]
fn lines_flow_whatever_their_number_and_size() {
    let sandbox = adapted(&["lines", "cat"], "");
    assert_all_correct(&run(&sandbox, "-p tasks=100000"), 100_000);
    assert_all_correct(&run(&sandbox, "-p tasks=5 -p task_bytes=3000000"), 5);
    assert_all_correct(&run(&sandbox, "-p tasks=50 -p task_bytes=0"), 50);
}

#[test]
fn a_greeting_and_crlf_are_no_part_of_an_answer() {
    let script = r"echo loading; echo up; exec sed --unbuffered 's/$/\r/'";
    let sandbox = adapted(&["lines", "--ready", "up", "sh", "-c", script], "concurrency = 1");
    assert_all_correct(&run(&sandbox, "-p tasks=20"), 20);
}

#[test]
fn a_late_greeting_never_passes_for_the_first_answer() {
    let script = r#"sleep 1; echo hi; while read -r it; do sleep 0.5; echo "$it"; done"#;
    let experiment = run(&adapted(&["lines", "sh", "-c", script], ""), "-p tasks=2");
    assert_failed(&experiment, "system", "--ready");
}

#[test]
fn a_task_with_a_line_break_fails_alone() {
    let experiment = run(&adapted(&["lines", "cat"], ""), "-p tasks=500 -p payload=random");
    let failed = kpi(&experiment, "tasks_failed");
    assert!((100.0..400.0).contains(&failed), "{failed}");
    assert_eq!(kpi(&experiment, "tasks_correct"), 500.0 - failed);
}

#[test]
fn a_program_that_breaks_the_rules_of_lines_fails_the_experiment() {
    for (words, cause) in [
        (&["lines", "sed", "--unbuffered", "p"][..], "more lines than it was given"),
        (&["lines", "--timeout", "200ms", "sort"], "flush its output"),
        (&["lines", "sh", "-c", "head -n 1; exit 7"], "exit status: 7"),
        (&["lines", "./absent"], "cannot run `./absent`"),
        (&["command", "./absent"], "cannot run `./absent`"),
        (&["http", "http://127.0.0.1:{port}/", "--", "false"], "the service ended"),
    ] {
        assert_failed(&run(&adapted(words, ""), "-p tasks=1000"), "system", cause);
    }
}

#[test]
fn a_command_reads_its_task_from_standard_input_or_a_file() {
    let arguments = "-p tasks=8 -p task_bytes=300000 -p payload=random";
    for words in [&["cat"][..], &["cat", "{task_file}"]] {
        let sandbox = adapted(&[&["command", "--keep-newline"], words].concat(), "");
        assert_all_correct(&run(&sandbox, arguments), 8);
    }
    assert_all_correct(&run(&adapted(&["command", "sh", "-c", "cat; echo"], ""), "-p tasks=3"), 3);
}

#[test]
fn a_command_that_fails_or_hangs_fails_only_its_task() {
    let words = ["command", "sh", "-c", r#"echo "$0" >&2; exit 3"#, "{why}"];
    let sandbox = adapted(&words, "parameters.why = { type = 'text', default = '$(no) luck' }");
    assert_all_failed(&sandbox, "error", "exit status: 3\n$(no) luck");
    let sandbox = adapted(&["command", "--timeout", "50ms", "sleep", "600"], "");
    assert_all_failed(&sandbox, "error", "killed after 50ms");
}

#[test]
fn a_system_keeps_its_huge_pages() {
    let own = std::fs::read_to_string("/proc/self/status").unwrap();
    let setting = own.lines().find(|line| line.starts_with("THP_enabled")).unwrap();
    let words = ["command", "sh", "-c", r#"grep -qx "$0" /proc/self/status && cat"#, setting];
    assert_all_correct(&run(&adapted(&words, ""), "-p tasks=1"), 1);
}

#[test]
fn a_command_is_done_although_its_helper_still_runs() {
    let words = ["command", "--timeout", "10s", "sh", "-c", "sleep 600 >/dev/null & cat"];
    assert_all_correct(&run(&adapted(&words, ""), "-p tasks=2"), 2);
}

/// Seven commands wait for all the other tasks, which must so pass through the one place left.
#[test]
fn exactly_as_many_commands_run_as_concurrency_says() {
    let script = r#"
        for place in 1 2 3 4 5 6 7; do
            if mkdir $place 2>/dev/null; then
                until [ "$(cat passed | wc -l)" = 13 ]; do sleep 0.05; done; exec cat
            fi
        done
        mkdir last && echo >>passed && sleep 0.01 && rmdir last && cat"#;
    let sandbox = adapted(&["command", "sh", "-c", script], "concurrency = 8");
    assert_all_correct(&run(&sandbox, "-p tasks=20"), 20);
}

const SERVICE: &str = r#"
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_to_bytes

class Handler(BaseHTTPRequestHandler):
    protocol_version, probes = "HTTP/1.1", 0

    def reply(self, status, body):
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

    def do_GET(self):
        if self.path == "/health":
            Handler.probes += 1
        self.reply(200 if Handler.probes > 5 else 503, unquote_to_bytes(self.path[4:]))

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, body if self.headers["X-Mode"] == "echo" else b"")

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

fn service(words: &[&str]) -> Sandbox {
    let start = ["--", "python3", "-c", SERVICE, "{port}"];
    adapted(&[&["http"], words, &start].concat(), "concurrency = 3")
}

#[test]
fn a_service_gets_its_task_in_the_body_or_the_url() {
    let in_body = ["http://127.0.0.1:{port}/", "--method", "PUT", "--header", "X-Mode: echo"];
    let in_url = ["http://127.0.0.1:{port}/?q={task}", "--ready", "/health"];
    for words in [&in_body[..], &in_url] {
        assert_all_correct(&run(&service(words), "-p tasks=100 -p payload=random"), 100);
    }
}

#[test]
fn a_bad_status_fails_only_its_task() {
    assert_all_failed(&service(&["http://127.0.0.1:{port}/?q={task}"]), "error", "HTTP 503");
    assert_all_failed(&service(&["http://127.0.0.1:{port}/"]), "unsupported", "HTTP 501");
}

#[test]
fn the_socket_protocol_can_be_spoken_from_its_page_in_plain_c() {
    let sandbox = Sandbox::new();
    sandbox.write("bare.c", include_str!("bare_system.c"));
    Running::start(sandbox.program("cc").args(["-O1", "-o", "bare", "bare.c"]))
        .wait()
        .expect_code(0);
    let keys = "name = 'bare'\napis = ['echo', 'answers']\ncommand = ['./bare']";
    sandbox.write("system.toml", format!("[system]\n{keys}"));
    assert_all_correct(&run(&sandbox, "-p tasks=20000"), 20_000);
    assert_all_correct(&run(&sandbox, "-p tasks=3 -p task_bytes=1000000"), 3);
    sandbox.write("gold.csv", "question,answer\nçay,çay\ndoor,door\n");
    assert_all_correct(&sandbox.json("run answers system.toml -p gold=gold.csv -p in_flight=0"), 2);
}
