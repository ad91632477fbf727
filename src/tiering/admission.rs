//! Whether backedge runs a region that is warm, or leaves it to CPython after all.

use std::cell::Cell;
use std::rc::Rc;

use backedge_runtime::Frame;

use super::heat::Heat;
use super::ledger::TOTALS;
use super::payoff::{CPYTHON_TIME, TAKEOVER_TIME};
use super::settings::{config, instructions, is_judging};
use super::{Region, budget, direct, pending};
use crate::bytecode::Loop;
use crate::code::{Code, RECORDS};
use crate::report::Kind;

/// The budget is looked at again after this many runs of a region in the interpreter.
const REVIEW_PERIOD: u64 = 16;
/// And after any run that has saved this many nanoseconds.
const LONG_RUN: u64 = 20_000;
/// The most instructions of a function that is profiled before it is warm, and for how many calls.
const SMALL_FUNCTION: usize = 80;
const EARLY_CALLS: u64 = 40;
/// The calls from native code that CPython gets before a function is decoded.
const UNDECODED_CALLS: u64 = 8;
/// In debt, it gets one in so many of those that the budget asks for.
const UNDECODED_SHARE: u64 = 16;
/// The most calls from native code that go to CPython between two looks at the function.
const MOST_PASSED_OVER: u64 = 127;
/// How many entries from CPython are watched to see whether they pay.
const TRIAL_ENTRIES: u64 = 48;

#[derive(Default)]
pub struct Admission {
    /// That of a loop is shared with its code's record. Other regions count only their own visits.
    pub heat: Rc<Heat>,
    /// The budget's balance when that was last looked at.
    balance: Cell<i64>,
    /// Entries from CPython, and the nanoseconds that they saved, or could have.
    pub trial: Cell<(u64, u64)>,
}

impl Admission {
    pub fn new(heat: Rc<Heat>) -> Self {
        Self { heat, ..Self::default() }
    }
}

impl Region {
    /// What decides whether backedge goes into the region at all.
    pub(super) fn heat<'a>(&'a self, code: &'a Code) -> &'a Heat {
        if self.kind == Kind::Loop { &self.admission.heat } else { &code.calls }
    }

    /// Favours the region for as long as native code saves more, over a few visits, than the interpreter costs.
    pub(super) fn weigh_visit(&self, code: &Code, visits: u32) {
        const PERIOD: u32 = 8;
        if visits % PERIOD == 1 {
            let has_gained = self.admission.balance.replace(budget::balance()) < budget::balance();
            if visits > 1 && (has_gained || self.compilations.get() == 0 && self.kind != Kind::Generator) {
                self.heat(code).is_favoured.set(has_gained);
            }
        }
    }

    /// Counts a call of this code, and says whether backedge should run it and not leave it to CPython.
    #[inline]
    pub fn wants_calls(code: &Code) -> bool {
        if Self::is_awaited(code) {
            pending::install_ready();
            return !Self::is_awaited(code) || code.has_native_loop.get();
        }
        let calls = code.calls.runs.get();
        code.calls.add(1);
        if calls.is_multiple_of(4 * REVIEW_PERIOD) {
            budget::review();
        }
        // A small function gets a profile early, for whoever will inline it.
        let is_worth_a_look = calls < EARLY_CALLS && code.bytecode.instructions.len() <= SMALL_FUNCTION;
        !code.is_unprofitable.get() && (code.calls.is_warm(0) || is_worth_a_look)
    }

    /// The same for a frame that native code starts or resumes. Code that is called only a few times is not decoded.
    #[inline]
    pub fn called_code(frame: Frame) -> Option<Rc<Code>> {
        (!direct::is_passed_over(frame)).then_some(())?;
        let record = RECORDS.get(frame.code())?;
        let Some(code) = record.decoded() else {
            let calls = record.heat(0, frame.globals());
            let needed = UNDECODED_CALLS.max(calls.terms.runs_needed() / UNDECODED_SHARE);
            if calls.runs.get() >= needed || !is_judging() {
                return record.code_of(frame).filter(|code| Self::wants_calls(code));
            }
            calls.add(1);
            Self::pass_over(frame, &calls);
            return None;
        };
        let wanted = (!code.is_unprofitable.get())
            .then(|| record.code_of(frame).filter(|code| Self::wants_calls(code)))
            .flatten();
        if wanted.is_none() && !Self::is_awaited(&code) {
            Self::pass_over(frame, &code.calls);
        }
        wanted
    }

    /// Counts some more calls in advance, since looking each up would make it slower than in CPython.
    fn pass_over(frame: Frame, calls: &Heat) {
        let count = (calls.runs.get() / 8).min(MOST_PASSED_OVER);
        direct::pass_over(frame, count as u32);
        calls.add(count);
        if count == MOST_PASSED_OVER {
            budget::review();
        }
    }

    /// Counts a visit in the interpreter, and says whether the region has run, or will run, often enough to stay there.
    pub(super) fn is_warm(&self, frame: Frame) -> bool {
        let heat = &self.admission.heat;
        heat.add(1);
        if heat.runs.get().is_multiple_of(REVIEW_PERIOD) {
            budget::review();
        }
        heat.is_warm(0) || heat.is_warm(self.remaining(frame).unwrap_or(0))
    }

    /// Whether CPython need never report it again.
    pub(super) fn is_hopeless(&self) -> bool {
        self.is_given_up.get() || self.is_too_short()
    }

    /// Whether entering it from CPython has been found not to pay.
    fn is_too_short(&self) -> bool {
        let (entries, work) = self.admission.trial.get();
        entries >= TRIAL_ENTRIES && work < entries * TAKEOVER_TIME && is_judging()
    }

    /// Whether to go on into a loop, when one inside it ends.
    pub(super) fn is_wanted(code: &Rc<Code>, outer: &Loop) -> bool {
        let region = Self::of_loop(code, outer.header);
        region.admission.heat.is_warm(0) && !outer.yields && !region.is_hopeless()
    }

    /// Does `run` for CPython. The first entries are watched, with and without native code, to see if they pay.
    pub(super) fn entered_from_cpython<T>(&self, code: &Rc<Code>, run: impl FnOnce() -> T) -> T {
        let gained = || TOTALS.saved.get() + instructions() * CPYTHON_TIME;
        let before = gained();
        let result = if config().timing { self.ledger(code).timed(run) } else { run() };
        if self.admission.heat.runs.get().is_multiple_of(REVIEW_PERIOD) || gained() > before + LONG_RUN {
            budget::review();
        }
        let (entries, earlier) = self.admission.trial.get();
        if entries < TRIAL_ENTRIES {
            self.admission.trial.set((entries + 1, earlier + gained().saturating_sub(before)));
            if self.is_too_short() {
                self.ledger(code).note_too_short();
            }
        }
        result
    }
}
