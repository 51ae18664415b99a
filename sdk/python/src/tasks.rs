//! Tasks, and the pace at which they are sent.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyTuple};
use smial_sdk::Phase;

use crate::convert::{self, Data, Seconds, TaskId, bytes_of, finished, wait};

#[pyclass(module = "smial", frozen)]
pub struct Pace(pub smial_sdk::Pace);

#[pymethods]
impl Pace {
    #[staticmethod]
    fn constant(rate: f64) -> Self {
        Self(smial_sdk::Pace::constant(rate))
    }

    #[staticmethod]
    fn ramp(start: f64, end: f64, seconds: Seconds) -> Self {
        Self(smial_sdk::Pace::ramp(start, end, seconds.0))
    }

    #[staticmethod]
    fn phases(phases: Vec<(f64, Seconds)>) -> Self {
        let steady = |(rate, Seconds(duration))| Phase::steady(rate, duration);
        Self(smial_sdk::Pace::phases(phases.into_iter().map(steady)))
    }

    fn poisson(&self, seed: u64) -> Self {
        Self(self.0.clone().poisson(seed))
    }

    fn share(&self, replica: u32, replicas: u32) -> Self {
        Self(self.0.clone().share(replica, replicas))
    }
}

#[pyclass(module = "smial", frozen)]
pub struct Task {
    body: Data,
    expected: Option<Data>,
    id: Option<TaskId>,
    label: Option<PyBackedStr>,
    time_limit: Option<Seconds>,
    warmup: bool,
}

#[pymethods]
impl Task {
    #[new]
    #[pyo3(signature = (
        body, expected = None, *, id = None, label = None, time_limit = None, warmup = false
    ))]
    fn new(
        body: Data,
        expected: Option<Data>,
        id: Option<TaskId>,
        label: Option<PyBackedStr>,
        time_limit: Option<Seconds>,
        warmup: bool,
    ) -> Self {
        Self { body, expected, id, label, time_limit, warmup }
    }

    #[getter]
    fn body(&self) -> &[u8] {
        self.body.as_ref()
    }

    #[getter]
    fn expected(&self) -> &[u8] {
        bytes_of(&self.expected)
    }
}

impl Task {
    fn borrowed(&self) -> smial_sdk::Task<'_> {
        let mut task = smial_sdk::Task::new(self.body())
            .expect(self.expected())
            .label(self.label.as_deref().unwrap_or_default())
            .warmup(self.warmup);
        if let Some(id) = &self.id {
            task = task.id(id.get());
        }
        self.time_limit.as_ref().map_or(task, |limit| task.time_limit(limit.0))
    }
}

#[pyclass(module = "smial")]
pub struct Tasks(pub Option<smial_sdk::Tasks>);

#[pymethods]
impl Tasks {
    fn has_next(&mut self) -> bool {
        self.0.as_mut().is_some_and(smial_sdk::Tasks::has_next)
    }

    fn send(&mut self, py: Python<'_>, task: &Task) -> PyResult<()> {
        let tasks = self.0.as_mut().ok_or_else(finished)?;
        wait(py, || tasks.send(task.borrowed()))
    }

    fn ask(&mut self, py: Python<'_>, task: &Task) -> PyResult<Completion> {
        let tasks = self.0.as_mut().ok_or_else(finished)?;
        let completion = wait(py, || tasks.ask(task.borrowed()))?;
        Ok(Completion {
            outcome: convert::outcome(completion.outcome),
            reason: completion.reason.name(),
            detail: completion.detail,
            response: PyBytes::new(py, &completion.response).unbind(),
        })
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        self.0.take().map_or(Ok(()), |tasks| wait(py, || tasks.finish()))
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&mut self, exception: Bound<'_, PyTuple>) -> PyResult<()> {
        self.finish(exception.py())
    }
}

#[pyclass(module = "smial", frozen, get_all)]
pub struct Completion {
    outcome: &'static str,
    reason: Option<&'static str>,
    detail: String,
    response: Py<PyBytes>,
}
