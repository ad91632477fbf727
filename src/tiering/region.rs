//! A loop, or the rest of a function from one place, and when it is compiled or given up.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use backedge_runtime::hooks::Reply;
use backedge_runtime::{Frame, records};

use super::ledger::{Ledger, TOTALS, running_time};
use super::payoff::History;
use super::settings::{config, instructions, may_run};
use super::unit::{Refusal, Unit};
use super::{budget, direct, naps};
use crate::Tier;
use crate::build::Start;
use crate::bytecode::{ITERATOR_SLOTS, Loop, Op, Pc};
use crate::code::{self, Code};
use crate::interp::{Activation, Flow};
use crate::report::Kind;

/// The fewest visits in the interpreter before a loop is compiled.
const HOT_LOOP: u32 = 250;
/// Next to this many iterations, the cost of a call is nothing.
const LONG_LOOP: u32 = 120;
/// A function waits longer, since a loop that calls it may yet inline it.
const HOT_FUNCTION: u32 = 1000;
/// Visits for which no profile must have changed, and that a new profile gets.
const SETTLING: u32 = 40;
/// The budget is looked at again after this many runs of a region.
const REVIEW_PERIOD: u64 = 64;
/// A loop that goes round faster than this may take a nap, for which it is credited with these runs.
const BRISK_ITERATION: Duration = Duration::from_micros(40);
const NAP_CREDIT: u64 = 8000;
/// The most instructions of a function that is profiled before it is warm.
const SMALL_FUNCTION: usize = 80;
/// A region that has been compiled this often is given up.
const MAX_COMPILATIONS: u32 = 12;
/// Coming from CPython and going back costs about as much as this many of its instructions.
const ENTRY_COST: u64 = 60;
/// Time in native code that counts as the work of one instruction.
const WORK_TIME: Duration = Duration::from_nanos(5);
/// How many entries from CPython are watched to see whether they pay.
const TRIAL_ENTRIES: u64 = 48;

pub struct Region {
    pc: Pc,
    kind: Kind,
    is_for: bool,
    unit: RefCell<Option<Rc<Unit>>>,
    /// Visits in the interpreter since it was last compiled, and the one at which a profile last changed.
    visits: Cell<u32>,
    changed_at: Cell<u32>,
    changes: Cell<u64>,
    put_off_until: Cell<u32>,
    /// Its visits without native code, in CPython too.
    runs: Cell<u64>,
    settled_entries: Cell<u64>,
    /// Back edges for which CPython keeps the loop.
    left_to_cpython: Cell<u64>,
    first_visit: Duration,
    reviewed_at: Cell<Duration>,
    compilations: Cell<u32>,
    is_given_up: Cell<bool>,
    /// Whether interpreting it leads to native code, which CPython might not reach.
    has_native_parts: Cell<bool>,
    balance: Cell<i64>,
    /// Entries from CPython, and the work that they did, in instructions.
    trial: Cell<(u64, u64)>,
    ledger: OnceCell<Rc<Ledger>>,
}

impl Region {
    fn new(code: &Code, pc: Pc, kind: Kind) -> Box<Self> {
        Box::new(Self {
            pc,
            kind,
            is_for: kind == Kind::Loop
                && code.bytecode.loop_at(pc).is_some_and(|found| !found.yields)
                && matches!(code.bytecode[pc].op, Op::ForIter(_)),
            unit: RefCell::default(),
            visits: Cell::new(0),
            changed_at: Cell::new(0),
            changes: Cell::new(0),
            put_off_until: Cell::new(0),
            runs: Cell::new(0),
            settled_entries: Cell::new(0),
            left_to_cpython: Cell::new(0),
            first_visit: running_time(),
            reviewed_at: Cell::new(running_time()),
            compilations: Cell::new(0),
            is_given_up: Cell::new(false),
            has_native_parts: Cell::new(false),
            balance: Cell::new(0),
            trial: Cell::new((0, 0)),
            ledger: OnceCell::new(),
        })
    }

    #[inline]
    pub(super) fn of_loop(code: &Rc<Code>, header: Pc) -> &Self {
        code.site(header).loop_region.get_or_init(|| {
            let region = Self::new(code, header, Kind::Loop);
            region.ledger(code);
            region
        })
    }

