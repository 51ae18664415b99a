//! Tests of the whole coordinator over gRPC, and what they share with the tests of its parts.

mod api;
mod bench;
mod counts;
mod fairness;
mod members;
pub mod model;
mod recovery;
mod roles;
pub mod simulation;
mod users;

use smial_catalog::{Catalog, File};

use crate::plan::Plan;

const DESCRIPTIONS: &str = r#"
[benchmark]
name = "counting"
apis = ["count"]
builtin = "counting"
endpoint = true
ready_timeout = "2m"
roles.generator = {}
parameters.tasks = { type = "integer", default = 10, min = 1 }
parameters.data = { type = "path", optional = true }
kpis.zeal = { unit = "points", better = "higher" }
kpis.tasks_correct = { unit = "tasks", better = "higher" }

[[system]]
name = "abacus"
apis = ["count"]
builtin = "abacus"
ready_timeout = "30s"
roles.worker = {}
parameters.beads = { type = "integer", default = 5 }

[[system]]
name = "loom"
apis = ["weave"]
builtin = "loom"
"#;

fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    catalog.add(File::from_toml("test.toml", DESCRIPTIONS, None).unwrap());
    catalog
}

pub fn plan(system: &str) -> Plan {
    let catalog = catalog();
    let (benchmark, system) = (catalog.benchmark("counting"), catalog.system(system));
    let setup = catalog.set_up((benchmark.unwrap(), &[]), (system.unwrap(), &[]));
    Plan::new(&setup.unwrap(), None, None)
}
