use smial_catalog::{Benchmark, Catalog, Container, File, Launch, Limits, Parameter, Program};

const BASE: &str = "[benchmark]\nname = 'base'\nbuiltin = 'base'\nroles.twin = {}
    parameters.runs = { type = 'integer', default = 5, min = 1, summary = 'Passes', forwarded = true }
    kpis.score = { unit = 'points', better = 'higher' }
    [benchmark.roles.serve]
    image = 'store:1'\ncommand = ['store', 'serve']\nenv = { A = '1' }\naliases = ['db']
    endpoint = { port = 7878 }\nready = { port = 7878 }\nfolders = { database = '/data' }";

fn extended(keys: &str) -> Result<Benchmark, String> {
    let mut catalog = Catalog::default();
    catalog.add(File::from_toml("base.toml", BASE, None).unwrap());
    let text = format!("[benchmark]\nname = 'own'\nextends = 'base'\n{keys}");
    let file = catalog.read_toml("own.toml", &text, None);
    file.map(|mut file| file.benchmarks.remove(0)).map_err(|error| error.to_string())
}

#[test]
fn a_changed_role_keeps_all_else() {
    let role = |keys: &str| {
        extended(&format!("roles.serve = {{ {keys} }}")).unwrap().roles["serve"].clone()
    };
    let base = extended("").unwrap().roles["serve"].clone();
    let (container, words) = (base.container.clone().unwrap(), vec!["other".to_owned()]);
    let with = |program, container| Launch { program, container: Some(container), ..base.clone() };
    assert_eq!(role(""), base);
    let limits = Limits { memory_bytes: Some(1 << 30), ..Limits::default() };
    let env = [("A", "1"), ("B", "2")].map(|(name, value)| (name.into(), value.into())).into();
    assert_eq!(role("memory = '1GiB', env = { B = '2' }"), Launch { limits, env, ..base.clone() });
    let newer = Container { image: "store:2".into(), ..container.clone() };
    assert_eq!(role("image = 'store:2'"), with(Program::Image, newer));
    let started = Container { entrypoint: words.clone(), ..container.clone() };
    assert_eq!(role("command = ['other']"), with(Program::Command(words.clone()), started));
    let given = Container { entrypoint: vec![], args: words, ..container };
    assert_eq!(role("args = ['other']"), with(Program::Image, given));

    let own = extended("command = ['own']\nroles.twin = {}").unwrap();
    assert_eq!(own.roles["twin"], own.roles["main"], "it still starts as the main one does");
}

#[test]
fn a_changed_parameter_or_kpi_keeps_all_else() {
    let runs = |keys: &str| {
        extended(&format!("parameters.runs = {{ {keys} }}")).map(|it| it.parameters["runs"].clone())
    };
    let base = extended("").unwrap().parameters["runs"].clone();
    assert_eq!(runs("max = 9"), Ok(Parameter { max: Some(9.0), ..base.clone() }));
    assert_eq!(
        runs("type = 'integer', default = 2"),
        Ok(Parameter { default: Some(2.into()), ..base })
    );
    assert!(runs("max = 3").unwrap_err().contains("needs a `default`"));
    assert!(runs("max = 0").unwrap_err().contains("is below `min`"));
    assert!(!runs("type = 'text'").unwrap().forwarded, "that is another parameter");
    let score = extended("kpis.score = { unit = '%' }").unwrap().kpis["score"].clone();
    assert!(score.unit == "%" && score.better.is_some());
}
