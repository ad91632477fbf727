//! Lowers the ops on references and boxes.

use backedge_runtime::frame::UNCOUNTED;
use backedge_runtime::layout::*;
use backedge_runtime::numbers::{self, COMPACT_MAX, TAG_COUNT_SHIFT, TAG_NEGATIVE};
use backedge_runtime::{Address, Object, Type, native, pools, release, sequences, types};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::lower::{Lowering, MEMORY};
use crate::ir::{Cell, NumberKind, Op, Overwritten, Rep, Unboxing};

const _: () = assert!(SMALL_INT_STRIDE.count_ones() == 1);

fn pool(kind: NumberKind) -> &'static pools::Numbers {
    if kind == NumberKind::Float { &pools::FLOATS } else { &pools::INTS[0] }
}

fn class(kind: NumberKind) -> Type {
    if kind == NumberKind::Float { types::float() } else { types::int() }
}

impl Lowering<'_, '_> {
    pub(super) fn object_op(&mut self, op: Op, args: &[clif::Value]) -> Option<clif::Value> {
        match op {
            Op::LoadObject(place, cell) => {
                let bits = self.load(args[0], place.offset);
                let pointer = self.untag(bits, cell);
                return Some(if cell.nullable { self.null_to_marker(pointer) } else { pointer });
            }
            Op::Put(place, cell) => self.put_operand(args[0], place.offset, args[1], cell),
            Op::Exchange(place, cell) => return Some(self.exchange(args[0], place.offset, args[1], cell)),
            Op::StoreNumber(place, cell, boxing, old) => {
                return Some(self.store_number(
                    (args[0], place.offset),
                    cell,
                    boxing,
                    old,
                    args[2],
                    args.get(3).copied(),
                ));
            }
            Op::Reserve => self.reserve(args[0]),
            Op::Append => self.append(args[0], args[1]),
            Op::Box(boxing) => return Some(self.box_number(boxing, args[0], args.get(1).copied())),
            Op::Unbox(unboxing) => return Some(self.unbox(unboxing, args[0])),
            Op::UnboxUnsure(unboxing) => {
                let done = self.block_with(if unboxing.kind == NumberKind::Float { F64 } else { I64 });
                let is_unboxed = self.is(args[1], native::unboxed());
                self.divert(is_unboxed, true, done, &[args[0]]);
                let is_number = self.has_type(args[1], class(unboxing.kind));
                self.exit_if(is_number, false);
                let raw = self.unbox(unboxing, args[1]);
                return self.finish(done, &[raw]);
            }
            Op::Retain => self.retain(args[0]),
            Op::Release => self.release(args[0]),
            _ => unreachable!("{op:?} is not an op on objects"),
        }
        None
    }

    fn block_with(&mut self, param: clif::Type) -> clif::Block {
        let block = self.new_block();
        self.b.append_block_param(block, param);
        block
    }

    /// Jumps to `done` and carries on there, with its parameter.
    fn finish(&mut self, done: clif::Block, args: &[clif::Value]) -> Option<clif::Value> {
        self.jump(done, args);
        self.b.switch_to_block(done);
        self.b.block_params(done).first().copied()
    }

    fn is(&mut self, object: clif::Value, expected: Object) -> clif::Value {
        let expected = self.address(expected.address());
        self.b.ins().icmp(IntCC::Equal, object, expected)
    }

    fn has_type(&mut self, object: clif::Value, class: Type) -> clif::Value {
        let actual = self.load(object, OBJECT_TYPE);
        self.is(actual, class.0)
    }

    pub(super) fn null_to_marker(&mut self, pointer: clif::Value) -> clif::Value {
        let marker = self.address(native::unbound().address());
        self.b.ins().select(pointer, pointer, marker)
    }

    fn untag(&mut self, bits: clif::Value, cell: Cell) -> clif::Value {
        if cell.tagged { self.b.ins().band_imm_s(bits, !(UNCOUNTED as i64)) } else { bits }
    }

