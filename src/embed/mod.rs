//! [`Engine`], for a host that has no PyO3 code of its own.

mod error;
mod start;

use std::path::Path;

use pyo3::call::PyCallArgs;
use pyo3::conversion::FromPyObjectOwned;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyModule};

pub use self::error::{Error, Exception};
use crate::Config;
use crate::report::Report;

/// An accelerated CPython inside this process.
///
/// A process has one interpreter, which lives until the process ends. Every `Engine` is a handle
/// to it, and may be used from any thread.
///
/// ```
/// use backedge::{Config, Engine};
///
/// let engine = Engine::start(&Config::default())?;
/// let script = engine.run_source(
///     "
/// def mean(values):
///     total = 0.0
///     for value in values:
///         total += value
///     return total / len(values)
/// ",
/// )?;
///
/// let mean: f64 = script.call("mean", (vec![1.5; 2_000_000],))?;
/// assert_eq!(mean, 1.5);
/// assert!(engine.report().totals.compiled > 0);
/// # Ok::<(), backedge::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Engine(());

/// Python source that has been run, and the names that it defined.
#[derive(Debug)]
pub struct Script(Py<PyModule>);

impl Engine {
    /// Starts the CPython that this crate was built for, unless one is running, and puts `config`
    /// in force. If that CPython is a virtual environment's, its packages can be imported.
    pub fn start(config: &Config) -> Result<Self, Error> {
        start::start(None)?;
        Self::configure(config)
    }

    /// Like [`start`](Self::start), but takes the standard library and packages of this `python`
    /// executable, which must be of the version that the crate was built for.
    pub fn start_in(python: impl AsRef<Path>, config: &Config) -> Result<Self, Error> {
        start::start(Some(python.as_ref()))?;
        Self::configure(config)
    }

    fn configure(config: &Config) -> Result<Self, Error> {
        Python::attach(|py| crate::enable(py, config))?;
        Ok(Self(()))
    }

    /// Runs source text as `__main__`, in a namespace of its own.
    ///
    /// ```
    /// use backedge::{Config, Engine, Error};
    ///
    /// let engine = Engine::start(&Config::default())?;
    /// let Err(Error::Python(exception)) = engine.run_source("x = 0\n1 / x") else {
    ///     panic!("it should have raised");
    /// };
    /// assert_eq!(exception.class, "ZeroDivisionError");
    /// assert!(exception.traceback.contains("line 2"));
    /// # Ok::<(), backedge::Error>(())
    /// ```
    pub fn run_source(&self, source: &str) -> Result<Script, Error> {
        attached(|py| {
            let module = PyModule::new(py, "__main__")?;
            execute(module, source, "<string>")
        })
    }

    /// Runs a file as `__main__`, in a namespace of its own. As under `python`, its encoding is
    /// honoured and it can import the modules beside it.
    pub fn run_file(&self, path: impl AsRef<Path>) -> Result<Script, Error> {
        attached(|py| {
            let path = std::path::absolute(path)?;
            // Python reads it, so that a missing file is its FileNotFoundError, with the name.
            let source = (&path).into_pyobject(py)?.call_method0("read_bytes")?;
            let search_path = py.import("sys")?.getattr("path")?;
            if let Some(folder) = path.canonicalize()?.parent().map(Path::as_os_str)
                && !search_path.contains(folder)?
            {
                search_path.call_method1("insert", (0, folder))?;
            }
            let module = PyModule::new(py, "__main__")?;
            module.setattr("__file__", path.as_os_str())?;
            execute(module, source.cast_into::<PyBytes>()?, path.as_os_str())
        })
    }

    /// What backedge has done in this process so far.
    pub fn report(&self) -> Report {
        Python::attach(crate::report)
    }
}

impl Script {
    /// Calls one of the script's functions with a tuple of Rust values, and converts its result.
    ///
    /// Numbers, strings, `Option`, tuples, `Vec`, maps and sets convert both ways. For a result
    /// that is `None`, ask for an `Option`.
    pub fn call<R>(&self, function: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Result<R, Error>
    where
        R: for<'py> FromPyObjectOwned<'py>,
    {
        attached(|py| self.0.bind(py).call_method1(function, arguments)?.extract().map_err(Into::into))
    }

    /// Reads one of the script's global variables.
    ///
    /// ```
    /// # let engine = backedge::Engine::start(&backedge::Config::default())?;
    /// let script = engine.run_source("squares = [n * n for n in range(4)]")?;
    /// assert_eq!(script.get::<Vec<u32>>("squares")?, [0, 1, 4, 9]);
    /// # Ok::<(), backedge::Error>(())
    /// ```
    pub fn get<R>(&self, name: &str) -> Result<R, Error>
    where
        R: for<'py> FromPyObjectOwned<'py>,
    {
        attached(|py| self.0.bind(py).getattr(name)?.extract().map_err(Into::into))
    }
}

fn execute<'py>(
    module: Bound<'py, PyModule>,
    source: impl IntoPyObject<'py>,
    file: impl IntoPyObject<'py>,
) -> PyResult<Script> {
    let py = module.py();
    let builtins = py.import("builtins")?;
    let code = builtins.call_method1("compile", (source, file, "exec"))?;
    // pickle, dataclasses and typing look a class's module up by name.
    py.import("sys")?.getattr("modules")?.set_item("__main__", &module)?;
    match builtins.call_method1("exec", (code, module.dict())) {
        Err(error) if !error::is_clean_exit(py, &error) => Err(error),
        _ => Ok(Script(module.unbind())),
    }
}

/// Runs Python code, turning its exception into plain data.
fn attached<T>(body: impl for<'py> FnOnce(Python<'py>) -> PyResult<T>) -> Result<T, Error> {
    Python::attach(|py| body(py).map_err(|error| Error::Python(Exception::new(py, &error))))
}
