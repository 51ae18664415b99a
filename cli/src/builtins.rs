//! The benchmarks and systems that are part of this program.

use smial_catalog::{Catalog, MAIN_ROLE, Program, Setup, turtle};

use crate::failure::{Failure, Result};

struct Builtin {
    name: &'static str,
    description: &'static str,
    main: fn() -> smial_sdk::Result<()>,
}

const BUILTINS: &[Builtin] = &[
    Builtin {
        name: "loadtest",
        description: smial_loadtest::DESCRIPTION,
        main: smial_loadtest::main,
    },
    Builtin { name: "http", description: smial_http::DESCRIPTION, main: smial_http::main },
    Builtin { name: "sparql", description: smial_sparql::DESCRIPTION, main: smial_sparql::main },
    Builtin { name: "store", description: smial_stores::DESCRIPTION, main: smial_stores::main },
    Builtin {
        name: "federation",
        description: smial_federation::DESCRIPTION,
        main: smial_federation::main,
    },
    Builtin {
        name: "geographica",
        description: smial_geographica::DESCRIPTION,
        main: smial_geographica::main,
    },
    Builtin { name: "rules", description: smial_rules::DESCRIPTION, main: smial_rules::main },
    Builtin {
        name: "rule-engine",
        description: smial_rule_engines::DESCRIPTION,
        main: smial_rule_engines::main,
    },
    Builtin { name: "answers", description: smial_answers::DESCRIPTION, main: smial_answers::main },
    Builtin {
        name: "extraction",
        description: smial_extraction::DESCRIPTION,
        main: smial_extraction::main,
    },
    Builtin { name: "echo", description: smial_echo::DESCRIPTION, main: smial_echo::main },
    // Each HOBBIT benchmark is its description.
    Builtin { name: turtle::GATEWAY, description: "", main: smial_hobbit::main },
];

pub fn catalog() -> Result<Catalog> {
    let mut catalog = Catalog::default();
    for builtin in BUILTINS.iter().filter(|builtin| !builtin.description.is_empty()) {
        catalog.add(catalog.read_toml(builtin.name, builtin.description, None)?);
    }
    Ok(catalog)
}

/// Refuses a name that no built-in component has.
pub fn check(name: &str) -> Result<()> {
    find(name).map(drop)
}

/// Refuses the parameters that a built-in benchmark would fail on at its start, on any node.
pub fn check_parameters(Setup { benchmark, parameters, .. }: &Setup) -> Result<()> {
    let Some(Program::Builtin(name)) = benchmark.roles.get(MAIN_ROLE).map(|it| &it.program) else {
        return Ok(());
    };
    let check = match &**name {
        "extraction" => smial_extraction::check,
        "geographica" => smial_geographica::check,
        "http" => smial_http::check,
        "rules" => smial_rules::check,
        _ => return Ok(()),
    };
    check(parameters.clone().into())
        .map_err(|why| Failure::Usage(format!("benchmark `{}`: {why:#}", benchmark.name)))
}

/// Makes this process the component.
pub fn run(name: &str) -> Result<()> {
    Ok((find(name)?.main)()?)
}

fn find(name: &str) -> Result<&'static Builtin> {
    BUILTINS.iter().find(|builtin| builtin.name == name).ok_or_else(|| {
        let advice = smial_catalog::advice(name, BUILTINS.iter().map(|builtin| builtin.name));
        Failure::Usage(format!("there is no built-in component `{name}`; {advice}"))
    })
}
