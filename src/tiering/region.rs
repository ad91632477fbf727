//! A loop, or the rest of a function from one place, and when it is compiled or given up.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use backedge_runtime::records;

use super::direct;
use super::ledger::{Ledger, TOTALS, running_time};
use super::payoff::History;
use super::settings::{config, instructions, may_run};
use super::unit::{Refusal, Unit};
use crate::Tier;
use crate::build::Start;
use crate::bytecode::{ITERATOR_SLOTS, Op, Pc};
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
/// A region that has been compiled this often is given up.
const MAX_COMPILATIONS: u32 = 12;
/// Coming from CPython and going back costs about as much as this many of its instructions.
const ENTRY_COST: u64 = 60;
/// How many entries from CPython are watched to see whether they pay.
const TRIAL_ENTRIES: u64 = 48;

pub struct Region {
    pc: Pc,
    kind: Kind,
    unit: RefCell<Option<Rc<Unit>>>,
    /// Visits in the interpreter since it was last compiled, and the one at which a profile last changed.
    visits: Cell<u32>,
    changed_at: Cell<u32>,
    changes: Cell<u64>,
    put_off_until: Cell<u32>,
    /// Back edges for which CPython keeps the loop.
    left_to_cpython: Cell<u64>,
    first_visit: Duration,
    compilations: Cell<u32>,
    is_given_up: Cell<bool>,
    /// Entries from CPython that ran only in the interpreter, and the instructions that they ran.
    trial: Cell<(u64, u64)>,
    ledger: OnceCell<Rc<Ledger>>,
}

impl Region {
    fn new(pc: Pc, kind: Kind) -> Box<Self> {
        Box::new(Self {
            pc,
            kind,
            unit: RefCell::default(),
            visits: Cell::new(0),
            changed_at: Cell::new(0),
            changes: Cell::new(0),
            put_off_until: Cell::new(0),
            left_to_cpython: Cell::new(0),
            first_visit: running_time(),
            compilations: Cell::new(0),
            is_given_up: Cell::new(false),
            trial: Cell::new((0, 0)),
            ledger: OnceCell::new(),
        })
    }

    #[inline]
    pub(super) fn of_loop(code: &Rc<Code>, header: Pc) -> &Self {
        code.site(header).loop_region.get_or_init(|| {
            let region = Self::new(header, Kind::Loop);
            region.ledger(code);
            region
        })
    }

    #[inline]
    pub(super) fn of_entry(code: &Code, pc: Pc) -> &Self {
        code.site(pc)
            .entry_region
            .get_or_init(|| Self::new(pc, if code.object.is_generator() { Kind::Generator } else { Kind::Function }))
    }

    pub(super) fn ledger(&self, code: &Rc<Code>) -> &Rc<Ledger> {
        self.ledger.get_or_init(|| Ledger::open(code, self.pc, self.kind))
    }

    /// Whether backedge should run calls of this code, and not leave them to CPython.
    #[inline]
    pub fn wants_calls(code: &Code) -> bool {
        !code.is_unprofitable.get()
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
                unit.run(activation)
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
        if self.is_given_up.get() {
            return Flow::to_cpython(activation, self.pc);
        }
        let visits = self.visits.get().saturating_add(1);
        self.visits.set(visits);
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
                unit.run(activation)
            }
            Err(Refusal::NotYet(factor)) => {
                // The next run of a loop is judged afresh. CPython finishes this one faster than the interpreter.
                let rest = history
                    .remaining
                    .filter(|&rest| rest > u64::from(HOT_LOOP) && !history.is_repeated && !activation.code.is_hidden());
                let until = (visits as f32 * (factor * 1.25).min(3.0)) as u32;
                self.put_off_until.set(if rest.is_some() { visits + SETTLING } else { until });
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
        let is_for = self.kind == Kind::Loop && matches!(code.bytecode[self.pc].op, Op::ForIter(_));
        let iterator = is_for.then(|| frame.peek(ITERATOR_SLOTS as usize - 1).object()).flatten();
        History {
            compilations: self.compilations.get(),
            visits: self.visits.get(),
            age: running_time().saturating_sub(self.first_visit),
            remaining: iterator.and_then(records::remaining),
            is_repeated: self.earlier_runs(code) > 0 || self.put_off_until.get() > 0,
        }
    }

    /// Each run of a loop comes to its header once more than it jumps back to it, or is entered from CPython.
    fn earlier_runs(&self, code: &Code) -> u32 {
        (code.site(self.pc).count.get() + 1 + self.trial.get().0 as u32).saturating_sub(self.visits.get() + 1)
    }

    fn compile(&self, activation: Activation, history: History) -> Result<Rc<Unit>, Refusal> {
        if history.compilations == MAX_COMPILATIONS {
            return Err(format!("what it assumed kept changing, through {MAX_COMPILATIONS} compilations").into());
        }
        let (Activation { code, frame, .. }, started, is_loop) = (activation, Instant::now(), self.kind == Kind::Loop);
        let unit = Unit::compile(&Start { code, pc: self.pc, is_loop, frame }, self.ledger(code), history);
        TOTALS.compile_time.set(TOTALS.compile_time.get() + started.elapsed());
        let unit = Rc::new(unit?);
        if is_loop
            && history.compilations == 0
            && history.visits / (self.earlier_runs(code) + 1) >= LONG_LOOP
            && !code.object.is_generator()
        {
            code.has_long_loop.set(true);
        }
        self.compilations.set(history.compilations + 1);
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

    /// Whether CPython is to run the next iteration itself.
    pub(super) fn is_resting(&self) -> bool {
        self.left_to_cpython.replace(self.left_to_cpython.get().saturating_sub(1)) > 0
    }

    /// Does `run` for CPython, unless such entries have been found not to pay.
    pub(super) fn entered_from_cpython<T>(&self, code: &Rc<Code>, run: impl FnOnce() -> T) -> Option<T> {
        let (config, (entries, work)) = (config(), self.trial.get());
        if self.is_given_up.get() {
            return None;
        } else if entries >= TRIAL_ENTRIES
            && work < entries * ENTRY_COST
            && config.threshold.is_none()
            && config.tier == Tier::Jit
        {
            self.ledger(code).note_too_short();
            return None;
        }
        let before = (TOTALS.entries.get(), instructions());
        let result = if config.timing { self.ledger(code).timed(run) } else { run() };
        if TOTALS.entries.get() == before.0 {
            self.trial.set((entries + 1, work + instructions() - before.1));
        }
        Some(result)
    }
}
