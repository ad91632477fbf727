//! Estimates the time that a region's native code saves, from its profile and from timing a few runs.

use std::cell::Cell;
use std::time::Instant;

use super::budget::Terms;
use super::ledger::{TOTALS, since};
use super::payoff::{CPYTHON_TIME, ENTRY_TIME, GOOD_YIELD};
use crate::build::Built;

/// A run is credited with at most this many times its length, and with far less if it calls out.
const GREATEST_GAIN: f32 = 8.0;
/// Every run that may save this many nanoseconds is timed, and of the others one in so many.
const TIMED_SAVING: u64 = 3000;
const TIMING_PERIOD: u64 = 256;

pub struct Earnings {
    /// The share of CPython's instructions that it saves.
    yield_: f32,
    /// The nanoseconds that the profile expects it to save on each iteration, and on a run of unknown length.
    per_visit: u64,
    pub expected: u64,
    /// How much of that the timed runs have borne out.
    confirmed: Cell<u64>,
}

impl Earnings {
    /// For a graph that has had `visits` in the profile, which came in `starts` runs.
    pub fn new(built: &Built, visits: u32, starts: u32) -> Self {
        // Code among generic operations gains less than its instructions suggest, most of all where little is in the cache.
        let yield_ = Built::yield_of(&[built]).max(0.0);
        let saving = (built.saving as f32 * yield_.powf(3.0 * Terms::Library.thrift())) as u64 * CPYTHON_TIME;
        let expected = (saving / u64::from(starts.max(1))).saturating_sub(ENTRY_TIME);
        let confirmed = Cell::new(expected.min(TIMED_SAVING / 10));
        Self { yield_, per_visit: saving / u64::from(visits.max(1)), expected, confirmed }
    }

    /// Whether it does nearly all of its work itself.
    pub fn is_promising(&self) -> bool {
        self.yield_ >= GOOD_YIELD
    }

    /// Does the run that comes after `earlier` ones, and adds what it saves to the total.
    #[inline(always)]
    pub fn credit<T>(&self, earlier: u64, remaining: Option<u64>, run: impl FnOnce() -> T) -> T {
        let saving = remaining.map_or(self.confirmed.get(), |remaining| remaining.min(1 << 24) * self.per_visit);
        if saving >= TIMED_SAVING || earlier.is_multiple_of(TIMING_PERIOD) || earlier < TIMING_PERIOD / 8 {
            return self.credit_timed(remaining.map(|_| saving), run);
        }
        TOTALS.saved.set(TOTALS.saved.get() + saving);
        run()
    }

    /// A long loop is credited in advance, for the sake of what it calls. It may yet end early.
    #[inline(never)]
    fn credit_timed<T>(&self, promised: Option<u64>, run: impl FnOnce() -> T) -> T {
        TOTALS.saved.set(TOTALS.saved.get() + promised.unwrap_or(0));
        let (started, result) = (Instant::now(), run());
        let elapsed = since(started).saturating_sub(ENTRY_TIME);
        // A run may do far more than those in the profile, but its time may be that of what it calls.
        let least = if self.yield_ >= 1.0 { elapsed } else { 0 };
        let most = (elapsed as f32 * GREATEST_GAIN * self.yield_.powi(8)) as u64;
        let saving = promised.unwrap_or(self.expected).max(least).min(most);
        TOTALS.saved.set(TOTALS.saved.get() + saving - promised.unwrap_or(0));
        self.confirmed.set((3 * self.confirmed.get() + saving.min(self.expected.max(least))) / 4);
        result
    }
}
