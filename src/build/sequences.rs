//! Lists and tuples, and what all sequences share: lengths, indices and slices.

use backedge_runtime::layout::*;
use backedge_runtime::{Object, Type, api, arrays, name, numbers, plain, sequences, sorting, text, types};

use super::Builder;
use super::calls::Arguments;
use super::heap::Location;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{Comparison, Op as Bytecode, Operation};
use crate::ir::{Condition, Consumes, IntOp, Kind, Memory, Op, Reason, Value};

impl Builder<'_> {
    pub(super) fn size(&mut self, object: Value, memory: Memory) -> Int {
        Int { raw: self.load_word(object, OBJECT_SIZE, memory), range: Range::LENGTH }
    }

    /// The length of the operand at `depth`.
    pub(super) fn len(&mut self, depth: usize) -> Option<Int> {
        let (class, val) = (self.class(depth)?, self.peek(depth));
        let inherits = |base| class.inherits(base, name!(c"__len__"));
        let is_frozen = [types::tuple(), types::str(), types::bytes()].into_iter().any(inherits);
        if let Some(items) = self.fields_of(val, &Kind::Tuple) {
            return Some(self.int_constant(items.len() as i128));
        } else if self.fields_of(val, &Kind::Character).is_some() {
            return Some(self.int_constant(1));
        } else if let Some(constant) = val.constant().filter(|_| is_frozen) {
            return Some(self.int_constant(constant.size() as i128));
        } else if let Some(dict) = self.dict_of_view(depth) {
            return Some(Int { raw: self.load_word(dict, DICT_USED, Memory::TABLE_SHAPE), range: Range::LENGTH });
        } else if arrays::family(class).is_some() {
            return self.array_len(depth, class);
        }
        let (offset, memory) = match () {
            _ if is_frozen => (OBJECT_SIZE, Memory::NONE),
            _ if inherits(types::list()) || class.is_deque() => (OBJECT_SIZE, Memory::LIST_SHAPE),
            _ if class == types::bytearray() => (OBJECT_SIZE, Memory::BUFFER_SHAPE),
            _ if inherits(types::dict()) => (DICT_USED, Memory::TABLE_SHAPE),
            _ if inherits(types::set()) || inherits(types::frozenset()) => (SET_USED, Memory::TABLE_SHAPE),
            _ => return None,
        };
        let object = self.object(val);
        Some(Int { raw: self.load_word(object, offset, memory), range: Range::LENGTH })
    }

    /// Whether `index` is from 0 to just below `len`.
    pub(super) fn is_below(&mut self, index: Int, len: Int) -> Value {
        if index.range.0 >= 0 && index.range.1 < len.range.0 {
            return self.flag(true);
        }
        self.compare_words(Condition::Unsigned(Comparison::Less), index.raw, len.raw)
    }

    /// Turns an index, which counts from the end if it is negative, into a position in range.
    /// `seen` is the profile of the index, if there is one.
    pub(super) fn position(&mut self, index: Int, len: Int, seen: Option<(i128, i128)>) -> Option<Int> {
        self.position_or_raise(index, len, seen, Some(api::PyExc_IndexError))
    }

    /// The same, where an index out of range is only known to raise `class` if there is one.
    pub(super) fn position_or_raise(
        &mut self,
        index: Int,
        len: Int,
        seen: Option<(i128, i128)>,
        class: Option<Object>,
    ) -> Option<Int> {
        let may_be_negative = index.range.0 < 0
            && (seen.is_some_and(|(low, _)| low < 0) || !self.is_trusted() || self.site().raised.get() > 0);
        let position = if index.range.1 < 0 {
            self.int_op(IntOp::Add, index.raw, len.raw)
        } else if may_be_negative {
            let sign = self.int_op_with(IntOp::ShiftRight, index.raw, 63);
            let bias = self.int_op(IntOp::And, sign, len.raw);
            self.int_op(IntOp::Add, index.raw, bias)
        } else {
            index.raw
        };
        let inside = Range(0, (len.range.1 - 1).max(0));
        let is_inside =
            self.is_below(if position == index.raw { index } else { Int { raw: position, range: Range::SIGNED } }, len);
        let is_outside = self.not(is_inside);
        self.unless_raising(is_outside, class, Reason::Index);
        Some(if position == index.raw { self.narrow(index, inside) } else { Int { raw: position, range: inside } })
    }

    /// The position that the top of the stack names in the sequence under it.
    fn operand_position(&mut self) -> Option<Int> {
        let (index, len) = (self.int(0)?, self.len(1)?);
        self.position(index, len, self.observed(0).and_then(|observed| observed.ints))
    }

    /// The address of element `index`, of `bytes` each, and an offset that is still to be added.
    pub(super) fn element(&mut self, base: Value, index: Int, bytes: i64) -> (Value, i32) {
        if let Some(index) = index.range.constant().filter(|index| (0..1 << 20).contains(index)) {
            return (base, (index as i64 * bytes) as i32);
        }
        let (index, more) = match self.out.graph.as_sum(index.raw) {
            (Some(near), more @ -1024..=1024) => (near, more),
            _ => (index.raw, 0),
        };
        let offset =
            if bytes == 1 { index } else { self.int_op_with(IntOp::ShiftLeft, index, bytes.trailing_zeros().into()) };
        (self.int_op(IntOp::Add, base, offset), (more * bytes) as i32)
    }

    pub(super) fn list_slot(&mut self, list: Value, index: Int) -> Location {
        let items = self.load_word(list, LIST_ITEMS, Memory::LIST_SHAPE);
        let (address, offset) = self.element(items, index, 8);
        Location { address, offset, holder: list, memory: [Memory::LIST_LEAVES, Memory::LIST_OBJECTS], nullable: false }
    }

    pub(super) fn tuple_slot(&mut self, tuple: Value, index: Int) -> Location {
        let (address, offset) = self.element(tuple, index, 8);
        Location { address, offset: offset + TUPLE_ITEMS, holder: tuple, memory: [Memory::NONE; 2], nullable: false }
    }

    pub(super) fn tuple_item(&mut self, tuple: Value, index: usize) -> Value {
        self.load_object(tuple, TUPLE_ITEMS + 8 * index as i32, Memory::NONE)
    }

    /// The item at a position that is in range, of a list, tuple, str, bytes or bytearray.
    pub(super) fn sequence_item(&mut self, class: Type, sequence: Value, position: Int, has_wide_text: bool) -> Val {
        if class == types::str() {
            return self.character_at(sequence, position, has_wide_text);
        }
        if class == types::bytes() || class == types::bytearray() {
            let (base, offset, memory) = match class == types::bytes() {
                true => (sequence, BYTES_DATA, Memory::NONE),
                false => (self.load_word(sequence, BYTEARRAY_DATA, Memory::BUFFER_SHAPE), 0, Memory::BUFFER),
            };
            let (address, more) = self.element(base, position, 1);
            let raw = self.load(address, offset + more, memory, crate::ir::Width::BYTE);
            return self.new_int(Int { raw, range: Range::BYTE });
        }
        let slot = if class == types::list() {
            self.list_slot(sequence, position)
        } else {
            self.tuple_slot(sequence, position)
        };
        self.fetch_result(slot)
    }

    pub(super) fn load_from_sequence(&mut self, class: Type) -> Option<()> {
        let inherits = |base: &Type| class.inherits(*base, name!(c"__getitem__"));
        let base = [types::list(), types::tuple()]
            .into_iter()
            .find(inherits)
            .or([types::str(), types::bytes()].into_iter().find(|&base| base == class))?;
        let (position, sequence) = (self.operand_position()?, self.peek(1));
        let known = position.range.constant().and_then(|index| self.items_of(sequence)?.get(index as usize).copied());
        let item = known.unwrap_or_else(|| {
            let sequence = self.object(sequence);
            self.sequence_item(base, sequence, position, self.observed(1).is_some_and(|observed| observed.wide_text))
        });
        self.give(2, item)
    }

    /// The items of a short tuple that is virtual or constant.
    pub(super) fn items_of(&mut self, val: Val) -> Option<smallvec::SmallVec<Val, 3>> {
        self.fields_of(val, &Kind::Tuple).or_else(|| {
            let tuple = val.constant().filter(|constant| constant.ty() == types::tuple() && constant.size() <= 8)?;
            // Only a lasting tuple keeps its items alive across a call.
            let is_lasting = matches!(val, Val::Object(object, _) if self.out.graph.op(object) != Op::Constant(tuple.address().0) && self.out.graph.op(object).is_constant());
            let is_fresh = self.state.top().pc.checked_sub(1).is_some_and(|before| self.current.0.bytecode[before].op == Bytecode::Constant(tuple));
            (is_lasting || is_fresh).then(|| tuple.tuple_items().iter().map(|&item| self.constant(item, is_lasting)).collect())
        })
    }

    pub(super) fn store_in_list(&mut self) -> Option<()> {
        let (position, list) = (self.operand_position()?, self.object_at(1));
        let slot = self.list_slot(list, position);
        self.overwrite(slot, 2);
        self.done(3)
    }

    /// The number of items that the comprehension which starts here will have, if it has no condition.
    fn comprehension_length(&mut self) -> Option<Value> {
        let (code, pc) = self.current.clone();
        // From 3.15 the iterator is made after the list, and its length is not known here.
        let body = code.bytecode.loop_at(pc + 2).filter(|_| self.is_followed_by(Bytecode::Swap(1)))?;
        let back_edges = (body.header..=body.latch)
            .filter(|&pc| matches!(code.bytecode[pc].op, Bytecode::BackEdge(header) if header == body.header));
        (back_edges.count() == 1
            && matches!(code.bytecode[body.latch - 1].op, Bytecode::Operation(Operation::ListAppend(_))))
        .then_some(())?;
        let iterator = self.peek(0);
        self.remaining(iterator)
    }

    pub(super) fn build_list(&mut self, count: usize) -> Option<()> {
        if count == 0
            && let Some(len) = self.comprehension_length()
        {
            let list = self.call(helper!(sequences::list_expecting, Object), &[len]);
            return self.give(0, Val::Object(list, Known::of(types::list())));
        }
        let mut args = self.objects(count);
        args.push(self.word(count as i64));
        let list = self.call(helper!(sequences::new_list, Object).with_array(count).consuming(Consumes::Array), &args);
        self.give(count, Val::Object(list, Known::of(types::list())))
    }

    /// The items of the list or tuple on top of the stack as a new list, or those of a list as a tuple.
    pub(super) fn copy_as(&mut self, class: Type) -> Option<Val> {
        let helper = if class == types::list() {
            helper!(sequences::list_of, Object)
        } else {
            helper!(sequences::tuple_of, Object)
        };
        let source = self.object_at(0);
        Some(Val::Object(self.attempt(helper, &[source])?, Known::of(class)))
    }

    /// Whether the call is one of `sorted` or `list.sort` with no key; and if so its `reverse`, as a word.
    fn sort_direction(&mut self, arguments: Arguments) -> Option<Value> {
        (self.is_trusted() && arguments.count == 1 + arguments.names.len()).then_some(())?;
        match arguments.names {
            [] => Some(self.common.zero),
            [only] if *only == name!(c"reverse") && self.is_class(1, types::bool()) => {
                let flag = self.truth(1)?;
                Some(self.emit(Op::FlagToInt, &[flag]))
            }
            _ => None,
        }
    }

    pub(super) fn sorted(&mut self, arguments: Arguments) -> Option<Val> {
        let (reverse, depth) = (self.sort_direction(arguments)?, arguments.depth(0));
        self.can_list_quietly(depth).then_some(())?;
        let container = self.object_at(depth);
        Some(Val::Object(
            self.attempt(helper!(sorting::sorted, Object), &[container, reverse])?,
            Known::of(types::list()),
        ))
    }

    /// Finishes `list.sort` where the items are simple, and goes on where they are not.
    pub(super) fn sort_if_simple(&mut self, arguments: Arguments) {
        let Some(reverse) = self.sort_direction(arguments) else { return };
        let list = self.object_at(arguments.depth(0));
        let is_done = self.call(helper!(sorting::sort, Word).writing(Memory::LISTS), &[list, reverse]);
        let is_done = self.is_nonzero(is_done);
        self.fork(is_done, false, |builder| _ = builder.give(builder.operands, builder.none()));
    }

    /// Whether going through the items of the operand at `depth` runs no code, once this has been called.
    pub(super) fn can_list_quietly(&mut self, depth: usize) -> bool {
        let Some(class) = self.class(depth) else { return false };
        let shows_values = class == types::dict_values() || class == types::dict_items();
        // The dict could be the globals.
        if shows_values {
            self.write_back_globals();
        }
        shows_values || super::quiet::has_items(class)
    }

    /// Appends the top of the stack to the list at `depth`.
    pub(super) fn append(&mut self, depth: usize) -> Option<()> {
        let list = self.object_at(depth);
        self.checked(Op::Reserve, &[list], Reason::Raised);
        let item = self.stored_object(0);
        self.emit(Op::Append, &[list, item]);
        Some(())
    }

    /// Extends the list at `depth` by the top of the stack, if that runs no code.
    pub(super) fn extend(&mut self, depth: usize) -> Option<()> {
        self.can_list_quietly(0).then_some(())?;
        let args = [self.object_at(depth), self.object_at(0)];
        self.attempt(helper!(api::_PyList_Extend, Object).writing(Memory::LIST_SHAPE), &args).map(drop)
    }

    fn bound_of_slice(&mut self, depth: usize, default: i64) -> Option<Value> {
        if self.is_class(depth, types::none()) { Some(self.word(default)) } else { Some(self.int(depth)?.raw) }
    }

    fn take_slice(&mut self, class: Type, depth: usize, [start, stop]: [Value; 2]) -> Option<()> {
        let sequence = self.object_at(depth);
        let result = self.attempt(helper!(sequences::slice, Object), &[sequence, start, stop])?;
        self.give(depth + 1, Val::Object(result, Known::of(class)))
    }

    pub(super) fn slice(&mut self) -> Option<()> {
        let class = self.class(2)?;
        if class == types::bytes() || class == types::bytearray() {
            return self
                .are_leaves(vec![0, 1])
                .then(|| self.attempt_operation(Operation::LoadSlice, Known::of(class)))?;
        }
        [types::list(), types::tuple(), types::str()].contains(&class).then_some(())?;
        let bounds = self.operand_bounds()?;
        self.take_slice(class, 2, bounds)
    }

    /// Stores in a slice that takes `width` operands: its two bounds, or a constant slice object.
    pub(super) fn store_slice(&mut self, width: usize) -> Option<()> {
        let is_sequence = self.is_class(width + 1, types::list()) || self.is_class(width + 1, types::tuple());
        (is_sequence && self.is_class(width, types::list()) && self.is_trusted()).then_some(())?;
        let [start, stop] = if width == 1 { self.constant_bounds()? } else { self.operand_bounds()? };
        let args = [self.object_at(width), start, stop, self.object_at(width + 1)];
        self.checked(Op::Call(helper!(sequences::store_slice, Word).writing(Memory::LISTS)), &args, Reason::Type);
        self.done(width + 2)
    }

    fn operand_bounds(&mut self) -> Option<[Value; 2]> {
        Some([self.bound_of_slice(1, 0)?, self.bound_of_slice(0, i64::MAX)?])
    }

    /// The bounds of the slice object on top of the stack, if it is a constant with no step.
    fn constant_bounds(&mut self) -> Option<[Value; 2]> {
        let [start, stop, step] = sequences::slice_parts(self.peek(0).constant()?);
        let bound = |part: Object, default| {
            if part == Object::none() {
                Some(default)
            } else {
                (part.ty() == types::int()).then(|| numbers::compact(part))?
            }
        };
        (step == Object::none()).then_some(())?;
        Some([bound(start, 0)?, bound(stop, i64::MAX)?].map(|bound| self.word(bound)))
    }

    /// Indexing by a slice object.
    pub(super) fn constant_slice(&mut self, class: Type) -> Option<()> {
        let is_simple = [types::list(), types::tuple(), types::str()].contains(&class);
        (is_simple || class == types::bytes()).then_some(())?;
        if is_simple && let Some(bounds) = self.constant_bounds() {
            return self.take_slice(class, 1, bounds);
        }
        let object = self.object_at(0);
        let is_plain = self.call(helper!(plain::is_plain::<true>, Word).reading(Memory::NONE), &[object]);
        self.guard_differs(is_plain, 0, Reason::Type);
        self.attempt_operation(Operation::LoadItem, Known::of(class))
    }

    /// The result of this instruction and the next, if they are `[::-1]` of a list or a str.
    pub(super) fn reversed_sequence(&mut self) -> Option<Val> {
        let next = self.current.0.bytecode[self.current.1 + 1];
        let is_backwards = self.peek(0).int()?.range.constant() == Some(-1)
            && [1, 2].into_iter().all(|depth| self.peek(depth) == self.none());
        (is_backwards && next.op == Bytecode::Operation(Operation::LoadItem) && !next.is_label).then_some(())?;
        let class = self.current.0.site(self.current.1 + 1).operand(0)?.only_type().filter(|_| self.is_trusted())?;
        let reverse = match class {
            _ if class == types::list() => helper!(sequences::reversed, Object),
            _ if class == types::str() => helper!(text::reversed, Object),
            _ => return None,
        };
        let sequence = self.peek(3);
        let sequence = self.expect(sequence, class).map(|sequence| self.object(sequence))?;
        Some(Val::Object(self.attempt(reverse, &[sequence])?, Known::of(class)))
    }

    pub(super) fn delete_item(&mut self) -> Option<()> {
        let class = self.class(1)?;
        if class.inherits(types::dict(), name!(c"__delitem__")) {
            let value = self.remove_from_dict(1, 0, None)?;
            self.let_go(value);
        } else {
            (class == types::list()).then_some(())?;
            let position = self.operand_position()?;
            let item = self.pop_from_list(1, position);
            self.let_go(item);
        }
        self.done(2)
    }

    /// Takes the item at a position that is in range out of the list at `depth`.
    pub(super) fn pop_from_list(&mut self, depth: usize, position: Int) -> Val {
        let list = self.object_at(depth);
        Val::Object(
            self.call(helper!(sequences::pop, Object).writing(Memory::LISTS), &[list, position.raw]),
            Known::ANYTHING,
        )
    }

    /// The answer of a helper that gives 0, 1, or 2 if it cannot tell.
    pub(super) fn decided(&mut self, answer: Value) -> Value {
        self.guard_differs(answer, plain::UNDECIDED as i64, Reason::Key);
        self.is_nonzero(answer)
    }

    pub(super) fn sequence_contains(&mut self) -> Option<Value> {
        let (class, container) = (self.class(1), self.peek(0));
        if let Some(items) = class.and_then(|_| self.items_of(container)) {
            let mut found = Some(self.flag(false));
            for item in items {
                found = found.and_then(|found| self.equals_item(1, item).map(|is_equal| self.or(found, is_equal)));
            }
            if found.is_some() {
                return found;
            }
        }
        (!self.is_wary() && class.is_none_or(|class| class.compares_within_kind() || class.compares_by_identity()))
            .then_some(())?;
        let args = [self.object_at(0), self.object_at(1)];
        let answer = self.call(helper!(plain::contains, Word).reading(Memory::LISTS | Memory::SLOW), &args);
        Some(self.decided(answer))
    }

    /// Whether the operand at `depth` equals `item`, for ints and strs.
    fn equals_item(&mut self, depth: usize, item: Val) -> Option<Value> {
        let class = self.class(depth).filter(|&class| self.sure_class(item) == Some(class))?;
        if class == types::str() {
            let val = self.text_operand(depth);
            return Some(self.equal_text(val, item));
        }
        let (left, right) = (self.numeric(depth)?.int()?, item.int()?);
        self.compare_ints(Comparison::Equal, left, right)
    }

    pub(super) fn equal_tuples(&mut self) -> Option<Value> {
        let ints = |builder: &mut Self, depth| {
            let tuple = builder.peek(depth);
            builder.items_of(tuple)?.into_iter().map(Val::int).collect::<Option<Vec<Int>>>()
        };
        if let (Some(left), Some(right)) = (ints(self, 1), ints(self, 0)) {
            let same_len = self.flag(left.len() == right.len());
            return left.into_iter().zip(right).try_fold(same_len, |all, (left, right)| {
                self.compare_ints(Comparison::Equal, left, right).map(|this| self.and(all, this))
            });
        }
        self.equal_objects()
    }

    /// The helper gives up on a NaN, so that the order is total.
    pub(super) fn order_tuples(&mut self, op: Comparison) -> Option<()> {
        let mut args = self.objects(2);
        if matches!(op, Comparison::Greater | Comparison::LessOrEqual) {
            args.reverse();
        }
        let answer = self.call(helper!(backedge_runtime::order::is_less, Word).reading(Memory::SLOW), &args);
        let is_less = self.decided(answer);
        let flag = self.invert_if(matches!(op, Comparison::LessOrEqual | Comparison::GreaterOrEqual), is_less);
        self.give(2, Val::Bool(flag))
    }
}
