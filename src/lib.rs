//! A JIT loop accelerator that lives inside stock CPython.

mod config;
mod environment;
mod extension;
pub mod report;
mod tiering;

pub use config::{Config, Stage, Tier};
pub use environment::BadVariable;
pub use tiering::{Unavailable, accelerate, disable, enable, enabled_with, exclude, report};
