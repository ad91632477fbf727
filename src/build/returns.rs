//! Leaving the frame of a Python function, inlined or not, by a return or an exception.

use backedge_runtime::{Object, Type, api, ops, records, types};

use super::Builder;
use super::state::{At, Slot};
use super::value::{Known, Range, Val};
use crate::bytecode::{Op as Bytecode, Operation};
use crate::code::Link;
use crate::ir::{Kind, Memory, Op, Reason, Value};

pub fn stop_iteration() -> Type {
    Type(api::PyExc_StopIteration)
}

impl Builder<'_> {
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
                if let Some((object, _)) = result.reference()
                    && !matches!(result, Val::Object(_, Known { class: Some(class), .. }) if class != Object::not_implemented().ty()) =>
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
