//! Stops counting, for a while, the iterations of loops that are not yet worth taking over.
//!
//! CPython takes longer to report a back edge than to run a small loop's body. A loop that is known
//! to end soon can therefore be switched off. Whatever drives the program still reports, and after
//! a while has all events switched on again.

use std::cell::Cell;
use std::time::Duration;

use backedge_runtime::{Global, monitoring};

use super::ledger::running_time;

const FIRST_NAP: Duration = Duration::from_millis(10);
const LONGEST_NAP: Duration = Duration::from_secs(2);

static WAKE_AT: Global<Cell<Option<Duration>>> = Global::new(Cell::new(None));
static LENGTH: Global<Cell<Duration>> = Global::new(Cell::new(FIRST_NAP));

/// Whether a loop may be switched off until the next waking, which would disturb another tool.
pub fn begin() -> bool {
    if WAKE_AT.get().is_none() && monitoring::is_only_tool() {
        WAKE_AT.set(Some(running_time() + LENGTH.replace(LONGEST_NAP.min(LENGTH.get().mul_f32(1.5)))));
    }
    WAKE_AT.get().is_some()
}

#[inline]
pub fn wake_if_due() {
    if WAKE_AT.get().is_some_and(|time| running_time() >= time) {
        WAKE_AT.set(None);
        monitoring::restart_events();
    }
}
