//! Whether backedge takes a region over from CPython at all.

use super::Region;
use super::ledger::{TOTALS, running_time};
use super::settings::{config, instructions};
use super::{budget, naps};
use crate::Tier;
use crate::bytecode::Loop;
use crate::code::Code;
use crate::interp::Activation;
use crate::report::Kind;
use backedge_runtime::Frame;
use backedge_runtime::hooks::Reply;
use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// The budget is looked at again after this many runs of a region.
const REVIEW_PERIOD: u64 = 64;
/// A loop that goes round faster than this may take a nap, for which it is credited with these runs.
const BRISK_ITERATION: Duration = Duration::from_micros(40);
const NAP_CREDIT: u64 = 8000;
/// The most instructions of a function that is profiled before it is warm, and for how many calls.
const SMALL_FUNCTION: usize = 80;
const EARLY_CALLS: u64 = 40;
/// Coming from CPython and going back costs about as much as this many of its instructions.
const ENTRY_COST: u64 = 60;
/// Time in native code that counts as the work of one instruction.
const WORK_TIME: Duration = Duration::from_nanos(5);
/// How many entries from CPython are watched to see whether they pay.
const TRIAL_ENTRIES: u64 = 48;

#[derive(Default)]
pub struct Admission {
    /// A loop's visits without native code, in CPython too.
    pub runs: Cell<u64>,
    /// Back edges for which CPython keeps the loop.
    pub left_to_cpython: Cell<u64>,
    reviewed_at: Cell<Duration>,
    /// Whether interpreting the loop leads to native code, which CPython might not reach.
    has_native_parts: Cell<bool>,
    /// The budget's balance when that was last looked at.
    balance: Cell<i64>,
    /// Entries from CPython, and the work that they did, in instructions.
    pub trial: Cell<(u64, u64)>,
}

impl Region {
    /// Notes whether native code has saved more, over the last few visits, than the interpreter has cost.
    pub(super) fn weigh_visit(&self, code: &Code, visits: u32) {
        const PERIOD: u32 = 8;
        if visits % PERIOD == 1 && self.admission.balance.replace(budget::balance()) < budget::balance() && visits > 1 {
            self.note_native_parts(code, true);
        }
    }

    /// Counts a call of this code, and says whether backedge should run it and not leave it to CPython.
    #[inline]
    pub fn wants_calls(code: &Code) -> bool {
        let calls = code.calls.replace(code.calls.get() + 1);
        if calls.is_multiple_of(REVIEW_PERIOD) {
            budget::review();
        }
        // A small function gets a profile early, for whoever will inline it.
        let is_worth_a_look = calls < EARLY_CALLS && code.bytecode.instructions.len() <= SMALL_FUNCTION;
        !code.is_unprofitable.get()
            && (calls >= budget::runs_needed().max(code.calls_needed.get())
                || is_worth_a_look
                || code.has_native_entry.get())
    }

    /// Counts an iteration of a loop, and says whether it has run, or will run, often enough to be taken over.
    pub(super) fn is_warm(&self, frame: Frame) -> bool {
        let runs = self.admission.runs.replace(self.admission.runs.get() + 1);
        if runs.is_multiple_of(REVIEW_PERIOD) && self.compilations.get() == 0 {
            budget::review();
            let promised = self.remaining(frame).unwrap_or(0).min(1 << 40);
            if runs < budget::runs_needed() && promised >= budget::runs_needed() {
                self.admission.runs.set(runs + 1 + promised);
            }
        }
        self.admission.runs.get() > budget::runs_needed()
            || self.compilations.get() > 0
            || self.admission.has_native_parts.get()
    }

    pub(super) fn note_native_parts(&self, code: &Code, has_any: bool) {
        if self.kind == Kind::Loop { &self.admission.has_native_parts } else { &code.has_native_entry }.set(has_any);
    }

    /// The reply to CPython, if it is to go on running the region itself.
    pub(super) fn declines(&self, Activation { code, frame, .. }: Activation) -> Option<Reply> {
        if self.is_given_up.get() || self.is_too_short() {
            return Some(Reply::Disable);
        }
        let is_left =
            self.admission.left_to_cpython.replace(self.admission.left_to_cpython.get().saturating_sub(1)) > 0;
        if self.kind != Kind::Loop {
            return (!Self::wants_calls(code)).then_some(Reply::Continue);
        } else if self.is_warm(frame) && !is_left {
            return None;
        }
        let runs = self.admission.runs.get();
        let is_brisk = || {
            running_time().saturating_sub(self.admission.reviewed_at.replace(running_time()))
                < BRISK_ITERATION * REVIEW_PERIOD as u32
        };
        let rest = (runs.is_multiple_of(REVIEW_PERIOD) && !is_left && is_brisk())
            .then(|| self.remaining(frame))
            .flatten()
            .filter(|_| naps::begin());
        self.admission.runs.set(runs + rest.map_or(0, |rest| (rest + NAP_CREDIT).next_multiple_of(REVIEW_PERIOD)));
        Some(if rest.is_some() { Reply::Disable } else { Reply::Continue })
    }

    /// Whether entering it from CPython has been found not to pay.
    fn is_too_short(&self) -> bool {
        let (config, (entries, work)) = (config(), self.admission.trial.get());
        entries >= TRIAL_ENTRIES
            && work < entries * ENTRY_COST
            && config.threshold.is_none()
            && config.tier == Tier::Jit
    }

    /// Whether to go on into a loop, when one inside it ends.
    pub(super) fn is_wanted(code: &Rc<Code>, outer: &Loop) -> bool {
        let region = Self::of_loop(code, outer.header);
        let is_warm = region.admission.runs.get() >= budget::runs_needed() || region.compilations.get() > 0;
        is_warm
            && !outer.yields
            && !region.is_given_up.get()
            && !region.is_too_short()
            && region.admission.left_to_cpython.get() == 0
    }

    /// Does `run` for CPython. The first entries are watched, with and without native code, to see if they pay.
    pub(super) fn entered_from_cpython<T>(&self, code: &Rc<Code>, run: impl FnOnce() -> T) -> T {
        let (is_compiled, entries) = (self.compilations.get() > 0, self.admission.trial.get().0);
        let before = (entries < TRIAL_ENTRIES).then(|| (instructions(), TOTALS.entries.get(), Instant::now()));
        let result = if config().timing { self.ledger(code).timed(run) } else { run() };
        if let Some((instructions_before, entries_before, started)) = before {
            let ran_natively = is_compiled || TOTALS.entries.get() != entries_before;
            let work = if ran_natively {
                started.elapsed().div_duration_f32(WORK_TIME) as u64
            } else {
                instructions() - instructions_before
            };
            self.admission.trial.update(|(entries, earlier)| (entries + 1, earlier + work));
            if self.is_too_short() {
                self.ledger(code).note_too_short();
            }
        }
        result
    }
}
