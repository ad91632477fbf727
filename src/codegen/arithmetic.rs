//! Lowers the ops on words, floats and flags.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};

use super::lower::Lowering;
use crate::ir::{Condition, FloatOp, IntOp, Op};

impl Lowering<'_, '_> {
    pub(super) fn arithmetic(&mut self, op: Op, args: &[clif::Value]) -> clif::Value {
        let (mut a, mut b) = (args[0], args[args.len() - 1]);
        let mut operands = self.graph.insts[self.current].args.iter().map(|&arg| self.graph.op(arg));
        let (first, mut last) = (operands.next(), operands.next_back());
        // Cranelift takes only the second operand from memory or from the instruction. Of two NaNs, the first would win.
        if matches!((op, first), (Op::Int(IntOp::Multiply), Some(Op::Word(_))))
            || matches!((op, first), (Op::FloatOp(FloatOp::Add | FloatOp::Multiply), Some(Op::Float(bits))) if !f64::from_bits(bits).is_nan())
        {
            (a, b, last) = (b, a, first);
        }
        if let (Op::Int(IntOp::Multiply), Some(Op::Word(factor))) = (op, last)
            && let Some(product) = self.multiply_by_shifting(a, factor)
        {
            return product;
        }
        let ins = self.b.ins();
        match op {
            Op::Int(op) => self.int(op, a, b),
            Op::Checked(op) => {
                let (result, overflowed) = match op {
                    IntOp::Add => ins.sadd_overflow(a, b),
                    IntOp::Subtract => ins.ssub_overflow(a, b),
                    _ => ins.smul_overflow(a, b),
                };
                self.exit_if(overflowed, true);
                result
            }
            Op::Compare(condition) => {
                use IntCC::*;
                let codes = [
                    SignedLessThan,
                    SignedLessThanOrEqual,
                    Equal,
                    NotEqual,
                    SignedGreaterThan,
                    SignedGreaterThanOrEqual,
                ];
                match condition {
                    Condition::Signed(comparison) => ins.icmp(codes[comparison as usize], a, b),
                    Condition::Unsigned(comparison) => ins.icmp(codes[comparison as usize].unsigned(), a, b),
                }
            }
            Op::FloatCompare(comparison) => {
                use FloatCC::*;
                ins.fcmp(
                    [LessThan, LessThanOrEqual, Equal, NotEqual, GreaterThan, GreaterThanOrEqual][comparison as usize],
                    a,
                    b,
                )
            }
            Op::FloatOp(FloatOp::Add) => ins.fadd(a, b),
            Op::FloatOp(FloatOp::Subtract) => ins.fsub(a, b),
            Op::FloatOp(FloatOp::Multiply) => ins.fmul(a, b),
            Op::FloatOp(FloatOp::Divide) => ins.fdiv(a, b),
            Op::FloatOp(FloatOp::MultiplyAdd) => ins.fma(a, args[1], b),
            Op::FloatOp(FloatOp::Negate) => ins.fneg(a),
            Op::FloatOp(FloatOp::Abs) => ins.fabs(a),
            Op::FloatOp(FloatOp::Sqrt) => ins.sqrt(a),
            Op::FloatOp(FloatOp::Floor) => ins.floor(a),
            Op::FloatOp(FloatOp::Ceil) => ins.ceil(a),
            Op::FloatOp(FloatOp::Nearest) => ins.nearest(a),
            Op::FloatOp(FloatOp::Narrow) => {
                let single = ins.fdemote(F32, a);
                self.b.ins().fpromote(F64, single)
            }
            Op::IntToFloat => ins.fcvt_from_sint(F64, a),
            Op::FloatToInt => ins.fcvt_to_sint_sat(I64, a),
            Op::Magnitude => {
                let bits = ins.bitcast(I64, clif::MemFlagsData::new(), a);
                self.b.ins().iadd(bits, bits)
            }
            Op::FlagToInt => ins.uextend(I64, a),
            Op::Not => ins.bxor_imm_u(a, 1),
            Op::And => ins.band(a, b),
            Op::Or => ins.bor(a, b),
            Op::Select(_) => ins.select(a, args[1], b),
            _ => unreachable!("{op:?} is not arithmetic"),
        }
    }

    /// A product with a power of two, or with one more than a small one, which takes a third of the time.
    fn multiply_by_shifting(&mut self, value: clif::Value, factor: i64) -> Option<clif::Value> {
        let power =
            if matches!(factor, 3 | 5 | 9) { factor - 1 } else { (factor.count_ones() == 1).then_some(factor)? };
        let shifted = self.b.ins().ishl_imm_u(value, i64::from(power.trailing_zeros()));
        Some(if power == factor { shifted } else { self.b.ins().iadd(value, shifted) })
    }

    fn int(&mut self, op: IntOp, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.b.ins();
        match op {
            IntOp::Add => ins.iadd(a, b),
            IntOp::Subtract => ins.isub(a, b),
            IntOp::Multiply => ins.imul(a, b),
            IntOp::And => ins.band(a, b),
            IntOp::Or => ins.bor(a, b),
            IntOp::Xor => ins.bxor(a, b),
            IntOp::ShiftLeft => ins.ishl(a, b),
            IntOp::ShiftRight => ins.sshr(a, b),
            IntOp::ShiftRightUnsigned => ins.ushr(a, b),
            IntOp::Divide => ins.sdiv(a, b),
            IntOp::Remainder => ins.srem(a, b),
            IntOp::DivideUnsigned => ins.udiv(a, b),
            IntOp::RemainderUnsigned => ins.urem(a, b),
            IntOp::MultiplyHighUnsigned => ins.umulhi(a, b),
            IntOp::DivideNarrow | IntOp::RemainderNarrow => {
                let [a, b] = [a, b].map(|operand| self.b.ins().ireduce(I32, operand));
                let narrow = if op == IntOp::DivideNarrow { self.b.ins().udiv(a, b) } else { self.b.ins().urem(a, b) };
                self.b.ins().uextend(I64, narrow)
            }
        }
    }
}
