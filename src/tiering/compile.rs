//! Makes a region's native code, if it pays, and that of the functions that it calls with no frame.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use backedge_runtime::{Address, background, hooks};

use super::earnings::Earnings;
use super::ledger::{Ledger, Nanoseconds, TOTALS, since};
use super::payoff::{Appraisal, CPYTHON_TIME, History};
use super::rebuild::stash_exit;
use super::settings::{config, is_judging};
use super::unit::{Exit, Patience, Unit};
use super::{Region, budget, pending};
use crate::build::{self, Built, Start};
use crate::bytecode::Pc;
use crate::code::{Code, Site, Validity};
use crate::codegen::{self, Executable, Function};
use crate::{Stage, opt};

/// Once this much machine code is alive, nothing more is compiled.
const MAX_CODE_BYTES: usize = 256 << 20;

/// Building has been paid for, so a region that would have to run only this much longer is compiled now.
const NEAR_ENOUGH: f32 = 2.0;

/// The least share of CPython's instructions that native code must save.
const LEAST_YIELD: f32 = 0.3;

const COMPILER_FAILED: &str = "the compiler failed";

/// Why a region is not compiled.
pub enum Refusal {
    /// It has to run for longer first.
    NotYet(Appraisal),
    Never(String),
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Self::Never(reason)
    }
}

/// Has a region compiled, or says why not.
pub fn compile(start: &Start, region: &Region, history: History) -> Result<(), Refusal> {
    if Executable::total_bytes() > MAX_CODE_BYTES {
        return Err(format!("the process already has {} MB of machine code", MAX_CODE_BYTES >> 20).into());
    }
    hooks::contain_panic(|| make(start, region, history)).unwrap_or_else(|| Err(Refusal::Never(COMPILER_FAILED.into())))
}

fn make(start: &Start, region: &Region, history: History) -> Result<(), Refusal> {
    let started = Instant::now();
    let (built, callees) = build::build(start)?;
    region.ledger(start.code).note_generic(&built.generic);
    let appraisal =
        judge(start, history, &[&built].into_iter().chain(callees.iter().map(|(_, built)| built)).collect::<Vec<_>>())?;
    let runs = if start.is_loop { start.code.site(start.pc).count.get() } else { start.code.runs() };
    let yields = start.code.bytecode.loop_at(start.pc).is_some_and(|found| found.yields);
    let earnings = Earnings::new(&built, runs, if yields { runs } else { history.starts });
    let is_investment = appraisal.is_investment(history);
    let mut units = vec![lower(built, start.code, region, earnings, started.elapsed(), is_investment)?];
    for (code, built) in callees {
        let (region, earnings) =
            (Region::of_entry(&code, code.bytecode.body), Earnings::new(&built, code.runs(), code.runs()));
        units.push(lower(built, &code, region, earnings, Duration::ZERO, is_investment)?);
    }
    if is_investment {
        budget::invest(since(started));
    }
    pending::add(units, appraisal.cost());
    Ok(())
}

/// Refuses graphs that would not pay. Otherwise their runs in the profile have now been used up.
fn judge(start: &Start, history: History, graphs: &[&Built]) -> Result<Appraisal, Refusal> {
    let yield_ = Built::yield_of(graphs);
    if yield_ <= LEAST_YIELD && !graphs[0].generic.is_empty() && is_judging() && !start.code.is_hidden() {
        return Err(Refusal::Never("it spends its time in operations that native code does no faster".into()));
    }
    // Loops and callees that already have native code of their own have stopped counting.
    let sites = || graphs.iter().flat_map(|built| &built.instructions).map(|(code, pc)| code.site(*pc));
    let regions = || sites().flat_map(Site::regions);
    let interpreted: u64 = sites().map(|site| u64::from(site.count.get() - site.paid.get())).sum();
    let per_visit = |instructions: u64| instructions as f32 / history.visits as f32;
    let appraisal = Appraisal {
        operations: graphs.iter().map(|built| built.graph.insts.len()).sum(),
        // The prelude has no CPython to go back to, and the interpreter is slower than any native code.
        yield_: yield_.max(if start.code.is_hidden() { 1.0 } else { LEAST_YIELD }),
        interpreted: per_visit(interpreted),
        entering: per_visit(regions().map(Region::cost_of_entries).sum()),
        share: (per_visit(interpreted * CPYTHON_TIME) / history.period.max(1) as f32).min(1.0),
        visits: history.visits,
    };
    if is_judging() && appraisal.shortfall(history).is_some_and(|factor| factor > NEAR_ENOUGH) {
        return Err(Refusal::NotYet(appraisal));
    }
    regions().for_each(Region::settle_entries);
    sites().for_each(|site| site.paid.set(site.count.get()));
    Ok(appraisal)
}

