//! The generic path: calling the helper that the interpreter would, with the frame made true.

use backedge_runtime::{Address, native, ops, types};
use smallvec::SmallVec;

use super::Builder;
use super::syncing::RARITY;
use super::value::{Known, Val};
use crate::bytecode::{Binary, Handler, Op as Bytecode, Operation};
use crate::code::Site;
use crate::interp;
use crate::ir::{Callee, Consumes, Memory, Op, Reason, Rep, Value};

/// What a call costs during which signals are put off, in instructions of CPython.
const UNDISTURBED_COST: i64 = 3;
/// And what leaving native code does.
const EXIT_COST: i64 = 60;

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
            // A range multiplies the index by its step.
            Operation::LoadItem => self.is_class(1, types::range()),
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
