//! Builds a region, with the functions that it calls with no frame, and has it compiled if that pays.

use std::time::{Duration, Instant};

use backedge_runtime::{hooks, reserve};

use super::budget::Terms;
use super::earnings::Earnings;
use super::ledger::{MILLISECOND, Nanoseconds, running_time, since};
use super::payoff::{Appraisal, CPYTHON_TIME, History, RESPITE};
use super::settings::is_judging;
use super::unfinished::{COMPILER_FAILED, Unfinished};
use super::{Region, pending};
use crate::build::{self, Allowance, Built, MAX_OPERATIONS, Start};
use crate::code::Site;
use crate::codegen::Executable;

/// Once this much machine code is alive, nothing more is compiled.
const MAX_CODE_BYTES: usize = 256 << 20;

/// The memory that must be free for compiling.
const LEAST_MEMORY: usize = 32 << 20;
const MEMORY_PER_OPERATION: usize = 4 << 10;

/// Building has been paid for, so a region that would have to run only this much longer is compiled now.
/// The second is for a promising one, if the rest can be done in the background.
const NEAR_ENOUGH: [f32; 2] = [2.0, 16.0];

/// The least share of CPython's instructions that native code must save in a large program. In a small
/// one any will do, since to give a region up also cuts off what it calls.
const LEAST_YIELD: f32 = 0.3;
/// A region that has been compiled this often must reach it in any program. What it calls keeps changing,
/// so little that is lasting is cut off.
const LENIENT_COMPILATIONS: u32 = 4;
/// With this share it is worth compiling early in the background.
const FAIR_YIELD: f32 = 0.6;

/// A graph that is likely to have more operations than this is not built while it is far from paying.
const LARGE: usize = 1000;

/// The time for building a region that is always allowed: in a small program, and in the largest.
const BUILDING_TIME: [Nanoseconds; 2] = [50 * MILLISECOND, 2 * MILLISECOND];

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
pub fn compile(start: &Start, region: &Region, history: History) -> Result<Appraisal, Refusal> {
    if Executable::total_bytes() > MAX_CODE_BYTES {
        return Err(format!("the process already has {} MB of machine code", MAX_CODE_BYTES >> 20).into());
    }
    hooks::contain_panic(|| make(start, region, history)).unwrap_or_else(|| Err(Refusal::Never(COMPILER_FAILED.into())))
}

fn make(start: &Start, region: &Region, history: History) -> Result<Appraisal, Refusal> {
    let estimate = is_judging().then(|| estimate(start, region, history));
    if let Some(estimate) =
        estimate.filter(|estimate| estimate.operations > LARGE && estimate.is_far_from_paying(history, NEAR_ENOUGH[0]))
    {
        return Err(Refusal::NotYet(estimate));
    }
    let started = Instant::now();
    check_memory(LEAST_MEMORY)?;
    let allowance = estimate.filter(|_| history.compilations == 0).map(|it| allowance(it, region, history));
    let Some(built) = build::build(start, allowance) else {
        let (estimate, allowance) = estimate.zip(allowance).expect("only an allowance stops the builder");
        let is_late = Instant::now() > allowance.deadline;
        region.abandoned_after.set(since(started));
        let operations = if is_late { estimate.operations } else { allowance.operations };
        return Err(Refusal::NotYet(Appraisal { operations, ..estimate }.after_building(since(started))));
    };
    let (built, callees) = built?;
    region.ledger(start.code).note_generic(&built.generic);
    let graphs: Vec<&Built> = [&built].into_iter().chain(callees.iter().map(|(_, built)| built)).collect();
    let appraisal = judge(start, region, history, &graphs, since(started))?;
    check_memory(LEAST_MEMORY + MEMORY_PER_OPERATION * appraisal.operations)?;
    let runs = if start.is_loop { start.code.site(start.pc).count.get() } else { start.code.runs() };
    let yields = start.code.bytecode.loop_at(start.pc).is_some_and(|found| found.yields);
    let earnings = Earnings::new(&built, runs, if yields { runs } else { history.starts });
    let mut units = vec![Unfinished::start(built, start.code, region, earnings, started.elapsed())?];
    for (code, built) in callees {
        let (region, earnings) =
            (Region::of_entry(&code, code.bytecode.body), Earnings::new(&built, code.runs(), code.runs()));
        units.push(Unfinished::start(built, &code, region, earnings, Duration::ZERO)?);
    }
    if appraisal.is_investment(history) {
        units.iter_mut().for_each(|unit| unit.is_investment = true);
        units[0].unit.investment.add(since(started));
    }
    pending::add(units, appraisal.cost());
    Ok(appraisal)
}

