//! Geographica 2 against Oxigraph, and against a store whose geometry is shapely's.

use std::path::Path;

use serde_json::Value;

use crate::http_servers::{assert_says, entry, installed};
use crate::manual::python_has;
use crate::sparql::oxigraph;
use crate::support::{Sandbox, assert_failed, kpi};

const SHAPELY_STORE: &str = "
[system]
name = 'shapely'
apis = ['sparql']
builtin = 'store'
parameters.fault = { type = 'text', default = 'none' }
roles.load.command = ['cp', '{files}', '{database}']
roles.serve.command = ['python3', 'shapely_store.py', '{address}', '{database}', '{fault}']
roles.serve.endpoint.port = 7001
";

fn with_oxigraph() -> Option<Sandbox> {
    installed("oxigraph").then(Sandbox::new)
}

/// Describes it in `shapely.toml`.
fn with_shapely() -> Option<Sandbox> {
    let sandbox = python_has("shapely, pyoxigraph").then(Sandbox::new)?;
    sandbox.write("shapely_store.py", include_str!("shapely_store.py"));
    sandbox.write("shapely.toml", SHAPELY_STORE);
    Some(sandbox)
}

/// The command for the quick preset, with parameters parted by spaces.
fn quick(system: &str, parameters: &str) -> String {
    format!("run geographica {system} -p preset=quick -p {}", parameters.replace(' ', " -p "))
}

fn query<'a>(experiment: &'a Value, name: &str) -> &'a Value {
    entry(experiment, "queries", name)
}

