//! Records, as evaluators read them and drivers write them.

use std::collections::HashMap;
use std::num::NonZeroU64;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use smial_sdk::{Outcome, Payload, Row};

use crate::convert::{self, Data, Seconds, TaskId, bytes_of, wait};

#[pyfunction]
pub fn now_ns() -> u64 {
    smial_sdk::now_ns()
}

#[pyclass(module = "smial", frozen, get_all)]
pub struct Record {
    id: Py<PyAny>,
    label: String,
    outcome: &'static str,
    reason: Option<&'static str>,
    detail: String,
    expected: Option<Py<PyBytes>>,
    response: Option<Py<PyBytes>>,
    matches: bool,
    warmup: bool,
    planned_ns: Option<NonZeroU64>,
    sent_ns: Option<NonZeroU64>,
    delivered_ns: Option<NonZeroU64>,
    answered_ns: Option<NonZeroU64>,
    measures: HashMap<String, f64>,
}

impl Record {
    pub fn of(py: Python<'_>, row: Row<'_>) -> PyResult<Self> {
        let answered = row.outcome == Outcome::Answered;
        let kept = |payload: Payload<'_>| Some(PyBytes::new(py, payload.bytes()?).unbind());
        Ok(Self {
            id: convert::id(py, row.id)?,
            label: row.label.to_owned(),
            outcome: convert::outcome(row.outcome),
            reason: row.reason.name(),
            detail: String::from_utf8_lossy(row.detail).into_owned(),
            expected: kept(row.expected),
            response: answered.then_some(row.response).and_then(kept),
            matches: answered && row.response == row.expected,
            warmup: row.warmup,
            planned_ns: NonZeroU64::new(row.planned_ns),
            sent_ns: NonZeroU64::new(row.sent_ns),
            delivered_ns: NonZeroU64::new(row.delivered_ns),
            answered_ns: NonZeroU64::new(row.answered_ns),
            measures: row.measures.iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        })
    }
}

#[pyclass(module = "smial")]
pub struct Records {
    pub source: smial_sdk::Records,
    pub with_warmup: bool,
    pub at_hand: std::vec::IntoIter<Record>,
}

#[pymethods]
impl Records {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Record>> {
        while self.at_hand.len() == 0 {
            let Some(batch) = wait(py, || self.source.next_batch())? else { break };
            let rows = batch.rows().filter(|row| self.with_warmup || !row.warmup);
            let records: PyResult<Vec<_>> = rows.map(|row| Record::of(py, row)).collect();
            self.at_hand = records?.into_iter();
        }
        Ok(self.at_hand.next())
    }
}

#[pyclass(module = "smial", frozen)]
pub struct Recorder(pub smial_sdk::Recorder);

#[pymethods]
impl Recorder {
    #[pyo3(signature = (
        id, sent_ns, answered_ns = None, response = None, *,
        expected = None, label = "", planned_ns = None, time_limit = None, warmup = false,
        measures = None
    ))]
    #[expect(clippy::too_many_arguments, reason = "in Python they are keywords")]
    fn record(
        &self,
        py: Python<'_>,
        id: TaskId,
        sent_ns: u64,
        answered_ns: Option<u64>,
        response: Option<Bound<'_, PyAny>>,
        expected: Option<Data>,
        label: &str,
        planned_ns: Option<u64>,
        time_limit: Option<Seconds>,
        warmup: bool,
        measures: Option<HashMap<String, f64>>,
    ) -> PyResult<()> {
        let (response, (reason, detail)) = match response {
            Some(error) if error.is_instance_of::<pyo3::exceptions::PyException>() => {
                (None, convert::explain(py, PyErr::from_value(error))?)
            }
            response => (response.map(|data| data.extract()).transpose()?, Default::default()),
        };
        let measures = measures.iter().flatten().map(|(name, value)| (name.as_str(), *value));
        let measures: Vec<_> = measures.collect();
        let row = Row {
            id: id.get(),
            label,
            planned_ns: planned_ns.unwrap_or(sent_ns),
            sent_ns,
            delivered_ns: sent_ns,
            answered_ns: answered_ns.unwrap_or_default(),
            time_limit_ns: time_limit.map_or(Ok(0), |limit| limit.0.as_nanos().try_into())?,
            warmup,
            reason,
            detail: detail.as_bytes(),
            expected: Payload::Bytes(bytes_of(&expected)),
            response: Payload::Bytes(bytes_of(&response)),
            measures: measures[..].into(),
            ..Row::default()
        };
        wait(py, || self.0.record(&row))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        wait(py, || self.0.finish())
    }
}
