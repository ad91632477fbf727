//! The SSA form: a graph of blocks of machine-level operations, whose guards carry frame states.
//!
//! The builder decides everything about Python types, so an op here says only what it computes,
//! which memory it reads and writes, and which references it takes and gives. Nothing is ever
//! moved above a guard, so a load needs no explicit tie to the guard that makes it safe.

#![forbid(unsafe_code)]

mod exit;
mod loops;
mod memory;
mod op;
mod print;
mod verify;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

pub use exit::{Exit, FrameImage, FrameState, Home, Item, Kind, Reason};
pub use loops::Loop;
pub use memory::Memory;
pub use op::{
    Callee, Cell, Condition, Consumes, FloatOp, IntOp, NumberKind, Op, Overwritten, Ownership, Place, Rep, Unboxing,
    Width,
};
pub use verify::verify;

/// An instruction, and the value that it defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateId(u32);
entity_impl!(StateId, "state");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExitId(u32);
entity_impl!(ExitId, "exit");

#[derive(Clone)]
pub struct Inst {
    pub op: Op,
    pub args: SmallVec<Value, 4>,
    pub exit: Option<ExitId>,
}

/// A block ends in a `Jump`, `Branch`, `Leave` or `Return`. Only a jump passes arguments, and the
/// targets of a branch have no other predecessor, so no edge ever needs splitting.
#[derive(Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub is_cold: bool,
    /// Whether it is reached less often than its sibling, but too often to be put out of the way.
    pub is_seldom: bool,
}

/// One region. Its first block takes the frame and the thread.
#[derive(Default)]
pub struct Graph {
    pub insts: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The values of each frame state. The rest of it is kept apart, so that any thread can work on a graph.
    pub states: PrimaryMap<StateId, Vec<Value>>,
    pub exits: PrimaryMap<ExitId, Exit>,
    /// The source line of each exit's site, if the graph is to be printed.
    pub lines: Vec<u32>,
}

impl Graph {
    pub const ENTRY: Block = Block(0);

    pub fn add_block(&mut self, is_cold: bool) -> Block {
        self.blocks.push(BlockData { is_cold, ..BlockData::default() })
    }

    /// Makes an instruction that is in no block yet.
    pub fn make(&mut self, op: Op, args: &[Value]) -> Value {
        self.insts.push(Inst { op, args: args.into(), exit: None })
    }

    pub fn append(&mut self, block: Block, op: Op, args: &[Value]) -> Value {
        let value = self.make(op, args);
        self.blocks[block].insts.push(value);
        value
    }

    pub fn add_param(&mut self, block: Block, rep: Rep) -> Value {
        let value = self.make(Op::Param(rep), &[]);
        self.blocks[block].params.push(value);
        value
    }

    pub fn op(&self, value: Value) -> Op {
        self.insts[value].op
    }

    pub fn rep(&self, value: Value) -> Rep {
        self.op(value).rep()
    }

    /// A word as some other word, unless it is a constant, and what is added to that.
    pub fn as_sum(&self, value: Value) -> (Option<Value>, i64) {
        let (base, added) = match (self.op(value), &self.insts[value].args[..]) {
            (Op::Word(word), _) => return (None, word),
            (Op::Offset(offset), &[base]) => (base, offset.into()),
            (Op::Int(op) | Op::Checked(op), &[base, right]) => match (op, self.op(right)) {
                (IntOp::Add, Op::Word(word)) => (base, word),
                (IntOp::Subtract, Op::Word(word)) => (base, word.wrapping_neg()),
                _ => return (Some(value), 0),
            },
            _ => return (Some(value), 0),
        };
        if let Op::Word(word) = self.op(base) { (None, word.wrapping_add(added)) } else { (Some(base), added) }
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self.blocks[block].insts.last().expect("a finished block has a terminator")
    }

    pub fn successors(&self, block: Block) -> SmallVec<Block, 2> {
        match self.op(self.terminator(block)) {
            Op::Jump(target) => [target].into(),
            Op::Branch(yes, no) => [yes, no].into(),
            _ => SmallVec::new(),
        }
    }

    /// The values that the instruction's exit needs.
    pub fn exit_values(&self, value: Value) -> impl Iterator<Item = Value> {
        let exit = self.insts[value].exit.map(|exit| &self.exits[exit]);
        exit.into_iter().flat_map(|exit| self.states[exit.state].iter().chain(&exit.owned)).copied()
    }

    /// Every value that the instruction reads, on its way through or at its exit.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Value> {
        self.insts[value].args.iter().copied().chain(self.exit_values(value))
    }

    /// Replaces every use of a value.
    pub fn rename(&mut self, mut replacement: impl FnMut(Value) -> Value) {
        let args = self.insts.values_mut().flat_map(|inst| &mut inst.args);
        let states = self.states.values_mut().flatten();
        args.chain(states).for_each(|value| *value = replacement(*value));
    }

    pub fn layout(&self) -> Layout {
        let (mut order, mut seen) = (Vec::new(), SecondaryMap::<Block, bool>::new());
        let mut predecessors = SecondaryMap::<Block, SmallVec<Block, 2>>::new();
        let mut stack = vec![(Self::ENTRY, self.successors(Self::ENTRY))];
        while let Some((block, rest)) = stack.last_mut() {
            match rest.pop() {
                Some(next) => {
                    predecessors[next].push(*block);
                    if !std::mem::replace(&mut seen[next], true) {
                        stack.push((next, self.successors(next)));
                    }
                }
                None => order.extend(stack.pop().map(|(block, _)| block)),
            }
        }
        order.reverse();
        Layout { order, predecessors }
    }
}

/// The reachable blocks in reverse postorder, and the edges into each.
pub struct Layout {
    pub order: Vec<Block>,
    pub predecessors: SecondaryMap<Block, SmallVec<Block, 2>>,
}

impl Layout {
    /// The immediate dominator of each block but the first.
    pub fn dominators(&self) -> SecondaryMap<Block, Option<Block>> {
        let mut rank = SecondaryMap::<Block, usize>::new();
        self.order.iter().enumerate().for_each(|(index, &block)| rank[block] = index);
        let mut parent = SecondaryMap::<Block, Option<Block>>::new();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let known = self.predecessors[block]
                    .iter()
                    .copied()
                    .filter(|&from| from == Graph::ENTRY || parent[from].is_some());
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                        *later = parent[*later].unwrap_or(Graph::ENTRY);
                    }
                    a
                });
                changed |= std::mem::replace(&mut parent[block], common) != common;
            }
        }
        parent
    }
}
