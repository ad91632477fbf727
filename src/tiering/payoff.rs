//! Judges whether a region has run long enough to pay for compiling it.

use std::time::Duration;

/// Roughly what the interpreter takes for an instruction.
pub const INSTRUCTION_TIME: Duration = Duration::from_nanos(40);
/// And what rebuilding the frames after an exit does.
pub const EXIT_TIME: Duration = Duration::from_nanos(400);
/// What CPython takes for an instruction.
pub const CPYTHON_NANOSECONDS: u64 = 2;
/// What it costs to enter native code, and to come from CPython for that and go back.
pub const ENTRY_NANOSECONDS: u64 = 30;
pub const TAKEOVER_NANOSECONDS: u64 = 150;
/// Compiling one operation of a graph takes as long as interpreting this many instructions.
const FULL_PRICE: f32 = 200.0;
/// What is asked instead of a region that takes much of the program's time, and will probably go on.
const BUSY_PRICE: f32 = 20.0;
const BUSY_SHARE: f32 = 0.05;

/// What a region has done in the interpreter.
#[derive(Clone, Copy)]
pub struct History {
    pub compilations: u32,
    pub visits: u32,
    /// Its visits in CPython as well.
    pub runs: u64,
    /// How many times it has been started.
    pub starts: u32,
    /// The time since its first visit, without that spent compiling.
    pub age: Duration,
    /// For a `for` loop, the iterations that it still has to run, if its iterator tells.
    pub remaining: Option<u64>,
    /// Whether it has run to its end before, or has been judged before.
    pub is_repeated: bool,
}

impl History {

    /// How many times longer the region has to run first, if it does. `unpaid` counts the
    /// instructions of it that have been interpreted.
    pub fn shortfall(self, unpaid: u64, operations: usize) -> Option<f32> {
        let share = unpaid as f32 * INSTRUCTION_TIME.div_duration_f32(self.age);
        let is_busy = share >= BUSY_SHARE && (self.is_repeated || self.remaining.is_none());
        let elsewhere = self.remaining.unwrap_or(0) + self.runs.saturating_sub(self.visits.into()) / 10;
        let promised = unpaid as f32 * elsewhere as f32 / self.visits as f32;
        let factor =
            operations as f32 * if is_busy { BUSY_PRICE } else { FULL_PRICE } / (unpaid as f32 + promised).max(1.0);
        (factor > 1.0 && self.compilations == 0).then_some(factor)
    }
}
