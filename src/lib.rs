//! A JIT loop accelerator that lives inside stock CPython.

mod config;
pub mod report;
mod tiering;

pub use config::{Config, Stage, Tier};
pub use tiering::{Unavailable, accelerate, disable, enable, enabled_with, exclude, report};
