//! The tuple that `enumerate`, `zip` and `dict.items()` keep, and fill again whenever nobody else has it.
//!
//! It keeps its items alive, which their finalizers can tell. So it is there in native code too,
//! and is virtual as long as the builder can see who holds it.

use backedge_runtime::layout::TUPLE_ITEMS;
use backedge_runtime::records::{self, Field};
use backedge_runtime::{Object, types};

use super::Builder;
use super::value::{Known, Val};
use crate::bytecode::Op as Bytecode;
use crate::ir::{Cell, Consumes, Kind, Memory, Op, Place, Reason, Width};

impl Builder<'_> {
    /// A tuple that holds nothing yet.
    pub(super) fn blank_result(&mut self, width: usize) -> Val {
        self.new_tuple(&vec![self.none(); width])
    }

    /// The tuple of a virtual iterator that has one.
    pub(super) fn kept_result(&self, iterator: Val) -> Option<Val> {
        let object = self.as_virtual(iterator)?;
        Some(object.fields[Self::field_index(object.class, records::result_field(object.class)?)])
    }

    /// If that tuple is virtual, the first of the state's roots that has it too. Where the last tuple is
    /// still held during each step, this changes from one step to the next, and the loop is built once for each.
    pub(super) fn result_sharer(&self, iterator: Val) -> Option<usize> {
        let kept = self.kept_result(iterator).filter(|kept| matches!(kept, Val::Virtual(_)))?;
        let has_virtuals = |root: &Val| matches!(root, Val::Virtual(_));
        self.state.roots().filter(has_virtuals).position(|root| {
            let mut others = 0;
            self.state.contains(root, &mut |val| {
                others += i32::from(val == kept) - i32::from(val == iterator);
                false
            });
            others > 0
        })
    }

    /// Whether nothing can tell how long the value lives.
    fn is_inert(&self, val: Val) -> bool {
        let is_result = || (0..self.state.virtuals.len()).any(|id| self.kept_result(Val::Virtual(id)) == Some(val));
        self.fields_of(val, &Kind::Tuple)
            .map_or(val.is_leaf(), |items| items.iter().all(|item| item.is_leaf()) && !is_result())
    }

    /// The tuple in this field of an iterator if nobody else has it, or else a new one.
    pub(super) fn spare_result(&mut self, iterator: Val, field: Field) -> Val {
        let kept = self.field(iterator, field);
        let mut object = None;
        if self.as_virtual(iterator).is_some() {
            if let Some(items) = self.fields_of(kept, &Kind::Tuple) {
                return if self.result_sharer(iterator).is_some() { self.blank_result(items.len()) } else { kept };
            }
            // Other copies of the value get a count of their own by this.
            let (kept, callee) = (self.object(kept), helper!(records::counted, Object));
            let counted = self.call(callee.consuming(Consumes::Operand(0)).writing(Memory::SCRATCH), &[kept]);
            self.replace_field(iterator, field, Val::Object(counted, Known::of(types::tuple())));
            object = Some(counted);
        }
        let kept = object.unwrap_or_else(|| self.object(kept));
        let result = self.call(helper!(records::spare_result, Object).writing(Memory::SCRATCH), &[kept]);
        Val::Object(result, Known::of(types::tuple()))
    }

    /// Puts an item in such a tuple, and lets go of the one that was there.
    pub(super) fn store_result(&mut self, result: Val, index: usize, item: Val) {
        let item = self.current_form(item);
        let old = match self.current_form(result) {
            Val::Virtual(id) if self.fits_inside(id, item) => {
                std::mem::replace(&mut self.state.virtuals[id].fields[index], item)
            }
            result => {
                let (new, tuple) = (self.object(item), self.object(result));
                let place = Place { offset: TUPLE_ITEMS + 8 * index as i32, memory: Memory::SCRATCH };
                let old = self.emit(Op::Exchange(place, Cell::PLAIN), &[tuple, new]);
                if !item.is_leaf() {
                    self.call(helper!(records::track, Nothing), &[tuple]);
                }
                Val::Object(old, Known::ANYTHING)
            }
        };
        self.let_go(old);
    }

    /// Ends a step for the frame at `depth`. If that takes the tuple apart at once, a virtual
    /// iterator need keep only the items that could die otherwise.
    pub(super) fn thin_result(&mut self, iterator: Val, field: Field, result: Val, depth: usize) {
        let is_kept = self.as_virtual(iterator).is_some() && self.field(iterator, field) == result;
        let Some(mut items) = self.fields_of(result, &Kind::Tuple).filter(|_| is_kept && self.unpacks(depth)) else {
            return;
        };
        let holds_iterator = |&root: &Val| self.state.contains(root, &mut |part| part == iterator);
        // The loop has it, and so has each frame of the step.
        let is_loops_own = self.state.roots().filter(holds_iterator).count() == 1 + self.depth() - depth;
        let are_held = is_loops_own && self.holds_items_anyway(depth);
        items.iter_mut().filter(|item| are_held || self.is_inert(**item)).for_each(|item| *item = self.none());
        let thinned = self.new_tuple(&items);
        self.replace_field(iterator, field, thinned);
    }

    /// Whether the step in this frame is followed by unpacking.
    pub(super) fn unpacks(&self, depth: usize) -> bool {
        let frame = &self.state.frames[depth];
        matches!(frame.code.bytecode[frame.pc + 1].op, Bytecode::Unpack { .. })
    }

    /// Whether the step in this frame is that of a loop which unpacks its tuple into variables that
    /// it never otherwise changes. They then keep the items alive until after the next step.
    fn holds_items_anyway(&self, depth: usize) -> bool {
        let (bytecode, header) = (&self.state.frames[depth].code.bytecode, self.state.frames[depth].pc);
        let (Some(found), Bytecode::Unpack { before, after: None }) =
            (bytecode.loop_at(header), bytecode[header + 1].op)
        else {
            return false;
        };
        let targets = header + 2..header + 2 + before;
        let is_kept = |target| {
            let Bytecode::Store(local) = bytecode[target].op else { return false };
            let changes =
                |pc| matches!(bytecode[pc].op, Bytecode::Store(other) | Bytecode::Delete(other) if other == local);
            !(header..=found.latch).any(|pc| pc != target && changes(pc))
        };
        targets.into_iter().all(is_kept)
    }

    /// Makes the tuple of an adopted iterator virtual as well, and that of the iterator that it enumerates.
    /// If that one is shared now, it will not be after the next step.
    pub(super) fn adopt_result(&mut self, iterator: Val, live: Object) {
        let Some((Val::Object(tuple, _), field)) = self.kept_result(iterator).zip(records::result_field(live.ty()))
        else {
            return;
        };
        let width = live.read::<Object>(field.offset).size();
        let (references, len) =
            (self.load(tuple, 0, Memory::SCRATCH, Width::Signed(4)), self.size(tuple, Memory::NONE));
        self.guard_equals(references, 1, Reason::Type);
        self.guard_equals(len.raw, width as i64, Reason::Type);
        let items: Vec<Val> =
            (0..width).map(|index| Val::Object(self.tuple_item(tuple, index), Known::ANYTHING)).collect();
        let adopted = self.new_tuple(&items);
        self.replace_field(iterator, field, adopted);
        if live.ty() == types::enumerate() {
            let source = self.field(iterator, records::SOURCE);
            if let Some(Val::Object(inner, _)) = self.kept_result(source) {
                let last = self.object(items[1]);
                let is_shared = self.same(last, inner);
                self.guard(is_shared, false, Reason::OutOfStep);
            }
            self.adopt_result(source, live.read(records::SOURCE.offset));
        }
    }
}
