//! The program's state on one path through the region.

use std::rc::Rc;

use backedge_runtime::Address;
use smallvec::SmallVec;

use super::handlers::Pretence;
use super::showing::Shown;
use super::value::{Val, Virtual};
use crate::bytecode::{Instruction, Pc};
use crate::code::{Code, Link, Site};
use crate::ir::{StateId, Value};

/// A local, an entry of the stack, or a module variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    /// It is in memory, and has not been loaded.
    Stored,
    /// It is in memory, and is this.
    Clean(Val),
    /// It is this. Its place in memory, if it has one, holds some leaf.
    Dirty(Val),
}

impl Slot {
    pub fn val(self) -> Option<Val> {
        if let Self::Clean(val) | Self::Dirty(val) = self { Some(val) } else { None }
    }

    fn val_mut(&mut self) -> Option<&mut Val> {
        if let Self::Clean(val) | Self::Dirty(val) = self { Some(val) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum At {
    /// The index of a frame, and of a slot in it.
    Frame(usize, usize),
    Global(Address),
}

/// The region's own frame, or an inlined one.
#[derive(Clone)]
pub struct Frame {
    pub code: Rc<Code>,
    pub pc: Pc,
    pub link: Link,
    /// The function of an inlined call, or the generator of an inlined step.
    pub owner: Val,
    pub is_generator: bool,
    /// The locals, and then the stack.
    pub slots: Vec<Slot>,
    /// How many entries at the bottom of the stack are in memory. The others are dirty.
    pub kept: usize,
    /// The header of the loop whose first iteration this is.
    pub peeling: Option<Pc>,
}

impl Frame {
    pub fn new(code: &Rc<Code>, pc: Pc, link: Link, owner: Val, slots: Vec<Slot>) -> Self {
        Self { code: code.clone(), pc, link, owner, is_generator: false, slots, kept: 0, peeling: None }
    }

    pub fn locals(&self) -> usize {
        self.code.object.locals()
    }

    pub fn instruction(&self) -> &Instruction {
        &self.code.bytecode[self.pc]
    }

    pub fn site(&self) -> &Site {
        self.code.site(self.pc)
    }
}

#[derive(Clone, Default)]
pub struct State {
    /// Outermost first.
    pub frames: Vec<Frame>,
    /// The module variables that are not `Stored`, in the order of their addresses.
    pub globals: Vec<(Address, Slot)>,
    pub virtuals: Vec<Virtual>,
    /// An earlier state from which nothing visible has happened. Guards share it.
    pub snapshot: Option<StateId>,
    /// What the last instruction has left to do before the next starts.
    pub pending: Pending,
    pub pretence: Option<Pretence>,
    /// The cases that earlier attempts at this instruction have ruled out.
    pub ruled_out: SmallVec<(Value, usize), 2>,
}

#[derive(Clone, Default)]
pub struct Pending {
    /// The instruction that has just finished.
    pub after: Option<(Rc<Code>, Pc)>,
    /// The references that it let go of.
    pub dropped: SmallVec<Val, 2>,
    /// The objects that it stored somewhere, and which therefore do not die.
    pub stored: SmallVec<Value, 2>,
    /// Whether it could have run any code.
    pub ran_anything: bool,
    pub shown: Shown,
    /// Whether other paths end at the same place.
    pub has_siblings: bool,
}

impl State {
    pub fn top(&self) -> &Frame {
        self.frames.last().expect("the region's frame is always there")
    }

    pub fn top_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the region's frame is always there")
    }

    pub fn slot(&self, at: At) -> Slot {
        match at {
            At::Frame(frame, index) => self.frames[frame].slots[index],
            At::Global(address) => {
                self.globals.iter().find(|(known, _)| *known == address).map_or(Slot::Stored, |&(_, slot)| slot)
            }
        }
    }

    pub fn set(&mut self, at: At, slot: Slot) {
        match at {
            At::Frame(frame, index) => self.frames[frame].slots[index] = slot,
            At::Global(address) => {
                self.globals.retain(|(known, _)| *known != address);
                if slot != Slot::Stored {
                    self.globals
                        .insert(self.globals.partition_point(|(known, _)| known.0 < address.0), (address, slot));
                }
            }
        }
    }

    /// Every slot that is not `Stored`, and the other slots of frames.
    pub fn places(&self) -> impl Iterator<Item = At> + use<> {
        let heights: SmallVec<usize, 8> = self.frames.iter().map(|frame| frame.slots.len()).collect();
        let globals: Vec<At> = self.globals.iter().map(|&(address, _)| At::Global(address)).collect();
        heights
            .into_iter()
            .enumerate()
            .flat_map(|(frame, height)| (0..height).map(move |index| At::Frame(frame, index)))
            .chain(globals)
    }

    pub fn roots(&self) -> impl Iterator<Item = Val> {
        let in_frames =
            self.frames.iter().flat_map(|frame| frame.slots.iter().filter_map(|slot| slot.val()).chain([frame.owner]));
        in_frames.chain(self.globals.iter().filter_map(|(_, slot)| slot.val()))
    }

    /// Whether `val`, or anything in it, passes the test.
    pub fn contains(&self, val: Val, test: &mut impl FnMut(Val) -> bool) -> bool {
        test(val)
            || matches!(val, Val::Virtual(id) if self.virtuals[id].fields.iter().any(|&field| self.contains(field, test)))
    }

    /// Whether anything that the program can still reach passes the test.
    pub fn holds(&self, mut test: impl FnMut(Val) -> bool) -> bool {
        self.roots().any(|root| self.contains(root, &mut test))
    }

    /// Changes every value, so that what is learnt of one copy is known of all.
    pub fn update(&mut self, change: impl FnMut(&mut Val)) {
        let in_frames = self
            .frames
            .iter_mut()
            .flat_map(|frame| frame.slots.iter_mut().filter_map(Slot::val_mut).chain([&mut frame.owner]));
        let globals = self.globals.iter_mut().filter_map(|(_, slot)| slot.val_mut());
        let fields = self.virtuals.iter_mut().flat_map(|object| &mut object.fields);
        in_frames.chain(globals).chain(fields).chain(&mut self.pending.dropped).for_each(change);
    }

    /// Replaces every copy of an object.
    pub fn replace(&mut self, object: Value, new: Val) {
        self.update(|val| {
            if matches!(*val, Val::Object(known, _) if known == object) {
                *val = new;
            }
        });
    }
}