    fn references(&mut self, object: clif::Value) -> clif::Value {
        self.b.ins().load(I32, MEMORY, object, 0)
    }

    fn put(&mut self, base: clif::Value, offset: i32, object: clif::Value, cell: Cell) {
        let mut bits = object;
        if cell.nullable {
            let (is_unbound, null) = (self.is(object, native::unbound()), self.word(0));
            bits = self.b.ins().select(is_unbound, null, object);
        }
        if cell.tagged {
            // The top bit of the count marks the immortal, and the marker.
            let references = self.b.ins().uload32(MEMORY, object, 0);
            let uncounted = self.b.ins().ushr_imm_u(references, 31);
            bits = self.b.ins().bor(bits, uncounted);
        }
        self.store(bits, base, offset);
    }

    /// `put` for the current instruction's second operand, of which something may be known.
    fn put_operand(&mut self, base: clif::Value, offset: i32, object: clif::Value, cell: Cell) {
        match self.graph.op(self.graph.insts[self.current].args[1]) {
            Op::Immortal(address) => {
                let pointer = if address == native::unbound().address().0 { 0 } else { address };
                let bits = self.address(Address(if cell.tagged { pointer | UNCOUNTED } else { pointer }));
                self.store(bits, base, offset);
            }
            op => self.put(base, offset, object, Cell { nullable: cell.nullable && op.may_be_unbound(), ..cell }),
        }
    }

    /// Stores a new count, which for an immortal object is the old one. A branch on that would often be mispredicted.
    fn recount(&mut self, object: clif::Value, references: clif::Value, change: i64) {
        let ins = self.b.ins();
        let undoing = if change > 0 { ins.sshr_imm_u(references, 31) } else { ins.ushr_imm_u(references, 31) };
        let changed = self.b.ins().iadd_imm_s(references, change);
        let count = self.b.ins().iadd(changed, undoing);
        self.store(count, object, 0);
    }

    fn retain(&mut self, object: clif::Value) {
        let references = self.references(object);
        self.recount(object, references, 1);
    }

    /// Swaps the reference in a field. One that is released at once is not counted first.
    fn exchange(&mut self, base: clif::Value, offset: i32, new: clif::Value, cell: Cell) -> clif::Value {
        let bits = self.load(base, offset);
        self.put_operand(base, offset, new, cell);
        if cell.tagged
            && self.next.is_some_and(|next| {
                self.graph.op(next) == Op::Release && self.graph.insts[next].args[0] == self.current
            })
        {
            self.is_release_tagged = true;
            return bits;
        }
        let old = self.untag(bits, cell);
        let old = if cell.nullable { self.null_to_marker(old) } else { old };
        if cell.tagged {
            let (done, uncounted) = (self.new_block(), self.b.ins().band_imm_u(bits, UNCOUNTED as i64));
            self.divert(uncounted, false, done, &[]);
            self.retain(old);
            self.finish(done, &[]);
        }
        old
    }

    /// Gives up a reference, and goes to `last` instead if it is the last one.
    fn release_unless_last(&mut self, object: clif::Value, last: clif::Block, done: clif::Block) {
        let references = self.references(object);
        let is_last = self.b.ins().icmp_imm_s(IntCC::Equal, references, 1);
        self.divert(is_last, true, last, &[]);
        self.recount(object, references, -1);
        self.jump(done, &[]);
        self.b.switch_to_block(last);
    }

