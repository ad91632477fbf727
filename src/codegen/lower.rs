//! Lowers blocks, exits, plain memory accesses and calls to Cranelift's IR.

use std::cell::Cell as Counter;

use backedge_runtime::layout::THREAD_EVAL_BREAKER;
use backedge_runtime::native::SECOND_RESULT;
use backedge_runtime::{Address, Global};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, InstBuilder, InstructionData, MemFlagsData, StackSlotData, StackSlotKind,
};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::FunctionBuilder;

use super::exits::Exits;
use super::stubs::{self, Stubs};
use super::{Handover, Options, machine};
use crate::ir::{Block, Callee, Cell, ExitId, Graph, Layout, Op, Rep, Value, Width};

/// Memory that is known to be there. Nothing is assumed of its alignment, for the sake of arrays.
pub(super) const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

pub(super) fn signature() -> clif::Signature {
    machine::words(2, true)
}

fn clif_type(rep: Rep) -> clif::Type {
    match rep {
        Rep::Float => F64,
        Rep::Flag => I8,
        Rep::Word | Rep::Object | Rep::Nothing => I64,
    }
}

pub(super) struct Lowering<'a, 'b> {
    pub graph: &'a Graph,
    pub b: &'a mut FunctionBuilder<'b>,
    pub options: &'a Options,
    pub stubs: Stubs,
    stub_signature: clif::SigRef,
    pub values: SecondaryMap<Value, Option<clif::Value>>,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    /// How many loops each block is in.
    depths: SecondaryMap<Block, u32>,
    /// The instruction being lowered, and whether its block is cold.
    pub current: Value,
    pub is_cold: bool,
    /// Whether its block, or one next to it, calls a helper that makes an object.
    pub is_among_calls: bool,
    pub next: Option<Value>,
    /// Whether the next `Release` gets the bits of a frame's slot, and not a pointer.
    pub is_release_tagged: bool,
    /// The base, offset and value of a word that has only been tested since it was loaded, as a field is for null.
    last_load: Option<(clif::Value, i32, clif::Value)>,
    /// The array through which helpers take operands.
    array: clif::StackSlot,
    pub exits: Exits,
}

pub(super) fn lower(graph: &Graph, options: &Options, b: &mut FunctionBuilder) -> Vec<(ExitId, Handover)> {
    let layout = graph.layout();
    let (depths, Layout { order, predecessors }) = (layout.depths(), layout);
    let allocates = |block: Block| {
        !graph.blocks[block].is_cold
            && graph.blocks[block]
                .insts
                .iter()
                .any(|&value| matches!(graph.op(value), Op::Call(callee) if callee.result == Rep::Object))
    };
    let longest =
        graph.insts.values().filter_map(|inst| if let Op::Call(callee) = inst.op { callee.array } else { None }).max();
    let mut lowering = Lowering {
        graph,
        options,
        stubs: options.shared.stubs,
        depths,
        stub_signature: b.import_signature(stubs::signature()),
        array: b.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            8 * (u32::from(longest.unwrap_or(0)) + 1),
            3,
        )),
        b,
        values: SecondaryMap::new(),
        blocks: SecondaryMap::new(),
        current: graph.terminator(Graph::ENTRY),
        is_cold: false,
        is_among_calls: false,
        next: None,
        is_release_tagged: false,
        last_load: None,
        exits: Exits::default(),
    };
    for &block in &order {
        lowering.is_cold = graph.blocks[block].is_cold;
        let lowered = lowering.new_block();
        lowering.blocks[block] = Some(lowered);
        for &param in &graph.blocks[block].params {
            lowering.values[param] = Some(lowering.b.append_block_param(lowered, clif_type(graph.rep(param))));
        }
    }
    for &block in &order {
        lowering.is_cold = graph.blocks[block].is_cold;
        lowering.is_among_calls =
            allocates(block) || predecessors[block].iter().copied().chain(graph.successors(block)).any(allocates);
        lowering.b.switch_to_block(lowering.block(block));
        if block == Graph::ENTRY {
            for &param in &graph.blocks[block].params {
                let value = lowering.value(param);
                lowering.values[param] = Some(lowering.copy(value));
            }
        }
        let is_made_at_use = |value: Value| graph.op(value).is_constant() || matches!(graph.op(value), Op::Offset(_));
        let mut insts = graph.blocks[block].insts.iter().copied().filter(|&value| !is_made_at_use(value)).peekable();
        while let Some(value) = insts.next() {
            (lowering.current, lowering.next) = (value, insts.peek().copied());
            lowering.values[value] = lowering.instruction(value);
        }
    }
    lowering.fill_exits();
    lowering.exits.handovers
}

