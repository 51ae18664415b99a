use std::pin::Pin;
use std::task::{Context, Poll};

use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, Literal, NamedNode, Variable};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sparesults::{QueryResultsFormat, QueryResultsSerializer};
use tokio::io::ReadBuf;

use super::*;

const TABLES: [Format; 4] = [Format::Json, Format::Xml, Format::Csv, Format::Tsv];

/// Hands out a document a few bytes at a time.
struct Trickle<'a>(&'a [u8], usize);

impl AsyncRead for Trickle<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (now, later) = self.0.split_at(self.1.min(self.0.len()).min(buffer.remaining()));
        buffer.put_slice(now);
        self.0 = later;
        Poll::Ready(Ok(()))
    }
}

async fn count(format: Format, document: impl AsRef<[u8]>) -> Result<Content, Error> {
    read(format, Author::Store, Trickle(document.as_ref(), 7), None).await
}

async fn digest(format: Format, precision: Precision, document: &str) -> u128 {
    let mut digest = Digest::new(precision);
    read(format, Author::Person, document.as_bytes(), Some(&mut digest)).await.unwrap();
    digest.value()
}

type Rows = Vec<Vec<Option<oxrdf::Term>>>;

fn random_rows(random: &mut StdRng, columns: usize) -> Rows {
    let pieces = ["a", "é", "😀", "\"", "\\", "\n", "\t", ",", " x ", "<", "&", "}", "]", "''"];
    let term = |random: &mut StdRng| -> Option<oxrdf::Term> {
        let length = random.random_range(0..6);
        let text: String =
            (0..length).map(|_| pieces[random.random_range(0..pieces.len())]).collect();
        Some(match random.random_range(0..7) {
            0 => return None,
            1 => NamedNode::new_unchecked(format!("http://e/{length}?a&b")).into(),
            2 => BlankNode::default().into(),
            3 => Literal::new_language_tagged_literal_unchecked(text, "en").into(),
            4 => Literal::from(random.random::<i64>()).into(),
            5 => Literal::new_typed_literal(text, xsd::ANY_URI).into(),
            _ => Literal::from(text).into(),
        })
    };
    (0..random.random_range(0..12)).map(|_| (0..columns).map(|_| term(random)).collect()).collect()
}

fn serialize(format: Format, columns: usize, rows: &Rows) -> Vec<u8> {
    let format = match format {
        Format::Json => QueryResultsFormat::Json,
        Format::Xml => QueryResultsFormat::Xml,
        Format::Csv => QueryResultsFormat::Csv,
        _ => QueryResultsFormat::Tsv,
    };
    let variables: Vec<_> =
        (0..columns).map(|n| Variable::new_unchecked(format!("v{n}"))).collect();
    let serializer = QueryResultsSerializer::from_format(format);
    let mut writer = serializer.serialize_solutions_to_writer(vec![], variables.clone()).unwrap();
    for row in rows {
        let bound =
            variables.iter().zip(row).filter_map(|(name, term)| Some((name, term.as_ref()?)));
        writer.serialize(bound).unwrap();
    }
    writer.finish().unwrap()
}

#[tokio::test]
async fn every_format_gives_the_rows_and_terms_that_were_written() {
    for seed in 0..150 {
        let mut random = StdRng::seed_from_u64(seed);
        let columns = random.random_range(1..4);
        let rows = random_rows(&mut random, columns);
        for format in TABLES {
            let precision = if format == Format::Csv { Precision::Text } else { Precision::Terms };
            let mut wanted = Digest::new(precision);
            for row in rows.iter().rev() {
                for (column, term) in row.iter().enumerate().rev() {
                    let Some(term) = term else { continue };
                    wanted.bind(&format!("v{column}"), term.as_ref().into()).unwrap();
                }
                wanted.end_row();
            }
            let document = serialize(format, columns, &rows);
            let source = Trickle(&document, random.random_range(1..40));
            let mut found = Digest::new(precision);
            let content = read(format, Author::Store, source, Some(&mut found)).await.unwrap();
            assert_eq!(content, Content::Rows(rows.len() as u64), "seed {seed}, {format:?}");
            assert_eq!(found.value(), wanted.value(), "seed {seed}, {format:?}");
            assert_eq!(count(format, &document).await.unwrap(), content);
        }
    }
}