    #[inline]
    pub(super) fn of_entry(code: &Code, pc: Pc) -> &Self {
        code.site(pc).entry_region.get_or_init(|| {
            Self::new(code, pc, if code.object.is_generator() { Kind::Generator } else { Kind::Function })
        })
    }

    pub(super) fn ledger(&self, code: &Rc<Code>) -> &Rc<Ledger> {
        self.ledger.get_or_init(|| Ledger::open(code, self.pc, self.kind))
    }

    /// Counts a call of this code, and says whether backedge should run it and not leave it to CPython.
    #[inline]
    pub fn wants_calls(code: &Code) -> bool {
        let calls = code.calls.replace(code.calls.get() + 1);
        if calls.is_multiple_of(REVIEW_PERIOD) {
            budget::review();
        }
        // A small function gets a profile early, for whoever will inline it.
        let is_worth_a_look = calls < SETTLING.into() && code.bytecode.instructions.len() <= SMALL_FUNCTION;
        !code.is_unprofitable.get()
            && (calls >= budget::runs_needed().max(code.calls_needed.get())
                || is_worth_a_look
                || code.has_native_entry.get())
    }

    /// Counts an iteration of a loop, and says whether it has run, or will run, often enough to be taken over.
    fn is_warm(&self, frame: Frame) -> bool {
        let runs = self.runs.replace(self.runs.get() + 1);
        if runs.is_multiple_of(REVIEW_PERIOD) && self.compilations.get() == 0 {
            budget::review();
            let promised = self.remaining(frame).unwrap_or(0).min(1 << 40);
            if runs < budget::runs_needed() && promised >= budget::runs_needed() {
                self.runs.set(runs + 1 + promised);
            }
        }
        self.runs.get() > budget::runs_needed() || self.compilations.get() > 0 || self.has_native_parts.get()
    }

    fn note_native_parts(&self, code: &Code, has_any: bool) {
        if self.kind == Kind::Loop { &self.has_native_parts } else { &code.has_native_entry }.set(has_any);
    }

    /// The iterations that a `for` loop still has to run, if its iterator tells.
    fn remaining(&self, frame: Frame) -> Option<u64> {
        let (top, iterator) = self.is_for.then(|| (frame.peek(0), frame.peek(ITERATOR_SLOTS as usize - 1).object()))?;
        match top.as_integer() {
            Some(index) => Some(iterator?.size().saturating_sub(index) as u64),
            None => records::remaining(iterator?),
        }
    }

    /// Runs the loop whose header the frame has jumped back to, if it has native code.
    #[inline]
    pub fn at_loop(activation: Activation, header: Pc) -> Flow {
        let is_stepped = ITERATOR_SLOTS == 2 && matches!(activation.code.bytecode[header].op, Op::ForIter(_));
        if is_stepped && activation.frame.make_iterator_real(1).is_none() {
            return Flow::Raising(header);
        }
        Self::of_loop(activation.code, header).visit(activation)
    }

    /// The same for a frame that starts, or is resumed, at `pc`.
    #[inline(always)]
    pub fn at_start(activation: Activation, pc: Pc) -> Flow {
        Self::of_entry(activation.code, pc).visit(activation)
    }

    fn visit(&self, activation: Activation) -> Flow {
        let unit = self.unit.borrow().clone();
        match unit.filter(|unit| unit.is_valid() && may_run(activation.thread) && config().tier == Tier::Jit) {
            Some(unit) => {
                if self.kind != Kind::Loop && !activation.code.is_hidden() {
                    direct::remember(&unit);
                }
                unit.run(activation, self.remaining(activation.frame))
            }
            None => self.visit_without_code(activation),
        }
    }

