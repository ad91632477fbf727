//! Ending native code when something that it assumed stops being true.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use backedge_runtime::Address;

use super::Linkage;

/// The word that native code compares with its thread's `eval_breaker` after anything could have
/// happened. One comparison thus notices signals, new monitoring tools and broken assumptions.
/// Code that has no frame is instead closed to its callers.
pub struct Validity(Cell<usize>, Option<Rc<Linkage>>);

impl Validity {
    const BROKEN: usize = usize::MAX;

    pub fn new(linkage: Option<Rc<Linkage>>) -> Self {
        Self(Cell::new(0), linkage)
    }

    #[inline(always)]
    pub fn holds(&self) -> bool {
        self.0.get() != Self::BROKEN
    }

    /// Lets the code run while the instrumentation version is this one.
    pub fn expect(&self, version: usize) {
        if self.holds() {
            self.0.set(version);
        }
    }

    /// Whether the code could run on, in a thread with this `eval_breaker`.
    #[inline(always)]
    pub fn is_undisturbed(&self, eval_breaker: usize) -> bool {
        self.0.get() == eval_breaker
    }

    pub fn address(&self) -> Address {
        Address::of(&self.0)
    }
}

/// The native code that relies on one fact.
#[derive(Default)]
pub struct Dependents(RefCell<Vec<Weak<Validity>>>);

impl Dependents {
    pub fn add(&self, validity: &Rc<Validity>) {
        let mut dependents = self.0.borrow_mut();
        if dependents.len() == dependents.capacity() {
            dependents.retain(|dependent| dependent.strong_count() > 0);
        }
        dependents.push(Rc::downgrade(validity));
    }

    pub fn invalidate(&self) {
        for validity in self.0.take().iter().filter_map(Weak::upgrade) {
            validity.0.set(Validity::BROKEN);
            validity.1.iter().for_each(|linkage| linkage.close());
        }
    }
}
