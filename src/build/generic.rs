//! The generic path: calling the helper that the interpreter would, with the frame made true.

use std::rc::Rc;

use backedge_runtime::layout::{FRAME_INSTRUCTION, FRAME_OBJECT};
use backedge_runtime::{Address, native, ops, release, types};
use smallvec::SmallVec;

use super::Builder;
use super::state::{At, Slot};
use super::value::{Known, Val};
use crate::bytecode::{Binary, Handler, Op as Bytecode, Operation, Pc};
use crate::code::Site;
use crate::interp;
use crate::ir::{Callee, Consumes, Memory, Op, Reason, Rep, Value};

/// What a generic operation costs beyond CPython's own, in instructions of CPython.
const GENERIC_COST: i64 = 6;
/// And what a call does during which signals are put off.
const UNDISTURBED_COST: i64 = 3;
/// And what leaving native code does.
const EXIT_COST: i64 = 60;
/// An instruction that runs this much less often than its function is left to the interpreter, if
/// the function could not be inlined otherwise.
const RARITY: u32 = 200;

impl Builder<'_> {
    /// Builds an instruction that has no fast path.
    pub(super) fn generic(&mut self, op: Bytecode) {
        let built = match op {
            Bytecode::Operation(Operation::DictUpdate(_)) if !self.is_class(0, types::dict()) => None,
            Bytecode::Operation(operation) => self.generic_operation(operation),
            Bytecode::Call { count, keywords } => {
                let callable = self.peek(op.operands() as usize - 1);
                let class = self.sure_class(callable).or(callable.constant().map(|it| it.ty()));
                let helper = match (class.is_none_or(interp::may_take_arguments), keywords) {
                    (true, true) => helper!(interp::call_any::<true>, Object).consuming(Consumes::Array),
                    (true, false) => helper!(interp::call_any::<false>, Object).consuming(Consumes::Array),
                    (false, true) => helper!(ops::call_with_keywords, Object),
                    (false, false) => helper!(ops::call, Object),
                };
                self.generic_call(helper, count as usize, "a call")
            }
            Bytecode::Spread => self.generic_spread(),
            Bytecode::CallUnpacked => self.generic_call(
                helper!(interp::call_any_unpacked, Object).consuming(Consumes::Array),
                0,
                "a call with `*`",
            ),
            Bytecode::MergeKeywords => self.generic_merge(),
            Bytecode::Raise
                if self.class(0).is_some_and(|class| class.is_exception())
                    || self.class_operand(0).is_some_and(|class| class.is_exception()) =>
            {
                self.generic_raise()
            }
            Bytecode::LoadMethod(name) => self.generic_method(name),
            Bytecode::ForIter(_) | Bytecode::Next | Bytecode::Send(_) => self.generic_step(op),
            Bytecode::Unpack { before, after } => self.generic_unpack(before as usize, after),
            _ => None,
        };
        if built.is_none() && !self.ended {
            self.credit(-EXIT_COST);
            if !self.is_at_root() && self.site().count.get().saturating_mul(RARITY) >= self.current.0.runs() {
                self.give_up_inlining();
            }
            self.leave_here(Reason::Unsupported);
        }
    }

    fn generic_operation(&mut self, operation: Operation) -> Option<()> {
        let signature = operation.signature();
        self.make_frames_true(signature.description)?;
        let (count, popped) = (signature.operands as usize, (signature.operands - signature.kept) as usize);
        self.take_top(popped);
        let mut args = self.objects(count);
        if let Some(depth) = signature.container {
            args.insert(0, self.object_at(count + depth as usize));
        }
        let callee = Callee::new(signature.description, signature.helper as usize, Rep::Object).with_array(args.len());
        args.push(self.word(signature.immediate as i64));
        let earlier = self.state.pending.dropped.len();
        self.discard(popped);
        let result = self.run_anything(callee, &args);
        if let Some(operands) =
            self.state.pending.dropped.get_mut(earlier..).filter(|_| operation.releases_left_first())
        {
            operands.reverse();
        }
        if signature.has_result {
            let is_bool = matches!(
                operation,
                Operation::ToBool | Operation::Compare(_, true) | Operation::Contains(_) | Operation::ExceptionMatches
            );
            let result = if is_bool {
                Val::Bool(self.is_object(result, backedge_runtime::Object::bool(true)))
            } else {
                Val::Object(result, Known::ANYTHING)
            };
            self.push(result);
        }
        self.done(0)
    }

    fn generic_call(&mut self, callee: Callee, count: usize, what: &'static str) -> Option<()> {
        let entries = self.state.top().instruction().op.operands() as usize;
        self.make_frames_true(what)?;
        self.take_top(entries);
        let mut args = self.objects(entries);
        args.push(self.word(count as i64));
        self.discard(entries);
        let result = self.run_anything(callee.with_array(entries), &args);
        self.give(0, Val::Object(result, Known::ANYTHING))
    }

    fn generic_spread(&mut self) -> Option<()> {
        self.make_frames_true("`*` in a call")?;
        self.take_top(4);
        let mut args = self.objects(4);
        args.push(self.common.zero);
        let items = self.run_anything(helper!(ops::spread, Object).with_array(4), &args);
        let keywords = self.pop();
        self.discard(1);
        self.push(Val::Object(items, Known::of(types::tuple())));
        self.give(0, keywords)
    }

    fn generic_merge(&mut self) -> Option<()> {
        let args = (!self.is_wary()).then(|| self.objects(2))?;
        self.write_back_globals();
        self.checked(Op::Call(helper!(ops::merge_keywords, Word).writing(Memory::TABLE_SHAPE)), &args, Reason::Type);
        self.done(1)
    }

    fn generic_raise(&mut self) -> Option<()> {
        self.make_frames_true("`raise`")?;
        self.take_top(1);
        let args = [self.object_at(0), self.common.zero];
        self.discard(1);
        self.note_anything_ran();
        self.call(helper!(ops::raise, Nothing).with_array(1).writing(Memory::all()), &args);
        self.raised();
        Some(())
    }

    fn generic_method(&mut self, name: backedge_runtime::Object) -> Option<()> {
        self.make_frames_true("looking up a method")?;
        self.take_top(1);
        let args = [self.object_at(0), self.address(name.address()), self.address(Address::of(&native::SECOND_RESULT))];
        self.discard(1);
        let method = self.run_anything(helper!(ops::load_method, Object), &args);
        let is_unbound = self.load_word(args[2], 0, Memory::SCRATCH);
        let is_unbound = self.is_nonzero(is_unbound);
        let receiver = self.select(is_unbound, args[0], self.common.unbound);
        self.push(Val::Object(method, Known::ANYTHING));
        self.give(0, Val::Object(receiver, Known::NULLABLE))
    }

    fn generic_unpack(&mut self, before: usize, after: Option<u32>) -> Option<()> {
        self.make_frames_true("unpacking")?;
        self.take_top(1);
        let args = [self.object_at(0), self.word(before as i64), self.word(after.map_or(-1, i64::from))];
        self.discard(1);
        let items = self.run_anything(helper!(ops::unpack, Object), &args);
        self.let_go(Val::Object(items, Known::ANYTHING));
        for index in (0..before + after.map_or(0, |after| after as usize + 1)).rev() {
            let item = self.tuple_item(items, index);
            self.push(Val::Object(item, Known::ANYTHING));
        }
        self.done(0)
    }

    /// Whether no frame that Python could see is inlined.
    pub(super) fn is_at_root(&self) -> bool {
        !self.is_frameless() && self.state.frames[1..].iter().all(|frame| frame.code.is_hidden())
    }

    /// Notes that the frames that are inlined now must not be.
    pub(super) fn give_up_inlining(&mut self) {
        let inlined = self.state.frames[1..].iter().filter(|frame| !frame.code.is_hidden());
        self.learnt.not_inlined.extend(inlined.map(|frame| Rc::as_ptr(&frame.code)));
        (self.must_restart, self.learnt.needs_frame) = (true, true);
    }

    /// The innermost loop that the region's own frame is in.
    fn root_loop(&self) -> Option<Pc> {
        let root = &self.state.frames[0];
        root.code.bytecode.loops.iter().rev().find(|found| found.contains(root.pc)).map(|found| found.header)
    }

    /// Whether the code around here often makes its frame true.
    pub(super) fn is_calling_out(&self) -> bool {
        self.depth() == 0 && !self.learnt.calling_out.is_empty() && self.learnt.calling_out.contains(&self.root_loop())
    }

    /// Prepares for something that can run any code, and that ends the instruction. Fails if the interpreter had better run it.
    pub(super) fn make_frames_true(&mut self, what: &'static str) -> Option<()> {
        self.give_up_pretending();
        if self.ended {
            return None;
        }
        let (count, is_inlined) = (self.site().count.get(), !self.is_at_root());
        // An instruction that has already ended, or that may end some frames, cannot have them shown.
        let is_midway = self.state.pending.dropped.is_empty();
        let is_shown = is_inlined && is_midway && self.may_show_frames() && !self.may_end_frames();
        if is_inlined {
            let innermost = self.state.frames.iter().rfind(|frame| !frame.code.is_hidden())?;
            if count.saturating_mul(RARITY) < innermost.code.runs() && is_midway && self.site().distrust.get() == 0 {
                self.leave(Reason::Rare);
                return None;
            } else if !is_shown {
                self.give_up_inlining();
            }
        }
        self.note_generic(what);
        if !self.out.graph.blocks[self.block].is_cold {
            self.give_up_peeling();
            self.must_restart |= self.learnt.calling_out.insert(self.root_loop());
        }
        self.materialize_fragile();
        self.write_back_locals(0);
        self.write_back_globals();
        self.set_instruction(0, self.state.frames[0].instruction().unit);
        if is_shown {
            self.show_frames();
        }
        Some(())
    }

    fn may_end_frames(&self) -> bool {
        matches!(self.state.top().instruction().op, Bytecode::Next | Bytecode::Raise)
    }

    fn note_generic(&mut self, what: &'static str) {
        let frame = self.state.frames.iter().rfind(|frame| !frame.code.is_hidden()).unwrap_or(self.state.top());
        let (code, pc) = frame.code.visible(frame.pc).unwrap_or((frame.code.clone(), frame.pc));
        if !self.out.generic.iter().rev().take(64).any(|(known, at, _)| Rc::ptr_eq(known, &code) && *at == pc) {
            self.out.generic.push((code, pc, what));
            self.credit(-GENERIC_COST);
        }
    }

    pub(super) fn set_instruction(&mut self, frame: usize, unit: u32) {
        let (base, offset) = self.frame_base(frame);
        let instruction = self.address(self.state.frames[frame].code.object.instruction(unit));
        self.store_word(
            base,
            offset + FRAME_INSTRUCTION,
            if frame == 0 { Memory::NONE } else { Memory::RESUMPTION },
            instruction,
        );
    }

    /// Calls a helper that can run any code and that raises by returning null. The frames are true,
    /// and the operands have been popped.
    pub(super) fn run_anything(&mut self, callee: Callee, args: &[Value]) -> Value {
        let callee = callee.writing(Memory::all());
        self.note_anything_ran();
        match self.native_handler().filter(|_| self.site().raised.get() > 0) {
            Some(handler) => {
                let result = self.call(callee.nullable(), args);
                let has_raised = self.same(result, self.common.unbound);
                let is_rare = self.site().raised.get() < self.site().count.get() / 50;
                self.split(has_raised, [is_rare, false], |builder| builder.catch(handler));
                result
            }
            None => {
                let state = self.describe_state(true);
                self.emit_exiting(Op::Call(callee), args, self.reason_for_exception(), state)
            }
        }
    }

    pub(super) fn note_anything_ran(&mut self) {
        self.state.pending.ran_anything = true;
        self.state.globals.clear();
    }

    /// Ends the path with the exception that has been raised.
    pub(super) fn raised(&mut self) {
        match self.native_handler().filter(|_| self.site().raised.get() > 0) {
            Some(handler) => self.catch(handler),
            None => {
                // References that were let go must be held until the exit.
                let held: SmallVec<Value, 4> = self.take_dropped().into_iter().map(|(object, _)| object).collect();
                let state = self.describe_state(true);
                self.emit_exiting(Op::Leave, &held, self.reason_for_exception(), state);
                self.end();
            }
        }
    }

    /// The handler that native code could go to if the current instruction raised.
    fn native_handler(&self) -> Option<Handler> {
        let passes_through = self.state.frames[1..].iter().all(|frame| {
            frame.code.routine.is_some_and(|(routine, _)| routine.cleared_at_end.is_empty())
                && frame.link != crate::code::Link::Step
        });
        self.state.frames[0]
            .instruction()
            .handler
            .filter(|handler| passes_through && !handler.pushes_position && self.is_in_region(handler.target))
    }

    /// Native code could do better with an exception that it might catch, or that has to rebuild frames.
    fn reason_for_exception(&self) -> Reason {
        let is_avoidable = self.native_handler().is_some() || self.state.pending.shown.frames > 0;
        if is_avoidable { Reason::Raised } else { Reason::Propagated }
    }

    fn catch(&mut self, handler: Handler) {
        while self.depth() > 0 {
            self.pop_frame();
        }
        self.start.code.is_exposed.set(true);
        let exception = self.call(helper!(ops::catch, Object).writing(Memory::all()), &[]);
        self.discard(self.state.top().slots.len() - self.state.top().locals() - handler.depth as usize);
        self.push(Val::Object(exception, Known::ANYTHING));
        self.goto(handler.target);
    }

    /// Does what the last instruction left for after its end.
    pub(super) fn settle(&mut self) {
        let (mut ran_anything, mut dropped) =
            (std::mem::take(&mut self.state.pending.ran_anything), self.take_dropped());
        if self.site().runs_finalizers.get() && dropped.iter().any(|(_, leaf)| !leaf) {
            // The frame must not be known to hold what may have been written through `f_locals`.
            self.forget_locals_if(ran_anything);
            self.state.pending.dropped.push(Val::Null);
            if self.make_frames_true("freeing an object").is_some() {
                for (object, _) in std::mem::take(&mut dropped) {
                    self.call(
                        helper!(release::give_up, Nothing).writing(Memory::all()).consuming(Consumes::Operand(0)),
                        &[object],
                    );
                }
                self.state.globals.clear();
                ran_anything = true;
            }
            self.state.pending.dropped.clear();
        }
        if ran_anything {
            self.forget_locals_if(self.start.code.is_exposed.get());
            let borrowed = self.hide_frames();
            self.checked(Op::Recheck, &[&[self.common.thread], &borrowed[..]].concat(), Reason::Interrupted);
            let root = &self.state.frames[0];
            if root.slots[..root.locals()].iter().any(|slot| matches!(slot, Slot::Clean(_))) {
                self.guard_not_exposed(0);
            }
        }
        if dropped.iter().any(|(_, leaf)| !leaf) && !ran_anything {
            self.state.snapshot = None;
        }
        for (index, &(object, leaf)) in dropped.iter().enumerate() {
            if leaf {
                self.emit(Op::Drop, &[object])
            } else {
                // The exit lets go of the rest, in this order.
                let rest: SmallVec<Value, 4> =
                    dropped[index..].iter().filter(|(_, leaf)| !leaf).map(|&(object, _)| object).collect();
                self.checked(Op::Drop, &rest, Reason::Finalizer)
            };
        }
    }

    fn forget_locals_if(&mut self, condition: bool) {
        for at in (0..self.state.frames[0].locals()).filter(|_| condition).map(|index| At::Frame(0, index)) {
            if let Slot::Clean(_) = self.state.slot(at) {
                self.state.set(at, Slot::Stored);
            }
        }
    }

    /// Exits if the program has the frame object, through which it may read and write locals.
    pub(super) fn guard_not_exposed(&mut self, frame: usize) {
        let (base, offset) = self.frame_base(frame);
        let object = self.load_word(base, offset + FRAME_OBJECT, Memory::SLOW);
        self.guard_equals(object, 0, Reason::FrameExposed);
    }

    /// Calls a helper that runs no Python code, and raises by returning null. If it writes nothing, the
    /// interpreter then runs the instruction again, so it may also return null to decline.
    pub(super) fn attempt(&mut self, callee: Callee, args: &[Value]) -> Option<Value> {
        (self.site().raised.get() == 0 && self.site().distrust.get() < Site::OPAQUE).then(|| {
            if callee.writes.is_empty() {
                self.checked(Op::Call(callee), args, Reason::Raised)
            } else {
                self.raising(callee, args)
            }
        })
    }

    /// Calls a helper whose null result is an exception of the current instruction.
    pub(super) fn raising(&mut self, callee: Callee, args: &[Value]) -> Value {
        let state = self.describe_state(true);
        self.emit_exiting(Op::Call(callee), args, Reason::Raised, state)
    }

    /// The same for a helper that changes nothing at all, but may call `PyErr_CheckSignals`.
    pub(super) fn attempt_undisturbed(
        &mut self,
        helper: ops::Helper,
        immediate: usize,
        mut args: Vec<Value>,
    ) -> Option<Value> {
        (!self.site().has_seen_huge()).then_some(())?;
        self.credit(-UNDISTURBED_COST);
        let callee = helper!(ops::undisturbed, Object).with_array(args.len());
        args.extend([args.len(), helper as usize, immediate].map(|word| self.word(word as i64)));
        self.attempt(callee, &args)
    }

    /// An operation whose helper, on these operands, runs no Python code and changes nothing.
    pub(super) fn attempt_operation(&mut self, operation: Operation, known: Known) -> Option<()> {
        self.attempt_writing(operation, known, Memory::NONE)
    }

    /// The same for one that changes `memory`.
    pub(super) fn attempt_writing(&mut self, operation: Operation, known: Known, memory: Memory) -> Option<()> {
        let (signature, count) = (operation.signature(), operation.signature().operands as usize);
        let mut args = self.objects(count);
        let answers_signals = match operation {
            Operation::Binary(op, _) => {
                matches!(op, Binary::Multiply | Binary::FloorDivide | Binary::Divide | Binary::Modulo | Binary::Power)
            }
            _ => matches!(operation, Operation::Format | Operation::FormatWithSpec | Operation::Convert(_)),
        };
        let result = if answers_signals {
            self.attempt_undisturbed(signature.helper, signature.immediate, args.to_vec())?
        } else {
            args.push(self.word(signature.immediate as i64));
            let callee = Callee::new(signature.description, signature.helper as usize, Rep::Object);
            self.attempt(callee.with_array(count).writing(memory), &args)?
        };
        self.give(count - signature.kept as usize, Val::Object(result, known))
    }
}
