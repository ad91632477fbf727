//! A region's native code: running it, and learning from its exits.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use backedge_runtime::frame::Slot;
use backedge_runtime::layout::CELL_VALUE;
use backedge_runtime::native::{self, Entry, RETURNED};
use backedge_runtime::{Address, Args, Frame, Object, Owned, Thread, numbers};
use smallvec::SmallVec;

use super::Region;
use super::budget::Investment;
use super::earnings::Earnings;
use super::ledger::{Ledger, TOTALS};
use super::rebuild::{resume_after, resume_after_loop};
use super::settings::{config, instructions};
use crate::bytecode::{Op, Pc};
use crate::code::{Code, Passed, Site, Validity};
use crate::codegen::{DELEGATED, EXITED, Executable, Handover, YIELDED};
use crate::interp::{Activation, Flow};
use crate::ir::{FrameState, Reason};

/// Failures are counted in units of this much time, in which the interpreter runs this many instructions.
const FAILURE_TIME: Duration = Duration::from_micros(2);
const FAILURE_INSTRUCTIONS: u32 = 64;
/// The fewest failures that lead to a new compilation.
const LEAST_FAILURES: u32 = 20;

pub struct Exit {
    pub state: Rc<FrameState>,
    pub handover: Handover,
    pub reason: Reason,
    pub site: (Rc<Code>, Pc),
    failures: Cell<u32>,
    /// The site's fingerprint when it was built.
    fingerprint: u64,
    /// Its count in the report.
    counter: OnceCell<Rc<Cell<u64>>>,
}

impl Exit {
    pub(super) fn new(
        reason: Reason,
        site: (Rc<Code>, Pc),
        fingerprint: u64,
        state: Rc<FrameState>,
        handover: Handover,
    ) -> Self {
        Self { state, handover, reason, site, fingerprint, failures: Cell::new(0), counter: OnceCell::new() }
    }
}

/// How many more guards may fail before compiling again is the cheaper course.
pub(super) struct Patience {
    left: Cell<u32>,
    /// The count of interpreted instructions when a guard last failed.
    last_failure: Cell<u64>,
    compilations: u32,
}

impl Patience {
    pub fn new(compile_time: Duration, compilations: u32) -> Self {
        let least = if config().fail_guards.is_some() { u32::MAX } else { LEAST_FAILURES };
        let patience = Self { left: least.into(), last_failure: instructions().into(), compilations };
        patience.extend(compile_time);
        patience
    }

    /// Takes more of the compile time into account.
    pub fn extend(&self, compile_time: Duration) {
        if config().threshold.is_none() {
            let earned = (compile_time.div_duration_f32(FAILURE_TIME) as u32 / 2).saturating_mul(1 + self.compilations);
            self.left.set(self.left.get().saturating_add(earned));
        }
        self.last_failure.set(instructions());
    }

    pub fn never_run_out(&self) {
        self.left.set(u32::MAX);
    }

    /// Counts a failure, and says whether it was the last that could be borne.
    fn runs_out(&self, reason: Reason) -> bool {
        // What has been interpreted since the last failure is mostly that failure's doing.
        let interpreted = (instructions() - self.last_failure.replace(instructions())).min(10_000) as u32;
        // A callee that is being profiled again will soon be back.
        let cost = if config().threshold.is_some() || reason == Reason::NotCompiled {
            1
        } else {
            1 + interpreted / FAILURE_INSTRUCTIONS
        };
        self.left.set(self.left.get().saturating_sub(cost));
        self.left.get() == 0
    }
}

/// The word that native code has returned.
#[derive(Clone, Copy)]
pub struct Ending(usize);

impl Ending {
    /// The value that it returned or yielded, unless it took an exit.
    #[inline(always)]
    pub fn value(self) -> Option<Owned> {
        Object::at(self.0 & !usize::from(YIELDED | DELEGATED)).filter(|_| self.0 & EXITED == 0).map(Object::adopt)
    }

    /// For such a value that was yielded, whether the generator is delegating.
    #[inline(always)]
    pub fn yielded(self) -> Option<bool> {
        (self.0 as u8 & YIELDED != 0).then_some(self.0 as u8 & DELEGATED != 0)
    }
}

pub struct Unit {
    pub(super) executable: Executable,
    pub code: Rc<Code>,
    pub pc: Pc,
    /// What a frame's instruction and namespaces are when it is about to start here.
    pub instruction: Address,
    pub(super) namespaces: [Object; 2],
    pub(super) is_loop: bool,
    pub(super) is_frameless: bool,
    pub(super) earnings: Earnings,
    pub(super) investment: Investment,
    /// Whether its region has let go of it. It may still be running.
    pub(super) is_discarded: Cell<bool>,
    pub(super) validity: Rc<Validity>,
    pub(super) exits: Vec<Exit>,
    pub(super) ledger: Rc<Ledger>,
    pub(super) patience: Patience,
    pub(super) _data: Vec<Rc<dyn Any>>,
}

