//! Elements of typed arrays.

use backedge_runtime::arrays::{self, *};
use backedge_runtime::layout::*;
use backedge_runtime::records::{INDEX, SEQUENCE};
use backedge_runtime::{Object, Type, types};
use smallvec::SmallVec;

use super::Builder;
use super::scalars::range_of;
use super::value::{Int, Range, Val};
use crate::code::Detail;
use crate::ir::{IntOp, Kind, Memory, Op, Place, Reason, Value, Width};

fn width_of(element: Element) -> Width {
    match element {
        Element::Signed(bytes) => Width::Signed(bytes),
        Element::Float(bytes) => Width::Float(bytes),
        _ => Width::Unsigned(element.bytes()),
    }
}

impl Builder<'_> {
    fn is_like(&mut self, array: Value, description: Description) -> Value {
        let format = description.format as i64;
        match description.family {
            Family::Array => {
                let actual = self.load_word(array, ARRAY_FORMAT, Memory::NONE);
                self.equals(actual, format)
            }
            Family::Numpy => {
                let (actual, dimensions) = (
                    self.load_word(array, NUMPY_FORMAT, Memory::SLOW),
                    self.load(array, NUMPY_DIMENSIONS, Memory::SLOW, Width::Signed(4)),
                );
                let (same_type, same_shape) =
                    (self.equals(actual, format), self.equals(dimensions, description.dimensions.into()));
                self.and(same_type, same_shape)
            }
            Family::Memoryview => {
                let actual = self.call(helper!(arrays::view_kind, Word).reading(Memory::SLOW), &[array]);
                self.equals(actual, format)
            }
        }
    }

    /// The array at `depth`, with the indices that have already been applied to it.
    fn array(&mut self, depth: usize, class: Type) -> Option<(Value, Description, SmallVec<Int, 3>)> {
        let val = self.peek(depth);
        if let Some(row) = self.as_virtual(val).cloned() {
            let Kind::Row(description) = row.kind else { return None };
            let array = self.object(row.fields[0]);
            let is_unchanged = self.is_like(array, description);
            self.guard(is_unchanged, true, Reason::Type);
            return Some((array, description, [row.fields[1].int()?].into()));
        }
        let array = self.object(val);
        let (cases, has_others) = self.cases(depth, |seen| seen.class.is(class) && !self.is_ruled_out(array, seen.key));
        let Detail::Array(description) = cases.first()?.detail else { return None };
        let is_like = self.is_like(array, description);
        self.assume_case(array, cases[0].key, is_like, cases.len() == 1 && !has_others, Reason::Type);
        Some((array, description, SmallVec::new()))
    }

    /// The length of one dimension, and its stride if that is not the size of an element.
    fn dimension(&mut self, array: Value, family: Family, dimension: usize) -> (Int, Option<Value>) {
        let offsets = match family {
            Family::Array => return (self.size(array, Memory::BUFFER_SHAPE), None),
            Family::Numpy => [NUMPY_SHAPE, NUMPY_STRIDES],
            Family::Memoryview => [VIEW_SHAPE, VIEW_STRIDES],
        };
        let [len, stride] = offsets.map(|offset| {
            let values = self.load_word(array, offset, Memory::SLOW);
            self.load_word(values, 8 * dimension as i32, Memory::SLOW)
        });
        (Int { raw: len, range: Range::LENGTH }, Some(stride))
    }

    pub(super) fn array_len(&mut self, depth: usize, class: Type) -> Option<Int> {
        let (array, description, applied) = self.array(depth, class)?;
        Some(self.dimension(array, description.family, applied.len()).0)
    }

    /// The `shape`, `size` or `ndim` of the NumPy array on top of the stack.
    pub(super) fn array_measure(&mut self, class: Type, name: &str) -> Option<Val> {
        (arrays::family(class) == Some(Family::Numpy) && ["shape", "size", "ndim"].contains(&name)).then_some(())?;
        let (array, description, applied) = self.array(0, class)?;
        let dimensions = applied.len()..description.dimensions.into();
        let lengths: Vec<Int> = dimensions.map(|index| self.dimension(array, Family::Numpy, index).0).collect();
        let int = match name {
            "ndim" => self.int_constant(lengths.len() as i128),
            // An array that takes no memory can be of any size that fits a word.
            "size" => {
                let raw = lengths.iter().map(|len| len.raw).reduce(|a, b| self.int_op(IntOp::Multiply, a, b))?;
                Int { raw, range: Range(0, i64::MAX.into()) }
            }
            _ => {
                let items: Vec<Val> = lengths.into_iter().map(|len| self.new_int(len)).collect();
                return Some(self.new_tuple(&items));
            }
        };
        Some(self.new_int(int))
    }

    fn element_address(&mut self, array: Value, description: Description, positions: &[Int]) -> (Value, i32) {
        let (offset, memory) = match description.family {
            Family::Array => (ARRAY_DATA, Memory::BUFFER_SHAPE),
            Family::Numpy => (NUMPY_DATA, Memory::SLOW),
            Family::Memoryview => (VIEW_DATA, Memory::SLOW),
        };
        let mut address = self.load_word(array, offset, memory);
        for (dimension, &position) in positions.iter().enumerate() {
            let Some(stride) = self.dimension(array, description.family, dimension).1 else {
                return self.element(address, position, description.element.bytes().into());
            };
            let bytes = self.int_op(IntOp::Multiply, position.raw, stride);
            address = self.int_op(IntOp::Add, address, bytes);
        }
        (address, 0)
    }

    pub(super) fn load_number(&mut self, address: Value, offset: i32, memory: Memory, element: Element) -> Val {
        let mut raw = self.load(address, offset, memory, width_of(element));
        if element == Element::Bool {
            let is_true = self.is_nonzero(raw);
            raw = self.emit(Op::FlagToInt, &[is_true]);
        }
        self.number(raw, range_of(element), super::value::Boxed::No)
    }

    /// What indexing gives at positions that are in range: an element, or a row.
    fn array_part(&mut self, array: Val, description: Description, positions: &[Int]) -> Option<Val> {
        let object = self.object(array);
        if positions.len() < usize::from(description.dimensions) {
            let fields = [array, self.new_int(*positions.first().filter(|_| description.dimensions == 2)?)];
            return Some(self.new_virtual(Kind::Row(description), description.class, &fields));
        }
        let (address, offset) = self.element_address(object, description, positions);
        let number = self.load_number(address, offset, Memory::BUFFER, description.element);
        if description.family == Family::Numpy { self.new_scalar(description.element, number) } else { Some(number) }
    }

    /// Reads or writes an element of the array under the top of the stack.
    pub(super) fn array_item(&mut self, class: Type, storing: bool) -> Option<()> {
        let index = self.peek(0);
        let seen = self.observed(0).and_then(|observed| observed.ints);
        // A store may find fault with its value, or with a read-only array, before its index.
        let raises = (!storing).then_some(backedge_runtime::api::PyExc_IndexError);
        if class == types::bytearray() {
            let (index, len, array) = (self.int(0)?, self.len(1)?, self.object_at(1));
            let position = self.position_or_raise(index, len, seen, raises)?;
            if !storing {
                let item = self.sequence_item(class, array, position, false);
                return self.give(2, item);
            }
            let data = self.load_word(array, BYTEARRAY_DATA, Memory::BUFFER_SHAPE);
            let address = self.element(data, position, 1);
            return self.store_element(address, Element::Unsigned(1), false);
        }
        let (array, description, mut positions) = self.array(1, class)?;
        // To NumPy, a bool is a mask and not an index.
        let is_index = |builder: &mut Self| {
            builder.class(0) != Some(types::bool())
                && builder.scalar(0).is_none_or(|(element, _)| element != Element::Bool)
        };
        let indices: SmallVec<Int, 3> = match self.items_of(index).filter(|_| description.family == Family::Numpy) {
            Some(items) => items.into_iter().map(|item| self.index_in_tuple(item)).collect::<Option<_>>()?,
            None => [is_index(self).then(|| self.int(0))??].into(),
        };
        (positions.len() + indices.len() <= usize::from(description.dimensions)).then_some(())?;
        for index in indices {
            let len = self.dimension(array, description.family, positions.len()).0;
            positions.push(self.position_or_raise(index, len, seen, raises)?);
        }
        if !storing {
            let part = self.array_part(Val::Object(array, super::value::Known::of(class)), description, &positions)?;
            return self.give(2, part);
        }
        (positions.len() == usize::from(description.dimensions)).then_some(())?;
        if description.family == Family::Numpy {
            let flags = self.load(array, NUMPY_FLAGS, Memory::SLOW, Width::Unsigned(4));
            let flags = self.int_op_with(IntOp::And, flags, NUMPY_WRITEABLE | NUMPY_WARNS_ON_WRITE);
            self.guard_equals(flags, NUMPY_WRITEABLE, Reason::Value);
        } else if description.family == Family::Memoryview {
            let is_read_only = self.load(array, VIEW_READ_ONLY, Memory::SLOW, Width::Signed(4));
            self.guard_equals(is_read_only, 0, Reason::Value);
        }
        let address = self.element_address(array, description, &positions);
        self.store_element(address, description.element, description.family == Family::Numpy)
    }

    /// An index inside a tuple, of which the profile says nothing.
    fn index_in_tuple(&mut self, item: Val) -> Option<Int> {
        let item = match self.as_virtual(item) {
            Some(object) => object
                .fields
                .first()
                .copied()
                .filter(|_| matches!(object.kind, Kind::Scalar(Element::Signed(_) | Element::Unsigned(_))))?,
            None if item.int().is_some() => item,
            None => {
                let item = (!self.is_wary()).then(|| self.expect(item, types::int()))??;
                self.unbox(item, &crate::code::Observed::default())?
            }
        };
        item.int().filter(|int| int.range.within(Range::SIGNED))
    }

    /// Finishes a `StoreItem`.
    fn store_element(&mut self, (address, offset): (Value, i32), element: Element, is_numpy: bool) -> Option<()> {
        (!self.often_fails()).then_some(())?;
        let value = match self.scalar(2) {
            Some((from, value)) => (is_numpy || from != Element::Bool).then_some(value)?,
            None => self.numeric(2)?,
        };
        let raw = match range_of(element) {
            Some(range) => self.guard_within(value.int()?, range, Reason::Overflow).raw,
            None => self.as_float(value, true).and_then(|raw| self.fit_float(raw, element))?,
        };
        self.emit(Op::Store(Place { offset, memory: Memory::BUFFER }, width_of(element)), &[address, raw]);
        self.done(3)
    }

    pub(super) fn array_iterator(&mut self, depth: usize, class: Type) -> Option<Val> {
        self.object_at(depth);
        let (_, description, _) = self.array(depth, class).filter(|(_, description, _)| description.dimensions <= 2)?;
        let fields = [self.counter(0), self.peek(depth)];
        Some(self.new_virtual(Kind::ArrayIterator(description), types::index_iterator(), &fields))
    }

    pub(super) fn adopt_array_iterator(
        &mut self,
        iterator: Val,
        live: Object,
        description: Description,
    ) -> Option<Val> {
        let (index, array) = (self.int_field(iterator, INDEX)?, self.field(iterator, SEQUENCE));
        let (index, array) = (self.guard_within(index, Range::LENGTH, Reason::Overflow), self.bound(array)?);
        let fields = [self.new_int(index), self.expect(array, live.ty()).filter(|_| description.dimensions <= 2)?];
        Some(self.new_virtual(Kind::ArrayIterator(description), types::index_iterator(), &fields))
    }

    pub(super) fn step_array(&mut self, iterator: Val, description: Description) -> Option<()> {
        // An iterator that has ended keeps an index that no array reaches.
        let (array, index) = (self.field(iterator, SEQUENCE), self.int_field(iterator, INDEX)?);
        let object = self.object(array);
        let is_unchanged = self.is_like(object, description);
        self.guard(is_unchanged, true, Reason::Type);
        let len = self.dimension(object, description.family, 0).0;
        let (has_more, beyond) = (self.is_below(index, len), self.int_constant(Range::LENGTH.1));
        self.end_unless(has_more, |builder| builder.set_int_field(iterator, INDEX, beyond));
        let item = self.array_part(array, description, &[index])?;
        let following = self.offset(index, 1, Range::LENGTH);
        self.set_int_field(iterator, INDEX, following);
        self.finish_step(Some(item))
    }
}
