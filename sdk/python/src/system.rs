//! The system side.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PySet, PyString};
use smial_sdk::{Id, TaskBatch};

use crate::component::Component;
use crate::convert::{self, Data, TaskId, borrowed, finished, raise, wait};

#[pyclass(module = "smial", frozen, extends = Component)]
pub struct System(smial_sdk::System);

#[pymethods]
impl System {
    #[new]
    fn new(py: Python<'_>) -> PyResult<PyClassInitializer<Self>> {
        let system = wait(py, smial_sdk::System::connect)?;
        Ok(Component::of(py, &system)?.add_subclass(Self(system)))
    }

    #[getter]
    fn concurrency(&self) -> Option<u32> {
        self.0.concurrency()
    }

    fn serve(&self, py: Python<'_>, answer: Py<PyAny>) -> PyResult<()> {
        // The interpreter is taken once for each batch, not for each task.
        let handle =
            |batch: &TaskBatch<'_>| Python::attach(|py| one_by_one(answer.bind(py), batch));
        wait(py, || self.0.serve_batches(handle))
    }

    fn serve_batches(&self, py: Python<'_>, answer: Py<PyAny>, size: usize) -> PyResult<()> {
        let handle = |batch: &TaskBatch<'_>| Python::attach(|py| together(answer.bind(py), batch));
        wait(py, || self.0.serve_batches_of(size, handle))
    }

    fn accept(&self, py: Python<'_>, at_once: u32) -> PyResult<Arrivals> {
        wait(py, || self.0.accept(at_once)).map(Some).map(Arrivals)
    }
}

fn one_by_one(handler: &Bound<'_, PyAny>, batch: &TaskBatch<'_>) -> smial_sdk::Result<()> {
    let py = handler.py();
    batch.tasks().try_for_each(|task| {
        let answer = convert::answer(py, handler.call1((Request::of(py, task)?,)))?;
        batch.answer(task.id, borrowed(&answer))
    })
}

fn together(handler: &Bound<'_, PyAny>, batch: &TaskBatch<'_>) -> smial_sdk::Result<()> {
    let py = handler.py();
    let tasks = batch.tasks().map(|task| Request::of(py, task)).collect::<PyResult<Vec<_>>>()?;
    let count = tasks.len();
    let answers = handler.call1((tasks,)).and_then(|answers| {
        if answers.is_instance_of::<PyString>() || answers.is_instance_of::<PyBytes>() {
            return Err(PyValueError::new_err("a batch needs a list of answers, not one answer"));
        }
        if answers.is_instance_of::<PyDict>() || answers.is_instance_of::<PySet>() {
            return Err(PyValueError::new_err("a batch needs a list of answers, in its order"));
        }
        let answers = answers.try_iter()?.take(count + 1).collect::<PyResult<Vec<_>>>()?;
        if answers.len() == count {
            return Ok(answers);
        }
        Err(PyValueError::new_err(format!("a batch of {count} tasks needs as many answers")))
    });
    match answers {
        Ok(answers) => batch.tasks().zip(answers).try_for_each(|(task, answer)| {
            batch.answer(task.id, borrowed(&convert::answer(py, Ok(answer))?))
        }),
        Err(error) => {
            let failure = convert::answer(py, Err(error))?;
            batch.tasks().try_for_each(|task| batch.answer(task.id, borrowed(&failure)))
        }
    }
}

#[pyclass(module = "smial", frozen, get_all)]
pub struct Request {
    id: Py<PyAny>,
    body: Py<PyBytes>,
}

impl Request {
    fn of(py: Python<'_>, task: smial_sdk::Request<'_>) -> PyResult<Self> {
        Ok(Self { id: convert::id(py, task.id)?, body: PyBytes::new(py, task.body).unbind() })
    }
}

#[pymethods]
impl Request {
    #[new]
    #[pyo3(signature = (body, id = None))]
    fn new(py: Python<'_>, body: Data, id: Option<TaskId>) -> PyResult<Self> {
        let id = id.as_ref().map_or(Id::Number(0), TaskId::get);
        Self::of(py, smial_sdk::Request { id, body: body.as_ref() })
    }

    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        convert::text(self.body.bind(py))
    }

    fn json<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::from_json(py, &self.body)
    }
}

#[pyclass(module = "smial")]
pub struct Arrivals(Option<smial_sdk::Arrivals>);

#[pymethods]
impl Arrivals {
    fn receive(&mut self, py: Python<'_>) -> PyResult<Vec<Pending>> {
        let arrivals = self.0.as_mut().ok_or_else(finished)?;
        let first = wait(py, || arrivals.recv())?;
        let tasks = first.into_iter().chain(std::iter::from_fn(|| arrivals.next_at_hand()));
        tasks
            .map(|task| {
                let request = Py::new(py, Request::of(py, task.request())?)?;
                Ok(Pending { request, task: Some(task) })
            })
            .collect()
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        self.0.take().map_or(Ok(()), |arrivals| wait(py, || arrivals.finish()))
    }
}

#[pyclass(module = "smial")]
pub struct Pending {
    #[pyo3(get)]
    request: Py<Request>,
    task: Option<smial_sdk::Pending>,
}

#[pymethods]
impl Pending {
    fn answer(&mut self, answer: Bound<'_, PyAny>) -> PyResult<()> {
        let answer = convert::answer(answer.py(), Ok(answer))?;
        self.task.take().ok_or_else(finished)?.answer(borrowed(&answer)).map_err(raise)
    }
}
