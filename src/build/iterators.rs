//! Making iterators.

use backedge_runtime::layout::*;
use backedge_runtime::records::{self, Field};
use backedge_runtime::{Type, arrays, name, types};

use super::Builder;
use super::value::{Int, Known, Range, Val, Virtual};
use crate::bytecode::Comparison;
use crate::code::Observed;
use crate::ir::{IntOp, Kind, Memory, Reason, Value};

/// Bounds of a range within which its steps cannot overflow.
pub const RANGE_BOUNDS: Range = Range(-(1 << 61), 1 << 61);

/// The types of the iterators that step through a sequence by index, with the sequence's.
pub fn sequence_iterators() -> [(Type, Type); 7] {
    [
        (types::list_iterator(), types::list()),
        (types::tuple_iterator(), types::tuple()),
        (types::str_iterator(), types::str()),
        (types::bytes_iterator(), types::bytes()),
        (types::bytearray_iterator(), types::bytearray()),
        (types::ascii_iterator(), types::str()),
        (types::list_reverse_iterator(), types::list()),
    ]
}

/// The types of the views of a dict, with their iterators'.
pub fn dict_views() -> [(Type, Type); 3] {
    [
        (types::dict_keys(), types::dict_key_iterator()),
        (types::dict_values(), types::dict_value_iterator()),
        (types::dict_items(), types::dict_item_iterator()),
    ]
}

impl Builder<'_> {
    /// An index that starts at `first`, with the range that it will have round its loop.
    pub(super) fn counter(&mut self, first: i64) -> Val {
        let raw = self.word(first);
        self.new_int(Int { raw, range: Range::LENGTH })
    }

    /// `iter()` of the operand at `depth`, if that runs no Python code.
    pub(super) fn iterator(&mut self, depth: usize) -> Option<Val> {
        let (class, val) = (self.class(depth)?, self.peek(depth));
        let inherits = |base| class.inherits(base, name!(c"__iter__"));
        if class.iterates_itself() {
            return Some(val);
        } else if let Some((iterator, _)) = sequence_iterators()
            .into_iter()
            .find(|&(_, sequence)| sequence == class || sequence == types::tuple() && inherits(sequence))
        {
            let index = self.counter(0);
            return Some(self.new_record(iterator, &[index, val]));
        } else if class == types::range() {
            let bounds = self.range_bounds(val)?;
            return self.range_iterator(bounds);
        } else if arrays::family(class).is_some() {
            return self.array_iterator(depth, class);
        } else if !class.is_iterable()
            && class.python_method(name!(c"__getitem__")).is_some()
            && !class.is_subtype(types::dict())
        {
            let index = self.counter(0);
            return Some(self.new_record(types::index_iterator(), &[index, val]));
        } else if class.is_deque() {
            let deque = self.object(val);
            return Some(Val::Object(
                self.attempt(helper!(backedge_runtime::api::PyObject_GetIter, Object), &[deque])?,
                Known::ANYTHING,
            ));
        }
        let (iterator, table, offset) = match dict_views().into_iter().find(|&(view, _)| view == class) {
            Some((_, iterator)) => {
                let dict = self.field(val, records::CONTENTS);
                (iterator, self.bound(dict)?, DICT_USED)
            }
            None if inherits(types::dict()) => (types::dict_key_iterator(), val, DICT_USED),
            None if inherits(types::set()) || inherits(types::frozenset()) => (types::set_iterator(), val, SET_USED),
            None => return None,
        };
        let object = self.object(table);
        let used = Int { raw: self.load_word(object, offset, Memory::TABLE_SHAPE), range: Range::LENGTH };
        let mut fields = vec![table, self.new_int(used), self.counter(0), Val::Null, self.new_int(used)];
        if iterator == types::set_iterator() {
            fields.remove(3);
        } else if iterator == types::dict_item_iterator() {
            fields[3] = self.blank_result(2);
        }
        Some(self.new_record(iterator, &fields))
    }

    /// The start, stop and step of a range.
    pub(super) fn range_bounds(&mut self, range: Val) -> Option<[Int; 3]> {
        if let Some(fields) = self.fields_of(range, &Kind::Range) {
            return Some([fields[0].int()?, fields[1].int()?, fields[2].int()?]);
        }
        let (object, constant) = (self.object(range), range.constant());
        let mut bound = |field: Field, seen: Range| {
            let val = match constant {
                Some(range) => self.constant(range.read(field.offset), false),
                None if self.is_wary() => return None,
                None => Val::Object(self.load_object(object, field.offset, Memory::NONE), Known::of(types::int())),
            };
            let int = self.unbox(val, &Observed::default())?.int()?;
            Some(self.guard_within(int, if constant.is_some() { RANGE_BOUNDS } else { seen }, Reason::Overflow))
        };
        Some([
            bound(records::RANGE_START, RANGE_BOUNDS)?,
            bound(records::RANGE_STOP, RANGE_BOUNDS)?,
            bound(records::RANGE_STEP, Range(1, RANGE_BOUNDS.1))?,
        ])
    }

    pub(super) fn range_iterator(&mut self, [start, stop, step]: [Int; 3]) -> Option<Val> {
        let range = match step.range {
            Range(1.., most) => Range(start.range.0, start.range.1.max(stop.range.1 - 1 + most)),
            Range(least, ..0) => Range(start.range.0.min(stop.range.0 + 1 + least), start.range.1),
            _ => return None,
        };
        let fields = [Int { range, ..start }, stop, step].map(|int| self.new_int(int));
        Some(self.new_virtual(Kind::RangeIterator, types::range_iterator(), &fields))
    }

    /// How many items a virtual iterator has left, if that is simple to work out.
    pub(super) fn remaining(&mut self, iterator: Val) -> Option<Value> {
        let Virtual { kind, class, fields, .. } = self.as_virtual(iterator)?.clone();
        let (end, position) = if kind == Kind::RangeIterator {
            (fields[2].int()?.range.constant() == Some(1)).then_some((fields[1].int()?.raw, fields[0].int()?.raw))?
        } else if class == types::enumerate() {
            return self.remaining(fields[1]);
        } else if class == types::zip() {
            let lengths: Vec<Value> = self
                .fields_of(fields[1], &Kind::Tuple)?
                .into_iter()
                .map(|source| self.remaining(source))
                .collect::<Option<_>>()?;
            return lengths.into_iter().reduce(|a, b| {
                let is_shorter = self.compare_words(crate::ir::Condition::Signed(Comparison::Less), a, b);
                self.select(is_shorter, a, b)
            });
        } else {
            let Val::Object(sequence, Known { nullable: false, .. }) = *fields.get(1)? else { return None };
            let memory = if class == types::list_iterator() {
                Memory::LIST_SHAPE
            } else {
                (class == types::tuple_iterator()).then_some(Memory::NONE)?
            };
            (self.size(sequence, memory).raw, fields[0].int()?.raw)
        };
        Some(self.int_op(IntOp::Subtract, end, position))
    }
}
