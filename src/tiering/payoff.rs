//! Judges whether a region has run long enough to pay for compiling it.

use super::budget::Terms;
use super::ledger::{MILLISECOND, Nanoseconds, running_time};

/// Roughly what the interpreter takes for an instruction, and what CPython does.
pub const INSTRUCTION_TIME: Nanoseconds = 40;
pub const CPYTHON_TIME: Nanoseconds = 2;
/// What it takes to enter native code, to come from CPython for that and go back, and to rebuild frames after an exit.
pub const ENTRY_TIME: Nanoseconds = 30;
pub const TAKEOVER_TIME: Nanoseconds = 150;
pub const EXIT_TIME: Nanoseconds = 400;
/// What the compiler takes for any graph, and for each of its operations.
const REGION_TIME: Nanoseconds = 300_000;
const OPERATION_TIME: Nanoseconds = 3500;
/// The share of CPython's instructions that native code must save to count as promising.
pub const GOOD_YIELD: f32 = 0.8;

/// A region must have run this many instructions for each operation of its graph, or this many if
/// the budget does not cover it, or if it is costly and may never run again.
const FULL_PRICE: f32 = 200.0;
const PRICE_ON_CREDIT: f32 = 700.0;
const HIGH_COST: Nanoseconds = 3 * MILLISECOND;
/// One that waits in the interpreter has cost as much as compiling it once it has run this many there.
const WAITING_PRICE: f32 = 60.0;
/// What is asked instead of a promising one that would earn its compile time back this soon, if the program went on as it is.
const BUSY_PRICE: f32 = 20.0;
const QUICK_RETURN: Nanoseconds = 500 * MILLISECOND;

/// After a graph that was built in vain, the program runs this many times as long before another is.
pub const RESPITE: u64 = 20;

/// What a region has done so far.
#[derive(Clone, Copy)]
pub struct History {
    pub terms: Terms,
    pub compilations: u32,
    /// Its visits in the interpreter, and those in CPython as well.
    pub visits: u32,
    pub runs: u64,
    /// How many times it has been started.
    pub starts: u32,
    /// How long the program would lately have taken in CPython from one visit to the next.
    pub period: Nanoseconds,
    /// For a `for` loop, the iterations that it still has to run, if its iterator tells.
    pub remaining: Option<u64>,
    /// Whether it is one more place where a generator resumes, whose code has been compiled before.
    pub is_copy: bool,
    /// Whether it has run to its end before, or has been judged before.
    pub is_repeated: bool,
    /// Whether it would wait in the interpreter, since it leads to native code.
    pub is_favoured: bool,
}

impl History {
    /// The share of the program's time that this many instructions in each visit take.
    pub fn share_of(self, instructions: f32) -> f32 {
        (instructions * CPYTHON_TIME as f32 / self.period.max(1) as f32).min(1.0)
    }

    /// Whether this is a loop's first run, and how long that will be is known. Nothing promises another.
    fn is_only_run(self) -> bool {
        self.remaining.is_some() && self.starts <= 1
    }
}

/// What building a region has shown. It is kept, so that judging it again needs no new graph.
#[derive(Clone, Copy)]
pub struct Appraisal {
    pub operations: usize,
    /// The share of CPython's instructions that it would save.
    pub yield_: f32,
    /// For each visit, the instructions of it that have been interpreted, and the cost of entering its native parts.
    pub interpreted: f32,
    pub entering: f32,
    /// The share of the program's time that it took in those visits.
    pub share: f32,
    pub visits: u32,
    /// The running time before which it is not worth building again to find out more.
    pub holds_until: Nanoseconds,
}

impl Appraisal {
    pub fn cost(self) -> Nanoseconds {
        REGION_TIME + OPERATION_TIME * self.operations as u64
    }

    /// The instructions that it would save on a visit.
    fn saving(self) -> f32 {
        (self.interpreted + self.entering) * self.yield_
    }

    /// Whether it does little but lead to native code, so that the interpreter is no slower than CPython.
    pub fn is_mostly_native(self) -> bool {
        self.entering > self.interpreted / 8.0
    }

    /// Whether the region is still known to be not worth compiling. After many more visits, its parts may have changed tiers.
    pub fn still_refuses(self, history: History) -> bool {
        (history.visits / 4 < self.visits || running_time() < self.holds_until) && self.shortfall(history).is_some()
    }

    /// Whether it is good enough to borrow for.
    pub fn is_investment(self, history: History) -> bool {
        let repays = |rest: u64| rest as f32 * self.saving() * CPYTHON_TIME as f32 >= self.cost() as f32;
        let is_busy =
            self.cost() as f32 <= QUICK_RETURN as f32 * self.share / history.terms.thrift() && !history.is_copy;
        // The one run of a short loop holds no further promise.
        self.yield_ >= GOOD_YIELD
            && history.remaining.map_or(is_busy, |rest| repays(rest) || is_busy && history.is_repeated)
    }

    /// What is known of a graph whose building was abandoned after this long. Compiling takes several times that.
    pub fn after_building(self, building: Nanoseconds) -> Self {
        let operations = self.operations.max((2 * building / OPERATION_TIME) as usize);
        Self { operations, holds_until: running_time() + RESPITE * building, ..self }
    }

    pub fn is_far_from_paying(self, history: History, times: f32) -> bool {
        self.shortfall(history).is_some_and(|factor| factor > times)
    }

    /// How many times longer the region has to run first, if it does.
    pub fn shortfall(self, history: History) -> Option<f32> {
        let price = match () {
            _ if self.is_investment(history) => BUSY_PRICE,
            _ if history.is_favoured
                && self.interpreted * history.visits as f32 >= self.operations as f32 * WAITING_PRICE =>
            {
                return None;
            }
            _ if history.terms.can_afford(self.cost()) && !(history.is_only_run() && self.cost() > HIGH_COST) => {
                FULL_PRICE * history.terms.thrift()
            }
            _ => PRICE_ON_CREDIT * history.terms.thrift(),
        };
        // Runs in CPython are partly a guess.
        let visits = u64::from(history.visits);
        let runs = visits + history.remaining.unwrap_or(0) + history.runs.saturating_sub(visits) / 4;
        let factor = self.operations as f32 * price / (self.saving() * runs as f32).max(1.0);
        (factor > 1.0 && history.compilations == 0).then_some(factor)
    }
}
