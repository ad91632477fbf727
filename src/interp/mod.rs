//! backedge's interpreter. It runs hot code on CPython's own frames and profiles it.
//!
//! It also runs the Python functions and generators that such code calls, so that they have a
//! profile when the compiler inlines them. Whatever it cannot run, it leaves to CPython.

mod calls;
mod delivery;
mod frames;
mod iteration;
mod native;
mod operations;

use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use backedge_runtime::frame::Slot;
use backedge_runtime::layout::{CELL_VALUE, FUNCTION_CLOSURE, GENERATOR_CREATED};
use backedge_runtime::{Args, Frame, Generator, Object, Owned, Thread, api, ops, records};

use crate::bytecode::{Loop, Op, Pc, Test};
use crate::code::{Code, Site};
use crate::tiering::{self, Region};
pub use frames::Finished;
pub use native::{call_any, call_any_unpacked, call_bound, may_take_arguments, step_generator};

/// Calls `body` with room for this many operands.
#[inline(always)]
fn with_room<T>(count: u32, body: impl FnOnce(&mut [Option<Object>]) -> T) -> T {
    let (mut few, mut many) = ([None; 8], Vec::new());
    body(few.get_mut(..count as usize).unwrap_or_else(|| {
        many.resize(count as usize, None);
        &mut many
    }))
}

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
            flow = match flow {
                Flow::At(pc) => match self.run_straight(pc, within) {
                    Break(flow) => flow,
                    Continue(header) if std::mem::replace(&mut looped, true) || self.frame.generator().is_none() => {
                        Region::at_loop(self, header)
                    }
                    Continue(header) => Flow::At(header),
                },
                Flow::Raising(pc) => {
                    Site::bump(&self.code.site(pc).raised);
                    self.unwind(pc, false)
                }
                Flow::Done(outcome) => return outcome,
            }
        }
    }

    #[inline(always)]
    fn may_go_on(self) -> bool {
        !self.code.is_watched.get() && tiering::may_run(self.thread) || self.code.is_hidden()
    }

    /// Runs instructions up to a back edge, and gives its header; or up to one that raises, or ends the run.
    #[inline(always)]
    fn run_straight(self, mut pc: Pc, within: Option<&Loop>) -> ControlFlow<Flow, Pc> {
        let (frame, instructions, sites) = (self.frame, &self.code.bytecode.instructions[..], self.code.sites());
        let (first_unit, local) = (self.code.object.instruction(0), |index: u32| frame.slot(index as usize).object());
        // The instructions at which there is no reason to go back to CPython.
        let mut clear = if self.may_go_on() { within.map_or(0..Pc::MAX, Loop::stretch) } else { 0..0 };
        loop {
            let (instruction, site) = (&instructions[pc as usize], &sites[pc as usize]);
            if !clear.contains(&pc)
                && instruction.entry.is_some()
                && !self.code.is_hidden()
                && !(within.is_none_or(|within| within.contains(pc)) && self.may_go_on())
            {
                return Break(Flow::Done(self.leave(pc)));
            }
            Site::bump(&site.count);
            tiering::count_instruction();
            // These can neither raise nor run other code.
            match instruction.op {
                Op::Load(index) if let Some(value) = local(index) => {
                    if site.is_sampled() {
                        site.record_result(value);
                    }
                    frame.push(value.own());
                    pc += 1;
                    continue;
                }
                Op::Constant(constant) => {
                    frame.push(constant.own());
                    pc += 1;
                    continue;
                }
                _ => frame.set_instruction(first_unit.offset(2 * instruction.unit as i32)),
            }
            pc = match instruction.op {
                Op::Store(index) => {
                    site.record_overwritten(local(index));
                    drop(frame.replace(index as usize, frame.pop()));
                    pc + 1
                }
                Op::Branch { test, when, target } => {
                    let expected = if test == Test::True { Object::bool(true) } else { Object::none() };
                    let is_taken = (*self.pop() == expected) == when;
                    is_taken.then(|| Site::bump(&site.taken)).map_or(pc + 1, |()| target)
                }
                Op::Nop => pc + 1,
                Op::BackEdge(header) => {
                    return self.thread.handle_pending().map_or(Break(Flow::Raising(pc)), |()| Continue(header));
                }
                _ => match self.execute(pc, site, &instruction.op) {
                    Some(Flow::At(next)) => next,
                    flow => return Break(flow.unwrap_or(Flow::Raising(pc))),
                },
            };
            if !self.may_go_on() {
                clear = 0..0;
            }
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

    /// Fills `operands` from the top of the stack, deepest first, and records them.
    #[inline(always)]
    fn gather(self, site: &Site, operands: &mut [Option<Object>]) {
        /// Later operands, as of a long display, are rarely worth a guard.
        const PROFILED: usize = 12;
        let count = operands.len();
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = self.frame.peek(count - 1 - index).object();
            if let Some(operand) = *operand
                && index < PROFILED
            {
                site.record_operand(index, operand);
            }
        }
    }

    #[inline(always)]
    fn operands<const COUNT: usize>(self, site: &Site) -> [Option<Object>; COUNT] {
        let mut operands = [None; COUNT];
        self.gather(site, &mut operands);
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
    fn execute(self, pc: Pc, site: &Site, op: &Op) -> Option<Flow> {
        let frame = self.frame;
        let local = |index: u32| frame.slot(index as usize).object();
        match *op {
            Op::Nop | Op::Constant(_) | Op::Store(_) | Op::Branch { .. } | Op::BackEdge(_) => {
                unreachable!("`run_straight` runs these")
            }
            Op::Pop => drop(frame.pop()),
            Op::PushNull => frame.push(Slot::NULL),
            Op::Resume => self.thread.handle_pending()?,
            Op::Copy(depth) => frame.push(frame.peek(depth as usize).duplicate()),
            Op::Swap(depth) => {
                let top = frame.pop();
                frame.push(frame.replace(frame.height() - depth as usize, top));
            }
            Op::Load(index) | Op::LoadChecked(index) => {
                return Some(self.push_result(pc, local(index).or_else(|| self.unbound(index))?.own()));
            }
            Op::Take(index) => frame.push(frame.replace(index as usize, Slot::NULL)),
            Op::Delete(index) => {
                local(index).or_else(|| self.unbound(index))?;
                frame.replace(index as usize, Slot::NULL);
            }
            Op::MakeCell(_) | Op::CopyFreeVariables(_) => set_up(frame, *op)?,
            Op::LoadCell(index) => {
                let value = local(index)?.read::<Option<Object>>(CELL_VALUE).or_else(|| self.unbound(index))?;
                return Some(self.push_result(pc, value.own()));
            }
            Op::StoreCell(index) => {
                site.record_overwritten(local(index)?.read(CELL_VALUE));
                drop(local(index)?.address().replace(CELL_VALUE, frame.pop().into_owned()));
            }
            Op::Jump(target) => return Some(Flow::At(target)),
            Op::ForIter(_) | Op::Next | Op::Send(_) => return self.step(pc, *op),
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
                site.record_result(self.peek(0));
                return Some(Flow::Done(Outcome::Return(self.pop())));
            }
            Op::Raise if ops::can_raise(self.peek(0)) => {
                ops::raise(Args::of(&self.operands::<1>(site)), 0);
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
                let operands = self.operands::<4>(site);
                if !self.peek(1).ty().is_list_or_tuple() {
                    frame.replace(frame.height() - 2, ops::spread(Args::of(&operands), 0)?.into());
                }
            }
            Op::CallUnpacked => return self.call_unpacked(pc),
            Op::LoadMethod(_) | Op::LoadSpecial(_) | Op::LoadSuperMethod { .. } => return self.load_method(pc, *op),
            Op::Unpack { before, after } => return self.unpack(pc, before, after),
            Op::MergeKeywords if ops::merge_keywords(self.peek(1), self.peek(0)) != 0 => self.discard(1),
            Op::LoadField(field) => return Some(self.push_result(pc, field.get(*self.pop())?)),
            Op::StoreField(field) => field.set(*self.pop(), Some(self.pop())),
            Op::ClearField(field) => field.set(*self.pop(), None),
            Op::SpareResult => frame.push(records::spare_result(self.pop().read(records::RESULT.offset))),
            Op::StoreResult(index) => records::store_result(*self.pop(), index as usize, self.pop()),
            Op::Operation(ref operation) => return self.operation(pc, site, operation),
            Op::Raise | Op::MergeKeywords | Op::Unsupported(_) => return self.decline(pc),
        }
        Some(Flow::At(pc + 1))
    }

    #[cold]
    fn unbound(self, index: u32) -> Option<Object> {
        api::_PyEval_FormatExcUnbound(self.thread, self.code.object.0, index as i32);
        None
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
