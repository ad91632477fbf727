//! Functions that are compiled whole and called with no frame, which they can be if they run no
//! Python code but each other. `code/linkage.rs` describes the call.
//!
//! Such a function is built as if it were inlined into an empty frame that stands for its caller.
//! When it takes an exit it returns null, and each caller in turn takes the exit of its call.

use std::cell::RefCell;
use std::rc::Rc;

use backedge_runtime::native::{RETURNED, STACK_FLOOR};
use backedge_runtime::{Address, Thread, types};

use super::calls::Invocation;
use super::state::{Frame, Slot};
use super::value::{Boxed, Known, Number, Range, Val};
use super::{Allowance, Builder, Built, Start, build_in};
use crate::bytecode::Comparison;
use crate::code::{Code, Link, Passed};
use crate::ir::{Callee, Cell, Condition, Consumes, IntOp, Memory, Op, Place, Reason, Rep, Value, Width};

/// A function that has been built along with a region.
pub type Companion = (Rc<Code>, Built);

/// The most functions that are compiled for the sake of one region, and the longest chain of them.
const MAX_GROUP: usize = 24;
const MAX_CHAIN: usize = 8;

/// The functions that a region calls with no frame, and that have no such code yet.
#[derive(Default)]
pub struct Group {
    pub(super) built: RefCell<Vec<Companion>>,
    /// Those that are being built, and are assumed to need no frame.
    building: RefCell<Vec<Rc<Code>>>,
    allowance: Option<Allowance>,
    pub(super) is_abandoned: std::cell::Cell<bool>,
}

impl Group {
    pub(super) fn within(allowance: Option<Allowance>) -> Self {
        Self { allowance, ..Self::default() }
    }

    /// Abandons the group if its allowance has been exceeded. Says whether it is abandoned, now or from before.
    pub(super) fn abandon_if(&self, is_exceeded: impl FnOnce(Allowance) -> bool) -> bool {
        self.is_abandoned.set(self.is_abandoned.get() || self.allowance.is_some_and(is_exceeded));
        self.is_abandoned.get()
    }

    /// Builds a function to be called with no frame, or notes that it needs one.
    pub(super) fn build(&self, code: &Rc<Code>) -> Option<Built> {
        let object = code.object;
        let is_possible = object.is_function() && !object.is_generator() && !object.is_async() && !code.is_hidden();
        (is_possible && !code.linkage.needs_frame.get() && code.runs() > 0).then_some(())?;
        let earlier = self.built.borrow().len();
        self.building.borrow_mut().push(code.clone());
        let built = build_in(self, &Start { code, pc: code.bytecode.body - 1, is_loop: false, frame: None }).ok();
        self.building.borrow_mut().pop();
        if built.is_none() {
            code.linkage.needs_frame.set(!self.is_abandoned.get());
            self.built.borrow_mut().truncate(earlier);
        }
        built
    }

    /// Whether this function can be called with no frame, once the group has been compiled.
    fn admits(&self, code: &Rc<Code>) -> bool {
        let is_known = self.building.borrow().iter().any(|known| Rc::ptr_eq(known, code))
            || self.built.borrow().iter().any(|(known, _)| Rc::ptr_eq(known, code));
        if is_known || code.linkage.is_open() {
            return true;
        }
        let has_room = self.built.borrow().len() < MAX_GROUP && self.building.borrow().len() < MAX_CHAIN;
        let built = (has_room && !code.has_long_loop.get()).then(|| self.build(code)).flatten();
        built.map(|built| self.built.borrow_mut().push((code.clone(), built))).is_some()
    }
}

/// How a word that goes with an object is held.
fn width(passed: Passed) -> Option<Width> {
    match passed {
        Passed::Object => None,
        Passed::Int => Some(Width::WORD),
        Passed::Float => Some(Width::Float(8)),
    }
}

