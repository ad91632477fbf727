//! Strs. One of a single character is kept as its code point.

use backedge_runtime::formats::Specification;
use backedge_runtime::layout::{
    STR_ASCII_BIT, STR_ASCII_DATA, STR_COMPACT_DATA, STR_INTERNED_BITS, STR_KIND_SHIFT, STR_STATE,
};
use backedge_runtime::{Object, numbers, ops, text, types};

use super::Builder;
use super::state::Slot;
use super::value::{Int, Known, Range, Val};
use crate::bytecode::{Comparison, Op as Bytecode, Operation};
use crate::ir::{Consumes, IntOp, Kind, Memory, Op, Reason, Value, Width};

pub const CODE_POINTS: Range = Range(0, 0x10ffff);

impl Builder<'_> {
    pub(super) fn new_character(&mut self, point: Int) -> Val {
        let point = self.new_int(point);
        self.new_virtual(Kind::Character, types::str(), &[point])
    }

    fn point_at(&mut self, text: Value, position: Int, is_wide: bool) -> Int {
        if is_wide || !self.is_trusted() {
            return Int {
                raw: self.call(helper!(text::point_at, Word).reading(Memory::NONE), &[text, position.raw]),
                range: CODE_POINTS,
            };
        }
        let state = self.load(text, STR_STATE, Memory::NONE, Width::BYTE);
        let (is_narrow, is_ascii) = (self.has_bits(state, 1 << STR_KIND_SHIFT), self.has_bits(state, STR_ASCII_BIT));
        self.guard(is_narrow, true, Reason::Value);
        let [ascii, other] = [STR_ASCII_DATA, STR_COMPACT_DATA].map(|offset| self.word(offset.into()));
        let start = self.select(is_ascii, ascii, other);
        let data = self.int_op(IntOp::Add, text, start);
        let (address, offset) = self.element(data, position, 1);
        Int { raw: self.load(address, offset, Memory::NONE, Width::BYTE), range: Range::BYTE }
    }

    pub(super) fn character_at(&mut self, text: Value, position: Int, is_wide: bool) -> Val {
        let point = self.point_at(text, position, is_wide);
        self.new_character(point)
    }

    /// `str` of the top of the stack, if that is an int in a word.
    pub(super) fn digits(&mut self) -> Option<Val> {
        let int = self.is_class(0, types::int()).then(|| self.int(0))??;
        Some(Val::Object(self.call(helper!(text::of_int, Object), &[int.raw]), Known::of(types::str())))
    }

    /// Formats a number or a str under the top of the stack, which is one of the simple specifications.
    pub(super) fn format_simply(&mut self) -> Option<Val> {
        let source = self.peek(0).constant().filter(|source| source.ty() == types::str())?;
        let specification = Specification::parse(&source.text()).filter(|_| self.is_trusted())?;
        let sample = match self.class(1)? {
            class if class == types::float() => numbers::box_float(0),
            class if class == types::int() => numbers::box_int(0, 0),
            class => (class == types::str()).then(|| source.own())?,
        };
        specification.format(*sample)?;
        let args = [self.keep(specification), self.object_at(1)];
        let text = self.checked(Op::Call(helper!(Specification::format, Object)), &args, Reason::Value);
        Some(Val::Object(text, Known::of(types::str())))
    }

    /// The code point of a str that is known to be one character.
    fn known_point(&mut self, val: Val) -> Option<Int> {
        match val.constant() {
            Some(constant) => {
                (text::len(constant) == 1).then(|| self.int_constant(text::code_point(constant, 0).into()))
            }
            None => self.fields_of(val, &Kind::Character)?[0].int(),
        }
    }

    /// The code point of the str at `depth`, if it is one character or has only been seen so.
    pub(super) fn point(&mut self, depth: usize) -> Option<Int> {
        let val = self.is_class(depth, types::str()).then(|| self.peek(depth))?;
        if let Some(point) = self.known_point(val) {
            return Some(point);
        }
        let observed = self
            .observed(depth)
            .filter(|observed| !observed.long_text && val.constant().is_none() && !self.is_wary())?;
        let text = self.object(val);
        let (len, first) = (self.size(text, Memory::NONE), self.int_constant(0));
        self.guard_equals(len.raw, 1, Reason::Value);
        Some(self.point_at(text, first, observed.wide_text))
    }

    /// The str at `depth`, as a character if it is one.
    pub(super) fn text_operand(&mut self, depth: usize) -> Val {
        match self.point(depth) {
            Some(point) => self.new_character(point),
            None => self.peek(depth),
        }
    }

    pub(super) fn equal_text(&mut self, left: Val, right: Val) -> Value {
        match (self.known_point(left), self.known_point(right)) {
            (Some(left), Some(right)) if let Some(flag) = self.compare_ints(Comparison::Equal, left, right) => {
                return flag;
            }
            (Some(_), None) if right.constant().is_some() => return self.flag(false),
            (None, Some(_)) if left.constant().is_some() => return self.flag(false),
            _ => {}
        }
        if let Some((left, right)) = left.constant().zip(right.constant()) {
            return self.flag(text::equal(left, right) != 0);
        }
        let is_interned = |val: Val| val.constant().is_some_and(text::is_interned);
        let other =
            [(left, right), (right, left)].into_iter().find(|&(val, _)| is_interned(val)).map(|(_, other)| other);
        let start = [(left, right), (right, left)]
            .into_iter()
            .find_map(|(val, other)| Some((text::first_bytes(val.constant()?)?, other)));
        let start = start.map(|(bytes, other)| (bytes, self.object(other)));
        let [left, right] = [left, right].map(|val| self.object(val));
        let other = other.map(|other| self.object(other));
        let lengths = [left, right].map(|text| self.size(text, Memory::NONE).raw);
        let (is_same, same_len) = (self.same(left, right), self.same(lengths[0], lengths[1]));
        self.unless(is_same, self.flag(true), |builder| {
            let mut differ = builder.not(same_len);
            // Two interned strs are equal only if they are one.
            if let Some(other) = other {
                let state = builder.load(other, STR_STATE, Memory::NONE, Width::BYTE);
                let is_interned = builder.has_bits(state, STR_INTERNED_BITS);
                differ = builder.or(differ, is_interned);
            }
            builder.unless(differ, builder.flag(false), |builder| {
                // The other is as long, so these bytes lie within it whatever its layout.
                let starts_otherwise = start.map_or(builder.flag(false), |((bytes, count), other)| {
                    let actual = builder.load(other, STR_ASCII_DATA, Memory::NONE, Width::Unsigned(count));
                    let is_same = builder.equals(actual, bytes.into());
                    builder.not(is_same)
                });
                builder.unless(starts_otherwise, builder.flag(false), |builder| {
                    let is_equal = builder.call(helper!(text::equal, Word).reading(Memory::NONE), &[left, right]);
                    builder.is_nonzero(is_equal)
                })
            })
        })
    }

    /// Compares the two strs on top of the stack.
    pub(super) fn compare_text(&mut self, op: Comparison) -> Option<Value> {
        let (left, right) = (self.peek(1), self.peek(0));
        let is_equality = matches!(op, Comparison::Equal | Comparison::NotEqual);
        let has_character = self.known_point(left).or_else(|| self.known_point(right)).is_some();
        let (left, right) = if has_character || !is_equality || self.is_trusted() {
            (self.text_operand(1), self.text_operand(0))
        } else {
            (left, right)
        };
        if is_equality {
            let is_equal = self.equal_text(left, right);
            return Some(self.invert_if(op == Comparison::NotEqual, is_equal));
        }
        let (left, right) = (self.known_point(left)?, self.known_point(right)?);
        self.compare_ints(op, left, right)
    }

    /// Tests bits of a table's entry for a code point, which must be below 256.
    pub(super) fn look_up_point(&mut self, table: Value, point: Int, bits: i64) -> Value {
        let (address, offset) = self.element(table, point, 1);
        let entry = self.load(address, offset, Memory::NONE, Width::BYTE);
        self.has_bits(entry, bits)
    }

    /// `character in "constant"`.
    pub(super) fn character_in_constant(&mut self) -> Option<Value> {
        let constant: Object =
            self.peek(0).constant().filter(|&constant| text::width(constant) == 1 && text::len(constant) <= 4096)?;
        let point = self.point(1)?;
        let mut table = [0u8; 257];
        (0..text::len(constant)).for_each(|index| table[text::code_point(constant, index) as usize] = 1);
        let (table, beyond) = (self.keep(table), self.int_constant(256));
        let is_narrow = self.compare_ints(Comparison::Less, point, beyond)?;
        let entry = Int { raw: self.select(is_narrow, point.raw, beyond.raw), range: Range(0, 256) };
        Some(self.look_up_point(table, entry, 1))
    }

    /// `left + right`, in place when the result is stored over the only other reference to `left`.
    pub(super) fn concatenate(&mut self) -> Option<()> {
        let left = self.peek(1);
        let target = match self.current.0.bytecode[self.current.1 + 1].op {
            Bytecode::Store(index) => Some(self.local(index)),
            Bytecode::Operation(Operation::StoreGlobal(name)) => self.variable(name),
            Bytecode::Operation(Operation::StoreName(name)) if self.current.0.names_are_global => self.variable(name),
            _ => None,
        };
        let Some(at) = target.filter(|&at| {
            !self.current.0.bytecode[self.current.1 + 1].is_label
                && self.state.slot(at).val() == Some(left)
                && matches!(left, Val::Object(..))
        }) else {
            let mut args = self.objects(2);
            args.push(self.common.zero);
            let result = self.attempt(helper!(ops::concatenate, Object).with_array(2), &args)?;
            return self.give(2, Val::Object(result, Known::of(types::str())));
        };
        self.take(at, false);
        self.state.set(at, Slot::Dirty(self.none()));
        let args = self.objects(2);
        self.discard(2);
        let result = self.raising(helper!(text::append, Object).consuming(Consumes::Operand(0)), &args);
        self.give(0, Val::Object(result, Known::of(types::str())))?;
        // Nothing may exit before the store, so that is built at once.
        let result = self.pop();
        self.state.set(at, Slot::Dirty(result));
        self.state.snapshot = None;
        self.done(0)
    }
}
