//! Keeps what backedge spends on profiling and compiling in proportion to what it gains.
//!
//! While it is within its budget, a region is taken over as soon as it is met. Beyond that, a
//! region must first have run in CPython for longer than it will take to compile.

use std::cell::Cell;
use std::time::Duration;

use backedge_runtime::Global;

use super::ledger::{TOTALS, running_time};
use super::payoff::INSTRUCTION_TIME;
use super::settings::{config, instructions};
use crate::Tier;

/// The budget is this, a share of the time that the program has run, and a share of the time saved.
const ADVANCE: Duration = Duration::from_millis(10);
/// As soon as native code has begun to save time, it gets this much more.
const SECOND_ADVANCE: Duration = Duration::from_millis(25);
const SHARE_OF_RUNNING: f32 = 0.02;
const SHARE_OF_SAVED: f32 = 0.8;
/// CPython runs an instruction this many times in the time that it takes to profile and compile it.
const BREAK_EVEN: f32 = 20_000.0;

static NEEDED: Global<Cell<u64>> = Global::new(Cell::new(0));

/// How often a region must have run before it is taken over.
#[inline(always)]
pub fn runs_needed() -> u64 {
    NEEDED.get()
}

pub fn review() {
    let saved = Duration::from_nanos(TOTALS.saved.get());
    let spent = TOTALS.compile_time.get() + INSTRUCTION_TIME.mul_f32(instructions() as f32);
    let budget = ADVANCE
        + SECOND_ADVANCE.min(saved * 10)
        + running_time().mul_f32(SHARE_OF_RUNNING)
        + saved.mul_f32(SHARE_OF_SAVED);
    let excess = spent.div_duration_f32(budget);
    let is_judged = config().threshold.is_none() && config().tier == Tier::Jit;
    NEEDED.set(if excess > 1.0 && is_judged { (BREAK_EVEN * excess) as u64 } else { 0 });
}

/// The nanoseconds that native code has saved, less those that the interpreter has taken.
pub fn balance() -> i64 {
    TOTALS.saved.get() as i64 - (instructions() * INSTRUCTION_TIME.as_nanos() as u64) as i64
}
