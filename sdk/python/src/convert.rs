//! Payloads, IDs and errors, between the two languages.

use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{
    PyBaseException, PyException, PyMemoryError, PyNotImplementedError, PyTypeError,
    PyUnicodeDecodeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{IntoPyDict, PyBytes, PyString};
use smial_sdk::{Failure, Id, Outcome, Reason};

pyo3::create_exception!(smial, Error, PyException, "The platform refused, or cannot be reached.");

/// Runs `work` while other Python threads may run.
pub fn wait<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> smial_sdk::Result<T> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(raise)
}

pub fn raise(error: smial_sdk::Error) -> PyErr {
    error.downcast().unwrap_or_else(|error| Error::new_err(format!("{error:#}")))
}

pub fn finished() -> PyErr {
    Error::new_err("it is already finished")
}

/// Bytes as they are, text in UTF-8, and anything else as JSON.
pub enum Data {
    Bytes(PyBackedBytes),
    Text(PyBackedStr),
}

impl AsRef<[u8]> for Data {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Text(text) => text.as_bytes(),
        }
    }
}

impl FromPyObject<'_, '_> for Data {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() {
            object.extract().map(Self::Text)
        } else if let Ok(bytes) = object.extract() {
            Ok(Self::Bytes(bytes))
        } else if object.is_none() {
            Err(PyTypeError::new_err("None is no payload; is a `return` missing?"))
        } else {
            to_json(&object).map(Self::Text)
        }
    }
}

pub fn bytes_of(data: &Option<Data>) -> &[u8] {
    data.as_ref().map_or(&[], Data::as_ref)
}

pub fn text<'py>(bytes: &Bound<'py, PyBytes>) -> PyResult<Bound<'py, PyString>> {
    let (py, bytes) = (bytes.py(), bytes.as_bytes());
    let text = std::str::from_utf8(bytes)
        .map_err(|error| PyUnicodeDecodeError::new_err_from_utf8(py, bytes, error))?;
    Ok(PyString::new(py, text))
}

fn to_json(object: &Bound<'_, PyAny>) -> PyResult<PyBackedStr> {
    let py = object.py();
    let options = [("ensure_ascii", false), ("allow_nan", false)].into_py_dict(py)?;
    options.set_item("separators", (",", ":"))?;
    py.import("json")?.call_method("dumps", (object,), Some(&options))?.extract()
}

pub fn from_json<'py>(
    py: Python<'py>,
    json: impl IntoPyObject<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (json,))
}

/// Whatever `json.dumps` takes.
pub struct Json(pub serde_json::Value);

impl FromPyObject<'_, '_> for Json {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        serde_json::from_str(&to_json(&object)?).map(Self).map_err(|error| raise(error.into()))
    }
}

pub struct Seconds(pub Duration);

impl FromPyObject<'_, '_> for Seconds {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let seconds = object.extract()?;
        Duration::try_from_secs_f64(seconds)
            .map(Self)
            .map_err(|_| PyValueError::new_err(format!("{seconds} is no number of seconds")))
    }
}

#[derive(FromPyObject)]
pub enum TaskId {
    #[pyo3(annotation = "int from 0")]
    Number(u64),
    #[pyo3(annotation = "str")]
    Text(PyBackedStr),
}

impl TaskId {
    pub fn get(&self) -> Id<'_> {
        match self {
            Self::Number(number) => Id::Number(*number),
            Self::Text(text) => Id::Text(text.as_bytes()),
        }
    }
}

pub fn id(py: Python<'_>, id: Id<'_>) -> PyResult<Py<PyAny>> {
    match id {
        Id::Number(number) => number.into_py_any(py),
        Id::Text(text) => String::from_utf8_lossy(text).into_py_any(py),
    }
}

pub fn outcome(outcome: Outcome) -> &'static str {
    outcome.name().unwrap_or("unanswered")
}

/// What an exception means for a task.
pub fn explain(py: Python<'_>, error: PyErr) -> PyResult<(Reason, String)> {
    let reason = if error.is_instance_of::<PyNotImplementedError>(py) {
        Reason::Unsupported
    } else if error.is_instance_of::<PyMemoryError>(py) {
        Reason::OutOfMemory
    } else {
        Reason::Error
    };
    // The exception comes first, since a long text is cut at its end.
    let (headline, traced) = (error.to_string(), error.traceback(py).is_some());
    if !traced {
        return Ok((reason, headline));
    }
    let lines =
        py.import("traceback")?.call_method1("format_exception", (error.into_value(py),))?;
    let traceback = PyString::new(py, "").call_method1("join", (lines,))?.str()?;
    Ok((reason, format!("{headline}\n{}", traceback.to_string_lossy().trim_end())))
}

/// What a handler gave or raised. An exception fails the task, whether it is given or raised,
/// except that raising one such as `SystemExit` ends the program.
pub fn answer(
    py: Python<'_>,
    given: PyResult<Bound<'_, PyAny>>,
) -> PyResult<Result<Data, Failure>> {
    let data = match given {
        Err(error) if !error.is_instance_of::<PyException>(py) => return Err(error),
        Ok(given) if given.is_instance_of::<PyBaseException>() => Err(PyErr::from_value(given)),
        given => given.and_then(|given| given.extract()),
    };
    match data {
        Ok(data) => Ok(Ok(data)),
        Err(error) => explain(py, error).map(|(reason, detail)| Err(Failure::new(reason, detail))),
    }
}

pub fn borrowed(answer: &Result<Data, Failure>) -> Result<&[u8], Failure> {
    answer.as_ref().map(Data::as_ref).map_err(Failure::clone)
}
