//! What native code shares with the engine: its calling convention, and two marker objects.

use std::cell::Cell;

use crate::{Address, Global, Object, Thread};

/// The most values that one exit can hand over.
pub const EXIT_CAPACITY: usize = 4096;

/// A function with no frame takes an exit if the stack pointer is below this.
pub static STACK_FLOOR: Global<Cell<usize>> = Global::new(Cell::new(0));

/// Where an exit leaves its values. They are copied out before any Python code runs.
pub static EXIT_VALUES: Global<[Cell<u64>; EXIT_CAPACITY]> = Global::new([const { Cell::new(0) }; EXIT_CAPACITY]);

/// A second result of a helper, read right after the call.
pub static SECOND_RESULT: Global<Cell<u64>> = Global::new(Cell::new(0));

/// The value of a number that a function with no frame has returned without a box.
pub static RETURNED: Global<Cell<u64>> = Global::new(Cell::new(0));

/// Two immortal object headers with no type, which never reach CPython.
static MARKERS: Global<[Cell<u64>; 8]> = Global::new([const { Cell::new(0xC000_0000) }; 8]);

/// Stands for null in native code, so that counting references needs no test for it.
pub fn unbound() -> Object {
    Object::of_static(MARKERS.as_ptr())
}

/// Stands for the box of a number that has none yet.
pub fn unboxed() -> Object {
    Object::of_static(MARKERS[4..].as_ptr())
}

/// The entry point of a compiled region.
#[derive(Clone, Copy)]
pub struct Entry(pub Address);

impl Entry {
    /// Runs the region on its frame or its array of arguments, and returns its result word.
    #[inline(always)]
    pub fn call(self, frame: Address, thread: Thread) -> usize {
        let entry: extern "C" fn(Address, Thread) -> usize = Address::of(&self.0).read(0);
        entry(frame, thread)
    }
}
