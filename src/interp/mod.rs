//! backedge's interpreter. It runs hot code on CPython's own frames and profiles it.
//!
//! It also runs the Python functions and generators that such code calls, so that they have a
//! profile when the compiler inlines them. Whatever it cannot run, it leaves to CPython.

mod calls;
mod delivery;
mod frames;
mod iteration;
mod native;

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use backedge_runtime::frame::Slot;
use backedge_runtime::layout::{CELL_VALUE, FUNCTION_CLOSURE, GENERATOR_CREATED};
use backedge_runtime::{
    Args, Frame, Generator, Object, Owned, Raises, Thread, api, dict, ops, peek, records, sequences, text, types,
};
use smallvec::SmallVec;

use crate::bytecode::{Loop, Op, Operation, Pc, Test};
use crate::code::{Code, Site, Special};
use crate::tiering::{self, Region};
pub use frames::Finished;
pub use native::{call_any, call_any_unpacked, call_bound, may_take_arguments, step_generator};

type Operands = SmallVec<Option<Object>, 8>;

/// What a frame does next.
pub enum Flow {
    /// Runs this instruction.
    At(Pc),
    /// Handles the exception that this instruction has raised.
    Raising(Pc),
    Done(Outcome),
}

impl Flow {
    /// The end of a frame that has returned a value, or has yielded it and is perhaps delegating.
    pub fn done(value: Owned, yielded: Option<bool>) -> Self {
        Self::Done(match yielded {
            Some(delegating) => Outcome::Yield { value, delegating },
            None => Outcome::Return(value),
        })
    }
}

/// Why a frame is no longer being run.
pub enum Outcome {
    Return(Owned),
    /// The frame is already at the instruction after the yield.
    Yield {
        value: Owned,
        delegating: bool,
    },
    /// No handler took the exception. `traced` if the frame needs no entry in its traceback.
    Raise {
        traced: bool,
    },
    /// CPython is to go on from the frame's instruction.
    Leave,
}

/// A frame that backedge is running.
#[derive(Clone, Copy)]
pub struct Activation<'a> {
    pub thread: Thread,
    pub frame: Frame,
    pub code: &'a Rc<Code>,
}