/// The first size at which a region would be far from paying, and the time that may go on finding out its size.
fn allowance(estimate: Appraisal, region: &Region, history: History) -> Allowance {
    let usual = (BUILDING_TIME[0] as f32 / Terms::Library.thrift().powi(2)) as Nanoseconds;
    let has_run = (estimate.interpreted * history.runs as f32) as Nanoseconds * CPYTHON_TIME;
    let earned = has_run.max(history.terms.spare()) / 2;
    let time = usual.max(BUILDING_TIME[1]).max(earned).max(2 * region.abandoned_after.get());
    let near_enough = NEAR_ENOUGH[usize::from(pending::is_apart())];
    let sizes = std::iter::successors(Some(estimate.operations.max(LARGE)), |size| Some(size + size / 4));
    let operations = sizes
        .take_while(|&size| size < MAX_OPERATIONS)
        .find(|&operations| Appraisal { operations, ..estimate }.is_far_from_paying(history, near_enough));
    Allowance { deadline: Instant::now() + Duration::from_nanos(time), operations: operations.unwrap_or(usize::MAX) }
}

fn check_memory(bytes: usize) -> Result<(), String> {
    reserve::has_room(bytes).then_some(()).ok_or_else(|| "the process has too little memory left to compile it".into())
}

/// What a region is likely to be worth, told without building it.
fn estimate(start: &Start, region: &Region, history: History) -> Appraisal {
    let (extent, interpreted) = (build::extent(start), region.instructions_per_visit() as f32);
    let regions = extent.codes.iter().flat_map(|(code, range)| range.clone().flat_map(|pc| code.site(pc).regions()));
    Appraisal {
        operations: extent.operations,
        yield_: 1.0,
        interpreted,
        entering: regions.map(Region::cost_of_entries).sum::<u64>() as f32 / history.visits as f32,
        share: history.share_of(interpreted),
        visits: history.visits,
        holds_until: 0,
    }
}

/// Refuses graphs that would not pay. Otherwise their runs in the profile have now been used up.
fn judge(
    start: &Start,
    region: &Region,
    history: History,
    graphs: &[&Built],
    building: Nanoseconds,
) -> Result<Appraisal, Refusal> {
    let leniency = if history.compilations < LENIENT_COMPILATIONS { Terms::Library.thrift().recip() } else { 0.0 };
    let (yield_, least) = (Built::yield_of(graphs), LEAST_YIELD * (1.0 - leniency));
    if yield_ <= least && !graphs[0].generic.is_empty() && is_judging() && !start.code.is_hidden() {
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
        share: history.share_of(per_visit(interpreted).min(region.instructions_per_visit() as f32)),
        visits: history.visits,
        holds_until: running_time() + RESPITE * building,
    };
    let near_enough = NEAR_ENOUGH[usize::from(yield_ >= FAIR_YIELD && pending::is_apart())];
    if is_judging() && appraisal.is_far_from_paying(history, near_enough) {
        return Err(Refusal::NotYet(appraisal));
    }
    regions().for_each(Region::note_included);
    sites().for_each(|site| site.paid.set(site.count.get()));
    Ok(appraisal)
}
