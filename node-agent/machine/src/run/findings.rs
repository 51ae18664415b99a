//! Checking and gathering what a benchmark reports.

use std::collections::HashSet;

use prost::Message;
use serde_json::Value;
use smial_link::Findings;

use crate::limits::{FINDINGS, FINDINGS_BYTES};

/// Lays `more` over `findings`, or says why none of it can be taken.
pub(super) fn merge(mut findings: Findings, more: Findings) -> Result<Findings, String> {
    check_size(&more)?;
    if let Some((name, value)) = more.kpis.iter().find(|(_, value)| !value.is_finite()) {
        return Err(format!("the KPI {name:.128} is {value}; leave out what was not measured"));
    }
    for (name, json) in &more.sections_json {
        serde_json::from_str::<Value>(json)
            .map_err(|error| format!("the section {name:.128} is not JSON: {error}"))?;
    }
    findings.kpis.extend(more.kpis);
    findings.sections_json.extend(more.sections_json);
    let mut seen: HashSet<_> = findings.warnings.iter().cloned().collect();
    findings.warnings.extend(more.warnings.into_iter().filter(|it| seen.insert(it.clone())));
    check_size(&findings)?;
    Ok(findings)
}

fn check_size(findings: &Findings) -> Result<(), String> {
    let count = findings.kpis.len() + findings.sections_json.len() + findings.warnings.len();
    if count > FINDINGS || findings.encoded_len() > FINDINGS_BYTES {
        return Err(format!(
            "a benchmark may report {FINDINGS} KPIs, sections and warnings, of {FINDINGS_BYTES} \
             bytes in all"
        ));
    }
    Ok(())
}