impl Builder<'_> {
    pub(super) fn is_frameless(&self) -> bool {
        self.start.frame.is_none()
    }

    /// How many more frames there could be above the region's own.
    pub(super) fn room(&mut self) -> Value {
        self.common.room.unwrap_or_else(|| {
            self.call(helper!(Thread::room_for_calls, Word).reading(Memory::SLOW), &[self.common.thread])
        })
    }

    /// The value of an owned object or marker, with the word that is at `offset` from `base` if it may be unboxed.
    fn receive(&mut self, object: Value, passed: Passed, base: Value, offset: i32) -> Val {
        let Some(width) = width(passed) else { return Val::Object(object, Known::ANYTHING) };
        let raw = self.load(base, offset, Memory::SCRATCH, width);
        self.number(raw, (passed == Passed::Int).then_some(Range::SIGNED), Boxed::Unsure { object, leaf: false })
    }

    /// The object or marker to hand over for `val`, and its word if it is passed as a number. One that
    /// `is_shared` gets its box now, so that both sides have the same one.
    fn hand_over(&mut self, val: Val, passed: Passed, is_shared: bool) -> (Value, Option<Value>) {
        let fits = |number: Number| match number.range {
            Some(range) => passed == Passed::Int && range.within(Range::SIGNED),
            None => passed == Passed::Float,
        };
        match val {
            Val::Number(number) if fits(number) => {
                let is_small = number.is_sure() && number.range.is_some_and(|range| range.within(Range::SMALL));
                let object = match number.boxed.value() {
                    _ if is_shared && !is_small => self.object(val),
                    boxed => boxed.unwrap_or(self.common.unboxed),
                };
                (object, Some(number.raw))
            }
            _ => (self.object(val), None),
        }
    }

    /// Starts a function that has no frame, by taking its arguments out of the array.
    pub(super) fn enter_frameless(&mut self) {
        let (code, array, mut offset) = (self.start.code, self.common.frame, 0);
        let mut next_word = || {
            offset += 8;
            offset
        };
        self.common.room = Some(self.load_word(array, 0, Memory::NONE));

        let function =
            self.emit(Op::LoadObject(Place { offset: next_word(), memory: Memory::NONE }, Cell::PLAIN), &[array]);
        let function = Val::Object(function, Known::of(types::function()));
        let mut slots = vec![Slot::Dirty(Val::Null); code.object.locals()];
        for (slot, &passed) in slots.iter_mut().zip(&code.convention().parameters) {
            let pointer = self.load_word(array, next_word(), Memory::NONE);
            let object = self.emit(Op::Adopt, &[pointer]);
            *slot = Slot::Dirty(self.receive(object, passed, array, width(passed).map_or(0, |_| next_word())));
        }
        self.state.frames.push(Frame::new(code, 0, Link::Call, function, slots));
        self.guard_recursion();
        let (floor, stack) = (self.address(Address::of(&STACK_FLOOR)), self.emit(Op::StackPointer, &[]));
        let floor = self.load_word(floor, 0, Memory::SLOW);
        let has_stack = self.compare_words(Condition::Unsigned(Comparison::Greater), stack, floor);
        self.guard(has_stack, true, Reason::Recursion);
        self.checked(Op::Poll, &[self.common.thread], Reason::Interrupted);
        self.goto(0);
    }

    /// Returns the value that such a function has left on its caller's stack.
    pub(super) fn return_frameless(&mut self) {
        self.write_back_globals();
        let (val, passed) = (self.pop(), self.start.code.convention().result);
        let (object, raw) = self.hand_over(val, passed, false);
        if let Some(raw) = raw {
            let place = self.address(Address::of(&RETURNED));
            let width = if self.out.graph.rep(raw) == Rep::Float { Width::Float(8) } else { Width::WORD };
            self.emit(Op::Store(Place { offset: 0, memory: Memory::SCRATCH }, width), &[place, raw]);
        }
        self.finish_region(object, 0);
    }

    /// Whether a function that is not inlined here can be called with no frame.
    pub(super) fn may_call_frameless(&mut self, code: &Rc<Code>) -> bool {
        // A real generator that is inlined does not show that it is running.
        let steps_real =
            self.state.frames[1..].iter().any(|frame| frame.is_generator && matches!(frame.owner, Val::Object(..)));
        !steps_real
            && self.site().raised.get() == 0
            && !self.learnt.not_inlined.contains(&Rc::as_ptr(code))
            && self.group.admits(code)
    }

    pub(super) fn call_frameless(&mut self, call: Invocation) -> Option<()> {
        let (linkage, convention) = (call.code.linkage.clone(), call.code.convention());
        self.rely_on_code(&call.code);
        let place = self.address(linkage.address());
        let entry = self.load_word(place, 0, Memory::SLOW);
        self.out.data.push(linkage);
        self.guard_differs(entry, 0, Reason::NotCompiled);
        let room = self.room();
        self.guard_room(room);
        self.credit(super::inlining::CALL_COST);

        self.give_up_peeling();
        self.write_back_globals();
        self.take_top(call.popped);
        let room = self.int_op_with(IntOp::Subtract, room, self.depth() as i64 + 1);
        let mut args = vec![room, self.object(call.function)];
        let copies = |val: Val, among: Val| matches!((val, among), (Val::Number(a), Val::Number(b)) if a.id == b.id);
        let operands = self.state.top().slots.len() - call.popped;
        for (&val, &passed) in call.locals.iter().zip(&convention.parameters) {
            let popped = self.state.top_mut().slots.split_off(operands);
            let is_shared = self.state.holds(|other| copies(val, other))
                || call
                    .locals
                    .iter()
                    .filter(|&&other| self.state.contains(other, &mut |part| copies(val, part)))
                    .count()
                    > 1;
            self.state.top_mut().slots.extend(popped);
            let (object, raw) = self.hand_over(val, passed, is_shared);
            args.extend([object].into_iter().chain(width(passed).map(|_| raw.unwrap_or(self.common.zero))));
        }
        let callee = Callee::new("a function with no frame", 0, Rep::Object)
            .with_array(args.len())
            .consuming(Consumes::Parameters)
            .writing(Memory::all() - Memory::SLOW - Memory::FRAME);
        args.extend([self.common.thread, entry]);
        self.discard(call.popped);
        self.state.globals.clear();
        let state = self.describe_state(false);
        let object = self.emit_exiting(Op::Call(callee), &args, Reason::Calling(call.link), state);
        let place = self.address(Address::of(&RETURNED));
        let result = self.receive(object, convention.result, place, 0);
        self.finish_call(call.link, result)
    }
}
