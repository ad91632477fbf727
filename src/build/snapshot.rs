//! Describes the current state for an exit.

use super::Builder;
use super::state::{Frame, Slot, State};
use super::value::{Boxed, Val};
use crate::ir::{FrameImage, FrameState, Home, Item, StateId, Value};

struct Writer<'a> {
    state: &'a State,
    image: FrameState,
    values: Vec<Value>,
    /// The value of each item, so that copies stay one object.
    written: Vec<Val>,
}

impl Writer<'_> {
    fn value(&mut self, value: Value) -> u32 {
        self.values.push(value);
        self.values.len() as u32 - 1
    }

    fn item(&mut self, val: Val) -> u32 {
        let is_same = |known: &Val| match (*known, val) {
            (Val::Number(known), Val::Number(number)) => (known.id, known.boxed) == (number.id, number.boxed),
            (Val::Virtual(known), Val::Virtual(id)) => known == id,
            _ => false,
        };
        if let Some(index) = self.written.iter().position(is_same) {
            return index as u32;
        }
        let item = match val {
            Val::Null => Item::Null,
            Val::Object(object, _) => Item::Object(self.value(object)),
            Val::Bool(flag) => Item::Bool(self.value(flag)),
            Val::Number(number) => match number.boxed {
                Boxed::Yes(object) => Item::Object(self.value(object)),
                boxed => Item::Number {
                    kind: number.kind(),
                    raw: self.value(number.raw),
                    boxed: boxed.value().map(|object| self.value(object)),
                },
            },
            Val::Virtual(id) => {
                let object = &self.state.virtuals[id];
                Item::Virtual(object.kind.clone(), object.fields.iter().map(|&field| self.item(field)).collect())
            }
        };
        self.image.items.push(item);
        self.written.push(val);
        self.written.len() as u32 - 1
    }

    fn dirty(&mut self, slot: Slot) -> Option<u32> {
        if let Slot::Dirty(val) = slot { Some(self.item(val)) } else { None }
    }

    fn frame(&mut self, frame: &Frame) -> FrameImage {
        let (locals, stack) = frame.slots.split_at(frame.locals());
        FrameImage {
            code: frame.code.clone(),
            pc: frame.pc,
            home: match frame.owner {
                Val::Null => Home::Root,
                generator if frame.is_generator => Home::Generator(self.item(generator)),
                function => Home::Function(self.item(function)),
            },
            link: frame.link,
            locals: (0..).zip(locals).filter_map(|(index, &slot)| Some((index, self.dirty(slot)?))).collect(),
            kept: frame.kept as u32,
            stack: stack.iter().filter_map(|&slot| self.dirty(slot)).collect(),
        }
    }
}

impl Builder<'_> {
    /// A state from which the interpreter comes to the current instruction with no visible effect.
    pub(super) fn snapshot(&mut self) -> StateId {
        let snapshot = self.state.snapshot.unwrap_or_else(|| self.describe_state(false));
        *self.state.snapshot.insert(snapshot)
    }

    pub(super) fn describe_state(&mut self, raising: bool) -> StateId {
        self.give_up_pretending();
        self.forget_dead_boxes();
        let mut writer = Writer {
            state: &self.state,
            image: FrameState { raising, shown: self.state.pending.shown.frames, ..FrameState::default() },
            values: Vec::new(),
            written: Vec::new(),
        };
        writer.image.frames = self.state.frames.iter().map(|frame| writer.frame(frame)).collect();
        writer.image.globals =
            self.state.globals.iter().filter_map(|&(address, slot)| Some((address, writer.dirty(slot)?))).collect();
        self.out.images.push(writer.image);
        self.out.graph.states.push(writer.values)
    }

    /// A number in a local that will not be read again need not stay the same object.
    pub(super) fn forget_dead_boxes(&mut self) {
        for frame in &mut self.state.frames {
            let (instruction, locals) = (*frame.instruction(), frame.locals());
            for (index, slot) in frame.slots[..locals].iter_mut().enumerate() {
                if let Slot::Clean(Val::Number(number)) | Slot::Dirty(Val::Number(number)) = slot
                    && number.is_sure()
                    && !instruction.may_read(index)
                {
                    number.boxed = Boxed::No;
                }
            }
        }
    }
}
