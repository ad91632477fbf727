//! What a user can set.

use serde::{Deserialize, Serialize};

/// What runs a hot loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// CPython alone.
    Off,
    /// backedge's profiling interpreter.
    Interp,
    /// Native code.
    #[default]
    Jit,
}

/// A form that a loop takes on its way to native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// The decoded instructions, with their profile.
    Bytecode,
    /// backedge's SSA form, after its passes.
    Ir,
    /// Cranelift's input.
    Clif,
    /// Machine code.
    Asm,
}

/// The settings of the accelerator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Config {
    /// The highest tier that a hot loop may reach.
    pub tier: Tier,
    /// Back edges after which a loop leaves CPython. Setting it also skips the judgement of
    /// whether compiling pays.
    pub threshold: Option<u32>,
    /// Measures the time spent in each loop, for the report.
    pub timing: bool,
    /// Keeps this form of each compiled loop, for the report.
    pub dump: Option<Stage>,
    /// Names compiled loops in `/tmp/perf-PID.map`.
    pub perf_map: bool,
    /// For tests: every Nth guard that native code passes fails instead.
    pub fail_guards: Option<u32>,
}
