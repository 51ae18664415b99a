use serde_json::json;

use super::*;
use crate::scorer::Scorer;

fn members(kind: Kind, answer: &str) -> Vec<String> {
    let scorer = Scorer { kind, separator: "|".into(), ignore_case: false };
    scorer.members(answer).unwrap().into_iter().collect()
}

fn read(name: &str, content: &str) -> Result<Gold> {
    let folder = tempfile::tempdir()?;
    let gold = folder.path().join(name);
    std::fs::write(&gold, content)?;
    Gold::read(&serde_json::from_value(json!({
        "gold": gold, "question_column": "question", "answer_column": "answer", "separator": "|",
        "ignore_case": false, "language": "en", "rate": 0, "in_flight": 1, "task_timeout": 0,
    }))?)
}

#[test]
fn an_exact_answer_ignores_only_its_margins_and_the_spelling_of_json() {
    assert_eq!(members(Kind::Exact, " A|b \n"), ["A|b"]);
    assert_eq!(members(Kind::Exact, r#"{"b": [2, 1], "a": "\u00e9"}"#), [r#"{"a":"é","b":[2,1]}"#]);
    assert_eq!(members(Kind::Exact, ""), [""]);
}

#[test]
fn an_accent_is_the_same_however_it_is_encoded() {
    assert_eq!(members(Kind::Set, "Zoe\u{308}|Zo\u{eb}"), ["Zo\u{eb}"]);
}

#[test]
fn an_undecided_link_is_neither_right_nor_wrong() {
    let alignment = |cells: &[(&str, &str)]| {
        let cells = cells.iter().map(|(name, relation)| {
            format!(
                "<Cell><entity1 resource='b:{name}'/><entity2 resource='a:{name}'/>\
                 <relation>{relation}</relation></Cell>"
            )
        });
        format!("<Alignment>{}</Alignment>", String::from_iter(cells))
    };
    let gold = read("a.rdf", &alignment(&[("1", "="), ("2", "?"), ("3", "?")])).unwrap();
    let counts = gold.judge(0, &alignment(&[("1", "="), ("2", "="), ("4", "=")])).unwrap();
    assert_eq!(counts, Counts { right: 1, given: 2, expected: 1 });
}

#[test]
fn a_set_is_a_list_or_lines_or_separated_text() {
    for answer in [r#"["b", 1, "b"]"#, "1\r\nb\r\n", "b | 1|"] {
        assert_eq!(members(Kind::Set, answer), ["1", "b"]);
    }
    assert_eq!(members(Kind::Set, "[x] y"), ["[x] y"]);
    assert!(members(Kind::Set, "").is_empty() && members(Kind::Set, "[]").is_empty());
}

#[test]
fn an_integer_in_a_set_keeps_all_its_digits() {
    let prime = "170141183460469231731687303715884105727";
    assert_eq!(members(Kind::Set, &format!("[ -2, {prime} ]")), ["-2", prime]);
}

#[test]
fn a_qald_answer_is_the_values_of_its_results() {
    let results = json!({"results": {"bindings": [{"x": {"type": "uri", "value": "http://a"}}]}});
    let document = json!({"questions": [{"answers": [results]}]});
    for answer in [results, document, json!(["http://a"])] {
        assert_eq!(members(Kind::Qald, &answer.to_string()), ["http://a"]);
    }
    assert_eq!(members(Kind::Qald, r#"{"results": {}, "boolean": false}"#), ["false"]);
}

#[test]
fn links_read_the_same_in_every_format_and_direction() {
    let alignment = r#"<?xml version="1.0"?>
        <!DOCTYPE rdf:RDF [<!ENTITY b "http://b/">]>
        <rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment"
                 xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><Alignment><map>
          <Cell cid="1"><entity1 rdf:resource="&b;é"/><entity2 rdf:resource="http://a/1"/>
            <measure rdf:datatype="xsd:float">1.0</measure><relation>=</relation></Cell>
        </map></Alignment></rdf:RDF>"#;
    let rdf_xml = r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
        xmlns:owl="http://www.w3.org/2002/07/owl#"><rdf:Description rdf:about="http://a/1">
        <owl:sameAs rdf:resource="http://b/é"/></rdf:Description></rdf:RDF>"#;
    let triples = r"<http://b/\u00E9> <http://www.w3.org/2002/07/owl#sameAs> <http://a/1> .";
    let turtle = "@prefix owl: <http://www.w3.org/2002/07/owl#> .
        <http://a/1> a owl:Thing ; owl:sameAs <http://b/é> .";
    for text in [alignment, rdf_xml, triples, turtle] {
        assert_eq!(members(Kind::Links, text), ["http://a/1 = http://b/é"]);
    }
    let broader = alignment.replace(">=<", ">&gt;<");
    assert_eq!(members(Kind::Links, &broader), ["http://a/1 < http://b/é"]);
}

#[test]
fn an_item_keeps_its_id_when_others_change() {
    let ids =
        |content| Vec::from_iter(read("a.csv", content).unwrap().items.into_iter().map(|it| it.id));
    let before = ids("question,answer\nx,1\ny,2\ny,3\n");
    assert_eq!(ids("\u{feff}Answer;Question\r\n;\r\n9;y\r\n3;y\r\n"), before[1..]);
    assert_ne!(before[1], before[2]);
}

#[test]
fn a_bad_gold_standard_is_refused_with_its_cause() {
    for (name, content, cause) in [
        ("a.csv", "id,question,answer\n1,a,b\n1,c,d\n", "the ID `1` is used twice"),
        ("a.csv", "text,answer\na,b\n", "no column `question`, only text, answer"),
        ("a.jsonl", "{\"question\":1,\"answer\":2}\n{\"question\":1}", "line 2: it has no column"),
        ("a.csv", "question, answer\na, \"b\"\n", "line 2 has a space before a field's quote"),
        ("a.csv", "question,answer\na,b\0\n", "is not UTF-8 text, from line 2"),
        ("a.json", "[]", "must be QALD JSON"),
        ("a.json", r#"{"questions": []}"#, "no question in the language `en`"),
        ("a.nt", "<http://a> <http://b> <http://c> .", "no owl:sameAs link"),
        ("a.rdf", "<Alignment>\n<Cell/></Alignment>", "line 2: the cell names no entity1"),
        ("a.xlsx", "", "none of .csv"),
    ] {
        let error = format!("{:#}", read(name, content).err().unwrap());
        assert!(error.contains(cause) && error.contains(name), "{error}");
    }
}

const ALIGNMENT: &str = r#"<!DOCTYPE Alignment [<!ENTITY b "http://b/">]><Alignment><Cell>
    <entity1 resource="&b;é"/><entity2 resource="a:1"/><relation>&gt;</relation></Cell></Alignment>"#;

#[test]
fn fuzzed_gold_standards_are_read_or_refused() {
    let qald = r#"{"questions": [{"id": 1, "question": [{"language": "en", "string": "é?"}],
        "answers": [{"results": {"bindings": [{"x": {"value": "a"}}]}}, {"boolean": true}]}]}"#;
    for (name, sound) in [
        ("a.csv", "id,question,answer\r\n1,\"é,\",\"[1, {}]\"\r\n"),
        ("a.jsonl", "{\"question\": \"é\", \"answer\": [1, {\"a\": null}]}\n"),
        ("a.json", qald),
        ("a.xml", ALIGNMENT),
        ("a.ttl", "@prefix o: <http://www.w3.org/2002/07/owl#> . <é> o:sameAs <b>, [] ."),
    ] {
        smial_ordeals::fuzz_text(150, sound, |text| read(name, text));
    }
}

#[test]
fn a_response_that_nests_or_multiplies_is_refused() {
    use smial_ordeals::nested;
    let refusal = |kind, answer: &str| {
        let scorer = Scorer { kind, separator: "|".into(), ignore_case: false };
        scorer.members(answer).unwrap_err().to_string()
    };
    assert!(refusal(Kind::Qald, &nested("{\"a\":", "1", "}")).contains("recursion"));
    let cell = format!("<Alignment><Cell>{}</Cell></Alignment>", nested("<a>", "", "</a>"));
    assert!(refusal(Kind::Links, &cell).contains("line 1"));
    let doubling = (0..20).map(|it| format!(r#"<!ENTITY x{} "&x{it};&x{it};">"#, it + 1));
    for entities in [String::from_iter(doubling), "<!ENTITY x '<a/>'>".into()] {
        let text = format!(r#"<!DOCTYPE a [<!ENTITY x0 "ha">{entities}]><a xmlns="a:"/>"#);
        assert!(refusal(Kind::Links, &text).contains("an XML entity must be"));
    }
}
