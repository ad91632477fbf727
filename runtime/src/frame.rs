//! CPython's interpreter frames.

use std::num::NonZeroUsize;

use crate::code::CodeObject;
use crate::layout::*;
use crate::{Address, Args, Generator, Object, Owned, Raises, Thread, api};

/// The low bit of a slot: set if the slot holds no counted reference.
pub const UNCOUNTED: usize = 1;
/// Both low bits are set in a slot that holds a small integer instead of an object.
pub const INTEGER: usize = 3;

/// A local or an entry of the operand stack (`_PyStackRef`). Dropping it releases it.
#[repr(transparent)]
pub struct Slot(usize);

impl Slot {
    pub const NULL: Self = Self(UNCOUNTED);

    pub fn integer(value: u32) -> Self {
        Self((value as usize) << 2 | INTEGER)
    }

    /// One that holds no reference, since something else does.
    #[inline(always)]
    pub(crate) fn borrowing(object: Object) -> Self {
        Self(object.address().0 | UNCOUNTED)
    }

    pub fn as_integer(&self) -> Option<usize> {
        (self.0 & INTEGER == INTEGER).then_some(self.0 >> 2)
    }

    #[inline(always)]
    pub fn object(&self) -> Option<Object> {
        if self.0 & INTEGER == INTEGER { None } else { Object::at(self.0 & !UNCOUNTED) }
    }

    #[inline(always)]
    pub fn into_owned(self) -> Option<Owned> {
        let object = self.object();
        object.map(if self.into_bits() & UNCOUNTED == 0 { Object::adopt } else { Object::own })
    }

    pub fn is_counted(&self) -> bool {
        self.0 & UNCOUNTED == 0
    }

    /// A copy that holds a reference of its own.
    #[inline(always)]
    pub fn duplicate(&self) -> Self {
        self.object().map_or_else(|| Self(self.0), |object| object.own().into())
    }

    #[inline(always)]
    fn into_bits(self) -> usize {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl From<Owned> for Slot {
    #[inline(always)]
    fn from(object: Owned) -> Self {
        let object = object.leak();
        Self(object.address().0 | usize::from(object.is_immortal()))
    }
}

impl From<Option<Owned>> for Slot {
    #[inline(always)]
    fn from(object: Option<Owned>) -> Self {
        object.map_or(Self::NULL, Self::from)
    }
}

impl Drop for Slot {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0 & UNCOUNTED == 0 {
            drop(Object::at(self.0).map(Object::adopt));
        }
    }
}

/// A `_PyInterpreterFrame`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Frame(NonZeroUsize);

impl Frame {
    #[inline(always)]
    pub(crate) fn at(address: Address) -> Self {
        Self(NonZeroUsize::new(address.0).unwrap_or(NonZeroUsize::MAX))
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0.get())
    }

    #[inline(always)]
    fn untagged(self, offset: i32) -> Object {
        Object::of_static((self.address().read::<usize>(offset) & !UNCOUNTED) as *const u8)
    }

    #[inline(always)]
    pub fn code(self) -> CodeObject {
        CodeObject(self.untagged(FRAME_CODE))
    }

    #[inline(always)]
    pub fn function(self) -> Object {
        self.untagged(FRAME_FUNCTION)
    }

    #[inline(always)]
    pub fn globals(self) -> Object {
        self.address().read(FRAME_GLOBALS)
    }

    #[inline(always)]
    pub fn builtins(self) -> Object {
        self.address().read(FRAME_BUILTINS)
    }

    /// The mapping that holds the variables of a module or class body.
    pub fn namespace(self) -> Option<Object> {
        self.address().read(FRAME_NAMESPACE)
    }

    /// Whether Python code has been given a frame object for this frame.
    #[inline(always)]
    pub fn is_exposed(self) -> bool {
        self.address().read::<Option<Object>>(FRAME_OBJECT).is_some()
    }

    /// Has its frame object give the current line from now on, whichever instruction the frame ends at.
    pub fn keep_line(self) {
        if let Some(object) = self.address().read::<Option<Object>>(FRAME_OBJECT) {
            object.write(FRAME_OBJECT_LINE, self.code().line(self.unit()));
        }
    }

    #[inline(always)]
    pub fn instruction(self) -> Address {
        self.address().read(FRAME_INSTRUCTION)
    }

    /// The code unit that the frame is at.
    #[inline(always)]
    pub fn unit(self) -> u32 {
        ((self.instruction().0 - self.code().instruction(0).0) / 2) as u32
    }

    #[inline(always)]
    pub fn set_unit(self, unit: u32) {
        self.set_instruction(self.code().instruction(unit));
    }

    #[inline(always)]
    pub fn set_instruction(self, instruction: Address) {
        self.address().write(FRAME_INSTRUCTION, instruction);
    }

    #[inline(always)]
    fn slot_address(self, index: usize) -> Address {
        self.address().offset(FRAME_SLOTS).word(index)
    }

    /// A local, or past the locals an entry of the stack.
    #[inline(always)]
    pub fn slot<'a>(self, index: usize) -> &'a Slot {
        &self.slot_address(index).slice(1)[0]
    }

