use std::time::Duration;

use smial_driver::{Access, Protocol};
use smial_sdk::Phase;

use super::*;
use crate::data::{Cell, Columns};
use crate::mix::Mix;
use crate::parameters::parse_phases;
use crate::template::{Syntax, Template};

fn server() -> Arc<Server> {
    Server::new("http://127.0.0.1:1/api/".parse().unwrap(), Protocol::Http1, Access::default())
        .unwrap()
}

fn read(scenario: &str, file: (&str, &str)) -> Result<Scenario> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("scenario.toml"), format!("[[request]]\n{scenario}"))?;
    std::fs::write(folder.path().join(file.0), file.1)?;
    Scenario::read(&folder.path().join("scenario.toml"), &server())
}

#[test]
fn a_value_stays_a_value_wherever_it_stands() {
    let row = [
        Cell { text: "a\"/<&= é".into(), is_json: false },
        Cell { text: "[1]".into(), is_json: true },
    ];
    for (syntax, text, filled) in [
        (Syntax::Url, "/{{a}}?b={{ b }}", "/a%22%2F%3C%26%3D%20%C3%A9?b=%5B1%5D"),
        (
            Syntax::Json,
            r#"{"\"": "{{a}}", "a": {{a}}, "b": {"c":{{b}}}}"#,
            r#"{"\"": "a\"/<&= é", "a": "a\"/<&= é", "b": {"c":[1]}}"#,
        ),
        (Syntax::Xml, "<a>{{a}}</a>", "<a>a&#34;/&#60;&#38;= é</a>"),
        (Syntax::Plain, "{{}} {{{a}}}", "{{}} {a\"/<&= é}"),
    ] {
        assert_eq!(Template::parse(text, syntax, &mut Columns::new()).fill(&row).unwrap(), filled);
    }
}

#[test]
fn a_body_has_a_carriage_return_only_where_it_is_spelled() {
    let scenario = read("method = 'PUT'\r\nbody = \"\"\"a\r\nb\\r\\n\"\"\"\r\n", ("a.csv", ""));
    let crate::call::Content::Text(body) = scenario.unwrap().requests.remove(0).body else {
        panic!()
    };
    assert_eq!(body.fill(&[]).unwrap(), "a\nb\r\n");
}

#[test]
fn data_is_read_as_people_save_it() {
    let rows = |name: &str, text: &str| {
        let scenario =
            read(&format!("path = '{{{{id}}}}/{{{{name}}}}'\ndata = '{name}'"), (name, text));
        scenario.unwrap().requests.remove(0).rows
    };
    let clean = rows("a.csv", "id,name\n1,Å\n2,\"b,c\"\n");
    assert_eq!(
        clean[1],
        [Cell { text: "2".into(), is_json: true }, Cell { text: "b,c".into(), is_json: false }]
    );
    assert_eq!(rows("a.CSV", "\u{feff}Name; ID\r\nÅ; 1\r\n;\r\n\r\nb,c;2"), clean);
    assert_eq!(
        rows("a.jsonl", "{\"id\":1,\"name\":\"\\u00c5\"}\r\n\r\n{\"name\":\"b,c\",\"id\":2}"),
        clean
    );
}

