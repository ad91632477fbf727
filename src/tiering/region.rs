//! A loop, or the rest of a function from one place, and when it is compiled.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use backedge_runtime::Frame;

use super::admission::Admission;
use super::compile::{Refusal, compile};
use super::heat::Heat;
use super::ledger::{Ledger, MILLISECOND, Nanoseconds, TOTALS, since};
use super::payoff::{Appraisal, CPYTHON_TIME, History, INSTRUCTION_TIME};
use super::settings::{config, instructions, may_run};
use super::unit::Unit;
use super::{budget, direct, pending};
use crate::Tier;
use crate::build::Start;
use crate::bytecode::{HAS_UNMADE_ITERATORS, Op, Pc};
use crate::code::{self, Code, Site};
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
/// Its share of the time is measured over at most this many visits.
const WINDOW: u32 = 256;
/// A region that has to run for longer than this first does so in CPython.
const LONGEST_WAIT: Nanoseconds = 3 * MILLISECOND;
/// A region that has been compiled this often is given up.
const MAX_COMPILATIONS: u32 = 12;

#[derive(Default)]
pub struct Region {
    pub(super) pc: Pc,
    pub(super) kind: Kind,
    /// Whether it is a `for` loop that runs to its end without yielding.
    is_for: bool,
    pub(super) unit: RefCell<Option<Rc<Unit>>>,
    /// Visits in the interpreter since it was last compiled, and the one at which a profile last changed.
    pub(super) visits: Cell<u32>,
    pub(super) changed_at: Cell<u32>,
    changes: Cell<u64>,
    /// The visit before which it is not judged again.
    pub(super) put_off_until: Cell<u32>,
    /// What `plain_time` and the count of instructions were at the start of this window of visits.
    window: Cell<(Nanoseconds, u64)>,
    /// What its last graph was worth, if that was not enough.
    appraisal: Cell<Option<Appraisal>>,
    settled_entries: Cell<u64>,
    /// The ticket of the last units that contain it. It is not compiled alone while they are on their way.
    included_in: Cell<usize>,
    /// How long the last attempt to build it went on before it was abandoned.
    pub(super) abandoned_after: Cell<Nanoseconds>,
    pub(super) compilations: Cell<u32>,
    /// Whether its machine code is being made.
    pub(super) is_pending: Cell<bool>,
    pub(super) waits_in_cpython: Cell<bool>,
    /// The unit that it has given up, which will do again while the next is being made.
    pub(super) stopgap: RefCell<Option<Rc<Unit>>>,
    pub(super) is_given_up: Cell<bool>,
    pub(super) admission: Admission,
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
            admission: Admission::new(if kind == Kind::Loop {
                code.loop_heat(pc)
            } else {
                Heat::new(code.calls.terms)
            }),
            ..Self::default()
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

    pub(super) fn at(code: &Rc<Code>, pc: Pc, is_loop: bool) -> &Self {
        if is_loop { Self::of_loop(code, pc) } else { Self::of_entry(code, pc) }
    }

    pub(super) fn is_loop(&self) -> bool {
        self.kind == Kind::Loop
    }

    pub(super) fn ledger(&self, code: &Rc<Code>) -> &Rc<Ledger> {
        self.ledger.get_or_init(|| Ledger::open(code, self.pc, self.kind))
    }

    /// The iterations that a `for` loop still has to run, if its iterator tells.
    pub(super) fn remaining(&self, frame: Frame) -> Option<u64> {
        self.is_for.then(|| frame.remaining_iterations())?
    }

