//! Turns systems and sweeps into the configurations of a series.

use std::collections::HashSet;
use std::str::FromStr;

use smial_catalog::{Catalog, System};

use super::series::MAX_EXPERIMENTS;
use super::{Options, Step, pair};
use crate::failure::{Failure, Result};
use crate::source;

type Pairs = Vec<(String, String)>;

#[derive(Clone)]
pub struct Sweep {
    name: String,
    values: Vec<String>,
}

impl FromStr for Sweep {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, list) = pair(text).map_err(|_| "write it as NAME=V1,V2,...")?;
        let values = Vec::from_iter(list.split(',').map(|value| value.trim().to_owned()));
        match values.iter().any(String::is_empty) {
            true => Err("one of its values is empty"),
            false => Ok(Self { name, values }),
        }
    }
}

/// Every combination of values, each on every system. Systems change fastest, so that the runs
/// that are compared lie close in time.
pub fn steps(
    catalog: &Catalog,
    (benchmark, systems): (&str, &[String]),
    sweeps: &[Sweep],
    options: &Options,
) -> Result<Vec<Step>> {
    let benchmark = source::benchmark(catalog, benchmark)?;
    let systems = systems.iter().map(|system| source::system(catalog, system));
    let systems = systems.collect::<Result<Vec<_>>>()?;
    for (at, (system, _)) in systems.iter().enumerate() {
        if systems[..at].iter().any(|(other, _)| other.name == system.name) {
            let why = "their results could not be told apart: rename one, or use --repeat";
            return Err(Failure::Usage(format!(
                "two systems are named `{}`, and {why}",
                system.name
            )));
        }
    }
    let has = |system: &System, name: &str| system.parameters.contains_key(name);
    let any_has = |name: &str| systems.iter().any(|(system, _)| has(system, name));

    let mut points: Vec<[Pairs; 2]> =
        vec![[options.parameters.clone(), options.system_parameters.clone()]];
    for Sweep { name, values } in sweeps {
        let (side, name) = match name.strip_prefix("system.") {
            Some(name) => (1, name),
            None => {
                (usize::from(!benchmark.0.parameters.contains_key(name) && any_has(name)), &**name)
            }
        };
        if points[0][side].iter().any(|(other, _)| other == name) {
            return Err(Failure::Usage(format!("`{name}` is swept, and cannot be set again")));
        }
        if points.len() * values.len() * systems.len() > MAX_EXPERIMENTS {
            return Err(super::series::too_long());
        }
        let with = |point: &[Pairs; 2], value: &String| {
            let mut point = point.clone();
            point[side].push((name.to_owned(), value.clone()));
            point
        };
        points = points.iter().flat_map(|point| values.iter().map(|it| with(point, it))).collect();
    }

    let (template, mut steps, mut seen) = (options.template()?, Vec::new(), HashSet::new());
    for [given, for_systems] in &points {
        for system in &systems {
            // A system's parameter goes to those that have it. If none has, each refuses it.
            let mut own = for_systems.clone();
            own.retain(|(name, _)| has(&system.0, name) || !any_has(name));
            if seen.insert((&system.0.name, given, own.clone())) {
                steps.push(Step::new(catalog, (&benchmark, given), (system, &own), &template)?);
            }
        }
    }
    Ok(steps)
}
