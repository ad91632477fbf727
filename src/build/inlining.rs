//! Entering and leaving the frames of Python functions, inlined or not.

use std::rc::Rc;

use backedge_runtime::layout::{FUNCTION_CLOSURE, THREAD_RECURSION_LEFT};
use backedge_runtime::{Object, Type, api, hooks, ops, records, types};

use super::calls::Invocation;
use super::state::{At, Frame, Slot};
use super::value::{Known, Range, Val};
use super::{Builder, MAX_INLINING_DEPTH};
use crate::bytecode::{Comparison, Op as Bytecode, Operation};
use crate::code::{Code, Link};
use crate::interp;
use crate::ir::{Condition, Consumes, Kind, Memory, Op, Reason, Value, Width};

/// A function with more instructions than this in its profile is called, not inlined.
pub const MAX_CALLEE: usize = 400;
/// One that is no larger than this is inlined even where it is seldom called, or the region is large.
const TINY_CALLEE: usize = 30;
/// Past this many operations in the region, a function that needs no frame is inlined only if it
/// is small. Before that, one that has been compiled already is if it is of medium size.
const LARGE_REGION: usize = 2500;
const SMALL_CALLEE: usize = 45;
const MEDIUM_CALLEE: usize = 90;
/// Past this many operations in the region, only tiny functions are inlined.
const ROOM_FOR_INLINING: usize = 6000;
/// What inlining saves of a call, and what a call that is not inlined costs, in instructions of CPython.
pub const CALL_COST: i64 = 8;

