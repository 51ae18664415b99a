//! What a federation adds to the result of `sparql`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Map, Value, json};
use smial_driver::with_entries;
use smial_sdk::Findings;
use smial_sparql::Plan;
use smial_stores::{Mean, Metrics};

use crate::sources::Source;
use crate::traffic::{Count, Counts};

pub fn of_sources(plan: &Plan, sources: &[Source], counts: &Counts) -> Result<Findings> {
    let total_of = |source: &Source| -> Count {
        counts.values().filter_map(|it| it.get(source.name())).copied().sum()
    };
    let entries: Vec<_> =
        sources.iter().map(|it| joined(it.facts(), json!(total_of(it)))).collect();
    let total: Count = sources.iter().map(total_of).sum();
    let mut findings = Findings::new()
        .kpi("source_requests", total.requests as f64)
        .kpi("source_bytes", (total.request_bytes + total.response_bytes) as f64)
        .section("sources", &entries)?;
    let of_query = |name: &String| {
        let by_source = counts.get(name).into_iter().flatten();
        let entry = |(source, count)| joined(json!({"name": name, "source": source}), json!(count));
        by_source.map(entry).collect::<Vec<_>>()
    };
    let by_query: Vec<_> = plan.queries().flat_map(|query| of_query(&query.name)).collect();
    if !by_query.is_empty() {
        findings = with_entries(findings, "traffic", &by_query)?;
    }
    Ok(match total {
        Count { requests: 0, .. } => findings.warning(
            "The federator asked no source. Name one in a query as SERVICE <source:NAME>.",
        ),
        Count { failed: failed @ 1.., requests, .. } => findings.warning(format!(
            "{failed} of {requests} requests to sources failed, so answers may lack rows."
        )),
        _ => findings,
    })
}

pub fn of_federator(plan: &Plan, metrics: &Metrics) -> Result<Findings> {
    let mut overall = BTreeMap::<_, Mean>::new();
    for (name, mean) in metrics.values().flatten() {
        overall.entry(name).or_default().merge(*mean);
    }
    let add = |findings: Findings, (name, mean): (_, Mean)| {
        findings.kpi(&format!("federator_{name}"), mean.value())
    };
    let findings = overall.into_iter().fold(Findings::new(), add);
    let entry = |name: &String| {
        let means = metrics.get(name)?.iter().map(|(name, mean)| (name, mean.value()));
        Some(joined(json!({"name": name}), Value::from_iter(means)))
    };
    match plan.queries().filter_map(|query| entry(&query.name)).collect::<Vec<_>>() {
        entries if entries.is_empty() => Ok(findings),
        entries => with_entries(findings, "federator_metrics", &entries),
    }
}

/// The fields of two objects.
fn joined(first: Value, second: Value) -> Map<String, Value> {
    let fields = |object: Value| object.as_object().cloned().unwrap_or_default();
    fields(first).into_iter().chain(fields(second)).collect()
}
