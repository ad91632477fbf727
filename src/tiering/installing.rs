//! How a region gets its native code, and loses it.

use std::rc::Rc;

use backedge_runtime::monitoring;

use super::heat::Heat;
use super::payoff::TAKEOVER_TIME;
use super::settings::config;
use super::unit::Unit;
use super::{Region, budget, direct, naps, pending};
use crate::Stage;
use crate::code::Code;
use crate::report::Kind;

/// A promising region is compiled this often whatever the budget.
const PATIENT_COMPILATIONS: u32 = 2;

impl Region {
    /// Whether machine code is being made for the calls of this function.
    pub(super) fn is_awaited(code: &Code) -> bool {
        let region = code.has_native_entry.get().then(|| code.site(code.bytecode.body).entry_region.get()).flatten();
        region.is_some_and(|it| it.kind == Kind::Function && it.is_pending.get())
    }

    /// Whether its machine code is so long in coming that the interpreter would be too slow meanwhile.
    pub(super) fn is_waiting_in_cpython(&self) -> bool {
        self.is_pending.get() && self.waits_in_cpython.get() && self.unit.borrow().is_none()
    }

    /// Notes that this unit will be its own. Regions that are built meanwhile count on that.
    pub(super) fn await_unit(&self, unit: &Unit) {
        let code = &unit.code;
        self.is_pending.set(true);
        if let Some(stopgap) = self.stopgap.take().filter(|stopgap| stopgap.is_valid() && pending::is_apart()) {
            stopgap.is_discarded.set(false);
            stopgap.patience.never_run_out();
            self.put_in_place(&stopgap);
        }
        code.linkage.is_promised.set(code.linkage.is_promised.get() || unit.is_frameless);
        if self.is_loop() { &code.has_native_loop } else { &code.has_native_entry }.set(true);
        [self.heat(code), &self.admission.heat].into_iter().for_each(Heat::favour);
    }

    /// Takes the unit that it has waited for, or the reason why there is none.
    pub(super) fn receive(&self, code: &Rc<Code>, unit: Result<Rc<Unit>, String>) {
        self.is_pending.set(false);
        if !self.is_loop() {
            code.linkage.is_promised.set(false);
        }
        match unit {
            _ if !code.is_alive() => {}
            Ok(unit) => self.install(&unit),
            Err(reason) => self.give_up(code, reason),
        }
    }

    fn put_in_place(&self, unit: &Rc<Unit>) {
        self.retire();
        self.unit.replace(Some(unit.clone()));
        if unit.is_frameless && unit.is_valid() {
            unit.code.linkage.open(unit.executable.entry, Rc::downgrade(unit));
        }
    }

    fn install(&self, unit: &Rc<Unit>) {
        let code = &unit.code;
        self.put_in_place(unit);
        naps::wake_code(code.object);
        self.compilations.set(self.compilations.get() + 1);
        self.admission.trial.set((0, 0));
        self.put_off_until.set(0);
        // CPython's own calls of it, from code that is not native, can now gain too.
        if self.kind == Kind::Function && unit.earnings.expected >= 2 * TAKEOVER_TIME {
            monitoring::report_again(code.object, code.bytecode[self.pc - 1].unit);
        }
    }

    pub(super) fn give_up(&self, code: &Rc<Code>, reason: String) {
        self.is_given_up.set(true);
        self.retire();
        self.ledger(code).note_given_up(reason);
        if config().dump == Some(Stage::Bytecode) {
            self.ledger(code).note_dump(code.listing(self.is_loop().then_some(self.pc)));
        }
        if self.kind != Kind::Loop {
            code.is_unprofitable.set(true);
            code.linkage.needs_frame.set(true);
        }
    }

    /// Drops the native code, and goes back to profiling. Over budget, code that gained little has to earn that anew.
    pub(super) fn discard(&self, code: &Code) {
        budget::review();
        let is_poor = self.unit.borrow().as_ref().is_some_and(|unit| !unit.earnings.is_promising());
        let terms = code.calls.terms;
        if terms.is_spent()
            && (is_poor || self.compilations.get() as f32 * terms.thrift() > PATIENT_COMPILATIONS as f32)
        {
            [self.heat(code), &self.admission.heat].into_iter().for_each(Heat::cool);
        }
        let unit = self.unit.borrow().clone();
        self.retire();
        self.stopgap.replace(unit);
        self.visits.set(0);
        self.changed_at.set(0);
    }

    pub fn retire(&self) {
        self.stopgap.take();
        if let Some(unit) = self.unit.take() {
            unit.is_discarded.set(true);
            direct::forget(&unit);
            if !unit.code.is_alive() {
                unit.investment.write_off();
            }
            if unit.is_frameless {
                unit.code.linkage.close();
            }
        }
    }
}