pub fn stop_iteration() -> Type {
    Type(api::PyExc_StopIteration)
}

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
        self.out.calls += self.runs();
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

    /// Removes the innermost frame, which is inlined, and lets go of what it holds.
    pub(super) fn pop_frame(&mut self) {
        let frame = self.state.frames.pop().expect("a frame is inlined");
        frame.slots.iter().rev().filter_map(|slot| slot.val()).chain([frame.owner]).for_each(|val| self.let_go(val));
        self.state.pending.has_siblings = true;
    }

    pub(super) fn return_value(&mut self) -> Option<()> {
        if self.depth() == 0 {
            return self.return_from_region();
        } else if self.state.top().is_generator {
            return self.return_from_generator();
        }
        let mut result = self.peek(0);
        let (link, op) = (self.state.top().link, self.state.frames[self.depth() - 1].instruction().op);
        // Where the result needs more than passing on, the interpreter takes over.
        let is_expected = match (link, op) {
            (Link::Membership | Link::Truth | Link::Unequal, _)
            | (Link::Operator, Bytecode::Operation(Operation::Compare(_, true))) => {
                let checked = self.expect(result, types::bool());
                result = checked.unwrap_or(result);
                self.flag(checked.is_some())
            }
            (Link::Operator, _)
                if let Val::Object(object, Known { class, .. }) = result
                    && class.is_none_or(|class| class == Object::not_implemented().ty()) =>
            {
                let declined = self.is_object(object, Object::not_implemented());
                self.not(declined)
            }
            (Link::Operator, _)
                if let Some((object, _)) = result.reference().filter(|_| matches!(result, Val::Number(_))) =>
            {
                let declined = self.is_object(object, Object::not_implemented());
                self.not(declined)
            }
            (Link::Length, _) => {
                let length = self
                    .expect(result, types::int())
                    .and_then(|int| self.unbox(int, &crate::code::Observed::default()))
                    .filter(|int| int.int().is_some());
                length.and_then(Val::int).map(|int| self.guard_within(int, Range(0, i64::MAX.into()), Reason::Value));
                result = self.peek(0);
                self.flag(length.is_some())
            }
            (Link::Initialize, _) => self.is_none(result),
            (Link::Step, _) if self.state.top().code.routine.is_some_and(|(routine, _)| routine.reuses_result()) => {
                let iterator = self.read(self.local(0), false);
                self.thin_result(iterator, records::RESULT, result, self.depth() - 1);
                self.flag(true)
            }
            (Link::Construct, _) => {
                let caller = &self.state.frames[self.depth() - 1];
                let callable = caller.slots[caller.slots.len() - op.operands() as usize].val();
                let class = callable.and_then(Val::constant).and_then(Object::as_type);
                match (self.as_virtual(result).map(|object| object.class), class) {
                    (Some(made), _) => self.flag(Some(made) == class),
                    (None, Some(class)) => {
                        let object = self.object(result);
                        self.has_class(object, class).unwrap_or(self.flag(false))
                    }
                    _ => self.flag(false),
                }
            }
            (Link::Iterator, _) => match self.as_virtual(result) {
                Some(object) => self.flag(object.class.is_iterator()),
                None => {
                    let object = self.object(result);
                    let is_iterator = self.call(helper!(ops::is_iterator, Word).reading(Memory::SLOW), &[object]);
                    self.is_nonzero(is_iterator)
                }
            },
            _ => self.flag(true),
        };
        self.guard(is_expected, true, Reason::Value);
        if self.ended {
            return None;
        }
        self.pop();
        self.pop_frame();
        match (link, op, result) {
            (Link::Step, ..) => self.stepped(result),
            (Link::Statement | Link::Initialize, ..) => {
                self.let_go(result);
                self.done(0)
            }
            (Link::Membership, Bytecode::Operation(Operation::Contains(inverted)), Val::Bool(flag)) => {
                let flag = self.invert_if(inverted, flag);
                self.give(0, Val::Bool(flag))
            }
            (Link::Length, Bytecode::Operation(Operation::ToBool), Val::Number(length)) => {
                let flag = self.is_nonzero(length.raw);
                self.give(0, Val::Bool(flag))
            }
            (Link::Unequal, _, Val::Bool(flag)) => {
                let flag = self.not(flag);
                self.give(2, Val::Bool(flag))
            }
            (Link::Construct, ..) => self.give(op.operands() as usize, result),
            (Link::Again, ..) => {
                self.push(result);
                self.goto(self.state.top().pc);
                Some(())
            }
            (Link::Operator, Bytecode::Operation(operation), _) if operation.releases_left_first() => {
                let (right, left) = (self.pop(), self.pop());
                [left, right].into_iter().for_each(|operand| self.let_go(operand));
                self.give(0, result)
            }
            (Link::Operator, ..) => self.give(2, result),
            (Link::Iterator | Link::Descriptor, ..) => self.give(1, result),
            _ => self.give(0, result),
        }
    }

    /// Whoever takes the frame down releases its locals, so only those whose death could be seen are put there.
    fn return_from_region(&mut self) -> Option<()> {
        let is_exposed = self.start.code.is_exposed.get();
        if is_exposed {
            self.set_instruction(0, self.state.top().instruction().unit);
        } else {
            self.guard_not_exposed(0);
        }
        self.take_top(1);
        let result = self.object_at(0);
        self.write_back_globals();
        let locals: Vec<At> = (0..self.state.top().locals()).map(|index| At::Frame(0, index)).collect();
        for &at in &locals {
            if is_exposed
                || self.state.slot(at).val().is_some_and(|val| !val.is_leaf() && !matches!(val, Val::Virtual(_)))
            {
                self.write_back(at);
            }
        }
        for &at in &locals {
            let Slot::Dirty(val) = self.state.slot(at) else { continue };
            let is_in_frame = |part: Val| locals.iter().any(|&at| self.state.slot(at) == Slot::Clean(part));
            let mut matters = |part: Val| match self.as_virtual(part) {
                Some(object) => self.needs_closing(object),
                None => !part.is_leaf() && !is_in_frame(part) && part.constant().is_none(),
            };
            if self.state.contains(val, &mut matters) {
                self.write_back(at);
            }
        }
        for at in locals {
            if let Slot::Dirty(val) = self.state.slot(at) {
                self.state.set(at, Slot::Stored);
                self.let_go(val);
            }
        }
        self.finish_region(result, 0)
    }

    /// Returns from native code with a reference, and these bits added to it.
    pub(super) fn finish_region(&mut self, result: Value, bits: u8) -> Option<()> {
        self.give_up_pretending();
        for (object, _) in self.take_dropped() {
            self.emit(Op::Drop, &[object]);
        }
        self.emit(Op::Return(bits), &[result]);
        self.end();
        Some(())
    }

    /// The inlined frame out of which an exception of this class, raised in the frame `from`, ends a
    /// step of an iterator; if no handler comes before that.
    pub(super) fn ends_step(&self, mut class: Type, from: usize) -> Option<usize> {
        for depth in (1..=from).rev() {
            let frame = &self.state.frames[depth];
            if frame.is_generator || frame.instruction().handler.is_some() {
                return None;
            }
            if class.0 == api::PyExc_IndexError
                && frame.code.routine.is_some_and(|(routine, _)| routine.ends_on_index_error)
            {
                class = stop_iteration();
            }
            if frame.link == Link::Step
                && class == stop_iteration()
                && self.state.frames[depth - 1].instruction().op != Bytecode::Next
            {
                return Some(depth);
            }
        }
        None
    }

    /// Unwinds as far as `ends_step` has found, without making an exception.
    pub(super) fn unwind_to(&mut self, depth: usize, mut class: Type) -> Option<()> {
        while self.depth() >= depth {
            if let Some((routine, _)) = self.state.top().code.routine
                && !routine.cleared_at_end.is_empty()
                && (class == stop_iteration() || routine.ends_on_index_error)
            {
                class = stop_iteration();
                let iterator = self.read(self.local(0), false);
                routine.cleared_at_end.iter().for_each(|&field| self.set_field(iterator, field, Val::Null));
            }
            self.pop_frame();
        }
        self.exhausted(self.none())
    }

    pub(super) fn raise(&mut self) -> Option<()> {
        let exception = self.peek(0);
        let (class, has_value) = match self.as_virtual(exception) {
            Some(object) => {
                ((object.kind == Kind::Exception(object.class)).then_some(object.class)?, !object.fields.is_empty())
            }
            None => (self.class_operand(0)?, false),
        };
        let Some(depth) = self.ends_step(class, self.depth()) else {
            return (class.is_exception() && class.takes_any_arguments()).then(|| self.pretend_to_raise(class))?;
        };
        let is_sent_to = matches!(self.state.frames[depth - 1].instruction().op, Bytecode::Send(_));
        (!(has_value && is_sent_to)).then(|| self.unwind_to(depth, class))?
    }
}
