//! The `backedge` command, and the work behind the notebook magics.
//!
//! The command runs inside the Python that it is installed in. That tells it which interpreter to
//! start, and lets it read source lines as Python does.

mod compare;
mod explain;
mod launch;
pub(crate) mod notebook;
mod run;
mod text;

use std::ffi::OsString;
use std::io;

use clap::Parser;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::extension::complain;

/// The status of a shell command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Runs Python programs with their hot loops in native code
#[derive(Parser)]
#[command(name = "backedge", bin_name = "backedge", version)]
enum Command {
    /// Run a program as `python` would, accelerated
    Run(run::Options),
    /// Time a script, or a folder of scripts, in each tier and check that they agree
    Compare(compare::Options),
    /// Run a program, then say what became of each hot loop and why
    Explain(explain::Options),
}

/// Runs the command with these arguments, the first being its name, and returns its exit status.
#[pyfunction]
pub(crate) fn main(py: Python<'_>, arguments: Vec<OsString>) -> i32 {
    let outcome = match Command::try_parse_from(arguments) {
        Ok(Command::Run(options)) => run::run(py, &options).map(|never| match never {}),
        Ok(Command::Compare(options)) => compare::compare(py, &options),
        Ok(Command::Explain(options)) => explain::explain(py, &options),
        Err(usage) => usage.print().map(|()| usage.exit_code()).map_err(Into::into),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<PyErr>().is_some_and(|error| error.is_instance_of::<PyKeyboardInterrupt>(py)) {
            return INTERRUPTED;
        }
        // A reader such as `head` may leave early, which is not worth a message.
        if error.downcast_ref::<io::Error>().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            complain(text::printable(&format!("{error:#}")));
        }
        1
    })
}
