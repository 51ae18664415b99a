//! Benchmarks that start the catalog's systems on their own side, as a federation does its sources.

use std::collections::HashMap;

use crate::{
    Benchmark, Catalog, InputError, Launch, MAIN_ROLE, Program, System, Values, fill_marks,
};

impl Catalog {
    /// Gives a benchmark the further roles, as `SYSTEM-ROLE`, of each system that a parameter with
    /// `borrows` names, unless it has such roles of its own.
    pub(crate) fn lend_roles(
        &self,
        benchmark: &mut Benchmark,
        values: &Values,
    ) -> Result<(), InputError> {
        let description = &mut benchmark.description;
        let lists = description.parameters.iter().filter(|(_, it)| it.borrows);
        let lists = lists.filter_map(|(name, _)| values.get(name)?.as_str());
        let items = lists.flat_map(|list| list.split(|it: char| it == ',' || it.is_whitespace()));
        let names = items.filter_map(|item| item.rsplit(':').next());
        for name in names.filter(|name| !name.is_empty()) {
            let prefix = format!("{name}-");
            if description.roles.keys().any(|role| role.starts_with(&prefix)) {
                continue;
            }
            let system = self.system(name)?;
            for (role, launch) in system.roles.iter().filter(|(role, _)| *role != MAIN_ROLE) {
                description.roles.insert(format!("{prefix}{role}"), lent(launch.clone(), &system));
            }
        }
        Ok(())
    }
}

/// With the defaults of its system's parameters filled in, and no port open to the other side.
fn lent(mut launch: Launch, system: &System) -> Launch {
    launch.ports.clear();
    let command = match &mut launch.program {
        Program::Command(words) => &mut words[..],
        Program::Builtin(_) | Program::Image => &mut [],
    };
    let inside = launch.container.iter_mut();
    let inside = inside.flat_map(|it| it.entrypoint.iter_mut().chain(&mut it.args));
    let defaults = system.parameters.iter().filter_map(|(name, parameter)| {
        let value = parameter.default.as_ref()?;
        Some((name.as_str(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    });
    let defaults: HashMap<_, _> = defaults.collect();
    for text in command.iter_mut().chain(inside).chain(launch.env.values_mut()) {
        *text = fill_marks(text, |name| defaults.get(name).map(String::as_str)).concat();
    }
    launch
}