#[tokio::test]
async fn a_document_cut_anywhere_is_cut_off() {
    let rows = (0..).map(|seed| random_rows(&mut StdRng::seed_from_u64(seed), 2));
    let rows = rows.into_iter().find(|rows| rows.len() == 5).unwrap();
    for format in TABLES {
        let document = serialize(format, 2, &rows);
        let line_ends: Vec<_> =
            (0..5).map(|count| serialize(format, 2, &rows[..count].to_vec()).len()).collect();
        for end in 0..document.len() {
            // Only HTTP's framing can tell that lines are missing.
            if matches!(format, Format::Csv | Format::Tsv) && line_ends.contains(&end) {
                continue;
            }
            match count(format, &document[..end]).await {
                Err(Error::CutOff) => {}
                // Half of an entity or a character.
                Err(Error::Malformed(_)) if format == Format::Xml => {}
                other => panic!("{format:?} cut at {end}: {other:?}"),
            }
        }
    }
}

#[tokio::test]
async fn graphs_are_counted_and_must_be_whole() {
    let turtle = "@prefix : <http://e/> .\n:a :p :b , \"c\" .";
    let xml = r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://e/">
        <rdf:Description rdf:about="http://e/a"><p>c</p><p rdf:resource="http://e/b"/></rdf:Description>
        </rdf:RDF>"#;
    assert_eq!(count(Format::Turtle, turtle).await.unwrap(), Content::Rows(2));
    assert_eq!(count(Format::RdfXml, xml).await.unwrap(), Content::Rows(2));
    assert_eq!(
        digest(Format::Turtle, Precision::Terms, turtle).await,
        digest(Format::RdfXml, Precision::Terms, xml).await
    );
    for end in turtle.find(":a").unwrap() + 1..turtle.len() {
        assert!(matches!(count(Format::Turtle, &turtle[..end]).await, Err(Error::CutOff)), "{end}");
    }
    for end in 0..xml.len() {
        assert!(count(Format::RdfXml, &xml[..end]).await.is_err(), "{end}");
    }
}

#[tokio::test]
async fn booleans_and_unknown_members_are_read() {
    let json = r#"{"meta": {"ms": -1.5e+3}, "time": 12345.5, "boolean": true, "head": {}}"#;
    for step in 1..20 {
        let content = read(Format::Json, Author::Store, Trickle(json.as_bytes(), step), None).await;
        assert_eq!(content.unwrap(), Content::Boolean(true));
    }
    let xml = "<sparql><head/><boolean>false</boolean></sparql>";
    assert_eq!(count(Format::Xml, xml).await.unwrap(), Content::Boolean(false));
}

