//! A region's native code: making it, running it, and learning from its exits.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use backedge_runtime::native::Entry;
use backedge_runtime::{Address, Frame, Object, Owned, Thread, hooks};

use super::ledger::{Ledger, TOTALS};
use super::payoff::History;
use super::rebuild::resume_after;
use super::settings::{config, instructions};
use super::{Region, budget};
use crate::build::{self, Start};
use crate::bytecode::{Op, Pc};
use crate::code::{Code, Site, Validity};
use crate::codegen::{self, DELEGATED, EXITED, Executable, Handover, YIELDED};
use crate::interp::{Activation, Flow};
use crate::ir::{FrameState, Reason};
use crate::{Stage, opt};

/// Once this much machine code is alive, nothing more is compiled.
const MAX_CODE_BYTES: usize = 256 << 20;
/// Failures are counted in units of this much time, in which the interpreter runs this many instructions.
const EXIT_TIME: Duration = Duration::from_micros(2);
const EXIT_INSTRUCTIONS: u32 = 64;
/// The fewest failures that lead to a new compilation.
const LEAST_FAILURES: u32 = 20;
/// Code around a generic operation gains little, so the budget is not credited with this many of its instructions.
const GENERIC_DOUBT: i64 = 100;

/// Why a region is not compiled.
pub enum Refusal {
    /// It has to run this many times as long first.
    NotYet {
        factor: f32,
        has_native_parts: bool,
    },
    Never(String),
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Never(reason)
    }
}

pub struct Exit {
    pub state: Rc<FrameState>,
    pub handover: Handover,
    pub reason: Reason,
    pub site: (Rc<Code>, Pc),
    failures: Cell<u32>,
    /// Its line in the report, and the site's profile when it was first taken.
    history: OnceCell<(Rc<Cell<u64>>, u64)>,
}

pub struct Unit {
    executable: Executable,
    pub code: Rc<Code>,
    pub pc: Pc,
    /// What a frame's instruction and namespaces are when it is about to start here.
    pub instruction: Address,
    namespaces: [Object; 2],
    is_loop: bool,
    /// The nanoseconds that one entry is thought to save, and one iteration of a loop.
    saving: u64,
    saving_per_visit: u64,
    /// Whether its region has let go of it. It may still be running.
    pub is_discarded: Cell<bool>,
    validity: Rc<Validity>,
    exits: Vec<Exit>,
    ledger: Rc<Ledger>,
    /// How many more guards may fail before compiling again is the cheaper course.
    patience: Cell<u32>,
    first_patience: u32,
    has_waited: Cell<bool>,
    /// The count of interpreted instructions when a guard last failed.
    last_failure: Cell<u64>,
    _data: Vec<Rc<dyn Any>>,
}

impl Unit {
    /// Compiles a region, or says why not.
    pub fn compile(start: &Start, ledger: &Rc<Ledger>, history: History) -> Result<Self, Refusal> {
        if Executable::total_bytes() > MAX_CODE_BYTES {
            return Err(format!("the process already has {} MB of machine code", MAX_CODE_BYTES >> 20).into());
        }
        hooks::contain_panic(|| Self::make(start, ledger, history))
            .unwrap_or_else(|| Err(Refusal::Never("the compiler failed".into())))
    }

