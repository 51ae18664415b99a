//! Values as people read them.

use std::fmt::Display;

pub use smial_analysis::view::plain;
use smial_grpc::{Figures, Kpi, NodeRole};
pub use smial_report::text::{ABSENT, harmless, number, one_line, time};

/// Joins the parts that are not empty with blank lines.
pub fn paragraphs(parts: Vec<String>) -> String {
    let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n\n")
}

pub fn kpi(kpi: &Kpi) -> String {
    bounded(kpi.value, kpi.lower_bound)
}

pub fn figure(figures: Option<&Figures>, name: &str) -> String {
    or_absent(figures.and_then(|it| Some(bounded(it.get(name)?, it.is_lower_bound(name)))))
}

fn bounded(value: f64, is_lower_bound: bool) -> String {
    format!("{}{}", if is_lower_bound { "≥ " } else { "" }, number(value))
}

pub fn kpi_named(kpis: &[Kpi], name: &str) -> String {
    or_absent(kpis.iter().find(|kpi| kpi.name == name).map(kpi))
}

pub fn or_absent(value: Option<impl Display>) -> String {
    value.map_or_else(|| ABSENT.to_owned(), |value| value.to_string())
}

pub fn roles(roles: impl Iterator<Item = NodeRole>) -> Vec<&'static str> {
    roles.map(NodeRole::name).collect()
}
