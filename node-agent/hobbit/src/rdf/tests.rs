use smial_catalog::turtle::text;
use smial_catalog::{Catalog, File};

use super::*;

const FILE: &str = r#"
@prefix : <http://example.org/> .
@prefix hobbit: <http://w3id.org/hobbit/vocab#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:Sort a hobbit:Benchmark ; hobbit:imageName "sort" ; hobbit:hasAPI :Api ;
  hobbit:hasParameter :size, :seed, :found ;
  hobbit:measuresKPI :speed, :speedUp, :curve, :verdict, :twice .
:size a hobbit:ForwardedParameter ; rdfs:range xsd:int ; hobbit:defaultValue 5 .
:seed a hobbit:ConfigurableParameter ; hobbit:defaultValue 42 .
:found a hobbit:FeatureParameter .
:Quick a hobbit:SystemInstance ; hobbit:imageName "quick" ; hobbit:implementsAPI :Api ;
  hobbit:hasParameter :threads, :share ; :threads 2 ; :share 0.50 .
:Slow a hobbit:SystemInstance ; hobbit:imageName "slow" .
"#;

/// Laid out as Jena 3 does: a term for each property, one of them the prefix of another.
const RESULT: &str = r#"{
  "@graph": [
    { "@id": "_:b0", "component": ["_:b1", "_:b2"] },
    { "@id": "_:b1", "dimension": ":step" },
    { "@id": "_:b2", "measure": ":millis" },
    { "@id": ":curve1", "@type": "qb:DataSet", "structure": "_:b0" },
    { "@id": ":p1", "dataSet": ":curve1", ":step": 10, ":millis": 4.5 },
    { "@id": ":p2", "dataSet": ":curve1", ":step": 9, ":millis": 1.5 },
    { "@id": "http://w3id.org/hobbit/experiments#New", "speed": "3.8", "speed:Up": 2,
      "curve": ":curve1", ":verdict": ":-)", ":twice": [1, 2], ":found": 7, ":extra": 1, ":seed": 42 }
  ],
  "@context": {
    "speed": { "@id": "http://example.org/speed", "@type": "http://www.w3.org/2001/XMLSchema#double" },
    "curve": { "@id": "http://example.org/curve", "@type": "@id" },
    "component": { "@id": "http://purl.org/linked-data/cube#component", "@type": "@id" },
    "dimension": { "@id": "http://purl.org/linked-data/cube#dimension", "@type": "@id" },
    "measure": { "@id": "http://purl.org/linked-data/cube#measure", "@type": "@id" },
    "structure": { "@id": "http://purl.org/linked-data/cube#structure", "@type": "@id" },
    "dataSet": { "@id": "http://purl.org/linked-data/cube#dataSet", "@type": "@id" },
    "": "http://example.org/",
    "qb": "http://purl.org/linked-data/cube#"
  }
}"#;

pub fn setup() -> Setup {
    let file = File::from_turtle("it.ttl", FILE).unwrap();
    let (benchmark, system) = (file.benchmarks[0].clone(), file.systems[0].clone());
    let threads = [("threads".to_owned(), "8".to_owned())];
    Catalog::default().set_up((benchmark, &[]), (system, &threads)).unwrap()
}

fn sent(graph: &Graph) -> Graph {
    json_ld::read(to_json_ld(graph).unwrap().as_bytes()).unwrap().into_iter().collect()
}

#[test]
fn each_side_gets_its_own_parameters() {
    let example = |name: &str| NamedNode::new_unchecked(format!("http://example.org/{name}"));
    let values = |graph: &Graph, subject: NamedNode| {
        let subject = subject.into();
        ["size", "seed", "threads", "share"].map(|name| {
            graph.objects(&subject, &example(name)).iter().map(text).collect::<String>()
        })
    };
    assert_eq!(values(&sent(&benchmark_model(&setup())), experiment("New")), ["5", "42", "", ""]);
    let system = sent(&system_model(&setup()).unwrap());
    assert_eq!(values(&system, example("Quick")), ["5", "", "8", "0.50"]);
    assert_eq!(system.instances(hobbit("SystemInstance")), [example("Quick").into()]);
}

