//! Judges whether a region has run long enough to pay for compiling it.

use std::time::Duration;

/// Roughly what the interpreter takes for an instruction.
pub const INSTRUCTION_TIME: Duration = Duration::from_nanos(30);
/// And what CPython does.
const CPYTHON_NANOSECONDS: u64 = 2;
const ENTRY_NANOSECONDS: u64 = 30;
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
    /// The nanoseconds that native code will save on each visit, and on a run whose length is not
    /// known, if it saves this many instructions on `visits` in the profile.
    pub fn saved(self, saving: i64, visits: u32) -> (u64, u64) {
        let per_visit = saving.max(0) as u64 * CPYTHON_NANOSECONDS / u64::from(visits.max(1));
        (per_visit, (per_visit * u64::from(visits) / u64::from(self.starts.max(1))).saturating_sub(ENTRY_NANOSECONDS))
    }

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