    fn release(&mut self, object: clif::Value) {
        let inst = &self.graph.insts[self.current];
        let (origin, may_exit) = (self.graph.op(inst.args[0]), inst.exit.is_some());
        // Among other calls, one more spills nothing, and the object has probably just been made.
        let is_fresh = self.is_among_calls || matches!(origin, Op::Call(_));
        let (last, done) = (if is_fresh { self.new_block() } else { self.cold_block() }, self.new_block());
        if std::mem::take(&mut self.is_release_tagged) {
            let uncounted = self.b.ins().band_imm_u(object, UNCOUNTED as i64);
            self.divert(uncounted, true, done, &[]);
        }
        self.release_unless_last(object, last, done);
        let helper = if may_exit { release::free_quietly as *const () } else { release::free as *const () };
        let mut freed = None;
        if is_fresh {
            freed = self.call(helper as usize, &[object], Rep::Word);
        } else {
            self.call_stub(self.stubs.free, helper, object, None);
        }
        if may_exit {
            let freed = freed.unwrap_or_else(|| self.preserved_result());
            self.exit_if(freed, false);
        }
        self.finish(done, &[]);
    }

    fn reserve(&mut self, list: clif::Value) {
        let (full, done) = (self.cold_block(), self.new_block());
        // The capacity is -1 while the list is being sorted.
        let (len, capacity) = (self.load(list, OBJECT_SIZE), self.load(list, LIST_CAPACITY));
        let has_room = self.b.ins().icmp(IntCC::SignedLessThan, len, capacity);
        self.branch(has_room, false, (full, &[]), done);
        self.b.switch_to_block(full);
        self.call_stub(self.stubs.call, sequences::grow as *const (), list, None);
        let has_grown = self.preserved_result();
        self.exit_if(has_grown, false);
        self.finish(done, &[]);
    }

    fn append(&mut self, list: clif::Value, item: clif::Value) {
        let (len, items) = (self.load(list, OBJECT_SIZE), self.load(list, LIST_ITEMS));
        let bytes = self.b.ins().ishl_imm_u(len, 3);
        let (place, longer) = (self.b.ins().iadd(items, bytes), self.b.ins().iadd_imm_s(len, 1));
        self.store(item, place, 0);
        self.store(longer, list, OBJECT_SIZE);
    }