#[test]
fn a_bad_scenario_names_its_fault() {
    for (scenario, cause) in [
        ("wieght = 2", "line 2: unknown field `wieght`"),
        ("weight = 0", "the weights must add up"),
        ("path = '/{{id}}'", "the mark {{id}}, and no `data`"),
        ("path = '/{{who}}'\ndata = 'a.csv'", "no column `who`, only id, text"),
        ("path = '/a/{{id}}'\ndata = 'a.csv'", "row 2 of its data: `..` cannot be written"),
        ("headers.X = '{{text}}'\ndata = 'a.csv'", "row 1 of its data: the header `X`"),
        ("path = 'http://127.0.0.1:2/'", "is not on the server"),
        ("headers.Content-Length = '3'", "cannot be set"),
        ("body_file = '../a.csv'", "not within the scenario's folder"),
        ("json.id = 1", "not a JSON pointer"),
        ("[[request]]", "two requests are called `GET`"),
    ] {
        let error = format!(
            "{:#}",
            read(scenario, ("a.csv", "id,text\n1,\"a\r\nb: c\"\n..,d")).unwrap_err()
        );
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn fields_are_checked_by_value() {
    let checks = "data = 'a.csv'\njson = { '/id' = '{{id}}', '/list/0' = 1.0, '/kind' = '3' }";
    let prepared =
        read(checks, ("a.csv", "id\n7")).unwrap().requests[0].prepare(&server(), 0).unwrap();
    for (body, mismatch) in [
        (r#"{"id": 7, "list": [1], "kind": "3"}"#, None),
        (r#"{"id": "7", "list": [1.0], "kind": "3"}"#, None),
        (r#"{"id": 8, "list": [1], "kind": "3"}"#, Some("/id = 8")),
        (r#"{"id": 7, "list": [1], "kind": 3}"#, Some("/kind = 3")),
        (r#"{"id": 7, "list": []}"#, Some("no /list/0")),
    ] {
        assert_eq!(prepared.mismatch(body.as_bytes()).as_deref(), mismatch);
    }
}

#[test]
fn a_mix_keeps_its_weights_and_counts_each_request() {
    let (mix, mut counts) = (Mix::new(vec![3, 0, 7], 5), [0; 3]);
    for turn in 0..100 {
        let (request, earlier) = mix.pick(turn);
        assert_eq!(earlier, counts[request]);
        counts[request] += 1;
    }
    assert_eq!(counts, [30, 0, 70]);
}

#[test]
fn phases_are_rates_and_ramps() {
    let ramp = Phase { from: 0.0, to: 0.5, duration: Duration::from_secs(30) };
    assert_eq!(
        parse_phases("0..0.5:30s, 500:2m").unwrap(),
        [ramp, Phase::steady(500.0, Duration::from_secs(120))]
    );
    for text in ["", "500", "-1:1s", "inf:1s", "0:1s", "5:soon"] {
        assert!(parse_phases(text).is_err(), "{text}");
    }
}

#[test]
fn fuzzed_scenarios_data_and_phases_are_read_or_refused() {
    use smial_ordeals::{fuzz_text, nested};
    let scenario = r#"method = 'POST'
        path = '/a/{{id}}?q={{ text }}'
        headers = { X = '{{id}}', Content-Type = 'application/json' }
        body = '{"a": "\"{{text}}", "b": {{id}}}'
        json = { '/id' = '{{id}}', '/list/0' = 1.0 }
        weight = 3
        data = 'a.csv'"#;
    let (csv, lines) = ("id;text\r\n1;\"a;\"\"é\"\r\n", "{\"id\": [1], \"text\": \"\\u00e9\"}\n");
    let of_lines = |text: &str| read(&scenario.replace("a.csv", "a.jsonl"), ("a.jsonl", text));
    fuzz_text(200, scenario, |text| read(text, ("a.csv", csv)));
    fuzz_text(100, csv, |text| read(scenario, ("a.csv", text)));
    fuzz_text(100, lines, of_lines);
    fuzz_text(1000, "0..0.5:30s, 500:2m", parse_phases);
    assert!(read(&format!("json.'/a' = {}", nested("[", "", "]")), ("a.csv", csv)).is_err());
    assert!(of_lines(&nested("{\"id\":", "1", "}")).is_err());
}

#[test]
fn fuzzed_headers_and_credentials_are_read_or_refused_without_being_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (parameter, sound) in [
        ("headers_file", "# é\r\nX-Key: hunter2\r\nAccept: */*"),
        ("credentials_file", "me:hunter2\n"),
    ] {
        let parameters = serde_json::json!({ parameter: file.path() });
        let parameters: smial_driver::AccessParameters =
            serde_json::from_value(parameters).unwrap();
        smial_ordeals::fuzz(300, sound.as_bytes(), |bytes| {
            std::fs::write(&file, bytes).unwrap();
            parameters.resolve().inspect_err(|it| assert!(!format!("{it:#}").contains("hunter2")))
        });
    }
}
