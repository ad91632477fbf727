//! Taking a frame over from CPython, and handing it back.

use std::rc::Rc;

use backedge_runtime::code::CodeObject;
use backedge_runtime::frame::Slot;
use backedge_runtime::hooks::{Listener, Reply};
use backedge_runtime::{Frame, Generator, Object, Raises, Thread, api, monitoring, records, reserve};

use super::budget::{BREAK_EVEN, Terms};
use super::ledger::{MILLISECOND, Nanoseconds};
use super::naps::Span;
use super::settings::{config, in_force, is_judging, may_run};
use super::{Heat, Region, budget, naps, pending};
use crate::bytecode::{Op, Pc};
use crate::code::{Code, RECORDS, Record};
use crate::interp::{Activation, Finished, Flow, Outcome};
use crate::report::Kind;

/// Iterations of one loop, or calls of one recursive function, before its code is decoded.
/// Longer code waits for as many as it has code units.
const WARM: u64 = 100;
/// And it must have been running for this long, or be about to.
const LASTING: Nanoseconds = 800_000;
/// However few its iterations, a loop that has never ended is taken over after this long.
const DRIVING: Nanoseconds = 4 * MILLISECOND;
/// Its iterations must take this long for each unit of its code, or it is slow only by its own length.
const TIME_PER_UNIT: Nanoseconds = 10;
/// A loop that has never ended is credited with an iteration for each such stretch of time.
const SLOW_ITERATION: Nanoseconds = 500;
/// The iterations or calls after which code that cannot be taken over is no longer reported.
const HOPELESS: u64 = 2000;
/// The fewest items for which a builtin that CPython calls is replaced, without and with native code for that.
const LONG_GENERATOR: u64 = 5000;
const SHORT_GENERATOR: u64 = 30;

pub const LISTENER: Listener = Listener { back_edge, start, local_events_changed };

/// Counts an event from the loop or function that starts at `header`. Gives the code, if the frame
/// is to be taken over; or else the reply.
#[inline]
fn warm_code(thread: Thread, frame: Frame, header: u32) -> Result<Rc<Code>, Reply> {
    let object = frame.code();
    let record = RECORDS.get(object).filter(|record| record.is_wanted()).ok_or(Reply::Disable)?;
    let heat = record.heat(header, frame.globals());
    naps::note_event(thread, &heat, Span(object, header, if header == 0 { object.units() } else { frame.unit() }));
    heat.add(1);
    pending::install_ready();
    if !is_judging() {
        let needed = config().threshold.map_or(WARM, u64::from);
        (heat.runs.get() >= needed || record.decoded().is_some()).then_some(()).ok_or(Reply::Continue)?;
    } else if !(heat.is_admitted.get() && heat.is_warm(0)) {
        let now = naps::is_review_due(&heat).then(budget::review).ok_or(Reply::Continue)?;
        let remaining = monitoring::is_for_loop(object, header).then(|| frame.remaining_iterations()).flatten();
        if !admit(thread, &heat, now, remaining.unwrap_or(0), record.decoded().map_or(object.units(), |_| 0)) {
            return Err(if naps::begin(frame, &heat, remaining, now) { Reply::Disable } else { Reply::Continue });
        }
    }
    (may_run(thread) && thread.has_c_stack()).then_some(()).ok_or(Reply::Continue)?;
    // Code that runs in other globals than it first did is left to CPython there.
    Code::of_frame(frame).ok_or(if record.is_wanted() && heat.runs.get() < HOPELESS + u64::from(object.units()) {
        Reply::Continue
    } else {
        Reply::Disable
    })
}

/// Whether a loop or function has run long enough, or will, to be taken over. `undecoded` is the
/// length of its code if that has not been decoded yet.
fn admit(thread: Thread, heat: &Heat, now: Nanoseconds, remaining: u64, undecoded: u32) -> bool {
    // The loop that drives the program may go round slowly, and yet be the only way to what it calls.
    let driving = heat.watch.unbroken_time(now).map_or(0, |time| (time as f32 / heat.terms.thrift().powi(2)) as u64);
    if heat.terms.is_spent() && (heat.runs.get() >= WARM || undecoded == 0) {
        heat.credit(driving / SLOW_ITERATION);
    }
    let (runs, remaining) = (heat.runs.get(), remaining.min(1 << 40));
    let is_sure = runs + remaining >= BREAK_EVEN;
    let is_lasting = || runs >= WARM.max(undecoded.into()) && heat.watch.lasts(LASTING, now, remaining);
    let is_driving = driving >= DRIVING.max(runs.saturating_mul(u64::from(undecoded) * TIME_PER_UNIT));
    if !(heat.is_warm(remaining) && (is_sure || undecoded == 0 || is_driving || is_lasting())) {
        return false;
    }
    // What runs for an import seldom runs again.
    if !is_sure && monitoring::is_importing(thread) {
        heat.put_off(runs);
        return false;
    }
    heat.add(if heat.is_warm(0) { 0 } else { remaining });
    heat.is_admitted.set(true);
    naps::forgive(heat);
    true
}

fn back_edge(thread: Thread, frame: Frame, unit: u32) -> Reply {
    let code = match warm_code(thread, frame, unit) {
        Ok(code) => code,
        Err(reply) => return reply,
    };
    let (activation, header) = (Activation { thread, frame, code: &code }, code.bytecode.pc_at(unit));
    take_over(activation, Region::of_loop(&code, header), || {
        // The loops around it are run too, as far as they want a profile or have native code.
        let around = code.bytecode.loops.iter().rev().filter(|found| found.contains(header));
        let nest = around.take_while(|found| found.header == header || Region::is_wanted(&code, found)).last();
        activation.run(Region::at_loop(activation, header), nest)
    })
}

