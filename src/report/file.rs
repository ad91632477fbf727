//! Writes the report at exit to the file that `BACKEDGE_REPORT` names.
//!
//! Children inherit the variable. With `{pid}` in the name each writes its own file. Without it
//! only the first process writes, or a helper that outlives it (as multiprocessing's resource
//! tracker does) would replace the report with its own.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, io, process};

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::environment::REPORT;
use crate::extension::complain;

/// Tells children that a report without `{pid}` is taken. Its value is `PID:NAME`.
const OWNER: &str = "BACKEDGE_REPORT_OWNER";
const PID: &[u8] = b"{pid}";

static DESTINATION: OnceLock<Destination> = OnceLock::new();

struct Destination {
    /// Absolute, because the program may change its directory.
    pattern: PathBuf,
    /// The one process that may write, if the pattern has no `{pid}`.
    owner: Option<u32>,
    /// Whether its folder was there at the start.
    had_folder: bool,
}

/// Arranges for the report to be written, if the environment asks for one. Later calls do nothing.
pub(crate) fn write_at_exit(py: Python<'_>) -> PyResult<()> {
    let Some(name) = env::var_os(REPORT).filter(|name| !name.is_empty()) else {
        return Ok(());
    };
    if DESTINATION.get().is_some() {
        return Ok(());
    }
    let per_process = with_pid(&name, 0) != name;
    let owner = if per_process { None } else { Some(claim(py, &name)?) };
    let pattern = path::absolute(name)?;
    let had_folder = pattern.parent().is_some_and(Path::is_dir);
    DESTINATION.get_or_init(|| Destination { pattern, owner, had_folder });

    if per_process {
        let hooks = [("after_in_child", wrap_pyfunction!(after_fork, py)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks))?;
    }
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(write, py)?,))?;
    Ok(())
}

/// Returns the process that writes the file `name`: an ancestor that has claimed it, or this one.
fn claim(py: Python<'_>, name: &OsStr) -> PyResult<u32> {
    let name = name.to_string_lossy();
    if let Ok(claim) = env::var(OWNER)
        && let Some((pid, claimed)) = claim.split_once(':')
        && claimed == name
        && let Ok(pid) = pid.parse()
    {
        return Ok(pid);
    }
    let pid = process::id();
    py.import("os")?.getattr("environ")?.set_item(OWNER, format!("{pid}:{name}"))?;
    Ok(pid)
}

/// A worker that multiprocessing forks drops its inherited exit handlers, so ours is registered
/// again from the hook that multiprocessing runs after that.
#[pyfunction]
fn after_fork(py: Python<'_>) -> PyResult<()> {
    let modules = py.import("sys")?.getattr("modules")?;
    if let Ok(util) = modules.get_item("multiprocessing.util") {
        // This calls `register(write)` in the worker, provided that `write` is still alive: the
        // registry holds it weakly, and the module keeps it.
        let write = py.import("backedge._native")?.getattr("_write_report")?;
        let register = py.import("atexit")?.getattr("register")?;
        util.call_method1("register_after_fork", (write, register))?;
    }
    Ok(())
}

#[pyfunction(name = "_write_report")]
pub(crate) fn write(py: Python<'_>) {
    let pid = process::id();
    let Some(destination) = DESTINATION.get() else {
        return;
    };
    if destination.owner.is_some_and(|owner| owner != pid) {
        return;
    }
    let path = PathBuf::from(with_pid(destination.pattern.as_os_str(), pid));
    let json = serde_json::to_string_pretty(&crate::report(py)).map_err(io::Error::from);
    match json.and_then(|json| fs::write(&path, json + "\n")) {
        Ok(()) => {}
        // Whoever asked for the report has cleaned up, and this process outlived them.
        Err(error) if error.kind() == io::ErrorKind::NotFound && destination.had_folder => {}
        Err(error) => complain(format_args!("cannot write the report to {path:?}: {error}")),
    }
}

fn with_pid(pattern: &OsStr, pid: u32) -> OsString {
    let mut rest = pattern.as_bytes();
    let mut name = Vec::new();
    while let Some(at) = rest.windows(PID.len()).position(|window| window == PID) {
        name.extend_from_slice(&rest[..at]);
        name.extend_from_slice(pid.to_string().as_bytes());
        rest = &rest[at + PID.len()..];
    }
    name.extend_from_slice(rest);
    OsString::from_vec(name)
}