#[tokio::test]
async fn what_is_not_a_result_is_malformed() {
    let cases: [(Format, &[u8]); 12] = [
        (Format::Json, br#"{"error": "no"}"#),
        (Format::Json, br#"{"results": {"bindings": [1]}}"#),
        (Format::Json, br#"{"results": {"bindings": [{},]}}"#),
        (Format::Json, br#"{"results": {"bindings": [{} {}]}}"#),
        (Format::Json, br#"{"results": {"bindings": []}} more"#),
        (Format::Json, b"{\"results\": {\"bindings\": [{\"\xff\": {}}]}}"),
        (Format::Xml, b"<html><body>Sign in</body></html>"),
        (Format::Xml, b"<sparql><results></results></sparql>Error"),
        (Format::Csv, b"Error: out of memory\n"),
        (Format::Csv, b"a,b\n1\n"),
        (Format::Tsv, b"?a\n1\t2\n"),
        (Format::Turtle, b"<html> is not Turtle .\n<a> <b> <c> .\n"),
    ];
    for (format, document) in cases {
        let result = count(format, document).await;
        assert!(
            matches!(result, Err(Error::Malformed(_))),
            "{}: {result:?}",
            document.escape_ascii()
        );
    }
}

#[tokio::test]
async fn trailers_fail_a_result_unless_they_are_data() {
    let trailers = [
        "\n !!!!>># An error has occurred while exporting the query result. Timeout\n",
        "##  Query cancelled due to timeout during execution   ##\n##  **** Incomplete results ****  ##\n",
        "SPARQL-QUERY: queryStr=SELECT ?a {}\njava.util.concurrent.TimeoutException\n",
    ];
    for trailer in trailers {
        let starts = [
            (Format::Json, r#"{"results": {"bindings": [{},"#),
            (Format::Json, r#"{"results": {"bindings": [{"a": {"value": "mid"#),
            (Format::Xml, "<sparql><results><result/>"),
            (Format::Csv, "a\n1\n"),
            (Format::Csv, "a,b\n1,2\n"),
            (Format::Tsv, "?a\n1\n"),
            (Format::Turtle, "<a:s> <a:p> 1 .\n"),
        ];
        for (format, start) in starts {
            let result = count(format, format!("{start}{trailer}")).await;
            assert!(matches!(result, Err(Error::Aborted(_))), "{start}{trailer}: {result:?}");
        }
        let rows = vec![vec![Some(Literal::from(format!("\"{trailer}\"")).into())]; 2];
        for format in TABLES {
            assert_eq!(count(format, serialize(format, 1, &rows)).await.unwrap(), Content::Rows(2));
        }
    }
}

#[tokio::test]
async fn line_formats_keep_odd_rows() {
    for (format, document, rows) in [
        (Format::Csv, "a\r\n\"x\r\ny\"\r\n\r\n", 2),
        (Format::Tsv, "?a\n\"x\ry \" z\"\n\n", 2),
        (Format::Tsv, "\"a\"\n\"x\ny\"\n", 1),
        (Format::Csv, "\r\n\r\n", 1),
    ] {
        assert_eq!(count(format, document).await.unwrap(), Content::Rows(rows), "{document:?}");
    }
}

#[tokio::test]
async fn a_file_is_read_as_people_save_it() {
    let clean = digest(Format::Csv, Precision::Text, "a,b\n1,x\n2,y\n").await;
    for saved in ["\u{feff}a,b\r\n1,x\r\n2,y", "\nb,a\n\n\"y\",2\nx,1.0\n\n"] {
        assert_eq!(digest(Format::Csv, Precision::Text, saved).await, clean);
    }
    assert_ne!(digest(Format::Csv, Precision::Text, "a,b\n1,y\n2,x\n").await, clean);
    let padded = read(Format::Csv, Author::Person, &b"a, b\n1, x\n"[..], None).await;
    assert!(padded.unwrap_err().to_string().contains("spaces follow its commas"));
}

#[tokio::test]
async fn values_count_and_spellings_do_not() {
    let of = async |term: &str| {
        let term = term.replace("xsd:", "http://www.w3.org/2001/XMLSchema#");
        digest(Format::Tsv, Precision::Terms, &format!("?a\n{term}\n")).await
    };
    for (left, right, equal) in [
        ("7", "\"07\"^^<xsd:int>", true),
        ("7", "7.0e0", true),
        ("1.50", "1.5", true),
        ("1234.56789e0", "1234.57e0", true),
        ("true", "1", true),
        ("\"a\"", "\"a\"^^<xsd:string>", true),
        ("_:a", "_:b", true),
        (
            "\"2020-01-01T01:00:00+01:00\"^^<xsd:dateTime>",
            "\"2020-01-01T00:00:00Z\"^^<xsd:dateTime>",
            true,
        ),
        ("123456789012345678901", "123456789012345678902", false),
        ("7", "-7", false),
        ("7", "\"7\"", false),
        ("1.00001", "1.00002", false),
        ("<a:b>", "\"a:b\"", false),
        ("\"a\"@en", "\"a\"@de", false),
        ("\"\"", "", false),
    ] {
        assert_eq!(of(left).await == of(right).await, equal, "{left} and {right}");
    }
}

#[tokio::test]
async fn a_row_has_a_bound() {
    for (format, start) in [
        (Format::Tsv, "?a\n"),
        (Format::Xml, "<sparql><results><result><binding><literal>"),
        (Format::RdfXml, r#"<a xmlns="a:"><b>"#),
    ] {
        let endless = start.as_bytes().chain(tokio::io::repeat(b'x'));
        let result = read(format, Author::Store, endless, None).await;
        assert!(matches!(result, Err(Error::RowTooLong)), "{format:?}: {result:?}");
    }
}

/// Both ways, since counting and digesting take different paths.
fn read_twice(format: Format, document: &[u8]) -> Result<Content, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let precision = if format == Format::Csv { Precision::Text } else { Precision::Terms };
    let mut digest = Digest::new(precision);
    let counted = runtime.block_on(read(format, Author::Store, Trickle(document, 61), None));
    runtime.block_on(read(format, Author::Person, document, Some(&mut digest))).and(counted)
}

const RDF_XML: &str = r#"<!DOCTYPE r:RDF [<!ENTITY e "http://e/"> <!ENTITY a "&e;a">]>
    <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="&e;">
    <r:Description r:about="&a;"><p xml:lang="en">c</p><p r:resource="&e;b"/></r:Description></r:RDF>"#;

#[test]
fn fuzzed_results_are_read_or_refused() {
    let rows = (0..).map(|seed| random_rows(&mut StdRng::seed_from_u64(seed), 2));
    let rows = rows.into_iter().find(|rows| rows.len() == 5).unwrap();
    let turtle = "@prefix : <http://e/> .\n:a :p [ :q (1.5e3 true) ], \"2020-01-01T01:00:00Z\"^^\
                  <http://www.w3.org/2001/XMLSchema#dateTime> .\n";
    let graphs = [(Format::Turtle, turtle.into()), (Format::RdfXml, RDF_XML.into())];
    for (format, sound) in TABLES.map(|it| (it, serialize(it, 2, &rows))).into_iter().chain(graphs)
    {
        smial_ordeals::fuzz(300, &sound, |document| read_twice(format, document));
    }
}

#[test]
fn deep_nesting_is_refused() {
    use smial_ordeals::nested;
    let row = format!(r#"{{"a": {{"type": "uri", "value": {}}}}}"#, nested("[", "", "]"));
    for (format, document) in [
        (Format::Json, format!(r#"{{"results": {{"bindings": [{row}]}}}}"#)),
        (Format::Xml, format!("<sparql><results>{}", nested("<result>", "", ""))),
        (Format::Tsv, format!("?a\n{}\t\n", nested("<<(", "", ")>>"))),
        (Format::Turtle, format!("<a:s> <a:p> {}", nested("(", "", ""))),
        (Format::Turtle, format!("<a:s> <a:p> {}", nested("<<(<a:s><a:p>", "1", ")>>"))),
    ] {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let mut digest = Digest::new(Precision::Terms);
        let reading = read(format, Author::Store, document.as_bytes(), Some(&mut digest));
        assert!(runtime.block_on(reading).is_err(), "{format:?}");
    }
}

#[tokio::test]
async fn entities_that_multiply_are_refused_wherever_the_reply_is_cut() {
    let doubling = (0..20).map(|it| format!(r#"<!ENTITY x{} "&x{it};&x{it};">"#, it + 1));
    let entities = format!(r#"[<!ENTITY x0 "ha">{}"#, String::from_iter(doubling));
    let document = RDF_XML.replacen('[', &entities, 1);
    for step in (1..30).chain([4096]) {
        let reading = |text| read(Format::RdfXml, Author::Store, Trickle(text, step), None);
        assert_eq!(reading(RDF_XML.as_bytes()).await.unwrap(), Content::Rows(2));
        let refusal = reading(document.as_bytes()).await;
        assert!(matches!(refusal, Err(Error::Malformed(why)) if why.contains("entity")), "{step}");
    }
}
