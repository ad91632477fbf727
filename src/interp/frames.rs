//! Running a frame that backedge has pushed or resumed, and taking it down.

use std::rc::Rc;

use backedge_runtime::layout::{GENERATOR_DELEGATING, GENERATOR_SUSPENDED};
use backedge_runtime::{Frame, Generator, Object, Owned, Raises, Thread, api, monitoring, types};

use super::{Activation, Flow, Outcome, set_up};
use crate::bytecode::HAS_UNMADE_ITERATORS;
use crate::code::Code;
use crate::tiering::{Region, may_run};

/// What a callee gave back.
pub enum Finished {
    /// A function returned this, or an iterator produced it.
    Value(Owned),
    /// An iterator ended; a generator did so by returning this.
    Ended(Option<Owned>),
    Raised,
}

impl From<Raises> for Finished {
    #[inline(always)]
    fn from(result: Raises) -> Self {
        result.map_or(Self::Raised, Self::Value)
    }
}

impl Finished {
    #[inline(always)]
    pub fn value(self) -> Raises {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

/// Whether backedge may run one more frame on this thread. If not, CPython runs it, and raises any
/// RecursionError.
#[inline(always)]
pub(super) fn has_room(thread: Thread) -> bool {
    thread.recursion_left() > 0 && thread.has_c_stack() && !backedge_runtime::hooks::has_other_evaluator()
}

/// Takes down an unlinked frame that has returned a value, or has yielded it and is perhaps delegating.
#[inline(always)]
pub(super) fn conclude(thread: Thread, frame: Frame, value: Owned, yielded: Option<bool>) -> Finished {
    let generator = frame.generator();
    match generator.zip(yielded) {
        Some((generator, delegating)) => generator.suspend(thread, delegating),
        None => frame.discard(thread),
    }
    if generator.is_some() && yielded.is_none() { Finished::Ended(Some(value)) } else { Finished::Value(value) }
}

/// The code of `object`, if that is a generator which can be resumed.
pub(super) fn generator_code(object: Object) -> Option<Rc<Code>> {
    (object.ty() == types::generator() && Generator(object).can_resume())
        .then(|| Code::of_frame(Generator(object).frame()))?
}

/// Sends `value` to a generator that can be resumed.
#[inline(always)]
pub(super) fn resume(thread: Thread, generator: Generator, code: &Rc<Code>, value: Owned) -> Finished {
    let callee = Activation { thread, frame: generator.frame(), code };
    let pc = code.bytecode.pc_at(callee.frame.unit());
    code.site(pc).height.set(Some(callee.frame.height() as u32));
    let is_ready = !HAS_UNMADE_ITERATORS || callee.frame.make_iterators_real().is_some();
    callee.frame.push(value);
    generator.enter(thread);
    let (depth, deepest) = code.nesting.get();
    code.nesting.set((depth + 1, deepest.max(depth + 1)));
    let finished = callee.finish(if is_ready { Region::at_start(callee, pc) } else { Flow::Raising(pc) });
    code.nesting.update(|(depth, deepest)| (depth - 1, deepest));
    finished
}

impl Activation<'_> {
    pub(super) fn has_room(self) -> bool {
        has_room(self.thread)
    }

    /// Runs a new frame to its end.
    #[inline(always)]
    pub(super) fn start(self) -> Finished {
        if !self.code.is_hidden() {
            self.frame.link(self.thread);
        }
        if self.code.is_hidden() || self.code.object.is_generator() {
            return self.finish(Flow::At(0));
        }
        let body = self.code.bytecode.body;
        self.finish(if self.prepare().is_some() { Region::at_start(self, body) } else { Flow::Raising(body - 1) })
    }

    /// Does what comes before the body of a function, and says whether other code may have run meanwhile.
    pub(super) fn prepare(self) -> Option<bool> {
        let body = self.code.bytecode.body;
        let ready = (0..body - 1).try_for_each(|pc| set_up(self.frame, self.code.bytecode[pc].op));
        self.frame.set_unit(self.code.bytecode[body - 1].unit);
        ready?;
        if self.thread.has_requests() { self.thread.handle_pending().map(|()| true) } else { Some(false) }
    }

    /// Runs a frame that backedge pushed or resumed from `flow` to its end, and takes it down.
    pub fn finish(self, flow: Flow) -> Finished {
        let Self { thread, frame, code } = self;
        let outcome = if let Flow::Done(outcome) = flow { outcome } else { self.run(flow, None) };
        let generator = frame.generator();
        match outcome {
            Outcome::Return(value) => {
                self.unlink();
                conclude(thread, frame, value, None)
            }
            Outcome::Yield { value, delegating } => {
                self.unlink();
                conclude(thread, frame, value, Some(delegating))
            }
            Outcome::Raise { traced } => self.fail(traced),
            Outcome::Leave => {
                assert!(!code.is_hidden(), "the prelude uses only what the interpreter runs");
                self.unlink();
                match (frame.finish_in_cpython(thread), generator.map(Generator::state)) {
                    (result, None | Some(GENERATOR_SUSPENDED | GENERATOR_DELEGATING)) | (result @ None, _) => {
                        result.into()
                    }
                    (returned, _) => Finished::Ended(returned),
                }
            }
        }
    }

    #[inline(always)]
    fn unlink(self) {
        if !self.code.is_hidden() {
            self.frame.unlink(self.thread);
        }
    }

    #[cold]
    fn fail(self, traced: bool) -> Finished {
        let mut finished = Finished::Raised;
        if let Some((routine, _)) = self.code.routine {
            let raised = |class| api::PyErr_ExceptionMatches(class) != 0;
            if let Some(iterator) = self.frame.slot(0).object().filter(|_| !routine.cleared_at_end.is_empty()) {
                let has_ended =
                    raised(api::PyExc_StopIteration) || routine.ends_on_index_error && raised(api::PyExc_IndexError);
                // What clears its field for any exception also lets it through.
                if has_ended && !routine.is_cleared_by_errors {
                    api::PyErr_Clear();
                    finished = Finished::Ended(None);
                }
                if has_ended || routine.is_cleared_by_errors {
                    routine.cleared_at_end.iter().for_each(|field| field.set(iterator, None));
                }
            }
        } else if !traced {
            Frame::add_traceback();
        }
        self.frame.truncate(self.code.object.locals());
        if !self.code.is_hidden() && !may_run(self.thread) {
            monitoring::report_unwinding(self.frame);
        }
        self.unlink();
        self.frame.discard(self.thread);
        finished
    }
}
