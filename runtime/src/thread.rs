//! The thread state.

use std::cell::Cell;

use crate::layout::*;
use crate::native::STACK_FLOOR;
use crate::{Address, Frame, Global, Object, Owned, api, numbers};

/// The running thread's `PyThreadState`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Thread(pub Address);

/// Threads with less C stack than this stay in CPython: compiling needs room.
const LEAST_STACK: usize = 1 << 20;

/// Where CPython keeps the id of the one thread that runs signal handlers.
static MAIN_THREAD: Global<Cell<Address>> = Global::new(Cell::new(Address::NULL));

/// Finds that word by its value, since a patch release may move it.
pub(crate) fn find_main_thread() -> Option<()> {
    let words = (0..2 * RUNTIME_MAIN_THREAD_WORD).map(|index| Address::of(&api::_PyRuntime).word(index));
    let find = |id: i128| words.clone().find(|word| i128::from(word.read::<u64>(0)) == id);
    let from_another_thread = || {
        let module = api::PyImport_ImportModule(c"_thread".as_ptr())?;
        find(numbers::value(*module.attribute(c"_get_main_thread_ident")?.call(&[])?)?)
    };
    find(api::pthread_self() as i128).or_else(from_another_thread).map(|word| MAIN_THREAD.set(word))
}

impl Thread {
    /// Runs C code that calls `PyErr_CheckSignals`, with signal handlers and the collector put off
    /// until the next poll. `body` must be brief, and must neither run Python code nor give up the GIL.
    #[inline(always)]
    pub fn undisturbed<T>(body: impl FnOnce() -> T) -> T {
        let (main_thread, collects) = (MAIN_THREAD.get().replace(0, 0u64), api::PyGC_Disable() != 0);
        let result = body();
        MAIN_THREAD.get().write(0, main_thread);
        if collects {
            api::PyGC_Enable();
        }
        result
    }

    pub fn current() -> Self {
        api::PyThreadState_Get()
    }

    #[inline(always)]
    pub fn frame(self) -> Option<Frame> {
        self.0.read(THREAD_FRAME)
    }

    /// The frames that run Python code, innermost first.
    pub(crate) fn frames(self) -> impl Iterator<Item = Frame> {
        std::iter::successors(self.frame(), |frame| frame.address().read(FRAME_PREVIOUS))
            .filter(|frame| frame.address().read::<u8>(FRAME_OWNER) < FRAME_OWNED_BY_INTERPRETER)
    }

    #[inline(always)]
    pub fn set_frame(self, frame: Option<Frame>) {
        self.0.write(THREAD_FRAME, frame);
    }

    /// Requests to the thread in the low bits, and the instrumentation version above them.
    #[inline(always)]
    pub fn eval_breaker(self) -> usize {
        use std::sync::atomic::{AtomicUsize, Ordering};
        self.0.offset(THREAD_EVAL_BREAKER).slice::<AtomicUsize>(1)[0].load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn instrumentation_version(self) -> usize {
        self.eval_breaker() & !EVAL_EVENTS
    }

    #[inline(always)]
    pub fn has_requests(self) -> bool {
        self.eval_breaker() & EVAL_EVENTS != 0
    }

    /// Runs signal handlers, the collector and other threads, if they wait. `None` if one raised.
    #[inline(always)]
    pub fn handle_pending(self) -> Option<()> {
        (!self.has_requests() || api::_Py_HandlePending(self) == 0).then_some(())
    }

    #[inline(always)]
    pub fn recursion_left(self) -> i32 {
        self.0.read(THREAD_RECURSION_LEFT)
    }

    #[inline(always)]
    pub(crate) fn change_recursion_left(self, change: i32) {
        self.0.write(THREAD_RECURSION_LEFT, self.recursion_left() + change);
    }

    #[inline(always)]
    pub fn has_raised(self) -> bool {
        self.0.read::<Option<Object>>(THREAD_RAISED).is_some()
    }

    /// Sets the exception that is being handled, and returns the one before it.
    pub fn replace_handled(self, exception: Option<Owned>) -> Option<Owned> {
        self.0.read::<Address>(THREAD_HANDLED).replace(HANDLED_VALUE, exception)
    }

    /// Runs `body` from a monitoring callback as ordinary code, whose events are delivered.
    pub fn outside_callback<T>(self, body: impl FnOnce() -> T) -> T {
        let tracing = self.0.replace(THREAD_TRACING, 0i32);
        let event = self.0.replace(THREAD_EVENT, -1i32);
        let result = body();
        self.0.write(THREAD_TRACING, tracing);
        self.0.write(THREAD_EVENT, event);
        result
    }

    /// Whether less than a quarter of the C stack is in use. Python calls take none of it in
    /// CPython, so beyond that they are left to CPython.
    #[inline(always)]
    pub fn has_c_stack(self) -> bool {
        let (floor, size) = self.usable_stack();
        self.stack_pointer().wrapping_sub(floor) < size
    }

    /// How deeply functions with no frame may call each other. Also sets `STACK_FLOOR`, which lets
    /// them use a second quarter of the C stack.
    pub extern "C" fn room_for_calls(self) -> i64 {
        let (floor, size) = self.usable_stack();
        STACK_FLOOR.set(if self.stack_pointer().wrapping_sub(floor - size) < 2 * size {
            floor - size
        } else {
            usize::MAX
        });
        self.recursion_left().into()
    }

    #[inline(always)]
    fn stack_pointer(self) -> usize {
        let marker = 0u8;
        Address::of(&marker).0
    }

    /// The lowest address of the part of the C stack that backedge may use, and its size.
    #[inline(always)]
    fn usable_stack(self) -> (usize, usize) {
        static LAST: Global<Cell<(u64, usize, usize)>> = Global::new(Cell::new((0, 0, 0)));
        let id = self.0.read(THREAD_ID);
        if LAST.get().0 != id {
            let (floor, size) = find_usable_stack();
            LAST.set((id, floor, size));
        }
        let (_, floor, size) = LAST.get();
        (floor, size)
    }
}

#[cold]
fn find_usable_stack() -> (usize, usize) {
    thread_local! {
        static USABLE: (usize, usize) = {
            let (mut attributes, mut base, mut size) = ([0; 16], std::ptr::null_mut(), 0);
            if api::pthread_getattr_np(api::pthread_self(), &mut attributes) == 0 {
                api::pthread_attr_getstack(&attributes, &mut base, &mut size);
                api::pthread_attr_destroy(&mut attributes);
            }
            let usable = if size < LEAST_STACK { 0 } else { (size / 4).min(4 << 20) };
            (base.addr() + size - usable, usable)
        };
    }
    USABLE.with(|usable| *usable)
}
