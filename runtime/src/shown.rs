//! Frames for inlined functions, which exist only during one call that may run any code.
//!
//! Their slots borrow what native code holds. If the program asks for the frame object of one, or gives
//! its function other code, native code takes an exit. The frame that is then rebuilt is its heir.

use smallvec::SmallVec;

use crate::code::CodeObject;
use crate::frame::{Slot, UNCOUNTED};
use crate::layout::*;
use crate::{Address, Args, Frame, Object, Owned, Thread};

/// The code and instruction of each inlined function, outermost first.
pub struct Outline {
    frames: SmallVec<(CodeObject, Address), 4>,
    words: usize,
}

impl Outline {
    /// From the code of each, and the unit that it is at.
    pub fn new(frames: impl Iterator<Item = (CodeObject, u32)>) -> Self {
        let frames: SmallVec<_, 4> = frames.map(|(code, unit)| (code, code.instruction(unit))).collect();
        Self { words: frames.iter().map(|(code, _)| code.frame_words()).sum(), frames }
    }
}

/// Pushes and links the frames. `values` has the function and then the locals of each. Returns whether there was room.
pub extern "C" fn show(mut values: Args, outline: &Outline, thread: Thread) -> u64 {
    let Some(mut place) = Frame::reserve(thread, outline.words).map(Frame::address) else { return 0 };
    for &(code, instruction) in &outline.frames {
        let frame = Frame::at(place);
        frame.initialize(Slot::borrowing(values.at(0)), code.0.own().into(), code.locals());
        for index in 0..code.locals() {
            place.word(index).write(FRAME_SLOTS, values.optional(1 + index).map_or(0, |it| it.address().0) | UNCOUNTED);
        }
        frame.set_instruction(instruction);
        frame.link(thread);
        (values, place) = (values.skip(1 + code.locals()), place.word(code.frame_words()));
    }
    1
}

/// Takes the innermost away, and gives the reference to its code too.
fn pop(thread: Thread) -> (Frame, Slot) {
    let frame = thread.frame().expect("a frame is being shown");
    frame.unlink(thread);
    thread.0.write(THREAD_DATA_TOP, frame);
    (frame, frame.address().read(FRAME_CODE))
}

/// Takes `count` such frames away again, unless one needs an heir. Returns whether it did.
pub extern "C" fn hide(thread: Thread, count: usize) -> u64 {
    let frames = std::iter::successors(thread.frame(), |frame| frame.address().read(FRAME_PREVIOUS));
    if frames.take(count).any(|frame| frame.is_exposed() || CodeObject::of_function(frame.function()) != frame.code()) {
        return 0;
    }
    (0..count).for_each(|_| drop(pop(thread)));
    1
}

/// What a frame leaves to its heir. The program may have changed the locals through the frame object.
pub struct Legacy {
    _code: Slot,
    exposed: Option<(Owned, Vec<Slot>)>,
}

/// Takes the frames away for an exit, innermost first. No Python code may run until each legacy has been passed on.
pub fn withdraw(thread: Thread, count: usize) -> SmallVec<Legacy, 4> {
    let legacy = |(frame, code): (Frame, Slot)| {
        let take = |index| frame.replace(index, Slot::NULL).into_owned().into();
        let object = frame.address().read::<Option<Object>>(FRAME_OBJECT);
        Legacy { _code: code, exposed: object.map(|it| (it.adopt(), (0..frame.code().locals()).map(take).collect())) }
    };
    (0..count).map(|_| legacy(pop(thread))).collect()
}

impl Legacy {
    /// Others must still hold what the heir's locals had.
    pub fn pass_to(self, heir: Frame) {
        let Some((object, locals)) = self.exposed else { return };
        locals.into_iter().enumerate().for_each(|(index, local)| drop(heir.replace(index, local)));
        object.write(FRAME_OBJECT_FRAME, heir);
        heir.address().write(FRAME_OBJECT, object);
    }
}