    #[inline(always)]
    pub fn replace(self, index: usize, value: Slot) -> Slot {
        self.slot_address(index).replace(0, value)
    }

    #[inline(always)]
    fn top(self) -> Address {
        self.address().read(FRAME_STACK_POINTER)
    }

    /// The number of slots in use: the locals and the stack.
    #[inline(always)]
    pub fn height(self) -> usize {
        (self.top().0 - self.slot_address(0).0) / size_of::<Slot>()
    }

    /// Moves the top of the stack over slots that hold nothing counted.
    #[inline(always)]
    pub fn set_height(self, height: usize) {
        self.address().write(FRAME_STACK_POINTER, self.slot_address(height));
    }

    #[inline(always)]
    pub fn push(self, value: impl Into<Slot>) {
        self.top().write(0, value.into());
        self.address().write(FRAME_STACK_POINTER, self.top().word(1));
    }

    #[inline(always)]
    pub fn pop(self) -> Slot {
        let top = self.top().offset(-8);
        self.address().write(FRAME_STACK_POINTER, top);
        top.read(0)
    }

    /// The entry `depth` below the top of the stack.
    #[inline(always)]
    pub fn peek<'a>(self, depth: usize) -> &'a Slot {
        &self.top().offset(-8 * (depth as i32 + 1)).slice(1)[0]
    }

    pub fn truncate(self, height: usize) {
        while self.height() > height {
            self.pop();
        }
    }

    /// Pushes the items of `source`, the first on top. `after` counts the targets after a star.
    pub fn unpack(self, thread: Thread, source: Object, before: usize, after: Option<usize>) -> Option<()> {
        let count = before + after.map_or(0, |after| after + 1);
        let end = self.top().word(count);
        let after = after.map_or(-1, |after| after as i32);
        (api::_PyEval_UnpackIterableStackRef(thread, source, before as i32, after, end) != 0)
            .then(|| self.address().write(FRAME_STACK_POINTER, end))
    }

    /// From 3.15, CPython steps some sequences by an index above them on the stack. This turns
    /// the pair at `depth` into the iterator and null that it also accepts. An iterator that the
    /// stack only borrows gets a reference, so that its count tells whether anyone else has it.
    pub fn make_iterator_real(self, depth: usize) -> Option<()> {
        if let Some(index) = self.peek(depth - 1).as_integer() {
            let iterator = api::PyObject_GetIter(self.peek(depth).object()?)?;
            iterator.write(SEQUENCE_ITERATOR_INDEX, index);
            self.replace(self.height() - depth, Slot::NULL);
            self.replace(self.height() - depth - 1, iterator.into());
        } else if self.peek(depth).0 & UNCOUNTED != 0 {
            self.replace(self.height() - depth - 1, self.peek(depth).duplicate());
        }
        Some(())
    }

    /// The same for the whole stack of a suspended generator, where nothing else is an integer.
    pub fn make_iterators_real(self) -> Option<()> {
        (1..self.height() - self.code().locals()).try_for_each(|depth| self.make_iterator_real(depth))
    }

    /// The iterations that a `for` loop still has to run, if its iterator tells. The frame is at its header.
    pub fn remaining_iterations(self) -> Option<u64> {
        let (top, iterator) = (self.peek(0), self.peek(usize::from(cfg!(Py_3_15))).object()?);
        match top.as_integer() {
            Some(index) => Some(iterator.size().saturating_sub(index) as u64),
            None => crate::records::remaining(iterator),
        }
    }

    /// Looks a name up in the globals and builtins, whatever mappings they are.
    pub fn load_global(self, name: Object) -> Raises {
        let mut result = UNCOUNTED;
        api::_PyEval_LoadGlobalStackRef(self.globals(), self.builtins(), name, &mut result);
        Slot(result).into_owned()
    }

    /// Sets every field of a frame, with `filled` slots left for the caller to write.
    #[inline(always)]
    pub(crate) fn initialize(self, function: Slot, executable: Slot, filled: usize) {
        let [target, code] = [&function, &executable].map(|slot| Object::of_static((slot.0 & !UNCOUNTED) as *const u8));
        let (frame, code) = (self.address(), CodeObject(code));
        frame.write(FRAME_CODE, executable);
        frame.write(FRAME_PREVIOUS, None::<Frame>);
        frame.write(FRAME_FUNCTION, function);
        frame.write(FRAME_GLOBALS, target.read::<Object>(FUNCTION_GLOBALS));
        frame.write(FRAME_BUILTINS, target.read::<Object>(FUNCTION_BUILTINS));
        frame.write(FRAME_NAMESPACE, 0usize);
        frame.write(FRAME_OBJECT, 0usize);
        frame.write(FRAME_INSTRUCTION, code.instruction(0));
        // One store covers the return offset, the owner (the thread) and the collector's mark.
        frame.write(FRAME_RETURN_OFFSET, 0u32);
        for index in filled..code.locals() {
            // Volatile, so that this short loop does not become a call to memset.
            // SAFETY: the frame has room for its code's locals.
            unsafe { (self.slot_address(index).0 as *mut usize).write_volatile(UNCOUNTED) };
        }
        self.set_height(code.locals());
    }

