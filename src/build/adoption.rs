//! Takes the iterator of a running loop apart, so that the loop steps it in registers.

use super::Builder;
use super::state::Slot;
use super::value::{Int, Known, Range, Val, Virtual};
use crate::bytecode::{ITERATOR_SLOTS, Op as Bytecode};
use crate::code::Code;
use crate::ir::{Cell, IntOp, Kind, Memory, Op, Place, Reason, Value, Width};
use backedge_runtime::layout::*;
use backedge_runtime::records::{self, Field, Holds};
use backedge_runtime::{Generator, Object, arrays, name, release, types};
use smallvec::SmallVec;

/// The most generators of one chain that are taken apart.
const MAX_ADOPTED: usize = 8;
/// What is taken out of generators and instances, and put back.
pub const CONTENTS: Memory =
    Memory::GENERATORS.union(Memory::RESUMPTION).union(Memory::ATTRIBUTE_LEAVES).union(Memory::ATTRIBUTE_OBJECTS);

/// The generators taken so far, each with the one that it is expected to be like.
type Taken = Vec<(Value, Object)>;

impl Builder<'_> {
    /// At the entry to a running loop, takes its iterator apart if that cannot be noticed.
    pub(super) fn adopt_loop_iterator(&mut self) {
        let depth = ITERATOR_SLOTS as usize - 1;
        if !matches!(self.state.top().instruction().op, Bytecode::ForIter(_))
            || !self.is_trusted()
            || self.start.code.bytecode.loop_at(self.start.pc).is_some_and(|found| found.yields)
        {
            return;
        }
        let (real, live) = (self.peek(depth), self.start.frame.and_then(|frame| frame.peek(depth).object()));
        let is_stable = self.site().operand(0).is_some_and(|observed| observed.only_type().is_some());
        if let Some(adopted) = live.filter(|_| is_stable).and_then(|live| self.adopt(real, live, 1, &mut Vec::new())) {
            live.filter(|_| self.unpacks(0)).into_iter().for_each(|live| self.adopt_result(adopted, live));
            self.take_top(depth + 1);
            let real = self.object_at(depth);
            self.state.set(self.entry(depth), Slot::Dirty(adopted));
            self.vacate(adopted);
            self.emit(Op::Drop, &[real]);
        }
    }

    /// Empties the real objects whose contents `val` has taken. Only adopted iterators die of that,
    /// since all else that they held is now held here.
    fn vacate(&mut self, val: Val) {
        let Some(Virtual { kind, fields, .. }) = self.as_virtual(val).cloned() else { return };
        if let Some(shell) = kind.shell().map(|index| self.object(fields[index])) {
            let vacate = if kind.is_adopted() {
                helper!(Generator::vacate, Nothing)
            } else {
                helper!(records::vacate_instance, Nothing)
            };
            self.call(vacate.writing(CONTENTS), &[shell]);
        }
        fields.into_iter().for_each(|field| self.vacate(field));
    }

    /// Takes the contents of a generator, whoever else holds it, if they are as those of `live` and can be inlined.
    fn adopt_generator(&mut self, val: Val, live: Generator, taken: &mut Taken) -> Option<Val> {
        let frame = Some(live.frame()).filter(|frame| live.can_resume() && !frame.is_exposed())?;
        let code = Code::of_frame(frame).filter(|code| !code.object.is_async() && self.is_worth_inlining(code))?;
        let is_new = taken.len() < MAX_ADOPTED && taken.iter().all(|&(_, other)| other != live.0);
        (is_new && (0..frame.height()).all(|index| frame.slot(index).as_integer().is_none())).then_some(())?;
        let (val, object) = (self.expect(val, types::generator())?, self.object(val));
        self.rely_on_code(&code);
        let instruction = self.load_word(object, GENERATOR_FRAME + FRAME_INSTRUCTION, Memory::RESUMPTION);
        let state = self.load(object, GENERATOR_STATE, Memory::RESUMPTION, Width::BYTE);
        self.guard_equals(state, live.state().into(), Reason::Type);
        self.guard_equals(instruction, frame.instruction().0 as i64, Reason::Type);
        let exposed = self.load_word(object, GENERATOR_FRAME + FRAME_OBJECT, Memory::SLOW);
        self.guard_equals(exposed, 0, Reason::Type);
        self.guard_generator_frame(object, &code, code.bytecode.pc_at(frame.unit()), frame.height());
        for &(other, _) in taken.iter() {
            let is_same = self.same(object, other);
            self.guard(is_same, false, Reason::Type);
        }
        taken.push((object, live.0));

        let (mut fields, mut loaded) = (vec![val], Vec::new());
        for index in 0..frame.height() {
            let place = Place {
                offset: GENERATOR_FRAME + FRAME_SLOTS + 8 * index as i32,
                memory: Memory::GENERATORS.part(index),
            };
            let slot = self.emit(Op::LoadObject(place, Cell { tagged: true, nullable: true }), &[object, object]);
            let (val, inner) = (Val::Object(slot, Known::NULLABLE), frame.slot(index).object());
            let copies = || (0..frame.height()).filter(|&other| frame.slot(other).object() == inner);
            let first = copies().next().filter(|&first| first < index && matches!(fields[first + 1], Val::Virtual(_)));
            let field = match (inner.filter(|inner| inner.ty().is_iterator()), first) {
                (_, Some(first)) => {
                    let is_same = self.same(slot, loaded[first]);
                    self.guard(is_same, true, Reason::Type);
                    Some(fields[first + 1])
                }
                (Some(inner), _) => {
                    let references = copies().filter(|&other| frame.slot(other).is_counted()).count() as i32;
                    let adopted = self.bound(val).and_then(|val| self.adopt(val, inner, references, taken));
                    adopted.inspect(|&adopted| self.adopt_result(adopted, inner))
                }
                _ => None,
            };
            fields.push(field.unwrap_or(val));
            loaded.push(slot);
        }
        let kind = self.generator_kind(&code, frame.unit(), live.state(), true);
        Some(self.new_virtual(kind, types::generator(), &fields))
    }

    /// Takes the attributes of an instance that nobody else holds, and that has those of `live`.
    fn adopt_instance(&mut self, val: Val, live: Object) -> Option<Val> {
        let (class, object, order) = (live.ty(), self.object(val), records::attribute_order(live)?);
        let values = class.inline_values()?;
        // The record of the order follows the room for attributes, which shrinks over a class's first instances.
        let capacity = self.load(object, values + VALUES_CAPACITY, Memory::SCRATCH, Width::BYTE);
        let room = self.int_op_with(IntOp::ShiftLeft, capacity, 3);
        let record = self.int_op(IntOp::Add, object, room);
        let header = [VALUES_VALID, VALUES_SIZE].map(|field| (object, field, live.read::<u8>(values + field)));
        let entries = (VALUES_ITEMS..).zip(order).map(|(field, &index)| (record, field, index));
        for (base, field, expected) in header.into_iter().chain(entries) {
            let byte = self.load(base, values + field, Memory::SCRATCH, Width::BYTE);
            self.guard_equals(byte, expected.into(), Reason::Type);
        }
        for offset in [OBJECT_DICT, class.0.read(TYPE_WEAK_LIST)].into_iter().filter(|&offset| offset != 0) {
            let pointer = self.load_word(object, offset, Memory::SLOW);
            self.guard_equals(pointer, 0, Reason::Type);
        }
        let offsets = order.iter().map(|&index| values + VALUES_ITEMS + 8 * i32::from(index));
        let mut fields = vec![self.constant(class.0, false), val];
        fields.extend(
            offsets.clone().map(|offset| Val::Object(self.load_object(object, offset, CONTENTS), Known::ANYTHING)),
        );
        Some(self.new_virtual(Kind::Instance([0].into_iter().chain(offsets).collect()), class, &fields))
    }

    /// A virtual copy of `val`, which is like `live` and has no references but the `held` that are known.
    fn adopt(&mut self, val: Val, live: Object, held: i32, taken: &mut Taken) -> Option<Val> {
        let (class, array) = (live.ty(), arrays::iterated(live));
        if class == types::generator() {
            return self.adopt_generator(val, Generator(live), taken);
        }
        let is_instance = class.python_method(name!(c"__next__")).is_some() && release::simple_values(live).is_some();
        let is_record = class.iterates_itself() && records::fields(class).is_some() && class != types::reversed();
        (live.references() == held
            && (is_record
                || is_instance
                || array.is_some()
                || class == types::range_iterator()
                || class == types::tuple()))
        .then_some(())?;
        let (val, object) = (self.expect(val, class)?, self.object(val));
        let references = self.load(object, 0, Memory::SCRATCH, Width::Signed(4));
        self.guard_equals(references, held.into(), Reason::Type);
        if is_instance {
            return self.adopt_instance(val, live);
        } else if let Some((array, description)) = array {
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
                self.adopt(item, live, 1, taken).unwrap_or(item)
            };
            let items: Vec<Val> = live.tuple_items().iter().enumerate().map(item).collect();
            return Some(self.new_tuple(&items));
        }
        let field = |&field: &Field| match (self.field(val, field), field.holds) {
            (Val::Object(tuple, _), _) if records::result_field(class) == Some(field) => {
                Some(Val::Object(tuple, Known::of(types::tuple())))
            }
            // An `enumerate` has no big index, and an iterator over keys or values no tuple.
            _ if field == records::DICT_RESULT && live.read::<usize>(field.offset) == 0 => Some(Val::Null),
            (val, Holds::Object) => {
                let (val, inner) = (self.bound(val)?, live.read::<Option<Object>>(field.offset)?);
                let is_source = [types::zip(), types::map()].contains(&class) && inner.ty() == types::tuple()
                    || inner.ty().is_iterator();
                Some(is_source.then(|| self.adopt(val, inner, 1, taken)).flatten().unwrap_or(val))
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
        let fields: SmallVec<Val, 5> = records::fields(class)?.iter().map(field).collect::<Option<_>>()?;
        Some(self.new_record(if class == types::ascii_iterator() { types::str_iterator() } else { class }, &fields))
    }
}