    fn unbox(&mut self, Unboxing { kind, non_negative }: Unboxing, object: clif::Value) -> clif::Value {
        if kind == NumberKind::Float {
            return self.b.ins().load(F64, MEMORY, object, FLOAT_VALUE);
        }
        let tag = self.load(object, INT_TAG);
        let digit = self.b.ins().uload32(MEMORY, object, INT_DIGITS);
        let one_digit = (2 << TAG_COUNT_SHIFT) - 1;
        let unexpected =
            self.b.ins().band_imm_s(tag, if non_negative { !one_digit | TAG_NEGATIVE } else { !one_digit });
        let signed = |this: &mut Self, magnitude| {
            if non_negative {
                return magnitude;
            }
            let (is_negative, negated) = (this.b.ins().band_imm_u(tag, TAG_NEGATIVE), this.b.ins().ineg(magnitude));
            this.b.ins().select(is_negative, negated, magnitude)
        };
        if kind == NumberKind::Compact {
            self.exit_if(unexpected, true);
            return signed(self, digit);
        }
        let (done, longest, value) = (self.block_with(I64), self.cold_block(), signed(self, digit));
        self.divert(unexpected, false, done, &[value]);
        let rest = if non_negative { tag } else { self.b.ins().band_imm_s(tag, !TAG_NEGATIVE) };
        let has_two_digits = self.b.ins().icmp_imm_s(IntCC::Equal, rest, 2 << TAG_COUNT_SHIFT);
        self.divert(has_two_digits, false, longest, &[]);
        let high = self.b.ins().uload32(MEMORY, object, INT_DIGITS + 4);
        let high = self.b.ins().ishl_imm_u(high, i64::from(INT_DIGIT_BITS));
        let magnitude = self.b.ins().bor(high, digit);
        let value = signed(self, magnitude);
        self.jump(done, &[value]);

        self.b.switch_to_block(longest);
        let unsigned = self.word((kind == NumberKind::Unsigned).into());
        self.call_stub(self.stubs.call, numbers::unbox as *const (), object, Some(unsigned));
        let (fits, result) = (self.preserved_result(), self.address(Address::of(&numbers::UNBOXED)));
        self.exit_if(fits, false);
        let value = self.load(result, 0);
        if non_negative && kind == NumberKind::Signed {
            let is_negative = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, value, 0);
            self.exit_if(is_negative, true);
        }
        self.finish(done, &[value]).unwrap_or(value)
    }

    /// Sends a number that has a box, or is too long for the pool, to `done`, with a new reference to its object.
    fn divert_unpooled(&mut self, boxing: Unboxing, raw: clif::Value, boxed: Option<clif::Value>, done: clif::Block) {
        if let Some(boxed) = boxed {
            let (fresh, is_unboxed) = (self.new_block(), self.is(boxed, native::unboxed()));
            self.divert(is_unboxed, true, fresh, &[]);
            self.retain(boxed);
            self.jump(done, &[boxed]);
            self.b.switch_to_block(fresh);
        }
        if matches!(boxing.kind, NumberKind::Signed | NumberKind::Unsigned) {
            let bias = if boxing.non_negative { 0 } else { COMPACT_MAX };
            let biased = if bias == 0 { raw } else { self.b.ins().iadd_imm_s(raw, bias) };
            let is_long = self.b.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, biased, bias + COMPACT_MAX);
            let [long, compact] = [(); 2].map(|()| self.new_block());
            self.branch(is_long, true, (long, &[]), compact);
            self.b.switch_to_block(long);
            let unsigned = self.word((boxing.kind == NumberKind::Unsigned).into());
            self.call_stub(self.stubs.box_long, numbers::box_long as *const (), raw, Some(unsigned));
            let object = self.preserved_result();
            self.jump(done, &[object]);
            self.b.switch_to_block(compact);
        }
    }

    /// Whether an int is one of those that CPython has one object for.
    fn is_small(&mut self, boxing: Unboxing, raw: clif::Value) -> clif::Value {
        let least = if boxing.non_negative { 0 } else { SMALL_INT_MIN };
        let index = if least == 0 { raw } else { self.b.ins().iadd_imm_s(raw, -least) };
        self.b.ins().icmp_imm_s(IntCC::UnsignedLessThanOrEqual, index, SMALL_INT_MAX - least)
    }

    fn small_int(&mut self, raw: clif::Value) -> clif::Value {
        let zero = self.address(self.options.shared.zero);
        let bytes = self.b.ins().ishl_imm_u(raw, i64::from(SMALL_INT_STRIDE.ilog2()));
        self.b.ins().iadd(bytes, zero)
    }

    fn fill(&mut self, boxing: Unboxing, object: clif::Value, raw: clif::Value) {
        if boxing.kind == NumberKind::Float {
            return self.store(raw, object, FLOAT_VALUE);
        }
        let (tag, magnitude) = if boxing.non_negative {
            (self.word(1 << TAG_COUNT_SHIFT), raw)
        } else {
            let sign = self.b.ins().sshr_imm_u(raw, 63);
            let (negative, flipped) = (self.b.ins().band_imm_u(sign, TAG_NEGATIVE), self.b.ins().bxor(raw, sign));
            (self.b.ins().bor_imm_u(negative, 1 << TAG_COUNT_SHIFT), self.b.ins().isub(flipped, sign))
        };
        self.store(tag, object, INT_TAG);
        self.b.ins().istore32(MEMORY, magnitude, object, INT_DIGITS);
    }

    fn box_from_pool(&mut self, boxing: Unboxing, raw: clif::Value, may_be_small: bool) -> clif::Value {
        let (empty, ready) = (self.cold_block(), self.block_with(I64));
        let pool = self.address(pool(boxing.kind).address());
        let len = self.load(pool, 0);
        self.divert(len, false, empty, &[]);
        self.jump(ready, &[len]);
        self.b.switch_to_block(empty);
        self.call_stub(self.stubs.call, pools::refill as *const (), pool, None);
        let len = self.load(pool, 0);
        let len = self.finish(ready, &[len]).unwrap_or(len);
        let (bytes, mut fewer) = (self.b.ins().ishl_imm_u(len, 3), self.b.ins().iadd_imm_s(len, -1));
        let top = self.b.ins().iadd(pool, bytes);
        let mut object = self.load(top, 0);
        self.fill(boxing, object, raw);
        // Whether an int is small is hard to predict, so the box is filled anyway and then left in the pool.
        if boxing.kind != NumberKind::Float && may_be_small {
            let (is_small, small) = (self.is_small(boxing, raw), self.small_int(raw));
            (object, fewer) = (self.b.ins().select(is_small, small, object), self.b.ins().select(is_small, len, fewer));
        }
        self.store(fewer, pool, 0);
        object
    }

    fn box_number(&mut self, boxing: Unboxing, raw: clif::Value, boxed: Option<clif::Value>) -> clif::Value {
        let done = self.block_with(I64);
        self.divert_unpooled(boxing, raw, boxed, done);
        let object = self.box_from_pool(boxing, raw, true);
        self.finish(done, &[object]).unwrap_or(object)
    }

    fn store_number(
        &mut self,
        (base, offset): (clif::Value, i32),
        cell: Cell,
        boxing: Unboxing,
        known: Overwritten,
        raw: clif::Value,
        boxed: Option<clif::Value>,
    ) -> clif::Value {
        let (done, was_cold) = (self.block_with(I64), self.is_cold);
        // A number that may have a box already does not often reuse another.
        let is_swap_cold = was_cold || known.is_seldom_shared && boxed.is_none();
        self.is_cold = is_swap_cold;
        let (swap, shared) = (self.block_with(I64), self.new_block());
        self.is_cold = was_cold;
        let old = self.load(base, offset);
        // In a frame the old value may be anything inert, or not counted. Elsewhere it is an object.
        let skip_uncounted = |this: &mut Self, target, args: &[clif::Value]| {
            if cell.tagged {
                let uncounted = this.b.ins().band_imm_u(old, UNCOUNTED as i64);
                this.divert(uncounted, true, target, args);
            }
        };
        self.divert_unpooled(boxing, raw, boxed, swap);
        if boxing.kind != NumberKind::Float {
            let (is_small, other) = (self.is_small(boxing, raw), self.new_block());
            let small = if is_swap_cold { self.cold_block() } else { self.new_block() };
            self.branch(
                is_small,
                is_swap_cold,
                (if is_swap_cold { small } else { other }, &[]),
                if is_swap_cold { other } else { small },
            );
            self.b.switch_to_block(small);
            let small = self.small_int(raw);
            self.jump(swap, &[small]);
            self.b.switch_to_block(other);
        }
        skip_uncounted(self, shared, &[]);
        let references = self.references(old);
        let is_only = self.b.ins().icmp_imm_s(IntCC::Equal, references, 1);
        self.divert(is_only, false, shared, &[]);
        if !known.has_same_class {
            let is_same_type = self.has_type(old, class(boxing.kind));
            self.divert(is_same_type, false, shared, &[]);
        }
        self.fill(boxing, old, raw);
        self.jump(done, &[old]);

        self.is_cold = is_swap_cold;
        self.b.switch_to_block(shared);
        let object = self.box_from_pool(boxing, raw, false);
        let object = self.finish(swap, &[object]).unwrap_or(object);
        self.put(base, offset, object, Cell { nullable: false, ..cell });
        let (last, released) = (self.cold_block(), self.new_block());
        skip_uncounted(self, released, &[]);
        self.release_unless_last(old, last, released);
        self.call_stub(self.stubs.free, release::free as *const (), old, None);
        self.finish(released, &[]);
        self.is_cold = was_cold;
        self.finish(done, &[object]).unwrap_or(object)
    }
}
