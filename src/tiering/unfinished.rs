//! A unit from the time that its graph is built until it has machine code.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use backedge_runtime::{Address, background};

use super::earnings::Earnings;
use super::ledger::{Ledger, Nanoseconds, TOTALS, since};
use super::rebuild::stash_exit;
use super::settings::config;
use super::unit::{Exit, Patience, Unit};
use super::{Region, budget, pending};
use crate::build::Built;
use crate::code::{Code, Validity};
use crate::codegen::{self, Executable, Function, Handover};
use crate::ir::{self, Graph};
use crate::{Stage, opt};

pub const COMPILER_FAILED: &str = "the compiler failed";

/// What is made of a graph with no need for CPython.
struct Compiled {
    function: Function,
    exits: Vec<(ir::Exit, Handover)>,
    dump: Option<String>,
}

fn compile(mut graph: Graph, mut function: Function, options: &codegen::Options) -> Result<Compiled, String> {
    opt::optimize(&mut graph, cfg!(debug_assertions) || options.fail_guards.is_some());
    let exits = codegen::lower(&graph, options, &mut function);
    function.compile()?;
    let exits = exits.into_iter().map(|(id, handover)| (graph.exits[id].clone(), handover)).collect();
    Ok(Compiled { function, exits, dump: (options.dump == Some(Stage::Ir)).then(|| graph.to_string()) })
}

pub struct Unfinished {
    /// It has neither code nor exits.
    pub unit: Unit,
    /// All but the graph.
    built: Built,
    /// That of each of its sites, as it was built.
    fingerprints: Vec<u64>,
    /// Each gives the time taken in the background too.
    receiver: Receiver<(Result<Compiled, String>, Nanoseconds)>,
    result: Option<(Result<Compiled, String>, Nanoseconds)>,
    pub is_investment: bool,
}

fn no_machine_code(error: String) -> String {
    format!("no machine code could be made: {error}")
}

impl Unfinished {
    /// Starts on the machine code of a graph, which has taken `building` so far.
    pub fn start(
        mut built: Built,
        code: &Rc<Code>,
        region: &Region,
        earnings: Earnings,
        building: Duration,
    ) -> Result<Self, String> {
        let (config, is_apart, mut graph) = (config(), pending::is_apart(), std::mem::take(&mut built.graph));
        let linkage = built.is_frameless.then(|| code.linkage.clone());
        let validity = Rc::new(Validity::new(linkage.clone()));
        built.facts.iter().for_each(|fact| fact.add(&validity));
        if config.dump == Some(Stage::Ir) {
            graph.lines = built.sites.iter().map(|(code, pc)| code.line(*pc)).collect();
        }
        let options = codegen::Options {
            validity: validity.address(),
            after_exit: linkage.map(|linkage| [Address(stash_exit as *const () as usize), Address::of(&*linkage)]),
            fail_guards: config.fail_guards,
            dump: config.dump,
            shared: codegen::Shared::get().map_err(no_machine_code)?,
        };
        let function = Function::new(config.dump).map_err(no_machine_code)?;
        let receiver = background::submit(is_apart, move || {
            let started = Instant::now();
            (compile(graph, function, &options), if is_apart { since(started) } else { 0 })
        });
        let first_unit = code.bytecode[region.pc].entry.filter(|_| code.object.is_generator());
        let unit = Unit {
            exits: Vec::new(),
            executable: Executable::default(),
            code: code.clone(),
            pc: region.pc,
            instruction: code.object.instruction(first_unit.unwrap_or(0)),
            namespaces: [code.globals.dict, code.builtins.dict],
            is_loop: region.is_loop(),
            is_frameless: built.is_frameless,
            earnings,
            investment: Default::default(),
            is_discarded: Cell::new(false),
            validity,
            ledger: region.ledger(code).clone(),
            patience: Patience::new(building, region.compilations.get()),
            _data: std::mem::take(&mut built.data),
        };
        let fingerprints = built.sites.iter().map(|(code, pc)| code.site(*pc).fingerprint()).collect();
        Ok(Self { unit, built, fingerprints, receiver, result: None, is_investment: false })
    }

    pub fn is_ready(&mut self) -> bool {
        if self.result.is_none() {
            self.result = self.receiver.try_recv().ok();
        }
        self.result.is_some()
    }

    /// Waits for the machine code.
    pub fn finish(self) -> Result<Unit, String> {
        let (Self { mut unit, built, fingerprints, receiver, result, is_investment }, started) = (self, Instant::now());
        let (compiled, time) = result.or_else(|| receiver.recv().ok()).ok_or(COMPILER_FAILED)?;
        let (overlapped, compiled) = (time.saturating_sub(since(started)), compiled.map_err(no_machine_code)?);
        let (executable, dump) = compiled.function.load().map_err(no_machine_code)?;
        let images: Vec<_> = built.images.into_iter().map(|(_, image)| Rc::new(image)).collect();
        let exit = |(exit, handover): (ir::Exit, Handover)| {
            let (image, site) = (&images[exit.state.as_u32() as usize], exit.site as usize);
            Exit::new(exit.reason, built.sites[site].clone(), fingerprints[site], image.clone(), handover)
        };
        (unit.executable, unit.exits) = (executable, compiled.exits.into_iter().map(exit).collect());
        unit.patience.extend(Duration::from_nanos(time));
        TOTALS.compile_time.set(TOTALS.compile_time.get() + overlapped + since(started));
        TOTALS.overlapped.set(TOTALS.overlapped.get() + overlapped);
        if is_investment {
            unit.investment.add(since(started) + overlapped / budget::BACKGROUND_DISCOUNT);
        }

        let wants_listing = config().dump == Some(Stage::Bytecode) && unit.code.is_alive();
        let listing = wants_listing.then(|| unit.code.listing(unit.is_loop.then_some(unit.pc)));
        unit.ledger.note_compiled(listing.or(compiled.dump).or(dump));
        let loops = built.loops.iter().filter(|(code, _)| code.is_alive());
        loops.for_each(|(code, header)| Region::of_loop(code, *header).ledger(code).note_native());
        // The runs in its profile have now been used up.
        built.instructions.iter().map(|(code, pc)| code.site(*pc)).for_each(|site| site.paid.set(site.count.get()));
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