#[test]
fn jenas_results_become_kpis() {
    let mut results = Results::new("1");
    results.add_model(RESULT.as_bytes()).unwrap();
    let reading = results.read(&setup().benchmark);
    let kpis = [("extra".into(), 1.0), ("speed".into(), 3.8), ("speedUp".into(), 2.0)];
    assert_eq!(reading.kpis, kpis.into());
    assert_eq!(reading.series, [("curve".into(), vec![(9.0, 1.5), (10.0, 4.5)])].into());
    assert_eq!(reading.texts, [("verdict".into(), ":-)".into())].into());
    assert_eq!(reading.features, [("found".into(), 7.into())].into());
    assert!(reading.warnings[0].ends_with("`twice`") && results.failure().is_none());
}

fn results_of(model: &str) -> Results {
    let mut results = Results::new("1");
    results.add_model(model.as_bytes()).unwrap();
    results.complete(&setup());
    results
}

#[test]
fn a_series_is_whole_or_absent() {
    for (sound, odd) in [(r#"":step": 9"#, r#"":step": "nine""#), ("1.5", "[1.5, 2.5]")] {
        let reading = results_of(&RESULT.replace(sound, odd)).read(&setup().benchmark);
        assert!(reading.series.is_empty() && reading.warnings[0].contains("`curve`"), "{odd}");
    }
}

#[test]
fn results_about_another_experiment_earn_a_warning() {
    let reading = results_of(&RESULT.replace("#New", "#2")).read(&setup().benchmark);
    assert!(reading.kpis.is_empty() && reading.warnings[0].contains("no KPI"));
}

#[test]
fn the_triples_hold_no_given_parameter_and_no_experiment_of_the_systems() {
    let mut results = results_of(&RESULT.replace(r#"":seed": 42"#, r#"":seed": 4.2e1"#));
    let class = Some(hobbit("Experiment").into_string());
    let report = ErrorReport { error_type: class, label: None, description: None };
    results.add_error(&report, iri_of(&setup().system));
    let turtle = results.turtle().unwrap();
    let counts = ["/seed>", "/size>", "/found>", "#Experiment>", "#involvesBenchmark>"];
    assert_eq!(counts.map(|it| turtle.matches(it).count()), [0, 0, 1, 1, 1], "{turtle}");
}

#[test]
fn a_remote_context_is_refused() {
    let model = br#"{"@context": "http://context.invalid/", "a": 1}"#;
    assert!(Results::new("1").add_model(model).is_err());
}

#[test]
fn fuzzed_and_deep_models_are_read_or_refused() {
    let setup = setup();
    let read = |json: &[u8]| {
        let mut results = Results::new("1");
        results.add_model(json)?;
        anyhow::Ok((results.failure(), results.read(&setup.benchmark)))
    };
    smial_ordeals::fuzz(300, RESULT.as_bytes(), read);
    assert!(read(smial_ordeals::nested(r#"{"a:p":"#, "1", "}").as_bytes()).is_err());
    let values = |depth| [&r#"{"a:p":"#.repeat(depth), "1", &"}".repeat(depth)].concat();
    let terms = |count| {
        let chain = (0..count).map(|it: usize| format!(r#""t{it}": "t{}:x/","#, it + 1));
        format!(r#"{{"@context": {{{}"t{count}": "a:"}}, "t0": 1}}"#, String::from_iter(chain))
    };
    assert!([values(16), terms(16)].iter().all(|it| read(it.as_bytes()).is_ok()));
    for deep in [values(17), terms(2000)] {
        assert!(read(deep.as_bytes()).is_err_and(|it| it.to_string().contains("16 deep")));
    }
}
