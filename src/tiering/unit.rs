//! A region's native code: making it, running it, and learning from its exits.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use backedge_runtime::native::Entry;
use backedge_runtime::{Address, Frame, Object, Owned, Thread, hooks};

use super::Region;
use super::ledger::{Ledger, TOTALS};
use super::payoff::History;
use super::rebuild::resume_after;
use super::settings::config;
use crate::build::{self, Start};
use crate::bytecode::{Op, Pc};
use crate::code::{Code, Site, Validity};
use crate::codegen::{self, DELEGATED, EXITED, Executable, Handover, YIELDED};
use crate::interp::{Activation, Flow};
use crate::ir::{FrameState, Reason};
use crate::{Stage, opt};

/// Once this much machine code is alive, nothing more is compiled.
const MAX_CODE_BYTES: usize = 256 << 20;
/// Roughly what an exit costs, with the interpreting that follows it.
const EXIT_TIME: Duration = Duration::from_micros(2);
/// The fewest failures that lead to a new compilation.
const LEAST_FAILURES: u32 = 20;

/// Why a region is not compiled.
pub enum Refusal {
    /// It has to run this many times as long first.
    NotYet(f32),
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
    /// Whether its region has let go of it. It may still be running.
    pub is_discarded: Cell<bool>,
    validity: Rc<Validity>,
    exits: Vec<Exit>,
    ledger: Rc<Ledger>,
    /// How many more guards may fail before compiling again is the cheaper course.
    patience: Cell<u32>,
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
        let unpaid: u64 = sites().map(|site| u64::from(site.count.get() - site.paid.get())).sum();
        if let Some(factor) = history.shortfall(unpaid, built.graph.insts.len()).filter(|_| config.threshold.is_none())
        {
            return Err(Refusal::NotYet(factor));
        }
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
        let patience = match config.threshold {
            _ if config.fail_guards.is_some() => u32::MAX,
            Some(_) => LEAST_FAILURES,
            None => (started.elapsed().div_duration_f32(EXIT_TIME) as u32 / 4)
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
            is_discarded: Cell::new(false),
            validity,
            exits,
            ledger: ledger.clone(),
            patience: Cell::new(patience),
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
        self.ledger.entries.set(self.ledger.entries.get() + 1);
        let word = Entry(self.executable.entry).call(frame, thread);
        match Object::at(word & !usize::from(YIELDED | DELEGATED)).filter(|_| word & EXITED == 0) {
            Some(value) => Ok((value.adopt(), (word as u8 & YIELDED != 0).then_some(word as u8 & DELEGATED != 0))),
            None => Err(&self.exits[word >> 1]),
        }
    }

    pub fn run(&self, activation: Activation) -> Flow {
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
            self.patience.set(self.patience.get() - 1);
            if self.patience.get() == 0 {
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
