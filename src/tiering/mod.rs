//! Decides which tier runs each loop.

use pyo3::prelude::*;
use pyo3::types::PyCode;

use crate::Config;
use crate::report::Report;

/// Why backedge cannot run in this interpreter, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// Switches backedge on for the whole process, or changes its settings. Profiles, compiled code
/// and the report carry over. [`Tier::Off`](crate::Tier::Off) is the same as [`disable`].
pub fn enable(_py: Python<'_>, _config: &Config) -> Result<(), Unavailable> {
    Err(Unavailable("the engine is not written yet".into()))
}

/// Switches backedge off. Running loops go back to CPython.
pub fn disable(_py: Python<'_>) {}

/// The settings in force, or `None` while backedge is off.
pub fn enabled_with(_py: Python<'_>) -> Option<Config> {
    None
}

/// Accelerates this code, and what it calls from its hot loops, even while backedge is off.
pub fn accelerate(_code: &Bound<'_, PyCode>) -> Result<(), Unavailable> {
    Err(Unavailable("the engine is not written yet".into()))
}

/// Leaves this code, and the code nested in it, to CPython.
pub fn exclude(_code: &Bound<'_, PyCode>) {}

/// What backedge has done so far.
pub fn report(_py: Python<'_>) -> Report {
    Report::default()
}
