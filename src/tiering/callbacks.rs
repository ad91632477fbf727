//! Taking a frame over from CPython, and handing it back.

use std::cell::Cell;
use std::rc::Rc;

use backedge_runtime::code::CodeObject;
use backedge_runtime::frame::{Generator, Slot};
use backedge_runtime::hooks::{Listener, Reply};
use backedge_runtime::{Frame, Object, Raises, Thread, api, records};

use super::settings::{config, in_force, may_run};
use super::{Region, budget, naps};
use crate::bytecode::{ITERATOR_SLOTS, Op, Pc};
use crate::code::{Code, RECORDS, Record, Site};
use crate::interp::{Activation, Finished, Flow, Outcome};

/// Back edges in one code object, or calls of one recursive function, before it is decoded.
/// Longer code waits for as many as it has code units.
const WARM: u32 = 100;
/// Those after which code that cannot be taken over is no longer reported.
const HOPELESS: u32 = 2000;
/// The fewest items for which a builtin that CPython calls is replaced.
const LONG_GENERATOR: u64 = 5000;

pub const LISTENER: Listener = Listener { back_edge, start, local_events_changed };

/// The code of a frame that is ready to be taken over; or else the reply.
#[inline]
fn hot_code(thread: Thread, frame: Frame, counter: fn(&Record) -> &Cell<u32>) -> Result<Rc<Code>, Reply> {
    naps::wake_if_due();
    let record = RECORDS.get(frame.code()).filter(|record| record.is_wanted()).ok_or(Reply::Disable)?;
    let count = counter(record).get().saturating_add(1);
    counter(record).set(count);
    if count < config().threshold.unwrap_or(WARM.max(frame.code().units())) || !may_run(thread) || !thread.has_c_stack()
    {
        return Err(Reply::Continue);
    }
    // Code that runs in other globals than it first did is left to CPython there.
    Code::of_frame(frame).ok_or(if record.is_wanted() && count < HOPELESS + frame.code().units() {
        Reply::Continue
    } else {
        Reply::Disable
    })
}

fn back_edge(thread: Thread, frame: Frame, unit: u32) -> Reply {
    let code = match hot_code(thread, frame, |record| &record.back_edges) {
        Ok(code) => code,
        Err(reply) => return reply,
    };
    let (activation, header) = (Activation { thread, frame, code: &code }, code.bytecode.pc_at(unit));
    take_over(activation, Region::of_loop(&code, header), || {
        if let Op::ForIter(_) = code.bytecode[header].op
            && frame
                .peek(ITERATOR_SLOTS as usize - 1)
                .object()
                .is_some_and(|iterator| !records::forget_result(iterator))
        {
            code.site(header).distrust.set(Site::OPAQUE);
        }
        // The loops around it are run too, as far as they want a profile or have native code.
        let around = code.bytecode.loops.iter().rev().filter(|found| found.contains(header));
        let nest = around.take_while(|found| found.header == header || Region::is_wanted(&code, found)).last();
        activation.run(Region::at_loop(activation, header), nest)
    })
}

fn start(thread: Thread, frame: Frame) -> Reply {
    // Any other function that is hot has a hot loop around it, or does too little to gain.
    let code = frame.code();
    if !code.is_function() || code.is_generator() || code.is_async() || !code.may_recurse() {
        return Reply::Disable;
    }
    hot_code(thread, frame, |record| &record.calls).map_or_else(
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
    let is_first = record.calls.replace(1) == 0;
    let is_long = match records::remaining(generator.0) {
        Some(length) => length >= config().threshold.map_or(LONG_GENERATOR.max(budget::runs_needed()), u64::from),
        None => is_first && budget::runs_needed() == 0,
    };
    (is_long && may_run(thread) && thread.has_c_stack() && thread.recursion_left() > 0).then_some(())?;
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
    if let Some(reply) = region.declines(activation) {
        return reply;
    }
    hand_back(activation, region.entered_from_cpython(activation.code, || activation.thread.outside_callback(run)))
}

/// Only CPython can end a frame that it started, so this puts it at an instruction that does.
fn hand_back(activation: Activation, outcome: Outcome) -> Reply {
    let (frame, bytecode) = (activation.frame, &activation.code.bytecode);
    let find = |test: &dyn Fn(Pc) -> bool| {
        [bytecode.pc_at(frame.unit())].into_iter().chain(0..bytecode.instructions.len() as Pc).find(|&pc| test(pc))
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
            let Some(pc) = find(&|pc| matches!(bytecode[pc].op, Op::Reraise(0 | 1)) && bytecode[pc].handler.is_none())
            else {
                return Reply::Raise;
            };
            if !traced {
                Frame::add_traceback();
            }
            let exception = api::PyErr_GetRaisedException();
            frame.truncate(activation.code.object.locals());
            if bytecode[pc].op == Op::Reraise(1) {
                frame.push(Slot::integer(frame.unit()));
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
