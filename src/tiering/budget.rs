//! Keeps what backedge spends on profiling and compiling in proportion to what it gains.
//!
//! While it is within its budget, a region is taken over as soon as it is met. Beyond that, a
//! region must first have run in CPython for longer than it will take to compile, and ever longer
//! as the debt grows.

use std::cell::Cell;

use backedge_runtime::Global;

use super::ledger::{MILLISECOND, Nanoseconds, TOTALS, running_time};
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
/// A program that has run more functions than this spreads its time thinly, and must be more thrifty.
const SMALL_PROGRAM: u64 = 600;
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
static INVESTED: Global<Cell<Nanoseconds>> = Global::new(Cell::new(0));
static NEEDED: Global<Cell<u64>> = Global::new(Cell::new(0));

/// How often a region must have run before it is taken over.
#[inline(always)]
pub fn runs_needed() -> u64 {
    NEEDED.get()
}

pub fn is_spent() -> bool {
    NEEDED.get() > 0
}

/// Notes that a function has run for the first time.
pub fn count_function() {
    FUNCTIONS.set(FUNCTIONS.get() + 1);
}

/// How many times less than a small program this one gets on trust, and how many times more its regions must do first.
pub fn thrift() -> f32 {
    (FUNCTIONS.get() as f32 / SMALL_PROGRAM as f32).powi(2).clamp(1.0, MAX_THRIFT)
}

/// Notes that this much of the compile time has gone into busy and promising code.
pub fn invest(time: Nanoseconds) {
    INVESTED.set(INVESTED.get() + time);
}

/// What the interpreter and the exits from native code have cost.
fn slow_time() -> Nanoseconds {
    INSTRUCTION_TIME * instructions() + EXIT_TIME * TOTALS.exits.get()
}

/// The budget, and what has been spent.
fn account(now: Nanoseconds) -> (Nanoseconds, Nanoseconds) {
    let saved = TOTALS.saved.get();
    let [further, credit, earned] = [FURTHER_ADVANCE, FIRST_LOAN + saved * LEVERAGE, saved / 100 * PERCENT_OF_SAVED]
        .map(|time| (time as f32 / thrift()) as Nanoseconds);
    let loan = (INVESTED.get() * 2).min(LOAN).min(credit);
    let budget = ADVANCE + further + loan + now / 100 * PERCENT_OF_RUNNING + earned;
    let discount = TOTALS.overlapped.get() - TOTALS.overlapped.get() / BACKGROUND_DISCOUNT;
    (budget + FORGIVEN.get(), TOTALS.compile_time.get() - discount + slow_time())
}

/// Starts afresh, as whoever switches backedge on expects, with no debt and a whole advance.
pub fn renew() {
    FUNCTIONS.set(0);
    let (budget, spent) = account(running_time());
    FORGIVEN.set(FORGIVEN.get() + (spent + ADVANCE + FURTHER_ADVANCE).saturating_sub(budget));
    review();
}

/// Whether a compilation that takes this long would leave no more than a small debt.
pub fn can_afford(cost: Nanoseconds) -> bool {
    let (budget, spent) = account(running_time());
    cost <= budget.saturating_sub(spent) + DOUBLING_DEBT
}

/// About how long the program would have taken so far in CPython, were it not for native code.
pub fn plain_time() -> Nanoseconds {
    running_time().saturating_sub(slow_time()) + instructions() * CPYTHON_TIME
}

/// Brings `runs_needed` up to date, and gives the running time.
pub fn review() -> Nanoseconds {
    let now = running_time();
    naps::wake_if_due(now);
    let (budget, spent) = account(now);
    let debt = spent.checked_sub(budget).filter(|_| is_judging());
    NEEDED.set(debt.map_or(0, |debt| BREAK_EVEN << (debt / DOUBLING_DEBT).min(MAX_DOUBLINGS)));
    now
}

/// The time that native code has saved, less that which the interpreter and exits have taken.
pub fn balance() -> i64 {
    TOTALS.saved.get() as i64 - slow_time() as i64
}
