//! Pages whose samples start a server, or need one.

use super::{follow_in, leave_running, paste, take, wait_for_page};
use crate::collector::{Collector, HEADER};
use crate::support::cluster::Namespace;
use crate::support::{Sandbox, assert_all_correct};

#[test]
fn challenges() {
    let sandbox = Sandbox::new();
    let _server = sandbox.daemon("serve");
    follow_in(&sandbox, include_str!("../../../docs/challenges.md"));
    let row = &sandbox.json("challenge leaderboard shouting")["rows"][0];
    assert_eq!([&row["rank"], &row["run"]["kpis"]["tasks_correct"]], [1, 2], "{row}");
    // The smoke test had the practice split.
    assert_all_correct(&sandbox.wait_for_state(1, "finished"), 1);
}

#[test]
fn traces() {
    let [run, _, _] = take(include_str!("../../../docs/observability.md"));
    let (mut sandbox, collector) = (Sandbox::new(), Collector::start());
    sandbox.set_variable("OTEL_EXPORTER_OTLP_HEADERS", HEADER.into());
    let said = paste(&sandbox, &run.replace("http://127.0.0.1:4318", &collector.url));
    assert_eq!(said, format!("\"{}\"\n", hex::encode(collector.span("experiment").span.trace_id)));
}

#[test]
fn prometheus() {
    let [_, configuration, start] = take(include_str!("../../../docs/observability.md"));
    let Some((_network, sandbox)) = Namespace::machine() else { return };
    let _server = sandbox.daemon("serve --listen 0.0.0.0:7740");
    sandbox.write("prometheus.yml", configuration);
    // Debian's build would keep its data in /var/lib.
    let _prometheus =
        leave_running(&sandbox, &format!("{} --storage.tsdb.path data", start.trim()));
    let query = "http://127.0.0.1:9090/api/v1/query?query=smial_node_connected==1";
    wait_for_page(&sandbox, query, r#""node":"local""#);
}
