//! Dicts and sets. A lookup gives an address, which value numbering shares between a read and a write.

use backedge_runtime::dict::{self, UNDECIDED};
use backedge_runtime::layout::*;
use backedge_runtime::{Type, api, name, operators, set, types};

use super::Builder;
use super::heap::Location;
use super::iterators::dict_views;
use super::state::Slot;
use super::value::{Known, Range, Val};
use crate::bytecode::{Comparison, Op as Bytecode, Operation};
use crate::code::Code;
use crate::ir::{Callee, Condition, IntOp, Kind, Memory, Op, Reason, Value, Width};

pub fn value_slot(dict: Value, address: Value) -> Location {
    Location { address, offset: 0, holder: dict, memory: [Memory::DICT_LEAVES, Memory::DICT_OBJECTS], nullable: false }
}

/// The table of a dict: its kind, the place of its first key, and its entries' size and number.
#[derive(Clone, Copy)]
pub struct Table {
    kind: Value,
    first: Value,
    stride: Value,
    pub count: Value,
}

impl Builder<'_> {
    pub(super) fn table(&mut self, dict: Value) -> Table {
        let memory = Memory::TABLE_SHAPE;
        let keys = self.load_word(dict, DICT_KEYS, memory);
        let [kind, log2_bytes] =
            [KEYS_KIND, KEYS_LOG2_INDEX_BYTES].map(|field| self.load(keys, field, memory, Width::BYTE));
        // A general entry has a hash before its key.
        let (is_general, [one, hash, none]) =
            (self.equals(kind, DICT_KEYS_GENERAL.into()), [1, 8, 0].map(|word| self.word(word)));
        let (skipped, indices) = (self.select(is_general, hash, none), self.int_op(IntOp::ShiftLeft, one, log2_bytes));
        let (stride, before) = (self.int_op_with(IntOp::Add, skipped, 16), self.int_op(IntOp::Add, indices, skipped));
        let first = self.int_op(IntOp::Add, keys, before);
        let first = self.int_op_with(IntOp::Add, first, KEYS_INDICES.into());
        Table { kind, first, stride, count: self.load_word(keys, KEYS_ENTRY_COUNT, memory) }
    }

    pub(super) fn key_place(&mut self, table: Table, position: Value) -> Value {
        let offset = self.int_op(IntOp::Multiply, position, table.stride);
        self.int_op(IntOp::Add, table.first, offset)
    }

    /// Remembers from which entry of a dict a key has been taken.
    pub(super) fn note_position(&mut self, key: Val, dict: Value, position: Value) {
        self.positions.extend(key.reference().map(|(key, _)| (key, (dict, position))));
    }

    /// Exits if the dict is watched. The globals are, and their values may be in registers.
    pub(super) fn guard_unwatched(&mut self, dict: Value) {
        let watchers = self.load(dict, DICT_WATCHERS, Memory::SLOW, Width::BYTE);
        self.guard_equals(watchers, 0, Reason::Key);
    }

    /// Looks up the operand at `key` in the dict or set at `table`. Zero if it is absent.
    pub(super) fn find(&mut self, table: usize, key: usize, is_set: bool) -> Option<Value> {
        let table = self.object_at(table);
        self.find_in(table, key, is_set)
    }

    /// The dict that the operand at `depth` is a view of, if it is one that has not been made.
    pub(super) fn dict_of_view(&mut self, depth: usize) -> Option<Value> {
        let val = self.peek(depth);
        let view = self.as_virtual(val).filter(|object| dict_views().iter().any(|&(view, _)| view == object.class))?;
        Some(self.object(view.fields[0]))
    }

    pub(super) fn find_in(&mut self, table: Value, key: usize, is_set: bool) -> Option<Value> {
        let class = self.class(key);
        (!self.is_wary() && class.is_none_or(|class| class.has_simple_hash() || operators::hashes_as_enum(class)))
            .then_some(())?;
        if !is_set {
            self.guard_unwatched(table);
        }
        macro_rules! finder {
            ($function:ident $(, $more:literal)?) => {
                if is_set { helper!(dict::$function::<true $(, $more)?>, Word) } else { helper!(dict::$function::<false $(, $more)?>, Word) }
            };
        }
        let operand = self.peek(key);
        // To find the very key is enough only if hashing it is sure to do nothing else.
        let may_guess = !is_set && class.is_some_and(Type::has_simple_hash);
        let position = may_guess.then(|| self.likely_position(table, operand)).flatten();
        if let Some(position) = position.filter(|_| self.is_trusted() && self.site().taken.get() == 0) {
            return Some(self.expect_entry(table, operand, position));
        }
        let guess = position.map(|position| self.try_entry(table, operand, position));
        let in_word = |val: Val| val.int().filter(|int| int.range.within(Range::SIGNED)).map(|int| int.raw);
        let val = if class == Some(types::int()) { self.numeric(key) } else { None }.unwrap_or_else(|| self.peek(key));
        let (callee, args) = match (in_word(val), self.fields_of(val, &Kind::Tuple)) {
            (Some(int), _) => (finder!(find_int), vec![table, int]),
            (_, Some(items)) => {
                let (callee, mut args) = match items.iter().copied().map(in_word).collect::<Option<Vec<Value>>>() {
                    Some(ints) => (finder!(find_items, true), ints),
                    None => (finder!(find_items, false), items.iter().map(|&item| self.object(item)).collect()),
                };
                args.extend([table, self.word(items.len() as i64)]);
                (callee.with_array(items.len()), args)
            }
            _ if class == Some(types::str()) => (finder!(find_text), vec![table, self.object(val)]),
            _ => (finder!(find_object), vec![table, self.object(val)]),
        };
        // An enum's member is hashed by an attribute, in a method that needs room for its frame.
        let items = self.fields_of(val, &Kind::Tuple).unwrap_or_else(|| [val].into());
        let attributes = if items.iter().all(|item| item.is_leaf()) { Memory::NONE } else { Memory::ATTRIBUTES };
        if class.is_some_and(operators::hashes_as_enum) {
            self.guard_recursion();
        }
        let callee = callee.reading(Memory::TABLE_SHAPE | Memory::SLOW | attributes);
        let look_up = |builder: &mut Self| builder.call(callee, &args);
        let found = match guess {
            Some((is_there, address)) => self.unless(is_there, address, look_up),
            None => look_up(self),
        };
        self.guard_differs(found, UNDECIDED as i64, Reason::Key);
        Some(found)
    }

    /// The entry where `key` is likely to be: that of a constant in a dict used as a record, or
    /// the one that a loop over this dict, or one like it, is at.
    fn likely_position(&mut self, dict: Value, key: Val) -> Option<Value> {
        let entries = self.site().entries.get();
        if key.constant().is_some() {
            return entries.only().map(|index| self.word(index.into()));
        }
        let &(source, position) = self.positions.get(&key.reference()?.0)?;
        (source == dict || entries.are_in_order()).then_some(position)
    }

    /// Whether a dict has an entry at `position` with a value in it, and the place of that entry's key.
    fn entry_at(&mut self, dict: Value, position: Value) -> (Value, Value) {
        let (table, last_kind) = (self.table(dict), self.word(DICT_KEYS_UNICODE.into()));
        let has_values = self.compare_words(Condition::Signed(Comparison::LessOrEqual), table.kind, last_kind);
        let has_entry = self.compare_words(Condition::Signed(Comparison::Less), position, table.count);
        (self.and(has_values, has_entry), self.key_place(table, position))
    }

    /// Exits unless the entry at `position` has this very key. Gives the address of its value.
    fn expect_entry(&mut self, dict: Value, key: Val, position: Value) -> Value {
        let (exists, entry) = self.entry_at(dict, position);
        self.guard(exists, true, Reason::Key);
        let (stored, key) = (self.load_word(entry, 0, Memory::TABLE_SHAPE), self.object(key));
        let is_there = self.same(stored, key);
        self.guard(is_there, true, Reason::Key);
        self.int_op_with(IntOp::Add, entry, 8)
    }

    /// Gives whether it has instead, and that address.
    fn try_entry(&mut self, dict: Value, key: Val, position: Value) -> (Value, Value) {
        let ((exists, entry), key) = (self.entry_at(dict, position), self.object(key));
        // Without such an entry, the word that is read instead is the table's count of references.
        let keys = self.load_word(dict, DICT_KEYS, Memory::TABLE_SHAPE);
        let place = self.select(exists, entry, keys);
        let stored = self.load_word(place, 0, Memory::TABLE_SHAPE);
        (self.same(stored, key), self.int_op_with(IntOp::Add, entry, 8))
    }

    /// Whether the result of `find` says that the key is absent. An address that was worked out, and not looked up, never does.
    fn is_absent(&mut self, found: Value) -> Value {
        if matches!(self.out.graph.op(found), Op::Int(_)) { self.flag(false) } else { self.equals(found, 0) }
    }

    /// The operand at `depth`, about to be stored in a container. A tuple stays virtual in a local
    /// that will not be read again, so that paths which do not store it need not make it.
    pub(super) fn stored_object(&mut self, depth: usize) -> Value {
        let val = self.peek(depth);
        if let Some(items) = self.fields_of(val, &Kind::Tuple) {
            let (copy, top) = (self.new_tuple(&items), self.state.top_mut());
            let (instruction, locals) = (*top.instruction(), top.locals());
            for (_, slot) in top.slots[..locals]
                .iter_mut()
                .enumerate()
                .filter(|(index, slot)| **slot == Slot::Dirty(val) && !instruction.may_read(*index))
            {
                *slot = Slot::Dirty(copy);
            }
        }
        self.object(val)
    }

    pub(super) fn load_from_dict(&mut self, class: Type) -> Option<()> {
        let (mut found, dict) = (self.find(1, 0, false)?, self.object_at(1));
        let is_absent = self.is_absent(found);
        match class.lookup(name!(c"__missing__")).filter(|_| self.site().taken.get() > 0) {
            Some(_) if class.is_defaultdict() && self.is_trusted() => {
                let (is_present, key) = (self.not(is_absent), self.object_at(0));
                found = self.unless(is_present, found, |builder| {
                    builder.call(helper!(dict::insert_default, Word).writing(Memory::TABLE_SHAPE), &[dict, key])
                });
                self.guard_differs(found, 0, Reason::Key);
            }
            Some(missing) => self.fork(is_absent, false, |builder| {
                if builder.call_missing(missing).is_none() {
                    builder.generic(builder.state.top().instruction().op);
                }
            }),
            None => self.unless_raising(
                is_absent,
                class.lookup(name!(c"__missing__")).is_none().then_some(api::PyExc_KeyError),
                Reason::Key,
            ),
        }
        let value = self.fetch_result(value_slot(dict, found));
        self.give(2, value)
    }

    /// Calls a `__missing__` that only returns a constant, as that of `Counter` does.
    fn call_missing(&mut self, function: backedge_runtime::Object) -> Option<()> {
        let code = (function.ty() == types::function()).then(|| Code::of_function(function))??;
        let ops: Vec<Bytecode> = code
            .bytecode
            .instructions
            .iter()
            .map(|instruction| instruction.op)
            .filter(|&op| op != Bytecode::Nop)
            .collect();
        let [Bytecode::Resume, Bytecode::Constant(result), Bytecode::Return] = ops[..] else { return None };
        (code.object.positional() == 2 && code.object.keyword_only() == 0).then_some(())?;
        let function = self.constant(function, false);
        self.guard_code(function, &code);
        let result = self.constant(result, false);
        self.give(2, result)
    }

    /// A copy of the dict on top of the stack.
    pub(super) fn copy_dict(&mut self, copy: Callee) -> Option<Val> {
        let dict = self.is_trusted().then(|| self.object_at(0))?;
        self.guard_unwatched(dict);
        Some(Val::Object(self.attempt(copy, &[dict])?, Known::of(types::dict())))
    }

    fn insert(&mut self, dict: Value, key: usize, value: usize) {
        let args = [dict, self.stored_object(key), self.object_at(value)];
        let is_done = self.call(helper!(dict::insert, Word).writing(Memory::TABLE_SHAPE), &args);
        self.guard_differs(is_done, 0, Reason::Key);
    }

    /// Finishes an instruction that stores into a dict and pops `count` entries. The rest are depths.
    pub(super) fn store_in_dict(&mut self, table: usize, key: usize, value: usize, count: usize) -> Option<()> {
        let (found, dict) = (self.find(table, key, false)?, self.object_at(table));
        let is_absent = self.is_absent(found);
        // With no path that adds a key, a loop need not look at the table afresh in each iteration.
        let is_update = self.state.top().instruction().op == Bytecode::Operation(Operation::StoreItem)
            && self.site().taken.get() == 0;
        if is_update && self.is_trusted() {
            self.guard(is_absent, false, Reason::Key);
        } else {
            self.fork(is_absent, false, |builder| {
                builder.insert(dict, key, value);
                builder.done(count);
            });
        }
        self.overwrite(value_slot(dict, found), value);
        self.done(count)
    }

    /// `get` and `setdefault`. The dict is at `table`, then come the key and perhaps a default.
    pub(super) fn get_from_dict(&mut self, table: usize, inserting: bool) -> Option<()> {
        let (found, dict) = (self.find(table, table - 1, false)?, self.object_at(table));
        let is_absent = self.is_absent(found);
        self.fork(is_absent, false, |builder| {
            if inserting {
                builder.insert(dict, 1, 0);
            }
            let default = if table == 2 { builder.peek(0) } else { builder.none() };
            builder.give(builder.operands, default);
        });
        let value = self.fetch_as(value_slot(dict, found), None);
        self.give(self.operands, value)
    }

    /// Takes a key out of a dict, and returns its value. If it is absent, the instruction is
    /// finished with the operand at `default`, or raises.
    pub(super) fn remove_from_dict(&mut self, table: usize, key: usize, default: Option<usize>) -> Option<Val> {
        let found = self.find(table, key, false)?;
        let is_absent = self.is_absent(found);
        match default {
            Some(depth) => self.fork(is_absent, false, |builder| {
                let default = builder.peek(depth);
                builder.give(builder.operands, default);
            }),
            None => self.unless_raising(is_absent, Some(api::PyExc_KeyError), Reason::Key),
        }
        let args = [self.object_at(table), found];
        let value = self.checked(Op::Call(helper!(dict::remove, Object).writing(Memory::TABLES)), &args, Reason::Key);
        Some(Val::Object(value, Known::ANYTHING))
    }

    /// Adds the top of the stack to the set at `table`, and then has `finish` end the instruction.
    pub(super) fn add_to_set(&mut self, table: usize, finish: &dyn Fn(&mut Self) -> Option<()>) -> Option<()> {
        let found = self.find(table, 0, true)?;
        let is_absent = self.is_absent(found);
        self.fork(is_absent, false, |builder| {
            let args = [builder.object_at(table), builder.stored_object(0)];
            let is_done = builder.call(helper!(set::insert, Word).writing(Memory::TABLE_SHAPE), &args);
            builder.guard_differs(is_done, 0, Reason::Key);
            finish(builder);
        });
        finish(self)
    }

    /// `discard`, or `remove` if the item `must` be there. The set is under the top of the stack.
    pub(super) fn remove_from_set(&mut self, must: bool) -> Option<()> {
        let (found, none) = (self.find(1, 0, true)?, self.none());
        let is_absent = self.is_absent(found);
        if must {
            self.unless_raising(is_absent, Some(api::PyExc_KeyError), Reason::Key)
        } else {
            self.fork(is_absent, false, |builder| _ = builder.give(builder.operands, none))
        }
        let set = self.object_at(1);
        let item = self.call(helper!(set::remove, Object).writing(Memory::TABLES), &[set, found]);
        self.let_go(Val::Object(item, Known::ANYTHING));
        self.give(self.operands, none)
    }

    /// Whether the set under the top of the stack is a subset of the top, or the other way round.
    pub(super) fn is_subset(&mut self, is_swapped: bool) -> Value {
        let mut args = self.objects(2);
        args.rotate_left(is_swapped.into());
        let answer = self.call(helper!(set::is_subset, Word).reading(Memory::TABLE_SHAPE | Memory::SLOW), &args);
        self.decided(answer)
    }

    /// `issubset`, `issuperset` or `isdisjoint` of that set, if the top is of a class for which that is simple.
    pub(super) fn relate_sets(&mut self, method: &str) -> Option<Value> {
        let other = self.class(0).filter(|_| self.is_trusted())?;
        if method == "isdisjoint" {
            let is_simple = other.is_set() || other.is_list_or_tuple() || other == types::str();
            return is_simple.then(|| self.ask(helper!(set::is_disjoint, Word), 2))?;
        }
        other.is_set().then(|| self.is_subset(method == "issuperset"))
    }
}
