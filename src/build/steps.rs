//! One step of an iterator, and its end.

use super::Builder;
use super::heap::Location;
use super::iterators::{RANGE_BOUNDS, dict_views, sequence_iterators};
use super::returns::stop_iteration;
use super::tables::{Table, value_slot};
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{Comparison, Op as Bytecode};
use crate::code::Link;
use crate::code::prelude::{Routine, WIDEST_STRICT_ZIP, WIDEST_ZIP};
use crate::interp;
use crate::ir::{Callee, IntOp, Kind, Memory, Reason, Rep, Value};
use backedge_runtime::layout::*;
use backedge_runtime::records::{self, Field, Holds};
use backedge_runtime::{Type, dict, library, name, ops, set, types};

impl Builder<'_> {
    /// Builds a `ForIter`, `Next` or `Send`.
    pub(super) fn step(&mut self) -> Option<()> {
        if let Bytecode::Send(_) = self.state.top().instruction().op {
            let sent = self.peek(0);
            let is_none = self.is_none(sent);
            (!self.is_wary() || self.known_flag(is_none).is_some())
                .then(|| self.guard(is_none, true, Reason::Value))?;
        }
        let depth = self.operands - 1;
        let (class, iterator) = (self.class(depth)?, self.peek(depth));
        if let Some(Kind::ArrayIterator(description)) = self.as_virtual(iterator).map(|object| &object.kind) {
            self.step_array(iterator, *description)
        } else if class == types::range_iterator() {
            self.step_range(iterator)
        } else if let Some((_, sequence)) = sequence_iterators().into_iter().find(|&(known, _)| known == class) {
            self.step_sequence(iterator, sequence, class == types::list_reverse_iterator())
        } else if class == types::set_iterator() || dict_views().iter().any(|&(_, known)| known == class) {
            self.step_table(iterator, class)
        } else if class == types::generator() {
            self.resume(depth)
        } else if let Some(function) = class.python_method(name!(c"__next__")) {
            self.call_method(function, &[iterator], &[], Link::Step, self.sent_values())
        } else if class.is_quiet_iterator() {
            self.step_quietly(iterator, class, Memory::SCRATCH)
        } else if library::is_pairwise(class) {
            let pairs = self.is_trusted().then(|| self.object(iterator))?;
            let is_quiet = self.call(helper!(library::pairs_quietly, Word), &[pairs]);
            self.guard_differs(is_quiet, 0, Reason::Value);
            self.step_quietly(iterator, class, Memory::RECORDS)
        } else {
            self.step_adapter(iterator, class)
        }
    }

    fn sent_values(&self) -> usize {
        matches!(self.state.top().instruction().op, Bytecode::Send(_)).into()
    }

    pub(super) fn pop_sent_value(&mut self) {
        self.discard(self.sent_values());
    }

    /// Whether the end of the iterator needs no StopIteration to be made.
    pub(super) fn can_end(&self) -> bool {
        self.state.top().instruction().op != Bytecode::Next || self.ends_step(stop_iteration(), self.depth()).is_some()
    }

    /// Gives the innermost frame, which is at a step, its item.
    pub(super) fn stepped(&mut self, item: Val) -> Option<()> {
        self.give(usize::from(self.state.top().instruction().op == Bytecode::Next), item)
    }

    /// Tells it that its iterator has ended, by returning this if it is a generator.
    pub(super) fn exhausted(&mut self, returned: Val) -> Option<()> {
        match self.state.top().instruction().op {
            Bytecode::Send(end) => {
                self.push(returned);
                self.goto(end);
            }
            Bytecode::ForIter(end) => {
                self.let_go(returned);
                self.jump(end);
            }
            _ => {
                self.let_go(returned);
                return self.unwind_to(self.ends_step(stop_iteration(), self.depth())?, stop_iteration());
            }
        }
        Some(())
    }

    /// Finishes a step that has no frame of its own.
    pub(super) fn finish_step(&mut self, item: Option<Val>) -> Option<()> {
        self.pop_sent_value();
        match item {
            Some(item) => self.stepped(item),
            None => self.exhausted(self.none()),
        }
    }

    /// Goes on where there is another item. Elsewhere `at_end` runs, and the iterator ends.
    pub(super) fn end_unless(&mut self, has_more: Value, at_end: impl FnOnce(&mut Self)) {
        if !self.can_end() && self.site().raised.get() == 0 {
            return self.guard(has_more, true, Reason::Raised);
        }
        let is_over = self.not(has_more);
        self.split(is_over, [false; 2], |builder| {
            if builder.can_end() {
                at_end(builder);
                builder.finish_step(None);
            } else {
                builder.generic(Bytecode::Next);
            }
        });
    }

    /// What an iterator iterates over, on the path where it has not already ended.
    pub(super) fn source(&mut self, iterator: Val, field: Field) -> Option<Val> {
        let source = self.field(iterator, field);
        if source == Val::Null || !self.is_trusted() {
            let object = self.object(source);
            let has_ended = if matches!(source, Val::Object(_, Known { nullable: true, .. }) | Val::Null) {
                self.same(object, self.common.unbound)
            } else {
                self.flag(false)
            };
            let goes_on = self.not(has_ended);
            self.end_unless(goes_on, |_| {});
        }
        self.bound(source)
    }

    fn step_range(&mut self, iterator: Val) -> Option<()> {
        let Val::Virtual(id) = iterator else {
            let object = self.object(iterator);
            let memory = |offset| Self::field_memory(Field { offset, holds: Holds::Size });
            let [next, step, left] = [RANGE_ITERATOR_START, RANGE_ITERATOR_STEP, RANGE_ITERATOR_LEFT]
                .map(|offset| self.load_word(object, offset, memory(offset)));
            let zero = self.int_constant(0);
            let has_more = self.compare_ints(Comparison::Greater, Int { raw: left, range: Range::SIGNED }, zero)?;
            self.end_unless(has_more, |_| {});
            let (following, fewer) = (self.int_op(IntOp::Add, next, step), self.int_op_with(IntOp::Subtract, left, 1));
            self.store_word(object, RANGE_ITERATOR_START, memory(RANGE_ITERATOR_START), following);
            self.store_word(object, RANGE_ITERATOR_LEFT, memory(RANGE_ITERATOR_LEFT), fewer);
            let item = self.new_int(Int { raw: next, range: Range::SIGNED });
            return self.finish_step(Some(item));
        };
        let field = |builder: &Self, index: usize| builder.state.virtuals[id].fields[index].int();
        let (next, stop, step) = (field(self, 0)?, field(self, 1)?, field(self, 2)?);
        let is_rising = step.range.0 > 0;
        (is_rising || step.range.1 < 0).then_some(())?;
        let has_more = self.compare_ints(if is_rising { Comparison::Less } else { Comparison::Greater }, next, stop)?;
        self.end_unless(has_more, |_| {});
        let item = field(self, 0)?;
        let range = Range(item.range.0 + step.range.0, item.range.1 + step.range.1).meet(Range::SIGNED);
        let following = Int { raw: self.int_op(IntOp::Add, item.raw, step.raw), range: range.hull(next.range) };
        self.state.virtuals[id].fields[0] = self.new_int(following);
        let item = self.new_int(item);
        self.finish_step(Some(item))
    }

    fn step_sequence(&mut self, iterator: Val, class: Type, is_reversed: bool) -> Option<()> {
        let mut sequence = self.source(iterator, records::SEQUENCE)?;
        if class == types::str() {
            sequence = self.expect(sequence, class)?;
        }
        let (object, index) = (self.object(sequence), self.int_field(iterator, records::INDEX)?);
        let memory = if class == types::list() {
            Memory::LIST_SHAPE
        } else if class == types::bytearray() {
            Memory::BUFFER_SHAPE
        } else {
            Memory::NONE
        };
        let len = self.size(object, memory);
        let has_more = self.is_below(index, len);
        self.end_unless(has_more, |builder| {
            builder.set_field(iterator, records::SEQUENCE, Val::Null);
            // The iterators of mutable sequences show their end by their index.
            if class == types::list() || class == types::bytearray() {
                let ended = builder.int_constant(-1);
                builder.set_int_field(iterator, records::INDEX, ended);
            }
        });
        let position = Int { raw: index.raw, range: Range(0, Range::LENGTH.1 - 1) };
        let has_wide_text = self.site().result().is_some_and(|observed| observed.wide_text);
        let item = self.sequence_item(class, object, position, has_wide_text);
        let following = if is_reversed {
            self.offset(index, -1, Range(-1, Range::LENGTH.1))
        } else {
            self.offset(index, 1, Range::LENGTH)
        };
        self.set_int_field(iterator, records::INDEX, following);
        self.finish_step(Some(item))
    }

    fn step_table(&mut self, iterator: Val, class: Type) -> Option<()> {
        let is_set = class == types::set_iterator();
        let table = self.source(iterator, records::TABLE)?;
        let (table, left) = (self.object(table), if is_set { records::SET_LEFT } else { records::DICT_LEFT });
        let (used, expected) = (
            self.load_word(table, if is_set { SET_USED } else { DICT_USED }, Memory::TABLE_SHAPE),
            self.int_field(iterator, records::TABLE_USED)?,
        );
        let is_unchanged = self.same(used, expected.raw);
        self.guard(is_unchanged, true, Reason::Value);
        let position = self.int_field(iterator, records::TABLE_POSITION)?.raw;
        let (position, entry) =
            if is_set { self.next_in_set(table, position) } else { self.next_in_dict(table, position) };
        let has_more =
            self.compare_words(crate::ir::Condition::Signed(Comparison::GreaterOrEqual), position, self.common.zero);
        self.end_unless(has_more, |builder| builder.set_field(iterator, records::TABLE, Val::Null));
        let remaining = self.int_field(iterator, left)?;
        if !is_set {
            self.guard_differs(remaining.raw, 0, Reason::Value);
        }
        let (key, value) = (
            Location { memory: [Memory::TABLE_SHAPE; 2], ..value_slot(table, entry) },
            Location { offset: 8, ..value_slot(table, entry) },
        );
        let item = if class == types::dict_item_iterator() {
            let pair = [self.fetch_as(key, None), self.fetch_as(value, None)];
            self.note_position(pair[0], table, position);
            let result = self.spare_result(iterator, records::DICT_RESULT);
            pair.into_iter().enumerate().for_each(|(index, item)| self.store_result(result, index, item));
            self.thin_result(iterator, records::DICT_RESULT, result, self.depth());
            self.current_form(result)
        } else {
            let item = self.fetch_result(if class == types::dict_value_iterator() { value } else { key });
            if class == types::dict_key_iterator() {
                self.note_position(item, table, position);
            }
            item
        };
        let (following, fewer) = (
            self.offset(Int { raw: position, range: Range::LENGTH }, 1, Range::LENGTH),
            self.offset(remaining, -1, Range::SIGNED),
        );
        self.set_int_field(iterator, records::TABLE_POSITION, following);
        self.set_int_field(iterator, left, fewer);
        self.finish_step(Some(item))
    }

    /// The index of the next item from `position`, or -1, and the address of that item.
    fn next_in_set(&mut self, set: Value, position: Value) -> (Value, Value) {
        let position = self.call(helper!(set::next_item, Word).reading(Memory::TABLE_SHAPE), &[set, position]);
        let (table, offset) =
            (self.load_word(set, SET_TABLE, Memory::TABLE_SHAPE), self.int_op_with(IntOp::ShiftLeft, position, 4));
        (position, self.int_op(IntOp::Add, table, offset))
    }

    /// The same for a dict, whose value follows its key.
    fn next_in_dict(&mut self, dict: Value, position: Value) -> (Value, Value) {
        let memory = Memory::TABLE_SHAPE;
        self.guard_unwatched(dict);
        let split_values = self.load_word(dict, DICT_VALUES, memory);
        self.guard_equals(split_values, 0, Reason::Value);
        let table @ Table { count, .. } = self.table(dict);
        let (is_past, end) = (
            self.compare_words(crate::ir::Condition::Signed(Comparison::GreaterOrEqual), position, count),
            self.word(-1),
        );
        let position = self.unless(is_past, end, |builder| {
            let candidate = builder.key_place(table, position);
            let key = builder.load_word(candidate, 0, memory);
            let is_used = builder.is_nonzero(key);
            builder.unless(is_used, position, |builder| {
                builder.call(helper!(dict::next_entry, Word).reading(memory), &[dict, position])
            })
        });
        (position, self.key_place(table, position))
    }

    /// Steps an iterator of C that runs no Python code, and writes only `memory`.
    fn step_quietly(&mut self, iterator: Val, class: Type, memory: Memory) -> Option<()> {
        let (next, iterator) =
            (class.iternext().filter(|_| !self.often_fails() && self.can_end())?, self.object(iterator));
        let item = self.call(
            Callee::new("tp_iternext", next as usize, Rep::Object).nullable().writing(memory | Memory::SCRATCH),
            &[iterator],
        );
        let is_over = self.same(item, self.common.unbound);
        let has_more = self.not(is_over);
        self.end_unless(has_more, |builder| {
            let raised = builder.load_word(builder.common.thread, THREAD_RAISED, Memory::SCRATCH);
            let has_raised = builder.is_nonzero(raised);
            builder.split(has_raised, [true, false], Self::raised);
        });
        self.finish_step(Some(Val::Object(item, Known::ANYTHING)))
    }

    /// Steps an iterator over other iterators, through its routine in the prelude.
    fn step_adapter(&mut self, iterator: Val, class: Type) -> Option<()> {
        let sources = [
            (types::zip(), records::ZIP_SOURCES, records::ZIP_STRICT),
            (types::map(), records::MAP_SOURCES, records::MAP_STRICT),
        ];
        let sources = sources
            .into_iter()
            .find(|&(known, ..)| known == class)
            .map(|(_, sources, strict)| (self.field(iterator, sources), strict));
        let known_width = sources.and_then(|(sources, _)| Some(self.fields_of(sources, &Kind::Tuple)?.len()));
        let routine = |width| {
            Some((width, Routine::stepping(class, width)?))
                .and_then(|(width, routine)| Some((width, routine, self.site().known_routine(routine)?)))
        };
        let (width, routine, code) =
            (1..=WIDEST_ZIP).filter(|&width| known_width.is_none_or(|known| known == width)).find_map(routine)?;
        if let Some((sources, strict)) = sources {
            if known_width.is_none() {
                let sources = self.object(sources);
                let len = self.size(sources, Memory::NONE);
                self.guard_equals(len.raw, width as i64, Reason::Type);
            }
            if width > if class == types::zip() { WIDEST_STRICT_ZIP } else { 1 } {
                let strict = self.int_field(iterator, strict)?;
                self.guard_within(strict, Range(0, 0), Reason::Value);
            }
        } else if class == types::reversed() {
            let sequence = self.source(iterator, records::SEQUENCE)?;
            let sequence = self.object(sequence);
            let is_simple = [types::tuple(), types::str(), types::bytes()]
                .into_iter()
                .try_fold(self.flag(false), |any, class| {
                    self.has_class(sequence, class).map(|this| self.or(any, this))
                })?;
            self.guard(is_simple, true, Reason::Type);
        } else if class == types::enumerate() {
            let index = self.int_field(iterator, records::INDEX)?;
            // A virtual one has started from at most half of this, and the rest would take it a lifetime.
            let small = Range(i128::MIN, 2 * RANGE_BOUNDS.1);
            match self.as_virtual(iterator) {
                Some(_) => self.narrow(index, small),
                None => self.guard_within(index, small, Reason::Overflow),
            };
        }
        let function = self.constant(routine.function()?, true);
        self.invoke(function, &code, &[iterator], &[], Link::Step, self.sent_values())
    }

    pub(super) fn generic_step(&mut self, op: Bytecode) -> Option<()> {
        self.operands = op.operands() as usize;
        if let Bytecode::Send(_) = op {
            let sent = self.peek(0);
            let is_none = self.is_none(sent);
            let has_value = self.not(is_none);
            self.split(has_value, [true, false], |builder| builder.leave(Reason::Unsupported));
        }
        self.make_frames_true("a step of an iterator, through `tp_iternext`")?;
        let args = [self.object_at(self.operands - 1), self.common.thread];
        self.pop_sent_value();
        self.note_anything_ran();
        let anything = |callee: Callee| callee.nullable().writing(Memory::all());
        let item = self.call(anything(helper!(interp::step_generator, Object)), &args);
        let is_over = self.same(item, self.common.unbound);
        self.split(is_over, [false; 2], |builder| {
            if !builder.can_end() {
                builder.call(helper!(ops::raise_stop_iteration, Nothing).writing(Memory::all()), &[]);
                return builder.raised();
            }
            let returned = builder.call(anything(helper!(ops::returned_value, Object)), &[]);
            let has_raised = builder.same(returned, builder.common.unbound);
            builder.split(has_raised, [true, false], Self::raised);
            builder.exhausted(Val::Object(returned, Known::ANYTHING));
        });
        self.stepped(Val::Object(item, Known::ANYTHING))
    }
}