fn start(thread: Thread, frame: Frame) -> Reply {
    // Any other function that is hot has a hot loop around it, or does too little to gain.
    let code = frame.code();
    let is_native = || RECORDS.existing(code).and_then(Record::decoded).is_some_and(|code| code.has_native_entry.get());
    if !code.is_function() || code.is_generator() || code.is_async() || !(is_native() || code.may_recurse()) {
        budget::count_function();
        return Reply::Disable;
    }
    warm_code(thread, frame, 0).map_or_else(
        |reply| reply,
        |code| {
            let (activation, body) = (Activation { thread, frame, code: &code }, code.bytecode.body);
            take_over(activation, Region::of_entry(&code, body), || {
                activation.run(Region::at_start(activation, body), None)
            })
        },
    )
}

/// Runs the prelude's stand-in for a builtin over a generator that will be long, or may be.
pub fn consume(builtin: Object, arguments: &[Object], names: &[Object], generator: Generator) -> Option<Raises> {
    let (thread, frame) = (Thread::current(), generator.frame());
    let record = RECORDS.get(frame.code()).filter(|record| record.is_wanted() && in_force().is_some())?;
    let is_first = !record.was_consumed.replace(true);
    let is_native = || record.decoded().is_some_and(|code| code.site(code.bytecode.body).has_native_routine());
    let terms = || Terms::of(frame.globals());
    let is_long = match records::remaining(generator.0) {
        length if length.is_none_or(|length| length >= SHORT_GENERATOR) && is_native() => true,
        Some(length) => length >= config().threshold.map_or(LONG_GENERATOR.max(terms().runs_needed()), u64::from),
        None => is_first && !terms().is_spent() && !monitoring::is_importing(thread),
    };
    (is_long && may_run(thread) && thread.has_c_stack() && thread.recursion_left() > 0 && reserve::replenish())
        .then_some(())?;
    let code = Code::of_frame(frame).filter(|code| !code.object.is_async())?;
    // The stand-in has no frame of its own to start from, so its profile is kept with the generator's code.
    Activation { thread, frame, code: &code }
        .call_replacement(code.bytecode.body, builtin, arguments, names, || {})
        .map(Finished::value)
}

fn local_events_changed(code: CodeObject) {
    if code.is_watched()
        && let Some(record) = RECORDS.get(code)
    {
        record.reset();
    }
}

fn take_over(activation: Activation, region: &Region, run: impl FnOnce() -> Outcome) -> Reply {
    if region.is_hopeless() || region.kind != Kind::Loop && activation.code.is_unprofitable.get() {
        // It may be all that was left to end the naps of others.
        if region.heat(activation.code).watch.unbroken_time(0).is_some() {
            naps::wake();
        }
        return Reply::Disable;
    }
    if region.is_waiting_in_cpython() {
        return Reply::Continue;
    }
    // Without its reserve, native code could not survive running out of memory.
    if !reserve::replenish() {
        return Reply::Continue;
    }
    let is_protected = activation.code.bytecode[region.pc].handler.is_some();
    hand_back(
        activation,
        is_protected,
        region.entered_from_cpython(activation.code, || activation.thread.outside_callback(run)),
    )
}

/// Only CPython can end a frame that it started, so this puts it at an instruction that does.
/// `is_protected` if the place where it was taken over has a handler.
fn hand_back(activation: Activation, is_protected: bool, outcome: Outcome) -> Reply {
    let (frame, bytecode) = (activation.frame, &activation.code.bytecode);
    // What is looked for is usually where the frame is, or near the end.
    let find = |test: &dyn Fn(Pc) -> bool| {
        let from_end = (0..bytecode.instructions.len() as Pc).rev();
        [bytecode.pc_at(frame.unit())].into_iter().chain(from_end).find(|&pc| test(pc))
    };
    match outcome {
        Outcome::Leave => {}
        Outcome::Return(value) => {
            frame.push(value);
            activation
                .leave(find(&|pc| bytecode[pc].op == Op::Return).expect("code that returns has an instruction for it"));
        }
        Outcome::Yield { value, .. } => {
            frame.push(value);
            frame.set_unit(frame.unit() - 1);
        }
        Outcome::Raise { traced } => {
            // CPython would look for a handler at the wrong place. Code that has any also has a way out past them all.
            let way_out = |op| find(&|pc| bytecode[pc].op == op && bytecode[pc].handler.is_none());
            let here = bytecode.pc_at(frame.unit());
            // One that takes a position puts the frame back there.
            let first = if bytecode[here].op == Op::Reraise(0) { Op::Reraise(0) } else { Op::Reraise(1) };
            let Some(pc) = way_out(first).or_else(|| way_out(Op::Reraise(0))).filter(|_| traced || is_protected) else {
                return Reply::Raise;
            };
            if !traced {
                Frame::add_traceback();
            }
            let exception = api::PyErr_GetRaisedException();
            frame.truncate(activation.code.object.locals());
            if bytecode[pc].op == Op::Reraise(1) {
                frame.push(Slot::integer(frame.unit()));
            } else if pc != here {
                frame.keep_line();
            }
            frame.push(exception);
            activation.leave(pc);
        }
    }
    Reply::Continue
}

impl Flow {
    /// Goes on in CPython from `pc`, unless the code is the prelude's, which CPython cannot run.
    pub(super) fn to_cpython(activation: Activation, pc: Pc) -> Self {
        if activation.code.is_hidden() { Self::At(pc) } else { Self::Done(activation.leave(pc)) }
    }
}