    #[inline(never)]
    fn visit_without_code(&self, activation: Activation) -> Flow {
        let config = config();
        if config.tier != Tier::Jit || !may_run(activation.thread) || activation.code.is_watched.get() {
            return Flow::At(self.pc);
        }
        if self.unit.borrow().is_some() {
            self.discard();
        }
        if self.is_given_up.get()
            || self.kind == Kind::Loop && !activation.code.is_hidden() && !self.is_warm(activation.frame)
        {
            return Flow::to_cpython(activation, self.pc);
        }
        let visits = self.visits.get().saturating_add(1);
        self.visits.set(visits);
        if visits % 8 == 1 && self.balance.replace(budget::balance()) < budget::balance() && visits > 1 {
            self.note_native_parts(activation.code, true);
        }
        if self.changes.replace(code::changes()) != code::changes() {
            self.changed_at.set(visits);
        }
        let usual = if self.compilations.get() > 0 {
            SETTLING
        } else if self.kind == Kind::Loop {
            HOT_LOOP
        } else {
            HOT_FUNCTION
        };
        let hot = config.threshold.map_or(usual, |threshold| threshold.clamp(4, usual));
        let has_settled = visits - self.changed_at.get() >= SETTLING.min(hot / 2) || visits >= 2 * hot;
        if visits < hot.max(self.put_off_until.get()) || !has_settled {
            return Flow::At(self.pc);
        }
        let history = self.history(activation);
        match self.compile(activation, history) {
            Ok(unit) => {
                self.unit.replace(Some(unit.clone()));
                unit.run(activation, self.remaining(activation.frame))
            }
            Err(Refusal::NotYet { factor, has_native_parts }) => {
                self.note_native_parts(activation.code, has_native_parts);
                // The next run of a loop is judged afresh. CPython finishes this one faster than the interpreter.
                let rest = history
                    .remaining
                    .filter(|&rest| rest > u64::from(HOT_LOOP) && !history.is_repeated && !activation.code.is_hidden());
                let until = (visits as f32 * (factor * 1.25).min(3.0)) as u32;
                self.put_off_until.set(if rest.is_some() { visits + SETTLING } else { until });
                // And there is no budget for interpreting meanwhile, if there is none for compiling.
                let rest = rest.or(Some(u64::from(until))
                    .filter(|_| budget::runs_needed() > 0 && !has_native_parts && !activation.code.is_hidden())
                    .map(|until| until.max(history.runs)));
                if self.kind != Kind::Loop {
                    activation.code.calls_needed.set(activation.code.calls.get() + rest.unwrap_or(0));
                }
                self.left_to_cpython.set(rest.unwrap_or(0));
                if rest.is_some() { Flow::to_cpython(activation, self.pc) } else { Flow::At(self.pc) }
            }
            Err(Refusal::Never(reason)) => {
                self.give_up(activation.code, reason);
                Flow::to_cpython(activation, self.pc)
            }
        }
    }

    fn history(&self, Activation { code, frame, .. }: Activation) -> History {
        History {
            compilations: self.compilations.get(),
            visits: self.visits.get(),
            runs: if self.kind == Kind::Loop { self.runs.get() } else { code.calls.get() },
            starts: if self.kind == Kind::Loop { self.earlier_runs(code) + 1 } else { code.site(self.pc).count.get() },
            age: running_time().saturating_sub(self.first_visit),
            remaining: self.remaining(frame),
            is_repeated: self.earlier_runs(code) > 0 || self.put_off_until.get() > 0,
        }
    }

    /// Each run of a loop comes to its header once more than it jumps back to it.
    fn earlier_runs(&self, code: &Code) -> u32 {
        let back_edges = (self.pc..)
            .zip(&code.bytecode.instructions[self.pc as usize..])
            .filter(|(_, instruction)| instruction.op == Op::BackEdge(self.pc));
        (code.site(self.pc).count.get() + 1)
            .saturating_sub(back_edges.map(|(pc, _)| code.site(pc).count.get()).sum::<u32>() + 1)
    }

    fn compile(&self, activation: Activation, history: History) -> Result<Rc<Unit>, Refusal> {
        if history.compilations == MAX_COMPILATIONS {
            return Err(format!("what it assumed kept changing, through {MAX_COMPILATIONS} compilations").into());
        }
        let (Activation { code, frame, .. }, started, is_loop) = (activation, Instant::now(), self.kind == Kind::Loop);
        let unit = Unit::compile(&Start { code, pc: self.pc, is_loop, frame }, self.ledger(code), history);
        TOTALS.compile_time.set(TOTALS.compile_time.get() + started.elapsed());
        budget::review();
        let unit = Rc::new(unit?);
        if is_loop
            && history.compilations == 0
            && history.visits / (self.earlier_runs(code) + 1) >= LONG_LOOP
            && !code.object.is_generator()
        {
            code.has_long_loop.set(true);
        }
        code.has_native_entry.set(code.has_native_entry.get() || !is_loop);
        self.compilations.set(history.compilations + 1);
        self.trial.set((0, 0));
        self.put_off_until.set(0);
        Ok(unit)
    }

