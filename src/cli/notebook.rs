//! `explain` and `compare` for a notebook cell, which runs in this process to see its variables.

use std::time::Instant;

use anyhow::Result;
use clap::{Args, Command};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::compare::measure::{self, Capture, Run, TIERS};
use super::compare::{Rounds, table};
use super::explain::View;
use crate::Config;
use crate::extension::{in_force, switch};

/// Calls `cell()` and returns the explanation of its loops. `line` holds the magic's options.
#[pyfunction]
pub(crate) fn explain_cell(line: &str, cell: &Bound<'_, PyAny>) -> PyResult<String> {
    let py = cell.py();
    magic(py, "%%backedge_explain", line, |view: View| {
        let run = timed(py, view.config()?, || cell.call0())?;
        view.describe(py, &run.report.unwrap_or_default())
    })
}

/// Calls `cell(path)` in each tier and returns the table. The cell must print into that file.
#[pyfunction]
pub(crate) fn compare_cell(line: &str, cell: &Bound<'_, PyAny>) -> PyResult<String> {
    let py = cell.py();
    magic(py, "%%backedge_compare", line, |rounds: Rounds| {
        let capture = Capture::new()?;
        let program = measure::measure(py, "This cell", &measure::tier_names(), rounds.runs, &capture, |index| {
            timed(py, rounds.threshold.config(Some(TIERS[index]))?, || cell.call1((capture.stdout(),)))
        })?;
        Ok(table::program(&program))
    })
}

/// Runs `body` with the options in `line`. The cell's own exceptions pass through unchanged.
fn magic<Options: Args>(
    py: Python<'_>,
    name: &'static str,
    line: &str,
    body: impl FnOnce(Options) -> Result<String>,
) -> PyResult<String> {
    let command = Options::augment_args(Command::new(name)).about(None).no_binary_name(true);
    let matches = command.try_get_matches_from(line.split_whitespace());
    match matches.and_then(|matches| Options::from_arg_matches(&matches)) {
        Ok(options) => body(options)
            .map_err(|error| error.downcast().unwrap_or_else(|error| PyRuntimeError::new_err(format!("{error:#}")))),
        Err(help) if !help.use_stderr() => Ok(help.to_string()),
        Err(usage) => {
            let usage = usage.to_string();
            let class = py.import("IPython.core.error")?.getattr("UsageError")?;
            Err(PyErr::from_value(class.call1((usage.trim_start_matches("error: "),))?))
        }
    }
}

/// Runs `cell` under `config`, then restores the earlier settings.
fn timed<T>(py: Python<'_>, config: Config, cell: impl FnOnce() -> PyResult<T>) -> Result<Run> {
    let (settings, earlier) = (in_force(py), crate::report(py));
    switch(py, config)?;
    let start = Instant::now();
    let outcome = cell();
    let seconds = start.elapsed().as_secs_f64();
    let report = Some(crate::report(py).since(&earlier));
    switch(py, settings)?;
    outcome?;
    Ok(Run { seconds, status: 0, peak_bytes: None, report })
}