    /// Runs the loop whose header the frame has jumped back to, if it has native code.
    #[inline]
    pub fn at_loop(activation: Activation, header: Pc) -> Flow {
        let is_stepped = HAS_UNMADE_ITERATORS && matches!(activation.code.bytecode[header].op, Op::ForIter(_));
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
                if self.kind != Kind::Loop && !activation.code.is_hidden() && !config().timing {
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
        let was_pending = self.is_pending.get();
        pending::install_ready();
        if was_pending {
            return match self.is_pending.get() {
                false => self.visit(activation),
                true if self.is_waiting_in_cpython() && self.is_loop() => Flow::to_cpython(activation, self.pc),
                true => {
                    pending::help();
                    Flow::At(self.pc)
                }
            };
        }
        if self.unit.borrow().is_some() {
            self.discard(activation.code);
        }
        // Each further place where a generator resumes compiles its body again, and must earn that alone.
        let has_own_count =
            self.kind == Kind::Loop || self.kind == Kind::Generator && activation.code.has_native_entry.get();
        if self.is_given_up.get() || has_own_count && !activation.code.is_hidden() && !self.is_warm(activation.frame) {
            return Flow::to_cpython(activation, self.pc);
        }
        if self.kind == Kind::Generator {
            Site::bump(&activation.code.resumptions);
        }
        if pending::is_queued(self.included_in.get()) {
            return Flow::At(self.pc);
        }
        let visits = self.visits.get().saturating_add(1);
        self.visits.set(visits);
        if visits % WINDOW == 1 {
            self.window.set((budget::plain_time(), instructions()));
        }
        self.weigh_visit(activation.code, visits);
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
        if let Some(appraisal) = self.appraisal.take().filter(|appraisal| appraisal.still_refuses(history)) {
            return self.put_off(activation, history, appraisal);
        }
        match self.compile(activation, history) {
            Ok(appraisal) => {
                let is_long = pending::is_apart() && appraisal.cost() > LONGEST_WAIT && !appraisal.is_mostly_native();
                self.waits_in_cpython.set(is_long);
                self.visit(activation)
            }
            Err(Refusal::NotYet(appraisal)) => self.put_off(activation, history, appraisal),
            Err(Refusal::Never(reason)) => {
                self.give_up(activation.code, reason);
                Flow::to_cpython(activation, self.pc)
            }
        }
    }

    /// Waits until the region has run long enough, in whichever tier is cheaper meanwhile.
    fn put_off(&self, activation: Activation, history: History, appraisal: Appraisal) -> Flow {
        let (code, factor) = (activation.code, appraisal.shortfall(history).unwrap_or(1.0));
        let more = (history.visits as f32 * (factor * 1.1 - 1.0).min(3.0)) as u32 + SETTLING;
        let heat = self.heat(code);
        heat.is_favoured.set(heat.is_favoured.get() || appraisal.is_mostly_native());
        let is_long = (more as f32 * appraisal.interpreted) as u64 * INSTRUCTION_TIME > LONGEST_WAIT;
        // The rest of a loop's first run is known to be too short. Its next run is judged afresh.
        let first_run = history.remaining.filter(|&rest| rest > u64::from(HOT_LOOP) && !history.is_repeated);
        let later = (heat.terms.is_spent() || is_long).then(|| history.runs.max(4 * u64::from(more)));
        let in_cpython =
            first_run.map(|rest| rest + 2).or(later.filter(|_| !heat.is_favoured.get())).filter(|_| !code.is_hidden());
        self.put_off_until.set(history.visits + if in_cpython.is_some() { 1 } else { more });
        self.appraisal.set(Some(appraisal));
        heat.put_off(in_cpython.unwrap_or(0));
        if in_cpython.is_some() { Flow::to_cpython(activation, self.pc) } else { Flow::At(self.pc) }
    }

    fn history(&self, Activation { code, frame, .. }: Activation) -> History {
        History {
            terms: code.calls.terms,
            compilations: self.compilations.get(),
            visits: self.visits.get(),
            runs: self.heat(code).runs.get().saturating_sub(self.heat(code).credited.get()),
            starts: if self.kind == Kind::Loop { code.earlier_runs(self.pc) + 1 } else { code.runs() },
            period: (budget::plain_time().saturating_sub(self.window.get().0) / self.visits_in_window())
                .max(self.instructions_per_visit() * CPYTHON_TIME),
            remaining: self.remaining(frame),
            is_copy: self.kind == Kind::Generator && code.has_native_entry.get(),
            is_favoured: self.heat(code).is_favoured.get(),
            is_repeated: code.earlier_runs(self.pc) > 0 || self.put_off_until.get() > 0,
        }
    }

    fn visits_in_window(&self) -> u64 {
        u64::from((self.visits.get() - 1) % WINDOW).max(1)
    }

    /// What has lately been interpreted from one visit to the next, here or anywhere.
    pub(super) fn instructions_per_visit(&self) -> u64 {
        (instructions() - self.window.get().1) / self.visits_in_window()
    }

    fn compile(&self, activation: Activation, history: History) -> Result<Appraisal, Refusal> {
        if history.compilations >= MAX_COMPILATIONS {
            return Err(format!("what it assumed kept changing, through {MAX_COMPILATIONS} compilations").into());
        }
        let (Activation { code, frame, .. }, started, is_loop) = (activation, Instant::now(), self.is_loop());
        let result = compile(&Start { code, pc: self.pc, is_loop, frame: Some(frame) }, self, history);
        TOTALS.compile_time.set(TOTALS.compile_time.get() + since(started));
        budget::review();
        if result.is_ok()
            && is_loop
            && history.compilations == 0
            && history.visits / (code.earlier_runs(self.pc) + 1) >= LONG_LOOP
            && !code.object.is_generator()
        {
            code.has_long_loop.set(true);
        }
        result
    }

    fn entries(&self) -> u64 {
        self.ledger.get().map_or(0, |ledger| ledger.entries.get())
    }

    /// What entering its native code has cost, in interpreted instructions, since a region that
    /// contains it was last compiled.
    pub(super) fn cost_of_entries(&self) -> u64 {
        (self.entries() - self.settled_entries.get()) * if self.kind == Kind::Loop { 4 } else { 1 }
    }

    /// Notes that the next units to be queued contain it.
    pub(super) fn note_included(&self) {
        self.included_in.set(pending::next_ticket());
        self.settled_entries.set(self.entries());
    }
}
