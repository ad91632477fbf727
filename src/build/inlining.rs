//! Entering the frames of Python functions, inlined or not.

use std::rc::Rc;

use backedge_runtime::layout::{FUNCTION_CLOSURE, THREAD_RECURSION_LEFT};
use backedge_runtime::{hooks, types};

use super::calls::Invocation;
use super::state::{Frame, Slot};
use super::value::{Known, Val};
use super::{Builder, MAX_INLINING_DEPTH};
use crate::bytecode::Comparison;
use crate::code::{Code, Link};
use crate::interp;
use crate::ir::{Condition, Consumes, Kind, Memory, Reason, Value, Width};

/// A function with more instructions than this in its profile is called, not inlined.
pub const MAX_CALLEE: usize = 400;
/// One that is no larger than this is inlined even where it is seldom called, or the region is large.
const TINY_CALLEE: usize = 30;
/// Past this many operations in the region, a function that needs no frame is inlined only if it
/// is small. Before that, one that has been compiled already is if it is of medium size.
const LARGE_REGION: usize = 2500;
/// This is also the most for a function that has native code already, and whose frame must be shown.
pub const SMALL_CALLEE: usize = 45;
const MEDIUM_CALLEE: usize = 90;
/// Past this many operations in the region, only tiny functions are inlined.
const ROOM_FOR_INLINING: usize = 6000;
/// What inlining saves of a call, and what a call that is not inlined costs, in instructions of CPython.
pub const CALL_COST: i64 = 8;

