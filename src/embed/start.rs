//! Starts CPython inside a host.
//!
//! PyO3's own start-up leaves CPython to guess its home from the `python3` on `PATH`, which may be
//! another version. Naming the executable settles the standard library, the virtual environment
//! and `sys.executable` at once.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use pyo3::ffi;

use super::Error;
use crate::extension::_native;

/// Starts CPython unless it is running. It gets one try, since a failure leaves it half made.
pub(super) fn start(python: Option<&Path>) -> Result<(), Error> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();

    if let Some(python) = python.filter(|python| !python.is_file()) {
        return Err(Error::Start(format!("{} is not a file", python.display())));
    }
    let python = python.or(option_env!("BACKEDGE_BUILT_FOR").map(Path::new));
    OUTCOME.get_or_init(|| initialize(python)).clone().map_err(Error::Start)
}

extern "C" fn init_native() -> *mut ffi::PyObject {
    // SAFETY: CPython calls this as a module's init function, with the thread attached.
    unsafe { _native::__pyo3_init() }
}

fn initialize(python: Option<&Path>) -> Result<(), String> {
    // SAFETY: this may be called at any time.
    if unsafe { ffi::Py_IsInitialized() } != 0 {
        return Ok(());
    }
    let python = python.map(|python| CString::new(python.as_os_str().as_bytes()));
    let python = python.transpose().map_err(|error| error.to_string())?;
    let numbers = [
        // The default is isolated, and would ignore PYTHONPATH and its kin.
        (c"isolated", 0),
        (c"use_environment", 1),
        // The locale belongs to the host, so Python cannot learn an encoding from it.
        (c"utf8_mode", 1),
        // The interpreter is never finalised, so nothing would flush its buffers.
        (c"buffered_stdio", 0),
    ];

    // SAFETY: CPython is not running, and `start` lets one thread in. `config` is checked for null
    // and freed once, after its error text is copied. Every string is terminated and outlives the
    // call that reads it, and the module's name is static. A successful start leaves this thread
    // attached, which is what `PyEval_SaveThread` needs.
    unsafe {
        let config = ffi::PyInitConfig_Create();
        if config.is_null() {
            return Err("out of memory".to_owned());
        }
        let started = numbers.iter().all(|(name, value)| ffi::PyInitConfig_SetInt(config, name.as_ptr(), *value) == 0)
            && python.is_none_or(|python| ffi::PyInitConfig_SetStr(config, c"executable".as_ptr(), python.as_ptr()) == 0)
            // If the Python package is installed too, it must drive this engine and not load another.
            && ffi::PyInitConfig_AddModule(config, c"backedge._native".as_ptr(), init_native) == 0
            && ffi::Py_InitializeFromInitConfig(config) == 0;
        let outcome = if started {
            ffi::PyEval_SaveThread();
            Ok(())
        } else {
            let mut message = ptr::null();
            ffi::PyInitConfig_GetError(config, &raw mut message);
            let message = if message.is_null() { c"unknown error" } else { CStr::from_ptr(message) };
            Err(message.to_string_lossy().into_owned())
        };
        ffi::PyInitConfig_Free(config);
        outcome
    }
}
