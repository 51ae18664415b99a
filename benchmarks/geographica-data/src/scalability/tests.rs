use std::io::Write;

use flate2::write::GzEncoder;

use super::*;

fn answers(step: &Step) -> Vec<String> {
    let tasks = step.tasks(&Choice::default(), Form::Function).unwrap();
    tasks.iter().map(|task| task.answer.to_string()).collect()
}

fn contents(step: &Step) -> String {
    let mut bytes = Vec::new();
    step.generated().unwrap().write(&mut bytes, 2).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn sizes_are_exact_and_nested_and_follow_the_seed() {
    let steps = Step::of_sizes("10k, 2000,10K", 1).unwrap();
    assert_eq!(steps.iter().map(Step::name).collect::<Vec<_>>(), ["2K", "10K"]);
    let (small, large) = (contents(&steps[0]), contents(&steps[1]));
    assert_eq!((small.lines().count(), large.lines().count()), (2000, 10_000));
    assert!(large.starts_with(&small));
    assert_ne!(small, contents(&Step::of_sizes("2K", 2).unwrap()[0]));
    for list in ["", "10", "1.5M", "10G", "99999M"] {
        assert!(Step::of_sizes(list, 1).is_err(), "{list}");
    }
}

#[test]
fn a_file_has_the_generators_answers_however_it_was_saved() {
    let step = &Step::of_sizes("4K", 3).unwrap()[0];
    let (plain, folder) = (contents(step), tempfile::tempdir().unwrap());
    let mut lines: Vec<_> = plain.lines().chain(plain.lines()).collect();
    lines.reverse();
    let crs = "\"<http://www.opengis.net/def/crs/EPSG/4326> POLY";
    let saved = format!("\u{feff}{}\r\n\r\n", lines.join("\r\n").replace("\"POLY", crs));
    let file = std::fs::File::create(folder.path().join("scalability_4K.NT.gz")).unwrap();
    GzEncoder::new(file, flate2::Compression::none()).write_all(saved.as_bytes()).unwrap();
    let given = &Step::of_files(folder.path()).unwrap()[0];
    assert_eq!((given.name(), answers(given)), (step.name(), answers(step)));
    assert!(answers(step).iter().all(|answer| !answer.starts_with("0 rows")));
}

#[test]
fn a_file_that_cannot_be_answered_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let shape = |wkt: &str| format!("<urn:g> <{GEO}asWKT> \"{wkt}\"^^<{GEO}wktLiteral> .");
    for (content, cause) in [
        ("<urn:a> <urn:b> <urn:c> .".to_owned(), "has no <http"),
        ("<urn:a> broken".to_owned(), "line 1"),
        (shape("POINT (1)"), "the WKT of <urn:g>"),
        (shape("POINT (476000 4205000)"), "not degrees"),
        (shape(&"GEOMETRYCOLLECTION (".repeat(10_000)), "nests"),
        (shape("<http://www.opengis.net/def/crs/EPSG/0/2100> POINT (1 2)"), "not WGS 84"),
    ] {
        std::fs::write(folder.path().join("x.nt"), content).unwrap();
        let step = &Step::of_files(folder.path()).unwrap()[0];
        let error = format!("{:#}", step.tasks(&Choice::default(), Form::Function).unwrap_err());
        assert!(error.contains("x.nt") && error.contains(cause), "{error}");
    }
}

#[test]
fn entities_in_rdf_xml_may_stand_for_namespaces_but_not_multiply() {
    let folder = tempfile::tempdir().unwrap();
    let copy = |entities: &str| {
        let xml = format!(
            r#"<!DOCTYPE r:RDF [<!ENTITY x0 "urn:">{entities}]>
            <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="urn:">
            <r:Description r:about="&x0;a"><b>c</b></r:Description></r:RDF>"#
        );
        std::fs::write(folder.path().join("x.owl"), xml).unwrap();
        let mut copy = Vec::new();
        crate::rdf::Given::all_in(folder.path())?[0].write(&mut copy)?;
        anyhow::Ok(String::from_utf8(copy)?)
    };
    assert_eq!(copy("").unwrap(), "<urn:a> <urn:b> \"c\" .\n");
    let doubling = (0..20).map(|it| format!(r#"<!ENTITY x{} "&x{it};&x{it};">"#, it + 1));
    let error = format!("{:#}", copy(&String::from_iter(doubling)).unwrap_err());
    assert!(error.contains("x.owl: an XML entity must be plain text"), "{error}");
}

#[test]
fn fuzzed_sizes_are_read_or_refused() {
    smial_ordeals::fuzz_text(1000, "10k, 2000,100M", |list| Step::of_sizes(list, 1));
}
