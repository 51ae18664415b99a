use smial_gold::Counts;

use super::*;
use crate::document::Entity;
use crate::scoring::{Aspect, Found};

/// Each document's entities, as their text and first type.
fn marked(documents: &[Document]) -> Vec<Vec<String>> {
    let show = |text: &str, Entity { start, end, types, .. }: &Entity| {
        let words: String = text.chars().take(*end).skip(*start).collect();
        format!("{words}/{}", types.first().map_or("", |kind| kind))
    };
    documents.iter().map(|it| it.entities.iter().map(|e| show(&it.text, e)).collect()).collect()
}

fn tagged(tags: &str) -> String {
    let tokens = ["𝄞", "São", "Tomé", "Łódź", "#", "Åbo"];
    tokens
        .iter()
        .zip(tags.split(' '))
        .map(|(token, tag)| format!("{token}\tNN {tag}\r\n"))
        .collect()
}

#[test]
fn every_tagging_scheme_gives_the_same_entities() {
    for tags in [
        "O I-LOC I-LOC B-LOC O I-ORG",
        "O B-LOC I-LOC B-LOC O B-ORG",
        "O B-LOC E-LOC S-LOC O S-ORG",
        "o b-LOC l-LOC u-LOC o u-ORG",
    ] {
        let documents = conll::read(&format!("# a comment\n{}", tagged(tags)), None, None).unwrap();
        assert_eq!(marked(&documents), [["São Tomé/LOC", "Łódź/LOC", "Åbo/ORG"]], "{tags}");
    }
}

#[test]
fn an_entity_ends_with_its_sentence_and_a_sentence_is_a_document_unless_they_are_marked() {
    let read = |text| marked(&conll::read(text, None, None).unwrap());
    assert_eq!(read("a I-X\n\n \nb I-X"), [["a/X"], ["b/X"]]);
    assert_eq!(
        read("-DOCSTART- O\n\na I-X\n\nb I-X\nc I-Y\n-DOCSTART-\nd I-Y\n\n-DOCSTART- O\n"),
        [vec!["a/X", "b/X", "c/Y"], vec!["d/Y"]]
    );
}

#[test]
fn other_columns_must_be_named() {
    let (text, column) = ("1 Ulm B-LOC x\n2 ist O y\n", NonZeroUsize::new);
    let error = |tags| conll::read(text, None, tags).unwrap_err().to_string();
    assert!(error(None).starts_with("line 1 is not a token and a tag"));
    assert!(error(column(3)).contains("set token_column"));
    assert_eq!(marked(&conll::read(text, column(2), column(3)).unwrap()), [["Ulm/LOC"]]);
}

fn nif_with(begin: usize, end: usize) -> Result<Vec<Document>> {
    nif::read(&nif_text(begin, end))
}

fn nif_text(begin: usize, end: usize) -> String {
    format!(
        r#"@prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
        @prefix its: <http://www.w3.org/2005/11/its/rdf#> .
        <d#m> nif:referenceContext <d> ; nif:beginIndex {begin} ; nif:endIndex "{end}" ;
            nif:anchorOf "Łódź"@pl ; its:taClassRef <t:Place> ; its:taIdentRef <l:Lodz> .
        <d#s> a nif:Sentence ; nif:referenceContext <d> ; nif:beginIndex 0 ; nif:endIndex 7 .
        <d> a nif:Context ; nif:isString "🌍 Łódź." ; nif:beginIndex 0 ; nif:endIndex 7 .
        <e> nif:isString "Nothing." ."#
    )
}

#[test]
fn nif_offsets_are_characters_or_provably_utf16() {
    for (begin, end) in [(2, 6), (3, 7)] {
        assert_eq!(marked(&nif_with(begin, end).unwrap()), [vec!["Łódź/t:Place"], vec![]]);
    }
    assert!(nif_with(1, 5).unwrap_err().to_string().contains("its offsets give ` Łód`"));
    assert!(nif_with(5, 12).unwrap_err().to_string().contains("in a text of 7 characters"));
}

