//! Turns what the nodes reported into an experiment's result.

mod evaluation;
#[cfg(test)]
mod tests;
mod warnings;

use std::collections::BTreeMap;

use smial_analysis::view;
use smial_catalog::{list, platform_kpis};
use smial_grpc::{Details, Experiment, Figures, Kpi, LabelKpis, Load, PeriodKpis, Placement};
use smial_link::{Summary, Tally, Traffic};
use smial_summary::{Kpis, kpis, service_time_kpis, tally_kpis};

use self::warnings::Warnings;
use crate::lifecycle::Reports;
use crate::plan::{Plan, declared};

/// Each label costs a result about 300 bytes of memory.
const MAX_LISTED_LABELS: usize = 10_000;
/// Lists carry the features too. Larger ones stay a section, and are not analysed.
const MAX_FEATURES_BYTES: usize = 64 << 10;

/// Adds what is known of a run. Only one that `finished` gets KPIs.
pub fn fill(experiment: &mut Experiment, plan: &Plan, reports: &Reports, finished: bool) {
    let traffic = reports.traffic();
    let mut warnings = Warnings::reported(reports);
    experiment.set_load(load(&traffic));
    let details = experiment.details.get_or_insert_default();
    for Placement { node, slots, .. } in details.nodes.iter().filter(|it| it.slots > 1) {
        let message =
            format!("node `{node}` has {slots} slots, so other experiments may have shared it");
        warnings.add("node_shared", message);
    }
    if details.nodes.len() > 1 && traffic.quic_packet_bytes > 0 {
        details.quic_bytes = Some(traffic.quic_bytes_sent);
        details.quic_packet_bytes = Some(traffic.quic_packet_bytes);
        details.clock_error_ns = Some(traffic.clock_error_ns);
    }
    if finished {
        let summary = reports.summary();
        let overall = kpis(&summary);
        break_down(details, &summary, &mut warnings);
        details.sections_json = sections(reports, &mut warnings);
        let features = details.sections_json.get("features");
        experiment.features_json =
            features.filter(|it| it.len() <= MAX_FEATURES_BYTES).cloned().unwrap_or_default();
        warnings.derive(&summary, &overall, &traffic);
        // A conducted benchmark may pass its tasks where the platform does not see them.
        if traffic.tasks_sent > 0 || !plan.is_conducted() {
            experiment.kpis = described(overall);
        }
        if plan.concurrency > 0 {
            experiment.kpis.extend(described(service_time_kpis(&summary)));
        }
        experiment.kpis.extend(described(usage(reports)));
        let own = benchmark_kpis(plan, reports, &experiment.kpis, &mut warnings);
        experiment.kpis.extend(own);
        warnings.blame_lag(&summary, &traffic, view::value(experiment, "driver_busy_share"));
        experiment.progress = None;
    }
    warnings.unless_stopped(reports);
    experiment.warnings = warnings.into_list();
    if !experiment.evaluation_of.is_empty() {
        evaluation::keep_scores(experiment);
    }
}

fn load(traffic: &Traffic) -> Load {
    match traffic {
        Traffic { tasks_sent: 0, .. } => Load::Unspecified,
        Traffic { paced: true, .. } => Load::OpenLoop,
        Traffic { windowed: true, .. } => Load::ClosedLoop,
        _ => Load::Saturation,
    }
}

/// Gives the platform's own figures their units and directions.
fn described(Kpis { values, lower_bounds }: Kpis) -> Vec<Kpi> {
    let describe = |(name, value): (String, f64)| {
        let meaning =
            platform_kpis().get(&name).map(|kpi| declared(&name, kpi)).unwrap_or_default();
        Kpi { lower_bound: lower_bounds.contains(&name), name, value, ..meaning }
    };
    values.into_iter().map(describe).collect()
}

fn figures(tally: &Tally) -> Figures {
    let Kpis { values, lower_bounds } = tally_kpis(tally);
    let mut figures = Figures { lower_bounds, ..Figures::default() };
    values.iter().for_each(|(name, value)| figures.set(name, *value));
    figures
}

fn usage(reports: &Reports) -> Kpis {
    let usage = reports.system_usage();
    let figures = [
        ("system_cpu_s", usage.cpu_ns, 1e9),
        ("system_memory_peak_bytes", usage.memory_peak_bytes, 1.0),
        ("system_io_bytes", usage.io_bytes, 1.0),
        ("system_disk_bytes", usage.disk_bytes, 1.0),
    ];
    let measured = |(name, value, unit): (&str, Option<u64>, f64)| {
        Some((name.to_owned(), value? as f64 / unit))
    };
    Kpis { values: figures.into_iter().filter_map(measured).collect(), ..Kpis::default() }
}

fn break_down(details: &mut Details, summary: &Summary, warnings: &mut Warnings) {
    let labels = summary.labels.iter().take(MAX_LISTED_LABELS);
    details.labels = labels
        .map(|(label, tally)| LabelKpis { label: label.clone(), kpis: Some(figures(tally)) })
        .collect();
    if summary.labels.len() > MAX_LISTED_LABELS || summary.unlisted_label_tasks > 0 {
        let message = format!(
            "only the first {} labels have KPIs of their own; tasks with other labels count in \
             the totals alone",
            details.labels.len()
        );
        warnings.add("too_many_labels", message);
    }
    let length_s = summary.period_ns as f64 / 1e9;
    let period = |(&number, tally)| PeriodKpis {
        start_s: f64::from(number) * length_s,
        length_s,
        kpis: Some(figures(tally)),
    };
    details.periods = summary.periods.iter().map(period).collect();
}

/// Where two nodes report the same name, that of the benchmark's main component counts.
fn findings(reports: &Reports) -> impl Iterator<Item = &smial_link::Findings> {
    let findings: Vec<_> = reports.iter().filter_map(|it| it.findings.as_ref()).collect();
    findings.into_iter().rev()
}

fn benchmark_kpis(
    plan: &Plan,
    reports: &Reports,
    measured: &[Kpi],
    warnings: &mut Warnings,
) -> Vec<Kpi> {
    let mut values: BTreeMap<_, _> = findings(reports).flat_map(|it| it.kpis.clone()).collect();
    let is_taken = |name: &str| {
        platform_kpis().contains_key(name) || measured.iter().any(|it| it.name == name)
    };
    let refused: Vec<_> =
        values.extract_if(.., |name, value| is_taken(name) || !value.is_finite()).collect();
    if !refused.is_empty() {
        let names = list(refused.iter().map(|(name, _)| name.as_str()));
        let why = "a KPI must be a finite number, and not have the name of one of the platform's";
        warnings.add("kpi_ignored", format!("the benchmark's {names} was left out: {why}"));
    }
    let with_value = |kpi: &Kpi| Some(Kpi { value: values.remove(&kpi.name)?, ..kpi.clone() });
    let mut kpis: Vec<_> = plan.kpis.iter().filter_map(with_value).collect();
    kpis.extend(values.into_iter().map(|(name, value)| Kpi { name, value, ..Kpi::default() }));
    kpis
}

fn sections(reports: &Reports, warnings: &mut Warnings) -> BTreeMap<String, String> {
    let mut sections: BTreeMap<_, _> =
        findings(reports).flat_map(|it| it.sections_json.clone()).collect();
    sections.retain(|name, json| {
        let parsed = serde_json::from_str::<serde::de::IgnoredAny>(json);
        if let Err(error) = &parsed {
            let message = format!("the benchmark's section `{name}` is not JSON: {error}");
            warnings.add("section_ignored", message);
        }
        parsed.is_ok()
    });
    sections
}
