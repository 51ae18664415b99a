use std::time::Duration;

use smial_grpc::{
    Cause, Described, Details, Direction, Disclosure, Experiment, Figures, Hardware, Kpi,
    LabelKpis, Load, Party, PeriodKpis, Placement, State, Warning,
};

use crate::worker::{Job, Refusal};
use crate::{GRAPH_FORMATS, Index, JSON_LD, RdfFormat, TURTLE, negotiate, read, write};

const BASE: &str = "https://example.org/lab/";
const HOSTILE: &str = "a\"> . <b> \\ \n é";

fn experiment(id: i64, system: &str, f1: f64) -> Experiment {
    let kpis = Some(Figures {
        latency_p50_ms: Some(1.5),
        lower_bounds: vec!["latency_p50_ms".into()],
        ..Figures::default()
    });
    let hardware =
        Some(Hardware { cpu: "Z80".into(), cores: 2, memory_bytes: 65_537, kernel: "6.1".into() });
    let described = |json: &str| Some(Described { json: json.into(), file: None });
    Experiment {
        id: id.to_string(),
        uid: format!("urn:uuid:{id}"),
        iri: crate::experiment_iri(BASE, &id.to_string()),
        licence: "https://example.org/licence".into(),
        state: State::Finished.into(),
        load: Load::OpenLoop.into(),
        benchmark: "quiz".into(),
        system: system.into(),
        parameters_json: serde_json::json!({"size": id, HOSTILE: "7", "warm": true}).to_string(),
        system_parameters_json: r#"{"delay":0.5}"#.into(),
        features_json: r#"{"documents":3}"#.into(),
        tags: vec![HOSTILE.into()],
        series: "s1".into(),
        kpis: vec![
            Kpi {
                name: "f1".into(),
                value: f1,
                direction: Direction::Higher.into(),
                ..Kpi::default()
            },
            Kpi {
                name: "latency_max_ms".into(),
                value: 1e-7,
                unit: "ms".into(),
                lower_bound: true,
                ..Kpi::default()
            },
        ],
        warnings: vec![Warning { kind: "odd".into(), message: HOSTILE.into() }],
        submitted_unix_ms: 1_700_000_000_001,
        started_unix_ms: Some(1_700_000_000_123),
        ended_unix_ms: Some(1_700_000_009_000),
        details: Some(Details {
            benchmark: described(
                r#"{"iri":"http://example.org/Quiz","kpis":{"f1":{"iri":"not an IRI"}}}"#,
            ),
            system: described(
                &serde_json::json!({"name": system, "parameters": {"delay": {}}}).to_string(),
            ),
            labels: vec![LabelKpis { label: HOSTILE.into(), kpis: kpis.clone() }],
            timeout_ms: 90_000,
            silence_limit_ms: 300_000,
            clock_error_ns: Some(1234),
            periods: vec![PeriodKpis { start_s: 0.0, length_s: 1.0, kpis }],
            sections_json: [("kpi_series".into(), r#"{"curve":[[1.0,0.5]]}"#.into())].into(),
            nodes: vec![Placement {
                node: "n".into(),
                hardware,
                version: "1".into(),
                ..Placement::default()
            }],
            ..Details::default()
        }),
        ..Experiment::default()
    }
}

fn written(experiments: &[Experiment], format: RdfFormat) -> String {
    let mut bytes = Vec::new();
    write(experiments, format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn what_is_written_is_read_back() {
    let cause =
        Some(Cause { party: Party::System.into(), message: HOSTILE.into(), ..Cause::default() });
    let failed = Experiment {
        state: State::Failed.into(),
        cause,
        kpis: Vec::new(),
        ..experiment(2, "b", 0.0)
    };
    let experiments = [experiment(1, HOSTILE, 0.1 + 0.2), failed];
    for format in GRAPH_FORMATS {
        let found = read(written(&experiments, format).as_bytes(), format).unwrap();
        assert_eq!(
            found,
            experiments.clone().map(|it| Experiment { id: String::new(), ..it }),
            "{format}"
        );
    }
}

#[test]
fn an_evaluation_names_its_original_however_often_it_moves() {
    let mut run = Experiment { evaluation_of: "1".into(), ..experiment(2, "a", 0.5) };
    for _ in 0..2 {
        let found = read(written(&[run.clone()], TURTLE).as_bytes(), TURTLE).unwrap().remove(0);
        assert_eq!(found.evaluation_of, format!("{BASE}experiments/1"));
        let iri = crate::experiment_iri("urn:elsewhere/", "2");
        run = Experiment { evaluation_of: found.evaluation_of, iri, ..run };
    }
}

#[test]
fn the_values_of_variables_are_not_published() {
    let mut experiment = experiment(1, "a", 0.5);
    let json = r#"{"roles":{"main":{"env":{"PASSWORD":"hunter2"},"directory":"/home/me"}}}"#.into();
    experiment.details.as_mut().unwrap().system = Some(Described { json, file: None });
    let turtle = written(&[experiment], TURTLE);
    assert!(
        turtle.contains("PASSWORD") && !turtle.contains("hunter2") && !turtle.contains("/home/me")
    );
}

#[test]
fn a_hobbit_benchmarks_own_triples_are_exported_but_overrule_nothing() {
    let turtle = r#"@prefix h: <http://w3id.org/hobbit/vocab#> .
        <urn:alias> <urn:remark> [ <urn:text> "kept" ] ; h:involvesSystemInstance <urn:forged> .
        <urn:other> a h:Experiment ."#;
    let section = serde_json::json!({ "experiment": "urn:alias", "turtle": turtle });
    let mut run = experiment(1, "a", 0.5);
    run.details.as_mut().unwrap().sections_json.insert("rdf".into(), section.to_string());
    let text = written(&[run], RdfFormat::NTriples);
    let stated = String::from_iter(text.lines().filter(|line| !line.contains("prov#value")));
    assert!(text.contains(&format!("<{BASE}experiments/1> <urn:remark> _:")), "{text}");
    assert!(
        stated.contains("\"kept\"")
            && !stated.contains("urn:forged")
            && !stated.contains("urn:alias")
    );
    assert_eq!(read(text.as_bytes(), TURTLE).unwrap().len(), 1);
}

#[test]
fn a_result_of_hobbits_is_read() {
    let turtle = r#"
        @prefix h: <http://w3id.org/hobbit/vocab#> . @prefix : <http://example.org/> .
        @prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix qb: <http://purl.org/linked-data/cube#> .
        :run a h:Experiment ; h:involvesBenchmark :Sort ; h:involvesSystemInstance :Quick ;
            h:startTime "1970-01-01T01:00:02.5+01:00"^^xsd:dateTime ;
            :items "50"^^xsd:unsignedInt ; :mean "3.5"^^xsd:float ; :curve :points .
        :items a h:ConfigurableParameter . :mean a h:KPI ; h:ranking h:AscendingOrder . :curve a h:KPI .
        :points a qb:DataSet ; qb:structure [ qb:component [ qb:dimension :step ], [ qb:measure :ms ] ] .
        [] qb:dataSet :points ; :step 1 ; :ms 4.25 ."#;
    let [run] = &read(turtle.as_bytes(), TURTLE).unwrap()[..] else { panic!() };
    assert_eq!(
        (&*run.uid, &*run.system, run.started_unix_ms),
        ("http://example.org/run", "Quick", Some(2500))
    );
    assert_eq!(
        (&*run.parameters_json, run.kpis[0].value, run.kpis[0].direction()),
        (r#"{"items":50}"#, 3.5, Direction::Lower)
    );
    assert_eq!(smial_analysis::view::kpi_series(run)["curve"], [(1.0, 4.25)]);
}

#[test]
fn the_best_acceptable_format_is_chosen() {
    let chosen = |accept| negotiate(accept, &GRAPH_FORMATS, RdfFormat::media_type);
    for accept in
        ["", "*/*", "text/html, */*;q=0.8", "TEXT/*", "application/ld+json;q=0.5, text/turtle"]
    {
        assert_eq!(chosen(accept), Some(TURTLE), "{accept}");
    }
    for accept in ["application/ld+json", "application/json", "text/turtle;q=0, */*"] {
        assert_eq!(chosen(accept), Some(JSON_LD), "{accept}");
    }
    assert_eq!(chosen("image/png"), None);
}

struct Store {
    index: Index,
    folder: tempfile::TempDir,
}

impl Store {
    fn with(experiments: &[Experiment]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("index"), "a damaged file is replaced").unwrap();
        let mut index = Index::open_for(&folder.path().join("index"), "").unwrap().0;
        index
            .update(&Vec::from_iter(
                experiments.iter().map(|it| (it.id.parse().unwrap(), Some(it.clone()))),
            ))
            .unwrap();
        Self { index, folder }
    }

    /// The lines of the answer, without its media type.
    fn ask(&self, query: &str) -> Result<Vec<String>, Refusal> {
        let (index, accept) =
            (self.folder.path().join("index"), "text/csv, application/n-triples".into());
        let job = Job {
            index,
            base: BASE.into(),
            query: query.into(),
            accept,
            time_limit: Duration::ZERO,
        };
        let mut bytes = Vec::new();
        crate::query::answer(&job, &mut bytes)?;
        Ok(String::from_utf8(bytes).unwrap().lines().skip(1).map(str::to_owned).collect())
    }
}

#[test]
fn the_index_holds_the_exported_triples_once_each_but_for_periods() {
    let mut experiments = [experiment(1, "a", 0.5), experiment(2, HOSTILE, 0.7)];
    let mut indexed = Store::with(&experiments).ask("CONSTRUCT WHERE { ?s ?p ?o }").unwrap();
    let count =
        Store::with(&experiments).ask("SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } }").unwrap();
    experiments.iter_mut().for_each(|it| it.details.as_mut().unwrap().periods.clear());
    let mut exported =
        Vec::from_iter(written(&experiments, RdfFormat::NTriples).lines().map(str::to_owned));
    indexed.sort();
    exported.sort();
    assert_eq!(indexed.iter().zip(&exported).find(|(left, right)| left != right), None);
    assert_eq!((indexed.len(), &count[1]), (exported.len(), &exported.len().to_string()));
}

#[test]
fn queries_see_updates_and_withdrawal_leaves_nothing() {
    let runs = [("a", 0.5), ("b", 0.7), ("a", 0.9)];
    let mut store = Store::with(&Vec::from_iter(
        (1..).zip(runs).map(|(id, (system, f1))| experiment(id, system, f1)),
    ));
    let best = "SELECT ?name (MAX(?f1) AS ?best) {
        ?e hobbit:involvesBenchmark <http://example.org/Quiz> ; <benchmarks/quiz/kpis/f1> ?f1 ;
           hobbit:involvesSystemInstance/rdfs:label ?name } GROUP BY ?name ORDER BY ?name";
    assert_eq!(store.ask(best).unwrap(), ["name,best", "a,0.9", "b,0.7"]);
    assert_eq!(
        store.ask("SELECT ?e { ?e ?p 'urn:uuid:2' }").unwrap()[1..],
        [format!("{BASE}experiments/2")]
    );
    store.index.update(&[(3, None), (2, Some(experiment(2, "b", 0.25)))]).unwrap();
    assert_eq!(store.ask(best).unwrap(), ["name,best", "a,0.5", "b,0.25"]);
    store.index.update(&[(1, None), (2, None)]).unwrap();
    assert_eq!(store.ask("ASK { ?s ?p ?o }").unwrap(), ["false"]);
}

#[test]
fn an_analysis_replaces_the_one_before() {
    let runs = Vec::from_iter((1..=6).map(|id| experiment(id, "a", id as f64 / 8.0)));
    let mut store = Store::with(&runs);
    let (pair, newest) = store.index.stale(2).unwrap().unwrap();
    assert_eq!(newest, [6, 5]);
    store.index.analyse(&pair, &runs).unwrap();
    store.index.analyse(&pair, &runs[1..]).unwrap();
    let query =
        "SELECT ?kpi ?parameter ?n { [] hobbit:algorithm hobbit:PearsonAlgorithm ; rdf:value ?r ;
        hobbit:involvesKPI/smial:name ?kpi ; hobbit:involvesParameter/smial:name ?parameter ;
        smial:sampleSize ?n FILTER (?r > 0.999) }";
    assert_eq!(
        (&store.ask(query).unwrap()[1..], store.index.stale(2).unwrap()),
        (&["f1,size,5".to_owned()][..], None)
    );
}

#[test]
fn nothing_is_changed_or_fetched() {
    let store = Store::with(&[]);
    for query in ["CLEAR ALL", "LOAD <urn:x>", "SELECT * { SERVICE <urn:x> { ?s ?p ?o } }"] {
        assert!(matches!(store.ask(query), Err(Refusal::BadQuery(_))), "{query}");
    }
}

#[test]
fn wrong_answers_stay_marked_in_an_export_and_in_the_index() {
    let mut run = experiment(1, "a", 0.5);
    let queries = serde_json::json!([{"name": HOSTILE, "succeeded": 0, "failed": 3, "wrong": 3}]);
    run.details.as_mut().unwrap().sections_json.insert(HOSTILE.into(), queries.to_string());
    let runs = [run];
    for format in GRAPH_FORMATS {
        let found = read(written(&runs, format).as_bytes(), format).unwrap();
        assert_eq!(found[0].details, runs[0].details, "{format}");
    }
    let query = "ASK { ?e smial:byLabel/^qb:dataSet/measure:tasks_wrong ?n FILTER (?n = 3) }";
    assert_eq!(Store::with(&runs).ask(query).unwrap(), ["true"]);
}

#[test]
fn what_was_not_public_is_imported_as_private() {
    let is_private = |disclosure| {
        let run = Experiment { disclosure: Some(disclosure), ..experiment(1, "a", 0.5) };
        let found = read(written(&[run], TURTLE).as_bytes(), TURTLE).unwrap();
        found[0].disclosure.as_ref().is_some_and(|it| it.private)
    };
    let open = Disclosure::default;
    let secret = |name: &str| Disclosure { secret_parameters: vec![name.into()], ..open() };
    assert!(!is_private(open()) && !is_private(secret("unset")) && is_private(secret("size")));
    assert!(is_private(Disclosure { private: true, ..open() }));
    assert!(is_private(Disclosure { embargoed: true, ..open() }));
    assert!(is_private(Disclosure { hidden: true, ..open() }));
}

#[test]
fn fuzzed_and_deep_results_are_read_or_refused() {
    for format in [TURTLE, JSON_LD] {
        let sound = written(&[experiment(1, "a", 0.5)], format);
        smial_ordeals::fuzz(60, sound.as_bytes(), |bytes| read(bytes, format));
    }
    assert!(read(smial_ordeals::nested("[<a:p>", "", "").as_bytes(), TURTLE).is_err());
    let deep = [&r#"{"a:p":"#.repeat(100), "1", &"}".repeat(100)].concat();
    assert!(read(deep.as_bytes(), JSON_LD).unwrap_err().to_string().contains("16 deep"));
}
