//! The short way from a call, or a step of a generator, to the native code that starts there.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use backedge_runtime::{Address, Frame, Global, Thread};

use super::settings::may_enter_directly;
use super::unit::Unit;

const SIZE: usize = 1024;

/// By the instruction that a frame is at when it starts, or is resumed. A collision costs only time.
static UNITS: Global<[RefCell<Weak<Unit>>; SIZE]> = Global::new([const { RefCell::new(Weak::new()) }; SIZE]);

#[inline(always)]
fn slot(instruction: Address) -> &'static RefCell<Weak<Unit>> {
    &UNITS[(instruction.0 >> 1 ^ instruction.0 >> 11) % SIZE]
}

pub fn remember(unit: &Rc<Unit>) {
    slot(unit.instruction).replace(Rc::downgrade(unit));
}

/// The native code for a frame that has just been pushed, or is suspended.
#[inline(always)]
pub fn unit_for(thread: Thread, frame: Frame) -> Option<Rc<Unit>> {
    let unit = slot(frame.instruction()).borrow().upgrade()?;
    (unit.fits(frame) && may_enter_directly(thread)).then_some(unit)
}
