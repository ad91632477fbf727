//! What can go wrong for a host.

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;

use crate::Unavailable;

/// A failure of an [`Engine`](crate::Engine) or a [`Script`](crate::Script).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// CPython could not be started.
    #[error("cannot start CPython: {0}")]
    Start(String),
    /// backedge cannot run in this interpreter. [`Tier::Off`](crate::Tier::Off) still can.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    /// Python code raised an exception, or a value could not be converted.
    #[error(transparent)]
    Python(Exception),
}

/// A Python exception as text. It displays as its traceback.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", traceback.trim_end())]
pub struct Exception {
    /// The name of its class, such as `ValueError`.
    pub class: String,
    /// What `str()` makes of it.
    pub message: String,
    /// What `python` would print for it, chained exceptions included.
    pub traceback: String,
}

impl Exception {
    pub(super) fn new(py: Python<'_>, error: &PyErr) -> Self {
        let value = error.clone_ref(py).into_value(py).into_bound(py);
        let class = value.get_type().qualname().map(|name| name.to_string()).unwrap_or_default();
        let message = value.to_string();
        let traceback = py
            .import("traceback")
            .and_then(|module| module.call_method1("format_exception", (&value,)))
            .and_then(|lines| lines.try_iter()?.map(|line| Ok(line?.to_string())).collect())
            .unwrap_or_else(|_: PyErr| format!("{class}: {message}\n"));
        Self { class, message, traceback }
    }
}

/// Whether this is `sys.exit()` or `sys.exit(0)`, with which scripts commonly end.
pub(super) fn is_clean_exit(py: Python<'_>, error: &PyErr) -> bool {
    let code = || error.value(py).getattr("code")?.extract::<Option<i64>>();
    error.is_instance_of::<PySystemExit>(py) && matches!(code(), Ok(None | Some(0)))
}