impl Lowering<'_, '_> {
    fn block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("every reachable block is made first")
    }

    pub fn new_block(&mut self) -> clif::Block {
        if self.is_cold { self.cold_block() } else { self.b.create_block() }
    }

    pub fn cold_block(&mut self) -> clif::Block {
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        block
    }

    pub fn word(&mut self, word: i64) -> clif::Value {
        self.b.ins().iconst(I64, word)
    }

    /// The same word as a new value, for one that a call needs in a certain register. The allocator would
    /// otherwise want it there all its life, and split it at every use when that cannot be.
    fn copy(&mut self, value: clif::Value) -> clif::Value {
        self.b.ins().iadd_imm_s(value, 0)
    }

    pub fn address(&mut self, address: Address) -> clif::Value {
        self.word(address.0 as i64)
    }

    /// Constants are made afresh at each use, so that none occupies a register round a loop.
    pub fn value(&mut self, value: Value) -> clif::Value {
        match self.graph.op(value) {
            Op::Word(word) => self.word(word),
            Op::Float(bits) => self.b.ins().f64const(f64::from_bits(bits)),
            Op::Flag(flag) => self.b.ins().iconst(I8, i64::from(flag)),
            Op::Immortal(address) | Op::Constant(address) | Op::Lasting(address) => self.address(Address(address)),
            Op::Offset(offset) => {
                let base = self.value(self.graph.insts[value].args[0]);
                self.b.ins().iadd_imm_s(base, i64::from(offset))
            }
            _ => self.values[value].expect("a value is defined before it is used"),
        }
    }

    pub fn load(&mut self, base: clif::Value, offset: i32) -> clif::Value {
        self.b.ins().load(I64, MEMORY, base, offset)
    }

    pub fn store(&mut self, value: clif::Value, base: clif::Value, offset: i32) {
        self.b.ins().store(MEMORY, value, base, offset);
    }

    pub fn jump(&mut self, target: clif::Block, args: &[clif::Value]) {
        self.b.ins().jump(target, &args.iter().map(|&arg| BlockArg::Value(arg)).collect::<Vec<_>>());
    }

    /// Goes to `target` if `condition` is `when`, and otherwise carries on in a new block.
    pub fn divert(&mut self, condition: clif::Value, when: bool, target: clif::Block, args: &[clif::Value]) {
        let is_cold = self.b.current_block().is_some_and(|block| self.b.func.layout.is_cold(block));
        let next = if is_cold { self.cold_block() } else { self.new_block() };
        let args: Vec<_> = args.iter().map(|&arg| BlockArg::Value(arg)).collect();
        self.branch(condition, when, (target, &args), next);
        self.b.switch_to_block(next);
    }

    /// Goes `away` if `condition` is `when`, and otherwise to `next`. Cranelift puts the first target of a
    /// branch after all that the second leads to, and takes the blocks within a loop's span to be as hot as it.
    pub fn branch(&mut self, condition: clif::Value, when: bool, away: (clif::Block, &[BlockArg]), next: clif::Block) {
        let defined = self.b.func.dfg.value_def(condition).inst().map(|inst| self.b.func.dfg.insts[inst]);
        let condition = match defined {
            _ if when => condition,
            Some(InstructionData::IntCompare { cond, args: [a, b], .. }) => self.b.ins().icmp(cond.complement(), a, b),
            Some(InstructionData::FloatCompare { cond, args: [a, b], .. }) => {
                self.b.ins().fcmp(cond.complement(), a, b)
            }
            _ => self.b.ins().icmp_imm_s(IntCC::Equal, condition, 0),
        };
        self.b.ins().brif(condition, away.0, away.1, next, &[]);
    }

    /// In the mode for tests, takes the exit every Nth time that any guard is reached.
    fn maybe_fail(&mut self) {
        static REACHED: Global<Counter<u64>> = Global::new(Counter::new(0));
        if let Some(period) = self.options.fail_guards {
            let counter = self.address(Address::of(&REACHED));
            let count = self.load(counter, 0);
            let count = self.b.ins().iadd_imm_s(count, 1);
            self.store(count, counter, 0);
            let period = self.word(period.max(1).into());
            let phase = self.b.ins().urem(count, period);
            self.exit_if(phase, false);
        }
    }

    /// Calls a helper through one of the stubs, without disturbing any register. Its `second` word is a constant.
    pub fn call_stub(&mut self, stub: Address, helper: *const (), first: clif::Value, second: Option<clif::Value>) {
        let (stub, helper) = (self.address(stub), self.word(helper as i64));
        let args = [self.copy(first), second.unwrap_or(helper), helper];
        self.b.ins().call_indirect(self.stub_signature, stub, &args);
    }

    /// What the last `call_stub` returned.
    pub fn preserved_result(&mut self) -> clif::Value {
        let place = self.address(Address::of(&SECOND_RESULT));
        self.load(place, 0)
    }

    pub fn call(&mut self, address: usize, args: &[clif::Value], result: Rep) -> Option<clif::Value> {
        let (address, args) = match args.split_last().filter(|_| address == 0) {
            Some((&address, args)) => (address, args),
            None => (self.address(Address(address)), args),
        };
        let params = args.iter().map(|&arg| AbiParam::new(self.b.func.dfg.value_type(arg))).collect();
        let returns = (result != Rep::Nothing).then(|| AbiParam::new(clif_type(result))).into_iter().collect();
        let signature = self.b.import_signature(clif::Signature { params, returns, ..machine::words(0, false) });
        let call = self.b.ins().call_indirect(signature, address, args);
        self.b.inst_results(call).first().copied()
    }

    fn call_helper(&mut self, callee: Callee, args: &[clif::Value]) -> Option<clif::Value> {
        let mut direct = args.to_vec();
        if let Some(len) = callee.array {
            let (array, slot) = (self.b.ins().stack_addr(I64, self.array, 0), self.array);
            for (index, item) in direct.splice(..usize::from(len), [array]).enumerate() {
                self.b.ins().stack_store(I64, item, slot, 8 * index as i32);
            }
        }
        let result = self.call(callee.address, &direct, callee.result)?;
        if self.graph.insts[self.current].exit.is_some() {
            self.exit_if(result, false);
        }
        Some(if callee.nullable { self.null_to_marker(result) } else { result })
    }

    fn load_scalar(&mut self, width: Width, base: clif::Value, offset: i32) -> clif::Value {
        let ins = self.b.ins();
        match width {
            Width::Signed(1) => ins.sload8(I64, MEMORY, base, offset),
            Width::Signed(2) => ins.sload16(I64, MEMORY, base, offset),
            Width::Signed(4) => ins.sload32(MEMORY, base, offset),
            Width::Unsigned(1) => ins.uload8(I64, MEMORY, base, offset),
            Width::Unsigned(2) => ins.uload16(I64, MEMORY, base, offset),
            Width::Unsigned(4) => ins.uload32(MEMORY, base, offset),
            Width::Signed(_) | Width::Unsigned(_) => ins.load(I64, MEMORY, base, offset),
            Width::Float(4) => {
                let single = ins.load(F32, MEMORY, base, offset);
                self.b.ins().fpromote(F64, single)
            }
            Width::Float(_) => ins.load(F64, MEMORY, base, offset),
        }
    }

    fn store_scalar(&mut self, width: Width, base: clif::Value, offset: i32, value: clif::Value) {
        let value = if width == Width::Float(4) { self.b.ins().fdemote(F32, value) } else { value };
        let ins = self.b.ins();
        match width {
            Width::Signed(1) | Width::Unsigned(1) => ins.istore8(MEMORY, value, base, offset),
            Width::Signed(2) | Width::Unsigned(2) => ins.istore16(MEMORY, value, base, offset),
            Width::Signed(4) | Width::Unsigned(4) => ins.istore32(MEMORY, value, base, offset),
            _ => ins.store(MEMORY, value, base, offset),
        };
    }

    fn instruction(&mut self, value: Value) -> Option<clif::Value> {
        let (graph, op) = (self.graph, self.graph.op(value));
        if matches!(op, Op::Guard(_) | Op::GuardAny | Op::Checked(_) | Op::Poll | Op::Recheck) {
            self.maybe_fail();
        }
        let last_load = self.last_load.take_if(|_| !matches!(op, Op::Compare(_) | Op::Guard(_)));
        let args: smallvec::SmallVec<clif::Value, 4> =
            graph.insts[value].args.iter().map(|&arg| self.value(arg)).collect();
        match op {
            Op::Int(_)
            | Op::Checked(_)
            | Op::Compare(_)
            | Op::FloatOp(_)
            | Op::FloatCompare(_)
            | Op::IntToFloat
            | Op::FloatToInt
            | Op::Magnitude
            | Op::FlagToInt
            | Op::Not
            | Op::And
            | Op::Or
            | Op::Select(_) => return Some(self.arithmetic(op, &args)),
            Op::Put(..)
            | Op::Exchange(..)
            | Op::StoreNumber(..)
            | Op::Reserve
            | Op::Append
            | Op::Box(_)
            | Op::Unbox(_)
            | Op::UnboxUnsure(_)
            | Op::Retain
            | Op::Release => return self.object_op(op, &args),
            Op::Adopt | Op::AsImmortal | Op::Alias => return Some(args[0]),
            Op::StackPointer => return Some(self.b.ins().get_stack_pointer(I64)),
            Op::Load(place, width) => {
                let loaded = self.load_scalar(width, args[0], place.offset);
                self.last_load = (width == Width::WORD).then_some((args[0], place.offset, loaded));
                return Some(loaded);
            }
            Op::LoadObject(place, Cell::PLAIN) => {
                let known = last_load.filter(|&(base, offset, _)| (base, offset) == (args[0], place.offset));
                return Some(known.map_or_else(|| self.load(args[0], place.offset), |(.., loaded)| loaded));
            }
            Op::LoadObject(..) => return self.object_op(op, &args),
            Op::Store(place, width) => self.store_scalar(width, args[0], place.offset, args[1]),
            Op::Call(callee) => return self.call_helper(callee, &args),
            Op::Guard(expected) => self.exit_if(args[0], !expected),
            Op::GuardAny => self.exit_unless_any(&args),
            Op::Poll => {
                // The requests are in the low byte. With its optimizer off, Cranelift keeps every load.
                let requests = self.b.ins().load(I8, MEMORY, args[0], THREAD_EVAL_BREAKER);
                self.exit_if(requests, true);
            }
            Op::Recheck => {
                let validity = self.address(self.options.validity);
                let (expected, actual) = (self.load(validity, 0), self.load(args[0], THREAD_EVAL_BREAKER));
                let same = self.b.ins().icmp(IntCC::Equal, expected, actual);
                self.exit_if(same, false);
            }
            Op::Jump(target) => self.jump(self.block(target), &args),
            Op::Branch(yes, no) => {
                let weight =
                    |block: Block| (!graph.blocks[block].is_cold, self.depths[block], !graph.blocks[block].is_seldom);
                let (when, away, next) = if weight(yes) > weight(no) { (false, no, yes) } else { (true, yes, no) };
                self.branch(args[0], when, (self.block(away), &[]), self.block(next));
            }
            Op::Leave => {
                let block = self.exit_block();
                self.jump(block, &[]);
            }
            Op::Return(bits) => {
                let result = if bits == 0 { args[0] } else { self.b.ins().iadd_imm_s(args[0], i64::from(bits)) };
                self.b.ins().return_(&[result]);
            }
            Op::Param(_)
            | Op::Offset(_)
            | Op::Header
            | Op::Drop
            | Op::Word(_)
            | Op::Float(_)
            | Op::Flag(_)
            | Op::Immortal(_)
            | Op::Constant(_)
            | Op::Lasting(_) => unreachable!("{op:?} is not lowered"),
        }
        None
    }
}