    /// Pushes a frame, which takes over the references to its first locals.
    #[inline(always)]
    pub fn push_bound(thread: Thread, function: Owned, locals: &[Object]) -> Option<Self> {
        let code = CodeObject::of_function(*function);
        let frame = match Self::reserve(thread, code.frame_words()) {
            Some(frame) => {
                frame.initialize(function.into(), code.0.own().into(), locals.len());
                frame
            }
            None => Self::push_in_new_chunk(thread, *function)?,
        };
        for (index, local) in locals.iter().enumerate() {
            frame.slot_address(index).write(0, Slot::from(local.adopt()));
        }
        Some(frame)
    }

    #[inline(always)]
    pub(crate) fn reserve(thread: Thread, words: usize) -> Option<Self> {
        let top: Address = thread.0.read(THREAD_DATA_TOP);
        let end = top.word(words);
        (end.0 < thread.0.read(THREAD_DATA_LIMIT)).then(|| {
            thread.0.write(THREAD_DATA_TOP, end);
            Self::at(top)
        })
    }

    /// Pushes a frame for a call, binding the arguments as Python does. Raises if they do not fit.
    /// `taken` runs once the call has its own references to the function and the arguments.
    #[inline]
    pub fn push_call(
        thread: Thread,
        function: Object,
        arguments: &[Object],
        keywords: Option<Object>,
        taken: impl FnOnce(),
    ) -> Option<Self> {
        let code = CodeObject::of_function(function);
        if keywords.is_none()
            && [code.positional(), code.parameters()] == [arguments.len(); 2]
            && let Some(frame) = Self::reserve(thread, code.frame_words())
        {
            frame.initialize(function.own().into(), code.0.own().into(), arguments.len());
            (0..).zip(arguments).for_each(|(index, it)| frame.slot_address(index).write(0, Slot::from(it.own())));
            taken();
            return Some(frame);
        }
        let slots: smallvec::SmallVec<usize, 8> =
            arguments.iter().map(|argument| Slot::from(argument.own()).into_bits()).collect();
        let positional = arguments.len() - keywords.map_or(0, Object::size);
        let function = Slot::from(function.own()).into_bits();
        taken();
        api::_PyEvalFramePushAndInit(thread, function, None, Args::of(&slots), positional, keywords, None)
    }

    /// Only a call makes CPython start a new chunk, so this makes one with placeholders.
    #[cold]
    fn push_in_new_chunk(thread: Thread, function: Object) -> Option<Self> {
        let code = CodeObject::of_function(function);
        let keyword_only = &code.local_names()[code.positional()..][..code.keyword_only()];
        let placeholders = vec![Object::none(); code.positional() + keyword_only.len()];
        let frame = Self::push_call(thread, function, &placeholders, Some(*Owned::tuple(keyword_only)?), || ())?;
        (0..code.locals()).for_each(|index| drop(frame.replace(index, Slot::NULL)));
        Some(frame)
    }

    /// Makes this the thread's running frame.
    #[inline(always)]
    pub fn link(self, thread: Thread) {
        self.address().write(FRAME_PREVIOUS, thread.frame());
        thread.set_frame(Some(self));
        thread.change_recursion_left(-1);
    }

    #[inline(always)]
    pub fn unlink(self, thread: Thread) {
        thread.set_frame(self.address().read(FRAME_PREVIOUS));
        thread.change_recursion_left(1);
    }

    /// Releases an unlinked frame that has returned or raised.
    #[inline(always)]
    pub fn discard(self, thread: Thread) {
        let frame = self.address();
        let starts_chunk = thread.0.read::<Address>(THREAD_DATA_CHUNK).offset(CHUNK_DATA) == frame;
        if starts_chunk || self.is_exposed() || self.generator().is_some() {
            return api::_PyEval_FrameClearAndPop(thread, self);
        }
        for index in (0..self.height()).rev() {
            drop(self.slot_address(index).read::<Slot>(0));
        }
        drop(frame.read::<Slot>(FRAME_FUNCTION));
        drop(frame.read::<Slot>(FRAME_CODE));
        thread.0.write(THREAD_DATA_TOP, frame);
    }

    /// Has CPython run an unlinked frame from its current instruction, and release it.
    pub fn finish_in_cpython(self, thread: Thread) -> Raises {
        api::_PyEval_EvalFrameDefault(thread, self, 0)
    }

    /// Adds the running frame to the traceback of the raised exception. Also reports that to any
    /// tracer, which the call that raised may have started.
    pub fn add_traceback() {
        let (thread, exception) = (Thread::current(), api::PyErr_GetRaisedException());
        let frame = api::PyEval_GetFrame();
        api::PyErr_SetRaisedException(exception);
        if let Some((object, frame)) = frame.zip(thread.frame()) {
            api::PyTraceBack_Here(object);
            api::_PyEval_MonitorRaise(thread, frame, frame.instruction());
        }
    }

    #[inline(always)]
    pub fn generator(self) -> Option<Generator> {
        (self.address().read::<u8>(FRAME_OWNER) == FRAME_OWNED_BY_GENERATOR).then(|| Generator::of(self))
    }
}
