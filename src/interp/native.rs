//! Calls of Python functions, and steps of generators, that native code has not inlined.

use backedge_runtime::code::{self, CodeObject};
use backedge_runtime::layout::{METHOD_FUNCTION, METHOD_SELF};
use backedge_runtime::{Args, Frame, Generator, Object, Owned, Raises, Thread, Type, hooks, ops, types};

use super::calls::{prepend, spread};
use super::frames::{has_room, resume};
use super::{Activation, Finished, Flow};
use crate::bytecode::HAS_UNMADE_ITERATORS;
use crate::code::Link;
use crate::tiering::{Ending, Region, Unit, may_run, unit_for};

/// Calls the function `operands[0]`, whose first `count` locals follow it. Takes over all those references.
pub extern "C" fn call_bound(operands: Args, count: usize, thread: Thread) -> Raises {
    start(thread, Frame::push_bound(thread, operands.at(0).adopt(), operands.skip(1).take(count))?)
}

#[inline(always)]
fn start(thread: Thread, frame: Frame) -> Raises {
    let Some(unit) = unit_for(thread, frame).filter(|_| has_room(thread)) else { return start_slowly(thread, frame) };
    frame.link(thread);
    if unit.pc > 1
        && let Some(finished) = prepare(thread, frame, &unit)
    {
        return finished.value();
    }
    let ending = unit.call(thread, frame, None);
    let Some(value) = ending.value() else { return finish_after(ending, thread, frame, &unit).value() };
    frame.unlink(thread);
    frame.discard(thread);
    Some(value)
}

/// As `ops::call`, but takes over the operands. A function of Python runs in the best tier that it has.
pub extern "C" fn call_any<const KEYWORDS: bool>(operands: Args, count: usize) -> Raises {
    let (callable, entries) = (operands.at(0), count + 2 + usize::from(KEYWORDS));
    let (function, receiver) = match operands.optional(1) {
        None if callable.ty() == types::method() => (callable.read(METHOD_FUNCTION), callable.read(METHOD_SELF)),
        receiver => (callable, receiver),
    };
    if !takes_its_arguments(function) {
        let result = if KEYWORDS { ops::call_with_keywords(operands, count) } else { ops::call(operands, count) };
        return releasing(operands, entries, result);
    }
    let given = operands.skip(2).take(count);
    let arguments = receiver.map_or_else(|| given.into(), |receiver| prepend(receiver, given));
    let thread = Thread::current();
    let keywords = KEYWORDS.then(|| operands.at(count + 2).own());
    let release = || releasing(operands, entries, ());
    start(thread, Frame::push_call(thread, function, &arguments, keywords.as_deref().copied(), release)?)
}

/// The same for `ops::call_unpacked`.
pub extern "C" fn call_any_unpacked(operands: Args, _: usize) -> Raises {
    if operands.at(2).ty() == types::list() {
        let Some(copy) = Owned::tuple(operands.at(2).list_items()) else { return releasing(operands, 4, None) };
        drop(operands.at(2).adopt());
        return call_any_unpacked(Args::of(&[operands.optional(0), None, Some(copy.leak()), operands.optional(3)]), 0);
    }
    let spread = takes_its_arguments(operands.at(0)).then(|| spread(operands.at(2), operands.optional(3))).flatten();
    let Some((arguments, names)) = spread else { return releasing(operands, 4, ops::call_unpacked(operands, 0)) };
    let thread = Thread::current();
    let frame = Frame::push_call(thread, operands.at(0), &arguments, names.as_deref().copied(), || ());
    start(thread, releasing(operands, 4, frame)?)
}

/// Whether a callable of this class needs `call_any`.
pub fn may_take_arguments(class: Type) -> bool {
    class == types::function() || class == types::method()
}

/// Whether CPython moves the arguments into this function's frame, and does not hold them while it runs.
#[inline(always)]
fn takes_its_arguments(function: Object) -> bool {
    function.ty() == types::function()
        && CodeObject::of_function(function).is_function()
        && code::is_called_normally(function)
        && !hooks::has_other_evaluator()
}