/// The names of the entries in which a count is not zero.
fn having<'a>(experiment: &'a Value, count: &str) -> Vec<&'a str> {
    let entries = experiment["queries"].as_array().unwrap().iter();
    entries
        .filter(|it| it[count].as_u64() > Some(0))
        .map(|it| it["name"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn assert_queries(experiment: &Value, passed: u64, unsupported: u64) {
    assert_eq!(having(experiment, "failed"), having(experiment, "unsupported"), "{experiment}");
    let counts = ["queries_passed", "queries_unsupported", "queries_failing"];
    assert_eq!(counts.map(|name| kpi(experiment, name) as u64), [passed, unsupported, 0]);
}

#[test]
fn oxigraph_agrees_on_the_synthetic_map() {
    let Some(sandbox) = with_oxigraph() else { return };
    let experiment = sandbox.json(&quick("oxigraph", "n=18 cold_runs=0"));
    assert_queries(&experiment, 36, 0);
    assert_eq!(query(&experiment, "Synthetic_Join_Touches_1_1/warm")["rows"], 2 * 5 * 17);
    assert_eq!(experiment["features"]["triples"], 7 * 738 + 4 * (20 + 2 + 1 + 20 + 2));
    assert!(kpi(&experiment, "warm_total_s") > 0.0 && experiment["kpis"]["cold_total_s"].is_null());
}

#[test]
fn oxigraph_runs_the_micro_queries_but_for_the_functions_that_it_lacks() {
    let Some(sandbox) = with_oxigraph() else { return };
    let experiment = sandbox.json(&quick("oxigraph", "workload=micro cold_runs=0"));
    assert_queries(&experiment, 23, 6);
    let lacking = having(&experiment, "unsupported");
    let numbers = lacking.iter().map(|name| name.split('_').next().unwrap());
    assert_eq!(Vec::from_iter(numbers), ["Q1", "Q4", "Q5", "Q14", "Q28", "Q29"]);
    let boundary = query(&experiment, "Q1_Boundary_CLC/warm");
    assert_says(&boundary["first_failure"], "boundary");
    assert!(boundary["latency_p50_ms"].is_null() && experiment["kpis"]["warm_total_s"].is_null());
    assert_eq!(experiment["features"]["data_origin"], "stand-in");
    assert_says(&experiment["warnings"], "generated stand-in");
}

#[test]
fn oxigraph_runs_the_scenarios_and_one_with_a_gap_has_no_time() {
    let Some(sandbox) = with_oxigraph() else { return };
    let experiment = sandbox.json(&quick("oxigraph", "workload=macro"));
    assert_queries(&experiment, 13, 3);
    let lacking = [
        "ReverseGeocoding",
        "ReverseGeocoding/Find_Closest_Motorway",
        "RapidMapping",
        "RapidMapping/Get_municipalities",
        "RapidMapping/Get_road_segments_affected_by_fire",
    ];
    assert_eq!(having(&experiment, "unsupported"), lacking);
    assert!(experiment["kpis"]["rapid_mapping_ms"].is_null());
    let parts = ["Thematic_Search", "Get_Around_POIs", "Get_Around_Roads"].map(|name| {
        let query = query(&experiment, &format!("MapSearch/{name}"));
        assert_eq!(query["succeeded"], 5);
        query["latency_mean_ms"].as_f64().unwrap()
    });
    assert!((kpi(&experiment, "map_search_ms") - parts.iter().sum::<f64>()).abs() < 0.001);

    let timed = sandbox.json(&quick("oxigraph", "workload=macro queries=Geocoding duration=1ms"));
    assert_eq!(query(&timed, "Geocoding")["iterations"], 1);
}

#[test]
fn virtuoso_sees_the_named_graphs_and_has_no_geosparql() {
    if installed("virtuoso-t") {
        let parameters = "workload=macro queries=MapSearch,Geocoding iterations=2 scale=0.001";
        let experiment = Sandbox::new().json(&quick("virtuoso", parameters));
        assert_queries(&experiment, 3, 2);
    }
}

#[test]
fn each_step_is_loaded_measured_and_asked_cold_and_warm() {
    let Some(sandbox) = with_oxigraph() else { return };
    let parameters = "workload=scalability sizes=16K,4K cold_runs=2 warm_runs=3 queries=SC1,SC2";
    let experiment = sandbox.json(&quick("oxigraph", parameters));
    assert_queries(&experiment, 4, 0);
    assert_eq!(["tasks_correct", "store_restarts"].map(|it| kpi(&experiment, it)), [20.0, 0.0]);
    let [small, large] = ["4K", "16K"].map(|name| entry(&experiment, "steps", name));
    assert_eq!((&small["triples"], &large["triples"]), (&4000.into(), &16_000.into()));
    assert!(small["store_bytes"].as_u64() < large["store_bytes"].as_u64());
    assert!(small["load_s"].as_f64() > Some(0.0));
    let logs = sandbox.run("logs 1").stdout;
    assert_eq!(logs.matches("Listening for requests").count(), 2 * (1 + 2 * 2), "{logs}");

    let predicate = "workload=scalability sizes=1K form=predicate";
    assert_queries(&sandbox.json(&quick("oxigraph", predicate)), 0, 3);
}

#[test]
fn the_published_sample_has_its_rows() {
    let samples = std::env::var_os("SMIAL_SAMPLES");
    let Some(sandbox) = with_oxigraph().filter(|_| samples.is_some()) else {
        return eprintln!("skipped: it needs Oxigraph and SMIAL_SAMPLES");
    };
    let data = Path::new(&samples.unwrap()).join("geographica/scalability_10K.nt");
    let parameters = format!("workload=scalability cold_runs=0 data={}", data.display());
    let experiment = sandbox.json(&quick("oxigraph", &parameters));
    assert_queries(&experiment, 3, 0);
    let rows = experiment["queries"].as_array().unwrap().iter().map(|it| &it["rows"]);
    assert_eq!(Vec::from_iter(rows), [554, 2, 2]);
    assert_eq!(experiment["features"]["data_origin"], "given");
}

#[test]
fn shapely_agrees_with_every_answer() {
    let Some(sandbox) = with_shapely() else { return };
    sandbox
        .run("generate geographica -p workload=micro -p scale=0.004 -p seed=5 -o data")
        .expect_code(0);
    for (parameters, queries) in [
        ("workload=micro data=data cold_runs=0", 29),
        ("workload=macro data=data iterations=4", 16),
        ("workload=synthetic n=12 tags=spread cold_runs=0", 36),
        ("workload=scalability sizes=10K cold_runs=0", 3),
    ] {
        assert_queries(&sandbox.json(&quick("shapely.toml", parameters)), queries, 0);
    }
}

#[test]
fn one_table_tells_wrong_unsupported_and_timed_out_apart() {
    let Some(sandbox) = with_shapely().filter(|_| installed("oxigraph")) else { return };
    sandbox.write("shapely.toml", SHAPELY_STORE.replace("'none'", "'faulty'"));
    let parameters = "workload=micro scale=0.002 query_timeout=10s queries=Q1,Q3,Q8,Q11,Q26";
    let table = sandbox.run(&quick("oxigraph shapely.toml", parameters)).expect_code(0).stdout;
    for (name, ours, theirs) in [
        ("Q1_Boundary_CLC/cold", "(1 unsupported)", "TIME"),
        ("Q1_Boundary_CLC/warm", "(1 unsupported)", "TIME"),
        ("Q3_ConvexHull_CLC/warm", "TIME", "(1 wrong)"),
        ("Q8_Equals_GAG_GivenPolygon/warm", "TIME", "(1 unsupported)"),
        ("Q11_Overlaps_CLC_GivenPolygon/cold", "TIME", "(1 wrong)"),
        ("Q26_Touches_GAG_GAG/cold", "TIME", "TIME (1 timed out)"),
        ("Q26_Touches_GAG_GAG/warm", "TIME", "(1 timed out)"),
    ] {
        let line = table.lines().find_map(|line| line.trim().strip_prefix(name));
        let words = line.expect(&table).split_whitespace().filter_map(|word| match word {
            _ if word.starts_with(|it: char| it.is_ascii_digit()) => Some("TIME"),
            _ => word.contains(char::is_alphanumeric).then_some(word),
        });
        let cells = Vec::from_iter(words).join(" ");
        assert!(cells.starts_with(&format!("{ours} {theirs}")), "{name}: {cells}\n{table}");
    }
}

#[test]
fn a_store_at_a_url_is_loaded_by_hand_and_may_get_rewrites() {
    let Some(sandbox) = with_oxigraph() else { return };
    sandbox.run("generate geographica -p workload=scalability -p sizes=4K -o data").expect_code(0);
    let path = |name| sandbox.path().join(name);
    std::fs::rename(path("data/scalability_4K.nt"), path("data.ttl")).unwrap();
    let store = oxigraph(&sandbox);
    let command = |more| quick(&store.url, &format!("workload=scalability {more}"));
    assert_failed(&sandbox.unfinished(&command("sizes=4K")), "benchmark", "set load=false");

    let name = "SC1_Geometries_Intersects_GivenPolygon";
    let rewrite = "SELECT * { ?s1 geo:asWKT ?o1 FILTER(!geof:sfDisjoint($shape, ?o1)) }";
    sandbox.write(&format!("own/{name}.rq"), rewrite);
    let experiment = sandbox.json(&command("sizes=4K load=false rewrites=own format=csv"));
    assert_queries(&experiment, 3, 0);
    assert_says(&experiment["warnings"], "no query met it cold");

    sandbox.write(&format!("own/{name}.rq"), rewrite.replace('!', ""));
    let spoilt = sandbox.json(&command("sizes=4K load=false rewrites=own"));
    assert_eq!(having(&spoilt, "wrong"), [format!("4K/{name}/warm")]);
    let unused = sandbox.json(&command("sizes=4K load=false rewrites=own queries=SC2"));
    assert_says(&unused["warnings"], "is of no query that was chosen");
    let other_data = sandbox.json(&command("sizes=4K load=false seed=1"));
    assert_eq!(kpi(&other_data, "queries_failing"), 3.0);
}

#[test]
fn what_does_not_go_together_is_refused() {
    let Some(sandbox) = with_oxigraph() else { return };
    sandbox.write("data/gag.nt", "<urn:a> <urn:b> <urn:c> .");
    sandbox.write("own/Q99.rq", "ASK {}");
    for (parameters, words) in [
        ("load=false", "this one starts empty"),
        ("queries=Q1", "`queries` has `Q1`"),
        ("n=4 rewrites=own", "the rewrite Q99 is of no query"),
        ("workload=micro data=data", "`data` has no corine.nt"),
        ("workload=micro data=data queries=Q26", "gag.nt has no <http"),
    ] {
        assert_failed(&sandbox.unfinished(&quick("oxigraph", parameters)), "benchmark", words);
    }
    for (arguments, words) in
        [("-p n=4 -o data", "cannot make data"), ("-p sizes=1K -o new", "`sizes`")]
    {
        let refusal = sandbox.run(&format!("generate geographica {arguments}")).expect_code(2);
        assert!(refusal.stderr.contains(words), "{}", refusal.stderr);
    }
}
