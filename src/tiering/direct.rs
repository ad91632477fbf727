//! The short way from a call, or a step of a generator, to the native code that starts there.

use std::cell::RefCell;
use std::rc::Rc;

use backedge_runtime::{Address, Frame, Global, Thread};

use super::unit::Unit;

const SIZE: usize = 1024;

/// By the instruction that a frame is at when it starts, or is resumed. A collision costs only time.
static UNITS: Global<[RefCell<Option<Rc<Unit>>>; SIZE]> = Global::new([const { RefCell::new(None) }; SIZE]);

#[inline(always)]
fn slot(instruction: Address) -> &'static RefCell<Option<Rc<Unit>>> {
    &UNITS[(instruction.0 >> 1 ^ instruction.0 >> 11) % SIZE]
}

pub fn remember(unit: &Rc<Unit>) {
    slot(unit.instruction).replace(Some(unit.clone()));
}

pub fn forget(unit: &Rc<Unit>) {
    slot(unit.instruction).borrow_mut().take_if(|known| Rc::ptr_eq(known, unit));
}

/// The native code for a frame that has just been pushed, or is suspended, if nothing has happened since that last ran.
#[inline(always)]
pub fn unit_for(thread: Thread, frame: Frame) -> Option<Rc<Unit>> {
    slot(frame.instruction()).borrow().as_ref().filter(|unit| unit.fits(frame) && unit.is_undisturbed(thread)).cloned()
}
