//! Keeps what backedge spends on profiling and compiling in proportion to what it gains.
//!
//! While it is within its budget, a region is taken over as soon as it is met. Beyond that, a
//! region must first have run in CPython for longer than it will take to compile, and ever longer
//! as the debt grows.

use std::cell::Cell;
use std::time::Duration;

use backedge_runtime::Global;

use super::ledger::{TOTALS, running_time};
use super::naps;
use super::payoff::{CPYTHON_NANOSECONDS, EXIT_TIME, INSTRUCTION_TIME};
use super::settings::{instructions, is_judging};

/// The budget is this, a share of the time that the program has run, and a share of the time saved.
const ADVANCE: Duration = Duration::from_millis(10);
const SHARE_OF_RUNNING: f32 = 0.01;
const SHARE_OF_SAVED: f32 = 0.8;
/// Busy and promising code needs time to pay. Up to this much is lent for compiling it and for its profile,
/// and beyond a first part no more than so many times what has been saved.
const FIRST_LOAN: Duration = Duration::from_millis(45);
const LOAN: Duration = Duration::from_millis(150);
const LEVERAGE: u32 = 3;
/// CPython runs an instruction this many times in the time that it takes to profile and compile it.
pub const BREAK_EVEN: u64 = 20_000;
/// Each time that the debt grows by this much, twice as many runs are needed.
const DOUBLING_DEBT: Duration = Duration::from_millis(4);

static INVESTED: Global<Cell<Duration>> = Global::new(Cell::new(Duration::ZERO));
static NEEDED: Global<Cell<u64>> = Global::new(Cell::new(0));

/// How often a region must have run before it is taken over.
#[inline(always)]
pub fn runs_needed() -> u64 {
    NEEDED.get()
}

pub fn is_spent() -> bool {
    NEEDED.get() > 0
}

/// Notes that this much of the compile time has gone into promising code.
pub fn invest(time: Duration) {
    INVESTED.set(INVESTED.get() + time);
}

/// What the interpreter and the exits from native code have cost.
fn slow_time() -> Duration {
    INSTRUCTION_TIME.mul_f32(instructions() as f32) + EXIT_TIME.mul_f32(TOTALS.exits.get() as f32)
}

/// The budget, and what has been spent.
fn account(now: Duration) -> (Duration, Duration) {
    let saved = Duration::from_nanos(TOTALS.saved.get());
    let loan = (INVESTED.get() * 2).min(LOAN).min(FIRST_LOAN + saved * LEVERAGE);
    let budget = ADVANCE + loan + now.mul_f32(SHARE_OF_RUNNING) + saved.mul_f32(SHARE_OF_SAVED);
    (budget, TOTALS.compile_time.get() + slow_time())
}

/// Whether a compilation that takes this long would leave no more than a small debt.
pub fn can_afford(cost: Duration) -> bool {
    let (budget, spent) = account(running_time());
    cost <= budget.saturating_sub(spent) + DOUBLING_DEBT
}

/// About how long the program would have taken so far in CPython.
pub fn plain_time() -> Duration {
    let interpreted = Duration::from_nanos(instructions() * CPYTHON_NANOSECONDS);
    running_time().saturating_sub(slow_time()) + interpreted
}

pub fn review() {
    let now = running_time();
    naps::wake_if_due(now);
    let (budget, spent) = account(now);
    let debt = spent.checked_sub(budget).filter(|_| is_judging());
    let needed = debt.map_or(0, |debt| (BREAK_EVEN as f32 * debt.div_duration_f32(DOUBLING_DEBT).exp2()) as u64);
    // With money to spend again, it pays to see at once what is running.
    if NEEDED.replace(needed) > 0 && needed == 0 {
        naps::wake();
    }
}

/// The nanoseconds that native code has saved, less those that the interpreter and exits have taken.
pub fn balance() -> i64 {
    TOTALS.saved.get() as i64 - slow_time().as_nanos() as i64
}
