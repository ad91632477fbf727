//! The short way from a call, or a step of a generator, to the native code that starts there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use backedge_runtime::{Address, Frame, Global, Thread};

use super::unit::Unit;

const SIZE: usize = 1024;

/// By the instruction that a frame is at when it starts, or is resumed. A collision costs only time.
static UNITS: Global<[RefCell<Option<Rc<Unit>>>; SIZE]> = Global::new([const { RefCell::new(None) }; SIZE]);

/// The same for code that has none: the low bits of the instruction, and how many more of its frames CPython is to run.
static PASSED_OVER: Global<[Cell<(u32, u32)>; SIZE]> = Global::new([const { Cell::new((0, 0)) }; SIZE]);

#[inline(always)]
fn index(instruction: Address) -> usize {
    (instruction.0 >> 1 ^ instruction.0 >> 11) % SIZE
}

#[inline(always)]
fn slot(instruction: Address) -> &'static RefCell<Option<Rc<Unit>>> {
    &UNITS[index(instruction)]
}

/// Leaves the next few frames that start where this one does to CPython, with no look at their code.
pub fn pass_over(frame: Frame, count: u32) {
    PASSED_OVER[index(frame.instruction())].set((frame.instruction().0 as u32, count));
}

/// Whether this is one of those.
#[inline(always)]
pub fn is_passed_over(frame: Frame) -> bool {
    let entry = &PASSED_OVER[index(frame.instruction())];
    let (instruction, count) = entry.get();
    (instruction == frame.instruction().0 as u32 && count > 0).then(|| entry.set((instruction, count - 1))).is_some()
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
