//! How much a loop or a function has run outside native code. Its code need not be decoded for this.

use std::cell::Cell;
use std::rc::Rc;

use super::budget::Terms;

#[derive(Default)]
pub struct Heat {
    pub terms: Terms,
    /// Iterations or calls: those that were counted, and an estimate of those during naps.
    pub runs: Cell<u64>,
    /// How many of those are only a credit for its time. They get it a profile, and do not pay for compiling.
    pub credited: Cell<u64>,
    /// It is left to CPython until there have been this many.
    pub needed: Cell<u64>,
    /// Whether running it leads to native code, which makes it worth taking over whatever the budget.
    pub is_favoured: Cell<bool>,
    /// Whether it has ever been taken over from CPython.
    pub is_admitted: Cell<bool>,
    pub(super) watch: super::naps::Watch,
}

impl Heat {
    pub fn new(terms: Terms) -> Rc<Self> {
        Rc::new(Self { terms, ..Self::default() })
    }

    #[inline(always)]
    pub fn add(&self, runs: u64) {
        self.runs.set(self.runs.get().saturating_add(runs));
    }

    /// Counts it as having had at least this many runs.
    pub fn credit(&self, runs: u64) {
        let more = runs.saturating_sub(self.runs.get());
        self.add(more);
        self.credited.update(|credited| credited + more);
    }

    /// Whether it should be taken over, given that it will run `promised` more times.
    #[inline(always)]
    pub fn is_warm(&self, promised: u64) -> bool {
        let runs = self.runs.get();
        runs >= self.needed.get()
            && (self.is_favoured.get() || runs.saturating_add(promised) >= self.terms.runs_needed())
    }

    /// Leaves it to CPython for this many more runs.
    pub fn put_off(&self, runs: u64) {
        self.needed.set(self.runs.get().saturating_add(runs));
    }

    /// Has it taken over from now on.
    pub fn favour(&self) {
        self.needed.set(0);
        self.is_favoured.set(true);
        self.is_admitted.set(true);
    }

    /// Has it start again as if it had never run.
    pub fn cool(&self) {
        self.runs.set(0);
        self.credited.set(0);
        self.needed.set(0);
        self.is_favoured.set(false);
    }
}
