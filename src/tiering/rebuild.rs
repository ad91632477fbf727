//! Makes the frames true after an exit, and finishes those that were inlined.

use std::rc::Rc;

use backedge_runtime::frame::{Generator, Slot};
use backedge_runtime::native::{self, EXIT_VALUES};
use backedge_runtime::{Frame, Object, Owned, api, numbers};
use smallvec::SmallVec;

use super::unit::Exit;
use crate::bytecode::Op;
use crate::codegen::Source;
use crate::interp::{Activation, Flow};
use crate::ir::{FrameImage, Home, Item, NumberKind, Reason};

type Objects = SmallVec<[Option<Owned>; 16]>;

fn read(source: &Source) -> u64 {
    match *source {
        Source::Fixed(bits) => bits,
        Source::Saved(index) => EXIT_VALUES[index as usize].get(),
    }
}

fn own(objects: &Objects, item: u32) -> Option<Owned> {
    objects[item as usize].as_ref().map(|object| object.own())
}

/// Makes the state's objects. No Python code runs meanwhile.
fn make_objects(exit: &Exit) -> Objects {
    let bits = |value: u32| read(&exit.handover.values[value as usize]);
    let pointer = |value: u32| Object::at(bits(value) as usize);
    let bound = |object: Option<Object>| object.filter(|&object| object != native::unbound()).map(Object::own);
    let mut objects = Objects::new();
    for item in &exit.state.items {
        objects.push(match *item {
            Item::Null => None,
            Item::Object(value) => bound(pointer(value)),
            // Only the low byte of a flag is saved.
            Item::Bool(value) => Some(Object::bool(bits(value) as u8 != 0).own()),
            Item::Number { boxed: Some(boxed), .. } if pointer(boxed) != Some(native::unboxed()) => {
                bound(pointer(boxed))
            }
            Item::Number { kind: NumberKind::Float, raw, .. } => {
                Some(numbers::allocated(api::PyFloat_FromDouble(f64::from_bits(bits(raw)))))
            }
            Item::Number { kind, raw, .. } => Some(numbers::box_int(bits(raw), (kind == NumberKind::Unsigned).into())),
            Item::Virtual(ref kind, ref fields) => {
                Some(kind.make(fields.iter().map(|&field| own(&objects, field)).collect()))
            }
        });
    }
    objects
}

fn make_frame(image: &FrameImage, objects: &Objects, root: Activation) -> Frame {
    let object = |item| own(objects, item).expect("a frame has an owner");
    let frame = match image.home {
        Home::Root => root.frame,
        Home::Function(function) => Frame::push_bound(root.thread, object(function), &[]).expect("memory for a frame"),
        Home::Generator(generator) => Generator(*object(generator)).frame(),
    };
    for &(index, item) in &image.locals {
        frame.replace(index as usize, Slot::from(own(objects, item)));
    }
    frame.set_height(image.code.object.locals() + image.kept as usize);
    image.stack.iter().for_each(|&item| frame.push(own(objects, item)));
    frame.set_unit(image.code.bytecode[image.pc].unit);
    match (image.home, frame.generator()) {
        (Home::Generator(_), Some(generator)) => generator.enter(root.thread),
        (Home::Function(_), _) if !image.code.is_hidden() => frame.link(root.thread),
        _ => {}
    }
    frame
}

/// What the region's own frame does next.
pub fn resume_after(exit: &Exit, root: Activation) -> Flow {
    let (state, thread) = (&exit.state, root.thread);
    // An instruction that is to be run again raises again.
    let exception = thread.has_raised().then(|| api::PyErr_GetRaisedException()).flatten().filter(|_| state.raising);
    let objects = make_objects(exit);
    let owned: SmallVec<[Owned; 8]> =
        exit.handover.owned.iter().filter_map(|source| Object::at(read(source) as usize)).map(Object::adopt).collect();
    let frames: SmallVec<[Frame; 4]> = state.frames.iter().map(|image| make_frame(image, &objects, root)).collect();
    for &(address, item) in &state.globals {
        drop(address.replace(0, own(&objects, item)));
    }
    drop(objects);

    let activation = |depth: usize| Activation { thread, frame: frames[depth], code: &state.frames[depth].code };
    let (innermost, pc) = (activation(frames.len() - 1), state.frames[frames.len() - 1].pc);
    // Finalizers and signal handlers see the frame at the instruction that has just ended.
    let last = Rc::ptr_eq(&exit.site.0, innermost.code).then_some(exit.site.1);
    if matches!(exit.reason, Reason::Finalizer | Reason::Interrupted) {
        innermost.frame.set_unit(innermost.code.bytecode[last.unwrap_or(pc.saturating_sub(1))].unit);
    }
    drop(owned);
    let answers_signals = |pc: &u32| {
        exit.reason == Reason::Interrupted
            && matches!(innermost.code.bytecode[*pc].op, Op::Call { .. } | Op::BackEdge(_))
    };
    let mut flow = match last.filter(answers_signals) {
        Some(last) if thread.handle_pending().is_none() => Flow::Raising(last),
        _ if state.raising => {
            api::PyErr_SetRaisedException(exception);
            Flow::Raising(pc)
        }
        _ => Flow::At(pc),
    };
    for depth in (1..frames.len()).rev() {
        let finished = activation(depth).finish(flow);
        flow = activation(depth - 1).deliver(state.frames[depth - 1].pc, state.frames[depth].link, finished);
    }
    flow
}
