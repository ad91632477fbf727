//! Generators, which own their frames.

use crate::code::CodeObject;
use crate::frame::Slot;
use crate::layout::*;
use crate::{Address, Frame, Object, Owned, Thread, api, types};

/// A borrowed generator.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Generator(pub Object);

impl Generator {
    /// The one that owns this frame.
    #[inline(always)]
    pub(crate) fn of(frame: Frame) -> Self {
        Self(Object::of_static(frame.address().offset(-GENERATOR_FRAME).0 as *const u8))
    }

    /// Makes a generator that has no slots yet, of the code that `function` had when it was called.
    pub fn empty(function: Owned, code: CodeObject) -> Owned {
        let generator = code.standing_in(*function, || crate::reserve::allocated(|| api::_Py_MakeCoro(*function)));
        let frame = Self(*generator).frame();
        frame.initialize(function.into(), code.0.own().into(), code.locals());
        frame.address().write(FRAME_OWNER, FRAME_OWNED_BY_GENERATOR);
        frame.set_height(0);
        generator
    }

    /// Puts an empty generator at `unit`, with these locals and stack.
    pub fn fill(self, unit: u32, state: u8, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| self.frame().push(slot));
        self.frame().set_unit(unit);
        self.0.write(GENERATOR_STATE, state);
    }

    /// Empties a generator whose contents native code has taken, and keeps others from resuming it.
    pub extern "C" fn vacate(self) {
        self.0.write(GENERATOR_STATE, GENERATOR_RUNNING);
        self.frame().truncate(0);
    }

    /// Finishes one that has no frame object, and whose slots hold nothing that could run code.
    pub extern "C" fn clear(self) {
        self.0.write(GENERATOR_STATE, GENERATOR_CLEARED);
        self.frame().truncate(0);
        drop(self.frame().address().replace(FRAME_FUNCTION, Slot::NULL));
    }

    #[inline(always)]
    pub fn frame(self) -> Frame {
        Frame::at(self.0.address().offset(GENERATOR_FRAME))
    }

    #[inline(always)]
    pub fn state(self) -> u8 {
        self.0.read(GENERATOR_STATE)
    }

    #[inline(always)]
    pub fn can_resume(self) -> bool {
        matches!(self.state(), GENERATOR_CREATED | GENERATOR_SUSPENDED | GENERATOR_DELEGATING)
    }

    /// Whether it has finished, or is where closing it runs none of its code.
    pub(crate) fn closes_quietly(self) -> bool {
        // Whatever form the `RESUME` after a yield has taken, its argument stays.
        let is_unprotected =
            || self.frame().address().read::<Address>(FRAME_INSTRUCTION).read::<u8>(1) & RESUME_UNPROTECTED != 0;
        self.state() == GENERATOR_CLEARED
            || !self.frame().is_exposed()
                && (self.state() == GENERATOR_CREATED || self.state() == GENERATOR_SUSPENDED && is_unprotected())
    }

    /// Marks the generator as running, and links its frame.
    #[inline(always)]
    pub fn enter(self, thread: Thread) {
        let handled = self.0.address().offset(GENERATOR_EXCEPTION);
        handled.write(HANDLED_PREVIOUS, thread.0.replace(THREAD_HANDLED, handled));
        self.0.write(GENERATOR_STATE, GENERATOR_RUNNING);
        self.frame().link(thread);
    }

    /// The generator that this one is in a `yield from` of, if that can go on.
    #[inline(always)]
    pub fn delegate(self) -> Option<Self> {
        let inner =
            (self.state() == GENERATOR_DELEGATING).then(|| self.frame().peek(cfg!(Py_3_15).into()))?.object()?;
        (inner.ty() == types::generator() && Self(inner).can_resume()).then_some(Self(inner))
    }

    /// Undoes `enter` at a yield, for a frame that is already unlinked.
    #[inline(always)]
    pub fn suspend(self, thread: Thread, delegating: bool) {
        let handled = self.0.address().offset(GENERATOR_EXCEPTION);
        thread.0.write(THREAD_HANDLED, handled.replace(HANDLED_PREVIOUS, Address::NULL));
        self.frame().address().write(FRAME_PREVIOUS, None::<Frame>);
        self.0.write(GENERATOR_STATE, if delegating { GENERATOR_DELEGATING } else { GENERATOR_SUSPENDED });
    }
}
