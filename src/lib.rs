//! A JIT loop accelerator that lives inside stock CPython.
//!
//! backedge finds the hot loops of a running Python program, compiles them with Cranelift, and
//! hands back to CPython whatever it cannot run. Results, exceptions and side effects stay the same.
//!
//! A host that already uses PyO3 switches it on with [`enable`]:
//!
//! ```
//! use pyo3::prelude::*;
//!
//! Python::initialize();
//! Python::attach(|py| {
//!     backedge::enable(py, &backedge::Config::default())?;
//!     py.run(c"total = 0\nfor n in range(3_000_000): total += n", None, None)?;
//!     assert!(backedge::report(py).totals.compiled > 0);
//!     Ok::<(), Box<dyn std::error::Error>>(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Any other host starts an [`Engine`], which runs files and source text and calls Python functions
//! with Rust values. Both read the same [`Report`](report::Report).

mod build;
mod bytecode;
#[cfg(feature = "cli")]
mod cli;
mod code;
mod codegen;
mod config;
mod embed;
mod environment;
mod extension;
mod interp;
mod ir;
mod opt;
pub mod report;
mod tiering;

pub use config::{Config, Stage, Tier};
pub use embed::{Engine, Error, Exception, Script};
pub use environment::BadVariable;
pub use tiering::{Unavailable, accelerate, disable, enable, enabled_with, exclude, report};
