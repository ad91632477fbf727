//! Generators. A step of one is inlined as a frame: a virtual generator's slots move into it, and
//! a real one's are read and written where they are.

use std::rc::Rc;

use backedge_runtime::Generator;
use backedge_runtime::frame::INTEGER;
use backedge_runtime::layout::*;
use backedge_runtime::types;

use super::Builder;
use super::returns::stop_iteration;
use super::state::{At, Frame, Slot};
use super::value::{Int, Known, Range, Val, Virtual};
use crate::bytecode::{HAS_UNMADE_ITERATORS, Op as Bytecode, Pc};
use crate::code::{Code, Link};
use crate::codegen::{DELEGATED, YIELDED};
use crate::ir::{Cell, IntOp, Kind, Memory, Op, Place, Reason, Value, Width};

/// A real generator that has been seen to resume in more places than this is not inlined.
const MAX_RESUMPTIONS: usize = 6;
const MAX_RECURSION: u32 = 3;

const _: () = assert!(GENERATOR_SUSPENDED == GENERATOR_CREATED + 1 && GENERATOR_DELEGATING == GENERATOR_CREATED + 2);

impl Builder<'_> {
    /// The kind of a virtual generator of this code.
    pub(super) fn generator_kind(&mut self, code: &Rc<Code>, unit: u32, state: u8, is_adopted: bool) -> Kind {
        let known = &mut self.learnt.generators;
        let code = known
            .iter()
            .position(|known| Rc::ptr_eq(known, code))
            .unwrap_or_else(|| (known.len(), known.push(code.clone())).0);
        Kind::Generator { code, unit, state, is_adopted }
    }

    /// That of one that goes on after the innermost frame's instruction.
    fn suspended(&mut self, state: u8) -> Kind {
        let top = self.state.top();
        let unit = if state == GENERATOR_CLEARED { 0 } else { top.instruction().unit + 1 };
        let is_adopted = self.as_virtual(top.owner).is_some_and(|object| object.kind.is_adopted());
        self.generator_kind(&top.code.clone(), unit, state, is_adopted)
    }

    pub(super) fn return_generator(&mut self) -> Option<()> {
        let (kind, code) = (self.suspended(GENERATOR_CREATED), self.constant(self.current.0.object.0, false));
        let (origin, top) = (self.new_tuple(&[self.state.top().owner, code]), self.state.top());
        let fields: Vec<Val> = [origin].into_iter().chain(top.slots.iter().filter_map(|slot| slot.val())).collect();
        let generator = self.new_virtual(kind, types::generator(), &fields);
        self.push(generator);
        self.return_value()
    }

    fn enter_generator(&mut self, generator: Val, code: &Rc<Code>, pc: Pc, slots: Vec<Slot>) -> Option<()> {
        self.pop_sent_value();
        let kept = if matches!(generator, Val::Virtual(_)) { 0 } else { slots.len() - code.object.locals() };
        self.state.frames.push(Frame {
            is_generator: true,
            kept,
            ..Frame::new(code, pc, Link::Step, generator, slots)
        });
        self.push(self.none());
        self.goto(pc);
        Some(())
    }

    /// Steps the generator at `depth`.
    pub(super) fn resume(&mut self, depth: usize) -> Option<()> {
        let generator = self.peek(depth);
        let Val::Virtual(id) = generator else { return self.resume_real(depth) };
        let Kind::Generator { code, unit, state, is_adopted } = self.state.virtuals[id].kind else { return None };
        if state == GENERATOR_CLEARED {
            return self.can_end().then(|| self.finish_step(None))?;
        }
        let code = Some(self.learnt.generators[code].clone()).filter(|code| self.is_worth_inlining(code))?;
        // A recursive generator is inlined as deep as it has been seen to go, if that is not deep.
        let (copies, (_, deepest)) = (self.copies_of(&code), code.nesting.get());
        (copies == 0 || deepest <= MAX_RECURSION && self.is_trusted() && !Rc::ptr_eq(&code, self.start.code))
            .then_some(())?;
        if copies >= deepest.max(1) {
            self.leave(Reason::Rare);
            return None;
        }
        self.guard_recursion();
        let object = &mut self.state.virtuals[id];
        let slots = object.fields.drain(1..).map(Slot::Dirty).collect();
        object.kind = Kind::RunningGenerator { is_adopted };
        self.enter_generator(generator, &code, code.bytecode.pc_at(unit), slots)
    }

    fn resume_real(&mut self, depth: usize) -> Option<()> {
        let generator = self.object_at(depth);
        let (cases, has_others) = self.cases(depth, |seen| seen.class.is(types::generator()));
        let inlined =
            cases.iter().filter_map(|seen| seen.code()).filter(|code| !code.object.is_async() && self.may_inline(code));
        let places: Vec<(Rc<Code>, Pc)> = inlined
            .flat_map(|code| code.resumption_points().map(|pc| (code.clone(), pc)).collect::<Vec<_>>())
            .collect();
        let is_complete = !has_others
            && cases
                .iter()
                .all(|seen| seen.code().is_some_and(|code| places.iter().any(|(known, _)| Rc::ptr_eq(known, &code))));
        let address =
            |(code, pc): &(Rc<Code>, Pc)| code.object.instruction(code.bytecode[*pc].entry.unwrap_or_default());
        let mut left = places
            .iter()
            .filter(|place| !self.is_ruled_out(generator, address(place).0) && places.len() <= MAX_RESUMPTIONS);
        let (place @ (code, pc), is_last) = (left.next()?, left.next().is_none() && is_complete);

        // The instruction's address shows which code this is, provided that the generator is suspended.
        let instruction = self.load_word(generator, GENERATOR_FRAME + FRAME_INSTRUCTION, Memory::RESUMPTION);
        let state = self.load(generator, GENERATOR_STATE, Memory::RESUMPTION, Width::BYTE);
        let since_created =
            Int { raw: self.int_op_with(IntOp::Subtract, state, GENERATOR_CREATED.into()), range: Range::SIGNED };
        let states = self.int_constant(3);
        let (is_there, is_suspended) =
            (self.equals(instruction, address(place).0 as i64), self.is_below(since_created, states));
        let can_resume = self.and(is_there, is_suspended);
        self.rely_on_code(code);
        self.assume_case(generator, address(place).0, can_resume, is_last, Reason::Callee);
        let height = code.site(*pc).height.get()? as usize;
        self.guard_generator_frame(generator, code, *pc, height);
        self.guard_recursion();
        self.enter_generator(
            Val::Object(generator, Known::of(types::generator())),
            code,
            *pc,
            vec![Slot::Stored; height],
        )
    }

    /// Exits unless a real generator, which is at `pc` of this code, has its namespaces and objects in all
    /// its slots, and is handling no exception.
    pub(super) fn guard_generator_frame(&mut self, generator: Value, code: &Code, pc: Pc, height: usize) {
        if code.bytecode.is_protected(pc) {
            let handled = self.load_word(generator, GENERATOR_EXCEPTION + HANDLED_VALUE, Memory::SLOW);
            self.guard_equals(handled, 0, Reason::Value);
        }
        for (offset, namespace) in [(FRAME_GLOBALS, &code.globals), (FRAME_BUILTINS, &code.builtins)] {
            let dict = self.load_word(generator, GENERATOR_FRAME + offset, Memory::NONE);
            self.guard_equals(dict, namespace.dict.address().0 as i64, Reason::Callee);
        }
        for index in (code.object.locals()..height).filter(|_| HAS_UNMADE_ITERATORS) {
            let slot = self.load_word(
                generator,
                GENERATOR_FRAME + FRAME_SLOTS + 8 * index as i32,
                Memory::GENERATORS.part(index),
            );
            let tag = self.int_op_with(IntOp::And, slot, INTEGER as i64);
            self.guard_differs(tag, INTEGER as i64, Reason::Type);
        }
    }

    pub(super) fn yield_value(&mut self, delegating: bool) -> Option<()> {
        self.give_up_pretending();
        let (depth, state) = (self.depth(), if delegating { GENERATOR_DELEGATING } else { GENERATOR_SUSPENDED });
        if let Val::Virtual(id) = self.state.top().owner {
            let (value, kind) = (self.pop(), self.suspended(state));
            let slots = std::mem::take(&mut self.state.top_mut().slots);
            self.state.virtuals[id].kind = kind;
            self.state.virtuals[id].fields.extend(slots.into_iter().filter_map(Slot::val));
            self.pop_frame();
            return self.stepped(value);
        }
        // The value stays on the stack meanwhile, so that it shares its box with a local.
        self.take_top(1);
        self.write_back_locals(depth);
        self.write_back_stack(1);
        self.set_instruction(depth, self.state.top().instruction().unit + 1);
        if depth == 0 {
            self.write_back_globals();
            let value = self.object_at(0);
            return self.finish_region(value, YIELDED | if delegating { DELEGATED } else { 0 });
        }
        let (value, generator, state) = (self.pop(), self.frame_base(depth).0, self.word(state.into()));
        self.emit(
            Op::Store(Place { offset: GENERATOR_STATE, memory: Memory::RESUMPTION }, Width::BYTE),
            &[generator, state],
        );
        self.state.top_mut().slots.clear();
        self.pop_frame();
        self.stepped(value)
    }

    pub(super) fn return_from_generator(&mut self) -> Option<()> {
        let depth = self.depth();
        if self.state.frames[depth - 1].instruction().op == Bytecode::Next
            && self.ends_step(stop_iteration(), depth - 1).is_none()
            || self.current.0.is_exposed.get() && matches!(self.state.top().owner, Val::Object(..))
        {
            self.give_up_inlining();
            self.leave(Reason::Raised);
            return None;
        }
        let function = match self.state.top().owner {
            Val::Virtual(id) => self.clear_virtual_generator(id),
            _ => self.clear_real_generator(depth),
        };
        let returned = self.pop();
        self.pop_frame();
        self.let_go(function);
        self.exhausted(returned)
    }

    /// Marks the innermost frame's generator as finished, and gives the function that it lets go of.
    fn clear_virtual_generator(&mut self, id: usize) -> Val {
        self.state.virtuals[id].kind = self.suspended(GENERATOR_CLEARED);
        let (first, generator) = (self.state.virtuals[id].fields[0], Val::Virtual(id));
        let Some(origin) = self.fields_of(first, &Kind::Tuple) else {
            let shell = self.object(first);
            return self.take_function(shell);
        };
        let is_in_variable = |frame: &Frame| {
            let mut locals = frame.slots[..frame.locals()].iter().filter_map(|slot| slot.val());
            !frame.code.is_hidden() && locals.any(|val| self.state.contains(val, &mut |part| part == generator))
        };
        // It needs a function only for its name, if it is ever made.
        if let Some(Virtual { kind, class, fields, .. }) = self.as_virtual(origin[0]).cloned() {
            let bare = self.new_virtual(kind, class, &[fields[0], Val::Null, Val::Null]);
            self.state.virtuals[id].fields[0] = self.new_tuple(&[bare, origin[1]]);
        } else if origin[0].constant().is_none() && self.state.frames.iter().any(is_in_variable) {
            self.object(generator);
            self.state.pending.stored.clear();
        }
        origin[0]
    }

    fn take_function(&mut self, generator: Value) -> Val {
        let place = Place { offset: GENERATOR_FRAME + FRAME_FUNCTION, memory: Memory::RESUMPTION };
        let function =
            self.emit(Op::Exchange(place, Cell { tagged: true, nullable: true }), &[generator, self.common.unbound]);
        Val::Object(function, Known::ANYTHING)
    }

    fn clear_real_generator(&mut self, depth: usize) -> Val {
        self.guard_not_exposed(depth);
        let generator: Value = self.frame_base(depth).0;
        self.take_stack(depth, 0);
        (0..self.state.top().locals()).for_each(|index| _ = self.take(At::Frame(depth, index), true));
        let function = self.take_function(generator);
        self.call(helper!(Generator::clear, Nothing).writing(Memory::GENERATORS | Memory::RESUMPTION), &[generator]);
        function
    }
}