    fn give_up(&self, code: &Rc<Code>, reason: String) {
        self.is_given_up.set(true);
        self.ledger(code).note_given_up(reason);
        if self.kind != Kind::Loop {
            code.is_unprofitable.set(true);
        }
    }

    /// Drops the native code, and goes back to profiling.
    pub(super) fn discard(&self) {
        self.retire();
        self.visits.set(0);
        self.changed_at.set(0);
    }

    pub fn retire(&self) {
        self.unit.take().inspect(|unit| unit.is_discarded.set(true));
    }

    fn entries(&self) -> u64 {
        self.ledger.get().map_or(0, |ledger| ledger.entries.get())
    }

    /// What entering its native code has cost, in interpreted instructions, since a region that
    /// contains it was last compiled.
    pub(super) fn cost_of_entries(&self) -> u64 {
        (self.entries() - self.settled_entries.get()) * if self.kind == Kind::Loop { 4 } else { 1 }
    }

    pub(super) fn settle_entries(&self) {
        self.settled_entries.set(self.entries());
    }

    /// The reply to CPython, if it is to go on running the region itself.
    pub(super) fn declines(&self, Activation { code, frame, .. }: Activation) -> Option<Reply> {
        if self.is_given_up.get() || self.is_too_short() {
            return Some(Reply::Disable);
        }
        let is_left = self.left_to_cpython.replace(self.left_to_cpython.get().saturating_sub(1)) > 0;
        if self.kind != Kind::Loop {
            return (!Self::wants_calls(code)).then_some(Reply::Continue);
        } else if self.is_warm(frame) && !is_left {
            return None;
        }
        let runs = self.runs.get();
        let is_brisk = || {
            running_time().saturating_sub(self.reviewed_at.replace(running_time()))
                < BRISK_ITERATION * REVIEW_PERIOD as u32
        };
        let rest = (runs.is_multiple_of(REVIEW_PERIOD) && !is_left && is_brisk())
            .then(|| self.remaining(frame))
            .flatten()
            .filter(|_| naps::begin());
        self.runs.set(runs + rest.map_or(0, |rest| (rest + NAP_CREDIT).next_multiple_of(REVIEW_PERIOD)));
        Some(if rest.is_some() { Reply::Disable } else { Reply::Continue })
    }

    /// Whether entering it from CPython has been found not to pay.
    fn is_too_short(&self) -> bool {
        let (config, (entries, work)) = (config(), self.trial.get());
        entries >= TRIAL_ENTRIES
            && work < entries * ENTRY_COST
            && config.threshold.is_none()
            && config.tier == Tier::Jit
    }

    /// Whether to go on into a loop, when one inside it ends.
    pub(super) fn is_wanted(code: &Rc<Code>, outer: &Loop) -> bool {
        let region = Self::of_loop(code, outer.header);
        let is_warm = region.runs.get() >= budget::runs_needed() || region.compilations.get() > 0;
        is_warm
            && !outer.yields
            && !region.is_given_up.get()
            && !region.is_too_short()
            && region.left_to_cpython.get() == 0
    }

    /// Does `run` for CPython. The first entries are watched, with and without native code, to see if they pay.
    pub(super) fn entered_from_cpython<T>(&self, code: &Rc<Code>, run: impl FnOnce() -> T) -> T {
        let (is_compiled, entries) = (self.compilations.get() > 0, self.trial.get().0);
        let before = (entries < TRIAL_ENTRIES).then(|| (instructions(), TOTALS.entries.get(), Instant::now()));
        let result = if config().timing { self.ledger(code).timed(run) } else { run() };
        if let Some((instructions_before, entries_before, started)) = before {
            let ran_natively = is_compiled || TOTALS.entries.get() != entries_before;
            let work = if ran_natively {
                started.elapsed().div_duration_f32(WORK_TIME) as u64
            } else {
                instructions() - instructions_before
            };
            self.trial.update(|(entries, earlier)| (entries + 1, earlier + work));
            if self.is_too_short() {
                self.ledger(code).note_too_short();
            }
        }
        result
    }
}