impl Builder<'_> {
    /// Whether to inline the function, or a step of the generator, that has this code.
    pub(super) fn may_inline(&self, code: &Rc<Code>) -> bool {
        // One more copy of a recursive function would save little.
        self.copies_of(code) == 0
            && self.is_worth_inlining(code)
            && !(code.linkage.is_open() && code.object.may_recurse())
    }

    /// How many of the frames run this code.
    pub(super) fn copies_of(&self, code: &Rc<Code>) -> u32 {
        self.state.frames.iter().filter(|frame| Rc::ptr_eq(&frame.code, code)).count() as u32
    }

    pub(super) fn is_worth_inlining(&self, code: &Rc<Code>) -> bool {
        if code.is_hidden() {
            return true;
        }
        let size = code.profiled_size();
        let is_seldom =
            self.is_at_root() && self.site().count.get() < self.start.code.site(self.start.pc).count.get() / 50;
        let is_crowded = self.is_at_root() && self.out.graph.insts.len() > ROOM_FOR_INLINING;
        (1..=if is_seldom || is_crowded { TINY_CALLEE } else { MAX_CALLEE }).contains(&size)
            && !code.has_long_loop.get()
            && !self.learnt.is_too_large_to_inline
            && !self.learnt.not_inlined.contains(&Rc::as_ptr(code))
            && self.depth() < MAX_INLINING_DEPTH
    }

    /// Exits unless CPython could push one more frame on those that are inlined.
    pub(super) fn guard_recursion(&mut self) {
        let left = match self.common.room {
            Some(room) => room,
            None => self.load(self.common.thread, THREAD_RECURSION_LEFT, Memory::SLOW, Width::Signed(4)),
        };
        self.guard_room(left);
    }

    pub(super) fn guard_room(&mut self, room: Value) {
        let needed = self.word(MAX_INLINING_DEPTH as i64 + 2);
        let has_room = self.compare_words(Condition::Signed(Comparison::GreaterOrEqual), room, needed);
        self.guard(has_room, true, Reason::Recursion);
        if !self.is_frameless() {
            self.guard_evaluator();
        }
    }

    /// Exits if some extension wants to evaluate each frame.
    fn guard_evaluator(&mut self) {
        let place = self.address(hooks::evaluator_place());
        let evaluator = self.load_word(place, 0, Memory::SLOW);
        self.guard_equals(evaluator, 0, Reason::Interrupted);
    }

    /// Whether a copy of a function would cost more to compile than it could gain over a call with no frame.
    fn is_better_called(&self, call: &Invocation) -> bool {
        let is_copy = self.inlined.contains(&Rc::as_ptr(&call.code))
            && self.state.frames.iter().all(|frame| frame.peeling.is_none());
        let limit = if self.out.graph.insts.len() > LARGE_REGION { SMALL_CALLEE } else { MEDIUM_CALLEE };
        matches!(call.link, Link::Call | Link::Statement)
            && (is_copy || call.code.linkage.is_open() || self.out.graph.insts.len() > LARGE_REGION)
            && call.code.profiled_size() > limit
    }

    pub(super) fn enter(&mut self, call: Invocation) -> Option<()> {
        // Calling a generator function only makes the generator.
        if !(self.may_inline(&call.code) || call.code.object.is_generator() && call.code.profiled_size() > 0) {
            return self.call_compiled(call);
        } else if self.is_better_called(&call) && self.may_call_frameless(&call.code) {
            return self.call_frameless(call);
        }
        self.inlined.insert(Rc::as_ptr(&call.code));
        self.rely_on_code(&call.code);
        self.guard_recursion();
        self.credit(CALL_COST);
        self.discard(call.popped);
        call.instance.into_iter().for_each(|instance| self.push(instance));
        let mut slots: Vec<Slot> = call.locals.into_iter().map(|val| Slot::Dirty(self.current_form(val))).collect();
        slots.resize(call.code.object.locals(), Slot::Dirty(Val::Null));
        self.state.frames.push(Frame::new(&call.code, 0, call.link, self.current_form(call.function), slots));
        self.goto(0);
        Some(())
    }

    /// Pushes a real frame, which runs in the best tier that its code has.
    fn call_compiled(&mut self, call: Invocation) -> Option<()> {
        matches!(call.link, Link::Call | Link::Statement).then_some(())?;
        if self.may_call_frameless(&call.code) {
            return self.call_frameless(call);
        }
        self.guard_evaluator();
        self.make_frames_true("a call of a function that is not inlined")?;
        // From CPython, native code would be dear to reach; and from here, CPython is.
        let is_native = call.code.has_native_entry.get() || call.code.has_native_loop.get();
        self.credit(if is_native {
            CALL_COST
        } else if call.code.is_unprofitable.get() {
            -CALL_COST
        } else {
            0
        });
        self.take_top(call.popped);
        let mut args: Vec<_> = [call.function].iter().chain(&call.locals).map(|&val| self.object(val)).collect();
        let callee = helper!(interp::call_bound, Object).with_array(args.len()).consuming(Consumes::Array);
        args.extend([self.word(call.locals.len() as i64), self.common.thread]);
        self.discard(call.popped);
        let result = Val::Object(self.run_anything(callee, &args), Known::ANYTHING);
        self.finish_call(call.link, result)
    }

    pub(super) fn finish_call(&mut self, link: Link, result: Val) -> Option<()> {
        if link == Link::Call {
            self.push(result)
        } else {
            self.let_go(result)
        }
        self.done(0)
    }

    pub(super) fn copy_free_variables(&mut self, count: usize) -> Option<()> {
        let function = self.state.top().owner;
        let closure = match self.as_virtual(function) {
            Some(object) => object.fields[1],
            None => {
                let function = self.object(function);
                Val::Object(self.load_object(function, FUNCTION_CLOSURE, Memory::SLOW), Known::of(types::tuple()))
            }
        };
        for index in 0..count {
            let cell = match self.fields_of(closure, &Kind::Tuple) {
                Some(cells) => cells[index],
                None => {
                    let closure = self.object(closure);
                    Val::Object(self.tuple_item(closure, index), Known::of(types::cell()))
                }
            };
            self.state.set(self.local((self.state.top().locals() - count + index) as u32), Slot::Dirty(cell));
        }
        self.done(0)
    }
}
