//! Takes the iterator of a running loop apart, so that the loop steps it in registers.

use super::Builder;
use super::state::Slot;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{ITERATOR_SLOTS, Op as Bytecode};
use crate::ir::{IntOp, Memory, Op, Reason, Width};
use backedge_runtime::layout::*;
use backedge_runtime::records::{self, Field, Holds};
use backedge_runtime::{Object, arrays, types};
use smallvec::SmallVec;

impl Builder<'_> {
    /// At the entry to a running loop, takes its iterator apart if nobody else has it.
    pub(super) fn adopt_loop_iterator(&mut self) {
        let depth = ITERATOR_SLOTS as usize - 1;
        if !matches!(self.state.top().instruction().op, Bytecode::ForIter(_))
            || self.site().distrust.get() > 0
            || self.start.code.bytecode.loop_at(self.start.pc).is_some_and(|found| found.yields)
        {
            return;
        }
        let (real, live) = (self.peek(depth), self.start.frame.and_then(|frame| frame.peek(depth).object()));
        let is_stable = self.site().operand(0).is_some_and(|observed| observed.only_type().is_some());
        if let Some(adopted) = live.filter(|_| is_stable).and_then(|live| self.adopt(real, live)) {
            self.take_top(depth + 1);
            let real = self.object_at(depth);
            self.state.set(self.entry(depth), Slot::Dirty(adopted));
            self.emit(Op::Drop, &[real]);
        }
    }

    /// A virtual copy of `val`, which is like `live` and has no other reference.
    fn adopt(&mut self, val: Val, live: Object) -> Option<Val> {
        let (class, array) = (live.ty(), arrays::iterated(live));
        let is_record = class.iterates_itself() && records::fields(class).is_some() && class != types::reversed();
        (live.references() == 1
            && (is_record || array.is_some() || class == types::range_iterator() || class == types::tuple()))
        .then_some(())?;
        let (val, object) = (self.expect(val, class)?, self.object(val));
        let references = self.load(object, 0, Memory::SCRATCH, Width::Signed(4));
        self.guard_equals(references, 1, Reason::Type);
        if let Some((array, description)) = array {
            return self.adopt_array_iterator(val, array, description);
        } else if class == types::range_iterator() {
            let [next, step, left] = [RANGE_ITERATOR_START, RANGE_ITERATOR_STEP, RANGE_ITERATOR_LEFT]
                .map(|offset| (offset, live.read::<i64>(offset)));
            let small =
                |value: i64| if (0..1 << 30).contains(&value) { Range(0, 1 << 31) } else { Range(-(1 << 40), 1 << 40) };
            let steps = if step.1 == 1 {
                Range(1, 1)
            } else if step.1 > 0 {
                Range(1, 1 << 20)
            } else {
                Range(-(1 << 20), -1)
            };
            let bounds = [(next, small(next.1)), (step, steps), (left, small(left.1).meet(Range::NATURAL))];
            bounds.iter().all(|&((_, value), range)| Range(value.into(), value.into()).within(range)).then_some(())?;
            let [next, step, left] = bounds.map(|((offset, _), range)| {
                let raw = self.load_word(object, offset, Memory::RECORDS);
                self.guard_within(Int { raw, range: Range::SIGNED }, range, Reason::Overflow)
            });
            let step = step.range.constant().map_or(step, |step| self.int_constant(step));
            let span = self.int_op(IntOp::Multiply, left.raw, step.raw);
            let range = Range(
                next.range.0 + left.range.1 * step.range.0.min(0),
                next.range.1 + left.range.1 * step.range.1.max(0),
            );
            let stop = Int { raw: self.int_op(IntOp::Add, next.raw, span), range };
            return self.range_iterator([next, stop, step]);
        } else if class == types::tuple() {
            let len = self.size(object, Memory::NONE);
            self.guard_equals(len.raw, live.size() as i64, Reason::Type);
            let item = |(index, &live): (usize, &Object)| {
                let item = Val::Object(self.tuple_item(object, index), Known::ANYTHING);
                self.adopt(item, live).unwrap_or(item)
            };
            let items: Vec<Val> = live.tuple_items().iter().enumerate().map(item).collect();
            return Some(self.new_tuple(&items));
        }
        let field = |&field: &Field| match (self.field(val, field), field.holds) {
            _ if records::is_result(class, field)
                || field.holds == Holds::Object
                    && live.read::<usize>(field.offset) == 0
                    && class == types::enumerate() =>
            {
                Some(Val::Null)
            }
            (val, Holds::Object) => {
                let (val, inner) = (self.bound(val)?, live.read::<Option<Object>>(field.offset)?);
                let is_source = [types::zip(), types::map()].contains(&class) && inner.ty() == types::tuple()
                    || inner.ty().iterates_itself();
                Some(is_source.then(|| self.adopt(val, inner)).flatten().unwrap_or(val))
            }
            (val, holds) => {
                let value = if holds == Holds::Flag {
                    live.read::<i32>(field.offset).into()
                } else {
                    live.read::<i64>(field.offset)
                };
                let range = if holds == Holds::Flag {
                    Range(value.into(), value.into())
                } else {
                    Range(
                        if value < 0 || class == types::list_reverse_iterator() { -Range::LENGTH.1 } else { 0 },
                        Range::LENGTH.1,
                    )
                };
                let int = Range(value.into(), value.into()).within(range).then(|| val.int())??;
                let int = self.guard_within(int, range, Reason::Overflow);
                Some(self.new_int(int))
            }
        };
        let fields: SmallVec<[Val; 5]> = records::fields(class)?.iter().map(field).collect::<Option<_>>()?;
        Some(self.new_record(if class == types::ascii_iterator() { types::str_iterator() } else { class }, &fields))
    }
}
