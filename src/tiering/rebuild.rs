//! Makes the frames true after an exit, and finishes those that were inlined or had no frame.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use backedge_runtime::frame::Slot;
use backedge_runtime::native::{self, EXIT_VALUES};
use backedge_runtime::{Frame, Generator, Global, Object, Owned, api, numbers, sequences, shown};
use smallvec::SmallVec;

use super::unit::{Exit, Unit};
use crate::bytecode::Op;
use crate::code::{Link, Linkage};
use crate::codegen::Source;
use crate::interp::{Activation, Finished, Flow, Outcome};
use crate::ir::{FrameImage, Home, Item, NumberKind, Reason};

type Objects = SmallVec<Option<Owned>, 16>;

/// The exit of a function that had no frame, and the values that it saved.
struct Stashed {
    unit: Rc<Unit>,
    index: usize,
    saved: Box<[Cell<u64>]>,
}

/// The exits taken so far, innermost first, while native code returns from such functions.
static STASHED: Global<RefCell<Vec<Stashed>>> = Global::new(RefCell::new(Vec::new()));

/// Ends a function that has no frame, at the exit in `word`. Its caller's exit will overwrite the values.
pub extern "C" fn stash_exit(linkage: &Linkage, word: usize) -> usize {
    if let Some(unit) = linkage.unit.borrow().upgrade() {
        let saved = EXIT_VALUES[..unit.exits[word >> 1].handover.saved].into();
        STASHED.borrow_mut().push(Stashed { unit, index: word >> 1, saved });
    }
    0
}

/// An exit, with its values.
#[derive(Clone, Copy)]
struct Taken<'a> {
    exit: &'a Exit,
    saved: &'a [Cell<u64>],
}

fn own(objects: &Objects, item: u32) -> Option<Owned> {
    objects[item as usize].as_ref().map(|object| object.own())
}

impl Taken<'_> {
    fn read(self, source: &Source) -> u64 {
        match *source {
            Source::Fixed(bits) => bits,
            Source::Saved(index, offset) => self.saved[index as usize].get().wrapping_add_signed(offset.into()),
        }
    }

    /// The references that native code held.
    fn owned(self) -> impl Iterator<Item = Owned> {
        self.exit
            .handover
            .owned
            .iter()
            .filter_map(move |source| Object::at(self.read(source) as usize))
            .map(Object::adopt)
    }

    /// Makes the state's objects. No Python code runs meanwhile.
    #[inline(always)]
    fn make_objects(self, objects: &mut Objects) {
        let bits = |value: u32| self.read(&self.exit.handover.values[value as usize]);
        let pointer = |value: u32| Object::at(bits(value) as usize);
        let bound = |object: Option<Object>| object.filter(|&object| object != native::unbound()).map(Object::own);
        for item in &self.exit.state.items {
            let object = match *item {
                Item::Null => None,
                Item::Object(value) => bound(pointer(value)),
                // Only the low byte of a flag is saved.
                Item::Bool(value) => Some(Object::bool(bits(value) as u8 != 0).own()),
                Item::Number { boxed: Some(boxed), .. } if pointer(boxed) != Some(native::unboxed()) => {
                    bound(pointer(boxed))
                }
                Item::Number { kind: NumberKind::Float, raw, .. } => Some(numbers::box_float(bits(raw))),
                Item::Number { kind, raw, .. } => {
                    Some(numbers::box_int(bits(raw), (kind == NumberKind::Unsigned).into()))
                }
                Item::Virtual(ref kind, ref fields) => {
                    Some(kind.make(&mut fields.iter().map(|&field| own(objects, field)).collect::<SmallVec<_, 8>>()))
                }
            };
            objects.push(object);
        }
    }

    fn write_globals(self, objects: &Objects) {
        self.exit.state.globals.iter().for_each(|&(address, item)| drop(address.replace(0, own(objects, item))));
    }
}

/// Fills the frame of an image. The first image of all is the root's.
#[inline(always)]
fn make_frame(image: &FrameImage, objects: &Objects, root: Activation, is_first: bool) -> Frame {
    let object = |item| own(objects, item).expect("a frame has an owner");
    let home = if is_first { Home::Root } else { image.home };
    let frame = match home {
        Home::Root => root.frame,
        Home::Function(function) => {
            let function = object(function);
            let push = || Frame::push_bound(root.thread, function.own(), &[]);
            image.code.object.standing_in(*function, push).expect("memory for a frame")
        }
        Home::Generator(generator) => Generator(*object(generator)).frame(),
    };
    for &(index, item) in &image.locals {
        frame.replace(index as usize, Slot::from(own(objects, item)));
    }
    frame.set_height(image.code.object.locals() + image.kept as usize);
    image.stack.iter().for_each(|&item| frame.push(own(objects, item)));
    frame.set_unit(image.code.bytecode[image.pc].unit);
    match (home, frame.generator()) {
        (Home::Generator(_), Some(generator)) => generator.enter(root.thread),
        (Home::Function(_), _) if !image.code.is_hidden() => frame.link(root.thread),
        _ => {}
    }
    frame
}

