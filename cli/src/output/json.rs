//! Experiments as scripts read them.

use serde_json::{Value, json};
use smial_catalog::json_number;
use smial_grpc::{
    Attempt, Cause, Details, Experiment, Figures, Hardware, Kpi, PlacedComponent, Placement,
    Progress,
};

use super::{data, text};

pub fn experiment(experiment: &Experiment) -> Value {
    let warnings = experiment.warnings.iter();
    let mut object = json!({
        "id": experiment.id,
        "state": experiment.state().name(),
        "benchmark": experiment.benchmark,
        "system": experiment.system,
        "parameters": parse(&experiment.parameters_json),
        "system_parameters": parse(&experiment.system_parameters_json),
        "owner": unless_empty(&experiment.owner),
        "priority": experiment.priority,
        "paused": experiment.paused,
        "start_unix_ms": experiment.start_unix_ms,
        "reservation": unless_empty(&experiment.reservation),
        "key": unless_empty(&experiment.idempotency_key),
        "evaluation_of": unless_empty(&experiment.evaluation_of),
        "tags": experiment.tags,
        "series": unless_empty(&experiment.series),
        "rerun_of": unless_empty(&experiment.rerun_of),
        "iri": experiment.iri,
        "licence": unless_empty(&experiment.licence),
        "imported_from": unless_empty(&experiment.imported_from),
        "waiting_reason": unless_empty(&experiment.waiting_reason),
        "progress": experiment.progress.as_ref().map(progress),
        "cause": experiment.cause.as_ref().map(cause),
        "failed_attempts": Value::from_iter(experiment.failed_attempts.iter().map(attempt)),
        "load": experiment.load().name(),
        "kpis": values(&experiment.kpis),
        "lower_bounds": lower_bounds(&experiment.kpis),
        "warnings": Value::from_iter(warnings.map(|it| json!({"kind": it.kind, "message": it.message}))),
        "trace_id": experiment.trace.as_ref().and_then(|trace| trace.id()),
        "submitted_unix_ms": experiment.submitted_unix_ms,
        "started_unix_ms": experiment.started_unix_ms,
        "ended_unix_ms": experiment.ended_unix_ms,
    });
    if let Some(details) = &experiment.details {
        add_details(&mut object, details);
    }
    object
}

fn add_details(object: &mut Value, details: &Details) {
    object["labels"] = Value::from_iter(
        details.labels.iter().map(|it| with_figures(json!({"label": it.label}), it.kpis.as_ref())),
    );
    object["periods"] = Value::from_iter(details.periods.iter().map(|it| {
        let (start_s, length_s) = (json_number(it.start_s), json_number(it.length_s));
        with_figures(json!({"start_s": start_s, "length_s": length_s}), it.kpis.as_ref())
    }));
    object["nodes"] = details.nodes.iter().map(placement).collect();
    object["components"] = details.components.iter().map(component).collect();
    object["data"] = details.data.iter().map(data::data_set).collect();
    object["quic_bytes"] = details.quic_bytes.into();
    object["quic_packet_bytes"] = details.quic_packet_bytes.into();
    object["clock_error_ns"] = details.clock_error_ns.into();
    for (name, section) in sections(details) {
        // A benchmark cannot put words in the platform's mouth.
        let key =
            if object.get(name).is_some() { format!("benchmark_{name}") } else { name.into() };
        object[key] = section;
    }
}

/// The benchmark's own parts of the result, by name.
pub fn sections(details: &Details) -> std::collections::BTreeMap<&str, Value> {
    details.sections_json.iter().map(|(name, section)| (name.as_str(), parse(section))).collect()
}

/// What is not JSON stays a string.
pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

pub fn unless_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

pub fn hardware(hardware: &Hardware) -> Value {
    let Hardware { cpu, cores, memory_bytes, kernel } = hardware;
    json!({"cpu": cpu, "cores": cores, "memory_bytes": memory_bytes, "kernel": kernel})
}

fn with_figures(mut object: Value, figures: Option<&Figures>) -> Value {
    let values = figures.into_iter().flat_map(Figures::values);
    object["kpis"] = values.map(|(name, value)| (name, json_number(value))).collect();
    object["lower_bounds"] = figures.iter().flat_map(|it| it.lower_bounds.clone()).collect();
    object
}

pub fn values(kpis: &[Kpi]) -> Value {
    kpis.iter().map(|kpi| (kpi.name.as_str(), json_number(kpi.value))).collect()
}

fn lower_bounds(kpis: &[Kpi]) -> Value {
    kpis.iter().filter(|kpi| kpi.lower_bound).map(|kpi| kpi.name.as_str()).collect()
}

fn attempt(attempt: &Attempt) -> Value {
    json!({
        "nodes": attempt.nodes,
        "cause": attempt.cause.as_ref().map(cause),
        "started_unix_ms": attempt.started_unix_ms,
        "ended_unix_ms": attempt.ended_unix_ms,
    })
}

fn cause(cause: &Cause) -> Value {
    json!({
        "party": cause.party().name(),
        "message": cause.message,
        "nodes": cause.nodes,
        "component": unless_empty(&cause.component),
        "log_tail": cause.log_tail,
    })
}

fn progress(progress: &Progress) -> Value {
    json!({
        "tasks_sent": progress.tasks_sent,
        "tasks_resolved": progress.tasks_resolved,
        "tasks_per_second": progress.tasks_per_second,
        "latency_p99_ms": progress.latency_p99_ms,
    })
}

fn component(component: &PlacedComponent) -> Value {
    let image = component.image.as_ref().map(
        |it| json!({"name": component.image_name, "id": it.id, "digest": unless_empty(&it.digest)}),
    );
    let limits = component.limits.unwrap_or_default();
    json!({
        "name": component.name,
        "node": component.node,
        "image": image,
        "cpus": limits.millicpus.map(|it| json_number(f64::from(it) / 1e3)),
        "memory_bytes": limits.memory_bytes,
        "usage": data::usage(component.usage.as_ref()),
        "cores": Some(&component.cores).filter(|it| !it.is_empty()),
    })
}

fn placement(placement: &Placement) -> Value {
    json!({
        "name": placement.node,
        "roles": text::roles(placement.roles()),
        "shards": placement.shards,
        "slot": placement.slot,
        "slots": placement.slots,
        "labels": placement.labels,
        "hardware": placement.hardware.as_ref().map(hardware),
        "version": placement.version,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_join_the_top_level_but_replace_nothing() {
        let sections = [("queries", "[1]"), ("cause", "\"none\"")];
        let sections_json = sections.map(|(name, json)| (name.into(), json.into())).into();
        let object = experiment(&Experiment {
            kpis: vec![Kpi { name: "n".into(), value: 5.0, lower_bound: true, ..Kpi::default() }],
            details: Some(Details { sections_json, ..Details::default() }),
            ..Experiment::default()
        });
        assert_eq!(object["kpis"].to_string(), r#"{"n":5}"#);
        assert_eq!(object["lower_bounds"], json!(["n"]));
        assert_eq!(object["queries"], json!([1]));
        assert_eq!((&object["cause"], &object["benchmark_cause"]), (&Value::Null, &json!("none")));
    }
}
