//! Small routines that all regions share, and that change no register.
//!
//! An ordinary call on a rare path would need code around it to save the registers that are in use.
//! Each routine takes two words and a helper, and leaves its result in `SECOND_RESULT`.

use std::cell::OnceCell;

use backedge_runtime::layout::{INT_DIGIT_BITS, INT_DIGITS, INT_TAG, OBJECT_TYPE};
use backedge_runtime::native::SECOND_RESULT;
use backedge_runtime::numbers::{COMPACT_MAX, TAG_COUNT_SHIFT, TAG_NEGATIVE};
use backedge_runtime::pools::{FLOATS, INTS, Numbers};
use backedge_runtime::{Address, Global, Type, types};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Signature, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;

use super::lower::MEMORY;
use super::machine;

#[derive(Clone, Copy)]
pub struct Stubs {
    /// Calls the helper.
    pub call: Address,
    /// Puts a dying number in its pool, or else calls the helper.
    pub free: Address,
    /// Boxes an int of two digits from the pool, or else calls the helper.
    pub box_long: Address,
}

pub fn signature() -> Signature {
    Signature { call_conv: CallConv::PreserveAll, ..machine::words(3, false) }
}

pub fn get() -> Result<Stubs, String> {
    static STUBS: Global<OnceCell<Stubs>> = Global::new(OnceCell::new());
    if let Some(&stubs) = STUBS.get() {
        return Ok(stubs);
    }
    let call = define(|b, args| {
        let helper = b.import_signature(machine::words(2, true));
        let call = b.ins().call_indirect(helper, args[2], &args[..2]);
        finish(b, b.inst_results(call)[0]);
    })?;
    let with_fallback = |body: fn(&mut FunctionBuilder, &[Value], Block)| {
        define(|b, args| {
            let fallback = b.create_block();
            body(b, args, fallback);
            b.switch_to_block(fallback);
            let (signature, entry) = (b.import_signature(signature()), address(b, call));
            b.ins().call_indirect(signature, entry, args);
            b.ins().return_(&[]);
        })
    };
    let stubs = Stubs { call, free: with_fallback(free)?, box_long: with_fallback(box_long)? };
    Ok(*STUBS.get_or_init(|| stubs))
}

fn define(body: impl FnOnce(&mut FunctionBuilder, &[Value])) -> Result<Address, String> {
    let mut function = machine::Function::new(None)?;
    function.describe(signature(), |b| {
        let block = b.create_block();
        b.append_block_params_for_function_params(block);
        b.switch_to_block(block);
        let args = b.block_params(block).to_vec();
        body(b, &args);
    });
    function.compile()?;
    Ok(function.load()?.0.keep_forever())
}

fn address(b: &mut FunctionBuilder, address: Address) -> Value {
    b.ins().iconst(I64, address.0 as i64)
}

fn finish(b: &mut FunctionBuilder, result: Value) {
    let place = address(b, Address::of(&SECOND_RESULT));
    b.ins().store(MEMORY, result, place, 0);
    b.ins().return_(&[]);
}

fn require(b: &mut FunctionBuilder, condition: Value, fallback: Block) {
    let next = b.create_block();
    b.ins().brif(condition, next, &[], fallback, &[]);
    b.switch_to_block(next);
}

fn free(b: &mut FunctionBuilder, args: &[Value], fallback: Block) {
    let (object, other, found) = (args[0], b.create_block(), b.create_block());
    let pool = b.append_block_param(found, I64);
    let class = b.ins().load(I64, MEMORY, object, OBJECT_TYPE);
    let is = |b: &mut FunctionBuilder, expected: Type| {
        b.ins().icmp_imm_s(IntCC::Equal, class, expected.0.address().0 as i64)
    };
    let (is_float, floats) = (is(b, types::float()), address(b, FLOATS.address()));
    b.ins().brif(is_float, found, &[floats.into()], other, &[]);

    b.switch_to_block(other);
    let is_int = is(b, types::int());
    require(b, is_int, fallback);
    let tag = b.ins().load(I64, MEMORY, object, INT_TAG);
    let digits = b.ins().ushr_imm_u(tag, TAG_COUNT_SHIFT);
    let index = b.ins().iadd_imm_s(digits, -1);
    let has_pool = b.ins().icmp_imm_s(IntCC::UnsignedLessThan, index, INTS.len() as i64);
    require(b, has_pool, fallback);
    let (first, offset) = (address(b, INTS[0].address()), b.ins().imul_imm_s(index, size_of_val(&INTS[0]) as i64));
    let ints = b.ins().iadd(first, offset);
    b.ins().jump(found, &[ints.into()]);

    b.switch_to_block(found);
    let len = b.ins().load(I64, MEMORY, pool, 0);
    let limit = b.ins().load(I64, MEMORY, pool, Numbers::LIMIT);
    let has_room = b.ins().icmp(IntCC::UnsignedLessThan, len, limit);
    require(b, has_room, fallback);
    let (longer, bytes) = (b.ins().iadd_imm_s(len, 1), b.ins().ishl_imm_u(len, 3));
    let place = b.ins().iadd(pool, bytes);
    b.ins().store(MEMORY, object, place, 8);
    b.ins().store(MEMORY, longer, pool, 0);
    finish(b, longer);
}

/// The value has more than one digit. A negative one is left to the helper.
fn box_long(b: &mut FunctionBuilder, args: &[Value], fallback: Block) {
    let (raw, pool) = (args[0], address(b, INTS[1].address()));
    let fits = b.ins().icmp_imm_s(IntCC::UnsignedLessThan, raw, 1 << (2 * INT_DIGIT_BITS));
    require(b, fits, fallback);
    let len = b.ins().load(I64, MEMORY, pool, 0);
    require(b, len, fallback);
    let (shorter, bytes) = (b.ins().iadd_imm_s(len, -1), b.ins().ishl_imm_u(len, 3));
    b.ins().store(MEMORY, shorter, pool, 0);
    let place = b.ins().iadd(pool, bytes);
    let object = b.ins().load(I64, MEMORY, place, 0);
    let tag = b.ins().iconst(I64, 2 << TAG_COUNT_SHIFT & !TAG_NEGATIVE);
    b.ins().store(MEMORY, tag, object, INT_TAG);
    let (low, high) = (b.ins().band_imm_u(raw, COMPACT_MAX), b.ins().ushr_imm_u(raw, i64::from(INT_DIGIT_BITS)));
    b.ins().istore32(MEMORY, low, object, INT_DIGITS);
    b.ins().istore32(MEMORY, high, object, INT_DIGITS + 4);
    finish(b, object);
}
