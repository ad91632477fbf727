//! Lowers exits, each of which saves its values and returns its index.
//!
//! Most of an exit's values are old ones that its neighbours save too. With each exit's values in
//! the order of their definitions, the exits form a trie, and a common start is saved by shared code.

use backedge_runtime::Address;
use backedge_runtime::native::{EXIT_CAPACITY, EXIT_VALUES};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder};

use super::lower::{Lowering, MEMORY};
use super::{EXITED, Handover, Source, machine};
use crate::ir::{ExitId, Op, Value};

/// Sharing fewer stores than this is not worth a jump.
const LEAST_SHARED: usize = 3;

/// An exit whose block is still empty.
pub struct Unfilled {
    block: clif::Block,
    saved: Vec<Value>,
    result: i64,
}

#[derive(Default)]
pub struct Exits {
    pub handovers: Vec<(ExitId, Handover)>,
    unfilled: Vec<Unfilled>,
}

impl Lowering<'_, '_> {
    /// The block that takes the current instruction's exit.
    pub(super) fn exit_block(&mut self) -> clif::Block {
        let (graph, id) = (self.graph, self.graph.insts[self.current].exit.expect("the op has an exit"));
        if let Some(last) =
            self.exits.unfilled.last().filter(|_| self.exits.handovers.last().is_some_and(|&(last, _)| last == id))
        {
            return last.block;
        }
        let held = |value: Value| match graph.op(value) {
            Op::Offset(offset) => (graph.insts[value].args[0], offset),
            _ => (value, 0),
        };
        let varying = graph.exit_values(self.current).filter(|&value| !graph.op(value).is_constant());
        let mut saved: Vec<Value> = varying.map(|value| held(value).0).collect();
        saved.sort_unstable();
        saved.dedup();
        assert!(saved.len() <= EXIT_CAPACITY, "an exit has more live values than the limit");
        let source = |value: &Value| match graph.op(*value) {
            Op::Word(word) => Source::Fixed(word as u64),
            Op::Float(bits) => Source::Fixed(bits),
            Op::Flag(flag) => Source::Fixed(flag.into()),
            Op::Immortal(address) | Op::Constant(address) | Op::Lasting(address) => Source::Fixed(address as u64),
            _ => {
                let (held, offset) = held(*value);
                Source::Saved(saved.partition_point(|&known| known < held) as u32, offset)
            }
        };
        let exit = &graph.exits[id];
        let handover = Handover {
            saved: saved.len(),
            values: graph.states[exit.state].iter().map(source).collect(),
            owned: exit.owned.iter().map(source).collect(),
        };
        let (block, result) = (self.cold_block(), (self.exits.handovers.len() << 1 | EXITED) as i64);
        self.exits.handovers.push((id, handover));
        self.exits.unfilled.push(Unfilled { block, saved, result });
        block
    }

    /// Takes the current instruction's exit if `condition` is `when`.
    pub(super) fn exit_if(&mut self, condition: clif::Value, when: bool) {
        let block = self.exit_block();
        self.divert(condition, when, block, &[]);
    }

    /// Takes it unless one of the flags is true. All but the first are tested out of the way.
    pub(super) fn exit_unless_any(&mut self, flags: &[clif::Value]) {
        let (others, done) = (self.cold_block(), self.new_block());
        self.branch(flags[0], false, (others, &[]), done);
        self.b.switch_to_block(others);
        flags[1..].iter().for_each(|&flag| self.divert(flag, true, done, &[]));
        let exit = self.exit_block();
        self.jump(exit, &[]);
        self.b.switch_to_block(done);
    }

    pub(super) fn fill_exits(&mut self) {
        let mut unfilled = std::mem::take(&mut self.exits.unfilled);
        unfilled.sort_by(|a, b| a.saved.cmp(&b.saved));
        let last = self.shared_block();
        let mut result = self.b.block_params(last)[0];
        self.b.func.layout.append_block(last);
        let signature = self.b.import_signature(machine::words(2, true));
        let mut cursor = FuncCursor::new(self.b.func).at_bottom(last);
        if let Some(addresses) = self.options.after_exit {
            let [helper, operand] = addresses.map(|address| cursor.ins().iconst(I64, address.0 as i64));
            let call = cursor.ins().call_indirect(signature, helper, &[operand, result]);
            result = cursor.func.dfg.first_result(call);
        }
        cursor.ins().return_(&[result]);
        self.fill_group(&unfilled, 0, last);
    }

    fn shared_block(&mut self) -> clif::Block {
        let block = self.cold_block();
        self.b.append_block_param(block, I64);
        block
    }

    /// Fills exits whose first `done` values are the same, and are saved by `next`.
    fn fill_group(&mut self, exits: &[Unfilled], done: usize, next: clif::Block) {
        for group in exits.chunk_by(|a, b| {
            a.saved == b.saved || a.saved.get(..done + LEAST_SHARED).is_some_and(|start| b.saved.starts_with(start))
        }) {
            let (first, last) = (&group[0], &group[group.len() - 1]);
            let common = first.saved.iter().zip(&last.saved).take_while(|(a, b)| a == b).count();
            if group.len() == 1 || common == done {
                group.iter().for_each(|exit| self.save(exit.block, &exit.saved, done, Some(exit.result), next));
            } else {
                let shared = self.shared_block();
                self.save(shared, &first.saved[..common], done, None, next);
                self.fill_group(group, common, shared);
            }
        }
    }

    /// Fills `block` to save the values from `first` on, and to pass a result, or its parameter, to `next`.
    /// The blocks are written directly, since the builder would want them in order.
    fn save(&mut self, block: clif::Block, values: &[Value], first: usize, result: Option<i64>, next: clif::Block) {
        self.b.func.layout.append_block(block);
        let mut cursor = FuncCursor::new(self.b.func).at_bottom(block);
        if first < values.len() {
            let buffer = cursor.ins().iconst(I64, Address::of(&EXIT_VALUES).0 as i64);
            for (index, &value) in values.iter().enumerate().skip(first) {
                cursor.ins().store(
                    MEMORY,
                    self.values[value].expect("a value is defined before it is used"),
                    buffer,
                    8 * index as i32,
                );
            }
        }
        let result = result
            .map(|result| cursor.ins().iconst(I64, result))
            .unwrap_or_else(|| cursor.func.dfg.block_params(block)[0]);
        cursor.ins().jump(next, &[BlockArg::Value(result)]);
    }
}
