//! Keeps what backedge spends on profiling and compiling in proportion to what it gains.
//!
//! While it is within its budget, a region is taken over as soon as it is met. Beyond that, a
//! region must first have run in CPython for longer than it will take to compile, and ever longer
//! as the debt grows.

use std::cell::Cell;
use std::time::Instant;

use backedge_runtime::{Global, Object, dict, name, types};

use super::ledger::{MILLISECOND, Nanoseconds, TOTALS, running_time, since};
use super::naps;
use super::payoff::{CPYTHON_TIME, EXIT_TIME, INSTRUCTION_TIME};
use super::settings::{instructions, is_judging};

/// The budget is these two, and so many percent of the time that the program has run and of the time saved.
const ADVANCE: Nanoseconds = 5 * MILLISECOND;
const FURTHER_ADVANCE: Nanoseconds = 15 * MILLISECOND;
const PERCENT_OF_RUNNING: u64 = 1;
const PERCENT_OF_SAVED: u64 = 80;
/// Busy and promising code needs time to pay. Up to this much is lent for compiling it and for its
/// profile, and beyond a first part no more than so many times what has been saved.
const LOAN: Nanoseconds = 150 * MILLISECOND;
const FIRST_LOAN: Nanoseconds = 45 * MILLISECOND;
const LEVERAGE: u64 = 3;
/// A program that has run more functions than this spreads its time thinly, and is thrifty with its libraries.
const SMALL_PROGRAM: u64 = 400;
const MAX_THRIFT: f32 = 8.0;
/// CPython runs an instruction this many times in the time that it takes to profile and compile it.
pub const BREAK_EVEN: u64 = 20_000;
/// Time on another processor counts this many times less.
pub const BACKGROUND_DISCOUNT: u64 = 4;
/// Each time that the debt grows by this much, twice as many runs are needed, up to a number that is sure to pay.
const DOUBLING_DEBT: Nanoseconds = 4 * MILLISECOND;
const MAX_DOUBLINGS: u64 = 6;

static FUNCTIONS: Global<Cell<u64>> = Global::new(Cell::new(0));
static FORGIVEN: Global<Cell<Nanoseconds>> = Global::new(Cell::new(0));
/// What interpreting has cost beyond `INSTRUCTION_TIME`, and the running time and count of instructions when that was reckoned.
static SURCHARGE: Global<Cell<Nanoseconds>> = Global::new(Cell::new(0));
static RECKONED: Global<Cell<(Nanoseconds, u64)>> = Global::new(Cell::new((0, 0)));
static INVESTED: Global<Cell<Nanoseconds>> = Global::new(Cell::new(0));
static NEEDED: Global<[Cell<u64>; 2]> = Global::new([const { Cell::new(0) }; 2]);

/// The terms on which some code may draw on the budget. A script is no larger for the libraries that it imports.
#[derive(Clone, Copy, Default)]
pub enum Terms {
    #[default]
    Script,
    Library,
}

impl Terms {
    pub fn of(globals: Object) -> Self {
        let is_main =
            globals.ty() == types::dict() && dict::get(globals, name!(c"__name__")) == Some(name!(c"__main__"));
        if is_main { Self::Script } else { Self::Library }
    }

    /// How often a region must have run before it is taken over.
    #[inline(always)]
    pub fn runs_needed(self) -> u64 {
        NEEDED[self as usize].get()
    }

    pub fn is_spent(self) -> bool {
        self.runs_needed() > 0
    }

    /// How many times less than in a small program is lent, and how many times more a region must do first.
    pub fn thrift(self) -> f32 {
        match self {
            Self::Script => 1.0,
            Self::Library => (FUNCTIONS.get() as f32 / SMALL_PROGRAM as f32).powi(2).clamp(1.0, MAX_THRIFT),
        }
    }

    /// What is left of an allowance for looking around, which finds less in a large program.
    fn on_trust(self, time: Nanoseconds) -> Nanoseconds {
        (time as f32 / self.thrift().sqrt()) as Nanoseconds
    }

