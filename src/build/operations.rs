//! Sends each operation to the fast path for the types of its operands.

use backedge_runtime::layout::{FUNCTION_CLOSURE, INT_TAG, INTRINSIC_LIST_TO_TUPLE, INTRINSIC_UNARY_POSITIVE};
use backedge_runtime::numbers::TAG_COUNT_SHIFT;
use backedge_runtime::{Type, api, arrays, name, ops, plain, sequences, types};

use super::Builder;
use super::quiet::is_value;
use super::value::{Known, Range, Val};
use crate::bytecode::{Binary, Comparison, Op, Operation};
use crate::code::{Special, comparison_names, operator_names};
use crate::ir::{Callee, Consumes, Kind, Memory, Value};

impl Builder<'_> {
    pub(super) fn operation(&mut self, operation: Operation) -> Option<()> {
        use Operation::*;
        let of_many = match operation {
            LoadAttribute(name) => self.load_member(name),
            StoreAttribute(name) => self.store_member(name),
            _ => None,
        };
        if of_many.is_some() {
            return of_many;
        }
        if let Some(receiver) = Special::receiver(operation).map(|index| self.operands - 1 - index)
            && let Some(class) = self.class(receiver)
            && let Some(special) = Special::of(operation, class, || self.class(0))
        {
            return self.call_special(&special);
        }
        let code = self.current.0.clone();
        match operation {
            Binary(op, in_place) => self.binary(op, in_place),
            Negate | Invert => self.unary(operation),
            Intrinsic(INTRINSIC_UNARY_POSITIVE)
                if self.is_class(0, types::int()) || self.is_class(0, types::float()) =>
            {
                self.done(0)
            }
            Intrinsic(INTRINSIC_LIST_TO_TUPLE) => self.copy_as(types::tuple()).and_then(|tuple| self.give(1, tuple)),
            ToBool => self.truth(0).and_then(|flag| self.give(1, Val::Bool(flag))),
            Not => {
                let flag = self.truth(0)?;
                let flag = self.not(flag);
                self.give(1, Val::Bool(flag))
            }
            Is(inverted) => self.identical().and_then(|flag| self.answer(inverted, flag)),
            Compare(op, to_bool) => self.compare(op, to_bool),
            Contains(inverted) => self.contains().and_then(|flag| self.answer(inverted, flag)),
            LoadItem | StoreItem => self.item(operation == StoreItem),
            DeleteItem => self.delete_item(),
            LoadSlice => self.slice(),
            StoreSlice => self.store_slice(2),
            LoadAttribute(name) => self.load_attribute(name),
            StoreAttribute(name) => self.store_attribute(name),
            LoadGlobal(name) => self.global(&[&code.globals, &code.builtins], name).and_then(|val| self.give(0, val)),
            LoadName(name) if code.names_are_global => self.operation(LoadGlobal(name)),
            StoreGlobal(name) => self.store_global(name),
            StoreName(name) if code.names_are_global => self.store_global(name),
            BuildTuple(count) => {
                self.take_top(count as usize);
                let items = self.peek_all(count as usize);
                let tuple = self.new_tuple(&items);
                self.give(count as usize, tuple)
            }
            BuildList(count) => self.build_list(count as usize),
            BuildSet(count) if self.are_leaves((0..count as usize).collect()) => {
                self.attempt_operation(operation, Known::of(types::set()))
            }
            BuildDict(0) if matches!(code.bytecode.instructions.get(self.current.1 as usize + 2), Some(next) if next.op == Op::MergeKeywords) =>
            {
                let keywords = self.new_virtual(Kind::Keywords(Default::default()), types::dict(), &[]);
                self.give(0, keywords)
            }
            BuildDict(pairs) if self.has_simple_keys(pairs as usize) => {
                self.attempt_operation(operation, Known::of(types::dict()))
            }
            BuildSlice(3) if let Some(reversed) = self.reversed_sequence() => {
                self.give(4, reversed)?;
                self.done(0)
            }
            BuildSlice(count) if self.are_leaves((0..count as usize).collect()) => {
                self.attempt_operation(operation, Known::of(types::slice()))
            }
            BuildString(_) => self.attempt_operation(operation, Known::of(types::str())),
            Format if self.is_class(0, types::str()) => self.done(0),
            Format | Convert(_) if let Some(digits) = self.digits() => self.give(1, digits),
            FormatWithSpec if let Some(text) = self.format_simply() => self.give(2, text),
            Format | FormatWithSpec | Convert(_) if self.are_leaves((0..self.operands).collect()) => {
                self.attempt_operation(operation, Known::of(types::str()))
            }
            ListAppend(depth) => self.append(depth as usize + 1).and_then(|()| self.done(1)),
            ListExtend(depth) => self.extend(depth as usize + 1).and_then(|()| self.done(1)),
            SetAdd(depth) => self.add_to_set(depth as usize + 1, &|builder| builder.done(1)),
            DictAdd(depth) => self.store_in_dict(depth as usize + 2, 1, 0, 2),
            GetIter => self.iterator(0).and_then(|iterator| self.give(1, iterator)),
            GetLen => {
                let len = self.len(0)?;
                let len = self.new_int(len);
                self.give(0, len)
            }
            MakeFunction => {
                let fields = [self.peek(0), Val::Null, Val::Null];
                let function = self.new_virtual(Kind::Function(code.globals.dict), types::function(), &fields);
                self.give(1, function)
            }
            SetFunctionAttribute(which) => {
                let (Val::Virtual(id), val) = (self.peek(0), self.peek(1)) else { return None };
                self.state.virtuals[id].fields[if ops::function_field(which)? == FUNCTION_CLOSURE { 1 } else { 2 }] =
                    val;
                self.give(2, Val::Virtual(id))
            }
            MatchSequence | MatchMapping => {
                let flag = if operation == MatchSequence {
                    pyo3::ffi::Py_TPFLAGS_SEQUENCE
                } else {
                    pyo3::ffi::Py_TPFLAGS_MAPPING
                };
                let matches = self.class(0).filter(|class| class.is_permanent())?.has(flag);
                self.give(0, Val::Bool(self.flag(matches)))
            }
            BeginHandling | ExceptionMatches | EndHandling => self.handle(operation),
            MatchClass(count) => self.match_class(count as usize),
            _ => None,
        }
    }

    pub(super) fn are_leaves(&mut self, depths: Vec<usize>) -> bool {
        depths.into_iter().all(|depth| self.is_leaf(depth))
    }

    /// Whether a dict display runs no code. That is so if its keys are constants that differ.
    fn has_simple_keys(&mut self, pairs: usize) -> bool {
        // Nothing is dropped from a display of leaves, and nothing is compared in one of one pair.
        if pairs == 1 && self.is_leaf(1) || (0..2 * pairs).all(|depth| self.peek(depth).is_leaf()) {
            return true;
        }
        let keys: Option<Vec<_>> =
            (0..pairs).map(|pair| self.peek(2 * pair + 1).constant().filter(|key| key.ty() == types::str())).collect();
        keys.is_some_and(|keys| {
            keys.iter().enumerate().all(|(index, &key)| {
                keys[..index].iter().all(|&other| api::PyObject_RichCompareBool(key, other, pyo3::ffi::Py_NE) > 0)
            })
        })
    }

    fn answer(&mut self, inverted: bool, flag: Value) -> Option<()> {
        let flag = self.invert_if(inverted, flag);
        self.give(2, Val::Bool(flag))
    }

    fn binary(&mut self, op: Binary, in_place: bool) -> Option<()> {
        let classes = [self.class(1)?, self.class(0)?];
        // The message for an operator that they lack names their real classes.
        let is_for_ints = matches!(op, Binary::And | Binary::Or | Binary::Xor | Binary::LeftShift | Binary::RightShift);
        let is_lacking = op == Binary::MatrixMultiply || is_for_ints && classes.contains(&types::float());
        let classes = if is_lacking { classes } else { self.as_plain_ints(classes, &operator_names(op)) };
        let operation = Operation::Binary(op, in_place);
        if classes.iter().any(|&class| arrays::scalar_element(class).is_some()) {
            return self.scalar_arithmetic(op);
        }
        if let Some(result) = self.arithmetic(op, classes) {
            return self.give(2, result);
        }
        if classes.contains(&types::complex())
            && let Some(result) = self.complex_arithmetic(op, classes)
        {
            return self.give(2, result);
        }
        let [list, tuple, str] = [types::list(), types::tuple(), types::str()];
        match (op, classes) {
            (Binary::Add, [left, right]) if left == str && right == str => self.concatenate(),
            (Binary::Add, [left, _]) if left == list && in_place => self.extend(1).and_then(|()| self.done(1)),
            (Binary::Add, [left, right]) if left == list && right == list => {
                self.take_top(2);
                let args = self.objects(2);
                self.discard(2);
                self.state.snapshot = None;
                let sum = self.raising(helper!(sequences::concatenate, Object).consuming(Consumes::Operand(0)), &args);
                self.give(0, Val::Object(sum, Known::of(list)))
            }
            (Binary::Add, [left, right]) if left == tuple && right == tuple => {
                self.attempt_operation(operation, Known::of(left))
            }
            (Binary::Multiply, [left, right])
                if left == list
                    && right == types::int()
                    && !in_place
                    && let Some(times) = self.int(0) =>
            {
                let list = self.object_at(1);
                let result = self.attempt(helper!(sequences::repeat, Object), &[list, times.raw])?;
                self.give(2, Val::Object(result, Known::of(left)))
            }
            (Binary::Multiply, [left, right])
                if (left == list && !in_place || left == tuple) && right == types::int() =>
            {
                self.attempt_operation(operation, Known::of(left))
            }
            (Binary::Modulo, [left, right]) if left == str && right == tuple => {
                self.guard_plain(0).and_then(|()| self.attempt_operation(operation, Known::of(str)))
            }
            (Binary::Add | Binary::Subtract | Binary::Multiply, _)
                if classes.into_iter().any(is_value)
                    && classes.into_iter().all(|class| is_value(class) || class == types::int()) =>
            {
                self.attempt_operation(operation, Known::ANYTHING)
            }
            (Binary::And | Binary::Or | Binary::Xor | Binary::Subtract, _) if classes.into_iter().all(Type::is_set) => {
                (0..2).try_for_each(|depth| self.guard_plain(depth))?;
                let memory = if in_place { Memory::TABLES } else { Memory::NONE };
                self.attempt_writing(operation, Known::of(classes[0]), memory)
            }
            (Binary::Add, [left, right])
                if left == types::bytearray() && (right == left || right == types::bytes()) =>
            {
                let memory = if in_place { Memory::BUFFER | Memory::BUFFER_SHAPE } else { Memory::NONE };
                self.attempt_writing(operation, Known::of(left), memory)
            }
            _ if classes.iter().all(|class| class.is_leaf()) => {
                if op == Binary::Power {
                    self.guard_brief(&[1, 0]);
                }
                let is_int = classes == [types::int(); 2] && op != Binary::Divide && op != Binary::Power;
                self.attempt_operation(operation, if is_int { Known::of(types::int()) } else { Known::LEAF })
            }
            _ => None,
        }
    }

    fn compare(&mut self, op: Comparison, to_bool: bool) -> Option<()> {
        let is_equality = matches!(op, Comparison::Equal | Comparison::NotEqual);
        let Some(classes) = self.class(1).zip(self.class(0)).map(<[Type; 2]>::from) else {
            return is_equality
                .then(|| self.equal_objects())?
                .and_then(|flag| self.answer(op == Comparison::NotEqual, flag));
        };
        let classes = self.as_plain_ints(classes, &comparison_names());
        if classes.iter().any(|&class| arrays::scalar_element(class).is_some()) {
            return self.scalar_comparison(op, to_bool);
        }
        let flag = if classes == [types::str(); 2] { self.compare_text(op) } else { self.compare_numbers(op, [1, 0]) };
        if let Some(flag) = flag {
            return self.give(2, Val::Bool(flag));
        }
        let by_identity = |class: Type| class.compares_by_identity();
        let flag = if is_equality
            && classes.into_iter().any(by_identity)
            && classes.into_iter().all(|class| by_identity(class) || class.compares_within_kind())
        {
            self.identical()?
        } else if is_equality && classes[0].is_never_equal_to(classes[1]) {
            self.flag(false)
        } else if is_equality && classes.into_iter().all(|class| class.compares_as(types::tuple())) && !self.is_wary() {
            self.equal_tuples()?
        } else if is_equality && classes == [types::list(); 2] && self.is_trusted() {
            self.equal_objects()?
        } else if classes == [types::tuple(); 2] && !is_equality && self.is_trusted() {
            return self.order_tuples(op);
        } else if classes.into_iter().all(Type::is_set)
            && matches!(op, Comparison::LessOrEqual | Comparison::GreaterOrEqual)
            && self.is_trusted()
        {
            self.is_subset(op == Comparison::GreaterOrEqual)
        } else {
            (0..2).filter(|&depth| !is_value(classes[1 - depth])).try_for_each(|depth| self.guard_plain(depth))?;
            return self.attempt_operation(Operation::Compare(op, to_bool), Known::LEAF);
        };
        self.answer(op == Comparison::NotEqual, flag)
    }

    /// Asks a helper about the top `count` entries, of any types, and exits if it cannot tell.
    pub(super) fn ask(&mut self, helper: Callee, count: usize) -> Option<Value> {
        let args = (!self.is_wary()).then(|| self.objects(count))?;
        let answer = self.call(helper.reading(Memory::LISTS | Memory::TABLE_SHAPE | Memory::SLOW), &args);
        Some(self.decided(answer))
    }

    pub(super) fn equal_objects(&mut self) -> Option<Value> {
        self.ask(helper!(plain::equal, Word), 2)
    }

    /// Whether the top two entries are one object.
    fn identical(&mut self) -> Option<Value> {
        let (left, right) = (self.peek(1), self.peek(0));
        if let (Some(left), Some(right)) = (left.constant(), right.constant()) {
            return Some(self.flag(left == right));
        }
        let may_have_twin = |builder: &Self, val| {
            builder.fields_of(val, &Kind::Character).is_some()
                || builder
                    .as_virtual(val)
                    .is_some_and(|it| matches!(it.kind, Kind::Wide(_) | Kind::Scalar(_)) || it.kind.is_adopted())
        };
        Some(match (left, right) {
            _ if self.sure_class(left).zip(self.sure_class(right)).is_some_and(|(left, right)| left != right) => {
                self.flag(false)
            }
            (val, other) | (other, val) if other == self.none() => self.is_none(val),
            (Val::Virtual(_), _) | (_, Val::Virtual(_))
                if !may_have_twin(self, left) && !may_have_twin(self, right) =>
            {
                self.flag(left == right)
            }
            (Val::Bool(left), Val::Bool(right)) => {
                let [left, right] = [left, right].map(|flag| self.emit(crate::ir::Op::FlagToInt, &[flag]));
                self.same(left, right)
            }
            _ if let Some((left, right)) = left.int().zip(right.int())
                && [left, right].iter().any(|int| int.range.within(Range::SMALL)) =>
            {
                self.compare_ints(Comparison::Equal, left, right)?
            }
            _ => {
                // CPython has one object for each small int, whatever made it.
                let may_be_number =
                    |val: Val| val.constant().is_none() && !val.int().is_some_and(|int| int.range.within(Range::SMALL));
                if [left, right].iter().any(|val| matches!(val, Val::Number(_)))
                    && may_be_number(left)
                    && may_be_number(right)
                    && !self.current.0.is_hidden()
                {
                    self.must_restart |= !std::mem::replace(&mut self.learnt.compares_identity, true);
                }
                let objects = self.objects(2);
                self.same(objects[0], objects[1])
            }
        })
    }

    /// The truth of the operand at `depth`.
    pub(super) fn truth(&mut self, depth: usize) -> Option<Value> {
        let Some(class) = self.class(depth) else {
            return (depth == 0).then(|| self.ask(helper!(plain::truth, Word), 1))?;
        };
        match self.peek(depth) {
            Val::Bool(flag) => Some(flag),
            _ if class == types::none() => Some(self.flag(false)),
            _ if class.is_always_true() => Some(self.flag(true)),
            _ if let Some(flag) = self.is_nonzero_number(depth) => Some(flag),
            Val::Object(int, _) if class == types::int() => {
                let tag = self.load_word(int, INT_TAG, Memory::NONE);
                Some(self.has_bits(tag, -1 << TAG_COUNT_SHIFT))
            }
            _ if class.is_leaf() && class != types::str() && depth == 0 => self.ask(helper!(plain::truth, Word), 1),
            _ if class.lookup(name!(c"__bool__")).is_none() => self.len(depth).map(|len| self.is_nonzero(len.raw)),
            _ => None,
        }
    }

    fn contains(&mut self) -> Option<Value> {
        let class = self.class(0)?;
        let inherits = |base| class.inherits(base, name!(c"__contains__"));
        if let Some(dict) = self.dict_of_view(0).filter(|_| class == types::dict_keys()) {
            let key = self.find_in(dict, 1, false)?;
            Some(self.is_nonzero(key))
        } else if inherits(types::dict()) || class.is_set() {
            let found = self.find(0, 1, !inherits(types::dict()))?;
            Some(self.is_nonzero(found))
        } else if class == types::str()
            && let Some(flag) = self.character_in_constant()
        {
            Some(flag)
        } else {
            [types::list(), types::tuple(), types::str(), types::bytes()]
                .contains(&class)
                .then(|| self.sequence_contains())?
        }
    }

    fn item(&mut self, storing: bool) -> Option<()> {
        let class = self.class(1)?;
        let name = if storing { name!(c"__setitem__") } else { name!(c"__getitem__") };
        if class.inherits(types::dict(), name) {
            return if storing { self.store_in_dict(1, 0, 2, 3) } else { self.load_from_dict(class) };
        }
        let copies_part = class == types::bytearray() && self.is_class(0, types::slice());
        if !storing && (copies_part || (class.is_deque() || class == types::range()) && self.is_class(0, types::int()))
        {
            return self.guard_plain(0).and_then(|()| self.attempt_operation(Operation::LoadItem, Known::ANYTHING));
        } else if class == types::bytearray() || arrays::family(class).is_some() {
            return self.array_item(class, storing);
        }
        if self.site().raised.get() > 0 && !self.is_trusted() {
            return None;
        }
        match self.class(0)? {
            index if index == types::slice() && storing => self.store_slice(1),
            index if index == types::slice() => self.constant_slice(class),
            _ if storing => class.inherits(types::list(), name).then(|| self.store_in_list())?,
            _ => self.load_from_sequence(class),
        }
    }
}
