//! `backedge._native`, the module under the Python package.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Once;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCode;

use crate::report::file;
use crate::{Config, Tier};

/// Prints one line of backedge's own. A closed stderr must not disturb the program.
pub(crate) fn complain(message: impl Display) {
    let _ = io::stderr().write_all(format!("backedge: {message}\n").as_bytes());
}

/// Says why the program is not accelerated, once however often it asks to be.
pub(crate) fn run_plain(reason: impl Display) {
    static SAID: Once = Once::new();
    SAID.call_once(|| complain(format_args!("{reason}; running plain CPython")));
}

pub(crate) fn in_force(py: Python<'_>) -> Config {
    crate::enabled_with(py).unwrap_or_else(Config::off)
}

/// Puts `config` in force, and returns whether backedge is on now.
pub(crate) fn switch(py: Python<'_>, mut config: Config) -> PyResult<bool> {
    file::write_at_exit(py)?;
    // This is how `-X perf` and PYTHONPERFSUPPORT show.
    config.perf_map |= py.import("sys")?.call_method0("is_stack_trampoline_active")?.is_truthy()?;
    if config.tier == Tier::Off {
        crate::disable(py);
        return Ok(false);
    }
    Ok(crate::enable(py, &config).map_err(run_plain).is_ok())
}

#[pymodule(module = "backedge")]
pub(crate) mod _native {
    use super::*;

    #[cfg(feature = "cli")]
    #[pymodule_export]
    use crate::cli::{
        main,
        notebook::{compare_cell, explain_cell},
    };
    #[pymodule_export]
    use crate::report::file::write;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Obeys the environment at start-up.
    #[pyfunction]
    fn autoload(py: Python<'_>) -> PyResult<()> {
        match Config::from_env() {
            // Each subinterpreter inherits the variables. Only one that asks for itself gets an answer.
            _ if !backedge_runtime::check::is_main_interpreter() => {}
            Ok(config) => drop(switch(py, config)?),
            Err(bad) => run_plain(bad),
        }
        Ok(())
    }

    /// Puts these variables in force, and returns whether backedge is on now.
    #[pyfunction]
    fn apply(py: Python<'_>, variables: BTreeMap<String, Option<String>>) -> PyResult<bool> {
        let config = Config::from_variables(|name| variables.get(name)?.clone())
            .map_err(|bad| PyValueError::new_err(bad.to_string()))?;
        switch(py, config)
    }

    /// The settings in force, as variables.
    #[pyfunction]
    fn variables(py: Python<'_>) -> BTreeMap<&'static str, Option<String>> {
        in_force(py).to_variables()
    }

    #[pyfunction]
    fn accelerate(code: &Bound<'_, PyCode>) -> PyResult<()> {
        crate::accelerate(code).unwrap_or_else(run_plain);
        file::write_at_exit(code.py())
    }

    #[pyfunction]
    fn exclude(code: &Bound<'_, PyCode>) {
        crate::exclude(code);
    }

    /// The report as JSON.
    #[pyfunction]
    fn report(py: Python<'_>) -> PyResult<String> {
        serde_json::to_string(&crate::report(py)).map_err(|error| PyRuntimeError::new_err(error.to_string()))
    }
}