/// The commonest exit by far: a loop has ended, and there is no frame but the root's.
pub fn resume_after_loop(exit: &Exit, image: &FrameImage, root: Activation) -> Flow {
    let (taken, mut objects, mut owned) = (Taken { exit, saved: &EXIT_VALUES[..] }, Objects::new(), Objects::new());
    taken.make_objects(&mut objects);
    taken.owned().for_each(|object| owned.push(Some(object)));
    make_frame(image, &objects, root, true);
    taken.write_globals(&objects);
    objects.clear();
    owned.clear();
    Flow::At(image.pc)
}

/// What the root frame does next, after the exit of its own unit, if that had the frame, and those that were stashed.
pub fn resume_after(own_exit: Option<(&Unit, &Exit)>, root: Activation) -> Flow {
    let (thread, stashed) = (root.thread, STASHED.take());
    let inner = stashed.iter().rev().map(|it| Taken { exit: &it.unit.exits[it.index], saved: &it.saved });
    let outer = own_exit.map(|(_, exit)| Taken { exit, saved: &EXIT_VALUES[..] });
    let chain: SmallVec<Taken, 2> = outer.into_iter().chain(inner).collect();
    let exit = chain.last().expect("some exit was taken").exit;
    if let Some(unit) = stashed.first().map(|it| &*it.unit).or(own_exit.map(|(unit, _)| unit)) {
        unit.note_exit(exit);
    }
    // An instruction that is to be run again raises again.
    let exception =
        thread.has_raised().then(|| api::PyErr_GetRaisedException()).flatten().filter(|_| exit.state.raising);
    let mut legacies = shown::withdraw(thread, exit.state.shown);
    let mut objects: SmallVec<Objects, 1> = chain.iter().map(|_| Objects::new()).collect();
    chain.iter().zip(&mut objects).for_each(|(taken, objects)| taken.make_objects(objects));
    let owned: SmallVec<Owned, 8> = chain.iter().rev().flat_map(|taken| taken.owned()).collect();

    let mut frames = SmallVec::<(Frame, &FrameImage, Link), 4>::new();
    // How the next function gives its result, and that result if it had already returned.
    let (mut link, mut returned) = (Link::Call, None);
    for (index, (taken @ Taken { exit, .. }, objects)) in chain.iter().zip(&objects).enumerate() {
        // In a function that had no frame, the first image only stands for its caller.
        let skipped = usize::from(index > 0 || own_exit.is_none());
        for (depth, image) in exit.state.frames.iter().enumerate().skip(skipped) {
            let frame = make_frame(image, objects, root, frames.is_empty());
            if depth > 0
                && !image.code.is_hidden()
                && let Some(legacy) = legacies.pop()
            {
                legacy.pass_to(frame);
            }
            frames.push((frame, image, if depth == skipped { link } else { image.link }));
        }
        returned = (exit.state.frames.len() == skipped).then(|| own(objects, exit.state.frames[0].stack[0])).flatten();
        taken.write_globals(objects);
        if let Reason::Calling(next) = exit.reason {
            link = next;
        }
    }
    drop(objects);
    super::pending::install_ready();

    let activation = |depth: usize| Activation { thread, frame: frames[depth].0, code: &frames[depth].1.code };
    let mut flow = match (frames.len().checked_sub(1), returned) {
        (Some(depth), None) => go_on(activation(depth), exit, owned, exception),
        (Some(depth), Some(value)) => {
            drop(owned);
            activation(depth).deliver(frames[depth].1.pc, link, Finished::Value(value))
        }
        (None, value) => {
            // What the root's function was letting go of dies with its frame. A tuple is freed from its end.
            if root.code.object.locals() > 0 {
                root.frame.replace(0, sequences::tuple_from(owned.into_iter().rev()).into());
            }
            Flow::Done(Outcome::Return(value.expect("an exit has a frame or a result")))
        }
    };
    for depth in (1..frames.len()).rev() {
        let finished = activation(depth).finish(flow);
        flow = activation(depth - 1).deliver(frames[depth - 1].1.pc, frames[depth].2, finished);
    }
    flow
}

/// What the innermost frame does next, once the references that native code held have been released.
fn go_on(innermost: Activation, exit: &Exit, owned: SmallVec<Owned, 8>, exception: Option<Owned>) -> Flow {
    let pc = exit.state.frames[exit.state.frames.len() - 1].pc;
    // Finalizers and signal handlers see the frame at the instruction that has just ended.
    let last = Rc::ptr_eq(&exit.site.0, innermost.code).then_some(exit.site.1);
    if matches!(exit.reason, Reason::Finalizer | Reason::Interrupted) {
        innermost.frame.set_unit(innermost.code.bytecode[last.unwrap_or(pc.saturating_sub(1))].unit);
    }
    drop(owned);
    let answers_signals = |pc: &u32| {
        exit.reason == Reason::Interrupted
            && match innermost.code.bytecode[*pc].op {
                Op::Call { .. } => !innermost.code.is_hidden(),
                op => matches!(op, Op::BackEdge(_)),
            }
    };
    match last.filter(answers_signals) {
        Some(last) if innermost.thread.handle_pending().is_none() => Flow::Raising(last),
        _ if exit.state.raising => {
            api::PyErr_SetRaisedException(exception);
            Flow::Raising(pc)
        }
        _ => Flow::At(pc),
    }
}