    fn make(start: &Start, ledger: &Rc<Ledger>, history: History) -> Result<Self, Refusal> {
        let (config, started, validity) = (config(), Instant::now(), Rc::new(Validity::default()));
        let mut built = build::build(start)?;
        ledger.note_generic(&built.generic);
        if built.saving <= 0 && config.threshold.is_none() && !start.code.is_hidden() {
            return Err(Refusal::Never("it spends its time in operations that native code does no faster".into()));
        }
        // Loops and callees that already have native code of their own have stopped counting.
        let sites = || built.instructions.iter().map(|(code, pc)| code.site(*pc));
        let regions = || sites().flat_map(Site::regions);
        let interpreted: u64 = sites().map(|site| u64::from(site.count.get() - site.paid.get())).sum();
        let unpaid = interpreted + regions().map(Region::cost_of_entries).sum::<u64>();
        if let Some(factor) = history.shortfall(unpaid, built.graph.insts.len()).filter(|_| config.threshold.is_none())
        {
            return Err(Refusal::NotYet { factor, has_native_parts: unpaid > interpreted });
        }
        let sure_saving = built.saving - built.generic_runs * GENERIC_DOUBT;
        let own_saving = if history.compilations == 0 { sure_saving.min(interpreted as i64) } else { sure_saving };
        regions().for_each(Region::settle_entries);
        sites().for_each(|site| site.paid.set(site.count.get()));
        opt::optimize(&mut built.graph, cfg!(debug_assertions) || config.fail_guards.is_some());
        let options =
            codegen::Options { validity: validity.address(), fail_guards: config.fail_guards, dump: config.dump };
        let compiled = codegen::compile(&built.graph, &options)
            .map_err(|error| format!("no machine code could be made: {error}"))?;
        built.facts.iter().for_each(|fact| fact.add(&validity));

        ledger.note_compiled(match config.dump {
            Some(Stage::Bytecode) => Some(start.code.listing(start.is_loop.then_some(start.pc))),
            Some(Stage::Ir) => Some(built.graph.to_string()),
            _ => compiled.dump,
        });
        built.loops.iter().for_each(|(code, header)| Region::of_loop(code, *header).ledger(code).note_native());
        if config.perf_map {
            name_for_perf(&compiled.executable, ledger);
        }
        let states: Vec<Rc<FrameState>> =
            std::mem::take(&mut built.graph.states).into_iter().map(|(_, state)| Rc::new(state)).collect();
        let exit = |(id, handover)| {
            let exit: &crate::ir::Exit = &built.graph.exits[id];
            Exit {
                state: states[exit.state.as_u32() as usize].clone(),
                handover,
                reason: exit.reason,
                site: exit.site.clone(),
                failures: Cell::new(0),
                history: OnceCell::new(),
            }
        };
        let (saving_per_visit, saving) = history.saved(own_saving, start.code.site(start.pc).count.get());
        let patience = match config.threshold {
            _ if config.fail_guards.is_some() => u32::MAX,
            Some(_) => LEAST_FAILURES,
            None => (started.elapsed().div_duration_f32(EXIT_TIME) as u32 / 2)
                .max(LEAST_FAILURES)
                .saturating_mul(1 + history.compilations),
        };
        let (code, exits) = (start.code, compiled.exits.into_iter().map(exit).collect());
        Ok(Self {
            executable: compiled.executable,
            code: code.clone(),
            pc: start.pc,
            instruction: code.object.instruction(if code.object.is_generator() {
                code.bytecode[start.pc].entry.unwrap_or(0)
            } else {
                0
            }),
            namespaces: [code.globals.dict, code.builtins.dict],
            is_loop: start.is_loop,
            saving,
            saving_per_visit,
            is_discarded: Cell::new(false),
            validity,
            exits,
            ledger: ledger.clone(),
            patience: Cell::new(patience),
            first_patience: patience,
            has_waited: Cell::new(false),
            last_failure: Cell::new(instructions()),
            _data: built.data,
        })
    }

    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.validity.holds()
    }

    /// Whether a frame can start here.
    #[inline(always)]
    pub fn fits(&self, frame: Frame) -> bool {
        self.instruction == frame.instruction()
            && self.namespaces == [frame.globals(), frame.builtins()]
            && self.is_valid()
            && !self.is_discarded.get()
    }

    /// Gives the value that the code returned or yielded, and whether a yield is delegating; or its exit.
    #[inline(always)]
    pub fn call(&self, thread: Thread, frame: Frame) -> Result<(Owned, Option<bool>), &Exit> {
        self.validity.expect(thread.instrumentation_version());
        TOTALS.entries.set(TOTALS.entries.get() + 1);
        TOTALS.saved.set(TOTALS.saved.get().wrapping_add(self.saving));
        self.ledger.entries.set(self.ledger.entries.get() + 1);
        let word = Entry(self.executable.entry).call(frame, thread);
        match Object::at(word & !usize::from(YIELDED | DELEGATED)).filter(|_| word & EXITED == 0) {
            Some(value) => Ok((value.adopt(), (word as u8 & YIELDED != 0).then_some(word as u8 & DELEGATED != 0))),
            None => Err(&self.exits[word >> 1]),
        }
    }

    /// `remaining` is how often its loop will go round, if that is known.
    pub fn run(&self, activation: Activation, remaining: Option<u64>) -> Flow {
        let saving = remaining.map_or(self.saving, |remaining| remaining.min(1 << 24) * self.saving_per_visit);
        TOTALS.saved.set(TOTALS.saved.get().wrapping_add(saving).wrapping_sub(self.saving));
        let call = || self.call(activation.thread, activation.frame);
        match if config().timing { self.ledger.timed(call) } else { call() } {
            Ok((value, yielded)) => Flow::done(value, yielded),
            Err(exit) => self.exit(activation, exit),
        }
    }

    #[inline(never)]
    pub fn exit(&self, activation: Activation, exit: &Exit) -> Flow {
        if exit.reason != Reason::Finished {
            TOTALS.exits.set(TOTALS.exits.get() + 1);
            let (count, _) = exit
                .history
                .get_or_init(|| (self.ledger.exit_counter(exit), exit.site.0.site(exit.site.1).fingerprint()));
            count.set(count.get() + 1);
        }
        if exit.reason.is_failure() && !self.is_discarded.get() {
            exit.failures.set(exit.failures.get() + 1);
            // What has been interpreted since the last failure is mostly that failure's doing.
            let interpreted = (instructions() - self.last_failure.replace(instructions())).min(10_000) as u32;
            let cost = if config().threshold.is_some() { 1 } else { 1 + interpreted / EXIT_INSTRUCTIONS };
            self.patience.set(self.patience.get().saturating_sub(cost));
            // Over budget, exits must cost several compilations before they lead to one.
            if self.patience.get() == 0 && budget::runs_needed() > 0 && !self.has_waited.replace(true) {
                self.patience.set(self.first_patience.saturating_mul(4));
            } else if self.patience.get() == 0 {
                self.learn();
                if self.is_loop { Region::of_loop(&self.code, self.pc) } else { Region::of_entry(&self.code, self.pc) }
                    .discard();
            }
        }
        resume_after(exit, activation)
    }

    /// Marks the instructions whose guards would fail again, although their profile has seen why.
    fn learn(&self) {
        let total: u32 = self.exits.iter().map(|exit| exit.failures.get()).sum();
        let mut distrusted: Vec<&Site> = Vec::new();
        for exit in self.exits.iter().filter(|exit| exit.failures.get() > total / 16) {
            let (code, site) = (&exit.site.0, exit.site.0.site(exit.site.1));
            match exit.reason {
                Reason::Finalizer => site.runs_finalizers.set(true),
                Reason::FrameExposed => exit.state.frames[0].code.is_exposed.set(true),
                Reason::ColdBranch if !matches!(code.bytecode[exit.site.1].op, Op::Branch { .. }) => {}
                _ if exit.history.get().is_some_and(|&(_, before)| before != site.fingerprint()) => {}
                _ if distrusted.iter().any(|&known| std::ptr::eq(known, site)) => {}
                _ => distrusted.push(site),
            }
            if exit.reason == Reason::FrameExposed {
                code.is_exposed.set(true);
            }
        }
        distrusted.iter().for_each(|site| site.distrust.set(site.distrust.get().saturating_add(1)));
    }
}

fn name_for_perf(executable: &Executable, ledger: &Ledger) {
    let line =
        format!("{:x} {:x} backedge:{}\n", executable.entry.0, executable.size, ledger.name().replace('\n', " "));
    let file = std::fs::File::options().append(true).create(true).open(format!("/tmp/perf-{}.map", std::process::id()));
    // Without the names, perf shows addresses; the program must not be disturbed.
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
