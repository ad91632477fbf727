//! Generic operations in inlined functions, whose frames are shown for the length of each.

use std::rc::Rc;

use backedge_runtime::shown::{self, Outline};
use rustc_hash::{FxHashMap, FxHashSet};

use super::inlining::SMALL_CALLEE;
use super::state::At;
use super::{Builder, Position};
use crate::code::Code;
use crate::ir::{Memory, Op, Reason, Value};

/// A function that would be shown more often than this in each call is better called with a real frame.
const MOST_PER_CALL: f32 = 2.2;
/// What showing one frame costs, in instructions of CPython.
const FRAME_COST: i64 = 2;

/// The frames that are being shown, and the objects that they borrow.
#[derive(Clone, Default)]
pub struct Shown {
    pub frames: usize,
    pub borrowed: Vec<Value>,
}

/// How often each inlined function is shown in one of its calls, and for which instructions.
#[derive(Default)]
pub struct Tally {
    per_call: FxHashMap<*const Code, f32>,
    counted: FxHashSet<(*const Code, Position)>,
}

impl Builder<'_> {
    /// The inlined frames that Python could see, by their depth.
    fn visible_inlined(&self) -> Vec<usize> {
        (1..=self.depth()).filter(|&depth| !self.state.frames[depth].code.is_hidden()).collect()
    }

    /// Whether the inlined frames can be shown for the current instruction. Generators have frames of their own.
    pub(super) fn may_show_frames(&self) -> bool {
        let is_fit = |frame: &super::state::Frame| {
            // A second copy of a longer function would cost more to compile than its call does.
            let is_copy = frame.code.has_native_entry.get() && frame.code.profiled_size() > SMALL_CALLEE;
            (frame.code.is_hidden() || !is_copy)
                && !frame.is_generator
                && !frame.code.is_exposed.get()
                && !frame.code.object.may_recurse()
        };
        !self.is_frameless() && self.site().raised.get() == 0 && self.state.frames[1..].iter().all(is_fit)
    }

    /// Notes that the innermost function which is shown too often must not be inlined.
    fn weigh_showing(&mut self) {
        let (position, mut times) = ((Rc::as_ptr(&self.current.0), self.current.1), 1.0);
        for frame in self.state.frames[1..].iter().rev() {
            let code = Rc::as_ptr(&frame.code);
            times *= frame.site().count.get() as f32 / frame.code.runs().max(1) as f32;
            if !frame.code.is_hidden() && self.showings.counted.insert((code, position)) {
                let total = self.showings.per_call.entry(code).or_default();
                *total += times;
                if *total > MOST_PER_CALL {
                    self.learnt.not_inlined.insert(code);
                    self.must_restart = true;
                    return;
                }
            }
        }
    }

    pub(super) fn show_frames(&mut self) {
        self.weigh_showing();
        let (depths, mut args) = (self.visible_inlined(), Vec::new());
        for &depth in &depths {
            args.push(self.object(self.state.frames[depth].owner));
            for index in 0..self.state.frames[depth].locals() {
                let local = self.read(At::Frame(depth, index), true);
                args.push(self.object(local));
            }
        }
        let frames = depths.iter().map(|&depth| &self.state.frames[depth]);
        let outline = Outline::new(frames.map(|frame| (frame.code.object, frame.instruction().unit)));
        let (callee, borrowed) =
            (helper!(shown::show, Word).with_array(args.len()).writing(Memory::SCRATCH), args.clone());
        args.extend([self.keep(outline), self.common.thread]);
        self.checked(Op::Call(callee), &args, Reason::FrameExposed);
        self.state.pending.shown = Shown { frames: depths.len(), borrowed };
        self.credit(-FRAME_COST * depths.len() as i64);
    }

    /// Ends that, or exits if one of the frames has to go on. Gives what they borrowed, which must outlive this.
    pub(super) fn hide_frames(&mut self) -> Vec<Value> {
        if self.state.pending.shown.frames > 0 {
            let args = [self.common.thread, self.word(self.state.pending.shown.frames as i64)];
            self.checked(Op::Call(helper!(shown::hide, Word).writing(Memory::SLOW)), &args, Reason::FrameExposed);
        }
        std::mem::take(&mut self.state.pending.shown).borrowed
    }
}