#[test]
fn nif_offsets_count_a_carriage_return_only_if_the_anchors_show_it() {
    let saved = |begin| {
        nif_text(begin, begin + 4)
            .replace("\"🌍 Łódź.\"", "\'\'\'a\nŁódź.\'\'\'")
            .replace('\n', "\r\n")
    };
    for begin in [2, 3] {
        assert_eq!(marked(&nif::read(&saved(begin)).unwrap())[0], ["Łódź/t:Place"]);
    }
    let unanchored = saved(2).replace("nif:anchorOf", "nif:other");
    assert!(nif::read(&unanchored).unwrap_err().to_string().contains("CRLF"));
}

#[test]
fn generated_documents_follow_their_seed_and_mark_what_they_link() {
    let generate = |seed| Vec::from_iter(generator::documents(seed).take(200));
    let documents = generate(1);
    assert!(documents == generate(1) && documents != generate(2));
    let entities = documents.iter().flat_map(|document| &document.entities);
    for (shown, entity) in marked(&documents).concat().iter().zip(entities) {
        let name = entity.links[0].rsplit('/').next().unwrap().replace('_', " ");
        assert_eq!(*shown, format!("{name}/{}", entity.types[0]));
    }
}

#[test]
fn a_label_stands_for_the_type_only_if_that_is_absent() {
    let gold = [Entity { start: 0, end: 3, types: vec!["LOC".into()], links: Vec::new() }];
    for keys in [r#""label": "LOC""#, r#""type": "LOC", "label": "Ulm""#] {
        let response = format!(r#"[{{"start": 0, "end": 3, {keys}}}]"#);
        let found: Vec<Found> = serde_json::from_str(&response).unwrap();
        assert!(Aspect::Typing.count(&found, &gold).is_perfect(), "{keys}");
    }
}

#[test]
fn a_claim_needs_its_exact_span_and_counts_once() {
    let entity = |start, end, link: &str| Entity {
        start,
        end,
        types: vec!["http://o/Place".into(), "http://o#City".into()],
        links: vec![link.into()],
    };
    let gold = [entity(0, 4, "http://k/%C5%81"), entity(5, 9, "http://k/notInWiki/X")];
    let found: Vec<Found> = serde_json::from_str(
        r#"[{"start": 0, "end": 4, "type": "place", "link": "http://k/Ł"},
            {"start": 0, "end": 4, "type": "dbo:City"},
            {"start": 5, "end": 9, "type": "Person", "link": "http://k/X"},
            {"start": 5, "end": 8, "type": null}]"#,
    )
    .unwrap();
    let counts = [(2, 3, 2), (1, 2, 2), (1, 2, 1)];
    let counts = counts.map(|(right, given, expected)| Counts { right, given, expected });
    assert_eq!(Aspect::ALL.map(|aspect| aspect.count(&found, &gold)), counts);
}

#[test]
fn rates_are_numbers_from_zero() {
    assert_eq!(rates("0.5, 2,0").unwrap(), [0.5, 2.0, 0.0]);
    assert!(["", "1,,2", "-1", "NaN", "inf"].iter().all(|list| rates(list).is_err()));
}

#[test]
fn fuzzed_gold_standards_are_refused_or_have_their_entities_within_their_texts() {
    let check = |documents: Vec<Document>| {
        for Document { text, entities } in documents {
            assert!(entities.iter().all(|it| it.start < it.end && it.end <= text.chars().count()));
        }
    };
    let conll = format!("-DOCSTART- O\n\n{}", tagged("O B-LOC E-LOC S-LOC O I-ORG"));
    for column in [None, NonZeroUsize::new(3)] {
        smial_ordeals::fuzz_text(1000, &conll, |text| conll::read(text, None, column).map(check));
    }
    smial_ordeals::fuzz_text(500, &nif_text(3, 7), |text| nif::read(text).map(check));
    assert!(nif::read(&smial_ordeals::nested("[<p>", "1", "]")).is_err());
}

#[test]
fn a_token_between_tabs_keeps_its_spaces_and_a_comment_marks_nothing() {
    let text = "# id = s-1\nNew York\tB-LOC\nand\tO\n#\tO\n";
    let documents = conll::read(text, None, None).unwrap();
    assert_eq!(documents[0].text, "New York and #");
    assert_eq!(marked(&documents), [["New York/LOC"]]);
}