/// Lets go of operands, the last first.
#[inline(always)]
fn releasing<T>(operands: Args, count: usize, result: T) -> T {
    (0..count).rev().for_each(|index| drop(operands.optional(index).map(Object::adopt)));
    result
}

#[inline(never)]
fn start_slowly(thread: Thread, frame: Frame) -> Raises {
    match (has_room(thread) && may_run(thread) && !frame.code().is_async())
        .then(|| Region::called_code(frame))
        .flatten()
    {
        Some(code) => Activation { thread, frame, code: &code }.start().value(),
        None => frame.finish_in_cpython(thread),
    }
}

/// Gives the frame its cells and answers signals. Finishes it too, if it cannot go on in `unit`.
#[inline(never)]
fn prepare(thread: Thread, frame: Frame, unit: &Unit) -> Option<Finished> {
    let activation = Activation { thread, frame, code: &unit.code };
    match activation.prepare() {
        Some(ran_code) => ran_code.then(|| activation.finish(Region::at_start(activation, unit.pc))),
        None => Some(activation.finish(Flow::Raising(unit.pc - 1))),
    }
}

#[inline(never)]
fn finish_after(ending: Ending, thread: Thread, frame: Frame, unit: &Unit) -> Finished {
    let activation = Activation { thread, frame, code: &unit.code };
    activation.finish(unit.flow_after(activation, ending))
}

/// `tp_iternext`, except that a generator runs in the best tier that it has.
pub extern "C" fn step_generator(iterator: Object, thread: Thread) -> Option<Owned> {
    let generator = Generator(iterator);
    if iterator.ty() != types::generator() || !generator.can_resume() || !has_room(thread) {
        return ops::next(iterator);
    }
    let frame = generator.frame();
    let Some(unit) = unit_for(thread, frame) else { return step_slowly(generator, thread) };
    if let Some(inner) = generator.delegate() {
        return step_through(generator, inner, thread, &unit);
    } else if HAS_UNMADE_ITERATORS {
        frame.make_iterators_real()?;
    }
    frame.push(Object::none().own());
    generator.enter(thread);
    let ending = unit.call(thread, frame, None);
    let Some((delegating, value)) = ending.yielded().and_then(|delegating| Some((delegating, ending.value()?))) else {
        return item(finish_after(ending, thread, frame, &unit));
    };
    frame.unlink(thread);
    generator.suspend(thread, delegating);
    Some(value)
}

/// Steps a generator that is in a `yield from` of another. While that yields, none of its own code need run.
fn step_through(generator: Generator, inner: Generator, thread: Thread, unit: &Unit) -> Option<Owned> {
    let (activation, send) = (Activation { thread, frame: generator.frame(), code: &unit.code }, unit.pc - 2);
    activation.frame.set_unit(unit.code.bytecode[send].unit);
    generator.enter(thread);
    let value = step_generator(inner.0, thread);
    if !unit.is_undisturbed(thread) || value.is_none() && thread.has_raised() {
        return item(activation.finish(activation.deliver(send, Link::Step, value.into())));
    }
    activation.frame.set_instruction(unit.instruction);
    activation.frame.unlink(thread);
    generator.suspend(thread, true);
    // If the other has ended, this one's own code finds that out.
    value.or_else(|| step_generator(generator.0, thread))
}

#[inline(never)]
fn step_slowly(generator: Generator, thread: Thread) -> Option<Owned> {
    match Region::called_code(generator.frame()).filter(|code| !code.object.is_async()) {
        Some(code) => item(resume(thread, generator, &code, Object::none().own())),
        None => ops::next(generator.0),
    }
}

#[inline(always)]
fn item(finished: Finished) -> Option<Owned> {
    match finished {
        Finished::Ended(Some(returned)) if *returned != Object::none() => ops::stop_iteration(Some(*returned)),
        finished => finished.value(),
    }
}