/// Starts making the machine code of a graph, which has taken `building` so far.
fn lower(
    mut built: Built,
    code: &Rc<Code>,
    region: &Region,
    earnings: Earnings,
    building: Duration,
    is_investment: bool,
) -> Result<Unfinished, Refusal> {
    let (config, started, ledger, pc): (_, _, _, Pc) = (config(), Instant::now(), region.ledger(code), region.pc);
    let linkage = built.is_frameless.then(|| code.linkage.clone());
    let validity = Rc::new(Validity::new(linkage.clone()));
    opt::optimize(&mut built.graph, cfg!(debug_assertions) || config.fail_guards.is_some());
    let options = codegen::Options {
        validity: validity.address(),
        after_exit: linkage
            .as_ref()
            .map(|linkage| [Address(stash_exit as *const () as usize), Address::of(&**linkage)]),
        fail_guards: config.fail_guards,
        dump: config.dump,
    };
    let (function, exits) = codegen::lower(&built.graph, &options).map_err(no_machine_code)?;
    let is_apart = pending::is_apart();
    let receiver = background::submit(is_apart, move || {
        let started = Instant::now();
        (function.compile(), if is_apart { since(started) } else { 0 })
    });
    built.facts.iter().for_each(|fact| fact.add(&validity));
    let dump = match config.dump {
        Some(Stage::Bytecode) => Some(code.listing(region.is_loop().then_some(pc))),
        Some(Stage::Ir) => Some(built.graph.to_string()),
        _ => None,
    };
    let states: Vec<_> = std::mem::take(&mut built.graph.states).into_iter().map(|(_, state)| Rc::new(state)).collect();
    let exit = |(id, handover)| {
        let exit: &crate::ir::Exit = &built.graph.exits[id];
        Exit::new(exit, states[exit.state.as_u32() as usize].clone(), handover)
    };
    let unit = Unit {
        exits: exits.into_iter().map(exit).collect(),
        executable: Executable::default(),
        code: code.clone(),
        pc,
        instruction: code.object.instruction(if code.object.is_generator() {
            code.bytecode[pc].entry.unwrap_or(0)
        } else {
            0
        }),
        namespaces: [code.globals.dict, code.builtins.dict],
        is_loop: region.is_loop(),
        is_frameless: built.is_frameless,
        earnings,
        is_discarded: Cell::new(false),
        validity,
        ledger: ledger.clone(),
        patience: Patience::new(building + started.elapsed(), region.compilations.get()),
        _data: built.data,
    };
    let (loops, instructions) = (built.loops, built.instructions);
    Ok(Unfinished { unit, receiver, result: None, dump, loops, instructions, is_investment })
}

fn no_machine_code(error: String) -> String {
    format!("no machine code could be made: {error}")
}

/// What Cranelift has made, and the time that this took in the background.
type Compiled = (Result<Function, String>, Nanoseconds);

/// A unit that still lacks its machine code.
pub struct Unfinished {
    pub unit: Unit,
    receiver: Receiver<Compiled>,
    result: Option<Compiled>,
    dump: Option<String>,
    /// What it contains.
    loops: Vec<(Rc<Code>, Pc)>,
    instructions: Vec<(Rc<Code>, Pc)>,
    is_investment: bool,
}

impl Unfinished {
    pub fn is_ready(&mut self) -> bool {
        self.result = self.result.take().or_else(|| self.receiver.try_recv().ok());
        self.result.is_some()
    }

    /// Waits for the machine code.
    pub fn finish(self) -> Result<Unit, String> {
        let (mut unit, started) = (self.unit, Instant::now());
        let (function, time) = self.result.or_else(|| self.receiver.recv().ok()).ok_or(COMPILER_FAILED)?;
        let overlapped = time.saturating_sub(since(started));
        let (executable, dump) = function.and_then(Function::load).map_err(no_machine_code)?;
        unit.executable = executable;
        unit.patience.extend(Duration::from_nanos(time));
        TOTALS.compile_time.set(TOTALS.compile_time.get() + overlapped + since(started));
        budget::overlap(overlapped);
        if self.is_investment {
            budget::invest(since(started) + overlapped / budget::BACKGROUND_DISCOUNT);
        }
        unit.ledger.note_compiled(self.dump.or(dump));
        let loops = self.loops.iter().filter(|(code, _)| code.is_alive());
        loops.for_each(|(code, header)| Region::of_loop(code, *header).ledger(code).note_native());
        // The runs in its profile have now been used up.
        self.instructions.iter().map(|(code, pc)| code.site(*pc)).for_each(|site| site.paid.set(site.count.get()));
        if config().perf_map {
            name_for_perf(&unit.executable, &unit.ledger);
        }
        Ok(unit)
    }
}

fn name_for_perf(executable: &Executable, ledger: &Ledger) {
    let line =
        format!("{:x} {:x} backedge:{}\n", executable.entry.0, executable.size, ledger.name().replace('\n', " "));
    let file = std::fs::File::options().append(true).create(true).open(format!("/tmp/perf-{}.map", std::process::id()));
    // Without the names, perf shows addresses; the program must not be disturbed.
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}
