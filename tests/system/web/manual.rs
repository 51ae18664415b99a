//! The samples of the manual's page about the web pages.

use super::provider::{Provider, SECRET, free_port};
use crate::manual::{leave_running, paste, take};
use crate::support::Sandbox;
use crate::support::cluster::Namespace;

#[test]
fn serve_prints_what_the_page_shows() {
    let [session, _] = take(include_str!("../../../docs/web.md"));
    let Some((_network, sandbox)) = Namespace::machine() else { return };
    let (command, shown) = session.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
    let home = "unset SMIAL_HOME XDG_DATA_HOME; HOME=$PWD";
    let server = leave_running(&sandbox, &format!("{home}\n{command}"));
    server.wait_to_say("/sign-in/link#");
    server.press_ctrl_c();
    let said = server.wait().expect_code(0).stdout;
    let said = said.replace(sandbox.path().to_str().unwrap(), "/home/you");
    let (said, code) = said.split_once('#').unwrap();
    assert_eq!(format!("{said}#…\n"), shown);
    assert_eq!(code.lines().count(), 1);
}

#[test]
fn a_member_signs_in_through_the_provider_over_https() {
    let [_, serve] = take(include_str!("../../../docs/web.md"));
    let (provider, sandbox, port) = (Provider::start(), Sandbox::new(), free_port());
    let site = format!("https://127.0.0.1:{port}");
    provider.admit_client(&site);
    paste(
        &sandbox,
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench \
         -addext subjectAltName=IP:127.0.0.1 -keyout bench.key -out bench.pem",
    );
    let serve = serve
        .replace("THE_SECRET", SECRET)
        .replace("0.0.0.0:7740", &format!("127.0.0.1:{port}"))
        .replace("https://bench.example.org:7740", &site)
        .replace("https://id.example.org/realms/main", &provider.issuer);
    let server = leave_running(&sandbox, &serve);
    server.wait_to_say("Listening on");

    let curl =
        "curl --silent --fail --noproxy '*' --cacert bench.pem --cookie jar --cookie-jar jar";
    let get = |arguments: String| paste(&sandbox, &format!("{curl} {arguments}"));
    let request = get(format!("-o /dev/null -w '%{{redirect_url}}' {site}/sign-in/provider"));
    get(format!("'{}'", provider.approve(&request)));
    let account = get(format!("{site}/account"));
    assert!(account.contains("<h1>entrant ") && account.contains(">member<"), "{account}");
}