impl Activation<'_> {
    /// Runs the frame to its end, or until it leaves the loop `within`.
    pub fn run(self, mut flow: Flow, within: Option<&Loop>) -> Outcome {
        // A loop that yields on each iteration belongs to the region that starts at the yield.
        let mut looped = within.is_some();
        loop {
            let pc = match flow {
                Flow::At(pc) => pc,
                Flow::Raising(pc) => {
                    Site::bump(&self.code.site(pc).raised);
                    flow = self.unwind(pc, false);
                    continue;
                }
                Flow::Done(outcome) => return outcome,
            };
            let pc = match self.run_simple(pc, within) {
                Continue(pc) => pc,
                Break(pc) => return self.leave(pc),
            };
            let op = self.code.bytecode[pc].op;
            flow = self.execute(pc, op).unwrap_or(Flow::Raising(pc));
            if let (Op::BackEdge(header), Flow::At(_)) = (op, &flow)
                && (std::mem::replace(&mut looped, true) || self.frame.generator().is_none())
            {
                flow = Region::at_loop(self, header);
            }
        }
    }

    /// Runs the commonest instructions, up to one that is for `execute`, or else for CPython.
    #[inline(always)]
    fn run_simple(self, mut pc: Pc, within: Option<&Loop>) -> ControlFlow<Pc, Pc> {
        let (code, frame): (&Code, _) = (self.code, self.frame);
        let (first_unit, local) = (code.object.instruction(0), |index: u32| frame.slot(index as usize).object());
        loop {
            let (instruction, site) = (&code.bytecode[pc], code.site(pc));
            if instruction.entry.is_some() && !code.is_hidden() {
                let outside = within.is_some_and(|within| !within.contains(pc));
                if outside || code.is_watched.get() || !tiering::may_run(self.thread) {
                    return Break(pc);
                }
            }
            frame.set_instruction(first_unit.offset(2 * instruction.unit as i32));
            Site::bump(&site.count);
            tiering::count_instruction();
            match instruction.op {
                Op::Load(index) | Op::LoadChecked(index) if let Some(value) = local(index) => {
                    if site.is_sampled() {
                        site.record_result(value);
                    }
                    frame.push(value.own());
                }
                Op::Constant(constant) => frame.push(constant.own()),
                Op::Store(index) => {
                    site.record_overwritten(local(index));
                    drop(frame.replace(index as usize, frame.pop()));
                }
                Op::Branch { test, when, target } => {
                    let expected = if test == Test::True { Object::bool(true) } else { Object::none() };
                    if (*self.pop() == expected) == when {
                        Site::bump(&site.taken);
                        pc = target;
                        continue;
                    }
                }
                Op::Nop => {}
                Op::Pop => drop(frame.pop()),
                Op::PushNull => frame.push(Slot::NULL),
                _ => return Continue(pc),
            }
            pc += 1;
        }
    }

    /// Hands the frame to CPython, which runs the opcode that `pc` is the first part of.
    pub fn leave(self, pc: Pc) -> Outcome {
        self.frame.set_unit(self.code.bytecode[pc].entry.expect("CPython resumes only at the start of an opcode"));
        Outcome::Leave
    }

    fn decline(self, pc: Pc) -> Option<Flow> {
        Some(Flow::Done(self.leave(pc)))
    }

    fn unwind(self, pc: Pc, traced: bool) -> Flow {
        let instruction = &self.code.bytecode[pc];
        if !traced {
            self.frame.set_unit(instruction.unit);
        }
        let Some(handler) = instruction.handler else { return Flow::Done(Outcome::Raise { traced }) };
        if !traced {
            Frame::add_traceback();
        }
        self.frame.truncate(self.code.object.locals() + handler.depth as usize);
        if handler.pushes_position {
            self.frame.push(Slot::integer(self.frame.unit()));
        }
        self.frame.push(api::PyErr_GetRaisedException());
        Flow::At(handler.target)
    }

    /// The entry `depth` below the top of the stack, which the bytecode guarantees to be an object.
    #[inline(always)]
    fn peek(self, depth: u32) -> Object {
        self.frame.peek(depth as usize).object().expect("an operand is an object")
    }

    #[inline(always)]
    fn pop(self) -> Owned {
        self.frame.pop().into_owned().expect("an operand is an object")
    }

    #[inline(always)]
    fn discard(self, count: u32) {
        (0..count).for_each(|_| drop(self.frame.pop()));
    }

    /// Puts the top `count` entries in `operands`, deepest first, and records them as those of `pc`.
    #[inline(always)]
    fn gather(self, pc: Pc, count: u32, operands: &mut Operands) {
        /// Later operands, as of a long display, are rarely worth a guard.
        const PROFILED: usize = 12;
        let site = self.code.site(pc);
        for (index, depth) in (0..count as usize).rev().enumerate() {
            let operand = self.frame.peek(depth).object();
            operands.push(operand);
            operand.filter(|_| index < PROFILED).inspect(|&operand| site.record_operand(index, operand));
        }
    }

    fn operands(self, pc: Pc, count: u32) -> Operands {
        let mut operands = Operands::new();
        self.gather(pc, count, &mut operands);
        operands
    }

    #[inline(always)]
    fn push_result(self, pc: Pc, result: Owned) -> Flow {
        self.code.site(pc).record_result(*result);
        self.frame.push(result);
        Flow::At(pc + 1)
    }

    fn jump(self, pc: Pc, target: Pc) -> Flow {
        Site::bump(&self.code.site(pc).taken);
        Flow::At(target)
    }

    /// Runs one instruction. `None` if it raised.
    #[inline(always)]
    fn execute(self, pc: Pc, op: Op) -> Option<Flow> {
        let frame = self.frame;
        let local = |index: u32| frame.slot(index as usize).object();
        match op {
            Op::Nop | Op::Pop | Op::PushNull | Op::Constant(_) | Op::Store(_) | Op::Branch { .. } => {
                unreachable!("`run_simple` runs these")
            }
            Op::Resume => self.thread.handle_pending()?,
            Op::Copy(depth) => frame.push(frame.peek(depth as usize).duplicate()),
            Op::Swap(depth) => {
                let top = frame.pop();
                frame.push(frame.replace(frame.height() - depth as usize, top));
            }
            Op::Load(index) | Op::LoadChecked(index) => frame.push(self.unbound(index)?.own()),
            Op::Take(index) => frame.push(frame.replace(index as usize, Slot::NULL)),
            Op::Delete(index) => {
                local(index).or_else(|| self.unbound(index))?;
                frame.replace(index as usize, Slot::NULL);
            }
            Op::MakeCell(_) | Op::CopyFreeVariables(_) => set_up(frame, op)?,
            Op::LoadCell(index) => {
                let value = local(index)?.read::<Option<Object>>(CELL_VALUE).or_else(|| self.unbound(index))?;
                return Some(self.push_result(pc, value.own()));
            }
            Op::StoreCell(index) => {
                self.code.site(pc).record_overwritten(local(index)?.read(CELL_VALUE));
                drop(local(index)?.address().replace(CELL_VALUE, frame.pop().into_owned()));
            }
            Op::Jump(target) => return Some(Flow::At(target)),
            Op::BackEdge(header) => return self.thread.handle_pending().map(|()| Flow::At(header)),
            Op::ForIter(_) | Op::Next | Op::Send(_) => return self.step(pc, op),
            Op::Yield { delegating } => {
                frame.set_unit(self.code.bytecode[pc].unit + 1);
                return Some(Flow::Done(Outcome::Yield { value: self.pop(), delegating }));
            }
            Op::ReturnGenerator => {
                let take = |index| frame.replace(index, Slot::NULL).into_owned().into();
                let slots = (0..frame.height()).map(take);
                let generator = Generator::empty(frame.function().own(), frame.code());
                Generator(*generator).fill(self.code.bytecode[pc].unit + 1, GENERATOR_CREATED, slots);
                return Some(Flow::Done(Outcome::Return(generator)));
            }
            Op::Return => {
                self.code.site(pc).record_result(self.peek(0));
                return Some(Flow::Done(Outcome::Return(self.pop())));
            }
            Op::Raise if ops::can_raise(self.peek(0)) => {
                ops::raise(Args::of(&self.operands(pc, 1)), 0);
                return None;
            }
            Op::Reraise(depth) => {
                if let Some(unit) = frame.peek(depth as usize).as_integer() {
                    frame.set_unit(unit as u32);
                }
                api::PyErr_SetRaisedException(Some(self.pop()));
                return Some(self.unwind(pc, true));
            }
            Op::Call { count, keywords } => return self.call(pc, count, keywords),
            Op::Spread => {
                let operands = self.operands(pc, 4);
                if !self.peek(1).ty().is_list_or_tuple() {
                    frame.replace(frame.height() - 2, ops::spread(Args::of(&operands), 0)?.into());
                }
            }
            Op::CallUnpacked => return self.call_unpacked(pc),
            Op::LoadMethod(_) | Op::LoadSpecial(_) | Op::LoadSuperMethod { .. } => return self.load_method(pc, op),
            Op::Unpack { before, after } => return self.unpack(pc, before, after),
            Op::MergeKeywords if ops::merge_keywords(self.peek(1), self.peek(0)) != 0 => self.discard(1),
            Op::LoadField(field) => return Some(self.push_result(pc, field.get(*self.pop())?)),
            Op::StoreField(field) => field.set(*self.pop(), Some(self.pop())),
            Op::ClearField(field) => field.set(*self.pop(), None),
            Op::SpareResult => frame.push(records::spare_result(self.pop().read(records::RESULT.offset))),
            Op::StoreResult(index) => records::store_result(*self.pop(), index as usize, self.pop()),
            Op::Operation(Operation::DictUpdate(_)) if self.peek(0).ty() != types::dict() => return self.decline(pc),
            Op::Operation(operation) => return self.operate(pc, operation),
            Op::Raise | Op::MergeKeywords | Op::Unsupported(_) => return self.decline(pc),
        }
        Some(Flow::At(pc + 1))
    }

    #[cold]
    fn unbound(self, index: u32) -> Option<Object> {
        api::_PyEval_FormatExcUnbound(self.thread, self.code.object.0, index as i32);
        None
    }

    #[inline(never)]
    fn operate(self, pc: Pc, operation: Operation) -> Option<Flow> {
        let signature = operation.signature();
        let mut operands = Operands::new();
        self.gather(pc, signature.operands, &mut operands);
        if let Some(receiver) = Special::receiver(operation).and_then(|index| operands[index]) {
            if receiver.ty() == types::coroutine() {
                return self.decline(pc);
            }
            if operands.iter().flatten().any(|operand| !operand.ty().is_permanent())
                && let Some(flow) = self.call_special(pc, operation, receiver, &operands)
            {
                return Some(flow);
            }
            if matches!(operation, Operation::LoadItem | Operation::StoreItem) && receiver.ty() == types::dict() {
                self.code.site(pc).record_entry(|| dict::entry_index(receiver, self.peek(0)));
            }
            match (operation, &operands[..]) {
                (Operation::StoreItem, &[_, _, Some(key)]) => {
                    self.code.site(pc).record_overwritten(peek::item_if_simple(receiver, key))
                }
                (Operation::StoreAttribute(name), _) => {
                    self.code.site(pc).record_overwritten(peek::attribute_if_simple(receiver, name))
                }
                (Operation::LoadItem, &[_, Some(key)]) if peek::item_if_simple(receiver, key).is_none() => {
                    Site::bump(&self.code.site(pc).taken)
                }
                (Operation::LoadAttribute(name), _)
                    if self.code.site(pc).is_sampled() && peek::attribute_if_simple(receiver, name).is_none() =>
                {
                    Site::bump(&self.code.site(pc).taken)
                }
                (Operation::Binary(crate::bytecode::Binary::Add, in_place), &[_, Some(right)])
                    if let Some(sum) = self.concatenate(pc, receiver, right, in_place) =>
                {
                    return Some(self.push_result(pc, sum?));
                }
                _ => {}
            }
        }
        if let Some(depth) = signature.container {
            operands.insert(0, Some(self.peek(signature.operands + depth)));
        }
        let result = (signature.helper)(Args::of(&operands), signature.immediate);
        if operation.releases_left_first() && result.is_some() {
            let right = self.frame.pop();
            self.frame.push(self.frame.replace(self.frame.height() - 1, right));
        }
        self.discard(signature.operands - signature.kept);
        let result = result?;
        Some(if signature.has_result { self.push_result(pc, result) } else { Flow::At(pc + 1) })
    }

    /// Adds two lists or strs, of which the left may be used up. A str is when the next instruction
    /// stores over its only other reference.
    fn concatenate(self, pc: Pc, left: Object, right: Object, in_place: bool) -> Option<Raises> {
        let concatenate = match self.code.bytecode[pc + 1].op {
            _ if left.ty() != right.ty() => return None,
            _ if left.ty() == types::list() && !in_place => sequences::concatenate,
            Op::Store(index) if left.ty() == types::str() && self.frame.slot(index as usize).object() == Some(left) => {
                text::append
            }
            _ => return None,
        };
        let (right, left) = (self.pop(), self.pop());
        if let Op::Store(index) = self.code.bytecode[pc + 1].op
            && left.ty() == types::str()
        {
            self.frame.replace(index as usize, Object::none().own().into());
        }
        Some(concatenate(left, *right))
    }
}

/// Runs one of the instructions that give a new frame its cells.
#[inline]
fn set_up(frame: Frame, op: Op) -> Option<()> {
    match op {
        Op::MakeCell(index) => {
            drop(frame.replace(index as usize, api::PyCell_New(frame.slot(index as usize).object())?.into()))
        }
        Op::CopyFreeVariables(count) => {
            let cells = frame.function().read::<Object>(FUNCTION_CLOSURE).tuple_items();
            for (index, cell) in (frame.code().locals() - count as usize..).zip(cells) {
                frame.replace(index, cell.own().into());
            }
        }
        _ => {}
    }
    Some(())
}