    fn budget(self, now: Nanoseconds) -> Nanoseconds {
        let saved = TOTALS.saved.get();
        let earned = self.on_trust(saved / 100 * PERCENT_OF_SAVED);
        let [further, credit] =
            [FURTHER_ADVANCE, FIRST_LOAN + saved * LEVERAGE].map(|time| (time as f32 / self.thrift()) as Nanoseconds);
        let loan = (INVESTED.get() * 2).min(LOAN).min(credit);
        self.on_trust(ADVANCE) + now / 100 * PERCENT_OF_RUNNING + further + loan + earned + FORGIVEN.get()
    }

    /// Whether a compilation that takes this long would leave no more than a small debt.
    pub fn can_afford(self, cost: Nanoseconds) -> bool {
        cost <= self.spare() + DOUBLING_DEBT
    }

    pub fn spare(self) -> Nanoseconds {
        self.budget(running_time()).saturating_sub(spent())
    }
}

/// Notes that a function has run for the first time.
pub fn count_function() {
    FUNCTIONS.set(FUNCTIONS.get() + 1);
}

/// The compile time that has gone into some busy and promising code.
#[derive(Default)]
pub struct Investment(Cell<Nanoseconds>);

impl Investment {
    pub fn add(&self, time: Nanoseconds) {
        [&self.0, &*INVESTED].into_iter().for_each(|invested| invested.update(|earlier| earlier + time));
    }

    /// Calls in the loan for code that can earn no more.
    pub fn write_off(&self) {
        INVESTED.update(|invested| invested - self.0.take());
    }
}

/// Does work for the profile that takes long enough to be timed.
pub fn charge<T>(work: impl FnOnce() -> T) -> T {
    let (started, result) = (Instant::now(), work());
    SURCHARGE.update(|time| time + since(started));
    result
}

/// What the interpreter and the exits from native code have cost.
fn slow_time() -> Nanoseconds {
    INSTRUCTION_TIME * instructions() + EXIT_TIME * TOTALS.exits.get()
}

fn spent() -> Nanoseconds {
    let discount = TOTALS.overlapped.get() - TOTALS.overlapped.get() / BACKGROUND_DISCOUNT;
    TOTALS.compile_time.get() - discount + slow_time() + SURCHARGE.get()
}

/// Starts afresh, as whoever switches backedge on expects, with no debt and a whole advance.
pub fn renew() {
    FUNCTIONS.set(0);
    let budget = Terms::Script.budget(running_time());
    FORGIVEN.set(FORGIVEN.get() + (spent() + ADVANCE + FURTHER_ADVANCE).saturating_sub(budget));
    review();
}

/// About how long the program would have taken so far in CPython, were it not for native code.
pub fn plain_time() -> Nanoseconds {
    running_time().saturating_sub(slow_time()) + instructions() * CPYTHON_TIME
}

/// Instructions that are interpreted between other work are slow in a large program, where they are seldom in the cache.
fn reckon(now: Nanoseconds) {
    let (then, earlier) = RECKONED.replace((now, instructions()));
    let usual = (instructions() - earlier) * INSTRUCTION_TIME;
    let most = usual as f32 * Terms::Library.thrift();
    SURCHARGE.update(|time| time + now.saturating_sub(then).min(most as Nanoseconds).saturating_sub(usual));
}

/// Brings `runs_needed` up to date, and gives the running time.
pub fn review() -> Nanoseconds {
    let now = running_time();
    naps::wake_if_due(now);
    reckon(now);
    for terms in [Terms::Script, Terms::Library] {
        let debt = spent().checked_sub(terms.budget(now)).filter(|_| is_judging());
        NEEDED[terms as usize]
            .set(debt.map_or(0, |debt| BREAK_EVEN << (debt / terms.on_trust(DOUBLING_DEBT)).min(MAX_DOUBLINGS)));
    }
    now
}

/// The time that native code has saved, less that which the interpreter and exits have taken.
pub fn balance() -> i64 {
    TOTALS.saved.get() as i64 - slow_time() as i64
}
