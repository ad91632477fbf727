//! Making the frames true before something that can run any code, and catching up afterwards.

use std::rc::Rc;

use backedge_runtime::layout::{FRAME_INSTRUCTION, FRAME_OBJECT};
use backedge_runtime::release;
use smallvec::SmallVec;

use super::Builder;
use super::state::{At, Slot};
use super::value::Val;
use crate::bytecode::{Op as Bytecode, Pc};
use crate::ir::{Consumes, Memory, Op, Reason, Value};

/// What a generic operation costs beyond CPython's own, in instructions of CPython.
const GENERIC_COST: i64 = 6;
/// An instruction that runs this much less often than its function is left to the interpreter, if
/// the function could not be inlined otherwise.
pub const RARITY: u32 = 200;

impl Builder<'_> {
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
            if count.saturating_mul(RARITY) < innermost.code.runs() && is_midway && self.is_trusted() {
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
        self.set_instruction(0, self.root_unit());
        if is_shown {
            self.show_frames();
        }
        Some(())
    }

    /// The code unit at which others see the region's frame. While what an instruction let go of is
    /// freed, that is still the instruction, although the frame has moved on.
    fn root_unit(&self) -> u32 {
        let (root, (code, pc)) = (&self.state.frames[0], &self.current);
        let last = if Rc::ptr_eq(code, &root.code) { *pc } else { root.pc.saturating_sub(1) };
        let has_moved_on = self.depth() == 0 && !self.state.pending.dropped.is_empty();
        root.code.bytecode[if has_moved_on { last } else { root.pc }].unit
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

    pub(super) fn note_anything_ran(&mut self) {
        self.state.pending.ran_anything = true;
        self.state.globals.clear();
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
}