impl Unit {
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.validity.holds()
    }

    /// Whether it is valid, and no request, tool or setting has come since it was last run by its region.
    #[inline(always)]
    pub fn is_undisturbed(&self, thread: Thread) -> bool {
        self.validity.is_undisturbed(thread.eval_breaker())
    }

    /// Whether a frame can start here.
    #[inline(always)]
    pub fn fits(&self, frame: Frame) -> bool {
        self.instruction == frame.instruction() && self.namespaces == [frame.globals(), frame.builtins()]
    }

    /// Runs the code. `remaining` is how often its loop will go round, if that is known.
    #[inline(always)]
    pub fn call(&self, thread: Thread, frame: Frame, remaining: Option<u64>) -> Ending {
        TOTALS.entries.set(TOTALS.entries.get() + 1);
        let entries = self.ledger.entries.replace(self.ledger.entries.get() + 1);
        Ending(self.earnings.credit(entries, remaining, move || {
            if self.is_frameless {
                self.call_frameless(thread, frame)
            } else {
                Entry(self.executable.entry).call(frame.address(), thread)
            }
        }))
    }

    /// Moves the parameters out of a frame that has its cells, and calls the code that needs none.
    #[inline(never)]
    fn call_frameless(&self, thread: Thread, frame: Frame) -> usize {
        let (convention, word) =
            (self.code.convention(), |owned: Option<Owned>| owned.map_or(0, |it| it.leak().address().0));
        let mut array = SmallVec::<usize, 16>::from([thread.room_for_calls() as usize, frame.function().address().0]);
        let set_up = &self.code.bytecode.instructions[..self.pc as usize - 1];
        for (index, &passed) in convention.parameters.iter().enumerate() {
            let mut parameter = frame.replace(index, Slot::NULL).into_owned();
            if set_up.iter().any(|instruction| instruction.op == Op::MakeCell(index as u32)) {
                parameter = parameter.and_then(|cell| cell.address().replace(CELL_VALUE, None));
            }
            array.push(word(parameter));
            array.extend((passed != Passed::Object).then_some(0));
        }
        match Entry(self.executable.entry).call(Args::of(&array).0, thread) {
            result if result != native::unboxed().address().0 => result,
            _ if convention.result == Passed::Float => word(Some(numbers::box_float(RETURNED.get()))),
            _ => word(Some(numbers::box_int(RETURNED.get(), 0))),
        }
    }

    pub fn run(&self, activation: Activation, remaining: Option<u64>) -> Flow {
        if self.is_frameless && activation.frame.is_exposed() {
            return Flow::At(self.pc);
        }
        self.validity.expect(activation.thread.instrumentation_version());
        let call = || self.call(activation.thread, activation.frame, remaining);
        self.flow_after(activation, if config().timing { self.ledger.timed(call) } else { call() })
    }

    /// What the frame does next. A function with no frame has stashed its exit, and returned null.
    pub fn flow_after(&self, activation: Activation, ending: Ending) -> Flow {
        if let Some(value) = ending.value() {
            return Flow::done(value, ending.yielded());
        }
        match (ending.0 != 0).then(|| &self.exits[ending.0 >> 1]) {
            Some(exit)
                if exit.reason == Reason::Finished
                    && let [image] = &exit.state.frames[..] =>
            {
                resume_after_loop(exit, image, activation)
            }
            exit => resume_after(exit.map(|exit| (self, exit)), activation),
        }
    }

    /// Counts one of its exits, and has the region compiled again if that is due.
    pub(super) fn note_exit(&self, exit: &Exit) {
        if exit.reason != Reason::Finished {
            TOTALS.exits.set(TOTALS.exits.get() + 1);
            exit.counter.get_or_init(|| self.ledger.exit_counter(exit)).update(|count| count + 1);
        }
        // Rebuilding a deep recursion costs far more than running it with frames.
        let is_failure = exit.reason.is_failure() || self.is_frameless && exit.reason == Reason::Recursion;
        if is_failure && !self.is_discarded.get() {
            exit.failures.set(exit.failures.get() + 1);
            if self.patience.runs_out(exit.reason) {
                self.learn();
                Region::at(&self.code, self.pc, self.is_loop).discard(&self.code);
            }
        }
    }

    /// Marks the instructions whose guards would fail again, although their profile has seen why.
    fn learn(&self) {
        let total: u32 = self.exits.iter().map(|exit| exit.failures.get()).sum();
        let mut distrusted: Vec<&Site> = Vec::new();
        for exit in self.exits.iter().filter(|exit| exit.failures.get() > total / 16) {
            let (code, site) = (&exit.site.0, exit.site.0.site(exit.site.1));
            match exit.reason {
                Reason::Finalizer => site.runs_finalizers.set(true),
                Reason::FrameExposed => {
                    [&exit.state.frames[0].code, code].iter().for_each(|code| code.is_exposed.set(true))
                }
                Reason::Recursion => self.code.linkage.needs_frame.set(true),
                Reason::NotCompiled => {}
                Reason::ColdBranch if !matches!(code.bytecode[exit.site.1].op, Op::Branch { .. }) => {}
                _ if exit.fingerprint != site.fingerprint() => {}
                _ if distrusted.iter().any(|&known| std::ptr::eq(known, site)) => {}
                _ => distrusted.push(site),
            }
        }
        distrusted.iter().for_each(|site| site.distrust.set(site.distrust.get().saturating_add(1)));
    }
}
