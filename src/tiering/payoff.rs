//! Judges whether a region has run long enough to pay for compiling it.

use std::time::Duration;

/// Roughly what the interpreter takes for an instruction, an exit for rebuilding its frames, and the compiler for an operation.
pub const INSTRUCTION_TIME: Duration = Duration::from_nanos(40);
pub const EXIT_TIME: Duration = Duration::from_nanos(400);
pub const OPERATION_TIME: Duration = Duration::from_micros(4);
/// What CPython takes for an instruction.
pub const CPYTHON_NANOSECONDS: u64 = 2;
/// What it costs to enter native code, and to come from CPython for that and go back.
pub const ENTRY_NANOSECONDS: u64 = 30;
pub const TAKEOVER_NANOSECONDS: u64 = 150;
/// A region must have run this many instructions for each operation of its graph.
const FULL_PRICE: f32 = 200.0;
/// What is asked instead of one that would earn its compile time back this soon, if the program went on as it is.
const BUSY_PRICE: f32 = 20.0;
const QUICK_RETURN: Duration = Duration::from_millis(250);

/// What a region has done in the interpreter.
#[derive(Clone, Copy)]
pub struct History {
    pub compilations: u32,
    pub visits: u32,
    /// Its visits in CPython as well.
    pub runs: u64,
    /// How many times it has been started.
    pub starts: u32,
    /// How long the program would have taken in CPython, since the region's first visit.
    pub age: Duration,
    /// For a `for` loop, the iterations that it still has to run, if its iterator tells.
    pub remaining: Option<u64>,
    /// Whether it is one more place where a generator resumes, whose code has been compiled before.
    pub is_copy: bool,
    /// Whether it has run to its end before, or has been judged before.
    pub is_repeated: bool,
}

impl History {
    /// Whether a graph of this size takes much of the program's time, and will probably go on.
    /// `unpaid` counts the instructions that it would have saved in the interpreter.
    pub fn is_busy(self, unpaid: u64, operations: usize) -> bool {
        let cost = OPERATION_TIME * operations as u32;
        let per_visit = (unpaid * CPYTHON_NANOSECONDS) as f32 / self.visits.max(1) as f32;
        let share = per_visit * self.visits as f32 / self.age.as_nanos().max(1) as f32;
        // The one run of a short loop holds no further promise.
        let goes_on =
            self.is_repeated || self.remaining.is_none_or(|rest| rest as f32 * per_visit >= cost.as_nanos() as f32);
        goes_on && !self.is_copy && cost.as_secs_f32() <= QUICK_RETURN.as_secs_f32() * share.min(1.0)
    }

    /// How many times longer the region has to run first, if it does.
    pub fn shortfall(self, unpaid: u64, operations: usize) -> Option<f32> {
        let price = if self.is_busy(unpaid, operations) { BUSY_PRICE } else { FULL_PRICE };
        let elsewhere = self.remaining.unwrap_or(0) + self.runs.saturating_sub(self.visits.into()) / 10;
        let promised = unpaid as f32 * elsewhere as f32 / self.visits as f32;
        let factor = operations as f32 * price / (unpaid as f32 + promised).max(1.0);
        (factor > 1.0 && self.compilations == 0).then_some(factor)
    }
}
