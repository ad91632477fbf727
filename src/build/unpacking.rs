//! Taking a sequence or an iterator apart into a fixed number of values.

use backedge_runtime::{Type, api, name, numbers, sequences, types};
use smallvec::SmallVec;

use super::Builder;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::Comparison;
use crate::code::Link;
use crate::code::prelude::Routine;
use crate::ir::{Kind, Memory, Reason, Value};

type Items = SmallVec<Val, 3>;

impl Builder<'_> {
    /// `after` counts the targets that follow a star.
    pub(super) fn unpack(&mut self, before: usize, after: Option<usize>) -> Option<()> {
        let class = self.class(0)?;
        if let Some(routine) = Routine::unpacking(class, before).filter(|_| after.is_none()) {
            let (code, function) = (self.site().known_routine(routine)?, self.constant(routine.function()?, true));
            let given = [self.peek(0), self.constant(numbers::small_int(before as i64), true)];
            return self.invoke(function, &code, &given, &[], Link::Again, 1);
        }
        let base = [types::list(), types::tuple()].into_iter().find(|&base| class.inherits(base, name!(c"__iter__")));
        let base = base.filter(|&base| base == class || base == types::tuple())?;
        let items = match after {
            Some(after) => self.items_around_star(base, before, after)?,
            None => self.all_items(0, base, Some(before), true).filter(|items| items.len() == before)?,
        };
        self.discard(1);
        items.into_iter().rev().for_each(|item| self.push(item));
        self.done(0)
    }

    /// The items of the list or tuple at `depth`. Unless they are known, there must be `count`: if
    /// `is_unpacking`, on pain of a ValueError.
    pub(super) fn all_items(
        &mut self,
        depth: usize,
        base: Type,
        count: Option<usize>,
        is_unpacking: bool,
    ) -> Option<Items> {
        let sequence = self.peek(depth);
        let named = self.fields_of(sequence, &Kind::NamedTuple).map(|fields| fields[1..].into());
        if let Some(items) = named.or_else(|| self.items_of(sequence)) {
            return Some(items);
        }
        let (count, (sequence, len)) = (count?, self.measured(sequence, base));
        let fits = self.equals(len.raw, count as i64);
        let differs = self.not(fits);
        self.unless_raising(differs, is_unpacking.then_some(api::PyExc_ValueError), Reason::Index);
        let item = |index: usize| {
            let position = self.int_constant(index as i128);
            self.unpacked_item(sequence, base, position, is_unpacking.then_some(index))
        };
        Some((0..count).map(item).collect())
    }

    fn measured(&mut self, sequence: Val, base: Type) -> (Value, Int) {
        let sequence = self.object(sequence);
        (sequence, self.size(sequence, if base == types::list() { Memory::LIST_SHAPE } else { Memory::NONE }))
    }

    /// The item at `position`, guarded to be what the profile has seen for this target.
    fn unpacked_item(&mut self, sequence: Value, base: Type, position: Int, target: Option<usize>) -> Val {
        let class = target.and_then(|index| self.site().operand(index + 1)?.only_type()).filter(|_| !self.is_wary());
        let slot = if base == types::list() {
            self.list_slot(sequence, position)
        } else {
            self.tuple_slot(sequence, position)
        };
        self.fetch_as(slot, class)
    }

    fn items_around_star(&mut self, base: Type, before: usize, after: usize) -> Option<Items> {
        let sequence = self.peek(0);
        let ((sequence, len), least) = (self.measured(sequence, base), self.int_constant((before + after) as i128));
        let is_short = self.compare_ints(Comparison::Less, len, least)?;
        self.unless_raising(is_short, Some(api::PyExc_ValueError), Reason::Index);
        let item = |index: usize| {
            let position = match index.checked_sub(before) {
                Some(later) => self.offset(len, later as i64 - after as i64, Range::LENGTH),
                None => self.int_constant(index as i128),
            };
            self.unpacked_item(sequence, base, position, (index < before).then_some(index))
        };
        let mut items: Items = (0..before + after).map(item).collect();
        let args = [sequence, self.word(before as i64), self.word(after as i64)];
        let rest = self.checked(crate::ir::Op::Call(helper!(sequences::middle, Object)), &args, Reason::Raised);
        items.insert(before, Val::Object(rest, Known::of(types::list())));
        Some(items)
    }
}
